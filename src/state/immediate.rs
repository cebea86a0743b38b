//! Begin/End and display lists: what is being compiled, and what running a list amounts to.
//!
//! It needs no driver, so the counts and the findings both follow lists with it.

use rustc_hash::FxHashMap;

use super::Work;
use crate::gl::enums::*;
use crate::gl::{Args, Command, Effect, Family, ListOp, Memory, Row, StackOp, primitive_count, scalar_size};

/// GL's least limit on lists that call lists, and Mesa's actual one.
const MAX_NESTING: u32 = 64;
/// Lists that call themselves can ask for more steps than any machine would finish.
const MAX_STEPS: u32 = 1 << 22;
/// GL's least depth of the attribute stack is 16.
const MAX_SAVED_BASES: usize = 128;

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
    PushAttrib(u32),
    PopAttrib,
}

/// The lists that it calls are looked up when it runs, as GL does.
#[derive(Clone, Default)]
struct List {
    steps: Vec<Step>,
    rows: Vec<Row>,
    /// It changes state that has no row.
    sets_anything: bool,
}

/// A share group's.
#[derive(Clone, Default)]
pub struct DisplayLists(FxHashMap<u32, List>);

impl DisplayLists {
    #[cfg(feature = "trace")]
    pub fn names(&self) -> impl Iterator<Item = u32> {
        self.0.keys().copied()
    }

    fn delete(&mut self, first: u32, count: u32) {
        if count as usize > self.0.len() {
            return self.0.retain(|&name, _| name < first || name - first >= count);
        }
        for name in first..first.saturating_add(count) {
            self.0.remove(&name);
        }
    }
}

/// What one call has made GL execute.
#[derive(Default)]
pub struct Executed {
    pub draws: u64,
    pub work: Work,
    /// The rows that display lists have set.
    pub rows: Vec<Row>,
    pub pops_attributes: bool,
    pub sets_anything: bool,
    steps: u32,
}

#[derive(Clone)]
struct Compiling {
    name: u32,
    executes: bool,
    list: List,
}

/// One context's.
#[derive(Clone, Default)]
pub struct Immediate {
    /// The mode, between Begin and End.
    primitive: Option<u32>,
    vertices: i32,
    compiling: Option<Compiling>,
    base: u32,
    /// For each `glPushAttrib`: the list base, if it saved that.
    saved_bases: Vec<Option<u32>>,
}

impl Immediate {
    #[inline(always)]
    pub fn is_active(&self) -> bool {
        self.primitive.is_some() || self.compiling.is_some()
    }

    pub fn is_inside_primitive(&self) -> bool {
        self.primitive.is_some()
    }

    pub fn is_compiling(&self) -> bool {
        self.compiling.is_some()
    }

    /// Whether calls are compiled without being executed.
    pub fn only_compiles(&self) -> bool {
        self.compiling.as_ref().is_some_and(|compiling| !compiling.executes)
    }

    /// Whether [`Self::follow`] needs to see a call that is made outside Begin/End and outside a list.
    #[inline]
    pub fn concerns(command: Command, effect: Effect) -> bool {
        matches!(
            effect,
            Effect::Begin | Effect::List(_) | Effect::Stack(StackOp::PushAttrib | StackOp::PopAttrib)
        ) || command == Command::ListBase
    }

    /// Whether a call that is made between Begin and End gives a vertex.
    #[inline(always)]
    pub fn is_vertex(effect: Effect, args: Args) -> bool {
        match effect {
            Effect::Set(setters) => {
                setters.all[0].possible_row() == Some(Row::CURRENT_ATTRIBUTE) && args.uint(0) == 0
            }
            _ => matches!(effect, Effect::Vertex),
        }
    }

    /// After finding that `glBegin` has failed.
    pub fn cancel_primitive(&mut self) {
        self.primitive = None;
    }

    /// Counts a vertex, while no list is being compiled.
    #[inline(always)]
    pub fn add_vertex(&mut self) {
        self.vertices = self.vertices.wrapping_add(1);
    }

    /// Compiles a call, executes it, or both. `lists` is needed only for a call whose effect is on lists, and `work`
    /// only for a draw.
    pub fn follow(
        &mut self,
        (command, args): (Command, Args),
        memory: &(impl Memory + ?Sized),
        lists: Option<&mut DisplayLists>,
        work: Work,
        patch_vertices: u32,
    ) -> Executed {
        let mut no_lists = DisplayLists::default();
        let (lists, effect) = (lists.unwrap_or(&mut no_lists), command.effect());
        let mut executed = Executed::default();
        self.note_state(effect, args);
        let step = match effect {
            Effect::Begin => Step::Begin(args.uint(0)),
            Effect::End => Step::End,
            Effect::Draw(_) => {
                // A list copies its vertices as it is compiled, and reads the program's memory no more.
                executed.work.bytes = work.bytes;
                Step::Draw(Work { bytes: 0, ..work })
            }
            Effect::Stack(StackOp::PushAttrib) => Step::PushAttrib(args.uint(0)),
            Effect::Stack(StackOp::PopAttrib) => Step::PopAttrib,
            Effect::List(ListOp::CallList) => Step::Call(args.uint(0)),
            Effect::List(ListOp::CallLists) => {
                for offset in list_offsets(args, memory) {
                    self.take(Step::CallOffset(offset), lists, patch_vertices, &mut executed);
                }
                return executed;
            }
            Effect::List(op) => {
                self.edit_lists(op, args, lists);
                return executed;
            }
            _ if command == Command::ListBase => Step::Base(args.uint(0)),
            _ if Self::is_vertex(effect, args) => Step::Vertices(1),
            _ => return executed,
        };
        self.take(step, lists, patch_vertices, &mut executed);
        executed
    }

