//! Tries the optimisations on the running program, and keeps the fastest.

use crate::stats::{Choice, FrameStats, Optimize, Trial};

/// The simplest comes first, and a later one must measure better to be preferred.
const CANDIDATES: [Optimize; 4] = [Optimize::OFF, Optimize::CACHE, Optimize::CACHE_AND_BATCH, Optimize::ALL];
/// In the first round, a turn's first frames compile variants. In later ones they only wait for the last turn's work.
const WARM_UP_FRAMES: [usize; 2] = [3, 1];
const SAMPLES_PER_TURN: usize = 3;
/// The candidates take turns, so that drift cancels.
const ROUNDS: usize = 4;
/// Times within this ratio count as equal.
const NOISE: f64 = 1.03;
/// A candidate whose best frame is this much slower than the best median gets no more turns.
const HOPELESS: f64 = 1.3;
/// The scene has changed once draws or frame time differ by this ratio for this many frames in a row.
const SCENE_CHANGE: (f64, u32) = (1.4, 20);
/// The least frames between trials. It doubles while they agree, so that a restless program spends little in them.
const PAUSE: (u64, u64) = (120, 4000);

enum Stage {
    Trying { turn: usize, frames: usize },
    Keeping { frames: u64, changed_frames: u32 },
}

pub struct Tuner {
    stage: Stage,
    /// Each candidate's frame and submit times in this trial.
    samples: [[Vec<f64>; 2]; CANDIDATES.len()],
    /// The draws a frame when the trial began.
    draws: u64,
    pause: u64,
    pub choice: Option<Choice>,
}

impl Default for Tuner {
    fn default() -> Self {
        let stage = Stage::Trying { turn: 0, frames: 0 };
        Self { stage, samples: Default::default(), draws: 0, pause: PAUSE.0, choice: None }
    }
}

pub(super) fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::INFINITY)
}

impl Tuner {
    /// What the next frame should be drawn under.
    pub fn setting(&self) -> Optimize {
        let tiers = match self.stage {
            Stage::Trying { turn, .. } => CANDIDATES[turn % CANDIDATES.len()],
            Stage::Keeping { .. } => {
                self.choice.as_ref().map_or(Optimize::OFF, |choice| choice.chosen.optimize)
            }
        };
        Optimize { auto: true, ..tiers }
    }

    pub fn observe(&mut self, frame: &FrameStats) {
        if frame.optimize != self.setting() || frame.analyzed {
            return;
        }
        match &mut self.stage {
            Stage::Trying { turn, frames } => {
                let warm_up = WARM_UP_FRAMES[usize::from(*turn >= CANDIDATES.len())];
                *frames += 1;
                if *frames > warm_up {
                    let [frame_times, submit_times] = &mut self.samples[*turn % CANDIDATES.len()];
                    frame_times.push(frame.frame_ms);
                    submit_times.push(frame.cpu_ms);
                }
                if *turn == 0 {
                    self.draws = frame.asked.draws;
                }
                if *frames == warm_up + SAMPLES_PER_TURN {
                    let next = *turn + 1;
                    self.start_turn(next);
                }
            }
            Stage::Keeping { frames, changed_frames } => {
                let differs = |now: f64, then: f64| now.max(then) > now.min(then) * SCENE_CHANGE.0;
                let frame_ms = self.choice.as_ref().map_or(0.0, |choice| choice.chosen.frame_ms);
                let has_changed =
                    differs(frame.asked.draws as f64, self.draws as f64) || differs(frame.frame_ms, frame_ms);
                *changed_frames = if has_changed { *changed_frames + 1 } else { 0 };
                *frames += 1;
                if *changed_frames >= SCENE_CHANGE.1 && *frames >= self.pause {
                    self.samples = Default::default();
                    self.stage = Stage::Trying { turn: 0, frames: 0 };
                }
            }
        }
    }

