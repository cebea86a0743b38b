//! Plays a trace's events on live contexts.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Arc;

use anyhow::{Context as _, Result};

use super::Outline;
use super::arguments::{Refusal, Scratch};
use super::names::{self, Names};
use super::tape::Tape;
use super::taping::Taping;
use crate::gl::LiveCall;
use crate::gl::enums::*;
use crate::gl::{Args, COMMAND_COUNT, Category, Command, Effect, Entries, Length, ObjectKind, Pointer};
use crate::intercept::Profiler;
use crate::intercept::{Context, dispatch};
use crate::pipeline::Pipeline;
use crate::record::mapping_of;
use crate::state::ARRAY_COUNT;
use crate::state::ShareGroup;
use crate::surfaces::GlApi;
use crate::surfaces::Surfaces;
use crate::trace::format::MAX_PARAMETERS;
use crate::trace::{Argument, Call, ContextInfo, Event};

pub struct LiveContext {
    /// Its number among the surface's contexts.
    number: usize,
    /// What the trace calls it.
    id: u32,
    proxy: Arc<Context>,
    pub api: GlApi,
    group: usize,
    names: Names,
    /// This driver's name for the program in use.
    pub program: u32,
    /// Where each client array's pointer is within its room.
    pub array_starts: [usize; ARRAY_COUNT as usize],
    /// Whether it has each command, once that has been looked up.
    callable: Vec<Option<bool>>,
}

struct Group {
    recorded: u32,
    /// The first context's number among the surface's.
    first: usize,
    proxy: Arc<ShareGroup>,
    names: Names,
}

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
    described: BTreeMap<u32, ContextInfo>,
    contexts: Vec<LiveContext>,
    by_id: BTreeMap<u32, usize>,
    current: Option<usize>,
    groups: Vec<Group>,
    entries: Arc<Entries>,
    pub(super) scratch: Scratch,
    /// Names may have been generated before the trace began.
    starts_mid_run: bool,
    refusals: BTreeMap<(String, Refusal), u64>,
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
            by_id: BTreeMap::new(),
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
            Event::Call(call) => {
                let made = self.call(&call, surfaces);
                made.unwrap_or_else(|refusal| self.refuse(&call, refusal));
                if made.is_ok() && call.command.is_some_and(|command| command.category() == Category::Draw) {
                    return Ok(Step::Draw);
                }
            }
            Event::FrameEnd { frame, size } => {
                self.end_frame();
                if let Some(taping) = &mut self.taping {
                    taping.add_frame_end();
                }
                return Ok(Step::Frame { number: frame, size });
            }
            Event::ClientArray { array, offset, bytes } => {
                if let Some(start) = self.context().array_starts.get(array as usize).copied()
                    && let Some(room) = self.scratch.array(array)
                    && write(&mut room[start..], offset, bytes)
                    && let Some(taping) = &mut self.taping
                {
                    taping.add_write(None, room[start..].as_mut_ptr(), offset, bytes);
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

    pub(super) fn switch_to(&mut self, id: u32, surfaces: &mut Surfaces) -> Result<()> {
        self.with_pipeline(Pipeline::leave_thread);
        if !self.by_id.contains_key(&id) {
            let described =
                self.described.get(&id).context("the trace uses a context that it does not describe")?;
            let (api, group) = (
                Outline::api_of(described)?,
                self.groups.iter().position(|group| group.recorded == described.share_group),
            );
            let share = group.map(|group| self.groups[group].first);
            let number = if api == GlApi::Gles && described.version < 20 {
                surfaces.add_gles1_context(share)
            } else {
                surfaces.add_context(api, share)
            };
            let number = number.with_context(|| {
                format!(
                    "cannot make a context like the trace's ({})",
                    described.device.version.escape_debug()
                )
            })?;
            self.entries.load_own(|name| self.load(name, surfaces));
            self.groups.extend(group.is_none().then(|| Group {
                recorded: described.share_group,
                first: number,
                proxy: Arc::default(),
                names: Names::default(),
            }));
            let group = group.unwrap_or(self.groups.len() - 1);
            let proxy = Context::new(
                self.entries.clone(),
                self.groups[group].proxy.clone(),
                self.profiler.exchange(),
            );
            let (names, array_starts, callable) =
                (Names::default(), [0; ARRAY_COUNT as usize], vec![None; COMMAND_COUNT]);
            self.by_id.insert(id, self.contexts.len());
            self.contexts.push(LiveContext {
                number,
                id,
                proxy,
                api,
                group,
                names,
                program: 0,
                array_starts,
                callable,
            });
        }
        self.current = Some(self.by_id[&id]);
        self.resume(surfaces)
    }

    /// Makes the player's context current again, after another player's was.
    pub fn resume(&mut self, surfaces: &mut Surfaces) -> Result<()> {
        if let Some(context) = self.current.map(|at| &self.contexts[at]) {
            surfaces.switch_to(context.number)?;
            // SAFETY: it was just made current.
            unsafe { context.proxy.enter(|pipeline| pipeline.identify()) };
        }
        Ok(())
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
        (self.starts_mid_run || self.context().api != GlApi::Core && names::is_made_by_binding(kind))
            .then_some(())?;
        let generator = names::generator(kind)?;
        // SAFETY: a generator takes a count and an array.
        let live = self.with_pipeline(|pipeline| unsafe { pipeline.generate_name(generator) })??;
        self.names(kind).insert(kind, recorded, live);
        Some(live)
    }

    fn load(&self, name: &CStr, surfaces: &Surfaces) -> Pointer {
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
        if command.category() == Category::Draw || matches!(effect, Effect::Vertex) {
            self.check_client_arrays(command, Args(words))?;
        }
        if matches!(effect, Effect::Wait) {
            self.wait_as_recorded(command, call, words);
        }
        if let Some(taping) = &self.taping {
            taping.spare_older_objects(command, words, &mut self.scratch);
        }
        // SAFETY: the context is current, and every pointer has been made or checked here.
        let make = || unsafe { dispatch(LiveCall::new(command, words)) };
        let result = if call.synthetic { self.uncounted(make) } else { make() };
        match effect {
            Effect::Set(_) if command.core() == Command::UseProgram => {
                self.context().program = words[0] as u32
            }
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
        match (command.core(), command.result().1) {
            (_, Some(kind)) => self.names(kind).insert(kind, recorded as u32, result as u32),
            (Command::GetUniformLocation, _) if recorded as i32 >= 0 => {
                _ = self.shared().locations.insert((words[0] as u32, recorded as i32), result as i32)
            }
            (Command::GetUniformBlockIndex, _) => {
                _ = self.shared().blocks.insert((words[0] as u32, recorded as u32), result as u32)
            }
            (Command::LinkProgram | Command::DeleteProgram, _)
                if self.context().program != words[0] as u32 =>
            {
                self.shared().locations.retain(|&(program, _), _| program != words[0] as u32);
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

    /// A query that is skipped changes nothing, so it is only counted.
    #[cold]
    fn refuse(&mut self, call: &Call, refusal: Refusal) {
        match call.command.filter(|command| command.effect().only_reads()) {
            Some(_) if call.synthetic => {}
            Some(command) => _ = self.with_pipeline(|pipeline| pipeline.count_nested(command)),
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

    /// Says on standard error which calls were not made.
    pub fn warn_of_refusals(&self) {
        for ((name, refusal), count) in self.refusals.iter().take(20) {
            crate::warn(format!("skipped {count} {name} calls: {}", refusal.reason()));
        }
    }
}
