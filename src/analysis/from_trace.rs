//! Feeds the analysis from a trace.

use rustc_hash::FxHashMap;

use super::{Analysis, Sample, Seen};
use crate::gl::{Args, Recorded};
use crate::trace::format::MAX_PARAMETERS;
use crate::trace::{Argument, Call, ContextInfo, Event};

/// Works on a recorded call, if its function is known.
#[inline]
pub fn with_seen(call: &Call, work: impl FnOnce(Seen)) {
    /// No setter or draw has a pointer past this many arguments.
    const POINTERS: usize = 8;
    let Some(command) = call.command else { return };
    let (mut words, mut memory, mut data) = ([0; MAX_PARAMETERS], [None; POINTERS], &[][..]);
    for (at, argument) in call.arguments().enumerate() {
        // All that is asked of a pointer to memory is whether it is null.
        words[at] = if let Argument::Value(value) = argument { value } else { 1 };
        if let Argument::Data(bytes) = argument {
            data = bytes;
            if let Some(kept) = memory.get_mut(at) {
                *kept = Some(bytes);
            }
        }
    }
    work(Seen {
        command,
        args: Args(&words[..command.parameters().len()]),
        memory: &Recorded(&memory),
        data,
        result: if let Some(Argument::Value(value)) = call.result() { value } else { 0 },
        redundant: call.redundant,
        synthetic: call.synthetic,
        sample: None,
        nanoseconds: None,
    });
}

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
        let analysis = Analysis {
            is_setting_up: first_frame == 0,
            is_first_frame: first_frame == 0,
            ..Default::default()
        };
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
                with_seen(&call, |seen| self.analysis.observe(&Seen { sample, nanoseconds, ..seen }));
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
            Event::Surface(_) | Event::ContextEnd | Event::ClientArray { .. } | Event::MappedWrite { .. } => {
            }
        }
    }
}
