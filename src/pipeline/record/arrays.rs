//! Vertex arrays in the program's own memory, which only a draw gives a size to.

use std::ops::Range;

use super::encode::is_readable;
use super::{Pipeline, Recorder};
use crate::gl::enums::*;
use crate::gl::{Api, Args, Command, DrawForm, Effect, Pointer, Since, index_size, scalar_size};
use crate::trace::format::{CLIENT_ARRAY, MAX_PAYLOAD_BYTES, push_other};

/// Arrays are numbered: attributes from 0, then [`FIXED_ARRAYS`], then texture coordinates by unit.
const FIRST_FIXED: u32 = 32;
const FIRST_TEXTURE: u32 = FIRST_FIXED + FIXED_ARRAYS.len() as u32 - 1;
const TEXTURE_SETS: u32 = 8;
#[cfg(feature = "cli")]
pub const ARRAY_COUNT: u32 = FIRST_TEXTURE + TEXTURE_SETS;

/// The command that sets each, and its capability, size (or number of components), type, stride, buffer and pointer.
const FIXED_ARRAYS: [(Command, [u32; 6]); 8] = [
    (
        Command::VertexPointer,
        [
            VERTEX_ARRAY,
            VERTEX_ARRAY_SIZE,
            VERTEX_ARRAY_TYPE,
            VERTEX_ARRAY_STRIDE,
            VERTEX_ARRAY_BUFFER_BINDING,
            VERTEX_ARRAY_POINTER,
        ],
    ),
    (
        Command::NormalPointer,
        [
            NORMAL_ARRAY,
            3,
            NORMAL_ARRAY_TYPE,
            NORMAL_ARRAY_STRIDE,
            NORMAL_ARRAY_BUFFER_BINDING,
            NORMAL_ARRAY_POINTER,
        ],
    ),
    (
        Command::ColorPointer,
        [
            COLOR_ARRAY,
            COLOR_ARRAY_SIZE,
            COLOR_ARRAY_TYPE,
            COLOR_ARRAY_STRIDE,
            COLOR_ARRAY_BUFFER_BINDING,
            COLOR_ARRAY_POINTER,
        ],
    ),
    (
        Command::SecondaryColorPointer,
        [
            SECONDARY_COLOR_ARRAY,
            SECONDARY_COLOR_ARRAY_SIZE,
            SECONDARY_COLOR_ARRAY_TYPE,
            SECONDARY_COLOR_ARRAY_STRIDE,
            SECONDARY_COLOR_ARRAY_BUFFER_BINDING,
            SECONDARY_COLOR_ARRAY_POINTER,
        ],
    ),
    (
        Command::FogCoordPointer,
        [
            FOG_COORD_ARRAY,
            1,
            FOG_COORD_ARRAY_TYPE,
            FOG_COORD_ARRAY_STRIDE,
            FOG_COORD_ARRAY_BUFFER_BINDING,
            FOG_COORD_ARRAY_POINTER,
        ],
    ),
    (
        Command::IndexPointer,
        [
            INDEX_ARRAY,
            1,
            INDEX_ARRAY_TYPE,
            INDEX_ARRAY_STRIDE,
            INDEX_ARRAY_BUFFER_BINDING,
            INDEX_ARRAY_POINTER,
        ],
    ),
    (
        Command::EdgeFlagPointer,
        [
            EDGE_FLAG_ARRAY,
            1,
            0,
            EDGE_FLAG_ARRAY_STRIDE,
            EDGE_FLAG_ARRAY_BUFFER_BINDING,
            EDGE_FLAG_ARRAY_POINTER,
        ],
    ),
    (
        Command::TexCoordPointer,
        [
            TEXTURE_COORD_ARRAY,
            TEXTURE_COORD_ARRAY_SIZE,
            TEXTURE_COORD_ARRAY_TYPE,
            TEXTURE_COORD_ARRAY_STRIDE,
            TEXTURE_COORD_ARRAY_BUFFER_BINDING,
            TEXTURE_COORD_ARRAY_POINTER,
        ],
    ),
];

/// An enabled array that has no buffer.
#[derive(Clone, Copy)]
pub struct ClientArray {
    pub number: u32,
    pub address: usize,
    size: usize,
    stride: usize,
    divisor: usize,
}

impl ClientArray {
    fn new(number: u32, address: usize, [components, scalar, stride, divisor]: [u32; 4]) -> Self {
        // A packed type is a whole vertex, and a size of GL_BGRA is four.
        let size = scalar_size(scalar).map_or(4, |each| each * components.min(4) as usize);
        Self {
            number,
            address,
            size,
            stride: if stride == 0 { size } else { stride as usize },
            divisor: divisor as usize,
        }
    }
}

