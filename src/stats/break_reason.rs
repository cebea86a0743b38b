//! Why a draw was not joined to the one before it.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! reasons {
    ($($name:ident: $text:literal,)*) => {
        /// Why batching sent a draw apart from the one before it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum BreakReason {
            $(#[doc = concat!("Because ", $text, ".")] $name,)*
        }

        impl fmt::Display for BreakReason {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.pad(match self { $(Self::$name => $text,)* })
            }
        }
    };
}

reasons! {
    Texture: "a texture or sampler changed",
    Program: "the program changed",
    Blend: "blending changed",
    Viewport: "the viewport or scissor box changed",
    State: "other drawing state changed",
    Framebuffer: "the framebuffer changed or was cleared",
    Uniform: "a uniform changed that cannot be given per draw",
    Layout: "the vertex layout or primitive type changed",
    Call: "a call in between needed the earlier draws to be sent",
    Full: "the batch had no room for more draws, vertices or textures",
    Large: "the draw is too large to gain from merging",
    Form: "the draw is instanced, indirect, empty, invalid or of a primitive type that is not merged",
    Shader: "the shaders are unknown, or could tell merged draws apart",
    Vertices: "the vertices or indices cannot be read by the proxy",
    Target: "the framebuffer is incomplete, or is also being sampled",
    Mode: "a query or drawing mode is active in which merging would show",
    Fruitless: "merging has not paid lately, so the proxy did not try",
}
