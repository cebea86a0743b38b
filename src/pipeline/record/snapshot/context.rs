//! The context's own state.

use super::{Snapshot, words};
use crate::gl::enums::*;
use crate::gl::{Command, Since, Type, Word};
use crate::state::{
    BUFFER_TARGETS, CAPABILITIES, PIXEL_STORES, TEXTURE_TARGETS, TRACKED_UNIFORM_BUFFERS, TRACKED_UNITS,
};

/// A setter, any first argument, and the names whose values are its other arguments.
const SETTERS: &[(Command, Option<u32>, &[u32])] = &[
    (Command::BlendFuncSeparate, None, &[BLEND_SRC_RGB, BLEND_DST_RGB, BLEND_SRC_ALPHA, BLEND_DST_ALPHA]),
    (Command::BlendEquationSeparate, None, &[BLEND_EQUATION_RGB, BLEND_EQUATION_ALPHA]),
    (Command::BlendColor, None, &[BLEND_COLOR]),
    (Command::ColorMask, None, &[COLOR_WRITEMASK]),
    (Command::DepthFunc, None, &[DEPTH_FUNC]),
    (Command::DepthMask, None, &[DEPTH_WRITEMASK]),
    (Command::DepthRangef, None, &[DEPTH_RANGE]),
    (Command::DepthRange, None, &[DEPTH_RANGE]),
    (Command::CullFace, None, &[CULL_FACE_MODE]),
    (Command::FrontFace, None, &[FRONT_FACE]),
    (Command::Viewport, None, &[VIEWPORT]),
    (Command::Scissor, None, &[SCISSOR_BOX]),
    (Command::LineWidth, None, &[LINE_WIDTH]),
    (Command::PointSize, None, &[POINT_SIZE]),
    (Command::PolygonOffset, None, &[POLYGON_OFFSET_FACTOR, POLYGON_OFFSET_UNITS]),
    (Command::PolygonMode, Some(FRONT_AND_BACK), &[POLYGON_MODE]),
    (Command::SampleCoverage, None, &[SAMPLE_COVERAGE_VALUE, SAMPLE_COVERAGE_INVERT]),
    (Command::StencilFuncSeparate, Some(FRONT), &[STENCIL_FUNC, STENCIL_REF, STENCIL_VALUE_MASK]),
    (
        Command::StencilFuncSeparate,
        Some(BACK),
        &[STENCIL_BACK_FUNC, STENCIL_BACK_REF, STENCIL_BACK_VALUE_MASK],
    ),
    (
        Command::StencilOpSeparate,
        Some(FRONT),
        &[STENCIL_FAIL, STENCIL_PASS_DEPTH_FAIL, STENCIL_PASS_DEPTH_PASS],
    ),
    (
        Command::StencilOpSeparate,
        Some(BACK),
        &[STENCIL_BACK_FAIL, STENCIL_BACK_PASS_DEPTH_FAIL, STENCIL_BACK_PASS_DEPTH_PASS],
    ),
    (Command::StencilMaskSeparate, Some(FRONT), &[STENCIL_WRITEMASK]),
    (Command::StencilMaskSeparate, Some(BACK), &[STENCIL_BACK_WRITEMASK]),
    (Command::ClearColor, None, &[COLOR_CLEAR_VALUE]),
    (Command::ClearDepthf, None, &[DEPTH_CLEAR_VALUE]),
    (Command::ClearDepth, None, &[DEPTH_CLEAR_VALUE]),
    (Command::ClearStencil, None, &[STENCIL_CLEAR_VALUE]),
    (Command::PrimitiveRestartIndex, None, &[PRIMITIVE_RESTART_INDEX]),
];

