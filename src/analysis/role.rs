//! What each function means to the analysis.

use super::FindingKind;
use crate::gl::{
    BufferOp, BufferRef, COMMAND_COUNT, Category, Command, DrawForm, Effect, Legacy, ObjectKind, Setter,
    UniformSetter,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sets {
    Modelled(Setter),
    Uniform(UniformSetter),
    TextureParameter,
    /// State that the proxy does not model, a change in which is a finding of this kind.
    Other(FindingKind),
    /// Multiplies, pushes or pops a matrix, so that even a repeat changes something.
    Matrix,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Sets(Sets),
    Draw(DrawForm),
    Begin,
    Vertex,
    End,
    NewList,
    EndList,
    CallList,
    /// Clears the framebuffer, or changes what is attached to it.
    NewPass,
    WritesBuffer(BufferOp, BufferRef),
    /// Uploads to a texture, or gives it storage.
    Image,
    Wait,
    Flush,
    Readback,
    ErrorCheck,
    Lookup,
    Query,
    Compile,
    Link,
    Creates(ObjectKind),
    Deletes(ObjectKind),
    Label,
    PushGroup,
    PopGroup,
    /// Anything else that must come between the draws on either side of it.
    Interrupts,
    Other,
}

impl Role {
    pub fn of(command: Command) -> Self {
        let starts =
            |prefixes: &[&str]| prefixes.iter().any(|prefix| command.name()[2..].starts_with(prefix));
        let object = || command.result().1.or_else(|| command.parameters().last()?.object);
        match (command.effect(), command.category()) {
            (Effect::Set(setter), _) => Self::Sets(Sets::Modelled(setter)),
            (Effect::Uniform(setter), _) => Self::Sets(Sets::Uniform(setter)),
            (Effect::TexParameter, _) => Self::Sets(Sets::TextureParameter),
            (Effect::Draw(form), _) => Self::Draw(form),
            (Effect::Legacy(Legacy::Begin), _) => Self::Begin,
            (Effect::Legacy(Legacy::End), _) => Self::End,
            (Effect::Legacy(Legacy::NewList), _) => Self::NewList,
            (Effect::Legacy(Legacy::EndList), _) => Self::EndList,
            (Effect::Legacy(Legacy::CallList), _) => Self::CallList,
            (Effect::Vertex, _) => Self::Vertex,
            (Effect::Buffer(op, which), Category::Upload) => Self::WritesBuffer(op, which),
            (Effect::Image(_), _) => Self::Image,
            (Effect::GetError, _) => Self::ErrorCheck,
            (Effect::Lookup, _) => Self::Lookup,
            (Effect::CompileShader, _) => Self::Compile,
            (Effect::LinkProgram | Effect::ProgramBinary, _) => Self::Link,
            (Effect::Submit, _) => Self::Flush,
            (Effect::Wait, Category::Sync) if starts(&["Finish", "ClientWait"]) => Self::Wait,
            (Effect::Read, Category::Sync) => Self::Readback,
            (_, Category::Clear) => Self::NewPass,
            _ if starts(&["Framebuffer", "NamedFramebuffer"]) => Self::NewPass,
            _ if starts(&["DrawPixels", "Bitmap", "CallLists"]) => Self::Interrupts,
            // These are how a program avoids waiting.
            _ if starts(&["GetSync", "GetQuery", "GetGraphicsReset"]) => Self::Other,
            (_, Category::Query) => Self::Query,
            _ if starts(&["ObjectLabel", "LabelObject"]) => Self::Label,
            _ if starts(&["PushDebugGroup", "PushGroupMarker"]) => Self::PushGroup,
            _ if starts(&["PopDebugGroup", "PopGroupMarker"]) => Self::PopGroup,
            _ if starts(&["TexStorage2D", "TextureStorage2D"]) => Self::Image,
            _ if starts(&["Generate", "Copy", "Blit", "Dispatch", "Begin", "End"]) => Self::Interrupts,
            _ if command.name().contains("Barrier") => Self::Interrupts,
            _ if starts(&["Gen", "Create"]) => object().map_or(Self::Other, Self::Creates),
            _ if starts(&["Delete"]) => object().map_or(Self::Other, Self::Deletes),
            _ if starts(&[
                "Translate",
                "Rotate",
                "Scale",
                "MultMatrix",
                "PopMatrix",
                "Ortho",
                "Frustum",
                "Load",
            ]) =>
            {
                Self::Sets(Sets::Matrix)
            }
            _ if starts(&["MatrixMode", "Push", "ClientActive", "PixelStore", "Hint"]) => Self::Other,
            (_, Category::State)
                if command.name().contains("Pointer") || command.name().contains("ClientState") =>
            {
                Self::Sets(Sets::Other(FindingKind::Buffer))
            }
            (Effect::CurrentAttribute, _) | (_, Category::Uniform) => {
                Self::Sets(Sets::Other(FindingKind::Uniform))
            }
            _ if starts(&["Color3", "Color4", "Material"]) => Self::Sets(Sets::Other(FindingKind::Uniform)),
            (_, Category::State) if starts(&["Blend"]) => Self::Sets(Sets::Other(FindingKind::Blend)),
            (_, Category::TextureBind) => Self::Sets(Sets::Other(FindingKind::Texture)),
            (_, Category::BufferBind) => Self::Sets(Sets::Other(FindingKind::Buffer)),
            (_, Category::ProgramBind) => Self::Sets(Sets::Other(FindingKind::Program)),
            (_, Category::State | Category::OtherBind) => Self::Sets(Sets::Other(FindingKind::State)),
            _ => Self::Other,
        }
    }

    /// Whether a call may take long enough to be worth reading the clock for.
    pub fn may_stall(self) -> bool {
        matches!(self, Self::Wait | Self::Flush | Self::Readback | Self::Compile | Self::Link)
    }
}

/// Works out each function's role once.
pub struct Roles(Vec<Option<Role>>);

impl Default for Roles {
    fn default() -> Self {
        Self(vec![None; COMMAND_COUNT])
    }
}

impl Roles {
    #[inline]
    pub fn of(&mut self, command: Command) -> Role {
        *self.0[command.index()].get_or_insert_with(|| Role::of(command))
    }
}
