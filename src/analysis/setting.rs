//! The pieces of state, and which one a call sets.

use super::catalog::{Catalog, Subject};
use super::role::Sets;
use super::{FindingKind, Seen};
use crate::gl::enums::*;
use crate::gl::{Command, ObjectKind, Setter};

/// The parameters that say which piece of state a call sets, and not what to.
const SELECTORS: [&str; 17] = [
    "target",
    "pname",
    "face",
    "light",
    "coord",
    "plane",
    "array",
    "texunit",
    "unit",
    "index",
    "bindingindex",
    "attribindex",
    "buf",
    "first",
    "vaobj",
    "sampler",
    "location",
];

/// The fixed-function capabilities that each texture unit has for itself.
pub fn belongs_to_a_unit(setting: Setting) -> bool {
    matches!(
        setting,
        Setting::Capability(
            TEXTURE_1D | TEXTURE_2D | TEXTURE_3D | TEXTURE_CUBE_MAP | TEXTURE_RECTANGLE | TEXTURE_GEN_S
                ..=TEXTURE_GEN_Q
        )
    )
}

/// A piece of state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Setting {
    Framebuffer { target: u32 },
    Program,
    Uniform { program: u32, location: i32 },
    Texture { unit: u32, target: u32 },
    Sampler { unit: u32 },
    TextureParameter { texture: u32, name: u32 },
    VertexArray,
    Elements { array: u32 },
    Pointer { array: u32, index: u32 },
    Enabled { array: u32, index: u32 },
    IndexedBuffer { target: u32, index: u32 },
    Capability(u32),
    Other { function: Command, selector: u32 },
    Buffer { target: u32 },
    ActiveUnit,
}

impl Setting {
    /// What it is called, with the object that it has.
    pub fn name(self, object: u32, catalog: &Catalog) -> String {
        let subject = catalog.name(self.subject(object));
        match self {
            Self::Texture { unit, .. } | Self::Sampler { unit } => format!("unit {unit}: {subject}"),
            Self::TextureParameter { texture, .. } => format!("{subject} of texture {texture}"),
            Self::Elements { .. } => format!("indices: {subject}"),
            Self::Pointer { index, .. } if object == 0 => format!("attribute {index}: client memory"),
            Self::Pointer { index, .. } => format!("attribute {index}: {subject}"),
            Self::Enabled { index, .. } => {
                format!("attribute {index}: {}", if object == 0 { "off" } else { "on" })
            }
            Self::IndexedBuffer { index, .. } => format!("binding {index}: {subject}"),
            Self::Other { function, .. } => function.name().into(),
            _ => subject,
        }
    }

    pub(super) fn subject(self, object: u32) -> Subject {
        let kind = match self {
            Self::Uniform { program, location } => return Subject::Uniform { program, location },
            Self::Capability(name) | Self::TextureParameter { name, .. } => return Subject::Enum(name),
            Self::Framebuffer { .. } => ObjectKind::Framebuffer,
            Self::Program => ObjectKind::Program,
            Self::Texture { .. } => ObjectKind::Texture,
            Self::Sampler { .. } => ObjectKind::Sampler,
            Self::VertexArray => ObjectKind::VertexArray,
            Self::Pointer { .. } if object == 0 => return Subject::Nothing,
            Self::Elements { .. }
            | Self::Pointer { .. }
            | Self::IndexedBuffer { .. }
            | Self::Buffer { .. } => ObjectKind::Buffer,
            Self::Enabled { .. } | Self::Other { .. } | Self::ActiveUnit => return Subject::Nothing,
        };
        Subject::Object(kind, object)
    }
}

/// The bindings that decide where a call goes.
#[derive(Clone, Copy, Default)]
pub struct Selectors {
    pub program: u32,
    pub unit: u32,
    pub vertex_array: u32,
    pub array_buffer: u32,
}

