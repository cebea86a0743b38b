//! A GL context that needs no display, for tests and tools.

use std::ffi::{CStr, c_void};
use std::num::NonZeroU32;
use std::{error, fmt};

use glutin::api::egl::context::PossiblyCurrentContext;
use glutin::api::egl::device::Device;
use glutin::api::egl::display::Display;
use glutin::api::egl::surface::Surface;
use glutin::config::{Api, ConfigSurfaceTypes, ConfigTemplateBuilder};
use glutin::prelude::*;
use glutin::surface::{PbufferSurface, SurfaceAttributesBuilder};

use crate::GlApi;

/// No context could be made.
#[derive(Debug)]
pub struct HeadlessError(String);

impl fmt::Display for HeadlessError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "no headless GL context: {}. On Debian, install libegl1 libegl-mesa0 libgl1-mesa-dri",
            self.0
        )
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
    display: Display,
    context: PossiblyCurrentContext,
    surface: Surface<PbufferSurface>,
    api: GlApi,
    size: [u32; 2],
}

impl Headless {
    /// Makes a context on the first device that can give one, and makes it current.
    pub fn new(api: GlApi, size: [u32; 2]) -> Result<Self, HeadlessError> {
        let mut outcome = Err(HeadlessError("EGL lists no device".into()));
        for device in Device::query_devices()? {
            // SAFETY: no native display is involved.
            let display = unsafe { Display::with_device(&device, None) };
            outcome = display.map_err(Into::into).and_then(|display| Self::on(display, api, size, None));
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Makes a context that shares objects with this one, and makes it current.
    pub fn share(&self) -> Result<Self, HeadlessError> {
        Self::on(self.display.clone(), self.api, self.size, Some(&self.context))
    }

    fn on(
        display: Display,
        api: GlApi,
        size: [u32; 2],
        share: Option<&PossiblyCurrentContext>,
    ) -> Result<Self, HeadlessError> {
        let [Some(width), Some(height)] = size.map(NonZeroU32::new) else {
            return Err(HeadlessError("the surface has no pixels".into()));
        };
        let template = ConfigTemplateBuilder::new()
            .with_surface_type(ConfigSurfaceTypes::PBUFFER)
            .with_api(if api == GlApi::Gles { Api::GLES2 } else { Api::OPENGL });
        let mut attributes = api.context_attributes();
        if let Some(share) = share {
            attributes = attributes.with_sharing(share);
        }
        // SAFETY: no native window is involved.
        unsafe {
            let config = display.find_configs(template.build())?.find(crate::gl_api::is_plain_rgba8);
            let config = config.ok_or_else(|| HeadlessError("the device has no RGBA8 pbuffer".into()))?;
            let surface = display.create_pbuffer_surface(
                &config,
                &SurfaceAttributesBuilder::<PbufferSurface>::new().build(width, height),
            )?;
            let context = display.create_context(&config, &attributes.build(None))?.make_current(&surface)?;
            Ok(Self { display, context, surface, api, size })
        }
    }

    /// The driver's own loader, for [`Profiler::wrap`](crate::Profiler::wrap) or straight for glow.
    pub fn loader(&self) -> impl Fn(&CStr) -> *const c_void + Clone + use<> {
        let display = self.display.clone();
        move |name| display.get_proc_address(name)
    }

    /// Makes this context current on this thread again.
    pub fn make_current(&self) -> Result<(), HeadlessError> {
        Ok(self.context.make_current(&self.surface)?)
    }

    /// Swaps the surface. That shows nothing, but it is where tools such as apitrace end a frame.
    pub fn swap(&self) -> Result<(), HeadlessError> {
        Ok(self.surface.swap_buffers(&self.context)?)
    }
}

impl Drop for Headless {
    fn drop(&mut self) {
        // EGL frees a context only once it is not current.
        if self.context.is_current() {
            _ = self.context.make_not_current_in_place();
        }
    }
}
