//! Packs images into a few large textures, so that sprites which differ only in their image share a draw.

use etagere::{AtlasAllocator, size2};
use glow::HasContext;

use super::{Region, SpriteError};

/// RGBA pixels with 8 bits a channel, the top row first.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    size: [u32; 2],
    pixels: &'a [[u8; 4]],
}

impl<'a> Image<'a> {
    /// Checks that `pixels` is as long as `size` needs.
    pub fn new(size: [u32; 2], pixels: &'a [u8]) -> Result<Self, SpriteError> {
        if pixels.is_empty() || pixels.len() as u128 != u128::from(size[0]) * u128::from(size[1]) * 4 {
            return Err(SpriteError::ImageLength { size, bytes: pixels.len() });
        }
        Ok(Self { size, pixels: pixels.as_chunks().0 })
    }

    /// Makes a texture of this image alone, with linear filtering. The caller deletes it.
    ///
    /// # Safety
    /// See the [module](super).
    pub unsafe fn upload(self, gl: &glow::Context) -> Result<Region, SpriteError> {
        // SAFETY: the caller vouches that the context is current; the pixels are as long as the size needs, with the unpacking set here.
        unsafe {
            self.check_fits(0, gl.get_parameter_i32(glow::MAX_TEXTURE_SIZE) as u32)?;
            let texture = gl.create_texture()?;
            gl.bind_texture(glow::TEXTURE_2D, Some(texture));
            for (name, value) in [
                (glow::TEXTURE_MIN_FILTER, glow::LINEAR),
                (glow::TEXTURE_MAG_FILTER, glow::LINEAR),
                (glow::TEXTURE_WRAP_S, glow::CLAMP_TO_EDGE),
                (glow::TEXTURE_WRAP_T, glow::CLAMP_TO_EDGE),
            ] {
                gl.tex_parameter_i32(glow::TEXTURE_2D, name, value as i32);
            }
            gl.pixel_store_i32(glow::UNPACK_ALIGNMENT, 4);
            if gl.version().major >= 3 || !gl.version().is_embedded {
                gl.bind_buffer(glow::PIXEL_UNPACK_BUFFER, None);
                for name in [glow::UNPACK_ROW_LENGTH, glow::UNPACK_SKIP_ROWS, glow::UNPACK_SKIP_PIXELS] {
                    gl.pixel_store_i32(name, 0);
                }
            }
            let [width, height] = self.size.map(|side| side as i32);
            let pixels = glow::PixelUnpackData::Slice(Some(self.pixels.as_flattened()));
            gl.tex_image_2d(
                glow::TEXTURE_2D,
                0,
                glow::RGBA as i32,
                width,
                height,
                0,
                glow::RGBA,
                glow::UNSIGNED_BYTE,
                pixels,
            );
            Ok(Region::whole(texture, self.size))
        }
    }

    fn check_fits(self, index: usize, limit: u32) -> Result<(), SpriteError> {
        if self.size.iter().any(|&side| side > limit) {
            return Err(SpriteError::ImageTooLarge { index, size: self.size, limit });
        }
        Ok(())
    }
}

/// How images are packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AtlasOptions {
    /// The longest side of a page, or the device's limit if that is lower. The default is 2,048.
    pub page_size: u32,
    /// How many times each image's edge is repeated around it, so that it filters as a texture of its own would.
    /// The default is 2.
    pub padding: u32,
}

impl Default for AtlasOptions {
    fn default() -> Self {
        Self { page_size: 2048, padding: 2 }
    }
}

/// Images packed into as many pages as they need.
#[derive(Debug)]
pub struct Atlas {
    pages: Vec<glow::Texture>,
    regions: Vec<Region>,
}

/// An image's position in the list, with the top left of its padding.
type Placed = (usize, [u32; 2]);

