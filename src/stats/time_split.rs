//! Where a frame's time went, on the thread that ended it.

use serde::{Deserialize, Serialize};

/// The parts of [`frame_ms`](super::FrameStats::frame_ms). The program's, GL's and the swap's add up to it, less
/// the time that recording took.
///
/// Calls that can be slow are all timed. The time in the others is estimated from a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TimeSplit {
    /// Outside GL and the swap: the program's own work, and its sleep.
    pub program_ms: f64,
    /// Inside GL calls. The next three are parts of it.
    pub gl_ms: f64,
    /// Waiting for the GPU.
    pub wait_ms: f64,
    /// The driver's work in draws.
    pub draw_ms: f64,
    /// Compiling and linking shaders, with each program's first draw.
    pub compile_ms: f64,
    /// In the swap that came before the frame's first call.
    pub swap_ms: f64,
    /// The swap was not seen, so `swap_ms` is the time for which the thread was idle between two frames.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub swap_is_inferred: bool,
}

/// The storage that the program has asked for and not deleted. Drivers add padding of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct MemoryUse {
    /// Textures that have never been attached to a framebuffer, with their mipmaps.
    pub texture_bytes: u64,
    /// Buffers.
    pub buffer_bytes: u64,
    /// Renderbuffers, and textures that have been attached to a framebuffer. The window is not counted.
    pub target_bytes: u64,
}

impl MemoryUse {
    /// All three kinds.
    pub fn total_bytes(&self) -> u64 {
        self.texture_bytes.saturating_add(self.buffer_bytes).saturating_add(self.target_bytes)
    }
}