impl Snapshot<'_> {
    /// The calls that put back all that reading objects disturbs. It leaves another texture unit active.
    pub(super) unsafe fn bindings(&mut self) -> Vec<(Command, Vec<u64>)> {
        let (device, driver) = (&self.pipeline.state.device, &mut self.pipeline.driver);
        let mut calls = Vec::new();
        let mut add = |command, words: &[u64]| calls.push((command, words.to_vec()));
        // SAFETY: each name has one value, and is asked for only where it exists.
        unsafe {
            let active = driver.integer(ACTIVE_TEXTURE);
            for unit in 0..device.texture_units.min(TRACKED_UNITS) {
                driver.ActiveTexture(TEXTURE0 + unit);
                add(Command::ActiveTexture, &words![TEXTURE0 + unit]);
                let bound = TEXTURE_TARGETS
                    .iter()
                    .filter(|target| target.exists_in(device))
                    .map(|target| (target.name, driver.integer(target.query)));
                bound
                    .filter(|&(_, name)| name != 0 || unit == 0)
                    .for_each(|(target, name)| add(Command::BindTexture, &words![target, name]));
                let sampler =
                    if driver.can_call(Command::BindSampler) { driver.integer(SAMPLER_BINDING) } else { 0 };
                (sampler != 0).then(|| add(Command::BindSampler, &words![unit, sampler]));
            }
            driver.ActiveTexture(TEXTURE0);
            add(Command::ActiveTexture, &words![active]);
            for (command, family) in
                [(Command::PixelStorei, &PIXEL_STORES[..]), (Command::BindBuffer, &BUFFER_TARGETS)]
            {
                family
                    .iter()
                    .filter(|member| member.exists_in(device))
                    .for_each(|member| add(command, &words![member.name, driver.integer(member.query)]));
            }
            if driver.can_call(Command::BindVertexArray) {
                add(Command::BindVertexArray, &words![driver.integer(VERTEX_ARRAY_BINDING)]);
            }
            if driver.can_call(Command::BindFramebuffer) {
                add(Command::BindRenderbuffer, &words![RENDERBUFFER, driver.integer(RENDERBUFFER_BINDING)]);
                add(Command::BindFramebuffer, &words![FRAMEBUFFER, driver.integer(FRAMEBUFFER_BINDING)]);
                (device.version >= 30).then(|| {
                    add(
                        Command::BindFramebuffer,
                        &words![READ_FRAMEBUFFER, driver.integer(READ_FRAMEBUFFER_BINDING)],
                    )
                });
            }
        }
        calls
    }

    pub(super) unsafe fn uniform_buffers(&mut self) {
        for index in 0..self.pipeline.state.device.uniform_buffer_bindings.min(TRACKED_UNIFORM_BUFFERS) {
            // SAFETY: a context that has bindings has these names, with one value each.
            unsafe {
                let [buffer, start, size] =
                    [UNIFORM_BUFFER_BINDING, UNIFORM_BUFFER_START, UNIFORM_BUFFER_SIZE].map(|name| {
                        self.pipeline.driver.read::<u32>(|gl, to| gl.GetIntegeri_v(name, index, to))
                    });
                match (buffer, size) {
                    (0, _) => {}
                    (_, 0) => self.emit(Command::BindBufferBase, &words![UNIFORM_BUFFER, index, buffer]),
                    _ => self
                        .emit(Command::BindBufferRange, &words![UNIFORM_BUFFER, index, buffer, start, size]),
                }
            }
        }
    }

    pub(super) unsafe fn drawing_state(&mut self) {
        let device = self.pipeline.state.device.clone();
        let restarts =
            [(PRIMITIVE_RESTART_FIXED_INDEX, Since::both(43, 30)), (PRIMITIVE_RESTART, Since::desktop(31))];
        let capabilities =
            CAPABILITIES.iter().filter(|member| member.exists_in(&device)).map(|member| member.name);
        // SAFETY: each name is asked for only where it or its setter exists, and has at most four values.
        unsafe {
            for name in capabilities
                .chain(restarts.into_iter().filter(|&(_, since)| device.is(since)).map(|(name, _)| name))
            {
                let command = if self.pipeline.driver.IsEnabled(name) != 0 {
                    Command::Enable
                } else {
                    Command::Disable
                };
                self.emit(command, &words![name]);
            }
            for &(command, first, names) in SETTERS.iter().filter(|(command, ..)| device.offers(*command)) {
                let mut words: Vec<u64> = first.into_iter().map(u64::from).collect();
                for (at, parameter) in command.parameters()[words.len()..].iter().enumerate() {
                    // One name has all the values, or each has one.
                    let (name, component) = if names.len() == 1 { (names[0], at) } else { (names[at], 0) };
                    let float =
                        self.pipeline.driver.read::<[f32; 4]>(|gl, to| gl.GetFloatv(name, to))[component];
                    words.push(match parameter.kind {
                        Type::F32 => float.to_word(),
                        Type::F64 => f64::from(float).to_word(),
                        _ => self.pipeline.driver.integers::<4>(name)[component].into(),
                    });
                }
                self.emit(command, &words);
            }
            // Attribute 0 has no current value in a compatibility context.
            for index in u32::from(device.is(Since::DEPRECATED))..device.vertex_attributes {
                let [x, y, z, w]: [f32; 4] = self
                    .pipeline
                    .driver
                    .read(|gl, to| gl.GetVertexAttribfv(index, CURRENT_VERTEX_ATTRIB, to));
                self.emit(Command::VertexAttrib4f, &words![index, x, y, z, w]);
            }
            let program = self.pipeline.driver.integer(CURRENT_PROGRAM);
            self.emit(Command::UseProgram, &words![program]);
        }
    }
}
