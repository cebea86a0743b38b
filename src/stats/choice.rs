//! What `auto` measured and chose.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Optimize;

/// The median times that [`Optimize::AUTO`] measured under one setting.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The setting.
    pub optimize: Optimize,
    /// As [`FrameStats::frame_ms`](super::FrameStats::frame_ms).
    pub frame_ms: f64,
    /// As [`FrameStats::cpu_ms`](super::FrameStats::cpu_ms).
    pub cpu_ms: f64,
}

/// What [`Optimize::AUTO`] chose, and why. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Choice {
    /// The setting that it keeps.
    pub chosen: Trial,
    /// The rest.
    pub others: Vec<Trial>,
}

impl fmt::Display for Choice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Trial { optimize, frame_ms, cpu_ms } = self.chosen;
        write!(formatter, "auto chose {optimize}: {frame_ms:.2} ms a frame, {cpu_ms:.2} to submit")?;
        self.others.iter().try_for_each(|Trial { optimize, frame_ms, cpu_ms }| {
            write!(formatter, "; {optimize} took {frame_ms:.2} and {cpu_ms:.2}")
        })
    }
}
