//! What is wasteful in a frame's drawing. Each suspect is tried: the frame is timed as if it were mended.

use std::collections::BTreeMap;

use anyhow::Result;
use glow::HasContext;
use rustc_hash::FxHashMap;

use super::costs::gains;
use super::measure::Measured;
use super::minified::is_minified;
use super::pixels::texture_named;
use super::results::Row;
use super::survey::{Pass, Work};
use super::timing::{Change, Cost, Repeats, Selection};
use crate::analysis::{Culprit, Finding, FindingKind, least_major_ms};
use crate::gl::ObjectKind;
use crate::gl::enums::*;
use crate::stats::{Bytes, Experiment, Grouped};

/// A draw that covers this much of its target is a full-screen one.
const FULL_SCREEN: f64 = 0.8;
/// Overdraw is a finding from the first of these, and can be hoped to come down to the second.
const HEAVY_OVERDRAW: f64 = 5.0;
const USUAL_OVERDRAW: f64 = 2.0;
/// A program, or the vertices, are suspected from this share of the frame.
const LARGE_SHARE: f64 = 0.2;
/// Smaller textures stay in the cache however they are read.
const LARGE_TEXELS: u64 = 512 * 512;
const TRIED_TEXTURES: usize = 2;
const LISTED_CULPRITS: usize = 24;

/// A finding before its saving is known.
struct Suspect {
    kind: FindingKind,
    count: u64,
    culprits: Vec<Culprit>,
    /// The frame as if it were mended, and the share of that gain which mending can have.
    trial: Option<(Change, f64)>,
    saves_ms: f64,
    draws: Vec<usize>,
}

fn culprit(row: &Row, remark: &str) -> Culprit {
    let ms = Some(row.cost.ms).filter(|_| !row.cost.too_small);
    Culprit {
        what: format!("{}{remark}", row.title),
        count: row.draws.max(1),
        ms,
        sites: row.site.iter().cloned().collect(),
    }
}

impl Suspect {
    fn new(kind: FindingKind, count: u64, culprits: Vec<Culprit>) -> Self {
        Self { kind, count, culprits, trial: None, saves_ms: 0.0, draws: Vec::new() }
    }
}

/// Splits draws by program and source line, the dearest first.
fn by_origin(measured: &Measured, draws: &[usize]) -> Vec<Row> {
    let (frame, mut sets) = (&measured.frame, BTreeMap::<_, Vec<usize>>::new());
    for &index in draws {
        let item = &frame.survey.items[index];
        let site = frame.sites.of(item, measured.outline).map(|site| site.to_string());
        sets.entry((item.program, site)).or_default().push(index);
    }
    let row =
        |((program, _), items)| measured.row(measured.objects.title(ObjectKind::Program, program), items);
    let mut rows: Vec<_> = sets.into_iter().map(row).collect();
    rows.sort_by(|a, b| b.cost.ms.total_cmp(&a.cost.ms));
    rows
}

fn layers(measured: &Measured) -> Option<Suspect> {
    let (survey, counts) = (&measured.frame.survey, measured.pixels.as_ref()?);
    let window = f64::from(measured.frame.size[0]) * f64::from(measured.frame.size[1]);
    let (mut draws, mut layers, mut needed) = (Vec::new(), 0.0, 0.0);
    for pass in survey.passes.iter().filter(|pass| pass.area() as f64 >= window / 4.0) {
        let coverage = |index: usize| counts[index].pixels as f64 / pass.area() as f64;
        // Small sprites that add up to a screen are not a layer of it.
        let is_layer = |&index: &usize| {
            let item = &survey.items[index];
            item.is_blended
                && !counts[index].is_shared
                && coverage(index) >= FULL_SCREEN
                && coverage(index) * 16.0 >= item.primitives as f64
        };
        let found: Vec<_> = pass.items.iter().copied().filter(is_layer).collect();
        let depth: f64 = found.iter().map(|&index| coverage(index)).sum();
        if depth >= 2.0 * FULL_SCREEN {
            draws.extend(found);
            (layers, needed) = (layers + depth, needed + 1.0);
        }
    }
    draws.first()?;
    let culprits = by_origin(measured, &draws).iter().map(|row| culprit(row, "")).collect();
    let trial =
        Some((Change::LeaveOut(Selection::of(measured.frame, draws.iter().copied())), 1.0 - needed / layers));
    Some(Suspect { trial, draws, ..Suspect::new(FindingKind::Layers, layers.round() as u64, culprits) })
}

