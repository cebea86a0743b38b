//! Feeds the analysis from a running program.

use std::sync::Arc;

use super::Pipeline;
use crate::analysis::{Analysis, Prices, Seen};
use crate::gl::{Effect, Entry, Length, LiveCall, Role};
use crate::lock;
#[cfg(feature = "trace")]
use crate::record::{Sampler, Stack, source_lines};
use crate::stats::{Verdict, nanoseconds};

/// Longer than any label that a driver need accept. A call that claims more may have no such memory.
const MAX_TEXT_BYTES: i32 = 4096;

/// An analysis in progress.
pub struct Watch {
    pub(super) analysis: Analysis,
    frames_left: u32,
    #[cfg(feature = "trace")]
    sampler: Option<Sampler>,
    #[cfg(feature = "trace")]
    stacks: rustc_hash::FxHashMap<crate::analysis::SiteId, Stack>,
}

/// The names or the text that a call's last pointer has, as the driver has just read or written them.
pub(super) fn names_or_text(call: LiveCall<'_>) -> &[u8] {
    let (command, args) = (call.command(), call.args());
    let last = args.0.len().wrapping_sub(1);
    let length = match (command.role(), command.parameters().last().and_then(|parameter| parameter.length)) {
        (Role::Deletes | Role::Creates, Some(Length::Times(count, 1))) => {
            Some(args.int(count.into()).max(0) as usize * 4)
        }
        (Role::Label | Role::PushGroup, Some(Length::Marker(_))) if args.int(last - 1) == 0 => None,
        (Role::Label | Role::PushGroup, _) if args.int(last - 1) > MAX_TEXT_BYTES => return &[],
        (Role::Label | Role::PushGroup, _) => usize::try_from(args.int(last - 1)).ok(),
        (Role::Lookup, _) => None,
        _ => return &[],
    };
    // SAFETY: the call is live, and has this much there.
    unsafe {
        match length {
            _ if args.pointer(last).is_null() => &[],
            Some(length) => args.bytes(last, length).unwrap_or_default(),
            None => std::ffi::CStr::from_ptr(args.pointer(last).cast()).to_bytes(),
        }
    }
}

impl Pipeline {
    /// Whether a recording or an analysis sees each call.
    pub(super) fn is_observed(&self) -> bool {
        #[cfg(feature = "trace")]
        if self.recorder.is_some() {
            return true;
        }
        self.watch.is_some()
    }

    /// Whether the fast path would record a call.
    #[cfg_attr(not(feature = "trace"), allow(unused_variables))]
    pub(super) fn records_plainly(&self, call: LiveCall) -> bool {
        #[cfg(feature = "trace")]
        if let Some(recorder) = self.recorder.as_ref().filter(|_| self.watch.is_none()) {
            let command = call.command();
            return recorder.takes_plainly::<crate::gl::AnyCommand>(
                &self.gl.state,
                call,
                command.effect(),
                command.parameters(),
            );
        }
        false
    }

    /// Takes any call, for whichever of a recording and an analysis wants it.
    #[inline]
    pub(super) fn hand_on(&mut self, call: LiveCall, entry: Entry) -> u64 {
        if let Some(watch) = self.watch.take() {
            return self.call_watched(watch, call, entry);
        }
        #[cfg(feature = "trace")]
        return match self.recorder.take() {
            Some(recorder) => self.call_recorded(recorder, call, entry),
            None => self.call_kept(call, entry),
        };
        #[cfg(not(feature = "trace"))]
        self.call(call, entry)
    }

    #[inline(never)]
    fn call_watched(&mut self, mut watch: Box<Watch>, call: LiveCall, entry: Entry) -> u64 {
        let (command, repeats, mut scratch) = (call.command(), self.tally.repeats, [0; 16]);
        let result = self.hand_on(call, entry);
        let data = match command.effect() {
            // A uniform is read only if the call is certain to have read it.
            Effect::Uniform(setter) if setter.by_pointer => self
                .gl
                .state
                .decode_uniform(setter, call, &mut scratch, true)
                .map_or(&[][..], |write| write.bytes),
            _ => names_or_text(call),
        };
        if let Role::PushGroup | Role::PopGroup = command.role() {
            watch.analysis.set_time(nanoseconds());
        }
        #[cfg(feature = "trace")]
        let sample = (watch.sampler.as_mut()).and_then(|sampler| {
            sampler.take(command, call.args(), |site, stack| _ = watch.stacks.insert(site, stack))
        });
        #[cfg(not(feature = "trace"))]
        let sample = None;
        watch.analysis.observe(&Seen {
            command,
            args: call.args(),
            memory: &call,
            data,
            result,
            redundant: self.tally.repeats != repeats,
            synthetic: false,
            sample,
            nanoseconds: self.gl.lap.stall(),
        });
        self.watch = Some(watch);
        result
    }

    /// Gives whether the frame was analysed.
    pub(super) fn end_watched_frame(&mut self) -> bool {
        let Some(watch) = &mut self.watch else { return false };
        watch.analysis.set_time(nanoseconds());
        watch.analysis.end_frame();
        watch.frames_left -= 1;
        if let Some(watch) = self.watch.take_if(|watch| watch.frames_left == 0) {
            #[cfg(feature = "trace")]
            let stack_of = |site| watch.stacks.get(&site).map_or(Vec::new(), |stack| source_lines(stack));
            #[cfg(not(feature = "trace"))]
            let stack_of = |_| Vec::new();
            let typical = lock(&self.exchange.history).typical_frames();
            let prices = Prices::of(&typical, Verdict::of_typical(&typical));
            let report = Arc::new(watch.analysis.finish(&prices, stack_of));
            lock(&self.exchange.history).report = Some(report);
        }
        true
    }

    /// Starts an analysis with the next frame, if one has been asked for.
    pub(super) fn start_wanted_watch(&mut self) {
        if self.watch.is_some() {
            return;
        }
        let frames_left = std::mem::take(&mut lock(&self.exchange.history).frames_to_analyze);
        if frames_left == 0 {
            return;
        }
        let mut analysis = Analysis::starting_from(&self.gl.state);
        analysis.set_time(nanoseconds());
        for name in self.open_scopes.split_terminator('\0') {
            analysis.begin_scope(name);
        }
        self.watch = Some(Box::new(Watch {
            analysis,
            frames_left,
            #[cfg(feature = "trace")]
            sampler: lock(&self.exchange.controls).call_sites.then(Default::default),
            #[cfg(feature = "trace")]
            stacks: Default::default(),
        }));
    }
}
