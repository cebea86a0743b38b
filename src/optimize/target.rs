//! Whether the framebuffer in use lets draws be held and merged.

use super::prepare::learn_on_unit;
use super::{DriverAccess, MERGED_UNITS};
use crate::gl::enums::*;
use crate::gl::{Command, Family, Row};

const MAX_REMEMBERED: usize = 16;

struct Checked {
    framebuffer: u32,
    complete: bool,
    textures: Vec<u32>,
}

/// What the driver said of each framebuffer, until something may have changed it.
#[derive(Default)]
pub struct Targets {
    checked: Vec<Checked>,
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

    /// The textures that the open batch draws into.
    #[inline]
    pub fn attached(&self) -> &[u32] {
        &self.checked[self.current].textures
    }

    /// Whether a draw that samples these units is certain to succeed, and cannot read what an earlier one wrote.
    pub fn accepts(&mut self, gl: &mut DriverAccess, units: u32) -> bool {
        let Some(bound) = gl.state.learn(gl.driver, Row::DRAW_FRAMEBUFFER.slot()) else {
            return false;
        };
        let at = self.checked.iter().position(|checked| checked.framebuffer == bound.first()).unwrap_or_else(
            || {
                self.checked.truncate(MAX_REMEMBERED);
                self.checked.push(check(gl, bound.first()));
                self.checked.len() - 1
            },
        );
        self.current = at;
        let Checked { complete, textures, framebuffer } = &self.checked[at];
        let mut sampled = (0..MERGED_UNITS).filter(|unit| units & 1 << unit != 0);
        let may_alias = *framebuffer != 0 && units != 0 && gl.state.shared_storage;
        *complete && !may_alias && (textures.is_empty() || sampled.all(|unit| avoids(gl, unit, textures)))
    }
}

/// Whether a unit is known to have none of `textures` bound.
fn avoids(gl: &mut DriverAccess, unit: u32, textures: &[u32]) -> bool {
    Family::TEXTURE.rows.iter().all(|&target| {
        let can_be_attached =
            |name: &u32| gl.state.share.texture_target(*name, true).is_none_or(|known| known == target);
        if !gl.state.device.has_row(target) || !textures.iter().any(can_be_attached) {
            return true;
        }
        learn_on_unit(gl, target.at(unit)).is_some_and(|bound| !textures.contains(&bound.first()))
    })
}

fn check(gl: &mut DriverAccess, framebuffer: u32) -> Checked {
    let DriverAccess { driver, state, .. } = gl;
    let complete = !driver.can_call(Command::CheckFramebufferStatus)
        || driver.CheckFramebufferStatus(FRAMEBUFFER) == FRAMEBUFFER_COMPLETE;
    let colors = (0..state.device.color_attachments).map(|at| COLOR_ATTACHMENT0 + at);
    let mut textures = Vec::new();
    for attachment in colors.chain([DEPTH_ATTACHMENT, STENCIL_ATTACHMENT]).filter(|_| framebuffer != 0) {
        if driver.attachment_value(attachment, FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) == TEXTURE {
            textures.push(driver.attachment_value(attachment, FRAMEBUFFER_ATTACHMENT_OBJECT_NAME));
        }
    }
    Checked { framebuffer, complete, textures }
}
