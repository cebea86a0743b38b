//! Makes a trace's calls again, through the same pipeline that a live program's go through.

mod arguments;
mod names;
mod outline;
mod player;

pub use outline::Outline;
pub use player::{Player, Step};
