//! A queue of entries from one process to another, which neither side's death can leave half written.
//!
//! It is a stream of bytes, laid over blocks that are used again as soon as they have been read. So a large queue
//! takes only as much memory, and cache, as its reader has ever been behind.
//!
//! ```text
//! entry = kind:u32 tag:u32 length:u32 bytes[length]
//! ```

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering};

const BLOCK_BYTES: usize = 64 << 10;
const HEAD_BYTES: usize = 12;

/// On a cache line of its own, as each side writes one.
#[repr(C, align(128))]
struct Position(AtomicU64);

#[repr(C)]
pub struct Queue<const BLOCKS: usize> {
    /// It moves only by whole entries.
    written: Position,
    read: Position,
    /// Which block holds each stretch of the stream, by the stretch's number modulo `BLOCKS`.
    order: [AtomicU16; BLOCKS],
    blocks: [UnsafeCell<[u8; BLOCK_BYTES]>; BLOCKS],
}

// SAFETY: the two positions give each byte to one side at a time.
unsafe impl<const BLOCKS: usize> Sync for Queue<BLOCKS> {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub kind: u32,
    pub tag: u32,
    length: u32,
}

impl<const BLOCKS: usize> Queue<BLOCKS> {
    /// The stream seldom starts or ends at a block's edge.
    const CAPACITY: usize = (BLOCKS - 2) * BLOCK_BYTES;

    /// How many bytes are waiting to be read.
    pub fn backlog(&self) -> usize {
        let read = self.read.0.load(Ordering::Acquire);
        self.written.0.load(Ordering::Acquire).saturating_sub(read).min(Self::CAPACITY as u64) as usize
    }

    /// How many bytes have ever been read.
    pub fn progress(&self) -> u64 {
        self.read.0.load(Ordering::Acquire)
    }

    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.backlog() + HEAD_BYTES + bytes <= Self::CAPACITY
    }

    fn order_at(&self, stretch: u64) -> &AtomicU16 {
        &self.order[(stretch % BLOCKS as u64) as usize]
    }

    /// The pieces of memory that hold a part of the stream. Whatever the other side has written, they are in bounds.
    fn pieces(&self, mut part: Range<u64>) -> impl Iterator<Item = (*mut u8, usize)> {
        std::iter::from_fn(move || {
            if part.is_empty() {
                return None;
            }
            let block =
                usize::from(self.order_at(part.start / BLOCK_BYTES as u64).load(Ordering::Relaxed)) % BLOCKS;
            let offset = (part.start % BLOCK_BYTES as u64) as usize;
            let length = (BLOCK_BYTES - offset).min((part.end - part.start) as usize);
            part.start += length as u64;
            Some((self.blocks[block].get().cast::<u8>().wrapping_add(offset), length))
        })
    }

    fn copy_out(&self, part: Range<u64>, mut take: impl FnMut(&[u8])) {
        for (start, length) in self.pieces(part) {
            // SAFETY: the producer leaves these bytes alone until they have been read.
            take(unsafe { std::slice::from_raw_parts(start, length) });
        }
    }

    /// The next entry's head. Only one thread may read a queue.
    pub fn peek(&self) -> Option<Head> {
        let waiting = self.backlog().checked_sub(HEAD_BYTES)?;
        let (start, mut words, mut filled) = (self.progress(), [0_u32; 3], 0);
        self.copy_out(start..start + HEAD_BYTES as u64, |piece| {
            bytemuck::bytes_of_mut(&mut words)[filled..][..piece.len()].copy_from_slice(piece);
            filled += piece.len();
        });
        let [kind, tag, length] = words;
        (length as usize <= waiting).then_some(Head { kind, tag, length })
    }

    /// Takes the entry that was peeked at, and appends its bytes.
    pub fn take(&self, head: Head, bytes: &mut Vec<u8>) {
        let start = self.progress() + HEAD_BYTES as u64;
        let end = start + u64::from(head.length);
        self.copy_out(start..end, |piece| bytes.extend_from_slice(piece));
        self.read.0.store(end, Ordering::Release);
    }

    /// Takes the next entry of a queue that holds JSON. One that is not understood is passed over.
    pub fn receive<T: serde::de::DeserializeOwned>(&self, scratch: &mut Vec<u8>) -> Option<T> {
        loop {
            scratch.clear();
            self.take(self.peek()?, scratch);
            if let Ok(value) = serde_json::from_slice(scratch) {
                return Some(value);
            }
        }
    }
}

