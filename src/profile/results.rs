//! What a profile gives. Every figure is for one frame, and each list has the dearest first.

use serde::Serialize;

use super::costs::Method;
use super::objects::MemoryReport;
use super::pixels::Heat;
use super::timing::Cost;
use crate::analysis::{CallSite, Finding};
use crate::replay::screenshot::Picture;
use crate::stats::{Bound, DeviceInfo, Verdict};

/// A pass, group, program, draw or transfer.
#[derive(Clone, Default, Serialize)]
pub struct Row {
    /// What it is, for a reader.
    pub title: String,
    /// A program's or a pass's framebuffer's name in the trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<u32>,
    pub label: String,
    /// The number of its first call, as `dump` gives it.
    pub call: u64,
    #[serde(flatten)]
    pub cost: Cost,
    /// What the frame gains when it is left out, if that was tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Cost>,
    pub draws: u64,
    pub primitives: u64,
    pub pixels: Option<u64>,
    /// Which of the frame's passes it is or is in, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass: Option<usize>,
    /// A draw's program's name in the trace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<u32>,
    /// The names of a group and of those that it is in, from the outermost.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<String>,
    /// Some of a program's uniforms, by which to know one that has no label.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub uniforms: Vec<String>,
    /// Where it, or its dearest draw, is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<CallSite>,
    /// The indices of its items in the survey.
    #[serde(skip)]
    pub items: Vec<usize>,
}

#[derive(Serialize)]
pub struct Trial {
    pub name: String,
    pub frame_ms: f64,
    pub gain_ms: f64,
    pub spread_ms: f64,
    pub too_small: bool,
    /// What a gain shows to be costly, or how to have it.
    pub meaning: String,
    pub changes_the_picture: bool,
}

#[derive(Serialize)]
pub struct Profile {
    pub bound: Bound,
    /// The verdict as a sentence.
    pub verdict: String,
    pub trace: String,
    pub frame: u64,
    /// How many of the trace's frames are like it.
    pub frames_like_it: usize,
    pub device: DeviceInfo,
    /// A replay of the frame, which has none of the program's own time and no vsync.
    pub frame_ms: f64,
    pub spread_ms: f64,
    /// The frames like it, when they were recorded.
    pub recorded_frame_ms: f64,
    pub program_ms: f64,
    pub driver_ms: f64,
    pub gpu_ms: f64,
    pub vsync_ms: f64,
    pub method: Method,
    pub size: [u32; 2],
    pub primitives: u64,
    pub pixels: Option<u64>,
    /// The pixels shaded in all passes, for each pixel of the window.
    pub overdraw: Option<f64>,
    pub findings: Vec<Finding>,
    pub passes: Vec<Row>,
    pub groups: Vec<Row>,
    pub programs: Vec<Row>,
    pub draws: Vec<Row>,
    /// Clears, uploads, copies, readbacks and compiles.
    pub other_work: Vec<Row>,
    /// The largest gain first.
    pub experiments: Vec<Trial>,
    pub memory: MemoryReport,
    /// Reasons to doubt a figure.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub parts: Verdict,
    #[serde(skip)]
    pub picture: Option<Picture>,
    /// The targets with the most pixels, each with its title.
    #[serde(skip)]
    pub heat: Vec<(String, Heat)>,
}
