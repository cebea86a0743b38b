//! A share group's buffers and their mappings, with copies of small ones, from which draws are merged.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::objects::SmallNames;
use crate::gl::enums::*;
use crate::gl::{Api, Args, BufferOp, Device, Driver, LiveCall, Since};

/// Larger buffers are not copied, so their draws are not merged.
const MAX_COPY_BYTES: usize = 4 << 20;
const MAX_TOTAL_BYTES: usize = 32 << 20;
/// Reading a buffer back waits for the GPU, so one that keeps changing out of sight is given up on.
const MAX_READBACKS: u8 = 2;
/// Once this much has been copied that no merged draw has read, a buffer's uploads are only forwarded.
const MAX_IDLE_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Buffer {
    /// How many buffers had been deleted when this one was first seen, which tells it from others of its name.
    born: u64,
    immutable: bool,
    /// The GPU or a mapping can write it with no call to show for it.
    volatile: bool,
    /// Something other than a mapping can write it, so that a mapping may lag behind.
    device_writes: bool,
    /// What has been copied since the batcher last wanted it.
    idle_bytes: usize,
    /// `bytes` is its whole contents while this is [`Buffers::copy_epoch`]. The allocation outlives that, as
    /// streaming refills it.
    copied_in: u64,
    bytes: Vec<u8>,
    readbacks: u8,
}

#[derive(Default)]
pub struct Mapping {
    pub address: usize,
    pub offset: usize,
    pub length: usize,
    /// As `glMapBufferRange` takes it.
    pub access: u32,
    /// What a trace has so far of a persistent mapping.
    #[cfg_attr(not(feature = "trace"), allow(dead_code, reason = "only recording needs it"))]
    pub recorded: Vec<u8>,
    #[cfg_attr(not(feature = "trace"), allow(dead_code, reason = "only recording needs it"))]
    pub recorded_blocks: Vec<bool>,
}

impl Mapping {
    fn is_persistent(&self) -> bool {
        self.access & MAP_PERSISTENT_BIT != 0
    }

    /// Whether the program writes through it with no call at all.
    pub fn is_streamed(&self) -> bool {
        self.access & (MAP_PERSISTENT_BIT | MAP_WRITE_BIT | MAP_FLUSH_EXPLICIT_BIT)
            == MAP_PERSISTENT_BIT | MAP_WRITE_BIT
    }
}

pub struct Buffers {
    by_name: FxHashMap<u32, Buffer>,
    /// Those that were seen bound, so that binding them cannot fail.
    existing: FxHashSet<u32>,
    pub mappings: FxHashMap<u32, Mapping>,
    /// Mappings through a target whose binding is not known.
    unnamed_mappings: u32,
    total_bytes: usize,
    deletions: u64,
    copy_epoch: u64,
    small_names: Arc<SmallNames>,
}

impl Buffers {
    pub(super) fn new(small_names: Arc<SmallNames>) -> Self {
        Self {
            by_name: FxHashMap::default(),
            existing: FxHashSet::default(),
            mappings: FxHashMap::default(),
            unnamed_mappings: 0,
            total_bytes: 0,
            deletions: 0,
            copy_epoch: 1,
            small_names,
        }
    }

    pub fn can_read_back(device: &Device) -> bool {
        device.is(Since::both(20, 30))
    }

    #[cfg(feature = "trace")]
    pub fn names(&self) -> impl Iterator<Item = u32> {
        self.by_name.keys().copied()
    }

    fn entry(&mut self, name: u32) -> &mut Buffer {
        self.by_name.entry(name).or_insert_with(|| Buffer { born: self.deletions, ..Buffer::default() })
    }

    /// 0 if it is not known to exist, 2 if it is volatile, and otherwise 1.
    pub(super) fn standing(&self, name: u32) -> u8 {
        let buffer = self.by_name.get(&name).filter(|_| self.existing.contains(&name));
        buffer.map_or(0, |buffer| 1 + u8::from(buffer.volatile))
    }

    pub(super) fn note_exists(&mut self, name: u32) {
        self.entry(name);
        self.existing.insert(name);
        self.small_names.set_buffer(name, self.standing(name));
    }

    pub fn make_volatile(&mut self, name: u32) {
        self.entry(name).device_writes = true;
        self.stop_copying(name);
    }

    fn stop_copying(&mut self, name: u32) {
        let buffer = self.entry(name);
        (buffer.volatile, buffer.copied_in) = (true, 0);
        self.total_bytes -= std::mem::take(&mut buffer.bytes).capacity();
        self.small_names.set_buffer(name, self.standing(name));
    }

    pub fn drop_copies(&mut self) {
        self.copy_epoch += 1;
    }

    /// Forgets what calls that went unseen could have undone. A warning such as "volatile" stays.
    pub(super) fn doubt(&mut self) {
        self.drop_copies();
        for name in std::mem::take(&mut self.existing) {
            self.small_names.set_buffer(name, 0);
        }
        // They may have ended, so nothing may be read through them.
        for mapping in self.mappings.values_mut() {
            mapping.address = 0;
        }
    }

