//! Textures, with their contents where the driver can give them back.

use super::{Snapshot, words};
use crate::gl::enums::*;
use crate::gl::{Api, AsPointer, Command, ObjectKind, Since, pixel_size};
use crate::state::TEXTURE_TARGETS;

const MODERN: Since = Since::both(20, 30);

/// The parameters that textures and samplers both have.
pub const SAMPLING: [(u32, Since); 7] = [
    (TEXTURE_MIN_FILTER, Since::ALWAYS),
    (TEXTURE_MAG_FILTER, Since::ALWAYS),
    (TEXTURE_WRAP_S, Since::ALWAYS),
    (TEXTURE_WRAP_T, Since::ALWAYS),
    (TEXTURE_WRAP_R, MODERN),
    (TEXTURE_COMPARE_MODE, MODERN),
    (TEXTURE_COMPARE_FUNC, MODERN),
];

const SWIZZLES: Since = Since::both(33, 30);
const OWN: [(u32, Since); 6] = [
    (TEXTURE_BASE_LEVEL, MODERN),
    (TEXTURE_MAX_LEVEL, MODERN),
    (TEXTURE_SWIZZLE_R, SWIZZLES),
    (TEXTURE_SWIZZLE_G, SWIZZLES),
    (TEXTURE_SWIZZLE_B, SWIZZLES),
    (TEXTURE_SWIZZLE_A, SWIZZLES),
];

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

