//! Copies the vertices and indices of small draws into one interleaved list.

use super::cause::{Cause, stated};
use super::draw::{Draw, DrawRange, MAX_DRAW_VERTICES};
use crate::gl::enums::*;
use crate::gl::{Api, ArrayPointer, AttributeFormat, Row, TRACKED_ATTRIBUTES, Value, primitive_count};
use crate::state::{Buffers, FIRST_FIXED, Knowledge, State, VertexArray, Work, array_rows};

/// llvmpipe splits a draw at 4,096 vertices, which changes a few pixels along the seam.
const MAX_BATCH_VERTICES: usize = 4080;
pub const MAX_BATCH_BYTES: usize = 128 << 10;
/// Each vertex ends in its draw's number and its choice of texture, in 16 bits each.
pub const TAG_BYTES: usize = 4;
const CONSTANT_FORMAT: AttributeFormat = AttributeFormat::new(FLOAT, 4);

const UNKNOWN_ARRAYS: Cause = stated!(Vertices, "the vertex array's state is not known, or has no buffer");

/// A bit for each array, by its number.
pub type ArraySet = u64;

pub fn numbers(mut set: ArraySet) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let number = (set != 0).then(|| set.trailing_zeros());
        set &= set.wrapping_sub(1);
        number
    })
}

/// One attribute within a merged vertex.
#[derive(Clone, Copy)]
pub struct Field {
    pub number: u32,
    pub format: AttributeFormat,
    pub offset: usize,
    size: usize,
    /// Where the latest draw had it, with the stride filled in.
    source: ArrayPointer,
}

/// What a batch's draws take from the vertex arrays, and how they are to be joined.
#[derive(Clone, Copy, Default)]
pub struct Inputs {
    pub read: ArraySet,
    /// Arrays that are not copied, and that would make a difference if they were enabled.
    pub barred: ArraySet,
    /// Locations whose current value is copied to each vertex, unless they have an array.
    pub constants: u32,
    pub first_provokes: bool,
    /// Each draw keeps its mode and its indices, as one part of a multi-draw.
    pub keeps_form: bool,
}

/// What the latest draw added.
#[derive(Clone, Copy, Default)]
pub struct Added {
    range: DrawRange,
    pub vertices: usize,
    indices: usize,
    pub work: Work,
}

#[derive(Default)]
pub struct Geometry {
    pub inputs: Inputs,
    pub mode: u32,
    /// Those from arrays, then those from current values.
    pub fields: Vec<Field>,
    array_fields: usize,
    /// The arrays that the first draw had enabled.
    pub enabled: ArraySet,
    pub stride: usize,
    /// Room for a full batch's vertices, and for its indices after them.
    bytes: Vec<u8>,
    pub vertex_count: usize,
    vertex_limit: usize,
    /// Room for a full batch's indices.
    indices: Vec<u16>,
    pub index_count: usize,
    /// Whether the indices are needed, as they do not simply count up.
    pub is_indexed: bool,
    /// For a multi-draw: how many vertices or indices each part has.
    pub counts: Vec<i32>,
    pub draws: usize,
    /// Some draw read the program's own memory, which may have changed since.
    pub from_client_memory: bool,
    reads_buffers: bool,
    /// Only the arrays that are copied are enabled, so [`Added::work`] has every byte that a draw uploads.
    pub counts_all_bytes: bool,
    pub last: Added,
    /// The same arguments would give the same vertices again.
    can_repeat: bool,
    /// The indices of the draw that is being added.
    scratch: Vec<u32>,
}

/// Copies `count` values that lie at a stride. The constant size turns each copy into one or two moves.
///
/// # Safety
/// Both must have room for `count` values at their strides.
#[inline(always)]
unsafe fn copy_each<const SIZE: usize>(to: (*mut u8, usize), from: (*const u8, usize), count: usize) {
    for at in 0..count {
        // SAFETY: the caller vouches for both ranges.
        unsafe {
            to.0.add(at * to.1)
                .cast::<[u8; SIZE]>()
                .write(from.0.add(at * from.1).cast::<[u8; SIZE]>().read())
        };
    }
}

