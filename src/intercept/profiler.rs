//! The handle through which a program embeds the proxy.

use std::ffi::{CStr, c_void};
use std::sync::{Arc, MutexGuard};

use super::context::Context;
use super::dispatch::LATEST_ENTRIES;
use crate::gl::Entries;
use crate::lock;
use crate::pipeline::{Controls, History, Pipeline};
use crate::stats::{DeviceInfo, Experiment, FrameDetail, FrameStats, Optimize, Verdict};

/// Counts, times and optimises the calls of one GL context.
///
/// Clones steer and read the same context, from any thread. [`Self::end_frame`], [`Self::flush`] and
/// [`Self::forget_state`] call GL. Where the context is not current on the calling thread, or is gone, they do nothing,
/// and say so once on standard error.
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
        self.context.share.mailbox.mark_dirty();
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
    ///
    /// # Safety
    /// As for `glow::Context::from_loader_function`: `loader` must give the GL function of each name, or null. The
    /// profiler calls those functions too. No other thread may be making calls in this context while it is loaded.
    pub unsafe fn wrap<L>(&self, mut loader: L) -> impl FnMut(&CStr) -> *const c_void + use<L>
    where
        L: FnMut(&CStr) -> *const c_void,
    {
        let profiler = self.clone();
        let mut attached = false;
        move |name| {
            let context = profiler.context();
            if !std::mem::replace(&mut attached, true) {
                context.entries.load_own(&mut loader);
                context.forget_native_context();
                // SAFETY: the caller vouches that no other thread is in this context, and it makes no GL call.
                unsafe { context.enter(Pipeline::rewrap) };
                context.share.mailbox.mark_dirty();
            }
            profiler.intercept(name, loader(name))
        }
    }

    /// [`Self::wrap`] for loaders that take a `&str`, such as the `gl` crate's.
    ///
    /// # Safety
    /// As for [`Self::wrap`].
    pub unsafe fn wrap_str<L>(&self, mut loader: L) -> impl FnMut(&str) -> *const c_void + use<L>
    where
        L: FnMut(&str) -> *const c_void,
    {
        // SAFETY: the caller vouches for the loader.
        let mut wrapped = unsafe { self.wrap(move |name| loader(&name.to_string_lossy())) };
        move |name| std::ffi::CString::new(name).map_or(std::ptr::null(), |name| wrapped(&name))
    }

    fn intercept(&self, name: &CStr, address: *const c_void) -> *const c_void {
        let keep = |command| {
            self.context().entries.set(command, address);
            LATEST_ENTRIES.set(command, address);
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

    /// Has batching merge whatever it can from the first draw on, even where that is slower. It is for checking that
    /// merging changes nothing. `GLOWSCOPE_EAGER=1` in the environment does the same.
    pub fn set_eager(&self, is_eager: bool) {
        self.control(|controls| controls.is_eager = is_eager);
    }

    /// Says that this profiler's context is now current on this thread.
    ///
    /// Only programs with several contexts, or that move one between threads, need it. [`Self::flush`] the old
    /// context before the window system switches, and call this after.
    pub fn make_current(&self) {
        self.context().try_make_current();
    }

    /// Ends the frame. Call it after the frame's last GL call, and before the swap.
    pub fn end_frame(&self) {
        self.context().enter_if_current("end_frame", Pipeline::end_frame);
        let history = self.history();
        // A program may end one frame before it has loaded GL.
        if history.next_frame() == 2 && history.device.is_none() {
            crate::warn(
                "frames end, but no GL call has been seen. Load GL through the loader that `Profiler::wrap` gives",
            );
        }
    }

    /// Sends any draws that batching holds. Call it mid-frame before switching context, or before code that
    /// reaches GL without this profiler's loader. It does not call `glFlush`.
    pub fn flush(&self) {
        self.context().enter_if_current("flush", Pipeline::flush);
    }

    /// Call it after code that reaches GL without this profiler's loader, and may have left other state bound or
    /// set. That code must leave the program's own objects alone.
    pub fn forget_state(&self) {
        self.context().enter_if_current("forget_state", Pipeline::forget_state);
    }

    /// Compares what the profiler knows of the context with the driver's own answers, and describes each difference.
    ///
    /// It is for debugging, as it makes hundreds of GL calls. A difference means that GL was used without this
    /// profiler's loader and without [`Self::forget_state`], or else that glowscope has a fault.
    pub fn check_state(&self) -> Vec<String> {
        self.context().enter_if_current("check_state", Pipeline::check_state).unwrap_or_default()
    }

    pub(super) fn control(&self, change: impl FnOnce(&mut Controls)) {
        change(&mut lock(&self.context().exchange.controls));
        self.context().exchange.mark_dirty();
    }

    /// Switches optimisations: from this frame if it has not drawn yet, or else from the next.
    pub fn set_optimize(&self, optimize: Optimize) {
        self.control(|controls| controls.optimize = optimize.as_chosen_by_user());
    }

    /// What [`Self::set_optimize`] last gave.
    pub fn optimize(&self) -> Optimize {
        lock(&self.context().exchange.controls).optimize
    }

    /// Draws with some work left out, to learn what that work costs, or as the program asks with `None`. It takes
    /// effect as [`Self::set_optimize`] does. **An experiment changes the picture**, and draws are not merged under one.
    pub fn set_experiment(&self, experiment: Option<Experiment>) {
        self.control(|controls| controls.experiment = experiment);
    }

    /// What [`Self::set_experiment`] last gave.
    pub fn experiment(&self) -> Option<Experiment> {
        lock(&self.context().exchange.controls).experiment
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

    /// What has limited the frame rate over the last two seconds. There is none before the first frame.
    pub fn verdict(&self) -> Option<Verdict> {
        let typical = self.history().typical_frames();
        Verdict::of_typical(&typical)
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