impl Atlas {
    /// Packs and uploads `images`. A page is only as large as its images need, rounded up to a power of two.
    ///
    /// # Safety
    /// See the [module](super).
    pub unsafe fn new(
        gl: &glow::Context,
        images: &[Image],
        options: AtlasOptions,
    ) -> Result<Self, SpriteError> {
        // SAFETY: the caller vouches that the context is current.
        let side = options
            .page_size
            .min(unsafe { gl.get_parameter_i32(glow::MAX_TEXTURE_SIZE) } as u32)
            .min(1 << 15);
        for (index, image) in images.iter().enumerate() {
            image.check_fits(index, side.saturating_sub(options.padding.saturating_mul(2)))?;
        }
        let mut atlas = Self { pages: Vec::new(), regions: Vec::new() };
        let mut regions = vec![None; images.len()];
        for placed in pack(images, side, options.padding) {
            let (size, pixels) = paint_page(images, &placed, side, options.padding);
            // SAFETY: the caller vouches that the context is current.
            let page = match unsafe { Image { size, pixels: &pixels }.upload(gl) } {
                Ok(page) => page,
                Err(error) => {
                    // SAFETY: the caller vouches that the context is current.
                    unsafe { atlas.destroy(gl) };
                    return Err(error);
                }
            };
            atlas.pages.push(page.texture);
            for (index, corner) in placed {
                let edge = |axis: usize, offset: u32| {
                    (corner[axis] + options.padding + offset) as f32 / page.size[axis]
                };
                let [width, height] = images[index].size;
                let uv = [edge(0, 0), edge(1, 0), edge(0, width), edge(1, height)];
                regions[index] = Some(Region { uv, ..Region::whole(page.texture, images[index].size) });
            }
        }
        atlas.regions.extend(regions.into_iter().flatten());
        Ok(atlas)
    }

    /// Where the image at this position in the list is.
    ///
    /// # Panics
    /// If there is no such image.
    pub fn region(&self, index: usize) -> Region {
        self.regions[index]
    }

    /// The textures.
    pub fn pages(&self) -> &[glow::Texture] {
        &self.pages
    }

    /// Deletes the textures.
    ///
    /// # Safety
    /// See the [module](super).
    pub unsafe fn destroy(self, gl: &glow::Context) {
        for page in self.pages {
            // SAFETY: the caller vouches that the context is current.
            unsafe { gl.delete_texture(page) };
        }
    }
}

/// Places the tallest first, which keeps shelves full. Every image must fit an empty page.
fn pack(images: &[Image], side: u32, padding: u32) -> Vec<Vec<Placed>> {
    let mut tallest_first: Vec<usize> = (0..images.len()).collect();
    tallest_first.sort_by_key(|&index| std::cmp::Reverse(images[index].size[1]));
    let mut pages: Vec<(AtlasAllocator, Vec<Placed>)> = Vec::new();
    for index in tallest_first {
        let [width, height] = images[index].size.map(|length| (length + 2 * padding) as i32);
        for page in 0.. {
            if page == pages.len() {
                pages.push((AtlasAllocator::new(size2(side as i32, side as i32)), Vec::new()));
            }
            let (allocator, placed) = &mut pages[page];
            if let Some(allocation) = allocator.allocate(size2(width, height)) {
                let corner = allocation.rectangle.min;
                placed.push((index, [corner.x as u32, corner.y as u32]));
                break;
            }
            assert!(!placed.is_empty(), "an image that is no larger than a page fits an empty one");
        }
    }
    pages.into_iter().map(|(_, placed)| placed).collect()
}

fn paint_page(images: &[Image], placed: &[Placed], side: u32, padding: u32) -> ([u32; 2], Vec<[u8; 4]>) {
    let used = |axis: usize| {
        placed.iter().map(|(index, corner)| corner[axis] + images[*index].size[axis] + 2 * padding).max()
    };
    let size = [0, 1].map(|axis| used(axis).unwrap_or(1).next_power_of_two().min(side));
    let (stride, padding) = (size[0] as usize, padding as usize);
    let mut pixels = vec![[0; 4]; stride * size[1] as usize];
    for &(index, [left, top]) in placed {
        let [width, height] = images[index].size.map(|length| length as usize);
        for row in 0..height + 2 * padding {
            let source =
                &images[index].pixels[row.saturating_sub(padding).min(height - 1) * width..][..width];
            let target = &mut pixels[(top as usize + row) * stride + left as usize..][..width + 2 * padding];
            target[..padding].fill(source[0]);
            target[padding..][..width].copy_from_slice(source);
            target[padding + width..].fill(source[width - 1]);
        }
    }
    (size, pixels)
}
