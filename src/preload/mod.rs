//! What `glowscope run` loads into a program: the proxy, put between the program and its driver.
//!
//! The library exports no GL symbol, so the dynamic linker finds for every name what it would have found anyway.
//! [`bindings`] and [`dlsym`] then replace the addresses that lead into a driver. All that is measured goes through
//! shared memory to `glowscope run`: no descriptor, file or thread of glowscope's lives in the program.
//!
//! The build script compiles the crate a second time with `--cfg glowscope_preload` to make the library.

#![cfg_attr(not(glowscope_preload), allow(dead_code, reason = "only the library's exports lead here"))]

mod bindings;
mod dlsym;
mod elf;
mod frame_end;
mod libraries;
mod link;
mod process;
pub mod protocol;
mod resolve;
pub mod transport;
mod window_system;
mod windows;

use crate::intercept::{PRELOADER, Preloader};

#[cfg(glowscope_preload)]
pub use link::warn;
#[cfg(feature = "cli")]
pub use window_system::name_of_call;

/// Every library's `_init` calls this if anything defines it. That is after the dynamic linker has relocated all
/// that it is loading, and before any of their constructors can call GL or copy a function's address.
#[cfg_attr(glowscope_preload, unsafe(no_mangle))]
extern "C" fn __gmon_start__() {
    install();
    keeping_errno(bindings::update);
}

#[cfg(glowscope_preload)]
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = start;

/// Before any entry point is handed out, which may be before this library's own constructor has run.
fn install() {
    PRELOADER.get_or_init(|| Preloader { resolve: resolve::resolve, after_fork: process::connect_child });
}

extern "C" fn start() {
    install();
    keeping_errno(|| {
        // Descriptor 2 may be one of the program's own files by now.
        std::panic::set_hook(Box::new(|panic| link::warn(panic)));
        link::report_loaded();
        bindings::update();
    });
}

/// Runs work of the proxy's own, so that the program sees neither a panic nor a changed `errno`.
fn keeping_errno<R>(work: impl FnOnce() -> R) -> Option<R> {
    // SAFETY: the address is that of this thread's `errno`.
    unsafe {
        let errno = libc::__errno_location();
        let before = *errno;
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        *errno = before;
        result.ok()
    }
}
