//! The panel's figures.

use egui::{Grid, RichText, Ui};

use super::comparison::Side;
use super::distribution::{Distribution, change};
use super::plots::color;
use crate::stats::{Counter, FrameDetail, FrameStats};

const NOTHING: &str = "–";

/// Spreads the columns over the width that there is.
fn grid(ui: &mut Ui, name: &str, columns: usize, rows: impl FnOnce(&mut Ui)) {
    let width = (ui.available_width() / columns as f32 - 4.0).max(30.0);
    Grid::new(name)
        .num_columns(columns)
        .min_col_width(width)
        .min_row_height(0.0)
        .spacing([4.0, 2.0])
        .show(ui, rows);
}

/// Three significant figures, or whole numbers from 100.
fn figure(value: Option<f64>) -> String {
    value.map_or(NOTHING.into(), |value| {
        format!("{value:.*}", (2.0 - value.log10().floor()).clamp(0.0, 4.0) as usize)
    })
}

/// Percentiles of a time on each side, and the change. For frame time, the last column is a rate.
pub fn times(ui: &mut Ui, name: &str, sides: [Option<&Distribution>; 2], with_rate: bool) {
    let figures = sides.map(|side| {
        let at = |percent| side?.percentile(percent);
        let worst = side.and_then(Distribution::worst_percent);
        [at(50.0), at(95.0), at(99.0), if with_rate { worst.map(|time| 1000.0 / time) } else { worst }]
    });
    grid(ui, name, 5, |ui| {
        ui.strong(name);
        for heading in ["p50", "p95", "p99", if with_rate { "1% low" } else { "worst 1%" }] {
            ui.label(heading);
        }
        ui.end_row();
        for (side, figures) in Side::BOTH.into_iter().zip(figures) {
            ui.colored_label(color(side), format!("{side:?}"));
            for (column, value) in figures.into_iter().enumerate() {
                let unit = if with_rate && column == 3 { "fps" } else { "ms" };
                ui.colored_label(
                    color(side),
                    value.map_or(NOTHING.into(), |_| format!("{} {unit}", figure(value))),
                );
            }
            ui.end_row();
        }
        ui.label("Change");
        for (before, after) in figures[0].into_iter().zip(figures[1]) {
            ui.strong(
                change(before, after)
                    .map_or(NOTHING.into(), |percent| format!("{:+}%", percent.round() as i64)),
            );
        }
        ui.end_row();
    });
}

fn asked_and_sent<'a>(ui: &mut Ui, name: &str, rows: impl IntoIterator<Item = (&'a str, u64, u64)>) {
    grid(ui, name, 3, |ui| {
        for heading in [name, "Asked", "Sent"] {
            ui.strong(heading);
        }
        ui.end_row();
        for (name, asked, sent) in rows {
            ui.add(egui::Label::new(name).truncate());
            ui.label(asked.to_string());
            ui.label(if sent < asked {
                RichText::new(sent.to_string()).color(color(Side::After))
            } else {
                sent.to_string().into()
            });
            ui.end_row();
        }
    });
}

const MAIN_COUNTERS: &[Counter] = &[
    ("Draws", |counts| counts.draws),
    ("Calls", |counts| counts.calls),
    ("Texture binds", |counts| counts.texture_binds),
    ("Uniform uploads", |counts| counts.uniform_uploads),
    ("State changes", |counts| counts.state_changes),
    ("Redundant calls", |counts| counts.redundant_calls),
];

const MORE_COUNTERS: &[Counter] = &[
    ("Primitives", |counts| counts.primitives),
    ("Buffer binds", |counts| counts.buffer_binds),
    ("Program binds", |counts| counts.program_binds),
    ("Other binds", |counts| counts.other_binds),
    ("Uploads", |counts| counts.uploads),
    ("Upload bytes", |counts| counts.upload_bytes),
    ("Syncs", |counts| counts.syncs),
    ("Queries", |counts| counts.queries),
];

fn counters(ui: &mut Ui, name: &str, counters: &[Counter], frame: &FrameStats) {
    asked_and_sent(
        ui,
        name,
        counters.iter().map(|(name, count)| (*name, count(&frame.asked), count(&frame.sent))),
    );
}

pub fn main_counts(ui: &mut Ui, frame: &FrameStats) {
    counters(ui, "Last frame", MAIN_COUNTERS, frame);
}

pub fn details(ui: &mut Ui, frame: &FrameStats, detail: &FrameDetail) {
    counters(ui, "Other counts", MORE_COUNTERS, frame);
    let mut functions: Vec<_> =
        detail.functions.iter().map(|(name, count)| (&**name, count.asked, count.sent)).collect();
    functions.sort_by_key(|&(_, asked, sent)| std::cmp::Reverse(asked.max(sent)));
    asked_and_sent(ui, "Function", functions);
    if !detail.causes.is_empty() {
        ui.strong("Draws that were not merged");
        let mut causes: Vec<_> = detail.causes.iter().collect();
        causes.sort_by_key(|&(_, draws)| std::cmp::Reverse(draws));
        for (cause, draws) in causes {
            ui.label(format!("{draws}: {cause}"));
        }
    }
}
