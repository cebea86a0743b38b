//! What each thread knows of the context that is current on it.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};

use super::current::Context;
use crate::pipeline::{Lane, Pipeline};

/// Has no destructor, so that reading it needs no check.
pub struct Thread {
    pub context: Cell<*const Context>,
    /// By [`Lane`]: the context's pipeline, or null. At most one is open, so one load tells a call all that it needs.
    lanes: [AtomicPtr<Pipeline>; 3],
    /// Something wants the pipeline's attention. Other threads set this.
    pub ringing: AtomicBool,
    pub busy: Cell<bool>,
    pub has_nested: Cell<bool>,
}

/// One thread, in most programs the only one that draws, has its record in a static instead.
///
/// Library code reaches a thread-local through what the compiler takes for a call, so that every entry point would
/// save and restore its arguments. In a preloaded library it really is one.
struct Primary {
    owner: AtomicUsize,
    thread: Thread,
}

// SAFETY: only the owner touches the cells.
unsafe impl Sync for Primary {}

static PRIMARY: Primary = Primary { owner: AtomicUsize::new(0), thread: Thread::new() };

thread_local!(static LOCAL: Thread = const { Thread::new() });

/// Differs between any two threads that are alive, and is never 0.
#[inline(always)]
pub fn thread_id() -> usize {
    let id: usize;
    cfg_select! {
        // SAFETY: the ABI keeps the thread's own address at the start of its control block.
        all(target_arch = "x86_64", target_os = "linux") => unsafe {
            std::arch::asm!("mov {}, fs:0", out(reg) id, options(nostack, preserves_flags, pure, readonly));
        }
        // SAFETY: any code may read this register.
        all(target_arch = "aarch64", any(target_os = "linux", target_os = "android")) => unsafe {
            std::arch::asm!("mrs {}, tpidr_el0", out(reg) id, options(nostack, preserves_flags, pure, nomem));
        }
        _ => {
            id = LOCAL.with(ptr::from_ref) as usize;
        }
    }
    id
}

/// A hint that spares a recorded call a step. It is of the primary thread, which may not be the caller.
#[inline(always)]
pub fn is_likely_recording() -> bool {
    cfg!(feature = "trace")
        && !PRIMARY.thread.lanes[Lane::Recording as usize].load(Ordering::Relaxed).is_null()
}

impl Thread {
    const fn new() -> Self {
        Self {
            context: Cell::new(ptr::null()),
            lanes: [const { AtomicPtr::new(ptr::null_mut()) }; 3],
            ringing: AtomicBool::new(true),
            busy: Cell::new(false),
            has_nested: Cell::new(false),
        }
    }

    /// The calling thread's record, if it is the primary one.
    #[inline(always)]
    fn primary<'a>() -> Option<&'a Self> {
        (PRIMARY.owner.load(Ordering::Relaxed) == thread_id()).then_some(&PRIMARY.thread)
    }

    /// The calling thread's record. It cannot be sent to another thread, and so cannot outlive its own.
    #[inline(always)]
    pub fn current<'a>() -> &'a Self {
        Self::primary().unwrap_or_else(Self::local)
    }

    /// Inlined, the compiler would find the thread-local even for the primary thread.
    #[cold]
    #[inline(never)]
    fn local<'a>() -> &'a Self {
        // SAFETY: a thread-local with no destructor lasts as long as its thread.
        unsafe { &*LOCAL.with(ptr::from_ref) }
    }

    /// Makes the calling thread the primary one, if none is. Its record must have no context.
    pub fn try_to_become_primary() {
        _ = PRIMARY.owner.compare_exchange(0, thread_id(), Ordering::AcqRel, Ordering::Relaxed);
    }

    /// Lets another thread become the primary one. The calling thread's record must have no context.
    pub fn stop_being_primary() {
        _ = PRIMARY.owner.compare_exchange(thread_id(), 0, Ordering::AcqRel, Ordering::Relaxed);
    }

    pub fn shut(&self) {
        self.lanes.iter().for_each(|lane| lane.store(ptr::null_mut(), Ordering::Relaxed));
    }

    /// Lets calls take the quick route, if the pipeline allows. The record must be shut.
    pub fn open(&self, pipeline: &mut Pipeline) {
        if let Some(lane) = pipeline.lane() {
            self.lanes[lane as usize].store(pipeline, Ordering::Relaxed);
        }
    }

    /// The pipeline, if a call may take the quick route through it in this lane.
    ///
    /// # Safety
    /// It must be the calling thread's record, and the reference must be dropped before GL is called.
    #[inline(always)]
    pub unsafe fn pipeline<'a>(&self, lane: Lane) -> Option<&'a mut Pipeline> {
        // SAFETY: the thread keeps its pipeline alive. It is open only while the thread is not busy, and the bell
        // rings when the thread stops being its owner.
        let pipeline = || unsafe { self.lanes[lane as usize].load(Ordering::Relaxed).as_mut() };
        if self.ringing.load(Ordering::Relaxed) { None } else { pipeline() }
    }

    /// [`Self::pipeline`] for a primary thread that only observes. Any other call is turned away by the first test.
    ///
    /// # Safety
    /// The reference must be dropped before GL is called.
    #[inline(always)]
    pub unsafe fn observing_pipeline<'a>() -> Option<&'a mut Pipeline> {
        let pipeline = PRIMARY.thread.lanes[Lane::Observing as usize].load(Ordering::Relaxed);
        let is_open = !pipeline.is_null() && !Self::primary()?.ringing.load(Ordering::Relaxed);
        // SAFETY: as in `pipeline`. Only the primary thread, which this is, writes what was read.
        is_open.then(|| unsafe { &mut *pipeline })
    }
}
