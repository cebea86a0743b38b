//! Why there is no off-screen context.

use std::{error, fmt};

/// The step at which a headless context failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HeadlessErrorKind {
    /// EGL is missing, or has no device that opens.
    NoDevice,
    /// The width or the height is 0.
    EmptySize,
    /// The device has no off-screen surface of this size for this API.
    Surface,
    /// The device has no context of this API.
    Context,
    /// The context could not be made current, as when it is current on another thread.
    MakeCurrent,
    /// The surface could not be swapped, as when its context is not current.
    Swap,
}

/// A headless context could not be made or used. Its [`source`](error::Error::source) is what EGL reported, which
/// its message repeats.
#[derive(Debug)]
pub struct HeadlessError {
    kind: HeadlessErrorKind,
    source: Option<glutin::error::Error>,
}

impl HeadlessError {
    /// The step that failed.
    pub fn kind(&self) -> HeadlessErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: HeadlessErrorKind) -> Self {
        Self { kind, source: None }
    }

    /// For `map_err`.
    pub(crate) fn during(kind: HeadlessErrorKind) -> impl Fn(glutin::error::Error) -> Self {
        move |source| Self { kind, source: Some(source) }
    }
}

impl fmt::Display for HeadlessError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        use HeadlessErrorKind::*;
        formatter.write_str(match self.kind {
            NoDevice => "no headless GL context: there is no EGL device",
            EmptySize => "no headless GL context: the surface has no pixels",
            Surface => "no headless GL context: the device has no such off-screen surface",
            Context => "no headless GL context: the device has no context of this kind",
            MakeCurrent => "cannot make the headless GL context current",
            Swap => "cannot swap the headless GL surface",
        })?;
        if let Some(source) = &self.source {
            write!(formatter, " ({source})")?;
        }
        if cfg!(target_os = "linux") && matches!(self.kind, NoDevice | Context) {
            formatter.write_str(". On Debian, install libegl1 libegl-mesa0 libgl1-mesa-dri")?;
        }
        Ok(())
    }
}

impl error::Error for HeadlessError {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(self.source.as_ref()?)
    }
}
