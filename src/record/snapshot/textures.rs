//! Textures, with their contents where the driver can give them back.

use super::{Snapshot, sorted, words};
use crate::gl::enums::*;
use crate::gl::{Api, AsPointer, Command, Family, Row, Since, pixel_size};

/// One image of a texture.
#[derive(Clone, Copy)]
struct Image {
    texture: u32,
    /// A face, for a cube map.
    target: u32,
    level: u32,
    internal: u32,
    size: [u32; 3],
}

/// The format and type in which ES takes an internal format, and how many of a read pixel's four values it keeps.
fn es_transfer(internal: u32) -> Option<(u32, u32, usize)> {
    Some(match internal {
        RGBA | RGBA8 | SRGB8_ALPHA8 | RGBA4 | RGB5_A1 => (RGBA, UNSIGNED_BYTE, 4),
        RGB | RGB8 | SRGB8 | RGB565 => (RGB, UNSIGNED_BYTE, 3),
        RG | RG8 => (RG, UNSIGNED_BYTE, 2),
        RED | R8 => (RED, UNSIGNED_BYTE, 1),
        RGBA16F | RGBA32F => (RGBA, FLOAT, 4),
        RGB16F | RGB32F | R11F_G11F_B10F => (RGB, FLOAT, 3),
        RG16F | RG32F => (RG, FLOAT, 2),
        R16F | R32F => (RED, FLOAT, 1),
        ALPHA | LUMINANCE | LUMINANCE_ALPHA => (internal, UNSIGNED_BYTE, 0),
        DEPTH_COMPONENT | DEPTH_COMPONENT16 | DEPTH_COMPONENT24 => (DEPTH_COMPONENT, UNSIGNED_INT, 0),
        DEPTH_COMPONENT32F => (DEPTH_COMPONENT, FLOAT, 0),
        DEPTH_STENCIL | DEPTH24_STENCIL8 => (DEPTH_STENCIL, UNSIGNED_INT_24_8, 0),
        _ => return None,
    })
}

