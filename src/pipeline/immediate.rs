//! Calls between Begin and End, or while a display list is compiled. They are counted and forwarded as they are.

use super::Pipeline;
use crate::gl::enums::LIST_INDEX;
use crate::gl::{AnyCommand, Category, Effect, Entry, Family, ListOp, LiveCall, Mode, StackOp};
use crate::state::{Notice, Work};

impl Pipeline {
    pub(super) fn call_suspended(&mut self, call: LiveCall, entry: Entry, effect: Effect) -> u64 {
        let work = match effect {
            Effect::Draw(form) => self.gl.state.work(form, call),
            _ => Work::default(),
        };
        self.count(call);
        let result = self.forward(call, entry);
        if effect == Effect::End {
            self.end_experiment();
        }
        // Where Begin has failed, the list is begun. Otherwise it has raised the error that this question raises.
        if effect == Effect::List(ListOp::NewList)
            && self.gl.state.immediate.is_inside_primitive()
            && self.gl.driver.integer(LIST_INDEX) != 0
        {
            self.gl.state.immediate.cancel_primitive();
        }
        self.follow_suspended(call, effect, result);
        self.follow_immediate(call, work);
        result
    }

    /// The call may have been compiled, executed or both. Even between Begin and End it takes effect if Begin failed.
    fn follow_suspended(&mut self, call: LiveCall, effect: Effect, result: u64) {
        let state = &mut self.gl.state;
        match effect {
            Effect::Set(setters) if setters.is_per_vertex && state.immediate.is_inside_primitive() => {
                state.follow_vertex_attribute::<AnyCommand>(call, &setters.all[0])
            }
            Effect::Set(setters) => state.forget_setter(call, setters),
            Effect::Stack(StackOp::PushMatrix | StackOp::PopMatrix) => {
                for &row in Family::MATRIX.rows {
                    state.forget_row(row);
                }
            }
            Effect::Stack(op) => state.follow_stack(op),
            Effect::Uniform(_) | Effect::WideUniform { .. } | Effect::Subroutines => self.forget_values(),
            Effect::Feedback { .. } | Effect::QueryScope(_) => {
                state.modes.set(Mode::Unfollowed, true);
                if state.immediate.is_compiling() {
                    // No timer runs while a list is compiled, so this calls nothing.
                    self.timer.retire(&mut self.gl.driver);
                }
            }
            Effect::RenderMode => state.modes.set(Mode::NotRendering, true),
            Effect::Vertex
            | Effect::Begin
            | Effect::End
            | Effect::List(_)
            | Effect::Draw(_)
            | Effect::Neutral => {}
            _ if effect.only_reads() => {}
            // What is not compiled is executed at once, and the driver can be asked about it.
            _ if !state.immediate.is_inside_primitive() => self.follow(call, effect, result),
            _ => self.doubts_objects = true,
        }
    }

    /// Counts the draws that a call has made GL execute, and forgets what its display lists have set.
    pub(super) fn follow_immediate(&mut self, call: LiveCall, work: Work) {
        let (state, command) = (&mut self.gl.state, call.command());
        let (patch_vertices, effect) = (state.patch_vertices(), command.effect());
        let mut objects = matches!(effect, Effect::List(_)).then(|| state.share.objects());
        let lists = objects.as_mut().map(|objects| &mut objects.lists);
        let executed = state.immediate.follow((command, call.args()), &call, lists, work, patch_vertices);
        drop(objects);
        // A draw has been counted already by its category, whether it was executed or not.
        let is_counted = command.category() == Category::Draw && effect != Effect::Barrier;
        self.tally.listed_draws += executed.draws as i64 - i64::from(is_counted);
        self.tally.work += executed.work;
        match effect {
            Effect::End => state.forget_materials(),
            Effect::List(_) => {
                state.forget_what_lists_set(&executed);
                self.gl.batcher.constants.keep_only(0);
                if executed.sets_anything || executed.pops_attributes || !executed.rows.is_empty() {
                    self.gl.batcher.targets.forget();
                }
            }
            _ => {}
        }
        if !self.gl.state.immediate.is_inside_primitive() && std::mem::take(&mut self.doubts_objects) {
            self.gl.state.share.tell_others(Notice::Everything);
            self.gl.state.share.mailbox.post(Notice::Everything);
        }
    }
}
