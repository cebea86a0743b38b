//! The panel: toggles, histograms, counts and export.

use std::path::PathBuf;

use egui::{Key, RichText, Ui};

use super::comparison::{Comparison, Samples, Setup, Side, WARM_UP_FRAMES};
use super::distribution::Distribution;
use super::export::Export;
use super::findings::Findings;
use super::{plots, tables};
use crate::export::CsvFile;
use crate::intercept::Profiler;
use crate::stats::{Experiment, Optimize};

/// Three lines of the verdict and two of its advice.
const VERDICT_HEIGHT: f32 = 76.0;

/// The before-and-after view of one [`Profiler`], for a program that has egui.
///
/// While no text field has the focus it takes the keys C (cache), B (batch), T (textures),
/// S (switch sides), A (alternate),
/// R (reset) and E (export). It is drawn as part of the program's UI, so those draws are counted with the rest.
///
/// ```
/// # let profiler = glowscope::Profiler::new();
/// let mut panel = glowscope::Panel::new(&profiler);
/// // In every frame's UI:
/// # egui::__run_test_ui(|ui| {
/// egui::Window::new("glowscope").show(ui.ctx(), |ui| panel.ui(ui));
/// # });
/// ```
pub struct Panel {
    pub(crate) comparison: Comparison,
    labels: Vec<String>,
    findings: Findings,
    csv: Export<CsvFile>,
    #[cfg(feature = "trace")]
    trace: Export<crate::trace::Recording>,
    /// A panel that mirrors another process has no calls to record.
    #[cfg_attr(not(feature = "trace"), allow(dead_code))]
    pub(crate) can_record: bool,
    /// Where exported files go. The default is the working directory.
    pub export_directory: PathBuf,
    /// Whether the keys work. The default is `true`.
    pub keys: bool,
    /// Set this to `false` if the program knows that vsync is off, so that the panel never suspects it.
    pub vsync_possible: bool,
}

/// A switch for each experiment, of which one can be on.
fn experiments(ui: &mut Ui, chosen: &mut Option<Experiment>) {
    ui.collapsing("Experiments: what would help", |ui| {
        ui.label(
            RichText::new("Each leaves some work out, to show what it costs. They change the picture.")
                .size(11.0),
        );
        ui.horizontal_wrapped(|ui| {
            for &experiment in Experiment::ALL {
                let mut is_on = *chosen == Some(experiment);
                let switch = ui.checkbox(&mut is_on, experiment.to_string());
                if switch.on_hover_text(format!("A gain is the cost of {}", experiment.tests())).changed() {
                    *chosen = Some(experiment).filter(|_| is_on);
                }
            }
        });
    });
    if let Some(experiment) = chosen {
        ui.colored_label(
            ui.visuals().warn_fg_color,
            format!("The picture is wrong on purpose: {experiment}."),
        );
    }
}

impl Panel {
    #[cfg(feature = "overlay")]
    pub(super) const KEYS: [Key; 7] = [Key::C, Key::B, Key::T, Key::A, Key::S, Key::R, Key::E];

    /// Starts by comparing no optimisation with caching and batching. It switches nothing until asked to.
    pub fn new(profiler: &Profiler) -> Self {
        Self {
            comparison: Comparison::new(profiler),
            labels: Vec::new(),
            findings: Findings::default(),
            csv: Export::Idle,
            #[cfg(feature = "trace")]
            trace: Export::Idle,
            can_record: true,
            export_directory: PathBuf::new(),
            keys: true,
            vsync_possible: true,
        }
    }

    /// Offers the program's own ways of drawing, so that any two can be compared. The panel picks one with
    /// [`Profiler::set_label`], and the program draws whichever [`Profiler::label`] gives.
    pub fn offer_labels(&mut self, labels: impl IntoIterator<Item = String>) {
        self.labels = labels.into_iter().collect();
        self.comparison.compares_labels = !self.labels.is_empty();
    }

    /// Drops every sample. Call it when the work changes in a way that no label tells, such as a resize.
    pub fn reset(&mut self) {
        self.comparison.reset();
    }

    /// Shows the panel. It fits a width of 300 points, and asks for a repaint so that frames keep coming.
    pub fn ui(&mut self, ui: &mut Ui) {
        self.comparison.update();
        self.read_keys(ui.ctx());
        self.controls(ui);
        self.results(ui);
        ui.ctx().request_repaint();
    }

    pub(super) fn read_keys(&mut self, context: &egui::Context) {
        if !self.keys || context.egui_wants_keyboard_input() {
            return;
        }
        let pressed = |key| context.input(|input| input.modifiers.is_none() && input.key_pressed(key));
        let mut live = self.comparison.live();
        live.optimize.cache ^= pressed(Key::C);
        live.optimize.batch ^= pressed(Key::B);
        live.optimize.textures ^= pressed(Key::T);
        self.choose(live);
        self.comparison.alternating ^= pressed(Key::A);
        let actions = [
            (Key::S, Self::switch_sides as fn(&mut Self)),
            (Key::R, Self::reset),
            (Key::E, Self::toggle_export),
        ];
        for (_, action) in actions.into_iter().filter(|&(key, _)| pressed(key)) {
            action(self);
        }
    }

