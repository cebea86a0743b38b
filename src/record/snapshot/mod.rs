//! Starts a recording in the middle of a run, with made-up calls that rebuild what the context has by then.

mod buffers;
mod context;
mod fixed_function;
#[cfg(can_preload)]
mod fonts;
mod formats;
mod framebuffers;
mod imports;
mod interface;
mod pixels;
mod programs;
mod textures;

use std::collections::BTreeSet;
use std::sync::Arc;

#[cfg(can_preload)]
pub use fonts::read_font;
pub use formats::is_always_readable;
pub use programs::links;
use rustc_hash::FxHashSet;

use super::ask::{ask, make};
use super::call::{Arg, args};
use super::coverage::{Coverage, coverage};
use super::keep::{Keeper, Kept, Settings, archive_of};
use super::{Recorder, Surface};
use crate::gl::enums::*;
use crate::gl::{Args, Command, Driver, Effect, LiveCall, ObjectKind, Row, Since, Slot};
use crate::state::{Saved, ShareGroup, State};
use crate::trace::format::SYNTHETIC;
use crate::trace::records::Output;

/// Names for the objects that only a snapshot uses. No driver counts this far.
const STAND_IN: u32 = 0x7F00_0000;
/// Drivers give out names in order, so after this many that are not in use, the search for more ends.
const UNUSED_NAMES: u32 = 256;

/// The driver must be up to date. What is read is bound in it directly, and is put back at the end.
pub(super) struct Snapshot<'a> {
    state: &'a mut State,
    driver: &'a mut Driver,
    recorder: &'a mut Recorder,
    group: Arc<ShareGroup>,
    /// The rows whose first slot the made-up calls have moved.
    moved_rows: FxHashSet<Row>,
    /// The slots that they have moved in order to push them.
    pushed_slots: FxHashSet<Slot>,
}

impl<'a> Snapshot<'a> {
    pub(super) fn new(recorder: &'a mut Recorder, (state, driver): (&'a mut State, &'a mut Driver)) -> Self {
        let group = state.share.group.clone();
        Self {
            state,
            driver,
            recorder,
            group,
            moved_rows: Default::default(),
            pushed_slots: Default::default(),
        }
    }

    /// The name under which the context has a command.
    fn offered(&self, command: Command) -> Option<Command> {
        command.core().aliases().find(|&alias| self.state.device.offers(alias))
    }

    fn has(&self, command: Command) -> bool {
        self.offered(command).is_some()
    }

    fn is(&self, since: Since) -> bool {
        self.state.device.is(since)
    }

    /// Records a call without making it.
    fn emit(&mut self, command: Command, args: &[Arg]) {
        self.emit_with_result(command, args, 0);
    }

    fn emit_with_result(&mut self, command: Command, args: &[Arg], result: u32) {
        let Some(offered) = self.offered(command) else {
            return self.gap(&format!("what only {} could restore", command.name()));
        };
        if let Effect::Set(setters) = command.effect() {
            let word = |arg: &Arg| if let Arg::Word(word) = arg { *word } else { 0 };
            self.moved_rows.extend(setters.possible_rows(Args(&args.iter().map(word).collect::<Vec<_>>())));
        }
        self.recorder.make_up(offered, args, result.into());
    }

    /// Makes a call that takes only integers, and records it.
    fn apply(&mut self, command: Command, arguments: &[u32]) {
        self.emit(command, &arguments.iter().map(|&argument| argument.into()).collect::<Vec<_>>());
        make(self.driver, command, arguments);
    }

    fn ask(&mut self, command: Command, arguments: &[u32]) -> u32 {
        ask::<1>(self.driver, command, arguments)[0]
    }

    /// Whether the driver has refused a call since this was last asked.
    fn has_failed(&mut self) -> bool {
        self.driver.GetError() != NO_ERROR
    }

    fn emit_saved(&mut self, saved: &Saved) {
        for setter in saved.calls(self.driver, &self.state.device) {
            setter.with_args(|command, args| {
                // SAFETY: a setter's only pointer leads to its value, or is an array's address, which is not read.
                let call = unsafe { LiveCall::new(command, args.0) };
                self.recorder.encode(&mut (&mut *self.state, &mut *self.driver), call, SYNTHETIC, 0);
                self.recorder.commit_if_full();
            });
        }
    }

    fn emit_kept(&mut self, kept: &Kept) {
        self.recorder.record_kept(kept);
    }

    fn emit_settings(&mut self, settings: &Settings) {
        for kept in settings.calls() {
            self.emit_kept(kept);
        }
        if settings.has_overflowed || settings.calls().any(|kept| !kept.is_whole) {
            self.gap("some of the state that extensions add");
        }
    }

    fn emit_settings_of(&mut self, kind: ObjectKind, name: u32) {
        let settings = archive_of(&self.group).settings.get(&(kind, name)).cloned();
        self.emit_settings(&settings.unwrap_or_default());
    }

    /// Records the making or the deletion of an object, under the name that the program has for it.
    fn emit_name(&mut self, command: Command, name: u32) {
        self.emit(command, &args![1, &[name][..]]);
    }

