//! The last call that set each piece of state, and what has changed since the last draw.
//!
//! It decodes calls with the table of state, as the shadow state does. But it takes every call at its word, so it
//! needs no driver.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::catalog::Subject;
use super::ledger::Cause;
use super::{Sample, Seen, Setting};
use crate::gl::{
    AnyCommand, BufferRef, Category, Command, Effect, Family, ObjectKind, Owner, Per, Role, Row, Scalar,
    Selectors, Setter, Setters, Shape, Slot, StackOp, TRACKED_ATTRIBUTES, UniformSetter, Value,
};
use crate::state::{Knowledge, MatrixStacks, State, current_matrix};
use crate::stats::BreakReason;

/// Deeper than any driver's attribute stacks.
const MAX_SAVED_GROUPS: usize = 128;

#[derive(Clone, Copy)]
pub struct Entry {
    pub value: Value,
    /// Where the call that last changed it is in its trace.
    pub call: u64,
    pub function: Option<Command>,
    breaks: Option<BreakReason>,
    sample: Option<Sample>,
    /// [`Tracker::epoch`] when it was set, or 0 once it has been used.
    epoch: u64,
    is_changed: bool,
}

/// A setting whose value differs from the last draw's.
pub struct Change {
    pub setting: Setting,
    pub reason: BreakReason,
    pub value: Value,
    /// The earlier value, if it is known.
    pub before: Option<Value>,
    pub cause: Cause,
}

/// What a call that sets state amounts to.
#[derive(Default)]
pub struct Sets {
    pub subject: Option<Subject>,
    /// The earlier call whose value nothing has used, if it overwrites one.
    pub overwrites: Option<Cause>,
}

/// The bits that a `glPushAttrib` or `glPushClientAttrib` gave, and the values that they cover.
type SavedGroup = (u32, Vec<(Slot, Value)>);

#[derive(Default)]
pub struct Tracker {
    entries: FxHashMap<Setting, Entry>,
    /// The settings that each object has an entry for, and those of the context.
    by_owner: FxHashMap<Option<(ObjectKind, u32)>, Vec<Setting>>,
    /// What has been set since the last draw, with the value that it had then.
    changed: Vec<(Setting, Option<Value>)>,
    /// Goes up with each call that may read any state.
    epoch: u64,
    /// Where the next call is in its trace.
    pub position: u64,
    texture_targets: FxHashMap<u32, Row>,
    /// By program and location: the values of uniforms that may be samplers.
    sampler_units: FxHashMap<u32, FxHashMap<i32, u32>>,
    /// By vertex array: a bit for each enabled attribute.
    enabled_attributes: FxHashMap<u32, u32>,
    matrix_stacks: MatrixStacks<Value>,
    /// The server's, then the client's.
    attribute_stacks: [Vec<SavedGroup>; 2],
    writes: Vec<(Slot, Value, &'static Setter)>,
}

impl Entry {
    fn cause(&self, setting: Setting) -> Cause {
        Cause { function: self.function, subject: setting.subject(self.value.first()), sample: self.sample }
    }
}

fn default_value(row: Row) -> Value {
    let info = row.info();
    let Some(default) = info.default.filter(|fields| fields.len() <= 7) else { return Value::default() };
    Value::pack::<AnyCommand>(info.fields, &std::array::from_fn(|at| default.get(at).copied().unwrap_or(0))).0
}

impl Selectors for Tracker {
    #[inline]
    fn selected(&self, slot: Slot) -> Option<u32> {
        Some(self.last_value(slot).first())
    }

    fn vertex_array(&self, name: Option<u32>) -> Option<u32> {
        name.or_else(|| self.selected(Row::VERTEX_ARRAY.slot()))
    }

    /// Another context may have made it, and most textures have two dimensions.
    fn texture_target(&self, name: u32) -> Option<Row> {
        Some(self.texture_targets.get(&name).copied().unwrap_or(Row::TEXTURE_2D))
    }

    #[inline]
    fn last_value(&self, slot: Slot) -> Value {
        self.entries.get(&Setting::State(slot)).map_or_else(|| default_value(slot.row), |entry| entry.value)
    }

