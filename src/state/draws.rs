//! What a draw amounts to: its primitives, and the bytes that it takes straight from the program's memory.

use super::{Buffers, Cell, Knowledge, State, VertexArray};
use crate::gl::enums::*;
use crate::gl::{
    Api, ArrayPointer, AttributeFormat, DrawCall, DrawForm, Driver, IndexSource, LiveCall, Mode, Row, Slot,
    primitive_count,
};

/// Arrays are numbered: attributes from 0, then [`FIXED_ARRAYS`], with texture coordinates last, by set.
pub const FIRST_FIXED: u32 = 32;
const FIRST_COORDINATES: u32 = FIRST_FIXED + FIXED_ARRAYS.len() as u32 - 1;
#[cfg(feature = "trace")]
pub const ARRAY_COUNT: u32 = FIRST_COORDINATES + Row::TEXTURE_COORD_POINTER.per.capacity() as u32;

/// Whether each is enabled, and its pointer. Traces store this order.
const FIXED_ARRAYS: [(Row, Row); 8] = [
    (Row::VERTEX_ENABLED, Row::VERTEX_POINTER),
    (Row::NORMAL_ENABLED, Row::NORMAL_POINTER),
    (Row::COLOR_ENABLED, Row::COLOR_POINTER),
    (Row::SECONDARY_COLOR_ENABLED, Row::SECONDARY_COLOR_POINTER),
    (Row::FOG_COORD_ENABLED, Row::FOG_COORD_POINTER),
    (Row::INDEX_ENABLED, Row::INDEX_POINTER),
    (Row::EDGE_FLAG_ENABLED, Row::EDGE_FLAG_POINTER),
    (Row::TEXTURE_COORD_ENABLED, Row::TEXTURE_COORD_POINTER),
];

/// The slots, without their owner, that say whether the array of this number is enabled and where it points.
pub fn array_rows(number: u32) -> [Slot; 2] {
    let (enabled, pointer) = match number.min(FIRST_COORDINATES).checked_sub(FIRST_FIXED) {
        None => return [Row::ATTRIBUTE_ENABLED.at(number), Row::ATTRIBUTE_POINTER.at(number)],
        Some(at) => FIXED_ARRAYS[at as usize],
    };
    [enabled, pointer].map(|row| row.at(number.saturating_sub(FIRST_COORDINATES)))
}

#[derive(Clone, Copy)]
pub struct EnabledArray {
    #[cfg_attr(not(feature = "trace"), allow(dead_code))]
    pub number: u32,
    pub pointer: ArrayPointer,
    pub divisor: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Work {
    pub primitives: u64,
    /// Draws whose primitives only the GPU knows.
    pub unsized_draws: u64,
    /// Vertices and indices that are read from client arrays and persistent mappings.
    pub bytes: u64,
}

impl std::ops::AddAssign for Work {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.primitives = self.primitives.saturating_add(other.primitives);
        self.unsized_draws += other.unsized_draws;
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

/// Visits indices of 1, 2 or 4 bytes. Each size has a loop of its own, which the compiler can vectorise.
#[inline(always)]
fn fold_indices<T>(bytes: &[u8], size: usize, start: T, step: impl Fn(T, u32) -> T) -> T {
    match size {
        1 => bytes.iter().fold(start, |so_far, &index| step(so_far, index.into())),
        2 => bytes
            .as_chunks()
            .0
            .iter()
            .fold(start, |so_far, &index| step(so_far, u16::from_ne_bytes(index).into())),
        _ => bytes.as_chunks().0.iter().fold(start, |so_far, &index| step(so_far, u32::from_ne_bytes(index))),
    }
}

/// The lowest and highest index, without restart markers, unless there are none.
pub fn index_bounds(bytes: &[u8], size: usize, marker: Option<u32>) -> Option<(u32, u32)> {
    let widen = |(low, high): (u32, u32), index: u32| (low.min(index), high.max(index));
    let (low, high) = match marker {
        None => fold_indices(bytes, size, (u32::MAX, 0), widen),
        Some(marker) => fold_indices(bytes, size, (u32::MAX, 0), |bounds, index| {
            if index == marker { bounds } else { widen(bounds, index) }
        }),
    };
    (low <= high).then_some((low, high))
}

impl State {
    /// What a draw amounts to, unless that takes looking at its arrays or its indices.
    #[inline(always)]
    pub fn plain_work(&self, form: DrawForm, call: LiveCall) -> Option<Work> {
        let is_indexed =
            matches!(form, DrawForm::Direct(at) | DrawForm::Multi(at) if at.index_type.is_some());
        if self.reads_program_memory {
            return None;
        }
        if is_indexed && (self.modes.may_restart() || self[self.last_array().elements()].value.first() == 0) {
            return None;
        }
        let mut work = Work::default();
        let is_sized = form.for_each(call.args(), &call, |draw| {
            work.primitives = work.primitives.saturating_add(draw.primitives(self.patch_vertices()))
        });
        work.unsized_draws = (!is_sized).into();
        Some(work)
    }

