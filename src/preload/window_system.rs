//! The EGL and GLX functions that make, switch and present contexts, or that wait for them.
//!
//! All take only integers and pointers, so one signature of eight words forwards any of them.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::process::{self, ContextHandle, Process, Surface};
use super::resolve::{pin, resolve};
use super::{bindings, dlsym, keeping_errno, link};
use crate::gl::{COMMAND_COUNT, Pointer};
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
    /// The second argument is the surface to draw to.
    MakeCurrent {
        context: usize,
    },
    /// Of the second argument.
    DestroySurface,
    Terminate,
    Release,
    Swap,
    /// Depends on the GL calls so far, or lets the program rely on another context's.
    Sync,
    /// Lets something other than GL write a texture.
    ShareStorage,
    /// The same, for the texture that is bound.
    BindImage,
    /// Makes display lists: as many as the third argument says, from the fourth.
    UseFont,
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
            unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize) -> usize {
                // SAFETY: the caller vouches for the call.
                unsafe { call(Position::$name as usize, [a, b, c, d, e, f, g, h]) }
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
            eglWaitGL eglWaitClient eglWaitNative eglCopyBuffers eglSetDamageRegionKHR glXWaitGL glXWaitX
            glXCopySubBufferMESA => Role::Sync;
        eglDestroySurface glXDestroyWindow glXDestroyPixmap glXDestroyGLXPixmap glXDestroyPbuffer => Role::DestroySurface;
        eglTerminate => Role::Terminate;
        eglReleaseTexImage eglCreateImage eglCreateImageKHR glXReleaseTexImageEXT => Role::ShareStorage;
        eglBindTexImage glXBindTexImageEXT => Role::BindImage;
        glXUseXFont => Role::UseFont;
        glXCopyContext => Role::Rewrite;
    }

    pub(super) fn all() -> &'static [Hook] {
        HOOKS
    }
}

fn find(name: &CStr) -> Option<&'static Hook> {
    hooks::all().iter().find(|hook| hook.name == name)
}

/// The hook for this function, if it has one.
pub fn stand_in(name: &CStr) -> Option<Pointer> {
    find(name).map(|hook| hook.stand_in as Pointer)
}

/// Has this function's hook forward to `address`, unless it has somewhere to go already.
pub fn keep(name: &CStr, address: Pointer) {
    if let Some(hook) = find(name) {
        pin(address);
        _ = hook.address.compare_exchange(0, address as usize, Ordering::Relaxed, Ordering::Relaxed);
    }
}

/// The function that a channel's `last_call` stands for: from 1 the GL commands, and after those the hooks.
#[cfg(feature = "cli")]
pub fn name_of_call(number: u32) -> Option<&'static str> {
    let index = (number as usize).checked_sub(1)?;
    match index.checked_sub(COMMAND_COUNT) {
        Some(position) => hooks::all().get(position)?.name.to_str().ok(),
        None => crate::gl::Command::from_index(index).map(|command| command.name()),
    }
}

/// Asks the window system, which for GLX is slow.
///
/// # Safety
/// The display and the surface must be valid.
pub unsafe fn surface_size(is_egl: bool, display: usize, surface: usize) -> Option<[u32; 2]> {
    let (name, attributes) =
        if is_egl { (c"eglQuerySurface", [0x3057, 0x3056]) } else { (c"glXQueryDrawable", [0x801D, 0x801E]) };
    // SAFETY: both functions have this signature, and write one value for a width or a height.
    unsafe {
        let query: unsafe extern "C" fn(usize, usize, i32, *mut u32) =
            std::mem::transmute::<Pointer, Option<_>>(resolve(name))?;
        let mut size = [0; 2];
        for (attribute, side) in attributes.into_iter().zip(&mut size) {
            query(display, surface, attribute, side);
        }
        Some(size).filter(|size| !size.contains(&0))
    }
}

