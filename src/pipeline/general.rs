//! The route for any call: send what is held, forward, and bring the model up to date.

use super::{Phase, Pipeline, Route};
use crate::gl::enums::*;
use crate::gl::{Args, BufferOp, BufferRef, Command, Effect, Entry, ModeSetter, ObjectKind, Scope, Setter};
use crate::state::{Mode, Notice};

impl Pipeline {
    /// Takes one call from the program, and gives its result.
    ///
    /// # Safety
    /// `entry` must be the driver's function for `command`, and the call must be sound in GL's terms.
    pub unsafe fn call(&mut self, command: Command, entry: Entry, args: Args) -> u64 {
        let effect = self.effect_here(command, entry);
        #[cfg(feature = "trace")]
        self.watch_for_other_arrays(command, args);
        // SAFETY: the program is making a GL call, so its context is current.
        unsafe {
            if self.is_suspended() {
                return self.call_suspended(command, entry, effect, args);
            }
            if self.phase != Phase::Tracking {
                self.count(command, args);
                return self.forward(command, entry, args);
            }
            if let Some(result) = self.call_while_holding(command, entry, effect, args) {
                return result;
            }
            self.send_held();
            self.batcher.constants.follow(&self.state.device, command, args);
            self.make_way(command, effect, args);
            self.state.learn_selectors(&mut self.driver, effect, args);
            match self.quick_in_full(command, effect, args) {
                Route::Withheld => 0,
                Route::Forward(_) => self.forward(command, entry, args),
                Route::Slow => {
                    self.count(command, args);
                    let result = self.forward(command, entry, args);
                    self.follow(command, effect, args, result);
                    result
                }
            }
        }
    }

    pub(super) unsafe fn forward(&mut self, command: Command, entry: Entry, args: Args) -> u64 {
        // SAFETY: passed on to the caller.
        *self.forwarded.insert(unsafe { entry.invoke(command, args) })
    }

    /// A command that the context does not offer may fail or work, so nothing can be proved of it.
    #[inline]
    fn effect_here(&mut self, command: Command, entry: Entry) -> Effect {
        let effect = command.effect();
        let offered = match self.offered[command.index()] {
            Some(offered) => offered,
            None if self.phase != Phase::Tracking => return effect,
            None => {
                self.ever_called.insert(command);
                let offered = self.state.device.offers(command);
                // The general route checks whether a name is one of the proxy's own, and keeps labels.
                let checks_names = (command.names_objects() || Self::describes_objects(command))
                    && matches!(effect, Effect::Read | Effect::Neutral);
                self.quick_entries[command.index()] = Some(entry).filter(|_| offered && !checks_names);
                *self.offered[command.index()].insert(offered)
            }
        };
        match effect {
            _ if offered => effect,
            // A wrong guess about these would only lower what is known.
            Effect::Read
            | Effect::GetState
            | Effect::Neutral
            | Effect::Reconfigure
            | Effect::Wait
            | Effect::Vertex => effect,
            Effect::Image(_)
            | Effect::Forget(_)
            | Effect::Mode(_)
            | Effect::Delete(_)
            | Effect::SharedStorage => effect,
            Effect::Feedback { .. }
            | Effect::QueryScope(_)
            | Effect::Buffer(..)
            | Effect::CurrentAttribute => effect,
            Effect::DeleteProgram | Effect::LinkProgram | Effect::ProgramBinary | Effect::ShaderBinary => {
                effect
            }
            _ => Effect::Barrier,
        }
    }

