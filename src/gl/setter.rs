//! Turns a call into the slots and values that it writes.
//!
//! The shadow state and the findings both decode with this, so they cannot disagree on what a call sets.

use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::FxHasher;

use super::enums::*;
use super::known::{self, AnyCommand, Known, each_field, known_or};
use super::{
    Args, Check, Command, Family, Field, Fields, Length, Memory, ObjectKind, Owner, Per, Row, Slot, Type,
    Value,
};

/// All that one command writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setters {
    pub all: &'static [Setter],
    /// When the first finds its row, the others do not.
    pub first_stands_alone: bool,
    pub is_per_vertex: bool,
}

/// How a command writes one row, or one row of a family. A `u8` is the position of an argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setter {
    pub rows: Rows,
    pub(super) indices: Indices,
    pub(super) owner: Option<u8>,
    pub(super) target: Option<u8>,
    pub(super) values: Values,
    /// Whether passing the row's checks makes a call certain to succeed.
    pub is_provable: bool,
    /// These repeat what all its rows have in common, so that an entry point has it as a constant.
    pub(super) fields: Option<&'static [Field]>,
    pub(super) checks: Option<&'static [Check]>,
    pub(super) row_owner: Option<Owner>,
    pub(super) per: Option<Per>,
    pub(super) object: Option<Option<ObjectKind>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rows {
    One(Row),
    ByKey(&'static Family, u8),
    /// The target of the texture that is bound, or every target for texture 0.
    ByTexture,
    ByMatrixMode,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Indices {
    Implied,
    At(u8),
    /// `GL_TEXTURE0` and up.
    Unit(u8),
    Face(u8),
    Range {
        first: u8,
        count: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Values {
    Each(&'static [Source]),
    /// A pointer to the first `given` fields, or to all of them.
    Array {
        at: u8,
        kind: Type,
        given: Option<u8>,
    },
    Digest {
        salt: u16,
        pointer: Option<u8>,
        accumulates: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Argument(u8, Type),
    /// An array with a value for each index.
    Element(u8, Type),
    Constant(u64),
    ArrayBuffer,
}

/// The state that decides where a call goes. `None` means that it is not known.
pub trait Selectors {
    /// The first field of one of the context's slots.
    fn selected(&self, slot: Slot) -> Option<u32>;
    /// The number that slots have for the vertex array of this name, or else for the bound one.
    fn vertex_array(&self, name: Option<u32>) -> Option<u32>;
    /// The binding row of a texture's target.
    fn texture_target(&self, name: u32) -> Option<Row>;
    /// The value that was last stored in one of the context's slots.
    fn last_value(&self, slot: Slot) -> Value;
    /// How many indices of a row a call may write.
    fn indices(&self, row: Row) -> u16;
}

/// What a call does to one slot.
#[derive(Clone, Copy)]
pub struct Write {
    pub slot: Slot,
    pub value: Value,
    /// They mean nothing for a digest.
    pub fields: Fields,
    /// Every driver that accepts the call stores exactly this value, and no other call has it.
    pub is_exact: bool,
}

#[inline(always)]
fn word_at(bytes: &[u8], kind: Type, position: usize) -> u64 {
    let bytes = &bytes[position * kind.size()..];
    match kind.size() {
        1 => bytes[0].into(),
        2 => u16::from_ne_bytes([bytes[0], bytes[1]]).into(),
        4 => bytes.first_chunk().map_or(0, |&bytes| u32::from_ne_bytes(bytes).into()),
        _ => bytes.first_chunk().map_or(0, |&bytes| u64::from_ne_bytes(bytes)),
    }
}

/// What an index argument counts from.
#[inline(always)]
pub(super) fn first_index(per: Per) -> u32 {
    match per {
        Per::Light => LIGHT0,
        Per::ClipPlane => CLIP_PLANE0,
        Per::Coordinate => S,
        Per::DrawBuffer | Per::Viewport => u32::MAX,
        _ => 0,
    }
}

impl Setters {
    /// Visits each write of a call. A row stands for writes to it whose slots or values are not known.
    pub fn for_each_write(
        self,
        command: Command,
        args: Args,
        memory: &(impl Memory + ?Sized),
        selectors: &impl Selectors,
        mut visit: impl FnMut(Result<Write, Row>, &'static Setter),
    ) {
        let finds_its_row =
            |setter: &Setter| setter.possible_rows(args).any(|row| selectors.indices(row) > 0);
        // Such as an indexed bind to a target that has no indices, which fails as a whole.
        let is_partial = !self.first_stands_alone && !self.all.iter().all(finds_its_row);
        for setter in self.all {
            setter.for_each_write(command, args, memory, selectors, |write| match write {
                Ok(write) if is_partial => visit(Err(write.slot.row), setter),
                _ => visit(write, setter),
            });
        }
    }

    /// The rows that a call may write, whatever is selected.
    pub fn possible_rows(self, args: Args) -> impl Iterator<Item = Row> {
        self.all.iter().flat_map(move |setter| setter.possible_rows(args))
    }
}

impl Setter {
    #[inline(always)]
    pub fn fields(&self, row: Row) -> &'static [Field] {
        match self.fields {
            Some(fields) => fields,
            None => row.info().fields,
        }
    }

    #[inline(always)]
    pub fn checks(&self, row: Row) -> &'static [Check] {
        match self.checks {
            Some([]) => &[],
            _ if !row.has_checks => &[],
            Some(checks) => checks,
            None => row.info().checks,
        }
    }

    #[inline(always)]
    pub fn object(&self, row: Row) -> Option<ObjectKind> {
        match self.object {
            Some(object) => object,
            None => row.info().object,
        }
    }

    /// The kind of object that all its rows name.
    #[cfg(feature = "trace")]
    #[inline(always)]
    pub fn common_object(&self) -> Option<ObjectKind> {
        self.object.flatten()
    }

    /// Whether the driver cannot be asked for any of its family's rows.
    #[cfg(feature = "trace")]
    pub fn is_never_queried(&self) -> bool {
        matches!(self.rows, Rows::ByKey(family, _) if family.rows.iter().all(|row| row.info().queries[0].is_empty()))
    }

    /// Its row, unless it serves a family.
    #[inline(always)]
    pub fn possible_row(&self) -> Option<Row> {
        match self.rows {
            Rows::One(row) => Some(row),
            _ => None,
        }
    }

    /// Whether its value is a constant, as that of `glEnable` is.
    #[inline(always)]
    pub fn is_switch(&self) -> bool {
        matches!(self.values, Values::Each([Source::Constant(_)]))
    }

    /// Whether the buffer that is bound to `GL_ARRAY_BUFFER` is part of its value.
    pub fn reads_array_buffer(&self) -> bool {
        matches!(self.values, Values::Each([Source::ArrayBuffer, ..]))
    }

    pub fn gives_an_index(&self) -> bool {
        self.indices != Indices::Implied
    }

    /// The vertex array or other object that a call names as the owner of what it sets.
    pub fn named_owner(&self, args: Args) -> Option<u32> {
        self.owner.map(|at| args.uint(at.into()))
    }

    /// The binding row whose texture a call edits, where it does not name one.
    pub fn edited_target(&self, args: Args) -> Option<Row> {
        let at = self.target.filter(|_| self.row_owner == Some(Owner::Texture))?;
        Family::TEXTURE.row(args.uint(at.into()))
    }

    fn possible_rows(&self, args: Args) -> impl Iterator<Item = Row> + use<> {
        let (whole, picked) = match self.rows {
            Rows::One(row) => (&[][..], [Some(row), None]),
            Rows::ByKey(family, at) => {
                let member = family.member(args.uint(at.into()));
                (&[][..], member.map_or([None; 2], |member| [Some(member.row), member.second]))
            }
            Rows::ByTexture => (Family::TEXTURE.rows, [None; 2]),
            Rows::ByMatrixMode => (Family::MATRIX.rows, [None; 2]),
        };
        whole.iter().copied().chain(picked.into_iter().flatten())
    }

    /// The slot of a call that writes just one, if it is known.
    #[inline(always)]
    pub fn sole_slot<K: Known>(&self, args: Args, selectors: &impl Selectors) -> Option<Slot> {
        let mut row = match known_or!(K::SETTER, self).rows {
            Rows::One(row) => row,
            Rows::ByKey(family, at) => {
                family.member(args.uint(at.into())).filter(|member| member.second.is_none())?.row
            }
            Rows::ByTexture => return None,
            Rows::ByMatrixMode => Family::MATRIX.row(selectors.selected(Row::MATRIX_MODE.slot())?)?,
        };
        row.owner = self.row_owner.unwrap_or(row.owner);
        row.per = self.per.unwrap_or(row.per);
        if matches!(self.indices, Indices::Range { .. }) || row.per == Per::Face {
            return None;
        }
        let index = self.index_range::<K>(row, args, selectors)?.start;
        if index >= selectors.indices(row).into() || !self.has_its_target(row, args) {
            return None;
        }
        Some(row.at(index).of(self.owner_of(row, args, selectors)?))
    }

    /// The write of a call that makes just one, if it is known.
    #[inline(always)]
    pub fn sole_write<K: Known>(
        &self,
        command: Command,
        args: Args,
        memory: &(impl Memory + ?Sized),
        selectors: &impl Selectors,
    ) -> Option<Write> {
        self.write::<K>(self.sole_slot::<K>(args, selectors)?, 0, (command, args), memory, selectors)
    }

    fn for_each_write(
        &self,
        command: Command,
        args: Args,
        memory: &(impl Memory + ?Sized),
        selectors: &impl Selectors,
        mut visit: impl FnMut(Result<Write, Row>),
    ) {
        let matrix = selectors.selected(Row::MATRIX_MODE.slot()).filter(|_| self.rows == Rows::ByMatrixMode);
        for row in self.possible_rows(args) {
            let count = u32::from(selectors.indices(row));
            if count == 0
                || !self.has_its_target(row, args)
                || matrix.is_some_and(|mode| mode != row.info().key)
            {
                continue;
            }
            let place =
                self.index_range::<AnyCommand>(row, args, selectors).zip(self.owner_of(row, args, selectors));
            let Some((indices, owner)) =
                place.filter(|_| matrix.is_some() || self.rows != Rows::ByMatrixMode)
            else {
                visit(Err(row));
                continue;
            };
            if indices.end > count {
                // GL may have refused it without reading its arrays, or may have more indices than are tracked.
                visit(Err(row));
                continue;
            }
            for (element, index) in indices.enumerate() {
                let element = if row.per == Per::Face { 0 } else { element };
                let write = self.write::<AnyCommand>(
                    row.at(index).of(owner),
                    element,
                    (command, args),
                    memory,
                    selectors,
                );
                let texture = write.map(|write| write.value.first()).filter(|_| self.rows == Rows::ByTexture);
                match texture.filter(|&name| name != 0).map(|name| selectors.texture_target(name)) {
                    Some(None) => visit(Err(row)),
                    Some(Some(target)) if target != row => {}
                    _ => visit(write.ok_or(row)),
                }
            }
        }
    }

    #[inline(always)]
    fn has_its_target(&self, row: Row, args: Args) -> bool {
        row.owner == Owner::Texture || self.target.is_none_or(|at| args.uint(at.into()) == row.info().target)
    }

    /// A call that is certain to fail gets a range past every row's end.
    #[inline(always)]
    fn index_range<K: Known>(&self, row: Row, args: Args, selectors: &impl Selectors) -> Option<Range<u32>> {
        const NONE: Range<u32> = u32::MAX..u32::MAX;
        let given = |at: u8| args.uint(at.into()).wrapping_sub(first_index(row.per));
        let active_unit = || selectors.selected(Row::ACTIVE_TEXTURE.slot());
        let first = match known_or!(K::SETTER, self).indices {
            _ if row.owner == Owner::Texture => 0,
            Indices::Implied if row.per == Per::Face => return Some(0..2),
            Indices::Implied => match row.per.selector() {
                Some(selector) => selectors.selected(selector.slot())?,
                None => 0,
            },
            Indices::At(_) if row.per == Per::One => return Some(NONE),
            Indices::At(at) if row.per == Per::Coordinate && given(at) >= 4 => return Some(NONE),
            Indices::At(at) if row.per == Per::Coordinate => {
                active_unit()?.saturating_mul(4).saturating_add(given(at))
            }
            Indices::At(at) if row.per.starts_with_all() && given(at) == 0 => return Some(NONE),
            Indices::At(at) => given(at),
            Indices::Unit(at) => given(at).wrapping_sub(TEXTURE0),
            Indices::Face(at) => match given(at) {
                FRONT => 0,
                BACK => 1,
                FRONT_AND_BACK => return Some(0..2),
                _ => return Some(NONE),
            },
            Indices::Range { first, count } => {
                return Some(given(first)..given(first).saturating_add(args.int(count.into()).max(0) as u32));
            }
        };
        Some(first..first.saturating_add(1))
    }

    #[inline(always)]
    fn owner_of(&self, row: Row, args: Args, selectors: &impl Selectors) -> Option<u32> {
        let named = self.owner.map(|at| args.uint(at.into()));
        match (row.owner, named) {
            (Owner::Context, _) => Some(0),
            (Owner::VertexArray, _) => selectors.vertex_array(named),
            // No family mixes the rows of other owners with these, which keeps its entry points short.
            _ if self.row_owner.is_none() => None,
            // The EXT forms take 0 for a target's default texture.
            (Owner::Texture, Some(name)) => {
                Some(name).filter(|name| (1..Slot::DEFAULT_TEXTURES).contains(name))
            }
            (Owner::Texture, None) => {
                let target = Family::TEXTURE.row(args.uint(self.target?.into()))?;
                let unit = match self.indices {
                    Indices::Unit(at) => args.uint(at.into()).wrapping_sub(TEXTURE0),
                    _ => selectors.selected(Row::ACTIVE_TEXTURE.slot())?,
                };
                if unit >= selectors.indices(target).into() {
                    return None;
                }
                match selectors.selected(target.at(unit))? {
                    0 => Some(Slot::DEFAULT_TEXTURES + target.id() as u32),
                    name => Some(name).filter(|&name| name < Slot::DEFAULT_TEXTURES),
                }
            }
            (Owner::DrawFramebuffer, None) => selectors.selected(Row::DRAW_FRAMEBUFFER.slot()),
            (Owner::ReadFramebuffer, None) => selectors.selected(Row::READ_FRAMEBUFFER.slot()),
            _ => named,
        }
    }

    /// `element` counts the indices that the call has written before this one.
    #[inline(always)]
    fn write<K: Known>(
        &self,
        slot: Slot,
        element: usize,
        (command, args): (Command, Args),
        memory: &(impl Memory + ?Sized),
        selectors: &impl Selectors,
    ) -> Option<Write> {
        let kinds = self.fields(slot.row);
        let (mut fields, mut is_exact, mut is_whole) = (Fields::default(), true, true);
        let values = known_or!(K::SETTER, self).values;
        match values {
            Values::Each(sources) => {
                is_whole = sources.len() == kinds.len();
                each_field!(AT in K => {
                    if let (Some(source), Some(&kind)) = (sources.get(AT), kinds.get(AT)) {
                        match source.read::<K, AT>(kind, (slot.row, element), args, memory, selectors) {
                            Some((bits, exact)) => (fields[AT], is_exact) = (bits, is_exact & exact),
                            None => is_whole = false,
                        }
                    }
                });
            }
            Values::Array { at, kind, given } => {
                let given = given.map_or(kinds.len(), usize::from);
                // SAFETY: the call has this many values for each index that it writes.
                let bytes = unsafe { memory.bytes(at.into(), (element + 1) * given * kind.size()) }?;
                for (at, (field, &field_kind)) in fields.iter_mut().zip(kinds).enumerate() {
                    let (bits, exact) = if at < given {
                        field_kind.convert(word_at(bytes, kind, element * given + at), kind)
                    } else {
                        (slot.row.info().default?[at], true)
                    };
                    (*field, is_exact) = (bits, is_exact & exact);
                }
            }
            Values::Digest { salt, pointer, accumulates } => {
                let mut hasher = FxHasher::with_seed(salt.into());
                hasher.write_u64(if accumulates { selectors.last_value(slot).0 } else { 0 });
                hash_call(&mut hasher, (command, args), pointer, kinds.len(), memory)?;
                return Some(Write { slot, value: Value::digest(hasher.finish()), fields, is_exact: false });
            }
        }
        if !is_whole {
            return None;
        }
        if matches!(values, Values::Array { .. }) && slot.row.info().is_in_eye_space {
            let mut hasher = FxHasher::with_seed(selectors.last_value(Row::MODELVIEW.slot()).0 as usize);
            for field in fields {
                hasher.write_u64(field);
            }
            return Some(Write { slot, value: Value::digest(hasher.finish()), fields, is_exact: false });
        }
        let (value, is_lossless) = Value::pack::<K>(kinds, &fields);
        Some(Write { slot, value, fields, is_exact: is_exact & is_lossless })
    }
}

impl Source {
    /// The bits of the field at `POSITION`, and whether they are exact.
    #[inline(always)]
    fn read<K: Known, const POSITION: usize>(
        self,
        kind: Field,
        (row, element): (Row, usize),
        args: Args,
        memory: &(impl Memory + ?Sized),
        selectors: &impl Selectors,
    ) -> Option<(u64, bool)> {
        let kind = known_or!(known::field::<K>(POSITION), kind);
        match known_or!(known::source::<K>(POSITION), self) {
            Self::Argument(at, from) => Some(kind.convert(args.get(at.into()), from)),
            Self::Constant(bits) => Some((bits, true)),
            Self::ArrayBuffer => Some((selectors.selected(Row::ARRAY_BUFFER.slot())?.into(), true)),
            // With no array of names, GL unbinds, and reads none of the arrays that follow it.
            Self::Element(at, _) if args.pointer(usize::from(at) - POSITION).is_null() => {
                Some((row.info().default?[POSITION], true))
            }
            Self::Element(at, from) => {
                // SAFETY: the array has a value for each index that the call writes.
                let bytes = unsafe { memory.bytes(at.into(), (element + 1) * from.size()) }?;
                Some(kind.convert(word_at(bytes, from, element), from))
            }
        }
    }
}

/// Hashes a call's arguments, with what one of them points to. `values` is how many a call by name has there.
#[inline(always)]
fn hash_call(
    hasher: &mut FxHasher,
    (command, args): (Command, Args),
    pointer: Option<u8>,
    values: usize,
    memory: &(impl Memory + ?Sized),
) -> Option<()> {
    let pointer = pointer.map(usize::from);
    for (at, &word) in args.0.iter().enumerate() {
        if Some(at) != pointer {
            hasher.write_u64(word);
        }
    }
    let Some(at) = pointer.filter(|&at| !args.pointer(at).is_null()) else { return Some(()) };
    let parameter = command.parameters()[at];
    let values = match parameter.length? {
        Length::Fixed(count) => count as usize,
        // GL refuses more than any device has room for, and then reads nothing.
        Length::Times(count, each) => {
            usize::try_from(args.int(count.into())).ok().filter(|&count| count <= 8)? * each as usize
        }
        Length::ByName(_) => values,
        _ => return None,
    };
    // SAFETY: the registry gives the array that length.
    hasher.write(unsafe { memory.bytes(at, values * parameter.kind.size()) }?);
    Some(())
}
