//! Decides when a variant is worth building, and how large, from the draws that were parted for want of one.

use super::cause::CauseId;
use super::cost::{self, Nanoseconds};
use super::plan::{MAX_DRAWS, MAX_MOVED, Plan};
use super::predictor::SiteKey;
use super::textures::MAX_TEXTURES;
use crate::state::Program;

/// A context's first variants are built as soon as they would gain anything.
const PROMPT_BUILDS: u32 = 3;
/// A later one waits until this much has been missed, and until its program has lasted for this many frames. Both
/// grow with each build of the same program, and with each program that dies soon after its variant was built.
const MISSED_BEFORE_BUILD: u64 = 200_000;
const FRAMES_BEFORE_BUILD: u64 = 4;
/// A program that lasts this long has probably repaid its variants.
const LONG_LIFE: u64 = 300;

/// What a program's draws have been found to need.
#[derive(Default)]
pub struct Demand {
    /// Uniforms to take per draw, and samplers to switch.
    pub elements: Vec<usize>,
    pub draws: usize,
    pub textures: usize,
    /// What a variant would have gained so far, in nanoseconds.
    pub missed: u64,
}

/// Batches in a row that a better variant would have made into one.
#[derive(Default)]
pub struct Chain {
    /// Where it began, and what first parted it.
    pub site: SiteKey,
    pub cause: Option<CauseId>,
    pub draws: usize,
    /// What its batches gained, and what merging all their draws would have saved.
    pub gain: Nanoseconds,
    pub saving: Nanoseconds,
    elements: Vec<usize>,
    /// Those since the last time that there were too many for one batch, and how often that was.
    textures: Vec<u32>,
    overflows: usize,
}

impl Chain {
    pub fn clear(&mut self) {
        self.elements.clear();
        self.textures.clear();
        (self.cause, self.draws, self.gain, self.saving, self.overflows) = (None, 0, 0, 0, 0);
    }

    pub fn is_open(&self) -> bool {
        self.draws > 0
    }

    /// It has shown all that a longer one could.
    pub fn is_long_enough(&self) -> bool {
        self.draws >= MAX_DRAWS || self.elements.len() > MAX_MOVED
    }

    pub fn add_element(&mut self, element: usize) {
        if !self.elements.contains(&element) {
            self.elements.push(element);
        }
    }

    pub fn add_texture(&mut self, texture: u32) {
        if self.textures.contains(&texture) {
            return;
        }
        if self.textures.len() == MAX_TEXTURES {
            self.textures.clear();
            self.overflows += 1;
        }
        self.textures.push(texture);
    }

    /// Adds to a plan's demand, if one variant would have done better. `skipped` draws like its first went untried.
    pub fn add_to(&self, plan: &mut Plan, program: &Program, skipped: u32, is_eager: bool) -> bool {
        let draws = self.draws.div_ceil(self.overflows + 1);
        let textures = if self.overflows > 0 { MAX_TEXTURES } else { self.textures.len().max(1) };
        let words: usize = self.elements.iter().map(|&at| program.elements[at].words().len()).sum();
        let batch = cost::BATCH + cost::variant(words * draws.max(16), program.elements.len(), textures);
        let gain = self.saving - cost::PROGRAM_SWITCH - batch * (self.overflows as Nanoseconds + 1);
        let missed = gain - self.gain.max(0);
        if !is_eager && (missed <= 0 || self.elements.len() > MAX_MOVED) {
            return false;
        }
        let demand = &mut plan.demand;
        for &element in &self.elements {
            if !demand.elements.contains(&element) && demand.elements.len() <= MAX_MOVED {
                demand.elements.push(element);
            }
        }
        demand.draws = demand.draws.max(if is_eager { MAX_DRAWS } else { draws });
        demand.textures = demand.textures.max(if is_eager { MAX_TEXTURES } else { textures });
        demand.missed += missed.max(1) as u64 * (1 + u64::from(skipped) / self.draws as u64);
        true
    }
}

/// Keeps compiling from costing more than it gains, and to one variant in a frame.
#[derive(Default)]
pub struct BuildBudget {
    pub frame: u64,
    last_build: Option<u64>,
    builds: u32,
    /// Programs that died soon after a variant was built of them.
    wasted: u32,
}

impl BuildBudget {
    pub fn allows(&self, plan: &Plan) -> bool {
        let is_prompt = self.builds < PROMPT_BUILDS && self.wasted == 0;
        let patience = 4_u64.pow((plan.builds + self.wasted).min(8));
        let is_due = plan.demand.missed >= MISSED_BEFORE_BUILD * patience
            && self.frame >= plan.made_in + FRAMES_BEFORE_BUILD * patience;
        self.last_build != Some(self.frame) && (is_prompt || is_due)
    }

    pub fn note_build(&mut self) {
        self.last_build = Some(self.frame);
        self.builds += 1;
    }

    pub fn note_death(&mut self, plan: &Plan) {
        if plan.builds > 0 && self.frame < plan.made_in + LONG_LIFE {
            self.wasted += 1;
        }
    }
}