    fn indices(&self, row: Row) -> u16 {
        row.per.capacity()
    }
}

impl Tracker {
    /// One that knows what the shadow state does.
    pub(super) fn starting_from(state: &State) -> Self {
        let mut tracker = Self::default();
        let arrays = state.arrays.iter().chain([(0, crate::state::VertexArray::DEFAULT)]);
        let arrays: Vec<_> = arrays.map(|(name, array)| (name, array.0)).collect();
        for (row, count) in state.used_rows() {
            let owners = match row.owner {
                Owner::Context => &[(0, 0)][..],
                Owner::VertexArray => &arrays,
                _ => continue,
            };
            let is_binding = matches!(row.info().object, Some(ObjectKind::Program | ObjectKind::VertexArray));
            for (&(name, kept_at), index) in
                owners.iter().flat_map(|owner| (0..count).map(move |index| (owner, index)))
            {
                let cell = state[row.at(index).of(kept_at)];
                if cell.knowledge >= Knowledge::Claimed {
                    let value = if is_binding { Value::one(cell.value.first()) } else { cell.value };
                    tracker.store(
                        Setting::State(row.at(index).of(name)),
                        Entry::unused(value, row.info().breaks),
                    );
                }
            }
        }
        let objects = state.share.objects();
        tracker
            .texture_targets
            .extend(objects.textures.iter().map(|(&name, texture)| (name, texture.target)));
        for program in state.programs.iter() {
            let samplers = program.uniforms.iter().filter(|uniform| uniform.is_sampler());
            let elements: Vec<_> =
                samplers.flat_map(|uniform| &program.elements[uniform.elements.clone()]).collect();
            if elements.iter().all(|element| element.knowledge >= Knowledge::Learned) {
                let units =
                    elements.iter().map(|element| (element.location, program.words[element.offset as usize]));
                tracker.sampler_units.insert(program.name, units.collect());
            }
        }
        tracker
    }

    /// Takes any call that GL executes.
    #[inline]
    pub fn follow(&mut self, call: &Seen) -> Sets {
        let command = call.command;
        match (command.effect(), command.role()) {
            (Effect::Set(setters), _) => return self.set_rows(setters, call),
            (Effect::Uniform(setter), _) => return self.set_uniform(setter, call),
            (Effect::Stack(op), _) => self.move_stack(op, call),
            (_, Role::Sets) => return self.set_other(call),
            (_, Role::ErrorCheck | Role::Lookup | Role::PushGroup | Role::PopGroup) => {
                return Sets::default();
            }
            (_, Role::Link) => self.remove_object(ObjectKind::Program, call.args.uint(0)),
            (_, Role::Deletes) => {
                for (kind, name) in command
                    .object_kind()
                    .into_iter()
                    .flat_map(|kind| call.names().map(move |name| (kind, name)))
                {
                    self.delete_object(kind, name, call);
                }
            }
            (Effect::CreateTextures, _) => {
                let target = Family::TEXTURE.row(call.args.uint(0));
                self.texture_targets.extend(call.names().filter_map(|name| Some((name, target?))));
            }
            _ => {}
        }
        self.use_all();
        Sets::default()
    }

    #[inline]
    fn set_rows(&mut self, setters: Setters, call: &Seen) -> Sets {
        let mut writes = std::mem::take(&mut self.writes);
        setters.for_each_write(call.command, call.args, call.memory, self, |write, setter| {
            writes.extend(write.ok().map(|write| (write.slot, write.value, setter)));
        });
        let (mut sets, is_alone) = (Sets::default(), writes.len() == 1);
        if writes.is_empty() {
            sets = self.set_other(call);
        }
        for (slot, value, setter) in writes.drain(..) {
            let row = slot.row;
            // The others may be read by a later setter, or do more than store a value.
            let only_stores = is_alone
                && setter.is_provable
                && !setter.checks(row).is_empty()
                && matches!(row.owner, Owner::Context | Owner::VertexArray)
                && (row.undoes == 0 || row == Row::ATTRIBUTE_POINTER)
                && row.info().object != Some(ObjectKind::Framebuffer);
            if only_stores {
                self.use_selectors(row, setter);
            } else {
                self.use_all();
            }
            sets = self.set(Setting::State(slot), value, row.info().breaks, only_stores, call);
        }
        self.writes = writes;
        sets
    }

    /// Marks what decided where a call goes as used.
    #[inline]
    fn use_selectors(&mut self, row: Row, setter: &Setter) {
        let array = (row.owner == Owner::VertexArray).then_some(Row::VERTEX_ARRAY);
        let buffer = setter.reads_array_buffer().then_some(Row::ARRAY_BUFFER);
        for selector in
            [row.per.selector().filter(|_| !setter.gives_an_index()), array, buffer].into_iter().flatten()
        {
            self.use_slot(selector.slot());
        }
    }