    fn edit_lists(&mut self, op: ListOp, args: Args, lists: &mut DisplayLists) {
        match op {
            ListOp::NewList
                if !self.is_active()
                    && args.uint(0) != 0
                    && matches!(args.uint(1), COMPILE | COMPILE_AND_EXECUTE) =>
            {
                self.compiling = Some(Compiling {
                    name: args.uint(0),
                    executes: args.uint(1) != COMPILE,
                    list: List::default(),
                });
            }
            ListOp::EndList => lists.0.extend(self.compiling.take().map(|done| (done.name, done.list))),
            ListOp::DeleteLists => lists.delete(args.uint(0), args.int(1).max(0) as u32),
            _ => {}
        }
    }

    /// Notes what the list that is being compiled will set.
    fn note_state(&mut self, effect: Effect, args: Args) {
        let Some(Compiling { list, .. }) = &mut self.compiling else { return };
        let mut add = |row: Row| {
            // Client state is set at once, and is not compiled. Drivers differ on the other bindings.
            let is_compiled = row.info().client_bits == 0 && row.owner != crate::gl::Owner::VertexArray;
            if is_compiled && !list.rows.contains(&row) {
                list.rows.push(row);
            }
        };
        match effect {
            Effect::Set(setters) => setters.possible_rows(args).for_each(add),
            Effect::Stack(StackOp::PopMatrix) => Family::MATRIX.rows.iter().for_each(|&row| add(row)),
            Effect::Barrier | Effect::Uniform(_) | Effect::WideUniform { .. } | Effect::Subroutines => {
                list.sets_anything = true
            }
            _ => {}
        }
    }

    fn take(&mut self, step: Step, lists: &DisplayLists, patch_vertices: u32, executed: &mut Executed) {
        if let Some(compiling) = &mut self.compiling {
            match (compiling.list.steps.last_mut(), step) {
                (Some(Step::Vertices(so_far)), Step::Vertices(more)) => *so_far = so_far.saturating_add(more),
                _ => compiling.list.steps.push(step),
            }
            if !compiling.executes {
                return;
            }
        }
        self.run(step, 0, lists, patch_vertices, executed);
    }

    fn run(
        &mut self,
        step: Step,
        depth: u32,
        lists: &DisplayLists,
        patch_vertices: u32,
        executed: &mut Executed,
    ) {
        let called = match step {
            Step::Call(name) => name,
            Step::CallOffset(offset) => self.base.wrapping_add(offset),
            _ => return self.run_plain(step, patch_vertices, executed),
        };
        let Some(list) = lists.0.get(&called) else {
            // Something that the proxy does not see may have made it.
            executed.sets_anything = true;
            return;
        };
        executed.sets_anything |= list.sets_anything;
        for &row in &list.rows {
            if !executed.rows.contains(&row) {
                executed.rows.push(row);
            }
        }
        for &step in list.steps.iter().filter(|_| depth < MAX_NESTING) {
            executed.steps += 1;
            if executed.steps > MAX_STEPS {
                executed.sets_anything = true;
                return;
            }
            self.run(step, depth + 1, lists, patch_vertices, executed);
        }
    }

    fn run_plain(&mut self, step: Step, patch_vertices: u32, executed: &mut Executed) {
        match step {
            Step::Begin(mode) => {
                executed.draws += 1;
                if self.primitive.is_none() {
                    (self.primitive, self.vertices) = (Some(mode), 0);
                }
            }
            Step::Vertices(more) => self.vertices = self.vertices.saturating_add(more),
            Step::End => {
                let primitives = self
                    .primitive
                    .take()
                    .map_or(0, |mode| primitive_count(mode, self.vertices, patch_vertices));
                executed.work += Work { primitives, ..Work::default() };
            }
            Step::Draw(work) => {
                executed.draws += 1;
                executed.work += work;
            }
            Step::Base(base) => self.base = base,
            Step::PushAttrib(mask) if self.saved_bases.len() < MAX_SAVED_BASES => {
                self.saved_bases.push((mask & LIST_BIT != 0).then_some(self.base));
            }
            Step::PopAttrib => {
                executed.pops_attributes = true;
                self.base = self.saved_bases.pop().flatten().unwrap_or(self.base);
            }
            _ => {}
        }
    }
}

/// The entries of `glCallLists`.
fn list_offsets(args: Args, memory: &(impl Memory + ?Sized)) -> impl Iterator<Item = u32> {
    let (count, kind) = (args.int(0).max(0) as usize, args.uint(1));
    let size = list_entry_size(kind);
    // SAFETY: the call reads `count` entries of its type.
    let bytes = size.and_then(|size| unsafe { memory.bytes(2, count * size) }).unwrap_or_default();
    bytes.chunks(size.unwrap_or(1)).map(move |entry| match (kind, entry) {
        (BYTE, &[byte]) => byte as i8 as u32,
        (SHORT, &[a, b]) => i16::from_ne_bytes([a, b]) as u32,
        (UNSIGNED_SHORT, &[a, b]) => u16::from_ne_bytes([a, b]).into(),
        (INT | UNSIGNED_INT, &[a, b, c, d]) => u32::from_ne_bytes([a, b, c, d]),
        (FLOAT, &[a, b, c, d]) => f32::from_ne_bytes([a, b, c, d]) as i32 as u32,
        _ => entry.iter().fold(0, |joined, &byte| joined << 8 | u32::from(byte)),
    })
}

/// The bytes in one entry of `glCallLists`.
pub fn list_entry_size(kind: u32) -> Option<usize> {
    match kind {
        BYTE..=FLOAT => scalar_size(kind),
        // GL_2_BYTES, GL_3_BYTES and GL_4_BYTES, whose names cannot be constants here.
        0x1407..=0x1409 => Some(kind as usize - 0x1405),
        _ => None,
    }
}
