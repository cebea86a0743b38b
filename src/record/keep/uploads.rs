//! What has been uploaded to the textures and buffers that a GLES driver may not give back.

use std::collections::BTreeMap;
use std::ops::Range;

use super::calls::{Calls, Kept};
use super::spill::Spill;
use crate::gl::enums::*;
use crate::gl::{BufferOp, Command, Effect, LiveCall};
use crate::record::Inspect;
use crate::record::call::args;
use crate::record::snapshot::is_always_readable;

/// Past this, looking for the uploads that a new one covers would cost more than the upload.
const MAX_UPLOADS: usize = 1 << 14;

/// A face or the target, and a level.
pub type ImageKey = (u32, u32);

#[derive(Clone)]
pub struct Upload {
    /// `None` for `glGenerateMipmap`.
    pub image: Option<ImageKey>,
    /// `None` if it defines the image.
    region: Option<[Range<u64>; 3]>,
    pub calls: Kept,
}

impl Upload {
    fn covers(&self, earlier: &Self) -> bool {
        let contains =
            |(outer, inner): (&Range<u64>, &Range<u64>)| outer.start <= inner.start && inner.end <= outer.end;
        self.image == earlier.image
            && match (&self.region, &earlier.region) {
                (None, _) => true,
                (Some(_), None) => false,
                (Some(outer), Some(inner)) => outer.iter().zip(inner).all(contains),
            }
    }
}

#[derive(Clone, Default)]
pub struct Uploads {
    pub all: Vec<Upload>,
    /// Something has written the object that these do not have.
    pub are_outdated: bool,
}

impl Uploads {
    fn add(&mut self, upload: Upload) {
        self.all.retain(|earlier| !upload.covers(earlier));
        if self.all.len() < MAX_UPLOADS {
            self.all.push(upload);
        } else {
            self.are_outdated = true;
        }
    }

    pub fn follow_buffer(&mut self, gl: &mut impl Inspect, call: LiveCall, op: BufferOp, spill: &mut Spill) {
        let (args, mut calls) = (call.args(), Calls::default());
        let region = match op {
            BufferOp::Data => None,
            BufferOp::SubData if !self.all.is_empty() => {
                Some([args.get(1)..args.get::<u64>(1).saturating_add(args.get(2)), 0..1, 0..1])
            }
            _ => {
                self.are_outdated = true;
                return;
            }
        };
        self.are_outdated &= region.is_some();
        let mut words = args.0.to_vec();
        words[0] = ARRAY_BUFFER.into();
        // SAFETY: it reads what the program's call has read.
        calls.push(gl, unsafe { LiveCall::new(call.command(), &words) });
        self.add(Upload { image: None, region, calls: calls.finish(spill) });
    }
}

/// What GLES before 3.1 cannot be asked about an image.
#[derive(Clone, Copy)]
pub struct Definition {
    pub internal: u32,
    /// The type that an unsized format was given with, or 0.
    pub kind: u32,
    pub size: [u32; 3],
}

#[derive(Clone, Default)]
pub struct KeptTexture {
    pub images: BTreeMap<ImageKey, Definition>,
    pub uploads: Uploads,
}

/// The argument of this name.
pub fn named(call: LiveCall, name: &str) -> Option<u32> {
    Some(call.args().uint(call.command().parameters().iter().position(|each| each.name == name)?))
}

impl KeptTexture {
    /// The call's first argument is the target that this texture is bound to, or a face.
    pub fn follow(&mut self, gl: &mut impl Inspect, call: LiveCall, spill: &mut Spill) {
        let (command, target, mut calls) = (call.command(), call.args().uint(0), Calls::default());
        let size = ["width", "height", "depth"].map(|name| named(call, name).unwrap_or(1));
        let internal = named(call, "internalformat");
        if command.core() == Command::GenerateMipmap {
            calls.emit(command, &args![target]);
            return self.uploads.add(Upload { image: None, region: None, calls: calls.finish(spill) });
        }
        if let Some((levels, internal)) = named(call, "levels").zip(internal) {
            return self.define_storage(target, levels, Definition { internal, kind: 0, size });
        }
        let Some(level) = named(call, "level") else { return };
        let image = (target, level);
        if let Some(internal) = internal {
            self.images.insert(image, Definition { internal, kind: named(call, "type").unwrap_or(0), size });
        }
        let is_flat = target != TEXTURE_3D && level == 0;
        let is_readable = self.images.get(&image).is_some_and(is_always_readable)
            && (is_flat || gl.state().device.version >= 30);
        if is_readable {
            self.uploads.all.retain(|upload| upload.image != Some(image));
        } else if matches!(command.effect(), Effect::Image(_)) {
            let starts =
                ["xoffset", "yoffset", "zoffset"].map(|name| u64::from(named(call, name).unwrap_or(0)));
            let region = [0, 1, 2].map(|axis| starts[axis]..starts[axis] + u64::from(size[axis]));
            calls.push(gl, call);
            let region = if internal.is_some() { None } else { Some(region) };
            self.uploads.add(Upload { image: Some(image), region, calls: calls.finish(spill) });
        } else {
            self.uploads.are_outdated = true;
        }
    }

    fn define_storage(&mut self, target: u32, levels: u32, first: Definition) {
        for face in faces_of(target) {
            for level in 0..levels.min(u32::BITS) {
                let mut size = first.size.map(|side| (side >> level).max(1));
                if target != TEXTURE_3D {
                    size[2] = first.size[2];
                }
                self.images.insert((face, level), Definition { size, ..first });
            }
        }
    }
}

/// The targets of a texture's images.
pub fn faces_of(target: u32) -> std::ops::RangeInclusive<u32> {
    match target {
        TEXTURE_CUBE_MAP => TEXTURE_CUBE_MAP_POSITIVE_X..=TEXTURE_CUBE_MAP_NEGATIVE_Z,
        _ => target..=target,
    }
}
