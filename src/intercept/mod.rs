//! Where calls enter: the entry points that the program is given, and the handle that steers them.

mod context;
mod dispatch;
mod findings;
mod native;
mod preloaded;
mod profiler;
#[cfg(feature = "trace")]
mod recording;
mod thread;
mod unregistered;

use std::ffi::CStr;

#[cfg(any(can_preload, feature = "cli"))]
pub use context::Context;
#[cfg(can_preload)]
pub use dispatch::LATEST_ENTRIES;
#[cfg(feature = "cli")]
pub use dispatch::dispatch;
pub use findings::Scope;
#[cfg(can_preload)]
pub use preloaded::{PRELOADER, Preloader, is_busy, note_fork, report_calls_to};
pub use profiler::Profiler;

use crate::gl::{Command, Pointer};

/// What a program is given in place of the driver's `address` for `name`. A command's address goes to `keep`.
/// Gives `None` for a GL function that cannot be wrapped.
pub fn stand_in(name: &CStr, address: Pointer, keep: impl FnOnce(Command)) -> Option<Pointer> {
    let name = name.to_bytes();
    // wglGetProcAddress reports failure with these too.
    let is_missing = matches!(address as isize, -1..=3);
    let is_gl = name
        .strip_prefix(b"gl")
        .is_some_and(|rest| rest.first().is_some_and(|&first| first.is_ascii_uppercase() && first != b'X'));
    if is_missing || !is_gl {
        return Some(address);
    }
    let Some(command) = Command::find(name) else { return unregistered::wrap(address) };
    keep(command);
    Some(generated::THUNKS[command.index()].0)
}

/// The function through which a program's calls to a command reach the proxy.
#[cfg(feature = "cli")]
pub fn entry_point(command: Command) -> Pointer {
    generated::THUNKS[command.index()].0
}

#[allow(non_snake_case, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    use super::dispatch::{dispatch, dispatch_declined, fast_path, recorded_fast_path};
    use super::preloaded::report_call;
    use super::thread::is_likely_recording;
    use crate::gl::*;
    use crate::pipeline::Action;

    pub struct Thunk(pub Pointer);

    // SAFETY: it is the address of code, which belongs to no thread.
    unsafe impl Sync for Thunk {}

    include!(concat!(env!("OUT_DIR"), "/thunks.rs"));
}