    /// Gives its first field.
    #[inline]
    fn use_slot(&mut self, slot: Slot) -> u32 {
        let Some(entry) = self.entries.get_mut(&Setting::State(slot)) else { return 0 };
        entry.epoch = 0;
        entry.value.first()
    }

    #[inline]
    fn set_uniform(&mut self, setter: UniformSetter, call: &Seen) -> Sets {
        let (args, first) = (call.args, usize::from(setter.named));
        let program = if setter.named { args.uint(0) } else { self.use_slot(Row::PROGRAM.slot()) };
        let location = args.int(first);
        if setter.shape == Shape::vector(Scalar::Int, 1) {
            let given = (!setter.by_pointer).then(|| args.uint(first + 1));
            let values =
                given.into_iter().chain(call.data.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)));
            self.sampler_units
                .entry(program)
                .or_default()
                .extend((0..).map(|at| location.wrapping_add(at)).zip(values));
        }
        let hash = match setter.by_pointer {
            false => FxBuildHasher.hash_one(&args.0[first + 1..]),
            // A value that is not known differs from every other.
            true if call.data.is_empty() => !self.position ^ self.epoch.rotate_left(32),
            true => FxBuildHasher.hash_one(call.data),
        };
        let breaks = (location != -1).then_some(BreakReason::Uniform);
        let only_stores = location != -1 && setter.is_one_plain_value(args);
        self.set(Setting::Uniform { program, location }, Value::digest(hash), breaks, only_stores, call)
    }

    fn set_other(&mut self, call: &Seen) -> Sets {
        let breaks = match call.command.category() {
            Category::Uniform => BreakReason::Uniform,
            Category::TextureBind => BreakReason::Texture,
            Category::BufferBind => BreakReason::Layout,
            Category::ProgramBind => BreakReason::Program,
            _ if call.command.effect() == Effect::InterleavedArrays => BreakReason::Layout,
            _ => BreakReason::State,
        };
        self.use_all();
        let value = Value::digest(FxBuildHasher.hash_one((call.args.0, call.data)));
        self.set(Setting::Other(call.command.core()), value, Some(breaks), false, call)
    }

    #[inline]
    fn set(
        &mut self,
        setting: Setting,
        value: Value,
        breaks: Option<BreakReason>,
        only_stores: bool,
        call: &Seen,
    ) -> Sets {
        let subject = Some(setting.subject(value.first()));
        if call.redundant && self.entries.contains_key(&setting) {
            return Sets { subject, overwrites: None };
        }
        let epoch = if only_stores && !call.synthetic && !call.redundant { self.epoch + 1 } else { 0 };
        let is_changed = breaks.is_some() && !call.redundant;
        let function = Some(call.command);
        let old = self.store(
            setting,
            Entry { value, call: self.position, function, breaks, sample: call.sample, epoch, is_changed },
        );
        let unused = old.filter(|old| epoch != 0 && old.epoch == epoch);
        Sets { subject, overwrites: unused.map(|old| old.cause(setting)) }
    }

    /// Gives the entry that it replaces.
    #[inline]
    fn store(&mut self, setting: Setting, new: Entry) -> Option<Entry> {
        let old = match self.entries.get_mut(&setting) {
            Some(entry) => Some(std::mem::replace(
                entry,
                Entry { is_changed: new.is_changed || entry.is_changed, ..new },
            )),
            None => {
                self.by_owner.entry(setting.owner()).or_default().push(setting);
                self.entries.insert(setting, new)
            }
        };
        if new.is_changed && old.is_none_or(|old| !old.is_changed) {
            self.changed.push((setting, old.map(|old| old.value)));
        }
        if let Setting::State(slot) = setting {
            self.index_slot(slot, new);
        }
        old
    }

    /// Keeps up what follows from a slot's new value.
    #[inline]
    fn index_slot(&mut self, slot: Slot, new: Entry) {
        let (row, first) = (slot.row, new.value.first());
        if row == Row::ATTRIBUTE_ENABLED {
            let enabled = self.enabled_attributes.entry(slot.owner).or_default();
            *enabled = *enabled & !(1 << slot.index) | first << slot.index;
        } else if row != Row::TEXTURE_2D
            && row.per == Per::Unit
            && Family::TEXTURE.rows.contains(&row)
            && first != 0
        {
            self.texture_targets.insert(first, row);
        } else if row.per.starts_with_all()
            && slot.index == 0
            && self.entries.contains_key(&Setting::State(row.at(1)))
        {
            for index in 1..row.per.capacity().into() {
                self.store(Setting::State(row.at(index)), Entry { epoch: 0, ..new });
            }
        } else if row.per.starts_with_all()
            && slot.index > 1
            && !self.entries.contains_key(&Setting::State(row.at(1)))
        {
            // The first index having an entry is the sign that any has.
            self.store(Setting::State(row.at(1)), Entry::unused(self.last_value(row.slot()), new.breaks));
        }
    }

    fn restore(&mut self, slot: Slot, value: Value, call: &Seen) {
        if self.last_value(slot) != value {
            self.set(Setting::State(slot), value, slot.row.info().breaks, false, call);
        }
    }

    fn move_stack(&mut self, op: StackOp, call: &Seen) {
        let is_client = matches!(op, StackOp::PushClientAttrib | StackOp::PopClientAttrib);
        match (op, current_matrix(self)) {
            (StackOp::PushMatrix, Some(matrix)) => self.matrix_stacks.push(matrix, self.last_value(matrix)),
            (StackOp::PopMatrix, Some(matrix)) => {
                let value = self
                    .matrix_stacks
                    .pop(matrix)
                    .unwrap_or(Value::digest(!self.last_value(matrix).0.rotate_left(7)));
                self.restore(matrix, value, call);
            }
            (StackOp::PushMatrix | StackOp::PopMatrix, None) => {}
            (StackOp::PushAttrib | StackOp::PushClientAttrib, _) => {
                let bits = call.args.uint(0);
                let values = self
                    .slots_saved_by(bits, is_client)
                    .into_iter()
                    .map(|slot| (slot, self.last_value(slot)))
                    .collect();
                let stack = &mut self.attribute_stacks[usize::from(is_client)];
                if stack.len() < MAX_SAVED_GROUPS {
                    stack.push((bits, values));
                }
            }
            (StackOp::PopAttrib | StackOp::PopClientAttrib, _) => {
                let Some((bits, values)) = self.attribute_stacks[usize::from(is_client)].pop() else {
                    return;
                };
                let values: FxHashMap<_, _> = values.into_iter().collect();
                let mut slots = self.slots_saved_by(bits, is_client);
                // The value for all indices goes first, as it overwrites the others.
                slots.sort_by_key(|slot| slot.index);
                for slot in slots {
                    let all = values.get(&slot.row.slot()).filter(|_| slot.row.per.starts_with_all());
                    self.restore(
                        slot,
                        values.get(&slot).or(all).copied().unwrap_or(default_value(slot.row)),
                        call,
                    );
                }
            }
        }
    }

    /// The slots that have been set, of the context and of the bound vertex array, that these bits cover.
    fn slots_saved_by(&self, bits: u32, is_client: bool) -> Vec<Slot> {
        let owners = [None, self.vertex_array(None).map(|name| (ObjectKind::VertexArray, name))];
        let settings = owners.iter().filter_map(|owner| self.by_owner.get(owner)).flatten();
        let is_covered =
            |row: Row| bits & if is_client { row.info().client_bits } else { row.info().attribute_bits } != 0;
        settings
            .filter_map(|setting| {
                if let Setting::State(slot) = *setting { is_covered(slot.row).then_some(slot) } else { None }
            })
            .collect()
    }

    fn remove_object(&mut self, kind: ObjectKind, name: u32) {
        for setting in self.by_owner.remove(&Some((kind, name))).unwrap_or_default() {
            self.entries.remove(&setting);
        }
        match kind {
            ObjectKind::Program => _ = self.sampler_units.remove(&name),
            ObjectKind::Texture => _ = self.texture_targets.remove(&name),
            ObjectKind::VertexArray => _ = self.enabled_attributes.remove(&name),
            _ => {}
        }
    }

    fn delete_object(&mut self, kind: ObjectKind, name: u32, call: &Seen) {
        self.remove_object(kind, name);
        // Deleting the bound framebuffer or vertex array binds the default one.
        for row in [Row::DRAW_FRAMEBUFFER, Row::READ_FRAMEBUFFER, Row::VERTEX_ARRAY] {
            if row.info().object == Some(kind) && self.selected(row.slot()) == Some(name) {
                self.restore(row.slot(), Value::default(), call);
            }
        }
    }

    pub fn use_all(&mut self) {
        self.epoch += 1;
    }

    /// A program that sets no integer uniform may give its samplers their units in its source.
    fn samples(&self, unit: u32) -> bool {
        let units = self.sampler_units.get(&self.first(Row::PROGRAM.slot()));
        unit == 0 || units.is_none_or(|units| units.values().any(|&sampled| sampled == unit))
    }

    /// Whether a draw made now reads a setting.
    fn applies(&self, setting: Setting) -> bool {
        match (setting, setting.owner()) {
            (_, Some((ObjectKind::Program, name))) => name == self.first(Row::PROGRAM.slot()),
            (_, Some((ObjectKind::VertexArray, name))) => name == self.first(Row::VERTEX_ARRAY.slot()),
            (_, Some((ObjectKind::Framebuffer, name))) => name == self.first(Row::DRAW_FRAMEBUFFER.slot()),
            (_, Some((ObjectKind::Texture, name))) => {
                (0..4).any(|unit| self.first(Row::TEXTURE_2D.at(unit)) == name)
            }
            (Setting::State(slot), None) if slot.row.per == Per::Unit => self.samples(slot.index.into()),
            _ => true,
        }
    }

    /// Visits what a draw made now has that the last one did not.
    #[inline]
    pub(super) fn take_changes(&mut self, mut visit: impl FnMut(Change)) {
        let mut changed = std::mem::take(&mut self.changed);
        for (setting, before) in changed.drain(..) {
            let applies = self.applies(setting);
            let Some(entry) = self.entries.get_mut(&setting) else { continue };
            entry.is_changed = false;
            if let Some(reason) = entry.breaks.filter(|_| applies && before != Some(entry.value)) {
                visit(Change { setting, reason, value: entry.value, before, cause: entry.cause(setting) });
            }
        }
        self.changed = changed;
    }

    /// What a draw made now depends on, in order.
    pub fn drawing_state(&self) -> Vec<(Setting, Entry)> {
        let read =
            self.entries.iter().filter(|&(&setting, entry)| entry.breaks.is_some() && self.applies(setting));
        let mut state: Vec<_> = read.map(|(&setting, &entry)| (setting, entry)).collect();
        state.sort_by_key(|&(setting, _)| setting.order());
        state
    }

    /// The first field of a slot. For a binding, that is the object's name.
    #[inline]
    pub fn first(&self, slot: Slot) -> u32 {
        self.last_value(slot).first()
    }

    /// The value that one draw buffer or viewport has in a row.
    pub fn indexed_value(&self, row: Row, index: u32) -> Value {
        let own = self.entries.get(&Setting::State(row.at(index + 1)));
        own.map_or_else(|| self.last_value(row.slot()), |entry| entry.value)
    }

    /// The active unit's texture for a target.
    pub(super) fn texture(&self, target: u32) -> Option<u32> {
        let unit = self.first(Row::ACTIVE_TEXTURE.slot());
        Some(self.first(Family::TEXTURE.row(target)?.at(unit)))
    }

    pub(super) fn buffer(&self, which: BufferRef, call: &Seen) -> Option<u32> {
        match which {
            BufferRef::Named(at) => Some(call.args.uint(at.into())),
            BufferRef::Bound(at) => {
                let row = Family::BUFFER.row(call.args.uint(at.into()))?;
                let owner =
                    if row.owner == Owner::VertexArray { self.first(Row::VERTEX_ARRAY.slot()) } else { 0 };
                Some(self.first(row.slot().of(owner)))
            }
        }
    }

    /// The buffers that a draw made now reads. It may give 0.
    pub(super) fn drawn_buffers(&self) -> impl Iterator<Item = u32> {
        let array = self.first(Row::VERTEX_ARRAY.slot());
        let enabled = self.enabled_attributes.get(&array).copied().unwrap_or(0);
        let attributes = (0..TRACKED_ATTRIBUTES).filter(move |index| enabled & 1 << index != 0);
        let slots =
            attributes.map(|index| Row::ATTRIBUTE_POINTER.at(index)).chain([Row::ELEMENT_BUFFER.slot()]);
        let blocks =
            (0..).map_while(|index| self.entries.get(&Setting::State(Row::UNIFORM_BINDING.at(index))));
        slots.map(move |slot| self.first(slot.of(array))).chain(blocks.map(|entry| entry.value.first()))
    }
}

impl Entry {
    /// For a value that no call which was seen has set.
    fn unused(value: Value, breaks: Option<BreakReason>) -> Self {
        Self { value, call: 0, function: None, breaks, sample: None, epoch: 0, is_changed: false }
    }
}
