//! The handle through which a program embeds the proxy.

use std::ffi::{CStr, c_void};
use std::sync::{Arc, MutexGuard};

use super::current::{Context, LATEST_ENTRIES};
use crate::gl::Entries;
use crate::lock;
use crate::pipeline::{Controls, History, Pipeline};
use crate::stats::{DeviceInfo, FrameDetail, FrameStats, Optimize};

/// Counts, times and optimises the calls of one GL context.
///
/// Clones steer and read the same context, from any thread. [`Self::end_frame`], [`Self::flush`] and
/// [`Self::forget_state`] call GL, so the context must be current on the thread that calls them.
///
/// ```no_run
/// # fn get_proc_address(_: &std::ffi::CStr) -> *const std::ffi::c_void { std::ptr::null() }
/// # use glow018 as glow;
/// let profiler = glowscope::Profiler::new();
/// let gl = unsafe { glow::Context::from_loader_function_cstr(profiler.wrap(get_proc_address)) };
/// // Draw with `gl`, then before the swap:
/// profiler.end_frame();
///
/// let frame = profiler.last_frame().unwrap();
/// assert!(frame.asked.draws <= 100);
/// ```
#[derive(Clone)]
pub struct Profiler(Arc<Handle>);

/// The program may go on calling GL after its last [`Profiler`] is gone, so the context outlives this.
struct Handle {
    context: Arc<Context>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        // A failure has been reported already.
        #[cfg(feature = "trace")]
        let _ = self.context.exchange.finish_recording();
        // With nobody left to end frames, a held draw could miss its swap.
        *lock(&self.context.exchange.controls) = Controls { retired: true, ..Controls::default() };
        self.context.share.mailbox.ring();
        lock(&self.context.exchange.history).close();
    }
}

impl Default for Profiler {
    fn default() -> Self {
        Self::new()
    }
}

impl Profiler {
    /// A profiler that only observes, for a context that shares objects with no other profiled one.
    pub fn new() -> Self {
        Self(Arc::new(Handle {
            context: Context::new(Arc::new(Entries::new()), Arc::default(), Arc::default()),
        }))
    }

    /// A profiler for a context that shares objects with `other`'s.
    pub fn sharing(other: &Self) -> Self {
        let group = other.context().share.group.clone();
        Self(Arc::new(Handle { context: Context::new(Arc::new(Entries::new()), group, Arc::default()) }))
    }

    fn context(&self) -> &Arc<Context> {
        &self.0.context
    }

    /// Wraps a GL loader. Calls through the addresses that it gives are seen by this profiler.
    ///
    /// Load with the context current; that also makes this the thread's [current](Self::make_current) profiler.
    /// Wrap again for a second library on the same context, or for a context that replaces a lost one.
    pub fn wrap<L>(&self, mut loader: L) -> impl FnMut(&CStr) -> *const c_void + use<L>
    where
        L: FnMut(&CStr) -> *const c_void,
    {
        let profiler = self.clone();
        let mut attached = false;
        move |name| {
            let context = profiler.context();
            if !std::mem::replace(&mut attached, true) {
                context.entries.load_own(&mut loader);
                context.enter(Pipeline::rewrap);
                context.share.mailbox.ring();
            }
            profiler.intercept(name, loader(name))
        }
    }

    /// [`Self::wrap`] for loaders that take a `&str`, such as the `gl` crate's.
    pub fn wrap_str<L>(&self, mut loader: L) -> impl FnMut(&str) -> *const c_void + use<L>
    where
        L: FnMut(&str) -> *const c_void,
    {
        let mut wrapped = self.wrap(move |name| loader(&name.to_string_lossy()));
        move |name| std::ffi::CString::new(name).map_or(std::ptr::null(), |name| wrapped(&name))
    }