/// Heavy overdraw that is not of full-screen `layers`: particles, or opaque surfaces that are drawn from the back.
fn overdraw(measured: &Measured, layers: &[usize]) -> Option<Suspect> {
    let (survey, counts) = (&measured.frame.survey, measured.pixels.as_ref()?);
    let pixels = |draws: &[usize]| draws.iter().map(|&index| counts[index].pixels).sum::<u64>() as f64;
    let (mut draws, mut saves_ms, mut deepest) = (Vec::new(), 0.0, 0.0_f64);
    for pass in &survey.passes {
        let is_other =
            |&index: &usize| survey.items[index].work == Work::Draw && layers.binary_search(&index).is_err();
        let others: Vec<_> = pass.items.iter().copied().filter(is_other).collect();
        let depth = pixels(&others) / pass.area() as f64;
        if depth >= HEAVY_OVERDRAW {
            let in_pixels = 1.0 - measured.geometry_ms / measured.whole.ms;
            saves_ms += measured.items.sum(&others).ms * in_pixels * (1.0 - USUAL_OVERDRAW / depth);
            deepest = deepest.max(depth);
            draws.extend(others);
        }
    }
    draws.first()?;
    let mut origins = by_origin(measured, &draws);
    origins.sort_by_key(|row| std::cmp::Reverse(row.pixels));
    origins.retain(|row| row.pixels.unwrap_or(0) as f64 >= 0.05 * pixels(&draws));
    let culprits =
        origins.iter().map(|row| culprit(row, &format!(", {} pixels", Grouped(row.pixels.unwrap_or(0)))));
    Some(Suspect {
        saves_ms,
        ..Suspect::new(FindingKind::Overdraw, deepest.round() as u64, culprits.collect())
    })
}

/// Whether a draw could choose among a texture's levels.
fn uses_mipmaps(measured: &Measured, texture: u32) -> bool {
    let gl = &measured.frame.rig.gl;
    let has_levels =
        measured.objects.storage(ObjectKind::Texture, texture).is_some_and(|storage| storage.has_mipmaps);
    let has_samplers = measured.frame.rig.tape.calls(crate::gl::Command::BindSampler);
    // SAFETY: the player keeps its context current.
    let filter = unsafe {
        let bound = gl.get_parameter_texture(TEXTURE_BINDING_2D);
        gl.bind_texture(TEXTURE_2D, texture_named(texture));
        let filter = gl.get_tex_parameter_i32(TEXTURE_2D, TEXTURE_MIN_FILTER) as u32;
        gl.bind_texture(TEXTURE_2D, bound);
        filter
    };
    has_levels && (has_samplers || !matches!(filter, NEAREST | LINEAR))
}

fn missing_mipmaps(measured: &mut Measured) -> Result<Option<Suspect>> {
    if measured.pixels.is_none() {
        return Ok(None);
    }
    let mut readers = BTreeMap::<u32, Vec<usize>>::new();
    for index in measured.frame.survey.draws() {
        for sampled in
            measured.frame.survey.items[index].textures.iter().filter(|each| each.target == TEXTURE_2D)
        {
            readers.entry(sampled.texture).or_default().push(index);
        }
    }
    let mut suspects = Vec::new();
    for (texture, draws) in readers {
        let Some(storage) = measured.objects.storage(ObjectKind::Texture, texture) else { continue };
        let size = [storage.size[0], storage.size[1]];
        let is_large = u64::from(size[0]) * u64::from(size[1]) >= LARGE_TEXELS && !storage.is_target;
        if is_large
            && !measured.frame.rig.tape.makes(ObjectKind::Texture, texture)
            && !uses_mipmaps(measured, texture)
        {
            suspects.push((
                texture,
                size,
                measured.row(measured.objects.title(ObjectKind::Texture, texture), draws),
            ));
        }
    }
    suspects.sort_by(|a, b| b.2.cost.ms.total_cmp(&a.2.cost.ms));
    // Trying a texture takes three frames, so one that is the size of a tried one and drawn alike shares its answer.
    let mut answers = FxHashMap::default();
    let (mut culprits, mut draws) = (Vec::new(), Vec::new());
    for (texture, size, row) in suspects {
        let first = &measured.frame.survey.items[row.items[0]];
        let likeness =
            (size, first.program, first.vertices, row.pixels.map(|pixels| pixels / row.draws.max(1)));
        if !answers.contains_key(&likeness)
            && answers.len() < TRIED_TEXTURES
            && row.cost.ms >= 0.02 * measured.whole.ms
        {
            answers.insert(likeness, is_minified(measured.frame, texture, size)?);
        }
        if answers.get(&likeness) == Some(&true) {
            let about = measured
                .objects
                .about(ObjectKind::Texture, texture)
                .replace("mipmaps", "with mipmaps that its filter does not use");
            culprits.push(culprit(&row, &format!(" ({about})")));
            draws.extend(row.items);
        }
    }
    if culprits.is_empty() {
        return Ok(None);
    }
    let trial = Some((
        Change::Experiment(Experiment::TinyTextures, Selection::of(measured.frame, draws.iter().copied())),
        1.0,
    ));
    Ok(Some(Suspect { trial, draws, ..Suspect::new(FindingKind::Mipmaps, culprits.len() as u64, culprits) }))
}

