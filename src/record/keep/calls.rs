//! Calls that are encoded now, for a snapshot to repeat later.

use std::collections::BTreeSet;

use super::spill::{Spill, Spilled};
use crate::gl::enums::*;
use crate::gl::{Command, Family, Length, LiveCall, Type};
use crate::record::Inspect;
use crate::record::call::{Arg, CallWriter, args, write_made_up};
use crate::record::extent::{Extent, extent, transfer_bytes, value_of};
use crate::record::mappings::read_bound_buffer;
use crate::state::SetterCall;
use crate::trace::encoder::Encoder;
use crate::trace::format::SYNTHETIC;

/// More different settings than any extension has, so the program is passing nonsense.
const MAX_SETTINGS: usize = 512;

#[derive(Clone)]
pub struct Kept {
    pub commands: BTreeSet<Command>,
    pub records: Spilled,
    /// All the memory that the calls read is there.
    pub is_whole: bool,
}

pub struct Calls {
    pub encoder: Encoder<Vec<u8>>,
    commands: BTreeSet<Command>,
    pub is_whole: bool,
}

impl Default for Calls {
    fn default() -> Self {
        Self { encoder: Encoder::new(Vec::new()), commands: BTreeSet::new(), is_whole: true }
    }
}

impl Calls {
    pub fn emit(&mut self, command: Command, args: &[Arg]) {
        self.commands.insert(command);
        write_made_up(&mut self.encoder, command, args, 0);
    }

    pub fn emit_setter(&mut self, gl: &mut impl Inspect, setter: &SetterCall) {
        setter.with_args(|command, args| {
            // SAFETY: a setter's only pointer leads to its value, or is an array's address, which is not read.
            self.write(gl, unsafe { LiveCall::new(command, args.0) }, None)
        });
    }

    fn write(&mut self, gl: &mut impl Inspect, call: LiveCall, data: Option<(usize, &[u8])>) {
        self.commands.insert(call.command());
        let mut writer = CallWriter { encoder: &mut self.encoder, payloads: true, data };
        self.is_whole &= writer.write(gl, call, SYNTHETIC, 0);
    }

    /// Adds a call that has just been made. One that unpacks pixels gets the state and the buffer's bytes that it used.
    pub fn push(&mut self, gl: &mut impl Inspect, call: LiveCall) {
        let (command, args) = (call.command(), call.args());
        let is_image = |length| {
            matches!(length, Some(Length::Pixels { .. } | Length::Bitmap { .. } | Length::Compressed(_)))
        };
        let Some(at) = command.parameters().iter().position(|each| is_image(each.length)) else {
            return self.write(gl, call, None);
        };
        let mut from_buffer = None;
        if extent(gl, command, at, args) == Extent::Offset {
            let start: usize = args.get(at);
            let end = transfer_bytes(gl, command, at, args).and_then(|length| start.checked_add(length));
            if let Some((end, (state, driver))) = end.zip(gl.settled()) {
                from_buffer = read_bound_buffer(driver, &state.device, PIXEL_UNPACK_BUFFER, start..end);
            }
            if from_buffer.is_none() {
                self.is_whole = false;
                return;
            }
        }
        let mut unusual = Vec::new();
        for &row in Family::PIXEL_STORE.rows.iter().filter(|row| row.info().name.starts_with("UNPACK")) {
            let (name, value) = (row.info().key, value_of(gl, Some(row)).unwrap_or(0));
            if value != tightly_packed(name) {
                self.emit(Command::PixelStorei, &args![name, value]);
                unusual.push(name);
            }
        }
        self.write(gl, call, from_buffer.as_deref().map(|bytes| (at, bytes)));
        for name in unusual {
            self.emit(Command::PixelStorei, &args![name, tightly_packed(name)]);
        }
    }

    pub fn finish(self, spill: &mut Spill) -> Kept {
        Kept { commands: self.commands, records: spill.keep(self.encoder.output), is_whole: self.is_whole }
    }
}

/// The value of a pixel store parameter under which kept calls start and end.
pub fn tightly_packed(name: u32) -> u32 {
    matches!(name, PACK_ALIGNMENT | UNPACK_ALIGNMENT).into()
}

/// The latest calls that set state which has no row, in their order.
#[derive(Clone, Default)]
pub struct Settings {
    calls: Vec<(Vec<u64>, Kept)>,
    pub has_overflowed: bool,
}

impl Settings {
    /// A call replaces the last one that had its command, its enums and its index. `unit` is the active texture unit.
    pub fn add(&mut self, gl: &mut impl Inspect, call: LiveCall, unit: Option<u32>) {
        let mut key = vec![call.command().index() as u64, unit.unwrap_or(0).into()];
        for (at, parameter) in call.command().parameters().iter().enumerate() {
            let is_index = matches!(parameter.name, "index" | "first" | "start");
            if parameter.length.is_none() && (parameter.kind == Type::Enum || is_index) {
                key.push(call.args().uint(at).into());
            }
        }
        self.calls.retain(|(earlier, _)| *earlier != key);
        if self.calls.len() == MAX_SETTINGS {
            self.has_overflowed = true;
            return;
        }
        let mut calls = Calls::default();
        if let Some(unit) = unit {
            calls.emit(Command::ActiveTexture, &args![TEXTURE0 + unit]);
        }
        calls.push(gl, call);
        if unit.is_some() {
            calls.emit(Command::ActiveTexture, &args![TEXTURE0]);
        }
        self.calls.push((key, calls.finish(&mut Spill::default())));
    }

    pub fn calls(&self) -> impl Iterator<Item = &Kept> {
        self.calls.iter().map(|(_, kept)| kept)
    }
}