    /// The vertex array that was bound last, even if that is no longer certain.
    #[inline(always)]
    fn last_array(&self) -> VertexArray {
        VertexArray(self[Row::VERTEX_ARRAY.slot()].value.index())
    }

    /// Whether [`Self::work`] lacks something that [`Self::learn_draw_inputs`] can ask for.
    #[inline]
    pub fn lacks_draw_inputs(&self, form: DrawForm) -> bool {
        let is_indexed =
            matches!(form, DrawForm::Direct(at) | DrawForm::Multi(at) if at.index_type.is_some());
        let is_unknown = |slot: Slot| matches!(self[slot].knowledge, Knowledge::Unknown | Knowledge::Claimed);
        let array = self.last_array();
        self.arrays_are_stale && self.reads_program_memory
            || is_indexed
                && (is_unknown(Row::VERTEX_ARRAY.slot())
                    || is_unknown(array.elements()) && self.is_editable(array))
            || is_indexed
                && self.modes.may_restart()
                && self.restart_marker(4).is_none()
                && !self.modes.may_be(Mode::NvRestart)
    }

    pub fn learn_draw_inputs(&mut self, driver: &mut Driver) {
        self.arrays_are_stale = false;
        if self.modes.may_restart() {
            for row in [Row::FIXED_RESTART, Row::CUSTOM_RESTART, Row::NV_RESTART, Row::RESTART_INDEX] {
                self.learn(driver, row.slot());
            }
        }
        let Some(array) = self.learn_vertex_array(driver) else { return };
        self.learn(driver, array.elements());
        for number in self.used_array_numbers() {
            self.learn_array(driver, array, number);
        }
    }

    /// The numbers of the arrays that the program may have enabled.
    pub fn used_array_numbers(&self) -> impl Iterator<Item = u32> + use<> {
        let fixed = FIXED_ARRAYS.map(|(enabled, _)| self.used_indices(enabled));
        let fixed = (FIRST_FIXED..).zip(fixed).flat_map(|(first, count)| first..first + count);
        (0..self.used_indices(Row::ATTRIBUTE_ENABLED)).chain(fixed)
    }

    /// The same for the fixed-function arrays, as a bit for each number.
    #[inline]
    pub fn used_fixed_arrays(&self) -> u64 {
        let used = (FIRST_FIXED..).zip(FIXED_ARRAYS.map(|(enabled, _)| self.used_indices(enabled)));
        used.fold(0, |set, (first, count)| set | ((1 << count) - 1) << first)
    }

    /// Learns whether an array of the bound vertex array is enabled, and if so, how it is laid out.
    pub fn learn_array(&mut self, driver: &mut Driver, array: VertexArray, number: u32) {
        let [enabled, pointer] = array_rows(number).map(|slot| slot.of(array.0));
        // The shadow state follows the driver for a moment, so that it asks about the right set.
        let mut selected = None;
        let is_known = self.get(enabled).is_some_and(|on| on == 0 || self.get(pointer).is_some());
        if let Some((selector, set)) = enabled.selection().filter(|_| !is_known) {
            selected = self.learn(driver, selector.slot()).filter(|now| now.first() != set);
            if selected.is_some() {
                driver.ClientActiveTexture(TEXTURE0 + set);
                self[selector.slot()].value = crate::gl::Value::one(set);
            }
        }
        if self.learn(driver, enabled).is_some_and(|on| on.first() != 0) {
            self.learn(driver, pointer);
            if number < FIRST_FIXED {
                self.learn(driver, array.divisor(number));
            }
        }
        if let Some(before) = selected {
            driver.ClientActiveTexture(TEXTURE0 + before.first());
            self[Row::CLIENT_ACTIVE_TEXTURE.slot()].value = before;
        }
    }

