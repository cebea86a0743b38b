//! The one decoder of a draw's arguments.

use super::enums::QUADS;
use super::{Args, Memory, index_size, primitive_count};

/// The positions of a draw's arguments. The primitive mode is always the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DrawArguments {
    pub count: u8,
    pub first: Option<u8>,
    /// The indices follow their type.
    pub index_type: Option<u8>,
    /// The end of the promised range follows its start.
    pub start: Option<u8>,
    /// In a multi-draw, this is the number of draws.
    pub instances: Option<u8>,
    pub base_vertex: Option<u8>,
    pub base_instance: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrawForm {
    Direct(DrawArguments),
    /// The count, first vertex, indices and base vertex are arrays.
    Multi(DrawArguments),
    Rectangle,
    /// Only the GPU knows its size.
    Indirect,
}

#[derive(Clone, Copy)]
pub struct IndexSource {
    /// The bytes in one index, or 0 if the type is not valid.
    pub size: usize,
    /// An offset into the element buffer, or else an address.
    pub at: usize,
    /// The lowest and highest index, if the program has promised them.
    pub range: Option<(u32, u32)>,
}

/// One draw, or one part of a multi-draw.
#[derive(Clone, Copy)]
pub struct DrawCall {
    pub mode: u32,
    /// Of vertices, or of indices.
    pub count: i32,
    /// The first vertex, or the number that is added to each index.
    pub first: i32,
    pub indices: Option<IndexSource>,
    pub instances: i32,
    #[cfg_attr(not(feature = "trace"), allow(dead_code, reason = "only recording needs it"))]
    pub base_instance: u32,
}

impl DrawCall {
    pub const RECTANGLE: Self =
        Self { mode: QUADS, count: 4, first: 0, indices: None, instances: 1, base_instance: 0 };

    #[inline(always)]
    pub fn decode(positions: DrawArguments, args: Args) -> Self {
        let int = |at: u8| args.int(at.into());
        let indices = positions.index_type.map(|at| IndexSource {
            size: index_size(args.uint(at.into())).unwrap_or(0),
            at: args.get(usize::from(at) + 1),
            range: positions.start.map(|at| (int(at) as u32, int(at + 1) as u32)),
        });
        Self {
            mode: args.uint(0),
            count: int(positions.count),
            first: positions.first.or(positions.base_vertex).map_or(0, int),
            indices,
            instances: positions.instances.map_or(1, int),
            base_instance: positions.base_instance.map_or(0, int) as u32,
        }
    }

    /// With all its instances.
    #[inline(always)]
    pub fn primitives(self, patch_vertices: u32) -> u64 {
        primitive_count(self.mode, self.count, patch_vertices) * self.instances.max(0) as u64
    }
}

impl DrawForm {
    /// Visits each draw that a call makes. Gives `false` if they are not known.
    #[inline(always)]
    pub fn for_each(
        self,
        args: Args,
        memory: &(impl Memory + ?Sized),
        mut visit: impl FnMut(DrawCall),
    ) -> bool {
        match self {
            Self::Direct(positions) => visit(DrawCall::decode(positions, args)),
            Self::Multi(positions) => return visit_parts(positions, args, memory, &mut visit).is_some(),
            Self::Rectangle => visit(DrawCall::RECTANGLE),
            Self::Indirect => return false,
        }
        true
    }
}

fn visit_parts(
    positions: DrawArguments,
    args: Args,
    memory: &(impl Memory + ?Sized),
    visit: &mut dyn FnMut(DrawCall),
) -> Option<()> {
    const ADDRESS: usize = size_of::<usize>();
    let whole = DrawCall::decode(positions, args);
    for part in 0..whole.instances.max(0) as usize {
        // SAFETY: each of a multi-draw's arrays has an entry for each part.
        let entry = |at: u8, size: usize| unsafe { memory.bytes(at.into(), (part + 1) * size) };
        let int = |at| Some(i32::from_ne_bytes(*entry(at, 4)?.last_chunk()?));
        let mut draw = DrawCall { count: int(positions.count)?, instances: 1, first: 0, ..whole };
        if let Some(at) = positions.first.or(positions.base_vertex) {
            draw.first = int(at)?;
        }
        if let Some((indices, at)) = draw.indices.as_mut().zip(positions.index_type) {
            indices.at = usize::from_ne_bytes(*entry(at + 1, ADDRESS)?.last_chunk()?);
        }
        visit(draw);
    }
    Some(())
}
