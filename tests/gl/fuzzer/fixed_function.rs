//! The steps that only the compatibility profile has.

use glow::*;

use super::Feature;
use super::runner::{COLOR, COLOR_OFFSET, Runner, STRIDE};
use crate::raw::{bytes_of, offset};

// glow leaves out the deprecated names.
const ALL_ATTRIB_BITS: u32 = 0xFFFF_FFFF;
const ALPHA_TEST: u32 = 0x0BC0;
const AMBIENT: u32 = 0x1200;
const ATTRIB_STACK_DEPTH: u32 = 0x0BB0;
const CLIENT_VERTEX_ARRAY_BIT: u32 = 0x2;
const COLOR_ARRAY: u32 = 0x8076;
const COMPILE: u32 = 0x1300;
const COMPILE_AND_EXECUTE: u32 = 0x1301;
const CURRENT_BIT: u32 = 0x1;
const DECAL: u32 = 0x2101;
const DIFFUSE: u32 = 0x1201;
const ENABLE_BIT: u32 = 0x2000;
const FLAT: u32 = 0x1D00;
const FOG: u32 = 0x0B60;
const FOG_DENSITY: u32 = 0x0B62;
const LIGHT0: u32 = 0x4000;
const LIGHTING: u32 = 0x0B50;
const LIGHTING_BIT: u32 = 0x40;
const LIST_BASE: u32 = 0x0B32;
const LIST_BIT: u32 = 0x2_0000;
const MATRIX_MODE: u32 = 0x0BA0;
const MODELVIEW: u32 = 0x1700;
const MODELVIEW_MATRIX: u32 = 0x0BA6;
const MODULATE: u32 = 0x2100;
const POLYGON: u32 = 0x9;
const PROJECTION: u32 = 0x1701;
const QUAD_STRIP: u32 = 0x8;
const SCISSOR_BIT: u32 = 0x8_0000;
const SHADE_MODEL: u32 = 0x0B54;
const SMOOTH: u32 = 0x1D01;
const TEXTURE_BIT: u32 = 0x4_0000;
const TEXTURE_COORD_ARRAY: u32 = 0x8078;
const TEXTURE_ENV: u32 = 0x2300;
const TEXTURE_ENV_MODE: u32 = 0x2200;
const TRANSFORM_BIT: u32 = 0x1000;
const VIEWPORT_BIT: u32 = 0x800;

const LISTS: u32 = 4;
/// The least that a driver may have.
const MAX_PUSHES: usize = 16;

#[derive(Default)]
pub struct Objects {
    first_list: u32,
    /// How deep the server's attribute stack is.
    pushes: usize,
}

