//! Which of the rare ways of drawing may be on.

use crate::gl::enums::*;
use crate::gl::{Mode, QueryOp};
use crate::stats::BreakReason;

const fn bit(mode: Mode) -> u16 {
    1 << mode as u16
}

#[derive(Default)]
pub struct Modes {
    /// A bit per [`Mode`] that may be on.
    now: u16,
    /// Those that were ever on, which a display list or an attribute stack can bring back.
    ever: u16,
    /// Targets of running queries that count vertices or invocations.
    statistics: Vec<u32>,
}

impl Modes {
    pub fn set(&mut self, mode: Mode, on: bool) {
        self.now = if on { self.now | bit(mode) } else { self.now & !bit(mode) };
        self.ever |= self.now;
    }

    #[inline(always)]
    pub fn may_be(&self, mode: Mode) -> bool {
        self.now & bit(mode) != 0
    }

    #[inline(always)]
    pub fn capturing_primitives(&self) -> bool {
        self.now & (bit(Mode::TransformFeedback) | bit(Mode::Unfollowed)) != 0
    }

    const RESTARTS: u16 = bit(Mode::CustomRestart) | bit(Mode::NvRestart) | bit(Mode::FixedRestart);

    #[inline(always)]
    pub fn may_restart(&self) -> bool {
        self.now & Self::RESTARTS != 0
    }

    pub fn has_ever_restarted(&self) -> bool {
        self.ever & Self::RESTARTS != 0
    }

    /// The fixed restart index and the provoking vertex are left to each draw to check.
    #[inline(always)]
    pub fn obstacle_to_merging(&self) -> Option<&'static (BreakReason, &'static str)> {
        const OBSTACLES: &[(u16, (BreakReason, &str))] = &[
            (bit(Mode::Outlines), (BreakReason::Mode, "polygons are drawn as lines or points")),
            (bit(Mode::NotRendering), (BreakReason::Mode, "selection or feedback is on")),
            (bit(Mode::Multiview), (BreakReason::Mode, "multiview is in use")),
            (
                bit(Mode::CustomRestart) | bit(Mode::NvRestart),
                (BreakReason::Mode, "primitive restart is on with the program's own index"),
            ),
            (bit(Mode::LineStipple), (BreakReason::Mode, "line stipple is on")),
            (
                bit(Mode::VertexAssembly) | bit(Mode::FragmentAssembly),
                (BreakReason::Mode, "an assembly program is on"),
            ),
            (bit(Mode::PixelLocalStorage), (BreakReason::Mode, "pixel local storage is on")),
            (
                bit(Mode::LockedArrays),
                (BreakReason::Mode, "the program locks its arrays with glLockArraysEXT"),
            ),
            (
                u16::MAX,
                (
                    BreakReason::Mode,
                    "transform feedback is on, or a display list may have begun it or a query",
                ),
            ),
        ];
        let on = self.now & !(bit(Mode::FixedRestart) | bit(Mode::FirstVertexProvokes));
        if on == 0 {
            return (!self.statistics.is_empty())
                .then_some(&(BreakReason::Mode, "a query counts vertices or invocations"));
        }
        OBSTACLES.iter().find(|(modes, _)| on & modes != 0).map(|(_, obstacle)| obstacle)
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
        self.now |= self.ever & !(bit(Mode::TransformFeedback) | bit(Mode::NotRendering));
    }
}
