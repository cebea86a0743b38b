//! Chooses a frame of a trace, plays up to it, and keeps it ready to be played again.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use glow::HasContext;

use super::sites::Sites;
use super::survey::{Item, Survey, Surveyor};
use crate::gl::{Args, Command, DrawCall, DrawForm, Effect, Role};
use crate::replay::screenshot::{self, Picture};
use crate::replay::{MAX_TAPE_BYTES, Outline, Player, Route, Seek, Step, Tape, is_set_up};
use crate::stats::{DeviceInfo, FrameSample, quantile, typical_frames};
use crate::surfaces::Surfaces;
use crate::trace::{Event, Reader};

/// If the frames before the chosen one took longer than this, most of their drawing is left out.
const MAX_PLAIN_SEEK_MS: f64 = 500.0;

/// Is told how much of the work is done, from 0 to 1. An error stops the work.
pub type Progress<'a> = &'a dyn Fn(f64) -> Result<()>;

/// A frame, with the recorded frames that are like it.
pub struct FrameChoice {
    pub number: u64,
    pub like_it: Vec<FrameSample>,
    /// How long the recorded run took to reach it.
    time_before_ms: f64,
}

impl FrameChoice {
    /// Takes a typical frame among those that are `wanted`. `recorded` has all of the trace's.
    pub fn typical(recorded: &[FrameSample], wanted: &Range<u64>) -> Option<Self> {
        let within: Vec<_> = recorded.iter().copied().filter(|each| wanted.contains(&each.frame)).collect();
        let like_it = typical_frames(&within);
        like_it.first()?;
        let median = |value: fn(&FrameSample) -> f64| {
            quantile(&mut like_it.iter().map(value).collect::<Vec<_>>(), 0.5)
        };
        let (draws, time) = (median(|each| each.draws as f64), median(|each| each.frame_ms));
        // An early frame is quicker to reach, so all that are near enough count as equally near.
        let distance = |each: &&FrameSample| {
            let gap =
                |value: f64, usual: f64, slack: f64| ((value / usual.max(1e-9) - 1.0).abs() - slack).max(0.0);
            2.0 * gap(each.draws as f64, draws, 0.03) + gap(each.frame_ms, time, 0.1)
        };
        // A scene's first frames still make objects.
        let settled = &like_it[(like_it.len() / 3).min(8)..];
        let number = settled.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))?.frame;
        let time_before_ms =
            recorded.iter().filter(|each| each.frame < number).map(|each| each.frame_ms).sum();
        Some(Self { number, like_it, time_before_ms })
    }
}

/// What playing a tape takes. The fields are in the order in which they must be dropped.
pub struct Rig {
    pub tape: Tape,
    pub gl: glow::Context,
    pub player: Player,
    pub surfaces: Surfaces,
}

impl Rig {
    pub fn play(&mut self, ops: Range<usize>) -> Result<()> {
        self.tape.play(ops, Route::Driver, &mut self.player, &mut self.surfaces)
    }

    pub fn finish(&self) {
        // SAFETY: the player keeps its context current.
        unsafe { self.gl.finish() };
    }

    /// Makes a draw with only some of its vertices, and at most `instances`. Gives `false` for a form that has no
    /// simple range.
    pub fn draw_part(&self, item: &Item, vertices: Range<u64>, instances: u64) -> bool {
        let Some((command, words)) = self.tape.call(item.ops.start) else { return false };
        let Effect::Draw(DrawForm::Direct(positions)) = command.effect() else { return false };
        let (whole, mut part) = (DrawCall::decode(positions, Args(words)), [0; 8]);
        let part = &mut part[..words.len()];
        part.copy_from_slice(words);
        part[usize::from(positions.count)] =
            vertices.end.min(whole.count.max(0) as u64).saturating_sub(vertices.start);
        if let Some(at) = positions.first {
            part[usize::from(at)] += vertices.start;
        }
        if let Some((at, indices)) = positions.index_type.zip(whole.indices) {
            part[usize::from(at) + 1] += vertices.start * indices.size as u64;
        }
        if let Some(at) = positions.instances {
            part[usize::from(at)] = instances.min(whole.instances.max(0) as u64);
        }
        // SAFETY: it reads a part of what the tape's own call does.
        unsafe { self.tape.call_with(command, part) };
        true
    }
}

pub struct LoopedFrame {
    pub rig: Rig,
    pub survey: Survey,
    pub sites: Sites,
    pub number: u64,
    pub size: [u32; 2],
    pub device: DeviceInfo,
    /// The window after the frame was first played.
    pub picture: Picture,
    /// The driver is not a stub, whose pixels never change.
    pub draws_pixels: bool,
    /// How many calls could not be made, on the way to the frame or in it.
    pub skipped_calls: u64,
}

/// Counts the calls that have been read.
#[derive(Clone, Copy, Default)]
pub struct CallPosition {
    /// The program's own, as `dump` numbers them.
    pub number: u64,
    /// With the recorder's.
    pub position: u64,
}

impl CallPosition {
    fn advance(&mut self, event: &Event) {
        if let Event::Call(call) = event {
            self.number += u64::from(!call.synthetic);
            self.position += 1;
        }
    }
}