/// `length` bytes from `start`, which is an offset in a buffer or else an address.
///
/// # Safety
/// With no buffer, the driver must be about to read the range.
#[inline(always)]
unsafe fn source(
    buffers: Option<&Buffers>,
    buffer: u32,
    start: usize,
    length: usize,
) -> Result<&[u8], Cause> {
    if buffer != 0 {
        return buffers.and_then(|buffers| buffers.read(buffer, start, length)).ok_or(Cause::Buffer(buffer));
    }
    // SAFETY: the caller vouches for the range.
    Ok(unsafe { std::slice::from_raw_parts(start as *const u8, length) })
}

/// An enabled array with no storage is an error on some drivers, even if it is not read.
#[inline]
fn enabled_arrays(state: &State, array: VertexArray) -> Option<ArraySet> {
    let (mut enabled, mut least) = (0, Knowledge::Set);
    let count = state.device.vertex_attributes.min(TRACKED_ATTRIBUTES);
    for (location, cell) in state.arrays.enabled_cells(array, count).iter().enumerate() {
        least = least.min(cell.knowledge);
        enabled |= (cell.value.0 & 1) << location;
    }
    if state.device.api == Api::Compatibility {
        for number in numbers(state.used_fixed_arrays()) {
            enabled |= u64::from(state.get(array_rows(number)[0].of(array.0))?) << number;
        }
    }
    let has_untracked = state.has_untracked_attributes && state.device.vertex_attributes > TRACKED_ATTRIBUTES;
    (least >= Knowledge::Learned && !has_untracked).then_some(enabled)
}

#[inline(always)]
fn pointer_of(state: &State, array: VertexArray, number: u32) -> Result<ArrayPointer, Cause> {
    let cell = if number < FIRST_FIXED {
        &state[array.pointer(number)]
    } else {
        &state[array_rows(number)[1].of(array.0)]
    };
    let pointer = ArrayPointer::unpack(cell.known().ok_or(UNKNOWN_ARRAYS)?);
    // A null buffer that the program did not set is what deleting one leaves behind.
    if pointer.buffer == 0 && cell.knowledge < Knowledge::Stale { Err(UNKNOWN_ARRAYS) } else { Ok(pointer) }
}

impl Geometry {
    /// Starts an empty list, laid out for the arrays that are enabled now.
    pub fn start(&mut self, state: &State, draw: Draw, inputs: Inputs) -> Result<(), Cause> {
        let array = state.vertex_array().filter(|&array| state.is_editable(array)).ok_or(UNKNOWN_ARRAYS)?;
        self.enabled = enabled_arrays(state, array).ok_or(UNKNOWN_ARRAYS)?;
        let copied = self.enabled & inputs.read;
        if state.device.api == Api::Compatibility && copied & (1 | 1 << FIRST_FIXED) == 0 {
            return Err(stated!(Vertices, "the program reads neither attribute 0 nor the vertex array"));
        }
        self.inputs = Inputs { constants: inputs.constants & !self.enabled as u32, ..inputs };
        self.array_fields = copied.count_ones() as usize;
        self.fields.clear();
        self.stride = 0;
        for number in numbers(copied).chain(numbers(self.inputs.constants.into())) {
            let source = match copied & 1 << number {
                0 => ArrayPointer { buffer: 0, format: CONSTANT_FORMAT, stride: 0, offset: 0 },
                _ => pointer_of(state, array, number)?,
            };
            let (format, size) = (source.format, source.format.size());
            self.fields.push(Field { number, format, offset: self.stride, size, source });
            self.stride += size.next_multiple_of(4);
        }
        self.stride += TAG_BYTES;
        self.vertex_limit = MAX_BATCH_VERTICES.min((MAX_BATCH_BYTES - 2 * MAX_BATCH_VERTICES) / self.stride);
        // Repeating a draw copies whole chunks, which may run past its last vertex.
        self.bytes.resize(MAX_BATCH_BYTES + 16, 0);
        self.indices.resize(MAX_BATCH_VERTICES, 0);
        self.scratch.resize(MAX_DRAW_VERTICES, 0);
        self.counts.clear();
        self.mode = if inputs.keeps_form { draw.range.mode } else { draw.range.list_mode() };
        self.is_indexed = draw.range.is_indexed();
        (self.draws, self.vertex_count, self.index_count, self.from_client_memory) = (0, 0, 0, false);
        self.find_sources(state)
    }

