//! What each thread knows of the context that is current on it.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};

use super::context::Context;
use crate::pipeline::{FastPath, Pipeline};

/// Has no destructor, so that reading it needs no check.
pub struct Thread {
    pub context: Cell<*const Context>,
    /// By [`FastPath`]: the context's pipeline, or null. At most one is open, so one load tells a call all that it needs.
    fast_paths: [AtomicPtr<Pipeline>; FastPath::COUNT],
    /// Something wants the pipeline's attention. Other threads set this.
    pub is_dirty: AtomicBool,
    pub is_busy: Cell<bool>,
    pub has_nested_calls: Cell<bool>,
    /// It is a forked child's, and has made no GL call since.
    pub is_forked: Cell<bool>,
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
        && !PRIMARY.thread.fast_paths[FastPath::Recording as usize].load(Ordering::Relaxed).is_null()
}

impl Thread {
    const fn new() -> Self {
        Self {
            context: Cell::new(ptr::null()),
            fast_paths: [const { AtomicPtr::new(ptr::null_mut()) }; FastPath::COUNT],
            is_dirty: AtomicBool::new(true),
            is_busy: Cell::new(false),
            has_nested_calls: Cell::new(false),
            is_forked: Cell::new(false),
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

    /// In the child of a fork, where a new thread may get the id of one that is gone.
    #[cfg(can_preload)]
    pub fn forget_other_threads() {
        if Self::primary().is_none() {
            PRIMARY.thread.context.set(ptr::null());
            PRIMARY.thread.is_busy.set(false);
            PRIMARY.thread.close_fast_path();
            PRIMARY.owner.store(0, Ordering::Release);
        }
    }

    /// The context whose pipeline this thread owns.
    #[inline(always)]
    pub fn owned_context(&self) -> Option<&Context> {
        // SAFETY: the thread's keeper holds the context.
        unsafe { self.context.get().as_ref() }.filter(|context| context.is_owned())
    }

    pub fn close_fast_path(&self) {
        for path in &self.fast_paths {
            path.store(ptr::null_mut(), Ordering::Relaxed);
        }
    }

    /// Lets calls take the fast path, if the pipeline allows. It must be closed.
    pub fn open_fast_path(&self, pipeline: &mut Pipeline) {
        if let Some(path) = pipeline.fast_path() {
            self.fast_paths[path as usize].store(pipeline, Ordering::Relaxed);
        }
    }

    /// The pipeline, if a call may take the fast path through it in this form.
    ///
    /// # Safety
    /// It must be the calling thread's record, and the reference must be dropped before GL is called.
    #[inline(always)]
    pub unsafe fn pipeline<'a>(&self, path: FastPath) -> Option<&'a mut Pipeline> {
        // SAFETY: the thread keeps its pipeline alive. It is open only while the thread is not busy, and the dirty
        // flag is set when the thread stops being its owner.
        let pipeline = || unsafe { self.fast_paths[path as usize].load(Ordering::Relaxed).as_mut() };
        if self.is_dirty.load(Ordering::Relaxed) { None } else { pipeline() }
    }

    /// [`Self::pipeline`] for a primary thread. Any other call is turned away by the first test.
    ///
    /// # Safety
    /// The reference must be dropped before GL is called.
    #[inline(always)]
    pub unsafe fn primary_pipeline<'a>(path: FastPath) -> Option<&'a mut Pipeline> {
        let pipeline = PRIMARY.thread.fast_paths[path as usize].load(Ordering::Relaxed);
        let is_open = !pipeline.is_null() && !Self::primary()?.is_dirty.load(Ordering::Relaxed);
        // SAFETY: as in `pipeline`. Only the primary thread, which this is, writes what was read.
        is_open.then(|| unsafe { &mut *pipeline })
    }
}
