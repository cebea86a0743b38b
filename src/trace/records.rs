//! Where one context's records gather before they go to the writer.
//!
//! Under `glowscope run` that is shared memory, so they can still be read after the program has died.

use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::Session;
use super::format::MAX_PARAMETERS;
use crate::gl::Command;

/// With this much, it is time to hand it to the writer, which takes a lock.
const COMMIT_BYTES: usize = 256 << 10;
/// What does not fit goes straight to the writer.
const STAGE_BYTES: usize = COMMIT_BYTES + (64 << 10);

/// Places count the bytes that its context has ever recorded. Zeros are a stage that is free.
#[repr(C)]
pub struct Stage {
    /// One more than the id of the context that has it.
    owner: AtomicU32,
    /// One more than the index of a command that the driver is running, and that is recorded once it returns.
    running: AtomicU32,
    /// The place of the first of `bytes`.
    start: AtomicU64,
    /// Where the last whole record ends.
    whole: AtomicU64,
    arguments: [AtomicU64; MAX_PARAMETERS],
    bytes: UnsafeCell<[u8; STAGE_BYTES]>,
}

// SAFETY: only the owner writes the bytes, and others read them only after it has died.
unsafe impl Sync for Stage {}

#[cfg(can_preload)]
impl Stage {
    /// Gives `false` if another context has it.
    pub fn claim(&self, context: u32) -> bool {
        self.owner.compare_exchange(0, context + 1, Ordering::AcqRel, Ordering::Relaxed).is_ok()
    }
}

/// What is left on the stage of a process that has died.
#[cfg(all(can_preload, feature = "cli"))]
impl Stage {
    pub fn context(&self) -> Option<u32> {
        self.owner.load(Ordering::Acquire).checked_sub(1)
    }

    /// Makes `records`, which have arrived from the place `from` on, end with the last whole one.
    pub fn complete(&self, records: &mut Vec<u8>, from: u64) {
        let [start, whole] = [&self.start, &self.whole].map(|place| place.load(Ordering::Acquire));
        let arrived = from + records.len() as u64;
        if whole <= arrived {
            return records.truncate(whole.saturating_sub(from) as usize);
        }
        // SAFETY: nothing writes them any more.
        let bytes = unsafe { &*self.bytes.get() };
        match bytes.get(arrived.wrapping_sub(start) as usize..whole.wrapping_sub(start) as usize) {
            Some(rest) => records.extend_from_slice(rest),
            None => records.clear(),
        }
    }

    /// The call that never returned, with its arguments.
    pub fn running_call(&self) -> Option<(Command, [u64; MAX_PARAMETERS])> {
        let command = Command::from_index((self.running.load(Ordering::Acquire) as usize).checked_sub(1)?)?;
        Some((command, self.arguments.each_ref().map(|word| word.load(Ordering::Relaxed))))
    }
}

/// Takes the bytes of records.
pub trait Output {
    fn put(&mut self, bytes: &[u8]);

    /// What has been put so far ends with a whole record.
    fn end_record(&mut self) {}
}

impl Output for Vec<u8> {
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

pub struct Records {
    stage: NonNull<Stage>,
    length: usize,
    /// As in the stage.
    start: u64,
    /// The place up to which the writer has been told that records are whole.
    committed: u64,
    /// The stage is this one's own allocation, and not shared memory.
    is_private: bool,
    context: u32,
    session: Arc<Session>,
}

// SAFETY: it alone has its stage.
unsafe impl Send for Records {}

impl Records {
    pub fn new(session: Arc<Session>, context: u32) -> Self {
        let shared = session.writer.shared_stage(context).map(NonNull::from);
        // SAFETY: zeros are a valid stage.
        let stage =
            shared.unwrap_or_else(|| Box::leak(unsafe { Box::<Stage>::new_zeroed().assume_init() }).into());
        Self { stage, length: 0, start: 0, committed: 0, is_private: shared.is_none(), context, session }
    }

    #[inline(always)]
    fn stage(&self) -> &Stage {
        // SAFETY: a shared stage is never unmapped, and a private one is freed only with this.
        unsafe { self.stage.as_ref() }
    }

    /// Sends the first bytes of the stage, and empties it.
    fn send(&mut self, length: usize, is_whole: bool) {
        // SAFETY: only this writes the bytes.
        let bytes = unsafe { &*self.stage().bytes.get() };
        self.session.writer.append(self.context, &bytes[..length], is_whole);
        self.advance(length);
    }

    fn advance(&mut self, bytes: usize) {
        (self.start, self.length) = (self.start + bytes as u64, 0);
        self.stage().start.store(self.start, Ordering::Release);
    }

    #[cold]
    #[inline(never)]
    fn overflow(&mut self, bytes: &[u8]) {
        self.send(self.length, false);
        self.session.writer.append(self.context, bytes, false);
        self.advance(bytes.len());
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.length >= COMMIT_BYTES
    }

    /// Hands the whole records to the writer. There is half of one only if a signal handler has called `exit`.
    pub fn commit(&mut self) {
        let whole = self.stage().whole.load(Ordering::Relaxed);
        if whole > self.committed
            && let Some(length) = whole.checked_sub(self.start)
        {
            self.send(length as usize, true);
            self.committed = whole;
        }
    }

    pub fn commit_if_full(&mut self) {
        if self.is_full() || self.start > self.committed {
            self.commit();
        }
    }

    /// Notes a call that is about to be made, in case it never returns.
    #[inline]
    pub fn begin_call(&self, command: Command, arguments: &[u64]) {
        for (slot, &word) in self.stage().arguments.iter().zip(arguments) {
            slot.store(word, Ordering::Relaxed);
        }
        self.stage().running.store(command.index() as u32 + 1, Ordering::Release);
    }

    #[inline]
    pub fn end_call(&self) {
        self.stage().running.store(0, Ordering::Release);
    }
}

impl Output for Records {
    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        let (at, end) = (self.length, self.length + bytes.len());
        if end > STAGE_BYTES {
            return self.overflow(bytes);
        }
        // SAFETY: there is room, and only this writes the bytes.
        unsafe {
            self.stage()
                .bytes
                .get()
                .cast::<u8>()
                .add(at)
                .copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
        self.length = end;
    }

    #[inline(always)]
    fn end_record(&mut self) {
        self.stage().whole.store(self.start + self.length as u64, Ordering::Release);
    }
}

impl Drop for Records {
    fn drop(&mut self) {
        self.commit();
        if self.is_private {
            // SAFETY: it was leaked from a box in `new`.
            return drop(unsafe { Box::from_raw(self.stage.as_ptr()) });
        }
        let stage = self.stage();
        self.end_call();
        stage.whole.store(0, Ordering::Release);
        stage.start.store(0, Ordering::Release);
        stage.owner.store(0, Ordering::Release);
    }
}
