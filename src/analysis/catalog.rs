//! What the program's objects and uniforms are called.

use rustc_hash::FxHashMap;

use super::{Seen, Tracker};
use crate::gl::enums;
use crate::gl::{Command, ObjectKind, Role};
use crate::state::{DisplayLists, Inventory, State};
use crate::stats::printable;

/// Four of the largest fit a 2048 × 2048 atlas, which any device can have.
const MAX_ATLAS_SIDE: u32 = 1024;

/// What a finding is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Nothing,
    Enum(u32),
    PrimitiveType,
    Uniform {
        program: u32,
        location: i32,
    },
    Object(ObjectKind, u32),
    Objects(ObjectKind),
    /// With this program.
    FirstDraw(u32),
}

/// The texture that a call uploads to, or gives storage or a parameter.
pub fn texture_of(call: &Seen, tracker: &Tracker) -> Option<u32> {
    Inventory::subject(call.command, call.args, |kind, target| {
        tracker.texture(target).filter(|_| kind == ObjectKind::Texture)
    })
}

/// For one share group.
#[derive(Clone, Default)]
pub struct Catalog {
    labels: FxHashMap<(ObjectKind, u32), String>,
    textures: Inventory,
    uniforms: FxHashMap<u32, FxHashMap<i32, String>>,
    pub(super) lists: DisplayLists,
}

impl Catalog {
    /// One that knows the objects of a running context.
    pub(super) fn starting_from(state: &State) -> Self {
        let objects = state.share.objects();
        let mut catalog = Self {
            labels: objects.labels.clone(),
            lists: objects.lists.clone(),
            textures: objects.inventory.clone(),
            ..Self::default()
        };
        for program in state.programs.iter() {
            let names =
                program.locations().map(|(location, name)| (location, printable(&name.to_string_lossy())));
            catalog.uniforms.insert(program.name, names.collect());
        }
        catalog
    }

    #[inline]
    pub fn follow_storage(&mut self, call: &Seen, tracker: &Tracker) {
        // A snapshot sets every parameter, so it does not show that the program has asked for the default.
        let is_default = call.synthetic && call.args.0.len() == 3 && call.args.uint(2) == enums::REPEAT;
        if !is_default && Inventory::follows(call.command, call.args) {
            self.textures.follow(call.command, call.args, texture_of(call, tracker));
        }
    }

    /// Takes any call but a setter.
    pub fn follow(&mut self, call: &Seen, tracker: &Tracker) {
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
            Role::Image | Role::NewPass | Role::Interrupts | Role::Other => {
                self.follow_storage(call, tracker)
            }
            _ => {}
        }
    }

    fn remove(&mut self, kind: ObjectKind, name: u32) {
        self.labels.remove(&(kind.namespace(), name));
        match kind {
            ObjectKind::Texture => self.textures.remove(kind, name),
            ObjectKind::Program => _ = self.uniforms.remove(&name),
            _ => {}
        }
    }

    /// A part of an atlas cannot repeat or be drawn into. Repeating is the default, which the textures of a sprite
    /// often keep without using it, and those of a model, which have mipmaps, rely on.
    pub(super) fn fits_an_atlas(&self, texture: u32) -> bool {
        self.textures.get(ObjectKind::Texture, texture).is_some_and(|storage| {
            let repeats = storage.repeats.iter().any(|repeats| repeats.unwrap_or(storage.has_mipmaps));
            (1..=MAX_ATLAS_SIDE).contains(&storage.size[0].max(storage.size[1]))
                && !repeats
                && !storage.is_target
        })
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
                let size =
                    self.textures.get(kind, name).map(|storage| storage.size).filter(|size| size[0] > 0);
                let size = size.map_or(String::new(), |[width, height, _]| format!(" ({width}x{height})"));
                format!("{kind} {name}{label}{size}")
            }
            Subject::FirstDraw(program) => {
                format!("the first draw with {}", self.name(Subject::Object(ObjectKind::Program, program)))
            }
            Subject::Objects(kind) => format!("{kind} objects"),
        }
    }
}
