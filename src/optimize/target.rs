//! Whether the framebuffer in use lets draws be held and merged.

use super::Link;
use super::prepare::learn_on_unit;
use crate::gl::Command;
use crate::gl::enums::*;
use crate::state::{Slot, TEXTURE_TARGETS, TRACKED_UNITS};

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
    pub fn accepts(&mut self, link: &mut Link, units: u32) -> bool {
        // SAFETY: the context is current, and nothing is deferred when a batch starts.
        let Some(bound) = (unsafe { link.state.learn(link.driver, Slot::DRAW_FRAMEBUFFER) }) else {
            return false;
        };
        let at = self.checked.iter().position(|checked| checked.framebuffer == bound.first()).unwrap_or_else(
            || {
                self.checked.truncate(MAX_REMEMBERED);
                self.checked.push(check(link, bound.first()));
                self.checked.len() - 1
            },
        );
        self.current = at;
        let Checked { complete, textures, framebuffer } = &self.checked[at];
        let mut sampled = (0..TRACKED_UNITS).filter(|unit| units & 1 << unit != 0);
        let may_alias = *framebuffer != 0 && units != 0 && link.state.shared_storage;
        *complete && !may_alias && (textures.is_empty() || sampled.all(|unit| avoids(link, unit, textures)))
    }
}

/// Whether a unit is known to have none of `textures` bound.
fn avoids(link: &mut Link, unit: u32, textures: &[u32]) -> bool {
    (0..TEXTURE_TARGETS.len() as u32).all(|target| {
        let can_be_attached =
            |name: &u32| link.state.texture_target(*name).is_none_or(|known| known == target);
        if !TEXTURE_TARGETS[target as usize].exists_in(&link.state.device)
            || !textures.iter().any(can_be_attached)
        {
            return true;
        }
        // SAFETY: the context is current and has this target.
        let bound = unsafe { learn_on_unit(link, unit, Slot::texture(unit, target)) };
        bound.is_some_and(|bound| !textures.contains(&bound.first()))
    })
}

fn check(link: &mut Link, framebuffer: u32) -> Checked {
    let Link { driver, state, .. } = link;
    let colors = (0..state.device.color_attachments).map(|at| COLOR_ATTACHMENT0 + at);
    let attachments = colors.chain([DEPTH_ATTACHMENT, STENCIL_ATTACHMENT]).filter(|_| framebuffer != 0);
    // SAFETY: the context is current, each name has one value, and a name is asked only of a texture.
    unsafe {
        let complete = !driver.can_call(Command::CheckFramebufferStatus)
            || driver.CheckFramebufferStatus(FRAMEBUFFER) == FRAMEBUFFER_COMPLETE;
        let mut ask = |attachment, name| {
            driver.read::<u32>(|gl, to| {
                gl.GetFramebufferAttachmentParameteriv(FRAMEBUFFER, attachment, name, to)
            })
        };
        let is_texture = |&attachment: &u32| ask(attachment, FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) == TEXTURE;
        let textures: Vec<u32> = attachments.filter(is_texture).collect();
        let textures =
            textures.into_iter().map(|attachment| ask(attachment, FRAMEBUFFER_ATTACHMENT_OBJECT_NAME));
        Checked { framebuffer, complete, textures: textures.collect() }
    }
}
