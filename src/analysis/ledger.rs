//! Adds up what has been found, and ranks it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::catalog::{Catalog, Subject};
use super::{CallSite, Culprit, Finding, FindingKind, Prices, Sample, SiteId};
use crate::gl::Command;
use crate::stats::SourceLine;

/// In the frames that have any, this many are "many".
const MANY_DRAWS: u64 = 20;
const MANY_UPLOADS: u64 = 8;
/// For each kind: the culprits that are counted, and those that are reported.
const MAX_CULPRITS: (usize, usize) = (4096, 24);
/// For each culprit, likewise.
const MAX_SITES: (usize, usize) = (256, 4);

/// One call's part in a finding.
#[derive(Clone, Copy)]
pub struct Cause {
    pub function: Option<Command>,
    pub subject: Subject,
    pub sample: Option<Sample>,
}

pub struct CulpritTally {
    /// As it was called when first seen, since its name may be reused.
    what: String,
    count: u64,
    nanoseconds: Option<u64>,
    sites: FxHashMap<SiteId, u64>,
}

#[derive(Default)]
pub struct Tally {
    count: u64,
    frames: u64,
    last_frame: Option<u64>,
    pub saves_calls: u64,
    pub saves_draws: u64,
    nanoseconds: Option<u64>,
    /// The time in the frame that has the most, and in the latest.
    worst_nanoseconds: u64,
    latest_nanoseconds: u64,
    /// By share group, function and subject.
    culprits: FxHashMap<(u32, Option<Command>, Subject), CulpritTally>,
}

#[derive(Default)]
pub struct Ledger {
    /// The frames that have ended.
    pub frames: u64,
    /// The current context's.
    pub share_group: u32,
    pub catalog: Catalog,
    tallies: [Tally; FindingKind::ALL.len()],
}

impl Ledger {
    pub fn clear(&mut self) {
        (self.frames, self.tallies) = Default::default();
    }

    #[inline]
    pub fn add(&mut self, kind: FindingKind, cause: Cause) -> &mut Tally {
        self.add_culprit(kind, cause);
        self.count(kind)
    }

    /// For a call that may have been timed.
    pub fn add_timed(&mut self, kind: FindingKind, cause: Cause, nanoseconds: Option<u64>) -> &mut Tally {
        let add = |sum: &mut Option<u64>| {
            *sum = nanoseconds.map(|time| time.saturating_add(sum.unwrap_or(0))).or(*sum)
        };
        if let Some(culprit) = self.add_culprit(kind, cause) {
            add(&mut culprit.nanoseconds);
        }
        let is_new_frame = self.tallies[kind as usize].last_frame != Some(self.frames);
        let tally = self.count(kind);
        add(&mut tally.nanoseconds);
        let so_far = if is_new_frame { 0 } else { tally.latest_nanoseconds };
        tally.latest_nanoseconds = so_far.saturating_add(nanoseconds.unwrap_or(0));
        tally.worst_nanoseconds = tally.worst_nanoseconds.max(tally.latest_nanoseconds);
        tally
    }

    #[inline]
    pub fn count(&mut self, kind: FindingKind) -> &mut Tally {
        let tally = &mut self.tallies[kind as usize];
        tally.count += 1;
        tally.frames += u64::from(tally.last_frame.replace(self.frames) != Some(self.frames));
        tally
    }

    #[inline]
    pub fn add_culprit(
        &mut self,
        kind: FindingKind,
        Cause { function, subject, sample }: Cause,
    ) -> Option<&mut CulpritTally> {
        // Only an object's name means something else in another share group.
        let group = if let Subject::Object(..) | Subject::Uniform { .. } | Subject::FirstDraw(_) = subject {
            self.share_group
        } else {
            0
        };
        let (culprits, key) = (&mut self.tallies[kind as usize].culprits, (group, function, subject));
        if culprits.len() >= MAX_CULPRITS.0 && !culprits.contains_key(&key) {
            return None;
        }
        let culprit = culprits.entry(key).or_insert_with(|| {
            let what = match (function, self.catalog.name(subject)) {
                (Some(function), name) if name.is_empty() => function.name().to_owned(),
                (Some(function), name) => format!("{}: {name}", function.name()),
                (None, name) => name,
            };
            CulpritTally { what, count: 0, nanoseconds: None, sites: FxHashMap::default() }
        });
        culprit.count += 1;
        if let Some(Sample { site, weight }) = sample.filter(|_| culprit.sites.len() < MAX_SITES.0) {
            *culprit.sites.entry(site).or_default() += u64::from(weight);
        }
        Some(culprit)
    }

