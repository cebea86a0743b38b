//! Feeds the analysis from a trace.

use rustc_hash::FxHashMap;

use super::{Analysis, Sample, Seen};
use crate::gl::Args;
use crate::trace::format::MAX_PARAMETERS;
use crate::trace::{Argument, ContextInfo, Event};

pub struct TraceAnalysis {
    pub analysis: Analysis,
    /// The program's calls so far.
    pub calls: u64,
    /// The calls so far, with the recorder's own.
    pub position: u64,
    share_groups: FxHashMap<u32, u32>,
    /// What has been said of the next call.
    sample: Option<Sample>,
    nanoseconds: Option<u64>,
}

impl TraceAnalysis {
    pub fn new<'a>(contexts: impl Iterator<Item = &'a ContextInfo>, first_frame: u64) -> Self {
        let analysis = Analysis { is_setting_up: first_frame == 0, ..Default::default() };
        let share_groups = contexts.map(|context| (context.id, context.share_group)).collect();
        Self { analysis, calls: 0, position: 0, share_groups, sample: None, nanoseconds: None }
    }

    #[inline]
    pub fn take(&mut self, event: &Event) {
        match *event {
            Event::Call(call) => {
                let (sample, nanoseconds) = (self.sample.take(), self.nanoseconds.take());
                self.analysis.tracker().position = self.position;
                self.position += 1;
                self.calls += u64::from(!call.synthetic);
                let Some(command) = call.command else { return };
                let (mut words, mut data) = ([0; MAX_PARAMETERS], &[][..]);
                for (word, argument) in words.iter_mut().zip(call.arguments()) {
                    // All that is asked of a pointer to memory is whether it is null.
                    *word = match argument {
                        Argument::Value(value) => value,
                        Argument::Data(bytes) => (data = bytes, 1).1,
                        Argument::Omitted(_) => 1,
                    };
                }
                let result = if let Some(Argument::Value(value)) = call.result() { value } else { 0 };
                let (args, redundant, synthetic) =
                    (Args(&words[..command.parameters().len()]), call.redundant, call.synthetic);
                self.analysis.observe(&Seen {
                    command,
                    args,
                    data,
                    result,
                    redundant,
                    synthetic,
                    sample,
                    nanoseconds,
                });
            }
            Event::Context(id) => {
                self.analysis.switch_context(id, self.share_groups.get(&id).copied().unwrap_or(0))
            }
            Event::FrameEnd { .. } => self.analysis.end_frame(),
            Event::Time(now) => self.analysis.set_time(now),
            Event::ScopeBegin(name) => self.analysis.begin_scope(name),
            Event::ScopeEnd => self.analysis.end_scope(),
            Event::CallSite { id, weight } => self.sample = Some(Sample { site: id, weight }),
            Event::Duration(nanoseconds) => self.nanoseconds = Some(nanoseconds),
            Event::UnseenUse => self.analysis.tracker().use_all(),
            Event::ClientArray { .. } | Event::MappedWrite { .. } => {}
        }
    }
}
