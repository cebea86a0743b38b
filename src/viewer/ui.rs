//! The viewer's layout, and what is selected.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use egui::{Key, RichText, Ui};

use super::calls::CallList;
use super::index::Index;
use super::inspect::{Contents, ObjectId};
use super::timeline::{ORANGE, Timeline};
use super::tree::TreeView;
use super::views::{self, View};
use super::worker::Worker;
use super::{measured, picture, search, state};
use crate::replay::Outline;
use crate::stats::{figure, with_causes};

pub struct Viewer {
    index: Index,
    outline: Arc<Outline>,
    timeline: Timeline,
    list: CallList,
    tree: TreeView,
    /// The position of a call, and of the draw before it.
    selected: u64,
    draw_before: Option<u64>,
    words: String,
    view: View,
    highlights: bool,
    inspected: Option<ObjectId>,
    search: Worker<String, Vec<u64>>,
    state: Worker<(Option<u64>, u64), Vec<state::Item>>,
    picture: Worker<picture::Question, picture::Answer>,
    measured: Worker<measured::Question, measured::Answer>,
    /// The layers that its answer has, once it has come.
    layers_are_for: Option<(u64, bool)>,
    /// What is shown of the picture, and of the inspected texture.
    texture: Option<egui::TextureHandle>,
    preview: Option<egui::TextureHandle>,
}

fn code(text: &str) -> RichText {
    RichText::new(text).monospace().size(11.0)
}

impl Viewer {
    pub fn open(path: &Path, frame: Option<u64>) -> Result<Self> {
        let (index, outline, shortcuts) = Index::read(path)?;
        let outline = Arc::new(outline);
        if let Some(frame) = frame {
            outline.check_frames(path, &(frame..frame.saturating_add(1)))?;
        }
        let frame = frame.map_or_else(
            || index.worst_frame(),
            |number| index.frames.partition_point(|frame| frame.number < number),
        );
        let mut viewer = Self {
            timeline: Timeline::new(&index),
            list: CallList::default(),
            selected: 0,
            draw_before: None,
            words: String::new(),
            search: search::start(path.into()),
            state: state::start(path.into(), outline.clone()),
            picture: picture::start(path.into(), outline.clone(), shortcuts),
            measured: measured::start(path.into(), outline.clone(), index.recorded.clone()),
            layers_are_for: None,
            tree: TreeView::default(),
            view: View::default(),
            highlights: true,
            inspected: None,
            texture: None,
            preview: None,
            outline,
            index,
        };
        viewer.select(viewer.index.end_of(frame));
        Ok(viewer)
    }

    fn select(&mut self, position: u64) {
        self.selected = position.min(self.index.calls - 1);
        self.draw_before = self.index.draw_before(self.selected);
    }

