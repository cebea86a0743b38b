//! Starts a recording in the middle of a run, with made-up calls that rebuild what the context has by then.

mod context;
mod objects;
mod programs;
mod textures;

use std::collections::BTreeSet;
use std::ffi::c_void;

use super::Recorder;
use crate::gl::enums::*;
use crate::gl::{Args, Command, Driver, Effect, ListOp, LiveCall, Role, Row, Since};
use crate::state::{Saved, State};
use crate::trace::format::SYNTHETIC;

/// Packs a call's arguments.
macro_rules! words {
    ($($value:expr),* $(,)?) => { [$($crate::gl::Word::to_word($value)),*] };
}
use words;

/// The driver must be up to date. What is read is bound in it directly, and is put back at the end.
pub(super) struct Snapshot<'a> {
    state: &'a mut State,
    driver: &'a mut Driver,
    recorder: &'a mut Recorder,
}

impl Snapshot<'_> {
    /// Records a call without making it. A command that the context lacks goes under an alias, or is left out.
    ///
    /// # Safety
    /// Each pointer must have as much behind it as the call would read.
    unsafe fn emit_with_memory(&mut self, command: Command, words: &[u64], result: u64) {
        if let Some(offered) = command.core().aliases().find(|&alias| self.state.device.offers(alias)) {
            // SAFETY: the caller vouches for the memory, which is all that the recorder touches.
            let call = unsafe { LiveCall::new(offered, words) };
            self.recorder.encode(&mut (&mut *self.state, &mut *self.driver), call, SYNTHETIC, result);
            self.recorder.commit_if_full();
        }
    }

    /// The same for a call that takes no pointer.
    fn emit(&mut self, command: Command, words: &[u64]) {
        assert!(command.parameters().iter().all(|parameter| parameter.length.is_none()));
        // SAFETY: it has no pointer.
        unsafe { self.emit_with_memory(command, words, 0) };
    }

    /// Makes a call that takes no pointer, and records it.
    fn apply(&mut self, command: Command, words: &[u64]) {
        self.emit(command, words);
        // SAFETY: `emit` has checked that it has no pointer.
        unsafe { self.driver.call(command, Args(words)) };
    }

    fn emit_saved(&mut self, saved: &Saved) {
        for call in saved.calls(self.driver, &self.state.device) {
            // SAFETY: a setter's only pointer leads to its value, or is an array's address, which is not read.
            call.with_args(|command, args| unsafe { self.emit_with_memory(command, args.0, 0) });
        }
    }

    /// Records the making of an object under the name that the program has for it.
    fn generate(&mut self, command: Command, name: u32) {
        // SAFETY: there is one name.
        unsafe { self.emit_with_memory(command, &words![1, (&raw const name).cast::<c_void>()], 0) };
    }

    fn labels(&mut self) {
        let labels = self.state.share.objects().labels.clone();
        for ((kind, name), label) in labels {
            let words = words![kind.identifier(), name, label.len(), label.as_ptr().cast::<c_void>()];
            // SAFETY: the length is the text's.
            unsafe { self.emit_with_memory(Command::ObjectLabel, &words, 0) };
        }
    }

    fn is(&self, since: Since) -> bool {
        self.state.device.is(since)
    }

    fn gap(&self, what: impl std::fmt::Display) {
        self.recorder.session.writer.gap(format!("{what} from before its first frame"));
    }

    fn note_uncopied_state(&self, ever_called: &BTreeSet<Command>) {
        let is_uncopied = |command: &&Command| match command.effect() {
            Effect::Set(setters) => setters.all[0]
                .possible_row()
                .map_or(setters.all[0].is_never_queried(), |row| !context::is_copied(row)),
            Effect::Neutral | Effect::Barrier | Effect::RenderMode | Effect::Subroutines
                if command.role() == Role::Sets =>
            {
                true
            }
            Effect::List(op) => op == ListOp::NewList,
            _ => matches!(
                command.core(),
                Command::CreateFramebuffers | Command::TransformFeedbackVaryings | Command::TexBuffer
            ),
        };
        let names: Vec<_> = ever_called.iter().filter(is_uncopied).map(|command| command.name()).collect();
        if !names.is_empty() {
            self.gap(format!("what was set by {}", names.join(", ")));
        }
    }
}

/// The names in a table of objects, in order.
fn sorted(names: impl Iterator<Item = u32>) -> Vec<u32> {
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

impl Recorder {
    /// Records the context's state, and with it the objects that it shares, if it is the first of its group.
    pub(super) fn snapshot(
        &mut self,
        (state, driver): (&mut State, &mut Driver),
        with_shared_objects: bool,
        ever_called: &BTreeSet<Command>,
    ) {
        let mut snapshot = Snapshot { state, driver, recorder: self };
        let (context, disturbed) = snapshot.save_context();
        snapshot.prepare_transfers();
        if with_shared_objects {
            snapshot.buffers();
            snapshot.textures();
            snapshot.renderbuffers();
            snapshot.samplers();
            snapshot.programs();
        }
        snapshot.framebuffers();
        snapshot.vertex_arrays();
        disturbed.restore(snapshot.driver, &snapshot.state.device);
        snapshot.emit_saved(&context);
        snapshot.labels();
        snapshot.note_uncopied_state(ever_called);
    }

    /// A new context's viewport and scissor box are its surface's size, and a replay's surface may be larger.
    pub(super) fn record_first_viewport(&mut self, (state, driver): (&mut State, &mut Driver)) {
        if driver.integers(VIEWPORT) != [0; 4] {
            let saved =
                Saved::take(driver, &state.device, [Row::VIEWPORT.slot(), Row::SCISSOR.slot()].into_iter());
            Snapshot { state, driver, recorder: self }.emit_saved(&saved);
        }
    }
}