/// The number of the array that a call sets. `texture_set` gives the unit that texture coordinates go to.
#[cfg(feature = "cli")]
pub fn array_set_by(command: Command, args: Args, texture_set: impl FnOnce() -> u32) -> u32 {
    match FIXED_ARRAYS.iter().position(|(setter, _)| *setter == command.core()) {
        Some(_) if command.core() == Command::TexCoordPointer => FIRST_TEXTURE + texture_set() % TEXTURE_SETS,
        Some(at) => FIRST_FIXED + at as u32,
        None => args.uint(0) % FIRST_FIXED,
    }
}

fn reads_arrays(command: Command) -> bool {
    command.core() == Command::ArrayElement
        || command.category() == crate::gl::Category::Draw
            && !matches!(command.effect(), Effect::Legacy(_) | Effect::Draw(DrawForm::Rectangle))
}

impl Pipeline {
    /// Whether the model alone shows that a draw reads none of the program's memory.
    #[inline(always)]
    pub fn draws_from_buffers_alone(&self, indexed: bool) -> bool {
        let Some(array) = self.state.vertex_array().filter(|_| !self.uses_other_arrays) else { return false };
        let has_buffer = |slot| self.state[slot].known().is_some_and(|value| value.first() != 0);
        let mut cells = (0..).zip(self.state.enabled_cells(array));
        (!indexed || has_buffer(array.elements()))
            && cells.all(|(at, cell)| {
                cell.known().is_some_and(|on| on.first() == 0 || has_buffer(array.pointer(at)))
            })
    }

    /// The bytes of each client array that a call reads, from its pointer. `None` means that this cannot be told.
    ///
    /// # Safety
    /// The context must be current, and any indices or counts in the program's memory must be readable.
    pub unsafe fn client_reads(
        &mut self,
        command: Command,
        args: Args,
    ) -> Option<Vec<(ClientArray, Range<usize>)>> {
        if !reads_arrays(command) || !self.is_suspended() && self.draws_from_buffers_alone(false) {
            return Some(Vec::new());
        }
        // SAFETY: passed on to the caller.
        unsafe {
            let arrays = self.client_arrays()?;
            let (vertices, instances) =
                if arrays.is_empty() { (0..0, 0..0) } else { self.vertices_read(command, args)? };
            let bytes = |array: ClientArray| {
                let used = if array.divisor == 0 {
                    vertices.clone()
                } else {
                    instances.start..instances.start + instances.len().div_ceil(array.divisor)
                };
                Some((
                    array,
                    used.start.checked_mul(array.stride)?
                        ..(used.end - 1).checked_mul(array.stride)?.checked_add(array.size)?,
                ))
            };
            arrays.into_iter().filter(|_| !vertices.is_empty() && !instances.is_empty()).map(bytes).collect()
        }
    }

    unsafe fn client_arrays(&mut self) -> Option<Vec<ClientArray>> {
        if let Some(known) = self.modelled_client_arrays() {
            return Some(known);
        }
        // SAFETY: passed on to the caller. Each name is asked for only where it exists, once nothing is held.
        unsafe {
            self.send_held();
            self.ask(ARRAY_BUFFER_BINDING)?;
            if self.can_ask_driver() {
                self.state.learn_vertex_array(&mut self.driver);
            }
            let (device, driver, mut arrays) = (&self.state.device, &mut self.driver, Vec::new());
            let has_divisors = driver.can_call(Command::VertexAttribDivisor);
            for index in 0..device.vertex_attributes.min(FIRST_FIXED) {
                let mut ask = |name| driver.attribute(index, name);
                if ask(VERTEX_ATTRIB_ARRAY_ENABLED) != 0 && ask(VERTEX_ATTRIB_ARRAY_BUFFER_BINDING) == 0 {
                    let [size, scalar, stride] =
                        [VERTEX_ATTRIB_ARRAY_SIZE, VERTEX_ATTRIB_ARRAY_TYPE, VERTEX_ATTRIB_ARRAY_STRIDE]
                            .map(&mut ask);
                    let divisor = if has_divisors { ask(VERTEX_ATTRIB_ARRAY_DIVISOR) } else { 0 };
                    let address = driver
                        .read(|gl, to| gl.GetVertexAttribPointerv(index, VERTEX_ATTRIB_ARRAY_POINTER, to));
                    arrays.push(ClientArray::new(index, address, [size, scalar, stride, divisor]));
                }
            }
            if device.is(Since::DEPRECATED) && self.uses_other_arrays {
                let (selected, sets) = (
                    driver.integer(CLIENT_ACTIVE_TEXTURE),
                    driver.integer(MAX_TEXTURE_COORDS).min(TEXTURE_SETS),
                );
                for number in FIRST_FIXED..FIRST_TEXTURE + sets {
                    let (_, [capability, size, scalar, stride, buffer, pointer]) =
                        FIXED_ARRAYS[(number.min(FIRST_TEXTURE) - FIRST_FIXED) as usize];
                    number
                        .checked_sub(FIRST_TEXTURE)
                        .into_iter()
                        .for_each(|set| driver.ClientActiveTexture(TEXTURE0 + set));
                    if driver.IsEnabled(capability) != 0 && driver.integer(buffer) == 0 {
                        let size = if size <= 4 { size } else { driver.integer(size) };
                        let layout = [
                            size,
                            if scalar == 0 { UNSIGNED_BYTE } else { driver.integer(scalar) },
                            driver.integer(stride),
                            0,
                        ];
                        arrays.push(ClientArray::new(
                            number,
                            driver.read(|gl, to| gl.GetPointerv(pointer, to)),
                            layout,
                        ));
                    }
                }
                driver.ClientActiveTexture(selected);
            }
            Some(arrays)
        }
    }

