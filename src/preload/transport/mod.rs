//! The memory that `glowscope run` shares with the processes that it profiles.
//!
//! ```text
//! Hub        one for a run; the environment has its address
//! └ Channel  one for each process that uses GL: its frames and messages, and orders to it
//!   └ Tape   its calls, if they are recorded
//! ```
//!
//! `glowscope run` makes every segment and keeps a few channels on offer, so a process never waits to be accepted,
//! and all that it has written can still be read after it has died.

#![cfg_attr(glowscope_preload, allow(dead_code, reason = "the other half is for `glowscope run`"))]

mod queue;
mod segment;

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use crate::trace::records::Stage;

pub use queue::{Producer, Queue};
pub use segment::{Segment, Shareable};

/// Stands where there is no segment.
pub const NO_SEGMENT: i32 = -1;
pub const OFFERS: usize = 4;

/// 64 MiB, or about twenty minutes at 60 frames a second. Only what is waiting to be read takes memory.
pub const MESSAGE_BLOCKS: usize = 1024;
pub const ORDER_BLOCKS: usize = 4;
/// 128 MiB.
pub const TAPE_BLOCKS: usize = 2048;
const STAGES: usize = 64;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct HubAddress {
    pub segment: i32,
    /// Random, as a segment's id is used again once its run is over.
    pub token: u64,
}

#[repr(C)]
pub struct Hub {
    pub token: AtomicU64,
    /// When `glowscope run` last showed that it is running, in milliseconds of the monotonic clock.
    heartbeat: AtomicU64,
    /// The name that the program's own process had when it last loaded the library, or 0 if it never has.
    /// If it has another at its end, it has since become a program that did not.
    pub loaded_as: AtomicU64,
    /// `glowscope run`'s own id.
    pub parent: AtomicI32,
    /// How many processes used GL but could get no channel.
    pub missed: AtomicU32,
    /// A process attaches one of these channels, and then takes its id out.
    pub offers: [AtomicI32; OFFERS],
}

#[repr(C)]
pub struct Channel {
    pub tape: AtomicI32,
    /// `glowscope run` reads no more.
    pub is_closed: AtomicBool,
    /// Frames that found the queue full.
    pub lost_frames: AtomicU64,
    pub other_windows: AtomicU64,
    pub other_swaps: AtomicU64,
    /// The function that the program called last, for `name_of_call`.
    pub last_call: AtomicU32,
    pub orders: Queue<ORDER_BLOCKS>,
    pub messages: Queue<MESSAGE_BLOCKS>,
}

#[repr(C)]
pub struct Tape {
    /// `glowscope run` reads no more, as the file cannot be written.
    pub is_closed: AtomicBool,
    /// The process has given up recording, as nothing read the queue.
    pub is_abandoned: AtomicBool,
    pub entries: Queue<TAPE_BLOCKS>,
    /// A context that finds none free keeps its records in private memory, where a crash loses the last of them.
    pub stages: [Stage; STAGES],
}

// SAFETY: each is made of atomics, queues and stages, for which zeros are the starting state.
unsafe impl Shareable for Hub {}
// SAFETY: as above.
unsafe impl Shareable for Channel {}
// SAFETY: as above.
unsafe impl Shareable for Tape {}

/// For [`Hub::loaded_as`], from the name that the kernel has for a process.
pub fn hash_of_name(name: &[u8]) -> u64 {
    FxBuildHasher.hash_one(name) | 1
}

fn milliseconds() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes one value. Unlike an `Instant`, this means the same in every process.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1000 + now.tv_nsec as u64 / 1_000_000
}

impl Hub {
    pub fn attach(address: HubAddress) -> Option<Segment<Self>> {
        Segment::<Self>::attach(address.segment)
            .ok()
            .filter(|hub| hub.token.load(Ordering::Relaxed) == address.token)
    }

    pub fn beat(&self) {
        self.heartbeat.store(milliseconds(), Ordering::Relaxed);
    }

    /// How long `glowscope run` has been stopped or dead.
    pub fn silence(&self) -> Duration {
        Duration::from_millis(milliseconds().saturating_sub(self.heartbeat.load(Ordering::Relaxed)))
    }
}
