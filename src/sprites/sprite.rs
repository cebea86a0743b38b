//! What is drawn, and where.

/// A column-major 4x4 matrix.
pub type Matrix = [f32; 16];

/// Puts (0, 0) at the top left of the viewport and `size` at its bottom right.
pub fn pixel_projection([width, height]: [f32; 2]) -> Matrix {
    let (x, y) = (2.0 / width, -2.0 / height);
    [x, 0.0, 0.0, 0.0, 0.0, y, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, -1.0, 1.0, 0.0, 1.0]
}

/// How a sprite combines with what is under it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Blend {
    /// Covers by its alpha.
    #[default]
    Alpha,
    /// Covers by its alpha, by which its colours have been multiplied already.
    Premultiplied,
    /// Adds its colour, times its alpha.
    Additive,
    /// Replaces, which is the cheapest.
    Opaque,
}

/// A rectangle of a texture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    /// The texture, or the atlas page.
    pub texture: glow::Texture,
    /// Left, top, right and bottom, from 0 to 1. Swap two to mirror the picture.
    pub uv: [f32; 4],
    /// Its width and height in texels.
    pub size: [f32; 2],
}

impl Region {
    /// All of a texture of this size.
    pub fn whole(texture: glow::Texture, size: [u32; 2]) -> Self {
        Self { texture, uv: [0.0, 0.0, 1.0, 1.0], size: size.map(|side| side as f32) }
    }

    /// A source rectangle, in texels from this region's top left: a frame of a sheet, or the used part of a padded
    /// image. Edges inside this region are drawn in by half a texel, so that filtering never reaches a neighbour.
    pub fn part(self, corner: [u32; 2], size: [u32; 2]) -> Self {
        let edges = |axis: usize| {
            let (start, end) = (corner[axis] as f32, corner[axis] as f32 + size[axis] as f32);
            let inset = [
                if start > 0.0 { start + 0.5 } else { 0.0 },
                if end < self.size[axis] { end - 0.5 } else { self.size[axis] },
            ];
            inset.map(|texel| {
                self.uv[axis] + (self.uv[axis + 2] - self.uv[axis]) * (texel / self.size[axis]).min(1.0)
            })
        };
        let ([left, right], [top, bottom]) = (edges(0), edges(1));
        Self { uv: [left, top, right, bottom], size: size.map(|side| side as f32), ..self }
    }
}

/// One textured rectangle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sprite {
    /// What it shows.
    pub region: Region,
    /// Where its centre is. It turns about this point.
    pub center: [f32; 2],
    /// Its width and height.
    pub size: [f32; 2],
    /// In radians, from the x axis towards the y axis.
    pub rotation: f32,
    /// Red, green, blue and alpha, by which the texture is multiplied.
    pub tint: [u8; 4],
    /// Higher layers cover lower ones. Within a layer, later sprites cover earlier ones.
    pub layer: i32,
    /// How it combines with what is under it.
    pub blend: Blend,
}

/// What cannot change within a draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Material {
    pub texture: glow::Texture,
    pub blend: Blend,
}

/// A sprite's top left corner, and the edges that lead from it.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub origin: [f32; 2],
    pub across: [f32; 2],
    pub down: [f32; 2],
}

impl Sprite {
    /// An upright, untinted, alpha-blended sprite in layer 0, at the region's own size.
    pub fn new(region: Region, center: [f32; 2]) -> Self {
        Self {
            region,
            center,
            size: region.size,
            rotation: 0.0,
            tint: [255; 4],
            layer: 0,
            blend: Blend::Alpha,
        }
    }

    #[inline]
    pub(super) fn material(&self) -> Material {
        Material { texture: self.region.texture, blend: self.blend }
    }

    /// The cosine and sine of its rotation.
    #[inline]
    pub(super) fn turn(&self) -> [f32; 2] {
        let (sin, cos) = if self.rotation == 0.0 { (0.0, 1.0) } else { self.rotation.sin_cos() };
        [cos, sin]
    }

    #[inline]
    pub(super) fn frame(&self, [cos, sin]: [f32; 2]) -> Frame {
        let (across, down) =
            ([cos * self.size[0], sin * self.size[0]], [-sin * self.size[1], cos * self.size[1]]);
        Frame {
            origin: [0, 1].map(|axis| self.center[axis] - 0.5 * (across[axis] + down[axis])),
            across,
            down,
        }
    }
}
