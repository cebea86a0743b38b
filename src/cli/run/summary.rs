//! What is said on standard error when the program ends.

use std::collections::BTreeMap;
use std::fmt;

use crate::overlay::Distribution;
use crate::stats::{
    Choice, Counter, Counts, DeviceInfo, FrameDetail, FrameStats, Table, Unmerged, VerdictBuilder, figure,
    printable,
};

const COUNTERS: [Counter; 5] = [
    ("calls", |counts| counts.calls),
    ("draws", |counts| counts.draws),
    ("texture binds", |counts| counts.texture_binds),
    ("uniform uploads", |counts| counts.uniform_uploads),
    ("state changes", |counts| counts.state_changes),
];

/// How many frames had each count.
#[derive(Default)]
struct Tallies(BTreeMap<u64, u64>);

impl Tallies {
    fn median(&self, frames: u64) -> u64 {
        let mut seen = 0;
        for (&value, &count) in &self.0 {
            seen += count;
            if seen * 2 >= frames {
                return value;
            }
        }
        0
    }
}

/// One process's run.
#[derive(Default)]
pub struct Summary {
    pub name: String,
    pub id: u32,
    pub device: Option<DeviceInfo>,
    pub frames: u64,
    /// Asked, then sent, for each of [`COUNTERS`].
    counts: [[Tallies; COUNTERS.len()]; 2],
    pub total: Counts,
    frame_times: Distribution,
    submit_times: Distribution,
    verdict: VerdictBuilder,
    /// Summed over the frames whose details were sent, which are a sample.
    unmerged: Unmerged,
    choice: Option<Choice>,
    /// The calls and draws of a process with no frames, if it lived to report them.
    pub unframed: Option<(u64, u64)>,
    /// What it would have had to call to end a frame, and what to try instead.
    pub why_no_frames: &'static str,
    /// Each a line at the end.
    pub remarks: Vec<String>,
}

impl Summary {
    pub fn add_detail(&mut self, detail: &FrameDetail) {
        self.choice.clone_from(&detail.choice);
        self.unmerged.add_frame(detail.causes.iter().map(|(cause, &draws)| (cause.as_str(), draws)));
    }

    pub fn add_frame(&mut self, frame: &FrameStats) {
        self.frames += 1;
        self.total += frame.asked;
        self.frame_times.record(frame.frame_ms);
        self.submit_times.record(frame.cpu_ms);
        self.verdict.add(frame);
        for (side, counts) in self.counts.iter_mut().zip([&frame.asked, &frame.sent]) {
            for (tallies, (_, count)) in side.iter_mut().zip(COUNTERS) {
                *tallies.0.entry(count(counts)).or_default() += 1;
            }
        }
    }

    fn write_frames(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let device = self.device.as_ref().map_or(String::new(), |device| {
            format!(" on {}, {}", printable(&device.renderer), printable(&device.version))
        });
        let mut counts = Table::default();
        counts.row(["  median a frame"].into_iter().chain(COUNTERS.map(|(name, _)| name)));
        for (name, side) in ["  asked", "  sent"].into_iter().zip(&self.counts) {
            counts.row(
                [name.to_owned()]
                    .into_iter()
                    .chain(side.iter().map(|tallies| tallies.median(self.frames).to_string())),
            );
        }
        writeln!(formatter, "{} frames{device}", self.frames)?;
        if let Some(verdict) = self.verdict.verdict() {
            writeln!(formatter, "  {verdict}\n  {}", verdict.advice())?;
        }
        writeln!(formatter, "{counts}")?;
        write!(
            formatter,
            "  redundant: {:.0}% of calls",
            100.0 * self.total.redundant_calls as f64 / self.total.calls.max(1) as f64
        )?;
        for (name, times) in [("frame time", &self.frame_times), ("submit time", &self.submit_times)] {
            let [p50, p95, p99] = [50.0, 95.0, 99.0].map(|percent| figure(times.percentile(percent), 2));
            write!(formatter, "\n  {name}: p50 {p50} ms, p95 {p95} ms, p99 {p99} ms")?;
        }
        if !self.unmerged.is_empty() {
            write!(formatter, "\n  {}", self.unmerged)?;
        }
        if let Some(choice) = &self.choice {
            write!(formatter, "\n  {choice}")?;
        }
        Ok(())
    }

    pub fn title(&self) -> String {
        format!("{} (process {})", printable(&self.name), self.id)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: ", self.title())?;
        match self.unframed {
            _ if self.frames > 0 => self.write_frames(formatter)?,
            Some((0, _)) => formatter
                .write_str("made a context current, but no GL calls. It probably failed while starting.")?,
            Some((calls, draws)) => {
                write!(
                    formatter,
                    "made {calls} GL calls with {draws} draws, but no frames. {}",
                    self.why_no_frames
                )?;
            }
            None => write!(formatter, "ended abruptly with no frames. {}", self.why_no_frames)?,
        }
        self.remarks.iter().try_for_each(|remark| write!(formatter, "\n  {remark}"))
    }
}
