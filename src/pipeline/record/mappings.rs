//! Mapped buffers, which the program writes with no call to show for it.

use super::{Pipeline, Recorder};
use crate::gl::enums::*;
use crate::gl::{Api, Args, BufferOp, BufferRef, Command, Effect, ObjectKind};
use crate::state::Buffers;
use crate::trace::format::{MAPPED_WRITE, push_other};

/// A persistent mapping is compared with its last contents in pieces of this size.
const BLOCK: usize = 256;
const MAX_RECORD_BYTES: usize = 16 << 20;

/// A buffer that is mapped for writing.
pub struct Mapping {
    buffer: u32,
    /// What it was mapped through, which is how it is found where that binding is not tracked.
    target: u32,
    /// What has been recorded of a persistent mapping.
    recorded: Vec<u8>,
}

/// A mapping as the driver describes it now.
pub struct Mapped<'a> {
    pub memory: &'a mut [u8],
    pub offset: u32,
    pub access: u32,
}

fn binding_of(target: u32) -> u32 {
    match target {
        ELEMENT_ARRAY_BUFFER => ELEMENT_ARRAY_BUFFER_BINDING,
        TRANSFORM_FEEDBACK_BUFFER => TRANSFORM_FEEDBACK_BUFFER_BINDING,
        ATOMIC_COUNTER_BUFFER => ATOMIC_COUNTER_BUFFER_BINDING,
        DISPATCH_INDIRECT_BUFFER => DISPATCH_INDIRECT_BUFFER_BINDING,
        QUERY_BUFFER => QUERY_BUFFER_BINDING,
        PARAMETER_BUFFER => PARAMETER_BUFFER_BINDING,
        _ => crate::state::BUFFER_TARGETS
            .iter()
            .find(|member| member.name == target)
            .map_or(target, |member| member.query),
    }
}

impl Pipeline {
    /// Works with a buffer bound to `GL_ARRAY_BUFFER`, if it is a buffer.
    pub(super) unsafe fn with_buffer<R>(
        &mut self,
        buffer: u32,
        work: impl FnOnce(&mut Self) -> Option<R>,
    ) -> Option<R> {
        // SAFETY: the caller vouches that the context is current, and the binding is put back.
        unsafe {
            self.send_held();
            let before = self.ask(ARRAY_BUFFER_BINDING).filter(|_| self.driver.IsBuffer(buffer) != 0)?;
            self.driver.BindBuffer(ARRAY_BUFFER, buffer);
            let result = work(self);
            self.driver.BindBuffer(ARRAY_BUFFER, before);
            result
        }
    }

    pub(super) unsafe fn buffer_value(&mut self, target: u32, name: u32) -> u32 {
        // SAFETY: the caller vouches that a buffer is bound there, and that the name exists.
        self.driver.read(|gl, to| unsafe { gl.GetBufferParameteriv(target, name, to) })
    }

    /// Asks the driver each time, so that no unmapping can be missed.
    ///
    /// # Safety
    /// The context must be current, and the memory must not be used after another GL call of the program's.
    pub unsafe fn mapping_of<'a>(&mut self, buffer: u32) -> Option<Mapped<'a>> {
        self.driver.can_call(Command::GetBufferPointerv).then_some(())?;
        // SAFETY: passed on to the caller. The driver gives the mapping's address and length.
        unsafe {
            self.with_buffer(buffer, |this| {
                let address: usize =
                    this.driver.read(|gl, to| gl.GetBufferPointerv(ARRAY_BUFFER, BUFFER_MAP_POINTER, to));
                let [length, offset, access] = match this.driver.can_call(Command::MapBufferRange) {
                    true => [BUFFER_MAP_LENGTH, BUFFER_MAP_OFFSET, BUFFER_ACCESS_FLAGS]
                        .map(|name| this.buffer_value(ARRAY_BUFFER, name)),
                    false => {
                        let reads_only = this.buffer_value(ARRAY_BUFFER, BUFFER_ACCESS) == READ_ONLY;
                        [
                            this.buffer_value(ARRAY_BUFFER, BUFFER_SIZE),
                            0,
                            if reads_only { MAP_READ_BIT } else { MAP_WRITE_BIT },
                        ]
                    }
                };
                (address != 0).then(|| Mapped {
                    memory: std::slice::from_raw_parts_mut(address as *mut u8, length as usize),
                    offset,
                    access,
                })
            })
        }
    }

    /// Part of the buffer that is bound to a target, if the driver can be asked for it without an error.
    pub(super) unsafe fn read_bound_buffer(
        &mut self,
        target: u32,
        offset: usize,
        length: usize,
    ) -> Option<Vec<u8>> {
        // SAFETY: the caller vouches that a buffer is bound, and the range is checked against its size.
        unsafe {
            let device = &self.state.device;
            let (es, has_storage) = (
                device.api == Api::Es,
                device.offers(Command::BufferStorage) || device.offers(Command::BufferStorageEXT),
            );
            Buffers::can_read_back(device).then_some(())?;
            (offset.checked_add(length)? <= self.buffer_value(target, BUFFER_SIZE) as usize && length > 0)
                .then_some(())?;
            let is_mapped = self.buffer_value(target, BUFFER_MAPPED) != 0;
            let is_readable = if es {
                let is_sealed = has_storage
                    && self.buffer_value(target, BUFFER_IMMUTABLE_STORAGE) != 0
                    && self.buffer_value(target, BUFFER_STORAGE_FLAGS) & MAP_READ_BIT == 0;
                !is_mapped && !is_sealed
            } else {
                !is_mapped
                    || has_storage && self.buffer_value(target, BUFFER_ACCESS_FLAGS) & MAP_PERSISTENT_BIT != 0
            };
            let mut bytes = is_readable.then(|| vec![0; length])?;
            self.driver.read_buffer(target, offset, &mut bytes).then_some(bytes)
        }
    }

