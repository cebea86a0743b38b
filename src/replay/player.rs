//! Plays a trace's events on live contexts.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CStr;
use std::sync::Arc;

use anyhow::Result;

use super::Outline;
use super::arguments::{Refusal, Scratch};
use super::contexts::{Group, LiveContext, Windows};
use super::names::{self, Names};
use super::tape::Tape;
use super::taping::Taping;
use crate::gl::LiveCall;
use crate::gl::enums::*;
use crate::gl::{Args, Category, Command, Effect, Entries, Length, ObjectKind, Pointer};
use crate::intercept::Profiler;
use crate::intercept::{Context, dispatch};
use crate::pipeline::Pipeline;
use crate::record::{array_address, is_import, learn_arrays_before_begin, mapping_of};
use crate::surfaces::GlApi;
use crate::surfaces::Surfaces;
use crate::trace::format::MAX_PARAMETERS;
use crate::trace::{Argument, Call, ContextInfo, Event};

/// What an event turned out to be.
pub enum Step {
    Draw,
    /// The frame has been ended, but not presented.
    Frame {
        number: u64,
        size: [u32; 2],
    },
    Other,
}

pub struct Player {
    /// Steers and reads all the contexts.
    pub profiler: Profiler,
    /// Calls that only make or wait for pixels are counted and optimised as ever, but never reach the driver.
    pub draws_nothing: bool,
    pub(super) described: BTreeMap<u32, ContextInfo>,
    pub(super) contexts: Vec<LiveContext>,
    pub(super) current: Option<usize>,
    pub(super) groups: Vec<Group>,
    pub(super) windows: Windows,
    pub(super) entries: Arc<Entries>,
    /// What the trace needs, and this driver has refused.
    pub(super) needs: BTreeSet<String>,
    pub(super) scratch: Scratch,
    /// Names may have been generated before the trace began.
    starts_mid_run: bool,
    pub(super) refusals: BTreeMap<(String, Refusal), u64>,
    taping: Option<Box<Taping>>,
}

/// Gives `false`, and writes nothing, if the bytes do not fit.
fn write(memory: &mut [u8], offset: u64, bytes: &[u8]) -> bool {
    let room =
        usize::try_from(offset).ok().and_then(|offset| memory.get_mut(offset..)?.get_mut(..bytes.len()));
    let Some(room) = room else { return false };
    room.copy_from_slice(bytes);
    true
}

/// Every method but `new` needs the surfaces that the player was first given, with their context current.
impl Player {
    pub fn new(outline: &Outline) -> Self {
        Self {
            profiler: Profiler::new(),
            draws_nothing: false,
            described: outline.contexts.clone(),
            contexts: Vec::new(),
            windows: Windows::new(outline),
            needs: BTreeSet::new(),
            current: None,
            groups: Vec::new(),
            entries: Arc::new(Entries::new()),
            scratch: Scratch::default(),
            starts_mid_run: outline.first_frame() > 0,
            refusals: BTreeMap::new(),
            taping: None,
        }
    }

