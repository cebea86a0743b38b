//! A draw that is small and plain enough to be merged, and its primitives as a list.

use std::marker::PhantomData;

use super::cause::{Cause, stated};
use crate::gl::enums::*;
use crate::gl::{Api, DrawCall, DrawForm, LiveCall};
use crate::state::State;

/// Copying more costs about as much as the draw that it saves.
pub const MAX_DRAW_VERTICES: usize = 384;

/// A draw that the program is making, so that the memory which it names can be read.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    call: PhantomData<LiveCall<'a>>,
    pub range: DrawRange,
}

/// A draw's arguments.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct DrawRange {
    pub mode: u32,
    pub count: u32,
    /// The first vertex, or the number that is added to each index.
    pub first: i32,
    /// The bytes in one index, or 0 if there are no indices.
    pub index_size: u32,
    pub indices_at: usize,
    /// Every index must be within these, or the result is undefined.
    pub promised: Option<(u32, u32)>,
}

impl<'a> Draw<'a> {
    #[inline(always)]
    pub fn new(form: DrawForm, call: LiveCall<'a>, state: &State) -> Result<Self, Cause> {
        let positions = match form {
            DrawForm::Direct(positions) if positions.instances.is_none() => positions,
            DrawForm::Direct(_) => return Err(stated!(Form, "the draw is instanced")),
            _ => return Err(stated!(Form, "the draw is indirect, a multi-draw or a rectangle")),
        };
        let DrawCall { mode, count, first, indices, .. } = DrawCall::decode(positions, call.args());
        let fewest = match mode {
            TRIANGLES | TRIANGLE_STRIP | TRIANGLE_FAN => 3,
            LINES => 2,
            POINTS => 1,
            QUADS if state.device.api == Api::Compatibility => 4,
            _ => {
                return Err(stated!(
                    Form,
                    "the draw is of line strips, loops, polygons, quad strips or patches"
                ));
            }
        };
        if count > MAX_DRAW_VERTICES as i32 {
            return Err(stated!(Large, "the draw has more than 384 vertices or indices"));
        }
        let allows_wide_indices = || {
            state.device.version >= 30
                || state.device.api != Api::Es
                || state.device.has("OES_element_index_uint")
        };
        let is_valid = match indices {
            None => first >= 0,
            Some(source) => source.size != 0 && (source.size < 4 || allows_wide_indices()),
        };
        if count < fewest || !is_valid {
            return Err(stated!(Form, "the draw is empty or invalid"));
        }
        let range = DrawRange {
            mode,
            count: count as u32,
            first,
            index_size: indices.map_or(0, |source| source.size as u32),
            indices_at: indices.map_or(0, |source| source.at),
            promised: indices.and_then(|source| source.range),
        };
        Ok(Self { call: PhantomData, range })
    }
}

impl DrawRange {
    #[inline(always)]
    pub fn is_indexed(&self) -> bool {
        self.index_size != 0
    }

    /// Quads stay quads, as drivers differ in which diagonal they cut along.
    #[inline(always)]
    pub fn list_mode(&self) -> u32 {
        if let TRIANGLE_STRIP | TRIANGLE_FAN = self.mode { TRIANGLES } else { self.mode }
    }

    /// How many indices [`Self::list`] gives.
    #[inline(always)]
    pub fn listed(&self) -> usize {
        let count = self.count as usize;
        match self.mode {
            TRIANGLE_STRIP | TRIANGLE_FAN => 3 * (count - 2),
            TRIANGLES => count - count % 3,
            QUADS => count & !3,
            LINES => count & !1,
            _ => count,
        }
    }

    /// Fills `list` with whole primitives. Each triangle keeps its winding and its provoking vertex.
    #[inline(always)]
    pub fn list(&self, first_provokes: bool, vertex: impl Fn(usize) -> u16, list: &mut [u16]) {
        if self.mode == self.list_mode() {
            for (at, index) in list.iter_mut().enumerate() {
                *index = vertex(at);
            }
            return;
        }
        for (at, triangle) in list.as_chunks_mut::<3>().0.iter_mut().enumerate() {
            let odd = at % 2;
            let [a, b, c] = match (self.mode, first_provokes) {
                (TRIANGLE_STRIP, false) => [at + odd, at + 1 - odd, at + 2],
                (TRIANGLE_STRIP, true) => [at, at + 1 + odd, at + 2 - odd],
                (_, false) => [0, at + 1, at + 2],
                (_, true) => [at + 1, at + 2, 0],
            };
            *triangle = [vertex(a), vertex(b), vertex(c)];
        }
    }
}
