//! The steps that need OpenGL 3 or ES 3, or later.

use glow::*;
use glowscope::GlApi;

use super::Feature;
use super::runner::{COLOR, Runner, STRIDE, VERTEX_BYTES, VERTICES};
use crate::raw::{Pointer, bytes_of, generate, offset};

/// No device needs a larger alignment for a range of a uniform buffer.
const BLOCK_SPACING: isize = 256;
const BLOCK_BYTES: isize = 16;

#[derive(Default)]
pub struct Objects {
    /// Each has two blocks. Bindings 0 and 1 always have one.
    uniform_buffers: Vec<u32>,
    samplers: Vec<u32>,
    /// Nothing draws from it, so it may stay mapped from one step to another.
    scratch_buffer: u32,
    /// A buffer of vertices, and its mapping.
    persistent: Option<(u32, Pointer)>,
}

fn write(mapping: Pointer, bytes: &[u8]) {
    assert!(!mapping.is_null(), "the program's own mapping failed");
    unsafe { mapping.cast_mut().cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) };
}

impl Runner<'_> {
    pub(super) fn set_up_modern(&mut self) {
        let gl = self.gl;
        if self.program.has(Feature::UniformBuffers) {
            for binding in 0..2 {
                let values: Vec<f32> = (0..2 * BLOCK_SPACING / 4).map(|_| self.level()).collect();
                let buffer = gl.buffer(UNIFORM_BUFFER, &values);
                gl.BindBufferBase(UNIFORM_BUFFER, binding, buffer);
                self.modern.uniform_buffers.push(buffer);
            }
        }
        if self.program.has(Feature::Samplers) {
            self.modern.samplers = vec![self.new_sampler(), self.new_sampler()];
        }
        if self.program.has(Feature::Mappings) {
            self.modern.scratch_buffer = gl.buffer(COPY_READ_BUFFER, &[0_u8; 16]);
        }
    }

    pub(super) fn undo_modern_modes(&mut self) {
        let gl = self.gl;
        self.unmap_persistent_buffer();
        if self.program.has(Feature::Mappings) {
            gl.BindBuffer(COPY_READ_BUFFER, self.modern.scratch_buffer);
            gl.UnmapBuffer(COPY_READ_BUFFER);
        }
        if self.program.has(Feature::Instancing) {
            gl.VertexAttribDivisor(COLOR, 0);
        }
        if self.program.has(Feature::IndexedSetters) {
            gl.BlendFunc(SRC_ALPHA, ONE_MINUS_SRC_ALPHA);
            gl.BlendEquation(FUNC_ADD);
        }
    }

    /// It is not deleted, since vertex arrays may go on drawing from it.
    fn unmap_persistent_buffer(&mut self) {
        if let Some((buffer, _)) = self.modern.persistent.take() {
            self.gl.BindBuffer(ARRAY_BUFFER, buffer);
            self.gl.UnmapBuffer(ARRAY_BUFFER);
        }
    }

    pub(super) fn use_mapping(&self) {
        let gl = self.gl;
        if self.below(12) == 0 {
            // Mapping it twice, and unmapping it twice, are errors.
            gl.BindBuffer(COPY_READ_BUFFER, self.modern.scratch_buffer);
            if self.below(3) == 0 {
                gl.observe(gl.MapBufferRange(COPY_READ_BUFFER, 0, 16, MAP_READ_BIT).is_null());
            } else {
                gl.observe(gl.UnmapBuffer(COPY_READ_BUFFER));
            }
            return;
        }
        let (target, vertices) = (self.pick(&[ARRAY_BUFFER, COPY_WRITE_BUFFER]), self.vertices(6));
        let (start, length) = (self.pick(&[0, 10 * STRIDE as isize]), vertices.len() as isize);
        let flag = self.pick(&[
            0,
            MAP_INVALIDATE_RANGE_BIT,
            MAP_FLUSH_EXPLICIT_BIT,
            MAP_UNSYNCHRONIZED_BIT,
            MAP_READ_BIT,
        ]);
        gl.BindBuffer(target, self.pick(&self.buffers));
        if flag == MAP_UNSYNCHRONIZED_BIT {
            gl.Finish();
        }
        let mapping = gl.MapBufferRange(target, start, length, MAP_WRITE_BIT | flag);
        if flag == MAP_READ_BIT {
            assert!(!mapping.is_null(), "the program's own mapping failed");
            gl.observe(unsafe { mapping.cast::<[u8; STRIDE]>().read() });
        }
        write(mapping, &vertices);
        if flag == MAP_FLUSH_EXPLICIT_BIT {
            gl.FlushMappedBufferRange(target, 0, length);
        }
        gl.UnmapBuffer(target);
    }

    pub(super) fn use_persistent_mapping(&mut self) {
        let (gl, vertices) = (self.gl, self.vertices(VERTICES));
        match self.modern.persistent {
            None => {
                let flags = MAP_WRITE_BIT | MAP_PERSISTENT_BIT | MAP_COHERENT_BIT;
                let buffer = generate(gl.GenBuffers);
                gl.BindBuffer(ARRAY_BUFFER, buffer);
                gl.BufferStorage(ARRAY_BUFFER, VERTEX_BYTES as isize, bytes_of(&vertices), flags);
                let mapping = gl.MapBufferRange(ARRAY_BUFFER, 0, VERTEX_BYTES as isize, flags);
                self.modern.persistent = Some((buffer, mapping));
            }
            Some((buffer, _)) if self.below(3) == 0 => self.point_arrays_at(buffer),
            Some(_) if self.below(3) == 0 => self.unmap_persistent_buffer(),
            Some((_, mapping)) => {
                // Earlier draws may still be reading it.
                gl.Finish();
                write(mapping, &vertices);
            }
        }
    }

    pub(super) fn use_uniform_buffer(&self) {
        let (gl, buffer) = (self.gl, self.pick(&self.modern.uniform_buffers));
        let (binding, start) = (self.pick(&[0, 0, 1]), self.pick(&[0, BLOCK_SPACING]));
        let block = [self.level(), self.level(), 0.0, 0.0].map(f32::to_ne_bytes);
        match self.below(8) {
            0 => gl.BindBufferBase(UNIFORM_BUFFER, self.pick(&[binding, 9999]), buffer),
            1 | 2 => gl.BindBufferRange(UNIFORM_BUFFER, binding, buffer, start, BLOCK_BYTES),
            // For a program with no block, this is an error.
            3 => gl.UniformBlockBinding(self.programs[self.in_use], 0, binding),
            4 => {
                let mut range_start = 0;
                gl.GetIntegeri_v(UNIFORM_BUFFER_START, binding, &mut range_start);
                gl.observe((range_start, self.which(&self.modern.uniform_buffers, UNIFORM_BUFFER_BINDING)));
            }
            5 if self.program.has(Feature::Mappings) => {
                gl.BindBuffer(UNIFORM_BUFFER, buffer);
                write(
                    gl.MapBufferRange(UNIFORM_BUFFER, start, BLOCK_BYTES, MAP_WRITE_BIT),
                    block.as_flattened(),
                );
                gl.UnmapBuffer(UNIFORM_BUFFER);
            }
            _ => {
                let target = self.pick(&[UNIFORM_BUFFER, UNIFORM_BUFFER, COPY_WRITE_BUFFER]);
                gl.BindBuffer(target, buffer);
                gl.BufferSubData(target, start, BLOCK_BYTES, bytes_of(&block));
            }
        }
    }

    fn new_sampler(&self) -> u32 {
        let sampler = generate(self.gl.GenSamplers);
        self.gl.SamplerParameteri(sampler, TEXTURE_MIN_FILTER, NEAREST);
        sampler
    }

    pub(super) fn use_sampler(&mut self) {
        let (gl, at) = (self.gl, self.below(2));
        let sampler = self.modern.samplers[at];
        match self.below(12) {
            0..=5 => gl.BindSampler(self.pick(&[0, 0, 1, 2, 9999]), self.pick(&[sampler, sampler, 0])),
            6 | 7 => gl.SamplerParameteri(sampler, TEXTURE_MAG_FILTER, self.pick(&[LINEAR, NEAREST, 0])),
            8 | 9 => gl.SamplerParameteri(sampler, TEXTURE_WRAP_S, self.pick(&[REPEAT, CLAMP_TO_EDGE])),
            10 => gl.observe(self.which(&self.modern.samplers, SAMPLER_BINDING)),
            _ => {
                gl.DeleteSamplers(1, &sampler);
                self.modern.samplers[at] = self.new_sampler();
            }
        }
    }

    pub(super) fn use_instancing(&mut self) {
        let gl = self.gl;
        if self.below(4) == 0 {
            return gl.VertexAttribDivisor(COLOR, self.pick(&[0, 0, 0, 1, 2]));
        }
        self.prepare_draw();
        let ((first, count), instances) = (self.range(), self.pick(&[1, 1, 3, 0, -1]));
        if self.below(2) == 0 {
            gl.DrawArraysInstanced(TRIANGLES, first, count, instances);
        } else {
            gl.DrawElementsInstanced(TRIANGLES, count, UNSIGNED_SHORT, offset(first as usize * 2), instances);
        }
    }

    pub(super) fn use_indexed_setter(&self) {
        let (gl, index) = (self.gl, self.pick(&[0, 0, 0, 1, 9999]));
        let has_viewport_arrays = gl.api != GlApi::Gles;
        let capability = self.pick(if has_viewport_arrays { &[BLEND, SCISSOR_TEST] } else { &[BLEND] });
        match self.below(if has_viewport_arrays { 8 } else { 6 }) {
            0 => gl.Enablei(capability, index),
            1 => gl.Disablei(capability, index),
            2 => gl.BlendFunci(index, self.pick(&[SRC_ALPHA, ONE]), self.pick(&[ONE_MINUS_SRC_ALPHA, ONE])),
            3 => gl.BlendEquationi(index, self.pick(&[FUNC_ADD, FUNC_ADD, FUNC_SUBTRACT])),
            4 => gl.ColorMaski(index, 1, self.pick(&[0, 1, 1]), 1, 1),
            5 => gl.observe(gl.IsEnabledi(capability, index)),
            6 => gl.ViewportIndexedf(index, 0.0, self.pick(&[0.0, 5.0]), self.pick(&[64.0, 40.0]), 64.0),
            _ => gl.ScissorIndexed(index, self.pick(&[0, 9]), 0, 50, self.pick(&[64, 30])),
        }
    }

    pub(super) fn use_direct_state_access(&mut self) {
        let (gl, buffer, texture) = (self.gl, self.pick(&self.buffers), self.any_texture());
        let (vertices, at) = (self.vertices(6), self.below(2));
        let (length, array) = (vertices.len() as isize, self.vertex_arrays[at].name);
        match self.below(14) {
            0 | 1 => {
                let program = self.pick(&self.programs);
                gl.ProgramUniform4f(
                    program,
                    gl.location(program, "tint"),
                    self.level(),
                    self.level(),
                    1.0,
                    0.8,
                );
            }
            2 | 3 => gl.BindTextureUnit(self.pick(&[0, 0, 1, 9999]), texture),
            4 => gl.BindTextures(self.pick(&[0, 1]), 2, [texture, self.any_texture()].as_ptr()),
            5 => gl.TextureParameteri(texture, TEXTURE_MAG_FILTER, self.pick(&[LINEAR, NEAREST, 0])),
            6 => gl.TextureSubImage2D(
                texture,
                0,
                1,
                1,
                2,
                2,
                RGBA,
                UNSIGNED_BYTE,
                bytes_of(&[self.byte(); 16]),
            ),
            7 => gl.NamedBufferSubData(buffer, self.pick(&[0, 160, 9999]), length, bytes_of(&vertices)),
            8 => gl.CopyNamedBufferSubData(self.pick(&self.buffers), buffer, 160, 0, length),
            9 => {
                write(gl.MapNamedBufferRange(buffer, 0, length, MAP_WRITE_BIT), &vertices);
                gl.UnmapNamedBuffer(buffer);
            }
            10 => gl.VertexArrayVertexBuffer(array, 0, buffer, 0, STRIDE as i32),
            11 => gl.VertexArrayElementBuffer(array, self.pick(&self.index_buffers)),
            12 => {
                gl.EnableVertexArrayAttrib(array, COLOR);
                self.vertex_arrays[at].has_color_array = true;
            }
            _ => {
                gl.DisableVertexArrayAttrib(array, COLOR);
                self.vertex_arrays[at].has_color_array = false;
            }
        }
    }
}
