//! What has been drawn up to a call.

use std::path::PathBuf;
use std::sync::Arc;

use glow::HasContext;

use super::worker::Worker;
use crate::gl::enums::*;
use crate::gl::{Category, Command, Effect};
use crate::replay::screenshot::{self, Picture};
use crate::replay::{Outline, Player};
use crate::surfaces::Surfaces;
use crate::trace::{Argument, Call, Event, Reader};

/// Whether calls draw into the window, read from it, and are clipped.
#[derive(Default)]
struct Bindings {
    draws_elsewhere: bool,
    reads_elsewhere: bool,
    is_clipped: bool,
    /// Whether some of the colour, and the depth, are not written.
    is_masked: [bool; 2],
}

fn argument(call: &Call, at: usize) -> u32 {
    if let Some(Argument::Value(value)) = call.arguments().nth(at) { value as u32 } else { 0 }
}

impl Bindings {
    fn follow(&mut self, command: Command, call: &Call) {
        match command.core() {
            Command::BindFramebuffer => {
                let (target, is_other) = (argument(call, 0), argument(call, 1) != 0);
                self.draws_elsewhere =
                    if target == READ_FRAMEBUFFER { self.draws_elsewhere } else { is_other };
                self.reads_elsewhere =
                    if target == DRAW_FRAMEBUFFER { self.reads_elsewhere } else { is_other };
            }
            Command::ColorMask => self.is_masked[0] = (0..4).any(|at| argument(call, at) == 0),
            Command::ColorMaski => self.is_masked[0] = true,
            Command::DepthMask => self.is_masked[1] = argument(call, 0) == 0,
            Command::Enable | Command::Disable if argument(call, 0) == SCISSOR_TEST => {
                self.is_clipped = command == Command::Enable
            }
            _ => {}
        }
    }
}

/// What is drawn into the window and then cleared away need not be drawn, unless something has read it.
#[derive(Default)]
pub struct Shortcuts {
    bindings: Bindings,
    context: Option<u32>,
    /// The positions at which all of the window's colour is cleared, and all of its depth.
    clears: [Vec<u64>; 2],
    tests_depth: bool,
    /// A draw may leave a mark elsewhere, so none is left out.
    needs_every_draw: bool,
}

impl Shortcuts {
    pub fn follow(&mut self, event: &Event, position: u64) {
        let (call, command) = match event {
            Event::Call(call @ Call { command: Some(command), .. }) => (call, *command),
            // The bindings of several contexts are not kept apart, so only those in their first state may switch.
            &Event::Context(id) if self.context.replace(id).is_some() && self.bindings.draws_elsewhere => {
                self.needs_every_draw = true;
                return;
            }
            _ => return,
        };
        self.bindings.follow(command, call);
        match command.core() {
            Command::Clear if !self.bindings.draws_elsewhere && !self.bindings.is_clipped => {
                for (at, bit) in [COLOR_BUFFER_BIT, DEPTH_BUFFER_BIT].into_iter().enumerate() {
                    self.clears[at].extend(
                        (argument(call, 0) & bit != 0 && !self.bindings.is_masked[at]).then_some(position),
                    );
                }
            }
            Command::Enable if argument(call, 0) == DEPTH_TEST => self.tests_depth = true,
            Command::CopyTexImage2D | Command::CopyTexSubImage2D | Command::BlitFramebuffer
                if self.bindings.reads_elsewhere => {}
            Command::CopyTexImage2D
            | Command::CopyTexSubImage2D
            | Command::BlitFramebuffer
            | Command::BlitNamedFramebuffer
            | Command::BeginTransformFeedback
            | Command::BeginConditionalRender
            | Command::BindImageTexture
            | Command::MemoryBarrier
            | Command::NewList => self.needs_every_draw = true,
            _ => {}
        }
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
    bindings: Bindings,
    position: u64,
}

/// Takes a call's position and the window's size then. Gives the framebuffer that is being drawn into after that
/// call, and whether that is the window.
pub fn start(
    path: PathBuf,
    outline: Arc<Outline>,
    shortcuts: Shortcuts,
) -> Worker<(u64, [u32; 2]), (Picture, bool)> {
    Worker::start(move |kept: &mut Option<Replay>, (goal, size): (u64, [u32; 2]), job| {
        let replay = match kept.take().filter(|replay| replay.position <= goal + 1) {
            Some(so_far) => kept.insert(so_far),
            None => {
                let surfaces = Surfaces::headless(
                    outline.replay_api(&path)?,
                    outline.size.map(|side| side.max(1)),
                    outline.format(),
                );
                let (reader, player, bindings) =
                    (Reader::open(&path)?, Player::new(&outline), Bindings::default());
                kept.insert(Replay { reader, player, surfaces: surfaces?, bindings, position: 0 })
            }
        };
        let needless_before = shortcuts.needless_before(goal);
        // Nothing can be read between Begin and End.
        while (replay.position <= goal || replay.player.is_suspended())
            && let Some(event) = replay.reader.next_event()?
        {
            let mut is_needless = false;
            if let Event::Call(call) = &event {
                call.command.into_iter().for_each(|command| replay.bindings.follow(command, call));
                is_needless = replay.position < needless_before
                    && !replay.bindings.draws_elsewhere
                    && call.command.is_some_and(|command| {
                        matches!(command.effect(), Effect::Draw(_)) || command.category() == Category::Clear
                    });
                replay.position += 1;
            }
            (!is_needless).then(|| replay.player.play(event, &mut replay.surfaces)).transpose()?;
            job.reach(replay.position)?;
        }
        // SAFETY: the player keeps its context current, and a viewport has four values.
        unsafe {
            let (gl, mut viewport) =
                (glow::Context::from_loader_function_cstr(replay.surfaces.loader()), [0; 4]);
            let framebuffer = gl.get_parameter_framebuffer(DRAW_FRAMEBUFFER_BINDING);
            gl.get_parameter_i32_slice(VIEWPORT, &mut viewport);
            let reach = [0, 1].map(|axis| viewport[axis].saturating_add(viewport[axis + 2]).max(1) as u32);
            Ok((
                screenshot::read_from(&gl, framebuffer, if framebuffer.is_some() { reach } else { size }),
                framebuffer.is_none(),
            ))
        }
    })
}
