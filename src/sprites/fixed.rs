//! Sprites that never move, placed once.

use glow::HasContext;

use super::program::static_buffer;
use super::quads::{Quad, Run, extend_runs, quad};
use super::{Sprite, SpriteError};

/// Sprites whose vertices stay on the GPU, at 80 bytes each. Draw any range of them with
/// [`SpriteBatch::draw_static`](super::SpriteBatch::draw_static), and so cull the rest.
#[derive(Debug)]
pub struct StaticBatch {
    pub(super) buffer: glow::Buffer,
    pub(super) runs: Vec<Run>,
}

impl StaticBatch {
    /// The sprites keep their order, so that ranges mean what the caller expects, and their layers are ignored.
    ///
    /// # Safety
    /// See the [module](super).
    pub unsafe fn new(gl: &glow::Context, sprites: &[Sprite]) -> Result<Self, SpriteError> {
        let quads: Vec<Quad> = sprites.iter().map(quad).collect();
        let mut runs = Vec::new();
        for (at, sprite) in sprites.iter().enumerate() {
            extend_runs(&mut runs, sprite.material(), at);
        }
        // SAFETY: the caller vouches that the context is current.
        let buffer = unsafe { static_buffer(gl, glow::ARRAY_BUFFER, bytemuck::cast_slice(&quads)) }?;
        Ok(Self { buffer, runs })
    }

    /// How many sprites it has.
    pub fn len(&self) -> usize {
        self.runs.last().map_or(0, |run| run.sprites.end)
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Deletes its buffer.
    ///
    /// # Safety
    /// See the [module](super). It must not be waiting in a batch that has not ended.
    pub unsafe fn destroy(self, gl: &glow::Context) {
        // SAFETY: the caller vouches that the context is current.
        unsafe { gl.delete_buffer(self.buffer) };
    }
}
