//! The last call that set each piece of state, and what has changed since the last draw.
//!
//! Unlike the proxy's model, it takes every call at its word, so it needs no driver and covers all state.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::catalog::Subject;
use super::ledger::Cause;
use super::role::Sets;
use super::setting::{Selectors, Setting, belongs_to_a_unit};
use super::{FindingKind, Role, Sample, Seen};
use crate::gl::enums::*;
use crate::gl::{BufferRef, Command, Effect, ObjectKind, Setter};
use crate::state::TRACKED_ATTRIBUTES;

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
    bound: Selectors,
    /// By each other target. An indexed bind sets this too.
    generic_buffers: FxHashMap<u32, u32>,
    arrays: FxHashMap<u32, Arrays>,
    unique: u64,
}

impl Entry {
    fn cause(&self, setting: Setting) -> Cause {
        Cause { function: Some(self.function), subject: setting.subject(self.object), sample: self.sample }
    }
}

impl Tracker {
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
        let (setting, object, kind) = self.bound.decode(how, call, |target| self.texture(target));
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
            Setting::Program => return self.bound.program = object,
            Setting::ActiveUnit => return self.bound.unit = object,
            Setting::VertexArray => return self.bound.vertex_array = object,
            Setting::Buffer { target: ARRAY_BUFFER } => return self.bound.array_buffer = object,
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
        let (setting, object, _) = self.bound.decode(how, call, |target| self.texture(target));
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
            Setting::Uniform { program, .. } => program == self.bound.program,
            Setting::Elements { array } | Setting::Pointer { array, .. } | Setting::Enabled { array, .. } => {
                array == self.bound.vertex_array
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
        self.object(Setting::Texture { unit: self.bound.unit, target })
    }

    pub(super) fn buffer(&self, which: BufferRef, call: &Seen) -> Option<u32> {
        match which {
            BufferRef::Named(at) => Some(call.args.uint(at.into())),
            BufferRef::Bound(at) => match call.args.uint(at.into()) {
                ELEMENT_ARRAY_BUFFER => self.object(Setting::Elements { array: self.bound.vertex_array }),
                ARRAY_BUFFER => Some(self.bound.array_buffer),
                target => self.generic_buffers.get(&target).copied(),
            },
        }
    }

    fn uniform_buffers(&self) -> impl Iterator<Item = u32> {
        (0..).map_while(|index| self.object(Setting::IndexedBuffer { target: UNIFORM_BUFFER, index }))
    }

    /// The buffers that a draw made now reads. It may give 0.
    pub(super) fn drawn_buffers(&self) -> impl Iterator<Item = u32> {
        let attributes = self.arrays.get(&self.bound.vertex_array).into_iter().flat_map(|arrays| {
            let used = (u32::BITS - arrays.enabled.leading_zeros()) as usize;
            arrays.buffers.iter().take(used).enumerate().filter(|(index, _)| arrays.enabled & 1 << index != 0)
        });
        let elements = self.object(Setting::Elements { array: self.bound.vertex_array });
        attributes.map(|(_, &buffer)| buffer).chain(elements).chain(self.uniform_buffers())
    }
}
