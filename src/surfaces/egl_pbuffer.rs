//! An off-screen surface that stores sRGB. glutin passes the colour space on to EGL only for windows.

use std::ffi::c_void;

use glutin::api::egl::display::Display;
use glutin::config::{AsRawConfig, Config, RawConfig};
use glutin::context::{AsRawContext, PossiblyCurrentContext, RawContext};
use glutin::display::{AsRawDisplay, GetGlDisplay, RawDisplay};
use glutin::error::ErrorKind;

const WIDTH: i32 = 0x3057;
const HEIGHT: i32 = 0x3056;
const GL_COLORSPACE: i32 = 0x309D;
const GL_COLORSPACE_SRGB: i32 = 0x3089;
const NONE: i32 = 0x3038;

pub struct SrgbPbuffer {
    display: Display,
    raw_display: *const c_void,
    surface: *const c_void,
}

#[allow(irrefutable_let_patterns, reason = "some builds have only EGL")]
impl SrgbPbuffer {
    /// `None` if the config is not EGL's, or cannot have such a surface.
    pub fn new(config: &Config, [width, height]: [u32; 2]) -> Option<Self> {
        let Config::Egl(config) = config else { return None };
        let display = config.display();
        let RawDisplay::Egl(raw_display) = display.raw_display() else { return None };
        let RawConfig::Egl(raw_config) = config.raw_config() else { return None };
        let attributes =
            [WIDTH, width as i32, HEIGHT, height as i32, GL_COLORSPACE, GL_COLORSPACE_SRGB, NONE];
        // SAFETY: the config is the display's, and the attributes end as they must.
        let surface =
            unsafe { display.egl().CreatePbufferSurface(raw_display, raw_config, attributes.as_ptr()) };
        if surface.is_null() { None } else { Some(Self { display, raw_display, surface }) }
    }

    pub fn make_current(&self, context: &PossiblyCurrentContext) -> glutin::error::Result<()> {
        let RawContext::Egl(context) = context.raw_context() else {
            return Err(ErrorKind::BadContext.into());
        };
        // SAFETY: all three handles are alive.
        match unsafe { self.display.egl().MakeCurrent(self.raw_display, self.surface, self.surface, context) }
        {
            0 => Err(ErrorKind::BadMatch.into()),
            _ => Ok(()),
        }
    }
}

impl Drop for SrgbPbuffer {
    fn drop(&mut self) {
        // SAFETY: it is this display's, and is not used again.
        unsafe { self.display.egl().DestroySurface(self.raw_display, self.surface) };
    }
}
