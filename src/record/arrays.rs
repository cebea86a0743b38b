//! The parts of its vertex arrays that a draw reads. Only a draw gives a size to an array in the program's own memory.

use std::ops::Range;

use super::ask::ask;
use super::extent::{has_buffer, value_of};
use super::mappings::read_buffer;
use super::memory::readable;
use super::{Inspect, Recorder};
use crate::gl::enums::*;
use crate::gl::{
    ArrayPointer, Category, Command, DrawCall, DrawForm, Driver, Effect, Family, IndexSource, LiveCall,
    Pointer, Role, Row, TRACKED_ATTRIBUTES, index_size,
};
use crate::state::{ARRAY_COUNT, EnabledArray, Saved, State, array_rows, index_bounds, query};
use crate::trace::format::{CLIENT_ARRAY, MAX_PAYLOAD_BYTES};

/// The number of the array that a call points somewhere. `texture_set` gives the set that texture coordinates go to.
#[cfg(feature = "cli")]
pub fn array_set_by(command: Command, args: crate::gl::Args, texture_set: impl FnOnce() -> u32) -> u32 {
    let (row, named_set) = match command.effect() {
        Effect::Set(setters) => (setters.all[0].possible_row(), None),
        Effect::InterleavedArrays => (Some(Row::VERTEX_POINTER), None),
        _ => (Some(Row::TEXTURE_COORD_POINTER), Some(args.uint(0).wrapping_sub(TEXTURE0))),
    };
    let first = (0..ARRAY_COUNT).find(|&number| Some(array_rows(number)[1].row) == row).unwrap_or(0);
    match row {
        Some(row) if row == Row::TEXTURE_COORD_POINTER => {
            first + named_set.unwrap_or_else(texture_set) % u32::from(row.per.capacity())
        }
        Some(row) if row != Row::ATTRIBUTE_POINTER => first,
        _ => args.uint(0) % crate::state::FIRST_FIXED,
    }
}

/// Where an enabled client array points.
#[cfg(feature = "cli")]
pub fn array_address(gl: &mut impl Inspect, number: u32) -> Option<usize> {
    let state = gl.state();
    let is_tracked =
        number < TRACKED_ATTRIBUTES || (crate::state::FIRST_FIXED..ARRAY_COUNT).contains(&number);
    if let Some(array) = state.vertex_array().filter(|_| is_tracked)
        && let Some(pointer) = state[array_rows(number)[1].of(array.0)].known()
    {
        return Some(ArrayPointer::unpack(pointer).offset);
    }
    Some(enabled_arrays_if(gl, |array| array.number == number)?.first()?.pointer.offset)
}

/// Visits the enabled arrays, and tells whether the shadow state is certain of them all.
#[inline(always)]
fn for_each_array(state: &State, visit: impl FnMut(EnabledArray)) -> bool {
    state.for_each_enabled_array((1 << state.device.vertex_attributes.min(TRACKED_ATTRIBUTES)) - 1, visit)
}

/// The same for those that have no buffer.
#[inline(always)]
pub fn for_each_client_array(state: &State, mut visit: impl FnMut(EnabledArray)) -> bool {
    for_each_array(state, |array| {
        if array.pointer.buffer == 0 {
            visit(array);
        }
    })
}

fn enabled_arrays_if(
    gl: &mut impl Inspect,
    is_wanted: impl Fn(&EnabledArray) -> bool,
) -> Option<Vec<EnabledArray>> {
    let from_shadow = |state: &State| {
        let mut arrays = Vec::new();
        let is_certain = for_each_array(state, |array| {
            if is_wanted(&array) {
                arrays.push(array);
            }
        });
        is_certain.then_some(arrays)
    };
    let has_shadow = !gl.state().device.is_gles1();
    if has_shadow && let Some(arrays) = from_shadow(gl.state()) {
        return Some(arrays);
    }
    let (state, driver) = gl.settled()?;
    if has_shadow {
        if !state.device.has_row(Row::ATTRIBUTE_POINTER) {
            return None;
        }
        let Some(array) = state.learn_vertex_array(driver) else { return Some(Vec::new()) };
        for number in
            (0..state.device.vertex_attributes.min(TRACKED_ATTRIBUTES)).chain(state.used_array_numbers())
        {
            state.learn_array(driver, array, number);
        }
        if let Some(arrays) = from_shadow(state) {
            return Some(arrays);
        }
    }
    Some(ask_for_arrays(state, driver).into_iter().filter(is_wanted).collect())
}

