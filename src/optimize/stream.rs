//! The proxy's own buffers and vertex array, through which a merged draw is made.

use super::DriverAccess;
use super::geometry::Geometry;
use crate::gl::enums::*;
use crate::gl::{
    ArrayPointer, AttributeFormat, Command, Fill, ObjectKind, Pointer, Row, TRACKED_ATTRIBUTES, Value,
};
use crate::state::VertexArray;

const DRAW_NUMBER: AttributeFormat = AttributeFormat::new(UNSIGNED_SHORT, 2);

/// Made when first needed. Without vertex array objects, the program's attributes are borrowed and put back.
#[derive(Default)]
pub struct Stream {
    /// Vertices, then indices.
    buffers: Option<[u32; 2]>,
}

impl Stream {
    pub fn borrows_attributes(gl: &DriverAccess) -> bool {
        !gl.driver.can_call(Command::BindVertexArray)
    }

    pub fn owns(&self, gl: &DriverAccess, kind: ObjectKind, name: u32) -> bool {
        match kind {
            ObjectKind::Buffer => self.buffers.is_some_and(|buffers| buffers.contains(&name)),
            ObjectKind::VertexArray => {
                gl.journal.own_array.is_some_and(|array| gl.state.arrays.binding(array).first() == name)
            }
            _ => false,
        }
    }

    /// Deletes the objects. None may be bound.
    pub fn release(&mut self, gl: &mut DriverAccess) {
        // SAFETY: each array is as long as its count.
        unsafe {
            if let Some(array) = gl.journal.own_array.take() {
                gl.driver.DeleteVertexArrays(1, [gl.state.arrays.binding(array).first()].as_ptr());
                gl.state.arrays.release(array);
            }
            if let Some(buffers) = self.buffers.take() {
                gl.driver.DeleteBuffers(2, buffers.as_ptr());
            }
        }
    }

    /// Draws `geometry` with the program that the driver has in use, which reads the draw number at `number_location`.
    pub fn draw(&mut self, gl: &mut DriverAccess, geometry: &Geometry, number_location: Option<u32>) {
        let (array, [vertices, indices]) = self.objects(gl);
        gl.send(Row::VERTEX_ARRAY.slot(), gl.state.arrays.binding(array));
        gl.send(array.elements(), Value::one(indices));
        gl.send(Row::ARRAY_BUFFER.slot(), Value::one(vertices));
        for (target, bytes) in [
            (ARRAY_BUFFER, geometry.vertices()),
            (ELEMENT_ARRAY_BUFFER, bytemuck::cast_slice(&geometry.indices)),
        ] {
            // New storage each time spares waiting for the last batch.
            gl.driver.upload(target, Fill::Replace { usage: STREAM_DRAW }, bytes);
        }
        let fields = geometry.fields.iter().map(|field| (field.location, field.format, field.offset));
        let number = number_location.map(|location| (location, DRAW_NUMBER, geometry.stride - 4));
        let mut enabled = 0;
        for (location, format, offset) in fields.chain(number) {
            let pointer = ArrayPointer { buffer: vertices, format, stride: geometry.stride as u32, offset };
            gl.send(array.pointer(location), pointer.pack());
            enabled |= 1 << location;
        }
        for location in 0..gl.state.device.vertex_attributes.min(TRACKED_ATTRIBUTES) {
            gl.send(array.enabled(location), Value::one(enabled >> location & 1));
        }
        // SAFETY: every enabled array and every index is within the buffers that were just filled.
        unsafe {
            gl.driver.DrawElements(geometry.mode, geometry.indices.len() as i32, UNSIGNED_SHORT, 0 as Pointer)
        };
    }

    fn objects(&mut self, gl: &mut DriverAccess) -> (VertexArray, [u32; 2]) {
        // SAFETY: there is room for the names.
        unsafe {
            if gl.journal.own_array.is_none() && !Self::borrows_attributes(gl) {
                let name = gl.driver.read(|driver, name| driver.GenVertexArrays(1, name));
                gl.journal.own_array = Some(gl.state.arrays.allocate(name));
            }
            let buffers = self
                .buffers
                .get_or_insert_with(|| gl.driver.read(|driver, names| driver.GenBuffers(2, names)));
            (gl.journal.own_array.unwrap_or(VertexArray::DEFAULT), *buffers)
        }
    }
}
