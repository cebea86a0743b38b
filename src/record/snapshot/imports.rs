//! Images that the window system gives to GL. A trace has their pixels, as uploads, whenever those have changed.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::Snapshot;
use super::textures::Contents;
use crate::gl::enums::*;
use crate::gl::{Command, Family};
use crate::record::ask::make;
use crate::record::call::args;
use crate::record::keep::archive_of;

impl Snapshot<'_> {
    /// Looks at those that a draw may use, or at all of them.
    pub(in crate::record) fn imported_textures(&mut self, only_bound: bool) {
        let mut imports = archive_of(&self.group).imports.clone();
        imports.retain(|&name, &mut (target, digest)| {
            !only_bound || digest.is_none() || self.may_be_bound(target, name)
        });
        if imports.is_empty() {
            return;
        }
        self.with_transfers(|this| {
            for (name, (target, digest)) in imports {
                let digest = this.imported_texture(name, target, digest).unwrap_or_else(|| {
                    this.recorder.gap("the contents of imported images that this driver cannot read back");
                    0
                });
                archive_of(&this.group).imports.insert(name, (target, Some(digest)));
            }
        });
    }

    fn may_be_bound(&self, target: u32, name: u32) -> bool {
        Family::TEXTURE.row(target).is_some_and(|row| {
            (0..self.state.used_indices(row))
                .any(|unit| self.state.get(row.at(unit)).is_none_or(|bound| bound == name))
        })
    }

    /// Gives the digest of its pixels.
    fn imported_texture(&mut self, name: u32, target: u32, earlier: Option<u64>) -> Option<u64> {
        if !matches!(target, TEXTURE_2D | TEXTURE_RECTANGLE) {
            return None;
        }
        make(self.driver, Command::BindTexture, &[target, name]);
        let image = *self.images(name, target, None).first()?;
        let contents = self.read_image(image)?;
        let (Contents::Plain(super::formats::Pixels { bytes, .. }) | Contents::Compressed(bytes)) = &contents;
        let digest = FxBuildHasher.hash_one((image.definition.size, bytes));
        if earlier != Some(digest) {
            self.emit(Command::BindTexture, &args![target, name]);
            self.emit_image(image, Some(&contents), false);
        }
        Some(digest)
    }

    pub(in crate::record) fn imported_renderbuffer(&mut self) {
        let name = self.driver.integer(RENDERBUFFER_BINDING);
        self.with_transfers(|this| this.renderbuffer(name));
    }
}