impl Runner<'_> {
    pub(super) fn set_up_legacy(&mut self) {
        if self.program.has(Feature::DisplayLists) {
            self.legacy.first_list = self.gl.GenLists(LISTS as i32);
        }
    }

    /// What a list or the attribute stack does with a texture's name once that is deleted differs between drivers.
    pub(super) fn forget_saved_texture_names(&mut self) {
        while self.legacy.pushes > 0 {
            self.pop_attributes();
        }
        if self.program.has(Feature::DisplayLists) {
            self.gl.DeleteLists(self.legacy.first_list, LISTS as i32);
        }
    }

    /// With or without a program. It sets the generic colour itself, since a list may hold it.
    pub(super) fn begin_and_end(&self, is_in_list: bool) {
        let gl = self.gl;
        gl.VertexAttrib4f(COLOR, self.level(), 1.0, 0.5, 1.0);
        if self.below(6) == 0 {
            return gl.Rectf(self.level() - 1.0, self.level() - 1.0, self.level(), self.level());
        }
        gl.Begin(self.pick(&[TRIANGLES, QUADS, TRIANGLE_STRIP, QUAD_STRIP, POLYGON, LINES]));
        for _ in 0..self.pick(&[3, 4, 4, 6]) {
            match self.below(24) {
                // Mesa 22 crashes on a list with an attribute that first comes in the middle of a primitive.
                _ if is_in_list => gl.Color4f(self.level(), 1.0, 1.0, 0.8),
                0..=3 => gl.Color4f(self.level(), 1.0, self.level(), 0.8),
                4..=7 => gl.TexCoord2f(self.fraction(), self.fraction()),
                8 | 9 => gl.VertexAttrib4f(COLOR, self.level(), 1.0, 0.5, 1.0),
                // Here these are errors, and set nothing.
                10 => gl.Disable(BLEND),
                11 => self.bind_texture(),
                _ => {}
            }
            gl.Vertex2f(self.fraction() - 0.5, self.fraction() - 0.5);
        }
        gl.End();
    }

    pub(super) fn use_fixed_function(&mut self) {
        let gl = self.gl;
        match self.below(12) {
            0 => gl.UseProgram(0),
            1 | 2 => self.draw_fixed_arrays(),
            3 => {
                let mut matrix = [0.0; 16];
                gl.GetFloatv(MODELVIEW_MATRIX, matrix.as_mut_ptr());
                gl.observe((
                    matrix,
                    [MATRIX_MODE, SHADE_MODEL, LIGHTING, ALPHA_TEST].map(|name| gl.integer(name)),
                ));
            }
            4..=7 => self.change_matrix(),
            _ => self.set_fixed_state(),
        }
    }

    /// A stack that overflows or underflows raises an error, and stays as it is.
    fn change_matrix(&self) {
        let gl = self.gl;
        match self.below(9) {
            0 => gl.MatrixMode(self.pick(&[MODELVIEW, MODELVIEW, PROJECTION, TEXTURE, 0xDEAD])),
            1 | 2 => gl.LoadIdentity(),
            3 => gl.LoadMatrixf(self.matrix().as_ptr()),
            4 => gl.MultMatrixf(self.matrix().as_ptr()),
            5 => gl.Translatef(self.level() * 0.2, self.level() * -0.2, 0.0),
            6 => gl.Rotatef(self.level() * 90.0, 0.0, 0.0, 1.0),
            7 => gl.PushMatrix(),
            _ => gl.PopMatrix(),
        }
    }

    fn set_fixed_state(&self) {
        let gl = self.gl;
        let capability = self.pick(&[TEXTURE_2D, TEXTURE_2D, ALPHA_TEST, LIGHTING, LIGHT0, FOG]);
        let color = [self.level(), 0.5, 1.0, 0.8];
        match self.below(11) {
            0 | 1 => gl.Enable(capability),
            2 | 3 => gl.Disable(capability),
            4 => gl.AlphaFunc(self.pick(&[GREATER, ALWAYS, 0]), self.level()),
            5 => gl.ShadeModel(self.pick(&[SMOOTH, FLAT, 0])),
            6 => gl.TexEnvi(TEXTURE_ENV, TEXTURE_ENV_MODE, self.pick(&[MODULATE, DECAL, REPLACE, 0xDEAD])),
            7 => gl.Fogf(FOG_DENSITY, self.pick(&[0.5, 2.0, -1.0])),
            8 => gl.Lightfv(LIGHT0, self.pick(&[AMBIENT, DIFFUSE]), color.as_ptr()),
            9 => gl.Materialfv(FRONT_AND_BACK, self.pick(&[AMBIENT, DIFFUSE]), color.as_ptr()),
            _ => gl.Color4f(color[0], color[1], color[2], color[3]),
        }
    }

    fn draw_fixed_arrays(&mut self) {
        let gl = self.gl;
        self.bind_default_vertex_array();
        gl.UseProgram(0);
        // While it is enabled, it takes the place of the vertex array.
        gl.DisableVertexAttribArray(0);
        let start = self.bind_vertices(self.pick(&[0, self.buffers[0]]));
        gl.VertexPointer(2, FLOAT, STRIDE as i32, offset(start));
        gl.ColorPointer(4, UNSIGNED_BYTE, STRIDE as i32, offset(start + COLOR_OFFSET));
        gl.TexCoordPointer(2, FLOAT, STRIDE as i32, offset(start + 4));
        let arrays = &[VERTEX_ARRAY, COLOR_ARRAY, TEXTURE_COORD_ARRAY][..self.pick(&[1, 2, 3])];
        for &array in arrays {
            gl.EnableClientState(array);
        }
        self.prepare_draw();
        for _ in 0..self.pick(&[1, 3]) {
            let (first, count) = self.range();
            gl.DrawArrays(self.pick(&[TRIANGLES, QUADS]), first, count);
        }
        for &array in arrays {
            gl.DisableClientState(array);
        }
        gl.EnableVertexAttribArray(0);
        // The draws have left these undefined.
        gl.Color4f(1.0, 1.0, 1.0, 0.8);
        gl.TexCoord2f(0.3, 0.3);
        if self.below(4) != 0 {
            gl.UseProgram(self.programs[self.in_use]);
        }
    }

    /// Calling a list that does not exist does nothing.
    pub(super) fn use_display_list(&self) {
        let (gl, first) = (self.gl, self.legacy.first_list);
        let list = first + self.below(LISTS as usize) as u32;
        match self.below(10) {
            0..=2 => {
                gl.NewList(list, self.pick(&[COMPILE, COMPILE_AND_EXECUTE]));
                for _ in 0..self.pick(&[1, 2, 4]) {
                    self.add_to_list(list);
                }
                gl.EndList();
            }
            3..=6 => gl.CallList(list),
            7 => gl.ListBase(self.pick(&[0, first, first + 1])),
            8 => gl.CallLists(2, UNSIGNED_BYTE, bytes_of(&[self.pick(&[0_u8, 1]), self.pick(&[1, 2])])),
            _ => gl.observe(gl.integer(LIST_BASE) == first),
        }
    }

    fn add_to_list(&self, list: u32) {
        match self.below(9) {
            0..=2 => self.set_server_state(),
            3 => self.bind_texture(),
            4 => self.begin_and_end(true),
            5 => self.change_matrix(),
            6 => self.set_fixed_state(),
            7 => self.gl.ListBase(self.legacy.first_list),
            // Only an earlier one, so that no list reaches itself.
            _ => self.gl.CallList(list - 1),
        }
    }

    fn pop_attributes(&mut self) {
        self.gl.PopAttrib();
        self.legacy.pushes = self.legacy.pushes.saturating_sub(1);
        // It may have been saved while it was undefined.
        self.constant_color_is_defined = false;
    }

    pub(super) fn use_attribute_stack(&mut self) {
        let gl = self.gl;
        match self.below(8) {
            0..=2 if self.legacy.pushes < MAX_PUSHES => {
                let groups = [
                    ALL_ATTRIB_BITS,
                    COLOR_BUFFER_BIT,
                    CURRENT_BIT,
                    DEPTH_BUFFER_BIT,
                    ENABLE_BIT,
                    LIGHTING_BIT,
                    LIST_BIT,
                    SCISSOR_BIT,
                    TEXTURE_BIT,
                    TRANSFORM_BIT,
                    VIEWPORT_BIT,
                ];
                gl.PushAttrib(self.pick(&groups) | self.pick(&groups));
                self.legacy.pushes += 1;
            }
            0..=5 => self.pop_attributes(),
            6 => gl.observe(gl.integer(ATTRIB_STACK_DEPTH)),
            _ => {
                let had_color_array = self.vertex_arrays[self.bound_array].has_color_array;
                gl.PushClientAttrib(CLIENT_VERTEX_ARRAY_BIT);
                self.point_arrays();
                self.draw(TRIANGLES);
                gl.PopClientAttrib();
                self.vertex_arrays[self.bound_array].has_color_array = had_color_array;
                // Mesa does not put back an array whose buffer has been deleted.
                if !had_color_array {
                    gl.DisableVertexAttribArray(COLOR);
                }
            }
        }
    }
}
