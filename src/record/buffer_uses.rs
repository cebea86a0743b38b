//! The parts of buffers that a call has the GPU read or write.

use std::ops::Range;

use super::Inspect;
use super::arrays::{IndirectCommands, array_reads, draws_of, reads_arrays};
use super::extent::{Extent, extent, transfer_bytes, value_of};
use super::keep::{archive, named};
use super::mappings::edited_buffer;
use crate::gl::enums::*;
use crate::gl::{BufferOp, Command, Effect, Family, Length, LiveCall, ObjectKind, Role, Row};
use crate::state::query;

const WHOLE: Range<usize> = 0..usize::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writes {
    No,
    /// That is up to the shader.
    Perhaps,
    Yes,
}

pub struct BufferUse {
    pub buffer: u32,
    pub bytes: Range<usize>,
    pub writes: Writes,
}

struct Finder<'a, G> {
    gl: &'a mut G,
    wanted: &'a [u32],
    uses: &'a mut Vec<BufferUse>,
}

/// Adds what a call uses of the `wanted` buffers. Where that cannot be told, it is all of them.
pub fn buffer_uses(gl: &mut impl Inspect, call: LiveCall, wanted: &[u32], uses: &mut Vec<BufferUse>) {
    if (Finder { gl, wanted, uses }).find(call).is_none() {
        uses.extend(wanted.iter().map(|&buffer| BufferUse { buffer, bytes: WHOLE, writes: Writes::No }));
    }
}

fn span(start: usize, length: usize) -> Range<usize> {
    start..start.saturating_add(length)
}

