//! Takes a frame's measurements in turn, within a budget of time, and puts them together.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::costs::{ItemCosts, Method, gains, leave_out};
use super::findings;
use super::frame::{FrameChoice, LoopedFrame, Progress};
use super::objects::Objects;
use super::pixels::{Count, Heat, Pixels};
use super::results::{Profile, Row, Trial};
use super::survey::Work;
use super::timing::{Change, Cost, Repeats, Selection, compare};
use crate::gl::ObjectKind;
use crate::replay::Outline;
use crate::stats::{Bound, Bytes, Experiment, Optimize, Verdict, printable, quantile, steady_rate};

/// How many of the dearest draws always have a pixel count of their own.
const LEADING_DRAWS: usize = 32;
const HEAT_MAPS: usize = 3;

/// How much is measured.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Times and pixels.
    Costs,
    /// With the findings.
    Findings,
    /// With the experiments and heat maps.
    Everything,
}

pub struct Options {
    pub depth: Depth,
    pub method: Option<Method>,
    /// Measurements are repeated until about then, or for `frames` frame times if that is later.
    pub deadline: Instant,
    pub frames: f64,
    /// The most that any is repeated.
    pub repeats: usize,
}

/// What the measurements so far have shown.
pub struct Measured<'a> {
    pub frame: &'a mut LoopedFrame,
    pub outline: &'a Outline,
    pub objects: Objects,
    pub whole: Cost,
    pub driver_ms: f64,
    /// The frame with almost no pixels.
    pub geometry_ms: f64,
    pub items: ItemCosts,
    pub pixels: Option<Vec<Count>>,
}

fn dearest_first(rows: &mut [Row]) {
    rows.sort_by(|a, b| b.cost.ms.total_cmp(&a.cost.ms));
}

