//! The size and format of the default framebuffer, which a replay must match.

use crate::gl::enums::*;
use crate::gl::{Api, Command, Device, Driver, Row, Value};
use crate::state::State;
use crate::trace::SurfaceFormat;

/// No driver has a larger surface.
const MAX_SIDE: u32 = 16384;

/// What is known of the default framebuffer.
#[derive(Default)]
pub struct Surface {
    pub format: SurfaceFormat,
    pub size: [u32; 2],
    /// The viewport when the window system last gave the size. Until it does, the size is told from the viewports.
    exact_at: Option<Value>,
}

impl Surface {
    /// A viewport that would fit the surface, but is moved over its edge, is no sign that it has grown.
    fn reach(&mut self, [x, y, width, height]: [u32; 4]) {
        let corner = [x.wrapping_add(width), y.wrapping_add(height)];
        let is_larger = width > self.size[0] || height > self.size[1];
        if self.exact_at.is_none() && is_larger && corner.iter().all(|&side| side <= MAX_SIDE) {
            self.size = [0, 1].map(|axis| self.size[axis].max(corner[axis]));
        }
    }

    pub fn follow_viewport(&mut self, state: &State) {
        let is_on_surface = state.get(Row::DRAW_FRAMEBUFFER.slot()).is_none_or(|bound| bound == 0);
        if let Some(viewport) = state[Row::VIEWPORT.slot()].known().filter(|_| is_on_surface) {
            self.reach(viewport.words().map(|bits| f32::from_bits(bits) as i32 as u32));
        }
    }

    /// Asks for the size if the viewport has changed since it last did.
    #[cfg(can_preload)]
    pub fn update_size(&mut self, state: &State, ask: impl FnOnce() -> Option<[u32; 2]>) {
        let viewport = Some(state[Row::VIEWPORT.slot()].value);
        if self.exact_at != viewport
            && let Some(size) = ask()
        {
            (self.size, self.exact_at) = (size, viewport);
        }
    }

    /// The default framebuffer must be bound. Some drivers answer with an error.
    pub fn probe(&mut self, driver: &mut Driver, device: &Device) {
        self.reach(driver.integers(VIEWPORT));
        let samples = driver.integer(SAMPLES) as u8;
        let can_ask = driver.can_call(Command::GetFramebufferAttachmentParameteriv) && device.version >= 30;
        let color = if device.api == Api::Es { BACK } else { BACK_LEFT };
        let mut ask = |attachment, name| {
            let exists =
                can_ask && driver.attachment_value(attachment, FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) != NONE;
            if exists { driver.attachment_value(attachment, name) } else { 0 }
        };
        let srgb = ask(color, FRAMEBUFFER_ATTACHMENT_COLOR_ENCODING) == SRGB;
        let bits = if device.api == Api::Core {
            [
                ask(color, FRAMEBUFFER_ATTACHMENT_ALPHA_SIZE),
                ask(DEPTH, FRAMEBUFFER_ATTACHMENT_DEPTH_SIZE),
                ask(STENCIL, FRAMEBUFFER_ATTACHMENT_STENCIL_SIZE),
            ]
        } else {
            [ALPHA_BITS, DEPTH_BITS, STENCIL_BITS].map(|name| driver.integer(name))
        };
        let [alpha, depth, stencil] = bits.map(|bits| bits as u8);
        self.format = SurfaceFormat { alpha, depth, stencil, samples, srgb };
    }
}
