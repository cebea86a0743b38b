//! The storage behind a share group's textures, renderbuffers and buffers.

use rustc_hash::FxHashMap;

use crate::gl::enums::*;
use crate::gl::{Args, Command, Effect, ObjectKind, pixel_size};
use crate::stats::MemoryUse;

/// What one object has been given.
#[derive(Clone, Default)]
pub struct Storage {
    /// Of an image's first level.
    pub size: [u32; 3],
    /// An image's internal format, or a buffer's usage.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub format: u32,
    pub has_mipmaps: bool,
    /// It is a renderbuffer, or has been attached to a framebuffer.
    pub is_target: bool,
    /// For S and T: whether the program has asked it to repeat, if it has said.
    pub repeats: [Option<bool>; 2],
    /// The bytes of each face and level that was defined by a call of its own.
    parts: Vec<((u32, u32), u64)>,
}

impl Storage {
    pub fn bytes(&self) -> u64 {
        self.parts.iter().fold(0, |sum, (_, bytes)| sum.saturating_add(*bytes))
    }

    fn define(&mut self, part: (u32, u32), bytes: u64) {
        match self.parts.iter_mut().find(|(known, _)| *known == part) {
            Some((_, old)) => *old = bytes,
            None => self.parts.push((part, bytes)),
        }
    }

    /// Gives each face that has a first level this many levels, or as many as its size allows.
    fn fill_levels(&mut self, levels: u32, shrinks_in_depth: bool) {
        let sides = &self.size[..if shrinks_in_depth { 3 } else { 2 }];
        let texels = |level: u32| sides.iter().map(|side| f64::from((side >> level).max(1))).product::<f64>();
        let levels = levels.min(sides.iter().fold(1, |most, &side| most.max(side)).ilog2() + 1);
        let shares: Vec<_> = (1..levels).map(|level| (level, texels(level) / texels(0))).collect();
        for ((face, _), bytes) in self.parts.clone().into_iter().filter(|((_, level), _)| *level == 0) {
            for &(level, share) in &shares {
                self.define((face, level), (bytes as f64 * share) as u64);
            }
        }
        self.has_mipmaps |= levels > 1;
    }
}

/// What a command does to storage.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Image,
    /// All of a texture's levels at once.
    Levels,
    Renderbuffer,
    Mipmaps,
    Attach,
    Wrap,
}

fn change_of(command: Command, args: Args) -> Option<Change> {
    if let Effect::Set(_) = command.effect() {
        let sets_wrap = args.0.len() == 3 && matches!(args.uint(1), TEXTURE_WRAP_S | TEXTURE_WRAP_T);
        let is_of_texture = matches!(
            command.core(),
            Command::TexParameteri | Command::TexParameterf | Command::TextureParameteri
        );
        return (sets_wrap && is_of_texture).then_some(Change::Wrap);
    }
    let name = &command.name()[2..];
    let has = |part| name.contains(part);
    Some(match command.effect() {
        Effect::Image(_) if !has("Sub") => Change::Image,
        Effect::Reconfigure if has("RenderbufferStorage") => Change::Renderbuffer,
        Effect::Reconfigure if has("Storage") => Change::Levels,
        Effect::Reconfigure if name.starts_with("CopyTexImage") || name.starts_with("TexImage") => {
            Change::Image
        }
        Effect::Reconfigure if name.starts_with("Generate") => Change::Mipmaps,
        Effect::Reconfigure if has("FramebufferTexture") => Change::Attach,
        _ => return None,
    })
}

fn argument(command: Command, args: Args, name: &str) -> Option<u32> {
    Some(args.uint(command.parameters().iter().position(|each| each.name.eq_ignore_ascii_case(name))?))
}

