//! Many sprites a draw, from vertices that are placed on the CPU.

use std::mem::offset_of;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use glow::HasContext;

use super::binder::{Arrays, Attribute, Binder};
use super::program::{Program, static_buffer};
use super::sprite::{Frame, Material};
use super::{Sprite, SpriteError};

/// As many quads as 16-bit indices can reach.
pub const MAX_QUADS: usize = 16384;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Vertex {
    position: [f32; 2],
    uv: [f32; 2],
    tint: [u8; 4],
}

const ATTRIBUTES: &[Attribute] = &[
    Attribute::floats(2, offset_of!(Vertex, position)),
    Attribute::floats(2, offset_of!(Vertex, uv)),
    Attribute::color(offset_of!(Vertex, tint)),
];

pub type Quad = [Vertex; 4];

#[inline]
pub fn quad(sprite: &Sprite) -> Quad {
    let Frame { origin, across, down } = sprite.frame(sprite.turn());
    let plus = |a: [f32; 2], b: [f32; 2]| [a[0] + b[0], a[1] + b[1]];
    let [left, top, right, bottom] = sprite.region.uv;
    let vertex = |position, uv| Vertex { position, uv, tint: sprite.tint };
    let top_right = plus(origin, across);
    [
        vertex(origin, [left, top]),
        vertex(top_right, [right, top]),
        vertex(plus(origin, down), [left, bottom]),
        vertex(plus(top_right, down), [right, bottom]),
    ]
}

/// Consecutive sprites that one draw can make.
#[derive(Clone, Debug)]
pub struct Run {
    pub material: Material,
    pub sprites: Range<usize>,
}

/// Adds the sprite at position `at` to the last run, or starts one.
#[inline]
pub fn extend_runs(runs: &mut Vec<Run>, material: Material, at: usize) {
    match runs.last_mut() {
        Some(run) if run.material == material => run.sprites.end = at + 1,
        _ => runs.push(Run { material, sprites: at..at + 1 }),
    }
}

/// The program and the index buffer, which dynamic and static batches share.
pub struct QuadDrawer {
    program: Program,
    pub indices: glow::Buffer,
}

impl QuadDrawer {
    /// Leaves the indices bound in the vertex array that is bound.
    pub unsafe fn new(gl: &glow::Context) -> Result<Self, SpriteError> {
        let corners = |quad: usize| [0, 1, 2, 2, 1, 3].map(|corner| (quad * 4 + corner) as u16);
        let indices: Vec<u16> = (0..MAX_QUADS).flat_map(corners).collect();
        // SAFETY: the caller vouches that the context is current.
        unsafe {
            Ok(Self {
                program: Program::new(
                    gl,
                    include_str!("../../shaders/batched.vert"),
                    &["a_position", "a_uv", "a_tint"],
                )?,
                indices: static_buffer(gl, glow::ELEMENT_ARRAY_BUFFER, bytemuck::cast_slice(&indices))?,
            })
        }
    }

    /// `buffer` must hold the run's quads.
    pub unsafe fn draw(&self, binder: &mut Binder, buffer: glow::Buffer, run: &Run) {
        binder.use_program(&self.program);
        binder.use_material(run.material);
        let mut start = run.sprites.start;
        while start < run.sprites.end {
            // GLES 2 has no base vertex, so quads past the indices' reach are drawn by moving the arrays.
            let base = start - start % MAX_QUADS;
            let end = run.sprites.end.min(base + MAX_QUADS);
            let offset = base * size_of::<Quad>();
            binder.use_arrays(Arrays {
                buffer,
                first: 0,
                attributes: ATTRIBUTES,
                stride: size_of::<Vertex>(),
                offset,
            });
            let (count, first_byte) = ((end - start) * 6, (start - base) * 6 * size_of::<u16>());
            // SAFETY: a binder shows that the context is current, and the caller vouches for the quads.
            unsafe {
                binder.gl.draw_elements(
                    glow::TRIANGLES,
                    count as i32,
                    glow::UNSIGNED_SHORT,
                    first_byte as i32,
                )
            };
            start = end;
        }
    }

    pub unsafe fn destroy(self, gl: &glow::Context) {
        // SAFETY: the caller vouches that the context is current.
        unsafe {
            gl.delete_program(self.program.id);
            gl.delete_buffer(self.indices);
        }
    }
}

/// Fills buffers with one record of type `T` a sprite, a batch at a time.
///
/// Two sets of buffers take turns by frame, and each batch of a frame has its own, so the CPU never writes what the
/// GPU may be reading. A set grows to the most batches that a frame has needed.
pub struct Stream<T> {
    capacity: usize,
    sets: [Vec<glow::Buffer>; 2],
    used: usize,
    records: Vec<T>,
    runs: Vec<Run>,
}

impl<T: Pod> Stream<T> {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            sets: Default::default(),
            used: 0,
            records: Vec::with_capacity(capacity),
            runs: Vec::new(),
        }
    }

    pub fn next_frame(&mut self) {
        self.sets.swap(0, 1);
        self.used = 0;
    }

    #[inline]
    pub fn draw<'a>(
        &mut self,
        binder: &mut Binder,
        mut sprites: impl Iterator<Item = &'a Sprite>,
        record: impl Fn(&Sprite) -> T,
        mut draw_run: impl FnMut(&mut Binder, glow::Buffer, &Run),
    ) {
        loop {
            self.records.clear();
            self.runs.clear();
            self.records.extend(sprites.by_ref().take(self.capacity).enumerate().map(|(at, sprite)| {
                extend_runs(&mut self.runs, sprite.material(), at);
                record(sprite)
            }));
            if self.records.is_empty() {
                return;
            }
            // A context that cannot make a buffer is lost, and would draw nothing anyway.
            let Some(buffer) = self.upload(binder) else { return };
            for run in &self.runs {
                draw_run(binder, buffer, run);
            }
        }
    }

    fn upload(&mut self, binder: &mut Binder) -> Option<glow::Buffer> {
        let gl = binder.gl;
        // SAFETY: a binder shows that the context is current, and the records are within the capacity.
        unsafe {
            if self.used == self.sets[0].len() {
                self.sets[0].push(gl.create_buffer().ok()?);
            }
            let buffer = self.sets[0][self.used];
            self.used += 1;
            binder.bind_buffer(buffer);
            // Replacing all of the contents spares the driver waiting or copying, and a size that seldom changes lets
            // it reuse the storage.
            let step = (self.records.len().next_power_of_two() / 8).max(16);
            self.records.resize(self.records.len().next_multiple_of(step).min(self.capacity), T::zeroed());
            gl.buffer_data_u8_slice(
                glow::ARRAY_BUFFER,
                bytemuck::cast_slice(&self.records),
                glow::DYNAMIC_DRAW,
            );
            Some(buffer)
        }
    }

    pub unsafe fn destroy(self, gl: &glow::Context) {
        for buffer in self.sets.into_iter().flatten() {
            // SAFETY: the caller vouches that the context is current.
            unsafe { gl.delete_buffer(buffer) };
        }
    }
}
