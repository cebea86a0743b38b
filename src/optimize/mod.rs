//! Changes what the driver receives without changing what it draws.
//!
//! Caching needs no code here: it drops the calls that [`State`](crate::state::State) shows to be repeats.
//! Batching holds a draw back ([`batch`]), defers the calls that follow ([`deferred`]), and joins the next draw to
//! it if they differ only in their vertices ([`geometry`]) and in uniforms and a texture that a [`variant`]
//! takes per draw.

mod auto;
mod batch;
mod batcher;
mod constants;
mod deferred;
mod geometry;
mod glsl;
mod plan;
mod prepare;
mod stream;
mod target;
mod variant;

pub use auto::Tuner;
pub use batcher::Batcher;
#[cfg(feature = "trace")]
pub use deferred::uniform_setter;
pub use deferred::{Deferred, Link};
