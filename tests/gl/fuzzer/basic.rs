//! The steps that GLES 2 has.

use glow::*;

use super::runner::{COLOR, INDICES, Runner, VERTICES};
use crate::raw::{bytes_of, generate, offset};
use crate::session::{MODES, Session};

/// No driver gives out this name, and an object of this name is never made.
const NO_OBJECT: u32 = 0x00DE_AD00;

const PLAIN_SHADERS: [&str; 2] = [
    "#version 100\nattribute vec2 position; void main() { gl_Position = vec4(position, 0.0, 1.0); }",
    "#version 100\nuniform highp vec4 tint; void main() { gl_FragColor = tint; }",
];

impl Runner<'_> {
    /// A first vertex or index, and a count, that stay inside the arrays.
    pub(super) fn range(&self) -> (i32, i32) {
        (self.below(30) as i32, self.pick(&[3, 4, 6, 6, 7, 18]))
    }

    pub(super) fn draw(&mut self, mode: u32) {
        self.prepare_draw();
        let (gl, (first, count)) = (self.gl, self.range());
        match self.below(40) {
            0 => gl.DrawArrays(mode, first, self.pick(&[0, 1, -1])),
            1..=19 => gl.DrawArrays(mode, first, count),
            _ => gl.DrawElements(
                mode,
                count,
                self.pick(&[UNSIGNED_SHORT, UNSIGNED_BYTE]),
                offset(first as usize * 2),
            ),
        }
    }

    pub(super) fn draw_rectangle(&mut self, mode: u32) {
        self.prepare_draw();
        self.gl.DrawArrays(mode, 0, if mode == TRIANGLES { 6 } else { 4 });
    }

    pub(super) fn set_uniform(&self) {
        let gl = self.gl;
        let location = |names: &[&str]| gl.location(self.programs[self.in_use], self.pick(names));
        match self.below(32) {
            0..=9 => gl.Uniform2f(location(&["place"]), self.level() - 0.5, self.level() - 0.5),
            10..=16 => gl.Uniform4f(location(&["tint"]), self.level(), self.level(), 1.0, 0.8),
            17..=22 => {
                let transpose = u8::from(self.below(20) == 0);
                gl.UniformMatrix4fv(location(&["transform"]), 1, transpose, self.matrix().as_ptr());
            }
            23..=25 => gl.Uniform1f(location(&["gain"]), self.level()),
            26 | 27 => gl.Uniform1i(location(&["mode"]), self.pick(&[0, 1])),
            28 => gl.Uniform1f(location(&["weights", "weights[1]", "weights[2]"]), self.level()),
            29 => {
                let count = self.below(6) as i32 - 1;
                gl.Uniform1fv(
                    location(&["weights", "weights[1]", "gain"]),
                    count,
                    [self.level(); 5].as_ptr(),
                );
            }
            30 => gl.Uniform1i(location(&["image", "mask"]), self.pick(&[0, 0, 1, 2, 9999])),
            _ => gl.Uniform1i(location(&["gain", "tint", "nothing"]), 0),
        }
    }

    /// Mostly one of a few, so that a batch can have them all.
    pub(super) fn any_texture(&self) -> u32 {
        self.pick(&self.textures[..self.pick(&[2, 4, 10])])
    }

    pub(super) fn bind_texture(&self) {
        self.gl.BindTexture(TEXTURE_2D, self.any_texture());
    }

    pub(super) fn use_program(&mut self) {
        self.in_use = self.below(3);
        self.gl.UseProgram(self.programs[self.in_use]);
    }

    pub(super) fn leave_program_and_return(&self) {
        self.gl.UseProgram(self.pick(&self.programs));
        self.gl.BindBuffer(ARRAY_BUFFER, 0);
        self.gl.UseProgram(self.programs[self.in_use]);
    }

    pub(super) fn use_constant_color(&mut self) {
        if self.below(2) == 0 {
            self.set_constant_color();
        }
        let location = self.pick(&[COLOR, COLOR, COLOR, COLOR, 2, 9999]);
        self.gl.DisableVertexAttribArray(location);
        if location == COLOR {
            self.vertex_arrays[self.bound_array].has_color_array = false;
        }
    }

    pub(super) fn set_state(&mut self) {
        match self.below(14) {
            0 => self.use_constant_color(),
            1 => self.set_constant_color(),
            _ => self.set_server_state(),
        }
    }

    /// State that a display list can hold.
    pub(super) fn set_server_state(&self) {
        let gl = self.gl;
        let capability = self.pick(&[BLEND, BLEND, DEPTH_TEST, SCISSOR_TEST, CULL_FACE, DITHER, 0xDEAD]);
        match self.below(12) {
            0 => gl.Enable(capability),
            1 | 2 => gl.Disable(capability),
            3 => gl.BlendFunc(self.pick(&[SRC_ALPHA, ONE, 0xDEAD]), self.pick(&[ONE_MINUS_SRC_ALPHA, ONE])),
            4 => gl.BlendEquation(self.pick(&[FUNC_ADD, FUNC_ADD, FUNC_SUBTRACT, 0])),
            5 => gl.Viewport(0, self.pick(&[0, 5]), self.pick(&[64, 64, 40, -1]), 64),
            6 => gl.Scissor(self.pick(&[0, 9]), 0, 50, self.pick(&[64, 30, -1])),
            7 => gl.ColorMask(1, self.pick(&[0, 1, 1, 7]), 1, 1),
            8 => gl.DepthFunc(self.pick(&[LESS, LEQUAL, ALWAYS, 0])),
            9 => gl.ActiveTexture(self.pick(&[TEXTURE0, TEXTURE0, TEXTURE0, TEXTURE1, TEXTURE2, 3])),
            10 => gl.TexParameteri(TEXTURE_2D, TEXTURE_MAG_FILTER, self.pick(&[LINEAR, NEAREST, 0])),
            _ => gl.StencilFunc(self.pick(&[ALWAYS, 0]), 0, 1),
        }
    }

    pub(super) fn rewrite_vertices(&mut self, gl: &Session) {
        let count = self.pick(&[4, VERTICES]);
        let (vertices, indices) = (self.vertices(count), self.indices());
        let (length, bytes) = (vertices.len() as isize, bytes_of(&vertices));
        let rewrites_indices = self.below(8) == 0;
        gl.BindBuffer(
            ARRAY_BUFFER,
            self.pick(if rewrites_indices { &self.index_buffers } else { &self.buffers }),
        );
        match self.below(7) {
            _ if rewrites_indices => {
                gl.BufferSubData(ARRAY_BUFFER, 0, INDICES as isize * 2, bytes_of(&indices))
            }
            0..=2 if count == VERTICES => {
                gl.BufferData(ARRAY_BUFFER, length, bytes, self.pick(&[STREAM_DRAW, 0]))
            }
            3 => self.client_vertices[..vertices.len()].copy_from_slice(&vertices),
            _ => gl.BufferSubData(ARRAY_BUFFER, self.pick(&[0, 0, 160, 9999]), length, bytes),
        }
    }

    pub(super) fn switch_vertex_array(&mut self) {
        self.bind_vertex_array(self.below(self.vertex_arrays.len()));
        if self.below(2) == 0 {
            self.point_arrays();
        }
    }

    pub(super) fn use_client_arrays(&mut self) {
        self.bind_default_vertex_array();
        match self.below(3) {
            0 => self.point_arrays_at(0),
            1 => {
                let vertices = self.vertices(VERTICES);
                self.client_vertices.copy_from_slice(&vertices);
            }
            _ => {
                // The indices are freed at once, so a draw that is held must have copied them.
                let (gl, (_, count)) = (self.gl, self.range());
                self.prepare_draw();
                gl.BindBuffer(ELEMENT_ARRAY_BUFFER, 0);
                gl.DrawElements(TRIANGLES, count, UNSIGNED_SHORT, bytes_of(&self.indices()));
                gl.BindBuffer(ELEMENT_ARRAY_BUFFER, self.pick(&self.index_buffers));
            }
        }
    }

    pub(super) fn draw_plain_strips(&mut self) {
        let gl = self.gl;
        let program = *self.plain_program.get_or_insert_with(|| gl.link(PLAIN_SHADERS).0);
        gl.UseProgram(program);
        gl.Disable(BLEND);
        gl.Uniform4f(gl.location(program, "tint"), self.level(), self.level(), 0.75, 1.0);
        for _ in 0..2 {
            self.draw_rectangle(TRIANGLE_STRIP);
        }
        if self.below(2) == 0 {
            gl.observe_pixels();
        }
        gl.Enable(BLEND);
        gl.UseProgram(self.programs[self.in_use]);
    }

    /// With no buffer, the tests always pass.
    pub(super) fn use_missing_depth_buffer(&self) {
        match self.below(3) {
            0 => self.gl.Enable(self.pick(&[DEPTH_TEST, STENCIL_TEST])),
            1 => self.gl.Disable(self.pick(&[DEPTH_TEST, STENCIL_TEST, BLEND])),
            _ => self.gl.Clear(DEPTH_BUFFER_BIT | STENCIL_BUFFER_BIT),
        }
    }

    pub(super) fn replace_object(&mut self) {
        let (gl, at) = (self.gl, self.below(3));
        match self.below(5) {
            0 => {
                self.forget_saved_texture_names();
                gl.DeleteTextures(1, &self.textures[at]);
                self.textures[at] = gl.texture(self.byte().into());
            }
            1 => {
                // Other vertex arrays go on drawing from the deleted buffer.
                gl.DeleteBuffers(1, &self.buffers[at]);
                self.buffers[at] = gl.buffer(ARRAY_BUFFER, &self.vertices(VERTICES));
                self.point_arrays();
            }
            2 => {
                gl.DeleteProgram(self.programs[at]);
                self.draw(TRIANGLES);
                self.programs[at] = self.new_program();
                self.in_use = at;
            }
            3 => gl.LinkProgram(self.programs[at]),
            _ if self.program.dialect.has_vertex_arrays => {
                gl.DeleteVertexArrays(1, &self.vertex_arrays[0].name);
                self.vertex_arrays[0].name = generate(gl.GenVertexArrays);
                self.bind_vertex_array(0);
                self.point_arrays();
            }
            _ => gl.UseProgram(NO_OBJECT),
        }
    }

    /// Changes what is drawn into, or an image.
    pub(super) fn edit_target(&self) {
        let gl = self.gl;
        match self.below(4) {
            0 => gl.BindFramebuffer(FRAMEBUFFER, self.pick(&[0, 0, self.framebuffer])),
            1 => gl.Clear(self.pick(&[COLOR_BUFFER_BIT, DEPTH_BUFFER_BIT, 0xDEAD])),
            2 => gl.BindTexture(self.pick(&[TEXTURE_CUBE_MAP, 0xDEAD]), self.target_texture),
            _ => {
                gl.TexSubImage2D(TEXTURE_2D, 0, 1, 1, 2, 2, RGBA, UNSIGNED_BYTE, bytes_of(&[self.byte(); 16]))
            }
        }
    }

    pub(super) fn edit_from_another_context(&mut self) {
        let gl = self.gl;
        // Mesa misses another context's uniforms for the program that it drew with last, even once that is put in use again.
        gl.UseProgram(self.programs[0]);
        self.prepare_draw();
        gl.DrawArrays(TRIANGLES, 0, 3);
        gl.Finish();
        let other = self.other.take().unwrap_or_else(|| gl.share());
        gl.switch_to(&other);
        match self.below(4) {
            0 => {
                other.UseProgram(self.programs[2]);
                other.Uniform4f(other.location(self.programs[2], "tint"), self.level(), 0.3, 0.3, 1.0);
                other.UseProgram(0);
            }
            1 => {
                other.BindTexture(TEXTURE_2D, self.textures[0]);
                other.TexParameteri(TEXTURE_2D, TEXTURE_MAG_FILTER, self.pick(&[LINEAR, NEAREST]));
            }
            _ => self.rewrite_vertices(&other),
        }
        other.Finish();
        other.switch_to(gl);
        self.other = Some(other);
        // GL shows another context's edits only once the objects are bound again.
        gl.UseProgram(self.programs[self.in_use]);
        for unit in [TEXTURE2, TEXTURE1, TEXTURE0] {
            gl.ActiveTexture(unit);
            self.bind_texture();
        }
        for at in 0..self.vertex_arrays.len() {
            self.bind_vertex_array(at);
            self.point_arrays();
        }
    }

    pub(super) fn start_afresh(&mut self) {
        let (gl, at) = (self.gl, self.below(3));
        self.undo_modern_modes();
        gl.UseProgram(self.programs[self.in_use]);
        gl.DeleteBuffers(2, [self.buffers[at], self.index_buffers[at]].as_ptr());
        self.index_buffers[at] = gl.buffer(ELEMENT_ARRAY_BUFFER, &self.indices());
        self.buffers[at] = gl.buffer(ARRAY_BUFFER, &self.vertices(VERTICES));
        self.point_arrays_at(self.buffers[at]);
    }

    pub(super) fn end_frame(&self) {
        self.gl.observe_pixels();
        self.gl.end_frame();
        self.gl.set_optimize(MODES[self.pick(&[4, 4, 4, 3, 2, 1, 0])]);
    }

    pub(super) fn check_error_and_state(&self) {
        let gl = self.gl;
        gl.observe((gl.GetError(), gl.integers(VIEWPORT), gl.integer(ACTIVE_TEXTURE)));
    }

    /// Which of `names` is bound.
    pub(super) fn which(&self, names: &[u32], binding: u32) -> Option<usize> {
        let bound = self.gl.integer(binding);
        names.iter().position(|&name| name == bound)
    }

    pub(super) fn observe(&self) {
        let gl = self.gl;
        match self.below(6) {
            0 => gl.observe(gl.GetError()),
            1 => gl.observe_pixels(),
            2 => {
                let names = [
                    BLEND,
                    DEPTH_TEST,
                    SCISSOR_BOX,
                    VIEWPORT,
                    BLEND_SRC_RGB,
                    ACTIVE_TEXTURE,
                    COLOR_WRITEMASK,
                ];
                gl.observe(names.map(|name| gl.integers(name)));
            }
            3 => gl.observe([
                self.which(&self.programs, CURRENT_PROGRAM),
                self.which(&self.textures, TEXTURE_BINDING_2D),
                self.which(&self.buffers, ARRAY_BUFFER_BINDING),
            ]),
            4 => {
                let program = self.pick(&self.programs);
                for name in ["tint", "place", "transform", "gain", "weights[1]"] {
                    let location = gl.location(program, name);
                    if location >= 0 {
                        gl.observe(gl.uniform_bits(program, location));
                    }
                }
            }
            _ => {
                let (location, mut value) = (self.pick(&[0, 1, 2]), 0);
                for name in
                    [VERTEX_ATTRIB_ARRAY_ENABLED, VERTEX_ATTRIB_ARRAY_SIZE, VERTEX_ATTRIB_ARRAY_STRIDE]
                {
                    gl.GetVertexAttribiv(location, name, &mut value);
                    gl.observe(value);
                }
                gl.GetTexParameteriv(TEXTURE_2D, TEXTURE_MAG_FILTER, &mut value);
                gl.observe((value, gl.CheckFramebufferStatus(FRAMEBUFFER)));
            }
        }
    }
}
