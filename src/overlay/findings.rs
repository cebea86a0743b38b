//! The panel's list of what is wasteful.

use std::time::{Duration, Instant};

use egui::{RichText, Ui};

use crate::intercept::Profiler;

/// The least that shows objects piling up.
const FRAMES: u32 = 4;
const PAUSE: (Duration, u64) = (Duration::from_secs(1), 60);

#[derive(Default)]
pub struct Findings {
    /// When it last asked for an analysis, and in which frame.
    asked: Option<(Instant, u64)>,
}

impl Findings {
    /// Only while it is shown are frames analysed, a few at a time.
    pub fn ui(&mut self, ui: &mut Ui, profiler: &Profiler, frame: u64) {
        if self.asked.is_none_or(|(time, then)| time.elapsed() >= PAUSE.0 && frame >= then + PAUSE.1) {
            self.asked = Some((Instant::now(), frame));
            profiler.analyze(FRAMES);
        }
        let Some(report) = profiler.report() else { return drop(ui.label("Analysing…")) };
        let small = |text: String| RichText::new(text).size(11.0);
        if report.findings.iter().all(|finding| finding.minor) {
            ui.label(crate::analysis::Report::ALL_MINOR);
        }
        for (rank, finding) in report.findings.iter().enumerate() {
            let title =
                egui::CollapsingHeader::new(&finding.title).id_salt(finding.kind).default_open(rank == 0);
            title.show(ui, |ui| {
                ui.strong(report.figures(finding));
                ui.label(&finding.advice);
                for culprit in finding.culprits.iter().take(6) {
                    ui.label(format!("{}  {}", report.measure_of(finding, culprit), culprit.what));
                    if let Some(site) = culprit.sites.first() {
                        ui.label(small(site.to_string()).weak());
                    }
                }
            });
        }
        if let Some(advice) = report.debug_info_advice() {
            ui.label(small(advice));
        }
        for scope in report.scopes.iter().take(40) {
            let [own, total] = [scope.own.draws, scope.total.draws].map(|sum| report.mean(sum));
            let time = scope.total.cpu_ms.unwrap_or(0.0) / report.frames as f64;
            ui.label(format!(
                "{}{}: {total} draws ({own} own), {time:.2} ms on the CPU",
                "    ".repeat(scope.depth as usize),
                scope.name
            ));
        }
    }
}
