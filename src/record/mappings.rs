//! Mapped buffers, which the program writes with no call to show for it.
//!
//! A plain mapping is recorded when it is flushed or unmapped. A persistent one may be written at any time, so before
//! each call the parts that the call uses are compared with what the trace has. The rest is never looked at.

use std::ops::Range;

use super::ask::{A_BUFFER, make, with_object};
use super::buffer_uses::{BufferUse, Writes, buffer_uses};
use super::call::args;
use super::{Inspect, Recorder};
use crate::gl::enums::*;
use crate::gl::{Api, BufferOp, BufferRef, Command, Device, Driver, Effect, LiveCall, Role, Row};
use crate::state::{Buffers, Mapping, with_buffer};
use crate::trace::format::{MAPPED_WRITE, MAX_PAYLOAD_BYTES};

/// A persistent mapping enters the trace in pieces of this size.
const BLOCK: usize = 256;
const MAX_RECORD_BYTES: usize = 16 << 20;
/// A program that has left a storage buffer alone for this many calls is taken to only read it.
const QUIET_CALLS: u32 = 32;

/// A mapping as the driver describes it now.
pub struct Mapped {
    pub memory: *mut [u8],
    pub offset: u32,
    pub access: u32,
}

/// Asks the driver each time, so that no unmapping can be missed. The memory lasts until the program's next call.
pub fn mapping_of(gl: &mut impl Inspect, buffer: u32) -> Option<Mapped> {
    let (_, driver) = gl.settled().filter(|(_, driver)| driver.can_call(Command::GetBufferPointerv))?;
    with_buffer(driver, buffer, |driver| {
        // SAFETY: the name has one value.
        let address: usize =
            driver.read(|gl, to| unsafe { gl.GetBufferPointerv(ARRAY_BUFFER, BUFFER_MAP_POINTER, to) });
        let has_ranges = driver.can_call(Command::MapBufferRange);
        let mut ask = |name| driver.buffer_value(ARRAY_BUFFER, name);
        let [length, offset, access] = if has_ranges {
            [BUFFER_MAP_LENGTH, BUFFER_MAP_OFFSET, BUFFER_ACCESS_FLAGS].map(ask)
        } else {
            [ask(BUFFER_SIZE), 0, if ask(BUFFER_ACCESS) == READ_ONLY { MAP_READ_BIT } else { MAP_WRITE_BIT }]
        };
        let memory = std::ptr::slice_from_raw_parts_mut(address as *mut u8, length as usize);
        (address != 0).then_some(Mapped { memory, offset, access })
    })
}

/// Whether what is written through a mapping with this access may reach the GPU with no further call.
pub fn is_watched(access: u32) -> bool {
    let wanted = MAP_PERSISTENT_BIT | MAP_WRITE_BIT;
    access & wanted == wanted
        && access & (MAP_FLUSH_EXPLICIT_BIT | MAP_COHERENT_BIT) != MAP_FLUSH_EXPLICIT_BIT
}

/// Part of a buffer, from wherever it can be had.
pub fn read_buffer(gl: &mut impl Inspect, name: u32, range: Range<usize>) -> Option<Vec<u8>> {
    let objects = gl.state().share.objects();
    if let Some(copy) = objects.buffers.contents(name) {
        return Some(copy.get(range)?.to_vec());
    }
    if let Some(mapping) = objects.buffers.mappings.get(&name).filter(|mapping| is_watched(mapping.access))
        && let Some(start) = range.start.checked_sub(mapping.offset)
        && let Some(bytes) = memory_of(mapping).get(start..).and_then(|rest| rest.get(..range.len()))
    {
        return Some(bytes.to_vec());
    }
    drop(objects);
    let (state, driver) = gl.settled()?;
    let elements = state.buffer_slot(ELEMENT_ARRAY_BUFFER).and_then(|slot| state.get(slot));
    // A deleted buffer has no name to bind, and can still be read where it is bound.
    if elements == Some(name)
        || driver.IsBuffer(name) == 0 && driver.integer(ELEMENT_ARRAY_BUFFER_BINDING) == name
    {
        return read_bound_buffer(driver, &state.device, ELEMENT_ARRAY_BUFFER, range);
    }
    with_buffer(driver, name, |driver| read_bound_buffer(driver, &state.device, ARRAY_BUFFER, range))
}