    pub(super) fn remove(&mut self, name: u32) {
        self.total_bytes -= self.by_name.remove(&name).map_or(0, |buffer| buffer.bytes.capacity());
        self.existing.remove(&name);
        self.mappings.remove(&name);
        self.small_names.set_buffer(name, 0);
        self.deletions += 1;
    }

    pub(super) fn deletions(&self) -> u64 {
        self.deletions
    }

    /// Whether the buffer of this name is the one that had it after this many deletions.
    pub(super) fn has_lived_since(&self, name: u32, deletions: u64) -> bool {
        self.by_name.get(&name).is_some_and(|buffer| buffer.born <= deletions)
    }

    /// Whether a buffer may be mapped in a way that makes a draw from it fail.
    pub fn fails_draws(&self, name: u32) -> bool {
        self.unnamed_mappings > 0 || self.mappings.get(&name).is_some_and(|mapping| !mapping.is_persistent())
    }

    pub fn any_fails_draws(&self) -> bool {
        self.unnamed_mappings > 0 || !self.mappings.values().all(Mapping::is_persistent)
    }

    /// What a draw that is made now would read, from the buffer's copy or through its persistent mapping.
    #[inline(always)]
    pub fn read(&self, name: u32, start: usize, length: usize) -> Option<&[u8]> {
        let buffer = self.by_name.get(&name)?;
        if buffer.copied_in == self.copy_epoch {
            return buffer.bytes.get(start..)?.get(..length);
        }
        let mapping =
            self.mappings.get(&name).filter(|mapping| mapping.is_persistent() && mapping.address != 0)?;
        let start = start
            .checked_sub(mapping.offset)
            .filter(|start| start.saturating_add(length) <= mapping.length)?;
        // SAFETY: the range lies within a live mapping.
        (!buffer.device_writes)
            .then(|| unsafe { std::slice::from_raw_parts((mapping.address + start) as *const u8, length) })
    }

    #[inline]
    pub(super) fn has_idle_copy(&self, name: u32) -> bool {
        self.by_name.get(&name).is_some_and(|buffer| buffer.idle_bytes > MAX_IDLE_BYTES)
    }

    pub(super) fn any_streamed(&self) -> bool {
        self.mappings.values().any(Mapping::is_streamed)
    }

    #[inline]
    pub fn is_streamed(&self, name: u32) -> bool {
        self.mappings.get(&name).is_some_and(Mapping::is_streamed)
    }

    #[inline(always)]
    pub fn contents(&self, name: u32) -> Option<&[u8]> {
        self.by_name
            .get(&name)
            .filter(|buffer| buffer.copied_in == self.copy_epoch)
            .map(|buffer| &*buffer.bytes)
    }

    /// What the copy last held, even if another context has outdated it since.
    pub fn last_contents(&self, name: u32) -> &[u8] {
        self.by_name.get(&name).map_or(&[], |buffer| &buffer.bytes)
    }

    /// Takes an upload into the buffer's copy, if the call is certain to succeed and there is room.
    #[inline]
    pub fn copy_upload(&mut self, op: BufferOp, name: u32, call: LiveCall) -> bool {
        let (args, is_mapped) = (call.args(), self.unnamed_mappings > 0);
        let Some(buffer) =
            self.by_name.get_mut(&name).filter(|buffer| !buffer.volatile && !buffer.immutable && !is_mapped)
        else {
            return false;
        };
        match op {
            BufferOp::Data => {
                let size = args.get::<usize>(1);
                let has_room = size <= MAX_COPY_BYTES
                    && self.total_bytes + size.saturating_sub(buffer.bytes.capacity()) <= MAX_TOTAL_BYTES;
                if !has_room || !matches!(args.uint(3), STREAM_DRAW | STATIC_DRAW | DYNAMIC_DRAW) {
                    return false;
                }
                // SAFETY: the call is valid, so the driver reads as much.
                let data = unsafe { args.bytes(2, size) };
                // With no data the contents are undefined, so the old ones serve.
                if data.is_some() || buffer.bytes.len() != size {
                    self.total_bytes += buffer.make_room(size);
                    buffer.bytes.extend_from_slice(data.unwrap_or_default());
                    buffer.bytes.resize(size, 0);
                    buffer.idle_bytes = buffer.idle_bytes.saturating_add(size.min(MAX_IDLE_BYTES / 4));
                }
                buffer.copied_in = self.copy_epoch;
            }
            BufferOp::SubData if buffer.copied_in == self.copy_epoch => {
                let range = buffer.bytes.get_mut(args.get(1)..).and_then(|rest| rest.get_mut(..args.get(2)));
                let Some(range) = range else { return false };
                // SAFETY: as above.
                let Some(data) = (unsafe { args.bytes(3, range.len()) }) else { return false };
                range.copy_from_slice(data);
                buffer.idle_bytes = buffer.idle_bytes.saturating_add(data.len().min(MAX_IDLE_BYTES / 4));
            }
            _ => return false,
        }
        true
    }

