//! The path for calls that can be settled from the shadow state alone.
//!
//! Everything here is inlined into entry points whose effect is a constant, so each keeps only its own arm.
//! A call that is sent to the slow path has changed and counted nothing.

use super::tally::buffer_bytes;
use super::{Backend, Pipeline};
use crate::gl::enums::{ARRAY_BUFFER, ELEMENT_ARRAY_BUFFER, GPU_DISJOINT_EXT, NUM_PROGRAM_BINARY_FORMATS};
use crate::gl::known::known_or;
use crate::gl::{
    AnyCommand, BufferOp, BufferRef, DrawForm, Effect, Entry, Known, LiveCall, Owner, Row, Setter, Setters,
    StackOp, UniformSetter, Value, Write,
};
use crate::optimize::{Batcher, Constants};
use crate::state::{Immediate, Knowledge, Repeat, Work, current_matrix};

/// How much a caller wants tried. Each step adds code, and so registers to save, to an entry point.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// Only while nothing is optimised, and only what needs no hash lookup.
    Observing,
    /// Any call that sets a single value.
    SingleValues,
    Everything,
}

/// Which form of the fast path is open.
#[derive(Clone, Copy)]
pub enum FastPath {
    Observing,
    Optimizing,
    /// Between Begin and End, where only the calls that give vertices take it.
    Primitive,
    #[cfg_attr(not(feature = "trace"), allow(dead_code))]
    Recording,
    #[cfg_attr(not(feature = "trace"), allow(dead_code))]
    RecordingPrimitive,
}

impl FastPath {
    pub const COUNT: usize = 5;
}

/// What an entry point is to do with a call.
pub enum Action {
    Forward(Entry),
    /// It is dropped or deferred. Only commands that return nothing are withheld.
    Withhold,
    SlowPath,
}

impl Action {
    /// Keeps the ways out from between the instructions of the usual way through.
    #[inline(always)]
    pub fn declined() -> Self {
        std::hint::cold_path();
        Self::SlowPath
    }
}

/// `None` sends the call to the slow path; otherwise, whether to forward it.
type Forwards = Option<bool>;

impl Pipeline {
    /// `None` while every call must take the slow path. It makes no GL call.
    pub fn fast_path(&self) -> Option<FastPath> {
        let immediate = &self.gl.state.immediate;
        let is_inside = immediate.is_inside_primitive();
        Some(match self.optimize {
            _ if immediate.is_compiling() || self.watch.is_some() => return None,
            #[cfg(feature = "trace")]
            _ if self.recorder.is_some() => {
                if is_inside {
                    FastPath::RecordingPrimitive
                } else {
                    FastPath::Recording
                }
            }
            _ if is_inside => FastPath::Primitive,
            optimize if optimize.cache || optimize.batch => FastPath::Optimizing,
            _ => FastPath::Observing,
        })
    }

    /// `effect` must be the command's.
    #[inline(always)]
    pub fn fast<K: Known>(&mut self, call: LiveCall, effect: Effect, tier: Tier) -> Action {
        let (command, args) = (call.command(), call.args());
        let Some(entry) = self.fast_entries[command.index()] else { return Action::declined() };
        let is_pending = self.has_pending_draws(tier);
        let forwards = match known_or!(K::EFFECT, effect) {
            Effect::Set(setters) => self.set::<K>(setters, call, tier),
            Effect::Uniform(setter) => self.set_uniform(setter, call, tier),
            Effect::Draw(form) => self.draw(form, call, tier),
            Effect::Buffer(op @ (BufferOp::Data | BufferOp::SubData), BufferRef::Bound(_)) if is_pending => {
                self.defer_upload(op, call)
            }
            Effect::Stack(op @ (StackOp::PushMatrix | StackOp::PopMatrix)) if !is_pending => {
                self.move_matrix_stack(op)
            }
            // Its answer may be known, and only the slow path can give one.
            Effect::Lookup if tier == Tier::Observing || self.optimize.cache => None,
            Effect::Lookup => self.gl.state.programs.find(args.uint(0)).map(|_| true),
            Effect::GetState if is_pending => {
                self.gl.journal.leaves_answer(&self.gl.state, args.uint(0)).then_some(true)
            }
            Effect::GetState if !matches!(args.uint(0), GPU_DISJOINT_EXT | NUM_PROGRAM_BINARY_FORMATS) => {
                Some(true)
            }
            Effect::Read | Effect::Neutral | Effect::Vertex if !is_pending => Some(true),
            _ => None,
        };
        let Some(forwards) = forwards else { return Action::declined() };
        self.count_fast(command);
        if forwards {
            Action::Forward(entry)
        } else {
            self.tally.withheld.add(command);
            Action::Withhold
        }
    }

