//! What an analysis gives.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{FindingKind, ScopeStats};
use crate::stats::{SourceLine, printable};

/// What is wasteful in some frames. [`Profiler::analyze`](crate::Profiler::analyze) has an example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// How many frames it covers. Every count and time in it is a sum over them.
    pub frames: u64,
    /// The costliest first.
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
    /// An estimate of its cost a frame, in simple GL calls. Findings are ranked by it.
    pub cost: f64,
    /// It costs less than 100 calls a frame.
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
    /// The innermost function that has a source line, or else the innermost.
    pub fn line(&self) -> Option<&SourceLine> {
        self.stack.iter().find(|function| function.line.is_some()).or(self.stack.first())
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

impl Report {
    pub(crate) const ALL_MINOR: &str = "Nothing costs as much as 100 calls a frame.";

    /// A sum over the frames as a mean a frame, with as many decimals as it needs.
    pub(crate) fn mean(&self, sum: u64) -> String {
        match sum as f64 / self.frames.max(1) as f64 {
            mean if mean >= 20.0 || mean.fract() == 0.0 => format!("{mean:.0}"),
            mean => format!("{mean:.*}", (1.0 - mean.log10().floor()).max(1.0) as usize),
        }
    }

    /// How often a finding happens, and what it would save.
    pub(crate) fn figures(&self, finding: &Finding) -> String {
        let mut text = format!("{} a frame", self.mean(finding.count));
        if finding.frames * 2 <= self.frames {
            text += &format!(" ({} in {} of {} frames)", finding.count, finding.frames, self.frames);
        }
        if let Some(time) = finding.measured_ms {
            text += &format!(", taking {:.3} ms each", time / finding.count as f64);
        }
        let (sum, unit) = if finding.saves_draws > 0 {
            (finding.saves_draws, "draw")
        } else {
            (finding.saves_calls, "call")
        };
        match self.mean(sum) {
            _ if sum == 0 => text + "; mending it alone saves no draw",
            one if one == "1" => format!("{text}; saves 1 {unit} a frame"),
            mean => format!("{text}; saves {mean} {unit}s a frame"),
        }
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

/// Every finding, with its commonest culprits.
impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (major, minor) = self.findings.split_at(self.findings.partition_point(|finding| !finding.minor));
        let mut lines = Vec::new();
        let list_culprits = |lines: &mut Vec<String>, finding: &Finding, most: usize| {
            for culprit in finding.culprits.iter().take(most) {
                lines.push(format!("   {:>7}  {}", self.mean(culprit.count), culprit.what));
                let common = culprit
                    .sites
                    .iter()
                    .take(2)
                    .filter(|site| site.share >= 0.1 || culprit.sites[0] == **site);
                lines.extend(common.map(|site| format!("{:14}{site}", "")));
            }
            let more = finding.culprits.len().saturating_sub(most) as u64 + finding.more_culprits;
            lines.extend((more > 0).then(|| format!("{:12}and {more} more", "")));
        };
        lines.extend(major.is_empty().then(|| format!("{}\n", Self::ALL_MINOR)));
        for (rank, finding) in (1..).zip(major) {
            lines.push(format!("{rank}. {}: {}", finding.title, self.figures(finding)));
            lines.push(format!("   {}", finding.advice));
            list_culprits(&mut lines, finding, 8);
            lines.push(String::new());
        }
        lines.extend((!minor.is_empty()).then(|| "Minor:".into()));
        for finding in minor {
            lines.push(format!("-  {}: {}. {}", finding.title, self.figures(finding), finding.advice));
            list_culprits(&mut lines, finding, 3);
        }
        lines.extend(self.debug_info_advice().map(|advice| format!("\n{advice}")));
        formatter.write_str(lines.join("\n").trim_end())
    }
}
