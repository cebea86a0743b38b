//! Saves the GL state that egui's painter changes or trips over, and puts it back.

use std::cell::RefCell;

use glow::HasContext;

use crate::gl::{Api, Command, Device, Driver, Pointer, Since};

/// What a context has, as far as saving its state goes.
#[derive(Clone, Copy)]
pub struct Features {
    es: bool,
    version: (u32, u32),
    compatibility: bool,
    vertex_arrays: bool,
    samplers: bool,
    framebuffers: bool,
    /// Draw buffers that have a mask and blend switch of their own, and those that have blend functions too.
    masks: u32,
    blends: u32,
    viewports: u32,
    srgb: bool,
}

impl Features {
    pub unsafe fn of(device: &Device, driver: &mut Driver) -> Self {
        let es = device.api == Api::Es;
        // SAFETY: the caller vouches that the context is current, and each name is asked for only where it exists.
        let mut limit = |exists, name| if exists { unsafe { driver.integer(name) } } else { 0 };
        let indexed = device.has("OES_draw_buffers_indexed") || device.has("EXT_draw_buffers_indexed");
        Self {
            es,
            version: (u32::from(device.version / 10), u32::from(device.version % 10)),
            compatibility: device.api == Api::Compatibility,
            masks: limit(device.is(Since::both(30, 32)) || indexed, glow::MAX_DRAW_BUFFERS),
            blends: limit(
                device.is(Since::both(40, 32)) || indexed || device.has("ARB_draw_buffers_blend"),
                glow::MAX_DRAW_BUFFERS,
            ),
            viewports: limit(
                device.is(Since::desktop(41)) || device.has("ARB_viewport_array"),
                glow::MAX_VIEWPORTS,
            ),
            vertex_arrays: driver.can_call(Command::BindVertexArray),
            samplers: device.is(Since::both(33, 30)),
            framebuffers: device.offers(Command::BindFramebuffer),
            srgb: device.has("ARB_framebuffer_sRGB"),
        }
    }

    /// What must be off for the panel to show, or is switched by the painter.
    fn capabilities(self) -> impl Iterator<Item = u32> {
        const ALPHA_TEST: u32 = 0x0BC0;
        let always = [
            glow::BLEND,
            glow::SCISSOR_TEST,
            glow::CULL_FACE,
            glow::DEPTH_TEST,
            glow::STENCIL_TEST,
            glow::SAMPLE_ALPHA_TO_COVERAGE,
        ];
        let some = [
            (self.version.0 >= 3, glow::RASTERIZER_DISCARD),
            (self.srgb, glow::FRAMEBUFFER_SRGB),
            (!self.es, glow::COLOR_LOGIC_OP),
            (!self.es && self.version >= (3, 1), glow::PRIMITIVE_RESTART),
            (self.compatibility, ALPHA_TEST),
        ];
        let clip_planes = (glow::CLIP_DISTANCE0..glow::CLIP_DISTANCE6).filter(move |_| !self.es);
        always
            .into_iter()
            .chain(some.into_iter().filter_map(|(exists, name)| exists.then_some(name)))
            .chain(clip_planes)
    }

    fn has_unpack_state(self) -> bool {
        !self.es || self.version.0 >= 3
    }

    fn draw_framebuffer(self) -> u32 {
        if self.version.0 >= 3 { glow::DRAW_FRAMEBUFFER } else { glow::FRAMEBUFFER }
    }
}

/// Steps that put things back, to be run in reverse.
pub struct SavedState<'a> {
    gl: &'a glow::Context,
    steps: Vec<Box<dyn FnOnce() + 'a>>,
}

impl Drop for SavedState<'_> {
    fn drop(&mut self) {
        self.steps.drain(..).rev().for_each(|step| step());
    }
}

const BLEND_STATE: [u32; 6] = [
    glow::BLEND_SRC_RGB,
    glow::BLEND_DST_RGB,
    glow::BLEND_SRC_ALPHA,
    glow::BLEND_DST_ALPHA,
    glow::BLEND_EQUATION_RGB,
    glow::BLEND_EQUATION_ALPHA,
];

impl<'a> SavedState<'a> {
    /// Saves the state and sets it up for painting on the default framebuffer.
    /// Gives `None` where that could not be undone. `raw` makes the calls that glow does not have.
    ///
    /// # Safety
    /// The context must be current until this is dropped.
    pub unsafe fn take(gl: &'a glow::Context, raw: &'a RefCell<Driver>, features: Features) -> Option<Self> {
        let mut saved = Self { gl, steps: Vec::with_capacity(48) };
        // SAFETY: passed on to the caller. Each name is used only where it exists, with values that GL gave.
        unsafe {
            let program = gl.get_parameter_program(glow::CURRENT_PROGRAM);
            // A program that was deleted, or whose new link failed, works only until another is put in use.
            let irreplaceable = |program| {
                !gl.get_program_link_status(program)
                    || gl.get_program_parameter_i32(program, glow::DELETE_STATUS) != 0
            };
            let has_feedback = features.version >= if features.es { (3, 0) } else { (4, 0) };
            if program.is_some_and(irreplaceable)
                || has_feedback && gl.get_parameter_bool(glow::TRANSFORM_FEEDBACK_ACTIVE)
            {
                return None;
            }
            saved.later(move || gl.use_program(program));
            saved.indexed_state(raw, features);
            saved.drawing_state(features);
            saved.textures(features);
            saved.vertices(raw, features);
        }
        Some(saved)
    }

