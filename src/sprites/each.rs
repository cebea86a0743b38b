//! One draw for each sprite.

use glow::HasContext;

use super::binder::{Arrays, Attribute, Binder, changes};
use super::program::{Program, static_buffer};
use super::sprite::Frame;
use super::{Matrix, Sprite, SpriteError};

/// The unit square as two triangles, cut and wound as a batched quad is.
pub struct UnitSquare(pub glow::Buffer);

impl UnitSquare {
    pub const VERTICES: i32 = 6;

    pub unsafe fn new(gl: &glow::Context) -> Result<Self, SpriteError> {
        let corners: [[f32; 2]; 6] = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]];
        // SAFETY: the caller vouches that the context is current.
        unsafe { static_buffer(gl, glow::ARRAY_BUFFER, bytemuck::cast_slice(&corners)) }.map(Self)
    }

    pub fn arrays(&self) -> Arrays {
        const CORNER: &[Attribute] = &[Attribute::floats(2, 0)];
        Arrays { buffer: self.0, first: 0, attributes: CORNER, stride: 8, offset: 0 }
    }
}

pub struct EachSprite {
    program: Program,
    square: UnitSquare,
    hoisted: bool,
    transform: Option<glow::UniformLocation>,
    place: Option<glow::UniformLocation>,
    turn: Option<glow::UniformLocation>,
    source: Option<glow::UniformLocation>,
    tint: Option<glow::UniformLocation>,
    texture: Option<glow::UniformLocation>,
}

impl EachSprite {
    pub unsafe fn new(gl: &glow::Context, hoisted: bool) -> Result<Self, SpriteError> {
        let vertex = if hoisted {
            include_str!("../../shaders/hoisted.vert")
        } else {
            include_str!("../../shaders/naive.vert")
        };
        // SAFETY: the caller vouches that the context is current.
        unsafe {
            let program = Program::new(gl, vertex, &["a_corner"])?;
            let [transform, place, turn, source, tint, texture] =
                ["u_transform", "u_place", "u_turn", "u_source", "u_tint", "u_texture"]
                    .map(|name| gl.get_uniform_location(program.id, name));
            Ok(Self {
                program,
                square: UnitSquare::new(gl)?,
                hoisted,
                transform,
                place,
                turn,
                source,
                tint,
                texture,
            })
        }
    }

    pub fn draw<'a>(&self, binder: &mut Binder, sprites: impl Iterator<Item = &'a Sprite>) {
        let gl = binder.gl;
        let (mut last_turn, mut last_source, mut last_tint) = (None, None, None);
        for sprite in sprites {
            binder.use_program(&self.program);
            binder.use_material(sprite.material());
            let turn = sprite.turn();
            let frame = sprite.frame(turn);
            // SAFETY: a binder shows that the context is current, and the square has as many vertices.
            unsafe {
                if self.hoisted {
                    gl.uniform_4_f32(
                        self.place.as_ref(),
                        frame.origin[0],
                        frame.origin[1],
                        sprite.size[0],
                        sprite.size[1],
                    );
                    if changes(true, &mut last_turn, turn) {
                        gl.uniform_2_f32_slice(self.turn.as_ref(), &turn);
                    }
                } else {
                    gl.uniform_1_i32(self.texture.as_ref(), 0);
                    gl.uniform_matrix_4_f32_slice(
                        self.transform.as_ref(),
                        false,
                        &placed(binder.view, frame),
                    );
                }
                // A renderer with a texture per image has no source rectangle to send, so the naive one skips it too.
                if changes(true, &mut last_source, sprite.region.uv) {
                    gl.uniform_4_f32_slice(self.source.as_ref(), &sprite.region.uv);
                }
                if changes(self.hoisted, &mut last_tint, sprite.tint) {
                    gl.uniform_4_f32_slice(
                        self.tint.as_ref(),
                        &sprite.tint.map(|channel| f32::from(channel) / 255.0),
                    );
                }
                binder.use_arrays(self.square.arrays());
                gl.draw_arrays(glow::TRIANGLES, 0, UnitSquare::VERTICES);
            }
        }
    }

    pub unsafe fn destroy(self, gl: &glow::Context) {
        // SAFETY: the caller vouches that the context is current.
        unsafe {
            gl.delete_program(self.program.id);
            gl.delete_buffer(self.square.0);
        }
    }
}

/// `view` times the matrix that takes the unit square to `frame`.
#[inline]
fn placed(view: &Matrix, frame: Frame) -> Matrix {
    let mut matrix = *view;
    for row in 0..4 {
        let apply = |[x, y]: [f32; 2]| view[row] * x + view[4 + row] * y;
        matrix[row] = apply(frame.across);
        matrix[4 + row] = apply(frame.down);
        matrix[12 + row] += apply(frame.origin);
    }
    matrix
}
