//! The report's words and tables, which the terminal and the page share.

use super::Study;
use crate::budget::percentile;
use crate::stats::{Table, figure, printable};

pub const CALL_SITES_HINT: &str =
    "For source lines, record with --call-sites, or after Profiler::set_call_sites(true).";

pub fn heading(study: &Study) -> String {
    let device = study
        .device
        .as_ref()
        .map_or(String::new(), |device| format!(" on {}, {}", device.renderer, device.version));
    let (first, frames) = (study.first_frame, study.report.frames);
    printable(&format!("{}: frames {first}..{}{device}", study.trace, first.saturating_add(frames)))
}

pub fn overview(study: &Study) -> Table {
    let mut table = Table::default();
    table.row(["A frame", "p50", "p95", "max", "in frame"]);
    for (name, values) in &study.table.columns {
        let known = || study.table.frames.iter().zip(values).filter(|(_, value)| !value.is_nan());
        let Some((worst, _)) = known().rev().max_by(|a, b| a.1.total_cmp(b.1)) else { continue };
        let (mut values, decimals): (Vec<f64>, _) =
            (known().map(|(_, &value)| value).collect(), if name.ends_with("_ms") { 2 } else { 0 });
        let figures = [50.0, 95.0, 100.0].map(|percent| figure(percentile(&mut values, percent), decimals));
        table.row([name.clone()].into_iter().chain(figures).chain([worst.to_string()]));
    }
    table
}

pub fn predictions(study: &Study) -> Option<(String, Table)> {
    let (first, mut table) = (study.optimizer.first()?, Table::default());
    let mean = |sum: i128| format!("{:.1}", sum as f64 / first.frames.max(1) as f64);
    table.row(["--optimize", "calls", "saved", "draws", "saved"]);
    table.row(["off".into(), mean(first.calls.into()), "".into(), mean(first.draws.into())]);
    for each in &study.optimizer {
        let pairs = [(each.calls, each.driver_calls), (each.draws, each.driver_draws)];
        let figures =
            pairs.map(|(asked, sent)| [mean(sent.into()), mean(i128::from(asked) - i128::from(sent))]);
        table.row([each.optimize.to_string()].into_iter().chain(figures.into_iter().flatten()));
    }
    let frames = format!("{}..{}", study.first_frame, study.first_frame.saturating_add(first.frames));
    Some((format!("With no code change, the driver would get (a mean of frames {frames})"), table))
}

pub fn scopes(study: &Study) -> Option<Table> {
    let (report, mut table) = (&study.report, Table::default());
    table.row(["Scope, a frame", "own draws", "total", "own calls", "total", "own ms", "total"]);
    for scope in &report.scopes {
        let counts = [scope.own.draws, scope.total.draws, scope.own.calls, scope.total.calls]
            .map(|sum| report.mean(sum));
        let times = [scope.own, scope.total]
            .map(|counts| figure(counts.cpu_ms.map(|sum| sum / report.frames.max(1) as f64), 3));
        table.row(["  ".repeat(scope.depth as usize) + &scope.name].into_iter().chain(counts).chain(times));
    }
    (!report.scopes.is_empty()).then_some(table)
}

pub fn all(study: &Study) -> String {
    let parts = [
        Some(format!("{}\n{}", heading(study), overview(study))),
        Some(study.report.to_string()),
        scopes(study).map(|table| table.to_string()),
        predictions(study).map(|(heading, table)| format!("{heading}:\n{table}")),
        study.optimizer_note.clone(),
        (!study.has_call_sites && !study.report.findings.is_empty()).then(|| CALL_SITES_HINT.into()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