    #[inline]
    pub fn play(&mut self, event: Event, surfaces: &mut Surfaces) -> Result<Step> {
        match event {
            Event::Context(id) => {
                self.switch_to(id, surfaces)?;
                if let Some(taping) = &mut self.taping {
                    taping.add_context_switch(id);
                }
            }
            _ if self.current.is_none() => anyhow::bail!("the trace has calls outside any context"),
            Event::Surface(id) => {
                self.use_surface(id, surfaces)?;
                if let Some(taping) = &mut self.taping {
                    taping.add_surface_switch(id);
                }
            }
            // A tape is played again, with the contexts that it was made on.
            Event::ContextEnd if self.taping.is_none() => self.context().has_ended = true,
            // The trace has the image's pixels in its place.
            Event::Call(Call { command: Some(command), .. })
                if command.effect() == Effect::SharedStorage && is_import(command) =>
            {
                self.with_pipeline(|pipeline| pipeline.count_nested(command));
            }
            Event::Call(call) => {
                let made = self.call(&call, surfaces);
                made.unwrap_or_else(|refusal| self.refuse(&call, refusal));
                if made.is_ok() && call.command.is_some_and(|command| command.category() == Category::Draw) {
                    return Ok(Step::Draw);
                }
            }
            Event::FrameEnd { frame, size } => {
                self.with_pipeline(|pipeline| pipeline.set_surface_size(size));
                self.end_frame();
                if let Some(taping) = &mut self.taping {
                    taping.add_frame_end();
                }
                return Ok(Step::Frame { number: frame, size });
            }
            Event::ClientArray { array, offset, bytes } => {
                if let Some(address) =
                    self.with_pipeline(|pipeline| array_address(pipeline.inspect(), array)).flatten()
                    && let Some(room) = self.scratch.room_from(address)
                    && write(room, offset, bytes)
                    && let Some(taping) = &mut self.taping
                {
                    taping.add_write(None, room.as_mut_ptr(), offset, bytes);
                }
            }
            Event::MappedWrite { buffer, offset, bytes } => {
                let buffer = self.shared().get(ObjectKind::Buffer, buffer).unwrap_or(0);
                if let Some(memory) = self.writable_mapping(buffer)
                    // SAFETY: the buffer is mapped for writing, and the memory is used at once.
                    && write(unsafe { &mut *memory }, offset, bytes)
                    && let Some(taping) = &mut self.taping
                {
                    taping.add_write(Some(buffer), memory.cast(), offset, bytes);
                }
            }
            _ => {}
        }
        Ok(Step::Other)
    }

    /// Shows a recording of this replay the event that is about to be played.
    pub fn relay(&mut self, event: &Event) {
        self.with_pipeline(|pipeline| pipeline.relay(event));
    }

    /// Whether it is between Begin and End, or compiling a display list.
    pub fn is_suspended(&self) -> bool {
        self.with_pipeline(|pipeline| pipeline.is_suspended()) == Some(true)
    }

    pub(super) fn end_frame(&mut self) {
        self.with_pipeline(Pipeline::end_frame);
    }

    fn writable_mapping(&mut self, buffer: u32) -> Option<*mut [u8]> {
        let mapped = self.with_pipeline(|pipeline| mapping_of(pipeline.inspect(), buffer))??;
        (mapped.access & MAP_WRITE_BIT != 0).then_some(mapped.memory)
    }

    /// Sends any draws that are held.
    pub fn flush(&mut self) {
        self.with_pipeline(|pipeline| pipeline.flush());
    }

    #[inline]
    pub(super) fn with_pipeline<R>(&self, work: impl FnOnce(&mut Pipeline) -> R) -> Option<R> {
        let mut result = None;
        self.current?;
        // SAFETY: `switch_to` makes the driver's context and the proxy's current together.
        unsafe { Context::with_current(|pipeline| result = Some(work(pipeline))) };
        result
    }

    #[inline]
    pub fn context(&mut self) -> &mut LiveContext {
        &mut self.contexts[self.current.unwrap_or_default()]
    }

    #[inline]
    pub(super) fn shared(&mut self) -> &mut Names {
        let group = self.context().group;
        &mut self.groups[group].names
    }

    #[inline]
    pub(super) fn names(&mut self, kind: ObjectKind) -> &mut Names {
        if names::is_shared(kind) { self.shared() } else { &mut self.context().names }
    }

    /// Gives a name to an object that the trace uses without having made it, where that could have worked.
    #[cold]
    pub(super) fn invent(&mut self, kind: ObjectKind, recorded: u32) -> Option<u32> {
        if !self.starts_mid_run && (self.context().api == GlApi::Core || !names::is_made_by_binding(kind)) {
            return None;
        }
        let generator = names::generator(kind)?;
        // SAFETY: a generator takes a count and an array.
        let live = self.with_pipeline(|pipeline| unsafe { pipeline.generate_name(generator) })??;
        self.names(kind).insert(kind, recorded, live);
        Some(live)
    }

