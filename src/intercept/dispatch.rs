//! What an entry point does with a call: try the fast path, and otherwise take the slow one.
//!
//! An entry point is a plain function, so the pipeline comes from the calling thread. No panic gets past here.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use super::context::{Context, tell_all_contexts};
use super::preloaded::{PRELOADER, Preloader};
use super::thread::Thread;
use crate::gl::known::known_or;
use crate::gl::{AnyCommand, Command, Effect, Entries, Entry, Known, LiveCall, Parameter};
use crate::lock;
use crate::pipeline::{Action, FastPath, Pipeline, Tier};
use crate::state::Notice;

/// Serves calls from a thread on which no context is known to be current.
pub static LATEST_ENTRIES: LazyLock<Arc<Entries>> = LazyLock::new(|| Arc::new(Entries::new()));

/// Until something panics, this costs nothing.
#[inline(always)]
fn contained(attempt: impl FnOnce() -> Option<Action>) -> Action {
    match catch_unwind(AssertUnwindSafe(attempt)) {
        Ok(Some(action)) => action,
        Ok(None) => Action::declined(),
        Err(payload) => recover(payload),
    }
}

#[cold]
#[inline(never)]
fn recover(payload: Box<dyn std::any::Any + Send>) -> Action {
    drop(payload);
    Context::give_up_current();
    Action::SlowPath
}

/// The pipeline, if the fast path is open in this form. The tier says whether to look past the primary thread.
#[inline(always)]
fn open_pipeline<'a>(path: FastPath, tier: Tier) -> Option<&'a mut Pipeline> {
    // SAFETY: the fast path never calls GL, and each caller here lets go of the pipeline before anything does.
    unsafe {
        if tier == Tier::Observing {
            Thread::primary_pipeline(path)
        } else {
            Thread::current().pipeline(path)
        }
    }
}

/// The command's effect, as a constant where it is known.
#[inline(always)]
fn effect_of<K: Known>(call: LiveCall) -> Effect {
    known_or!(K::EFFECT, call.command().effect())
}

/// `K` must be the call's command. Each use needs a closure of its own, or `catch_unwind` is not inlined.
#[inline(always)]
pub fn fast_path<K: Known, const ONLY_OBSERVES: bool>(call: LiveCall) -> Action {
    contained(
        #[inline(always)]
        || {
            let tier = if ONLY_OBSERVES { Tier::Observing } else { Tier::SingleValues };
            let effect = effect_of::<K>(call);
            if effect.is_per_vertex()
                && let Some(pipeline) = open_pipeline(FastPath::Primitive, tier)
            {
                return Some(pipeline.fast_vertex::<K>(call, effect));
            }
            let optimizing =
                if tier == Tier::Observing { None } else { open_pipeline(FastPath::Optimizing, tier) };
            let pipeline = optimizing.or_else(|| open_pipeline(FastPath::Observing, tier))?;
            Some(if const { K::EFFECT.is_none() } {
                pipeline.fast_in_full(call, effect)
            } else {
                pipeline.fast::<K>(call, effect, tier)
            })
        },
    )
}

/// The fast path of a pipeline that is recording.
#[inline(always)]
#[cfg_attr(not(feature = "trace"), allow(unused_variables))]
pub fn recorded_fast_path<K: Known>(call: LiveCall, parameters: &[Parameter]) -> Action {
    contained(
        #[inline(always)]
        || {
            #[cfg(feature = "trace")]
            {
                let effect = effect_of::<K>(call);
                if effect.is_per_vertex()
                    && let Some(pipeline) = open_pipeline(FastPath::RecordingPrimitive, Tier::SingleValues)
                {
                    return Some(pipeline.fast_recorded::<K, true>(call, effect, parameters));
                }
                if let Some(pipeline) = open_pipeline(FastPath::Recording, Tier::SingleValues) {
                    return Some(pipeline.fast_recorded::<K, false>(call, effect, parameters));
                }
            }
            None
        },
    )
}

#[inline(always)]
fn forward(entry: Entry, call: LiveCall) -> u64 {
    // SAFETY: the entry is the command's, and the program vouches for its own call.
    unsafe { entry.invoke(call.command(), call.args()) }
}

/// Takes any call, and gives its result.
#[inline(never)]
pub fn dispatch(call: LiveCall) -> u64 {
    match fast_path::<AnyCommand, false>(call) {
        Action::Forward(entry) => forward(entry, call),
        Action::Withhold => 0,
        Action::SlowPath => dispatch_declined(call),
    }
}

/// Takes a call that the fast path has declined.
#[inline(never)]
pub fn dispatch_declined(call: LiveCall) -> u64 {
    let (thread, command) = (Thread::current(), call.command());
    let Some(context) = thread.owned_context() else { return forward_stray(call) };
    let Some(entry) = entry_for(command, &context.entries) else { return 0 };
    if thread.is_busy.get() {
        thread.has_nested_calls.set(true);
        lock(&context.nested).push(command);
        if !command.effect().only_reads() {
            context.share.mailbox.post(Notice::Everything);
        }
        return forward(entry, call);
    }
    let result = context.on_slow_path(thread, |pipeline| {
        pipeline.forwarded = None;
        let attempt = catch_unwind(AssertUnwindSafe(|| take_call(context, thread, pipeline, call, entry)));
        // After a panic, the call must still reach the driver exactly once.
        attempt.map_err(|payload| (payload, pipeline.forwarded))
    });
    match result {
        Some(Ok(result)) => result,
        Some(Err((payload, forwarded))) => {
            recover(payload);
            forwarded.unwrap_or_else(|| forward(entry, call))
        }
        None => forward(entry, call),
    }
}

#[inline(always)]
fn take_call(
    context: &Context,
    thread: &Thread,
    pipeline: &mut Pipeline,
    call: LiveCall,
    entry: Entry,
) -> u64 {
    // Cleared first, so that whatever is posted meanwhile sets it again.
    if thread.is_dirty.load(Ordering::Relaxed) && thread.is_dirty.swap(false, Ordering::SeqCst) {
        if thread.is_forked.replace(false)
            && let Some(preloader) = PRELOADER.get()
        {
            (preloader.after_fork)();
        }
        pipeline.handle_dirty_flag();
        if pipeline.take_identified() {
            context.note_native_context();
        }
        if !pipeline.is_probed() {
            context.share.mailbox.mark_dirty();
        }
    }
    pipeline.take_call(call, entry)
}

/// A program that links to the proxy's symbols calls them without having loaded them.
#[inline(always)]
fn entry_for(command: Command, entries: &Entries) -> Option<Entry> {
    entries.get(command).or_else(|| {
        if let Some(Preloader { resolve, .. }) = PRELOADER.get() {
            LATEST_ENTRIES.set(command, resolve(command.c_name()));
        }
        LATEST_ENTRIES.get(command)
    })
}

/// An embedded proxy cannot place this call, which may belong to any context or share its objects.
/// A preloaded one knows that no context is current.
#[cold]
fn forward_stray(call: LiveCall) -> u64 {
    if !call.command().effect().only_reads() && !cfg!(glowscope_preload) {
        tell_all_contexts(Notice::Everything);
    }
    entry_for(call.command(), &LATEST_ENTRIES).map_or(0, |entry| forward(entry, call))
}

/// # Safety
/// The program must be making a GL call, so that its context is current.
pub unsafe fn before_unregistered_call() {
    // SAFETY: the caller vouches for the context.
    unsafe { Context::with_current(Pipeline::note_unregistered_call) };
}
