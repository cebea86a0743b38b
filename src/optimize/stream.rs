//! The proxy's own buffer and vertex array, through which a merged draw is made.

use super::DriverAccess;
use super::geometry::{ArraySet, Geometry, MAX_BATCH_BYTES, TAG_BYTES, numbers};
use crate::gl::enums::*;
use crate::gl::{
    ArrayPointer, AttributeFormat, Command, Fill, ObjectKind, Pointer, Row, TRACKED_ATTRIBUTES, Value,
};
use crate::state::{Notice, Objects, VertexArray, array_rows};

const TAG_FORMAT: AttributeFormat = AttributeFormat::new(UNSIGNED_SHORT, 2);
/// Batches follow one another through this much storage, which is replaced when it is used up.
const RING_BYTES: usize = 2 * MAX_BATCH_BYTES;
const ALIGNMENT: usize = 64;

/// Made when first needed. Without vertex array objects, the program's attributes are borrowed and put back.
#[derive(Default)]
pub struct Stream {
    buffer: Option<u32>,
    /// What is left of the buffer's storage.
    free_bytes: usize,
    /// In the proxy's own vertex array.
    enabled: ArraySet,
    /// Where each part of a multi-draw starts: as a vertex, and as an offset among the indices.
    firsts: Vec<i32>,
    offsets: Vec<usize>,
}

impl Stream {
    pub fn borrows_attributes(gl: &DriverAccess) -> bool {
        !gl.driver.can_call(Command::BindVertexArray)
    }

    /// Gives up a name that the program has used, if it is this stream's or that of another context's stream.
    /// Nothing may be pending.
    pub fn release_name(&mut self, gl: &mut DriverAccess, kind: ObjectKind, name: u32) {
        let is_own_array = |array| gl.state.arrays.binding(array).first() == name;
        if kind == ObjectKind::VertexArray && gl.journal.own_array.is_some_and(is_own_array) {
            self.delete_array(gl);
        }
        if kind == ObjectKind::Buffer && (self.buffer == Some(name) || !gl.state.share.is_alone()) {
            let mut objects = gl.state.share.objects();
            if objects.stream_buffers.remove(&name).is_some() {
                // SAFETY: the array is as long as its count.
                unsafe { gl.driver.DeleteBuffers(1, [name].as_ptr()) };
                drop(objects);
                gl.state.share.tell_others(Notice::Edited);
            }
        }
    }

    fn delete_array(&mut self, gl: &mut DriverAccess) {
        if let Some(array) = gl.journal.own_array.take() {
            // SAFETY: the array is as long as its count.
            unsafe { gl.driver.DeleteVertexArrays(1, [gl.state.arrays.binding(array).first()].as_ptr()) };
            gl.state.arrays.release(array);
            self.enabled = 0;
        }
    }

    /// Draws `geometry` with the program that the driver has in use, which reads each vertex's tag at `tag_location`.
    pub fn draw(&mut self, gl: &mut DriverAccess, geometry: &mut Geometry, tag_location: Option<u32>) {
        // Another context may want the buffer's name, and the lock makes it wait until the draw is made.
        let group = gl.state.share.group.clone();
        let mut objects = group.objects();
        let (array, buffer) = self.objects(gl, &mut objects);
        gl.send(Row::VERTEX_ARRAY.slot(), gl.state.arrays.binding(array));
        gl.send(Row::ARRAY_BUFFER.slot(), Value::one(buffer));
        let start = self.write(gl, geometry.finish());
        let fields = geometry.fields.iter().map(|field| (field.number, field.format, field.offset));
        let tag = tag_location.map(|location| (location, TAG_FORMAT, geometry.stride - TAG_BYTES));
        let mut enabled = 0;
        for (number, format, offset) in fields.chain(tag) {
            let pointer =
                ArrayPointer { buffer, format, stride: geometry.stride as u32, offset: start + offset };
            gl.send(array_rows(number)[1].of(array.0), pointer.pack());
            enabled |= 1 << number;
        }
        let toggled = match array {
            VertexArray::DEFAULT => (1 << gl.state.device.vertex_attributes.min(TRACKED_ATTRIBUTES)) - 1,
            _ => std::mem::replace(&mut self.enabled, enabled) ^ enabled,
        };
        for number in numbers(toggled) {
            gl.send(array_rows(number)[0].of(array.0), Value::one((enabled >> number & 1) as u32));
        }
        if geometry.is_indexed {
            gl.send(array.elements(), Value::one(buffer));
        }
        self.issue(gl, geometry, start + geometry.vertex_count * geometry.stride);
    }

