//! Frames, scopes and counts in Chrome's trace event format.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::analysis::Span;
use crate::files::{self, FileKind};
use crate::stats::FrameStats;

const FRAME_TRACK: u64 = 1;
const SUBMIT_TRACK: u64 = 2;
/// Each context's scopes have a track, from this one up.
const SCOPE_TRACKS: u64 = 3;

/// Times are in microseconds from the start of the first frame.
pub struct Timeline {
    path: PathBuf,
    file: BufWriter<File>,
    /// Each frame's number and end, in order.
    ends: Vec<(u64, f64)>,
    named_contexts: Vec<u32>,
}

impl Timeline {
    pub fn create(path: &Path) -> Result<Self> {
        let file = files::create(path, FileKind::Json)
            .with_context(|| format!("cannot write {}", path.display()))?;
        let mut timeline = Self {
            path: path.into(),
            file: BufWriter::new(file),
            ends: Vec::new(),
            named_contexts: Vec::new(),
        };
        timeline.write(r#"{"displayTimeUnit":"ms","traceEvents":[{"ph":"M","name":"process_name","pid":1,"args":{"name":"glowscope"}}"#)?;
        timeline.name_track(FRAME_TRACK, "Frames")?;
        timeline.name_track(SUBMIT_TRACK, "Submitting")?;
        Ok(timeline)
    }

    fn write(&mut self, text: &str) -> Result<()> {
        self.file.write_all(text.as_bytes()).with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn event(&mut self, event: Value) -> Result<()> {
        self.write(&format!(",\n{event}"))
    }

    fn name_track(&mut self, track: u64, name: &str) -> Result<()> {
        self.event(json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": name}}))
    }

    /// Whole nanoseconds keep a slice inside its parent, whatever the rounding.
    fn slice(&mut self, track: u64, name: &str, [start, end]: [f64; 2], args: Value) -> Result<()> {
        let [start, end] = [start, end].map(|time| (time.max(0.0) * 1e3).round());
        self.event(json!({"ph": "X", "name": name, "pid": 1, "tid": track, "ts": start / 1e3, "dur": (end - start) / 1e3, "args": args}))
    }

    pub fn add_frame(&mut self, frame: &FrameStats) -> Result<()> {
        let start = self.ends.last().map_or(0.0, |&(_, end)| end);
        let (end, asked) = (start + frame.frame_ms * 1e3, &frame.asked);
        self.ends.push((frame.frame, end));
        let about = json!({"label": frame.label, "optimize": frame.optimize, "gpu_ms": frame.gpu_ms});
        self.slice(FRAME_TRACK, &format!("frame {}", frame.frame), [start, end], about)?;
        self.slice(SUBMIT_TRACK, "submit", [(end - frame.cpu_ms * 1e3).max(start), end], json!({}))?;
        let counts = json!({
            "calls": asked.calls, "draws": asked.draws, "driver_draws": frame.sent.draws,
            "redundant_calls": asked.redundant_calls, "upload_bytes": asked.upload_bytes,
        });
        self.event(json!({"ph": "C", "name": "per frame", "pid": 1, "ts": start, "args": counts}))
    }

    /// `ended` is when the frame ended, on the spans' clock.
    pub fn add_scopes<'a>(
        &mut self,
        frame: u64,
        ended: u64,
        spans: impl Iterator<Item = (&'a str, &'a Span)>,
    ) -> Result<()> {
        let Ok(at) = self.ends.binary_search_by_key(&frame, |&(frame, _)| frame) else { return Ok(()) };
        for (name, span) in spans {
            let track = SCOPE_TRACKS + u64::from(span.context);
            if !self.named_contexts.contains(&span.context) {
                self.named_contexts.push(span.context);
                self.name_track(track, &format!("Scopes of context {}", span.context))?;
            }
            let times =
                [span.start, span.end].map(|time| self.ends[at].1 - ended.saturating_sub(time) as f64 / 1e3);
            self.slice(track, name, times, json!({}))?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.write("]}\n")?;
        self.file.flush().with_context(|| format!("cannot write {}", self.path.display()))
    }
}