/// For arrays that the shadow state cannot describe.
fn ask_for_arrays(state: &State, driver: &mut Driver) -> Vec<EnabledArray> {
    let (device, mut arrays) = (&state.device, Vec::new());
    for number in 0..ARRAY_COUNT {
        let [enabled, pointer] = array_rows(number);
        if enabled.row == Row::ATTRIBUTE_ENABLED {
            let is_on = |driver: &mut Driver| query(driver, device, enabled).is_some_and(|on| on[0] != 0);
            if number < device.vertex_attributes && is_on(driver) {
                arrays.extend(ask_for_attribute(state, driver, number));
            }
        } else if enabled.index < device.indices(enabled.row) {
            let saved = Saved::take(driver, device, [enabled, pointer].into_iter());
            if let [[1], pointer] = saved.values().map(|(_, fields)| fields).collect::<Vec<_>>()[..] {
                arrays.push(EnabledArray { number, pointer: ArrayPointer::of(pointer), divisor: 0 });
            }
        }
    }
    arrays
}

fn ask_for_attribute(state: &State, driver: &mut Driver, number: u32) -> Option<EnabledArray> {
    let device = &state.device;
    let mut pointer = ArrayPointer::of(&query(driver, device, Row::ATTRIBUTE_POINTER.at(number))?);
    let mut of_attribute = |name| ask::<1>(driver, Command::GetVertexAttribiv, &[number, name])[0];
    let divisor =
        if device.has_row(Row::ATTRIBUTE_DIVISOR) { of_attribute(VERTEX_ATTRIB_ARRAY_DIVISOR) } else { 0 };
    if pointer.buffer != 0 && device.has_row(Row::VERTEX_BUFFER) {
        let [binding, within] = [VERTEX_ATTRIB_BINDING, VERTEX_ATTRIB_RELATIVE_OFFSET].map(of_attribute);
        let [offset, stride] = [VERTEX_BINDING_OFFSET, VERTEX_BINDING_STRIDE]
            .map(|name| ask::<1>(driver, Command::GetIntegeri_v, &[name, binding])[0]);
        (pointer.offset, pointer.stride) = (offset as usize + within as usize, stride);
        if stride == 0 {
            // Every vertex reads the first value, as the instances of one that never advances do.
            return Some(EnabledArray { number, pointer, divisor: u32::MAX });
        }
    }
    Some(EnabledArray { number, pointer, divisor })
}

pub fn reads_arrays(command: Command) -> bool {
    match command.effect() {
        Effect::Vertex => command.core() == Command::ArrayElement,
        Effect::Begin | Effect::Draw(DrawForm::Rectangle) => false,
        Effect::Barrier => command.category() == Category::Draw,
        _ => command.role() == Role::Draw && !matches!(command, Command::EvalMesh1 | Command::EvalMesh2),
    }
}

/// `glArrayElement` reads the arrays between Begin and End, where the driver cannot be asked about them.
pub fn learn_arrays_before_begin(gl: &mut impl Inspect) {
    if gl.state().reads_program_memory() {
        enabled_arrays_if(gl, |_| false);
    }
}

/// The bytes of each client array that a call reads, from its pointer. `None` means that this cannot be told.
pub fn client_reads(gl: &mut impl Inspect, call: LiveCall) -> Option<Vec<(EnabledArray, Range<usize>)>> {
    if !reads_arrays(call.command()) {
        return Some(Vec::new());
    }
    array_reads(gl, call, |array| array.pointer.buffer == 0)
}