impl Measured<'_> {
    pub fn row(&self, title: String, items: Vec<usize>) -> Row {
        let survey = &self.frame.survey;
        let draws = || items.iter().filter(|&&index| survey.items[index].work == Work::Draw);
        let dearest =
            items.iter().max_by(|&&a, &&b| self.items.costs[a].ms.total_cmp(&self.items.costs[b].ms));
        let pixels = self
            .pixels
            .as_ref()
            .filter(|counts| items.len() > 1 || draws().all(|&index| !counts[index].is_shared));
        Row {
            title,
            call: items.first().map_or(0, |&index| survey.items[index].call.number),
            cost: self.items.sum(&items),
            draws: draws().count() as u64,
            primitives: draws().map(|&index| survey.items[index].primitives).sum(),
            pixels: pixels.map(|counts| draws().map(|&index| counts[index].pixels).sum()),
            site: dearest.and_then(|&index| self.frame.sites.of(&survey.items[index], self.outline)),
            items,
            ..Row::default()
        }
    }

    fn passes(&self) -> Vec<Row> {
        let passes = (1..).zip(&self.frame.survey.passes).map(|(number, pass)| Row {
            name: Some(self.objects.name(ObjectKind::Framebuffer, pass.target.framebuffer)),
            label: self.objects.label(ObjectKind::Framebuffer, pass.target.framebuffer),
            pass: Some(number),
            ..self.row(format!("pass {number}: {}", self.objects.target_title(pass)), pass.items.clone())
        });
        passes.collect()
    }

    fn groups(&self) -> Vec<Row> {
        let survey = &self.frame.survey;
        let mut members = vec![Vec::new(); survey.groups.len()];
        for (index, item) in survey.items.iter().enumerate() {
            for group in survey.ancestry(item.group) {
                members[group].push(index);
            }
        }
        let row = |(group, items): (usize, Vec<usize>)| {
            let mut path: Vec<_> =
                survey.ancestry(Some(group)).map(|group| survey.groups[group].name.clone()).collect();
            path.reverse();
            let row = self.row(printable(&path.join(" / ")), items);
            Row { label: survey.groups[group].name.clone(), path, ..row }
        };
        members.into_iter().enumerate().filter(|(_, items)| !items.is_empty()).map(row).collect()
    }

    fn programs(&self) -> Vec<Row> {
        let mut users = BTreeMap::<u32, Vec<usize>>::new();
        for index in self.frame.survey.draws() {
            users.entry(self.frame.survey.items[index].program).or_default().push(index);
        }
        let uniforms: Vec<_> =
            users.keys().map(|&program| self.frame.rig.player.uniform_names(program)).collect();
        let mut sharers = BTreeMap::<&str, usize>::new();
        for name in uniforms.iter().flatten() {
            *sharers.entry(name).or_default() += 1;
        }
        // The uniforms that fewest other programs have tell it apart best.
        let telling = |names: &Vec<String>| {
            let mut names: Vec<_> = names.iter().collect();
            names.sort_by_key(|name| sharers[name.as_str()]);
            names.into_iter().take(3).map(|name| printable(name)).collect()
        };
        let row = |((program, items), uniforms)| Row {
            name: Some(self.objects.name(ObjectKind::Program, program)),
            label: self.objects.label(ObjectKind::Program, program),
            uniforms,
            ..self.row(self.objects.title(ObjectKind::Program, program), items)
        };
        users.into_iter().zip(uniforms.iter().map(telling)).map(row).collect()
    }

    pub fn item_row(&self, index: usize) -> Row {
        let item = &self.frame.survey.items[index];
        let mut title = format!("call {} {}", item.call.number, item.command.name());
        if item.work == Work::Draw {
            title += &format!(", {}", self.objects.title(ObjectKind::Program, item.program));
        } else if item.bytes > 0 {
            title += &format!(" of {}", Bytes(item.bytes as u64));
        }
        let is_draw = item.work == Work::Draw;
        let mut row = Row {
            label: item.group.map_or(String::new(), |group| self.frame.survey.groups[group].name.clone()),
            pass: item.pass.map(|pass| pass + 1),
            program: is_draw.then(|| self.objects.name(ObjectKind::Program, item.program)),
            ..self.row(title, vec![index])
        };
        // A transfer cannot be left out, so its own time is the best that there is.
        row.cost.too_small &= item.work != Work::Transfer || row.cost.ms < 0.02 * self.whole.ms;
        row
    }

    fn item_rows(&self, is_wanted: impl Fn(Work) -> bool) -> Vec<Row> {
        let wanted = self.frame.survey.items.iter().enumerate().filter(|(_, item)| is_wanted(item.work));
        let mut rows: Vec<_> = wanted.map(|(index, _)| self.item_row(index)).collect();
        dearest_first(&mut rows);
        rows
    }

    /// Times the frame without each of the first rows of each list.
    fn leave_out(&mut self, lists: &mut [(&mut Vec<Row>, usize)], repeats: Repeats) -> Result<()> {
        let mut sets = Vec::<Vec<usize>>::new();
        for (rows, most) in lists.iter_mut() {
            dearest_first(rows);
            for row in rows.iter().take(*most) {
                if !sets.contains(&row.items) {
                    sets.push(row.items.clone());
                }
            }
        }
        let gains =
            leave_out(self.frame, &sets.iter().map(Vec::as_slice).collect::<Vec<_>>(), self.whole, repeats)?;
        for row in lists.iter_mut().flat_map(|(rows, most)| rows.iter_mut().take(*most)) {
            row.left_out = sets.iter().position(|set| *set == row.items).map(|at| gains[at]);
        }
        Ok(())
    }

    /// The targets with the most pixels.
    fn heat_maps(&self, pixels: Pixels) -> Vec<(String, Heat)> {
        let mut maps = Vec::new();
        let mut heat = pixels.heat;
        for pass in &self.frame.survey.passes {
            maps.extend(heat.remove(&pass.target).map(|heat| (self.objects.target_title(pass), heat)));
        }
        maps.sort_by_cached_key(|(_, heat)| {
            std::cmp::Reverse(heat.layers.iter().map(|&layers| u64::from(layers)).sum::<u64>())
        });
        maps.truncate(HEAT_MAPS);
        maps
    }
}

fn trial(name: String, gain: Cost, whole: Cost, meaning: String, changes_the_picture: bool) -> Trial {
    let Cost { ms: gain_ms, spread_ms, too_small } = gain;
    Trial { name, frame_ms: whole.ms - gain_ms, gain_ms, spread_ms, too_small, meaning, changes_the_picture }
}

/// Joins the replay's times with those that only the recorded run can give.
fn judge(
    choice: &FrameChoice,
    measured: &Measured,
    is_same_device: bool,
    notes: &mut Vec<String>,
) -> Verdict {
    let (replay_ms, driver_ms) = (measured.whole.ms, measured.driver_ms);
    let gpu_ms = measured.items.gpu_ms.unwrap_or(replay_ms - driver_ms);
    let recorded_ms = quantile(&mut choice.like_it.iter().map(|each| each.frame_ms).collect::<Vec<_>>(), 0.5);
    let steady_rate = steady_rate(&choice.like_it);
    let (program_ms, waits_for_vsync) = match Verdict::of_typical(&choice.like_it) {
        Some(live) => (live.program_ms, live.vsync_ms > 0.0),
        None => {
            notes.push(
                "An older glowscope recorded this trace, so the program's own time is not known.".into(),
            );
            (0.0, steady_rate.is_some())
        }
    };
    // A software renderer shares the CPU with the program, and few programs let it run behind them.
    let work_ms = if measured.frame.device.is_software() {
        program_ms + replay_ms
    } else {
        gpu_ms.max(program_ms + driver_ms)
    };
    let vsync_ms = if waits_for_vsync && is_same_device { (recorded_ms - work_ms).max(0.0) } else { 0.0 };
    Verdict {
        bound: Bound::Gpu,
        frame_ms: work_ms + vsync_ms,
        program_ms,
        driver_ms,
        gpu_ms,
        vsync_ms,
        steady_rate,
    }
    .decided()
}

