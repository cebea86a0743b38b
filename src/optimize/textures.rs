//! The texture units that a batch samples, and those that it borrows in order to switch between textures.

use super::DriverAccess;
use super::cause::{Cause, stated};
use crate::gl::enums::*;
use crate::gl::{Api, Per, Row, Slot, Value};

pub const MAX_TEXTURES: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Units([u64; Per::Unit.capacity() as usize / 64]);

impl Units {
    /// Those that fixed-function texturing can read.
    pub fn below(count: u32) -> Self {
        let mut units = Self::default();
        units.0[0] = (1 << count) - 1;
        units
    }

    /// Tells whether it is new.
    pub fn insert(&mut self, unit: u32) -> bool {
        let is_new = !self.contains(unit);
        self.0[unit as usize / 64] |= 1 << (unit % 64);
        is_new
    }

    #[inline(always)]
    pub fn contains(&self, unit: u32) -> bool {
        self.0[unit as usize / 64] & 1 << (unit % 64) != 0
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&bits| bits == 0)
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let words = (0..).step_by(64).zip(self.0);
        words.flat_map(|(first, bits)| super::geometry::numbers(bits).map(move |at| first + at))
    }
}

/// The textures that a batch's draws have had on the unit of the switched sampler.
pub struct Choices {
    /// The program's binding.
    pub slot: Slot,
    /// The first is the sampler's own, and the rest are borrowed.
    units: [u32; MAX_TEXTURES],
    /// Those past `count` repeat the first.
    textures: [u32; MAX_TEXTURES],
    pub count: usize,
    pub limit: usize,
}

impl Choices {
    /// Finds units on which a texture would be sampled just as it is on `own`. Nothing may be pending.
    pub fn new(gl: &mut DriverAccess, own: u32, sampled: &Units, limit: usize) -> Option<Self> {
        // Moving an image-backed texture to another unit would bind it, and so pick up new contents.
        if gl.state.shared_storage {
            return None;
        }
        let learn = |gl: &mut DriverAccess, unit| {
            gl.learn_on_unit(Row::TEXTURE_2D.at(unit))?;
            gl.learn_on_unit(Row::SAMPLER.at(unit))?;
            gl.learn_on_unit(Row::UNIT_LOD_BIAS.at(unit))
        };
        gl.learn(Row::ACTIVE_TEXTURE.slot())?;
        let (bias, slot) = (learn(gl, own)?, Row::TEXTURE_2D.at(own));
        let textures = [gl.state[slot].value.first(); MAX_TEXTURES];
        let mut choices = Self { slot, units: [own; MAX_TEXTURES], textures, count: 1, limit };
        let spare =
            (0..gl.state.device.indices(Row::TEXTURE_2D).into()).filter(|&unit| !sampled.contains(unit));
        let mut found = 1;
        for unit in spare.take(limit - 1) {
            if learn(gl, unit) == Some(bias) {
                choices.units[found] = unit;
                found += 1;
            }
        }
        choices.limit = found;
        (found > 1).then_some(choices)
    }

    /// Textures come in any order, so this has no branch to mispredict.
    #[inline(always)]
    pub fn position(&self, texture: u32) -> Option<usize> {
        let matches =
            (0..MAX_TEXTURES).fold(0, |bits, at| bits | u32::from(self.textures[at] == texture) << at);
        (matches != 0).then(|| matches.trailing_zeros() as usize)
    }

    pub fn textures(&self) -> &[u32] {
        &self.textures[..self.count]
    }

    /// The unit for each choice. Those that are not used have the sampler's own.
    pub fn units(&self) -> impl Iterator<Item = u32> {
        (0..MAX_TEXTURES).map(|at| self.units[if at < self.count { at } else { 0 }])
    }

    /// Binds the program's present texture to the next unit. That is done at once, and not when the batch is sent,
    /// so that it outlives being deleted by another context.
    pub fn add(&mut self, gl: &mut DriverAccess, attached: &[u32]) -> Result<(), Cause> {
        let (texture, own, unit) = (gl.state[self.slot].value, self.units[0], self.units[self.count]);
        if attached.contains(&texture.first()) {
            return Err(stated!(Target, "the draw may sample a texture that it draws into"));
        }
        gl.send(Row::TEXTURE_2D.at(unit), texture);
        if let Some(sampler) = gl.driver_value(Row::SAMPLER.at(own)) {
            gl.send(Row::SAMPLER.at(unit), sampler);
        }
        let is_es2 = gl.state.device.api == Api::Es && gl.state.device.version < 30;
        if is_es2 && (has_mipmaps(gl, unit) || self.count == 1 && has_mipmaps(gl, own)) {
            return Err(stated!(
                Texture,
                "a mipmapped texture changed, which GLES 2 cannot choose in a shader"
            ));
        }
        self.textures[self.count] = texture.first();
        self.count += 1;
        Ok(())
    }
}

/// GLSL ES 1.00 leaves a mipmapped lookup inside a conditional undefined (appendix A.6).
fn has_mipmaps(gl: &mut DriverAccess, unit: u32) -> bool {
    gl.send(Row::ACTIVE_TEXTURE.slot(), Value::one(unit));
    // SAFETY: the name has one value.
    let filter = gl.driver.read(|gl, to| unsafe { gl.GetTexParameteriv(TEXTURE_2D, TEXTURE_MIN_FILTER, to) });
    !matches!(filter, NEAREST | LINEAR)
}
