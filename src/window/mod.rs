//! Runs the frame loops of glowscope's own tools, in a window or without one.

mod event_loop;
mod stage;

pub use event_loop::{connect, run};
pub use stage::{Loader, Show, Stage, Surface, first_success};