    fn start_turn(&mut self, from: usize) {
        let trials: [Trial; CANDIDATES.len()] = std::array::from_fn(|at| {
            let [frame_ms, cpu_ms] = self.samples[at].each_ref().map(|times| median(times));
            Trial { optimize: CANDIDATES[at], frame_ms, cpu_ms }
        });
        let fastest = trials.iter().map(|trial| trial.frame_ms).fold(f64::INFINITY, f64::min);
        let is_due = |&turn: &usize| {
            let [frame_times, _] = &self.samples[turn % CANDIDATES.len()];
            turn < CANDIDATES.len() || frame_times.iter().any(|&time| time <= fastest * HOPELESS)
        };
        if let Some(turn) = (from..ROUNDS * CANDIDATES.len()).find(is_due) {
            self.stage = Stage::Trying { turn, frames: 0 };
            return;
        }
        // Under vsync the frame times are all equal, and the submit time shows which leaves most room.
        let chosen = (trials.into_iter().filter(|trial| trial.frame_ms <= fastest * NOISE))
            .reduce(|best, trial| if trial.cpu_ms * NOISE < best.cpu_ms { trial } else { best })
            .unwrap_or(trials[0]);
        let agrees = self.choice.as_ref().is_some_and(|choice| choice.chosen.optimize == chosen.optimize);
        self.pause = if agrees { (self.pause * 2).min(PAUSE.1) } else { PAUSE.0 };
        self.choice =
            Some(Choice { chosen, others: trials.into_iter().filter(|&trial| trial != chosen).collect() });
        self.stage = Stage::Keeping { frames: 0, changed_frames: 0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a program whose frame and submit times under each candidate are these, and gives the frames under each.
    fn run(tuner: &mut Tuner, frames: usize, draws: u64, times: [(f64, f64); 4]) -> [usize; 4] {
        let mut spent = [0; 4];
        for _ in 0..frames {
            let optimize = tuner.setting();
            let at =
                CANDIDATES.iter().position(|&tiers| Optimize { auto: true, ..tiers } == optimize).unwrap();
            let mut frame =
                FrameStats { optimize, frame_ms: times[at].0, cpu_ms: times[at].1, ..Default::default() };
            frame.asked.draws = draws;
            tuner.observe(&frame);
            spent[at] += 1;
        }
        spent
    }

    fn chosen(tuner: &Tuner) -> Optimize {
        tuner.choice.as_ref().unwrap().chosen.optimize
    }

    #[test]
    fn it_keeps_the_fastest_and_looks_again_when_the_scene_changes() {
        let mut tuner = Tuner::default();
        run(&mut tuner, 500, 500, [(9.0, 8.0), (8.0, 7.0), (5.0, 2.0), (3.0, 1.0)]);
        assert_eq!(chosen(&tuner), Optimize::ALL);
        let spent = run(&mut tuner, 500, 500, [(20.0, 8.0), (20.0, 7.0), (18.0, 2.0), (40.0, 1.0)]);
        assert_eq!(chosen(&tuner), Optimize::CACHE_AND_BATCH);
        assert_eq!(spent[3], SCENE_CHANGE.1 as usize + WARM_UP_FRAMES[0] + SAMPLES_PER_TURN);
    }

    #[test]
    fn a_gain_within_the_noise_is_not_taken() {
        let mut tuner = Tuner::default();
        run(&mut tuner, 200, 5, [(10.0, 5.0), (9.9, 4.95), (9.8, 4.9), (9.8, 4.9)]);
        assert_eq!(chosen(&tuner), Optimize::OFF);
    }

    #[test]
    fn under_vsync_the_submit_time_decides() {
        let mut tuner = Tuner::default();
        run(&mut tuner, 200, 500, [(16.6, 8.0), (16.7, 7.0), (16.7, 2.0), (33.3, 1.0)]);
        assert_eq!(chosen(&tuner), Optimize::CACHE_AND_BATCH);
    }

    #[test]
    fn a_restless_program_spends_little_in_trials() {
        let mut tuner = Tuner::default();
        let times = [(5.0, 4.0), (9.0, 8.0), (9.0, 8.0), (9.0, 8.0)];
        let slow: usize = (0..200).map(|scene| 100 - run(&mut tuner, 100, 10 << (scene % 3), times)[0]).sum();
        assert!(slow < 20_000 / 50, "{slow}");
    }
}
