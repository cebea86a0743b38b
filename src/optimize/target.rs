//! Whether the framebuffer in use lets draws be held and merged.

use super::DriverAccess;
use super::cause::{Cause, stated};
use super::cost::DriverTraits;
use super::textures::Units;
use crate::gl::enums::*;
use crate::gl::{Api, Command, Family, Row};

const MAX_REMEMBERED: usize = 16;

#[derive(Default)]
pub struct Target {
    framebuffer: u32,
    is_complete: bool,
    pub textures: Vec<u32>,
    /// Draws fail while blending is on, as it has 32-bit floats that the driver cannot blend.
    refuses_blending: bool,
    /// Fixed-function draws fail.
    has_integers: bool,
    /// With neither depth nor stencil, llvmpipe looks for rectangles among a draw's vertices, and rounds them otherwise
    /// than triangles. Which it finds depends on the draw's mode, count and indexing.
    pub shows_form: bool,
}

/// What the driver said of each framebuffer, until something may have changed it.
#[derive(Default)]
pub struct Targets {
    checked: Vec<Target>,
    /// The one that was accepted last.
    current: usize,
}

impl Targets {
    pub fn forget(&mut self) {
        self.checked.clear();
    }

    /// The default framebuffer changes only with the window.
    pub fn forget_objects(&mut self) {
        self.checked.retain(|checked| checked.framebuffer == 0);
    }

    /// What the open batch draws into.
    pub fn current(&self) -> &Target {
        &self.checked[self.current]
    }

    /// Checks that a draw that samples these units is certain to succeed, and cannot read what an earlier one wrote.
    pub fn accept(
        &mut self,
        gl: &mut DriverAccess,
        traits: DriverTraits,
        units: &Units,
        is_fixed_function: bool,
    ) -> Result<&Target, Cause> {
        let bound = gl.learn(Row::DRAW_FRAMEBUFFER.slot());
        let bound = bound.ok_or(stated!(Target, "the framebuffer is not known"))?.first();
        self.current =
            self.checked.iter().position(|checked| checked.framebuffer == bound).unwrap_or_else(|| {
                self.checked.truncate(MAX_REMEMBERED);
                self.checked.push(check(gl, traits, bound));
                self.checked.len() - 1
            });
        let target = self.current();
        if !target.is_complete {
            return Err(stated!(Target, "the framebuffer is incomplete"));
        }
        let is_blending =
            |gl: &mut DriverAccess| gl.learn(Row::BLEND.slot()).is_none_or(|on| on.first() != 0);
        if target.refuses_blending && is_blending(gl) || target.has_integers && is_fixed_function {
            return Err(stated!(Target, "the framebuffer's format may make the draw fail"));
        }
        if target.shows_form && !gl.driver.can_call(Command::MultiDrawArrays) {
            return Err(stated!(Target, "llvmpipe rounds a merged draw otherwise with no depth buffer"));
        }
        let may_alias = bound != 0 && !units.is_empty() && gl.state.shared_storage;
        if may_alias
            || !target.textures.is_empty() && !units.iter().all(|unit| avoids(gl, unit, &target.textures))
        {
            return Err(stated!(Target, "the draw may sample a texture that it draws into"));
        }
        Ok(target)
    }
}

/// Whether a unit is known to have none of `textures` bound.
fn avoids(gl: &mut DriverAccess, unit: u32, textures: &[u32]) -> bool {
    textures.iter().all(|&texture| {
        let known = gl.state.share.texture_target(texture, true);
        let targets = known.as_ref().map_or(Family::TEXTURE.rows, std::slice::from_ref);
        targets.iter().all(|&target| {
            !gl.state.device.has_row(target)
                || gl.learn_on_unit(target.at(unit)).is_some_and(|bound| bound.first() != texture)
        })
    })
}

fn check(gl: &mut DriverAccess, traits: DriverTraits, framebuffer: u32) -> Target {
    let DriverAccess { driver, state, journal } = gl;
    let device = &state.device;
    let is_complete = !driver.can_call(Command::CheckFramebufferStatus)
        || driver.CheckFramebufferStatus(FRAMEBUFFER) == FRAMEBUFFER_COMPLETE;
    let mut target = Target { framebuffer, is_complete, ..Target::default() };
    if framebuffer == 0 {
        target.shows_form = traits.is_llvmpipe
            && is_complete
            && match device.api {
                Api::Core => {
                    [DEPTH, STENCIL].map(|at| driver.attachment_value(at, FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE))
                }
                _ => [DEPTH_BITS, STENCIL_BITS].map(|name| driver.integer(name)),
            } == [0; 2];
        return target;
    }
    target.shows_form = traits.is_llvmpipe;
    journal.queries += device.color_attachments;
    let colors = (0..device.color_attachments).map(|at| COLOR_ATTACHMENT0 + at);
    for attachment in colors.chain([DEPTH_ATTACHMENT, STENCIL_ATTACHMENT]) {
        let mut value = |name| driver.attachment_value(attachment, name);
        match value(FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) {
            NONE => continue,
            TEXTURE => target.textures.push(value(FRAMEBUFFER_ATTACHMENT_OBJECT_NAME)),
            _ => {}
        }
        if matches!(attachment, DEPTH_ATTACHMENT | STENCIL_ATTACHMENT) {
            target.shows_form = false;
        } else if device.version >= 30 && is_complete {
            match value(FRAMEBUFFER_ATTACHMENT_COMPONENT_TYPE) {
                INT | UNSIGNED_INT => target.has_integers = true,
                FLOAT if device.api == Api::Es && !device.has("EXT_float_blend") => {
                    target.refuses_blending |= value(FRAMEBUFFER_ATTACHMENT_RED_SIZE) == 32
                }
                _ => {}
            }
        }
    }
    target
}
