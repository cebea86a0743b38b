//! A random program's objects, and what it must remember to avoid undefined results.

use std::cell::RefCell;

use fastrand::Rng;
use glow::*;
use glowscope::GlApi;

use super::{Action, Feature, Program, Step};
use crate::raw::{generate, offset};
use crate::session::Session;
use crate::shaders::{self, Extras};

pub const VERTICES: usize = 48;
pub const STRIDE: usize = 16;
pub const COLOR_OFFSET: usize = 12;
pub const VERTEX_BYTES: usize = VERTICES * STRIDE;
pub const INDICES: usize = 64;
/// The attribute's location.
pub const COLOR: u32 = 1;

pub struct VertexArray {
    pub name: u32,
    pub has_color_array: bool,
}

/// Makes a program's calls. It never looks at a name's value, and never at what the proxy does.
pub struct Runner<'a> {
    pub(super) gl: &'a Session,
    pub(super) program: &'a Program,
    /// In a cell, so that a call's arguments can be drawn while the objects are borrowed.
    random: RefCell<Rng>,
    pub(super) other: Option<Session>,
    pub(super) programs: Vec<u32>,
    /// The position of the program that was put in use last.
    pub(super) in_use: usize,
    /// Made when it is first needed.
    pub(super) plain_program: Option<u32>,
    pub(super) textures: Vec<u32>,
    pub(super) framebuffer: u32,
    /// Only the framebuffer draws into it, and nothing samples it.
    pub(super) target_texture: u32,
    pub(super) buffers: Vec<u32>,
    pub(super) index_buffers: Vec<u32>,
    /// The default one, if the context has it, comes last.
    pub(super) vertex_arrays: Vec<VertexArray>,
    pub(super) bound_array: usize,
    pub(super) client_vertices: Vec<u8>,
    /// Before OpenGL 4.2 and ES 3.0, a draw that reads the colour from an array leaves its constant undefined.
    pub(super) constant_color_is_defined: bool,
    pub(super) modern: super::modern::Objects,
    pub(super) legacy: super::fixed_function::Objects,
}

impl<'a> Runner<'a> {
    pub fn set_up(gl: &'a Session, program: &'a Program) -> Self {
        let target_texture = gl.texture(2);
        let mut runner = Self {
            gl,
            program,
            random: Rng::with_seed(program.seed).into(),
            other: None,
            programs: Vec::new(),
            in_use: 0,
            plain_program: None,
            textures: (0..10).map(|seed| gl.texture(seed)).collect(),
            framebuffer: gl.framebuffer(target_texture),
            target_texture,
            buffers: Vec::new(),
            index_buffers: Vec::new(),
            vertex_arrays: Vec::new(),
            bound_array: 0,
            client_vertices: Vec::new(),
            constant_color_is_defined: true,
            modern: Default::default(),
            legacy: Default::default(),
        };
        gl.BindFramebuffer(FRAMEBUFFER, 0);
        gl.Clear(COLOR_BUFFER_BIT | DEPTH_BUFFER_BIT | STENCIL_BUFFER_BIT);
        if runner.below(4) != 0 {
            gl.Enable(BLEND);
        }
        gl.BlendFunc(SRC_ALPHA, ONE_MINUS_SRC_ALPHA);
        runner.client_vertices = runner.vertices(VERTICES);
        for _ in 0..3 {
            let (program, vertices, indices) =
                (runner.new_program(), runner.vertices(VERTICES), runner.indices());
            runner.programs.push(program);
            runner.buffers.push(gl.buffer(ARRAY_BUFFER, &vertices));
            runner.index_buffers.push(gl.buffer(ARRAY_BUFFER, &indices));
        }
        let mut names = Vec::new();
        if program.dialect.has_vertex_arrays {
            names.extend([generate(gl.GenVertexArrays), generate(gl.GenVertexArrays)]);
        }
        if gl.api != GlApi::Core {
            names.push(0);
        }
        for (at, name) in names.into_iter().enumerate() {
            runner.vertex_arrays.push(VertexArray { name, has_color_array: false });
            runner.bind_vertex_array(at);
            runner.point_arrays();
        }
        runner.set_up_modern();
        runner.set_up_legacy();
        gl.UseProgram(runner.programs[0]);
        runner
    }