/// Part of the buffer that is bound to a target, if the driver can be asked for it without an error.
pub fn read_bound_buffer(
    driver: &mut Driver,
    device: &Device,
    target: u32,
    range: Range<usize>,
) -> Option<Vec<u8>> {
    let has_storage = device.offers(Command::BufferStorage) || device.offers(Command::BufferStorageEXT);
    let mut ask = |name| driver.buffer_value(target, name);
    if !Buffers::can_read_back(device)
        || !(1..=MAX_PAYLOAD_BYTES).contains(&range.len())
        || range.end > ask(BUFFER_SIZE) as usize
    {
        return None;
    }
    let is_mapped = ask(BUFFER_MAPPED) != 0;
    if is_mapped && !(has_storage && ask(BUFFER_ACCESS_FLAGS) & MAP_PERSISTENT_BIT != 0) {
        return None;
    }
    let is_sealed =
        has_storage && ask(BUFFER_IMMUTABLE_STORAGE) != 0 && ask(BUFFER_STORAGE_FLAGS) & MAP_READ_BIT == 0;
    let mut bytes = vec![0; range.len()];
    if device.api != Api::Es || !is_mapped && !is_sealed {
        return driver.read_buffer(target, range.start, &mut bytes).then_some(bytes);
    }
    // ES reads only by mapping, so it takes a copy that can be mapped.
    let before = driver.integer(COPY_WRITE_BUFFER);
    let is_read = with_object(driver, A_BUFFER, |driver, copy| {
        driver.BindBuffer(COPY_WRITE_BUFFER, copy);
        // SAFETY: null stands for no data.
        unsafe {
            driver.BufferData(COPY_WRITE_BUFFER, range.len() as isize, std::ptr::null::<u8>(), STREAM_READ)
        };
        make(
            driver,
            Command::CopyBufferSubData,
            &[target, COPY_WRITE_BUFFER, range.start as u32, 0, range.len() as u32],
        );
        driver.read_buffer(COPY_WRITE_BUFFER, 0, &mut bytes)
    });
    driver.BindBuffer(COPY_WRITE_BUFFER, before);
    is_read.then_some(bytes)
}

/// The buffer that a call edits.
pub fn edited_buffer(gl: &mut impl Inspect, call: LiveCall, which: BufferRef) -> Option<u32> {
    match which {
        BufferRef::Named(at) => Some(call.args().uint(at.into())),
        BufferRef::Bound(at) => {
            let (state, driver) = gl.settled()?;
            state.learn_bound_buffer(driver, call.args().uint(at.into()))
        }
    }
}

/// It is empty if calls that went unseen may have ended the mapping.
fn memory_of<'a>(mapping: &Mapping) -> &'a [u8] {
    if mapping.address == 0 {
        return &[];
    }
    // SAFETY: the share group drops or zeroes a mapping with each call that could end it, and the callers hold its lock.
    unsafe { std::slice::from_raw_parts(mapping.address as *const u8, mapping.length) }
}

