//! The EGL and GLX functions that make, switch and present contexts, or that wait for them.
//!
//! All take only integers and pointers, so one signature of eight words forwards any of them.

use std::ffi::CStr;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::process::{self, ContextHandle};
use super::resolve::{pin, resolve};
use crate::gl::Pointer;
use crate::intercept::Context;
use crate::pipeline::Pipeline;

/// What a function does, with the positions of the arguments that matter.
#[derive(Clone, Copy)]
enum Role {
    GetProcAddress,
    Create {
        share: usize,
    },
    Destroy {
        context: usize,
    },
    MakeCurrent {
        context: usize,
    },
    Release,
    Swap,
    /// Depends on the GL calls so far, or lets the program rely on another context's.
    Sync,
    /// Lets something other than GL write a texture.
    ShareStorage,
    /// Changes GL's state without a GL call.
    Rewrite,
}

struct Hook {
    name: &'static CStr,
    role: Role,
    address: &'static AtomicUsize,
    stand_in: Function,
}

type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize) -> usize;

macro_rules! hooks {
    ($($($name:ident)+ => $role:expr;)*) => {
        enum Position { $($($name,)+)* }

        $($(
            #[cfg_attr(glowscope_preload, unsafe(no_mangle))]
            unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize) -> usize {
                // SAFETY: the caller vouches for the call.
                unsafe { HOOKS[Position::$name as usize].call([a, b, c, d, e, f, g, h]) }
            }
        )+)*

        static HOOKS: &[Hook] = &[$($(Hook {
            name: match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => unreachable!(),
            },
            role: $role,
            address: {
                static ADDRESS: AtomicUsize = AtomicUsize::new(0);
                &ADDRESS
            },
            stand_in: $name,
        },)+)*];
    };
}

#[allow(non_snake_case, non_camel_case_types, reason = "these are EGL's and GLX's names")]
mod hooks {
    use super::*;

    hooks! {
        eglGetProcAddress glXGetProcAddress glXGetProcAddressARB => Role::GetProcAddress;
        eglCreateContext glXCreateContext glXCreateContextAttribsARB => Role::Create { share: 2 };
        glXCreateNewContext glXCreateContextWithConfigSGIX => Role::Create { share: 3 };
        eglDestroyContext glXDestroyContext => Role::Destroy { context: 1 };
        glXMakeCurrent => Role::MakeCurrent { context: 2 };
        eglMakeCurrent glXMakeContextCurrent glXMakeCurrentReadSGI => Role::MakeCurrent { context: 3 };
        eglReleaseThread => Role::Release;
        eglSwapBuffers eglSwapBuffersWithDamageKHR eglSwapBuffersWithDamageEXT eglSwapBuffersRegionNOK eglPostSubBufferNV
            glXSwapBuffers glXSwapBuffersMscOML => Role::Swap;
        eglCreateSync eglCreateSyncKHR eglCreateSync64KHR eglClientWaitSync eglClientWaitSyncKHR eglWaitSync eglWaitSyncKHR
            eglWaitGL eglWaitClient eglWaitNative eglCopyBuffers eglSetDamageRegionKHR eglDestroySurface eglTerminate
            glXWaitGL glXWaitX glXCopySubBufferMESA glXDestroyWindow glXDestroyPixmap glXDestroyGLXPixmap glXDestroyPbuffer
            => Role::Sync;
        eglBindTexImage eglReleaseTexImage eglCreateImage eglCreateImageKHR glXBindTexImageEXT glXReleaseTexImageEXT
            => Role::ShareStorage;
        glXUseXFont glXCopyContext => Role::Rewrite;
    }

    pub(super) fn all() -> &'static [Hook] {
        HOOKS
    }
}

