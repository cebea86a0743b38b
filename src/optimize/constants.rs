//! The values of attributes that have no array, which some programs set before every draw.

use crate::gl::{Api, Row, Write};
use crate::state::State;

/// A draw may leave the value of an attribute that has an array undefined, and in a compatibility context some drivers
/// let fixed-function calls write the same values. So the shadow state's value is the driver's only from when it is
/// set, up to a draw or another call that could have disturbed it.
#[derive(Default)]
pub struct Constants {
    /// A bit for each location.
    undisturbed: u32,
}

impl Constants {
    /// The location to which a write gives four floats, if that is all that it does.
    #[inline(always)]
    pub fn location_of(state: &State, write: &Write) -> Option<u32> {
        let is_a_vertex = state.device.api == Api::Compatibility && write.slot.index == 0;
        (write.slot.row == Row::CURRENT_ATTRIBUTE && write.is_exact && !is_a_vertex)
            .then_some(write.slot.index.into())
    }

    #[inline(always)]
    pub fn undisturbed(&self) -> u32 {
        self.undisturbed
    }

    #[inline(always)]
    pub fn note_set(&mut self, location: u32) {
        self.undisturbed |= 1 << location;
    }

    #[inline(always)]
    pub fn keep_only(&mut self, locations: u32) {
        self.undisturbed &= locations;
    }
}
