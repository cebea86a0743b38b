//! One recording, which any number of contexts take part in.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::lock;
use crate::stats::{FrameSink, FrameStats};
use crate::trace::writer::Writer;
use crate::trace::{Gap, Note, SurfaceFormat};

/// What a trace holds.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct RecordOptions {
    /// The frames to record, by their numbers. The default is all from now on. A recording that starts after the
    /// program has made objects begins with a copy of them, so that it still replays.
    pub frames: Range<u64>,
    /// Whether to keep the contents of buffers, textures and client arrays. Without them a trace is far smaller,
    /// and can be dumped and counted, but not replayed. The default is `true`.
    pub payloads: bool,
}

impl Default for RecordOptions {
    fn default() -> Self {
        Self { frames: 0..u64::MAX, payloads: true }
    }
}

#[derive(Default)]
struct Progress {
    first_frame: Option<u64>,
    frames: u64,
    contexts: u32,
    groups: Vec<usize>,
    surfaces: Vec<(u64, SurfaceFormat)>,
}

pub struct Session {
    pub writer: Writer,
    pub options: RecordOptions,
    progress: Mutex<Progress>,
}

impl Session {
    pub fn new(writer: Writer, options: RecordOptions) -> Self {
        Self { writer, options, progress: Mutex::default() }
    }

    pub fn wants(&self, frame: u64) -> bool {
        self.options.frames.contains(&frame) && !self.writer.is_closed()
    }

    pub fn has_started(&self) -> bool {
        lock(&self.progress).first_frame.is_some()
    }

    pub fn frames(&self) -> u64 {
        lock(&self.progress).frames
    }

    /// Whether the frames before its first one are missing.
    #[cfg(any(can_preload, feature = "cli"))]
    pub fn starts_late(&self) -> bool {
        lock(&self.progress).first_frame.unwrap_or(self.options.frames.start) > 0
    }

    /// Gives a surface's id, and whether it is new to the recording.
    pub fn surface_id(&self, handle: u64, format: SurfaceFormat) -> (u32, bool) {
        let surfaces = &mut lock(&self.progress).surfaces;
        let known = surfaces.iter().position(|&known| known == (handle, format));
        if known.is_none() {
            surfaces.push((handle, format));
        }
        (known.unwrap_or(surfaces.len() - 1) as u32, known.is_none())
    }

    /// Gives a context's id, its share group's, and whether it is the first of that group.
    pub fn join(&self, group: usize, frame: u64) -> (u32, u32, bool) {
        let mut progress = lock(&self.progress);
        if progress.first_frame.is_none() && !self.options.payloads {
            let what =
                "the contents of buffers, textures and client arrays, as it was recorded without payloads";
            self.writer.note(Note::Gap(Gap { what: what.into(), prevents_replay: true }));
        }
        progress.first_frame.get_or_insert(frame);
        let known = progress.groups.iter().position(|&known| known == group);
        if known.is_none() {
            progress.groups.push(group);
        }
        progress.contexts += 1;
        (progress.contexts - 1, known.unwrap_or(progress.groups.len() - 1) as u32, known.is_none())
    }
}

impl FrameSink for Arc<Session> {
    fn accept(&mut self, frame: &FrameStats) -> bool {
        let mut progress = lock(&self.progress);
        if progress.first_frame.is_some_and(|first| (first..self.options.frames.end).contains(&frame.frame)) {
            progress.frames += 1;
            self.writer.note(Note::Frame(frame.clone().into()));
        }
        if frame.frame + 1 >= self.options.frames.end {
            self.writer.close();
        }
        !self.writer.is_closed()
    }
}