    /// A choice that the user makes ends the alternating, which would soon undo it.
    fn choose(&mut self, mut setup: Setup) {
        // Textures need batching, so they go when it does.
        setup.optimize.textures &= setup.optimize.batch || !self.comparison.live().optimize.batch;
        // Choosing a tier takes over from the automatic choice.
        setup.optimize.auto &= setup.optimize == Optimize::AUTO || !self.comparison.live().optimize.auto;
        setup.optimize = setup.optimize.as_chosen_by_user();
        if setup != self.comparison.live() {
            self.comparison.alternating = false;
            self.comparison.switch_to(setup);
        }
    }

    fn switch_sides(&mut self) {
        self.comparison.alternating = false;
        self.comparison.switch_sides();
    }

    pub(super) fn controls(&mut self, ui: &mut Ui) {
        // The controls must not move when the sentence gains or loses a line.
        ui.vertical(|ui| {
            ui.set_min_height(VERDICT_HEIGHT);
            if let Some(verdict) = self.comparison.profiler().verdict() {
                ui.strong(verdict.to_string());
                ui.label(RichText::new(verdict.advice()).size(11.0));
            }
        });
        ui.separator();
        let mut live = self.comparison.live();
        ui.horizontal_wrapped(|ui| {
            ui.checkbox(&mut live.optimize.cache, "Cache (C)")
                .on_hover_text("Drop calls that repeat the current value");
            ui.checkbox(&mut live.optimize.batch, "Batch (B)")
                .on_hover_text("Merge draws that differ only in vertices and uniforms");
            ui.checkbox(&mut live.optimize.textures, "Textures (T)")
                .on_hover_text("Also merge draws that differ in a texture");
            ui.checkbox(&mut live.optimize.auto, "Auto").on_hover_text("Try each, and keep the fastest");
            ui.checkbox(&mut self.comparison.alternating, "Alternate (A)")
                .on_hover_text("Take turns, so that drift cancels");
        });
        if live.optimize.auto {
            let choice = self.comparison.profiler().last_frame_detail().choice;
            ui.label(choice.map_or("auto is trying each setting".into(), |choice| choice.to_string()));
        }
        experiments(ui, &mut live.experiment);
        if !self.labels.is_empty() {
            egui::ComboBox::from_label("Renderer").selected_text(&*live.label).height(400.0).show_ui(
                ui,
                |ui| {
                    for label in &self.labels {
                        ui.selectable_value(&mut live.label, label.as_str().into(), label);
                    }
                },
            );
        }
        self.choose(live);
        ui.horizontal_wrapped(|ui| {
            if ui.button("Switch (S)").on_hover_text("Run the other side").clicked() {
                self.switch_sides();
            }
            if ui
                .button("Use as before")
                .on_hover_text("Compare other settings with those that are running")
                .clicked()
            {
                self.comparison.pin_live();
            }
            if ui.button("Reset (R)").clicked() {
                self.reset();
            }
            if ui.button(if self.csv.is_writing() { "Stop CSV (E)" } else { "Export CSV (E)" }).clicked() {
                self.toggle_export();
            }
            #[cfg(feature = "trace")]
            if self.can_record
                && ui.button(if self.trace.is_writing() { "Stop trace" } else { "Record trace" }).clicked()
            {
                self.trace.toggle(self.comparison.profiler(), &self.export_directory);
            }
        });
        self.csv.show(ui);
        #[cfg(feature = "trace")]
        self.trace.show(ui);
    }

    fn toggle_export(&mut self) {
        self.csv.toggle(self.comparison.profiler(), &self.export_directory);
    }

    pub(super) fn results(&mut self, ui: &mut Ui) {
        let comparison = &self.comparison;
        let Some(last) = comparison.timeline.back() else {
            ui.label("No frame has ended yet. Call Profiler::end_frame before each swap.");
            return;
        };
        ui.separator();
        if last.asked.calls == 0 {
            ui.colored_label(
                ui.visuals().warn_fg_color,
                "The last frame made no GL calls through Profiler::wrap.",
            );
        }
        ui.collapsing("Findings: what is wasteful", |ui| {
            self.findings.ui(ui, comparison.profiler(), last.frame)
        });
        let samples = Side::BOTH.map(|side| comparison.samples(side));
        for (side, samples) in Side::BOTH.into_iter().zip(samples) {
            let frames = samples.map_or(0, |samples| samples.frame.samples());
            let running = if comparison.live() == *comparison.setup(side) { ", running" } else { "" };
            ui.colored_label(
                plots::color(side),
                format!("{side:?}: {} ({frames} frames{running})", comparison.setup(side)),
            );
        }
        if let Some(rate) = comparison.vsync_cap().filter(|_| self.vsync_possible) {
            let text =
                format!("Vsync caps the frame time at {rate} Hz. Compare submit time, or turn vsync off.");
            ui.colored_label(ui.visuals().warn_fg_color, text);
        }
        let of = |time: fn(&Samples) -> &Distribution| samples.map(|samples| samples.map(time));
        for (name, sides, with_rate) in
            [("Frame", of(|samples| &samples.frame), true), ("Submit", of(|samples| &samples.submit), false)]
        {
            tables::times(ui, name, sides, with_rate);
            plots::histograms(ui, name, sides);
        }
        let notes = format!(
            "1% low: the mean rate over the slowest 1% of frames. {WARM_UP_FRAMES} frames after a switch are left out."
        );
        ui.label(RichText::new(notes).size(11.0));
        plots::timeline(ui, comparison);
        tables::main_counts(ui, last);
        ui.collapsing("GPU time and more counts", |ui| {
            tables::times(ui, "GPU", of(|samples| &samples.gpu), false);
            tables::details(ui, last, &comparison.profiler().last_frame_detail());
        });
    }
}