    /// Before a call that publishes or may read what has been written.
    pub(super) unsafe fn record_mapped_writes(
        &mut self,
        recorder: &mut Recorder,
        command: Command,
        args: Args,
    ) {
        let effect = command.effect();
        if recorder.mappings.is_empty()
            || matches!(
                effect,
                Effect::Set(_) | Effect::Uniform(_) | Effect::GetState | Effect::Lookup | Effect::GetError
            )
        {
            return;
        }
        for at in 0..recorder.mappings.len() {
            let Mapping { buffer, target, .. } = recorder.mappings[at];
            // SAFETY: passed on to the caller. A target that was mapped through exists.
            let (op, mapped) = unsafe {
                let op = match effect {
                    Effect::Buffer(op, BufferRef::Named(_)) if args.uint(0) == buffer => Some(op),
                    Effect::Buffer(op, BufferRef::Bound(_))
                        if args.uint(0) == target
                            || self.state.buffer_slot(args.uint(0)).is_some_and(|slot| slot.1) =>
                    {
                        self.send_held();
                        Some(op).filter(|_| self.ask(binding_of(args.uint(0))) == Some(buffer))
                    }
                    _ => None,
                };
                (op, self.mapping_of(buffer))
            };
            let Some(Mapped { memory, access, .. }) = mapped else { continue };
            let is_explicit = access & MAP_FLUSH_EXPLICIT_BIT != 0;
            match op {
                _ if access & MAP_PERSISTENT_BIT != 0 => record_changes(recorder, at, memory),
                Some(BufferOp::FlushRange) => {
                    let offset = args.get(1);
                    memory
                        .get(offset..)
                        .and_then(|rest| rest.get(..args.get(2)))
                        .into_iter()
                        .for_each(|bytes| record_write(recorder, buffer, offset, bytes));
                }
                Some(BufferOp::Unmap) if !is_explicit => record_write(recorder, buffer, 0, memory),
                _ => {}
            }
        }
    }

    /// After any call: starts watching a new mapping, and stops watching those that have ended.
    pub(super) unsafe fn follow_mappings(
        &mut self,
        recorder: &mut Recorder,
        command: Command,
        args: Args,
        result: u64,
    ) {
        // SAFETY: passed on to the caller. A target that has just been mapped exists.
        unsafe {
            match command.effect() {
                Effect::Buffer(BufferOp::Map | BufferOp::MapRange, which) if result != 0 => {
                    let buffer = if let BufferRef::Named(_) = which {
                        Some(args.uint(0))
                    } else {
                        self.ask(binding_of(args.uint(0)))
                    };
                    buffer.into_iter().for_each(|buffer| self.watch_mapping(recorder, buffer, args.uint(0)));
                }
                Effect::Buffer(BufferOp::Unmap | BufferOp::Data, _) | Effect::Delete(ObjectKind::Buffer) => {
                    recorder.mappings.retain(|mapping| self.mapping_of(mapping.buffer).is_some());
                }
                _ => {}
            }
        }
    }

    pub(super) unsafe fn watch_mapping(&mut self, recorder: &mut Recorder, buffer: u32, target: u32) {
        // SAFETY: passed on to the caller.
        let Some(mapped) =
            (unsafe { self.mapping_of(buffer) }).filter(|mapped| mapped.access & MAP_WRITE_BIT != 0)
        else {
            return;
        };
        if recorder.encoder.keeps_payloads {
            let recorded =
                if mapped.access & MAP_PERSISTENT_BIT != 0 { mapped.memory.to_vec() } else { Vec::new() };
            // What it starts with may be undefined, and so differ in a replay, yet equal what the program writes.
            record_write(recorder, buffer, 0, &recorded);
            recorder.mappings.push(Mapping { buffer, target, recorded });
        }
    }
}

fn record_write(recorder: &mut Recorder, buffer: u32, offset: usize, bytes: &[u8]) {
    for (piece, offset) in bytes.chunks(MAX_RECORD_BYTES).zip((offset as u64..).step_by(MAX_RECORD_BYTES)) {
        push_other(
            &mut recorder.encoder.bytes,
            MAPPED_WRITE,
            &[&buffer.to_le_bytes(), &offset.to_le_bytes(), piece],
        );
        recorder.commit_if_full();
    }
}

fn record_changes(recorder: &mut Recorder, at: usize, memory: &[u8]) {
    let mut recorded = std::mem::take(&mut recorder.mappings[at].recorded);
    recorded.resize(memory.len(), 0);
    for (block, (now, before)) in memory.chunks(BLOCK).zip(recorded.chunks_mut(BLOCK)).enumerate() {
        if now != before {
            before.copy_from_slice(now);
            record_write(recorder, recorder.mappings[at].buffer, block * BLOCK, before);
        }
    }
    recorder.mappings[at].recorded = recorded;
}