/// Brings the copy of a part of a mapping up to date, and gives the runs that changed. A block that has not been
/// recorded yet counts as changed: what it started with is undefined, and so may differ in a replay.
fn update_copy(mapping: &mut Mapping, memory: &[u8], part: Range<usize>, changes: &mut Vec<Range<usize>>) {
    if mapping.recorded.len() != memory.len() {
        // Zeroed pages take no memory until they are written.
        mapping.recorded = vec![0; memory.len()];
        mapping.recorded_blocks = vec![false; memory.len().div_ceil(BLOCK)];
    }
    let mut start = part.start;
    while start < part.end.min(memory.len()) {
        let block = start / BLOCK;
        let block_end = memory.len().min((block + 1) * BLOCK);
        let was_recorded = std::mem::replace(&mut mapping.recorded_blocks[block], true);
        let piece = if was_recorded { start..block_end.min(part.end) } else { block * BLOCK..block_end };
        start = block_end;
        let (now, before) = (&memory[piece.clone()], &mut mapping.recorded[piece.clone()]);
        if was_recorded && now == before {
            continue;
        }
        before.copy_from_slice(now);
        match changes.last_mut() {
            Some(last) if last.end == piece.start => last.end = piece.end,
            _ => changes.push(piece),
        }
    }
}

/// What the recorder keeps between calls in order to follow persistent mappings.
#[derive(Default)]
pub struct Streams {
    /// The buffers that have one.
    buffers: Vec<u32>,
    /// What the call in progress uses of them.
    uses: Vec<BufferUse>,
    changes: Vec<Range<usize>>,
    /// By program and buffer: for how many more calls to see whether the program writes it.
    trials: rustc_hash::FxHashMap<(u32, u32), u32>,
}

impl Recorder {
    /// Before a call that publishes or may read what has been written.
    pub(super) fn record_mapped_writes(&mut self, gl: &mut impl Inspect, call: LiveCall) {
        let (command, effect) = (call.command(), call.command().effect());
        if command.role() == Role::Sets
            || effect.is_per_vertex() && command.core() != Command::ArrayElement
            || matches!(effect, Effect::GetState | Effect::Lookup | Effect::GetError)
        {
            return;
        }
        if self.find_streams(gl) {
            let Streams { buffers, uses, .. } = &mut self.streams;
            buffer_uses(gl, call, buffers, uses);
            for at in 0..self.streams.uses.len() {
                self.record_changes(gl, at, false);
            }
        }
        if let Effect::Buffer(op @ (BufferOp::FlushRange | BufferOp::Unmap), which) = effect
            && let Some(buffer) = edited_buffer(gl, call, which)
        {
            self.record_published(gl, call, op, buffer);
        }
    }

    /// Tells whether there are any.
    fn find_streams(&mut self, gl: &mut impl Inspect) -> bool {
        let (objects, mut is_doubted) = (gl.state().share.objects(), false);
        self.streams.buffers.clear();
        for (&name, mapping) in
            objects.buffers.mappings.iter().filter(|(_, mapping)| is_watched(mapping.access))
        {
            self.streams.buffers.push(name);
            is_doubted |= mapping.address == 0;
        }
        drop(objects);
        for &name in self.streams.buffers.iter().filter(|_| is_doubted) {
            let mapped = mapping_of(gl, name);
            if let Some((mapping, mapped)) =
                gl.state().share.objects().buffers.mappings.get_mut(&name).zip(mapped)
            {
                (mapping.address, mapping.length) = (mapped.memory.addr(), mapped.memory.len());
                mapping.offset = mapped.offset as usize;
            }
        }
        self.watches_mappings = !self.streams.buffers.is_empty();
        self.watches_mappings
    }

    fn record_published(&mut self, gl: &mut impl Inspect, call: LiveCall, op: BufferOp, buffer: u32) {
        let Some(mapped) = mapping_of(gl, buffer).filter(|mapped| mapped.access & MAP_WRITE_BIT != 0) else {
            return;
        };
        // SAFETY: the driver has just said that this is mapped.
        let memory = unsafe { &*mapped.memory };
        let part = match op {
            BufferOp::FlushRange => {
                call.args().get(1)..call.args().get::<usize>(1).saturating_add(call.args().get(2))
            }
            _ if mapped.access & MAP_FLUSH_EXPLICIT_BIT == 0 || is_watched(mapped.access) => 0..memory.len(),
            _ => return,
        };
        if self.streams.buffers.contains(&buffer) {
            let bytes = mapped.offset as usize + part.start..part.end.saturating_add(mapped.offset as usize);
            self.streams.uses.push(BufferUse { buffer, bytes, writes: Writes::No });
            self.record_changes(gl, self.streams.uses.len() - 1, false);
        } else if let Some(bytes) = memory.get(part.clone()) {
            self.record_write(buffer, part.start, bytes);
        }
    }

