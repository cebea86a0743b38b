//! The viewer's layout, and what is selected.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use egui::{Key, RichText, Ui};

use super::calls::CallList;
use super::index::Index;
use super::timeline::{ORANGE, Timeline};
use super::worker::Worker;
use super::{picture, search, state};
use crate::replay::Outline;
use crate::replay::screenshot::Picture;
use crate::stats::figure;

pub struct Viewer {
    index: Index,
    outline: Arc<Outline>,
    timeline: Timeline,
    list: CallList,
    /// The position of a call, and of the draw before it.
    selected: u64,
    draw_before: Option<u64>,
    words: String,
    search: Worker<String, Vec<u64>>,
    state: Worker<(Option<u64>, u64), Vec<state::Item>>,
    picture: Worker<(u64, [u32; 2]), (Picture, bool)>,
    texture: Option<egui::TextureHandle>,
}

impl Viewer {
    pub fn open(path: &Path, frame: Option<u64>) -> Result<Self> {
        let (index, outline, shortcuts) = Index::read(path)?;
        let outline = Arc::new(outline);
        frame.map(|frame| outline.check_frames(path, &(frame..frame.saturating_add(1)))).transpose()?;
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
            texture: None,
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
        egui::Panel::right("draw").default_size(560.0).show(ui, |ui| {
            ui.take_available_width();
            self.picture(ui);
            ui.separator();
            egui::ScrollArea::vertical().auto_shrink(false).show(ui, |ui| self.state(ui));
        });
        egui::CentralPanel::default().show(ui, |ui| self.calls(ui));
        if self.search.is_busy || self.state.is_busy || self.picture.is_busy {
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
        chosen.or(clicked).into_iter().for_each(|position| self.select(position));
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
            starts.then(|| field.request_focus());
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

    fn picture(&mut self, ui: &mut Ui) {
        let size = self
            .index
            .frames
            .get(self.index.frame_at(self.selected))
            .map_or(self.outline.size, |frame| frame.size);
        if self.picture.ask((self.selected, size)) {
            let most = ui.input(|input| input.max_texture_side) as u32;
            let shown = self
                .picture
                .answer
                .iter()
                .flatten()
                .find(|(picture, _)| picture.size.iter().all(|&side| side <= most));
            self.texture = shown.map(|(picture, _)| {
                let image = egui::ColorImage::from_rgb(
                    picture.size.map(|side| side as usize),
                    &picture.top_first_rgb(),
                );
                ui.ctx().load_texture("picture", image, egui::TextureOptions::LINEAR)
            });
        }
        ui.strong(match &self.picture.answer {
            _ if self.picture.is_busy => format!("Replaying: {}%", self.picture.progress(self.selected)),
            Some(Ok((_, false))) => "The off-screen framebuffer after this call".into(),
            Some(Err(error)) => format!("No picture: {}", crate::stats::with_causes(error)),
            _ => "The picture after this call".into(),
        });
        if let Some(texture) = &self.texture {
            let image = egui::Image::new(texture)
                .fit_to_exact_size(egui::vec2(ui.available_width(), ui.available_height() * 0.45));
            ui.add(image.tint(egui::Color32::from_gray(if self.picture.is_busy { 110 } else { 255 })));
        }
    }

    fn state(&mut self, ui: &mut Ui) {
        let code = |text: &str| RichText::new(text).monospace().size(11.0);
        self.state.ask((self.draw_before, self.selected));
        ui.label(code(&self.index.row(self.selected).text));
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
        clicked.into_iter().for_each(|position| self.select(position));
    }
}