/// The bits of a texel, as most drivers store it. Three channels take the room of four.
fn texel_bits(format: u32, client_bytes: Option<usize>) -> u64 {
    let name = crate::gl::enums::name(format).unwrap_or_default();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if name.contains("COMPRESSED") || name.contains("ETC1") {
        let block = name.split('_').find_map(|part| {
            let (width, height) = part.split_once('x')?;
            Some(width.parse::<u64>().ok()? * height.parse::<u64>().ok()?)
        });
        let is_half = has(&["DXT1", "ETC1", "RGB8_ETC2", "ALPHA1", "_R11", "RGTC1"]);
        return block.map_or(if is_half { 4 } else { 8 }, |texels| (128 / texels.max(1)).max(1));
    }
    match format {
        RGB565 | RGBA4 | RGB5_A1 | RGB5 | RGB4 => return 16,
        RGB10_A2 | RGB10_A2UI | R11F_G11F_B10F | RGB9_E5 | DEPTH24_STENCIL8 | DEPTH_COMPONENT24 => return 32,
        DEPTH32F_STENCIL8 => return 64,
        _ => {}
    }
    let channels = match format {
        1..=2 => format.into(),
        _ if has(&["RGB", "BGR"]) || name.is_empty() => 4,
        _ if has(&["RG", "_ALPHA"]) && !name.starts_with("GL_ALPHA") => 2,
        _ => 1,
    };
    match [("32", 32), ("16", 16), ("8", 8)].into_iter().find(|(digits, _)| name.contains(digits)) {
        Some((_, bits)) => channels * bits,
        // A format with no size takes that of the data on ES, and usually does elsewhere.
        None if has(&["DEPTH"]) => client_bytes.map_or(32, |bytes| bytes as u64 * 8),
        None => match client_bytes {
            Some(2) if channels == 4 => 16,
            _ => channels * 8,
        },
    }
}

#[derive(Clone, Default)]
pub struct Inventory {
    objects: FxHashMap<(ObjectKind, u32), Storage>,
    pub total: MemoryUse,
}

impl Inventory {
    #[cfg(feature = "cli")]
    pub fn objects(&self) -> impl Iterator<Item = (ObjectKind, u32, &Storage)> {
        self.objects.iter().map(|(&(kind, name), storage)| (kind, name, storage))
    }

    pub fn get(&self, kind: ObjectKind, name: u32) -> Option<&Storage> {
        self.objects.get(&(kind, name))
    }

    fn total_of(total: &mut MemoryUse, kind: ObjectKind, is_target: bool) -> &mut u64 {
        match kind {
            ObjectKind::Buffer => &mut total.buffer_bytes,
            _ if is_target => &mut total.target_bytes,
            _ => &mut total.texture_bytes,
        }
    }

    fn edit(&mut self, kind: ObjectKind, name: Option<u32>, edit: impl FnOnce(&mut Storage)) {
        let Some(name) = name.filter(|&name| name != 0) else { return };
        let storage = self.objects.entry((kind, name)).or_default();
        let total = Self::total_of(&mut self.total, kind, storage.is_target);
        *total = total.saturating_sub(storage.bytes());
        edit(storage);
        let total = Self::total_of(&mut self.total, kind, storage.is_target);
        *total = total.saturating_add(storage.bytes());
    }

    pub fn remove(&mut self, kind: ObjectKind, name: u32) {
        if let Some(storage) = self.objects.remove(&(kind, name)) {
            let total = Self::total_of(&mut self.total, kind, storage.is_target);
            *total = total.saturating_sub(storage.bytes());
        }
    }

    /// Whether a call may change a texture's or a renderbuffer's storage.
    pub fn follows(command: Command, args: Args) -> bool {
        change_of(command, args).is_some()
    }

    /// The object that such a call is about. `bound` gives the one of a kind that is bound to a target.
    pub fn subject(
        command: Command,
        args: Args,
        bound: impl FnOnce(ObjectKind, u32) -> Option<u32>,
    ) -> Option<u32> {
        let kind = if command.name().contains("Renderbuffer") {
            ObjectKind::Renderbuffer
        } else {
            ObjectKind::Texture
        };
        let named = argument(command, args, "texture").or(argument(command, args, "renderbuffer"));
        named.or_else(|| match argument(command, args, "target")? {
            TEXTURE_CUBE_MAP_POSITIVE_X..=TEXTURE_CUBE_MAP_NEGATIVE_Z => bound(kind, TEXTURE_CUBE_MAP),
            target => bound(kind, target),
        })
    }