    fn later(&mut self, step: impl FnOnce() + 'a) {
        self.steps.push(Box::new(step));
    }

    /// The plain setters write every index, so those that differ from the first are put back afterwards.
    unsafe fn indexed_state(&mut self, raw: &'a RefCell<Driver>, features: Features) {
        let gl = self.gl;
        fn differing<T: PartialEq>(count: u32, read: impl Fn(u32) -> T) -> impl Iterator<Item = (u32, T)> {
            let first = (count > 0).then(|| read(0));
            (1..count).map(move |at| (at, read(at))).filter(move |(_, value)| Some(value) != first.as_ref())
        }
        // SAFETY: as in `take`.
        unsafe {
            let integers =
                |name, at| raw.borrow_mut().read::<[i32; 4]>(|gl, to| gl.GetIntegeri_v(name, at, to));
            for (capability, count) in
                [(glow::BLEND, features.masks), (glow::SCISSOR_TEST, features.viewports)]
            {
                for (at, on) in differing(count, |at| raw.borrow_mut().IsEnabledi(capability, at) != 0) {
                    self.later(move || {
                        if on {
                            gl.enable_draw_buffer(capability, at)
                        } else {
                            gl.disable_draw_buffer(capability, at)
                        }
                    });
                }
            }
            for (at, mask) in
                differing(features.masks, |at| integers(glow::COLOR_WRITEMASK, at).map(|on| on != 0))
            {
                self.later(move || gl.color_mask_draw_buffer(at, mask[0], mask[1], mask[2], mask[3]));
            }
            for (at, blend) in differing(features.blends, |at| {
                BLEND_STATE.map(|name| gl.get_parameter_indexed_i32(name, at) as u32)
            }) {
                self.later(move || {
                    gl.blend_func_separate_draw_buffer(at, blend[0], blend[1], blend[2], blend[3]);
                    gl.blend_equation_separate_draw_buffer(at, blend[4], blend[5]);
                });
            }
            for (at, scissor) in differing(features.viewports, |at| integers(glow::SCISSOR_BOX, at)) {
                self.later(move || gl.scissor_slice(at, 1, &[scissor]));
            }
            // Here the first can hold fractions too, which the plain setter would lose.
            let viewports: Vec<[f32; 4]> = (0..features.viewports)
                .map(|at| raw.borrow_mut().read(|gl, to| gl.GetFloati_v(glow::VIEWPORT, at, to)))
                .collect();
            if !viewports.is_empty() {
                self.later(move || gl.viewport_f32_slice(0, viewports.len() as i32, &viewports));
            }
        }
    }

    unsafe fn drawing_state(&mut self, features: Features) {
        let gl = self.gl;
        // SAFETY: as in `take`.
        unsafe {
            for capability in features.capabilities() {
                let was_on = gl.is_enabled(capability);
                gl.disable(capability);
                self.later(move || if was_on { gl.enable(capability) } else { gl.disable(capability) });
            }
            let blend = BLEND_STATE.map(|name| gl.get_parameter_i32(name) as u32);
            let [red, green, blue, alpha] = gl.get_parameter_bool_array(glow::COLOR_WRITEMASK);
            let [viewport, scissor, polygon_mode] =
                [(true, glow::VIEWPORT), (true, glow::SCISSOR_BOX), (!features.es, glow::POLYGON_MODE)].map(
                    |(exists, name)| {
                        let mut values = [glow::FILL as i32; 4];
                        exists.then(|| gl.get_parameter_i32_slice(name, &mut values));
                        values
                    },
                );
            self.later(move || {
                gl.blend_func_separate(blend[0], blend[1], blend[2], blend[3]);
                // Only the plain setter takes an advanced equation.
                if blend[4] == blend[5] {
                    gl.blend_equation(blend[4])
                } else {
                    gl.blend_equation_separate(blend[4], blend[5])
                }
                gl.color_mask(red, green, blue, alpha);
                gl.viewport(viewport[0], viewport[1], viewport[2], viewport[3]);
                gl.scissor(scissor[0], scissor[1], scissor[2], scissor[3]);
            });
            if polygon_mode[..2] != [glow::FILL as i32; 2] {
                gl.polygon_mode(glow::FRONT_AND_BACK, glow::FILL);
                self.later(move || {
                    gl.polygon_mode(glow::FRONT_AND_BACK, polygon_mode[0] as u32);
                    features.compatibility.then(|| gl.polygon_mode(glow::BACK, polygon_mode[1] as u32));
                });
            }
            if let Some(framebuffer) = features
                .framebuffers
                .then(|| gl.get_parameter_framebuffer(glow::DRAW_FRAMEBUFFER_BINDING))
                .flatten()
            {
                gl.bind_framebuffer(features.draw_framebuffer(), None);
                self.later(move || gl.bind_framebuffer(features.draw_framebuffer(), Some(framebuffer)));
            }
        }
    }

