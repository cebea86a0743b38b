//! The report as one page, with no scripts and nothing to fetch. Every value in it is escaped.

use maud::{Markup, html};

use super::{Study, text};
use crate::analysis::Report;
use crate::budget::percentile;
use crate::profile::page::{document, finding, table, verdict};

/// A plot has at most this many bars.
const MAX_BARS: usize = 300;
const BINS: usize = 40;

/// Each bar has its height and its tooltip. One above `top` is cut off there, in another colour.
fn plot(title: &str, bars: &[(f64, String)], top: f64, [top_label, left, right]: [String; 3]) -> Markup {
    html! {
        figure {
            figcaption { b { (title) } span { (top_label) } }
            svg viewBox={ "0 0 " (bars.len()) " 100" } preserveAspectRatio="none" role="img" aria-label=(title) {
                @for (at, (value, tooltip)) in bars.iter().enumerate() {
                    @let height = (value / top.max(1e-9)).min(1.0) * 100.0;
                    rect.over[*value > top] x=(at) y=(format!("{:.1}", 100.0 - height)) width="0.9" height=(format!("{height:.1}")) {
                        title { (tooltip) }
                    }
                }
            }
            figcaption { span { (left) } span { (right) } }
        }
    }
}

/// A first frame that loads would flatten all the others.
fn usual_top(values: &[f64]) -> f64 {
    let [high, most] = [90.0, 100.0].map(|percent| percentile(&mut values.to_vec(), percent).unwrap_or(0.0));
    if high > 0.0 { most.min(high * 2.0) } else { most }
}

fn timeline(title: &str, frames: &[u64], values: &[f64]) -> Markup {
    let pairs: Vec<_> = frames.iter().zip(values).collect();
    let worst = pairs
        .chunks(pairs.len().div_ceil(MAX_BARS))
        .filter_map(|group| group.iter().max_by(|a, b| a.1.total_cmp(b.1)));
    let bars: Vec<_> = worst.map(|(frame, value)| (**value, format!("frame {frame}: {value:.2}"))).collect();
    let top = usual_top(&bars.iter().map(|bar| bar.0).collect::<Vec<_>>());
    let [left, right] = [frames[0], frames[frames.len() - 1]].map(|frame| format!("frame {frame}"));
    plot(title, &bars, top, [format!("top: {}", (top * 100.0).round() / 100.0), left, right])
}

fn histogram(title: &str, times: &[f64]) -> Markup {
    let (high, mut counts) = (usual_top(times).max(1e-6), [0_u32; BINS]);
    for time in times {
        counts[((time / high * BINS as f64) as usize).min(BINS - 1)] += 1;
    }
    let bar = |(bin, count): (usize, u32)| {
        (count.into(), format!("{count} frames from {:.2} ms", bin as f64 * high / BINS as f64))
    };
    let top = counts.into_iter().max().unwrap_or(0);
    let bars: Vec<_> = counts.into_iter().enumerate().map(bar).collect();
    plot(
        title,
        &bars,
        top.into(),
        [format!("top: {top} frames"), "0 ms".into(), format!("{high:.2} ms or more")],
    )
}

pub fn page(study: &Study) -> String {
    let (report, frames) = (&study.report, &study.table.frames);
    let column = |name| study.table.column(name).unwrap_or_default();
    let page = html! {
        @if let Some(known) = &study.report.verdict { (verdict(known)) }
        p.quiet { (text::heading(study)) }
        @if let Some(caveats) = text::caveats(study) { p.quiet { (caveats) } }
        @if !frames.is_empty() {
            div.grid {
                (timeline("Frame time, ms", frames, column("frame_ms")))
                (histogram("Frames by time", column("frame_ms")))
                (timeline("Draws", frames, column("draws")))
                (table(&text::overview(study)))
            }
        }
        h2 { "Findings, the largest saving first" }
        @if report.findings.iter().all(|each| each.minor) { p { (Report::ALL_MINOR) } }
        @for each in &report.findings { (finding(report, each)) }
        @if let Some(advice) = report.debug_info_advice() { p.quiet { (advice) } }
        @if !study.has_call_sites { p.quiet { (text::CALL_SITES_HINT) } }
        @if let Some(scopes) = text::scopes(study) { h2 { "Scopes" } (table(&scopes)) p.quiet { (text::SCOPES_NOTE) } }
        @if let Some((heading, predictions)) = text::predictions(study) { h2 { (heading) } (table(&predictions)) }
        @if let Some(causes) = text::unmerged(study) { pre { (causes) } }
        @if let Some(note) = &study.optimizer_note { p.quiet { (note) } }
    };
    document("report", &study.trace, page)
}
