//! Why the overlay cannot be made.

use std::{error, fmt};

/// What kind of [`OverlayError`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OverlayErrorKind {
    /// No GL context is current.
    NoContext,
    /// The driver lacks shaders or 32-bit indices.
    DriverTooOld,
    /// The context is in a state that could not be put back after painting.
    StateCannotBeSaved,
    /// egui's painter could not be made. The error's source says why.
    Painter,
}

/// The overlay cannot be painted in this context.
#[derive(Debug)]
pub struct OverlayError {
    kind: OverlayErrorKind,
    source: Option<egui_glow::PainterError>,
}

impl OverlayError {
    pub(super) fn new(kind: OverlayErrorKind) -> Self {
        Self { kind, source: None }
    }

    pub(super) fn of_painter(error: egui_glow::PainterError) -> Self {
        Self { kind: OverlayErrorKind::Painter, source: Some(error) }
    }

    /// What went wrong.
    pub fn kind(&self) -> OverlayErrorKind {
        self.kind
    }
}

impl fmt::Display for OverlayError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("cannot show the overlay: ")?;
        match (self.kind, &self.source) {
            (_, Some(source)) => source.fmt(formatter),
            (OverlayErrorKind::DriverTooOld, _) => {
                formatter.write_str("egui needs shaders and 32-bit indices, which this driver lacks")
            }
            (OverlayErrorKind::StateCannotBeSaved, _) => {
                formatter.write_str("transform feedback is active, or the program in use is deleted")
            }
            _ => formatter.write_str("no GL context is current"),
        }
    }
}

impl error::Error for OverlayError {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        self.source.as_ref().map(|source| source as _)
    }
}
