//! What is said on standard error when the program ends.

use std::collections::BTreeMap;
use std::fmt;
use std::process::ExitStatus;

use crate::overlay::Distribution;
use crate::preload::protocol::Message;
use crate::stats::{BreakReason, Choice, Counter, Counts, DeviceInfo, Table, figure};
use crate::warn;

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
        self.0
            .iter()
            .find(|&(_, &count)| (seen += count, seen * 2 >= frames).1)
            .map_or(0, |(&value, _)| value)
    }
}

/// One process's run.
#[derive(Default)]
pub struct Summary {
    name: Option<String>,
    files: Vec<String>,
    device: Option<DeviceInfo>,
    frames: u64,
    /// Asked, then sent, for each of [`COUNTERS`].
    counts: [[Tallies; COUNTERS.len()]; 2],
    total: Counts,
    frame_times: Distribution,
    submit_times: Distribution,
    /// Summed over the frames whose details were sent, which are a sample.
    breaks: BTreeMap<BreakReason, u64>,
    choice: Option<Choice>,
    /// The calls and draws after the last frame, if the process lived to report them.
    unframed: Option<(u64, u64)>,
}

impl Summary {
    pub fn has_started(&self) -> bool {
        self.name.is_some()
    }

    pub fn add(&mut self, report: &Message) {
        match report {
            Message::Started { name, id, files } => {
                (self.name, self.files) = (Some(format!("{name} (process {id})")), files.clone())
            }
            Message::Findings(_) => {}
            Message::Device(device) => self.device = Some(device.clone()),
            &Message::Unframed { calls, draws } => self.unframed = Some((calls, draws)),
            Message::Detail(detail) => {
                self.choice.clone_from(&detail.choice);
                detail
                    .breaks
                    .iter()
                    .for_each(|(&reason, count)| *self.breaks.entry(reason).or_default() += count);
            }
            Message::Frame(frame) => {
                self.frames += 1;
                self.total += frame.asked;
                self.frame_times.record(frame.frame_ms);
                self.submit_times.record(frame.cpu_ms);
                for (side, counts) in self.counts.iter_mut().zip([&frame.asked, &frame.sent]) {
                    side.iter_mut()
                        .zip(COUNTERS)
                        .for_each(|(tallies, (_, count))| *tallies.0.entry(count(counts)).or_default() += 1);
                }
            }
        }
    }

    fn write_frames(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let device = self
            .device
            .as_ref()
            .map_or(String::new(), |device| format!(" on {}, {}", device.renderer, device.version));
        let mut counts = Table::default();
        counts.row(["  median a frame"].into_iter().chain(COUNTERS.map(|(name, _)| name)));
        for (name, side) in ["  asked", "  sent"].into_iter().zip(&self.counts) {
            counts.row(
                [name.to_owned()]
                    .into_iter()
                    .chain(side.iter().map(|tallies| tallies.median(self.frames).to_string())),
            );
        }
        writeln!(formatter, "{} frames{device}\n{counts}", self.frames)?;
        write!(
            formatter,
            "  redundant: {:.0}% of calls",
            100.0 * self.total.redundant_calls as f64 / self.total.calls.max(1) as f64
        )?;
        [("frame time", &self.frame_times), ("submit time", &self.submit_times)].into_iter().try_for_each(
            |(name, times)| {
                let [p50, p95, p99] = [50.0, 95.0, 99.0].map(|percent| figure(times.percentile(percent), 2));
                write!(formatter, "\n  {name}: p50 {p50} ms, p95 {p95} ms, p99 {p99} ms")
            },
        )?;
        if let Some((reason, _)) = self.breaks.iter().max_by_key(|&(_, count)| count) {
            write!(formatter, "\n  draws were not merged most often because {reason}")?;
        }
        self.choice.iter().try_for_each(|choice| write!(formatter, "\n  {choice}"))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: ", self.name.as_deref().unwrap_or_default())?;
        match self.unframed {
            _ if self.frames > 0 => self.write_frames(formatter)?,
            Some((0, _)) => formatter
                .write_str("made a context current, but no GL calls. It probably failed while starting.")?,
            Some((calls, draws)) => write!(
                formatter,
                "made {calls} GL calls with {draws} draws, but no frames. A frame ends at eglSwapBuffers or glXSwapBuffers, \
                 and it never swapped: it probably draws off screen or single-buffered."
            )?,
            None => formatter.write_str(
                "ended abruptly with no frames: it never reached eglSwapBuffers or glXSwapBuffers.",
            )?,
        }
        self.files.iter().try_for_each(|file| write!(formatter, "\n  wrote {file}"))
    }
}

pub fn print(summaries: &[Summary], status: ExitStatus) {
    summaries.iter().for_each(warn);
    if summaries.is_empty() && status.success() {
        warn(
            "no GL calls were seen, so nothing was written. The program probably does not use OpenGL (it may draw with Vulkan or \
             in software), or cannot be preloaded: it is static, setuid, 32-bit or sandboxed, or its launcher resets the environment.",
        );
    } else if summaries.is_empty() {
        warn(format!(
            "no GL calls were seen, so nothing was written. The program ended ({status}) before it had a GL context."
        ));
    }
}
