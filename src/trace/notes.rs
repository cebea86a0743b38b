//! What a trace says about itself. It is stored apart from the calls, so it can be read without unpacking them.

use std::fmt;
use std::path::Path;

use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TraceError;
use super::chunks::ChunkReader;
use super::format::NOTES;
use crate::stats::{DeviceInfo, FrameStats, Optimize};

/// The format of a default framebuffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SurfaceFormat {
    /// Bits of red, green and blue, or zeros if the trace does not say.
    pub color: [u8; 3],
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

/// A window or an off-screen surface, as one context draws to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SurfaceInfo {
    /// What [`Event::Surface`](super::Event::Surface) calls it.
    pub id: u32,
    /// The context's id.
    pub context: u32,
    /// Its format.
    pub format: SurfaceFormat,
    /// Its width and height.
    pub size: [u32; 2],
    /// Whether frames end on it from here on.
    pub presents: bool,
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
    /// The first default framebuffer that it had.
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
    /// Comes when a context first draws to a surface, and whenever any of this changes.
    Surface(SurfaceInfo),
    /// The context with this id has been destroyed.
    ContextEnd(u32),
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

    /// The next note, or `None` after the last whole chunk. Notes that only a later glowscope knows are skipped.
    pub fn next_note(&mut self) -> Result<Option<Note>, TraceError> {
        loop {
            while self.at >= self.lines.len() {
                self.at = 0;
                if !self.chunks.next(NOTES, &mut self.lines)? {
                    return Ok(None);
                }
            }
            let line = self.lines[self.at..].split(|&byte| byte == b'\n').next().unwrap_or_default();
            self.at += line.len() + 1;
            if let Ok(note) = serde_json::from_slice(line) {
                return Ok(Some(note));
            }
            match known_part(line) {
                Ok(None) => {}
                Ok(note) => return Ok(note),
                Err(_) => return Err(self.chunks.damaged("a note is malformed")),
            }
        }
    }
}

/// What this build understands of a line that a later one may have written, or `None` if that is nothing.
fn known_part(line: &[u8]) -> serde_json::Result<Option<Note>> {
    let members = match serde_json::from_slice(line)? {
        Value::String(name) if !is_note_name(&name) => return Ok(None),
        Value::Object(members) if !members.is_empty() => members,
        other => return Note::deserialize(other).map(Some),
    };
    let Some((name, mut body)) = members.into_iter().find(|(name, _)| is_note_name(name)) else {
        return Ok(None);
    };
    if name == "end" {
        return Ok(Some(Note::End));
    }
    if name == "frame"
        && let Some(Value::String(setting)) = body.get_mut("optimize")
    {
        let known: Vec<_> = setting.split('+').filter(|name| name.parse::<Optimize>().is_ok()).collect();
        *setting = if known.is_empty() { Optimize::OFF.to_string() } else { known.join("+") };
    }
    Note::deserialize(Value::from_iter([(name, body)])).map(Some)
}

/// Asks serde, so that [`Note`] is the only list of names.
fn is_note_name(name: &str) -> bool {
    !matches!(Note::deserialize(StrDeserializer::new(name)), Err(NameError::Unknown))
}

#[derive(Debug)]
enum NameError {
    Unknown,
    NeedsBody,
}

impl serde::de::Error for NameError {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::NeedsBody
    }

    fn unknown_variant(_: &str, _: &[&str]) -> Self {
        Self::Unknown
    }
}

impl fmt::Display for NameError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl std::error::Error for NameError {}
