//! What a trace says about itself. It is stored apart from the calls, so it can be read without unpacking them.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::TraceError;
use super::chunks::ChunkReader;
use super::format::NOTES;
use crate::stats::{DeviceInfo, FrameStats};

/// The default framebuffer, as a context first found it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SurfaceFormat {
    /// Bits of alpha.
    pub alpha: u8,
    /// Bits of depth.
    pub depth: u8,
    /// Bits of stencil.
    pub stencil: u8,
    /// Samples a pixel, or 0 without multisampling.
    pub samples: u8,
    /// Whether it stores sRGB.
    pub srgb: bool,
}

/// One of the program's contexts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ContextInfo {
    /// What [`Event::Context`](super::Event::Context) calls it.
    pub id: u32,
    /// Contexts with the same number here share objects.
    pub share_group: u32,
    /// `gles`, `core` or `compat`.
    pub api: String,
    /// Ten times the major version, plus the minor one.
    pub version: u8,
    /// The driver.
    pub device: DeviceInfo,
    /// Without their `GL_` prefix.
    pub extensions: Vec<String>,
    /// Its default framebuffer.
    pub surface: SurfaceFormat,
}

/// Something that the trace lacks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gap {
    /// What is missing, as a phrase.
    pub what: String,
    /// Without it, a replay would mean nothing.
    pub prevents_replay: bool,
}

/// One fact about a trace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Note {
    /// Comes before that context's calls.
    Context(Box<ContextInfo>),
    /// A frame's counts and times, as the live run had them.
    Frame(Box<FrameStats>),
    /// The width and height of the default framebuffer, whenever they change.
    SurfaceSize([u32; 2]),
    /// Something is missing.
    Gap(Gap),
    /// The source lines behind [`Event::CallSite`](super::Event::CallSite)s with this id.
    CallSite {
        /// As in the events.
        id: u64,
        /// The function that made the call, then its callers.
        stack: Vec<crate::stats::SourceLine>,
    },
    /// The recording was ended, and so was not cut off.
    End,
}

/// Reads a trace's notes in order. It checks the calls' checksums on the way, but does not unpack them.
pub struct Notes {
    chunks: ChunkReader,
    lines: Vec<u8>,
    at: usize,
}

impl Notes {
    /// Opens a trace.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, TraceError> {
        Ok(Self { chunks: ChunkReader::open(path.as_ref())?, lines: Vec::new(), at: 0 })
    }

    /// How many bytes of the file have been read.
    pub fn position(&self) -> u64 {
        self.chunks.position
    }

    /// The next note, or `None` after the last whole chunk.
    pub fn next_note(&mut self) -> Result<Option<Note>, TraceError> {
        while self.at >= self.lines.len() {
            self.at = 0;
            if !self.chunks.next(NOTES, &mut self.lines)? {
                return Ok(None);
            }
        }
        let line = self.lines[self.at..].split(|&byte| byte == b'\n').next().unwrap_or_default();
        self.at += line.len() + 1;
        serde_json::from_slice(line).map(Some).map_err(|_| self.chunks.damaged("a note is not understood"))
    }
}
