//! The garden scene, and the ways of drawing it that the demo and the benchmark compare.

mod art;
mod canvas;
mod ladder;
mod scene;

pub use ladder::{Garden, Rung};
pub use scene::{MAX_SPRITES, Scene};
