//! GL itself: the command table, a call's arguments, and the driver's entry points.

mod args;
mod command;
mod device;
mod driver;
mod effect;
mod object;
mod parameter;
mod sizes;

pub use args::{Args, AsPointer, Handle, Pointer, Word};
pub use command::{COMMAND_COUNT, CallCounts, Command};
pub use device::{Api, Device, Since};
pub use driver::{Driver, Entries, Entry, Fill};
pub use effect::*;
pub use object::ObjectKind;
pub use parameter::{Length, Parameter, Type};
pub use sizes::{index_size, pixel_size, primitive_count, scalar_size};

/// The registry's enums, without their `GL_` prefix.
#[allow(dead_code, non_upper_case_globals)]
pub mod enums {
    include!(concat!(env!("OUT_DIR"), "/enums.rs"));

    pub fn name(value: u32) -> Option<&'static str> {
        NAMES.binary_search_by_key(&value, |&(value, _)| value).ok().map(|at| NAMES[at].1)
    }
}
