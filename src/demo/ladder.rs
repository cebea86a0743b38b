//! The scene at each rung of the optimisation ladder. A rung is a set of options for the one sprite batch.

use clap::ValueEnum;
use glow::HasContext;

use super::Scene;
use super::art::Art;
use crate::sprites::{
    Atlas, Image, Options, Region, Sprite, SpriteBatch, SpriteError, StaticBatch, Submit, pixel_projection,
};

/// Each rung keeps what the ones before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Rung {
    /// Program, blend, texture, matrix and tint set for every sprite, then one draw
    Naive,
    /// The shared matrix set once a frame
    #[value(alias = "hoisted-uniforms")]
    Hoisted,
    /// What is set already is not set again
    BindCache,
    /// Sprites of one texture brought together
    StateSort,
    /// Every picture in one texture
    Atlas,
    /// Many sprites a draw
    Batched,
    /// Batched by instancing instead (ES 3.0 or GL 3.3)
    Instanced,
    /// Batched, with the background in a static batch
    Tuned,
}

impl Rung {
    pub fn name(self) -> String {
        self.to_possible_value().expect("no rung is hidden").get_name().to_owned()
    }

    fn options(self) -> Options {
        let submit = match self {
            Self::Naive => Submit::MatrixEach,
            Self::Batched | Self::Tuned => Submit::Batched,
            Self::Instanced => Submit::Instanced,
            _ => Submit::OffsetEach,
        };
        Options {
            submit,
            cache_binds: self >= Self::BindCache,
            sort: self >= Self::StateSort,
            ..Options::TUNED
        }
    }
}

/// The scene with all that is needed to draw it.
///
/// Whoever makes one vouches that its context is current whenever it is used.
pub struct Garden {
    scene: Scene,
    /// In the order of [`Art::ALL`]: a texture each, and then their places in an atlas.
    separate: Vec<Region>,
    packed: Vec<Region>,
    batches: Vec<(Rung, SpriteBatch)>,
    background: Option<StaticBatch>,
    sprites: Vec<Sprite>,
}

impl Garden {
    pub unsafe fn new(gl: &glow::Context, scene: Scene) -> Result<Self, SpriteError> {
        let pictures = Art::ALL.map(Art::paint).map(|canvas| (canvas.size, canvas.bytes()));
        let images =
            pictures.iter().map(|(size, bytes)| Image::new(*size, bytes)).collect::<Result<Vec<_>, _>>()?;
        // SAFETY: the caller vouches that the context is current.
        unsafe {
            let atlas = Atlas::new(gl, &images, Default::default())?;
            Ok(Self {
                scene,
                separate: images.iter().map(|image| image.upload(gl)).collect::<Result<_, _>>()?,
                packed: (0..images.len()).map(|index| atlas.region(index)).collect(),
                batches: Vec::new(),
                background: None,
                sprites: Vec::new(),
            })
        }
    }

    /// The rungs that this context can draw.
    pub fn rungs(gl: &glow::Context) -> impl Iterator<Item = Rung> {
        Rung::value_variants().iter().copied().filter(|rung| rung.options().submit.is_supported(gl))
    }

    pub fn sprite_count(&self) -> usize {
        self.scene.len()
    }

    pub fn set_scene(&mut self, gl: &glow::Context, scene: Scene) {
        self.scene = scene;
        if let Some(background) = self.background.take() {
            // SAFETY: the context is current.
            unsafe { background.destroy(gl) };
        }
    }

    /// Draws one frame into a surface of `size` pixels, keeping the scene's shape.
    pub fn draw(
        &mut self,
        gl: &glow::Context,
        rung: Rung,
        frame: u64,
        size: [u32; 2],
    ) -> Result<(), SpriteError> {
        // The game's own update comes before the frame's first GL call, and so is not part of its submit time.
        self.sprites.clear();
        self.sprites.extend(
            self.scene.sprites(frame, if rung >= Rung::Atlas { &self.packed } else { &self.separate }),
        );
        let (background, moving) =
            self.sprites.split_at(if rung == Rung::Tuned { self.scene.background_len() } else { 0 });
        let scale = (size[0] as f32 / Scene::SIZE[0]).min(size[1] as f32 / Scene::SIZE[1]);
        let [width, height] = Scene::SIZE.map(|side| (side * scale).round() as i32);
        // SAFETY: the context is current, and the textures and the background outlive the batch's end.
        unsafe {
            let at = self.batches.iter().position(|(its, _)| *its == rung).unwrap_or(self.batches.len());
            if at == self.batches.len() {
                self.batches.push((rung, SpriteBatch::new(gl, rung.options())?));
            }
            gl.viewport((size[0] as i32 - width) / 2, size[1] as i32 - height, width, height);
            gl.clear_color(0.07, 0.12, 0.08, 1.0);
            gl.clear(glow::COLOR_BUFFER_BIT);
            let batch = &mut self.batches[at].1;
            batch.begin(pixel_projection(Scene::SIZE));
            if !background.is_empty() {
                let fixed = match &mut self.background {
                    Some(fixed) => fixed,
                    empty => empty.insert(StaticBatch::new(gl, background)?),
                };
                batch.draw_static(fixed, .., 0);
            }
            for sprite in moving {
                batch.draw(sprite);
            }
            batch.end(gl);
        }
        Ok(())
    }
}
