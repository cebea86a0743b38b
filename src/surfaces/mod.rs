//! Surfaces with any number of contexts, for glowscope's own tools.

mod api;
#[cfg(not(target_vendor = "apple"))]
mod egl_pbuffer;
mod error;

use std::ffi::{CStr, c_void};
use std::num::NonZeroU32;

use glutin::config::{ColorBufferType, Config, ConfigTemplateBuilder};
use glutin::context::{ContextApi, ContextAttributesBuilder, GlProfile, PossiblyCurrentContext, Version};
use glutin::display::GetGlDisplay;
use glutin::prelude::*;
use glutin::surface::{PbufferSurface, Surface, SurfaceAttributesBuilder, WindowSurface};

pub use api::GlApi;
pub use error::{HeadlessError, HeadlessErrorKind};

/// What is wanted of a surface.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub color: [u8; 3],
    pub alpha: u8,
    pub depth: u8,
    pub stencil: u8,
    pub samples: u8,
    pub srgb: bool,
}

impl Format {
    pub const USUAL: Self = Self { color: [8; 3], alpha: 8, depth: 24, stencil: 8, samples: 0, srgb: false };

    pub fn template() -> ConfigTemplateBuilder {
        ConfigTemplateBuilder::new()
            .with_buffer_type(ColorBufferType::Rgb { r_size: 1, g_size: 1, b_size: 1 })
            .with_alpha_size(0)
            .with_depth_size(0)
            .with_stencil_size(0)
    }

    /// EGL sorts deeper colour first, which would change pixels and timings from one driver to the next.
    pub fn closest(self, configs: impl Iterator<Item = Config>) -> Option<Config> {
        configs.min_by_key(|config| {
            let lacks = |[r_size, g_size, b_size]: [u8; 3]| {
                config.color_buffer_type() != Some(ColorBufferType::Rgb { r_size, g_size, b_size })
            };
            let gaps = [
                (config.num_samples(), self.samples),
                (config.alpha_size(), self.alpha),
                (config.stencil_size(), self.stencil),
                (config.depth_size(), self.depth),
            ];
            (
                [lacks(self.color), lacks([8; 3])],
                gaps.map(|(has, wanted)| (has < wanted, has.abs_diff(wanted))),
                config.srgb_capable() != self.srgb,
            )
        })
    }
}

pub enum Target {
    Pbuffer(Surface<PbufferSurface>),
    #[cfg(not(target_vendor = "apple"))]
    SrgbPbuffer(egl_pbuffer::SrgbPbuffer),
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    Window(Surface<WindowSurface>),
}

impl Target {
    fn pbuffer(config: &Config, size: [u32; 2], srgb: bool) -> Result<Self, HeadlessError> {
        let [Some(width), Some(height)] = size.map(NonZeroU32::new) else {
            return Err(HeadlessError::new(HeadlessErrorKind::EmptySize));
        };
        #[cfg(not(target_vendor = "apple"))]
        if srgb && let Some(surface) = egl_pbuffer::SrgbPbuffer::new(config, size) {
            return Ok(Self::SrgbPbuffer(surface));
        }
        let attributes = SurfaceAttributesBuilder::<PbufferSurface>::new()
            .with_srgb(srgb.then_some(true))
            .build(width, height);
        // SAFETY: no native window is involved.
        let surface = unsafe { config.display().create_pbuffer_surface(config, &attributes) }
            .map_err(HeadlessError::during(HeadlessErrorKind::Surface))?;
        Ok(Self::Pbuffer(surface))
    }

    fn make_current(&self, context: &PossiblyCurrentContext) -> glutin::error::Result<()> {
        match self {
            Self::Pbuffer(surface) => context.make_current(surface),
            #[cfg(not(target_vendor = "apple"))]
            Self::SrgbPbuffer(surface) => surface.make_current(context),
            Self::Window(surface) => context.make_current(surface),
        }
    }

    fn swap(&self, context: &PossiblyCurrentContext) -> glutin::error::Result<()> {
        match self {
            Self::Pbuffer(surface) => surface.swap_buffers(context),
            // Swapping a pbuffer does nothing.
            #[cfg(not(target_vendor = "apple"))]
            Self::SrgbPbuffer(_) => Ok(()),
            Self::Window(surface) => surface.swap_buffers(context),
        }
    }
}

pub struct Surfaces {
    /// Before the targets, so that they are dropped first. One that has been removed leaves its number unused.
    contexts: Vec<Option<PossiblyCurrentContext>>,
    current: usize,
    /// The main surface.
    pub target: Target,
    config: Config,
    /// Off-screen stand-ins for a program's other windows.
    others: Vec<(Config, Target)>,
    /// Which of those is drawn to, if any is.
    other: Option<usize>,
}

