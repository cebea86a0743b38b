//! The GL functions that end a frame in a program that does not swap.
//!
//! They are wrapped where the program binds them, so a call that does not end frames costs nothing more.

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::process;
use super::protocol::{self, FrameEnd};
use crate::gl::Pointer;
use crate::gl::enums::COLOR_BUFFER_BIT;

/// The proxy's entry points for the function that `--frame-end` names, and for the marker.
static CHOSEN: AtomicUsize = AtomicUsize::new(0);
static MARKER: AtomicUsize = AtomicUsize::new(0);

/// A wrapper around `entry_point` if calls to this function end frames, or else that itself.
pub fn stand_in(name: &CStr, entry_point: Pointer) -> Pointer {
    let Some(settings) = protocol::settings() else { return entry_point };
    let (wrapped, wrapper) = match (name.to_bytes(), settings.frame_end) {
        (b"glFlush", FrameEnd::Flush) | (b"glFinish", FrameEnd::Finish) => (&CHOSEN, flush as Pointer),
        (b"glClear", FrameEnd::Clear) => (&CHOSEN, clear as Pointer),
        (b"glFrameTerminatorGREMEDY", FrameEnd::Swap) => (&MARKER, mark as Pointer),
        _ => return entry_point,
    };
    wrapped.store(entry_point as usize, Ordering::Release);
    wrapper
}

unsafe extern "C" fn flush() {
    // SAFETY: a wrapper is handed out only once its entry point is stored, and the caller vouches for the call.
    unsafe { std::mem::transmute::<usize, unsafe extern "C" fn()>(CHOSEN.load(Ordering::Acquire))() };
    process::enter(|process| process.end_frame());
}

/// The frame ends first, while its picture is still there.
unsafe extern "C" fn clear(mask: u32) {
    if mask & COLOR_BUFFER_BIT != 0 {
        process::enter(|process| process.end_frame());
    }
    // SAFETY: as in `flush`.
    unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(u32)>(CHOSEN.load(Ordering::Acquire))(mask) };
}

unsafe extern "C" fn mark() {
    // SAFETY: as in `flush`.
    unsafe { std::mem::transmute::<usize, unsafe extern "C" fn()>(MARKER.load(Ordering::Acquire))() };
    process::enter(|process| process.meet_marker());
}