impl Selectors {
    /// The setting that a call writes, the object that it names, and what kind of finding a change in it is.
    #[inline]
    pub fn decode(
        self,
        how: Sets,
        call: &Seen,
        bound_texture: impl FnOnce(u32) -> Option<u32>,
    ) -> (Setting, u32, Option<FindingKind>) {
        use FindingKind as Kind;
        let (arg, array) = (|at| call.args.uint(at), self.vertex_array);
        let other = |function, selector, kind| (Setting::Other { function, selector }, 0, kind);
        let own = |selector, kind| other(call.command.core(), selector, kind);
        let setter = match how {
            Sets::Modelled(setter) => setter,
            Sets::Uniform(setter) => {
                let program = if setter.named { arg(0) } else { self.program };
                let location = call.args.int(setter.named.into());
                return (
                    Setting::Uniform { program, location },
                    0,
                    (location != -1).then_some(Kind::Uniform),
                );
            }
            Sets::TextureParameter => {
                let texture = bound_texture(arg(0)).unwrap_or(0);
                return (Setting::TextureParameter { texture, name: arg(1) }, 0, Some(Kind::Texture));
            }
            Sets::Matrix => return own(0, Some(Kind::Uniform)),
            Sets::Other(kind) => {
                let parameters = call.command.parameters().iter().enumerate();
                let selectors = parameters.filter(|(_, parameter)| SELECTORS.contains(&parameter.name));
                let unit = if call.command.name().starts_with("glTex") { self.unit } else { 0 };
                return own(
                    selectors.fold(unit, |mixed, (at, _)| mixed.wrapping_mul(0x9E37_79B9) ^ arg(at)),
                    Some(kind),
                );
            }
        };
        match setter {
            Setter::Enable | Setter::Disable => {
                let kind = match arg(0) {
                    BLEND => Kind::Blend,
                    SCISSOR_TEST => Kind::Viewport,
                    _ => Kind::State,
                };
                (Setting::Capability(arg(0)), (setter == Setter::Enable).into(), Some(kind))
            }
            Setter::BlendFunc | Setter::BlendFuncSeparate => other(Command::BlendFunc, 0, Some(Kind::Blend)),
            Setter::BlendEquation | Setter::BlendEquationSeparate => {
                other(Command::BlendEquation, 0, Some(Kind::Blend))
            }
            Setter::BlendColor => own(0, Some(Kind::Blend)),
            Setter::Viewport | Setter::Scissor => own(0, Some(Kind::Viewport)),
            Setter::StencilFuncSeparate | Setter::StencilOpSeparate | Setter::StencilMaskSeparate => {
                own(arg(0), Some(Kind::State))
            }
            Setter::ClearColor | Setter::ClearDepth | Setter::ClearDepthf | Setter::ClearStencil => {
                own(0, None)
            }
            Setter::PixelStorei | Setter::BindRenderbuffer => own(arg(0), None),
            Setter::VertexAttribDivisor => own(arg(0), Some(Kind::Buffer)),
            Setter::ActiveTexture => (Setting::ActiveUnit, arg(0).wrapping_sub(TEXTURE0), None),
            Setter::BindTexture => {
                (Setting::Texture { unit: self.unit, target: arg(0) }, arg(1), Some(Kind::Texture))
            }
            Setter::BindSampler => (Setting::Sampler { unit: arg(0) }, arg(1), Some(Kind::Texture)),
            Setter::BindBuffer if arg(0) == ELEMENT_ARRAY_BUFFER => {
                (Setting::Elements { array }, arg(1), Some(Kind::Buffer))
            }
            Setter::BindBuffer => (Setting::Buffer { target: arg(0) }, arg(1), None),
            Setter::BindBufferBase | Setter::BindBufferRange => {
                (Setting::IndexedBuffer { target: arg(0), index: arg(1) }, arg(2), Some(Kind::Uniform))
            }
            Setter::BindFramebuffer if arg(0) == READ_FRAMEBUFFER => {
                (Setting::Framebuffer { target: arg(0) }, arg(1), None)
            }
            Setter::BindFramebuffer => {
                (Setting::Framebuffer { target: DRAW_FRAMEBUFFER }, arg(1), Some(Kind::Target))
            }
            Setter::BindVertexArray => (Setting::VertexArray, arg(0), Some(Kind::Buffer)),
            Setter::UseProgram => (Setting::Program, arg(0), Some(Kind::Program)),
            Setter::EnableVertexAttribArray | Setter::DisableVertexAttribArray => {
                let enabled = setter == Setter::EnableVertexAttribArray;
                (Setting::Enabled { array, index: arg(0) }, enabled.into(), Some(Kind::Buffer))
            }
            Setter::VertexAttribPointer | Setter::VertexAttribIPointer => {
                (Setting::Pointer { array, index: arg(0) }, self.array_buffer, Some(Kind::Buffer))
            }
            _ => own(0, Some(Kind::State)),
        }
    }
}
