//! What merging saves and costs, in nanoseconds of a desktop CPU.
//!
//! The figures are those of Mesa's drivers for Mali, Raspberry Pi and Adreno. Only their ratios matter, and those
//! hold on a slower CPU. Where the drivers differ, each figure is the one that makes merging look worst.

use crate::gl::Device;

pub type Nanoseconds = i32;

/// What the driver does before a draw, for each kind of change since the last one.
pub const UNIFORM_CHANGE: Nanoseconds = 90;
pub const TEXTURE_CHANGE: Nanoseconds = 140;
pub const ARRAY_CHANGE: Nanoseconds = 70;
pub const UPLOAD: Nanoseconds = 80;
pub const CLIENT_ARRAYS: Nanoseconds = 45;

/// Holding a draw and then sending it as it came, or finding that it cannot be held.
pub const ATTEMPT: Nanoseconds = 150;
/// Asking the driver for one value.
pub const QUERY: Nanoseconds = 60;
/// Reading a program's shaders.
pub const PLAN: Nanoseconds = 30_000;
/// Sending a batch through the proxy's own buffer.
pub const BATCH: Nanoseconds = 800;
/// Changing to a variant and back.
pub const PROGRAM_SWITCH: Nanoseconds = 1200;
const JOIN: Nanoseconds = 25;

/// How a driver differs from the others.
#[derive(Clone, Copy, Default)]
pub struct DriverTraits {
    /// What leaving out a draw saves when nothing has changed since the last.
    pub draw: Nanoseconds,
    /// It shades pixels on the CPU.
    pub is_software: bool,
    pub is_llvmpipe: bool,
}

impl DriverTraits {
    pub fn of(device: &Device) -> Self {
        let is = |name| device.renderer.contains(name);
        let is_software = ["llvmpipe", "softpipe", "SwiftShader"].into_iter().any(is);
        let draw = if is_software {
            500
        } else if is("Mali") {
            300
        } else {
            20
        };
        Self { draw: draw - JOIN, is_software, is_llvmpipe: is("llvmpipe") }
    }
}

/// Copying into a batch, and from there to the driver.
#[inline(always)]
pub fn copy(bytes: usize) -> Nanoseconds {
    (bytes / 4) as Nanoseconds
}

/// Giving a variant one batch's values. Drivers copy all of a program's uniforms for each draw, used or not.
pub fn variant(uniform_words: usize, elements: usize, textures: usize) -> Nanoseconds {
    200 + copy(4 * uniform_words) + (3 * elements + 100 * (textures - 1)) as Nanoseconds
}
