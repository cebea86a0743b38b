//! Vertex arrays in the program's own memory, which only a draw gives a size to.

use std::ops::Range;

use super::extent::has_buffer;
use super::mappings::read_bound_buffer;
use super::memory::readable;
use super::{Inspect, Recorder};
use crate::gl::enums::*;
use crate::gl::{
    ArrayPointer, Command, DrawCall, DrawForm, Driver, Effect, IndexSource, LiveCall, Pointer, Role, Row,
    TRACKED_ATTRIBUTES,
};
use crate::state::{ARRAY_COUNT, EnabledArray, Saved, State, array_rows, index_bounds};
use crate::trace::format::{CLIENT_ARRAY, MAX_PAYLOAD_BYTES};

/// The number of the array that a call points somewhere. `texture_set` gives the set that texture coordinates go to.
#[cfg(feature = "cli")]
pub fn array_set_by(command: Command, args: crate::gl::Args, texture_set: impl FnOnce() -> u32) -> u32 {
    let row = if let Effect::Set(setters) = command.effect() { setters.all[0].possible_row() } else { None };
    let first = (0..ARRAY_COUNT).find(|&number| Some(array_rows(number)[1].row) == row).unwrap_or(0);
    match row {
        Some(row) if row == Row::TEXTURE_COORD_POINTER => {
            first + texture_set() % u32::from(row.per.capacity())
        }
        Some(row) if row != Row::ATTRIBUTE_POINTER => first,
        _ => args.uint(0) % crate::state::FIRST_FIXED,
    }
}

/// Visits the enabled arrays that have no buffer, and tells whether the shadow state is certain of them all.
#[inline(always)]
pub fn for_each_client_array(state: &State, mut visit: impl FnMut(EnabledArray)) -> bool {
    let attributes = (1 << state.device.vertex_attributes.min(TRACKED_ATTRIBUTES)) - 1;
    state.for_each_enabled_array(attributes, |array| {
        if array.pointer.buffer == 0 {
            visit(array);
        }
    })
}

fn client_arrays(gl: &mut impl Inspect) -> Option<Vec<EnabledArray>> {
    if gl.state().device.is_gles1() {
        let (state, driver) = gl.settled()?;
        return Some(ask_for_client_arrays(state, driver));
    }
    let from_shadow = |state: &State| {
        let mut arrays = Vec::new();
        for_each_client_array(state, |array| arrays.push(array)).then_some(arrays)
    };
    if let Some(arrays) = from_shadow(gl.state()) {
        return Some(arrays);
    }
    let (state, driver) = gl.settled()?;
    if !state.device.has_row(Row::ATTRIBUTE_POINTER) {
        return None;
    }
    let Some(array) = state.learn_vertex_array(driver) else { return Some(Vec::new()) };
    for number in
        (0..state.device.vertex_attributes.min(TRACKED_ATTRIBUTES)).chain(state.used_array_numbers())
    {
        state.learn_array(driver, array, number);
    }
    from_shadow(state).or_else(|| Some(ask_for_client_arrays(state, driver)))
}

/// For arrays that the shadow state cannot describe.
fn ask_for_client_arrays(state: &State, driver: &mut Driver) -> Vec<EnabledArray> {
    let (device, mut arrays) = (&state.device, Vec::new());
    for number in 0..ARRAY_COUNT {
        let [enabled, pointer] = array_rows(number);
        let is_attribute = enabled.row == Row::ATTRIBUTE_ENABLED;
        let count = if is_attribute { device.vertex_attributes } else { device.indices(enabled.row).into() };
        if u32::from(enabled.index) >= count {
            continue;
        }
        let divisor = (is_attribute && device.has_row(Row::ATTRIBUTE_DIVISOR))
            .then(|| Row::ATTRIBUTE_DIVISOR.at(number));
        let saved = Saved::take(driver, device, [enabled, pointer].into_iter().chain(divisor));
        let values: Vec<_> = saved.values().map(|(_, fields)| fields).collect();
        if let [[1], pointer @ [0, ..], rest @ ..] = &values[..] {
            let divisor = rest.first().map_or(0, |divisor| divisor[0] as u32);
            arrays.push(EnabledArray { number, pointer: ArrayPointer::of(pointer), divisor });
        }
    }
    arrays
}

