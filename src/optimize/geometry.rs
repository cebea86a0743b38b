//! Copies the vertices and indices of small draws into one indexed list.

use std::marker::PhantomData;

use crate::gl::enums::*;
use crate::gl::{
    Api, ArrayPointer, AttributeFormat, DrawCall, DrawForm, LiveCall, Mode, Pointer, TRACKED_ATTRIBUTES,
    Value, primitive_count,
};
use crate::state::{Buffers, Knowledge, State, VertexArray};
use crate::stats::BreakReason;

/// Copying more costs about as much as the draw that it saves.
const MAX_DRAW_VERTICES: usize = 384;
/// llvmpipe splits a draw at 4,096 vertices, which changes a few pixels along the seam.
const MAX_BATCH_VERTICES: usize = 4080;

/// A draw that the program is making, and that can be merged.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    call: PhantomData<LiveCall<'a>>,
    mode: u32,
    count: usize,
    order: Order,
}

#[derive(Clone, Copy)]
enum Order {
    From(usize),
    /// Every index must be within `promised`, or the result is undefined.
    Indexed {
        size: usize,
        at: usize,
        promised: (u32, u32),
    },
}

impl<'a> Draw<'a> {
    #[inline(always)]
    pub fn new(form: DrawForm, call: LiveCall<'a>, state: &State) -> Result<Self, BreakReason> {
        let DrawForm::Direct(positions) = form else { return Err(BreakReason::Form) };
        if positions.instances.or(positions.base_vertex).is_some() {
            return Err(BreakReason::Form);
        }
        let DrawCall { mode, count, first, indices, .. } = DrawCall::decode(positions, call.args());
        let allows_wide_indices = || {
            state.device.version >= 30
                || state.device.api != Api::Es
                || state.device.has("OES_element_index_uint")
        };
        let order = match indices {
            None => usize::try_from(first).ok().map(Order::From),
            Some(source) if source.size == 0 || source.size == 4 && !allows_wide_indices() => None,
            Some(source) => Some(Order::Indexed {
                size: source.size,
                at: source.at,
                promised: source.range.unwrap_or((0, u32::MAX)),
            }),
        };
        let mergeable = match mode {
            TRIANGLES | LINES | POINTS => true,
            TRIANGLE_STRIP | TRIANGLE_FAN => !state.modes.may_be(Mode::FirstVertexProvokes),
            _ => false,
        };
        let (Some(order), true) = (order, mergeable && primitive_count(mode, count, 1) > 0) else {
            return Err(BreakReason::Form);
        };
        let count = count as usize;
        if count > MAX_DRAW_VERTICES {
            Err(BreakReason::Large)
        } else {
            Ok(Self { call: PhantomData, mode, count, order })
        }
    }

    pub fn is_indexed(self) -> bool {
        matches!(self.order, Order::Indexed { .. })
    }

    fn list_mode(self) -> u32 {
        if let LINES | POINTS = self.mode { self.mode } else { TRIANGLES }
    }

    /// Appends whole primitives, with each triangle's vertices in the order that GL gives them.
    #[inline(always)]
    fn list(self, vertex: impl Fn(usize) -> u16, list: &mut Vec<u16>) {
        let triangles = 0..self.count.saturating_sub(2);
        match self.mode {
            TRIANGLE_STRIP if self.count == 4 => list.extend_from_slice(&[0, 1, 2, 2, 1, 3].map(vertex)),
            TRIANGLE_STRIP => {
                triangles.for_each(|at| list.extend([at + at % 2, at + 1 - at % 2, at + 2].map(&vertex)))
            }
            TRIANGLE_FAN => triangles.for_each(|at| list.extend([0, at + 1, at + 2].map(&vertex))),
            TRIANGLES => list.extend((0..self.count - self.count % 3).map(vertex)),
            LINES => list.extend((0..self.count - self.count % 2).map(vertex)),
            _ => list.extend((0..self.count).map(vertex)),
        }
    }
}

/// One attribute within a merged vertex.
#[derive(Clone, Copy)]
pub struct Field {
    pub location: u32,
    pub format: AttributeFormat,
    pub offset: usize,
    /// Where the latest draw had it, with the stride filled in.
    source: ArrayPointer,
    size: usize,
}

#[derive(Default)]
pub struct Geometry {
    pub mode: u32,
    pub fields: Vec<Field>,
    /// A bit for each field's location.
    pub locations: u32,
    /// Each vertex ends in its draw's number and its choice of texture, in 16 bits each.
    pub stride: usize,
    /// Room for a full batch.
    vertices: Vec<u8>,
    pub indices: Vec<u16>,
    pub draws: usize,
    /// Some draw read the program's own memory, which may have changed since.
    pub from_client_memory: bool,
    vertex_count: usize,
    /// The indices of the draw that is being added.
    scratch: Vec<u32>,
}

