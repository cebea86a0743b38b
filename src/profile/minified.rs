//! Tells whether a texture is drawn much smaller than it is.
//!
//! A large texture on a small sprite may be an atlas, of which the sprite shows a part at its true size. So the GPU
//! is asked: a stand-in of the same size has white large levels and black small ones, and the picture changes when
//! it is allowed to use them only if some draw is minified.

use anyhow::Result;
use glow::HasContext;

use super::frame::LoopedFrame;
use super::pixels::{new_texture, texture_named};
use crate::gl::enums::*;
use crate::replay::screenshot::{self, Picture};

/// This level is first used where a texture is drawn at about a third of its size.
const FIRST_BLACK_LEVEL: u32 = 2;

/// # Safety
/// The context must be current.
unsafe fn stand_in(gl: &glow::Context, size: [u32; 2]) -> Result<glow::Texture> {
    // ES 2 has mipmaps only for powers of two.
    let size = size.map(|side| 1_u32 << side.max(1).ilog2());
    // SAFETY: passed on to the caller, and each level has its own bytes.
    unsafe {
        new_texture(gl, || {
            for level in 0..=size[0].max(size[1]).ilog2() {
                let [width, height] = size.map(|side: u32| (side >> level).max(1) as i32);
                let texels =
                    vec![if level < FIRST_BLACK_LEVEL { u16::MAX } else { 0 }; (width * height) as usize];
                let texels = glow::PixelUnpackData::Slice(Some(bytemuck::cast_slice(&texels)));
                gl.tex_image_2d(
                    TEXTURE_2D,
                    level as i32,
                    RGB as i32,
                    width,
                    height,
                    0,
                    RGB,
                    UNSIGNED_SHORT_5_6_5,
                    texels,
                );
            }
        })
    }
}

/// The window, after a frame in which `stand_in` takes the place of `texture`.
fn picture_with(
    frame: &mut LoopedFrame,
    texture: u32,
    stand_in: glow::Texture,
    filter: u32,
) -> Result<Picture> {
    let has_samplers = frame.rig.gl.version().major >= 3;
    // SAFETY: the player keeps its context current.
    unsafe {
        frame.play_with(|rig, _, item| {
            let Some(sampled) = item.textures.iter().find(|each| each.texture == texture) else {
                return rig.play(item.ops.clone());
            };
            let active_unit = rig.gl.get_parameter_i32(ACTIVE_TEXTURE) as u32;
            let bind = |gl: &glow::Context, texture| {
                gl.active_texture(TEXTURE0 + sampled.unit);
                gl.bind_texture(TEXTURE_2D, texture);
            };
            bind(&rig.gl, Some(stand_in));
            rig.gl.tex_parameter_i32(TEXTURE_2D, TEXTURE_MIN_FILTER, filter as i32);
            let sampler = if has_samplers { rig.gl.get_parameter_sampler(SAMPLER_BINDING) } else { None };
            if sampler.is_some() {
                rig.gl.bind_sampler(sampled.unit, None);
            }
            rig.play(item.ops.clone())?;
            if sampler.is_some() {
                rig.gl.bind_sampler(sampled.unit, sampler);
            }
            bind(&rig.gl, texture_named(texture));
            rig.gl.active_texture(active_unit);
            Ok(())
        })?;
        Ok(screenshot::read(&frame.rig.gl, frame.size))
    }
}

/// `texture` must be a 2D one that is older than the frame. It is `false` where that cannot be told.
pub fn is_minified(frame: &mut LoopedFrame, texture: u32, size: [u32; 2]) -> Result<bool> {
    // SAFETY: the player keeps its context current.
    let stand_in = unsafe { stand_in(&frame.rig.gl, size) }?;
    let plain = picture_with(frame, texture, stand_in, LINEAR)?;
    let mipmapped = picture_with(frame, texture, stand_in, LINEAR_MIPMAP_NEAREST)?;
    // The edges of a sprite are too few to matter.
    let changed = plain.pixels.iter().zip(&mipmapped.pixels).filter(|(a, b)| a != b).count();
    // A frame that draws over the last one differs anyway.
    let is_minified =
        changed * 200 > plain.pixels.len() && picture_with(frame, texture, stand_in, LINEAR)? == plain;
    // SAFETY: as above.
    unsafe { frame.rig.gl.delete_texture(stand_in) };
    Ok(is_minified)
}