fn shaders(measured: &Measured, programs: &[Row]) -> Option<Suspect> {
    let is_dear = |row: &&Row| {
        row.name != Some(0) && !row.cost.too_small && row.cost.ms >= LARGE_SHARE * measured.whole.ms
    };
    let dear: Vec<_> = programs.iter().filter(is_dear).collect();
    if dear.is_empty() || measured.geometry_ms > (1.0 - LARGE_SHARE) * measured.whole.ms {
        return None;
    }
    let describe = |row: &&Row| match row.pixels.filter(|&pixels| pixels > 0) {
        Some(pixels) => culprit(row, &format!(", {:.1} ns a pixel", row.cost.ms * 1e6 / pixels as f64)),
        None => culprit(row, ""),
    };
    let draws: Vec<_> = dear.iter().flat_map(|row| row.items.iter().copied()).collect();
    let trial = Some((
        Change::Experiment(Experiment::TrivialShader, Selection::of(measured.frame, draws.iter().copied())),
        1.0,
    ));
    Some(Suspect {
        trial,
        draws,
        ..Suspect::new(FindingKind::Shader, dear.len() as u64, dear.iter().map(describe).collect())
    })
}

fn vertices(measured: &Measured, programs: &[Row]) -> Option<Suspect> {
    let saves_ms = measured.geometry_ms - measured.driver_ms;
    let primitives: u64 = programs.iter().map(|row| row.primitives).sum();
    if saves_ms < LARGE_SHARE * measured.whole.ms || primitives < 1000 || !measured.frame.draws_pixels {
        return None;
    }
    let mut largest: Vec<_> = programs.iter().filter(|row| row.primitives * 20 >= primitives).collect();
    largest.sort_by_key(|row| std::cmp::Reverse(row.primitives));
    let culprits = largest
        .iter()
        .map(|row| culprit(row, &format!(", {} primitives", Grouped(row.primitives))))
        .collect();
    Some(Suspect { saves_ms, ..Suspect::new(FindingKind::Vertices, primitives, culprits) })
}