    /// The vertices, followed by the indices if they are needed.
    pub fn finish(&mut self) -> &[u8] {
        let indices =
            bytemuck::cast_slice(&self.indices[..if self.is_indexed { self.index_count } else { 0 }]);
        let end = self.vertex_count * self.stride;
        self.bytes[end..][..indices.len()].copy_from_slice(indices);
        &self.bytes[..end + indices.len()]
    }

    /// Finds where each field is read from now. It must be called whenever the arrays have changed.
    pub fn find_sources(&mut self, state: &State) -> Result<(), Cause> {
        self.can_repeat = false;
        let array = state.vertex_array().filter(|&array| state.is_editable(array)).ok_or(UNKNOWN_ARRAYS)?;
        let enabled = enabled_arrays(state, array).ok_or(UNKNOWN_ARRAYS)?;
        if (enabled ^ self.enabled) & self.inputs.read != 0 {
            return Err(stated!(Layout, "another set of vertex arrays was enabled"));
        }
        if enabled & self.inputs.barred != 0 {
            return Err(stated!(
                Vertices,
                "a rare fixed-function array is enabled, or an attribute beside them"
            ));
        }
        let unread = enabled & !self.inputs.read;
        for number in numbers(unread) {
            let buffer = pointer_of(state, array, number)?.buffer;
            if buffer != 0 && state.share.objects().buffers.fails_draws(buffer) {
                return Err(Cause::Buffer(buffer));
            }
        }
        (self.counts_all_bytes, self.reads_buffers) = (unread == 0, false);
        for field in &mut self.fields[..self.array_fields] {
            let pointer = pointer_of(state, array, field.number)?;
            if pointer.format != field.format {
                return Err(stated!(Layout, "a vertex array's type or size changed"));
            }
            let stride = pointer.step() as u32;
            // Drivers differ on what a misaligned array means.
            let is_aligned = (pointer.offset | stride as usize) & (field.format.scalar_size() - 1) == 0;
            let is_null = pointer.buffer == 0 && pointer.offset == 0;
            if !is_aligned || is_null || !pointer.format.is_plain() || stride > ArrayPointer::MAX_STRIDE {
                return Err(stated!(Vertices, "a vertex array is null, misaligned, packed or of doubles"));
            }
            if field.number < FIRST_FIXED && state[array.divisor(field.number)].known() != Some(Value::one(0))
            {
                return Err(stated!(Vertices, "a vertex array has a divisor"));
            }
            field.source = ArrayPointer { stride, ..pointer };
            self.reads_buffers |= pointer.buffer != 0;
        }
        Ok(())
    }

    /// After a buffer's contents have changed.
    #[inline(always)]
    pub fn forget_contents(&mut self) {
        self.can_repeat = false;
    }

    /// Adds a draw, whose vertices each end in `tag`, or leaves the list as it was.
    #[inline(always)]
    pub fn add(&mut self, state: &State, draw: &Draw, tag: [u8; TAG_BYTES]) -> Result<(), Cause> {
        if self.can_repeat && self.last.range == draw.range {
            self.make_room(self.last.vertices, self.last.indices)?;
            self.repeat();
        } else {
            self.gather(state, draw)?;
        }
        let Added { vertices, indices, .. } = self.last;
        let tags = self.bytes[(self.vertex_count + 1) * self.stride - TAG_BYTES..].as_mut_ptr();
        // SAFETY: there was room for these vertices.
        unsafe { copy_each::<TAG_BYTES>((tags, self.stride), (tag.as_ptr(), 0), vertices) };
        if self.inputs.keeps_form {
            self.counts.push(draw.range.count as i32);
        }
        self.vertex_count += vertices;
        self.index_count += indices;
        self.draws += 1;
        Ok(())
    }

