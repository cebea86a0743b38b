//! Adds up what has been found, and ranks it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::catalog::{Catalog, Subject};
use super::{CallSite, Culprit, Finding, FindingKind, Sample, SiteId};
use crate::gl::Command;
use crate::stats::SourceLine;

/// Costs are in simple calls. On Mesa, one takes this long and a draw costs this many.
const CALL_NANOSECONDS: f64 = 30.0;
const DRAW_COST: f64 = 15.0;
/// A finding that costs less a frame is minor.
const MINOR_COST: f64 = 100.0;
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

struct CulpritTally {
    /// As it was called when first seen, since its name may be reused.
    what: String,
    count: u64,
    sites: FxHashMap<SiteId, u64>,
}

#[derive(Default)]
pub struct Tally {
    count: u64,
    frames: u64,
    last_frame: Option<u64>,
    pub saves_calls: u64,
    pub saves_draws: u64,
    pub nanoseconds: Option<u64>,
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

    #[inline]
    pub fn count(&mut self, kind: FindingKind) -> &mut Tally {
        let tally = &mut self.tallies[kind as usize];
        tally.count += 1;
        tally.frames += u64::from(tally.last_frame.replace(self.frames) != Some(self.frames));
        tally
    }

    #[inline]
    pub fn add_culprit(&mut self, kind: FindingKind, Cause { function, subject, sample }: Cause) {
        // Only an object's name means something else in another share group.
        let group =
            if let Subject::Object(..) | Subject::Uniform { .. } = subject { self.share_group } else { 0 };
        let (culprits, key) = (&mut self.tallies[kind as usize].culprits, (group, function, subject));
        if culprits.len() >= MAX_CULPRITS.0 && !culprits.contains_key(&key) {
            return;
        }
        let culprit = culprits.entry(key).or_insert_with(|| {
            let what = match (function, self.catalog.name(subject)) {
                (Some(function), name) if name.is_empty() => function.name().to_owned(),
                (Some(function), name) => format!("{}: {name}", function.name()),
                (None, name) => name,
            };
            CulpritTally { what, count: 0, sites: FxHashMap::default() }
        });
        culprit.count += 1;
        if let Some(Sample { site, weight }) = sample.filter(|_| culprit.sites.len() < MAX_SITES.0) {
            *culprit.sites.entry(site).or_default() += u64::from(weight);
        }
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

    pub fn finish(self, mut stack_of: impl FnMut(SiteId) -> Vec<SourceLine>) -> Vec<Finding> {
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
            let (title, advice, weight) = kind.describe();
            // Tiny draws are saved by mending the other findings, which have that cost already.
            let draws =
                if kind == FindingKind::TinyDraws { 0.0 } else { tally.saves_draws as f64 * DRAW_COST };
            let cost = tally
                .nanoseconds
                .map_or(tally.count as f64 * weight + draws, |time| time as f64 / CALL_NANOSECONDS);
            let cost = cost / self.frames.max(1) as f64;
            let mut culprits: Vec<_> = tally.culprits.into_values().collect();
            culprits.sort_by(|a, b| (b.count, &a.what).cmp(&(a.count, &b.what)));
            let more_culprits = culprits.len().saturating_sub(MAX_CULPRITS.1) as u64;
            let culprits =
                culprits.into_iter().take(MAX_CULPRITS.1).map(|CulpritTally { what, count, sites }| {
                    Culprit { what, count, sites: call_sites(sites, &mut stack_of) }
                });
            findings.push(Finding {
                kind,
                title: title.into(),
                advice: advice.into(),
                count: tally.count,
                frames: tally.frames,
                saves_calls: tally.saves_calls,
                saves_draws: tally.saves_draws,
                measured_ms: tally.nanoseconds.map(|time| time as f64 / 1e6),
                cost,
                minor: cost < MINOR_COST,
                culprits: culprits.collect(),
                more_culprits,
            });
        }
        findings.sort_by(|a, b| b.cost.total_cmp(&a.cost));
        findings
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