impl<G: Inspect> Finder<'_, G> {
    fn add(&mut self, buffer: u32, bytes: Range<usize>, writes: Writes) {
        match self.uses.last_mut() {
            // The arrays of interleaved vertices overlap.
            Some(last)
                if (last.buffer, last.writes) == (buffer, writes)
                    && bytes.start <= last.bytes.end
                    && last.bytes.start <= bytes.end =>
            {
                last.bytes = last.bytes.start.min(bytes.start)..last.bytes.end.max(bytes.end)
            }
            _ if self.wanted.contains(&buffer) => self.uses.push(BufferUse { buffer, bytes, writes }),
            _ => {}
        }
    }

    fn add_bound(&mut self, target: u32, bytes: Range<usize>, writes: Writes) -> Option<()> {
        let buffer = value_of(self.gl, Family::BUFFER.row(target))?;
        self.add(buffer, bytes, writes);
        Some(())
    }

    fn find(&mut self, call: LiveCall) -> Option<()> {
        let (command, args) = (call.command(), call.args());
        let copied = |at| span(args.get(at), args.get(4));
        match (command.core(), command.effect()) {
            (Command::ArrayElement, _) => self.add_vertices(call)?,
            _ if command.role() == Role::Draw => {
                if reads_arrays(command) {
                    self.add_vertices(call)?;
                }
                self.add_shader_inputs()?;
            }
            (Command::CallList | Command::CallLists | Command::DispatchCompute, _) => {
                self.add_shader_inputs()?
            }
            (Command::DispatchComputeGroupSizeARB, _) => self.add_shader_inputs()?,
            (Command::DispatchComputeIndirect, _) => {
                self.add_bound(DISPATCH_INDIRECT_BUFFER, span(args.get(0), 12), Writes::No)?;
                self.add_shader_inputs()?;
            }
            (Command::CopyBufferSubData, _) => {
                self.add_bound(args.uint(0), copied(2), Writes::No)?;
                self.add_bound(args.uint(1), copied(3), Writes::Yes)?;
            }
            (Command::CopyNamedBufferSubData | Command::NamedCopyBufferSubDataEXT, _) => {
                self.add(args.uint(0), copied(2), Writes::No);
                self.add(args.uint(1), copied(3), Writes::Yes);
            }
            (_, Effect::Buffer(BufferOp::SubData | BufferOp::DeviceWrite, which)) => {
                let buffer = edited_buffer(self.gl, call, which)?;
                self.add(buffer, edited_bytes(call), Writes::Yes);
            }
            _ if command.name().starts_with("glClearNamedBuffer") => {
                self.add(args.uint(0), edited_bytes(call), Writes::Yes)
            }
            _ if command.name().starts_with("glGetQueryBufferObject") => {
                self.add(args.uint(1), span(args.get(3), 8), Writes::Yes)
            }
            (_, Effect::Barrier) => call.for_each_object(|kind, name| {
                if kind == ObjectKind::Buffer {
                    self.add(name, WHOLE, Writes::No);
                }
            }),
            _ => self.add_transfer(call)?,
        }
        Some(())
    }

    /// For a call whose pointer is an offset into a pixel buffer or a query buffer.
    fn add_transfer(&mut self, call: LiveCall) -> Option<()> {
        let (command, args) = (call.command(), call.args());
        for (at, parameter) in command.parameters().iter().enumerate() {
            let target = match parameter.length {
                Some(Length::Answer) => QUERY_BUFFER,
                Some(Length::Pixels { .. } | Length::Packed) if parameter.written => PIXEL_PACK_BUFFER,
                Some(Length::Pixels { .. } | Length::Bitmap { .. } | Length::Compressed(_)) => {
                    PIXEL_UNPACK_BUFFER
                }
                _ => continue,
            };
            if extent(self.gl, command, at, args) == Extent::Offset {
                let unknown = if target == QUERY_BUFFER { 8 } else { usize::MAX };
                let bytes = span(args.get(at), transfer_bytes(self.gl, command, at, args).unwrap_or(unknown));
                self.add_bound(target, bytes, if parameter.written { Writes::Yes } else { Writes::No })?;
            }
        }
        Some(())
    }

    fn add_vertices(&mut self, call: LiveCall) -> Option<()> {
        let wanted = self.wanted;
        for (array, read) in array_reads(self.gl, call, |array| wanted.contains(&array.pointer.buffer))? {
            let start = array.pointer.offset.saturating_add(read.start);
            self.add(array.pointer.buffer, span(start, read.len()), Writes::No);
        }
        let elements = value_of(self.gl, Some(Row::ELEMENT_BUFFER))?;
        if wanted.contains(&elements) {
            for draw in draws_of(self.gl, call)? {
                if let Some(source) = draw.indices {
                    self.add(elements, span(source.at, draw.count.max(0) as usize * source.size), Writes::No);
                }
            }
        }
        if call.command().effect() == Effect::Draw(crate::gl::DrawForm::Indirect)
            && let Some(commands) = IndirectCommands::of(call.command(), call.args())
        {
            self.add_bound(DRAW_INDIRECT_BUFFER, commands.bytes, Writes::No)?;
            if named(call, "maxdrawcount").is_some() {
                self.add_bound(PARAMETER_BUFFER, span(named(call, "drawcount")? as usize, 4), Writes::No)?;
            }
        }
        Some(())
    }

    /// The ranges at the indexed bindings, and those that textures stand for.
    fn add_shader_inputs(&mut self) -> Option<()> {
        for &row in Family::INDEXED_BUFFER.rows {
            let writes = match row.info().key {
                UNIFORM_BUFFER => Writes::No,
                SHADER_STORAGE_BUFFER => Writes::Perhaps,
                TRANSFORM_FEEDBACK_BUFFER if !self.gl.state().modes.capturing_primitives() => continue,
                _ => Writes::Yes,
            };
            for index in 0..self.gl.state().used_indices(row) {
                let fields = match self.gl.state()[row.at(index)].known().filter(|value| !value.is_digest()) {
                    Some(value) => value.unpack(row.info().fields),
                    None => {
                        let (state, driver) = self.gl.settled()?;
                        *query(driver, &state.device, row.at(index))?.first_chunk()?
                    }
                };
                if !self.wanted.contains(&(fields[0] as u32)) {
                    continue;
                }
                let size = match fields[2] as usize {
                    0 if writes == Writes::No => {
                        self.gl.settled()?.1.integer(MAX_UNIFORM_BLOCK_SIZE) as usize
                    }
                    0 => usize::MAX,
                    size => size,
                };
                self.add(fields[0] as u32, span(fields[1] as usize, size), writes);
            }
        }
        let has_texel_buffers =
            Family::TEXTURE.row(TEXTURE_BUFFER).is_some_and(|row| self.gl.state().used_indices(row) > 0);
        let has_images = self.gl.state().used_indices(Row::IMAGE_UNIT) > 0;
        if has_texel_buffers || has_images {
            let texel_buffers: Vec<_> = archive(self.gl.state()).texel_buffers.values().cloned().collect();
            for (buffer, bytes) in texel_buffers {
                self.add(buffer, bytes, if has_images { Writes::Perhaps } else { Writes::No });
            }
        }
        Some(())
    }
}

/// For a call that writes all of a buffer, or the part that its offset and size give.
fn edited_bytes(call: LiveCall) -> Range<usize> {
    match call.command().parameters().iter().position(|each| each.name == "offset") {
        Some(at) if at + 1 < call.args().0.len() => span(call.args().get(at), call.args().get(at + 1)),
        _ => WHOLE,
    }
}
