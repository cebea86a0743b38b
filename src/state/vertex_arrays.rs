//! A context's vertex array objects.
//!
//! Forgetting and deleting buffers concern them all, and there can be many thousands. So those only move a stamp on,
//! and each array catches up when it is next bound or named.

use rustc_hash::FxHashMap;

use super::{Cell, Knowledge, State};
use crate::gl::{ARRAY_CELLS, COMMON_ARRAY_CELLS, ObjectKind, Owner, Row, Slot, Value};

/// Where one vertex array is kept. It is the owner of that array's slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VertexArray(pub u32);

impl VertexArray {
    pub const DEFAULT: Self = Self(0);

    #[inline(always)]
    pub const fn enabled(self, attribute: u32) -> Slot {
        Row::ATTRIBUTE_ENABLED.at(attribute).of(self.0)
    }

    #[inline(always)]
    pub const fn pointer(self, attribute: u32) -> Slot {
        Row::ATTRIBUTE_POINTER.at(attribute).of(self.0)
    }

    #[inline(always)]
    pub const fn divisor(self, attribute: u32) -> Slot {
        Row::ATTRIBUTE_DIVISOR.at(attribute).of(self.0)
    }

    #[inline(always)]
    pub const fn elements(self) -> Slot {
        Row::ELEMENT_BUFFER.slot().of(self.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    /// How often all arrays have been forgotten.
    forgets: u64,
    /// How many buffers the share group had deleted.
    deletions: u64,
}

struct Contents {
    name: u32,
    stamp: Stamp,
    common: [Cell; COMMON_ARRAY_CELLS],
    /// The fixed-function arrays and separate formats, once one is set.
    rare: Option<Box<[Cell; ARRAY_CELLS - COMMON_ARRAY_CELLS]>>,
}

pub struct VertexArrays {
    contents: Vec<Contents>,
    by_name: FxHashMap<u32, VertexArray>,
    free: Vec<VertexArray>,
    stamp: Stamp,
}

impl VertexArrays {
    pub(super) fn new(deletions: u64) -> Self {
        let stamp = Stamp { forgets: 0, deletions };
        let mut arrays =
            Self { contents: Vec::new(), by_name: FxHashMap::default(), free: Vec::new(), stamp };
        arrays.allocate(0);
        arrays
    }

    /// Gives `None` for a rare row that this array has never had set.
    #[inline(always)]
    pub(super) fn find_cell(&self, slot: Slot, at: usize) -> Option<&Cell> {
        let contents = self.contents.get(slot.owner as usize)?;
        if usize::from(slot.row.first_cell) < COMMON_ARRAY_CELLS {
            return contents.common.get(at);
        }
        contents.rare.as_ref()?.get(at - COMMON_ARRAY_CELLS)
    }

    #[inline(always)]
    pub(super) fn find_cell_mut(&mut self, slot: Slot, at: usize) -> Option<&mut Cell> {
        let contents = self.contents.get_mut(slot.owner as usize)?;
        if usize::from(slot.row.first_cell) < COMMON_ARRAY_CELLS {
            return contents.common.get_mut(at);
        }
        contents.rare.as_mut()?.get_mut(at - COMMON_ARRAY_CELLS)
    }

    #[inline(always)]
    pub(super) fn cell_mut(&mut self, slot: Slot, at: usize) -> &mut Cell {
        let contents = &mut self.contents[slot.owner as usize];
        if usize::from(slot.row.first_cell) < COMMON_ARRAY_CELLS {
            return &mut contents.common[at];
        }
        &mut contents.rare.get_or_insert_with(rare_cells)[at - COMMON_ARRAY_CELLS]
    }

    /// Whether each of the first `count` attributes is enabled.
    #[inline(always)]
    pub fn enabled_cells(&self, array: VertexArray, count: u32) -> &[Cell] {
        &self.contents[array.0 as usize].common[Row::ATTRIBUTE_ENABLED.first_cell.into()..][..count as usize]
    }

    #[inline(always)]
    pub fn find(&self, name: u32) -> Option<VertexArray> {
        if name == 0 { Some(VertexArray::DEFAULT) } else { self.by_name.get(&name).copied() }
    }

    #[inline(always)]
    pub(super) fn is_fresh(&self, array: VertexArray) -> bool {
        self.contents[array.0 as usize].stamp == self.stamp
    }

    /// The value of the binding while this array is bound.
    #[inline(always)]
    pub fn binding(&self, array: VertexArray) -> Value {
        Value::indexed(self.contents[array.0 as usize].name, array.0)
    }

    /// The program's own, by name, without the default one.
    pub fn iter(&self) -> impl Iterator<Item = (u32, VertexArray)> {
        self.by_name.iter().map(|(&name, &array)| (name, array))
    }

    /// Makes room for an array whose contents are unknown, and that the program does not know of.
    pub fn allocate(&mut self, name: u32) -> VertexArray {
        let contents =
            Contents { name, stamp: self.stamp, common: [Cell::UNKNOWN; COMMON_ARRAY_CELLS], rare: None };
        let Some(array) = self.free.pop() else {
            self.contents.push(contents);
            return VertexArray(self.contents.len() as u32 - 1);
        };
        self.contents[array.0 as usize] = contents;
        array
    }

    pub fn release(&mut self, array: VertexArray) {
        self.free.push(array);
    }

    pub(super) fn find_or_add(&mut self, name: u32) -> VertexArray {
        self.find(name).unwrap_or_else(|| {
            let array = self.allocate(name);
            self.by_name.insert(name, array);
            array
        })
    }

    pub(super) fn remove(&mut self, name: u32) {
        self.free.extend(self.by_name.remove(&name));
    }

    pub(super) fn remove_all(&mut self) {
        self.free.extend(std::mem::take(&mut self.by_name).into_values());
    }

    pub(super) fn forget_all(&mut self) {
        self.stamp.forgets += 1;
    }
}

#[cold]
#[inline(never)]
fn rare_cells() -> Box<[Cell; ARRAY_CELLS - COMMON_ARRAY_CELLS]> {
    Box::new([Cell::UNKNOWN; ARRAY_CELLS - COMMON_ARRAY_CELLS])
}

impl State {
    /// Visits the used cells of one vertex array, in the rows that `wanted` picks.
    pub(super) fn for_each_array_cell(
        &mut self,
        array: VertexArray,
        wanted: impl Fn(Row) -> bool,
        mut visit: impl FnMut(&mut Cell),
    ) {
        let contents = &mut self.arrays.contents[array.0 as usize];
        for &row in self.used_rows.iter().filter(|&&row| row.owner == Owner::VertexArray && wanted(row)) {
            let (first, count) = (usize::from(row.first_cell), usize::from(self.used[row.id()]));
            let cells = match (first.checked_sub(COMMON_ARRAY_CELLS), &mut contents.rare) {
                (None, _) => &mut contents.common[first..],
                (Some(first), Some(rare)) => &mut rare[first..],
                (Some(_), None) => continue,
            };
            cells[..count].iter_mut().for_each(&mut visit);
        }
    }

    /// Catches an array up on what was forgotten and deleted while it was not bound.
    #[inline(never)]
    pub(super) fn refresh_array(&mut self, array: VertexArray) {
        self.catch_up(array, Knowledge::Lost);
    }

    /// After a buffer is deleted. Only the vertex array that is bound in the deleting context `lets_go` of it.
    pub(super) fn note_buffer_deletion(&mut self, lets_go: bool) {
        let deletions = self.share.objects().buffers.deletions();
        self.arrays.stamp.deletions = deletions;
        if let Some(array) = self.vertex_array() {
            self.catch_up(array, if lets_go { Knowledge::Unknown } else { Knowledge::Lost });
        }
    }

    /// `level` is what remains of a cell that may have named a deleted buffer.
    fn catch_up(&mut self, array: VertexArray, level: Knowledge) {
        let now = self.arrays.stamp;
        let then = std::mem::replace(&mut self.arrays.contents[array.0 as usize].stamp, now);
        if then.forgets != now.forgets {
            self.for_each_array_cell(array, |_| true, |cell| cell.limit(Knowledge::Unknown));
        }
        if then.deletions != now.deletions {
            let group = self.share.group.clone();
            let objects = group.objects();
            let names_a_buffer = |row: Row| row.info().object == Some(ObjectKind::Buffer);
            self.for_each_array_cell(array, names_a_buffer, |cell| {
                let name = cell.value.first();
                let is_intact = name == 0 || objects.buffers.has_lived_since(name, then.deletions);
                if cell.knowledge < Knowledge::Claimed || !is_intact {
                    cell.limit(level);
                }
            });
        }
    }
}