    /// Takes a call about the object `name`.
    pub fn follow(&mut self, command: Command, args: Args, name: Option<u32>) {
        let Some(change) = change_of(command, args) else { return };
        let argument = |name| argument(command, args, name);
        let kind = match change {
            Change::Renderbuffer => ObjectKind::Renderbuffer,
            _ => ObjectKind::Texture,
        };
        let target = argument("target").unwrap_or(0);
        let is_face = (TEXTURE_CUBE_MAP_POSITIVE_X..=TEXTURE_CUBE_MAP_NEGATIVE_Z).contains(&target);
        let size = ["width", "height", "depth"].map(|side| argument(side).unwrap_or(1));
        let (level, format) = (argument("level").unwrap_or(0), argument("internalformat").unwrap_or(0));
        // The driver refuses these.
        if size.iter().any(|&side| side > 1 << 16) || level > 16 {
            return;
        }
        let client_bytes =
            argument("format").zip(argument("type")).and_then(|(format, kind)| pixel_size(format, kind));
        let bytes = argument("imageSize").map(u64::from).unwrap_or_else(|| {
            let samples = argument("samples").unwrap_or(0).clamp(1, 32);
            let texels = size.iter().map(|&side| u64::from(side)).product::<u64>() * u64::from(samples);
            // Only ES takes the size of a channel from the data's type.
            let is_float = matches!(argument("type"), Some(HALF_FLOAT_OES));
            texels * texel_bits(format, client_bytes) * if is_float { 2 } else { 1 } / 8
        });
        self.edit(kind, name, |storage| {
            match change {
                Change::Attach => storage.is_target = true,
                Change::Wrap => {
                    let wrap = if command.core() == Command::TexParameterf {
                        args.get::<f32>(2) as u32
                    } else {
                        args.uint(2)
                    };
                    storage.repeats[usize::from(args.uint(1) == TEXTURE_WRAP_T)] =
                        Some(matches!(wrap, REPEAT | MIRRORED_REPEAT));
                }
                Change::Mipmaps => storage.fill_levels(u32::MAX, target == TEXTURE_3D),
                _ if level > 0 => {
                    storage.define((if is_face { target } else { 0 }, level), bytes);
                    storage.has_mipmaps = true;
                }
                _ => {
                    (storage.size, storage.format) = (size, format);
                    let faces = if target == TEXTURE_CUBE_MAP { 6 } else { 1 };
                    storage.define((if is_face { target } else { 0 }, 0), bytes * faces);
                    storage.fill_levels(argument("levels").unwrap_or(1), target == TEXTURE_3D);
                }
            }
            storage.is_target |= change == Change::Renderbuffer;
        });
    }

    /// `args` are those of a call that gives a buffer its storage.
    pub fn follow_buffer(&mut self, name: u32, args: Args) {
        if let Ok(bytes) = u64::try_from(args.get::<isize>(1)) {
            self.edit(ObjectKind::Buffer, Some(name), |storage| {
                storage.format = args.uint(3);
                storage.define((0, 0), bytes);
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_texels_size_comes_from_its_format() {
        for (format, bits) in [
            (RGBA8, 32),
            (RGB, 32),
            (SRGB8_ALPHA8, 32),
            (RGBA16F, 64),
            (RG32F, 64),
            (R8, 8),
            (ALPHA, 8),
            (LUMINANCE_ALPHA, 16),
            (DEPTH_COMPONENT16, 16),
            (DEPTH24_STENCIL8, 32),
            (COMPRESSED_RGB8_ETC2, 4),
            (COMPRESSED_RGBA8_ETC2_EAC, 8),
            (COMPRESSED_RGBA_ASTC_8x8, 2),
        ] {
            assert_eq!(texel_bits(format, None), bits, "{:?}", crate::gl::enums::name(format));
        }
    }

    #[test]
    fn redefining_attaching_and_deleting_keep_the_totals() {
        let mut memory = Inventory::default();
        let mut call = |command, words: &[u32]| {
            memory.follow(command, Args(&words.iter().copied().map(u64::from).collect::<Vec<_>>()), Some(7));
            memory.total
        };
        call(Command::TexImage2D, &[TEXTURE_2D, 0, RGBA, 8, 8, 0, RGBA, UNSIGNED_BYTE, 0]);
        call(Command::TexImage2D, &[TEXTURE_2D, 0, RGBA, 4, 4, 0, RGBA, UNSIGNED_BYTE, 0]);
        assert_eq!(call(Command::GenerateMipmap, &[TEXTURE_2D]).texture_bytes, 64 + 16 + 4);
        let total = call(Command::FramebufferTexture2D, &[FRAMEBUFFER, COLOR_ATTACHMENT0, TEXTURE_2D, 7, 0]);
        assert_eq!((total.texture_bytes, total.target_bytes), (0, 84));
        memory.follow_buffer(7, Args(&[0, 100, 0, STATIC_DRAW.into()]));
        memory.remove(ObjectKind::Texture, 7);
        assert_eq!(memory.total.total_bytes(), 100);
    }
}
