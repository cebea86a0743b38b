//! Display lists, which no driver gives back. Each is kept as calls that need nothing else to compile it again.

use super::calls::{Calls, Kept};
use super::spill::Spill;
use crate::gl::enums::*;
use crate::gl::{Command, DrawCall, Effect, ListOp, LiveCall, Owner, Pointer, Row, Slot, StackOp};
use crate::record::Inspect;
use crate::record::arrays::{array_reads, draws_of, reads_arrays, with_indices};
use crate::record::call::args;
use crate::record::coverage::is_compiled;
use crate::record::mappings::read_buffer;
use crate::record::memory::readable;
use crate::state::{EnabledArray, SetterCall, array_rows};
use crate::trace::format::CLIENT_ARRAY;

/// Stands for an address of the program's, which a replay never uses.
const SOME_ADDRESS: u64 = 1 << 16;

pub struct OpenList {
    pub name: u32,
    pub calls: Calls,
    /// Those that the calls so far leave enabled.
    arrays: Vec<EnabledArray>,
}

impl OpenList {
    pub fn new(name: u32) -> Self {
        let mut calls = Calls::default();
        calls.emit(Command::NewList, &args![name, COMPILE]);
        Self { name, calls, arrays: Vec::new() }
    }

    pub fn add(&mut self, gl: &mut impl Inspect, call: LiveCall) {
        if reads_arrays(call.command()) {
            self.calls.is_whole &= self.add_draw(gl, call).is_some();
        } else if goes_into_lists(call) {
            self.calls.push(gl, call);
        }
    }

    /// A list has the vertices themselves, so they become client arrays wherever they came from.
    fn add_draw(&mut self, gl: &mut impl Inspect, call: LiveCall) -> Option<()> {
        let reads = array_reads(gl, call, |_| true)?;
        if reads.is_empty() {
            return Some(());
        }
        self.use_arrays(gl, reads.iter().map(|(array, _)| *array).collect())?;
        for (array, range) in reads {
            let start = array.pointer.offset.wrapping_add(range.start);
            let bytes = match array.pointer.buffer {
                0 if array.pointer.offset == 0 => continue,
                // SAFETY: the draw has read as much.
                0 => unsafe { readable(start as Pointer, range.len()) }?.to_vec(),
                buffer => read_buffer(gl, buffer, start..start.checked_add(range.len())?)?,
            };
            let (number, offset) = (array.number.to_le_bytes(), (range.start as u64).to_le_bytes());
            self.calls.encoder.other(CLIENT_ARRAY, &[&number, &offset, &bytes]);
        }
        if call.command().effect() == Effect::Vertex {
            self.calls.push(gl, call);
            return Some(());
        }
        for DrawCall { mode, count, first, indices, .. } in draws_of(gl, call)? {
            let Some(source) = indices else {
                self.calls.emit(Command::DrawArrays, &args![mode, first, count]);
                continue;
            };
            let kind = UNSIGNED_BYTE + (source.size as u32 & !1);
            let indices = with_indices(gl, source, count.max(0) as usize, <[u8]>::to_vec)?;
            if first == 0 {
                self.calls.emit(Command::DrawElements, &args![mode, count, kind, &indices]);
            } else {
                self.calls.emit(Command::DrawElementsBaseVertex, &args![mode, count, kind, &indices, first]);
            }
        }
        Some(())
    }

    fn use_arrays(&mut self, gl: &mut impl Inspect, arrays: Vec<EnabledArray>) -> Option<()> {
        let layout = |array: &EnabledArray| (array.number, array.pointer.format, array.pointer.stride);
        if arrays.iter().map(layout).eq(self.arrays.iter().map(layout)) {
            return Some(());
        }
        for array in std::mem::take(&mut self.arrays) {
            self.set(gl, array_rows(array.number)[0], &[0])?;
        }
        for array in &arrays {
            let [enabled, pointer] = array_rows(array.number);
            let mut fields = array.pointer.pack().unpack(pointer.row.info().fields);
            (fields[0], fields[5]) = (0, SOME_ADDRESS);
            self.set(gl, pointer, &fields)?;
            self.set(gl, enabled, &[1])?;
        }
        self.arrays = arrays;
        Some(())
    }

    fn set(&mut self, gl: &mut impl Inspect, slot: Slot, fields: &[u64]) -> Option<()> {
        let setter = SetterCall::new(gl.driver(), &gl.state().device, slot, fields)?;
        let selects = slot.row.per.selector() == Some(Row::CLIENT_ACTIVE_TEXTURE) && slot.index > 0;
        if selects {
            self.calls.emit(Command::ClientActiveTexture, &args![TEXTURE0 + u32::from(slot.index)]);
        }
        self.calls.emit_setter(gl, &setter);
        if selects {
            self.calls.emit(Command::ClientActiveTexture, &args![TEXTURE0]);
        }
        Some(())
    }

    pub fn finish(mut self, gl: &mut impl Inspect, spill: &mut Spill) -> Kept {
        self.calls.emit(Command::EndList, &[]);
        self.calls.is_whole &= self.use_arrays(gl, Vec::new()).is_some();
        self.calls.finish(spill)
    }
}

/// Whether a call is compiled. The others are executed at once.
pub fn goes_into_lists(call: LiveCall) -> bool {
    match call.command().effect() {
        Effect::Set(setters) => setters.possible_rows(call.args()).all(|row| {
            !row.info().is_client && !matches!(row.owner, Owner::VertexArray | Owner::ProgramPipeline)
        }),
        Effect::Stack(op) => !matches!(op, StackOp::PushClientAttrib | StackOp::PopClientAttrib),
        Effect::List(op) => matches!(op, ListOp::CallList | ListOp::CallLists),
        Effect::Image(_) => {
            !crate::gl::enums::name(call.args().uint(0)).is_some_and(|name| name.contains("PROXY"))
        }
        Effect::Uniform(_)
        | Effect::WideUniform { .. }
        | Effect::Subroutines
        | Effect::Draw(_)
        | Effect::Begin
        | Effect::Vertex
        | Effect::End => true,
        _ => is_compiled(call.command()),
    }
}
