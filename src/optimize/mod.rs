//! Changes what the driver receives without changing what it draws.
//!
//! Caching needs no code here: it drops the calls that [`State`](crate::state::State) shows to be repeats.
//! Batching keeps a draw pending ([`batch`]), defers the calls that follow ([`journal`]), and joins the next draw to
//! it if they differ only in their vertices ([`geometry`]) and in uniforms and a texture that a [`variant`]
//! takes per draw.
//!
//! Merging has a price ([`cost`]), so it is tried only where it has paid before ([`predictor`]), and a variant is
//! built only for draws that would repay it ([`survey`]).

mod auto;
mod batch;
mod batcher;
mod cause;
mod constants;
mod cost;
mod draw;
mod experiment;
mod geometry;
mod glsl;
mod journal;
mod pixel_trial;
mod plan;
mod predictor;
mod prepare;
mod stream;
mod survey;
mod target;
mod textures;
mod variant;

pub use auto::Tuner;
pub use batcher::Batcher;
pub use cause::{Cause, CauseCount};
pub use constants::Constants;
pub use experiment::Overrides;
#[cfg(feature = "cli")]
pub use experiment::Sampled;
pub use journal::{DriverAccess, Journal};
