//! Starts a recording in the middle of a run, with made-up calls that rebuild what the context has by then.

mod context;
mod objects;
mod programs;
mod textures;

use super::{Pipeline, Recorder};
use crate::gl::enums::*;
use crate::gl::{Args, Category, Command, Effect, Scope, Since};
use crate::trace::format::SYNTHETIC;

/// Packs a call's arguments.
macro_rules! words {
    ($($value:expr),* $(,)?) => { [$($crate::gl::Word::to_word($value)),*] };
}
use words;

/// Commands outside the model whose state is copied all the same, or lasts no longer than a frame.
const COVERED: [&str; 14] = [
    "glSamplerParameter",
    "glDrawBuffer",
    "glReadBuffer",
    "glHint",
    "glVertexAttrib",
    "glSampleCoverage",
    "glPointSize",
    "glBindTextureUnit",
    "glBindTextures",
    "glBindSamplers",
    "glPolygonMode",
    "glPrimitiveRestartIndex",
    "glPushAttrib",
    "glPopAttrib",
];

/// Every method needs the context to be current, with nothing held. What is read is bound in the driver directly,
/// and [`Snapshot::bindings`] puts that back.
struct Snapshot<'a> {
    pipeline: &'a mut Pipeline,
    recorder: &'a mut Recorder,
}

impl Snapshot<'_> {
    /// Records a call without making it. A command that the context lacks goes under an alias, or is left out.
    unsafe fn emit_with_result(&mut self, command: Command, words: &[u64], result: u64) {
        if let Some(offered) = command.aliases().find(|&alias| self.pipeline.state.device.offers(alias)) {
            // SAFETY: the caller vouches that the call could be made.
            unsafe { self.pipeline.encode(self.recorder, offered, SYNTHETIC, Args(words), result) };
            self.recorder.commit_if_full();
        }
    }

    unsafe fn emit(&mut self, command: Command, words: &[u64]) {
        // SAFETY: passed on to the caller.
        unsafe { self.emit_with_result(command, words, 0) };
    }

    /// Makes a call and records it.
    unsafe fn apply(&mut self, command: Command, words: &[u64]) {
        // SAFETY: passed on to the caller.
        unsafe {
            self.pipeline.driver.call(command, Args(words));
            self.emit(command, words);
        }
    }

    /// Records the making of an object under the name that the program has for it.
    unsafe fn generate(&mut self, command: Command, name: u32) {
        // SAFETY: there is one name.
        unsafe { self.emit(command, &words![1, (&raw const name).cast::<std::ffi::c_void>()]) };
    }

    fn labels(&mut self) {
        let labels = crate::lock(&self.pipeline.state.share.group.catalog).labels.clone();
        for ((kind, name), label) in labels {
            let text = label.as_ptr().cast::<std::ffi::c_void>();
            // SAFETY: the length is the text's.
            unsafe { self.emit(Command::ObjectLabel, &words![kind.identifier(), name, label.len(), text]) };
        }
    }

    fn is(&self, since: Since) -> bool {
        self.pipeline.state.device.is(since)
    }

    fn can_call(&self, command: Command) -> bool {
        self.pipeline.driver.can_call(command)
    }

    fn gap(&self, what: impl std::fmt::Display) {
        self.recorder.session.writer.gap(format!("{what} from before its first frame"));
    }

    fn note_uncopied_state(&self) {
        let is_uncopied = |command: &Command| {
            let sets_state = !matches!(
                command.category(),
                Category::Other
                    | Category::Query
                    | Category::Sync
                    | Category::Draw
                    | Category::Clear
                    | Category::Upload
            );
            let is_outside = match command.effect() {
                Effect::Neutral | Effect::Barrier | Effect::Mode(_) | Effect::PatchParameter => sets_state,
                Effect::Forget(scope) => !matches!(scope, Scope::TextureParameters | Scope::PixelStore),
                Effect::Legacy(op) => op == crate::gl::Legacy::NewList,
                _ => false,
            };
            let is_attribute_format = command.effect() == Effect::Forget(Scope::VertexArray);
            is_outside
                && (is_attribute_format || !COVERED.iter().any(|start| command.name().starts_with(start)))
                || matches!(
                    command.core(),
                    Command::CreateTextures
                        | Command::CreateFramebuffers
                        | Command::TransformFeedbackVaryings
                        | Command::TexBuffer
                )
        };
        let names: Vec<_> =
            self.pipeline.ever_called.iter().copied().filter(is_uncopied).map(Command::name).collect();
        if !names.is_empty() {
            self.gap(format!("what was set by {}", names.join(", ")));
        }
    }
}

impl Pipeline {
    /// Records the context's state, and with it the objects that it shares, if it is the first of its group.
    ///
    /// # Safety
    /// The context must be current.
    pub(super) unsafe fn snapshot(&mut self, recorder: &mut Recorder, with_shared_objects: bool) {
        // SAFETY: passed on to the caller; nothing is held once it is sent.
        unsafe {
            self.send_held();
            let mut snapshot = Snapshot { pipeline: self, recorder };
            let bindings = snapshot.bindings();
            for (command, words) in &bindings {
                match (*command, words[0] as u32) {
                    (Command::PixelStorei, name) => snapshot.apply(
                        *command,
                        &words![name, u32::from(matches!(name, PACK_ALIGNMENT | UNPACK_ALIGNMENT))],
                    ),
                    (Command::BindBuffer, target @ (PIXEL_PACK_BUFFER | PIXEL_UNPACK_BUFFER)) => {
                        snapshot.apply(*command, &words![target, 0])
                    }
                    _ => {}
                }
            }
            if with_shared_objects {
                snapshot.buffers();
                snapshot.textures();
                snapshot.renderbuffers();
                snapshot.samplers();
                snapshot.programs();
            }
            snapshot.framebuffers();
            snapshot.vertex_arrays();
            snapshot.uniform_buffers();
            bindings.iter().for_each(|(command, words)| snapshot.apply(*command, words));
            snapshot.drawing_state();
            snapshot.labels();
            snapshot.note_uncopied_state();
        }
    }
}

impl Pipeline {
    /// A new context's viewport and scissor box are its surface's size, and a replay's surface may be larger.
    ///
    /// # Safety
    /// The context must be current.
    pub(super) unsafe fn record_first_viewport(&mut self, recorder: &mut Recorder) {
        // SAFETY: passed on to the caller; a viewport has four values.
        unsafe {
            let viewport: [u32; 4] = self.driver.integers(VIEWPORT);
            let mut snapshot = Snapshot { pipeline: self, recorder };
            for command in [Command::Viewport, Command::Scissor].into_iter().filter(|_| viewport != [0; 4]) {
                snapshot.emit(command, &viewport.map(u64::from));
            }
        }
    }
}