    pub fn ui(&mut self, ui: &mut Ui) {
        egui::Panel::top("frames").show(ui, |ui| self.frames(ui));
        self.ask(ui);
        egui::Panel::right("draw").default_size(560.0).show(ui, |ui| {
            ui.take_available_width();
            self.picture(ui);
            ui.separator();
            egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| self.draw(ui));
        });
        egui::Panel::top("tree").resizable(true).default_size(300.0).show(ui, |ui| {
            ui.take_available_height();
            self.passes(ui);
        });
        egui::CentralPanel::default().show(ui, |ui| self.calls(ui));
        if self.search.is_busy || self.state.is_busy || self.picture.is_busy || self.measured.is_busy {
            ui.ctx().request_repaint_after(Duration::from_millis(50));
        }
    }

    fn is_pressed(ui: &Ui, key: Key) -> bool {
        !ui.ctx().egui_wants_keyboard_input() && ui.input(|input| input.key_pressed(key))
    }

    fn frames(&mut self, ui: &mut Ui) {
        let (index, selected) = (&self.index, self.selected);
        let (frame, mut chosen) = (index.frame_at(selected), None);
        ui.horizontal_wrapped(|ui| {
            let mut button = |text: &str, key| ui.button(text).clicked() || Self::is_pressed(ui, key);
            // A frame with no calls has nothing to select.
            let has_calls = |&other: &usize| index.frame_at(index.end_of(other)) == other;
            chosen = [
                button("Worst frame (W)", Key::W).then(|| index.end_of(index.worst_frame())),
                button("< Frame", Key::ArrowLeft)
                    .then(|| (0..frame).rfind(has_calls))
                    .flatten()
                    .map(|frame| index.end_of(frame)),
                button("Frame >", Key::ArrowRight)
                    .then(|| (frame + 1..index.frames.len()).find(has_calls))
                    .flatten()
                    .map(|frame| index.end_of(frame)),
                button("< Draw (P)", Key::P).then_some(self.draw_before).flatten(),
                button("Draw (N) >", Key::N).then(|| index.draw_after(selected)).flatten(),
            ]
            .into_iter()
            .find_map(|position| position);
            let stat = |column, decimals| figure(index.stat(frame, column), decimals);
            ui.strong(index.frames.get(frame).map_or("After the last frame".into(), |found| {
                let counts = format!("{} draws, {} calls", stat("draws", 0), stat("calls", 0));
                format!(
                    "Frame {}: {} ms, {} to submit, {counts}",
                    found.number,
                    stat("frame_ms", 2),
                    stat("cpu_ms", 2)
                )
            }));
        });
        let clicked = self.timeline.ui(ui, index, frame).map(|frame| index.end_of(frame));
        ui.add_space(4.0);
        if let Some(position) = chosen.or(clicked) {
            self.select(position);
        }
    }

    fn calls(&mut self, ui: &mut Ui) {
        if self.search.ask(self.words.trim().to_owned()) {
            self.list.shown = None;
        }
        let found =
            self.search.answer.as_ref().filter(|_| !self.words.trim().is_empty() && !self.search.is_busy);
        ui.horizontal(|ui| {
            let starts = Self::is_pressed(ui, Key::Slash);
            let field = ui.add(
                egui::TextEdit::singleline(&mut self.words)
                    .hint_text("Search (/): functions, values, redundant"),
            );
            if starts {
                field.request_focus();
            }
            ui.label(match found {
                _ if self.search.is_busy => format!("Searching: {}%", self.search.progress(self.index.calls)),
                None => format!("{} calls", self.index.program_calls),
                Some(Ok(found)) => format!("{} found", found.len()),
                Some(Err(error)) => crate::stats::with_causes(error),
            });
        });
        let (only, selected) = (found.and_then(|found| found.as_deref().ok()), self.selected);
        let stepped = match only {
            None if Self::is_pressed(ui, Key::ArrowUp) => selected.checked_sub(1),
            None => Self::is_pressed(ui, Key::ArrowDown).then_some(selected + 1),
            Some(only) if Self::is_pressed(ui, Key::ArrowUp) => {
                only[..only.partition_point(|&at| at < selected)].last().copied()
            }
            Some(only) => only
                .get(only.partition_point(|&at| at <= selected))
                .copied()
                .filter(|_| Self::is_pressed(ui, Key::ArrowDown)),
        };
        if let Some(position) = self.list.ui(ui, &mut self.index, only, selected).or(stepped) {
            self.select(position);
            ui.ctx().request_repaint();
        }
    }

    /// Asks the workers about what is selected, and makes the textures for their answers.
    fn ask(&mut self, ui: &Ui) {
        let (frame, position) = (self.index.frames.get(self.index.frame_at(self.selected)), self.selected);
        let size = frame.map_or(self.outline.size, |frame| frame.size);
        let question = picture::Question {
            position,
            size,
            wants_depth: self.view == View::Depth,
            inspected: self.inspected,
        };
        self.state.ask((self.draw_before, position));
        let mut has_news = self.picture.ask(question);
        // A frame is timed only while nothing else is replaying, and then without a new question to interrupt it.
        if let Some(frame) =
            frame.map(|frame| frame.number).filter(|_| !self.picture.is_busy && !self.state.is_busy)
        {
            let is_measured = matches!(&self.measured.answer, Some(Ok(answer)) if answer.tree.frame == frame);
            let is_cumulative = self.view == View::Overdraw;
            let layers =
                Some((position, is_cumulative)).filter(|_| is_measured && (is_cumulative || self.highlights));
            if self.measured.ask(measured::Question { frame, layers }) {
                has_news = true;
                ui.ctx().request_repaint();
            }
            self.layers_are_for = layers.filter(|_| !self.measured.is_busy);
        }
        let Some(Ok(answer)) = self.picture.answer.as_ref().filter(|_| has_news) else { return };
        let is_current = self.layers_are_for == Some((position, self.view == View::Overdraw));
        let layers = self
            .measured
            .answer
            .iter()
            .flatten()
            .find_map(|answer| answer.layers.as_ref())
            .filter(|_| is_current);
        let shown = match (self.view, &answer.depth) {
            (View::Depth, Some(Ok(depth))) => Some(depth),
            (View::Color, _) => Some(&answer.picture),
            _ => None,
        };
        self.texture = match (shown, layers) {
            (Some(picture), Some(mask)) => views::load(ui, &views::highlighted(picture, mask)),
            (Some(picture), None) => views::load(ui, picture),
            (None, Some(heat)) if self.view == View::Overdraw => views::load(ui, &heat.picture()),
            (None, _) => None,
        };
        self.preview = match &answer.contents {
            Some((_, Ok(Contents::Texture(picture)))) => views::load(ui, &views::over_chequers(picture)),
            _ => None,
        };
    }

    fn passes(&mut self, ui: &mut Ui) {
        let frame = self.index.frames.get(self.index.frame_at(self.selected)).map(|frame| frame.number);
        match &self.measured.answer {
            _ if frame.is_none() => _ = ui.strong("These calls are in no frame"),
            Some(Ok(answer)) if Some(answer.tree.frame) == frame => {
                ui.strong(&answer.tree.verdict);
                if let Some(position) = self.tree.ui(ui, &answer.tree, self.selected) {
                    self.select(position);
                    ui.ctx().request_repaint();
                }
            }
            Some(Err(error)) if !self.measured.is_busy => {
                _ = ui.strong(format!("No times: {}", with_causes(error)))
            }
            _ => _ = ui.strong(format!("Measuring the frame: {}%", self.measured.progress(measured::STEPS))),
        }
    }

    fn picture(&mut self, ui: &mut Ui) {
        ui.horizontal(|ui| {
            let before = (self.view, self.highlights);
            for (view, name, key) in View::ALL {
                if ui.selectable_label(self.view == view, name).clicked() || Self::is_pressed(ui, key) {
                    self.view = view;
                }
            }
            ui.checkbox(&mut self.highlights, "Highlight the draw (H)");
            self.highlights ^= Self::is_pressed(ui, Key::H);
            if before != (self.view, self.highlights) {
                ui.ctx().request_repaint();
            }
        });
        let target = match &self.picture.answer {
            Some(Ok(answer)) if !answer.is_window => "the off-screen framebuffer",
            _ => "the window",
        };
        ui.strong(match (&self.picture.answer, self.view) {
            _ if self.picture.is_busy => format!("Replaying: {}%", self.picture.progress(self.selected)),
            (Some(Err(error) | Ok(picture::Answer { depth: Some(Err(error)), .. })), _) => {
                format!("No picture: {}", with_causes(error))
            }
            (_, View::Color) => format!("The picture in {target} after this call"),
            (_, View::Overdraw) => "The layers that the frame has drawn on the latest draw's target".into(),
            (_, View::Depth) => format!("The depth in {target} after this call, the nearest in white"),
        });
        if let Some(texture) = &self.texture {
            let image = egui::Image::new(texture)
                .fit_to_exact_size(egui::vec2(ui.available_width(), ui.available_height() * 0.48));
            ui.add(image.tint(egui::Color32::from_gray(if self.picture.is_busy { 110 } else { 255 })));
        }
        if self.view == View::Overdraw {
            views::heat_scale(ui);
        }
    }

    /// The selected call and the objects that are bound, then the inspected one or else the state.
    fn draw(&mut self, ui: &mut Ui) {
        ui.add(egui::Label::new(code(&self.index.row(self.selected).text)).wrap());
        if let Some(Ok(answer)) = &self.picture.answer {
            let before = self.inspected;
            views::resources(ui, &answer.resources, &mut self.inspected);
            if before != self.inspected {
                ui.ctx().request_repaint();
            }
            match &answer.contents {
                Some((at, Ok(contents))) => {
                    return views::contents(ui, &answer.resources[*at], contents, self.preview.as_ref());
                }
                Some((_, Err(error))) => _ = ui.label(format!("It cannot be shown: {}", with_causes(error))),
                None => {}
            }
        }
        self.state(ui);
    }

    fn state(&mut self, ui: &mut Ui) {
        let items = match &self.state.answer {
            Some(Ok(items)) if !self.state.is_busy => items,
            Some(Err(error)) if !self.state.is_busy => {
                return drop(ui.label(crate::stats::with_causes(error)));
            }
            _ => {
                return drop(
                    ui.label(format!("Following the state: {}%", self.state.progress(self.selected))),
                );
            }
        };
        let mut clicked = None;
        for (heading, changed) in [
            ("Changed since the previous draw", true),
            ("The rest of the state that the program has set", false),
        ] {
            ui.add_space(4.0);
            ui.strong(heading);
            for item in items.iter().filter(|item| item.is_changed == changed) {
                ui.label(if changed {
                    RichText::new(&item.name).color(ORANGE)
                } else {
                    RichText::new(&item.name)
                });
                let calls = [("now", Some(item.set_at)), ("was", item.was_set_at.filter(|_| changed))];
                for (word, position) in
                    calls.into_iter().filter_map(|(word, position)| Some((word, position?)))
                {
                    let label =
                        egui::Label::new(code(&format!("  {word} {}", self.index.row(position).text)));
                    clicked = clicked.or(ui
                        .add(if changed { label } else { label.truncate() }.sense(egui::Sense::CLICK))
                        .clicked()
                        .then_some(position));
                }
            }
        }
        if let Some(position) = clicked {
            self.select(position);
        }
    }
}
