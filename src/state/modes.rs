//! Ways of drawing that are rare, and in which joining two draws would show.

use crate::gl::enums::*;
use crate::gl::{Args, ModeSetter, QueryOp};

#[derive(Clone, Copy, Debug)]
pub enum Mode {
    Outlines,
    FirstVertexProvokes,
    /// Selection or feedback instead of rendering.
    NotRendering,
    Multiview,
    CustomRestart,
    FixedRestart,
    LineStipple,
    VertexAssembly,
    FragmentAssembly,
    PixelLocalStorage,
    TransformFeedback,
    /// A display list, or a call beside one, used buffers, queries or feedback in a way that was not followed.
    Unfollowed,
}

const PRIMITIVE_RESTART_NV: u32 = 0x8558;

pub struct Modes {
    /// A bit per [`Mode`] that may be on.
    now: u16,
    /// Those that were ever on, which a display list or an attribute stack can bring back.
    ever: u16,
    /// Targets of running queries that count vertices or invocations.
    statistics: Vec<u32>,
    pub patch_vertices: u32,
}

impl Default for Modes {
    fn default() -> Self {
        Self { now: 0, ever: 0, statistics: Vec::new(), patch_vertices: 3 }
    }
}

impl Modes {
    pub fn set(&mut self, mode: Mode, on: bool) {
        let bit = 1 << mode as u16;
        self.now = if on { self.now | bit } else { self.now & !bit };
        self.ever |= self.now;
    }

    #[inline(always)]
    pub fn may_be(&self, mode: Mode) -> bool {
        self.now & 1 << mode as u16 != 0
    }

    #[inline(always)]
    pub fn capturing_primitives(&self) -> bool {
        self.may_be(Mode::TransformFeedback) || self.may_be(Mode::Unfollowed)
    }

    #[inline(always)]
    pub fn may_restart(&self) -> bool {
        self.may_be(Mode::CustomRestart) || self.may_be(Mode::FixedRestart)
    }

    /// The fixed restart index and the provoking vertex are left to each draw to check.
    #[inline(always)]
    pub fn allow_merging(&self) -> bool {
        let harmless = 1 << Mode::FixedRestart as u16 | 1 << Mode::FirstVertexProvokes as u16;
        self.now & !harmless == 0 && self.statistics.is_empty()
    }

    pub fn apply(&mut self, setter: ModeSetter, args: Args) {
        match setter {
            ModeSetter::PolygonMode => {
                self.set(Mode::Outlines, (args.uint(0), args.uint(1)) != (FRONT_AND_BACK, FILL))
            }
            ModeSetter::ProvokingVertex => {
                self.set(Mode::FirstVertexProvokes, args.uint(0) != LAST_VERTEX_CONVENTION)
            }
            ModeSetter::RenderMode => self.set(Mode::NotRendering, args.uint(0) != RENDER),
            ModeSetter::Multiview => self.set(Mode::Multiview, true),
        }
    }

    /// For a call that may or may not have taken effect.
    pub fn suspect(&mut self, setter: ModeSetter, args: Args) {
        let before = self.now;
        self.apply(setter, args);
        self.now |= before;
    }

    pub fn switch(&mut self, capability: u32, on: bool) {
        let mode = match capability {
            PRIMITIVE_RESTART | PRIMITIVE_RESTART_NV => Mode::CustomRestart,
            PRIMITIVE_RESTART_FIXED_INDEX => Mode::FixedRestart,
            LINE_STIPPLE => Mode::LineStipple,
            VERTEX_PROGRAM_ARB => Mode::VertexAssembly,
            FRAGMENT_PROGRAM_ARB => Mode::FragmentAssembly,
            SHADER_PIXEL_LOCAL_STORAGE_EXT => Mode::PixelLocalStorage,
            _ => return,
        };
        self.set(mode, on);
    }

    pub fn query(&mut self, op: QueryOp, target: u32) {
        let counts_the_same = matches!(
            target,
            SAMPLES_PASSED
                | ANY_SAMPLES_PASSED
                | ANY_SAMPLES_PASSED_CONSERVATIVE
                | TIME_ELAPSED
                | PRIMITIVES_GENERATED
        );
        match op {
            QueryOp::Begin if !counts_the_same && !self.statistics.contains(&target) => {
                self.statistics.push(target)
            }
            QueryOp::End => self.statistics.retain(|&running| running != target),
            _ => {}
        }
    }

    /// After a call that may have restored earlier state.
    pub fn doubt(&mut self) {
        self.now |= self.ever & !(1 << Mode::TransformFeedback as u16 | 1 << Mode::NotRendering as u16);
    }
}
