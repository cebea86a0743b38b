//! Linked programs: their interface, and the values of their uniforms.

use std::ffi::CString;
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Knowledge, ProgramSource};
use crate::gl::{Shape, Value};

/// Where a program is kept. It can be given to another program once this one is deleted or linked again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProgramId(u32);

impl ProgramId {
    #[inline(always)]
    pub fn binding(self, name: u32) -> Value {
        Value::indexed(name, self.0 + 1)
    }

    #[inline(always)]
    pub fn from_binding(binding: Value) -> Option<Self> {
        binding.index().checked_sub(1).map(Self)
    }
}

/// An active uniform outside any block. Each member of a struct is one.
#[derive(Clone, Debug)]
pub struct Uniform {
    /// Without a final `[0]`.
    pub name: String,
    pub gl_type: u32,
    pub is_array: bool,
    /// Its positions in [`Program::elements`].
    pub elements: Range<usize>,
}

/// One location: a uniform, or one element of an array.
#[derive(Clone, Debug)]
#[repr(align(32))]
pub struct Element {
    pub location: i32,
    /// `None` for a type that is not tracked, such as a double or an image.
    pub shape: Option<Shape>,
    /// The highest value that is certain to be stored as given: less for samplers and booleans.
    pub highest: u32,
    /// Where its value starts in [`Program::words`].
    pub offset: u32,
    /// The elements from this one to the end of its array, or 0 outside an array.
    pub remaining: u32,
    /// Its position in [`Program::uniforms`].
    pub uniform: u32,
    pub is_boolean: bool,
    pub knowledge: Knowledge,
    /// The driver's value is in [`Program::driver_words`].
    pub pending: bool,
}

impl Element {
    #[inline(always)]
    pub fn words(&self) -> Range<usize> {
        self.offset as usize..self.offset as usize + self.shape.map_or(0, Shape::words)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attribute {
    pub name: CString,
    /// Negative for a built-in one.
    pub location: i32,
    /// How many locations it covers.
    pub span: u32,
}

#[derive(Default)]
pub struct Program {
    pub name: u32,
    /// Differs for every link that the context has seen.
    pub serial: u64,
    pub uniforms: Vec<Uniform>,
    pub elements: Vec<Element>,
    /// The position in `elements` for each location, or [`Self::NO_ELEMENT`].
    pub by_location: Vec<u32>,
    pub words: Vec<u32>,
    pub driver_words: Vec<u32>,
    pub source: Option<Arc<ProgramSource>>,
    /// Another context uses it too, so nothing is known of its values.
    pub contested: bool,
    /// What the driver has answered for the names of uniforms, then of attributes.
    pub locations: [FxHashMap<CString, i32>; 2],
    /// By location: a digest of the last value of a type that is not tracked.
    pub digests: FxHashMap<i32, u64>,
    /// [`Programs::epoch`] when its values were last forgotten.
    pub(super) epoch: u64,
}

impl Program {
    pub const NO_ELEMENT: u32 = u32::MAX;

    #[inline(always)]
    pub fn element_at(&self, location: i32) -> Option<usize> {
        let at = location as usize;
        // Most drivers number elements in order, and checking for that is one load shorter than the table.
        if self.elements.get(at).is_some_and(|element| element.location == location) {
            return Some(at);
        }
        self.by_location.get(at).map(|&at| at as usize).filter(|&at| at < self.elements.len())
    }

    /// The value that the driver holds for an element whose value is known.
    #[inline(always)]
    pub fn driver_value(&self, element: &Element) -> &[u32] {
        &(if element.pending { &self.driver_words } else { &self.words })[element.words()]
    }

    /// The unit that a sampler reads in the driver.
    pub fn driver_unit(&self, sampler: usize) -> u32 {
        self.driver_value(&self.elements[sampler])[0]
    }

    /// The name of the uniform that an element belongs to.
    pub fn element_name(&self, element: usize) -> &str {
        &self.uniforms[self.elements[element].uniform as usize].name
    }

    /// Each location, with the name that gives it.
    pub fn locations(&self) -> impl Iterator<Item = (i32, CString)> {
        self.uniforms.iter().flat_map(|uniform| {
            let elements = self.elements[uniform.elements.clone()].iter().enumerate();
            elements.map(|(index, element)| (element.location, uniform.element_name(index)))
        })
    }

    pub fn forget_values(&mut self, elements: Range<usize>) {
        for element in &mut self.elements[elements] {
            element.knowledge = Knowledge::Unknown;
        }
    }

    pub fn forget_all_values(&mut self) {
        self.forget_values(0..self.elements.len());
        (self.locations, self.digests) = Default::default();
    }
}

/// The programs that are known to be linked and not deleted.
#[derive(Default)]
pub struct Programs {
    kept: Vec<Program>,
    by_name: FxHashMap<u32, ProgramId>,
    free: Vec<ProgramId>,
    links: u64,
    /// Goes up when every value is forgotten. Each program catches up when it is next used.
    epoch: u64,
    /// The serials of links that are gone, until the batcher has heard.
    pub removed: Vec<u64>,
}

impl Programs {
    /// Gives `None` too for a program that has yet to be [refreshed](Self::refresh).
    #[inline(always)]
    pub fn find(&self, name: u32) -> Option<ProgramId> {
        self.by_name.get(&name).copied().filter(|&id| self[id].epoch == self.epoch)
    }

    pub fn has(&self, name: u32) -> bool {
        self.by_name.contains_key(&name)
    }

    /// Finds a program, and forgets the values that were forgotten while it was not in use.
    pub fn refresh(&mut self, name: u32) -> Option<ProgramId> {
        let (id, epoch) = (*self.by_name.get(&name)?, self.epoch);
        if std::mem::replace(&mut self[id].epoch, epoch) != epoch {
            self[id].forget_all_values();
        }
        Some(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Program> {
        self.by_name.values().map(|&id| &self[id])
    }

    pub fn insert(&mut self, program: Program) -> ProgramId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.kept.push(Program::default());
            ProgramId(self.kept.len() as u32 - 1)
        });
        self.links += 1;
        self.by_name.insert(program.name, id);
        self[id] = Program { serial: self.links, epoch: self.epoch, ..program };
        id
    }

    pub fn remove(&mut self, name: u32) {
        if let Some(id) = self.by_name.remove(&name) {
            let serial = std::mem::take(&mut self[id]).serial;
            self.removed.push(serial);
            self.free.push(id);
        }
    }

    pub fn clear(&mut self) {
        let mut removed = std::mem::take(&mut self.removed);
        removed.extend(self.iter().map(|program| program.serial));
        *self = Self { links: self.links, removed, ..Self::default() };
    }

    pub(super) fn forget_all_values(&mut self) {
        self.epoch += 1;
    }
}

impl Index<ProgramId> for Programs {
    type Output = Program;

    #[inline(always)]
    fn index(&self, id: ProgramId) -> &Program {
        &self.kept[id.0 as usize]
    }
}

impl IndexMut<ProgramId> for Programs {
    #[inline(always)]
    fn index_mut(&mut self, id: ProgramId) -> &mut Program {
        &mut self.kept[id.0 as usize]
    }
}