unsafe fn call(position: usize, args: [usize; 8]) -> usize {
    let hook = &hooks::all()[position];
    if hook.address.load(Ordering::Relaxed) == 0 {
        keeping_errno(|| keep(hook.name, resolve(hook.name)));
    }
    // SAFETY: the address is this function's, or 0, and extra words do no harm on these ABIs.
    let function =
        unsafe { std::mem::transmute::<usize, Option<Function>>(hook.address.load(Ordering::Relaxed)) };
    let Some(function) = function else { return 0 };
    if !matches!(hook.role, Role::GetProcAddress) {
        process::enter(|process| hook.before(process, args));
    }
    if let Some(link) = link::current() {
        link.channel.last_call.store((1 + COMMAND_COUNT + position) as u32, Ordering::Relaxed);
    }
    let swap_started = matches!(hook.role, Role::Swap).then(std::time::Instant::now);
    let [a, b, c, d, e, f, g, h] = args;
    // SAFETY: the caller vouches for the call.
    let result = unsafe { function(a, b, c, d, e, f, g, h) };
    if let Some(started) = swap_started {
        process::enter(|_| process::with_pipeline(|pipeline| pipeline.note_swap(started)));
    }
    match hook.role {
        Role::GetProcAddress if result != 0 => {
            // SAFETY: the driver has just read this name.
            let name = unsafe { CStr::from_ptr(args[0] as _) };
            keeping_errno(|| dlsym::stand_in(name, result as Pointer) as usize).unwrap_or(result)
        }
        Role::Create { .. }
        | Role::Destroy { .. }
        | Role::MakeCurrent { .. }
        | Role::Release
        | Role::BindImage
        | Role::UseFont => {
            process::enter(|process| hook.after(process, args, result));
            result
        }
        _ => result,
    }
}

impl Hook {
    fn is_egl(&self) -> bool {
        self.name.to_bytes().starts_with(b"egl")
    }

    fn surface(&self, args: [usize; 8]) -> Surface {
        Surface { is_egl: self.is_egl(), display: args[0], id: args[1] }
    }

    fn before(&self, process: &Process, args: [usize; 8]) {
        let work = match self.role {
            Role::GetProcAddress | Role::Create { .. } => return,
            Role::Swap => {
                bindings::update_undecided();
                return process.swap(self.surface(args));
            }
            Role::MakeCurrent { .. } => return process.leave_surface(self.surface(args).id),
            Role::Release => return process.leave_surface(0),
            Role::DestroySurface => {
                process.windows().destroy(self.surface(args).id);
                process::with_pipeline(|pipeline| pipeline.forget_surface(args[1] as u64));
                Pipeline::meet_window_system
            }
            Role::Terminate => {
                process.windows().destroy_all();
                Pipeline::meet_window_system
            }
            Role::Destroy { .. } | Role::Sync => Pipeline::meet_window_system,
            Role::ShareStorage | Role::BindImage => Pipeline::share_storage,
            Role::Rewrite | Role::UseFont => Pipeline::forget_state,
        };
        super::process::with_pipeline(work);
    }

    fn after(&self, process: &Process, args: [usize; 8], result: usize) {
        let handle = |address| ContextHandle { is_egl: self.is_egl(), address };
        // Both APIs' booleans are 32 bits wide.
        let succeeded = result as u32 != 0;
        match self.role {
            Role::Create { share } if result != 0 => process.create(handle(result), handle(args[share])),
            Role::Destroy { context } => process.destroy(handle(args[context])),
            Role::MakeCurrent { context } if succeeded => {
                bindings::update();
                process.make_current(handle(args[context]), self.surface(args));
            }
            Role::BindImage => process::with_pipeline(Pipeline::note_bound_image),
            Role::UseFont => {
                // A font has no more glyphs than 16 bits can name.
                let (count, first) = ((args[2] as i32).clamp(0, 1 << 16) as u32, args[3] as u32);
                process::with_pipeline(|pipeline| pipeline.note_font(first..first.saturating_add(count)));
            }
            Role::Release => process.make_current(handle(0), Surface::default()),
            _ => {}
        }
    }
}
