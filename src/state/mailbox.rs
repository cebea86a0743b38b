//! How anything outside a context gets its attention.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::gl::ObjectKind;
use crate::lock;

/// A context that is this far behind is told to forget everything instead.
const MAX_NOTICES: usize = 1024;

/// What another context of the share group has done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// It edited a buffer, a texture or a renderbuffer, which this context sees once it binds that again.
    Edited,
    /// It mapped a buffer persistently.
    Streamed,
    Deleted(ObjectKind, u32),
    /// It linked a program again, or deleted it.
    ProgramReplaced(u32),
    /// It uses a program that this context uses too.
    ProgramContested(u32),
    /// It has done more than there was room to tell, so any object may have been deleted or replaced.
    Overflowed,
    /// Calls were made that nobody followed.
    Everything,
}

/// A flag in one thread's local storage, where reading it for every call follows no pointer.
pub struct DirtyFlag(pub *const AtomicBool);

// SAFETY: the flag is atomic, and its thread takes it out of the mailbox before it goes.
unsafe impl Send for DirtyFlag {}

#[derive(Default)]
pub struct Mailbox {
    /// That of the thread on which the context is current. Calls leave the fast path while it is set.
    pub dirty_flag: Mutex<Option<DirtyFlag>>,
    notices: Mutex<Vec<Notice>>,
    /// A scope may end while another context is current.
    pub ended_scopes: AtomicUsize,
    /// It goes up when the context begins or ends holding calls back, so it is odd while it holds some.
    holds: AtomicUsize,
}

impl Mailbox {
    pub fn mark_dirty(&self) {
        if let Some(flag) = &*lock(&self.dirty_flag) {
            // SAFETY: the flag lives for as long as it is in the mailbox, and the lock keeps it there.
            unsafe { &*flag.0 }.store(true, Ordering::SeqCst);
        }
    }

    #[inline]
    pub fn begin_holding(&self) {
        self.holds.store(self.holds.load(Ordering::Relaxed) | 1, Ordering::Release);
    }

    #[inline]
    pub fn end_holding(&self) {
        self.holds.store(self.holds.load(Ordering::Relaxed).wrapping_add(1) & !1, Ordering::Release);
    }

    /// From another thread: has the context send what it holds, and tells whether it did so in time.
    pub fn wait_until_sent(&self, patience: Duration) -> bool {
        let hold = self.holds.load(Ordering::Acquire);
        if hold.is_multiple_of(2) {
            return true;
        }
        self.post(Notice::Edited);
        let started = Instant::now();
        while self.holds.load(Ordering::Acquire) == hold {
            if started.elapsed() > patience {
                return false;
            }
            std::thread::sleep(Duration::from_micros(50));
        }
        true
    }

    pub fn post(&self, notice: Notice) {
        let mut notices = lock(&self.notices);
        if notices.len() >= MAX_NOTICES {
            notices.retain(|&earlier| earlier == Notice::Everything);
            notices.truncate(1);
            notices.extend([Notice::Overflowed, notice]);
        } else if notices.last() != Some(&notice) {
            notices.push(notice);
        }
        self.mark_dirty();
    }

    pub fn take(&self) -> Vec<Notice> {
        std::mem::take(&mut lock(&self.notices))
    }
}