    /// The objects of a kind: those that are `known`, those that were seen being made, and any that a search finds.
    fn names(&mut self, keeper: &Keeper, kind: ObjectKind, known: impl IntoIterator<Item = u32>) -> Vec<u32> {
        let mut candidates: BTreeSet<u32> = known.into_iter().collect();
        let all = (kind.namespace(), 0)..=(kind.namespace(), u32::MAX);
        candidates.extend(keeper.names.range(all.clone()).map(|&(_, name)| name));
        candidates.extend(archive_of(&self.group).names.range(all).map(|&(_, name)| name));
        let test = match kind {
            ObjectKind::Buffer => Command::IsBuffer,
            ObjectKind::Framebuffer => Command::IsFramebuffer,
            ObjectKind::Program => Command::IsProgram,
            ObjectKind::ProgramPipeline => Command::IsProgramPipeline,
            ObjectKind::Query => Command::IsQuery,
            ObjectKind::Renderbuffer => Command::IsRenderbuffer,
            ObjectKind::Sampler => Command::IsSampler,
            ObjectKind::Shader => Command::IsShader,
            ObjectKind::Texture => Command::IsTexture,
            ObjectKind::TransformFeedback => Command::IsTransformFeedback,
            ObjectKind::VertexArray => Command::IsVertexArray,
        };
        self.search(test, candidates, if keeper.has_missed_calls { UNUSED_NAMES } else { 0 })
    }

    /// Tries each candidate with a `glIs*` command, and the names after it until `patience` of them have failed.
    fn search(&mut self, test: Command, mut candidates: BTreeSet<u32>, patience: u32) -> Vec<u32> {
        let (mut found, mut next) = (Vec::new(), 1_u64);
        candidates.insert(0);
        for candidate in candidates.into_iter().map(u64::from) {
            let mut last = candidate + u64::from(patience);
            next = next.max(candidate);
            while next <= last.min(u32::MAX.into()) {
                // SAFETY: it takes only a name.
                if unsafe { self.driver.call_for_result(test, Args(&[next])) } as u8 != 0 {
                    found.push(next as u32);
                    last = next + u64::from(patience);
                }
                next += 1;
            }
        }
        found
    }

    /// Whether any context of the share group has called a command with this in its name.
    fn has_called(&self, part: &str) -> bool {
        archive_of(&self.group).called.iter().any(|command| command.name().contains(part))
    }

    fn labels(&mut self) {
        let labels = self.state.share.objects().labels.clone();
        for ((kind, name), label) in labels {
            if self.has(Command::ObjectLabel) {
                self.emit(
                    Command::ObjectLabel,
                    &args![kind.identifier(), name, label.len(), label.as_bytes()],
                );
            }
        }
    }

    fn gap(&self, what: &str) {
        self.recorder.gap_from_before(what);
    }

    /// Notes what is lacking of an object, to be named if the recorded frames use it.
    fn lack(&mut self, kind: ObjectKind, name: u32, what: impl Into<String>) {
        self.recorder.missing.objects.entry((kind, name)).or_insert(what.into());
    }

    fn note_unsaved_commands(&self, keeper: &Keeper) {
        let is_unsaved = |command: &&Command| match coverage(**command) {
            Coverage::Saved => false,
            Coverage::Repeated => keeper.has_missed_calls,
            Coverage::Gap | Coverage::Foreign | Coverage::Undeclared => true,
        };
        let names: Vec<_> =
            archive_of(&self.group).called.iter().filter(is_unsaved).map(|each| each.name()).collect();
        if !names.is_empty() {
            self.gap(&format!("what was set by {}", names.join(", ")));
        }
    }

    /// Saves one part, and names it if the driver refuses any question about it.
    fn part(&mut self, what: &str, save: impl FnOnce(&mut Self)) {
        save(self);
        if self.has_failed() {
            self.gap(&format!("some of its {what}, which the driver would not give back,"));
        }
    }

    /// Records the context's state, and with it the objects that it shares, if it is the first of its group.
    pub(super) fn take(mut self, keeper: &Keeper, with_shared_objects: bool, window: Option<&Surface>) {
        let disturbed = self.disturb();
        let context = self.read_context();
        self.prepare_transfers(&disturbed, true);
        if with_shared_objects {
            self.part("buffers", |this| this.buffers(keeper));
            self.part("textures", |this| this.textures(keeper));
            self.part("renderbuffers", |this| this.renderbuffers(keeper));
            self.part("samplers", |this| this.samplers(keeper));
            self.part("programs", |this| this.programs(keeper));
            self.part("display lists", Self::lists);
            archive_of(&self.group).missing = self.recorder.missing.shared();
        }
        self.part("assembly programs", |this| this.assembly_programs(with_shared_objects));
        self.part("framebuffers", |this| this.framebuffers(keeper, window));
        self.part("program pipelines", |this| this.pipelines(keeper));
        self.part("transform feedback objects", |this| this.transform_feedbacks(keeper));
        self.part("queries", |this| this.queries(keeper));
        self.part("fixed-function state", |this| this.fixed_function(keeper));
        self.part("vertex arrays", |this| this.vertex_arrays(keeper));
        self.emit_settings(&keeper.settings);
        self.put_back(&disturbed);
        self.emit_context(context);
        self.subroutines();
        self.labels();
        self.note_unsaved_commands(keeper);
    }

    /// A new context's viewport and scissor box are its surface's size, and a replay's surface may be larger.
    pub(super) fn viewport(&mut self) {
        if self.driver.integers(VIEWPORT) != [0; 4] {
            let slots = Saved::slots(&self.state.device, [Row::VIEWPORT, Row::SCISSOR].into_iter());
            let saved = Saved::take(self.driver, &self.state.device, slots);
            self.emit_saved(&saved);
        }
    }
}

impl Recorder {
    fn record_kept(&mut self, kept: &Kept) {
        for &command in &kept.commands {
            self.encoder.describe(command);
        }
        kept.records.read(|records| self.encoder.output.put(records));
        self.encoder.output.end_record();
        self.commit_if_full();
    }
}