/// The same for a call that reads arrays, and any of those.
pub fn array_reads(
    gl: &mut impl Inspect,
    call: LiveCall,
    is_wanted: impl Fn(&EnabledArray) -> bool,
) -> Option<Vec<(EnabledArray, Range<usize>)>> {
    let arrays = enabled_arrays_if(gl, is_wanted)?;
    if arrays.is_empty() {
        return Some(Vec::new());
    }
    let join = |all: Option<Range<usize>>, more: Range<usize>| {
        Some(all.map_or(more.clone(), |all| all.start.min(more.start)..all.end.max(more.end)))
    };
    let (mut vertices, mut bases, mut instances) = (None, None, 0);
    for draw in draws_of(gl, call)? {
        let read = vertices_read(gl, draw)?;
        if !read.is_empty() && draw.instances > 0 {
            vertices = join(vertices, read);
            bases = join(bases, draw.base_instance as usize..draw.base_instance as usize);
            instances = instances.max(draw.instances as usize);
        }
    }
    let Some((vertices, bases)) = vertices.zip(bases) else { return Some(Vec::new()) };
    let bytes = |array: EnabledArray| {
        let used = match array.divisor {
            0 => vertices.clone(),
            u32::MAX => 0..1,
            divisor => bases.start..bases.end + instances.div_ceil(divisor as usize),
        };
        let (step, size) = (array.pointer.step(), array.pointer.format.size());
        Some((array, used.start.checked_mul(step)?..(used.end - 1).checked_mul(step)?.checked_add(size)?))
    };
    arrays.into_iter().map(bytes).collect()
}

/// Each draw that a call makes, if that can be told.
pub fn draws_of(gl: &mut impl Inspect, call: LiveCall) -> Option<Vec<DrawCall>> {
    let mut draws = Vec::new();
    match call.command().effect() {
        Effect::Vertex => draws.push(DrawCall { first: call.args().int(0), count: 1, ..DrawCall::RECTANGLE }),
        Effect::Draw(DrawForm::Indirect) => return indirect_draws(gl, call),
        Effect::Draw(form) if form.for_each(call.args(), &call, |draw| draws.push(draw)) => {}
        _ => return None,
    }
    Some(draws)
}

/// Where the commands of an indirect draw are.
pub struct IndirectCommands {
    /// Within the indirect buffer, or else in the program's memory.
    pub bytes: Range<usize>,
    stride: usize,
    index_size: Option<usize>,
}

impl IndirectCommands {
    /// For a draw whose count is in a buffer too, these are the most that it may read.
    pub fn of(command: Command, args: crate::gl::Args) -> Option<Self> {
        let position =
            |names: &[&str]| command.parameters().iter().position(|each| names.contains(&each.name));
        let start: usize = args.get(position(&["indirect"])?);
        let index_size = position(&["type"]).map(|at| index_size(args.uint(at)).unwrap_or(0));
        let size = if index_size.is_some() { 20 } else { 16 };
        let number = |at: usize| args.int(at).max(0) as usize;
        let count = position(&["maxdrawcount"]).or(position(&["drawcount", "primcount"])).map_or(1, number);
        let stride = position(&["stride"]).map(number).filter(|&stride| stride > 0).unwrap_or(size);
        let length = if count == 0 { 0 } else { (count - 1).checked_mul(stride)?.checked_add(size)? };
        Some(Self { bytes: start..start.checked_add(length)?, stride, index_size })
    }
}

