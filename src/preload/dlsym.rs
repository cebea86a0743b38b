//! Answers lookups of GL's functions with the proxy's.

use std::arch::naked_asm;
use std::ffi::{CStr, c_char, c_void};

use super::resolve::{exported, is_own, library_of, next_dlsym, pin};
use super::{process, window_system};
use crate::gl::Pointer;
use crate::intercept::{self, LATEST_ENTRIES};

/// The driver's own libraries, whose lookups are not the program's.
const DRIVER_LIBRARIES: [&str; 7] =
    ["libGL.so", "libGLX", "libEGL", "libGLES", "libGLdispatch", "libOpenGL", "libnvidia"];

/// Jumps to whichever function [`choose`] gives, with the caller's return address still in place, because glibc
/// takes the scope of `RTLD_NEXT` and `RTLD_DEFAULT` from it.
#[cfg_attr(glowscope_preload, unsafe(no_mangle))]
#[unsafe(naked)]
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> Pointer {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "mov rdx, [rsp]", "push rdi", "push rsi", "push rax",
        "call {choose}",
        "pop rsi", "pop rsi", "pop rdi", "jmp rax",
        choose = sym choose,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x29, x30, [sp, #-32]!", "stp x0, x1, [sp, #16]", "mov x2, x30",
        "bl {choose}",
        "mov x16, x0", "ldp x0, x1, [sp, #16]", "ldp x29, x30, [sp], #32", "br x16",
        choose = sym choose,
    );
}

unsafe extern "C" fn choose(handle: *mut c_void, name: *const c_char, caller: Pointer) -> Pointer {
    // SAFETY: `dlsym` takes a name that ends in a NUL.
    let name = if name.is_null() { &[] } else { unsafe { CStr::from_ptr(name) }.to_bytes() };
    let is_gl = matches!(name, [b'g', b'l', b'A'..=b'Z', ..] | [b'e', b'g', b'l', b'A'..=b'Z', ..]);
    if is_gl && handle != libc::RTLD_NEXT && !is_below_the_proxy(caller) {
        look_up as Pointer
    } else {
        next_dlsym() as Pointer
    }
}

/// The driver, or a preloaded tool that the proxy forwards to. Giving those the proxy would make a loop.
fn is_below_the_proxy(caller: Pointer) -> bool {
    let Some(library) = library_of(caller).map(CStr::to_string_lossy) else { return false };
    let file = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let preloaded = std::env::var("LD_PRELOAD").unwrap_or_default();
    let library = file(&library);
    DRIVER_LIBRARIES.iter().any(|start| library.starts_with(start))
        || preloaded.split([':', ' ']).any(|entry| file(entry) == library)
}

unsafe extern "C" fn look_up(handle: *mut c_void, name: *const c_char) -> Pointer {
    // SAFETY: these are the program's own arguments to `dlsym`.
    unsafe {
        let (mut address, name) = (next_dlsym()(handle, name), CStr::from_ptr(name));
        if is_own(address) {
            // The proxy exports every name, which must not pass for the driver having it.
            address = exported(name).unwrap_or_else(|| next_dlsym()(libc::RTLD_NEXT, name.as_ptr()));
        }
        stand_in(name, address)
    }
}

/// What the program gets in place of the driver's function.
pub fn stand_in(name: &CStr, address: Pointer) -> Pointer {
    if address.is_null() || is_own(address) {
        return address;
    }
    let keep = |command| {
        if LATEST_ENTRIES.get(command).is_none() {
            pin(address);
            LATEST_ENTRIES.set(command, address);
        }
    };
    window_system::stand_in(name, address)
        .or_else(|| intercept::stand_in(name, address, keep))
        .unwrap_or_else(|| {
            process::get().profiler.retire(name);
            address
        })
}
