//! Finds what is wasteful in a stream of calls. A live program and a trace both feed it, and it never calls GL.

#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "some of it serves only traces"))]

mod breaks;
mod catalog;
#[cfg(feature = "cli")]
mod from_trace;
mod habits;
mod kind;
mod ledger;
mod objects;
mod report;
mod role;
mod scopes;
mod setting;
mod tracker;

use rustc_hash::FxHashMap;

pub use catalog::Catalog;
#[cfg(feature = "cli")]
pub use from_trace::TraceAnalysis;
pub use kind::FindingKind;
pub use report::{CallSite, Culprit, Finding, Report};
pub use role::{Role, Roles};
pub use scopes::{ScopeCounts, ScopeStats, Span};
pub use setting::Setting;
pub use tracker::Tracker;

use crate::gl::{Args, Command};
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

/// One call. Its pointers are never followed.
#[derive(Clone, Copy)]
pub struct Seen<'a> {
    pub command: Command,
    pub args: Args<'a>,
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

impl<'a> Seen<'a> {
    pub fn new(command: Command, args: Args<'a>, data: &'a [u8]) -> Self {
        Self {
            command,
            args,
            data,
            result: 0,
            redundant: false,
            synthetic: false,
            sample: None,
            nanoseconds: None,
        }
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
    habits: habits::Habits,
    open_scopes: scopes::Stack,
    /// The draws in each display list.
    lists: FxHashMap<u32, u64>,
    compiling: Option<(u32, bool)>,
    is_inside_primitive: bool,
}

#[derive(Default)]
pub struct Analysis {
    roles: Roles,
    context: Context,
    context_id: u32,
    other_contexts: FxHashMap<u32, Context>,
    other_catalogs: FxHashMap<u32, Catalog>,
    ledger: Ledger,
    objects: objects::Objects,
    scopes: scopes::Scopes,
    /// The program has not drawn or ended a frame yet, so loading and compiling are no fault.
    pub is_setting_up: bool,
}

impl Analysis {
    pub fn tracker(&mut self) -> &mut Tracker {
        &mut self.context.tracker
    }

    pub fn lists(&mut self) -> &mut FxHashMap<u32, u64> {
        &mut self.context.lists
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
        let role = self.roles.of(call.command);
        if !call.synthetic {
            self.count(role, call);
        }
        let (context, ledger) = (&mut self.context, &mut self.ledger);
        match role {
            Role::End => context.is_inside_primitive = false,
            Role::NewList => {
                context.compiling = Some((call.args.uint(0), call.args.uint(1) != crate::gl::enums::COMPILE));
                context.lists.insert(call.args.uint(0), 0);
            }
            Role::EndList => context.compiling = None,
            Role::Vertex if context.is_inside_primitive => context.breaks.add_vertex(),
            // What is only compiled happens later, and unseen.
            _ if context.compiling.is_some_and(|(_, executes)| !executes) || context.is_inside_primitive => {}
            Role::Sets(how) => {
                let overwritten = context.tracker.set(how, call);
                if call.redundant && !call.synthetic {
                    let subject = context.tracker.subject_of(how, call);
                    ledger.add(FindingKind::Repeat, Cause { subject, ..call.cause() }).saves_calls += 1;
                }
                if let Some(cause) = overwritten.filter(|_| !self.is_setting_up && !call.synthetic) {
                    ledger.add(FindingKind::Overwritten, cause).saves_calls += 1;
                }
            }
            _ => self.observe_other(role, call),
        }
    }

    fn observe_other(&mut self, role: Role, call: &Seen) {
        let (context, ledger) = (&mut self.context, &mut self.ledger);
        context.tracker.follow(role, call);
        ledger.catalog.follow(role, call, |target| context.tracker.texture(target));
        if call.synthetic {
            return;
        }
        match role {
            Role::Draw(_) | Role::Begin | Role::CallList => {
                self.is_setting_up = false;
                context.is_inside_primitive = role == Role::Begin;
                context.habits.draw(&context.tracker);
                context.breaks.draw(role, call, &mut context.tracker, ledger);
            }
            Role::PushGroup => self.begin_scope(&String::from_utf8_lossy(call.data)),
            Role::PopGroup => self.end_scope(),
            _ if self.is_setting_up => {}
            _ => {
                context.breaks.interrupt(role, call, &context.tracker);
                context.habits.observe(role, call, &context.tracker, ledger);
                self.objects.observe(role, call, ledger);
            }
        }
    }

    #[inline]
    fn count(&mut self, role: Role, call: &Seen) {
        let context = &mut self.context;
        let mut draws = match role {
            Role::Draw(_) | Role::Begin => 1,
            Role::CallList => context.lists.get(&call.args.uint(0)).copied().unwrap_or(0),
            _ => 0,
        };
        if let Some((list, executes)) = context.compiling {
            let listed = context.lists.entry(list).or_default();
            *listed = listed.saturating_add(draws);
            draws *= u64::from(executes);
        }
        self.scopes.count(&context.open_scopes, call, draws);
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
            context.habits = Default::default();
            context.tracker.use_all();
        }
        self.objects.end_frame();
        self.scopes.end_frame();
        self.ledger.frames += 1;
        self.is_setting_up = false;
    }

    /// `stack_of` gives a site's source lines, from the innermost.
    pub fn finish(mut self, stack_of: impl FnMut(SiteId) -> Vec<SourceLine>) -> Report {
        self.objects.keep_leaks(&mut self.ledger);
        Report {
            frames: self.ledger.frames,
            scopes: self.scopes.finish(),
            findings: self.ledger.finish(stack_of),
        }
    }
}