    /// From the model, which leaves a batch open.
    fn modelled_client_arrays(&self) -> Option<Vec<ClientArray>> {
        let array = self.state.vertex_array().filter(|_| !self.uses_other_arrays && !self.is_suspended())?;
        let mut arrays = Vec::new();
        for (index, cell) in (0..).zip(self.state.enabled_cells(array)) {
            if cell.known()?.first() != 0 {
                let pointer =
                    crate::state::AttributePointer::unpack(self.state[array.pointer(index)].known()?);
                let layout = [
                    pointer.format.components.into(),
                    pointer.format.scalar.into(),
                    pointer.stride,
                    self.state[array.divisor(index)].known()?.first(),
                ];
                arrays.extend((pointer.buffer == 0).then(|| ClientArray::new(index, pointer.offset, layout)));
            }
        }
        Some(arrays)
    }

    /// The vertices and the instances of a draw.
    unsafe fn vertices_read(&mut self, command: Command, args: Args) -> Option<(Range<usize>, Range<usize>)> {
        let position = |names: &[&str]| {
            command.parameters().iter().position(|parameter| names.contains(&parameter.name))
        };
        let number = |names: &[&str]| position(names).map(|at| args.int(at));
        let span = |first: i32, count: i32| {
            if first < 0 { 0..0 } else { first as usize..first as usize + count.max(0) as usize }
        };
        // SAFETY: passed on to the caller.
        let vertices = unsafe {
            match command.effect() {
                Effect::Vertex => span(args.int(0), 1),
                Effect::Draw(DrawForm::Arrays | DrawForm::Extended { indexed: false, .. }) => {
                    span(args.int(1), args.int(2))
                }
                Effect::Draw(DrawForm::Multi { counts, draws, indexed: false }) => {
                    let parts = args
                        .array(1, args.int(draws.into()))
                        .zip(args.array(counts.into(), args.int(draws.into())));
                    return Some((
                        0..parts.map(|(first, count)| span(first, count).end).max().unwrap_or(0),
                        0..1,
                    ));
                }
                Effect::Draw(DrawForm::Elements | DrawForm::RangeElements | DrawForm::Extended { .. }) => {
                    let (count, size) = (
                        number(&["count"])?.max(0) as usize,
                        index_size(args.uint(position(&["type"])?)).unwrap_or(0),
                    );
                    let (low, high) = self.index_range(args.pointer(position(&["indices"])?), count, size)?;
                    // A driver may copy all of a promised range, whatever the indices are.
                    let promised = position(&["start"])
                        .map(|at| (i64::from(args.uint(at)), i64::from(args.uint(at + 1))));
                    let (low, high) = promised
                        .filter(|(_, end)| *end < 1 << 24)
                        .map_or((low, high), |(start, end)| (low.min(start), high.max(end)));
                    let base = i64::from(number(&["basevertex"]).unwrap_or(0));
                    if low > high {
                        0..0
                    } else {
                        usize::try_from(low + base).ok()?..usize::try_from(high + base + 1).ok()?
                    }
                }
                _ => return None,
            }
        };
        let first_instance = position(&["baseinstance"]).map_or(0, |at| args.uint(at) as usize);
        Some((
            vertices,
            first_instance
                ..first_instance + number(&["instancecount", "primcount"]).unwrap_or(1).max(0) as usize,
        ))
    }

