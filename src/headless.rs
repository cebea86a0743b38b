//! A GL context that needs no display, for tests and tools.

use std::ffi::{CStr, c_void};

use crate::surfaces::{Format, GlApi, HeadlessError, HeadlessErrorKind, Surfaces};

/// An EGL context with an off-screen RGBA8 surface.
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
    /// Makes a context on the first device that can give one, and makes it current. Its surface has a depth and a
    /// stencil buffer.
    pub fn new(api: GlApi, size: [u32; 2]) -> Result<Self, HeadlessError> {
        Self::builder(api, size).build()
    }

    /// For a surface with other buffers. Drivers take other paths on those, so test on what the program ships with.
    ///
    /// ```
    /// use glowscope::{GlApi, Headless};
    ///
    /// let context = Headless::builder(GlApi::Gles, [64, 64]).depth_bits(0).stencil_bits(0).build()?;
    /// # Ok::<(), glowscope::HeadlessError>(())
    /// ```
    pub fn builder(api: GlApi, size: [u32; 2]) -> HeadlessBuilder {
        HeadlessBuilder { api, size, format: Format::USUAL }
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
        self.surfaces.make_current().map_err(HeadlessError::during(HeadlessErrorKind::MakeCurrent))
    }

    /// Swaps the surface. That shows nothing, but it is where `glowscope run` and apitrace end a frame.
    pub fn swap(&self) -> Result<(), HeadlessError> {
        self.surfaces.swap().map_err(HeadlessError::during(HeadlessErrorKind::Swap))
    }
}

/// The settings of a [`Headless`] context. It gets the closest surface that the device has.
#[derive(Clone, Debug)]
#[must_use = "nothing is made until `build`"]
pub struct HeadlessBuilder {
    api: GlApi,
    size: [u32; 2],
    format: Format,
}

impl HeadlessBuilder {
    /// The depth buffer's bits, or 0 for none. The default is 24.
    pub fn depth_bits(mut self, bits: u8) -> Self {
        self.format.depth = bits;
        self
    }

    /// The stencil buffer's bits, or 0 for none. The default is 8. Most devices have no stencil without depth.
    pub fn stencil_bits(mut self, bits: u8) -> Self {
        self.format.stencil = bits;
        self
    }

    /// Makes the context on the first device that can give one, and makes it current.
    pub fn build(self) -> Result<Headless, HeadlessError> {
        let Self { api, size, format } = self;
        Ok(Headless { surfaces: Surfaces::headless(api, size, format)?, api, size })
    }
}
