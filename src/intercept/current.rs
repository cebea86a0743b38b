//! Finds the pipeline that a call belongs to, and makes sure that only one caller is inside it.
//!
//! An entry point is a plain function, so the pipeline comes from a thread-local. GL lets a context be current
//! on one thread at a time, and that thread alone, its owner, touches the pipeline. No lock is taken per call.

use std::cell::{Cell, UnsafeCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, Weak};

use super::thread::{Thread, thread_id};
use crate::gl::{Args, Command, Effect, Entries, Entry, Parameter};
use crate::lock;
use crate::pipeline::{Effort, Exchange, Lane, Pipeline, Route};
use crate::state::{Bell, Mailbox, Membership, Notice, ShareGroup};

/// Serves calls from a thread on which no context is known to be current.
pub static LATEST_ENTRIES: LazyLock<Arc<Entries>> = LazyLock::new(|| Arc::new(Entries::new()));
static CONTEXTS: Mutex<Vec<Weak<Mailbox>>> = Mutex::new(Vec::new());

pub struct Context {
    pipeline: UnsafeCell<Pipeline>,
    owner: AtomicUsize,
    /// The proxy has panicked, so from now on it only forwards.
    broken: AtomicBool,
    /// Calls that a debug callback made while the pipeline was busy with the call that caused it.
    nested: Mutex<Vec<Command>>,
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
        thread.shut();
        if let Some(context) = self.0.take() {
            lock(&context.share.mailbox.bell).take_if(|bell| ptr::eq(bell.0, &thread.ringing));
            _ = context.owner.compare_exchange(thread_id(), 0, Ordering::AcqRel, Ordering::Relaxed);
        }
        Thread::stop_being_primary();
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // The main thread's destructors run before any exit handler, so this is the last that it can report.
        #[cfg(can_preload)]
        if cfg!(glowscope_preload) {
            // SAFETY: a preloaded proxy knows that the context is still current.
            Context::with_current(|pipeline| unsafe { pipeline.leave_thread() });
        }
        self.leave();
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
            pipeline: UnsafeCell::new(Pipeline::new(entries.clone(), share.clone(), exchange.clone())),
            owner: AtomicUsize::new(0),
            broken: AtomicBool::new(false),
            nested: Mutex::default(),
            entries,
            share,
            exchange,
        })
    }

    /// Sends this thread's calls here. Gives `false` from inside a debug callback or a thread's destructors.
    pub fn make_current(self: &Arc<Self>) -> bool {
        let is_current = Thread::current().context.get() == Arc::as_ptr(self) && self.is_owned();
        let claim = |keeper: &Keeper| {
            keeper.leave();
            keeper.0.set(Some(self.clone()));
            Thread::try_to_become_primary();
            let thread = Thread::current();
            thread.context.set(Arc::as_ptr(self));
            self.owner.swap(thread_id(), Ordering::AcqRel);
            // The last owner must find out that it no longer is.
            self.share.mailbox.ring();
            *lock(&self.share.mailbox.bell) = Some(Bell(&thread.ringing));
            self.share.mailbox.ring();
        };
        !Thread::current().busy.get() && (is_current || KEEPER.try_with(claim).is_ok())
    }

    #[inline(always)]
    fn is_owned(&self) -> bool {
        self.owner.load(Ordering::Acquire) == thread_id()
    }

    /// Makes this context the thread's own and works on its pipeline.
    pub fn enter(self: &Arc<Self>, work: impl FnOnce(&mut Pipeline)) {
        if self.make_current() {
            self.guarded(Thread::current(), work);
        }
    }

    /// Works on the pipeline of whichever context is current on this thread, unless it is busy or there is none.
    pub fn with_current(work: impl FnOnce(&mut Pipeline)) {
        let thread = Thread::current();
        // SAFETY: the thread's keeper holds the context.
        if let Some(context) = unsafe { thread.context.get().as_ref() }
            .filter(|context| context.is_owned() && !thread.busy.get())
        {
            context.guarded(thread, work);
        }
    }

    /// Says that no context is current on this thread.
    #[cfg(can_preload)]
    pub fn release() {
        if !Thread::current().busy.get() {
            _ = KEEPER.try_with(Keeper::leave);
        }
    }

    /// Runs `work` with the quick route shut and panics contained. The thread must be the owner, and not busy.
    #[inline(always)]
    fn guarded<R>(&self, thread: &Thread, work: impl FnOnce(&mut Pipeline) -> R) -> Option<R> {
        if self.broken.load(Ordering::Relaxed) {
            return None;
        }
        thread.busy.set(true);
        thread.shut();
        // SAFETY: this thread is the owner, and `busy` keeps it from coming in twice.
        let pipeline = unsafe { &mut *self.pipeline.get() };
        let result = catch_unwind(AssertUnwindSafe(|| work(pipeline))).ok();
        if result.is_none() {
            self.give_up(pipeline);
        } else {
            thread.open(pipeline);
        }
        if thread.has_nested.replace(false) {
            lock(&self.nested).drain(..).for_each(|command| pipeline.count_nested(command));
        }
        thread.busy.set(false);
        result
    }

    #[cold]
    fn give_up(&self, pipeline: &mut Pipeline) {
        self.broken.store(true, Ordering::Relaxed);
        crate::warn("an internal error stopped the profiler; calls now go straight to the driver");
        // SAFETY: the panic came from work that needed the context to be current.
        _ = catch_unwind(AssertUnwindSafe(|| unsafe { pipeline.restore_driver() }));
    }
}

