//! Reaches a late frame quickly, by leaving out the drawing that later frames replace.

use std::path::Path;

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::gl::enums::READ_FRAMEBUFFER;
use crate::gl::{Category, Command, Effect, ListOp};
use crate::trace::{Argument, Call, Event, Reader};

/// This many frames are drawn at the start of a framebuffer's use, and before the goal.
const MARGIN_FRAMES: u64 = 2;

/// A context, and its framebuffer as the trace names it.
type Target = (u32, u32);

/// Follows where each call draws.
#[derive(Default)]
struct Targets {
    context: u32,
    bound: FxHashMap<u32, u32>,
    /// A display list is being compiled, or the draws are written to a buffer.
    has_other_effects: bool,
}

impl Targets {
    /// Gives the target of a call that does nothing but draw.
    #[inline]
    fn follow(&mut self, event: &Event) -> Option<Target> {
        let (call, command) = match event {
            Event::Call(call @ Call { command: Some(command), .. }) => (call, *command),
            &Event::Context(id) => {
                self.context = id;
                return None;
            }
            _ => return None,
        };
        let argument =
            |at| if let Some(Argument::Value(value)) = call.arguments().nth(at) { value as u32 } else { 0 };
        match command.effect() {
            Effect::List(ListOp::NewList) => self.has_other_effects = true,
            Effect::List(ListOp::EndList) => self.has_other_effects = false,
            Effect::Feedback { active } => self.has_other_effects = active,
            _ if command.core() == Command::BindFramebuffer && argument(0) != READ_FRAMEBUFFER => {
                self.bound.insert(self.context, argument(1));
            }
            effect if !self.has_other_effects && !call.synthetic => {
                let is_part = matches!(effect, Effect::Vertex | Effect::End);
                if is_part || matches!(command.category(), Category::Draw | Category::Clear) {
                    return Some((self.context, self.bound.get(&self.context).copied().unwrap_or(0)));
                }
            }
            _ => {}
        }
        None
    }
}

/// Knows the framebuffers that are drawn again in every frame up to a goal.
#[derive(Default)]
pub struct Seek {
    targets: Targets,
    frame: u64,
    goal: u64,
    /// The first and last frame of each one's latest unbroken run.
    runs: FxHashMap<Target, (u64, u64)>,
}

impl Seek {
    pub fn scan(path: &Path, first_frame: u64, goal: u64) -> Result<Self> {
        let (mut reader, mut targets) = (Reader::open(path)?, Targets::default());
        let (mut runs, mut frame) = (FxHashMap::<_, (u64, u64)>::default(), first_frame);
        while frame <= goal
            && let Some(event) = reader.next_event()?
        {
            if let Event::FrameEnd { frame: ended, .. } = event {
                frame = ended.saturating_add(1);
            } else if let Some(target) = targets.follow(&event) {
                let run = runs.entry(target).or_insert((frame, frame));
                // Two framebuffers often take turns.
                *run = (if frame.saturating_sub(run.1) > 2 { frame } else { run.0 }, frame);
            }
        }
        runs.retain(|_, run| run.1.saturating_add(MARGIN_FRAMES) >= goal);
        Ok(Self { targets: Targets::default(), frame: first_frame, goal, runs })
    }

    /// Must be given each event from the trace's start.
    #[inline]
    pub fn can_skip(&mut self, event: &Event) -> bool {
        if let Event::FrameEnd { frame, .. } = event {
            self.frame = frame.saturating_add(1);
        }
        let Some(run) = self.targets.follow(event).and_then(|target| self.runs.get(&target)) else {
            return false;
        };
        (run.0.saturating_add(MARGIN_FRAMES)..self.goal.saturating_sub(MARGIN_FRAMES)).contains(&self.frame)
    }
}