    /// The one copy that is not specialised for a command.
    #[inline(never)]
    pub fn fast_in_full(&mut self, call: LiveCall, effect: Effect) -> Action {
        self.fast::<AnyCommand>(call, effect, Tier::Everything)
    }

    /// Takes a call that gives a vertex, or one of its values, between Begin and End.
    #[inline(always)]
    pub fn fast_vertex<K: Known>(&mut self, call: LiveCall, effect: Effect) -> Action {
        let Some(entry) = self.fast_entries[call.command().index()] else { return Action::declined() };
        if let Effect::Set(setters) = known_or!(K::EFFECT, effect) {
            self.gl.state.follow_vertex_attribute::<K>(call, known_or!(K::SETTER, &setters.all[0]));
        }
        if Immediate::is_vertex(effect, call.args()) {
            self.gl.state.immediate.add_vertex();
        }
        self.count_fast(call.command());
        Action::Forward(entry)
    }

    #[inline(always)]
    fn has_pending_draws(&self, tier: Tier) -> bool {
        tier > Tier::Observing && self.gl.batcher.has_pending_draws()
    }

    #[inline(always)]
    fn withholds(&self, tier: Tier) -> bool {
        tier > Tier::Observing && (self.gl.batcher.has_pending_draws() || self.optimize.cache)
    }

    #[inline(always)]
    fn draw(&mut self, form: DrawForm, call: LiveCall, tier: Tier) -> Forwards {
        let Backend { state, journal, batcher, .. } = &mut self.gl;
        let mut skipped_site = None;
        if tier > Tier::Observing && self.optimize.batch {
            if batcher.has_pending_draws() {
                let work = batcher.join(state, journal, form, call)?;
                self.count_work(work, true);
                return Some(false);
            }
            skipped_site = Some(Batcher::site_of(state, form, call));
            if skipped_site.is_some_and(|site| batcher.is_worth_trying(site)) {
                return None;
            }
        }
        let work = match state.plain_work(form, call) {
            Some(work) => work,
            None if tier == Tier::Observing || state.lacks_draw_inputs(form) => return None,
            None => state.work(form, call),
        };
        if let Some(site) = skipped_site {
            batcher.skip(state, site);
        }
        self.count_work(work, false);
        Some(true)
    }

    #[inline]
    pub(super) fn vertex_buffer(&self, target: u32) -> Option<u32> {
        match target {
            ARRAY_BUFFER => self.gl.state.get(Row::ARRAY_BUFFER.slot()),
            ELEMENT_ARRAY_BUFFER => self.gl.state.get(self.gl.state.buffer_slot(target)?),
            _ => None,
        }
    }

    /// While a batch is open, only the buffer's copy takes an upload.
    #[inline(never)]
    pub(super) fn defer_upload(&mut self, op: BufferOp, call: LiveCall) -> Forwards {
        let name = self.vertex_buffer(call.args().uint(0))?;
        if self.gl.batcher.reads_buffers() || !self.gl.journal.has_room_for_upload() {
            return None;
        }
        let mut objects = self.gl.state.share.objects();
        if !objects.buffers.copy_upload(op, name, call) {
            return None;
        }
        if op == BufferOp::Data {
            objects.inventory.follow_buffer(name, call.args());
        }
        self.gl.journal.keep_upload(op, name, call.args());
        if let Some(bytes) = buffer_bytes(op, call) {
            self.tally.uploads.add(bytes);
            self.tally.withheld_uploads.add(bytes);
        }
        Some(false)
    }

