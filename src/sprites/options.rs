//! The techniques that a batch uses, each of which can be switched to see what it is worth.

/// How sprites reach the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Submit {
    /// A draw and a whole matrix for each sprite.
    MatrixEach,
    /// A draw for each sprite. The shared matrix goes up once, and a sprite sends its place and size.
    OffsetEach,
    /// A draw for each run of sprites with the same texture and blend mode, from 20-byte vertices.
    Batched,
    /// As batched, with one instance a sprite. It needs OpenGL ES 3.0 or OpenGL 3.3.
    Instanced,
}

impl Submit {
    /// Whether this context can draw this way.
    pub fn is_supported(self, gl: &glow::Context) -> bool {
        let version = glow::HasContext::version(gl);
        self != Self::Instanced
            || (version.major, version.minor) >= if version.is_embedded { (3, 0) } else { (3, 3) }
    }
}

/// What a [`SpriteBatch`](super::SpriteBatch) does. Every choice draws the same picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// How sprites reach the driver.
    pub submit: Submit,
    /// Skip setting what is set already.
    pub cache_binds: bool,
    /// Bring together sprites with the same texture and blend mode, wherever that cannot change what covers what.
    pub sort: bool,
    /// The most sprites in one upload and one draw, from 1 to 16,384. More start a new batch.
    pub max_sprites_per_batch: usize,
}

impl Options {
    /// Everything set for every sprite. It exists to be measured against.
    pub const NAIVE: Self =
        Self { submit: Submit::MatrixEach, cache_binds: false, sort: false, ..Self::TUNED };
    /// The fastest, and the default. Its batches are 4,096 vertices.
    pub const TUNED: Self =
        Self { submit: Submit::Batched, cache_binds: true, sort: true, max_sprites_per_batch: 1024 };
}

impl Default for Options {
    fn default() -> Self {
        Self::TUNED
    }
}