fn doubts(path: &Path, measured: &Measured, is_same_device: bool) -> Vec<String> {
    let (frame, mut notes) = (&measured.frame, Vec::new());
    if let Some(context) = measured.outline.contexts.values().last().filter(|_| !is_same_device) {
        notes.push(format!(
            "It was recorded on {}, and the program's own time is from there.",
            printable(&context.device.renderer)
        ));
    }
    if !frame.draws_pixels {
        notes.push(
            "This driver draws nothing, so pixels are not counted and only the CPU's times mean anything."
                .into(),
        );
    }
    if frame.skipped_calls > 0 {
        notes.push(format!(
            "{} calls could not be replayed, so some work may be missing.",
            frame.skipped_calls
        ));
    }
    notes.extend(
        measured.outline.gaps.iter().map(|gap| format!("{} lacks {}.", path.display(), printable(&gap.what))),
    );
    if measured.pixels.iter().flatten().any(|count| count.is_short) {
        notes.push("A draw has more layers than can be counted on ES, so its pixels are too few.".into());
    }
    if measured.whole.spread_ms > 0.2 * measured.whole.ms {
        notes
            .push("The times vary a lot. Close other programs, or measure for longer with --seconds.".into());
    }
    notes
}

pub fn measure(
    path: &Path,
    outline: &Outline,
    choice: &FrameChoice,
    frame: &mut LoopedFrame,
    options: &Options,
    progress: Progress,
) -> Result<Profile> {
    let started = Instant::now();
    frame.play(crate::replay::Route::Driver)?;
    frame.rig.finish();
    let first_run = started.elapsed();
    let deadline = options.deadline.max(started + first_run.mul_f64(options.frames));
    let (done, step) = (Cell::new(0.0), Cell::new((started, Duration::ZERO, 0.0)));
    let tick = || {
        let (began, time, share) = step.get();
        progress(done.get() - share * (1.0 - began.elapsed().div_duration_f64(time).min(1.0)))
    };
    // A quick frame is noisy, and can be repeated more often.
    let most = options.repeats * if first_run < Duration::from_millis(4) { 4 } else { 1 };
    // Gives the next step a share of the time that is left.
    let repeats = |share_of_rest: f64| {
        let (now, share) = (Instant::now(), (1.0 - done.get()) * share_of_rest);
        let time = deadline.saturating_duration_since(now).mul_f64(share_of_rest);
        done.set(done.get() + share);
        step.set((now, time, share));
        Repeats { most, time, tick: &tick }
    };

    let is_everything = options.depth == Depth::Everything;
    let experiments = if is_everything { Experiment::ALL } else { &[Experiment::NoPixels] };
    let mut changes: Vec<_> =
        experiments.iter().map(|&each| Change::Experiment(each, Selection::AllDraws)).collect();
    let no_pixels = 1 + experiments.iter().position(|&each| each == Experiment::NoPixels).unwrap_or(0);
    // A software renderer transforms vertices inside the draw call, which a GPU would do.
    if frame.device.is_software() {
        changes.push(Change::NoGeometry);
    }
    let outcomes = compare(frame, &changes, repeats(if is_everything { 0.35 } else { 0.25 }))?;
    let whole = outcomes[0].frame;
    let driver_ms = match frame.device.is_software() {
        _ if !frame.draws_pixels => whole.ms,
        true => outcomes[changes.len()].frame.ms.min(whole.ms),
        false => outcomes[no_pixels].submit_ms.min(outcomes[0].submit_ms),
    };
    let items = ItemCosts::measure(frame, whole, driver_ms, options.method, repeats(0.25))?;

    let mut ranked: Vec<_> = frame.survey.draws().collect();
    ranked.sort_by(|&a, &b| items.costs[b].ms.total_cmp(&items.costs[a].ms));
    ranked.truncate(LEADING_DRAWS);
    let pixels = Pixels::count(frame, |index| ranked.contains(&index), is_everything)?;
    let mut measured = Measured {
        objects: Objects::of(&mut frame.rig.player),
        geometry_ms: outcomes[no_pixels].frame.ms.min(whole.ms),
        pixels: pixels.as_ref().map(|pixels| pixels.counts.clone()),
        frame,
        outline,
        whole,
        driver_ms,
        items,
    };

    let (mut passes, mut groups, mut programs) = (measured.passes(), measured.groups(), measured.programs());
    let mut draws = measured.item_rows(|work| work == Work::Draw);
    if measured.items.method == Method::LeaveOut {
        // Each is left out at least twice, so a slow frame has time for fewer.
        let repeats = repeats(0.55);
        let most = ((repeats.time.as_secs_f64() * 1e3 / whole.ms / 10.0) as usize).clamp(3, 12);
        let mut lists =
            [(&mut programs, most), (&mut passes, most), (&mut groups, most), (&mut draws, most / 2 + 1)];
        measured.leave_out(&mut lists, repeats)?;
        for row in &programs {
            if let Some(gain) = row.left_out.filter(|gain| !gain.too_small) {
                measured.items.scale_to(&row.items, gain);
            }
        }
        for row in [&mut passes, &mut groups, &mut programs, &mut draws].into_iter().flatten() {
            let estimate = measured.items.sum(&row.items);
            row.cost = match row.left_out.take() {
                Some(gain) if gain.ms > 0.0 && !gain.too_small => gain,
                // It is less than what could have been told.
                Some(gain) => {
                    Cost { ms: estimate.ms.min(gain.ms.abs() + gain.spread_ms), too_small: true, ..gain }
                }
                None => estimate,
            };
        }
    } else if is_everything && programs.len() > 1 {
        measured.leave_out(&mut [(&mut programs, 3)], repeats(0.2))?;
    }
    for rows in [&mut passes, &mut groups, &mut programs, &mut draws] {
        dearest_first(rows);
    }

    let findings = match options.depth {
        Depth::Costs => Vec::new(),
        _ => findings::find(&mut measured, &programs, repeats(if is_everything { 0.45 } else { 1.0 }))?,
    };

    let mut trials = Vec::new();
    if is_everything {
        for (experiment, outcome) in experiments.iter().zip(&outcomes[1..]) {
            trials.push(trial(experiment.to_string(), outcome.gain, whole, experiment.tests().into(), true));
        }
        // These come last, as the proxy keeps objects of its own from then on.
        for (optimize, share) in
            [(Optimize::CACHE, 1.0 / 3.0), (Optimize::CACHE_AND_BATCH, 0.5), (Optimize::ALL, 1.0)]
        {
            let gain = gains(measured.frame, &[Change::Optimize(optimize)], whole, repeats(share))?[0];
            let setting =
                if optimize == Optimize::ALL { "all".into() } else { optimize.to_string().replace('+', ",") };
            trials.push(trial(
                format!("optimize {setting}"),
                gain,
                whole,
                format!("run --optimize {setting}"),
                false,
            ));
        }
        trials.sort_by(|a, b| b.gain_ms.total_cmp(&a.gain_ms));
    }

    let is_same_device =
        outline.contexts.values().any(|context| context.device.renderer == measured.frame.device.renderer);
    let mut notes = doubts(path, &measured, is_same_device);
    let parts = judge(choice, &measured, is_same_device, &mut notes);
    let shaded = measured.pixels.as_ref().map(|counts| counts.iter().map(|count| count.pixels).sum::<u64>());
    let size = measured.frame.size;
    Ok(Profile {
        bound: parts.bound,
        verdict: parts.to_string(),
        trace: printable(&path.file_name().unwrap_or_default().display().to_string()),
        frame: choice.number,
        frames_like_it: choice.like_it.len(),
        device: measured.frame.device.clone(),
        frame_ms: whole.ms,
        spread_ms: whole.spread_ms,
        recorded_frame_ms: quantile(
            &mut choice.like_it.iter().map(|each| each.frame_ms).collect::<Vec<_>>(),
            0.5,
        ),
        program_ms: parts.program_ms,
        driver_ms: parts.driver_ms,
        gpu_ms: parts.gpu_ms,
        vsync_ms: parts.vsync_ms,
        method: measured.items.method,
        size,
        primitives: draws.iter().map(|draw| draw.primitives).sum(),
        pixels: shaded,
        overdraw: shaded.map(|pixels| pixels as f64 / (f64::from(size[0]) * f64::from(size[1]))),
        findings,
        passes,
        groups,
        programs,
        draws,
        other_work: measured.item_rows(|work| matches!(work, Work::Clear { .. } | Work::Transfer)),
        experiments: trials,
        memory: measured.objects.memory(),
        notes,
        parts,
        picture: measured.frame.draws_pixels.then(|| measured.frame.picture.clone()),
        heat: pixels.map_or(Vec::new(), |pixels| measured.heat_maps(pixels)),
    })
}
