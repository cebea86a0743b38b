//! The picture, its overdraw and its depth, and the contents of an object.

use egui::{Color32, ColorImage, RichText, TextureHandle, TextureOptions, Ui, vec2};

use super::inspect::{Contents, ObjectId, Resource};
use crate::profile::Heat;
use crate::replay::screenshot::Picture;
use crate::stats::is_unprintable;

const HIGHLIGHT: [u8; 3] = [255, 0, 200];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum View {
    #[default]
    Color,
    Overdraw,
    Depth,
}

impl View {
    pub const ALL: [(Self, &str, egui::Key); 3] = [
        (Self::Color, "Picture (1)", egui::Key::Num1),
        (Self::Overdraw, "Overdraw (2)", egui::Key::Num2),
        (Self::Depth, "Depth (3)", egui::Key::Num3),
    ];
}

/// Tints the pixels that a draw has shaded, and outlines them.
pub fn highlighted(picture: &Picture, mask: &Heat) -> Picture {
    let mut picture = picture.clone();
    let [width, height] = mask.size.map(|side| side as usize);
    let is_shaded = |x: usize, y: usize| x < width && y < height && mask.layers[y * width + x] > 0;
    for (y, row) in picture.pixels.chunks_mut(picture.size[0] as usize).enumerate() {
        for (x, pixel) in row.iter_mut().enumerate().filter(|&(x, _)| is_shaded(x, y)) {
            let around = [(x.wrapping_sub(2), y), (x + 2, y), (x, y.wrapping_sub(2)), (x, y + 2)];
            let eighths = if around.into_iter().all(|(x, y)| is_shaded(x, y)) { 2 } else { 8 };
            for (channel, tint) in pixel.iter_mut().zip(HIGHLIGHT) {
                *channel = ((u16::from(*channel) * (8 - eighths) + u16::from(tint) * eighths) / 8) as u8;
            }
        }
    }
    picture
}

/// Gives none for a picture that is larger than this driver's textures.
pub fn load(ui: &Ui, picture: &Picture) -> Option<TextureHandle> {
    let (most, size) = (ui.input(|input| input.max_texture_side), picture.size.map(|side| side as usize));
    let image = || ColorImage::from_rgb(size, &picture.top_first_rgb());
    size.iter()
        .all(|&side| side <= most)
        .then(|| ui.ctx().load_texture("picture", image(), TextureOptions::LINEAR))
}

/// Shows a texture's transparent parts as a chequerboard.
pub fn over_chequers(picture: &Picture) -> Picture {
    let (mut picture, width) = (picture.clone(), picture.size[0] as usize);
    let square = (width / 24).max(1);
    for (at, pixel) in picture.pixels.iter_mut().enumerate() {
        let back = if (at % width / square + at / width / square).is_multiple_of(2) { 110 } else { 150 };
        let alpha = u16::from(pixel[3]);
        *pixel = pixel.map(|channel| ((u16::from(channel) * alpha + back * (255 - alpha)) / 255) as u8);
    }
    picture
}

pub fn heat_scale(ui: &mut Ui) {
    ui.horizontal_wrapped(|ui| {
        ui.label("Layers, from:");
        for (layers, [red, green, blue]) in Heat::SCALE {
            let text = if u16::from(red) + u16::from(green) > 250 { Color32::BLACK } else { Color32::WHITE };
            ui.label(
                RichText::new(format!(" {layers} "))
                    .color(text)
                    .background_color(Color32::from_rgb(red, green, blue)),
            );
        }
    });
}

/// A button for each object. Clicking the one that is open closes it.
pub fn resources(ui: &mut Ui, resources: &[Resource], inspected: &mut Option<ObjectId>) {
    ui.horizontal_wrapped(|ui| {
        for resource in resources {
            let is_open = *inspected == Some(resource.id);
            if ui.add(egui::Button::new(&resource.title).selected(is_open)).clicked() {
                *inspected = Some(resource.id).filter(|_| !is_open);
            }
        }
    });
}

/// `preview` is the picture of a texture's contents.
pub fn contents(ui: &mut Ui, resource: &Resource, contents: &Contents, preview: Option<&TextureHandle>) {
    ui.strong(&resource.title);
    if !resource.about.is_empty() {
        ui.label(&resource.about);
    }
    match (contents, preview) {
        (Contents::Texture(_), Some(preview)) => {
            ui.add(
                egui::Image::new(preview)
                    .fit_to_exact_size(vec2(ui.available_width(), ui.available_height().max(120.0))),
            );
        }
        (Contents::Shaders(stages), _) => {
            for (stage, source) in stages {
                let source = source.replace(|each| is_unprintable(each) && !matches!(each, '\n' | '\t'), "");
                let code = RichText::new(source.trim()).monospace().size(11.0);
                egui::CollapsingHeader::new(*stage)
                    .default_open(true)
                    .show(ui, |ui| ui.add(egui::Label::new(code).wrap()));
            }
        }
        _ => {}
    }
}
