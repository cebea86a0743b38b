//! Finds what is wasteful in a stream of calls. A live program and a trace both feed it, and it never calls GL.

#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "some of it serves only traces"))]

mod breaks;
mod catalog;
#[cfg(feature = "cli")]
mod from_trace;
mod kind;
mod ledger;
mod objects;
mod prices;
mod report;
mod scopes;
mod setting;
mod stalls;
mod tracker;

use rustc_hash::FxHashMap;

pub use catalog::Catalog;
#[cfg(feature = "cli")]
pub use from_trace::{TraceAnalysis, with_seen};
pub use kind::FindingKind;
pub use prices::{Prices, least_major_ms};
pub use report::{CallSite, Culprit, Finding, Report};
pub use scopes::{ScopeCounts, ScopeStats, Span};
pub use setting::Setting;
pub use tracker::Tracker;

use crate::gl::{Args, Command, Effect, Memory, Role};
use crate::state::{Immediate, State, Work};
use crate::stats::SourceLine;
use ledger::{Cause, Ledger};

/// Stands for a stack of calls.
pub type SiteId = u64;

/// Where one call was made, and how many calls to its function it stands for.
#[derive(Clone, Copy)]
pub struct Sample {
    pub site: SiteId,
    pub weight: u32,
}

/// One call.
#[derive(Clone, Copy)]
pub struct Seen<'a> {
    pub command: Command,
    pub args: Args<'a>,
    pub memory: &'a dyn Memory,
    /// What its last pointer points to, as far as that is known.
    pub data: &'a [u8],
    pub result: u64,
    pub redundant: bool,
    /// It only tells of state or names, and the program did not make it.
    pub synthetic: bool,
    pub sample: Option<Sample>,
    /// How long it took, if it was timed.
    pub nanoseconds: Option<u64>,
}

impl Seen<'_> {
    /// The objects that it creates or deletes.
    fn names(&self) -> impl Iterator<Item = u32> {
        let lone =
            (self.args.0.len() == 1 && self.command.role() == Role::Deletes).then(|| self.args.uint(0));
        self.data
            .as_chunks()
            .0
            .iter()
            .map(|&name| u32::from_le_bytes(name))
            .chain(lone)
            .filter(|&name| name != 0)
    }

    fn cause(&self) -> Cause {
        Cause { function: Some(self.command), subject: catalog::Subject::Nothing, sample: self.sample }
    }
}

/// What is followed for each context.
#[derive(Default)]
struct Context {
    tracker: Tracker,
    breaks: breaks::Breaks,
    stalls: stalls::Stalls,
    open_scopes: scopes::Stack,
    immediate: Immediate,
}

#[derive(Default)]
pub struct Analysis {
    context: Context,
    context_id: u32,
    other_contexts: FxHashMap<u32, Context>,
    other_catalogs: FxHashMap<u32, Catalog>,
    ledger: Ledger,
    objects: objects::Objects,
    scopes: scopes::Scopes,
    /// The program has not drawn or ended a frame yet, so loading and compiling are no fault.
    pub is_setting_up: bool,
    /// This is the program's first frame, whose uploads and first draws are loading too.
    pub is_first_frame: bool,
    /// So a flush is how its frames are shown.
    pub never_swaps: bool,
}

impl Analysis {
    /// One that knows the names and the state that a running context has.
    pub fn starting_from(state: &State) -> Self {
        let mut analysis = Self::default();
        analysis.ledger.catalog = Catalog::starting_from(state);
        analysis.context.tracker = Tracker::starting_from(state);
        analysis.context.immediate = state.immediate.clone();
        analysis
    }

    pub fn tracker(&mut self) -> &mut Tracker {
        &mut self.context.tracker
    }

    pub fn catalog(&mut self) -> &mut Catalog {
        &mut self.ledger.catalog
    }

    pub fn switch_context(&mut self, id: u32, share_group: u32) {
        let (old_id, old_group) = (std::mem::replace(&mut self.context_id, id), self.ledger.share_group);
        self.other_contexts.insert(old_id, std::mem::take(&mut self.context));
        self.context = self.other_contexts.remove(&id).unwrap_or_default();
        self.other_catalogs.insert(old_group, std::mem::take(&mut self.ledger.catalog));
        self.ledger.catalog = self.other_catalogs.remove(&share_group).unwrap_or_default();
        self.ledger.share_group = share_group;
    }