    /// Visits the enabled arrays, by their last values. Tells whether all of those are certain.
    /// `attributes` has a bit for each attribute to look at.
    #[inline(always)]
    pub fn for_each_enabled_array(&self, mut attributes: u32, mut visit: impl FnMut(EnabledArray)) -> bool {
        let array = self.last_array();
        let mut least = self[Row::VERTEX_ARRAY.slot()].knowledge;
        let mut read = |cell: &Cell| {
            least = least.min(cell.knowledge);
            cell.value
        };
        while attributes != 0 {
            let number = attributes.trailing_zeros();
            attributes &= attributes - 1;
            if read(&self[array.enabled(number)]).first() != 0 {
                let pointer = ArrayPointer::unpack(read(&self[array.pointer(number)]));
                visit(EnabledArray { number, pointer, divisor: read(&self[array.divisor(number)]).first() });
            }
        }
        if self.device.api == Api::Compatibility {
            for (first, (enabled, pointer)) in (FIRST_FIXED..).zip(FIXED_ARRAYS) {
                for set in 0..self.used_indices(enabled) {
                    if read(&self[enabled.at(set).of(array.0)]).first() != 0 {
                        let pointer = ArrayPointer::unpack(read(&self[pointer.at(set).of(array.0)]));
                        visit(EnabledArray { number: first + set, pointer, divisor: 0 });
                    }
                }
            }
        }
        least >= Knowledge::Learned && !self.has_untracked_attributes
    }

    /// The index that restarts a primitive, if one does. The outer `None` means that this is not known.
    pub fn restart_marker(&self, index_size: usize) -> Option<Option<u32>> {
        let is_on = |mode, row: Row| Some(self.modes.may_be(mode) && self.get(row.slot())? != 0);
        if is_on(Mode::FixedRestart, Row::FIXED_RESTART)? {
            return Some(Some(u32::MAX >> (32 - 8 * index_size)));
        }
        if is_on(Mode::CustomRestart, Row::CUSTOM_RESTART)? || self.modes.may_be(Mode::NvRestart) {
            return self.get(Row::RESTART_INDEX.slot()).map(Some);
        }
        Some(None)
    }

    /// What any draw amounts to, as far as that can be told with no call to the driver.
    #[inline(never)]
    pub fn work(&self, form: DrawForm, call: LiveCall) -> Work {
        let needs_buffers = self.has_streams || self[self.last_array().elements()].value.first() != 0;
        let objects = needs_buffers.then(|| self.share.objects());
        let buffers = objects.as_ref().map(|objects| &objects.buffers);
        let mut work = Work::default();
        let is_sized = form.for_each(
            call.args(),
            &call,
            #[inline(always)]
            |draw| work += self.work_of(draw, form, buffers),
        );
        if !is_sized {
            work.unsized_draws += 1;
        }
        work
    }

    #[inline(always)]
    fn work_of(&self, draw: DrawCall, form: DrawForm, buffers: Option<&Buffers>) -> Work {
        let mut work = Work { primitives: draw.primitives(self.patch_vertices()), ..Work::default() };
        if work.primitives == 0 || form == DrawForm::Rectangle {
            return work;
        }
        let is_direct = |buffer| buffer == 0 || buffers.is_some_and(|buffers| buffers.is_streamed(buffer));
        let (mut vertex_bytes, mut vertices) = (0, draw.count as u64);
        if self.reads_program_memory {
            self.for_each_enabled_array(
                self.enabled_attributes,
                #[inline(always)]
                |array| {
                    let EnabledArray { pointer, divisor, .. } = self.separate_layout(array).unwrap_or(array);
                    let has_memory = pointer.buffer != 0 || pointer.offset != 0;
                    match divisor {
                        _ if !is_direct(pointer.buffer) || !has_memory => {}
                        0 => vertex_bytes += pointer.format.size() as u64,
                        _ => {
                            work.bytes += u64::from((draw.instances as u32).div_ceil(divisor))
                                * pointer.format.size() as u64
                        }
                    }
                },
            );
        }
        if let Some(source) = draw.indices.filter(|source| source.size > 0) {
            let buffer = self.get(self.last_array().elements());
            let length = draw.count as usize * source.size;
            if buffer.is_some_and(is_direct) {
                work.bytes += length as u64;
            }
            let indices = buffer.and_then(|buffer| self.readable_indices(buffer, source, length, buffers));
            let marker = self.restart_marker(source.size);
            match (marker, indices) {
                (Some(None), _) => {}
                (Some(Some(marker)), Some(indices)) => {
                    work.primitives = self.restarted(draw, indices, source.size, marker)
                }
                _ => (work.primitives, work.unsized_draws) = (0, 1),
            }
            if vertex_bytes > 0 {
                let bounds = source.range.or_else(|| index_bounds(indices?, source.size, marker.flatten()));
                // A draw reads no more vertices than it has indices.
                vertices = bounds
                    .map_or(vertices, |(low, high)| vertices.min(u64::from(high.saturating_sub(low)) + 1));
            }
        }
        work.bytes += vertex_bytes * vertices;
        work
    }