/// Copies `count` values that lie at a stride. The constant size turns each copy into one or two moves.
#[inline(always)]
fn copy_each<const SIZE: usize>(
    target: &mut [u8],
    target_stride: usize,
    source: &[u8],
    stride: usize,
    count: usize,
) {
    for at in 0..count {
        target[at * target_stride..][..SIZE].copy_from_slice(&source[at * stride..][..SIZE]);
    }
}

/// The attributes that are enabled. An enabled one with no storage is an error on some drivers, even if unused.
#[inline]
fn enabled_locations(state: &State, array: VertexArray) -> Option<u32> {
    let mut enabled = 0;
    let count = state.device.vertex_attributes.min(TRACKED_ATTRIBUTES);
    for (location, cell) in state.arrays.enabled_cells(array, count).iter().enumerate() {
        if cell.known()?.first() != 0 {
            let pointer = &state[array.pointer(location as u32)];
            // A null buffer that the program did not set is what deleting one leaves behind.
            if pointer.known()?.first() == 0 && pointer.knowledge < Knowledge::Stale {
                return None;
            }
            enabled |= 1 << location;
        }
    }
    Some(enabled)
}

impl Geometry {
    /// Starts an empty list, laid out for the arrays that a program with these attribute locations reads now.
    pub fn start(&mut self, state: &State, draw: Draw, read: u32) -> Result<(), BreakReason> {
        let array =
            state.vertex_array().filter(|&array| state.is_editable(array)).ok_or(BreakReason::Vertices)?;
        self.locations = enabled_locations(state, array).ok_or(BreakReason::Vertices)? & read;
        // A compatibility context draws nothing without attribute 0, unless a fixed-function array stands in.
        if state.device.api == Api::Compatibility && self.locations & 1 == 0 {
            return Err(BreakReason::Vertices);
        }
        self.fields.clear();
        self.stride = 0;
        for location in (0..u32::BITS).filter(|location| self.locations & 1 << location != 0) {
            let source = ArrayPointer::unpack(state[array.pointer(location)].value);
            let (format, size) = (source.format, source.format.size());
            self.fields.push(Field { location, format, offset: self.stride, source, size });
            self.stride += size.next_multiple_of(4);
        }
        self.stride += size_of::<[u16; 2]>();
        self.mode = draw.list_mode();
        self.vertices.resize(self.vertices.len().max(MAX_BATCH_VERTICES * self.stride), 0);
        self.indices.clear();
        (self.draws, self.vertex_count, self.from_client_memory) = (0, 0, false);
        self.find_sources(state, read)
    }

    pub fn vertices(&self) -> &[u8] {
        &self.vertices[..self.vertex_count * self.stride]
    }

    /// Finds where each field is read from now. It must be called whenever the arrays have changed.
    pub fn find_sources(&mut self, state: &State, read: u32) -> Result<(), BreakReason> {
        let array =
            state.vertex_array().filter(|&array| state.is_editable(array)).ok_or(BreakReason::Vertices)?;
        if enabled_locations(state, array).ok_or(BreakReason::Vertices)? & read != self.locations {
            return Err(BreakReason::Layout);
        }
        for field in &mut self.fields {
            let pointer = ArrayPointer::unpack(state[array.pointer(field.location)].value);
            if pointer.format != field.format {
                return Err(BreakReason::Layout);
            }
            let stride = pointer.step() as u32;
            // Drivers differ on what a misaligned array means.
            let aligned = (pointer.offset | stride as usize) & (field.format.scalar_size() - 1) == 0;
            if !aligned
                || !pointer.format.is_plain()
                || stride > ArrayPointer::MAX_STRIDE
                || state[array.divisor(field.location)].known() != Some(Value::one(0))
            {
                return Err(BreakReason::Vertices);
            }
            field.source = ArrayPointer { stride, ..pointer };
        }
        Ok(())
    }