/// What the one writer of a queue keeps to itself.
#[derive(Default)]
pub struct Producer {
    written: u64,
    /// The stretches before this one have given their blocks back, and those before `assigned` have had one.
    released: u64,
    assigned: u64,
    free: Vec<u16>,
    /// How many blocks have ever been used.
    pub used: u16,
}

impl Producer {
    /// Adds a whole entry, or gives `false` if there is no room.
    pub fn push<const BLOCKS: usize>(
        &mut self,
        queue: &Queue<BLOCKS>,
        kind: u32,
        tag: u32,
        bytes: &[u8],
    ) -> bool {
        if !queue.has_room_for(bytes.len()) {
            return false;
        }
        let end = self.written + (HEAD_BYTES + bytes.len()) as u64;
        while self.released < queue.progress().min(self.written) / BLOCK_BYTES as u64 {
            self.free.push(queue.order_at(self.released).load(Ordering::Relaxed));
            self.released += 1;
        }
        while self.assigned < end.div_ceil(BLOCK_BYTES as u64) {
            let block = self.free.pop().unwrap_or(self.used);
            self.used = self.used.max(block.saturating_add(1));
            queue.order_at(self.assigned).store(block, Ordering::Relaxed);
            self.assigned += 1;
        }
        for mut part in [bytemuck::bytes_of(&[kind, tag, bytes.len() as u32]), bytes] {
            let start = self.written;
            self.written += part.len() as u64;
            for (to, length) in queue.pieces(start..self.written) {
                // SAFETY: the reader does not look at these bytes until they are published.
                unsafe { to.copy_from_nonoverlapping(part.as_ptr(), length) };
                part = &part[length..];
            }
        }
        queue.written.0.store(end, Ordering::Release);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Segment, Shareable};
    use super::*;

    // SAFETY: zeros are an empty queue.
    unsafe impl Shareable for Queue<8> {}

    #[test]
    fn entries_of_any_size_arrive_whole_and_in_order_while_both_sides_run() {
        let queue = Segment::<Queue<8>>::create().unwrap();
        let entry = |number: u32| {
            let mut random = fastrand::Rng::with_seed(number.into());
            let most = if random.bool() { 40 } else { 3 * BLOCK_BYTES };
            vec![random.u8(..); random.usize(..most)]
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let (theirs, mut producer) =
                    (Segment::<Queue<8>>::attach(queue.id()).unwrap(), Producer::default());
                for number in 0..2000 {
                    let bytes = entry(number);
                    while !producer.push(&theirs, 7, number, &bytes) {
                        std::thread::yield_now();
                    }
                }
            });
            let mut number = 0;
            while number < 2000 {
                let Some(head) = queue.peek() else {
                    std::thread::yield_now();
                    continue;
                };
                let mut bytes = Vec::new();
                queue.take(head, &mut bytes);
                assert!((head.kind, head.tag) == (7, number) && bytes == entry(number));
                number += 1;
            }
        });
        assert!(!queue.is_shared());
    }

    #[test]
    fn a_queue_that_is_read_promptly_uses_few_blocks() {
        let (queue, mut producer) = (Segment::<Queue<8>>::create().unwrap(), Producer::default());
        for _ in 0..1000 {
            assert!(producer.push(&queue, 0, 0, &[1; 5000]));
            queue.take(queue.peek().unwrap(), &mut Vec::new());
        }
        assert_eq!(producer.used, 2);
    }
}