    fn issue(&mut self, gl: &mut DriverAccess, geometry: &Geometry, indices_at: usize) {
        let (mode, vertices, indices) = (geometry.mode, geometry.vertex_count, geometry.index_count as i32);
        let (driver, counts, mut first) = (&mut gl.driver, &geometry.counts, 0);
        self.firsts.clear();
        self.offsets.clear();
        for count in counts {
            self.firsts.push(first);
            self.offsets.push(indices_at + 2 * first as usize);
            first += count;
        }
        let parts = counts.len() as i32;
        // SAFETY: every enabled array and every index is within what was just written, and each list has every part.
        unsafe {
            match (parts > 1, geometry.is_indexed) {
                (false, false) => driver.DrawArrays(mode, 0, vertices as i32),
                // Without the range, some drivers read the indices back to find it.
                (false, true) if driver.can_call(Command::DrawRangeElements) => {
                    let last = vertices as u32 - 1;
                    driver.DrawRangeElements(mode, 0, last, indices, UNSIGNED_SHORT, indices_at as Pointer)
                }
                (false, true) => driver.DrawElements(mode, indices, UNSIGNED_SHORT, indices_at as Pointer),
                (true, false) => driver.MultiDrawArrays(mode, self.firsts.as_ptr(), counts.as_ptr(), parts),
                (true, true) => driver.MultiDrawElements(
                    mode,
                    counts.as_ptr(),
                    UNSIGNED_SHORT,
                    self.offsets.as_ptr(),
                    parts,
                ),
            }
        }
    }

    /// Puts bytes into the buffer, which must be bound, and gives their offset.
    ///
    /// New storage for each batch is slow on Mali and Adreno, and `glBufferSubData` makes the Raspberry Pi wait. An
    /// unsynchronised mapping of a range that no draw has used suits them all.
    fn write(&mut self, gl: &mut DriverAccess, bytes: &[u8]) -> usize {
        if gl.driver.can_call(Command::MapBufferRange) && gl.driver.can_call(Command::UnmapBuffer) {
            if self.free_bytes < bytes.len() {
                gl.driver.allocate(ARRAY_BUFFER, RING_BYTES, STREAM_DRAW);
                self.free_bytes = RING_BYTES;
            }
            let offset = RING_BYTES - self.free_bytes;
            if gl.driver.upload_unsynchronized(ARRAY_BUFFER, offset, bytes) {
                self.free_bytes -= bytes.len().next_multiple_of(ALIGNMENT);
                return offset;
            }
        }
        gl.driver.upload(ARRAY_BUFFER, Fill::Replace { usage: STREAM_DRAW }, bytes);
        self.free_bytes = 0;
        0
    }

    fn objects(&mut self, gl: &mut DriverAccess, shared: &mut Objects) -> (VertexArray, u32) {
        let owner = gl.state.share.id();
        let buffer = match self.buffer.filter(|name| shared.stream_buffers.get(name) == Some(&owner)) {
            Some(buffer) => buffer,
            None => {
                // The vertex array may still point at a buffer whose name was given up.
                if gl.journal.own_array.is_some() {
                    gl.send_asked(Row::VERTEX_ARRAY.slot());
                    gl.send_asked(Row::ARRAY_BUFFER.slot());
                    self.delete_array(gl);
                }
                // SAFETY: there is room for the name.
                let buffer = gl.driver.read(|driver, name| unsafe { driver.GenBuffers(1, name) });
                shared.stream_buffers.insert(buffer, owner);
                self.free_bytes = 0;
                *self.buffer.insert(buffer)
            }
        };
        if gl.journal.own_array.is_none() && !Self::borrows_attributes(gl) {
            // SAFETY: there is room for the name.
            let name = gl.driver.read(|driver, name| unsafe { driver.GenVertexArrays(1, name) });
            gl.journal.own_array = Some(gl.state.arrays.allocate(name));
        }
        (gl.journal.own_array.unwrap_or(VertexArray::DEFAULT), buffer)
    }
}
