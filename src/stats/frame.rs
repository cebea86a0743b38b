//! What is known of a frame once it has ended.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BreakReason, Choice, Experiment, MemoryUse, Optimize, TimeSplit};

/// One frame's calls by kind, as the program made them or as the driver received them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    /// Every GL call.
    pub calls: u64,
    /// Draw calls. A multi-draw or a Begin/End pair is one, and a display list counts the draws in it.
    pub draws: u64,
    /// Points, lines, triangles, quads and patches, times instances. See [`Self::unsized_draws`].
    pub primitives: u64,
    /// Draws whose primitives are missing from the count, because only the GPU knows their number:
    /// indirect draws, and draws with primitive restart whose indices the proxy cannot read.
    pub unsized_draws: u64,
    /// Framebuffer clears.
    pub clears: u64,
    /// Texture binds.
    pub texture_binds: u64,
    /// Buffer binds.
    pub buffer_binds: u64,
    /// Program and program pipeline binds.
    pub program_binds: u64,
    /// Binds of vertex arrays, framebuffers, renderbuffers, samplers and images.
    pub other_binds: u64,
    /// `glUniform*` and `glProgramUniform*` calls.
    pub uniform_uploads: u64,
    /// Calls that set other state, such as blending, the active unit, attribute arrays and texture parameters.
    pub state_changes: u64,
    /// Calls that hand data to a buffer or texture.
    pub uploads: u64,
    /// The bytes in those uploads, and those that draws read from client arrays and persistent mappings.
    /// Pixels that go through a pixel buffer count once.
    pub upload_bytes: u64,
    /// Flushes, waits, readbacks, and mappings of a buffer for reading.
    pub syncs: u64,
    /// `glGet*` and `glIs*` calls, error checks and location lookups among them.
    pub queries: u64,
    /// Binds, state changes and uniform uploads that repeat the value which the program last set.
    pub redundant_calls: u64,
}

/// A name for one of the counts, and how to read it.
#[cfg(feature = "panel")]
pub type Counter = (&'static str, fn(&Counts) -> u64);

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        macro_rules! add {
            ($($field:ident)*) => { *self = Self { $($field: self.$field.saturating_add(other.$field)),* } };
        }
        add!(calls draws primitives unsized_draws clears texture_binds buffer_binds program_binds other_binds
            uniform_uploads state_changes uploads upload_bytes syncs queries redundant_calls);
    }
}

/// The counts and times of one frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FrameStats {
    /// Counted from 0. Frame 0 includes the program's set-up.
    pub frame: u64,
    /// From the end of the frame before to the end of this one, so it includes the swap and any wait for vsync.
    pub frame_ms: f64,
    /// Submit time: from the frame's first GL call to its end, with whatever the program did in between.
    pub cpu_ms: f64,
    /// The GPU's work on the same calls. It arrives a few frames late. There is none without timer queries, or where
    /// it cannot be told from the time that the GPU stood idle.
    pub gpu_ms: Option<f64>,
    /// The optimisations that were in force.
    pub optimize: Optimize,
    /// What [`Profiler::set_label`](crate::Profiler::set_label) last gave.
    pub label: Arc<str>,
    /// What the program asked for.
    pub asked: Counts,
    /// What the driver received, with the optimiser's own calls but without the queries made only to measure.
    pub sent: Counts,
    /// The frame was [analysed](crate::Profiler::analyze), which adds to its times.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub analyzed: bool,
    /// What was left out of its drawing, which changed its picture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub experiment: Option<Experiment>,
    /// Where the frame's time went. An older trace has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<TimeSplit>,
    /// Shaders compiled and programs linked. An older trace has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compiles: Option<u64>,
    /// What the context's share group holds at the frame's end. An older trace has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryUse>,
}

/// How often one GL function was called in a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionCount {
    /// By the program.
    pub asked: u64,
    /// On the driver.
    pub sent: u64,
}

/// What is kept of the latest frame only.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FrameDetail {
    /// By name, such as `glBindTexture`.
    pub functions: BTreeMap<String, FunctionCount>,
    /// While batching: how many draws were not merged with the one before, for each reason.
    pub breaks: BTreeMap<BreakReason, u64>,
    /// The same draws by exact cause, such as "program 19 reads gl_PrimitiveID".
    #[serde(default)]
    pub causes: BTreeMap<String, u64>,
    /// Under [`Optimize::AUTO`], once its first trial is over.
    pub choice: Option<Choice>,
}

/// The driver behind a context.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// `GL_RENDERER`.
    pub renderer: String,
    /// `GL_VERSION`.
    pub version: String,
}

impl DeviceInfo {
    /// Whether it draws on the CPU.
    pub fn is_software(&self) -> bool {
        is_software_renderer(&self.renderer)
    }
}

pub fn is_software_renderer(renderer: &str) -> bool {
    let names = ["llvmpipe", "softpipe", "SwiftShader", "Software Rasterizer", "Software Renderer"];
    names.iter().any(|name| renderer.contains(name))
}

/// Is given each frame once its figures are final.
pub trait FrameSink: Send {
    /// Gives `false` when it wants no more.
    fn accept(&mut self, frame: &FrameStats) -> bool;
}
