//! Hands calls to the recorder, and starts and stops it.

use std::sync::Arc;

use super::{Action, Controls, Phase, Pipeline, Tier};
use crate::gl::enums::{NO_ERROR, NUM_PROGRAM_BINARY_FORMATS};
use crate::gl::{Effect, Entry, Known, LiveCall, Parameter};
use crate::record::{Keeping, Outcome, Recorder, Start};

impl Pipeline {
    /// The fast path, for a call that returns nothing and whose memory its arguments alone give the size of.
    #[inline(always)]
    pub fn fast_recorded<K: Known, const IS_IN_PRIMITIVE: bool>(
        &mut self,
        call: LiveCall,
        effect: Effect,
        parameters: &[Parameter],
    ) -> Action {
        if !self
            .recorder
            .as_ref()
            .is_some_and(|recorder| recorder.takes_plainly::<K>(&self.gl.state, call, effect, parameters))
        {
            return Action::SlowPath;
        }
        let repeats = self.tally.repeats;
        let action = if IS_IN_PRIMITIVE {
            self.fast_vertex::<K>(call, effect)
        } else {
            self.fast::<K>(call, effect, Tier::SingleValues)
        };
        if let Some(recorder) = self.recorder.as_mut().filter(|_| !matches!(action, Action::SlowPath)) {
            recorder.record_plainly(call, parameters, self.tally.repeats != repeats);
        }
        action
    }

    /// Takes any call, and records it once it has its result.
    pub(super) fn call_recorded(&mut self, mut recorder: Box<Recorder>, call: LiveCall, entry: Entry) -> u64 {
        let repeats = self.tally.repeats;
        recorder.before_call(&mut self.gl, call);
        self.keep_error(&mut recorder);
        let result = self.call_kept(call, entry);
        let duration = self.gl.lap.stall();
        recorder.after_call(
            &mut self.gl,
            call,
            Outcome { result, is_repeat: self.tally.repeats != repeats, duration },
        );
        self.keep_error(&mut recorder);
        self.recorder = Some(recorder);
        result
    }

    /// Takes any call, and keeps what a later snapshot will need of it.
    #[inline]
    pub(super) fn call_kept(&mut self, call: LiveCall, entry: Entry) -> u64 {
        let result = self.call(call, entry);
        if self.phase != Phase::Tracking {
            return result;
        }
        if call.command().effect() != Effect::GetState {
            self.keeper.follow(&mut self.gl, call, result);
        } else if call.args().uint(0) == NUM_PROGRAM_BINARY_FORMATS
            && self.keeper.hides_binaries()
            && !call.args().pointer(1).is_null()
        {
            let size = call.command().parameters()[1].kind.size();
            // SAFETY: the call writes one value there.
            unsafe { call.args().pointer(1).cast::<u8>().cast_mut().write_bytes(0, size) };
        }
        result
    }

    #[inline]
    fn keep_error(&mut self, recorder: &mut Recorder) {
        if recorder.taken_error != NO_ERROR {
            self.save_error(std::mem::take(&mut recorder.taken_error));
        }
    }

    /// GL keeps the first error until it is read.
    fn save_error(&mut self, error: u32) {
        if self.saved_error == NO_ERROR {
            self.saved_error = error;
        }
    }

    pub(super) fn end_context_in_trace(&mut self) {
        if let Some(recorder) = self.recorder.take() {
            recorder.end();
        }
    }

    /// Notes something that the trace will lack, if one is being recorded.
    pub(super) fn note_gap(&self, what: &str) {
        if let Some(recorder) = &self.recorder {
            recorder.session().writer.gap(what);
        }
    }

    /// Hands the records so far to the writer. It makes no GL call.
    pub fn commit_recording(&mut self) {
        if let Some(recorder) = &mut self.recorder {
            recorder.commit();
        }
    }

    /// Starts or stops recording, as the session asks for this frame.
    pub(super) fn follow_session(&mut self, controls: &Controls, frame: u64, starts_frame: bool) {
        self.commit_recording();
        self.follow_keeping(controls, frame);
        let wanted = controls.recording.as_ref().filter(|session| session.wants(frame));
        self.recorder
            .take_if(|recorder| wanted.is_none_or(|session| !Arc::ptr_eq(session, recorder.session())));
        let can_start = self.recorder.is_none() && self.is_probed() && !self.is_suspended();
        if let Some(session) =
            wanted.filter(|session| can_start && (starts_frame || session.has_started() || frame == 0))
        {
            self.probe_surface();
            let start = Start {
                frame,
                surface: &self.surfaces.current,
                keeper: &self.keeper,
                is_tracked: self.phase == Phase::Tracking,
                ever_called: &self.ever_called,
            };
            let mut recorder = Box::new(Recorder::start(session.clone(), &mut self.gl, start));
            for name in self.open_scopes.split_terminator('\0') {
                recorder.mark_scope(Some(name));
            }
            recorder.commit();
            self.keep_error(&mut recorder);
            // Each command's first call takes the slow path, which describes it.
            self.fast_entries.fill(None);
            self.offered.fill(None);
            self.recorder = Some(recorder);
        }
        if let Some(recorder) = &mut self.recorder {
            recorder.sample_call_sites(controls.call_sites);
        }
    }