/// The hook that stands in for the driver's `address`, if this is a function that has one.
pub fn stand_in(name: &CStr, address: Pointer) -> Option<Pointer> {
    let hook = hooks::all().iter().find(|hook| hook.name == name)?;
    pin(address);
    _ = hook.address.compare_exchange(0, address as usize, Ordering::Relaxed, Ordering::Relaxed);
    Some(hook.stand_in as Pointer)
}

unsafe fn surface_size(is_egl: bool, display: usize, surface: usize) -> Option<[u32; 2]> {
    let (name, attributes) =
        if is_egl { (c"eglQuerySurface", [0x3057, 0x3056]) } else { (c"glXQueryDrawable", [0x801D, 0x801E]) };
    // SAFETY: both functions have this signature, and write one value for a width or a height.
    unsafe {
        let query: unsafe extern "C" fn(usize, usize, i32, *mut u32) =
            std::mem::transmute::<Pointer, Option<_>>(resolve(name))?;
        let mut size = [0; 2];
        attributes
            .into_iter()
            .zip(&mut size)
            .for_each(|(attribute, side)| query(display, surface, attribute, side));
        Some(size).filter(|size| !size.contains(&0))
    }
}

impl Hook {
    fn is_egl(&self) -> bool {
        self.name.to_bytes().starts_with(b"egl")
    }

    unsafe fn call(&self, args: [usize; 8]) -> usize {
        if self.address.load(Ordering::Relaxed) == 0 {
            self.address.store(resolve(self.name) as usize, Ordering::Relaxed);
        }
        // SAFETY: the address is this function's, or 0, and extra words do no harm on these ABIs.
        let Some(function) =
            (unsafe { std::mem::transmute::<usize, Option<Function>>(self.address.load(Ordering::Relaxed)) })
        else {
            return 0;
        };
        _ = catch_unwind(|| self.before(args));
        let [a, b, c, d, e, f, g, h] = args;
        // SAFETY: the caller vouches for the call.
        let result = unsafe { function(a, b, c, d, e, f, g, h) };
        // SAFETY: as above.
        catch_unwind(|| unsafe { self.after(args, result) }).unwrap_or(result)
    }

    fn before(&self, args: [usize; 8]) {
        if let Role::Swap = self.role {
            // SAFETY: every swap starts with a display and a surface, which the program vouches for.
            let size = || unsafe { surface_size(self.is_egl(), args[0], args[1]) };
            Context::with_current(|pipeline| pipeline.update_surface_size(size));
        }
        let work = match self.role {
            Role::GetProcAddress | Role::Create { .. } => return,
            Role::Swap => Pipeline::end_frame,
            Role::Destroy { .. } | Role::Sync => Pipeline::meet_window_system,
            Role::MakeCurrent { .. } | Role::Release => Pipeline::leave_thread,
            Role::ShareStorage => Pipeline::share_storage,
            Role::Rewrite => Pipeline::forget_state,
        };
        // SAFETY: the hooks keep the thread's pipeline that of the context which is current.
        Context::with_current(|pipeline| unsafe { work(pipeline) });
    }

    /// Gives what the program is to get.
    unsafe fn after(&self, args: [usize; 8], result: usize) -> usize {
        let handle = |address| ContextHandle { is_egl: self.is_egl(), address };
        // Both APIs' booleans are 32 bits wide.
        let succeeded = result as u32 != 0;
        match self.role {
            Role::GetProcAddress if result != 0 => {
                // SAFETY: the driver has just read this name.
                return super::dlsym::stand_in(unsafe { CStr::from_ptr(args[0] as _) }, result as Pointer)
                    as usize;
            }
            Role::Create { share } if result != 0 => {
                process::get().create(handle(result), handle(args[share]))
            }
            Role::Destroy { context } => process::get().destroy(handle(args[context])),
            Role::MakeCurrent { context } if succeeded => process::get().make_current(handle(args[context])),
            Role::Release => process::get().make_current(handle(0)),
            Role::Swap => process::get().after_swap(),
            _ => {}
        }
        result
    }
}
