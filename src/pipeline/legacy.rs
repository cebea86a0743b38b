//! Begin/End and display lists. Inside either, calls are counted and forwarded, and the driver is asked nothing.

use rustc_hash::FxHashMap;

use super::Pipeline;
use super::tally::Work;
use crate::gl::enums::*;
use crate::gl::{self, Args, Category, Command, Effect, Entry, Setter, primitive_count};
use crate::state::{Mode, Notice};

/// GL's least limit on lists that call lists, and Mesa's actual one.
const MAX_NESTING: u32 = 64;

/// What running a display list does. Lists that it calls are looked up when it runs, as GL does.
#[derive(Clone, Default)]
struct List {
    steps: Vec<Step>,
    sets_state: bool,
}

#[derive(Clone, Copy)]
enum Step {
    Begin(u32),
    Vertices(i32),
    End,
    Draw(Work),
    Call(u32),
    /// Relative to the list base.
    CallOffset(u32),
    Base(u32),
}

struct Compiling {
    name: u32,
    executes: bool,
    list: List,
}

#[derive(Default)]
pub struct Legacy {
    /// The mode and the vertices so far, between Begin and End.
    primitive: Option<(u32, i32)>,
    compiling: Option<Compiling>,
    lists: FxHashMap<u32, List>,
    base: u32,
    /// A call that the model could not follow may have taken effect.
    unfollowed: Option<Unfollowed>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unfollowed {
    Values,
    Objects,
}

impl Legacy {
    #[inline(always)]
    pub fn is_active(&self) -> bool {
        self.primitive.is_some() || self.compiling.is_some()
    }

    #[cfg(feature = "trace")]
    pub fn is_inside_primitive(&self) -> bool {
        self.primitive.is_some()
    }

    /// Each display list, with the draws that it would make now.
    pub fn draws_by_list(&self) -> impl Iterator<Item = (u32, u64)> {
        self.lists.keys().map(|&name| (name, self.draws_in(name, 0)))
    }

    fn draws_in(&self, name: u32, depth: u32) -> u64 {
        let steps =
            self.lists.get(&name).filter(|_| depth < MAX_NESTING).into_iter().flat_map(|list| &list.steps);
        let draws = |step: &Step| match *step {
            Step::Begin(_) | Step::Draw(_) => 1,
            Step::Call(inner) if inner != name => self.draws_in(inner, depth + 1),
            _ => 0,
        };
        steps.map(draws).sum()
    }

    fn note(&mut self, unfollowed: Unfollowed) {
        self.unfollowed = self.unfollowed.max(Some(unfollowed));
    }
}

impl Pipeline {
    /// # Safety
    /// As for [`Pipeline::call`].
    pub(super) unsafe fn call_suspended(
        &mut self,
        command: Command,
        entry: Entry,
        effect: Effect,
        args: Args,
    ) -> u64 {
        // SAFETY: passed on to the caller.
        unsafe {
            match effect {
                Effect::Draw(form) => {
                    let mut work = Work::default();
                    work.add_draw(form, args, &self.state.modes);
                    self.tally.asked.add(command);
                    self.tally.listed_draws -= 1;
                    self.step(Step::Draw(work));
                }
                _ => self.count(command, args),
            }
            let result = self.forward(command, entry, args);
            match effect {
                Effect::Vertex => self.step(Step::Vertices(1)),
                Effect::CurrentAttribute if args.uint(0) == 0 => self.step(Step::Vertices(1)),
                Effect::Legacy(op) => self.follow_legacy(op, args),
                Effect::CurrentAttribute
                | Effect::Neutral
                | Effect::Submit
                | Effect::Wait
                | Effect::Draw(_) => {}
                _ if effect.only_reads() => {}
                _ => self.note_unfollowed(command, effect, args),
            }
            result
        }
    }

    /// The call may have been compiled, executed or both. Even between Begin and End it takes effect if Begin failed.
    unsafe fn note_unfollowed(&mut self, command: Command, effect: Effect, args: Args) {
        let modes = &mut self.state.modes;
        match effect {
            Effect::Set(Setter::Enable) => modes.switch(args.uint(0), true),
            Effect::Mode(setter) => modes.suspect(setter, args),
            Effect::Feedback { .. } | Effect::QueryScope(_) => {
                modes.set(Mode::Unfollowed, true);
                if self.legacy.compiling.is_some() {
                    // SAFETY: no timer runs while a list is compiled, so nothing is called.
                    unsafe { self.timer.retire(&mut self.driver) };
                }
            }
            Effect::Buffer(..) => modes.set(Mode::Unfollowed, true),
            _ => {}
        }
        let keeps_objects =
            matches!(effect, Effect::Set(_) | Effect::Uniform(_) | Effect::TexParameter | Effect::Forget(_))
                || matches!(
                    effect,
                    Effect::Mode(_) | Effect::Image(_) | Effect::Reconfigure | Effect::Barrier
                );
        let binds_buffer = command.category() == Category::BufferBind
            && args.uint(0) != ARRAY_BUFFER
            && args.uint(0) != ELEMENT_ARRAY_BUFFER;
        if binds_buffer {
            self.state.modes.set(Mode::Unfollowed, true);
        }
        self.legacy.note(if keeps_objects { Unfollowed::Values } else { Unfollowed::Objects });
        self.legacy.compiling.iter_mut().for_each(|compiling| compiling.list.sets_state = true);
    }

