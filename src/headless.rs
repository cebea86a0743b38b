//! A GL context that needs no display, for tests and tools.

use std::ffi::{CStr, c_void};
use std::{error, fmt};

use crate::surfaces::{Format, GlApi, Surfaces};

/// No context could be made.
#[derive(Debug)]
pub struct HeadlessError(String);

impl fmt::Display for HeadlessError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let hint = if cfg!(target_os = "linux") {
            ". On Debian, install libegl1 libegl-mesa0 libgl1-mesa-dri"
        } else {
            ""
        };
        write!(formatter, "no headless GL context: {}{hint}", self.0)
    }
}

impl error::Error for HeadlessError {}

impl From<glutin::error::Error> for HeadlessError {
    fn from(error: glutin::error::Error) -> Self {
        Self(error.to_string())
    }
}

/// An EGL context with an off-screen RGBA8 surface that has depth and stencil.
///
/// ```
/// use glowscope::{GlApi, Headless, Profiler};
///
/// let context = Headless::new(GlApi::Gles, [64, 64])?;
/// let profiler = Profiler::new();
/// let gl = unsafe { glow::Context::from_loader_function_cstr(profiler.wrap(context.loader())) };
/// # Ok::<(), glowscope::HeadlessError>(())
/// ```
pub struct Headless {
    surfaces: Surfaces,
    api: GlApi,
    size: [u32; 2],
}

impl Headless {
    /// Makes a context on the first device that can give one, and makes it current.
    pub fn new(api: GlApi, size: [u32; 2]) -> Result<Self, HeadlessError> {
        Ok(Self { surfaces: Surfaces::headless(api, size, Format::USUAL)?, api, size })
    }

    /// Makes a context that shares objects with this one, and makes it current.
    pub fn share(&self) -> Result<Self, HeadlessError> {
        Ok(Self { surfaces: self.surfaces.share(self.api, self.size)?, ..*self })
    }

    /// The driver's own loader, for [`Profiler::wrap`](crate::Profiler::wrap) or straight for glow.
    /// It does not keep the context alive.
    pub fn loader(&self) -> impl Fn(&CStr) -> *const c_void + Clone + use<> {
        self.surfaces.loader()
    }

    /// Makes this context current on this thread again.
    pub fn make_current(&self) -> Result<(), HeadlessError> {
        Ok(self.surfaces.make_current()?)
    }

    /// Swaps the surface. That shows nothing, but it is where `glowscope run` and apitrace end a frame.
    pub fn swap(&self) -> Result<(), HeadlessError> {
        Ok(self.surfaces.swap()?)
    }
}