    fn intercept(&self, name: &CStr, address: *const c_void) -> *const c_void {
        let keep = |command| {
            [&self.context().entries, &LATEST_ENTRIES]
                .into_iter()
                .for_each(|entries| entries.set(command, address))
        };
        super::stand_in(name, address, keep).unwrap_or_else(|| {
            self.retire(name);
            address
        })
    }

    /// Stops optimising, because calls to `function` will pass the proxy by.
    pub(crate) fn retire(&self, function: &CStr) {
        self.control(|controls| {
            if !std::mem::replace(&mut controls.retired, true) {
                crate::warn(format!(
                    "{function:?} is not in the GL registry and cannot be wrapped, so nothing is optimised"
                ));
            }
        });
    }

    /// Says that this profiler's context is now current on this thread.
    ///
    /// Only programs with several contexts, or that move one between threads, need it. [`Self::flush`] the old
    /// context before the window system switches, and call this after.
    pub fn make_current(&self) {
        self.context().make_current();
    }

    /// Ends the frame. Call it after the frame's last GL call, and before the swap.
    pub fn end_frame(&self) {
        // SAFETY: the pipeline calls GL only once the program has, and then the context is current, as documented.
        self.context().enter(|pipeline| unsafe { pipeline.end_frame() });
    }

    /// Sends any draws that batching holds. Call it mid-frame before switching context, or before code that
    /// reaches GL without this profiler's loader. It does not call `glFlush`.
    pub fn flush(&self) {
        // SAFETY: as in `end_frame`.
        self.context().enter(|pipeline| unsafe { pipeline.flush() });
    }

    /// Call it after code that reaches GL without this profiler's loader, and may have left other state bound or
    /// set. That code must leave the program's own objects alone.
    pub fn forget_state(&self) {
        // SAFETY: as in `end_frame`.
        self.context().enter(|pipeline| unsafe { pipeline.forget_state() });
    }

    pub(super) fn control(&self, change: impl FnOnce(&mut Controls)) {
        change(&mut lock(&self.context().exchange.controls));
        self.context().exchange.ring();
    }

    /// Switches optimisations: from this frame if it has not drawn yet, or else from the next.
    pub fn set_optimize(&self, optimize: Optimize) {
        self.control(|controls| controls.optimize = optimize.as_chosen_by_user());
    }

    /// What [`Self::set_optimize`] last gave.
    pub fn optimize(&self) -> Optimize {
        lock(&self.context().exchange.controls).optimize
    }

    /// Names what the program is doing, such as a scene or a quality setting. It takes effect as
    /// [`Self::set_optimize`] does. The label is in each frame's stats, and the panel never mixes two.
    pub fn set_label(&self, label: &str) {
        self.control(|controls| controls.label = label.into());
    }

    /// What [`Self::set_label`] last gave.
    pub fn label(&self) -> Arc<str> {
        lock(&self.context().exchange.controls).label.clone()
    }

    /// Whether to time frames on the GPU where the driver can. It is on by default.
    pub fn set_gpu_timing(&self, on: bool) {
        self.control(|controls| controls.gpu_timing = on);
    }

    pub(crate) fn history(&self) -> MutexGuard<'_, History> {
        lock(&self.context().exchange.history)
    }

    pub(crate) fn exchange(&self) -> Arc<crate::pipeline::Exchange> {
        self.context().exchange.clone()
    }

    /// The frame that ended last.
    pub fn last_frame(&self) -> Option<FrameStats> {
        self.history().last().cloned()
    }

    /// That frame's count per GL function, and why its draws were not merged.
    pub fn last_frame_detail(&self) -> FrameDetail {
        self.history().detail()
    }

    /// The frames from number `first` on, as far as they are among the last 8,192.
    pub fn frames_since(&self, first: u64) -> Vec<FrameStats> {
        self.history().since(first).cloned().collect()
    }

    /// The driver, once the program has called it.
    pub fn device(&self) -> Option<DeviceInfo> {
        self.history().device.clone()
    }
}
