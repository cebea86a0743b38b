//! What a program's link has decided, which another driver would decide differently, and the values of its uniforms.

use std::ffi::CString;

use super::Snapshot;
use crate::gl::enums::*;
use crate::gl::{Api, Command, ObjectKind, Scalar, Since};
use crate::record::ask::{ask, ask_for_name, ask_for_room};
use crate::record::call::args;
use crate::state::{active_attributes, active_uniforms, shape_of};

const STAGES: [(u32, u32, Since); 6] = [
    (VERTEX_SHADER, VERTEX_SHADER_BIT, Since::ALWAYS),
    (FRAGMENT_SHADER, FRAGMENT_SHADER_BIT, Since::ALWAYS),
    (GEOMETRY_SHADER, GEOMETRY_SHADER_BIT, Since::both(32, 32)),
    (TESS_CONTROL_SHADER, TESS_CONTROL_SHADER_BIT, Since::both(40, 32)),
    (TESS_EVALUATION_SHADER, TESS_EVALUATION_SHADER_BIT, Since::both(40, 32)),
    (COMPUTE_SHADER, COMPUTE_SHADER_BIT, Since::both(43, 31)),
];

/// One location of a linked program.
pub struct Location {
    location: u32,
    gl_type: u32,
}

/// The getter for a uniform's type, the bytes in one value, and the name of the setter without its `glUniform`.
#[allow(non_upper_case_globals, reason = "GL spells the matrix types so")]
fn accessors(gl_type: u32) -> Option<(Command, usize, String)> {
    let doubles = [(2, 2), (3, 3), (4, 4), (2, 3), (2, 4), (3, 2), (3, 4), (4, 2), (4, 3)];
    let vector = |first: u32| (1, gl_type - first + 2);
    let (getter, suffix, (columns, rows)) = match gl_type {
        DOUBLE => (Command::GetUniformdv, "dv", (1, 1)),
        DOUBLE_VEC2..=DOUBLE_VEC4 => (Command::GetUniformdv, "dv", vector(DOUBLE_VEC2)),
        DOUBLE_MAT2..=DOUBLE_MAT4x3 => {
            (Command::GetUniformdv, "dv", doubles[(gl_type - DOUBLE_MAT2) as usize])
        }
        INT64_ARB => (Command::GetUniformi64vARB, "i64vARB", (1, 1)),
        INT64_VEC2_ARB..=INT64_VEC4_ARB => (Command::GetUniformi64vARB, "i64vARB", vector(INT64_VEC2_ARB)),
        UNSIGNED_INT64_ARB => (Command::GetUniformi64vARB, "ui64vARB", (1, 1)),
        UNSIGNED_INT64_VEC2_ARB..=UNSIGNED_INT64_VEC4_ARB => {
            (Command::GetUniformi64vARB, "ui64vARB", vector(UNSIGNED_INT64_VEC2_ARB))
        }
        _ if is_image(gl_type) => (Command::GetUniformiv, "iv", (1, 1)),
        _ => {
            let shape = shape_of(gl_type)?;
            let size = (shape.columns.into(), shape.rows.into());
            match shape.scalar {
                Scalar::Float => (Command::GetUniformfv, "fv", size),
                Scalar::Int => (Command::GetUniformiv, "iv", size),
                Scalar::Uint => (Command::GetUniformuiv, "uiv", size),
            }
        }
    };
    let form = match columns {
        1 => format!("{rows}{suffix}"),
        _ if columns == rows => format!("Matrix{rows}{suffix}"),
        _ => format!("Matrix{columns}x{rows}{suffix}"),
    };
    Some((getter, (columns * rows) as usize * getter.parameters()[2].kind.width(), form))
}

fn is_image(gl_type: u32) -> bool {
    (IMAGE_1D..=UNSIGNED_INT_IMAGE_2D_MULTISAMPLE_ARRAY).contains(&gl_type)
}