    /// Adds a draw, or leaves the list as it was.
    #[inline(always)]
    pub fn add(&mut self, state: &State, draw: Draw, choice: usize) -> Result<(), BreakReason> {
        if draw.list_mode() != self.mode {
            return Err(BreakReason::Layout);
        }
        let buffers = &state.share.objects().buffers;
        let (first, count) = match draw.order {
            Order::From(first) => (first, draw.count),
            // SAFETY: the program is making this draw.
            Order::Indexed { size, at, promised } => unsafe {
                self.read_indices(state, buffers, draw.count, size, at, promised)
                    .ok_or(BreakReason::Vertices)?
            },
        };
        if count > 2 * MAX_DRAW_VERTICES {
            return Err(BreakReason::Large);
        }
        let listed = if draw.mode == self.mode { draw.count } else { 3 * draw.count };
        if self.vertex_count + count > MAX_BATCH_VERTICES || self.indices.len() + listed > MAX_BATCH_VERTICES
        {
            return Err(BreakReason::Full);
        }
        let start = self.vertex_count * self.stride;
        // SAFETY: the program is making this draw.
        unsafe { self.copy_vertices(buffers, start, first, count) }.ok_or(BreakReason::Vertices)?;
        let number: [u8; 4] = bytemuck::cast([self.draws as u16, choice as u16]);
        copy_each::<4>(&mut self.vertices[start + self.stride - 4..], self.stride, &number, 0, count);
        let base = self.vertex_count;
        match draw.order {
            Order::From(_) => draw.list(|at| (base + at) as u16, &mut self.indices),
            Order::Indexed { .. } => {
                draw.list(|at| (base + self.scratch[at] as usize - first) as u16, &mut self.indices)
            }
        }
        self.vertex_count += count;
        self.draws += 1;
        Ok(())
    }

    /// Reads the indices into `scratch`, and gives the first vertex and the number that they span.
    #[inline]
    unsafe fn read_indices(
        &mut self,
        state: &State,
        buffers: &Buffers,
        count: usize,
        size: usize,
        at: usize,
        promised: (u32, u32),
    ) -> Option<(usize, usize)> {
        let array = state.vertex_array()?;
        let buffer = state[array.elements()].known()?.first();
        let client_allowed = array == VertexArray::DEFAULT;
        if !at.is_multiple_of(size) || buffer == 0 && !client_allowed {
            return None;
        }
        // SAFETY: the driver would read these indices.
        let bytes = unsafe { self.source(buffers, buffer, at, 0, count * size) }?;
        self.scratch.clear();
        match size {
            1 => self.scratch.extend(bytes.iter().map(|&index| u32::from(index))),
            2 => self
                .scratch
                .extend(bytes.as_chunks().0.iter().map(|&index| u32::from(u16::from_ne_bytes(index)))),
            _ => self.scratch.extend(bytes.as_chunks().0.iter().map(|&index| u32::from_ne_bytes(index))),
        }
        let (low, high) =
            self.scratch.iter().fold((u32::MAX, 0), |(low, high), &index| (low.min(index), high.max(index)));
        let restart_marker = u32::MAX >> (32 - 8 * size);
        (promised.0 <= low && high <= promised.1 && high != restart_marker)
            .then(|| (low as usize, (high - low) as usize + 1))
    }

    #[inline(always)]
    unsafe fn copy_vertices(
        &mut self,
        buffers: &Buffers,
        start: usize,
        first: usize,
        count: usize,
    ) -> Option<()> {
        for at in 0..self.fields.len() {
            let Field { offset, source: pointer, size, .. } = self.fields[at];
            let stride = pointer.stride as usize;
            let skipped = first.checked_mul(stride)?;
            // SAFETY: the driver would read the first and last of these vertices, from one allocation.
            let source = unsafe {
                self.source(buffers, pointer.buffer, pointer.offset, skipped, (count - 1) * stride + size)
            }?;
            let target = &mut self.vertices[start + offset..];
            match size {
                4 => copy_each::<4>(target, self.stride, source, stride, count),
                8 => copy_each::<8>(target, self.stride, source, stride, count),
                12 => copy_each::<12>(target, self.stride, source, stride, count),
                16 => copy_each::<16>(target, self.stride, source, stride, count),
                _ => (0..size).for_each(|byte| {
                    copy_each::<1>(&mut target[byte..], self.stride, &source[byte..], stride, count)
                }),
            }
        }
        Some(())
    }

    /// `length` bytes from `skipped` past `at`, which is an offset in a buffer or else an address.
    #[inline(always)]
    unsafe fn source<'a>(
        &mut self,
        buffers: &'a Buffers,
        buffer: u32,
        at: usize,
        skipped: usize,
        length: usize,
    ) -> Option<&'a [u8]> {
        let start = at.checked_add(skipped)?;
        if buffer != 0 {
            return buffers.contents(buffer)?.get(start..)?.get(..length);
        }
        self.from_client_memory = true;
        // SAFETY: the caller vouches that the driver would read this range.
        (at != 0).then(|| unsafe { std::slice::from_raw_parts((start as Pointer).cast(), length) })
    }
}