    #[inline(always)]
    pub(super) fn count_work(&mut self, work: Work, is_withheld: bool) {
        self.tally.work += work;
        if is_withheld {
            self.tally.withheld_uploads.bytes += work.bytes;
        }
    }

    fn move_matrix_stack(&mut self, op: StackOp) -> Forwards {
        let matrix = current_matrix(&self.gl.state.used_selectors(false))?;
        self.gl.state.move_matrix_stack(op, matrix);
        Some(true)
    }

    /// Counts a call that repeats the current value, and tells whether to forward it.
    /// While a draw is pending, the driver's state is not the program's, so forwarding would not be a repeat.
    #[inline(always)]
    pub(super) fn drop_repeat(&mut self, tier: Tier) -> bool {
        self.tally.repeats += 1;
        let is_withheld = self.withholds(tier);
        if is_withheld {
            self.tally.withheld_repeats += 1;
        }
        !is_withheld
    }

    #[inline(always)]
    fn set<K: Known>(&mut self, setters: Setters, call: LiveCall, tier: Tier) -> Forwards {
        let (setter, looks_up) = (known_or!(K::SETTER, &setters.all[0]), tier > Tier::Observing);
        let mut write = None;
        if setters.first_stands_alone {
            write = setter.sole_write::<K>(
                call.command(),
                call.args(),
                &call,
                &self.gl.state.used_selectors(looks_up),
            );
        }
        if looks_up && setters.is_per_vertex && self.optimize.batch {
            match write
                .as_ref()
                .and_then(|write| Some((write, Constants::location_of(&self.gl.state, write)?)))
            {
                Some((write, location)) => return self.set_constant(location, write.value),
                None => self.gl.batcher.constants.keep_only(0),
            }
        }
        match write {
            Some(write) if matches!(write.slot.row.owner, Owner::Context | Owner::VertexArray) => {
                self.set_slot::<K>(setter, &write, call, tier)
            }
            Some(write) if looks_up => match self.gl.state.parameter_repeat(setter, &write) {
                Repeat::Droppable => Some(self.drop_repeat(tier)),
                Repeat::Counted if !self.has_pending_draws(tier) => {
                    self.tally.repeats += 1;
                    Some(true)
                }
                _ => None,
            },
            None if tier == Tier::Everything => self.set_slots(setters, call),
            _ => None,
        }
    }

    #[inline(always)]
    fn set_slot<K: Known>(&mut self, setter: &Setter, write: &Write, call: LiveCall, tier: Tier) -> Forwards {
        let change = self.gl.state.assess::<K>(setter, write, call.args(), tier > Tier::Observing)?;
        if change.repeat == Repeat::Droppable {
            return Some(self.drop_repeat(tier));
        }
        let is_deferred = self.has_pending_draws(tier);
        if is_deferred {
            if !change.is_proved
                || !write.slot.row.defers
                || self.gl.state[write.slot].knowledge != Knowledge::Set
            {
                return None;
            }
            self.gl.journal.defer(&mut self.gl.state, write.slot);
        }
        self.tally.repeats += u64::from(change.repeat == Repeat::Counted);
        self.gl.state.store(setter, change);
        Some(!is_deferred)
    }

