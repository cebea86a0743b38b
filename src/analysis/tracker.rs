//! The last call that set each piece of state, and what has changed since the last draw.
//!
//! Unlike the proxy's model, it takes every call at its word, so it needs no driver and covers all state.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::catalog::{Catalog, Subject};
use super::ledger::Cause;
use super::role::Sets;
use super::{FindingKind, Role, Sample, Seen};
use crate::gl::enums::*;
use crate::gl::{BufferRef, Command, Effect, ObjectKind, Setter};
use crate::state::TRACKED_ATTRIBUTES;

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
fn belongs_to_a_unit(setting: Setting) -> bool {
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

#[derive(Clone, Copy)]
pub struct Entry {
    /// A hash of the value.
    pub value: u64,
    /// The object that is bound, or the number that is selected.
    pub object: u32,
    /// Where the call that last changed it is in its trace.
    pub call: u64,
    function: Command,
    kind: Option<FindingKind>,
    sample: Option<Sample>,
    /// [`Tracker::epoch`] when it was set, or 0 once it has been used.
    epoch: u64,
    is_changed: bool,
}

/// A setting whose value differs from the last draw's.
pub struct Change {
    pub setting: Setting,
    pub kind: FindingKind,
    pub value: u64,
    /// The earlier value and object, if they are known.
    pub before: Option<(u64, u32)>,
    pub cause: Cause,
}

#[derive(Clone, Copy, Default)]
struct Arrays {
    enabled: u32,
    buffers: [u32; TRACKED_ATTRIBUTES as usize],
}

#[derive(Default)]
pub struct Tracker {
    entries: FxHashMap<Setting, Entry>,
    /// What has been set since the last draw, with the value and object that it had then.
    changed: Vec<(Setting, Option<(u64, u32)>)>,
    /// Goes up with each call that may read any state.
    epoch: u64,
    /// Where the next call is in its trace.
    pub position: u64,
    program: u32,
    unit: u32,
    vertex_array: u32,
    array_buffer: u32,
    /// By each other target. An indexed bind sets this too.
    generic_buffers: FxHashMap<u32, u32>,
    arrays: FxHashMap<u32, Arrays>,
    unique: u64,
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

    fn subject(self, object: u32) -> Subject {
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

impl Entry {
    fn cause(&self, setting: Setting) -> Cause {
        Cause { function: Some(self.function), subject: setting.subject(self.object), sample: self.sample }
    }
}

impl Tracker {
    /// The setting that a call writes, the object that it names, and what kind of finding a change in it is.
    #[inline]
    fn decode(&self, how: Sets, call: &Seen) -> (Setting, u32, Option<FindingKind>) {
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
                let texture = self.texture(arg(0)).unwrap_or(0);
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

    /// Calls that set the same value have the same hash, whichever of a setting's functions they use.
    #[inline]
    fn hash(&mut self, how: Sets, call: &Seen, setting: Setting, object: u32) -> u64 {
        let arg = |at| call.args.uint(at);
        let has_pointer = || call.command.parameters().last().is_some_and(|last| last.length.is_some());
        match (how, setting) {
            (Sets::Modelled(Setter::BlendFunc), _) => FxBuildHasher.hash_one([0, 1, 0, 1].map(arg)),
            (Sets::Modelled(Setter::BlendFuncSeparate), _) => FxBuildHasher.hash_one([0, 1, 2, 3].map(arg)),
            (Sets::Modelled(Setter::BlendEquation), _) => FxBuildHasher.hash_one([0, 0].map(arg)),
            (Sets::Modelled(Setter::BlendEquationSeparate), _) => FxBuildHasher.hash_one([0, 1].map(arg)),
            (
                Sets::Modelled(_),
                Setting::Pointer { .. } | Setting::IndexedBuffer { .. } | Setting::Other { .. },
            )
            | (Sets::TextureParameter | Sets::Other(FindingKind::Buffer), _) => {
                FxBuildHasher.hash_one((call.args.0, object))
            }
            (Sets::Modelled(_), _) => object.into(),
            _ if how != Sets::Matrix && !call.data.is_empty() => FxBuildHasher.hash_one(call.data),
            _ if how != Sets::Matrix && !has_pointer() => FxBuildHasher.hash_one(call.args.0),
            _ => (self.unique += 1, self.unique).1,
        }
    }

    /// Takes a call that sets state. Gives the earlier call whose value nothing has used, if it overwrites one.
    #[inline]
    pub(super) fn set(&mut self, how: Sets, call: &Seen) -> Option<Cause> {
        let (setting, object, kind) = self.decode(how, call);
        self.select(setting, object);
        if call.redundant && self.entries.contains_key(&setting) {
            return None;
        }
        let value = self.hash(how, call, setting, object);
        // Other functions write state that they are not tracked under, and a framebuffer can be bound for reading too.
        let is_followed = matches!(how, Sets::Modelled(_) | Sets::Uniform(_))
            && !matches!(
                setting,
                Setting::Framebuffer { .. }
                    | Setting::IndexedBuffer { .. }
                    | Setting::Uniform { location: -1, .. }
            )
            && !belongs_to_a_unit(setting)
            && !matches!(setting, Setting::Other { function: Command::VertexAttribDivisor, .. })
            && !matches!(how, Sets::Uniform(setter) if !setter.is_one_plain_value(call.args));
        let epoch = if is_followed && !call.synthetic && !call.redundant { self.epoch + 1 } else { 0 };
        let is_changed = kind.is_some() && !call.redundant;
        let (function, sample) = (call.command, call.sample);
        let new = Entry { value, object, call: self.position, function, kind, sample, epoch, is_changed };
        let entry = self.entries.entry(setting).or_insert(Entry {
            call: u64::MAX,
            epoch: 0,
            is_changed: false,
            ..new
        });
        let old = std::mem::replace(entry, new);
        entry.is_changed |= old.is_changed;
        if is_changed && !old.is_changed {
            self.changed.push((setting, (old.call != u64::MAX).then_some((old.value, old.object))));
        }
        (epoch != 0 && old.epoch == epoch).then(|| old.cause(setting))
    }

    /// Follows what decides where later calls go, and marks what decided this one's as used.
    #[inline]
    fn select(&mut self, setting: Setting, object: u32) {
        let selectors: &[Setting] = match setting {
            Setting::Program => return self.program = object,
            Setting::ActiveUnit => return self.unit = object,
            Setting::VertexArray => return self.vertex_array = object,
            Setting::Buffer { target: ARRAY_BUFFER } => return self.array_buffer = object,
            Setting::Uniform { .. } => &[Setting::Program],
            Setting::Texture { .. } => &[Setting::ActiveUnit],
            Setting::Elements { .. } => &[Setting::VertexArray],
            Setting::Pointer { array, index } => {
                let buffers = &mut self.arrays.entry(array).or_default().buffers;
                buffers.get_mut(index as usize).into_iter().for_each(|buffer| *buffer = object);
                &[Setting::VertexArray, Setting::Buffer { target: ARRAY_BUFFER }]
            }
            Setting::Enabled { array, index } => {
                let (enabled, bit) = (
                    &mut self.arrays.entry(array).or_default().enabled,
                    1_u32.checked_shl(index).unwrap_or(0),
                );
                *enabled = if object != 0 { *enabled | bit } else { *enabled & !bit };
                &[Setting::VertexArray]
            }
            Setting::Other { function, .. } if matches!(function.effect(), Effect::Set(setter) if setter != Setter::VertexAttribDivisor) => {
                &[]
            }
            Setting::Other { .. } | Setting::TextureParameter { .. } => return self.use_all(),
            _ if belongs_to_a_unit(setting) => return self.use_all(),
            Setting::IndexedBuffer { target, .. } => {
                self.generic_buffers.insert(target, object);
                &[]
            }
            Setting::Buffer { target } => {
                self.generic_buffers.insert(target, object);
                &[]
            }
            _ => &[],
        };
        for selector in selectors {
            self.entries.get_mut(selector).into_iter().for_each(|entry| entry.epoch = 0);
        }
    }

    pub(super) fn subject_of(&self, how: Sets, call: &Seen) -> Subject {
        let (setting, object, _) = self.decode(how, call);
        setting.subject(object)
    }

    pub fn use_all(&mut self) {
        self.epoch += 1;
    }

    /// Takes a call that does not set state.
    pub(super) fn follow(&mut self, role: Role, call: &Seen) {
        match role {
            Role::ErrorCheck | Role::Lookup | Role::PushGroup | Role::PopGroup => return,
            Role::Link | Role::Deletes(ObjectKind::Program) => {
                let gone = call.args.uint(0);
                self.entries.retain(
                    |setting, _| !matches!(setting, Setting::Uniform { program, .. } if *program == gone),
                );
            }
            Role::Deletes(ObjectKind::Texture) => {
                for texture in super::objects::deleted(call) {
                    for name in
                        (TEXTURE_MAG_FILTER..=TEXTURE_WRAP_T).chain(TEXTURE_MIN_LOD..=TEXTURE_MAX_LEVEL)
                    {
                        self.entries.remove(&Setting::TextureParameter { texture, name });
                    }
                }
            }
            Role::Deletes(ObjectKind::VertexArray) => {
                for array in super::objects::deleted(call) {
                    self.arrays.remove(&array);
                    let attributes = (0..TRACKED_ATTRIBUTES).flat_map(|index| {
                        [Setting::Pointer { array, index }, Setting::Enabled { array, index }]
                    });
                    attributes
                        .chain([Setting::Elements { array }])
                        .for_each(|setting| _ = self.entries.remove(&setting));
                }
            }
            _ => {}
        }
        self.use_all();
    }

    /// Whether a draw made now reads a setting.
    fn applies(&self, setting: Setting) -> bool {
        match setting {
            Setting::Uniform { program, .. } => program == self.program,
            Setting::Elements { array } | Setting::Pointer { array, .. } | Setting::Enabled { array, .. } => {
                array == self.vertex_array
            }
            Setting::TextureParameter { texture, .. } => {
                (0..4).any(|unit| self.object(Setting::Texture { unit, target: TEXTURE_2D }) == Some(texture))
            }
            _ => true,
        }
    }

    /// Visits what a draw made now has that the last one did not.
    #[inline]
    pub(super) fn take_changes(&mut self, mut visit: impl FnMut(Change)) {
        let mut changed = std::mem::take(&mut self.changed);
        for (setting, before) in changed.drain(..) {
            let applies = self.applies(setting);
            let Some(entry) = self.entries.get_mut(&setting) else { continue };
            entry.is_changed = false;
            if let Some(kind) =
                entry.kind.filter(|_| applies && before.is_none_or(|(value, _)| value != entry.value))
            {
                visit(Change { setting, kind, value: entry.value, before, cause: entry.cause(setting) });
            }
        }
        self.changed = changed;
    }

    /// What a draw made now depends on, in order.
    pub fn drawing_state(&self) -> Vec<(Setting, Entry)> {
        let read =
            self.entries.iter().filter(|&(&setting, entry)| entry.kind.is_some() && self.applies(setting));
        let mut state: Vec<_> = read.map(|(&setting, &entry)| (setting, entry)).collect();
        state.sort_by_key(|&(setting, _)| setting);
        state
    }

    pub(super) fn object(&self, setting: Setting) -> Option<u32> {
        self.entries.get(&setting).map(|entry| entry.object)
    }

    pub(super) fn texture(&self, target: u32) -> Option<u32> {
        self.object(Setting::Texture { unit: self.unit, target })
    }

    pub(super) fn buffer(&self, which: BufferRef, call: &Seen) -> Option<u32> {
        match which {
            BufferRef::Named(at) => Some(call.args.uint(at.into())),
            BufferRef::Bound(at) => match call.args.uint(at.into()) {
                ELEMENT_ARRAY_BUFFER => self.object(Setting::Elements { array: self.vertex_array }),
                ARRAY_BUFFER => Some(self.array_buffer),
                target => self.generic_buffers.get(&target).copied(),
            },
        }
    }

    fn uniform_buffers(&self) -> impl Iterator<Item = u32> {
        (0..).map_while(|index| self.object(Setting::IndexedBuffer { target: UNIFORM_BUFFER, index }))
    }

    /// The buffers that a draw made now reads. It may give 0.
    pub(super) fn drawn_buffers(&self) -> impl Iterator<Item = u32> {
        let attributes = self.arrays.get(&self.vertex_array).into_iter().flat_map(|arrays| {
            let used = (u32::BITS - arrays.enabled.leading_zeros()) as usize;
            arrays.buffers.iter().take(used).enumerate().filter(|(index, _)| arrays.enabled & 1 << index != 0)
        });
        let elements = self.object(Setting::Elements { array: self.vertex_array });
        attributes.map(|(_, &buffer)| buffer).chain(elements).chain(self.uniform_buffers())
    }
}
