//! GL itself: the table of commands, the table of state, a call's arguments, and the driver's entry points.

mod args;
mod call;
mod command;
mod device;
mod draw;
mod driver;
mod effect;
mod encode;
pub mod known;
mod object;
mod parameter;
mod role;
mod setter;
mod sizes;
pub(crate) mod state_table;
mod value;

pub use args::{Args, AsPointer, Handle, Pointer, Word};
#[cfg(feature = "cli")]
pub use call::Recorded;
pub use call::{LiveCall, Memory};
pub use command::{COMMAND_COUNT, CallCounts, Command};
pub use device::{Api, Device, Since};
pub use draw::{DrawArguments, DrawCall, DrawForm, IndexSource};
pub use driver::{Driver, Entries, Entry, Fill};
pub use effect::*;
pub use encode::Encoded;
pub use known::{AnyCommand, Known};
pub use object::ObjectKind;
pub use parameter::{Length, Parameter, Type};
pub use role::Role;
pub use setter::{Rows, Selectors, Setter, Setters, Write};
pub use sizes::{first_level, index_size, pixel_size, primitive_count, scalar_size};
pub use state_table::*;
pub use value::{ArrayPointer, AttributeFormat, Field, Fields, Value};

/// The registry's enums, without their `GL_` prefix.
#[allow(dead_code, non_upper_case_globals)]
pub mod enums {
    include!(concat!(env!("OUT_DIR"), "/enums.rs"));

    pub fn name(value: u32) -> Option<&'static str> {
        NAMES.binary_search_by_key(&value, |&(value, _)| value).ok().map(|at| NAMES[at].1)
    }
}