    /// After any call. What the GPU writes must reach the copy before the program writes there again, since a write
    /// that equals the copy cannot be seen.
    pub(super) fn follow_mappings(&mut self, gl: &mut impl Inspect, call: LiveCall) {
        if let Effect::Buffer(BufferOp::Map | BufferOp::MapRange, _) = call.command().effect() {
            self.watches_mappings = true;
        }
        for at in 0..self.streams.uses.len() {
            let BufferUse { buffer, writes, .. } = self.streams.uses[at];
            if writes == Writes::No {
                continue;
            }
            let key = (gl.state()[Row::PROGRAM.slot()].value.first(), buffer);
            let trials = *self.streams.trials.entry(key).or_insert(QUIET_CALLS);
            if (writes == Writes::Yes || trials > 0)
                && let Some((_, driver)) = gl.settled()
            {
                driver.Finish();
                let has_written = self.record_changes(gl, at, true);
                self.streams
                    .trials
                    .insert(key, if has_written { u32::MAX } else { trials.saturating_sub(1) });
            }
        }
        self.streams.uses.clear();
    }

    /// Records what has changed in one of the call's uses, and tells whether anything has.
    fn record_changes(&mut self, gl: &mut impl Inspect, at: usize, has_waited: bool) -> bool {
        let BufferUse { buffer, ref bytes, .. } = self.streams.uses[at];
        let mut objects = gl.state().share.objects();
        let Some(mapping) = objects.buffers.mappings.get_mut(&buffer) else { return false };
        let part = bytes.start.saturating_sub(mapping.offset)..bytes.end.saturating_sub(mapping.offset);
        let mut changes = std::mem::take(&mut self.streams.changes);
        update_copy(mapping, memory_of(mapping), part, &mut changes);
        let has_changed = !changes.is_empty();
        if has_changed && has_waited {
            self.make_up(Command::Finish, &args![], 0);
        }
        for change in changes.drain(..) {
            self.record_write(buffer, change.start, &mapping.recorded[change]);
        }
        self.streams.changes = changes;
        // Another context that draws from these bytes will find them in the copy, and so not record them.
        if has_changed && !gl.state().share.is_alone() {
            self.commit();
        }
        has_changed
    }

    pub(super) fn record_write(&mut self, buffer: u32, offset: usize, bytes: &[u8]) {
        for (piece, offset) in bytes.chunks(MAX_RECORD_BYTES).zip((offset as u64..).step_by(MAX_RECORD_BYTES))
        {
            self.encoder.other(MAPPED_WRITE, &[&buffer.to_le_bytes(), &offset.to_le_bytes(), piece]);
            self.commit_if_full();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_part_that_is_used_is_compared_and_each_block_is_first_recorded_whole() {
        let mut memory = vec![0_u8; 1000];
        let mut mapping = Mapping::default();
        let mut changes_in = |memory: &[u8], part| {
            let mut changes = Vec::new();
            update_copy(&mut mapping, memory, part, &mut changes);
            changes.into_iter().map(|change| (change.start, change.end)).collect::<Vec<_>>()
        };
        assert_eq!(changes_in(&memory, 250..260), [(0, 512)]);
        assert_eq!(changes_in(&memory, 0..512), []);
        (memory[10], memory[300]) = (1, 1);
        assert_eq!(changes_in(&memory, 290..310), [(290, 310)]);
        assert_eq!(changes_in(&memory, 0..usize::MAX), [(0, 256), (512, 1000)]);
    }
}