    pub(super) fn load(&self, name: &CStr, surfaces: &Surfaces) -> Pointer {
        let is_for_pixels = |command: &Command| {
            matches!(command.category(), Category::Draw | Category::Clear)
                || matches!(command.effect(), Effect::Vertex | Effect::End)
                || matches!(
                    command.core(),
                    Command::ReadPixels
                        | Command::BlitFramebuffer
                        | Command::TexSubImage2D
                        | Command::DispatchCompute
                )
        };
        let ignored =
            Command::find(name.to_bytes()).filter(|command| self.draws_nothing && is_for_pixels(command));
        ignored.map_or_else(|| surfaces.loader()(name), Command::ignorer)
    }

    /// Loaders answer for any name, and calling what a context does not offer can do anything.
    #[inline]
    fn can_call(&mut self, command: Command, surfaces: &Surfaces) -> bool {
        self.context().callable[command.index()].unwrap_or_else(|| {
            self.entries.set(command, self.load(command.c_name(), surfaces));
            let offered = self.with_pipeline(|pipeline| {
                command.core().aliases().chain([command]).any(|alias| pipeline.device().offers(alias))
            });
            let callable = offered == Some(true) && self.entries.get(command).is_some();
            *self.context().callable[command.index()].insert(callable)
        })
    }

    #[inline]
    fn call(&mut self, call: &Call, surfaces: &Surfaces) -> Result<(), Refusal> {
        let command = call
            .command
            .filter(|&command| self.can_call(command, surfaces))
            .ok_or(Refusal::UnknownFunction)?;
        let words = &mut [0; MAX_PARAMETERS][..command.parameters().len()];
        self.translate(command, call, words)?;
        let effect = command.effect();
        if matches!(effect, Effect::Begin) {
            self.with_pipeline(|pipeline| learn_arrays_before_begin(pipeline.inspect()));
        } else if command.category() == Category::Draw || command.core() == Command::ArrayElement {
            self.check_client_arrays(command, Args(words))?;
        }
        if matches!(effect, Effect::Wait) {
            self.wait_as_recorded(command, call, words);
        }
        if let Some(taping) = &self.taping {
            taping.spare_older_objects(command, words, &mut self.scratch);
        }
        let checks_format =
            matches!(effect, Effect::Image(_) | Effect::Reconfigure) && self.begin_format_check(command);
        // SAFETY: the context is current, and every pointer has been made or checked here.
        let make = || unsafe { dispatch(LiveCall::new(command, words)) };
        let result = if call.synthetic { self.uncounted(make) } else { make() };
        match effect {
            Effect::Set(_) if command.core() == Command::UseProgram => {
                self.context().program = words[0] as u32
            }
            Effect::CompileShader if self.context().is_foreign => self.check_compile(words[0] as u32),
            _ if checks_format => self.end_format_check(command, words),
            Effect::Set(_)
            | Effect::Uniform(_)
            | Effect::Draw(_)
            | Effect::Vertex
            | Effect::Begin
            | Effect::End => {}
            _ => self.learn_names(command, call, words, result),
        }
        if let Some(taping) = &mut self.taping {
            taping.add_call(command, words, result, &mut self.scratch);
        }
        Ok(())
    }

    /// What follows a fence that the program saw signalled relies on it.
    fn wait_as_recorded(&mut self, command: Command, call: &Call, words: &mut [u64]) {
        const PATIENCE_NANOSECONDS: u64 = 10_000_000_000;
        let signalled = match command.core() {
            Command::ClientWaitSync => {
                words[2] = words[2].min(PATIENCE_NANOSECONDS);
                [ALREADY_SIGNALED, CONDITION_SATISFIED]
                    .map(|status| Some(Argument::Value(status.into())))
                    .contains(&call.result())
            }
            Command::GetSynciv => {
                matches!(call.arguments().last(), Some(Argument::Data(data)) if data.starts_with(&SIGNALED.to_le_bytes()))
            }
            _ => false,
        };
        if signalled && words[0] != 0 {
            // SAFETY: the context is current, and the fence is one that it gave.
            self.with_pipeline(|pipeline| unsafe { pipeline.wait_for_fence(words[0], PATIENCE_NANOSECONDS) });
        }
    }