impl Surfaces {
    pub fn new(config: Config, target: Target) -> Self {
        Self { contexts: Vec::new(), current: 0, target, config, others: Vec::new(), other: None }
    }

    fn drawn_to(&self) -> (&Config, &Target) {
        self.other.map_or((&self.config, &self.target), |at| (&self.others[at].0, &self.others[at].1))
    }

    /// Adds an off-screen surface, and gives its number. With no format, it suits the main surface's contexts.
    #[cfg(feature = "cli")]
    pub fn add_surface(
        &mut self,
        size: [u32; 2],
        format: Option<Format>,
        srgb: bool,
    ) -> Result<usize, HeadlessError> {
        let template = Format::template().with_surface_type(glutin::config::ConfigSurfaceTypes::PBUFFER);
        let display = self.config.display();
        // SAFETY: the template names no native window.
        let closest =
            |format: Format| format.closest(unsafe { display.find_configs(template.build()) }.ok()?);
        let config = format.and_then(closest).unwrap_or_else(|| self.config.clone());
        let target = Target::pbuffer(&config, size, srgb)?;
        self.others.push((config, target));
        Ok(self.others.len() - 1)
    }

    /// Picks the surface for the next context that is added or made current. `None` is the main one.
    #[cfg(feature = "cli")]
    pub fn draw_to(&mut self, other: Option<usize>) {
        self.other = other;
    }

    /// Off screen, on the first EGL device that can give a context of this kind, which is made current.
    #[cfg(not(target_vendor = "apple"))]
    pub fn headless(api: GlApi, size: [u32; 2], format: Format) -> Result<Self, HeadlessError> {
        use glutin::api::egl::device::Device;

        let mut last_error = HeadlessError::new(HeadlessErrorKind::NoDevice);
        for device in Device::query_devices().map_err(HeadlessError::during(HeadlessErrorKind::NoDevice))? {
            match Self::on_device(&device, api, size, format) {
                Ok(surfaces) => return Ok(surfaces),
                // A device that starts, and then refuses the context, tells more than one that does not start.
                Err(error) if last_error.kind() == HeadlessErrorKind::NoDevice => last_error = error,
                Err(_) => {}
            }
        }
        Err(last_error)
    }

    /// macOS has no EGL.
    #[cfg(target_vendor = "apple")]
    pub fn headless(_: GlApi, _: [u32; 2], _: Format) -> Result<Self, HeadlessError> {
        Err(HeadlessError::new(HeadlessErrorKind::NoDevice))
    }

    #[cfg(not(target_vendor = "apple"))]
    fn on_device(
        device: &glutin::api::egl::device::Device,
        api: GlApi,
        size: [u32; 2],
        format: Format,
    ) -> Result<Self, HeadlessError> {
        use glutin::api::egl::display::Display;
        use glutin::config::{Api, ConfigSurfaceTypes};

        // SAFETY: no native display or window is involved.
        let display = unsafe { Display::with_device(device, None) }
            .map_err(HeadlessError::during(HeadlessErrorKind::NoDevice))?;
        let template = Format::template()
            .with_surface_type(ConfigSurfaceTypes::PBUFFER)
            .with_api(if api == GlApi::Gles { Api::GLES2 } else { Api::OPENGL });
        // SAFETY: the template names no native window.
        let configs = unsafe { display.find_configs(template.build()) }
            .map_err(HeadlessError::during(HeadlessErrorKind::Surface))?;
        let config =
            format.closest(configs.map(Config::Egl)).ok_or(HeadlessError::new(HeadlessErrorKind::Surface))?;
        let mut surfaces = Self::pbuffer(config, size, format.srgb)?;
        surfaces.add_context(api, None).map_err(HeadlessError::during(HeadlessErrorKind::Context))?;
        Ok(surfaces)
    }

    fn pbuffer(config: Config, size: [u32; 2], srgb: bool) -> Result<Self, HeadlessError> {
        let target = Target::pbuffer(&config, size, srgb)?;
        Ok(Self::new(config, target))
    }

    /// Another off-screen surface, whose context shares objects with this one's current context.
    pub fn share(&self, api: GlApi, size: [u32; 2]) -> Result<Self, HeadlessError> {
        let mut other = Self::pbuffer(self.config.clone(), size, false)?;
        let context = other
            .new_context(api, Some(self.context()))
            .map_err(HeadlessError::during(HeadlessErrorKind::Context))?;
        other.keep(context);
        Ok(other)
    }

