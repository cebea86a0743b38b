//! The path for any call: send what is pending, forward the call, and bring the shadow state up to date.

use super::tally::buffer_bytes;
use super::{Action, Phase, Pipeline, check};
use crate::gl::enums::*;
use crate::gl::{BufferOp, BufferRef, Command, DrawForm, Effect, Entry, ListOp, LiveCall, ObjectKind, Role};
use crate::optimize::Cause;
use crate::stats::{BreakReason, Optimize};

/// Why the draws on either side of a call cannot be one.
fn cause_of_break(call: LiveCall, effect: Effect) -> Cause {
    let reason = match effect {
        Effect::Set(setters) => setters.possible_rows(call.args()).find_map(|row| row.info().breaks),
        Effect::Uniform(_) | Effect::WideUniform { .. } => Some(BreakReason::Uniform),
        _ => call.command().role().break_reason(),
    };
    Cause::Call(reason.unwrap_or(BreakReason::Call), call.command())
}

impl Pipeline {
    /// Takes one call from the program, and gives its result. `entry` is the driver's function for it.
    pub fn call(&mut self, call: LiveCall, entry: Entry) -> u64 {
        let effect = self.effect_here(call.command(), entry);
        if self.phase != Phase::Tracking {
            self.count(call);
            if let Effect::Draw(form) = effect {
                self.tally.work += self.gl.state.work(form, call);
            }
            return self.forward(call, entry);
        }
        if self.is_suspended() {
            return self.call_suspended(call, entry, effect);
        }
        if let Some(result) = self.call_beside_batch(call, entry, effect) {
            return result;
        }
        self.gl.send_pending_for(|| cause_of_break(call, effect));
        self.gl.batcher.constants.keep_only(0);
        self.make_way(call, effect);
        if let Effect::Set(_)
        | Effect::Uniform(_)
        | Effect::WideUniform { .. }
        | Effect::Stack(_)
        | Effect::Delete(_) = effect
        {
            self.gl.state.learn_selectors(&mut self.gl.driver, call, effect);
            match self.fast_in_full(call, effect) {
                Action::Withhold => return 0,
                Action::Forward(_) => return self.forward(call, entry),
                Action::SlowPath => {}
            }
        }
        self.count(call);
        let result = match self.experiment {
            Some(experiment) => self.forward_under(experiment, call, entry, effect),
            None => self.forward(call, entry),
        };
        self.follow(call, effect, result);
        result
    }

    pub(super) fn forward(&mut self, call: LiveCall, entry: Entry) -> u64 {
        let entered = self.gl.lap.enter_driver();
        // SAFETY: the entry is the command's, and the program vouches for its own call.
        let result = *self.forwarded.insert(unsafe { entry.invoke(call.command(), call.args()) });
        self.gl.lap.leave_driver(entered);
        result
    }

    /// A command that the context does not offer may fail or work, so nothing can be proved of it.
    #[inline]
    fn effect_here(&mut self, command: Command, entry: Entry) -> Effect {
        let effect = command.effect();
        let offered = match self.offered[command.index()] {
            Some(offered) => offered,
            None if self.phase != Phase::Tracking => return effect,
            None => self.meet(command, entry),
        };
        match effect {
            _ if offered => effect,
            Effect::Set(_)
            | Effect::Uniform(_)
            | Effect::Lookup
            | Effect::Stack(_)
            | Effect::Begin
            | Effect::End
            | Effect::List(_)
            | Effect::CompileShader
            | Effect::ResetStatus => Effect::Barrier,
            // A wrong guess about the others would only lower what is known.
            _ => effect,
        }
    }

    /// For a command's first call: tells whether the context offers it, and opens the fast path to it if it suits.
    #[cold]
    fn meet(&mut self, command: Command, entry: Entry) -> bool {
        self.ever_called.insert(command);
        if command == Command::ActiveStencilFaceEXT {
            // From now on these may set one face or both, so they are barriers.
            for setter in [Command::StencilFunc, Command::StencilOp, Command::StencilMask] {
                (self.offered[setter.index()], self.fast_entries[setter.index()]) = (Some(false), None);
            }
        }
        let offered = self.gl.state.device.offers(command);
        self.offered[command.index()] = Some(offered);
        self.reopen_fast_path(command, entry);
        offered
    }

