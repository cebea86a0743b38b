//! The size and format of the default framebuffer, which a replay must match.

use super::Pipeline;
use crate::gl::enums::*;
use crate::gl::{Api, Command};
#[cfg(can_preload)]
use crate::state::{Slot, Value};
use crate::trace::SurfaceFormat;

/// What is known of the default framebuffer.
#[derive(Default)]
pub struct Surface {
    pub(super) format: SurfaceFormat,
    pub(super) size: [u32; 2],
    /// The window system gave the size. Otherwise it is told from the viewports.
    is_exact: bool,
    /// The viewport when it last did.
    #[cfg(can_preload)]
    asked_at: Option<Value>,
}

impl Surface {
    /// A viewport that would fit the surface, but is moved over its edge, is no sign that it has grown.
    pub(super) fn reach(&mut self, [x, y, width, height]: [u32; 4]) {
        let corner = [x.wrapping_add(width), y.wrapping_add(height)];
        let is_larger = width > self.size[0] || height > self.size[1];
        if !self.is_exact && is_larger && corner.iter().all(|&side| side <= 16384) {
            self.size = [0, 1].map(|axis| self.size[axis].max(corner[axis]));
        }
    }
}

#[cfg(can_preload)]
impl Pipeline {
    /// Asking an X server is slow, so it is done only while recording, and when the viewport has changed.
    pub fn update_surface_size(&mut self, ask: impl FnOnce() -> Option<[u32; 2]>) {
        let viewport = Some(self.state[Slot::VIEWPORT].value);
        if self.is_recording()
            && std::mem::replace(&mut self.surface.asked_at, viewport) != viewport
            && let Some(size) = ask()
        {
            (self.surface.size, self.surface.is_exact) = (size, true);
        }
    }
}

impl Pipeline {
    /// # Safety
    /// The context must be current, with the default framebuffer bound. Some drivers answer with an error.
    pub(in crate::pipeline) unsafe fn probe_surface(&mut self) {
        let is_core = self.state.device.api == Api::Core;
        let driver = &mut self.driver;
        // SAFETY: each name has as many values.
        unsafe {
            self.surface.reach(driver.integers(VIEWPORT));
            let samples = driver.integer(SAMPLES) as u8;
            let can_ask = driver.can_call(Command::GetFramebufferAttachmentParameteriv)
                && self.state.device.version >= 30;
            let color = if self.state.device.api == Api::Es { BACK } else { BACK_LEFT };
            let mut ask = |attachment, name| {
                let mut ask = |name| {
                    driver.read::<u32>(|gl, to| {
                        gl.GetFramebufferAttachmentParameteriv(FRAMEBUFFER, attachment, name, to)
                    })
                };
                if can_ask && ask(FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) != NONE { ask(name) } else { 0 }
            };
            let srgb = ask(color, FRAMEBUFFER_ATTACHMENT_COLOR_ENCODING) == SRGB;
            let [alpha, depth, stencil] = if is_core {
                [
                    ask(color, FRAMEBUFFER_ATTACHMENT_ALPHA_SIZE),
                    ask(DEPTH, FRAMEBUFFER_ATTACHMENT_DEPTH_SIZE),
                    ask(STENCIL, FRAMEBUFFER_ATTACHMENT_STENCIL_SIZE),
                ]
            } else {
                [ALPHA_BITS, DEPTH_BITS, STENCIL_BITS].map(|name| driver.integer(name))
            }
            .map(|bits| bits as u8);
            self.surface.format = SurfaceFormat { alpha, depth, stencil, samples, srgb };
        }
    }
}
