//! Ways of drawing that are wrong on purpose, to learn what some work costs.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Leaves some of each draw's work out. **It changes the picture**, and nothing but the user switches one on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Experiment {
    /// No draw reaches the driver.
    NoDraws,
    /// Draws are clipped to one pixel.
    NoPixels,
    /// The viewport is half as wide and half as high.
    HalfResolution,
    /// Draws sample a texture of one texel.
    TinyTextures,
    /// The fragment shader writes a constant colour.
    TrivialShader,
    /// Blending is off.
    NoBlending,
}

impl Experiment {
    /// Every one.
    pub const ALL: &[Self] = &[
        Self::NoDraws,
        Self::NoPixels,
        Self::HalfResolution,
        Self::TinyTextures,
        Self::TrivialShader,
        Self::NoBlending,
    ];

    /// What a large gain shows to be costly.
    pub fn tests(self) -> &'static str {
        match self {
            Self::NoDraws => "drawing of any kind",
            Self::NoPixels => "pixels, as against vertices and calls",
            Self::HalfResolution => "the number of pixels",
            Self::TinyTextures => "reading textures",
            Self::TrivialShader => "fragment shaders, with their textures",
            Self::NoBlending => "blending",
        }
    }
}

impl fmt::Display for Experiment {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::NoDraws => "no draws",
            Self::NoPixels => "almost no pixels",
            Self::HalfResolution => "half resolution",
            Self::TinyTextures => "tiny textures",
            Self::TrivialShader => "trivial fragment shader",
            Self::NoBlending => "no blending",
        })
    }
}
