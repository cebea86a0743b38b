//! How many primitives, and how many bytes, GL's enums stand for.

use super::enums::*;
use super::{Args, Command};

/// The internal format, width and height that a call gives to the first level of a two-dimensional texture.
/// The call's first argument is the target, or else the texture.
pub fn first_level(command: Command, args: Args) -> Option<[u32; 3]> {
    let positions = match command.core() {
        Command::TexImage2D | Command::CompressedTexImage2D if args.uint(1) == 0 => [2, 3, 4],
        Command::TexStorage2D | Command::TextureStorage2D => [2, 3, 4],
        Command::CopyTexImage2D if args.uint(1) == 0 => [2, 5, 6],
        _ => return None,
    };
    Some(positions.map(|at| args.uint(at)))
}

/// The whole primitives that `vertices` make. A mode that does not exist makes none.
#[inline(always)]
pub fn primitive_count(mode: u32, vertices: i32, patch_vertices: u32) -> u64 {
    let vertices = vertices.max(0) as u32;
    // Tested first, so that the usual case needs no jump table.
    if mode == TRIANGLES {
        return (vertices / 3).into();
    }
    u64::from(match mode {
        POINTS => vertices,
        LINES => vertices / 2,
        LINE_STRIP => vertices.saturating_sub(1),
        LINE_LOOP if vertices >= 2 => vertices,
        TRIANGLE_STRIP | TRIANGLE_FAN => vertices.saturating_sub(2),
        QUADS | LINES_ADJACENCY => vertices / 4,
        QUAD_STRIP => vertices.saturating_sub(2) / 2,
        POLYGON => (vertices >= 3).into(),
        LINE_STRIP_ADJACENCY => vertices.saturating_sub(3),
        TRIANGLES_ADJACENCY => vertices / 6,
        TRIANGLE_STRIP_ADJACENCY => vertices.saturating_sub(4) / 2,
        PATCHES => vertices / patch_vertices,
        _ => 0,
    })
}

#[inline(always)]
pub fn scalar_size(scalar: u32) -> Option<usize> {
    match scalar {
        BYTE | UNSIGNED_BYTE => Some(1),
        SHORT | UNSIGNED_SHORT | HALF_FLOAT | HALF_FLOAT_OES => Some(2),
        INT | UNSIGNED_INT | FLOAT | FIXED => Some(4),
        DOUBLE => Some(8),
        _ => None,
    }
}

#[inline]
pub fn index_size(index_type: u32) -> Option<usize> {
    scalar_size(index_type).filter(|_| matches!(index_type, UNSIGNED_BYTE | UNSIGNED_SHORT | UNSIGNED_INT))
}

/// The bytes in one pixel of client memory.
pub fn pixel_size(format: u32, pixel_type: u32) -> Option<usize> {
    match pixel_type {
        UNSIGNED_BYTE_3_3_2 | UNSIGNED_BYTE_2_3_3_REV => Some(1),
        UNSIGNED_SHORT_5_6_5
        | UNSIGNED_SHORT_5_6_5_REV
        | UNSIGNED_SHORT_4_4_4_4
        | UNSIGNED_SHORT_4_4_4_4_REV
        | UNSIGNED_SHORT_5_5_5_1
        | UNSIGNED_SHORT_1_5_5_5_REV => Some(2),
        UNSIGNED_INT_8_8_8_8
        | UNSIGNED_INT_8_8_8_8_REV
        | UNSIGNED_INT_10_10_10_2
        | UNSIGNED_INT_2_10_10_10_REV
        | UNSIGNED_INT_24_8
        | UNSIGNED_INT_10F_11F_11F_REV
        | UNSIGNED_INT_5_9_9_9_REV => Some(4),
        FLOAT_32_UNSIGNED_INT_24_8_REV => Some(8),
        _ => Some(scalar_size(pixel_type)? * components(format)?),
    }
}

fn components(format: u32) -> Option<usize> {
    match format {
        RED
        | GREEN
        | BLUE
        | ALPHA
        | LUMINANCE
        | INTENSITY
        | COLOR_INDEX
        | DEPTH_COMPONENT
        | STENCIL_INDEX
        | RED_INTEGER
        | GREEN_INTEGER
        | BLUE_INTEGER
        | ALPHA_INTEGER
        | LUMINANCE_INTEGER_EXT => Some(1),
        RG | RG_INTEGER | LUMINANCE_ALPHA | LUMINANCE_ALPHA_INTEGER_EXT => Some(2),
        RGB | BGR | RGB_INTEGER | BGR_INTEGER | SRGB => Some(3),
        RGBA | BGRA | ABGR_EXT | RGBA_INTEGER | BGRA_INTEGER | SRGB_ALPHA => Some(4),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_primitives_count() {
        for (mode, vertices, expected) in [
            (TRIANGLES, 8, 2),
            (TRIANGLES, -3, 0),
            (TRIANGLE_STRIP, 4, 2),
            (TRIANGLE_FAN, 2, 0),
            (LINE_LOOP, 1, 0),
            (LINE_LOOP, 5, 5),
            (QUAD_STRIP, 7, 2),
            (TRIANGLE_STRIP_ADJACENCY, 8, 2),
            (PATCHES, 9, 2),
            (0xDEAD, 9, 0),
        ] {
            assert_eq!(primitive_count(mode, vertices, 4), expected, "mode {mode}, {vertices} vertices");
        }
    }

    #[test]
    fn a_packed_type_is_the_whole_pixel() {
        assert_eq!(pixel_size(RGB, UNSIGNED_SHORT_5_6_5), Some(2));
        assert_eq!(pixel_size(RGB, FLOAT), Some(12));
        assert_eq!(pixel_size(0xDEAD, FLOAT), None);
    }
}
