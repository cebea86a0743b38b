//! The before-and-after view: its figures, its egui panel, and a way to paint that over any program.

mod comparison;
mod distribution;
#[cfg(feature = "overlay")]
mod error;
mod export;
mod findings;
#[cfg(feature = "overlay")]
mod painter;
mod panel;
mod plots;
#[cfg(feature = "overlay")]
mod saved_state;
mod tables;

#[cfg(feature = "cli")]
pub use comparison::{Comparison, Setup, Side};
#[cfg(feature = "cli")]
pub use distribution::{Distribution, change};
pub use panel::Panel;
#[cfg(feature = "overlay")]
pub use {
    error::{OverlayError, OverlayErrorKind},
    painter::{Input, Overlay},
};