#[inline(always)]
unsafe fn unrecorded_pipeline<'a>() -> Option<&'a mut Pipeline> {
    let thread = Thread::current();
    // SAFETY: passed on to the caller.
    match unsafe { thread.pipeline(Lane::Optimizing) } {
        // SAFETY: as above.
        None => unsafe { thread.pipeline(Lane::Observing) },
        open => open,
    }
}

/// Tries the quick route.
///
/// # Safety
/// `args` must be those of a call to `command`, whose effect is `effect`.
#[inline(always)]
pub unsafe fn quick(command: Command, effect: Effect, args: Args, effort: Effort) -> Route {
    // SAFETY: passed on to the caller. The quick route never calls GL.
    unsafe {
        let pipeline =
            if effort == Effort::Observing { Thread::observing_pipeline() } else { unrecorded_pipeline() };
        let Some(pipeline) = pipeline else { return Route::declined() };
        pipeline.quick(command, effect, args, effort)
    }
}

/// Tries the quick route of a pipeline that is recording.
///
/// # Safety
/// As for [`quick`].
#[inline(always)]
#[cfg_attr(not(feature = "trace"), allow(unused_variables))]
pub unsafe fn quick_recorded(
    command: Command,
    effect: Effect,
    parameters: &[Parameter],
    args: Args,
) -> Route {
    #[cfg(feature = "trace")]
    // SAFETY: passed on to the caller. The quick route never calls GL.
    if let Some(pipeline) = unsafe { Thread::current().pipeline(Lane::Recording) } {
        // SAFETY: as above.
        return unsafe { pipeline.quick_recorded(command, effect, parameters, args) };
    }
    Route::Slow
}

/// Takes any call, and gives its result.
///
/// # Safety
/// `args` must be those of a call to `command` that is sound in GL's terms.
#[inline(never)]
pub unsafe fn route(command: Command, args: Args) -> u64 {
    // SAFETY: passed on to the caller.
    unsafe {
        let pipeline = unrecorded_pipeline();
        match pipeline.map_or(Route::Slow, |pipeline| pipeline.quick_in_full(command, command.effect(), args))
        {
            Route::Forward(entry) => entry.invoke(command, args),
            Route::Withheld => 0,
            Route::Slow => route_slowly(command, args),
        }
    }
}

/// Takes a call that the quick route has declined.
///
/// # Safety
/// As for [`route`].
#[inline(never)]
pub unsafe fn route_slowly(command: Command, args: Args) -> u64 {
    // SAFETY: the thread's keeper holds the context, and the caller vouches for the call.
    unsafe {
        let thread = Thread::current();
        let owned = thread.context.get().as_ref().filter(|context| context.is_owned());
        let Some(context) = owned else { return forward_stray(command, args) };
        let Some(entry) = entry_for(command, &context.entries) else { return 0 };
        if thread.busy.get() {
            thread.has_nested.set(true);
            lock(&context.nested).push(command);
            if !command.effect().only_reads() {
                context.share.mailbox.post(Notice::Everything);
            }
            return entry.invoke(command, args);
        }
        let routed = context.guarded(thread, |pipeline| {
            pipeline.forwarded = None;
            // Silenced first, so that whatever is posted meanwhile rings it again.
            if thread.ringing.load(Ordering::Relaxed) && thread.ringing.swap(false, Ordering::SeqCst) {
                pipeline.attend();
                if !pipeline.is_probed() {
                    context.share.mailbox.ring();
                }
            }
            pipeline.take_call(command, entry, args)
        });
        routed
            .or_else(|| (*context.pipeline.get()).forwarded.take())
            .unwrap_or_else(|| entry.invoke(command, args))
    }
}

/// A program that links to the proxy's symbols calls them without having loaded them.
#[inline(always)]
fn entry_for(command: Command, entries: &Entries) -> Option<Entry> {
    entries.get(command).or_else(|| {
        #[cfg(can_preload)]
        if cfg!(glowscope_preload) {
            LATEST_ENTRIES.set(command, crate::preload::resolve(command.c_name()));
        }
        LATEST_ENTRIES.get(command)
    })
}

/// An embedded proxy cannot place this call, which may belong to any context or share its objects.
/// A preloaded one knows that no context is current.
#[cold]
unsafe fn forward_stray(command: Command, args: Args) -> u64 {
    if !command.effect().only_reads() && !cfg!(glowscope_preload) {
        lock(&CONTEXTS).iter().filter_map(Weak::upgrade).for_each(|mailbox| mailbox.post(Notice::Everything));
    }
    // SAFETY: the caller vouches for the call.
    entry_for(command, &LATEST_ENTRIES).map_or(0, |entry| unsafe { entry.invoke(command, args) })
}

pub fn before_unregistered_call() {
    // SAFETY: the program is making a GL call, so its context is current.
    Context::with_current(|pipeline| unsafe { pipeline.note_unregistered_call() });
}
