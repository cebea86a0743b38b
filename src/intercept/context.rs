//! Who owns a context's pipeline, and how the owner gets at it.
//!
//! GL lets a context be current on one thread at a time. That thread is the owner, and it alone touches the pipeline.
//! The fast path takes no lock, so another thread may become the owner only when the old one cannot be on it: the
//! context is known to have moved, or the old owner has parked it.

use std::cell::{Cell, UnsafeCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::native::NativeContext;
use super::thread::{Thread, thread_id};
use crate::gl::{Command, Entries};
use crate::pipeline::{Exchange, Pipeline};
use crate::state::{DirtyFlag, Mailbox, Membership, Notice, ShareGroup};
use crate::{lock, warn};

static CONTEXTS: Mutex<Vec<Weak<Mailbox>>> = Mutex::new(Vec::new());

/// The values of [`Context::access`]. The owner may be on the fast path.
const OPEN: u8 = 0;
/// A thread is on the slow path, or is becoming the owner.
const LOCKED: u8 = 1;
/// The owner's next call will take the slow path.
const PARKED: u8 = 2;

pub struct Context {
    pipeline: UnsafeCell<Pipeline>,
    owner: AtomicUsize,
    access: AtomicU8,
    /// Set when an embedded proxy identifies the context.
    native: Mutex<Option<NativeContext>>,
    /// The proxy has panicked, so from now on it only forwards.
    broken: AtomicBool,
    has_refused: AtomicBool,
    /// Calls that a debug callback made while the pipeline was busy with the call that caused it.
    pub(super) nested: Mutex<Vec<Command>>,
    pub entries: Arc<Entries>,
    pub share: Membership,
    pub exchange: Arc<Exchange>,
}

// SAFETY: only the owning thread touches the pipeline, and everything else is atomic or locked.
unsafe impl Sync for Context {}

/// Keeps the thread's context alive.
struct Keeper(Cell<Option<Arc<Context>>>);

thread_local!(static KEEPER: Keeper = const { Keeper(Cell::new(None)) });

impl Keeper {
    fn leave(&self) {
        let thread = Thread::current();
        thread.context.set(ptr::null());
        thread.close_fast_path();
        if let Some(context) = self.0.take() {
            lock(&context.share.mailbox.dirty_flag).take_if(|flag| ptr::eq(flag.0, &thread.is_dirty));
            _ = context.owner.compare_exchange(thread_id(), 0, Ordering::AcqRel, Ordering::Relaxed);
        }
        Thread::stop_being_primary();
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // A signal handler that calls `exit` may have interrupted the proxy with a lock held, and a forked child has
        // the locks of threads that are gone. Whatever the exit handlers call then goes straight to the driver.
        let thread = Thread::current();
        if thread.is_busy.get() || thread.is_forked.get() {
            thread.context.set(ptr::null());
            thread.close_fast_path();
            return std::mem::forget(self.0.take());
        }
        // The main thread's destructors run before any exit handler, so this is the last that it can report.
        #[cfg(can_preload)]
        if cfg!(glowscope_preload) {
            // SAFETY: a preloaded proxy knows that the context is still current.
            unsafe { Context::with_current(Pipeline::leave_thread) };
        }
        self.leave();
    }
}

/// Tells every context of a call that none of them has seen.
pub(super) fn tell_all_contexts(notice: Notice) {
    for mailbox in lock(&CONTEXTS).iter().filter_map(Weak::upgrade) {
        mailbox.post(notice);
    }
}

impl Context {
    pub fn new(entries: Arc<Entries>, group: Arc<ShareGroup>, exchange: Arc<Exchange>) -> Arc<Self> {
        let share = Membership::join(group);
        for mut mailboxes in [lock(&CONTEXTS), lock(&exchange.mailboxes)] {
            mailboxes.retain(|mailbox| mailbox.strong_count() > 0);
            mailboxes.push(Arc::downgrade(&share.mailbox));
        }
        Arc::new(Self {
            // SAFETY: every way to the pipeline checks, or has its caller vouch, that the context is current.
            pipeline: UnsafeCell::new(unsafe {
                Pipeline::new(entries.clone(), share.clone(), exchange.clone())
            }),
            owner: AtomicUsize::new(0),
            access: AtomicU8::new(PARKED),
            native: Mutex::default(),
            broken: AtomicBool::new(false),
            has_refused: AtomicBool::new(false),
            nested: Mutex::default(),
            entries,
            share,
            exchange,
        })
    }

    #[inline(always)]
    pub(super) fn is_owned(&self) -> bool {
        self.owner.load(Ordering::Acquire) == thread_id()
    }

    /// Shuts other threads out, and gives what the access was. The caller must set it again.
    #[inline(always)]
    fn lock_access(&self) -> Option<u8> {
        match self.access.swap(LOCKED, Ordering::Acquire) {
            LOCKED => self.wait_for_access(),
            before => Some(before),
        }
    }

    /// The other thread is only passing through, unless the program has broken GL's rule of one thread.
    #[cold]
    fn wait_for_access(&self) -> Option<u8> {
        let started = Instant::now();
        while started.elapsed() < Duration::from_secs(1) {
            std::thread::yield_now();
            let before = self.access.swap(LOCKED, Ordering::Acquire);
            if before != LOCKED {
                return Some(before);
            }
        }
        None
    }

    /// Sends this thread's calls here. Gives `false` from inside a debug callback or a thread's destructors.
    ///
    /// # Safety
    /// The context must be current on this thread.
    #[cfg(any(can_preload, feature = "cli"))]
    pub unsafe fn make_current(self: &Arc<Self>) -> bool {
        self.become_owner(true)
    }

    fn become_owner(self: &Arc<Self>, is_known_current: bool) -> bool {
        if Thread::current().is_busy.get() {
            return false;
        }
        if Thread::current().context.get() == Arc::as_ptr(self) && self.is_owned() {
            return true;
        }
        let Some(before) = self.lock_access() else { return false };
        let claim = |keeper: &Keeper| {
            keeper.leave();
            keeper.0.set(Some(self.clone()));
            Thread::try_to_become_primary();
            let thread = Thread::current();
            thread.context.set(Arc::as_ptr(self));
            self.owner.swap(thread_id(), Ordering::AcqRel);
            // The last owner must find out that it no longer is.
            self.share.mailbox.mark_dirty();
            *lock(&self.share.mailbox.dirty_flag) = Some(DirtyFlag(&thread.is_dirty));
            self.share.mailbox.mark_dirty();
        };
        let is_free = is_known_current || before == PARKED || self.owner.load(Ordering::Acquire) == 0;
        let is_claimed = is_free && KEEPER.try_with(claim).is_ok();
        self.access.store(if is_claimed { PARKED } else { before }, Ordering::Release);
        is_claimed
    }

    /// Whether the window system has this context current on this thread, if it can be asked.
    fn is_current_here(&self) -> Option<bool> {
        lock(&self.native).as_ref().map(NativeContext::is_current)
    }

    /// [`Self::make_current`] for a caller who vouches for nothing.
    pub(super) fn try_make_current(self: &Arc<Self>) {
        if Thread::current().is_busy.get() {
            return;
        }
        let is_current = self.is_current_here();
        if is_current == Some(false) || !self.become_owner(is_current == Some(true)) {
            self.refuse("make_current");
        }
    }

    /// Works on the pipeline if the context is current on this thread, and then parks it. `what` names the caller.
    pub(super) fn enter_if_current<R>(
        self: &Arc<Self>,
        what: &str,
        work: impl FnOnce(&mut Pipeline) -> R,
    ) -> Option<R> {
        if Thread::current().is_busy.get() {
            return None;
        }
        let is_current = self.is_current_here();
        // With no window system to ask, only the owner is believed.
        let may_be_current =
            is_current.unwrap_or_else(|| self.is_owned() || self.owner.load(Ordering::Acquire) == 0);
        if !may_be_current || !self.become_owner(is_current == Some(true)) {
            self.refuse(what);
            return None;
        }
        let checked_work = |pipeline: &mut Pipeline| {
            (is_current.is_some() || pipeline.driver_answers()).then(|| work(pipeline))
        };
        let result = self.guarded(Thread::current(), PARKED, checked_work)?;
        if result.is_none() {
            self.refuse(what);
        }
        result
    }

    #[cold]
    fn refuse(&self, what: &str) {
        if !self.has_refused.swap(true, Ordering::Relaxed) {
            warn(format!(
                "{what} was ignored, because this profiler's GL context is not current on this thread. \
                 Call it on the thread that draws, while the context exists"
            ));
        }
    }

    /// Makes this thread the owner and works on the pipeline.
    ///
    /// # Safety
    /// The context must be current on this thread.
    pub unsafe fn enter(self: &Arc<Self>, work: impl FnOnce(&mut Pipeline)) {
        if self.become_owner(true) {
            self.guarded(Thread::current(), PARKED, work);
        }
    }

    /// Works on the pipeline that this thread owns, unless it is busy or there is none.
    ///
    /// # Safety
    /// That pipeline's context must be current, unless `work` makes no GL call.
    pub unsafe fn with_current(work: impl FnOnce(&mut Pipeline)) {
        let thread = Thread::current();
        if let Some(context) = thread.owned_context().filter(|_| !thread.is_busy.get()) {
            context.guarded(thread, OPEN, work);
        }
    }

    /// Says that no context is current on this thread.
    #[cfg(can_preload)]
    pub fn release() {
        if !Thread::current().is_busy.get() {
            _ = KEEPER.try_with(Keeper::leave);
        }
    }

    pub(super) fn forget_native_context(&self) {
        *lock(&self.native) = None;
    }

    /// The context must be current. A preloaded proxy follows the window system's calls instead.
    pub(super) fn note_native_context(&self) {
        if !cfg!(glowscope_preload) {
            *lock(&self.native) = NativeContext::current();
        }
    }

    /// Runs `work` on the slow path, with panics contained, and leaves the access as `after`.
    /// Gives `None` if it did not run to its end. The thread must not be busy.
    #[inline(always)]
    pub(super) fn guarded<R>(
        &self,
        thread: &Thread,
        after: u8,
        work: impl FnOnce(&mut Pipeline) -> R,
    ) -> Option<R> {
        if self.broken.load(Ordering::Relaxed) {
            return None;
        }
        let before = self.lock_access()?;
        if !self.is_owned() {
            self.access.store(before, Ordering::Release);
            return None;
        }
        thread.is_busy.set(true);
        thread.close_fast_path();
        // SAFETY: this thread is the owner and has the lock, and `is_busy` keeps it from coming in twice.
        let pipeline = unsafe { &mut *self.pipeline.get() };
        let result = catch_unwind(AssertUnwindSafe(|| work(pipeline))).ok();
        if thread.has_nested_calls.replace(false) {
            for command in lock(&self.nested).drain(..) {
                pipeline.count_nested(command);
            }
        }
        match result {
            None => self.give_up(pipeline),
            Some(_) if after == OPEN => thread.open_fast_path(pipeline),
            Some(_) => {}
        }
        thread.is_busy.set(false);
        self.access.store(after, Ordering::Release);
        result
    }

    /// [`Self::guarded`], after which calls may take the fast path.
    #[inline(always)]
    pub(super) fn on_slow_path<R>(
        &self,
        thread: &Thread,
        work: impl FnOnce(&mut Pipeline) -> R,
    ) -> Option<R> {
        self.guarded(thread, OPEN, work)
    }

    /// After a panic on the fast path.
    #[cold]
    pub(super) fn give_up_current() {
        let thread = Thread::current();
        if let Some(context) = thread.owned_context() {
            context.guarded(thread, PARKED, |pipeline| context.give_up(pipeline));
        }
    }

    #[cold]
    fn give_up(&self, pipeline: &mut Pipeline) {
        self.broken.store(true, Ordering::Relaxed);
        warn("an internal error stopped the profiler; calls now go straight to the driver");
        _ = catch_unwind(AssertUnwindSafe(|| pipeline.restore_driver()));
    }
}