/// Each takes a program that is linked.
impl Snapshot<'_> {
    /// Records calls after which any driver's link gives the inputs and outputs the places that this one has.
    pub(super) fn pin_interface(&mut self, program: u32) {
        for attribute in active_attributes(self.driver, program).into_iter().filter(|each| each.location >= 0)
        {
            self.emit(
                Command::BindAttribLocation,
                &args![program, attribute.location, attribute.name.as_bytes()],
            );
        }
        self.pin_outputs(program);
        if self.has(Command::TransformFeedbackVaryings) {
            self.pin_varyings(program);
        }
    }

    fn resources(&mut self, program: u32, interface: u32) -> Vec<(u32, Vec<u8>)> {
        let count = self.ask(Command::GetProgramInterfaceiv, &[program, interface, ACTIVE_RESOURCES]);
        (0..count)
            .map(|at| {
                (at, ask_for_name(self.driver, Command::GetProgramResourceName, &[program, interface, at]))
            })
            .collect()
    }

    fn resource_value(&mut self, program: u32, (interface, index): (u32, u32), name: u32) -> u32 {
        // SAFETY: one property is asked for, and there is room for one value.
        self.driver.read(|gl, to| unsafe {
            gl.GetProgramResourceiv(
                program,
                interface,
                index,
                1,
                &raw const name,
                1,
                std::ptr::null_mut::<i32>(),
                to,
            )
        })
    }

    fn pin_outputs(&mut self, program: u32) {
        // On GLES they have their places in the shader, unless an extension has been used to bind them.
        let is_fixed = self.state.device.api == Api::Es && !self.has_called("BindFragDataLocation");
        if is_fixed || !self.has(Command::BindFragDataLocationIndexed) {
            return;
        }
        let outputs = self.resources(program, PROGRAM_OUTPUT);
        let is_alone = outputs.len() == 1;
        for (at, name) in outputs.into_iter().filter(|(_, name)| !name.starts_with(b"gl_")) {
            if self.resource_value(program, (PROGRAM_OUTPUT, at), REFERENCED_BY_FRAGMENT_SHADER) == 0 {
                continue;
            }
            let [location, index] = [LOCATION, LOCATION_INDEX]
                .map(|name| self.resource_value(program, (PROGRAM_OUTPUT, at), name));
            let name = name.strip_suffix(b"[0]").unwrap_or(&name);
            if index == 1 {
                self.emit(Command::BindFragDataLocationIndexed, &args![program, location, index, name]);
            } else if location != 0 || !is_alone {
                self.emit(Command::BindFragDataLocation, &args![program, location, name]);
            }
        }
    }

    fn pin_varyings(&mut self, program: u32) {
        let (count, mut names) =
            (self.driver.program_value(program, TRANSFORM_FEEDBACK_VARYINGS), Vec::new());
        for at in 0..count {
            let (mut size, mut kind) = (0, 0);
            // SAFETY: the name has as much room as is claimed, and the other results are one value each.
            names.extend(self.driver.read_text(1024, |gl, room, length, text| unsafe {
                gl.GetTransformFeedbackVarying(program, at, room, length, &raw mut size, &raw mut kind, text)
            }));
            names.push(0);
        }
        if count > 0 {
            let mode = self.driver.program_value(program, TRANSFORM_FEEDBACK_BUFFER_MODE);
            self.emit(Command::TransformFeedbackVaryings, &args![program, count, &names, mode]);
        }
    }

    /// Records that the link has worked, and a lookup of each location and index, from which a replay learns its own.
    pub(super) fn look_up_interface(&mut self, program: u32) -> Vec<Location> {
        self.emit(Command::GetProgramiv, &args![program, LINK_STATUS, &[1_u32][..]]);
        let mut locations = Vec::new();
        for active in active_uniforms(self.driver, program) {
            let stem = active.name.strip_suffix("[0]").unwrap_or(&active.name);
            let is_array = active.size > 1 || stem != active.name;
            for index in 0..active.size {
                let name = CString::new(if is_array { format!("{stem}[{index}]") } else { stem.into() })
                    .unwrap_or_default();
                // SAFETY: the name ends in a NUL.
                let Ok(location) =
                    u32::try_from(unsafe { self.driver.GetUniformLocation(program, name.as_ptr()) })
                else {
                    break;
                };
                self.emit_with_result(
                    Command::GetUniformLocation,
                    &args![program, name.as_bytes()],
                    location,
                );
                locations.push(Location { location, gl_type: active.gl_type });
            }
        }
        for block in self.uniform_blocks(program) {
            let name = ask_for_name(self.driver, Command::GetActiveUniformBlockName, &[program, block]);
            self.emit_with_result(Command::GetUniformBlockIndex, &args![program, &name], block);
        }
        for (block, name) in self.storage_blocks(program) {
            self.emit_with_result(
                Command::GetProgramResourceIndex,
                &args![program, SHADER_STORAGE_BLOCK, &name],
                block,
            );
        }
        locations
    }

    fn uniform_blocks(&mut self, program: u32) -> std::ops::Range<u32> {
        0..if self.has(Command::UniformBlockBinding) {
            self.driver.program_value(program, ACTIVE_UNIFORM_BLOCKS)
        } else {
            0
        }
    }

    /// GLES fixes their bindings in the shader.
    fn storage_blocks(&mut self, program: u32) -> Vec<(u32, Vec<u8>)> {
        if self.has(Command::ShaderStorageBlockBinding) {
            self.resources(program, SHADER_STORAGE_BLOCK)
        } else {
            Vec::new()
        }
    }

    /// Records what can change without a link.
    pub(super) fn values(&mut self, program: u32, locations: &[Location]) {
        self.emit(Command::UseProgram, &args![program]);
        let is_es = self.state.device.api == Api::Es;
        for &Location { location, gl_type } in
            locations.iter().filter(|each| !is_es || !is_image(each.gl_type))
        {
            let found = accessors(gl_type).and_then(|(getter, size, form)| {
                Some((getter, size, Command::find(format!("glUniform{form}").as_bytes())?))
            });
            let Some((getter, size, setter)) = found else {
                self.lack(
                    ObjectKind::Program,
                    program,
                    "the values of uniforms whose type is an extension's",
                );
                continue;
            };
            let room = ask_for_room(self.driver, getter, &[program, location]);
            let value: &[u8] = &bytemuck::cast_slice(&room)[..size];
            if setter.parameters().len() == 4 {
                self.emit(setter, &args![location, 1, 0, value]);
            } else {
                self.emit(setter, &args![location, 1, value]);
            }
        }
        for block in self.uniform_blocks(program) {
            let binding =
                self.ask(Command::GetActiveUniformBlockiv, &[program, block, UNIFORM_BLOCK_BINDING]);
            self.emit(Command::UniformBlockBinding, &args![program, block, binding]);
        }
        for (block, _) in self.storage_blocks(program) {
            let binding = self.resource_value(program, (SHADER_STORAGE_BLOCK, block), BUFFER_BINDING);
            self.emit(Command::ShaderStorageBlockBinding, &args![program, block, binding]);
        }
        if self.has_called("UniformSubroutines") {
            self.look_up_subroutines(program);
        }
    }

    pub(super) fn stages(&self) -> Vec<(u32, u32)> {
        STAGES.iter().filter(|stage| self.is(stage.2)).map(|&(stage, bit, _)| (stage, bit)).collect()
    }

    fn look_up_subroutines(&mut self, program: u32) {
        for (stage, _) in self.stages() {
            for at in 0..self.ask(Command::GetProgramStageiv, &[program, stage, ACTIVE_SUBROUTINES]) {
                let name = ask_for_name(self.driver, Command::GetActiveSubroutineName, &[program, stage, at]);
                self.emit_with_result(Command::GetSubroutineIndex, &args![program, stage, &name], at);
            }
        }
    }

    /// After the program is bound, since that resets them.
    pub(super) fn subroutines(&mut self) {
        let program = self.driver.integer(CURRENT_PROGRAM);
        if program == 0 || !self.has_called("UniformSubroutines") {
            return;
        }
        for (stage, _) in self.stages() {
            let count =
                self.ask(Command::GetProgramStageiv, &[program, stage, ACTIVE_SUBROUTINE_UNIFORM_LOCATIONS]);
            let chosen: Vec<u32> = (0..count)
                .map(|at| ask::<1>(self.driver, Command::GetUniformSubroutineuiv, &[stage, at])[0])
                .collect();
            if count > 0 {
                self.emit(Command::UniformSubroutinesuiv, &args![stage, count, &chosen]);
            }
        }
    }
}