// SAFETY, for every block here: the texture is bound before it is asked about, each name exists where it is used,
// pixels are tightly packed with no pixel buffer bound, and each pointer has as much behind it as its call needs.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Snapshot<'_> {
    pub(super) unsafe fn textures(&mut self) {
        unsafe { self.emit(Command::ActiveTexture, &words![TEXTURE0]) };
        for texture in self.pipeline.state.names(ObjectKind::Texture) {
            let target =
                TEXTURE_TARGETS[self.pipeline.state.texture_target(texture).unwrap_or(0) as usize].name;
            let faces = if target == TEXTURE_CUBE_MAP {
                TEXTURE_CUBE_MAP_POSITIVE_X..=TEXTURE_CUBE_MAP_NEGATIVE_Z
            } else {
                target..=target
            };
            unsafe {
                self.generate(Command::GenTextures, texture);
                self.apply(Command::BindTexture, &words![target, texture]);
                for face in faces {
                    self.images(texture, face).into_iter().for_each(|image| self.image(image));
                }
                (target != TEXTURE_2D_MULTISAMPLE).then(|| self.texture_parameters(target));
            }
        }
    }

    unsafe fn texture_parameters(&mut self, target: u32) {
        for (name, since) in SAMPLING.into_iter().chain(OWN) {
            unsafe {
                let Some(value) = self.is(since).then(|| {
                    self.pipeline.driver.read::<u32>(|gl, to| gl.GetTexParameteriv(target, name, to))
                }) else {
                    continue;
                };
                self.emit(Command::TexParameteri, &words![target, name, value]);
                // Where levels cannot be asked about, only the first was copied.
                if name == TEXTURE_MIN_FILTER
                    && ![NEAREST, LINEAR, NEAREST_MIPMAP_LINEAR].contains(&value)
                    && !self.can_call(Command::GetTexLevelParameteriv)
                {
                    self.emit(Command::GenerateMipmap, &words![target]);
                }
            }
        }
        let device = &self.pipeline.state.device;
        let floats = [
            (device.has("EXT_texture_filter_anisotropic"), TEXTURE_MAX_ANISOTROPY),
            (device.api != Api::Es, TEXTURE_BORDER_COLOR),
            (device.api != Api::Es, TEXTURE_LOD_BIAS),
        ];
        for (_, name) in floats.into_iter().filter(|&(exists, _)| exists) {
            unsafe {
                let values: [f32; 4] =
                    self.pipeline.driver.read(|gl, to| gl.GetTexParameterfv(target, name, to));
                self.emit(Command::TexParameterfv, &words![target, name, values.as_ptr().as_pointer()]);
            }
        }
    }

    unsafe fn level_value(&mut self, image: Image, name: u32) -> u32 {
        unsafe {
            self.pipeline
                .driver
                .read(|gl, to| gl.GetTexLevelParameteriv(image.target, image.level as i32, name, to))
        }
    }

    unsafe fn images(&mut self, texture: u32, target: u32) -> Vec<Image> {
        let first = Image { texture, target, level: 0, internal: 0, size: [1; 3] };
        if !self.can_call(Command::GetTexLevelParameteriv) {
            let noted = self.pipeline.state.texture_storage.get(&texture);
            return noted
                .map(|&[internal, width, height]| Image { internal, size: [width, height, 1], ..first })
                .into_iter()
                .collect();
        }
        let mut images: Vec<Image> = Vec::new();
        let has_levels = !matches!(target, TEXTURE_RECTANGLE | TEXTURE_2D_MULTISAMPLE);
        while images.last().is_none_or(|last| {
            has_levels && (last.size[..2] != [1, 1] || target == TEXTURE_3D && last.size[2] > 1)
        }) {
            let image = Image { level: images.len() as u32, ..first };
            let [internal, width, height, depth] =
                [TEXTURE_INTERNAL_FORMAT, TEXTURE_WIDTH, TEXTURE_HEIGHT, TEXTURE_DEPTH]
                    .map(|name| unsafe { self.level_value(image, name) });
            if width == 0 {
                break;
            }
            images.push(Image { internal, size: [width, height, depth], ..image });
        }
        images
    }

    unsafe fn image(&mut self, image: Image) {
        let Image { target, level, internal, size: [width, height, depth], .. } = image;
        let is_desktop = self.pipeline.state.device.api != Api::Es;
        unsafe {
            if target == TEXTURE_2D_MULTISAMPLE {
                let samples = self.level_value(image, TEXTURE_SAMPLES);
                let command = if is_desktop {
                    Command::TexImage2DMultisample
                } else {
                    Command::TexStorage2DMultisample
                };
                self.gap("the contents of multisampled textures");
                return self.emit(command, &words![target, samples, internal, width, height, 1]);
            }
            if is_desktop && height > 1 && depth == 1 && self.level_value(image, TEXTURE_COMPRESSED) != 0 {
                let mut bytes = vec![0_u8; self.level_value(image, TEXTURE_COMPRESSED_IMAGE_SIZE) as usize];
                self.pipeline.driver.GetCompressedTexImage(target, level as i32, bytes.as_mut_ptr());
                return self.emit(
                    Command::CompressedTexImage2D,
                    &words![
                        target,
                        level,
                        internal,
                        width,
                        height,
                        0,
                        bytes.len(),
                        bytes.as_ptr().as_pointer()
                    ],
                );
            }
            let read = if is_desktop { self.download(image) } else { self.read_through_framebuffer(image) };
            if read.as_ref().is_none_or(|(_, _, pixels)| pixels.is_empty()) {
                self.gap(format!(
                    "the contents of textures of format {internal:#06X}, which this driver cannot read back,"
                ));
            }
            let Some((format, kind, pixels)) = read else { return };
            let data = if pixels.is_empty() { std::ptr::null() } else { pixels.as_ptr().as_pointer() };
            match target {
                TEXTURE_1D => self.emit(
                    Command::TexImage1D,
                    &words![target, level, internal, width, 0, format, kind, data],
                ),
                TEXTURE_3D | TEXTURE_2D_ARRAY => self.emit(
                    Command::TexImage3D,
                    &words![target, level, internal, width, height, depth, 0, format, kind, data],
                ),
                _ => self.emit(
                    Command::TexImage2D,
                    &words![target, level, internal, width, height, 0, format, kind, data],
                ),
            }
        }
    }

    /// The format, the type and the pixels.
    unsafe fn download(&mut self, image: Image) -> Option<(u32, u32, Vec<u8>)> {
        unsafe {
            let kind =
                if self.is(Since::desktop(30)) { self.level_value(image, TEXTURE_RED_TYPE) } else { NONE };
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
            self.pipeline.driver.GetTexImage(
                image.target,
                image.level as i32,
                format,
                kind,
                pixels.as_mut_ptr(),
            );
            Some((format, kind, pixels))
        }
    }

    /// ES can read only what it can draw into. For other formats, the pixels are empty.
    unsafe fn read_through_framebuffer(&mut self, image: Image) -> Option<(u32, u32, Vec<u8>)> {
        let (format, kind, kept) = es_transfer(image.internal)?;
        let (driver, [width, height, _], value_size) =
            (&mut self.pipeline.driver, image.size, pixel_size(RED, kind).unwrap_or(0));
        let mut pixels = Vec::new();
        if kept > 0 && !matches!(image.target, TEXTURE_3D | TEXTURE_2D_ARRAY) {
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
            pixels = pixels
                .chunks(4 * value_size)
                .flat_map(|pixel| &pixel[..kept * value_size])
                .copied()
                .collect();
        }
        Some((format, kind, pixels))
    }
}
