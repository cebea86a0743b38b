//! The sizes and formats of the default framebuffers, which a replay must match.

use std::time::Instant;

use super::ask::make;
use crate::gl::enums::*;
use crate::gl::{Api, Command, Device, Driver, Row, Value};
use crate::state::State;
use crate::trace::SurfaceFormat;

/// No driver has a larger surface.
const MAX_SIDE: u32 = 16384;
/// A context that goes through more has left the first ones for good.
#[cfg(any(can_preload, feature = "cli"))]
const MAX_OTHERS: usize = 64;
/// Asking an X server for a size is slow. After this many times, it gets only a share of the time.
#[cfg(any(can_preload, feature = "cli"))]
const FREE_ASKS: u32 = 64;
#[cfg(any(can_preload, feature = "cli"))]
const ASKING_SHARE: u32 = 500;

/// What is known of one default framebuffer.
#[derive(Clone, Copy, Default)]
pub struct Surface {
    /// The window system's name for it, which is 0 for none. An embedded proxy is not told.
    pub handle: Option<u64>,
    pub format: SurfaceFormat,
    pub size: [u32; 2],
    is_probed: bool,
    /// It has been drawn to since it was last presented, and the window system may drop that when the context leaves.
    #[cfg(any(can_preload, feature = "cli"))]
    pub may_lose_pixels: bool,
    /// The viewport when the window system last gave the size. Until it does, the size is told from the viewports.
    exact_at: Option<Value>,
}

/// The surfaces that a context has drawn to.
#[derive(Default)]
pub struct Surfaces {
    pub current: Surface,
    #[cfg_attr(not(any(can_preload, feature = "cli")), allow(dead_code))]
    others: Vec<Surface>,
    #[cfg_attr(not(any(can_preload, feature = "cli")), allow(dead_code))]
    asks: (u32, Option<Instant>),
}

#[cfg(any(can_preload, feature = "cli"))]
impl Surfaces {
    /// Tells whether that is a change.
    pub fn switch_to(&mut self, handle: u64) -> bool {
        if self.current.handle == Some(handle) {
            return false;
        }
        let known = self.others.iter().position(|other| other.handle == Some(handle));
        let next =
            known.map_or(Surface { handle: Some(handle), ..Surface::default() }, |at| self.others.remove(at));
        if self.others.len() == MAX_OTHERS {
            self.others.remove(0);
        }
        self.others.push(std::mem::replace(&mut self.current, next));
        true
    }

    /// A destroyed surface's handle can be given to a new one.
    #[cfg(can_preload)]
    pub fn forget(&mut self, handle: u64) {
        self.others.retain(|other| other.handle != Some(handle));
        if self.current.handle == Some(handle) {
            self.current = Surface::default();
        }
    }

    #[cfg(feature = "cli")]
    pub fn set_size(&mut self, size: [u32; 2]) {
        (self.current.size, self.current.exact_at) = (size, Some(Value::one(0)));
    }

    /// Asks for the size if the viewport has changed, and otherwise as often as that is cheap.
    pub fn update_size(&mut self, state: &State, ask: impl FnOnce() -> Option<[u32; 2]>) {
        let (viewport, started) = (Some(state[Row::VIEWPORT.slot()].value), Instant::now());
        let (count, next_at) = self.asks;
        if self.current.exact_at == viewport && count >= FREE_ASKS && next_at.is_some_and(|at| started < at) {
            return;
        }
        if let Some(size) = ask() {
            (self.current.size, self.current.exact_at) = (size, viewport);
        }
        let pause = (started.elapsed() * ASKING_SHARE).min(std::time::Duration::from_millis(250));
        self.asks = (count.saturating_add(1), Some(started + pause));
    }
}

impl Surface {
    pub fn exists(&self) -> bool {
        self.handle != Some(0) && !self.size.contains(&0)
    }

    #[cfg(any(can_preload, feature = "cli"))]
    pub fn has_exact_size(&self) -> bool {
        self.exact_at.is_some()
    }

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

    pub fn needs_probe(&self) -> bool {
        !self.is_probed && self.handle != Some(0)
    }

    /// Some drivers answer with an error.
    pub fn probe(&mut self, driver: &mut Driver, device: &Device) {
        let target = if device.has_row(Row::READ_FRAMEBUFFER) { DRAW_FRAMEBUFFER } else { FRAMEBUFFER };
        let bound =
            if device.has_row(Row::DRAW_FRAMEBUFFER) { driver.integer(DRAW_FRAMEBUFFER_BINDING) } else { 0 };
        if bound == 0 {
            self.reach(driver.integers(VIEWPORT));
            self.format = format_of_bound(driver, device);
        } else {
            make(driver, Command::BindFramebuffer, &[target, 0]);
            self.format = format_of_bound(driver, device);
            make(driver, Command::BindFramebuffer, &[target, bound]);
        }
        self.is_probed = true;
    }
}

fn format_of_bound(driver: &mut Driver, device: &Device) -> SurfaceFormat {
    let samples = driver.integer(SAMPLES) as u8;
    let can_ask = driver.can_call(Command::GetFramebufferAttachmentParameteriv) && device.version >= 30;
    let color = match device.api {
        Api::Es => BACK,
        _ if driver.integer(DOUBLEBUFFER) != 0 => BACK_LEFT,
        _ => FRONT_LEFT,
    };
    let mut ask = |attachment, name| {
        let exists =
            can_ask && driver.attachment_value(attachment, FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) != NONE;
        if exists { driver.attachment_value(attachment, name) } else { 0 }
    };
    let srgb = ask(color, FRAMEBUFFER_ATTACHMENT_COLOR_ENCODING) == SRGB;
    let bits = if device.api == Api::Core {
        [
            (color, FRAMEBUFFER_ATTACHMENT_RED_SIZE),
            (color, FRAMEBUFFER_ATTACHMENT_GREEN_SIZE),
            (color, FRAMEBUFFER_ATTACHMENT_BLUE_SIZE),
            (color, FRAMEBUFFER_ATTACHMENT_ALPHA_SIZE),
            (DEPTH, FRAMEBUFFER_ATTACHMENT_DEPTH_SIZE),
            (STENCIL, FRAMEBUFFER_ATTACHMENT_STENCIL_SIZE),
        ]
        .map(|(attachment, name)| ask(attachment, name))
    } else {
        [RED_BITS, GREEN_BITS, BLUE_BITS, ALPHA_BITS, DEPTH_BITS, STENCIL_BITS]
            .map(|name| driver.integer(name))
    };
    let [red, green, blue, alpha, depth, stencil] = bits.map(|bits| bits as u8);
    SurfaceFormat { color: [red, green, blue], alpha, depth, stencil, samples, srgb }
}
