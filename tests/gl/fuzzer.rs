//! Makes random programs.

use fastrand::Rng;
use glow::*;
use glowscope::GlApi::{Core, Gles};

use crate::raw::{bytes_of, generate, offset};
use crate::session::*;
use crate::shaders::{self, Language};

const VERTICES: usize = 48;
const STRIDE: usize = 16;
const INDICES: usize = 64;
/// No driver gives out this name, and an object of this name is never made.
const NO_OBJECT: u32 = 0x00DE_AD00;

/// A program that makes random calls, but none with an undefined result. It never looks at a name's value.
struct Fuzzer<'a> {
    gl: &'a Session,
    other: Option<Session>,
    shares: bool,
    random: Rng,
    languages: &'a [Language],
    has_vertex_arrays: bool,
    programs: Vec<u32>,
    program: usize,
    textures: Vec<u32>,
    /// A framebuffer, and a texture that only it draws into.
    target: (u32, u32),
    buffers: Vec<u32>,
    index_buffers: Vec<u32>,
    vertex_arrays: Vec<u32>,
    vertex_array: usize,
    client_vertices: Vec<u8>,
}

impl<'a> Fuzzer<'a> {
    fn new(gl: &'a Session, seed: u64, languages: &'a [Language]) -> Self {
        let has_vertex_arrays = languages.len() > 1 || gl.api == Core;
        let target_texture = gl.texture(2);
        let mut fuzzer = Self {
            gl,
            other: None,
            shares: true,
            random: Rng::with_seed(seed),
            languages,
            has_vertex_arrays,
            programs: Vec::new(),
            program: 0,
            textures: (0..10).map(|seed| gl.texture(seed)).collect(),
            target: (gl.framebuffer(target_texture), target_texture),
            buffers: Vec::new(),
            index_buffers: Vec::new(),
            vertex_arrays: (0..if has_vertex_arrays { 2 } else { 0 })
                .map(|_| generate(gl.GenVertexArrays))
                .chain((gl.api != Core).then_some(0))
                .collect(),
            vertex_array: 0,
            client_vertices: Vec::new(),
        };
        gl.BindFramebuffer(FRAMEBUFFER, 0);
        gl.Clear(COLOR_BUFFER_BIT | DEPTH_BUFFER_BIT | STENCIL_BUFFER_BIT);
        gl.Enable(BLEND);
        gl.BlendFunc(SRC_ALPHA, ONE_MINUS_SRC_ALPHA);
        fuzzer.client_vertices = fuzzer.vertices(VERTICES);
        for _ in 0..3 {
            let (program, vertices, indices) =
                (fuzzer.new_program(), fuzzer.vertices(VERTICES), fuzzer.indices());
            fuzzer.programs.push(program);
            fuzzer.buffers.push(gl.buffer(ARRAY_BUFFER, &vertices));
            fuzzer.index_buffers.push(gl.buffer(ARRAY_BUFFER, &indices));
        }
        for at in 0..fuzzer.vertex_arrays.len() {
            fuzzer.bind_vertex_array(at);
            fuzzer.point_arrays();
        }
        gl.UseProgram(fuzzer.programs[0]);
        fuzzer
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// One of a few values, so that repeats are common.
    fn level(&mut self) -> f32 {
        self.pick(&[0.0, -0.0, 0.25, 0.37, 0.5, 0.81, 1.0])
    }

    fn vertices(&mut self, count: usize) -> Vec<u8> {
        let mut vertex = || {
            [
                self.random.f32() - 0.5,
                self.random.f32() - 0.5,
                self.random.f32() * 0.9,
                f32::from_bits(self.random.u32(..) | 0x8000_0000),
            ]
        };
        (0..count).flat_map(|_| vertex()).flat_map(f32::to_ne_bytes).collect()
    }

    /// Valid when read as bytes too.
    fn indices(&mut self) -> Vec<u16> {
        (0..INDICES).map(|_| self.random.u16(..VERTICES as u16)).collect()
    }

    fn new_program(&mut self) -> u32 {
        let language = self.pick(self.languages);
        let [vertex, fragment] = shaders::generate(&mut self.random, language);
        let (program, shaders) = self.gl.link([&vertex, &fragment]);
        shaders.into_iter().for_each(|shader| self.gl.DeleteShader(shader));
        self.gl.UseProgram(program);
        self.set_transform(program);
        self.gl.Uniform4f(self.gl.location(program, "tint"), 1.0, 0.9, 0.8, 0.7);
        self.gl.Uniform1i(self.gl.location(program, "mask"), 1);
        program
    }

    fn set_transform(&mut self, program: u32) {
        let (sin, cos) = (self.level() * 3.0).sin_cos();
        let matrix = [
            cos,
            sin,
            0.0,
            0.0,
            -sin,
            cos,
            0.0,
            self.level() * 0.3,
            0.0,
            0.0,
            1.0,
            0.0,
            self.level() - 0.5,
            self.level(),
            0.0,
            1.0,
        ];
        self.gl.UniformMatrix4fv(
            self.gl.location(program, "transform"),
            1,
            (self.random.u8(..20) == 0).into(),
            matrix.as_ptr(),
        );
    }

    fn bind_vertex_array(&mut self, at: usize) {
        self.vertex_array = at;
        if self.has_vertex_arrays {
            self.gl.BindVertexArray(self.vertex_arrays[at]);
        }
    }

    fn point_arrays(&mut self) {
        let gl = self.gl;
        let from_client = self.vertex_arrays[self.vertex_array] == 0 && self.random.bool();
        let (buffer, indices) =
            (self.buffers[self.random.usize(..3)], self.index_buffers[self.random.usize(..3)]);
        let start = if from_client { self.client_vertices.as_ptr() as usize } else { 0 };
        gl.BindBuffer(ARRAY_BUFFER, if from_client { 0 } else { buffer });
        gl.BindBuffer(ELEMENT_ARRAY_BUFFER, indices);
        gl.VertexAttribPointer(0, self.pick(&[2, 2, 2, 3]), FLOAT, 0, STRIDE as i32, offset(start));
        gl.VertexAttribPointer(1, 4, UNSIGNED_BYTE, 1, STRIDE as i32, offset(start + 12));
        (0..2).for_each(|location| gl.EnableVertexAttribArray(location));
    }

    fn draw(&mut self, mode: u32) {
        let (first, count) = (self.random.i32(..).rem_euclid(30), self.pick(&[3, 4, 6, 6, 7, 18]));
        match self.random.u8(..40) {
            0 => self.gl.DrawArrays(mode, first, self.pick(&[0, 1, -1])),
            1..=19 => self.gl.DrawArrays(mode, first, count),
            _ => self.gl.DrawElements(
                mode,
                count,
                self.pick(&[UNSIGNED_SHORT, UNSIGNED_BYTE]),
                offset(first as usize * 2),
            ),
        }
    }

    fn set_uniform(&mut self) {
        let (gl, program) = (self.gl, self.programs[self.program]);
        let location = |name| gl.location(program, name);
        match self.random.u8(..32) {
            0..=9 => gl.Uniform2f(location("place"), self.level() - 0.5, self.level() - 0.5),
            10..=16 => gl.Uniform4f(location("tint"), self.level(), self.level(), 1.0, 0.8),
            17..=22 => self.set_transform(program),
            23..=25 => gl.Uniform1f(location("gain"), self.level()),
            26 | 27 => gl.Uniform1i(location("mode"), self.random.i32(0..2)),
            28 => gl.Uniform1f(location(self.pick(&["weights", "weights[1]", "weights[2]"])), self.level()),
            29 => gl.Uniform1fv(
                location(self.pick(&["weights", "weights[1]", "gain"])),
                self.random.i32(-1..5),
                [self.level(); 5].as_ptr(),
            ),
            30 => gl.Uniform1i(location(self.pick(&["image", "mask"])), self.pick(&[0, 0, 1, 2, 9999])),
            _ => gl.Uniform1i(location(self.pick(&["gain", "tint", "nothing"])), 0),
        }
    }

    fn bind_texture(&mut self) {
        let choices = self.pick(&[2, 4, 10]);
        self.gl.BindTexture(TEXTURE_2D, self.textures[self.random.usize(..choices)]);
    }

    /// A draw may leave the value undefined while the array is enabled, so it is set anew.
    fn use_constant_color(&mut self) {
        self.gl.VertexAttrib4f(1, self.pick(&[1.0, 1.0, 1.0, 0.5]), 1.0, 0.5, 1.0);
        self.gl.DisableVertexAttribArray(self.pick(&[1, 1, 1, 1, 2, 9999]));
    }

    fn set_state(&mut self) {
        let gl = self.gl;
        let capability = self.pick(&[BLEND, BLEND, DEPTH_TEST, SCISSOR_TEST, CULL_FACE, DITHER, 0xDEAD]);
        match self.random.u8(..14) {
            0 => gl.Enable(capability),
            1 | 2 => gl.Disable(capability),
            3 => gl.BlendFunc(self.pick(&[SRC_ALPHA, ONE, 0xDEAD]), self.pick(&[ONE_MINUS_SRC_ALPHA, ONE])),
            4 => gl.BlendEquation(self.pick(&[FUNC_ADD, FUNC_ADD, FUNC_SUBTRACT, 0])),
            5 => gl.Viewport(0, self.pick(&[0, 5]), self.pick(&[64, 64, 40, -1]), 64),
            6 => gl.Scissor(self.pick(&[0, 9]), 0, 50, self.pick(&[64, 30, -1])),
            7 => gl.ColorMask(1, self.pick(&[0, 1, 1, 7]), 1, 1),
            8 => gl.DepthFunc(self.pick(&[LESS, LEQUAL, ALWAYS, 0])),
            9 => gl.ActiveTexture(self.pick(&[TEXTURE0, TEXTURE0, TEXTURE0, TEXTURE1, TEXTURE2, 3])),
            10 => self.use_constant_color(),
            11 => gl.VertexAttrib4f(1, self.level(), 1.0, 0.5, 1.0),
            12 => gl.TexParameteri(TEXTURE_2D, TEXTURE_MAG_FILTER, self.pick(&[LINEAR, NEAREST, 0])),
            _ => gl.StencilFunc(self.pick(&[ALWAYS, 0]), 0, 1),
        }
    }

    fn rewrite_vertices(&mut self, gl: &Session) {
        let (count, buffer) = (self.pick(&[4, VERTICES]), self.buffers[self.random.usize(..3)]);
        let vertices = self.vertices(count);
        gl.BindBuffer(ARRAY_BUFFER, buffer);
        match self.random.u8(..8) {
            0..=2 if count == VERTICES => gl.BufferData(
                ARRAY_BUFFER,
                vertices.len() as isize,
                bytes_of(&vertices),
                self.pick(&[STREAM_DRAW, 0]),
            ),
            3 => self.client_vertices[..vertices.len()].copy_from_slice(&vertices),
            4 => {
                let indices = self.indices();
                gl.BindBuffer(ARRAY_BUFFER, self.index_buffers[self.random.usize(..3)]);
                gl.BufferSubData(ARRAY_BUFFER, 0, size_of_val(&indices[..]) as isize, bytes_of(&indices));
            }
            _ => gl.BufferSubData(
                ARRAY_BUFFER,
                self.pick(&[0, 0, 160, 9999]),
                vertices.len() as isize,
                bytes_of(&vertices),
            ),
        }
    }

    /// Draws in a row, with the same kinds of call between each two, as a renderer makes them.
    fn burst(&mut self) {
        let habits = self.random.u8(..) & self.random.u8(..);
        let modes: &[u32] = self.pick(&[
            &[TRIANGLES][..],
            &[TRIANGLES],
            &[TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN],
            &[LINES],
            &[POINTS, LINE_LOOP, 0xDEAD],
        ]);
        for _ in 0..self.random.u8(2..24) {
            let has = |bit: u8| habits & 1 << bit != 0;
            (0..self.random.u8(..3)).filter(|_| !has(0)).for_each(|_| self.set_uniform());
            (has(1) || has(2)).then(|| self.bind_texture());
            has(3).then(|| self.rewrite_vertices(self.gl));
            has(4).then(|| self.step_vertex_array());
            (has(1) && has(5)).then(|| self.use_constant_color());
            let mode = self.pick(modes);
            self.draw(mode);
            has(5).then(|| {
                self.gl.observe((
                    self.gl.GetError(),
                    self.gl.integers(VIEWPORT),
                    self.gl.integer(ACTIVE_TEXTURE),
                ))
            });
            if has(6) {
                self.gl.UseProgram(self.programs[self.random.usize(..3)]);
                self.gl.BindBuffer(ARRAY_BUFFER, 0);
                self.gl.UseProgram(self.programs[self.program]);
            }
            (has(7) && self.random.bool()).then(|| self.set_state());
        }
    }

    fn step_vertex_array(&mut self) {
        let at = self.random.usize(..self.vertex_arrays.len());
        self.bind_vertex_array(at);
        self.random.bool().then(|| self.point_arrays());
    }

    fn replace_object(&mut self) {
        let (gl, at) = (self.gl, self.random.usize(..3));
        match self.random.u8(..5) {
            0 => {
                gl.DeleteTextures(1, &self.textures[at]);
                self.textures[at] = gl.texture(self.random.u64(..));
            }
            1 => {
                // Other vertex arrays go on drawing from the deleted buffer.
                let vertices = self.vertices(VERTICES);
                gl.DeleteBuffers(1, &self.buffers[at]);
                self.buffers[at] = gl.buffer(ARRAY_BUFFER, &vertices);
                self.point_arrays();
            }
            2 => {
                gl.DeleteProgram(self.programs[at]);
                self.draw(TRIANGLES);
                (self.programs[at], self.program) = (self.new_program(), at);
            }
            3 => gl.LinkProgram(self.programs[at]),
            _ if self.has_vertex_arrays => {
                gl.DeleteVertexArrays(1, &self.vertex_arrays[0]);
                self.vertex_arrays[0] = generate(gl.GenVertexArrays);
                self.bind_vertex_array(0);
                self.point_arrays();
            }
            _ => gl.UseProgram(NO_OBJECT),
        }
    }

    fn edit_from_another_context(&mut self) {
        // Mesa misses another context's uniforms for the program that it drew with last, even once that is put in use again.
        self.gl.UseProgram(self.programs[0]);
        self.gl.DrawArrays(TRIANGLES, 0, 3);
        self.gl.Finish();
        let other = self.other.take().unwrap_or_else(|| self.gl.share());
        self.gl.switch_to(&other);
        match self.random.u8(..4) {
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
        other.switch_to(self.gl);
        self.other = Some(other);
        // GL shows another context's edits only once the objects are bound again.
        self.gl.UseProgram(self.programs[self.program]);
        for unit in [TEXTURE2, TEXTURE1, TEXTURE0] {
            self.gl.ActiveTexture(unit);
            self.bind_texture();
        }
        for at in 0..self.vertex_arrays.len() {
            self.bind_vertex_array(at);
            self.point_arrays();
        }
    }

    fn observe(&mut self) {
        let gl = self.gl;
        let which = |names: &[u32], binding| names.iter().position(|&name| name == gl.integer(binding));
        match self.random.u8(..6) {
            0 => gl.observe(gl.GetError()),
            1 => gl.observe_pixels(),
            2 => gl.observe(
                [BLEND, DEPTH_TEST, SCISSOR_BOX, VIEWPORT, BLEND_SRC_RGB, ACTIVE_TEXTURE, COLOR_WRITEMASK]
                    .map(|name| gl.integers(name)),
            ),
            3 => gl.observe([
                which(&self.programs, CURRENT_PROGRAM),
                which(&self.textures, TEXTURE_BINDING_2D),
                which(&self.buffers, ARRAY_BUFFER_BINDING),
            ]),
            4 => {
                let program = self.programs[self.random.usize(..3)];
                let locations = ["tint", "place", "transform", "gain", "weights[1]"]
                    .map(|name| gl.location(program, name));
                gl.observe(
                    locations.map(|location| (location >= 0).then(|| gl.uniform_bits(program, location))),
                );
            }
            _ => {
                let (mut attribute, mut filter) = ([0; 3], 0);
                let location = self.random.u32(..3);
                for (name, value) in
                    [VERTEX_ATTRIB_ARRAY_ENABLED, VERTEX_ATTRIB_ARRAY_SIZE, VERTEX_ATTRIB_ARRAY_STRIDE]
                        .into_iter()
                        .zip(&mut attribute)
                {
                    gl.GetVertexAttribiv(location, name, value);
                }
                gl.GetTexParameteriv(TEXTURE_2D, TEXTURE_MAG_FILTER, &mut filter);
                gl.observe((attribute, filter, gl.CheckFramebufferStatus(FRAMEBUFFER)));
            }
        }
    }

    fn step(&mut self) {
        let gl = self.gl;
        match self.random.u8(..64) {
            0..=17 => self.burst(),
            18..=29 => self.set_state(),
            30..=33 => self.set_uniform(),
            34..=37 => self.bind_texture(),
            38..=41 => {
                self.program = self.random.usize(..3);
                gl.UseProgram(self.programs[self.program]);
            }
            42..=44 => self.step_vertex_array(),
            45 | 46 => self.rewrite_vertices(gl),
            47 | 48 => self.replace_object(),
            49 => gl.BindFramebuffer(FRAMEBUFFER, self.pick(&[0, 0, self.target.0])),
            50 => gl.Clear(self.pick(&[COLOR_BUFFER_BIT, DEPTH_BUFFER_BIT, 0xDEAD])),
            51 => gl.BindTexture(self.pick(&[TEXTURE_CUBE_MAP, 0xDEAD]), self.target.1),
            52 => gl.TexSubImage2D(
                TEXTURE_2D,
                0,
                1,
                1,
                2,
                2,
                RGBA,
                UNSIGNED_BYTE,
                bytes_of(&[self.random.u8(..); 16]),
            ),
            53 if self.shares && self.random.u8(..3) == 0 => self.edit_from_another_context(),
            54..=56 => {
                gl.observe_pixels();
                gl.end_frame();
                gl.set_optimize(
                    self.pick(&[MODES[4], MODES[4], MODES[4], MODES[3], MODES[2], MODES[1], MODES[0]]),
                );
            }
            _ => self.observe(),
        }
    }
}

/// A random program that also edits its objects from a second context.
pub fn sharing_program(gl: &Session, seed: u64, languages: &[Language]) {
    let mut fuzzer = Fuzzer::new(gl, seed, languages);
    (0..250).for_each(|_| fuzzer.step());
}

/// A random program for one context. It ends by drawing, so that its last frame shows the state that it has reached.
pub fn single_context_program(gl: &Session, seed: u64) {
    let languages: &[Language] = match gl.api {
        Gles if std::env::var(TRUE_GLES2.0).is_ok() => &[Language::Es100],
        Gles => &[Language::Es100, Language::Es300],
        _ => &[Language::Glsl330],
    };
    let mut fuzzer = Fuzzer { shares: false, ..Fuzzer::new(gl, seed, languages) };
    (0..150).for_each(|_| fuzzer.step());
    gl.BindFramebuffer(FRAMEBUFFER, 0);
    (0..4).for_each(|_| fuzzer.burst());
}