    /// The lowest and highest index, without restart markers. With none, the lowest is the higher.
    unsafe fn index_range(&mut self, indices: Pointer, count: usize, size: usize) -> Option<(i64, i64)> {
        let length = count.checked_mul(size).filter(|&length| length <= MAX_PAYLOAD_BYTES)?;
        // SAFETY: passed on to the caller. Each capability is asked for only where it exists.
        unsafe {
            let bytes = match self.has_buffer(ELEMENT_ARRAY_BUFFER)? {
                _ if length == 0 => Vec::new(),
                true => self.read_indices(indices as usize, length)?,
                false => is_readable(indices, length)
                    .then(|| std::slice::from_raw_parts(indices.cast::<u8>(), length).to_vec())?,
            };
            let device = &self.state.device;
            let may_restart = self.state.modes.may_restart() && size > 0;
            let marker = if may_restart
                && device.is(Since::both(43, 30))
                && self.driver.IsEnabled(PRIMITIVE_RESTART_FIXED_INDEX) != 0
            {
                i64::from(u32::MAX >> (32 - 8 * size))
            } else if may_restart
                && device.api != Api::Es
                && device.version >= 31
                && self.driver.IsEnabled(PRIMITIVE_RESTART) != 0
            {
                self.driver.integer(PRIMITIVE_RESTART_INDEX).into()
            } else {
                -1
            };
            let values = bytes
                .chunks(size.max(1))
                .map(|index| index.iter().rev().fold(0, |value, &byte| value << 8 | i64::from(byte)));
            Some(
                values
                    .filter(|&index| index != marker)
                    .fold((i64::MAX, -1), |(low, high), index| (low.min(index), high.max(index))),
            )
        }
    }

    unsafe fn read_indices(&mut self, offset: usize, length: usize) -> Option<Vec<u8>> {
        let (slot, _) = self.state.buffer_slot(ELEMENT_ARRAY_BUFFER)?;
        if let Some(copy) = self.state[slot]
            .known()
            .filter(|_| !self.is_suspended())
            .and_then(|bound| self.state.buffers.contents(bound.first()))
        {
            return Some(copy.get(offset..)?.get(..length)?.to_vec());
        }
        // SAFETY: passed on to the caller.
        unsafe {
            self.send_held();
            self.read_bound_buffer(ELEMENT_ARRAY_BUFFER, offset, length)
        }
    }

    /// Notes whether a call enables an array that the model does not cover.
    #[inline]
    pub(in crate::pipeline) fn watch_for_other_arrays(&mut self, command: Command, args: Args) {
        self.uses_other_arrays |= match command.core() {
            Command::EnableVertexAttribArray => args.uint(0) >= crate::state::TRACKED_ATTRIBUTES,
            // The capabilities of client arrays work through glEnable too.
            Command::Enable => FIXED_ARRAYS.iter().any(|(_, names)| names[0] == args.uint(0)),
            Command::EnableClientState
            | Command::InterleavedArrays
            | Command::EnableClientStateIndexedEXT
            | Command::EnableClientStateiEXT => true,
            other => other == Command::EnableVertexArrayEXT,
        };
    }

    pub(super) unsafe fn record_client_arrays(
        &mut self,
        recorder: &mut Recorder,
        command: Command,
        args: Args,
    ) {
        if !recorder.encoder.keeps_payloads {
            return;
        }
        // SAFETY: passed on to the caller.
        let reads = unsafe { self.client_reads(command, args) };
        let mut is_whole = reads.is_some();
        for (array, range) in reads.into_iter().flatten() {
            let start = array.address.wrapping_add(range.start) as Pointer;
            if array.address != 0 && is_readable(start, range.len()) {
                // SAFETY: the draw reads as much.
                let bytes = unsafe { std::slice::from_raw_parts(start.cast(), range.len()) };
                push_other(
                    &mut recorder.encoder.bytes,
                    CLIENT_ARRAY,
                    &[&array.number.to_le_bytes(), &(range.start as u64).to_le_bytes(), bytes],
                );
                recorder.commit_if_full();
            } else {
                is_whole &= array.address == 0;
            }
        }
        if !is_whole {
            recorder.session.writer.gap(format!("the client arrays of some {} calls", command.name()));
        }
    }
}
