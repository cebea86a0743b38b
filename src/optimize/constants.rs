//! The values of attributes that have no array, which some programs set again before every draw.

use crate::gl::{Api, Command, LiveCall, Row, TRACKED_ATTRIBUTES};
use crate::state::State;

/// A draw may leave the value of an attribute that has an array undefined. So the shadow state's value is the
/// driver's only from when it is set up to a draw or another call that could have disturbed it.
#[derive(Default)]
pub struct Constants {
    /// A bit for each location.
    undisturbed: u32,
}

/// In a compatibility context, some drivers let fixed-function calls write the same values.
fn location_set_by(state: &State, call: LiveCall) -> Option<u32> {
    let is_followed = call.command() == Command::VertexAttrib4f && state.device.api != Api::Compatibility;
    let location = if is_followed { call.args().uint(0) } else { return None };
    (location < state.device.vertex_attributes.min(TRACKED_ATTRIBUTES)).then_some(location)
}

impl Constants {
    pub fn is_repeat(&self, state: &State, call: LiveCall) -> bool {
        location_set_by(state, call).is_some_and(|location| {
            let stored = state[Row::CURRENT_ATTRIBUTE.at(location)].value;
            self.undisturbed & 1 << location != 0
                && stored.words() == [1, 2, 3, 4].map(|at| call.args().uint(at))
        })
    }

    /// Takes any call that reaches the driver by the slow path.
    pub fn follow(&mut self, state: &State, call: LiveCall) {
        self.undisturbed =
            location_set_by(state, call).map_or(0, |location| self.undisturbed | 1 << location);
    }

    pub fn keep_only(&mut self, locations: u32) {
        self.undisturbed &= locations;
    }
}
