//! Where calls enter: the entry points that the program is given, and the handle that steers them.

mod current;
mod profiler;
mod thread;

pub use profiler::Profiler;

use crate::gl::{Command, Pointer};

/// The entry point that stands in for `command`.
pub fn thunk(command: Command) -> Pointer {
    generated::THUNKS[command.index()].0
}

#[allow(non_snake_case, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    use super::current::{quick, route, route_slowly};
    use crate::gl::*;
    use crate::pipeline::{Effort, Route};

    pub struct Thunk(pub Pointer);

    // SAFETY: it is the address of code, which belongs to no thread.
    unsafe impl Sync for Thunk {}

    include!(concat!(env!("OUT_DIR"), "/thunks.rs"));
}
