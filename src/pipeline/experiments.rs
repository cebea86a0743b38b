//! Draws under an [`Experiment`].

use super::{Backend, Pipeline};
use crate::gl::{Effect, Entry, ListOp, LiveCall};
use crate::stats::Experiment;

impl Pipeline {
    pub(super) fn use_experiment(&mut self, experiment: Option<Experiment>) {
        if std::mem::replace(&mut self.experiment, experiment) != experiment {
            self.gl.send_pending();
            // Each command's first call decides again whether it may take the fast path.
            self.fast_entries.fill(None);
            self.offered.fill(None);
        }
    }

    /// Changes the driver's state for one draw, and gives whether that draw is to be made. Nothing may be pending.
    pub fn begin_experiment(&mut self, experiment: Experiment) -> bool {
        let Backend { state, driver, .. } = &mut self.gl;
        // What a draw writes to a buffer is the program's data, and no part of the picture.
        if state.modes.capturing_primitives() {
            return true;
        }
        let source_of = |program| state.share.objects().programs.get(&program)?.source.clone();
        self.overrides.begin_draw(driver, &state.device, experiment, source_of)
    }

    pub fn end_experiment(&mut self) {
        self.overrides.end_draw(&mut self.gl.driver);
    }

    /// Forwards any call but a plain draw. One that begins a primitive stays under the experiment until its end.
    pub(super) fn forward_under(
        &mut self,
        experiment: Experiment,
        call: LiveCall,
        entry: Entry,
        effect: Effect,
    ) -> u64 {
        let is_list = matches!(effect, Effect::List(ListOp::CallList | ListOp::CallLists));
        // Neither can be left out, as they set state too. A list may also bind what an experiment would put back.
        match experiment {
            _ if !is_list && effect != Effect::Begin => {}
            Experiment::NoDraws | Experiment::NoPixels => _ = self.begin_experiment(Experiment::NoPixels),
            _ if is_list && experiment != Experiment::HalfResolution => {}
            _ => _ = self.begin_experiment(experiment),
        }
        let result = self.forward(call, entry);
        if is_list {
            self.end_experiment();
        }
        result
    }
}