    /// Gives whether the command takes the fast path.
    pub(super) fn reopen_fast_path(&mut self, command: Command, entry: Entry) -> bool {
        let needs_slow_path = match command.effect() {
            // It checks whether a name is one of the proxy's own, keeps labels, and times stalls.
            Effect::Read | Effect::Neutral => {
                command.names_objects() || command.role() == Role::Label || command.role().may_stall()
            }
            Effect::Draw(_) => self.experiment.is_some() || check::is_asked_for() && !self.optimize.batch,
            _ => false,
        };
        #[cfg(feature = "trace")]
        let needs_slow_path = self.keeper.meet(&self.gl.state, command) || needs_slow_path;
        let is_open = self.offered[command.index()] == Some(true) && !needs_slow_path;
        self.fast_entries[command.index()] = Some(entry).filter(|_| is_open);
        is_open
    }

    /// Draws, and the calls that leave a batch open.
    #[inline]
    fn call_beside_batch(&mut self, call: LiveCall, entry: Entry, effect: Effect) -> Option<u64> {
        match effect {
            Effect::Draw(form) => Some(self.draw_slowly(call, entry, form)),
            // What is pending cannot have raised an error.
            Effect::GetError => Some(self.get_error(call, entry)),
            Effect::Buffer(op @ (BufferOp::Data | BufferOp::SubData), BufferRef::Bound(_)) => {
                self.upload_vertices(call, entry, op)
            }
            // It fails whatever is pending, and changes nothing.
            Effect::Set(_) if self.selects_missing_unit(call) => {
                self.tally.asked.add(call.command());
                Some(self.forward(call, entry))
            }
            Effect::Lookup if self.optimize.cache => self.look_up(call, entry),
            // The first call of each command comes this way, as does one that finds the dirty flag set.
            Effect::Set(_) | Effect::Uniform(_) | Effect::Lookup | Effect::GetState => {
                match self.fast_in_full(call, effect) {
                    Action::Withhold => Some(0),
                    Action::Forward(_) => Some(self.forward(call, entry)),
                    Action::SlowPath => None,
                }
            }
            _ => None,
        }
    }

    /// A trace from a device with more texture units may do this before every draw.
    fn selects_missing_unit(&self, call: LiveCall) -> bool {
        let device = &self.gl.state.device;
        call.command().core() == Command::ActiveTexture
            && call.args().uint(0).wrapping_sub(TEXTURE0) >= device.texture_units.max(device.coordinate_sets)
    }

    fn draw_slowly(&mut self, call: LiveCall, entry: Entry, form: DrawForm) -> u64 {
        let command = call.command();
        let plain_work = self.gl.state.plain_work(form, call);
        if plain_work.is_none() && self.gl.state.lacks_draw_inputs(form) {
            self.gl.send_pending();
            self.gl.state.learn_draw_inputs(&mut self.gl.driver);
        }
        let work = plain_work.unwrap_or_else(|| self.gl.state.work(form, call));
        let is_offered = self.offered[command.index()] == Some(true);
        let is_merged = self.optimize.batch
            && self.experiment.is_none()
            && is_offered
            && self.gl.with_batcher(|batcher, gl| batcher.take_draw(gl, entry, form, call));
        self.tally.asked.add(command);
        self.count_work(work, is_merged);
        if is_merged {
            self.tally.withheld.add(command);
            return 0;
        }
        self.gl.send_pending();
        self.check_state_if_asked();
        let Some(experiment) = self.experiment else { return self.forward(call, entry) };
        if self.begin_experiment(experiment) {
            self.forward(call, entry);
        } else {
            self.tally.withheld.add(command);
        }
        self.end_experiment();
        0
    }

