//! Judges one write to the table of state: whether it is a repeat, and whether it is certain to succeed.

use super::{Knowledge, State, VertexArray};
use crate::gl::enums::*;
use crate::gl::known::{self, Known, each_field, known_or};
use crate::gl::{
    Api, Args, ArrayPointer, Check, Field, ObjectKind, Owner, Row, Rows, Setter, Since, Slot, Value, Write,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Repeat {
    No,
    /// It repeats what the program last gave, but must reach the driver.
    Counted,
    Droppable,
}

/// What a slot holds once a call has been made.
#[derive(Clone, Copy)]
pub struct Change {
    pub slot: Slot,
    pub value: Value,
    pub knowledge: Knowledge,
    pub repeat: Repeat,
    /// The call is certain to succeed, and does nothing else.
    pub is_proved: bool,
}

#[inline(always)]
fn is_blend_factor(factor: u32) -> bool {
    matches!(factor, ZERO | ONE | SRC_COLOR..=ONE_MINUS_DST_COLOR | CONSTANT_COLOR..=ONE_MINUS_CONSTANT_ALPHA)
}

/// Neither dual-source nor advanced, under which a draw can fail or need a barrier.
pub fn is_plain_blend(factors: Value, equations: Value) -> bool {
    let is_plain =
        |equation: &u32| matches!(*equation, FUNC_ADD | FUNC_SUBTRACT | FUNC_REVERSE_SUBTRACT | MIN | MAX);
    let [source, target, source_alpha, target_alpha] = factors.words();
    [source, source_alpha].into_iter().all(|factor| is_blend_factor(factor) || factor == SRC_ALPHA_SATURATE)
        && is_blend_factor(target)
        && is_blend_factor(target_alpha)
        && equations.words()[..2].iter().all(is_plain)
}

impl State {
    /// Judges a write to the context or a vertex array from the shadow state alone, and changes nothing.
    /// Gives `None` if the slow path must follow it. Unless it `looks_up`, it finds nothing in a hash table.
    #[inline(always)]
    pub fn assess<K: Known>(
        &self,
        setter: &Setter,
        write: &Write,
        args: Args,
        looks_up: bool,
    ) -> Option<Change> {
        let (slot, row, cell) = (write.slot, write.slot.row, self.find(write.slot)?);
        let object = setter.object(row);
        if row.per.starts_with_all() && slot.index > 0 || self.may_refuse_a_repeat(setter, row, args) {
            return None;
        }
        let is_same = match object {
            Some(ObjectKind::Program | ObjectKind::VertexArray) => cell.value.first() == write.value.first(),
            _ => cell.value == write.value,
        };
        let is_provable = setter.is_provable && write.is_exact;
        let mut change = Change {
            slot,
            value: cell.value,
            knowledge: cell.knowledge,
            repeat: Repeat::Droppable,
            is_proved: true,
        };
        // It was proved when it was set, and whatever could undo the proof forgets the slot.
        if is_same && is_provable && cell.knowledge == Knowledge::Set {
            return Some(change);
        }
        let is_repeat = is_same && cell.knowledge.is_from_the_program();
        change.repeat = if is_repeat { Repeat::Counted } else { Repeat::No };
        if !is_repeat && (row.needs_slow_path || row.undoes & self.live_tags != 0) {
            return None;
        }
        let has_checks = setter.is_provable && !setter.checks(row).is_empty();
        if has_checks
            && write.is_exact
            && self.failed_check::<K>(setter, write, looks_up).is_none()
            && let Some(value) = self.stored_value(object, write.value, looks_up)
        {
            // Binding an image-backed texture again is how its new contents are picked up.
            let is_rebound = object == Some(ObjectKind::Texture) && self.shared_storage;
            return Some(Change {
                value,
                knowledge: if is_rebound { Knowledge::Stale } else { Knowledge::Set },
                ..change
            });
        }
        if (!is_repeat || !looks_up) && (has_checks || object.is_some()) {
            return None;
        }
        let knowledge = if is_repeat && write.is_exact { cell.knowledge } else { Knowledge::Claimed };
        Some(Change {
            value: if is_repeat { cell.value } else { write.value },
            knowledge,
            is_proved: false,
            ..change
        })
    }

    #[inline(always)]
    pub fn store(&mut self, setter: &Setter, change: Change) {
        let row = change.slot.row;
        let Some(cell) = self.find_mut(change.slot) else { return };
        (cell.value, cell.knowledge) = (change.value, change.knowledge);
        if row.tag != 0 {
            self.live_tags |= row.tag;
        }
        if setter.possible_row() == Some(Row::ATTRIBUTE_ENABLED) {
            self.enabled_attributes |= change.value.first() << change.slot.index;
        }
        match setter.object(row) {
            Some(ObjectKind::Framebuffer) => self.expect_viewport(),
            Some(ObjectKind::VertexArray) if !self.arrays.is_fresh(VertexArray(change.value.index())) => {
                self.refresh_array(VertexArray(change.value.index()))
            }
            _ => {}
        }
    }

    /// Judges a write to a texture's or another object's row.
    #[inline]
    pub fn parameter_repeat(&self, setter: &Setter, write: &Write) -> Repeat {
        match self.parameter(write.slot).filter(|old| old.value == write.value) {
            None => Repeat::No,
            // What another context has set may not have reached this one yet.
            Some(old)
                if old.knowledge == Knowledge::Set
                    && setter.is_provable
                    && write.is_exact
                    && self.share.is_alone() =>
            {
                Repeat::Droppable
            }
            Some(_) => Repeat::Counted,
        }
    }

    /// Whether even the value that the slot has could be refused.
    #[inline(always)]
    pub(super) fn may_refuse_a_repeat(&self, setter: &Setter, row: Row, args: Args) -> bool {
        match setter.object(row) {
            Some(ObjectKind::Program) => self.modes.capturing_primitives(),
            // With no framebuffer for reading, the draw framebuffer has no target of its own either.
            Some(ObjectKind::Framebuffer) => {
                args.uint(0) != FRAMEBUFFER && !self.device.has_row(Row::READ_FRAMEBUFFER)
            }
            _ => false,
        }
    }

    /// A program's or a vertex array's binding also holds where its state is kept.
    #[inline(always)]
    pub(super) fn stored_value(
        &self,
        object: Option<ObjectKind>,
        value: Value,
        looks_up: bool,
    ) -> Option<Value> {
        let name = value.first();
        match object {
            Some(ObjectKind::Program) if name == 0 => Some(value),
            Some(ObjectKind::Program | ObjectKind::VertexArray) if !looks_up => None,
            Some(ObjectKind::Program) => Some(self.programs.find(name)?.binding(name)),
            Some(ObjectKind::VertexArray) => Some(self.arrays.binding(self.arrays.find(name)?)),
            _ => Some(value),
        }
    }

    /// A check that the write does not pass, with the field that fails it.
    #[inline(always)]
    pub(super) fn failed_check<K: Known>(
        &self,
        setter: &Setter,
        write: &Write,
        looks_up: bool,
    ) -> Option<(Check, u32)> {
        let row = write.slot.row;
        if row.owner == Owner::VertexArray && !self.is_editable(VertexArray(write.slot.owner)) {
            return Some((Check::Source, 0));
        }
        let (checks, kinds, mut failed) = (setter.checks(row), setter.fields(row), None);
        // The rows of such a family are all switches, which need no check. This spares looking that up.
        if matches!(setter.rows, Rows::ByKey(..)) && setter.is_switch() {
            return None;
        }
        each_field!(AT in K => {
            if let (Some(&check), Some(&kind)) = (checks.get(AT), kinds.get(AT))
                && !self.passes::<K, AT>(check, kind, setter, write, looks_up)
            {
                failed = Some((check, write.fields[AT] as u32));
            }
        });
        failed
    }

    #[inline(always)]
    fn passes<K: Known, const AT: usize>(
        &self,
        check: Check,
        kind: Field,
        setter: &Setter,
        write: &Write,
        looks_up: bool,
    ) -> bool {
        let bits = write.fields[AT];
        let (value, device) = (bits as u32, &self.device);
        match known_or!(known::check::<K>(AT), check) {
            Check::Any => true,
            Check::OneOf(values) => values.iter().fold(false, |found, &each| found | (each == value)),
            // The sign is the top bit of a float too.
            Check::NonNegative => value as i32 >= 0,
            Check::Positive => kind.real(bits).is_some_and(|real| real > 0.0),
            Check::Object => {
                value == 0 || self.can_bind(setter.object(write.slot.row), value, write.slot.row, looks_up)
            }
            Check::Source => {
                value != 0 || write.slot.owner == VertexArray::DEFAULT.0 && self.reads_program_memory
            }
            Check::Unit => value < device.texture_units,
            Check::ClientUnit => value < device.coordinate_sets,
            Check::BlendFactor => is_blend_factor(value),
            Check::SourceFactor => is_blend_factor(value) || value == SRC_ALPHA_SATURATE,
            Check::BlendEquation => {
                matches!(value, FUNC_ADD | FUNC_SUBTRACT | FUNC_REVERSE_SUBTRACT)
                    || matches!(value, MIN | MAX) && device.is(Since::both(20, 30))
            }
            Check::LineWidth => {
                let width = f32::from_bits(value);
                width > 0.0 && (width <= 1.0 || device.api != Api::Core)
            }
            Check::MatrixMode => {
                let has_matrix = |unit| unit < device.coordinate_sets;
                matches!(value, MODELVIEW | PROJECTION)
                    || value == TEXTURE && self.get(Row::ACTIVE_TEXTURE.slot()).is_some_and(has_matrix)
            }
            Check::UniformOffset => value.is_multiple_of(device.uniform_buffer_alignment),
            Check::AttributeType => self.is_attribute_type(value, write.fields[6] != 0),
            Check::Stride => value <= ArrayPointer::MAX_STRIDE,
        }
    }

    #[inline(always)]
    fn can_bind(&self, kind: Option<ObjectKind>, name: u32, row: Row, looks_up: bool) -> bool {
        match kind {
            Some(ObjectKind::Texture) => self.share.texture_target(name, looks_up) == Some(row),
            Some(ObjectKind::Buffer) => self.share.can_bind_buffer(name, row.info().gpu_writes, looks_up),
            // Finding where its state is kept shows that it exists.
            Some(ObjectKind::Program | ObjectKind::VertexArray) => true,
            _ if !looks_up => false,
            Some(ObjectKind::Sampler) => self.share.objects().samplers.contains(&name),
            Some(ObjectKind::Renderbuffer) => self.share.objects().renderbuffers.contains(&name),
            Some(ObjectKind::Framebuffer) => self.framebuffers.contains(&name),
            _ => false,
        }
    }

    #[inline(always)]
    fn is_attribute_type(&self, scalar: u32, is_integer: bool) -> bool {
        // A mask, because a `match` would be a second indirect jump in every call.
        let bit = |scalar: u32, valid: bool| u32::from(valid) << (scalar - BYTE);
        let wide = self.device.is(Since::both(20, 30));
        let narrow =
            bit(BYTE, true) | bit(UNSIGNED_BYTE, true) | bit(SHORT, true) | bit(UNSIGNED_SHORT, true);
        let integers = narrow | bit(INT, wide) | bit(UNSIGNED_INT, wide);
        let others = bit(FLOAT, true)
            | bit(HALF_FLOAT, self.device.is(Since::both(30, 30)))
            | bit(FIXED, self.device.is(Since::both(41, 20)));
        let accepted = if is_integer { integers } else { integers | others };
        accepted.checked_shr(scalar.wrapping_sub(BYTE)).is_some_and(|mask| mask & 1 != 0)
    }
}
