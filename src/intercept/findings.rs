//! Asks a running program's frames what is wasteful in them.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Profiler;
use super::context::Context;
use crate::analysis::Report;
use crate::pipeline::Pipeline;
use crate::state::Mailbox;

/// Ends its scope when it is dropped. See [`Profiler::scope`].
#[must_use = "the scope ends when this is dropped"]
pub struct Scope {
    context: Option<Arc<Mailbox>>,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Drop for Scope {
    fn drop(&mut self) {
        if let Some(mailbox) = &self.context {
            mailbox.ended_scopes.fetch_add(1, Ordering::Relaxed);
        }
        // SAFETY: it makes no GL call.
        unsafe { Context::with_current(Pipeline::end_owed_scopes) };
    }
}

impl Profiler {
    /// Analyses the `frames` frames after this one. [`Self::report`] then has what was found.
    ///
    /// Those frames take longer, so their [stats](crate::FrameStats::analyzed) are marked. Finding objects that pile
    /// up needs at least 4.
    ///
    /// ```
    /// use glow::HasContext;
    /// use glowscope::FindingKind;
    ///
    /// # let context = glowscope::Headless::new(glowscope::GlApi::Gles, [64, 64])?;
    /// # let profiler = glowscope::Profiler::new();
    /// # let gl = unsafe { glow::Context::from_loader_function_cstr(profiler.wrap(context.loader())) };
    /// profiler.analyze(4);
    /// for _ in 0..5 {
    ///     let _world = profiler.scope("world");
    ///     unsafe { gl.enable(glow::BLEND) };
    ///     profiler.end_frame();
    /// }
    /// let report = profiler.report().unwrap();
    /// println!("{report}");
    /// assert_eq!((report.findings[0].kind, report.findings[0].count), (FindingKind::Repeat, 4));
    /// assert_eq!(report.scopes[0].total.calls, 4);
    /// # Ok::<(), glowscope::HeadlessError>(())
    /// ```
    pub fn analyze(&self, frames: u32) {
        self.history().frames_to_analyze = frames;
    }

    /// What the latest analysis to end has found.
    pub fn report(&self) -> Option<Arc<Report>> {
        self.history().report.clone()
    }

    /// Names the calls that this thread makes until the result is dropped, as a GL debug group would. Scopes nest,
    /// and reports give each one's counts and time. It makes no GL call.
    pub fn scope(&self, name: &str) -> Scope {
        let mut context = None;
        // SAFETY: it makes no GL call.
        unsafe { Context::with_current(|pipeline| context = Some(pipeline.begin_scope(name))) };
        Scope { context, stays_on_its_thread: PhantomData }
    }

    /// Whether traces and analyses sample where calls are made, so that findings name source lines.
    /// The program needs debug info: `debug = "line-tables-only"` is enough.
    #[cfg(feature = "trace")]
    pub fn set_call_sites(&self, on: bool) {
        self.control(|controls| controls.call_sites = on);
    }
}
