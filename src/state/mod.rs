//! The shadow state: what the program has asked of a context, and the objects of its share group.
//!
//! Only a call that is certain to succeed makes a value known ([`prove`]). Any other call is forwarded, and what it
//! might have touched is forgotten ([`forget`]) and asked of the driver when next needed ([`learn`]).

mod buffers;
mod cell;
mod check;
mod draws;
mod follow;
mod forget;
mod immediate;
mod introspect;
mod inventory;
mod learn;
mod mailbox;
mod matrices;
mod modes;
mod objects;
mod parameters;
mod program;
mod prove;
mod query;
#[cfg_attr(not(feature = "trace"), allow(dead_code, reason = "only recording needs it"))]
mod save;
mod share;
mod uniforms;
mod vertex_arrays;

use std::ops::{Index, IndexMut};

pub use buffers::Buffers;
#[cfg(feature = "trace")]
pub use buffers::Mapping;
pub use cell::{Cell, Knowledge};
#[cfg(feature = "trace")]
pub use draws::{ARRAY_COUNT, EnabledArray, index_bounds};
pub use draws::{FIRST_FIXED, Work, array_rows};
#[cfg(feature = "trace")]
pub use follow::with_buffer;
#[cfg(feature = "trace")]
pub use immediate::list_entry_size;
pub use immediate::{DisplayLists, Executed, Immediate};
#[cfg(feature = "trace")]
pub use introspect::attached_shaders;
pub use introspect::{active_attributes, active_uniforms, shape_of};
pub use inventory::Inventory;
#[cfg(feature = "cli")]
pub use inventory::Storage;
pub use mailbox::{DirtyFlag, Mailbox, Notice};
pub use matrices::{MatrixStacks, current_matrix};
pub use modes::Modes;
pub use objects::{CompiledShader, Objects, ProgramSource};
use parameters::Parameters;
pub use program::{Attribute, Element, Program, ProgramId, Programs, Uniform};
pub use prove::{Change, Repeat, is_plain_blend};
pub use query::query;
use rustc_hash::FxHashSet;
pub use save::{Saved, SetterCall};
pub use share::{Membership, ShareGroup};
pub use vertex_arrays::{VertexArray, VertexArrays};

use crate::gl::{Api, CONTEXT_CELLS, Device, Owner, ROW_COUNT, Row, Selectors, Setter, Slot, Value, Write};

pub struct State {
    pub device: Device,
    cells: Box<[Cell; CONTEXT_CELLS]>,
    /// By row: how many of its indices have been used. The fast path leaves the others to the slow one, so that
    /// forgetting visits only what the program uses.
    used: [u16; ROW_COUNT],
    used_rows: Vec<Row>,
    /// The tags of the rows that may have a value.
    live_tags: u16,
    /// A bit for each attribute that has been seen enabled in some vertex array.
    enabled_attributes: u32,
    /// Room for the writes of one call.
    writes: Vec<(Result<Write, Row>, &'static Setter)>,
    pub arrays: VertexArrays,
    pub programs: Programs,
    pub modes: Modes,
    pub immediate: Immediate,
    matrix_stacks: MatrixStacks<Cell>,
    /// Those of the objects that are not shared.
    parameters: Parameters,
    framebuffers: FxHashSet<u32>,
    pub share: Membership,
    /// Copy what is uploaded to buffers: set while batching, and always where a buffer cannot be read back.
    pub keeps_copies: bool,
    /// Some vertex array has pointed at the program's own memory, or a buffer is mapped persistently.
    reads_program_memory: bool,
    /// A buffer of the share group has been mapped persistently.
    has_streams: bool,
    /// A call may have changed the vertex arrays, so their last values are no basis for counting.
    arrays_are_stale: bool,
    /// The program has enabled an attribute past those that are tracked.
    pub has_untracked_attributes: bool,
    /// Some texture has storage that can change behind its name: an image, a view or imported memory.
    pub shared_storage: bool,
}

impl State {
    pub fn new(device: Device, share: Membership) -> Self {
        let cells = vec![Cell::UNKNOWN; CONTEXT_CELLS].into_boxed_slice();
        let objects = share.objects();
        let (deletions, has_streams) = (objects.buffers.deletions(), objects.buffers.any_streamed());
        drop(objects);
        let mut state = Self {
            keeps_copies: !Buffers::can_read_back(&device),
            device,
            cells: cells.try_into().expect("it has that length"),
            used: [0; ROW_COUNT],
            used_rows: Vec::new(),
            live_tags: 0,
            enabled_attributes: 0,
            writes: Vec::new(),
            arrays: VertexArrays::new(deletions),
            programs: Programs::default(),
            modes: Modes::default(),
            immediate: Immediate::default(),
            matrix_stacks: MatrixStacks::default(),
            parameters: Parameters::default(),
            framebuffers: FxHashSet::default(),
            share,
            reads_program_memory: has_streams,
            has_streams,
            arrays_are_stale: false,
            has_untracked_attributes: false,
            shared_storage: false,
        };
        state[Row::PATCH_VERTICES.slot()].value = Value::one(3);
        state
    }

