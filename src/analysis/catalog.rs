//! What the program's objects and uniforms are called.

use rustc_hash::FxHashMap;

use super::Seen;
use crate::gl::enums::{self, *};
use crate::gl::{Command, ObjectKind, Role, Row, first_level};
use crate::state::{DisplayLists, State};
use crate::stats::printable;

/// Four of the largest fit a 2048 × 2048 atlas, which any device can have.
const MAX_ATLAS_SIDE: u32 = 1024;

/// What a finding is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Nothing,
    Enum(u32),
    PrimitiveType,
    Uniform { program: u32, location: i32 },
    Object(ObjectKind, u32),
    Objects(ObjectKind),
}

/// For one share group.
#[derive(Clone, Default)]
pub struct Catalog {
    labels: FxHashMap<(ObjectKind, u32), String>,
    /// Of 2D textures that could go into an atlas.
    small_textures: FxHashMap<u32, [u32; 2]>,
    uniforms: FxHashMap<u32, FxHashMap<i32, String>>,
    pub(super) lists: DisplayLists,
}

impl Catalog {
    /// One that knows the objects of a running context.
    pub(super) fn starting_from(state: &State) -> Self {
        let objects = state.share.objects();
        let mut catalog =
            Self { labels: objects.labels.clone(), lists: objects.lists.clone(), ..Self::default() };
        for (&name, texture) in
            objects.textures.iter().filter(|(_, texture)| texture.target == Row::TEXTURE_2D)
        {
            if let Some(level) = texture.first_level {
                catalog.set_size(name, level);
            }
        }
        for program in state.programs.iter() {
            let names =
                program.locations().map(|(location, name)| (location, printable(&name.to_string_lossy())));
            catalog.uniforms.insert(program.name, names.collect());
        }
        catalog
    }

    fn set_size(&mut self, texture: u32, [_, width, height]: [u32; 3]) {
        if width.max(height) <= MAX_ATLAS_SIDE {
            self.small_textures.insert(texture, [width, height]);
        } else {
            self.small_textures.remove(&texture);
        }
    }

    /// `bound_texture` gives the active unit's texture for a target.
    pub fn follow(&mut self, call: &Seen, bound_texture: impl FnOnce(u32) -> Option<u32>) {
        let (args, text) = (call.args, || printable(&String::from_utf8_lossy(call.data)));
        match call.command.role() {
            Role::Label if call.data.is_empty() => {
                self.labels.remove(&(ObjectKind::identified(args.uint(0)), args.uint(1)));
            }
            Role::Label => {
                _ = self.labels.insert((ObjectKind::identified(args.uint(0)), args.uint(1)), text())
            }
            Role::Lookup if call.command.core() == Command::GetUniformLocation && call.result as i32 >= 0 => {
                self.uniforms.entry(args.uint(0)).or_default().entry(call.result as i32).or_insert_with(text);
            }
            Role::Link => _ = self.uniforms.remove(&args.uint(0)),
            Role::Deletes => {
                let Some(kind) = call.command.object_kind() else { return };
                for name in call.names() {
                    self.remove(kind, name);
                }
            }
            Role::Image => {
                let Some(level) = first_level(call.command, args) else { return };
                let texture = match call.command.core() {
                    Command::TextureStorage2D => Some(args.uint(0)),
                    _ => bound_texture(args.uint(0)).filter(|_| args.uint(0) == TEXTURE_2D),
                };
                if let Some(texture) = texture {
                    self.set_size(texture, level);
                }
            }
            _ => {}
        }
    }

    fn remove(&mut self, kind: ObjectKind, name: u32) {
        self.labels.remove(&(kind.namespace(), name));
        match kind {
            ObjectKind::Texture => _ = self.small_textures.remove(&name),
            ObjectKind::Program => _ = self.uniforms.remove(&name),
            _ => {}
        }
    }

    pub(super) fn fits_an_atlas(&self, texture: u32) -> bool {
        self.small_textures.contains_key(&texture)
    }

    pub fn name(&self, subject: Subject) -> String {
        match subject {
            Subject::Nothing => String::new(),
            Subject::PrimitiveType => "the type of primitive".into(),
            Subject::Enum(value) => enums::name(value).map_or_else(|| format!("{value:#x}"), str::to_owned),
            Subject::Uniform { program, location } => {
                let name = self.uniforms.get(&program).and_then(|names| names.get(&location));
                let name = name.cloned().unwrap_or_else(|| format!("at location {location}"));
                format!("uniform {name} of {}", self.name(Subject::Object(ObjectKind::Program, program)))
            }
            Subject::Object(ObjectKind::Framebuffer, 0) => "the default framebuffer".into(),
            Subject::Object(kind, 0) => format!("no {kind}"),
            Subject::Object(kind, name) => {
                let label =
                    self.labels.get(&(kind, name)).map_or(String::new(), |label| format!(" \"{label}\""));
                let size = self.small_textures.get(&name).filter(|_| kind == ObjectKind::Texture);
                let size = size.map_or(String::new(), |[width, height]| format!(" ({width}x{height})"));
                format!("{kind} {name}{label}{size}")
            }
            Subject::Objects(kind) => format!("{kind} objects"),
        }
    }
}
