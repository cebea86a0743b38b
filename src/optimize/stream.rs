//! The proxy's own buffers and vertex array, through which a merged draw is made.

use super::Link;
use super::geometry::Geometry;
use crate::gl::enums::*;
use crate::gl::{Command, Fill, ObjectKind, Pointer};
use crate::state::{AttributeFormat, AttributePointer, Slot, TRACKED_ATTRIBUTES, Value, VertexArray};

const DRAW_NUMBER: AttributeFormat =
    AttributeFormat { scalar: UNSIGNED_SHORT as u16, components: 2, normalized: false, integer: false };

/// Made when first needed. Without vertex array objects, the program's attributes are borrowed and put back.
#[derive(Default)]
pub struct Stream {
    /// Vertices, then indices.
    buffers: Option<[u32; 2]>,
}

impl Stream {
    pub fn borrows_attributes(link: &Link) -> bool {
        !link.driver.can_call(Command::BindVertexArray)
    }

    pub fn owns(&self, link: &Link, kind: ObjectKind, name: u32) -> bool {
        match kind {
            ObjectKind::Buffer => self.buffers.is_some_and(|buffers| buffers.contains(&name)),
            ObjectKind::VertexArray => link
                .deferred
                .own_array
                .is_some_and(|array| link.state.vertex_array_binding(array).first() == name),
            _ => false,
        }
    }

    /// Deletes the objects. None may be bound.
    pub fn release(&mut self, link: &mut Link) {
        // SAFETY: the context is current, and each array is as long as its count.
        unsafe {
            if let Some(array) = link.deferred.own_array.take() {
                link.driver.DeleteVertexArrays(1, [link.state.vertex_array_binding(array).first()].as_ptr());
                link.state.free_vertex_array_block(array);
            }
            if let Some(buffers) = self.buffers.take() {
                link.driver.DeleteBuffers(2, buffers.as_ptr());
            }
        }
    }

    /// Draws `geometry` with the program that the driver has in use, which reads the draw number at `number_location`.
    pub fn draw(&mut self, link: &mut Link, geometry: &Geometry, number_location: Option<u32>) {
        let (array, [vertices, indices]) = self.objects(link);
        link.send(Slot::VERTEX_ARRAY, link.state.vertex_array_binding(array));
        link.send(array.elements(), Value::one(indices));
        link.send(Slot::ARRAY_BUFFER, Value::one(vertices));
        for (target, bytes) in [
            (ARRAY_BUFFER, geometry.vertices()),
            (ELEMENT_ARRAY_BUFFER, bytemuck::cast_slice(&geometry.indices)),
        ] {
            // SAFETY: the context is current. New storage each time spares waiting for the last batch.
            unsafe { link.driver.upload(target, Fill::Replace { usage: STREAM_DRAW }, bytes) };
        }
        let fields = geometry.fields.iter().map(|field| (field.location, field.format, field.offset));
        let number = number_location.map(|location| (location, DRAW_NUMBER, geometry.stride - 4));
        let mut enabled = 0;
        for (location, format, offset) in fields.chain(number) {
            let pointer =
                AttributePointer { buffer: vertices, format, stride: geometry.stride as u32, offset };
            link.send(array.pointer(location), pointer.pack());
            enabled |= 1 << location;
        }
        for location in 0..link.state.device.vertex_attributes.min(TRACKED_ATTRIBUTES) {
            link.send(array.enabled(location), Value::one(enabled >> location & 1));
        }
        // SAFETY: every enabled array and every index is within the buffers that were just filled.
        unsafe {
            link.driver.DrawElements(
                geometry.mode,
                geometry.indices.len() as i32,
                UNSIGNED_SHORT,
                0 as Pointer,
            )
        };
    }

    fn objects(&mut self, link: &mut Link) -> (VertexArray, [u32; 2]) {
        // SAFETY: the context is current, and there is room for the names.
        unsafe {
            if link.deferred.own_array.is_none() && !Self::borrows_attributes(link) {
                let name = link.driver.read(|gl, name| gl.GenVertexArrays(1, name));
                link.deferred.own_array = Some(link.state.add_vertex_array_block(name));
            }
            let buffers =
                self.buffers.get_or_insert_with(|| link.driver.read(|gl, names| gl.GenBuffers(2, names)));
            (link.deferred.own_array.unwrap_or(VertexArray::DEFAULT), *buffers)
        }
    }
}