    /// Accounts for a call that the copy has not taken. `name` is `None` if the target's binding is not known.
    pub(super) fn note_uncopied(&mut self, op: BufferOp, name: Option<u32>, succeeded: bool) {
        match (op, name) {
            (BufferOp::FlushRange, _) | (_, Some(0)) => {}
            (BufferOp::Unmap, None) => {
                self.unnamed_mappings = self.unnamed_mappings.saturating_sub(succeeded.into())
            }
            (_, None) => {
                // It could be any buffer.
                self.drop_copies();
                self.unnamed_mappings +=
                    u32::from(succeeded && matches!(op, BufferOp::Map | BufferOp::MapRange));
                for mapping in self.mappings.values_mut() {
                    mapping.address = 0;
                }
            }
            (BufferOp::Map | BufferOp::MapRange, Some(name)) => self.stop_copying(name),
            (BufferOp::DeviceWrite, Some(name)) => self.make_volatile(name),
            (BufferOp::Unmap, Some(name)) => _ = self.mappings.remove(&name),
            (BufferOp::Data | BufferOp::SubData | BufferOp::Storage, Some(name)) => {
                let buffer = self.entry(name);
                buffer.copied_in = 0;
                buffer.device_writes |= op == BufferOp::SubData && buffer.volatile;
                // New storage ends a mapping.
                if op != BufferOp::SubData && !buffer.immutable {
                    buffer.immutable = op == BufferOp::Storage;
                    self.mappings.remove(&name);
                }
            }
        }
    }

    /// An upload that was not even offered to the copy says nothing against reading the buffer back.
    pub(super) fn allow_readback(&mut self, name: u32) {
        if let Some(buffer) = self.by_name.get_mut(&name) {
            buffer.readbacks = 0;
        }
    }

    pub(super) fn note_mapping(&mut self, name: u32, op: BufferOp, args: Args, address: usize, size: usize) {
        let (offset, length, access) = match (op, args.uint(1)) {
            (BufferOp::MapRange, _) => (args.get(1), args.get(2), args.uint(3)),
            (_, READ_ONLY) => (0, size, MAP_READ_BIT),
            (_, WRITE_ONLY) => (0, size, MAP_WRITE_BIT),
            _ => (0, size, MAP_READ_BIT | MAP_WRITE_BIT),
        };
        self.mappings.insert(name, Mapping { address, offset, length, access, ..Mapping::default() });
    }

    /// Has a buffer's uploads copied again, and tells whether it is worth reading back.
    pub fn want_copy(&mut self, name: u32, device: &Device) -> bool {
        let Some(buffer) = self.by_name.get_mut(&name) else { return false };
        // One that is streamed through will soon be filled again.
        if std::mem::take(&mut buffer.idle_bytes) > MAX_IDLE_BYTES || buffer.copied_in == self.copy_epoch {
            return false;
        }
        // ES can only read by mapping, which immutable storage need not allow.
        let readable = |buffer: &Buffer| !buffer.volatile && (!buffer.immutable || device.api != Api::Es);
        let wanted =
            |buffer: &Buffer| buffer.copied_in != self.copy_epoch && buffer.readbacks < MAX_READBACKS;
        self.by_name.get(&name).is_some_and(|buffer| wanted(buffer) && readable(buffer))
            && self.existing.contains(&name)
            && Buffers::can_read_back(device)
    }

    /// Copies a buffer that was filled while copies were not kept. It must be bound to `GL_ARRAY_BUFFER`.
    pub fn read_back(&mut self, driver: &mut Driver, name: u32) {
        let Some(buffer) = self.by_name.get_mut(&name) else { return };
        buffer.readbacks += 1;
        let [size, mapped] =
            [BUFFER_SIZE, BUFFER_MAPPED].map(|name| driver.buffer_value(ARRAY_BUFFER, name) as usize);
        if mapped != 0 || size == 0 || size > MAX_COPY_BYTES || self.total_bytes + size > MAX_TOTAL_BYTES {
            return;
        }
        self.total_bytes += buffer.make_room(size);
        buffer.bytes.resize(size, 0);
        if driver.read_buffer(ARRAY_BUFFER, 0, &mut buffer.bytes) {
            buffer.copied_in = self.copy_epoch;
        }
    }
}

impl Buffer {
    /// Empties the copy, and gives the bytes by which its allocation grew.
    fn make_room(&mut self, size: usize) -> usize {
        let before = self.bytes.capacity();
        self.bytes.clear();
        self.bytes.reserve_exact(size);
        self.bytes.capacity() - before
    }
}
