//! The start and the end of a frame.

use std::sync::Arc;
use std::time::Instant;

use super::stopwatch::{Spent, Times};
use super::timing::thread_key;
use super::{Controls, History, Phase, Pipeline};
use crate::gl::{Command, Role};
use crate::lock;
use crate::optimize::Batcher;
use crate::state::Buffers;
use crate::stats::{FrameStats, FunctionCount, Optimize};

#[derive(Default)]
pub struct Frame {
    /// The frame that the running counts belong to.
    number: u64,
    /// This context has ended a frame, so it is likely to end the next.
    presents: bool,
    /// It has drawn, though those counts have been handed over.
    has_drawn: bool,
    /// The draws and clears that have been handed over, in any frame.
    earlier_draws: u64,
    first_call: Option<Instant>,
    label: Arc<str>,
}

impl Pipeline {
    /// Catches up on whatever set the dirty flag: a new frame, new settings, or another context's notices.
    #[cold]
    pub fn handle_dirty_flag(&mut self) {
        let called = Instant::now();
        if matches!(self.phase, Phase::Unprobed | Phase::Rewrapped) {
            self.probe();
        }
        let number = lock(&self.exchange.history).next_frame();
        if std::mem::replace(&mut self.frame.number, number) != number && self.frame.first_call.is_some() {
            // Another context has ended the frame that this one was working in.
            self.gl.send_pending();
            self.hand_over();
            (self.frame.first_call, self.frame.has_drawn) = (None, false);
        }
        let controls = lock(&self.exchange.controls).clone();
        // A frame is drawn under one setting, so that its samples belong to it.
        if !self.frame.has_drawn && !self.tally.has_drawn() || controls.retired {
            self.apply(&controls);
        }
        if controls.retired && self.can_ask_driver() {
            self.timer.retire(&mut self.gl.driver);
        }
        self.read_notices();
        self.end_owed_scopes();
        #[cfg(feature = "trace")]
        self.follow_session(&controls, number, self.frame.first_call.is_none());
        if self.frame.first_call.is_none() {
            self.collect_gpu_times();
            let now = *self.frame.first_call.insert(Instant::now());
            self.begin_frame_timing(called, now);
            if controls.gpu_timing && self.can_ask_driver() {
                self.timer.begin_frame(&mut self.gl.driver, self.frame.number, now);
            }
        }
    }

    fn apply(&mut self, controls: &Controls) {
        let possible = self.phase == Phase::Tracking && !controls.retired;
        let optimize = match controls.optimize {
            _ if !possible => Optimize::OFF,
            Optimize::AUTO => lock(&self.exchange.history).tuner.setting(),
            chosen => chosen,
        };
        if optimize != self.optimize || controls.is_eager != self.is_eager {
            self.gl.send_pending();
            self.is_eager = controls.is_eager;
            self.use_optimizations(optimize);
        }
        self.use_experiment(controls.experiment.filter(|_| possible));
        self.frame.label.clone_from(&controls.label);
    }

    pub(super) fn use_optimizations(&mut self, optimize: Optimize) {
        self.optimize = optimize;
        self.gl.batcher.configure(&self.gl.state.device, optimize.textures, self.is_eager);
        self.gl.state.keeps_copies = optimize.batch || !Buffers::can_read_back(&self.gl.state.device);
    }

    pub(super) fn collect_gpu_times(&mut self) {
        let can_ask = self.can_ask_driver();
        let mut history = lock(&self.exchange.history);
        if can_ask {
            self.timer.poll(&mut self.gl.driver, |frame, time| history.set_gpu_time(frame, time));
        }
        history.publish_before(self.timer.awaited(self.frame.number, Instant::now()).unwrap_or(u64::MAX));
    }

    pub fn end_frame(&mut self) {
        self.check_state_if_asked();
        if self.can_ask_driver() {
            let started = Instant::now();
            self.gl.with_batcher(Batcher::end_frame);
            let submission = self.submission(self.frame.first_call.unwrap_or(started), started);
            self.timer.end_frame(&mut self.gl.driver, submission);
            self.stopwatch
                .add_time(Times { other_calls: started.elapsed().as_nanos() as f64, ..Times::default() });
        }
        if self.frame.first_call.is_none() {
            let controls = lock(&self.exchange.controls).clone();
            self.apply(&controls);
        }
        let analyzed = self.end_watched_frame();
        self.record(Instant::now(), analyzed);
        self.start_wanted_watch();
        // The window may be resized, and contexts that the proxy does not know of may edit shared objects.
        self.gl.state.expect_viewport();
        self.gl.state.expect_rebinds();
        self.exchange.mark_dirty();
    }