    unsafe fn textures(&mut self, features: Features) {
        let gl = self.gl;
        // SAFETY: as in `take`.
        unsafe {
            let unit = gl.get_parameter_i32(glow::ACTIVE_TEXTURE) as u32;
            gl.active_texture(glow::TEXTURE0);
            let texture = gl.get_parameter_texture(glow::TEXTURE_BINDING_2D);
            self.later(move || {
                gl.bind_texture(glow::TEXTURE_2D, texture);
                gl.active_texture(unit);
            });
            if let Some(sampler) =
                features.samplers.then(|| gl.get_parameter_sampler(glow::SAMPLER_BINDING)).flatten()
            {
                gl.bind_sampler(0, None);
                self.later(move || gl.bind_sampler(0, Some(sampler)));
            }
            let unpacking = [
                (glow::UNPACK_ALIGNMENT, 1),
                (glow::UNPACK_ROW_LENGTH, 0),
                (glow::UNPACK_SKIP_ROWS, 0),
                (glow::UNPACK_SKIP_PIXELS, 0),
            ];
            for &(name, plain) in &unpacking[..if features.has_unpack_state() { 4 } else { 1 }] {
                let value = gl.get_parameter_i32(name);
                gl.pixel_store_i32(name, plain);
                self.later(move || gl.pixel_store_i32(name, value));
            }
            if let Some(buffer) = features
                .has_unpack_state()
                .then(|| gl.get_parameter_buffer(glow::PIXEL_UNPACK_BUFFER_BINDING))
                .flatten()
            {
                gl.bind_buffer(glow::PIXEL_UNPACK_BUFFER, None);
                self.later(move || gl.bind_buffer(glow::PIXEL_UNPACK_BUFFER, Some(buffer)));
            }
        }
    }

    unsafe fn vertices(&mut self, raw: &'a RefCell<Driver>, features: Features) {
        let gl = self.gl;
        // SAFETY: as in `take`.
        unsafe {
            let buffer = gl.get_parameter_buffer(glow::ARRAY_BUFFER_BINDING);
            self.later(move || gl.bind_buffer(glow::ARRAY_BUFFER, buffer));
            if features.vertex_arrays {
                let array = gl.get_parameter_vertex_array(glow::VERTEX_ARRAY_BINDING);
                gl.bind_vertex_array(None);
                self.later(move || gl.bind_vertex_array(array));
            }
            // The painter ends by clearing the default vertex array's indices.
            if let Some(indices) = gl.get_parameter_buffer(glow::ELEMENT_ARRAY_BUFFER_BINDING) {
                self.later(move || gl.bind_buffer(glow::ELEMENT_ARRAY_BUFFER, Some(indices)));
            }
            for index in 0..if features.vertex_arrays {
                0
            } else {
                gl.get_parameter_i32(glow::MAX_VERTEX_ATTRIBS) as u32
            } {
                let [enabled, buffer, size, scalar, normalized, stride] = [
                    glow::VERTEX_ATTRIB_ARRAY_ENABLED,
                    glow::VERTEX_ATTRIB_ARRAY_BUFFER_BINDING,
                    glow::VERTEX_ATTRIB_ARRAY_SIZE,
                    glow::VERTEX_ATTRIB_ARRAY_TYPE,
                    glow::VERTEX_ATTRIB_ARRAY_NORMALIZED,
                    glow::VERTEX_ATTRIB_ARRAY_STRIDE,
                ]
                .map(|name| raw.borrow_mut().read::<u32>(|gl, to| gl.GetVertexAttribiv(index, name, to)));
                let pointer: usize = raw
                    .borrow_mut()
                    .read(|gl, to| gl.GetVertexAttribPointerv(index, glow::VERTEX_ATTRIB_ARRAY_POINTER, to));
                gl.disable_vertex_attrib_array(index);
                self.later(move || {
                    gl.bind_buffer(
                        glow::ARRAY_BUFFER,
                        std::num::NonZeroU32::new(buffer).map(glow::NativeBuffer),
                    );
                    raw.borrow_mut().VertexAttribPointer(
                        index,
                        size as i32,
                        scalar,
                        normalized as u8,
                        stride as i32,
                        pointer as Pointer,
                    );
                    if enabled != 0 {
                        gl.enable_vertex_attrib_array(index)
                    } else {
                        gl.disable_vertex_attrib_array(index)
                    }
                });
            }
        }
    }
}
