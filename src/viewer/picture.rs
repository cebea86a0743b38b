//! What has been drawn up to a call.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use glow::HasContext;
use rustc_hash::FxHashMap;

use super::inspect::{self, Contents, ObjectId, Resource};
use super::worker::Worker;
use crate::analysis::{Tracker, with_seen};
use crate::gl::enums::*;
use crate::gl::{Category, Command, Effect, ObjectKind, Row, Rows, StackOp};
use crate::replay::screenshot::{self, Picture};
use crate::replay::{Outline, Player};
use crate::surfaces::Surfaces;
use crate::trace::{Argument, Call, Event, Reader};

/// The rows that decide whether a draw or a clear reaches all of the window.
const ROWS: [Row; 6] = [
    Row::DRAW_FRAMEBUFFER,
    Row::READ_FRAMEBUFFER,
    Row::SCISSOR_TEST,
    Row::COLOR_MASK,
    Row::DEPTH_MASK,
    Row::DEPTH_TEST,
];

/// What is drawn into the window and then cleared away need not be drawn, unless something has read it.
#[derive(Default)]
pub struct Shortcuts {
    /// By context. They follow only [`ROWS`], which keeps opening a trace quick.
    trackers: FxHashMap<u32, Tracker>,
    context: u32,
    /// The positions from which drawing goes elsewhere than the window, and then to the window again, and so on.
    switches: Vec<u64>,
    /// The positions at which all of the window's colour is cleared, and all of its depth.
    clears: [Vec<u64>; 2],
    tests_depth: bool,
    /// A draw may leave a mark elsewhere, so none is left out.
    needs_every_draw: bool,
}

fn concerns_the_window(command: Command) -> bool {
    match command.effect() {
        Effect::Set(setters) => match setters.all[0].rows {
            Rows::One(row) => ROWS.contains(&row),
            Rows::ByKey(family, _) => [Row::BLEND, Row::DRAW_FRAMEBUFFER].contains(&family.rows[0]),
            _ => false,
        },
        Effect::Stack(op) => matches!(op, StackOp::PushAttrib | StackOp::PopAttrib),
        effect => effect == Effect::Delete(ObjectKind::Framebuffer),
    }
}

impl Shortcuts {
    pub fn follow(&mut self, event: &Event, position: u64) {
        match *event {
            Event::Context(id) => self.context = id,
            Event::Call(call @ Call { command: Some(command), .. }) if concerns_the_window(command) => {
                with_seen(&call, |seen| _ = self.trackers.entry(self.context).or_default().follow(&seen));
            }
            Event::Call(call @ Call { command: Some(command), .. }) => {
                return self.follow_work(command, &call, position);
            }
            _ => return,
        }
        let tracker = self.trackers.entry(self.context).or_default();
        self.tests_depth |= tracker.first(Row::DEPTH_TEST.slot()) != 0;
        if (tracker.first(Row::DRAW_FRAMEBUFFER.slot()) == 0) != self.draws_to_the_window(position) {
            self.switches.push(position);
        }
    }

    fn follow_work(&mut self, command: Command, call: &Call, position: u64) {
        match command.core() {
            Command::Clear => {
                let tracker = self.trackers.entry(self.context).or_default();
                let is_whole = tracker.first(Row::DRAW_FRAMEBUFFER.slot()) == 0
                    && tracker.indexed_value(Row::SCISSOR_TEST, 0).first() == 0;
                let is_written = [
                    tracker.indexed_value(Row::COLOR_MASK, 0).words() == [1; 4],
                    tracker.first(Row::DEPTH_MASK.slot()) != 0,
                ];
                let Some(Argument::Value(mask)) = call.arguments().next() else { return };
                for (at, bit) in [COLOR_BUFFER_BIT, DEPTH_BUFFER_BIT].into_iter().enumerate() {
                    if is_whole && is_written[at] && mask as u32 & bit != 0 {
                        self.clears[at].push(position);
                    }
                }
            }
            Command::CopyTexImage2D | Command::CopyTexSubImage2D | Command::BlitFramebuffer => {
                let tracker = self.trackers.entry(self.context).or_default();
                self.needs_every_draw |= tracker.first(Row::READ_FRAMEBUFFER.slot()) == 0;
            }
            Command::BlitNamedFramebuffer
            | Command::BeginTransformFeedback
            | Command::BeginConditionalRender
            | Command::BindImageTexture
            | Command::MemoryBarrier
            | Command::NewList => self.needs_every_draw = true,
            _ => {}
        }
    }