/// The bytes of each client array that a call reads, from its pointer. `None` means that this cannot be told.
pub fn client_reads(gl: &mut impl Inspect, call: LiveCall) -> Option<Vec<(EnabledArray, Range<usize>)>> {
    let (command, effect) = (call.command(), call.command().effect());
    let reads_arrays = command.core() == Command::ArrayElement
        || command.role() == Role::Draw
            && !matches!(effect, Effect::Begin | Effect::Draw(DrawForm::Rectangle))
        || command.category() == crate::gl::Category::Draw && effect == Effect::Barrier;
    let arrays = if reads_arrays { client_arrays(gl)? } else { Vec::new() };
    if arrays.is_empty() {
        return Some(Vec::new());
    }
    let mut draws = Vec::new();
    match effect {
        Effect::Vertex => draws.push(DrawCall { first: call.args().int(0), count: 1, ..DrawCall::RECTANGLE }),
        Effect::Draw(form) if form.for_each(call.args(), &call, |draw| draws.push(draw)) => {}
        _ => return None,
    }
    let mut vertices: Option<Range<usize>> = None;
    for &draw in &draws {
        let read = vertices_read(gl, draw)?;
        if !read.is_empty() {
            vertices =
                Some(vertices.map_or(read.clone(), |all| all.start.min(read.start)..all.end.max(read.end)));
        }
    }
    let Some((vertices, draw)) = vertices.zip(draws.first()).filter(|(_, draw)| draw.instances > 0) else {
        return Some(Vec::new());
    };
    let bytes = |array: EnabledArray| {
        let first_instance = draw.base_instance as usize;
        let used = match array.divisor {
            0 => vertices.clone(),
            divisor => first_instance..first_instance + (draw.instances as usize).div_ceil(divisor as usize),
        };
        let (step, size) = (array.pointer.step(), array.pointer.format.size());
        Some((array, used.start.checked_mul(step)?..(used.end - 1).checked_mul(step)?.checked_add(size)?))
    };
    arrays.into_iter().map(bytes).collect()
}

fn vertices_read(gl: &mut impl Inspect, draw: DrawCall) -> Option<Range<usize>> {
    /// A program may promise far more than it has, to say that it does not know.
    const LARGEST_PROMISE: u32 = 1 << 24;
    let count = draw.count.max(0) as usize;
    let Some(source) = draw.indices else {
        return Some(usize::try_from(draw.first).map_or(0..0, |first| first..first + count));
    };
    let Some((mut low, mut high)) = bounds_of(gl, source, count)? else { return Some(0..0) };
    // A driver may copy all of a promised range, whatever the indices are.
    if let Some((start, end)) = source.range.filter(|&(_, end)| end < LARGEST_PROMISE) {
        (low, high) = (low.min(start), high.max(end));
    }
    let shifted = |index: u32| usize::try_from(i64::from(index) + i64::from(draw.first)).ok();
    Some(shifted(low)?..shifted(high)? + 1)
}

/// The lowest and highest index, if there is any. The outer `None` means that they cannot be read.
fn bounds_of(gl: &mut impl Inspect, source: IndexSource, count: usize) -> Option<Option<(u32, u32)>> {
    let length = count.checked_mul(source.size).filter(|&length| length <= MAX_PAYLOAD_BYTES)?;
    if length == 0 {
        return Some(None);
    }
    if gl.state().restart_marker(source.size).is_none() {
        let (state, driver) = gl.settled()?;
        state.learn_draw_inputs(driver);
    }
    let marker = gl.state().restart_marker(source.size)?;
    let bounds = |bytes: &[u8]| Some(index_bounds(bytes, source.size, marker));
    if !has_buffer(gl, ELEMENT_ARRAY_BUFFER)? {
        // SAFETY: the draw reads these indices.
        return bounds(unsafe { readable(source.at as Pointer, length) }?);
    }
    let state = gl.state();
    if let Some(name) = state.buffer_slot(ELEMENT_ARRAY_BUFFER).and_then(|slot| state.get(slot))
        && let Some(copy) = state.share.objects().buffers.contents(name)
    {
        return bounds(copy.get(source.at..)?.get(..length)?);
    }
    let (state, driver) = gl.settled()?;
    bounds(&read_bound_buffer(
        driver,
        &state.device,
        ELEMENT_ARRAY_BUFFER,
        source.at..source.at.checked_add(length)?,
    )?)
}

impl Recorder {
    pub(super) fn record_client_arrays(&mut self, gl: &mut impl Inspect, call: LiveCall) {
        // `glArrayElement` reads the arrays between Begin and End, where the driver cannot be asked about them.
        if call.command().effect() == Effect::Begin && gl.state().reads_program_memory() {
            client_arrays(gl);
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
            self.session.writer.gap(format!("the client arrays of some {} calls", call.command().name()));
        }
    }
}
