//! What an analysis gives.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::prices::CALL_MS;
use super::{FindingKind, ScopeStats};
use crate::stats::{Grouped, Milliseconds, SourceLine, Verdict, printable};

/// What is wasteful in some frames. [`Profiler::analyze`](crate::Profiler::analyze) has an example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// What limits the frames, if they have the times that tell.
    #[serde(default)]
    pub verdict: Option<Verdict>,
    /// How many frames it covers. Counts and measured times are sums over them.
    pub frames: u64,
    /// The largest saving first.
    pub findings: Vec<Finding>,
    /// Debug groups and [scopes](crate::Profiler::scope), each followed by those inside it.
    pub scopes: Vec<ScopeStats>,
}

/// One kind of waste.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Which it is.
    pub kind: FindingKind,
    /// What happens, as a phrase.
    pub title: String,
    /// What to do, as a sentence.
    pub advice: String,
    /// How often it happened.
    pub count: u64,
    /// In how many frames.
    pub frames: u64,
    /// The calls that following the advice would save.
    pub saves_calls: u64,
    /// The draws that it would save, once any easier changes between the same draws are gone too.
    pub saves_draws: u64,
    /// The time spent in these calls, for the kinds that are timed.
    pub measured_ms: Option<f64>,
    /// About what following the advice would save a frame on this device. Findings are ranked by it.
    #[serde(default)]
    pub saves_ms: f64,
    /// For a stall that is rare, or that one frame has far more of: its time there, which `saves_ms` is then too.
    #[serde(default)]
    pub worst_ms: Option<f64>,
    /// `saves_ms` in simple GL calls of 30 ns.
    pub cost: f64,
    /// It would save too little of the frame to be worth the work.
    pub minor: bool,
    /// The commonest first.
    pub culprits: Vec<Culprit>,
    /// How many rarer ones are left out.
    pub more_culprits: u64,
}

/// A function, object or uniform behind a [`Finding`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Culprit {
    /// Such as `uniform u_tint of program 3`, with any label that the program gave.
    pub what: String,
    /// How often.
    pub count: u64,
    /// Its time, if that was measured.
    #[serde(default)]
    pub ms: Option<f64>,
    /// Where, if call sites were sampled. The commonest first.
    pub sites: Vec<CallSite>,
}

/// A place in the program that makes GL calls. It displays as its source line and that line's caller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallSite {
    /// Its estimated part of the culprit's count, from 0 to 1.
    pub share: f64,
    /// The function that made the call, then its callers.
    pub stack: Vec<SourceLine>,
}

impl CallSite {
    /// The innermost function that has a line in the program's own source, or else any line, or else the innermost.
    pub fn line(&self) -> Option<&SourceLine> {
        let mut lines = self.stack.iter().filter(|function| function.line.is_some());
        lines.clone().find(|function| function.dependency().is_none()).or(lines.next()).or(self.stack.first())
    }
}

impl fmt::Display for CallSite {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Some(line) = self.line() else { return Ok(()) };
        write!(formatter, "{line}")?;
        match &self.stack[..] {
            [first, ..] if first != line => write!(formatter, ", through {first}"),
            [_, caller, ..] if caller.line.is_some() => {
                write!(formatter, ", from {}", SourceLine { function: None, ..caller.clone() })
            }
            _ => Ok(()),
        }
    }
}

impl Finding {
    pub(crate) fn new(kind: FindingKind, count: u64, frames: u64, culprits: Vec<Culprit>) -> Self {
        let (title, advice, _) = kind.describe();
        Self {
            kind,
            title: title.into(),
            advice: advice.into(),
            count,
            frames,
            saves_calls: 0,
            saves_draws: 0,
            measured_ms: None,
            saves_ms: 0.0,
            worst_ms: None,
            cost: 0.0,
            minor: true,
            culprits,
            more_culprits: 0,
        }
    }

    pub(crate) fn set_saving(&mut self, saves_ms: f64, least_major_ms: f64) {
        (self.saves_ms, self.cost, self.minor) = (saves_ms, saves_ms / CALL_MS, saves_ms < least_major_ms);
    }
}

impl Report {
    pub(crate) const ALL_MINOR: &str = "Nothing that was found would save much of the frame.";

    /// A sum over the frames as a mean a frame, with as many decimals as it needs.
    pub(crate) fn mean(&self, sum: u64) -> String {
        match sum as f64 / self.frames.max(1) as f64 {
            mean if mean >= 20.0 || mean.fract() == 0.0 => format!("{mean:.0}"),
            mean => format!("{mean:.*}", (1.0 - mean.log10().floor()).max(1.0) as usize),
        }
    }

