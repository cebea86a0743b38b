//! The most recent frames, and whoever wants each one as it becomes final.

use std::collections::VecDeque;
use std::time::Instant;

use super::stopwatch::Spent;
use super::timing::thread_key;
use crate::gl::Command;
use crate::optimize::{CauseCount, Tuner};
use crate::stats::{
    Counts, DeviceInfo, FrameDetail, FrameSample, FrameSink, FrameStats, FunctionCount, typical_frames,
};

/// Over two minutes at 60 frames a second, in under 3 MB.
const KEPT_FRAMES: usize = 8192;
/// A live verdict is on this much time, and this many frames.
const JUDGED_MS: f64 = 2000.0;
const JUDGED_FRAMES: std::ops::Range<usize> = 16..240;

#[derive(Default)]
pub struct History {
    frames: VecDeque<FrameStats>,
    /// Each with the first frame that it has not had.
    sinks: Vec<(u64, Box<dyn FrameSink>)>,
    pub(super) functions: Vec<(Command, FunctionCount)>,
    pub(super) causes: Vec<CauseCount>,
    pub(super) tuner: Tuner,
    /// Not 0 where a trace that starts later is replayed.
    pub first_frame: u64,
    pub device: Option<DeviceInfo>,
    pub(super) previous_end: Option<Instant>,
    /// What was asked and sent in contexts other than the one that will end the frame.
    pub carried: (Counts, Counts),
    /// The time of those calls by thread, and the compiles among them.
    pub(super) carried_times: Vec<(usize, Spent)>,
    pub(super) carried_compiles: u64,
    /// Stands in for the details where the frames are another process's.
    pub mirrored_detail: Option<FrameDetail>,
    /// Taken by the next context to end a frame.
    pub frames_to_analyze: u32,
    pub report: Option<std::sync::Arc<crate::analysis::Report>>,
}

impl History {
    pub fn last(&self) -> Option<&FrameStats> {
        self.frames.back()
    }

    pub fn next_frame(&self) -> u64 {
        self.last().map_or(self.first_frame, |last| last.frame + 1)
    }

    fn position(frames: &VecDeque<FrameStats>, frame: u64) -> usize {
        frame.saturating_sub(frames.front().map_or(0, |first| first.frame)).min(frames.len() as u64) as usize
    }

    pub fn since(&self, frame: u64) -> impl Iterator<Item = &FrameStats> {
        self.frames.range(Self::position(&self.frames, frame)..)
    }

    /// Takes time that this thread has spent in the frame in progress.
    pub(super) fn carry_time(&mut self, spent: Spent) {
        match self.carried_times.iter_mut().find(|(thread, _)| *thread == thread_key()) {
            Some((_, carried)) => *carried += spent,
            None => self.carried_times.push((thread_key(), spent)),
        }
    }

    /// Takes time that would otherwise pass for the program's own work.
    #[cfg(feature = "overlay")]
    pub fn add_profiler_time(&mut self, time: std::time::Duration) {
        let mut spent = Spent::default();
        spent.timed.profiler = time.as_nanos() as f64;
        self.carry_time(spent);
    }

    /// The typical ones of the last few seconds, among those that were drawn as the last one was.
    pub fn typical_frames(&self) -> Vec<FrameSample> {
        let setting = |frame: &FrameStats| (frame.optimize, frame.experiment, frame.label.clone());
        let (latest, mut time) = (self.last().map(setting), 0.0);
        let mut recent = Vec::new();
        for frame in self
            .frames
            .iter()
            .rev()
            .take(JUDGED_FRAMES.end)
            .take_while(|frame| Some(setting(frame)) == latest)
        {
            if time > JUDGED_MS && recent.len() >= JUDGED_FRAMES.start {
                break;
            }
            time += frame.frame_ms;
            recent.push(frame.into());
        }
        recent.reverse();
        typical_frames(&recent)
    }

    /// Why draws of the last frame were not merged, and how many for each cause.
    #[cfg(feature = "cli")]
    pub fn causes(&self) -> impl Iterator<Item = (&str, u64)> {
        self.causes.iter().map(|cause| (&*cause.text, cause.draws))
    }

    pub fn detail(&self) -> FrameDetail {
        let mut detail = self.mirrored_detail.clone().unwrap_or_default();
        for (command, count) in &self.functions {
            let total = detail.functions.entry(command.name().to_owned()).or_default();
            (total.asked, total.sent) = (total.asked + count.asked, total.sent + count.sent);
        }
        for cause in &self.causes {
            *detail.breaks.entry(cause.reason).or_default() += cause.draws;
            *detail.causes.entry(cause.text.to_string()).or_default() += cause.draws;
        }
        if self.last().is_some_and(|frame| frame.optimize.auto) {
            detail.choice = detail.choice.or_else(|| self.tuner.choice.clone());
        }
        detail
    }

    pub(super) fn push(&mut self, frame: FrameStats) {
        if self.frames.len() == KEPT_FRAMES {
            self.frames.pop_front();
        }
        self.frames.push_back(frame);
    }

    /// Adds a frame that another process has drawn, and hands it out.
    #[cfg(all(can_preload, feature = "cli"))]
    pub fn mirror(&mut self, frame: FrameStats) {
        self.push(FrameStats { frame: self.next_frame(), ..frame });
        self.publish_before(u64::MAX);
    }

    pub(super) fn set_gpu_time(&mut self, frame: u64, milliseconds: f64) {
        let at = Self::position(&self.frames, frame);
        if let Some(stats) = self.frames.get_mut(at).filter(|stats| stats.frame == frame) {
            stats.gpu_ms = Some(milliseconds);
        }
    }

    /// The sink gets the frames that are still kept, then each new one.
    pub fn add_sink(&mut self, sink: Box<dyn FrameSink>) {
        self.sinks.push((0, sink));
    }

    /// Hands out every frame, and lets go of the sinks.
    pub fn close(&mut self) {
        self.publish_before(u64::MAX);
        self.sinks.clear();
    }

    /// Hands out the frames before `end`, to which no GPU time is still to come.
    pub fn publish_before(&mut self, end: u64) {
        let frames = &self.frames;
        self.sinks.retain_mut(|(next, sink)| {
            frames.range(Self::position(frames, *next)..).take_while(|stats| stats.frame < end).all(|stats| {
                *next = stats.frame + 1;
                sink.accept(stats)
            })
        });
    }
}