    /// Takes the value of an attribute with no array, which can wait only if the driver is known to have the last one.
    #[inline(never)]
    fn set_constant(&mut self, location: u32, value: Value) -> Forwards {
        let Backend { state, journal, batcher, .. } = &mut self.gl;
        let slot = Row::CURRENT_ATTRIBUTE.at(location);
        let is_repeat = state[slot].value == value && state[slot].knowledge.is_from_the_program();
        let is_deferred = batcher.has_pending_draws();
        if is_deferred {
            if batcher.constants.undisturbed() & 1 << location == 0 {
                return None;
            }
            if !is_repeat {
                journal.defer(state, slot);
            }
        }
        batcher.constants.note_set(location);
        if !is_repeat {
            (state[slot].value, state[slot].knowledge) = (value, Knowledge::Claimed);
        }
        self.tally.repeats += u64::from(is_repeat);
        self.tally.withheld_repeats += u64::from(is_repeat && is_deferred);
        Some(!is_deferred)
    }

    /// Takes a call that writes several slots, which succeeds or fails as a whole.
    #[inline(never)]
    fn set_slots(&mut self, setters: Setters, call: LiveCall) -> Forwards {
        let (state, changes, mut is_assessed) = (&self.gl.state, &mut self.changes, true);
        changes.clear();
        setters.for_each_write(call.command(), call.args(), &call, &state.selectors(), |write, setter| {
            let is_open = |write: &Write| {
                matches!(write.slot.row.owner, Owner::Context | Owner::VertexArray)
                    && u32::from(write.slot.index) < state.used_indices(write.slot.row)
            };
            match write
                .ok()
                .filter(is_open)
                .and_then(|write| state.assess::<AnyCommand>(setter, &write, call.args(), true))
            {
                Some(change) => changes.push((change, setter)),
                None => is_assessed = false,
            }
        });
        let repeat = changes.iter().map(|(change, _)| change.repeat).min().filter(|_| is_assessed)?;
        let proved = changes.iter().filter(|(change, _)| change.is_proved).count();
        let is_partly_proved = proved > 0 && proved < changes.len();
        if repeat == Repeat::Droppable {
            return Some(self.drop_repeat(Tier::Everything));
        }
        if self.gl.batcher.has_pending_draws() || is_partly_proved {
            return None;
        }
        for &(change, setter) in &self.changes {
            self.gl.state.store(setter, change);
        }
        if repeat == Repeat::Counted {
            self.tally.repeats += 1;
        } else {
            self.count_streamed_range(call);
        }
        Some(true)
    }

    #[inline(always)]
    fn set_uniform(&mut self, setter: UniformSetter, call: LiveCall, tier: Tier) -> Forwards {
        let mut scratch = [0; 16];
        if tier < Tier::Everything && !setter.is_one_plain_value(call.args()) {
            return None;
        }
        let write = self.gl.state.decode_uniform(setter, call, &mut scratch, tier == Tier::Everything)?;
        if write.count == 0 {
            return Some(!self.withholds(tier));
        }
        let is_deferred = self.has_pending_draws(tier);
        let program = &mut self.gl.state.programs[write.program];
        let elements = write.element..write.element + write.count;
        let start = program.elements[write.element].offset as usize * 4;
        let knowledge = program.elements[elements.clone()].iter().map(|element| element.knowledge).min()?;
        let stored: &[u8] = &bytemuck::cast_slice(&program.words)[start..][..write.bytes.len()];
        if knowledge == Knowledge::Set && same_words(stored, write.bytes) {
            return Some(self.drop_repeat(tier));
        }
        if is_deferred {
            if write.count != 1 || knowledge < Knowledge::Learned {
                return None;
            }
            self.gl.journal.keep_uniform(program, write.program, write.element);
        }
        bytemuck::cast_slice_mut(&mut program.words)[start..][..write.bytes.len()]
            .copy_from_slice(write.bytes);
        for element in &mut program.elements[elements] {
            element.knowledge = Knowledge::Set;
        }
        Some(!is_deferred)
    }
}

/// Unlike `==`, this is never a call to `memcmp`, which costs more than comparing a matrix does.
#[inline(always)]
fn same_words(a: &[u8], b: &[u8]) -> bool {
    let words = a.as_chunks().0.iter().zip(b.as_chunks().0);
    words.fold(0, |differences, (a, b)| differences | u32::from_ne_bytes(*a) ^ u32::from_ne_bytes(*b)) == 0
}