    /// The calls that leave a batch open.
    #[inline]
    unsafe fn call_while_holding(
        &mut self,
        command: Command,
        entry: Entry,
        effect: Effect,
        args: Args,
    ) -> Option<u64> {
        // SAFETY: passed on to the caller.
        unsafe {
            match effect {
                Effect::Draw(form) if self.optimize.batch => {
                    self.tally.asked.add(command);
                    self.tally.work.add_draw(form, args, &self.state.modes);
                    if self.with_batcher(|batcher, link| batcher.hold(link, command, entry, form, args)) {
                        self.tally.withheld.add(command);
                        return Some(0);
                    }
                }
                // What is held cannot have raised an error.
                Effect::GetError => {
                    self.tally.asked.add(command);
                    return Some(self.get_error(command, entry, args));
                }
                Effect::Buffer(op @ (BufferOp::Data | BufferOp::SubData), BufferRef::Bound(_)) => {
                    let target = Some(args.uint(0))
                        .filter(|target| matches!(*target, ARRAY_BUFFER | ELEMENT_ARRAY_BUFFER))?;
                    let (binding, _) = self.state.buffer_slot(target).filter(|&(_, valid)| valid)?;
                    let name = self.state[binding].known()?.first();
                    if self.batcher.is_holding() {
                        // Draws have no copy of what their shaders read from a uniform buffer.
                        let can_wait =
                            !self.batcher.reads_uniform_buffers() && self.deferred.has_room_for_upload();
                        (can_wait && self.state.buffers.can_follow(op, name, args)).then_some(())?;
                        self.count_withheld_upload(command, args);
                        self.state.buffers.follow(op, name, args);
                        self.deferred.keep_upload(op, name, args);

                        return Some(0);
                    }
                    self.count(command, args);
                    self.follow_buffer(op, Some(name), args, true);
                }
                Effect::CurrentAttribute
                    if self.batcher.is_holding()
                        && self.batcher.constants.is_repeat(&self.state.device, command, args) =>
                {
                    self.tally.asked.add(command);
                    self.tally.withheld.add(command);
                    return Some(0);
                }
                Effect::Lookup if self.optimize.cache => return self.look_up(command, entry, args),
                // The first call of each command comes this way, as does one that finds the bell ringing.
                Effect::Set(_)
                | Effect::Uniform(_)
                | Effect::TexParameter
                | Effect::Lookup
                | Effect::GetState => match self.quick_in_full(command, effect, args) {
                    Route::Withheld => return Some(0),
                    Route::Forward(_) => {}
                    Route::Slow => return None,
                },
                _ => return None,
            }
            Some(self.forward(command, entry, args))
        }
    }

    /// Asks the driver for each location once. A linked program's locations last until it is linked again.
    unsafe fn look_up(&mut self, command: Command, entry: Entry, args: Args) -> Option<u64> {
        let program = self.state.programs.find(args.uint(0)).filter(|_| !args.pointer(1).is_null())?;
        let kind = [Command::GetUniformLocation, Command::GetAttribLocation]
            .into_iter()
            .position(|kind| kind == command.core() && !self.state.programs[program].contested);
        // SAFETY: the driver would read this name in the same way.
        let name = unsafe { std::ffi::CStr::from_ptr(args.pointer(1).cast()) };
        self.tally.asked.add(command);
        if let Some(&known) = kind.and_then(|kind| self.state.programs[program].locations[kind].get(name)) {
            self.tally.withheld.add(command);
            return Some(known as u64);
        }
        // SAFETY: passed on to the caller.
        let location = unsafe { self.forward(command, entry, args) };
        // Names that are not found have no limit to their number, so they are not kept.
        if let Some(kind) = kind.filter(|_| location as i32 >= 0) {
            self.state.programs[program].locations[kind].insert(name.into(), location as i32);
        }
        Some(location)
    }

    unsafe fn get_error(&mut self, command: Command, entry: Entry, args: Args) -> u64 {
        // SAFETY: passed on to the caller.
        unsafe {
            if self.state.device.reports_resets && self.optimize != crate::stats::Optimize::OFF {
                // After a reset any call raises an error, and the program's own may have been withheld.
                self.with_batcher(|_, link| link.driver.IsEnabled(BLEND));
            }
            let error = self.forward(command, entry, args);
            match error as u32 {
                CONTEXT_LOST => self.lose_context(),
                OUT_OF_MEMORY => {
                    self.send_held();
                    self.state.forget_values();
                    self.state.buffers.drop_copies();
                }
                _ => {}
            }
            // GL keeps the first error, and drops those that come before it is read.
            Some(std::mem::take(&mut self.saved_error).into()).filter(|&saved| saved != 0).unwrap_or(error)
        }
    }

    /// Moves the proxy's own objects and its timer out of a call's way.
    unsafe fn make_way(&mut self, command: Command, effect: Effect, args: Args) {
        // SAFETY: passed on to the caller.
        unsafe {
            match effect {
                Effect::QueryScope(_) if args.uint(0) == TIME_ELAPSED => {
                    self.timer.abandon_frame(&mut self.driver)
                }
                // Multiview draws fail while a timer runs.
                Effect::Mode(ModeSetter::Multiview) => self.timer.retire(&mut self.driver),
                Effect::Legacy(crate::gl::Legacy::NewList) => self.timer.abandon_frame(&mut self.driver),
                _ => {}
            }
            command.for_each_object(args, |kind, name| match kind {
                ObjectKind::Query => self.timer.vacate(&mut self.driver, name),
                _ => self.with_batcher(|batcher, link| batcher.vacate(link, kind, name)),
            });
        }
    }

