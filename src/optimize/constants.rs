//! The values of attributes that have no array, which some programs set again before every draw.

use crate::gl::{Api, Args, Command, Device};
use crate::state::TRACKED_ATTRIBUTES;

/// A draw may leave the value of an attribute that has an array undefined, so these are known only from when they
/// are set up to a draw or another call that could have disturbed them.
#[derive(Default)]
pub struct Constants {
    /// A bit for each location.
    known: u32,
    values: [[u32; 4]; TRACKED_ATTRIBUTES as usize],
}

impl Constants {
    /// In a compatibility context, some drivers let fixed-function calls write the same values.
    fn decode(device: &Device, command: Command, args: Args) -> Option<(u32, [u32; 4])> {
        let is_followed = command == Command::VertexAttrib4f
            && device.api != Api::Compatibility
            && args.uint(0) < device.vertex_attributes.min(TRACKED_ATTRIBUTES);
        is_followed.then(|| (args.uint(0), [1, 2, 3, 4].map(|at| args.uint(at))))
    }

    pub fn is_repeat(&self, device: &Device, command: Command, args: Args) -> bool {
        Self::decode(device, command, args)
            .is_some_and(|(at, value)| self.known & 1 << at != 0 && self.values[at as usize] == value)
    }

    /// Takes any call that reaches the driver by the general route.
    pub fn follow(&mut self, device: &Device, command: Command, args: Args) {
        match Self::decode(device, command, args) {
            Some((at, value)) => (self.known, self.values[at as usize]) = (self.known | 1 << at, value),
            None => self.known = 0,
        }
    }

    pub fn keep_only(&mut self, locations: u32) {
        self.known &= locations;
    }
}
