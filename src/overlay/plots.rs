//! The histograms and the timeline.

use egui::{Color32, Stroke, Ui};
use egui_plot::{Bar, BarChart, GridInput, GridMark, Plot};

use super::comparison::{Comparison, Side};
use super::distribution::Distribution;

const BINS: usize = 40;

/// Orange and blue stay apart for colour-blind eyes, on dark and light themes.
pub fn color(side: Side) -> Color32 {
    match side {
        Side::Before => Color32::from_rgb(235, 140, 40),
        Side::After => Color32::from_rgb(60, 160, 240),
    }
}

/// A plot that leaves dragging and scrolling to the panel around it.
fn still_plot(name: &str, height: f32) -> Plot<'static> {
    Plot::new(("plot", name))
        .height(height)
        .allow_zoom(false)
        .allow_drag(false)
        .allow_scroll(false)
        .allow_boxed_zoom(false)
        .allow_axis_zoom_drag(false)
        .sense(egui::Sense::hover())
        .show_x(false)
        .show_y(false)
        .include_y(0.0)
}

/// Up to five marks, at round steps. egui's own steps of ten often leave one.
fn round_steps(input: GridInput) -> Vec<GridMark> {
    let (low, high) = input.bounds;
    let least = (high - low) / 4.2;
    let power = 10_f64.powf(least.log10().floor());
    let step_size = [1.0, 2.0, 2.5, 5.0]
        .map(|factor| factor * power)
        .into_iter()
        .find(|&step| step >= least)
        .unwrap_or(10.0 * power);
    let values = (0..5).map(|mark| ((low / step_size).ceil() + f64::from(mark)) * step_size);
    values.filter(|&value| value <= high).map(|value| GridMark { value, step_size }).collect()
}

/// Each side's share of frames by time. The rarest times at either end go into the outer bins.
pub fn histograms(ui: &mut Ui, name: &str, sides: [Option<&Distribution>; 2]) {
    let ends = |percent| sides.iter().flatten().filter_map(move |side| side.percentile(percent));
    let low = ends(0.5).reduce(f64::min).unwrap_or(0.0) * 0.9;
    let high = (ends(98.0).reduce(f64::max).unwrap_or(20.0) * 1.05).max(low + 1e-3);
    let width = (high - low) / BINS as f64;
    let plot = still_plot(name, 76.0)
        .x_grid_spacer(round_steps)
        .show_axes([true, false])
        .show_grid([true, false])
        .include_x(low)
        .include_x(high);
    plot.x_axis_formatter(|mark, _| format!("{} ms", (mark.value * 1e4).round() / 1e4)).show(ui, |plot| {
        for (side, distribution) in Side::BOTH.into_iter().zip(sides) {
            let Some(distribution) = distribution else { continue };
            let mut shares = [0.0; BINS];
            for (time, count) in distribution.counts() {
                shares[(((time - low) / width) as usize).min(BINS - 1)] +=
                    count as f64 / distribution.samples() as f64;
            }
            let bar = |(bin, share): (usize, f64)| {
                Bar::new(low + (bin as f64 + 0.5) * width, share)
                    .width(width)
                    .fill(color(side).gamma_multiply(0.65))
                    .stroke(Stroke::NONE)
            };
            let bars = shares.into_iter().enumerate().filter(|&(_, share)| share > 0.0).map(bar);
            plot.bar_chart(BarChart::new(format!("{side:?}"), bars.collect()).allow_hover(false));
        }
    });
}

/// The latest frames' times, coloured by side.
pub fn timeline(ui: &mut Ui, comparison: &Comparison) {
    let bars = comparison.timeline.iter().map(|frame| {
        let fill = comparison.side_of(frame).map_or(Color32::GRAY, color);
        Bar::new(frame.frame as f64, frame.frame_ms).width(1.0).fill(fill).stroke(Stroke::NONE)
    });
    let plot = still_plot("timeline", 44.0)
        .show_axes([false, true])
        .show_grid([false, true])
        .grid_spacing(12.0..=40.0);
    plot.show(ui, |plot| plot.bar_chart(BarChart::new("frames", bars.collect()).allow_hover(false)));
}
