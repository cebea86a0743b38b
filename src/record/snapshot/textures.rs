//! Textures. Their contents are read back where the driver allows, and otherwise come from the uploads that were kept.

use super::Snapshot;
use super::formats::{Pixels, Transfer, transfer_of};
use super::framebuffers::LOST_SAMPLES;
use super::pixels::room_for;
use crate::gl::enums::*;
use crate::gl::{Api, Command, Driver, Family, ObjectKind, Row, Since};
use crate::record::ask::make;
use crate::record::call::{Arg, args};
use crate::record::keep::{Definition, Keeper, KeptTexture, archive_of, faces_of};

/// One image of the texture that is bound.
#[derive(Clone, Copy)]
pub struct Image {
    pub texture: u32,
    /// A face, for a cube map.
    pub target: u32,
    pub level: u32,
    pub definition: Definition,
}

pub enum Contents {
    Plain(Pixels),
    Compressed(Vec<u8>),
}

/// How many sizes the commands for a target take.
fn dimensions(target: u32) -> usize {
    match target {
        TEXTURE_1D => 1,
        TEXTURE_3D | TEXTURE_2D_ARRAY | TEXTURE_CUBE_MAP_ARRAY | TEXTURE_2D_MULTISAMPLE_ARRAY => 3,
        _ => 2,
    }
}

fn words<'a>(values: &[u32]) -> impl Iterator<Item = Arg<'a>> {
    values.iter().map(|&value| value.into())
}