    fn draws_to_the_window(&self, position: u64) -> bool {
        self.switches.partition_point(|&at| at <= position) % 2 == 0
    }

    /// Draws into the window before this position do not show at `goal`. It goes two clears back, for the stencil.
    fn needless_before(&self, goal: u64) -> u64 {
        let cleared = |clears: &Vec<u64>| {
            clears.partition_point(|&at| at <= goal).checked_sub(2).map_or(0, |at| clears[at])
        };
        let buffers = if self.tests_depth { 2 } else { 1 };
        if self.needs_every_draw { 0 } else { self.clears[..buffers].iter().map(cleared).min().unwrap_or(0) }
    }
}

struct Replay {
    reader: Reader,
    player: Player,
    surfaces: Surfaces,
    position: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Question {
    /// A call's, with the window's size then.
    pub position: u64,
    pub size: [u32; 2],
    pub wants_depth: bool,
    pub inspected: Option<ObjectId>,
}

/// How things are after the call.
pub struct Answer {
    /// The framebuffer that is being drawn into.
    pub picture: Picture,
    pub is_window: bool,
    pub depth: Option<Result<Picture>>,
    pub resources: Vec<Resource>,
    /// Those of the inspected object, if it is among the resources, with its index there.
    pub contents: Option<(usize, Result<Contents>)>,
}

pub fn start(path: PathBuf, outline: Arc<Outline>, shortcuts: Shortcuts) -> Worker<Question, Answer> {
    Worker::start(move |kept: &mut Option<Replay>, question: Question, job| {
        let goal = question.position;
        let replay = match kept.take().filter(|replay| replay.position <= goal + 1) {
            Some(so_far) => kept.insert(so_far),
            None => {
                let surfaces =
                    Surfaces::headless(outline.replay_api(&path)?, outline.surface_size(), outline.format());
                let (reader, player) = (Reader::open(&path)?, Player::new(&outline));
                kept.insert(Replay { reader, player, surfaces: surfaces?, position: 0 })
            }
        };
        let needless_before = shortcuts.needless_before(goal);
        // Nothing can be read between Begin and End.
        while (replay.position <= goal || replay.player.is_suspended())
            && let Some(event) = replay.reader.next_event()?
        {
            let mut is_needless = false;
            if let Event::Call(call) = &event {
                is_needless = replay.position < needless_before
                    && shortcuts.draws_to_the_window(replay.position)
                    && call.command.is_some_and(|command| {
                        matches!(command.effect(), Effect::Draw(_)) || command.category() == Category::Clear
                    });
                replay.position += 1;
            }
            if !is_needless {
                replay.player.play(event, &mut replay.surfaces)?;
            }
            job.reach(replay.position)?;
        }
        let Replay { player, surfaces, .. } = replay;
        // SAFETY: the player keeps its context current.
        let (gl, mut viewport) = (unsafe { surfaces.glow() }, [0; 4]);
        // SAFETY: the player keeps its context current, and a viewport has four values.
        let (framebuffer, picture) = unsafe {
            let framebuffer = gl.get_parameter_framebuffer(DRAW_FRAMEBUFFER_BINDING);
            gl.get_parameter_i32_slice(VIEWPORT, &mut viewport);
            let reach =
                [0, 1].map(|axis| viewport[axis].saturating_add(viewport[axis + 2]).clamp(1, 8192) as u32);
            let size = if framebuffer.is_some() { reach } else { outline.clamp_to_surface(question.size) };
            (framebuffer, screenshot::read_from(&gl, framebuffer, size))
        };
        let depth = question.wants_depth.then(|| inspect::depth(&gl, framebuffer, picture.size));
        let resources =
            if player.context_id().is_some() { inspect::resources(player, &gl) } else { Vec::new() };
        let inspected = resources.iter().position(|resource| Some(resource.id) == question.inspected);
        let contents = inspected.map(|at| (at, resources[at].contents(player, surfaces)));
        Ok(Answer { picture, is_window: framebuffer.is_none(), depth, resources, contents })
    })
}