    /// Brings the model up to date with a call that has been forwarded.
    unsafe fn follow(&mut self, command: Command, effect: Effect, args: Args, result: u64) {
        let (state, driver) = (&mut self.state, &mut self.driver);
        // SAFETY: passed on to the caller; nothing is held.
        unsafe {
            match effect {
                Effect::Barrier => self.forget_values(),
                Effect::GetState if args.uint(0) == GPU_DISJOINT_EXT => {
                    self.timer.share_disjoint(command, args)
                }
                Effect::ResetStatus if result as u32 != NO_ERROR => self.lose_context(),
                Effect::Wait => {
                    state.expect_rebinds();
                    self.hand_over_unless_presenting();
                }
                Effect::Submit => self.hand_over_unless_presenting(),
                Effect::Set(setter) => state.learn_outcome(driver, setter, args),
                Effect::Uniform(setter) => state.forget_uniform(setter, args),
                Effect::TexParameter => state.set_texture_parameter(args),
                Effect::Forget(scope) => {
                    let mut named = None;
                    command.for_each_object(args, |kind, name| {
                        named = named.or((kind == ObjectKind::VertexArray).then_some(name))
                    });
                    state.forget(scope, named);
                }
                Effect::Mode(setter) => state.modes.apply(setter, args),
                Effect::PatchParameter if args.uint(0) == PATCH_VERTICES && args.int(1) > 0 => {
                    state.modes.patch_vertices = args.uint(1)
                }
                Effect::Legacy(op) => self.follow_legacy(op, args),
                Effect::Buffer(op, which) => {
                    let name = match which {
                        BufferRef::Bound(at) => state.learn_bound_buffer(driver, args.uint(at.into())),
                        BufferRef::Named(at) => Some(args.uint(at.into())),
                    };
                    self.follow_buffer(op, name, args, result != 0);
                }
                Effect::SharedStorage => {
                    state.shared_storage = true;
                    state.expect_rebinds();
                }
                Effect::Delete(kind) => {
                    args.array(1, args.int(0)).for_each(|name| state.delete_object(kind, name))
                }
                Effect::CompileShader => state.note_compile(driver, args.uint(0)),
                Effect::ShaderBinary => state.share.forget_shaders(),
                Effect::LinkProgram => state.note_link(driver, args.uint(0)),
                Effect::DeleteProgram | Effect::ProgramBinary => state.forget_program(args.uint(0)),
                Effect::BlockBinding => self.batcher.note_block_binding(),
                Effect::Feedback { active } => state.modes.set(Mode::TransformFeedback, active),
                Effect::QueryScope(op) => state.modes.query(op, args.uint(0)),
                _ => {}
            }
            self.follow_side_effects(command, effect, args);
            if Self::describes_objects(command) {
                self.add_to_catalog(command, args);
            }
        }
    }

    unsafe fn follow_side_effects(&mut self, command: Command, effect: Effect, args: Args) {
        use Effect::*;
        let edits_images = matches!(
            effect,
            Barrier
                | Reconfigure
                | Image(_)
                | SharedStorage
                | TexParameter
                | Forget(Scope::TextureParameters | Scope::Context)
        );
        if edits_images {
            #[cfg(feature = "trace")]
            // SAFETY: passed on to the caller; nothing is held.
            unsafe {
                self.state.note_texture_storage(&mut self.driver, command, args)
            };
            self.state.share.tell_others(Notice::Images);
        }
        if edits_images || matches!(effect, Delete(_) | Mode(_) | Wait | Set(Setter::BindFramebuffer)) {
            self.batcher.targets.forget_objects();
        }
        // SAFETY: passed on to the caller; nothing is held.
        unsafe {
            // Whatever else is handed a buffer may write it, now or later.
            if matches!(effect, Barrier | Neutral | Reconfigure | Forget(Scope::Buffers)) {
                command.for_each_object(args, |kind, name| {
                    if kind == ObjectKind::Buffer && name != 0 {
                        self.state.make_buffer_volatile(name);
                    }
                });
            }
            if matches!(effect, LinkProgram | DeleteProgram | ProgramBinary) {
                self.with_batcher(|batcher, link| batcher.drop_dead_plans(link));
            }
        }
    }

    /// `name` is `None` for a target whose binding is not tracked.
    #[inline]
    unsafe fn follow_buffer(&mut self, op: BufferOp, name: Option<u32>, args: Args, succeeded: bool) {
        let buffers = &mut self.state.buffers;
        match name {
            // SAFETY: passed on to the caller. The named and bound forms have the same arguments.
            Some(name) if buffers.can_follow(op, name, args) => unsafe { buffers.follow(op, name, args) },
            _ => buffers.note_unfollowed(op, name, succeeded),
        }
        match (op, name) {
            (BufferOp::Data | BufferOp::SubData, Some(name)) => {
                self.state.share.tell_others(Notice::BufferWritten(name))
            }
            (_, Some(name)) => self.state.share.tell_others(Notice::BufferVolatile(name)),
            (_, None) => {}
        }
    }

    pub(super) fn forget_values(&mut self) {
        self.state.forget_values();
        self.batcher.targets.forget();
        self.batcher.constants.keep_only(0);
    }
}
