//! Reads and rewrites GLSL, so that chosen uniforms take a value per draw.
//!
//! Only declarations are rewritten. A uniform becomes a global of the same name, type and precision, which a new
//! `main` fills from an array. Every use, macro and conditional is left as it is for the driver's own preprocessor,
//! whose predefined macros no other preprocessor could know. The linked result is then checked by introspection.

mod lex;
mod lookups;
mod rewrite;
mod scan;

pub use rewrite::{Changes, DRAW_ATTRIBUTE, array_name, rewrite, sampler_name};
pub use scan::Shader;
