//! The parts that the pages of `profile` and `report` share. A page has no scripts and fetches nothing, and every
//! value in it is escaped.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::analysis::{Finding, Report};
use crate::stats::{Bound, Milliseconds, Table, Verdict};

pub fn document(command: &str, trace: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                title { (trace) " - glowscope " (command) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { h1 { "glowscope " (command) } (body) }
        }
    };
    page.into_string()
}

pub fn table(table: &Table) -> Markup {
    html! {
        div.scroll {
            table.remarks[table.has_remarks()] {
                @for (at, row) in table.rows().iter().enumerate() {
                    tr { @for cell in row { @if at == 0 { th { (cell) } } @else { td { (cell) } } } }
                }
            }
        }
    }
}

/// The sentence, over a bar of the frame's parts.
pub fn verdict(verdict: &Verdict) -> Markup {
    let parts = [
        (Bound::Program, "Program", verdict.program_ms),
        (Bound::Driver, "Driver", verdict.driver_ms),
        (Bound::Gpu, "GPU", verdict.gpu_ms),
        (Bound::Vsync, "Vsync", verdict.vsync_ms),
    ];
    let total: f64 = parts.iter().map(|part| part.2).sum();
    html! {
        p.verdict { (verdict) }
        div.parts {
            @for (part, name, time) in parts.into_iter().filter(|part| part.2 > 0.0) {
                @let text = format!("{name} {}", Milliseconds(time));
                div.limit[part == verdict.bound] style={ "width:" (format!("{:.1}", 100.0 * time / total)) "%" } title=(text) { (text) }
            }
        }
        p { (verdict.advice()) }
    }
}

pub fn finding(report: &Report, finding: &Finding) -> Markup {
    let share = finding.saves_ms / report.findings[0].saves_ms.max(1e-9) * 100.0;
    html! {
        details open[!finding.minor] {
            summary { b { (finding.title) } " " span { (report.figures(finding)) } }
            div.cost style={ "width:" (format!("{share:.1}")) "%" } title="Its saving beside the largest" {}
            p { (finding.advice) }
            table.culprits {
                @for culprit in &finding.culprits {
                    tr {
                        td { (report.measure_of(finding, culprit)) }
                        td {
                            (culprit.what)
                            @for site in &culprit.sites {
                                div.site title=[site.line().and_then(|line| line.file.as_ref())] {
                                    (site) @if culprit.sites.len() > 1 { (format!(" ({:.0}%)", site.share * 100.0)) }
                                }
                            }
                        }
                    }
                }
                @if finding.more_culprits > 0 { tr { td {} td { "and " (finding.more_culprits) " more" } } }
            }
        }
    }
}