/// Pixels are tightly packed, with no pixel buffer bound.
impl Snapshot<'_> {
    pub(super) fn textures(&mut self, keeper: &Keeper) {
        let known: Vec<_> = self.state.share.objects().textures.keys().copied().collect();
        let mut names = self.names(keeper, ObjectKind::Texture, known);
        let views = archive_of(&self.group).views.clone();
        // A view comes after its original, which may be a view too.
        let depth =
            |name: u32| std::iter::successors(Some(name), |name| Some(views.get(name)?[2])).take(64).count();
        names.sort_by_key(|&name| depth(name));
        for name in names {
            let Some(target) = self.target_of(name) else { continue };
            self.emit_name(Command::GenTextures, name);
            if let Some(made) = views.get(&name) {
                self.emit(Command::TextureView, &words(made).collect::<Vec<_>>());
            }
            self.apply(Command::BindTexture, &[target, name]);
            let has_all_levels = views.contains_key(&name) || self.storage_and_contents(name, target);
            self.texture_parameters(name, target, has_all_levels);
        }
        self.default_textures();
    }

    /// Old programs upload to the texture that a target has before any is bound.
    fn default_textures(&mut self) {
        for target in [TEXTURE_1D, TEXTURE_2D, TEXTURE_3D, TEXTURE_CUBE_MAP, TEXTURE_RECTANGLE] {
            if Family::TEXTURE.row(target).is_some_and(|row| self.state.device.has_row(row)) {
                make(self.driver, Command::BindTexture, &[target, 0]);
                if !self.images(0, target, None).is_empty() {
                    self.emit(Command::BindTexture, &args![target, 0]);
                    self.storage_and_contents(0, target);
                    self.texture_parameters(0, target, true);
                }
            }
        }
    }

    /// `None` if the name is no texture's. It may bind the texture in the driver.
    pub(super) fn target_of(&mut self, name: u32) -> Option<u32> {
        if let Some(row) = self.state.share.texture_target(name, true) {
            return Some(row.info().key);
        }
        if self.driver.IsTexture(name) == 0 {
            return None;
        }
        if self.is(Since::desktop(45)) {
            return Some(self.ask(Command::GetTextureParameteriv, &[name, TEXTURE_TARGET]));
        }
        let rows: Vec<_> =
            Family::TEXTURE.rows.iter().filter(|&&row| self.state.device.has_row(row)).collect();
        rows.into_iter().map(|row| row.info().key).find(|&target| {
            make(self.driver, Command::BindTexture, &[target, name]);
            !self.has_failed()
        })
    }

    fn texture_parameters(&mut self, name: u32, target: u32, has_all_levels: bool) {
        if matches!(target, TEXTURE_BUFFER | TEXTURE_2D_MULTISAMPLE | TEXTURE_2D_MULTISAMPLE_ARRAY) {
            return;
        }
        let saved = self.parameters(Family::TEXTURE_PARAMETER, target);
        self.emit_settings_of(ObjectKind::Texture, name);
        let uses_levels = |filter: u64| ![NEAREST, LINEAR, NEAREST_MIPMAP_LINEAR].contains(&(filter as u32));
        if !has_all_levels
            && saved.values().any(|(slot, fields)| slot.row == Row::MIN_FILTER && uses_levels(fields[0]))
        {
            self.emit(Command::GenerateMipmap, &args![target]);
            if !self.has_called("GenerateMipmap") {
                self.lack(ObjectKind::Texture, name, "the smaller levels of textures");
            }
        }
    }

    fn level_value(&mut self, (target, level): (u32, u32), name: u32) -> u32 {
        self.ask(Command::GetTexLevelParameteriv, &[target, level, name])
    }

    fn can_ask_levels(&self) -> bool {
        self.driver.can_call(Command::GetTexLevelParameteriv)
    }

    /// The images of the texture that is bound. Any of the levels may be left out, as in streaming.
    pub(super) fn images(&mut self, texture: u32, target: u32, kept: Option<&KeptTexture>) -> Vec<Image> {
        let image = |(target, level), definition| Image { texture, target, level, definition };
        if !self.can_ask_levels() {
            if let Some(kept) = kept {
                return kept.images.iter().map(|(&key, &definition)| image(key, definition)).collect();
            }
            let first_level =
                self.state.share.objects().textures.get(&texture).and_then(|texture| texture.first_level);
            let Some([internal, width, height]) = first_level else { return Vec::new() };
            return faces_of(target)
                .map(|face| image((face, 0), Definition { internal, kind: 0, size: [width, height, 1] }))
                .collect();
        }
        let largest = match target {
            TEXTURE_RECTANGLE | TEXTURE_2D_MULTISAMPLE | TEXTURE_2D_MULTISAMPLE_ARRAY => 1,
            TEXTURE_3D => self.driver.integer(MAX_3D_TEXTURE_SIZE),
            TEXTURE_CUBE_MAP | TEXTURE_CUBE_MAP_ARRAY => self.driver.integer(MAX_CUBE_MAP_TEXTURE_SIZE),
            _ => self.driver.integer(MAX_TEXTURE_SIZE),
        };
        let mut images = Vec::new();
        for key in
            faces_of(target).flat_map(|face| (0..=largest.max(1).ilog2()).map(move |level| (face, level)))
        {
            if self.level_value(key, TEXTURE_WIDTH) > 0 {
                let [internal, width, height, depth] =
                    [TEXTURE_INTERNAL_FORMAT, TEXTURE_WIDTH, TEXTURE_HEIGHT, TEXTURE_DEPTH]
                        .map(|name| self.level_value(key, name));
                let given = kept.and_then(|kept| kept.images.get(&key).or(kept.images.values().next()));
                let kind = given.map_or_else(|| self.likely_kind(key, internal), |given| given.kind);
                images.push(image(key, Definition { internal, kind, size: [width, height, depth] }));
            }
        }
        images
    }

    /// The type that picks the same storage again for an unsized format.
    fn likely_kind(&mut self, key: (u32, u32), internal: u32) -> u32 {
        if !matches!(internal, RGBA | RGB | RG | RED) {
            return 0;
        }
        match self.level_value(key, TEXTURE_RED_SIZE) {
            4 if internal == RGBA => UNSIGNED_SHORT_4_4_4_4,
            5 if internal == RGBA => UNSIGNED_SHORT_5_5_5_1,
            5 if internal == RGB => UNSIGNED_SHORT_5_6_5,
            10 if internal == RGBA => UNSIGNED_INT_2_10_10_10_REV,
            16 if self.state.device.api == Api::Es => HALF_FLOAT_OES,
            32 => FLOAT,
            _ => 0,
        }
    }

    /// Tells whether every level is known.
    fn storage_and_contents(&mut self, name: u32, target: u32) -> bool {
        match target {
            TEXTURE_BUFFER => self.texel_buffer(name),
            TEXTURE_2D_MULTISAMPLE | TEXTURE_2D_MULTISAMPLE_ARRAY => self.multisampled(name, target),
            TEXTURE_EXTERNAL_OES => self.lack(ObjectKind::Texture, name, "the contents of external textures"),
            _ => return self.plain_texture(name, target),
        }
        true
    }

    fn plain_texture(&mut self, name: u32, target: u32) -> bool {
        let kept = archive_of(&self.group).textures.get(&name).cloned();
        let images = self.images(name, target, kept.as_ref());
        let is_imported = archive_of(&self.group).imports.contains_key(&name);
        let is_immutable = self.has(Command::TexStorage2D)
            && !is_imported
            && self.ask(Command::GetTexParameteriv, &[target, TEXTURE_IMMUTABLE_FORMAT]) != 0;
        if let Some(first) = images.first().filter(|_| is_immutable) {
            let levels = images.iter().filter(|image| image.target == first.target).count() as u32;
            let command =
                [Command::TexStorage1D, Command::TexStorage2D, Command::TexStorage3D][dimensions(target) - 1];
            let head = [target, levels, first.definition.internal];
            self.emit(
                command,
                &words(&head).chain(words(&first.definition.size[..dimensions(target)])).collect::<Vec<_>>(),
            );
        }
        let mut unread = Vec::new();
        for &image in &images {
            let contents = if self.recorder.session.options.payloads { self.read_image(image) } else { None };
            if contents.is_some() || !is_immutable {
                self.emit_image(image, contents.as_ref(), is_immutable);
            }
            if contents.is_none() {
                unread.push(image);
            }
        }
        let uploads = kept.as_ref().map(|kept| &kept.uploads);
        for upload in uploads.iter().flat_map(|uploads| &uploads.all) {
            let is_needed = match upload.image {
                Some(key) => unread.iter().any(|image| (image.target, image.level) == key),
                None => !unread.is_empty() || !self.can_ask_levels(),
            };
            if is_needed {
                self.emit_kept(&upload.calls);
            }
        }
        let can_be_drawn_to = |image: &Image| {
            transfer_of(image.definition.internal, 0)
                .is_some_and(|transfer| transfer.attachment() != COLOR_ATTACHMENT0)
        };
        let is_kept = uploads
            .is_some_and(|kept| !kept.are_outdated && kept.all.iter().all(|upload| upload.calls.is_whole));
        if let Some(image) = unread.iter().find(|image| !is_kept || can_be_drawn_to(image)) {
            let internal = image.definition.internal;
            let format = crate::gl::enums::name(internal).map_or(format!("{internal:#06X}"), String::from);
            self.lack(
                ObjectKind::Texture,
                name,
                format!("the contents of {format} textures, which this driver cannot read back,"),
            );
        } else if images.is_empty() && kept.is_none() && !self.can_ask_levels() && dimensions(target) == 3 {
            self.lack(ObjectKind::Texture, name, "textures with layers, which this driver cannot describe,");
        }
        self.can_ask_levels() || kept.is_some()
    }

    /// With no contents, it only defines the image.
    pub(super) fn emit_image(&mut self, image: Image, contents: Option<&Contents>, has_storage: bool) {
        let Definition { internal, kind, size } = image.definition;
        let size = &size[..dimensions(image.target)];
        let mut args = args![image.target, image.level].to_vec();
        if has_storage {
            args.extend(words(&[0; 3][..size.len()]).chain(words(size)));
        } else {
            args.extend(words(&[internal]).chain(words(size)).chain(words(&[0])));
        }
        let commands = match contents {
            Some(Contents::Compressed(bytes)) if has_storage => {
                args.extend(args![internal, bytes.len(), bytes]);
                [
                    Command::CompressedTexSubImage1D,
                    Command::CompressedTexSubImage2D,
                    Command::CompressedTexSubImage3D,
                ]
            }
            Some(Contents::Compressed(bytes)) => {
                args.extend(args![bytes.len(), bytes]);
                [Command::CompressedTexImage1D, Command::CompressedTexImage2D, Command::CompressedTexImage3D]
            }
            Some(Contents::Plain(Pixels { transfer, bytes })) => {
                args.extend(args![transfer.format, transfer.kind, bytes]);
                if has_storage {
                    [Command::TexSubImage1D, Command::TexSubImage2D, Command::TexSubImage3D]
                } else {
                    [Command::TexImage1D, Command::TexImage2D, Command::TexImage3D]
                }
            }
            None => {
                let Some(transfer) = transfer_of(internal, kind) else { return };
                args.extend(args![transfer.format, transfer.kind, 0]);
                [Command::TexImage1D, Command::TexImage2D, Command::TexImage3D]
            }
        };
        if self.has(commands[size.len() - 1]) {
            self.emit(commands[size.len() - 1], &args);
        }
    }

    pub(super) fn read_image(&mut self, image: Image) -> Option<Contents> {
        if self.state.device.api == Api::Es {
            return self.read_through_framebuffer(image).map(Contents::Plain);
        }
        let key = (image.target, image.level);
        let contents = if self.level_value(key, TEXTURE_COMPRESSED) != 0 {
            let mut bytes = room_for(&[self.level_value(key, TEXTURE_COMPRESSED_IMAGE_SIZE)], 1)?;
            // SAFETY: there is room for the whole image.
            unsafe {
                self.driver.GetCompressedTexImage(image.target, image.level as i32, bytes.as_mut_ptr())
            };
            Contents::Compressed(bytes)
        } else {
            let transfer @ Transfer { format, kind } = self.desktop_transfer(image);
            let mut bytes = room_for(&image.definition.size, transfer.size()?)?;
            // SAFETY: there is room for every pixel.
            unsafe {
                self.driver.GetTexImage(image.target, image.level as i32, format, kind, bytes.as_mut_ptr())
            };
            Contents::Plain(Pixels { transfer, bytes })
        };
        if self.has_failed() { None } else { Some(contents) }
    }

    fn desktop_transfer(&mut self, image: Image) -> Transfer {
        let (key, Definition { internal, kind, .. }) = ((image.target, image.level), image.definition);
        match transfer_of(internal, kind) {
            Some(Transfer { format, .. })
                if matches!(internal, RGBA16F | RGB16F | RG16F | R16F) && self.is(Since::desktop(30)) =>
            {
                return Transfer { format, kind: HALF_FLOAT };
            }
            Some(transfer) if !matches!(internal, SRGB | SRGB_ALPHA | BGRA) => return transfer,
            _ => {}
        }
        let is_compatible = self.state.device.api == Api::Compatibility;
        let channels = [
            (TEXTURE_RED_SIZE, TEXTURE_RED_TYPE),
            (TEXTURE_ALPHA_SIZE, TEXTURE_ALPHA_TYPE),
            (TEXTURE_LUMINANCE_SIZE, TEXTURE_LUMINANCE_TYPE),
            (TEXTURE_INTENSITY_SIZE, TEXTURE_INTENSITY_TYPE),
        ];
        let channels = channels[..if is_compatible { 4 } else { 2 }].iter();
        let (bits, name) =
            channels.map(|&(size, name)| (self.level_value(key, size), name)).max().unwrap_or_default();
        match if self.is(Since::desktop(30)) { self.level_value(key, name) } else { UNSIGNED_NORMALIZED } {
            kind @ (INT | UNSIGNED_INT) => Transfer { format: RGBA_INTEGER, kind },
            NONE | UNSIGNED_NORMALIZED if bits <= 8 => Transfer { format: RGBA, kind: UNSIGNED_BYTE },
            _ => Transfer { format: RGBA, kind: FLOAT },
        }
    }

    /// GLES can read only what it can draw into.
    fn read_through_framebuffer(&mut self, image: Image) -> Option<Pixels> {
        let Image {
            texture,
            target,
            level,
            definition: Definition { internal, kind, size: [width, height, depth] },
        } = image;
        let transfer = transfer_of(internal, kind)?;
        let is_flat = dimensions(target) == 2;
        if !self.is(Since::both(30, 30))
            && (!is_flat || level > 0 && !self.state.device.has("OES_fbo_render_mipmap"))
        {
            return None;
        }
        let mut bytes = Vec::new();
        for layer in 0..depth {
            let attach = |driver: &mut Driver, point| {
                if is_flat {
                    driver.FramebufferTexture2D(FRAMEBUFFER, point, target, texture, level as i32);
                } else {
                    make(
                        driver,
                        Command::FramebufferTextureLayer,
                        &[FRAMEBUFFER, point, texture, level, layer],
                    );
                }
            };
            bytes.append(&mut self.read_attached(transfer, [width, height], &attach)?.bytes);
        }
        (bytes.len() <= crate::trace::format::MAX_PAYLOAD_BYTES).then_some(Pixels { transfer, bytes })
    }

    fn texel_buffer(&mut self, name: u32) {
        let [buffer, internal] = [TEXTURE_BUFFER_DATA_STORE_BINDING, TEXTURE_INTERNAL_FORMAT]
            .map(|name| self.level_value((TEXTURE_BUFFER, 0), name));
        let part = archive_of(&self.group).texel_buffers.get(&name).map(|(_, bytes)| bytes.clone());
        match part.filter(|bytes| bytes.end != usize::MAX) {
            _ if buffer == 0 => {}
            _ if self.driver.IsBuffer(buffer) == 0 => {
                self.lack(ObjectKind::Texture, name, "buffers that were deleted while a texture used them")
            }
            Some(bytes) => self.emit(
                Command::TexBufferRange,
                &args![TEXTURE_BUFFER, internal, buffer, bytes.start, bytes.len()],
            ),
            None => self.emit(Command::TexBuffer, &args![TEXTURE_BUFFER, internal, buffer]),
        }
    }

    fn multisampled(&mut self, name: u32, target: u32) {
        let Some(Image { definition: Definition { internal, size, .. }, .. }) =
            self.images(name, target, None).pop()
        else {
            return;
        };
        let [samples, is_fixed] =
            [TEXTURE_SAMPLES, TEXTURE_FIXED_SAMPLE_LOCATIONS].map(|name| self.level_value((target, 0), name));
        let commands = if self.state.device.api == Api::Es {
            [Command::TexStorage2DMultisample, Command::TexStorage3DMultisample]
        } else {
            [Command::TexImage2DMultisample, Command::TexImage3DMultisample]
        };
        let args = [&[target, samples, internal], &size[..dimensions(target)], &[is_fixed]].concat();
        self.emit(commands[dimensions(target) - 2], &words(&args).collect::<Vec<_>>());
        let attach =
            |driver: &mut Driver, point| driver.FramebufferTexture2D(FRAMEBUFFER, point, target, name, 0);
        if target == TEXTURE_2D_MULTISAMPLE
            && self.can_blit_to(internal, samples)
            && let Some(pixels) = self.read_resolved(internal, [size[0], size[1]], &attach)
        {
            let attach = |this: &mut Self, point| {
                this.emit(Command::FramebufferTexture2D, &args![DRAW_FRAMEBUFFER, point, target, name, 0])
            };
            self.emit_blit(&pixels, internal, [size[0], size[1]], Some(&attach));
            self.lack(ObjectKind::Texture, name, LOST_SAMPLES);
        }
        self.lack(ObjectKind::Texture, name, "the contents of multisampled textures");
    }
}
