//! Sets GL state for sprites, skipping what is set already if the bind cache is on.

use glow::HasContext;

use super::program::Program;
use super::sprite::Material;
use super::{Blend, Matrix};

/// One vertex attribute.
#[derive(Clone, Copy, PartialEq)]
pub struct Attribute {
    components: i32,
    scalar: u32,
    offset: usize,
}

impl Attribute {
    pub const fn floats(components: i32, offset: usize) -> Self {
        Self { components, scalar: glow::FLOAT, offset }
    }

    /// Four normalised bytes.
    pub const fn color(offset: usize) -> Self {
        Self { components: 4, scalar: glow::UNSIGNED_BYTE, offset }
    }
}

/// Where a run of attributes, from location `first` on, is read.
#[derive(Clone, Copy, PartialEq)]
pub struct Arrays {
    pub buffer: glow::Buffer,
    pub first: u32,
    pub attributes: &'static [Attribute],
    pub stride: usize,
    pub offset: usize,
}

/// Lives for one [`end`](super::SpriteBatch::end), as other code may use GL between two.
/// Whoever makes one vouches that the context is current.
pub struct Binder<'a> {
    pub gl: &'a glow::Context,
    pub view: &'a Matrix,
    pub caches: bool,
    program: Option<glow::Program>,
    /// The programs that have had this frame's matrix: at most one for sprites and one for static batches.
    has_view: [Option<glow::Program>; 2],
    texture: Option<glow::Texture>,
    blending: Option<bool>,
    factors: Option<Blend>,
    buffer: Option<glow::Buffer>,
    arrays: Option<Arrays>,
    /// A bit for each enabled attribute.
    enabled: u32,
}

/// Stores a value, and tells whether the driver must be given it.
#[inline]
pub fn changes<T: PartialEq>(caches: bool, stored: &mut Option<T>, value: T) -> bool {
    let differs = stored.as_ref() != Some(&value);
    *stored = Some(value);
    differs || !caches
}

impl<'a> Binder<'a> {
    pub unsafe fn new(gl: &'a glow::Context, view: &'a Matrix, caches: bool) -> Self {
        Self {
            gl,
            view,
            caches,
            program: None,
            has_view: [None; 2],
            texture: None,
            blending: None,
            factors: None,
            buffer: None,
            arrays: None,
            enabled: 0,
        }
    }

    #[inline]
    pub fn use_program(&mut self, program: &Program) {
        // SAFETY: the context is current.
        unsafe {
            if changes(self.caches, &mut self.program, program.id) {
                self.gl.use_program(Some(program.id));
            }
            if program.view.is_some() && !self.has_view.contains(&Some(program.id)) {
                self.has_view = [Some(program.id), self.has_view[0]];
                self.gl.uniform_matrix_4_f32_slice(program.view.as_ref(), false, self.view);
            }
        }
    }

    #[inline]
    pub fn use_material(&mut self, Material { texture, blend }: Material) {
        use glow::{ONE, ONE_MINUS_SRC_ALPHA, SRC_ALPHA, ZERO};
        let gl = self.gl;
        // SAFETY: the context is current.
        unsafe {
            if changes(self.caches, &mut self.blending, blend != Blend::Opaque) {
                if blend == Blend::Opaque { gl.disable(glow::BLEND) } else { gl.enable(glow::BLEND) }
            }
            if blend != Blend::Opaque && changes(self.caches, &mut self.factors, blend) {
                match blend {
                    Blend::Additive => gl.blend_func_separate(SRC_ALPHA, ONE, ZERO, ONE),
                    Blend::Premultiplied => gl.blend_func(ONE, ONE_MINUS_SRC_ALPHA),
                    _ => gl.blend_func_separate(SRC_ALPHA, ONE_MINUS_SRC_ALPHA, ONE, ONE_MINUS_SRC_ALPHA),
                }
            }
            if self.texture.is_none() || !self.caches {
                gl.active_texture(glow::TEXTURE0);
            }
            if changes(self.caches, &mut self.texture, texture) {
                gl.bind_texture(glow::TEXTURE_2D, Some(texture));
            }
        }
    }

    #[inline]
    pub fn bind_buffer(&mut self, buffer: glow::Buffer) {
        if changes(self.caches, &mut self.buffer, buffer) {
            // SAFETY: the context is current.
            unsafe { self.gl.bind_buffer(glow::ARRAY_BUFFER, Some(buffer)) };
        }
    }

    #[inline]
    pub fn use_arrays(&mut self, arrays: Arrays) {
        if !changes(self.caches, &mut self.arrays, arrays) {
            return;
        }
        self.bind_buffer(arrays.buffer);
        for (location, &Attribute { components, scalar, offset }) in (arrays.first..).zip(arrays.attributes) {
            let (stride, offset) = (arrays.stride as i32, (arrays.offset + offset) as i32);
            // SAFETY: the context is current, and a buffer is bound.
            unsafe {
                if self.enabled & 1 << location == 0 || !self.caches {
                    self.gl.enable_vertex_attrib_array(location);
                }
                self.gl.vertex_attrib_pointer_f32(
                    location,
                    components,
                    scalar,
                    scalar != glow::FLOAT,
                    stride,
                    offset,
                );
            }
            self.enabled |= 1 << location;
        }
    }

    /// Leaves no array enabled that other code, or another of the batch's programs, could read past.
    pub fn disable_arrays(&mut self) {
        for location in
            (0..u32::BITS - self.enabled.leading_zeros()).filter(|location| self.enabled & 1 << location != 0)
        {
            // SAFETY: the context is current.
            unsafe { self.gl.disable_vertex_attrib_array(location) };
        }
        self.enabled = 0;
        self.arrays = None;
    }
}
