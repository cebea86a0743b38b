//! Mapped buffers, which the program writes with no call to show for it.

use std::ops::Range;

use super::{Inspect, Recorder};
use crate::gl::enums::*;
use crate::gl::{Api, BufferOp, BufferRef, Command, Device, Driver, Effect, LiveCall, Role};
use crate::state::{Buffers, State, with_buffer};
use crate::trace::format::MAPPED_WRITE;

/// A persistent mapping is compared with its last contents in pieces of this size.
const BLOCK: usize = 256;
const MAX_RECORD_BYTES: usize = 16 << 20;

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

/// Part of the buffer that is bound to a target, if the driver can be asked for it without an error.
pub fn read_bound_buffer(
    driver: &mut Driver,
    device: &Device,
    target: u32,
    range: Range<usize>,
) -> Option<Vec<u8>> {
    let has_storage = device.offers(Command::BufferStorage) || device.offers(Command::BufferStorageEXT);
    let mut ask = |name| driver.buffer_value(target, name);
    if !Buffers::can_read_back(device) || range.is_empty() || range.end > ask(BUFFER_SIZE) as usize {
        return None;
    }
    let is_mapped = ask(BUFFER_MAPPED) != 0;
    let is_readable = if device.api == Api::Es {
        let is_sealed = has_storage
            && ask(BUFFER_IMMUTABLE_STORAGE) != 0
            && ask(BUFFER_STORAGE_FLAGS) & MAP_READ_BIT == 0;
        !is_mapped && !is_sealed
    } else {
        !is_mapped || has_storage && ask(BUFFER_ACCESS_FLAGS) & MAP_PERSISTENT_BIT != 0
    };
    if !is_readable {
        return None;
    }
    let mut bytes = vec![0; range.len()];
    driver.read_buffer(target, range.start, &mut bytes).then_some(bytes)
}

/// The buffer that a call edits.
fn edited_buffer(gl: &mut impl Inspect, call: LiveCall, which: BufferRef) -> Option<u32> {
    match which {
        BufferRef::Named(at) => Some(call.args().uint(at.into())),
        BufferRef::Bound(at) => {
            let (state, driver) = gl.settled()?;
            state.learn_bound_buffer(driver, call.args().uint(at.into()))
        }
    }
}

fn persistent_buffers(state: &State) -> Vec<u32> {
    let wanted = MAP_PERSISTENT_BIT | MAP_WRITE_BIT;
    let objects = state.share.objects();
    objects
        .buffers
        .mappings
        .iter()
        .filter(|(_, mapping)| mapping.access & wanted == wanted)
        .map(|(&name, _)| name)
        .collect()
}

impl Recorder {
    /// Before a call that publishes or may read what has been written.
    pub(super) fn record_mapped_writes(&mut self, gl: &mut impl Inspect, call: LiveCall) {
        let (command, effect) = (call.command(), call.command().effect());
        if command.role() == Role::Sets
            || effect.is_per_vertex()
            || matches!(effect, Effect::GetState | Effect::Lookup | Effect::GetError)
        {
            return;
        }
        self.watches_mappings = gl.state().share.objects().buffers.any_mapped();
        if !self.watches_mappings {
            return;
        }
        for buffer in persistent_buffers(gl.state()) {
            self.record_changes(gl, buffer);
        }
        let Effect::Buffer(op @ (BufferOp::FlushRange | BufferOp::Unmap), which) = effect else { return };
        let Some(buffer) = edited_buffer(gl, call, which) else { return };
        let is_written =
            |mapped: &Mapped| mapped.access & (MAP_WRITE_BIT | MAP_PERSISTENT_BIT) == MAP_WRITE_BIT;
        let Some(mapped) = mapping_of(gl, buffer).filter(is_written) else { return };
        // SAFETY: the driver has just said that this is mapped.
        let memory = unsafe { &*mapped.memory };
        if op == BufferOp::FlushRange {
            let offset = call.args().get(1);
            if let Some(bytes) = memory.get(offset..).and_then(|rest| rest.get(..call.args().get(2))) {
                self.record_write(buffer, offset, bytes);
            }
        } else if mapped.access & MAP_FLUSH_EXPLICIT_BIT == 0 {
            self.record_write(buffer, 0, memory);
        }
    }

    /// After any call: starts watching a new mapping.
    pub(super) fn follow_mappings(&mut self, gl: &mut impl Inspect, call: LiveCall, result: u64) {
        if let Effect::Buffer(BufferOp::Map | BufferOp::MapRange, which) = call.command().effect()
            && result != 0
            && let Some(buffer) = edited_buffer(gl, call, which)
        {
            self.watch_mapping(gl, buffer);
        }
    }

    /// Records all of a persistent mapping. What it starts with may be undefined, and so differ in a replay, yet
    /// equal what the program writes.
    pub(super) fn watch_mapping(&mut self, gl: &mut impl Inspect, buffer: u32) {
        self.watches_mappings = true;
        if self.session.options.payloads && persistent_buffers(gl.state()).contains(&buffer) {
            if let Some(mapping) = gl.state().share.objects().buffers.mappings.get_mut(&buffer) {
                mapping.recorded.clear();
            }
            self.record_changes(gl, buffer);
        }
    }

    fn record_changes(&mut self, gl: &mut impl Inspect, buffer: u32) {
        let Some(mapped) = mapping_of(gl, buffer) else { return };
        // SAFETY: the driver has just said that this is mapped.
        let memory = unsafe { &*mapped.memory };
        let mut objects = gl.state().share.objects();
        let Some(mapping) = objects.buffers.mappings.get_mut(&buffer) else { return };
        if mapping.recorded.len() != memory.len() {
            mapping.recorded = memory.to_vec();
            return self.record_write(buffer, 0, &mapping.recorded);
        }
        for (block, (now, before)) in memory.chunks(BLOCK).zip(mapping.recorded.chunks_mut(BLOCK)).enumerate()
        {
            if now != before {
                before.copy_from_slice(now);
                self.record_write(buffer, block * BLOCK, before);
            }
        }
    }

    fn record_write(&mut self, buffer: u32, offset: usize, bytes: &[u8]) {
        for (piece, offset) in bytes.chunks(MAX_RECORD_BYTES).zip((offset as u64..).step_by(MAX_RECORD_BYTES))
        {
            self.encoder.other(MAPPED_WRITE, &[&buffer.to_le_bytes(), &offset.to_le_bytes(), piece]);
            self.commit_if_full();
        }
    }
}
