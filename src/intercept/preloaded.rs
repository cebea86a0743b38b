//! What the entry points do only inside the library that `glowscope run` preloads.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use crate::gl::{Command, Pointer};

pub struct Preloader {
    /// Finds the driver's function of a name.
    pub resolve: fn(&CStr) -> Pointer,
    /// Runs before a forked child's first GL call.
    pub after_fork: fn(),
}

pub static PRELOADER: OnceLock<Preloader> = OnceLock::new();

static UNREAD: AtomicU32 = AtomicU32::new(0);
static LAST_CALL: AtomicPtr<AtomicU32> = AtomicPtr::new((&raw const UNREAD).cast_mut());

/// From now on, each call leaves one more than its command's index here, to be read after a crash.
#[cfg(can_preload)]
pub fn report_calls_to(place: &'static AtomicU32) {
    LAST_CALL.store(std::ptr::from_ref(place).cast_mut(), Ordering::Relaxed);
}

#[inline(always)]
pub fn report_call(command: Command) {
    if cfg!(glowscope_preload) {
        // SAFETY: it only ever points to what is static.
        unsafe { &*LAST_CALL.load(Ordering::Relaxed) }.store(command.index() as u32 + 1, Ordering::Relaxed);
    }
}

/// In the child of a fork. It takes no lock.
#[cfg(can_preload)]
pub fn note_fork() {
    super::thread::Thread::forget_other_threads();
    let thread = super::thread::Thread::current();
    thread.is_forked.set(true);
    thread.is_dirty.store(true, Ordering::Relaxed);
}

/// Whether this thread is inside the proxy already, as it is in a debug callback and may be in a signal handler.
#[cfg(can_preload)]
pub fn is_busy() -> bool {
    super::thread::Thread::current().is_busy.get()
}
