//! The format and type in which an image's pixels are read from a framebuffer, and given to a texture, with no loss.

use crate::gl::enums::*;
use crate::gl::{pixel_size, scalar_size};
use crate::record::keep::Definition;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Transfer {
    pub format: u32,
    pub kind: u32,
}

pub struct Pixels {
    pub transfer: Transfer,
    pub bytes: Vec<u8>,
}

/// What GLES takes for an internal format. `kind` is the type that an unsized one was given with, or 0.
pub fn transfer_of(internal: u32, kind: u32) -> Option<Transfer> {
    let given = if kind == 0 { UNSIGNED_BYTE } else { kind };
    let (format, kind) = match internal {
        RGBA | RGB | RG | RED | BGRA | SRGB | SRGB_ALPHA | ALPHA | LUMINANCE | LUMINANCE_ALPHA => {
            (internal, given)
        }
        RGBA8 | SRGB8_ALPHA8 | RGBA4 | RGB5_A1 => (RGBA, UNSIGNED_BYTE),
        BGRA8_EXT => (BGRA, UNSIGNED_BYTE),
        RGB8 | SRGB8 | RGB565 => (RGB, UNSIGNED_BYTE),
        RG8 => (RG, UNSIGNED_BYTE),
        R8 => (RED, UNSIGNED_BYTE),
        RGB10_A2 => (RGBA, UNSIGNED_INT_2_10_10_10_REV),
        RGBA16 => (RGBA, UNSIGNED_SHORT),
        RG16 => (RG, UNSIGNED_SHORT),
        R16 => (RED, UNSIGNED_SHORT),
        RGBA16F | RGBA32F => (RGBA, FLOAT),
        RGB16F | RGB32F | R11F_G11F_B10F | RGB9_E5 => (RGB, FLOAT),
        RG16F | RG32F => (RG, FLOAT),
        R16F | R32F => (RED, FLOAT),
        RGB10_A2UI => (RGBA_INTEGER, UNSIGNED_INT_2_10_10_10_REV),
        DEPTH_COMPONENT if kind == UNSIGNED_SHORT => (DEPTH_COMPONENT, kind),
        DEPTH_COMPONENT16 => (DEPTH_COMPONENT, UNSIGNED_SHORT),
        DEPTH_COMPONENT | DEPTH_COMPONENT24 | DEPTH_COMPONENT32 => (DEPTH_COMPONENT, UNSIGNED_INT),
        DEPTH_COMPONENT32F => (DEPTH_COMPONENT, FLOAT),
        DEPTH_STENCIL | DEPTH24_STENCIL8 => (DEPTH_STENCIL, UNSIGNED_INT_24_8),
        DEPTH32F_STENCIL8 => (DEPTH_STENCIL, FLOAT_32_UNSIGNED_INT_24_8_REV),
        STENCIL_INDEX | STENCIL_INDEX8 => (STENCIL_INDEX, UNSIGNED_BYTE),
        _ => return integer_transfer(internal),
    };
    Some(Transfer { format, kind })
}

fn integer_transfer(internal: u32) -> Option<Transfer> {
    let by_format = [
        (RED_INTEGER, [R8I, R8UI, R16I, R16UI, R32I, R32UI]),
        (RG_INTEGER, [RG8I, RG8UI, RG16I, RG16UI, RG32I, RG32UI]),
        (RGB_INTEGER, [RGB8I, RGB8UI, RGB16I, RGB16UI, RGB32I, RGB32UI]),
        (RGBA_INTEGER, [RGBA8I, RGBA8UI, RGBA16I, RGBA16UI, RGBA32I, RGBA32UI]),
    ];
    // The types from GL_BYTE on are in the same order.
    by_format.into_iter().find_map(|(format, internals)| {
        Some(Transfer { format, kind: BYTE + internals.iter().position(|&each| each == internal)? as u32 })
    })
}

/// Whether every GLES driver can draw into an image, and so read it back. Depth is never uploaded in practice.
pub fn is_always_readable(definition: &Definition) -> bool {
    let Some(Transfer { format, kind }) = transfer_of(definition.internal, definition.kind) else {
        return false;
    };
    definition.internal != SRGB8
        && matches!(format, RGBA | RGB | RG | RED | RED_INTEGER | RG_INTEGER | RGBA_INTEGER)
        && !matches!(kind, FLOAT | HALF_FLOAT | HALF_FLOAT_OES)
}

impl Transfer {
    /// Where a framebuffer has such an image.
    pub fn attachment(self) -> u32 {
        match self.format {
            DEPTH_COMPONENT => DEPTH_ATTACHMENT,
            STENCIL_INDEX => STENCIL_ATTACHMENT,
            DEPTH_STENCIL => DEPTH_STENCIL_ATTACHMENT,
            _ => COLOR_ATTACHMENT0,
        }
    }

    /// For `glBlitFramebuffer`.
    pub fn mask(self) -> u32 {
        match self.format {
            DEPTH_COMPONENT => DEPTH_BUFFER_BIT,
            STENCIL_INDEX => STENCIL_BUFFER_BIT,
            DEPTH_STENCIL => DEPTH_BUFFER_BIT | STENCIL_BUFFER_BIT,
            _ => COLOR_BUFFER_BIT,
        }
    }

