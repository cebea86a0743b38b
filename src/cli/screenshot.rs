//! Saves a frame as a PNG file.

use std::path::Path;

use anyhow::{Context, Result};
use glow::HasContext;

/// Saves what has been drawn on the default framebuffer, without its alpha.
///
/// # Safety
/// The context must be current, with the default framebuffer bound and the default pack state.
pub unsafe fn save(gl: &glow::Context, [width, height]: [u32; 2], path: &Path) -> Result<()> {
    let mut pixels = vec![[0_u8; 4]; width as usize * height as usize];
    let target = glow::PixelPackData::Slice(Some(pixels.as_flattened_mut()));
    // SAFETY: passed on to the caller; there is room for every pixel.
    unsafe { gl.read_pixels(0, 0, width as i32, height as i32, glow::RGBA, glow::UNSIGNED_BYTE, target) };
    let top_first: Vec<u8> =
        pixels.chunks(width as usize).rev().flatten().flat_map(|pixel| &pixel[..3]).copied().collect();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&top_first)?;
    std::fs::write(path, file).with_context(|| format!("cannot write {}", path.display()))
}
