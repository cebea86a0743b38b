//! Hands calls to the recorder, and starts and stops it.

use std::sync::Arc;

use super::{Action, Controls, Phase, Pipeline, Tier};
use crate::gl::{Effect, Entry, Known, LiveCall, Parameter};
use crate::record::{Outcome, Recorder, Start};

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
        let result = self.call(call, entry);
        let duration = self.gl.lap.stall();
        recorder.after_call(
            &mut self.gl,
            call,
            Outcome { result, is_repeat: self.tally.repeats != repeats, duration },
        );
        self.recorder = Some(recorder);
        result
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
        let wanted = controls.recording.as_ref().filter(|session| session.wants(frame));
        self.recorder
            .take_if(|recorder| wanted.is_none_or(|session| !Arc::ptr_eq(session, recorder.session())));
        let can_start = self.recorder.is_none() && self.is_probed() && !self.is_suspended();
        if let Some(session) =
            wanted.filter(|session| can_start && (starts_frame || session.has_started() || frame == 0))
        {
            let start = Start {
                frame,
                surface: self.surface.format,
                is_tracked: self.phase == Phase::Tracking,
                ever_called: &self.ever_called,
            };
            let mut recorder = Box::new(Recorder::start(session.clone(), &mut self.gl, start));
            for name in self.open_scopes.split_terminator('\0') {
                recorder.mark_scope(Some(name));
            }
            recorder.commit();
            // Each command's first call takes the slow path, which describes it.
            self.fast_entries.fill(None);
            self.offered.fill(None);
            self.recorder = Some(recorder);
        }
        if let Some(recorder) = &mut self.recorder {
            recorder.sample_call_sites(controls.call_sites);
        }
    }

    pub(super) fn record_frame_end(&mut self, frame: u64) {
        self.surface.follow_viewport(&self.gl.state);
        if let Some(recorder) = &mut self.recorder {
            recorder.end_frame(frame, self.surface.size);
        }
    }

    /// Asking an X server is slow, so it is done only while recording, and when the viewport has changed.
    #[cfg(can_preload)]
    pub fn update_surface_size(&mut self, ask: impl FnOnce() -> Option<[u32; 2]>) {
        if self.recorder.is_some() {
            self.surface.update_size(&self.gl.state, ask);
        }
    }
}
