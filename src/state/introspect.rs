//! Asks the driver about shaders and linked programs.

use std::ffi::CString;

use super::program::Attribute;
use super::share::CompiledShader;
use super::{Element, Knowledge, Program, ProgramId, ProgramSource, State, Uniform};
use crate::gl::enums::*;
use crate::gl::{Driver, Scalar, Shape};

/// Longer shaders are not kept, so their draws are not merged.
const MAX_SOURCE_BYTES: u32 = 256 << 10;
/// Locations index a table, so a driver with very sparse ones has those uniforms forwarded.
const MAX_LOCATION: i32 = 1 << 16;

/// A uniform or attribute as the driver lists it.
pub struct Active {
    pub name: String,
    pub gl_type: u32,
    pub size: u32,
}

/// # Safety
/// The context must be current and `program` must be a program.
pub unsafe fn program_value(driver: &mut Driver, program: u32, name: u32) -> u32 {
    // SAFETY: the names that the proxy asks for have one value.
    driver.read(|gl, value| unsafe { gl.GetProgramiv(program, name, value) })
}

type ActiveGetter = unsafe fn(&mut Driver, u32, u32, i32, *mut i32, *mut u32, *mut u32, *mut u8);

unsafe fn actives(
    driver: &mut Driver,
    program: u32,
    [count, longest]: [u32; 2],
    get: ActiveGetter,
) -> Vec<Active> {
    // SAFETY: the caller vouches for the program; indices are below its count, and each name has room.
    unsafe {
        // Some mobile drivers report too short a longest name.
        let longest = program_value(driver, program, longest).max(255);
        let read = |index| {
            let (mut size, mut gl_type) = (0, 0);
            let name = driver.read_text(longest, |gl, room, length, text| {
                get(gl, program, index, room, length, &raw mut size, &raw mut gl_type, text);
            });
            Active { name: String::from_utf8_lossy(&name).into_owned(), gl_type, size }
        };
        (0..count).map(read).collect()
    }
}

/// # Safety
/// The context must be current and `program` must be linked.
pub unsafe fn active_uniforms(driver: &mut Driver, program: u32) -> Vec<Active> {
    // SAFETY: passed on to the caller.
    unsafe {
        let count = program_value(driver, program, ACTIVE_UNIFORMS);
        actives(driver, program, [count, ACTIVE_UNIFORM_MAX_LENGTH], Driver::GetActiveUniform)
    }
}

/// # Safety
/// The context must be current and `program` must be linked.
pub unsafe fn active_attributes(driver: &mut Driver, program: u32) -> Vec<Attribute> {
    // SAFETY: passed on to the caller.
    unsafe {
        let count = program_value(driver, program, ACTIVE_ATTRIBUTES);
        let attributes =
            actives(driver, program, [count, ACTIVE_ATTRIBUTE_MAX_LENGTH], Driver::GetActiveAttrib);
        let locate = |active: Active| {
            let name = CString::new(active.name).unwrap_or_default();
            let columns = shape_of(active.gl_type).map_or(1, |shape| shape.columns);
            let location = driver.GetAttribLocation(program, name.as_ptr());
            Attribute { name, location, span: active.size * u32::from(columns) }
        };
        attributes.into_iter().map(locate).collect()
    }
}

impl Uniform {
    pub fn is_sampler(&self) -> bool {
        is_sampler(self.gl_type)
    }

    /// The name that gives the location of one element.
    pub fn element_name(&self, index: usize) -> CString {
        let name = if self.is_array { format!("{}[{index}]", self.name) } else { self.name.clone() };
        CString::new(name).unwrap_or_default()
    }
}

