//! Buffer objects, with copies of small ones, from which draws are merged.

use rustc_hash::FxHashMap;

use crate::gl::enums::*;
use crate::gl::{Api, Args, BufferOp, Device, Driver, Since};

/// Larger buffers are not copied, so their draws are not merged.
const MAX_COPY_BYTES: usize = 4 << 20;
const MAX_TOTAL_BYTES: usize = 32 << 20;
/// Reading a buffer back waits for the GPU, so one that keeps changing out of sight is given up on.
const MAX_READBACKS: u8 = 2;

#[derive(Default)]
struct Buffer {
    /// It was seen bound, so binding it cannot fail.
    exists: bool,
    immutable: bool,
    /// The GPU or a mapping can write it with no call to show for it.
    volatile: bool,
    /// Whether `bytes` is its whole contents. The allocation outlives that, as streaming refills it.
    copied: bool,
    bytes: Vec<u8>,
    readbacks: u8,
}

#[derive(Default)]
pub struct Buffers {
    by_name: FxHashMap<u32, Buffer>,
    /// Buffers that may be mapped.
    mapped: Vec<u32>,
    unnamed_mappings: u32,
    total_bytes: usize,
    /// Copy what is uploaded: set while batching, and always where a buffer cannot be read back.
    pub keep_copies: bool,
}

impl Buffers {
    /// Targets through which only calls that the proxy follows can write.
    #[inline(always)]
    pub fn is_plain_target(target: u32) -> bool {
        matches!(
            target,
            ARRAY_BUFFER
                | ELEMENT_ARRAY_BUFFER
                | UNIFORM_BUFFER
                | PIXEL_UNPACK_BUFFER
                | COPY_READ_BUFFER
                | COPY_WRITE_BUFFER
                | DRAW_INDIRECT_BUFFER
        )
    }

    /// Whether the bind is certain to succeed, and tells nothing new about the buffer.
    #[inline(always)]
    pub fn can_bind(&self, name: u32, target: u32) -> bool {
        self.by_name
            .get(&name)
            .is_some_and(|buffer| buffer.exists && (Self::is_plain_target(target) || buffer.volatile))
    }

    pub fn can_read_back(device: &Device) -> bool {
        device.is(Since::both(20, 30))
    }

    #[cfg(feature = "trace")]
    pub fn names(&self) -> impl Iterator<Item = u32> {
        self.by_name.keys().copied()
    }

    pub fn note_exists(&mut self, name: u32) {
        self.by_name.entry(name).or_default().exists = true;
    }

    pub fn make_volatile(&mut self, name: u32) {
        let buffer = self.by_name.entry(name).or_default();
        self.total_bytes -= std::mem::take(&mut buffer.bytes).capacity();
        (buffer.volatile, buffer.copied) = (true, false);
    }

    pub fn drop_copy(&mut self, name: u32) {
        if let Some(buffer) = self.by_name.get_mut(&name) {
            buffer.copied = false;
        }
    }

    pub fn drop_copies(&mut self) {
        self.by_name.values_mut().for_each(|buffer| buffer.copied = false);
    }

    /// Forgets what calls that went unseen could have undone. A warning such as "volatile" stays.
    pub fn doubt(&mut self) {
        self.by_name.values_mut().for_each(|buffer| (buffer.exists, buffer.copied) = (false, false));
    }

    pub fn remove(&mut self, name: u32) {
        self.total_bytes -= self.by_name.remove(&name).map_or(0, |buffer| buffer.bytes.capacity());
        self.mapped.retain(|&mapped| mapped != name);
    }

    #[inline(always)]
    pub fn any_mapped(&self) -> bool {
        !self.mapped.is_empty() || self.unnamed_mappings > 0
    }

    #[inline(always)]
    pub fn contents(&self, name: u32) -> Option<&[u8]> {
        self.by_name.get(&name).filter(|buffer| buffer.copied).map(|buffer| &*buffer.bytes)
    }

