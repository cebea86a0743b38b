//! The state that the program has asked for, as far as it can be proved.
//!
//! A call changes this model only when it is certain to succeed ([`decode`]). Any other call is forwarded, and
//! what it might have touched is forgotten ([`forget`]) and asked of the driver when next needed ([`learn`]).

mod buffers;
mod decode;
mod forget;
mod introspect;
mod learn;
mod modes;
mod program;
mod share;
mod slot;
mod textures;
mod uniforms;

use std::ops::{Index, IndexMut};

use rustc_hash::{FxHashMap, FxHashSet};

pub use buffers::Buffers;
pub use decode::{Setting, is_plain_blend};
pub use introspect::{active_attributes, active_uniforms, program_value};
pub use modes::{Mode, Modes};
pub use program::{Attribute, Element, Program, ProgramId, Programs, Uniform};
pub use share::{Bell, Mailbox, Membership, Notice, ProgramSource, ShareGroup};
pub use slot::*;

use crate::gl::Device;
use textures::TextureTargets;

/// The texture parameters that are tracked, each 0 while unknown.
type TextureParameters = [u32; 4];

pub struct State {
    pub device: Device,
    /// Inline, so that a slot which is known when compiling is one load away.
    cells: [Cell; Slot::CONTEXT_END.0 as usize],
    /// The slots from [`Slot::CONTEXT_END`] on.
    array_cells: Vec<Cell>,
    pub programs: Programs,
    pub buffers: Buffers,
    pub modes: Modes,
    pub share: Membership,
    textures: TextureTargets,
    texture_parameters: FxHashMap<u32, TextureParameters>,
    /// Each texture's internal format, width and height, where the driver cannot be asked.
    pub texture_storage: FxHashMap<u32, [u32; 3]>,
    samplers: FxHashSet<u32>,
    framebuffers: FxHashSet<u32>,
    renderbuffers: FxHashSet<u32>,
    vertex_arrays: FxHashMap<u32, VertexArray>,
    /// The name of the vertex array in each block.
    vertex_array_names: Vec<u32>,
    free_vertex_arrays: Vec<VertexArray>,
    /// Attribute formats were set apart from their buffers, so the classic queries no longer describe them.
    separate_formats: bool,
    /// Some texture has storage that can change behind its name: an image, a view or imported memory.
    pub shared_storage: bool,
}

impl State {
    pub fn new(device: Device, share: Membership) -> Self {
        Self {
            device,
            cells: [Cell::default(); Slot::CONTEXT_END.0 as usize],
            array_cells: vec![Cell::default(); VertexArray::SLOTS as usize],
            programs: Programs::default(),
            buffers: Buffers::default(),
            modes: Modes::default(),
            share,
            textures: TextureTargets::default(),
            texture_parameters: FxHashMap::default(),
            texture_storage: FxHashMap::default(),
            samplers: FxHashSet::default(),
            framebuffers: FxHashSet::default(),
            renderbuffers: FxHashSet::default(),
            vertex_arrays: FxHashMap::default(),
            vertex_array_names: vec![0],
            free_vertex_arrays: Vec::new(),
            separate_formats: false,
            shared_storage: false,
        }
    }

    /// The bound vertex array, if it is known.
    #[inline(always)]
    pub fn vertex_array(&self) -> Option<VertexArray> {
        self[Slot::VERTEX_ARRAY].known().map(|binding| VertexArray(binding.index()))
    }

    /// The program in use, if it is known and can be switched away from and back to.
    #[inline(always)]
    pub fn program(&self) -> Option<ProgramId> {
        self[Slot::PROGRAM].known().and_then(ProgramId::from_binding)
    }

    /// The position in [`TEXTURE_TARGETS`] of a texture's target, if that is known.
    pub fn texture_target(&self, name: u32) -> Option<u32> {
        self.textures.get(name, true)
    }

    /// The objects of a kind that the program has bound and not deleted, in order.
    #[cfg(feature = "trace")]
    pub fn names(&self, kind: crate::gl::ObjectKind) -> Vec<u32> {
        use crate::gl::ObjectKind::*;
        let mut names: Vec<u32> = match kind {
            Buffer => self.buffers.names().collect(),
            Texture => self.textures.names().collect(),
            Sampler => self.samplers.iter().copied().collect(),
            Framebuffer => self.framebuffers.iter().copied().collect(),
            Renderbuffer => self.renderbuffers.iter().copied().collect(),
            VertexArray => self.vertex_arrays.keys().copied().collect(),
            _ => Vec::new(),
        };
        names.sort_unstable();
        names
    }

    /// The active unit's texture for a target, if it is known.
    pub fn bound_texture(&self, target: u32) -> Option<u32> {
        self[self.texture_slot(target)?.0].known().map(Value::first)
    }

    /// The program's vertex arrays, by name.
    pub fn vertex_array_blocks(&self) -> impl Iterator<Item = (u32, VertexArray)> {
        self.vertex_arrays.iter().map(|(&name, &array)| (name, array)).chain([(0, VertexArray::DEFAULT)])
    }

    pub fn vertex_array_binding(&self, array: VertexArray) -> Value {
        Value::indexed(self.vertex_array_names[array.0 as usize], array.0)
    }

    /// Makes room for a vertex array's contents, all unknown.
    pub fn add_vertex_array_block(&mut self, name: u32) -> VertexArray {
        let array = self.free_vertex_arrays.pop().unwrap_or_else(|| {
            self.array_cells.resize(self.array_cells.len() + VertexArray::SLOTS as usize, Cell::default());
            self.vertex_array_names.push(0);
            VertexArray(self.vertex_array_names.len() as u32 - 1)
        });
        self.vertex_array_names[array.0 as usize] = name;
        self.cells_in(array.slots()).fill(Cell::default());
        array
    }

    pub fn free_vertex_array_block(&mut self, array: VertexArray) {
        self.free_vertex_arrays.push(array);
    }

    /// Whether each attribute of a vertex array is enabled.
    #[inline(always)]
    pub fn enabled_cells(&self, array: VertexArray) -> &[Cell] {
        let count = self.device.vertex_attributes.min(TRACKED_ATTRIBUTES);
        &self.array_cells[(array.0 * VertexArray::SLOTS) as usize..][..count as usize]
    }

    /// The slots must all be the context's, or all be vertex arrays'.
    fn cells_in(&mut self, slots: std::ops::Range<Slot>) -> &mut [Cell] {
        let (start, end) = (slots.start.0 as usize, slots.end.0 as usize);
        match start.checked_sub(self.cells.len()) {
            None => &mut self.cells[start..end],
            Some(first) => &mut self.array_cells[first..][..end - start],
        }
    }

    fn array_slots(&self) -> std::ops::Range<Slot> {
        Slot::CONTEXT_END..Slot::CONTEXT_END.plus(self.array_cells.len() as u32)
    }
}

impl Index<Slot> for State {
    type Output = Cell;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Cell {
        match slot.0.checked_sub(Slot::CONTEXT_END.0) {
            None => &self.cells[slot.0 as usize],
            Some(at) => &self.array_cells[at as usize],
        }
    }
}

impl IndexMut<Slot> for State {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Cell {
        match slot.0.checked_sub(Slot::CONTEXT_END.0) {
            None => &mut self.cells[slot.0 as usize],
            Some(at) => &mut self.array_cells[at as usize],
        }
    }
}
