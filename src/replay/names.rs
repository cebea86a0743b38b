//! From the recorded driver's names and locations to this one's.

use rustc_hash::FxHashMap;

use crate::gl::{Command, ObjectKind};

/// No driver gives this out, so a call with it fails as the recorded one did.
pub const INVALID_NAME: u32 = 0x7FFF_FFF0;

/// Of one share group, or of one context for the kinds that are not shared.
#[derive(Default)]
pub struct Names {
    objects: FxHashMap<(ObjectKind, u32), u32>,
    /// By this driver's program.
    pub locations: FxHashMap<u32, super::locations::Locations>,
    pub fences: FxHashMap<u64, u64>,
}

pub fn is_shared(kind: ObjectKind) -> bool {
    !matches!(
        kind,
        ObjectKind::Framebuffer
            | ObjectKind::VertexArray
            | ObjectKind::Query
            | ObjectKind::TransformFeedback
            | ObjectKind::ProgramPipeline
    )
}

/// Outside a core profile, binding a name of these kinds makes its object.
pub fn is_made_by_binding(kind: ObjectKind) -> bool {
    matches!(
        kind,
        ObjectKind::Texture
            | ObjectKind::Buffer
            | ObjectKind::Framebuffer
            | ObjectKind::Renderbuffer
            | ObjectKind::Query
    )
}

pub fn generator(kind: ObjectKind) -> Option<Command> {
    Some(match kind {
        ObjectKind::Buffer => Command::GenBuffers,
        ObjectKind::Framebuffer => Command::GenFramebuffers,
        ObjectKind::ProgramPipeline => Command::GenProgramPipelines,
        ObjectKind::Query => Command::GenQueries,
        ObjectKind::Renderbuffer => Command::GenRenderbuffers,
        ObjectKind::Sampler => Command::GenSamplers,
        ObjectKind::Texture => Command::GenTextures,
        ObjectKind::TransformFeedback => Command::GenTransformFeedbacks,
        ObjectKind::VertexArray => Command::GenVertexArrays,
        ObjectKind::Program | ObjectKind::Shader => return None,
    })
}

impl Names {
    #[inline]
    pub fn get(&self, kind: ObjectKind, recorded: u32) -> Option<u32> {
        self.objects.get(&(kind.namespace(), recorded)).copied()
    }

    pub fn insert(&mut self, kind: ObjectKind, recorded: u32, live: u32) {
        self.objects.insert((kind.namespace(), recorded), live);
    }

    /// Each object's kind and name here, with its name in the trace.
    pub fn reversed(&self) -> impl Iterator<Item = ((ObjectKind, u32), u32)> {
        self.objects.iter().map(|(&(kind, recorded), &live)| ((kind, live), recorded))
    }

    pub fn remove(&mut self, kind: ObjectKind, recorded: u32) {
        self.objects.remove(&(kind.namespace(), recorded));
    }
}
