//! The times and pixels of the selected frame.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;

use super::tree::Tree;
use super::worker::Worker;
use crate::profile::{Depth, FrameChoice, Heat, LoopedFrame, Options, Work, heat_of, measure};
use crate::replay::Outline;
use crate::stats::FrameSample;

/// The worker's progress runs up to this.
pub const STEPS: u64 = 100;

#[derive(Clone, Copy, PartialEq)]
pub struct Question {
    pub frame: u64,
    /// The position of a call, and whether the layers of all draws up to it are wanted in place of its own.
    pub layers: Option<(u64, bool)>,
}

pub struct Answer {
    pub tree: Arc<Tree>,
    /// On the target of the last draw at or before that call.
    pub layers: Option<Heat>,
}

pub fn start(path: PathBuf, outline: Arc<Outline>, recorded: Vec<FrameSample>) -> Worker<Question, Answer> {
    Worker::start(move |kept: &mut Option<(LoopedFrame, Arc<Tree>)>, question: Question, job| {
        let (frame, tree) = match kept.take().filter(|(frame, _)| frame.number == question.frame) {
            Some(so_far) => kept.insert(so_far),
            None => {
                let choice =
                    FrameChoice::typical(&recorded, &(question.frame..question.frame.saturating_add(1)));
                let choice = choice.context("the trace has no times for this frame")?;
                let reach = |done: f64| job.reach((done * STEPS as f64) as u64);
                let mut frame = LoopedFrame::load(&path, &outline, &choice, &|done| reach(done / 2.0))?;
                let deadline = Instant::now() + Duration::from_secs(1);
                let options =
                    Options { depth: Depth::Costs, method: None, deadline, frames: 0.0, repeats: 5 };
                let profile =
                    measure(&path, &outline, &choice, &mut frame, &options, &|done| reach(0.5 + done / 2.0))?;
                let tree = Arc::new(Tree::new(profile, &frame));
                kept.insert((frame, tree))
            }
        };
        let mut layers = None;
        if let Some((position, is_cumulative)) = question.layers.filter(|_| frame.draws_pixels)
            && let items = &frame.survey.items
            && let Some(last) =
                items.iter().rposition(|item| item.work == Work::Draw && item.call.position <= position)
            && let Some(pass) =
                items[last].pass.filter(|_| is_cumulative || items[last].call.position == position)
        {
            let target = frame.survey.passes[pass].target;
            layers = heat_of(frame, |index| index == last || is_cumulative && index < last)?.remove(&target);
        }
        Ok(Answer { tree: tree.clone(), layers })
    })
}
