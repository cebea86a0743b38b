//! Many sprites a draw, each an instance of one square.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use glow::HasContext;

use super::binder::{Arrays, Attribute, Binder};
use super::each::UnitSquare;
use super::program::Program;
use super::quads::Stream;
use super::sprite::Frame;
use super::{Sprite, SpriteError, Submit};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Instance {
    origin: [f32; 2],
    edges: [[f32; 2]; 2],
    source: [f32; 4],
    tint: [u8; 4],
}

const NAMES: &[&str] = &["a_corner", "a_origin", "a_edges", "a_source", "a_tint"];
const ATTRIBUTES: &[Attribute] = &[
    Attribute::floats(2, offset_of!(Instance, origin)),
    Attribute::floats(4, offset_of!(Instance, edges)),
    Attribute::floats(4, offset_of!(Instance, source)),
    Attribute::color(offset_of!(Instance, tint)),
];

pub struct Instanced {
    program: Program,
    square: UnitSquare,
    stream: Stream<Instance>,
}

impl Instanced {
    pub unsafe fn new(gl: &glow::Context, capacity: usize) -> Result<Self, SpriteError> {
        if !Submit::Instanced.is_supported(gl) {
            return Err(SpriteError::NoInstancing);
        }
        // SAFETY: the caller vouches that the context is current.
        unsafe {
            let program = Program::new(gl, include_str!("../../shaders/instanced.vert"), NAMES)?;
            Ok(Self { program, square: UnitSquare::new(gl)?, stream: Stream::new(capacity) })
        }
    }

    pub fn next_frame(&mut self) {
        self.stream.next_frame();
    }

    pub fn draw<'a>(&mut self, binder: &mut Binder, sprites: impl Iterator<Item = &'a Sprite>) {
        let gl = binder.gl;
        let set_divisors = |divisor| {
            for location in 1..NAMES.len() as u32 {
                // SAFETY: a binder shows that the context is current.
                unsafe { gl.vertex_attrib_divisor(location, divisor) };
            }
        };
        let instance = |sprite: &Sprite| {
            let Frame { origin, across, down } = sprite.frame(sprite.turn());
            Instance { origin, edges: [across, down], source: sprite.region.uv, tint: sprite.tint }
        };
        binder.use_program(&self.program);
        binder.use_arrays(self.square.arrays());
        set_divisors(1);
        self.stream.draw(binder, sprites, instance, |binder, buffer, run| {
            let stride = size_of::<Instance>();
            binder.use_material(run.material);
            // ES has no base instance, so a run is reached by moving the arrays.
            binder.use_arrays(Arrays {
                buffer,
                first: 1,
                attributes: ATTRIBUTES,
                stride,
                offset: run.sprites.start * stride,
            });
            // SAFETY: the buffer holds the run's instances.
            unsafe {
                gl.draw_arrays_instanced(glow::TRIANGLES, 0, UnitSquare::VERTICES, run.sprites.len() as i32)
            };
        });
        // Static batches read the same locations per vertex.
        set_divisors(0);
        binder.disable_arrays();
    }

    pub unsafe fn destroy(self, gl: &glow::Context) {
        // SAFETY: the caller vouches that the context is current.
        unsafe {
            gl.delete_program(self.program.id);
            gl.delete_buffer(self.square.0);
            self.stream.destroy(gl);
        }
    }
}