    /// Drops all that has been counted, and keeps what is known of state and names.
    pub fn restart(&mut self) {
        self.ledger.clear();
        self.scopes.clear();
        self.objects = Default::default();
    }

    #[inline]
    pub fn observe(&mut self, call: &Seen) {
        let (command, effect, context) = (call.command, call.command.effect(), &mut self.context);
        let was_inside_primitive = context.immediate.is_inside_primitive();
        let mut draws = u64::from(command.role() == Role::Draw);
        if context.immediate.is_active() || Immediate::concerns(command, effect) {
            let lists = Some(&mut self.ledger.catalog.lists);
            draws =
                context.immediate.follow((command, call.args), call.memory, lists, Work::default(), 1).draws;
        }
        if !call.synthetic {
            self.scopes.count(&context.open_scopes, call, draws);
        }
        if was_inside_primitive {
            if Immediate::is_vertex(effect, call.args) {
                context.breaks.add_vertex();
            }
            return;
        }
        // What is only compiled happens later, and unseen.
        if context.immediate.only_compiles() {
            return;
        }
        let sets = context.tracker.follow(call);
        if let Some(subject) = sets.subject {
            self.ledger.catalog.follow_storage(call, &context.tracker);
            if call.redundant && !call.synthetic {
                self.ledger.add(FindingKind::Repeat, Cause { subject, ..call.cause() }).saves_calls += 1;
            }
            if let Some(cause) = sets.overwrites.filter(|_| !self.is_setting_up && !call.synthetic) {
                self.ledger.add(FindingKind::Overwritten, cause).saves_calls += 1;
            }
        } else {
            self.observe_other(call, draws);
        }
    }

    fn observe_other(&mut self, call: &Seen, draws: u64) {
        let (context, ledger) = (&mut self.context, &mut self.ledger);
        ledger.catalog.follow(call, &context.tracker);
        let call = &Seen {
            nanoseconds: call.nanoseconds.filter(|_| !self.is_first_frame || call.command.role().may_stall()),
            ..*call
        };
        match call.command.role() {
            _ if call.synthetic => {}
            _ if draws > 0 => {
                self.is_setting_up = false;
                context.stalls.draw(call, &context.tracker, ledger);
                context.breaks.draw(call, &mut context.tracker, ledger);
            }
            Role::List if matches!(call.command.effect(), Effect::List(_)) => context.breaks.pass_list(),
            Role::PushGroup => self.begin_scope(&String::from_utf8_lossy(call.data)),
            Role::PopGroup => self.end_scope(),
            _ if self.is_setting_up => {}
            Role::Flush if self.never_swaps => {}
            _ => {
                context.breaks.interrupt(call, &context.tracker);
                context.stalls.observe(call, &context.tracker, ledger);
                self.objects.observe(call, ledger);
            }
        }
    }

    /// Sets the clock by which the scopes and frames that follow are timed.
    pub fn set_time(&mut self, nanoseconds: u64) {
        self.scopes.set_time(&mut self.context.open_scopes, nanoseconds);
    }

    pub fn begin_scope(&mut self, name: &str) {
        self.scopes.begin(&mut self.context.open_scopes, name);
    }

    pub fn end_scope(&mut self) {
        self.scopes.end(&mut self.context.open_scopes, self.context_id);
    }

    /// The scopes that have ended in this frame.
    pub fn spans(&self) -> impl Iterator<Item = (&str, &Span)> {
        self.scopes.spans()
    }

    pub fn end_frame(&mut self) {
        for context in std::iter::once(&mut self.context).chain(self.other_contexts.values_mut()) {
            context.breaks.end_frame(&mut self.ledger);
            context.stalls = Default::default();
            context.tracker.use_all();
        }
        self.objects.end_frame();
        self.scopes.end_frame();
        self.ledger.frames += 1;
        (self.is_setting_up, self.is_first_frame) = (false, false);
    }

    /// `stack_of` gives a site's source lines, from the innermost.
    pub fn finish(mut self, prices: &Prices, stack_of: impl FnMut(SiteId) -> Vec<SourceLine>) -> Report {
        self.objects.keep_leaks(&mut self.ledger);
        Report {
            verdict: prices.verdict,
            frames: self.ledger.frames,
            scopes: self.scopes.finish(),
            findings: self.ledger.finish(prices, stack_of),
        }
    }
}
