//! One stored value, and how far it can be relied on.

use crate::gl::Value;

/// Each level allows what the ones before it allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Knowledge {
    /// Unknown, and the driver's answer would mislead: it may name a deleted object, or one draw buffer of several.
    Lost,
    Unknown,
    /// The program gave this value in a call that may have failed. It serves only to count repeats.
    Claimed,
    /// The driver gave it. Setting it is not counted as a repeat, so counts do not depend on what the proxy asked.
    Learned,
    /// The program set it, but a repeat must reach the driver: it may be there to pick up another context's edit.
    Stale,
    /// The program set it, and a repeat does nothing.
    Set,
}

impl Knowledge {
    #[inline(always)]
    pub fn is_from_the_program(self) -> bool {
        matches!(self, Self::Claimed | Self::Stale | Self::Set)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    /// Forgetting leaves it as it was.
    pub value: Value,
    pub knowledge: Knowledge,
    /// Where the journal keeps the driver's value while that may differ from this one, counting from 1.
    pub pending: u32,
}

impl Cell {
    pub const UNKNOWN: Self = Self { value: Value(0, 0), knowledge: Knowledge::Unknown, pending: 0 };

    #[inline(always)]
    pub fn known(&self) -> Option<Value> {
        (self.knowledge >= Knowledge::Learned).then_some(self.value)
    }

    /// Lowers what is known to at most `level`.
    #[inline(always)]
    pub fn limit(&mut self, level: Knowledge) {
        self.knowledge = self.knowledge.min(level);
    }
}
