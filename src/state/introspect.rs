//! Asks the driver about shaders and linked programs.

use std::ffi::CString;

use super::program::Attribute;
use super::{CompiledShader, Element, Knowledge, Program, ProgramId, ProgramSource, State, Uniform};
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

type ActiveGetter = unsafe fn(&mut Driver, u32, u32, i32, *mut i32, *mut u32, *mut u32, *mut u8);

fn actives(driver: &mut Driver, program: u32, [count, longest]: [u32; 2], get: ActiveGetter) -> Vec<Active> {
    let count = driver.program_value(program, count);
    // Some mobile drivers report too short a longest name.
    let longest = driver.program_value(program, longest).max(255);
    let read = |index| {
        let (mut size, mut gl_type) = (0, 0);
        // SAFETY: the name has as much room as is claimed, and the other results are one value each.
        let name = driver.read_text(longest, |gl, room, length, text| unsafe {
            get(gl, program, index, room, length, &raw mut size, &raw mut gl_type, text);
        });
        Active { name: String::from_utf8_lossy(&name).into_owned(), gl_type, size }
    };
    (0..count).map(read).collect()
}

/// `program` must be linked.
pub fn active_uniforms(driver: &mut Driver, program: u32) -> Vec<Active> {
    actives(driver, program, [ACTIVE_UNIFORMS, ACTIVE_UNIFORM_MAX_LENGTH], Driver::GetActiveUniform)
}

/// `program` must be linked.
pub fn active_attributes(driver: &mut Driver, program: u32) -> Vec<Attribute> {
    let attributes =
        actives(driver, program, [ACTIVE_ATTRIBUTES, ACTIVE_ATTRIBUTE_MAX_LENGTH], Driver::GetActiveAttrib);
    let locate = |active: Active| {
        let name = CString::new(active.name).unwrap_or_default();
        let columns = shape_of(active.gl_type).map_or(1, |shape| shape.columns);
        // SAFETY: the name ends in a NUL.
        let location = unsafe { driver.GetAttribLocation(program, name.as_ptr()) };
        Attribute { name, location, span: active.size * u32::from(columns) }
    };
    attributes.into_iter().map(locate).collect()
}

/// The shaders that are attached to a program.
pub fn attached_shaders(driver: &mut Driver, program: u32) -> Vec<u32> {
    let mut shaders = vec![0; 64];
    // SAFETY: there is as much room as is claimed.
    let count: u32 =
        driver.read(|gl, count| unsafe { gl.GetAttachedShaders(program, 64, count, shaders.as_mut_ptr()) });
    shaders.truncate(count as usize);
    shaders
}

/// Fills `words` with what the driver has for one element.
pub(super) fn read_uniform(driver: &mut Driver, program: u32, element: &Element, words: &mut [u32]) {
    let Some(shape) = element.shape.filter(|shape| element.location >= 0 && shape.words() <= words.len())
    else {
        return;
    };
    // SAFETY: the location is the program's, and there is room for its type.
    unsafe {
        match shape.scalar {
            Scalar::Float => driver.GetUniformfv(program, element.location, words.as_mut_ptr()),
            Scalar::Int => driver.GetUniformiv(program, element.location, words.as_mut_ptr()),
            Scalar::Uint => driver.GetUniformuiv(program, element.location, words.as_mut_ptr()),
        }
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
pub fn shape_of(gl_type: u32) -> Option<Shape> {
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
    pub fn introspect(&mut self, driver: &mut Driver, name: u32) -> Option<ProgramId> {
        if let Some(id) = self.programs.refresh(name) {
            return Some(id);
        }
        if driver.IsProgram(name) == 0
            || driver.program_value(name, LINK_STATUS) == 0
            || driver.program_value(name, DELETE_STATUS) != 0
        {
            return None;
        }
        let (source, contested) = self.share.objects().adopt_program(name, &self.share.mailbox);
        let mut program = Program { name, source, contested, ..Program::default() };
        for active in active_uniforms(driver, name) {
            self.add_uniform(driver, &mut program, active);
        }
        program.driver_words = program.words.clone();
        Some(self.programs.insert(program))
    }

    fn add_uniform(&self, driver: &mut Driver, program: &mut Program, active: Active) {
        let first = program.elements.len();
        let uniform = Uniform {
            name: active.name.strip_suffix("[0]").unwrap_or(&active.name).to_owned(),
            gl_type: active.gl_type,
            is_array: active.size > 1 || active.name.ends_with("[0]"),
            elements: first..first + active.size as usize,
        };
        let is_boolean = matches!(active.gl_type, BOOL..=BOOL_VEC4);
        let highest = match active.gl_type {
            _ if is_boolean => 1,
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
                is_boolean,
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

    /// Asks for the values that the program has not set since they were last forgotten. None may be pending.
    pub fn learn_uniforms(&mut self, driver: &mut Driver, id: ProgramId) {
        let Program { name, elements, words, .. } = &mut self.programs[id];
        for element in elements {
            if element.knowledge < Knowledge::Learned && element.shape.is_some() && element.location >= 0 {
                read_uniform(driver, *name, element, &mut words[element.words()]);
                element.knowledge = Knowledge::Learned;
            }
        }
    }

    /// Keeps the text that was just compiled. The program may replace or delete it before or after linking.
    pub fn note_compile(&mut self, driver: &mut Driver, shader: u32) {
        if driver.IsShader(shader) == 0 {
            return;
        }
        let [stage, length] = [SHADER_TYPE, SHADER_SOURCE_LENGTH]
            // SAFETY: both names have one value.
            .map(|name| driver.read(|gl, to| unsafe { gl.GetShaderiv(shader, name, to) }));
        let mut compiled = None;
        if length <= MAX_SOURCE_BYTES {
            // SAFETY: the text has as much room as is claimed.
            let text = driver.read_text(length, |gl, room, written, to| unsafe {
                gl.GetShaderSource(shader, room, written, to)
            });
            compiled = Some(CompiledShader { stage, text: String::from_utf8_lossy(&text).into() });
        }
        self.share.objects().set_shader(shader, compiled, |name| driver.IsShader(name) != 0);
    }

    /// Keeps the text behind a link. Its outcome is not asked for yet, as that would wait for the compiler.
    pub fn note_link(&mut self, driver: &mut Driver, program: u32) {
        self.forget_program(program);
        if driver.IsProgram(program) == 0 {
            return;
        }
        let shaders = attached_shaders(driver, program);
        let mut objects = self.share.objects();
        let stage = |wanted| {
            let mut compiled = shaders.iter().filter_map(|shader| objects.shaders.get(shader));
            compiled.find(|shader| shader.stage == wanted).map(|shader| shader.text.clone())
        };
        let stages = stage(VERTEX_SHADER).zip(stage(FRAGMENT_SHADER)).filter(|_| shaders.len() == 2);
        objects
            .set_program_source(program, stages.map(|(vertex, fragment)| ProgramSource { vertex, fragment }));
    }
}