/// The texture is bound before it is asked about, and pixels are tightly packed, with no pixel buffer bound.
impl Snapshot<'_> {
    pub(super) fn textures(&mut self) {
        let textures = self.state.share.objects().textures.clone();
        for name in sorted(textures.keys().copied()) {
            let target = textures[&name].target.info().key;
            self.generate(Command::GenTextures, name);
            self.apply(Command::BindTexture, &words![target, name]);
            let faces = match target {
                TEXTURE_CUBE_MAP => TEXTURE_CUBE_MAP_POSITIVE_X..=TEXTURE_CUBE_MAP_NEGATIVE_Z,
                TEXTURE_1D
                | TEXTURE_2D
                | TEXTURE_3D
                | TEXTURE_2D_ARRAY
                | TEXTURE_RECTANGLE
                | TEXTURE_2D_MULTISAMPLE => target..=target,
                _ => {
                    self.gap(format!("the contents of GL_{} textures", textures[&name].target.info().name));
                    continue;
                }
            };
            for face in faces {
                for image in self.images(name, face, textures[&name].first_level) {
                    self.image(image);
                }
            }
            if target != TEXTURE_2D_MULTISAMPLE {
                self.texture_parameters(target);
            }
        }
    }

    fn texture_parameters(&mut self, target: u32) {
        let saved = self.parameters(Family::TEXTURE_PARAMETER, target);
        let uses_levels = |filter: u64| ![NEAREST, LINEAR, NEAREST_MIPMAP_LINEAR].contains(&(filter as u32));
        // Where levels cannot be asked about, only the first was copied.
        if !self.driver.can_call(Command::GetTexLevelParameteriv)
            && saved.values().any(|(slot, fields)| slot.row == Row::MIN_FILTER && uses_levels(fields[0]))
        {
            self.emit(Command::GenerateMipmap, &words![target]);
        }
    }

    fn level_value(&mut self, image: Image, name: u32) -> u32 {
        // SAFETY: each of a level's parameters has one value.
        self.driver
            .read(|gl, to| unsafe { gl.GetTexLevelParameteriv(image.target, image.level as i32, name, to) })
    }

    fn images(&mut self, texture: u32, target: u32, first_level: Option<[u32; 3]>) -> Vec<Image> {
        let first = Image { texture, target, level: 0, internal: 0, size: [1; 3] };
        if !self.driver.can_call(Command::GetTexLevelParameteriv) {
            let image = first_level.map(|[internal, width, height]| Image {
                internal,
                size: [width, height, 1],
                ..first
            });
            return image.into_iter().collect();
        }
        let mut images: Vec<Image> = Vec::new();
        let has_levels = !matches!(target, TEXTURE_RECTANGLE | TEXTURE_2D_MULTISAMPLE);
        while images.last().is_none_or(|last| {
            has_levels && (last.size[..2] != [1, 1] || target == TEXTURE_3D && last.size[2] > 1)
        }) {
            let image = Image { level: images.len() as u32, ..first };
            let [internal, width, height, depth] =
                [TEXTURE_INTERNAL_FORMAT, TEXTURE_WIDTH, TEXTURE_HEIGHT, TEXTURE_DEPTH]
                    .map(|name| self.level_value(image, name));
            if width == 0 {
                break;
            }
            images.push(Image { internal, size: [width, height, depth], ..image });
        }
        images
    }

    fn image(&mut self, image: Image) {
        let Image { target, level, internal, size: [width, height, depth], .. } = image;
        let is_desktop = self.state.device.api != Api::Es;
        if target == TEXTURE_2D_MULTISAMPLE {
            let samples = self.level_value(image, TEXTURE_SAMPLES);
            let command =
                if is_desktop { Command::TexImage2DMultisample } else { Command::TexStorage2DMultisample };
            self.gap("the contents of multisampled textures");
            return self.emit(command, &words![target, samples, internal, width, height, 1]);
        }
        if is_desktop && height > 1 && depth == 1 && self.level_value(image, TEXTURE_COMPRESSED) != 0 {
            let mut bytes = vec![0_u8; self.level_value(image, TEXTURE_COMPRESSED_IMAGE_SIZE) as usize];
            // SAFETY: there is room for the whole image, and the call is given its length.
            unsafe {
                self.driver.GetCompressedTexImage(target, level as i32, bytes.as_mut_ptr());
                let words = words![
                    target,
                    level,
                    internal,
                    width,
                    height,
                    0,
                    bytes.len(),
                    bytes.as_ptr().as_pointer()
                ];
                return self.emit_with_memory(Command::CompressedTexImage2D, &words, 0);
            }
        }
        let read = if is_desktop { self.download(image) } else { self.read_through_framebuffer(image) };
        if read.as_ref().is_none_or(|(_, _, pixels)| pixels.is_empty()) {
            self.gap(format!(
                "the contents of textures of format {internal:#06X}, which this driver cannot read back,"
            ));
        }
        let Some((format, kind, pixels)) = read else { return };
        let data = if pixels.is_empty() { std::ptr::null() } else { pixels.as_ptr().as_pointer() };
        let (command, size) = match target {
            TEXTURE_1D => (Command::TexImage1D, &words![width][..]),
            TEXTURE_3D | TEXTURE_2D_ARRAY => (Command::TexImage3D, &words![width, height, depth][..]),
            _ => (Command::TexImage2D, &words![width, height][..]),
        };
        let words = [&words![target, level, internal], size, &words![0, format, kind, data]].concat();
        // SAFETY: the pixels are the whole image's.
        unsafe { self.emit_with_memory(command, &words, 0) };
    }

    /// The format, the type and the pixels.
    fn download(&mut self, image: Image) -> Option<(u32, u32, Vec<u8>)> {
        let kind = if self.is(Since::desktop(30)) { self.level_value(image, TEXTURE_RED_TYPE) } else { NONE };
        let (format, kind) = match (image.internal, kind) {
            (DEPTH_STENCIL | DEPTH24_STENCIL8 | DEPTH32F_STENCIL8, _) => {
                (DEPTH_STENCIL, FLOAT_32_UNSIGNED_INT_24_8_REV)
            }
            (STENCIL_INDEX | STENCIL_INDEX8, _) => return None,
            _ if self.level_value(image, TEXTURE_DEPTH_SIZE) > 0 => (DEPTH_COMPONENT, FLOAT),
            (_, INT | UNSIGNED_INT) => (RGBA_INTEGER, kind),
            (_, NONE | UNSIGNED_NORMALIZED) if self.level_value(image, TEXTURE_RED_SIZE) <= 8 => {
                (RGBA, UNSIGNED_BYTE)
            }
            _ => (RGBA, FLOAT),
        };
        let mut pixels = vec![
            0;
            image.size.iter().map(|&side| side as usize).product::<usize>()
                * pixel_size(format, kind)?
        ];
        // SAFETY: there is room for every pixel.
        unsafe {
            self.driver.GetTexImage(image.target, image.level as i32, format, kind, pixels.as_mut_ptr())
        };
        Some((format, kind, pixels))
    }

    /// ES can read only what it can draw into. For other formats, the pixels are empty.
    fn read_through_framebuffer(&mut self, image: Image) -> Option<(u32, u32, Vec<u8>)> {
        let (format, kind, kept) = es_transfer(image.internal)?;
        if kept == 0 || matches!(image.target, TEXTURE_3D | TEXTURE_2D_ARRAY) {
            return Some((format, kind, Vec::new()));
        }
        let (driver, [width, height, _], value_size) =
            (&mut *self.driver, image.size, pixel_size(RED, kind)?);
        let mut pixels = Vec::new();
        // SAFETY: there is one name, and room for every pixel.
        unsafe {
            let framebuffer: u32 = driver.read(|gl, name| gl.GenFramebuffers(1, name));
            driver.BindFramebuffer(FRAMEBUFFER, framebuffer);
            driver.FramebufferTexture2D(
                FRAMEBUFFER,
                COLOR_ATTACHMENT0,
                image.target,
                image.texture,
                image.level as i32,
            );
            if driver.CheckFramebufferStatus(FRAMEBUFFER) == FRAMEBUFFER_COMPLETE {
                pixels.resize(width as usize * height as usize * 4 * value_size, 0);
                driver.ReadPixels(0, 0, width as i32, height as i32, RGBA, kind, pixels.as_mut_ptr());
            }
            driver.DeleteFramebuffers(1, &raw const framebuffer);
        }
        let kept = pixels.chunks(4 * value_size).flat_map(|pixel| &pixel[..kept * value_size]);
        Some((format, kind, kept.copied().collect()))
    }
}