    fn learn_names(&mut self, command: Command, call: &Call, words: &[u64], result: u64) {
        let recorded = if let Some(Argument::Value(value)) = call.result() { value } else { 0 };
        self.learn_location(command, words, [recorded, result].map(|value| value as u32));
        match (command.core(), command.result().1) {
            (_, Some(kind)) if !command.effect().only_reads() => {
                self.names(kind).insert(kind, recorded as u32, result as u32)
            }
            (Command::GetProgramiv, _) if words[1] as u32 == LINK_STATUS => {
                self.check_link(call, words[0] as u32)
            }
            (Command::FenceSync, _) => _ = self.shared().fences.insert(recorded, result),
            (Command::DeleteSync, _) => self.shared().fences.retain(|_, &mut live| live != words[0]),
            _ => {}
        }
        for (at, (parameter, argument)) in command.parameters().iter().zip(call.arguments()).enumerate() {
            let (Some(kind), Some(Length::Times(..)), Argument::Data(data)) =
                (parameter.object, parameter.length, argument)
            else {
                continue;
            };
            for (index, recorded) in
                data.as_chunks().0.iter().map(|&name| u32::from_le_bytes(name)).enumerate()
            {
                if parameter.written && !command.effect().only_reads() {
                    let live = self.scratch.names(at, index + 1)[index];
                    self.names(kind).insert(kind, recorded, live);
                } else if command.name().starts_with("glDelete")
                    && self.scratch.names(at, index + 1).get(index) != Some(&0)
                {
                    self.names(kind).remove(kind, recorded);
                }
            }
        }
    }

    /// A query or a marker that is skipped changes nothing, so it is only counted.
    #[cold]
    fn refuse(&mut self, call: &Call, refusal: Refusal) {
        let is_marker = |command: &Command| {
            matches!(*command, Command::FrameTerminatorGREMEDY | Command::StringMarkerGREMEDY)
        };
        match call.command.filter(|command| command.effect().only_reads() || is_marker(command)) {
            Some(_) if call.synthetic => {}
            Some(command) => _ = self.with_pipeline(|pipeline| pipeline.count_nested(command)),
            // A binary is followed by its source, where the trace has that.
            None if call.command.is_some_and(|command| command.effect() == Effect::ProgramBinary) => {}
            None => *self.refusals.entry((call.name().into(), refusal)).or_default() += 1,
        }
    }

    /// How many calls have been left out that might have changed the picture.
    pub fn skipped_calls(&self) -> u64 {
        self.refusals.values().sum()
    }

    /// What the trace calls the context that is current.
    pub fn context_id(&self) -> Option<u32> {
        Some(self.contexts[self.current?].id)
    }

    /// The trace's name for each object of the current context, by its kind and its name here.
    pub fn recorded_names(&mut self) -> rustc_hash::FxHashMap<(ObjectKind, u32), u32> {
        let mut names: rustc_hash::FxHashMap<_, _> = self.shared().reversed().collect();
        names.extend(self.context().names.reversed());
        names
    }

    /// Puts the calls that follow on a tape, and drops any that was being made. Until it is finished, the deletion of
    /// an older object does nothing.
    pub fn start_tape(&mut self) {
        self.taping =
            Some(Box::new(Taping::new(self.entries.clone(), self.context_id().unwrap_or(u32::MAX))));
    }

    pub fn tape_len(&self) -> usize {
        self.taping.as_ref().map_or(0, |taping| taping.len())
    }

    /// Gives none if the tape would be too large.
    pub fn finish_tape(&mut self, surfaces: &Surfaces) -> Option<Tape> {
        let taping = self.taping.take()?;
        for command in taping.commands() {
            self.can_call(command, surfaces);
        }
        taping.finish(|buffer| Some(self.writable_mapping(buffer)?.cast::<u8>() as u64))
    }

    /// Makes calls that are the recorder's or the replay's own, and so in no count.
    #[inline]
    pub(super) fn uncounted<R>(&mut self, calls: impl FnOnce() -> R) -> R {
        self.with_pipeline(Pipeline::hand_over);
        let result = calls();
        self.with_pipeline(Pipeline::drop_counts);
        result
    }
}