    /// Takes an upload to a vertex or index buffer whose binding is known.
    #[inline]
    fn upload_vertices(&mut self, call: LiveCall, entry: Entry, op: BufferOp) -> Option<u64> {
        let name = self.vertex_buffer(call.args().uint(0))?;
        let is_deferred = self.gl.batcher.has_pending_draws();
        if is_deferred {
            self.defer_upload(op, call)?;
            self.tally.withheld.add(call.command());
        } else {
            self.gl.state.follow_upload(call, op, Some(name), true);
            if let Some(bytes) = buffer_bytes(op, call) {
                self.tally.uploads.add(bytes);
            }
        }
        self.tally.asked.add(call.command());
        Some(if is_deferred { 0 } else { self.forward(call, entry) })
    }

    /// Asks the driver for each location once. A linked program's locations last until it is linked again.
    fn look_up(&mut self, call: LiveCall, entry: Entry) -> Option<u64> {
        let (command, args, programs) = (call.command(), call.args(), &mut self.gl.state.programs);
        let id = programs.refresh(args.uint(0)).filter(|_| !args.pointer(1).is_null())?;
        let kinds = [Command::GetUniformLocation, Command::GetAttribLocation];
        let kind = kinds.into_iter().position(|kind| kind == command.core() && !programs[id].contested);
        // SAFETY: the driver would read this name in the same way.
        let name = unsafe { std::ffi::CStr::from_ptr(args.pointer(1).cast()) };
        self.tally.asked.add(command);
        if let Some(&known) = kind.and_then(|kind| programs[id].locations[kind].get(name)) {
            self.tally.withheld.add(command);
            return Some(known as u64);
        }
        let location = self.forward(call, entry);
        // Names that are not found have no limit to their number, so they are not kept.
        if let Some(kind) = kind.filter(|_| location as i32 >= 0) {
            self.gl.state.programs[id].locations[kind].insert(name.into(), location as i32);
        }
        Some(location)
    }

    fn get_error(&mut self, call: LiveCall, entry: Entry) -> u64 {
        self.tally.asked.add(call.command());
        if self.gl.state.device.reports_resets && self.optimize != Optimize::OFF {
            // After a reset any call raises an error, and the program's own may have been withheld.
            self.gl.with_batcher(|_, gl| gl.driver.IsEnabled(BLEND));
        }
        let error = self.forward(call, entry);
        self.has_seen_an_error |= error as u32 != NO_ERROR;
        match error as u32 {
            CONTEXT_LOST => self.lose_context(),
            OUT_OF_MEMORY => {
                self.gl.send_pending();
                self.forget_values();
                self.gl.state.share.objects().buffers.drop_copies();
            }
            _ => {}
        }
        // GL keeps the first error, and drops those that come before it is read.
        match std::mem::take(&mut self.saved_error) {
            NO_ERROR => error,
            saved => saved.into(),
        }
    }

    /// Moves the proxy's own objects and its timer out of a call's way.
    fn make_way(&mut self, call: LiveCall, effect: Effect) {
        match effect {
            Effect::QueryScope(_) if call.args().uint(0) == TIME_ELAPSED => {
                self.timer.abandon_frame(&mut self.gl.driver)
            }
            Effect::Delete(kind) if kind.is_shared() => self.gl.state.share.wait_for_others(),
            Effect::DeleteProgram | Effect::LinkProgram | Effect::ProgramBinary => {
                self.gl.state.share.wait_for_others()
            }
            // Multiview draws fail while a timer runs.
            Effect::Multiview => self.timer.retire(&mut self.gl.driver),
            Effect::List(ListOp::NewList) => self.timer.abandon_frame(&mut self.gl.driver),
            _ => {}
        }
        call.for_each_object(|kind, name| match kind {
            ObjectKind::Query => self.timer.release_name(&mut self.gl.driver, name),
            _ => self.gl.with_batcher(|batcher, gl| batcher.release_name(gl, kind, name)),
        });
    }
}