    fn follow_keeping(&mut self, controls: &Controls, frame: u64) {
        let session = controls
            .recording
            .as_ref()
            .filter(|session| session.options.payloads && !session.writer.is_closed());
        let keeping = match session.map(|session| &session.options.frames) {
            _ if controls.may_capture => Keeping::Everything,
            // Contexts can join it at any time.
            Some(frames) if frames.start > 0 && frame < frames.end => Keeping::Everything,
            Some(frames) if frame < frames.end => Keeping::Sources,
            _ => Keeping::Nothing,
        };
        if self.keeper.set_keeping(keeping) {
            self.fast_entries.fill(None);
            self.offered.fill(None);
        }
    }

    fn probe_surface(&mut self) {
        if self.surfaces.current.needs_probe() && self.can_ask_driver() {
            self.gl.send_pending();
            let error = self.gl.driver.GetError();
            self.save_error(error);
            self.surfaces.current.probe(&mut self.gl.driver, &self.gl.state.device);
            self.gl.driver.GetError();
        }
    }

    pub(super) fn record_frame_end(&mut self, frame: u64) {
        self.surfaces.current.follow_viewport(&self.gl.state);
        self.keeper.end_frame();
        if let Some(recorder) = &mut self.recorder {
            recorder.end_frame(&self.gl, frame, &self.surfaces.current);
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.end_context_in_trace();
    }
}

/// What the window system tells. Asking it for a size is slow, so that is done only where a trace may need it.
#[cfg(any(can_preload, feature = "cli"))]
impl Pipeline {
    fn may_record(&self) -> bool {
        let controls = crate::lock(&self.exchange.controls);
        controls.may_capture || controls.recording.as_ref().is_some_and(|session| !session.writer.is_closed())
    }

    /// The context has just been made current on a surface, or on none if the handle is 0.
    pub fn use_surface(&mut self, handle: u64, ask: impl FnOnce() -> Option<[u32; 2]>) {
        if !self.surfaces.switch_to(handle) {
            return;
        }
        if handle != 0 && !self.surfaces.current.has_exact_size() && self.may_record() {
            self.surfaces.update_size(&self.gl.state, ask);
        }
        self.record_surface();
    }

    /// Before the current surface is presented.
    pub fn update_surface_size(&mut self, ask: impl FnOnce() -> Option<[u32; 2]>) {
        let before = self.surfaces.current.size;
        self.surfaces.current.may_lose_pixels = false;
        if self.recorder.is_some() || self.may_record() {
            self.surfaces.update_size(&self.gl.state, ask);
        }
        if self.surfaces.current.size != before {
            self.record_surface();
        }
    }

    fn record_surface(&mut self) {
        if let Some(mut recorder) = self.recorder.take() {
            self.probe_surface();
            recorder.follow_surface(&mut self.gl, &self.surfaces.current);
            self.keep_error(&mut recorder);
            self.recorder = Some(recorder);
        }
    }

    /// For a replay, whose own surface is as large as any frame.
    #[cfg(feature = "cli")]
    pub fn set_surface_size(&mut self, size: [u32; 2]) {
        self.surfaces.set_size(size);
    }

    /// Shows the recorder the event that a replay is about to play, and starts it first if it is due.
    #[cfg(feature = "cli")]
    pub fn relay(&mut self, event: &crate::trace::Event) {
        if self.recorder.is_none() {
            self.handle_dirty_flag();
        }
        if let Some(recorder) = &mut self.recorder {
            recorder.relay(event);
        }
    }
}

#[cfg(can_preload)]
impl Pipeline {
    pub fn is_on_surface(&self, handle: u64) -> bool {
        self.surfaces.current.handle == Some(handle)
    }

    /// Mesa's GLX frees the buffers of a plain window whenever it stops being current. A context that comes back to
    /// one in the middle of a frame therefore records what is there then.
    pub fn distrust_surface(&mut self) {
        self.surfaces.current.may_lose_pixels = true;
    }

    pub fn forget_surface(&mut self, handle: u64) {
        self.surfaces.forget(handle);
    }

    /// After the window system has bound a surface to the current texture.
    pub fn note_bound_image(&mut self) {
        use crate::gl::enums::{TEXTURE_2D, TEXTURE_RECTANGLE};
        if !self.can_ask_driver() {
            return;
        }
        crate::record::note_import(&mut self.gl, TEXTURE_2D);
        crate::record::note_import(&mut self.gl, TEXTURE_RECTANGLE);
        if let Some(recorder) = &mut self.recorder {
            recorder.expect_imports();
        }
    }

    /// After the window system has made these display lists, each of one glyph.
    pub fn note_font(&mut self, lists: std::ops::Range<u32>) {
        if !self.may_record() {
            return self.keeper.note_unseen_lists(&self.gl.state, lists);
        }
        self.handle_dirty_flag();
        let mut glyphs = None;
        if self.can_ask_driver() {
            let error = self.gl.driver.GetError();
            self.save_error(error);
            glyphs = crate::record::read_font(&self.gl.state, &mut self.gl.driver, lists.clone());
            self.gl.driver.GetError();
        }
        let Some(glyphs) = glyphs else {
            self.keeper.note_unseen_lists(&self.gl.state, lists);
            return self.note_gap("the glyphs of X fonts");
        };
        self.keeper.keep_made_lists(&self.gl.state, &glyphs);
        if let Some(recorder) = &mut self.recorder {
            recorder.record_font((&mut self.gl.state, &mut self.gl.driver), &glyphs);
        }
    }
}