    /// An attribute's buffer, format and divisor, where the program has last set those apart from each other.
    #[inline(always)]
    fn separate_layout(&self, enabled: EnabledArray) -> Option<EnabledArray> {
        let (array, number) = (self.last_array(), enabled.number);
        if number >= FIRST_FIXED || self[array.pointer(number)].knowledge >= Knowledge::Claimed {
            return None;
        }
        let cell = |row: Row, index| &self[row.at(index).of(array.0)];
        let binding = cell(Row::ATTRIBUTE_BINDING, number);
        let binding = if binding.knowledge >= Knowledge::Claimed { binding.value.first() } else { number };
        if binding >= self.used_indices(Row::VERTEX_BUFFER) {
            return None;
        }
        let buffer = Some(cell(Row::VERTEX_BUFFER, binding).value.first()).filter(|&name| name != 0)?;
        let format =
            match cell(Row::ATTRIBUTE_FORMAT, number).value.unpack(Row::ATTRIBUTE_FORMAT.info().fields) {
                [0, ..] => AttributeFormat::new(FLOAT, 4),
                [components, scalar, ..] => AttributeFormat::new(scalar as u32, components as u8),
            };
        let pointer = ArrayPointer { buffer, format, ..enabled.pointer };
        Some(EnabledArray { number, pointer, divisor: cell(Row::BINDING_DIVISOR, binding).value.first() })
    }

    /// The primitives of a draw whose indices may have restart markers among them.
    fn restarted(&self, draw: DrawCall, indices: &[u8], size: usize, marker: u32) -> u64 {
        if !fold_indices(indices, size, false, |found, index| found | (index == marker)) {
            return draw.primitives(self.patch_vertices());
        }
        let count = |run| primitive_count(draw.mode, run, self.patch_vertices());
        let step =
            |(whole, run), index| if index == marker { (whole + count(run), 0) } else { (whole, run + 1) };
        let (whole, run) = fold_indices(indices, size, (0, 0), step);
        (whole + count(run)) * draw.instances as u64
    }

    /// The indices of a draw that the program is making, if they can be read with no call to the driver.
    fn readable_indices<'a>(
        &self,
        buffer: u32,
        source: IndexSource,
        length: usize,
        buffers: Option<&'a Buffers>,
    ) -> Option<&'a [u8]> {
        /// An offset that was meant for a buffer is rarely past this, and an address is never below it.
        const LOWEST_ADDRESS: usize = 1 << 16;
        let address = match buffers.and_then(|buffers| buffers.mappings.get(&buffer)) {
            _ if buffer == 0 => {
                let allows_client_memory = self.device.api == Api::Compatibility
                    || self.device.api == Api::Es && self.last_array() == VertexArray::DEFAULT;
                Some(source.at).filter(|&at| allows_client_memory && at >= LOWEST_ADDRESS)?
            }
            Some(mapping) if mapping.is_streamed() && mapping.address != 0 => {
                let start = source.at.checked_sub(mapping.offset)?;
                mapping.address
                    + Some(start).filter(|start| start.saturating_add(length) <= mapping.length)?
            }
            _ => return buffers?.contents(buffer)?.get(source.at..)?.get(..length),
        };
        // SAFETY: the driver reads these indices from the program's memory, or they lie within a live mapping.
        Some(unsafe { std::slice::from_raw_parts(address as *const u8, length) })
    }
}