    fn record(&mut self, now: Instant, analyzed: bool) {
        let exchange = self.exchange.clone();
        let mut history = lock(&exchange.history);
        let asked = |(command, asked): (Command, u64)| {
            (command, FunctionCount { asked, sent: asked - self.tally.withheld.get(command) })
        };
        let own = |(command, sent)| (command, FunctionCount { asked: 0, sent });
        history.functions.clear();
        history
            .functions
            .extend(self.tally.asked.iter().map(asked).chain(self.gl.driver.calls.iter().map(own)));
        self.gl.batcher.take_causes(&mut history.causes);
        self.add_counts_to(&mut history);
        let (asked, sent) = std::mem::take(&mut history.carried);
        let since = |start: Option<Instant>| {
            start.map_or(0.0, |start| now.saturating_duration_since(start).as_secs_f64() * 1e3)
        };
        let first_call = self.frame.first_call.take();
        let frame_ms = since(history.previous_end.replace(now).or(first_call));
        // Another thread's calls took none of this one's time.
        let own_times = history.carried_times.drain(..).find(|&(thread, _)| thread == thread_key());
        let split = self.split_frame(own_times.map_or(Spent::default(), |(_, spent)| spent), frame_ms, now);
        let stats = FrameStats {
            frame: history.next_frame(),
            frame_ms,
            cpu_ms: since(first_call),
            gpu_ms: None,
            optimize: self.optimize,
            label: self.frame.label.clone(),
            asked,
            sent,
            analyzed,
            experiment: self.experiment,
            split: Some(split),
            compiles: Some(std::mem::take(&mut history.carried_compiles)),
            memory: Some(self.gl.state.share.objects().inventory.total),
        };
        self.timer.renumber(self.frame.number, stats.frame);
        #[cfg(feature = "trace")]
        self.record_frame_end(stats.frame);
        (self.frame.number, self.frame.presents, self.frame.has_drawn) = (stats.frame + 1, true, false);
        if stats.experiment.is_none() {
            history.tuner.observe(&stats);
        }
        history.push(stats);
        history.publish_before(self.timer.awaited(self.frame.number, now).unwrap_or(u64::MAX));
    }

    fn add_counts_to(&mut self, history: &mut History) {
        let (asked, sent) =
            self.tally.counts(&self.gl.driver.calls, std::mem::take(&mut self.gl.driver.uploaded));
        history.carried.0 += asked;
        history.carried.1 += sent;
        let compiles = self
            .tally
            .asked
            .iter()
            .filter(|(command, _)| matches!(command.role(), Role::Compile | Role::Link));
        history.carried_compiles += compiles.map(|(_, calls)| calls).sum::<u64>();
        let spent = self.settle_times(history.last().map_or(0.0, |last| last.frame_ms));
        history.carry_time(spent);
        self.frame.has_drawn |= asked.draws > 0;
        self.frame.earlier_draws += asked.draws + asked.clears;
        self.tally.clear();
        self.gl.driver.calls.clear();
    }

    /// How many draws and clears the program has ever made in this context.
    #[cfg(can_preload)]
    pub fn draws_so_far(&self) -> u64 {
        let (asked, _) = self.tally.counts(&self.gl.driver.calls, (0, 0));
        self.frame.earlier_draws + asked.draws + asked.clears
    }

    /// Gives the counts so far to whichever context ends the frame.
    pub fn hand_over(&mut self) {
        self.add_counts_to(&mut lock(&self.exchange.clone().history));
    }

    /// A context that loads in the background may fall silent for good after it flushes.
    pub(super) fn hand_over_unless_presenting(&mut self) {
        if cfg!(glowscope_preload) && !self.frame.presents {
            self.hand_over();
        }
    }
}