    /// Indexing, for the fast path: it neither panics nor allocates, and so needs few registers.
    #[inline(always)]
    fn find(&self, slot: Slot) -> Option<&Cell> {
        let at = usize::from(slot.row.first_cell) + usize::from(slot.index);
        if slot.row.owner == Owner::Context { self.cells.get(at) } else { self.arrays.find_cell(slot, at) }
    }

    #[inline(always)]
    fn find_mut(&mut self, slot: Slot) -> Option<&mut Cell> {
        let at = usize::from(slot.row.first_cell) + usize::from(slot.index);
        if slot.row.owner == Owner::Context {
            self.cells.get_mut(at)
        } else {
            self.arrays.find_cell_mut(slot, at)
        }
    }

    /// The first field of a slot, if it is known. For a binding, that is the object's name.
    #[inline(always)]
    pub fn get(&self, slot: Slot) -> Option<u32> {
        self.find(slot)?.known().map(Value::first)
    }

    /// The bound vertex array, if it is known.
    #[inline(always)]
    pub fn vertex_array(&self) -> Option<VertexArray> {
        self[Row::VERTEX_ARRAY.slot()].known().map(|binding| VertexArray(binding.index()))
    }

    /// A core profile has no default vertex array.
    #[inline(always)]
    pub fn is_editable(&self, array: VertexArray) -> bool {
        array != VertexArray::DEFAULT || self.device.api != Api::Core
    }

    /// The program in use, if it is known and can be switched away from and back to.
    #[inline(always)]
    pub fn program(&self) -> Option<ProgramId> {
        self[Row::PROGRAM.slot()].known().and_then(ProgramId::from_binding)
    }

    #[inline(always)]
    pub fn patch_vertices(&self) -> u32 {
        self[Row::PATCH_VERTICES.slot()].value.first().max(1)
    }

    #[inline]
    pub fn reads_program_memory(&self) -> bool {
        self.reads_program_memory
    }

    /// The slot of a buffer target, if the context has that target and the slot's owner is known.
    #[inline]
    pub fn buffer_slot(&self, target: u32) -> Option<Slot> {
        let row = crate::gl::Family::BUFFER.row(target).filter(|&row| self.device.has_row(row))?;
        if row.owner == Owner::VertexArray {
            return self.vertex_array().filter(|&array| self.is_editable(array)).map(VertexArray::elements);
        }
        Some(row.slot())
    }

    /// The framebuffers that the program has bound and not deleted.
    #[cfg(feature = "trace")]
    pub fn framebuffers(&self) -> impl Iterator<Item = u32> {
        self.framebuffers.iter().copied()
    }

    /// The rows that the program has set or the proxy has asked for, each with how many of its indices.
    pub fn used_rows(&self) -> impl Iterator<Item = (Row, u32)> {
        self.used_rows.iter().map(|&row| (row, self.used_indices(row)))
    }

    #[inline(always)]
    pub fn used_indices(&self, row: Row) -> u32 {
        self.used[row.id()].into()
    }

    /// Opens a slot, and those before it in its row, to the fast path.
    pub fn mark_used(&mut self, slot: Slot) {
        let used = &mut self.used[slot.row.id()];
        let wanted = (slot.index + 1).min(self.device.indices(slot.row));
        if *used == 0 && wanted > 0 {
            self.used_rows.push(slot.row);
        }
        *used = wanted.max(*used);
    }

    /// The selectors as the fast path may use them. Unless it `looks_up`, it finds nothing in a hash table.
    #[inline(always)]
    pub fn used_selectors(&self, looks_up: bool) -> impl Selectors {
        KnownSelectors { state: self, looks_up, only_used: true }
    }

    pub fn selectors(&self) -> impl Selectors {
        KnownSelectors { state: self, looks_up: true, only_used: false }
    }
}

struct KnownSelectors<'a> {
    state: &'a State,
    looks_up: bool,
    only_used: bool,
}

impl Selectors for KnownSelectors<'_> {
    #[inline(always)]
    fn selected(&self, slot: Slot) -> Option<u32> {
        self.state.get(slot)
    }

    #[inline(always)]
    fn vertex_array(&self, name: Option<u32>) -> Option<u32> {
        let array = match name {
            Some(name) => self.state.arrays.find(name).filter(|&array| self.state.arrays.is_fresh(array)),
            None => self.state.vertex_array(),
        };
        array.map(|array| array.0)
    }

    #[inline(always)]
    fn texture_target(&self, name: u32) -> Option<Row> {
        self.state.share.texture_target(name, self.looks_up)
    }

    #[inline(always)]
    fn last_value(&self, slot: Slot) -> Value {
        self.state[slot].value
    }

    #[inline(always)]
    fn indices(&self, row: Row) -> u16 {
        if self.only_used {
            self.state.used.get(row.id()).copied().unwrap_or(0)
        } else {
            self.state.device.indices(row)
        }
    }
}

/// The slot must belong to the context or to a vertex array.
impl Index<Slot> for State {
    type Output = Cell;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Cell {
        self.find(slot).unwrap_or(&Cell::UNKNOWN)
    }
}

impl IndexMut<Slot> for State {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Cell {
        let at = usize::from(slot.row.first_cell) + usize::from(slot.index);
        if slot.row.owner == Owner::Context { &mut self.cells[at] } else { self.arrays.cell_mut(slot, at) }
    }
}
