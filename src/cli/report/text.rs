//! The report's words and tables, which the terminal and the page share.

use super::Study;
use crate::budget::percentile;
use crate::stats::{Milliseconds, Table, figure, printable};

pub const CALL_SITES_HINT: &str =
    "For source lines, record with --call-sites, or after Profiler::set_call_sites(true).";

pub const SCOPES_NOTE: &str =
    "CPU time includes waiting for earlier drawing. The time to draw is from a replay.";

pub fn heading(study: &Study) -> String {
    let device = study
        .device
        .as_ref()
        .map_or(String::new(), |device| format!(" on {}, {}", device.renderer, device.version));
    let (first, frames) = (study.first_frame, study.report.frames);
    printable(&format!("{}: frames {first}..{}{device}", study.trace, first.saturating_add(frames)))
}

/// What the figures leave out, or take in that the program does not have.
pub fn caveats(study: &Study) -> Option<String> {
    let mut sentences = Vec::new();
    if study.loading_frames > 0 {
        let frames = if study.loading_frames == 1 {
            "frame is".into()
        } else {
            format!("{} frames are", study.loading_frames)
        };
        sentences.push(format!("The first {frames} left out as loading; --frames .. takes all."));
    }
    match study.recording_ms.zip(study.report.verdict) {
        Some((time, verdict)) if time > 0.03 * verdict.frame_ms => {
            sentences.push(format!("Recording added {} to frame_ms, which the verdict leaves out.", Milliseconds(time)))
        }
        None if study.report.verdict.is_some() => sentences.push(
            "An older glowscope recorded this, so its times include recording, and the verdict is a replay's without the program's own work.".into(),
        ),
        None if !study.table.frames.is_empty() => sentences.push("These times include recording.".into()),
        _ => {}
    }
    (!sentences.is_empty()).then(|| sentences.join("\n"))
}

pub fn overview(study: &Study) -> Table {
    let mut table = Table::default();
    table.row(["A frame", "p50", "p95", "max", "in frame"]);
    for name in ["frame_ms", "program_ms", "gl_ms", "swap_ms", "gpu_ms", "draws", "calls"] {
        let Ok(values) = study.table.column(name) else { continue };
        let known = || study.table.frames.iter().zip(values).filter(|(_, value)| !value.is_nan());
        let Some((worst, _)) = known().rev().max_by(|a, b| a.1.total_cmp(b.1)) else { continue };
        let (mut values, decimals): (Vec<f64>, _) =
            (known().map(|(_, &value)| value).collect(), if name.ends_with("_ms") { 2 } else { 0 });
        let figures = [50.0, 95.0, 100.0].map(|percent| figure(percentile(&mut values, percent), decimals));
        table.row([name.to_owned()].into_iter().chain(figures).chain([worst.to_string()]));
    }
    table
}

/// What the last setting leaves unmerged, and why.
pub fn unmerged(study: &Study) -> Option<String> {
    let last = study.optimizer.last().filter(|last| !last.unmerged.is_empty())?;
    Some(format!("With {}, {}", last.optimize, last.unmerged))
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
    let headings =
        ["Scope, a frame", "own draws", "total", "own calls", "total", "own CPU ms", "total", "ms to draw"];
    table.row(&headings[..headings.len() - usize::from(study.profile.is_none())]);
    let mut path = Vec::new();
    for scope in &report.scopes {
        path.truncate(scope.depth as usize);
        path.push(scope.name.clone());
        let counts = [scope.own.draws, scope.total.draws, scope.own.calls, scope.total.calls]
            .map(|sum| report.mean(sum));
        let times = [scope.own, scope.total]
            .map(|counts| figure(counts.cpu_ms.map(|sum| sum / report.frames.max(1) as f64), 3));
        let drawn = study.profile.as_ref().map(|profile| {
            profile
                .groups
                .iter()
                .find(|group| group.path == path)
                .map_or("-".into(), |group| group.cost.to_string())
        });
        table.row(
            ["  ".repeat(scope.depth as usize) + &scope.name]
                .into_iter()
                .chain(counts)
                .chain(times)
                .chain(drawn),
        );
    }
    (!report.scopes.is_empty()).then_some(table)
}

pub fn all(study: &Study) -> String {
    let overview = [
        Some(heading(study)),
        (!study.table.frames.is_empty()).then(|| overview(study).to_string()),
        caveats(study),
    ];
    let parts = [
        study.report.verdict.map(|verdict| format!("{verdict}\n{}", verdict.advice())),
        Some(overview.into_iter().flatten().collect::<Vec<_>>().join("\n")),
        Some(study.report.findings_text()),
        scopes(study).map(|table| format!("{table}\n{SCOPES_NOTE}")),
        predictions(study).map(|(heading, table)| format!("{heading}:\n{table}")),
        unmerged(study),
        study.optimizer_note.clone(),
        (!study.has_call_sites && !study.report.findings.is_empty()).then(|| CALL_SITES_HINT.into()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
