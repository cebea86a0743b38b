//! Changes what the driver receives without changing what it draws.
//!
//! Caching needs no code here: it drops the calls that [`State`](crate::state::State) shows to be repeats.
//! Batching keeps a draw pending ([`batch`]), defers the calls that follow ([`journal`]), and joins the next draw to
//! it if they differ only in their vertices ([`geometry`]) and in uniforms and a texture that a [`variant`]
//! takes per draw.

mod auto;
mod batch;
mod batcher;
mod constants;
mod experiment;
mod geometry;
mod glsl;
mod journal;
mod plan;
mod prepare;
mod stream;
mod target;
mod variant;

pub use auto::Tuner;
pub use batcher::Batcher;
pub use experiment::Overrides;
#[cfg(feature = "cli")]
pub use experiment::Sampled;
pub use journal::{DriverAccess, Journal};

/// Draws are merged only if they sample units below this.
const MERGED_UNITS: u32 = u32::BITS;