/// A tiler draws in memory of its own. It loads a target there unless the pass starts by replacing it, and stores all
/// that is not invalidated.
fn loads_and_stores(measured: &Measured) -> Option<Suspect> {
    let survey = &measured.frame.survey;
    let (mut culprits, mut loaded, mut stored) = (Vec::new(), Vec::new(), Vec::new());
    let has_draws = |pass: &&Pass| pass.items.iter().any(|&index| survey.items[index].work == Work::Draw);
    let mut last_uses = FxHashMap::default();
    for (at, pass) in survey.passes.iter().enumerate() {
        last_uses.insert(pass.target.depth, at);
    }
    let blits = survey.items.iter().any(|item| item.command.name().starts_with("glBlit"));
    let mut seen = rustc_hash::FxHashSet::default();
    for (at, pass) in survey.passes.iter().enumerate() {
        let is_again = !seen.insert((pass.target.context, pass.target.color));
        if !has_draws(&pass) {
            continue;
        }
        let works = || pass.items.iter().map(|&index| survey.items[index].work);
        let is_replaced = |work| matches!(work, Work::Clear { of_color: true } | Work::Invalidate);
        let starts_clean =
            pass.target.color.is_none() || works().take_while(|&work| work != Work::Draw).any(is_replaced);
        let is_covered = pass.items.iter().any(|&index| {
            let covers = measured.pixels.as_ref().is_some_and(|counts| counts[index].pixels == pass.area());
            covers && !survey.items[index].is_blended
        });
        let depth_is_wasted = pass.target.depth.is_some_and(|image| image.kind == ObjectKind::Renderbuffer)
            && last_uses[&pass.target.depth] == at
            && !blits
            && !works().rev().take_while(|&work| work != Work::Draw).any(|work| work == Work::Invalidate);
        let mut faults = Vec::new();
        if !starts_clean && (is_again || is_covered) {
            faults.push(match is_covered {
                true => "loaded and then covered, with no clear or invalidate first",
                false => "bound again, so stored and loaded in between",
            });
            loaded.push(pass.items[0]);
        }
        if depth_is_wasted {
            faults.push("its depth is stored, as it is not invalidated");
            stored.push(pass.items[pass.items.len() - 1]);
        }
        if !faults.is_empty() {
            let bytes = Bytes(pass.area() * 4 * faults.len() as u64);
            let what = format!(
                "pass {}, {}: {} ({bytes})",
                at + 1,
                measured.objects.target_title(pass),
                faults.join("; ")
            );
            let sites =
                measured.frame.sites.of(&survey.items[pass.items[0]], measured.outline).into_iter().collect();
            culprits.push(Culprit { what, count: 1, ms: None, sites });
        }
    }
    culprits.first()?;
    let change =
        Change::Invalidate(Selection::of(measured.frame, loaded), Selection::of(measured.frame, stored));
    // A software renderer draws in place.
    let trial = Some((change, 1.0)).filter(|_| !measured.frame.device.is_software());
    Some(Suspect { trial, ..Suspect::new(FindingKind::LoadStore, culprits.len() as u64, culprits) })
}

/// The largest saving first. Counts are for one frame.
pub fn find(measured: &mut Measured, programs: &[Row], repeats: Repeats) -> Result<Vec<Finding>> {
    let mipmaps = missing_mipmaps(measured)?;
    let layers = layers(measured);
    let overdraw = overdraw(measured, layers.as_ref().map_or(&[], |layers| &layers.draws));
    let found = [
        mipmaps,
        shaders(measured, programs),
        layers,
        overdraw,
        vertices(measured, programs),
        loads_and_stores(measured),
    ];
    let mut suspects: Vec<_> = found.into_iter().flatten().collect();
    let changes: Vec<_> =
        suspects.iter().filter_map(|suspect| Some(suspect.trial.as_ref()?.0.clone())).collect();
    let mut gains = gains(measured.frame, &changes, measured.whole, repeats)?.into_iter();
    for suspect in &mut suspects {
        if let Some((_, share)) = suspect.trial {
            let gain = gains.next().filter(|gain| !gain.too_small).unwrap_or(Cost::default());
            // Nothing can save more than its draws take, whatever noise adds.
            let most =
                if suspect.draws.is_empty() { f64::MAX } else { measured.items.sum(&suspect.draws).ms };
            suspect.saves_ms = gain.ms.clamp(0.0, most) * share;
        }
    }
    // A trivial shader reads no texture either, and that part of its gain has been explained.
    if let [mipmaps, shader, ..] = &mut suspects[..]
        && (mipmaps.kind, shader.kind) == (FindingKind::Mipmaps, FindingKind::Shader)
        && mipmaps.draws.iter().any(|draw| shader.draws.contains(draw))
    {
        shader.saves_ms = (shader.saves_ms - mipmaps.saves_ms).max(0.0);
    }
    let frame_ms = measured.whole.ms;
    suspects.retain(|suspect| suspect.kind != FindingKind::Shader || suspect.saves_ms >= 0.1 * frame_ms);
    let finding = |mut suspect: Suspect| {
        let more_culprits = suspect.culprits.len().saturating_sub(LISTED_CULPRITS) as u64;
        suspect.culprits.truncate(LISTED_CULPRITS);
        let mut finding =
            Finding { more_culprits, ..Finding::new(suspect.kind, suspect.count, 1, suspect.culprits) };
        finding.set_saving(suspect.saves_ms, least_major_ms(frame_ms));
        finding
    };
    let mut findings: Vec<_> = suspects.into_iter().map(finding).collect();
    findings.sort_by(|a, b| b.saves_ms.total_cmp(&a.saves_ms));
    Ok(findings)
}