    /// Whether an upload to a buffer that is bound under this name is certain to succeed and can be copied.
    #[inline]
    pub fn can_follow(&self, op: BufferOp, name: u32, args: Args) -> bool {
        let Some(buffer) = self.by_name.get(&name) else { return false };
        let plain = self.keep_copies && !buffer.volatile && !buffer.immutable && !self.any_mapped();
        plain
            && match op {
                BufferOp::Data => {
                    let size = args.get::<usize>(1);
                    let growth = size.saturating_sub(buffer.bytes.capacity());
                    matches!(args.uint(3), STREAM_DRAW | STATIC_DRAW | DYNAMIC_DRAW)
                        && size <= MAX_COPY_BYTES
                        && self.total_bytes + growth <= MAX_TOTAL_BYTES
                }
                BufferOp::SubData => {
                    let end = args.get::<usize>(1).checked_add(args.get(2));
                    buffer.copied
                        && end.is_some_and(|end| end <= buffer.bytes.len())
                        && !args.pointer(3).is_null()
                }
                _ => false,
            }
    }

    /// # Safety
    /// `args` must be those of the upload, and [`Self::can_follow`] must have accepted it.
    pub unsafe fn follow(&mut self, op: BufferOp, name: u32, args: Args) {
        let buffer = self.by_name.entry(name).or_default();
        if op == BufferOp::Data {
            let size = args.get(1);
            self.total_bytes += buffer.make_room(size);
            // SAFETY: the call is valid, so the driver reads as much.
            match unsafe { args.bytes(2, size) } {
                Some(data) => buffer.bytes.extend_from_slice(data),
                None => buffer.bytes.resize(size, 0),
            }
            buffer.copied = true;
        // SAFETY: as above.
        } else if let Some(data) = unsafe { args.bytes(3, args.get(2)) } {
            buffer.bytes[args.get(1)..][..data.len()].copy_from_slice(data);
        }
    }

    /// Accounts for a call that was not followed. `name` is `None` for a target whose binding is not tracked.
    pub fn note_unfollowed(&mut self, op: BufferOp, name: Option<u32>, succeeded: bool) {
        match (op, name) {
            (BufferOp::FlushRange, _) | (_, Some(0)) => {}
            (BufferOp::Map | BufferOp::MapRange, None) => self.unnamed_mappings += u32::from(succeeded),
            (BufferOp::Unmap, None) => {
                self.unnamed_mappings = self.unnamed_mappings.saturating_sub(succeeded.into())
            }
            (_, None) => {}
            (BufferOp::Map | BufferOp::MapRange, Some(name)) => {
                self.make_volatile(name);
                if succeeded && !self.mapped.contains(&name) {
                    self.mapped.push(name);
                }
            }
            (BufferOp::Unmap, Some(name)) => self.mapped.retain(|&mapped| mapped != name),
            (BufferOp::DeviceWrite, Some(name)) => self.make_volatile(name),
            (BufferOp::Data | BufferOp::SubData | BufferOp::Storage, Some(name)) => {
                let buffer = self.by_name.entry(name).or_default();
                buffer.copied = false;
                buffer.immutable |= op == BufferOp::Storage;
                if !self.keep_copies {
                    buffer.readbacks = 0;
                }
            }
        }
    }

    pub fn is_worth_reading_back(&self, name: u32, device: &Device) -> bool {
        // ES can only read by mapping, which immutable storage need not allow.
        let readable = |buffer: &Buffer| !buffer.volatile && (!buffer.immutable || device.api != Api::Es);
        let wanted = |buffer: &Buffer| buffer.exists && !buffer.copied && buffer.readbacks < MAX_READBACKS;
        Self::can_read_back(device)
            && self.by_name.get(&name).is_some_and(|buffer| readable(buffer) && wanted(buffer))
    }

    /// Copies a buffer that was filled while copies were not kept.
    ///
    /// # Safety
    /// The context must be current, with the buffer bound to `GL_ARRAY_BUFFER` in the driver.
    pub unsafe fn read_back(&mut self, driver: &mut Driver, name: u32) {
        let buffer = self.by_name.entry(name).or_default();
        buffer.readbacks += 1;
        // SAFETY: both names have one value, and exactly the buffer's size is read.
        unsafe {
            let [size, mapped] = [BUFFER_SIZE, BUFFER_MAPPED].map(|name| {
                driver.read::<u32>(|gl, to| gl.GetBufferParameteriv(ARRAY_BUFFER, name, to)) as usize
            });
            if mapped != 0 || size == 0 || size > MAX_COPY_BYTES || self.total_bytes + size > MAX_TOTAL_BYTES
            {
                return;
            }
            self.total_bytes += buffer.make_room(size);
            buffer.bytes.resize(size, 0);
            buffer.copied = driver.read_buffer(ARRAY_BUFFER, 0, &mut buffer.bytes);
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
