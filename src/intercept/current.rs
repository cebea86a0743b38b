//! Finds the pipeline that a call belongs to, and makes sure that only one caller is inside it.
//!
//! An entry point is a plain function, so the pipeline comes from a thread-local. GL lets a context be current
//! on one thread at a time, and that thread alone, its owner, touches the pipeline. No lock is taken per call.

use std::cell::{Cell, UnsafeCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use crate::gl::{Args, Command, Effect, Entries};
use crate::lock;
use crate::pipeline::{Exchange, Pipeline, Route};
use crate::state::{Mailbox, Membership, Notice, ShareGroup};

/// Serves calls from a thread on which no context is known to be current.
pub static LATEST_ENTRIES: Entries = Entries::new();
static CONTEXTS: Mutex<Vec<Weak<Mailbox>>> = Mutex::new(Vec::new());
/// Identifies no thread.
static CLOSED_GATE: AtomicUsize = AtomicUsize::new(0);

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

/// Has no destructor, so that reading it needs no check.
struct Thread {
    context: Cell<*const Context>,
    /// The context's gate, or the closed one while the quick route may not be taken.
    gate: Cell<*const AtomicUsize>,
    busy: Cell<bool>,
    has_nested: Cell<bool>,
}

/// Keeps the thread's context alive.
struct Keeper(Cell<Option<Arc<Context>>>);

thread_local! {
    static THREAD: Thread = const {
        Thread { context: Cell::new(ptr::null()), gate: Cell::new(&CLOSED_GATE), busy: Cell::new(false), has_nested: Cell::new(false) }
    };
    static KEEPER: Keeper = const { Keeper(Cell::new(None)) };
}

impl Drop for Keeper {
    fn drop(&mut self) {
        THREAD.with(|thread| thread.leave(self.0.take()));
    }
}

impl Thread {
    #[inline(always)]
    fn id(&self) -> usize {
        ptr::from_ref(self) as usize
    }

    fn leave(&self, context: Option<Arc<Context>>) {
        self.context.set(ptr::null());
        self.gate.set(&CLOSED_GATE);
        if let Some(context) = context {
            _ = context.owner.compare_exchange(self.id(), 0, Ordering::AcqRel, Ordering::Relaxed);
        }
    }
}

impl Context {
    pub fn new(entries: Arc<Entries>, group: Arc<ShareGroup>) -> Arc<Self> {
        let (share, exchange) = (Membership::join(group), Arc::<Exchange>::default());
        let mut contexts = lock(&CONTEXTS);
        contexts.retain(|mailbox| mailbox.strong_count() > 0);
        contexts.push(Arc::downgrade(&share.mailbox));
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
        THREAD.with(|thread| {
            let is_current = thread.context.get() == Arc::as_ptr(self)
                && self.owner.load(Ordering::Acquire) == thread.id();
            let claim = |keeper: &Keeper| {
                thread.leave(keeper.0.replace(Some(self.clone())));
                thread.context.set(Arc::as_ptr(self));
                self.owner.swap(thread.id(), Ordering::AcqRel);
                self.share.mailbox.close_gate();
            };
            !thread.busy.get() && (is_current || KEEPER.try_with(claim).is_ok())
        })
    }

    /// Makes this context the thread's own and works on its pipeline.
    pub fn enter(self: &Arc<Self>, work: impl FnOnce(&mut Pipeline)) {
        if self.make_current() {
            THREAD.with(|thread| self.guarded(thread, work));
        }
    }

    /// Runs `work` with the quick route shut and panics contained. The thread must be the owner, and not busy.
    #[inline(always)]
    fn guarded<R>(&self, thread: &Thread, work: impl FnOnce(&mut Pipeline) -> R) -> Option<R> {
        if self.broken.load(Ordering::Relaxed) {
            return None;
        }
        thread.busy.set(true);
        thread.gate.set(&CLOSED_GATE);
        // SAFETY: this thread is the owner, and `busy` keeps it from coming in twice.
        let pipeline = unsafe { &mut *self.pipeline.get() };
        let result = catch_unwind(AssertUnwindSafe(|| work(pipeline))).ok();
        if result.is_none() {
            self.give_up(pipeline);
        } else if !pipeline.is_suspended() {
            thread.gate.set(&self.share.mailbox.gate);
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

/// Tries the quick route.
///
/// # Safety
/// `args` must be those of a call to `command`, whose effect is `effect`.
#[inline(always)]
pub unsafe fn quick(command: Command, effect: Effect, args: Args) -> Route {
    let thread = THREAD.with(ptr::from_ref);
    // SAFETY: the thread-local outlives this call, and its keeper holds the context and the gate. A gate that
    // has this thread's id shows that the thread is the owner and is not busy.
    unsafe {
        let thread = &*thread;
        if (*thread.gate.get()).load(Ordering::Relaxed) != thread.id() {
            return Route::Slow;
        }
        (*(*thread.context.get()).pipeline.get()).quick(command, effect, args)
    }
}

/// Takes any call, and gives its result.
///
/// # Safety
/// `args` must be those of a call to `command` that is sound in GL's terms.
#[inline(never)]
pub unsafe fn route(command: Command, args: Args) -> u64 {
    // SAFETY: passed on to the caller.
    unsafe {
        match quick(command, command.effect(), args) {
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
    // SAFETY: the thread-local outlives this call, its keeper holds the context, and the caller vouches for the call.
    unsafe {
        let thread = &*THREAD.with(ptr::from_ref);
        let owned = thread
            .context
            .get()
            .as_ref()
            .filter(|context| context.owner.load(Ordering::Acquire) == thread.id());
        let Some(context) = owned else { return forward_stray(command, args) };
        let Some(entry) = context.entries.get(command) else { return forward_stray(command, args) };
        if thread.busy.get() {
            thread.has_nested.set(true);
            lock(&context.nested).push(command);
            if !command.effect().only_reads() {
                context.share.mailbox.post(Notice::Everything);
            }
            return entry.invoke(command, args);
        }
        let gate = &context.share.mailbox.gate;
        let routed = context.guarded(thread, |pipeline| {
            pipeline.forwarded = None;
            if gate.load(Ordering::Relaxed) != thread.id() {
                // Opened first, so that whatever is posted meanwhile closes it again.
                gate.store(thread.id(), Ordering::SeqCst);
                pipeline.attend();
                if !pipeline.is_probed() {
                    context.share.mailbox.close_gate();
                }
            }
            pipeline.call(command, entry, args)
        });
        routed
            .or_else(|| (*context.pipeline.get()).forwarded.take())
            .unwrap_or_else(|| entry.invoke(command, args))
    }
}

/// A call that cannot be placed may belong to any context, or share its objects.
#[cold]
unsafe fn forward_stray(command: Command, args: Args) -> u64 {
    if !command.effect().only_reads() {
        lock(&CONTEXTS).iter().filter_map(Weak::upgrade).for_each(|mailbox| mailbox.post(Notice::Everything));
    }
    // SAFETY: a thunk is handed out only for a command that has an entry, and the caller vouches for the call.
    LATEST_ENTRIES.get(command).map_or(0, |entry| unsafe { entry.invoke(command, args) })
}
