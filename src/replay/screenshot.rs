//! Reads a frame back, and saves it as a PNG file.

use std::path::Path;

use anyhow::{Context, Result};
use glow::HasContext;

#[derive(Clone, PartialEq, Eq)]
pub struct Picture {
    pub size: [u32; 2],
    /// The bottom row first.
    pub pixels: Vec<[u8; 4]>,
}

/// What has been drawn on the default framebuffer. All the state that this needs is put back.
///
/// # Safety
/// The context must be current.
pub unsafe fn read(gl: &glow::Context, size: [u32; 2]) -> Picture {
    // SAFETY: passed on to the caller.
    unsafe { read_from(gl, None, size) }
}

/// # Safety
/// The context must be current.
pub unsafe fn read_from(gl: &glow::Context, source: Option<glow::Framebuffer>, size: [u32; 2]) -> Picture {
    let size = size.map(|side| side.clamp(1, 16384));
    let mut picture = Picture { size, pixels: Vec::new() };
    // SAFETY: passed on to the caller.
    unsafe { read_into(gl, source, &mut picture) };
    picture
}

/// Reads as many pixels as the picture's size says.
///
/// # Safety
/// The context must be current.
pub unsafe fn read_into(gl: &glow::Context, source: Option<glow::Framebuffer>, picture: &mut Picture) {
    picture.pixels.resize(picture.size[0] as usize * picture.size[1] as usize, [0; 4]);
    let bytes = picture.pixels.as_flattened_mut();
    // SAFETY: passed on to the caller, and there are four bytes for each pixel.
    unsafe { read_bytes(gl, source, picture.size, [glow::RGBA, glow::UNSIGNED_BYTE], bytes) };
}

/// # Safety
/// The context must be current, and `bytes` must have room for each pixel in that format and type, with rows padded
/// to four bytes.
pub unsafe fn read_bytes(
    gl: &glow::Context,
    source: Option<glow::Framebuffer>,
    size: [u32; 2],
    [format, kind]: [u32; 2],
    bytes: &mut [u8],
) {
    let (has_pack_state, has_read_target) =
        (gl.version().major >= 3 || !gl.version().is_embedded, gl.version().major >= 3);
    let (target, binding) = if has_read_target {
        (glow::READ_FRAMEBUFFER, glow::READ_FRAMEBUFFER_BINDING)
    } else {
        (glow::FRAMEBUFFER, glow::FRAMEBUFFER_BINDING)
    };
    let plain = [
        (glow::PACK_ALIGNMENT, 4),
        (glow::PACK_ROW_LENGTH, 0),
        (glow::PACK_SKIP_ROWS, 0),
        (glow::PACK_SKIP_PIXELS, 0),
    ];
    let plain = &plain[..if has_pack_state { 4 } else { 1 }];
    // SAFETY: passed on to the caller; with the plain pack state, there is room for every pixel.
    unsafe {
        let (framebuffer, buffer) = (
            gl.get_parameter_framebuffer(binding),
            has_pack_state.then(|| gl.get_parameter_buffer(glow::PIXEL_PACK_BUFFER_BINDING)).flatten(),
        );
        let packing: Vec<_> = plain.iter().map(|&(name, _)| (name, gl.get_parameter_i32(name))).collect();
        let set = |bound, pack_buffer, packing: &[(u32, i32)]| {
            if framebuffer != source {
                gl.bind_framebuffer(target, bound);
            }
            if buffer.is_some() {
                gl.bind_buffer(glow::PIXEL_PACK_BUFFER, pack_buffer);
            }
            for &(name, value) in packing {
                gl.pixel_store_i32(name, value);
            }
        };
        set(source, None, plain);
        gl.read_pixels(
            0,
            0,
            size[0] as i32,
            size[1] as i32,
            format,
            kind,
            glow::PixelPackData::Slice(Some(bytes)),
        );
        set(framebuffer, buffer, &packing);
    }
}

impl Picture {
    /// Without its alpha, as a window shows it.
    pub fn top_first_rgb(&self) -> Vec<u8> {
        self.pixels
            .chunks(self.size[0] as usize)
            .rev()
            .flatten()
            .flat_map(|pixel| &pixel[..3])
            .copied()
            .collect()
    }

    pub fn to_png(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.size[0], self.size[1]);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(&self.top_first_rgb())?;
        Ok(file)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        crate::files::write(path, crate::files::FileKind::Png, &self.to_png()?)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}