    /// Gives each of a kind's culprits a new count, or drops it.
    pub fn recount(&mut self, kind: FindingKind, count: impl Fn(Subject) -> Option<u64>) {
        let tally = &mut self.tallies[kind as usize];
        tally
            .culprits
            .retain(|&(_, _, subject), culprit| count(subject).map(|count| culprit.count = count).is_some());
        tally.count = tally.culprits.values().map(|culprit| culprit.count).sum();
        tally.saves_calls = tally.count;
    }

    pub fn finish(
        self,
        prices: &Prices,
        mut stack_of: impl FnMut(SiteId) -> Vec<SourceLine>,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (&kind, tally) in FindingKind::ALL.iter().zip(self.tallies) {
            let usual = match kind {
                FindingKind::TinyDraws => MANY_DRAWS,
                FindingKind::TinyUploads => MANY_UPLOADS,
                _ => 0,
            };
            if tally.count <= usual * tally.frames {
                continue;
            }
            let (saves_ms, worst_ms) = tally.saving(kind, self.frames, prices);
            let mut culprits: Vec<_> = tally.culprits.into_values().collect();
            culprits
                .sort_by(|a, b| (b.nanoseconds, b.count, &a.what).cmp(&(a.nanoseconds, a.count, &b.what)));
            let more_culprits = culprits.len().saturating_sub(MAX_CULPRITS.1) as u64;
            let culprits = culprits.into_iter().take(MAX_CULPRITS.1).map(
                |CulpritTally { what, count, nanoseconds, sites }| Culprit {
                    what,
                    count,
                    ms: nanoseconds.map(milliseconds),
                    sites: call_sites(sites, &mut stack_of),
                },
            );
            let mut finding = Finding {
                saves_calls: tally.saves_calls,
                saves_draws: tally.saves_draws,
                measured_ms: tally.nanoseconds.map(milliseconds),
                worst_ms,
                more_culprits,
                ..Finding::new(kind, tally.count, tally.frames, culprits.collect())
            };
            finding.set_saving(saves_ms, prices.least_major_ms());
            findings.push(finding);
        }
        findings.sort_by(|a, b| b.saves_ms.total_cmp(&a.saves_ms));
        findings
    }
}

fn milliseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e6
}

impl Tally {
    /// What mending it would save a frame that has it. If that is the figure of one frame that stands out, it is given
    /// a second time.
    fn saving(&self, kind: FindingKind, frames: u64, prices: &Prices) -> (f64, Option<f64>) {
        let Some(nanoseconds) = self.nanoseconds else {
            // Tiny draws are saved by mending the other findings, which have that time already.
            let draws = if kind == FindingKind::TinyDraws { 0 } else { self.saves_draws };
            let time = self.count as f64 * kind.describe().2 * prices.call_ms + draws as f64 * prices.draw_ms;
            // What is rare and not timed cannot be known to be a hitch, so it counts for its mean.
            let time = time / frames.max(1) as f64;
            return (prices.verdict.map_or(time, |verdict| time.min(verdict.driver_ms)), None);
        };
        let (usual, worst) =
            (milliseconds(nanoseconds) / self.frames.max(1) as f64, milliseconds(self.worst_nanoseconds));
        let is_rare = self.frames * 2 <= frames;
        // The GPU has the same work to do without the wait, so a steady one saves only what the CPU can do meanwhile.
        let is_wait = matches!(kind, FindingKind::Wait | FindingKind::Flush);
        if is_wait && !is_rare {
            let overlap = prices.verdict.map_or(usual, |verdict| verdict.program_ms + verdict.driver_ms);
            return (usual.min(overlap), None);
        }
        if is_rare || worst > 4.0 * usual && worst > prices.frame_ms {
            (worst, Some(worst))
        } else {
            (usual, None)
        }
    }
}

/// Joins the stacks that end on the same line, under the commonest of them.
fn call_sites(
    sites: FxHashMap<SiteId, u64>,
    stack_of: &mut impl FnMut(SiteId) -> Vec<SourceLine>,
) -> Vec<CallSite> {
    let total: u64 = sites.values().sum();
    let mut sites: Vec<_> = sites.into_iter().collect();
    sites.sort_by_key(|&(site, weight)| (Reverse(weight), site));
    let mut joined: Vec<CallSite> = Vec::new();
    for (site, weight) in sites {
        let new = CallSite { share: weight as f64 / total.max(1) as f64, stack: stack_of(site) };
        match joined.iter_mut().find(|known| known.line() == new.line()) {
            Some(known) => known.share += new.share,
            None => joined.extend((!new.stack.is_empty()).then_some(new)),
        }
    }
    joined.sort_by(|a, b| b.share.total_cmp(&a.share));
    joined.truncate(MAX_SITES.1);
    joined
}