fn indirect_draws(gl: &mut impl Inspect, call: LiveCall) -> Option<Vec<DrawCall>> {
    let commands = IndirectCommands::of(call.command(), call.args())?;
    let bytes = match value_of(gl, Family::BUFFER.row(DRAW_INDIRECT_BUFFER))? {
        // SAFETY: the draw reads these commands.
        0 => unsafe { readable(commands.bytes.start as Pointer, commands.bytes.len()) }?.to_vec(),
        buffer => read_buffer(gl, buffer, commands.bytes)?,
    };
    let decode = |command: &[u8]| {
        let word = |at: usize| Some(i32::from_ne_bytes(*command.get(4 * at..)?.first_chunk()?));
        let mut draw = DrawCall {
            mode: call.args().uint(0),
            count: word(0)?,
            instances: word(1)?,
            ..DrawCall::RECTANGLE
        };
        match commands.index_size {
            None => (draw.first, draw.base_instance) = (word(2)?, word(3)? as u32),
            Some(size) => {
                draw.indices = Some(IndexSource {
                    size,
                    at: (word(2)? as u32 as usize).checked_mul(size)?,
                    range: None,
                });
                (draw.first, draw.base_instance) = (word(3)?, word(4)? as u32);
            }
        }
        Some(draw)
    };
    bytes.chunks(commands.stride).map(decode).collect()
}

fn vertices_read(gl: &mut impl Inspect, draw: DrawCall) -> Option<Range<usize>> {
    /// A program may promise far more than it has, to say that it does not know.
    const LARGEST_PROMISE: u32 = 1 << 24;
    let count = draw.count.max(0) as usize;
    let Some(source) = draw.indices else {
        return Some(usize::try_from(draw.first).map_or(0..0, |first| first..first + count));
    };
    if gl.state().restart_marker(source.size.max(1)).is_none() {
        let (state, driver) = gl.settled()?;
        state.learn_draw_inputs(driver);
    }
    let marker = gl.state().restart_marker(source.size.max(1))?;
    let bounds = with_indices(gl, source, count, |bytes| index_bounds(bytes, source.size, marker))?;
    let Some((mut low, mut high)) = bounds else { return Some(0..0) };
    // A driver may copy all of a promised range, whatever the indices are.
    if let Some((start, end)) = source.range.filter(|&(_, end)| end < LARGEST_PROMISE) {
        (low, high) = (low.min(start), high.max(end));
    }
    let shifted = |index: u32| usize::try_from(i64::from(index) + i64::from(draw.first)).ok();
    Some(shifted(low)?..shifted(high)? + 1)
}

/// Works with a draw's indices, if they can be read.
pub fn with_indices<R>(
    gl: &mut impl Inspect,
    source: IndexSource,
    count: usize,
    work: impl FnOnce(&[u8]) -> R,
) -> Option<R> {
    let length = count.checked_mul(source.size).filter(|&length| length <= MAX_PAYLOAD_BYTES)?;
    if length == 0 {
        return Some(work(&[]));
    }
    if !has_buffer(gl, ELEMENT_ARRAY_BUFFER)? {
        // SAFETY: the draw reads these indices.
        return Some(work(unsafe { readable(source.at as Pointer, length) }?));
    }
    let (name, range) = (value_of(gl, Some(Row::ELEMENT_BUFFER))?, source.at..source.at.checked_add(length)?);
    if let Some(copy) = gl.state().share.objects().buffers.contents(name) {
        return Some(work(copy.get(range)?));
    }
    Some(work(&read_buffer(gl, name, range)?))
}

impl Recorder {
    pub(super) fn record_client_arrays(&mut self, gl: &mut impl Inspect, call: LiveCall) {
        if call.command().effect() == Effect::Begin {
            learn_arrays_before_begin(gl);
        }
        let reads = client_reads(gl, call);
        let mut is_whole = reads.is_some();
        for (array, range) in reads.into_iter().flatten().filter(|(array, _)| array.pointer.offset != 0) {
            let start = array.pointer.offset.wrapping_add(range.start) as Pointer;
            // SAFETY: the draw reads as much.
            let Some(bytes) = (unsafe { readable(start, range.len()) }) else {
                is_whole = false;
                continue;
            };
            self.encoder.other(
                CLIENT_ARRAY,
                &[&array.number.to_le_bytes(), &(range.start as u64).to_le_bytes(), bytes],
            );
            self.commit_if_full();
        }
        if !is_whole {
            self.gap(format!("the client arrays of some {} calls", call.command().name()));
        }
    }
}
