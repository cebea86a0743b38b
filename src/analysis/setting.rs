//! What the findings call a piece of state.

use super::catalog::{Catalog, Subject};
use crate::gl::{Command, ObjectKind, Owner, Per, Row, Slot};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    /// A slot whose owner is an object's name.
    State(Slot),
    Uniform {
        program: u32,
        location: i32,
    },
    /// Whatever a function sets that has no row in the table of state.
    Other(Command),
}

impl Setting {
    /// The object that it goes with, unless it is the context's own.
    pub(super) fn owner(self) -> Option<(ObjectKind, u32)> {
        match self {
            Self::State(slot) => Some((slot.row.owner.kind()?, slot.owner)),
            Self::Uniform { program, .. } => Some((ObjectKind::Program, program)),
            Self::Other(_) => None,
        }
    }

    /// Where it stands in a list: the framebuffer, the program and its uniforms, other bindings, and then the rest.
    pub fn order(self) -> (u8, u32, usize, i32) {
        match self {
            Self::State(Slot { row, index, owner }) => {
                let group = match (row.info().object, row.owner) {
                    (Some(ObjectKind::Framebuffer), _) => 0,
                    (Some(ObjectKind::Program), _) => 1,
                    (Some(ObjectKind::Texture | ObjectKind::Sampler), _) | (_, Owner::Texture) => 3,
                    (Some(_), _) | (_, Owner::VertexArray) => 4,
                    _ => 5,
                };
                (group, owner, row.id(), index.into())
            }
            Self::Uniform { program, location } => (2, program, 0, location),
            Self::Other(function) => (6, 0, function.index(), 0),
        }
    }

    /// What it is called, given its first field and the function that set it.
    pub fn name(self, first: u32, function: Option<Command>, catalog: &Catalog) -> String {
        let subject = catalog.name(self.subject(first));
        let by_function = || function.map_or("", Command::name).to_owned();
        let Self::State(Slot { row, index, owner }) = self else {
            return if subject.is_empty() { by_function() } else { subject };
        };
        let what = match subject {
            _ if row == Row::ATTRIBUTE_ENABLED => (if first == 0 { "off" } else { "on" }).into(),
            _ if row == Row::ATTRIBUTE_POINTER && first == 0 => "client memory".into(),
            subject if subject.is_empty() => by_function(),
            subject => subject,
        };
        match (row.owner, row.per) {
            (Owner::Texture, _) => format!("{what} of texture {owner}"),
            (Owner::Sampler, _) => format!("{what} of sampler {owner}"),
            _ if row == Row::ELEMENT_BUFFER => format!("indices: {what}"),
            (_, Per::Unit | Per::FixedUnit | Per::CoordinateUnit | Per::ClientUnit) => {
                format!("unit {index}: {what}")
            }
            (_, Per::Attribute) => format!("attribute {index}: {what}"),
            (_, Per::Light) => format!("light {index}: {what}"),
            (_, Per::Index) => format!("binding {index}: {what}"),
            (_, Per::Face) => format!("{}: {what}", if index == 0 { "front" } else { "back" }),
            (_, Per::DrawBuffer | Per::Viewport) if index > 0 => format!("index {}: {what}", index - 1),
            _ => what,
        }
    }

    pub(super) fn subject(self, first: u32) -> Subject {
        let info = match self {
            Self::State(slot) => slot.row.info(),
            Self::Uniform { program, location } => return Subject::Uniform { program, location },
            Self::Other(_) => return Subject::Nothing,
        };
        let is_client_array = first == 0 && info.fields.contains(&crate::gl::Field::Address);
        match info.object {
            Some(_) if is_client_array => Subject::Nothing,
            Some(kind) => Subject::Object(kind, first),
            None if info.family.is_some() => Subject::Enum(info.key),
            None => Subject::Nothing,
        }
    }
}