    pub fn run<'s>(&mut self, steps: impl IntoIterator<Item = &'s Step>) {
        for step in steps {
            self.random.get_mut().seed(step.seed);
            match step.action {
                Action::Draw { mode } => self.draw(mode),
                Action::DrawRectangle { mode } => self.draw_rectangle(mode),
                Action::SetState => self.set_state(),
                Action::SetUniform => self.set_uniform(),
                Action::BindTexture => self.bind_texture(),
                Action::UseProgram => self.use_program(),
                Action::LeaveProgramAndReturn => self.leave_program_and_return(),
                Action::UseConstantColor => self.use_constant_color(),
                Action::SwitchVertexArray => self.switch_vertex_array(),
                Action::RewriteVertices => self.rewrite_vertices(self.gl),
                Action::ReplaceObject => self.replace_object(),
                Action::EditTarget => self.edit_target(),
                Action::Observe => self.observe(),
                Action::CheckErrorAndState => self.check_error_and_state(),
                Action::EndFrame => self.end_frame(),
                Action::StartAfresh => self.start_afresh(),
                Action::Use(feature) => self.use_feature(feature),
            }
        }
    }

    fn use_feature(&mut self, feature: Feature) {
        match feature {
            Feature::ClientArrays => self.use_client_arrays(),
            Feature::SecondContext => self.edit_from_another_context(),
            Feature::NoDepthBuffer => self.use_missing_depth_buffer(),
            Feature::PlainStrips => self.draw_plain_strips(),
            Feature::Mappings => self.use_mapping(),
            Feature::UniformBuffers => self.use_uniform_buffer(),
            Feature::Samplers => self.use_sampler(),
            Feature::Instancing => self.use_instancing(),
            Feature::IndexedSetters => self.use_indexed_setter(),
            Feature::PersistentMappings => self.use_persistent_mapping(),
            Feature::DirectStateAccess => self.use_direct_state_access(),
            Feature::BeginEnd => self.begin_and_end(false),
            Feature::FixedFunction => self.use_fixed_function(),
            Feature::DisplayLists => self.use_display_list(),
            Feature::AttributeStacks => self.use_attribute_stack(),
        }
    }

    pub(super) fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub(super) fn below(&self, end: usize) -> usize {
        self.random.borrow_mut().u32(..end as u32) as usize
    }

    pub(super) fn byte(&self) -> u8 {
        self.random.borrow_mut().u8(..)
    }

    pub(super) fn fraction(&self) -> f32 {
        self.random.borrow_mut().f32()
    }

    /// One of a few values, so that repeats are common.
    pub(super) fn level(&self) -> f32 {
        self.pick(&[0.0, -0.0, 0.25, 0.37, 0.5, 0.81, 1.0])
    }

    /// The first six are an axis-aligned rectangle as two triangles, and the first four are it as a strip.
    pub(super) fn vertices(&self, count: usize) -> Vec<u8> {
        let (left, bottom) = (self.level() - 1.0, self.level() - 1.0);
        let mut bytes = Vec::new();
        for at in 0..count {
            let position =
                match [[0.0, 0.0], [0.5, 0.0], [0.0, 0.5], [0.5, 0.5], [0.0, 0.5], [0.5, 0.0]].get(at) {
                    Some([x, y]) => [left + x, bottom + y, 0.0],
                    None => [self.fraction() - 0.5, self.fraction() - 0.5, self.fraction() * 0.9],
                };
            bytes.extend(position.map(f32::to_ne_bytes).as_flattened());
            bytes.extend([self.byte(), self.byte(), self.byte(), self.byte() | 0x80]);
        }
        bytes
    }

    /// Valid when read as bytes too.
    pub(super) fn indices(&self) -> Vec<u16> {
        (0..INDICES).map(|_| self.below(VERTICES) as u16).collect()
    }

    /// It is left in use.
    pub(super) fn new_program(&self) -> u32 {
        let gl = self.gl;
        let extras = Extras {
            uniform_block: self.program.has(Feature::UniformBuffers),
            instance_id: self.program.has(Feature::Instancing) && self.below(3) == 0,
        };
        let language = self.pick(self.program.dialect.languages);
        let [vertex, fragment] = shaders::generate(&mut self.random.borrow_mut(), language, extras);
        let (program, shaders) = gl.link([&vertex, &fragment]);
        for shader in shaders {
            gl.DeleteShader(shader);
        }
        gl.UseProgram(program);
        gl.UniformMatrix4fv(gl.location(program, "transform"), 1, 0, self.matrix().as_ptr());
        gl.Uniform4f(gl.location(program, "tint"), 1.0, 0.9, 0.8, 0.7);
        gl.Uniform1i(gl.location(program, "mask"), 1);
        program
    }

    pub(super) fn matrix(&self) -> [f32; 16] {
        let (sin, cos) = (self.level() * 3.0).sin_cos();
        let columns = [
            [cos, sin, 0.0, 0.0],
            [-sin, cos, 0.0, self.level() * 0.3],
            [0.0, 0.0, 1.0, 0.0],
            [self.level() - 0.5, self.level(), 0.0, 1.0],
        ];
        columns.as_flattened().try_into().unwrap()
    }

    pub(super) fn bind_vertex_array(&mut self, at: usize) {
        self.bound_array = at;
        if self.program.dialect.has_vertex_arrays {
            self.gl.BindVertexArray(self.vertex_arrays[at].name);
        }
    }

    /// Only that one may point into the program's memory.
    pub(super) fn bind_default_vertex_array(&mut self) {
        if self.vertex_arrays[self.bound_array].name != 0 {
            self.bind_vertex_array(self.vertex_arrays.len() - 1);
        }
    }

    pub(super) fn point_arrays(&mut self) {
        self.gl.BindBuffer(ELEMENT_ARRAY_BUFFER, self.pick(&self.index_buffers));
        let may_use_client_memory =
            self.program.has(Feature::ClientArrays) && self.vertex_arrays[self.bound_array].name == 0;
        let buffer = if may_use_client_memory && self.below(2) == 0 { 0 } else { self.pick(&self.buffers) };
        self.point_arrays_at(buffer);
    }

    /// Binds a buffer of vertices, or with 0 none, and gives where they start.
    pub(super) fn bind_vertices(&self, buffer: u32) -> usize {
        self.gl.BindBuffer(ARRAY_BUFFER, buffer);
        if buffer == 0 { self.client_vertices.as_ptr() as usize } else { 0 }
    }

    pub(super) fn point_arrays_at(&mut self, buffer: u32) {
        let (gl, start) = (self.gl, self.bind_vertices(buffer));
        gl.VertexAttribPointer(0, self.pick(&[2, 2, 2, 3]), FLOAT, 0, STRIDE as i32, offset(start));
        gl.VertexAttribPointer(COLOR, 4, UNSIGNED_BYTE, 1, STRIDE as i32, offset(start + COLOR_OFFSET));
        gl.EnableVertexAttribArray(0);
        gl.EnableVertexAttribArray(COLOR);
        self.vertex_arrays[self.bound_array].has_color_array = true;
    }

    pub(super) fn set_constant_color(&mut self) {
        self.gl.VertexAttrib4f(COLOR, self.pick(&[1.0, 1.0, 1.0, 0.5]), 1.0, 0.5, 1.0);
        self.constant_color_is_defined = true;
    }

    /// Must come before each draw from arrays.
    pub(super) fn prepare_draw(&mut self) {
        if self.vertex_arrays[self.bound_array].has_color_array {
            self.constant_color_is_defined = false;
        } else if !self.constant_color_is_defined {
            self.set_constant_color();
        }
    }
}