    #[inline(always)]
    fn make_room(&self, vertices: usize, indices: usize) -> Result<(), Cause> {
        if self.vertex_count + vertices > self.vertex_limit || self.index_count + indices > MAX_BATCH_VERTICES
        {
            return Err(stated!(Full, "the batch had no room for more vertices"));
        }
        Ok(())
    }

    /// Copies the latest draw's vertices, as when every sprite is the same square. It needs no lock and no lookup.
    #[inline(always)]
    fn repeat(&mut self) {
        let Added { vertices, indices, .. } = self.last;
        let (end, length) = (self.vertex_count * self.stride, vertices * self.stride);
        let both = self.bytes[end - length..end + length + 16].as_mut_ptr();
        // SAFETY: the last chunk ends within the 16 bytes that follow.
        unsafe { copy_each::<16>((both.add(length), 16), (both, 16), length.div_ceil(16)) };
        let (earlier, later) = self.indices[self.index_count - indices..].split_at_mut(indices);
        for (index, earlier) in later.iter_mut().zip(earlier) {
            *index = *earlier + vertices as u16;
        }
    }

    #[inline(never)]
    fn gather(&mut self, state: &State, draw: &Draw) -> Result<(), Cause> {
        let (range, keeps_form) = (&draw.range, self.inputs.keeps_form);
        if keeps_form && (range.mode != self.mode || range.is_indexed() != self.is_indexed) {
            return Err(stated!(Layout, "the draw's form changed, which a software rasteriser would show"));
        }
        if !keeps_form && range.list_mode() != self.mode {
            return Err(stated!(Layout, "the primitive type changed"));
        }
        let mut element_buffer = None;
        if range.is_indexed() {
            element_buffer = state.vertex_array().and_then(|array| state.get(array.elements()));
        }
        let needs_lock = self.reads_buffers || element_buffer.is_some_and(|buffer| buffer != 0);
        let objects = needs_lock.then(|| state.share.objects());
        let buffers = objects.as_ref().map(|objects| &objects.buffers);
        let is_direct = |buffer| {
            buffer == 0 || state.reads_program_memory() && buffers.is_some_and(|all| all.is_streamed(buffer))
        };
        let (mut low, mut count, mut counted, mut direct_bytes) = (0, range.count as usize, range.count, 0);
        let mut can_repeat = self.inputs.constants == 0;
        if range.is_indexed() {
            let buffer = element_buffer.ok_or(UNKNOWN_ARRAYS)?;
            let high;
            (low, high) = self.read_indices(state, buffers, buffer, draw)?;
            count = (high - low) as usize + 1;
            let (least, most) = range.promised.unwrap_or((low, high));
            counted = counted.min((most - least).saturating_add(1));
            if is_direct(buffer) {
                (direct_bytes, can_repeat) = (u64::from(range.count * range.index_size), false);
            }
            self.from_client_memory |= buffer == 0;
            if count > 2 * MAX_DRAW_VERTICES {
                return Err(stated!(Large, "the draw's indices span more than 768 vertices"));
            }
        }
        let first = usize::try_from(i64::from(low) + i64::from(range.first)).or(Err(UNKNOWN_ARRAYS))?;
        let listed = if keeps_form { range.count as usize } else { range.listed() };
        self.make_room(count, listed)?;
        let (stride, start) = (self.stride, self.vertex_count * self.stride);
        for (at, field) in self.fields.iter().enumerate() {
            let Field { source: pointer, size, .. } = *field;
            let (step, constant) = (
                pointer.stride as usize,
                state[Row::CURRENT_ATTRIBUTE.at(field.number % TRACKED_ATTRIBUTES)].value.words(),
            );
            let from = if at < self.array_fields {
                let skipped = first.checked_mul(step).and_then(|bytes| bytes.checked_add(pointer.offset));
                // SAFETY: the driver would read the first and last of these vertices, from one allocation.
                unsafe {
                    source(buffers, pointer.buffer, skipped.ok_or(UNKNOWN_ARRAYS)?, (count - 1) * step + size)
                }?
            } else {
                bytemuck::bytes_of(&constant)
            };
            if at < self.array_fields && is_direct(pointer.buffer) {
                direct_bytes += size as u64 * u64::from(counted);
                can_repeat = false;
                self.from_client_memory |= pointer.buffer == 0;
            }
            let (to, from) =
                ((self.bytes[start + field.offset..].as_mut_ptr(), stride), (from.as_ptr(), step));
            // SAFETY: there was room for these vertices, and the source has as many.
            unsafe {
                match size {
                    4 => copy_each::<4>(to, from, count),
                    8 => copy_each::<8>(to, from, count),
                    12 => copy_each::<12>(to, from, count),
                    16 => copy_each::<16>(to, from, count),
                    _ => {
                        for byte in 0..size {
                            copy_each::<1>((to.0.add(byte), to.1), (from.0.add(byte), from.1), count);
                        }
                    }
                }
            }
        }
        drop(objects);
        let (base, list) = (self.vertex_count, &mut self.indices[self.index_count..][..listed]);
        let order = if keeps_form { DrawRange { mode: POINTS, ..*range } } else { *range };
        if range.is_indexed() {
            let indices = &self.scratch;
            order.list(self.inputs.first_provokes, |at| (base + (indices[at] - low) as usize) as u16, list);
        } else {
            order.list(self.inputs.first_provokes, |at| (base + at) as u16, list);
        }
        self.is_indexed |= range.is_indexed() || listed != count || range.mode != self.mode;
        let primitives = primitive_count(range.mode, range.count as i32, 1);
        let work = Work { primitives, unsized_draws: 0, bytes: direct_bytes };
        (self.last, self.can_repeat) =
            (Added { range: *range, vertices: count, indices: listed, work }, can_repeat);
        Ok(())
    }