fn is_sampler(gl_type: u32) -> bool {
    matches!(gl_type,
        SAMPLER_1D..=SAMPLER_2D_RECT_SHADOW
        | SAMPLER_1D_ARRAY..=SAMPLER_CUBE_SHADOW
        | INT_SAMPLER_1D..=UNSIGNED_INT_SAMPLER_BUFFER
        | SAMPLER_CUBE_MAP_ARRAY..=UNSIGNED_INT_SAMPLER_CUBE_MAP_ARRAY
        | SAMPLER_2D_MULTISAMPLE..=UNSIGNED_INT_SAMPLER_2D_MULTISAMPLE_ARRAY
        | SAMPLER_EXTERNAL_OES)
}

#[allow(non_upper_case_globals, reason = "GL spells the matrix types so")]
fn shape_of(gl_type: u32) -> Option<Shape> {
    let vector = |scalar, vec2: u32| Shape::vector(scalar, (gl_type - vec2 + 2) as u8);
    Some(match gl_type {
        FLOAT => Shape::vector(Scalar::Float, 1),
        INT | BOOL => Shape::vector(Scalar::Int, 1),
        UNSIGNED_INT => Shape::vector(Scalar::Uint, 1),
        FLOAT_VEC2..=FLOAT_VEC4 => vector(Scalar::Float, FLOAT_VEC2),
        INT_VEC2..=INT_VEC4 => vector(Scalar::Int, INT_VEC2),
        BOOL_VEC2..=BOOL_VEC4 => vector(Scalar::Int, BOOL_VEC2),
        UNSIGNED_INT_VEC2..=UNSIGNED_INT_VEC4 => vector(Scalar::Uint, UNSIGNED_INT_VEC2),
        FLOAT_MAT2 => Shape::matrix(2, 2),
        FLOAT_MAT3 => Shape::matrix(3, 3),
        FLOAT_MAT4 => Shape::matrix(4, 4),
        FLOAT_MAT2x3 => Shape::matrix(2, 3),
        FLOAT_MAT2x4 => Shape::matrix(2, 4),
        FLOAT_MAT3x2 => Shape::matrix(3, 2),
        FLOAT_MAT3x4 => Shape::matrix(3, 4),
        FLOAT_MAT4x2 => Shape::matrix(4, 2),
        FLOAT_MAT4x3 => Shape::matrix(4, 3),
        _ if is_sampler(gl_type) => Shape::vector(Scalar::Int, 1),
        _ => return None,
    })
}

impl State {
    /// Finds or adds the program of this name, unless it is not linked or is waiting to be deleted.
    ///
    /// # Safety
    /// The context must be current.
    pub unsafe fn introspect(&mut self, driver: &mut Driver, name: u32) -> Option<ProgramId> {
        if let Some(id) = self.programs.find(name) {
            return Some(id);
        }
        // SAFETY: the name is checked to be a linked program before more is asked.
        unsafe {
            if driver.IsProgram(name) == 0
                || program_value(driver, name, LINK_STATUS) == 0
                || program_value(driver, name, DELETE_STATUS) != 0
            {
                return None;
            }
            let (source, contested) = self.share.adopt_program(name);
            let mut program = Program { name, source, contested, ..Program::default() };
            for active in active_uniforms(driver, name) {
                self.add_uniform(driver, &mut program, active);
            }
            program.driver_words = program.words.clone();
            Some(self.programs.insert(program))
        }
    }