/// Must come before the trace's first call, as it leaves its state behind.
fn draws_pixels(surfaces: &Surfaces) -> bool {
    // SAFETY: the surfaces keep a context current.
    unsafe {
        let gl = surfaces.glow();
        gl.clear_color(1.0, 0.0, 1.0, 1.0);
        gl.clear(glow::COLOR_BUFFER_BIT);
        let is_drawn = screenshot::read(&gl, [1, 1]).pixels[0][..3] == [255, 0, 255];
        gl.clear_color(0.0, 0.0, 0.0, 0.0);
        gl.clear(glow::COLOR_BUFFER_BIT);
        is_drawn
    }
}

impl LoopedFrame {
    pub fn load(path: &Path, outline: &Outline, choice: &FrameChoice, progress: Progress) -> Result<Self> {
        let mut surfaces =
            Surfaces::headless(outline.replay_api(path)?, outline.surface_size(), outline.format())?;
        // SAFETY: the surfaces keep a context current.
        let (draws_pixels, first_gl) = (draws_pixels(&surfaces), unsafe { surfaces.glow() });
        let (mut reader, mut player) = (Reader::open(path)?, Player::new(outline));
        player.profiler.set_gpu_timing(false);
        let (first, number) = (outline.first_frame(), choice.number);
        let mut seek = if choice.time_before_ms > MAX_PLAIN_SEEK_MS {
            Seek::scan(path, first, number)?
        } else {
            Seek::default()
        };
        let (mut sites, mut at, mut frame) = (Sites::default(), CallPosition::default(), first);
        let ended_early = || format!("{} ends before frame {number} does", path.display());

        // Up to the frame's first call of the program's own, so that a snapshot's calls are made only once.
        let start = loop {
            let bookmark = reader.bookmark();
            let event = reader.next_event()?.with_context(ended_early)?;
            if frame >= number && !is_set_up(&event) {
                break bookmark;
            }
            at.advance(&event);
            sites.follow(&event);
            if !seek.can_skip(&event)
                && let Step::Frame { number: ended, .. } = player.play(event, &mut surfaces)?
            {
                frame = ended.saturating_add(1);
                surfaces.swap()?;
                // SAFETY: the player keeps a context current.
                unsafe { first_gl.flush() };
                progress(0.9 * frame.saturating_sub(first) as f64 / (number - first).max(1) as f64)?;
            }
        };

        reader.go_to(start)?;
        player.start_tape();
        let size = loop {
            let event = reader.next_event()?.with_context(ended_early)?;
            sites.follow(&event);
            if let Step::Frame { size, .. } = player.play(event, &mut surfaces)? {
                break outline.clamp_to_surface(size);
            }
        };
        // SAFETY: the player keeps its context current.
        let (gl, skipped_calls) = (unsafe { surfaces.glow() }, player.skipped_calls());
        // SAFETY: the player keeps its context current.
        let picture = unsafe { screenshot::read(&gl, size) };

        reader.go_to(start)?;
        player.start_tape();
        let mut surveyor = Surveyor::new(size, outline.format());
        loop {
            let event = reader.next_event()?.with_context(ended_early)?;
            let here = at;
            at.advance(&event);
            if surveyor.play(event, here, &mut player, &mut surfaces, &gl)? {
                break;
            }
        }
        ensure!(
            at.number > 0 && player.tape_len() > 1,
            "frame {number} of {} has no GL calls",
            path.display()
        );
        let Some(mut tape) = player.finish_tape(&surfaces) else {
            bail!(
                "frame {number} has over {} MiB of calls and data, which is the limit",
                MAX_TAPE_BYTES >> 20
            );
        };
        // They would clash with the queries that measure. Their results stay what they were.
        tape.remove(|command| {
            matches!(command.effect(), Effect::QueryScope(_))
                || command.core() == Command::QueryCounter
                || command.role() == Role::Label
        });
        let (device, survey) = (player.profiler.device().unwrap_or_default(), surveyor.finish());
        // GLES 1 cannot blend with a constant, which counting pixels takes.
        let draws_pixels = draws_pixels && !device.version.contains("ES-CM");
        let rig = Rig { tape, gl, player, surfaces };
        rig.finish();
        Ok(Self { rig, survey, sites, number, size, device, picture, draws_pixels, skipped_calls })
    }

    /// Plays the frame once. `each` plays an item's own ops, changed as it likes, and is told the item's index.
    pub fn play_with(&mut self, mut each: impl FnMut(&mut Rig, usize, &Item) -> Result<()>) -> Result<()> {
        let (rig, mut next) = (&mut self.rig, 0);
        for (index, item) in self.survey.items.iter().enumerate() {
            rig.play(next..item.ops.start)?;
            each(rig, index, item)?;
            next = item.ops.end;
        }
        rig.play(next..rig.tape.len())?;
        rig.tape.end_pass(Route::Driver, &mut rig.player);
        Ok(())
    }

    pub fn play(&mut self, route: Route) -> Result<()> {
        let Rig { tape, player, surfaces, .. } = &mut self.rig;
        tape.play(0..tape.len(), route, player, surfaces)?;
        tape.end_pass(route, player);
        Ok(())
    }
}
