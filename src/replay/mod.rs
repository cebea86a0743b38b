//! Makes a trace's calls again, through the same pipeline that a live program's go through.

mod arguments;
mod call_text;
mod contexts;
mod locations;
mod names;
mod needs;
mod outline;
mod player;
mod probing;
mod progress;
pub mod screenshot;
mod seek;
mod tape;
mod taping;

pub use call_text::Line;
pub use outline::Outline;
pub use player::{Player, Step};
pub use progress::{progress, progress_through};
pub use seek::Seek;
pub use tape::{Route, Tape};
pub use taping::{MAX_TAPE_BYTES, is_set_up};