    fn new_context(
        &self,
        api: GlApi,
        share: Option<&PossiblyCurrentContext>,
    ) -> glutin::error::Result<PossiblyCurrentContext> {
        let attributes = ContextAttributesBuilder::new();
        let attributes = match api {
            GlApi::Gles => attributes.with_context_api(ContextApi::Gles(Some(Version::new(2, 0)))),
            GlApi::Core => attributes
                .with_context_api(ContextApi::OpenGl(Some(Version::new(3, 3))))
                .with_profile(GlProfile::Core),
            GlApi::Compat => attributes
                .with_context_api(ContextApi::OpenGl(Some(Version::new(2, 1))))
                .with_profile(GlProfile::Compatibility),
        };
        self.new_context_with(attributes, share)
    }

    fn new_context_with(
        &self,
        mut attributes: ContextAttributesBuilder,
        share: Option<&PossiblyCurrentContext>,
    ) -> glutin::error::Result<PossiblyCurrentContext> {
        if let Some(share) = share {
            attributes = attributes.with_sharing(share);
        }
        let (config, target) = self.drawn_to();
        // SAFETY: no native window is involved.
        let context = unsafe { config.display().create_context(config, &attributes.build(None)) }?
            .treat_as_possibly_current();
        target.make_current(&context)?;
        Ok(context)
    }

    /// Makes a context and makes it current, and gives its number. `share` is another's.
    pub fn add_context(&mut self, api: GlApi, share: Option<usize>) -> glutin::error::Result<usize> {
        let context = self.new_context(api, share.and_then(|share| self.contexts[share].as_ref()))?;
        Ok(self.keep(context))
    }

    /// The same for GLES 1, which later versions do not include.
    #[cfg(feature = "cli")]
    pub fn add_gles1_context(&mut self, share: Option<usize>) -> glutin::error::Result<usize> {
        let attributes =
            ContextAttributesBuilder::new().with_context_api(ContextApi::Gles(Some(Version::new(1, 1))));
        let context =
            self.new_context_with(attributes, share.and_then(|share| self.contexts[share].as_ref()))?;
        Ok(self.keep(context))
    }

    fn keep(&mut self, context: PossiblyCurrentContext) -> usize {
        self.current = self.contexts.len();
        self.contexts.push(Some(context));
        self.current
    }

    pub fn context(&self) -> &PossiblyCurrentContext {
        self.contexts[self.current].as_ref().expect("the current context is never removed")
    }

    /// It must not be the current one.
    #[cfg(feature = "cli")]
    pub fn remove_context(&mut self, number: usize) {
        if number != self.current {
            self.contexts[number] = None;
        }
    }

    #[cfg(feature = "cli")]
    pub fn switch_to(&mut self, context: usize) -> glutin::error::Result<()> {
        self.current = context;
        self.make_current()
    }

    pub fn make_current(&self) -> glutin::error::Result<()> {
        self.drawn_to().1.make_current(self.context())
    }

    pub fn swap(&self) -> glutin::error::Result<()> {
        self.drawn_to().1.swap(self.context())
    }

    pub fn loader(&self) -> impl Fn(&CStr) -> *const c_void + Clone + use<> {
        let display = self.config.display();
        move |name| display.get_proc_address(name)
    }

    /// glow, past the proxy. It panics on the version string of GLES 1, so there it is told of a bare GLES 2.
    ///
    /// # Safety
    /// The context must be current.
    #[cfg(feature = "cli")]
    pub unsafe fn glow(&self) -> glow::Context {
        type GetString = unsafe extern "system" fn(u32) -> *const std::ffi::c_char;
        extern "system" fn bare_gles2(name: u32) -> *const std::ffi::c_char {
            if name == glow::VERSION { c"OpenGL ES 2.0" } else { c"" }.as_ptr()
        }
        let loader = self.loader();
        // SAFETY: the context is current, and `glGetString` has this signature.
        unsafe {
            let get_string = std::mem::transmute::<*const c_void, Option<GetString>>(loader(c"glGetString"));
            let version = get_string.map(|get| get(glow::VERSION)).filter(|version| !version.is_null());
            let is_gles1 =
                version.is_some_and(|version| CStr::from_ptr(version).to_bytes().starts_with(b"OpenGL ES-C"));
            glow::Context::from_loader_function_cstr(|name| {
                if is_gles1 && name == c"glGetString" { bare_gles2 as *const c_void } else { loader(name) }
            })
        }
    }
}

impl Drop for Surfaces {
    fn drop(&mut self) {
        // EGL frees a context only once it is not current.
        for context in self.contexts.iter().flatten() {
            if context.is_current() {
                _ = context.make_not_current_in_place();
            }
        }
    }
}