    /// Reads the indices into `scratch`, and gives the lowest and the highest.
    #[inline(always)]
    fn read_indices(
        &mut self,
        state: &State,
        buffers: Option<&Buffers>,
        buffer: u32,
        draw: &Draw,
    ) -> Result<(u32, u32), Cause> {
        let DrawRange { count, index_size, indices_at, promised, .. } = draw.range;
        let is_allowed = buffer != 0 || indices_at != 0 && state.vertex_array() == Some(VertexArray::DEFAULT);
        if indices_at & (index_size as usize - 1) != 0 || !is_allowed {
            return Err(stated!(
                Vertices,
                "the indices are misaligned, or in client memory where that may fail"
            ));
        }
        // SAFETY: the program is making this draw.
        let bytes = unsafe { source(buffers, buffer, indices_at, (count * index_size) as usize) }?;
        let (mut low, mut high) = (u32::MAX, 0);
        let mut keep =
            |(kept, index): (&mut u32, u32)| (*kept, low, high) = (index, low.min(index), high.max(index));
        let scratch = self.scratch.iter_mut();
        match index_size {
            1 => scratch.zip(bytes.iter().map(|&index| index.into())).for_each(&mut keep),
            2 => scratch
                .zip(bytes.as_chunks().0.iter().map(|&index| u16::from_ne_bytes(index).into()))
                .for_each(&mut keep),
            _ => scratch
                .zip(bytes.as_chunks().0.iter().map(|&index| u32::from_ne_bytes(index)))
                .for_each(&mut keep),
        }
        let (least, most) = promised.unwrap_or((0, u32::MAX));
        if low < least || high > most || high == u32::MAX >> (32 - 8 * index_size) {
            return Err(stated!(
                Vertices,
                "an index restarts the primitive, or is outside the promised range"
            ));
        }
        Ok((low, high))
    }
}