    /// # Safety
    /// `args` must be those of the call, which has just been forwarded.
    pub(super) unsafe fn follow_legacy(&mut self, op: gl::Legacy, args: Args) {
        let legacy = &mut self.legacy;
        match op {
            gl::Legacy::Begin => {
                // Counted as a draw already, by its category.
                self.tally.listed_draws -= 1;
                self.step(Step::Begin(args.uint(0)));
            }
            gl::Legacy::End => self.step(Step::End),
            gl::Legacy::CallList => self.step(Step::Call(args.uint(0))),
            // SAFETY: passed on to the caller.
            gl::Legacy::CallLists => unsafe { list_offsets(args) }
                .into_iter()
                .for_each(|offset| self.step(Step::CallOffset(offset))),
            gl::Legacy::ListBase => self.step(Step::Base(args.uint(0))),
            gl::Legacy::NewList
                if legacy.compiling.is_none()
                    && args.uint(0) != 0
                    && matches!(args.uint(1), COMPILE | COMPILE_AND_EXECUTE) =>
            {
                legacy.compiling = Some(Compiling {
                    name: args.uint(0),
                    executes: args.uint(1) != COMPILE,
                    list: List::default(),
                });
            }
            gl::Legacy::NewList => {}
            gl::Legacy::EndList => {
                legacy.lists.extend(legacy.compiling.take().map(|done| (done.name, done.list)))
            }
            gl::Legacy::DeleteLists if args.int(1) == 1 => _ = legacy.lists.remove(&args.uint(0)),
            gl::Legacy::DeleteLists => {
                legacy.lists.retain(|name, _| name.wrapping_sub(args.uint(0)) >= args.int(1).max(0) as u32)
            }
        }
        if !self.is_suspended() {
            match self.legacy.unfollowed.take() {
                Some(Unfollowed::Values) => self.forget_values(),
                Some(Unfollowed::Objects) => {
                    self.state.share.tell_others(Notice::Everything);
                    self.state.share.mailbox.post(Notice::Everything);
                }
                None => {}
            }
        }
    }

    /// Compiles a step, runs it, or both.
    #[inline]
    fn step(&mut self, step: Step) {
        if let Some(compiling) = &mut self.legacy.compiling {
            match (compiling.list.steps.last_mut(), step) {
                (Some(Step::Vertices(so_far)), Step::Vertices(more)) => *so_far = so_far.saturating_add(more),
                _ => compiling.list.steps.push(step),
            }
            if !compiling.executes {
                return;
            }
        }
        self.run(step, 0);
    }

    #[inline]
    fn run(&mut self, step: Step, depth: u32) {
        let legacy = &mut self.legacy;
        match step {
            Step::Begin(mode) => {
                self.tally.listed_draws += 1;
                legacy.primitive.get_or_insert((mode, 0));
            }
            Step::Vertices(more) => {
                legacy.primitive.iter_mut().for_each(|(_, so_far)| *so_far = so_far.saturating_add(more))
            }
            Step::End => {
                let primitives = legacy
                    .primitive
                    .take()
                    .map_or(0, |(mode, count)| primitive_count(mode, count, self.state.modes.patch_vertices));
                self.tally.work.add(Work { primitives, unsized_draws: 0 });
            }
            Step::Draw(work) => {
                self.tally.listed_draws += 1;
                self.tally.work.add(work);
            }
            Step::Base(base) => legacy.base = base,
            Step::Call(name) => self.run_list(name, depth),
            Step::CallOffset(offset) => self.run_list(self.legacy.base.wrapping_add(offset), depth),
        }
    }

    fn run_list(&mut self, name: u32, depth: u32) {
        let list = self.legacy.lists.get(&name);
        // Another context may have compiled it.
        if list.is_none_or(|list| list.sets_state) || !self.state.share.is_alone() {
            self.legacy.note(Unfollowed::Values);
        }
        let mut at = 0;
        while let Some(&step) =
            self.legacy.lists.get(&name).and_then(|list| list.steps.get(at)).filter(|_| depth < MAX_NESTING)
        {
            self.run(step, depth + 1);
            at += 1;
        }
    }
}

/// The entries of `glCallLists`.
unsafe fn list_offsets(args: Args) -> Vec<u32> {
    let count = args.int(0);
    let joined = |bytes: &[u8]| bytes.iter().fold(0, |joined, &byte| joined << 8 | u32::from(byte));
    // SAFETY: the call reads `count` entries of its type.
    unsafe {
        match args.uint(1) {
            BYTE => args.array::<i8>(2, count).map(|entry| entry as u32).collect(),
            UNSIGNED_BYTE => args.array::<u8>(2, count).map(u32::from).collect(),
            SHORT => args.array::<i16>(2, count).map(|entry| entry as u32).collect(),
            UNSIGNED_SHORT => args.array::<u16>(2, count).map(u32::from).collect(),
            INT | UNSIGNED_INT => args.array(2, count).collect(),
            FLOAT => args.array::<f32>(2, count).map(|entry| entry as i32 as u32).collect(),
            // GL_2_BYTES, GL_3_BYTES and GL_4_BYTES, whose names cannot be constants here.
            0x1407 => args.array::<[u8; 2]>(2, count).map(|entry| joined(&entry)).collect(),
            0x1408 => args.array::<[u8; 3]>(2, count).map(|entry| joined(&entry)).collect(),
            0x1409 => args.array::<[u8; 4]>(2, count).map(|entry| joined(&entry)).collect(),
            _ => Vec::new(),
        }
    }
}