    fn is_integer(self) -> bool {
        matches!(self.format, RED_INTEGER | RG_INTEGER | RGB_INTEGER | RGBA_INTEGER)
    }

    /// What `glReadPixels` is certain to take for such an image.
    pub fn for_reading(self) -> Self {
        let kind = match self.kind {
            _ if self.attachment() != COLOR_ATTACHMENT0 => return self,
            BYTE | SHORT | INT => INT,
            _ if self.is_integer() => UNSIGNED_INT,
            FLOAT | HALF_FLOAT | HALF_FLOAT_OES => FLOAT,
            UNSIGNED_SHORT | UNSIGNED_INT_2_10_10_10_REV => self.kind,
            _ => UNSIGNED_BYTE,
        };
        Self { format: if self.is_integer() { RGBA_INTEGER } else { RGBA }, kind }
    }

    pub fn size(self) -> Option<usize> {
        pixel_size(self.format, self.kind)
    }

    /// Turns pixels that were read [as they can be](Self::for_reading) into these.
    pub fn convert(self, read: Vec<u8>) -> Option<Vec<u8>> {
        let from = self.for_reading();
        if from == self {
            return Some(read);
        }
        let (width, mut bytes) = (scalar_size(from.kind)?, Vec::with_capacity(read.len()));
        let fields: &[u32] = match self.kind {
            UNSIGNED_SHORT_5_6_5 => &[5, 6, 5],
            UNSIGNED_SHORT_4_4_4_4 => &[4; 4],
            UNSIGNED_SHORT_5_5_5_1 => &[5, 5, 5, 1],
            _ => &[],
        };
        let channels: &[usize] = match self.format {
            BGRA => &[2, 1, 0, 3],
            ALPHA => &[3],
            LUMINANCE_ALPHA => &[0, 3],
            _ => &[0, 1, 2, 3][..pixel_size(self.format, UNSIGNED_BYTE)?],
        };
        let word = |value: &[u8]| value.first_chunk().map_or(0, |&word| u32::from_ne_bytes(word));
        for pixel in read.chunks_exact(4 * width) {
            if !fields.is_empty() {
                let pack = |packed: u32, (bits, &value): (&u32, &u8)| {
                    packed << bits | u32::from(value) >> (8 - bits)
                };
                bytes.extend((fields.iter().zip(pixel).fold(0, pack) as u16).to_ne_bytes());
            } else if self.kind == UNSIGNED_INT_2_10_10_10_REV {
                bytes.extend(
                    pixel
                        .chunks(4)
                        .zip([0, 10, 20, 30])
                        .map(|(value, at)| word(value) << at)
                        .sum::<u32>()
                        .to_ne_bytes(),
                );
            } else {
                for value in channels.iter().map(|channel| &pixel[channel * width..][..width]) {
                    match self.kind {
                        HALF_FLOAT | HALF_FLOAT_OES => {
                            bytes.extend(half_of(f32::from_bits(word(value))).to_ne_bytes())
                        }
                        BYTE | UNSIGNED_BYTE if width == 4 => bytes.push(word(value) as u8),
                        SHORT | UNSIGNED_SHORT if width == 4 => {
                            bytes.extend((word(value) as u16).to_ne_bytes())
                        }
                        _ => bytes.extend_from_slice(value),
                    }
                }
            }
        }
        Some(bytes)
    }
}

/// For a value that has come from a half float, so that nothing is rounded.
fn half_of(value: f32) -> u16 {
    let sign = (value.to_bits() >> 16) as u16 & 0x8000;
    let rest = match value.abs() {
        size if !size.is_finite() => 0x7C00 | u32::from(size.is_nan()) << 9,
        size if size < 1.0 / 16384.0 => (size * 16_777_216.0) as u32,
        size => (size.to_bits() >> 13) - ((127 - 15) << 10),
    };
    sign | rest as u16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn read_pixels_go_back_into_the_form_that_their_format_takes() {
        let convert =
            |internal, kind, read: &[u8]| transfer_of(internal, kind).unwrap().convert(read.into()).unwrap();
        assert_eq!(convert(RGB8, 0, &[1, 2, 3, 4]), [1, 2, 3]);
        assert_eq!(convert(BGRA, 0, &[1, 2, 3, 4]), [3, 2, 1, 4]);
        assert_eq!(convert(RGB, UNSIGNED_SHORT_5_6_5, &[255, 0, 8, 255]), 0xF801_u16.to_ne_bytes());
        assert_eq!(convert(RG8I, 0, bytemuck::cast_slice(&[-2, 3, 0, 1])), [254, 3]);
        let halves =
            convert(RGBA, HALF_FLOAT_OES, bytemuck::cast_slice(&[1.0, -0.5, 65504.0, 2_f32.powi(-24)]));
        assert_eq!(halves, bytemuck::cast_slice::<u16, u8>(&[0x3C00, 0xB800, 0x7BFF, 1]));
    }
}
