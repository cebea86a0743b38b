//! A sprite batcher for any `glow::Context`, from GLES 2 up. It does not need the profiler.
//!
//! ```
//! use glowscope::sprites::{Atlas, Blend, Image, Options, Sprite, SpriteBatch, pixel_projection};
//! # let context = glowscope::Headless::new(glowscope::GlApi::Gles, [320, 200])?;
//! # let gl = unsafe { glow::Context::from_loader_function_cstr(context.loader()) };
//! # let (ship_pixels, spark_pixels) = (vec![255; 32 * 32 * 4], vec![255; 8 * 8 * 4]);
//!
//! let images = [Image::new([32, 32], &ship_pixels)?, Image::new([8, 8], &spark_pixels)?];
//! let atlas = unsafe { Atlas::new(&gl, &images, Default::default()) }?;
//! let mut batch = unsafe { SpriteBatch::new(&gl, Options::TUNED) }?;
//!
//! // Every frame:
//! batch.begin(pixel_projection([320.0, 200.0]));
//! batch.draw(&Sprite { rotation: 0.5, ..Sprite::new(atlas.region(0), [160.0, 100.0]) });
//! batch.draw(&Sprite { blend: Blend::Additive, layer: 1, ..Sprite::new(atlas.region(1), [140.0, 90.0]) });
//! unsafe { batch.end(&gl) };
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every `unsafe` function here calls GL, and needs the context that made the object to be current.

mod atlas;
mod batch;
mod binder;
mod each;
mod error;
mod fixed;
mod instanced;
mod options;
mod order;
mod program;
mod quads;
mod sprite;

pub use atlas::{Atlas, AtlasOptions, Image};
pub use batch::SpriteBatch;
pub use error::{SpriteError, SpriteErrorKind};
pub use fixed::StaticBatch;
pub use options::{Options, Submit};
pub use sprite::{Blend, Matrix, Region, Sprite, pixel_projection};