    /// Adds what a replay of one typical frame has found, as if every frame had it.
    #[cfg(feature = "cli")]
    pub(crate) fn add_measured(&mut self, findings: &[Finding]) {
        for mut finding in findings.iter().cloned() {
            (finding.count, finding.frames) = (finding.count.saturating_mul(self.frames), self.frames);
            for culprit in &mut finding.culprits {
                culprit.count = culprit.count.saturating_mul(self.frames);
                culprit.ms = culprit.ms.map(|time| time * self.frames as f64);
            }
            self.findings.push(finding);
        }
        self.findings.sort_by(|a, b| a.minor.cmp(&b.minor).then(b.saves_ms.total_cmp(&a.saves_ms)));
    }

    /// A culprit's time if it has one, or else its count. That is for one frame, or one call where the finding is a hitch.
    pub(crate) fn measure_of(&self, finding: &Finding, culprit: &Culprit) -> String {
        let frames = if finding.worst_ms.is_some() { culprit.count.max(1) } else { self.frames.max(1) };
        match culprit.ms {
            Some(time) => Milliseconds(time / frames as f64).to_string(),
            None if finding.kind.is_of_drawing() => String::new(),
            None => self.mean(culprit.count),
        }
    }

    /// What mending a finding would save, and how often it happens.
    pub(crate) fn figures(&self, finding: &Finding) -> String {
        let saving = match finding.worst_ms {
            Some(time) => format!("takes up to {} of a frame", Milliseconds(time)),
            None if finding.saves_ms < 0.001 => "saves too little to measure".into(),
            None => format!("saves about {} a frame", Milliseconds(finding.saves_ms)),
        };
        let mut often = match finding.kind {
            FindingKind::Layers | FindingKind::Overdraw => format!("{} layers", self.mean(finding.count)),
            FindingKind::Vertices => format!("{} primitives", Grouped(finding.count / self.frames.max(1))),
            kind if kind.is_of_drawing() => return saving,
            _ if finding.frames * 2 <= self.frames => {
                format!("{} in {} of {} frames", finding.count, finding.frames, self.frames)
            }
            _ => format!("{} a frame", self.mean(finding.count)),
        };
        if let Some(time) = finding.measured_ms.filter(|_| finding.worst_ms.is_none()) {
            often += &format!(", taking {} each", Milliseconds(time / finding.count as f64));
        }
        if finding.saves_draws > 0 {
            let draws = self.mean(finding.saves_draws);
            often += &format!("; {draws} fewer draw{}", if draws == "1" { "" } else { "s" });
        }
        format!("{saving} ({often})")
    }

    /// What to do, if some call sites have no source line.
    pub(crate) fn debug_info_advice(&self) -> Option<String> {
        let sites =
            self.findings.iter().flat_map(|finding| &finding.culprits).flat_map(|culprit| &culprit.sites);
        let bare = sites.filter_map(CallSite::line).find(|function| function.line.is_none())?;
        Some(format!(
            "{} has no debug info, so its source lines are unknown. Build C with -g, or Rust with \
             `debug = \"line-tables-only\"` in the Cargo profile, and do not strip it.",
            printable(bare.module.as_deref().unwrap_or("The program"))
        ))
    }
}

impl Report {
    fn list_culprits(&self, lines: &mut Vec<String>, finding: &Finding, most: usize) {
        for culprit in finding.culprits.iter().take(most) {
            lines.push(format!("   {:>8}  {}", self.measure_of(finding, culprit), culprit.what));
            let common =
                culprit.sites.iter().take(2).filter(|site| site.share >= 0.1 || culprit.sites[0] == **site);
            lines.extend(common.map(|site| format!("{:15}{site}", "")));
        }
        let more = finding.culprits.len().saturating_sub(most) as u64 + finding.more_culprits;
        if more > 0 {
            lines.push(format!("{:13}and {more} more", ""));
        }
    }

    /// Every finding, with its commonest culprits.
    pub(crate) fn findings_text(&self) -> String {
        let (major, minor): (Vec<_>, Vec<_>) = self.findings.iter().partition(|finding| !finding.minor);
        let mut lines = Vec::new();
        if major.is_empty() {
            lines.push(format!("{}\n", Self::ALL_MINOR));
        }
        for (rank, finding) in (1..).zip(major) {
            lines.push(format!("{rank}. {}: {}", finding.title, self.figures(finding)));
            lines.push(format!("   {}", finding.advice));
            self.list_culprits(&mut lines, finding, 6);
            lines.push(String::new());
        }
        if !minor.is_empty() {
            lines.push("Minor:".into());
        }
        for finding in minor {
            lines.push(format!("-  {}: {}. {}", finding.title, self.figures(finding), finding.advice));
            self.list_culprits(&mut lines, finding, 3);
        }
        lines.extend(self.debug_info_advice().map(|advice| format!("\n{advice}")));
        lines.join("\n").trim_end().into()
    }
}

/// The verdict, then every finding with its commonest culprits.
impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(verdict) = &self.verdict {
            writeln!(formatter, "{verdict}\n{}\n", verdict.advice())?;
        }
        formatter.write_str(&self.findings_text())
    }
}
