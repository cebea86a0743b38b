//! What a forwarded call means to the shadow state, the batcher and the other contexts. Nothing may be pending.

use super::watch::names_or_text;
use super::{Backend, Pipeline};
use crate::gl::enums::*;
use crate::gl::{Command, Effect, LiveCall, Mode, ObjectKind, Owner, Role, Row, StackOp};
use crate::optimize::Batcher;
use crate::state::{Immediate, Notice, Work};
use crate::stats::printable;

impl Pipeline {
    pub(super) fn follow(&mut self, call: LiveCall, effect: Effect, result: u64) {
        let (command, args) = (call.command(), call.args());
        let Backend { state, driver, .. } = &mut self.gl;
        match effect {
            Effect::Barrier => self.follow_barrier(call),
            Effect::GetState if args.uint(0) == GPU_DISJOINT_EXT => self.timer.share_disjoint(call),
            Effect::ResetStatus if result as u32 != NO_ERROR => self.lose_context(),
            Effect::Wait => {
                state.expect_rebinds();
                self.hand_over_unless_presenting();
            }
            Effect::Submit => self.hand_over_unless_presenting(),
            Effect::Set(setters) => {
                self.tally.repeats += u64::from(state.follow_setter(driver, call, setters))
            }
            Effect::Uniform(setter) => state.forget_uniform(setter, args),
            Effect::WideUniform { named } => {
                self.tally.repeats += u64::from(state.follow_wide_uniform(call, named))
            }
            Effect::Subroutines => state.forget_row(Row::PROGRAM),
            Effect::Stack(op) => state.follow_stack(op),
            Effect::InterleavedArrays => state.expect_fixed_arrays(),
            Effect::RenderMode => state.modes.set(Mode::NotRendering, args.uint(0) != RENDER),
            Effect::Multiview => state.modes.set(Mode::Multiview, true),
            Effect::Buffer(op, which) => {
                if let Some((length, access)) = state.follow_buffer(driver, call, (op, which), result) {
                    self.tally.add_mapping(length, access);
                }
            }
            Effect::SharedStorage => {
                state.shared_storage = true;
                state.expect_rebinds();
            }
            Effect::Neutral if command.core() == Command::CreateVertexArrays => state.follow_new_arrays(call),
            Effect::CreateTextures => state.follow_new_textures(driver, call),
            Effect::Delete(_) => call.for_each_object(|kind, name| state.delete_object(kind, name)),
            Effect::CompileShader => state.note_compile(driver, args.uint(0)),
            Effect::ShaderBinary => state.share.objects().shaders = Default::default(),
            Effect::LinkProgram => state.note_link(driver, args.uint(0)),
            Effect::DeleteProgram | Effect::ProgramBinary => state.forget_program(args.uint(0)),
            Effect::Feedback { active } => state.modes.set(Mode::TransformFeedback, active),
            Effect::QueryScope(op) => state.modes.query(op, args.uint(0)),
            _ => {}
        }
        if Immediate::concerns(command, effect) && !self.is_suspended() {
            self.follow_immediate(call, Work::default());
        }
        self.follow_side_effects(call, effect);
    }

    fn follow_barrier(&mut self, call: LiveCall) {
        let state = &mut self.gl.state;
        match call.command().effect() {
            // The context does not offer it, and yet it may have worked.
            Effect::Set(setters) => setters.possible_rows(call.args()).for_each(|row| state.forget_row(row)),
            _ if call.command() == Command::LockArraysEXT => state.modes.set(Mode::LockedArrays, true),
            _ if enables_fixed_arrays(call.command()) => state.expect_fixed_arrays(),
            _ => {}
        }
        self.forget_values();
    }

    fn follow_side_effects(&mut self, call: LiveCall, effect: Effect) {
        use Effect::*;
        let (command, state) = (call.command(), &mut self.gl.state);
        let row = if let Set(setters) = effect { setters.possible_rows(call.args()).next() } else { None };
        let edits_images =
            matches!(effect, Barrier | Reconfigure | Image(_) | SharedStorage | Stack(StackOp::PopAttrib))
                || row.is_some_and(|row| {
                    matches!(row.owner, Owner::Texture | Owner::DrawFramebuffer | Owner::ReadFramebuffer)
                });
        if edits_images {
            state.follow_texture_storage(&mut self.gl.driver, call);
            state.share.tell_others(Notice::Edited);
        }
        let moves_framebuffer = row.is_some_and(|row| row.info().object == Some(ObjectKind::Framebuffer));
        if edits_images || moves_framebuffer || matches!(effect, Delete(_) | Multiview | Wait) {
            self.gl.batcher.targets.forget_objects();
        }
        // Whatever else is handed a buffer may write it, now or later.
        if matches!(effect, Barrier | Neutral | Reconfigure) {
            state.make_named_buffers_volatile(call);
        }
        if row == Some(Row::UNIFORM_BLOCK_BINDING) {
            self.gl.batcher.note_block_binding(state, call.args().uint(0));
        }
        match command.role() {
            Role::Label => {
                let object = (ObjectKind::identified(call.args().uint(0)), call.args().uint(1));
                let (labels, text) = (&mut state.share.objects().labels, names_or_text(call));
                if text.is_empty() {
                    labels.remove(&object);
                } else {
                    labels.insert(object, printable(&String::from_utf8_lossy(text)));
                }
            }
            Role::Deletes if !matches!(effect, Delete(_)) => {
                call.for_each_object(|kind, name| {
                    _ = state.share.objects().labels.remove(&(kind.namespace(), name))
                });
            }
            _ => {}
        }
        if matches!(effect, LinkProgram | DeleteProgram | ProgramBinary) {
            self.gl.with_batcher(Batcher::drop_dead_plans);
            self.overrides.forget_program(&mut self.gl.driver, call.args().uint(0));
        }
    }

    pub(super) fn forget_values(&mut self) {
        self.gl.state.forget_values();
        self.gl.batcher.targets.forget();
        self.gl.batcher.constants.keep_only(0);
    }
}

/// Those of `EXT_direct_state_access`, which have no row.
fn enables_fixed_arrays(command: Command) -> bool {
    matches!(
        command,
        Command::EnableClientStateIndexedEXT | Command::EnableClientStateiEXT | Command::EnableVertexArrayEXT
    )
}