    unsafe fn add_uniform(&self, driver: &mut Driver, program: &mut Program, active: Active) {
        let first = program.elements.len();
        let uniform = Uniform {
            name: active.name.strip_suffix("[0]").unwrap_or(&active.name).to_owned(),
            gl_type: active.gl_type,
            is_array: active.size > 1 || active.name.ends_with("[0]"),
            elements: first..first + active.size as usize,
        };
        let highest = match active.gl_type {
            BOOL..=BOOL_VEC4 => 1,
            _ if uniform.is_sampler() => self.device.texture_units.saturating_sub(1),
            _ => u32::MAX,
        };
        for index in 0..active.size {
            // SAFETY: the program is linked and the name ends in a NUL.
            let location = unsafe {
                driver.GetUniformLocation(program.name, uniform.element_name(index as usize).as_ptr())
            };
            if location < 0 && index == 0 {
                // Built in, or part of a block.
                return;
            }
            let element = Element {
                location,
                shape: shape_of(active.gl_type),
                highest,
                offset: program.words.len() as u32,
                remaining: if uniform.is_array { active.size - index } else { 0 },
                uniform: program.uniforms.len() as u32,
                knowledge: Knowledge::Unknown,
                pending: false,
            };
            if (0..MAX_LOCATION).contains(&location) {
                let table = &mut program.by_location;
                table.resize(table.len().max(location as usize + 1), Program::NO_ELEMENT);
                table[location as usize] = program.elements.len() as u32;
            }
            program.words.resize(element.words().end, 0);
            program.elements.push(element);
        }
        program.uniforms.push(uniform);
    }

    /// Asks for the values that the program has not set since they were last forgotten.
    ///
    /// # Safety
    /// The context must be current, and no uniform may be pending.
    pub unsafe fn learn_uniforms(&mut self, driver: &mut Driver, id: ProgramId) {
        let Program { name, elements, words, .. } = &mut self.programs[id];
        for element in elements.iter_mut().filter(|element| element.knowledge < Knowledge::Learned) {
            let Some(shape) = element.shape.filter(|_| element.location >= 0) else { continue };
            let value = words[element.words()].as_mut_ptr();
            // SAFETY: the location is the program's, and `value` has room for its type.
            unsafe {
                match shape.scalar {
                    Scalar::Float => driver.GetUniformfv(*name, element.location, value),
                    Scalar::Int => driver.GetUniformiv(*name, element.location, value),
                    Scalar::Uint => driver.GetUniformuiv(*name, element.location, value),
                }
            }
            element.knowledge = Knowledge::Learned;
        }
    }

    /// Keeps the text that was just compiled. The program may replace or delete it before or after linking.
    ///
    /// # Safety
    /// The context must be current.
    pub unsafe fn note_compile(&mut self, driver: &mut Driver, shader: u32) {
        // SAFETY: the name is checked to be a shader before more is asked, and the text has room.
        unsafe {
            if driver.IsShader(shader) == 0 {
                return;
            }
            let [stage, length] = [SHADER_TYPE, SHADER_SOURCE_LENGTH]
                .map(|name| driver.read(|gl, to| gl.GetShaderiv(shader, name, to)));
            let text = (length <= MAX_SOURCE_BYTES).then(|| {
                driver
                    .read_text(length, |gl, room, written, to| gl.GetShaderSource(shader, room, written, to))
            });
            let compiled =
                text.map(|text| CompiledShader { stage, text: String::from_utf8_lossy(&text).into() });
            self.share.set_shader(shader, compiled, |name| driver.IsShader(name) != 0);
        }
    }

    /// Keeps the text behind a link. Its outcome is not asked for yet, as that would wait for the compiler.
    ///
    /// # Safety
    /// The context must be current.
    pub unsafe fn note_link(&mut self, driver: &mut Driver, program: u32) {
        self.forget_program(program);
        let mut shaders = [0_u32; 3];
        // SAFETY: the name is checked to be a program, and the array has the room that is claimed.
        let count: usize = unsafe {
            if driver.IsProgram(program) == 0 {
                return;
            }
            driver.read::<u32>(|gl, count| gl.GetAttachedShaders(program, 3, count, shaders.as_mut_ptr()))
                as usize
        };
        let stage = |wanted| {
            let mut compiled = shaders[..count].iter().filter_map(|&shader| self.share.shader(shader));
            compiled.find(|shader| shader.stage == wanted).map(|shader| shader.text)
        };
        let stages = stage(VERTEX_SHADER).zip(stage(FRAGMENT_SHADER)).filter(|_| count == 2);
        self.share
            .set_program_source(program, stages.map(|(vertex, fragment)| ProgramSource { vertex, fragment }));
    }
}
