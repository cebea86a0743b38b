//! A copy of a program in which some uniforms, and one texture, can differ from draw to draw.

use std::ffi::CString;

use super::cost::{self, Nanoseconds};
use super::glsl::{self, Changes, DRAW_ATTRIBUTE};
use super::journal::upload_uniform;
use super::plan::Plan;
use crate::gl::enums::*;
use crate::gl::{Api, Command, Device, Driver, Scalar, Shape};
use crate::state::{Program, active_attributes, active_uniforms};

/// How much a variant has room for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VariantCapacity {
    /// The length of each moved uniform's array.
    pub draws: usize,
    /// The textures that the switched sampler can choose from. With 1, nothing is switched.
    pub textures: usize,
}

/// What a variant takes per draw. Uniforms are given as elements of the original.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Design {
    pub moved: Vec<usize>,
    pub switched: Option<usize>,
    pub capacity: VariantCapacity,
    /// It may pass the draw's number in a `flat` varying.
    pub is_flat: bool,
}

impl Design {
    pub fn elements(&self) -> impl Iterator<Item = usize> {
        self.moved.iter().copied().chain(self.switched)
    }
}

/// What kept a design from working.
#[derive(Clone, Copy)]
pub enum Culprit {
    Element(usize),
    Unknown,
}

/// A uniform that is taken per draw.
struct Moved {
    /// Where the original keeps its value.
    offset: usize,
    shape: Shape,
    location: i32,
    /// One value for each draw in the batch.
    values: Vec<u32>,
}

#[derive(Default)]
pub struct Variant {
    pub name: u32,
    pub design: Design,
    /// By element of the original.
    pub is_moved: Vec<bool>,
    moved: Vec<Moved>,
    /// The location of the sampler for each choice of texture, with the unit that it was last given.
    samplers: Vec<(i32, Option<u32>)>,
    /// The original's other elements, with their locations here.
    kept: Vec<(usize, i32)>,
    /// Their values in the driver, laid out as in the original. Empty until first sent.
    sent: Vec<u32>,
    /// Each uniform block's index in the original and here.
    blocks: Vec<(u32, u32)>,
    pub block_bindings_changed: bool,
}

/// Every name in the fragment shader that the driver knows as an output, however it was declared, with its location.
fn outputs(driver: &mut Driver, device: &Device, plan: &Plan, program: u32) -> Vec<(CString, i32)> {
    let fragment = plan.shaders.iter().map(|[_, fragment]| fragment);
    let can_declare = fragment.filter(|shader| shader.version >= 130 && device.version >= 30);
    let names = can_declare.flat_map(|shader| shader.names()).filter(|name| !name.starts_with("gl_"));
    let locate = |name: CString| {
        // SAFETY: the name ends in a NUL.
        let location = unsafe { driver.GetFragDataLocation(program, name.as_ptr()) };
        (location >= 0).then_some((name, location))
    };
    names.filter_map(|name| CString::new(name).ok()).filter_map(locate).collect()
}

impl Variant {
    /// Hands the shaders to the driver, with the original's attribute and output locations. It does not wait.
    pub fn link(
        driver: &mut Driver,
        device: &Device,
        program: &Program,
        plan: &Plan,
        design: Design,
    ) -> Result<Self, Culprit> {
        let names: Vec<&str> = design.moved.iter().map(|&at| program.element_name(at)).collect();
        let changes = Changes {
            moved: &names,
            draws: design.capacity.draws,
            switched: design.switched.map(|at| (program.element_name(at), design.capacity.textures)),
            only_sampler: plan.samplers.len() == 1,
            es: device.api == Api::Es,
            may_be_flat: design.is_flat,
        };
        let sources = plan.shaders.as_ref().and_then(|shaders| glsl::rewrite(shaders, &changes));
        let sources = sources.ok_or(design.switched.map_or(Culprit::Unknown, Culprit::Element))?;
        let tag = (DRAW_ATTRIBUTE, plan.free_location.ok_or(Culprit::Unknown)? as i32);
        let name = driver.CreateProgram();
        let shaders = [VERTEX_SHADER, FRAGMENT_SHADER].map(|stage| driver.CreateShader(stage));
        for (shader, source) in shaders.into_iter().zip(sources) {
            let source = CString::new(source).unwrap_or_default();
            // SAFETY: there is one string, which ends in a NUL.
            unsafe { driver.ShaderSource(shader, 1, [source.as_ptr()].as_ptr(), std::ptr::null::<i32>()) };
            driver.CompileShader(shader);
            driver.AttachShader(name, shader);
            driver.DeleteShader(shader);
        }
        let attributes = plan.attributes.iter().map(|attribute| (&*attribute.name, attribute.location));
        for (attribute, location) in attributes.chain([tag]).filter(|&(_, location)| location >= 0) {
            // SAFETY: the name ends in a NUL.
            unsafe { driver.BindAttribLocation(name, location as u32, attribute.as_ptr()) };
        }
        if device.api != Api::Es && driver.can_call(Command::BindFragDataLocation) {
            for (output, location) in outputs(driver, device, plan, program.name) {
                // SAFETY: the name ends in a NUL.
                unsafe { driver.BindFragDataLocation(name, location as u32, output.as_ptr()) };
            }
        }
        driver.LinkProgram(name);
        // This frees the shaders, whose names the program could otherwise stumble on.
        for shader in shaders {
            driver.DetachShader(name, shader);
        }
        Ok(Self { name, design, block_bindings_changed: true, ..Self::default() })
    }

    /// Whether [`Self::finish`] would have to wait for a compiler that runs on another thread.
    pub fn is_compiling(&self, driver: &mut Driver, device: &Device) -> bool {
        (device.has("KHR_parallel_shader_compile") || device.has("ARB_parallel_shader_compile"))
            && driver.program_value(self.name, COMPLETION_STATUS_KHR) == 0
    }

    /// Accepts the link only if the driver reports the original's interface, with just the intended changes.
    pub fn finish(
        &mut self,
        driver: &mut Driver,
        device: &Device,
        program: &Program,
        plan: &Plan,
    ) -> Result<(), Culprit> {
        if driver.program_value(self.name, LINK_STATUS) == 0 {
            return Err(Culprit::Unknown);
        }
        self.match_uniforms(driver, program)?;
        let mut attributes = active_attributes(driver, self.name);
        let tag = attributes.iter().position(|attribute| *attribute.name == *DRAW_ATTRIBUTE);
        let tag = attributes.swap_remove(tag.ok_or(Culprit::Unknown)?);
        let is_same = Some(tag.location as u32) == plan.free_location
            && attributes.len() == plan.attributes.len()
            && attributes.iter().all(|attribute| plan.attributes.contains(attribute))
            && outputs(driver, device, plan, self.name) == outputs(driver, device, plan, program.name);
        if !is_same {
            return Err(Culprit::Unknown);
        }
        self.match_blocks(driver, program, plan.blocks).ok_or(Culprit::Unknown)
    }

    /// A replaced uniform that is still there shows a declaration or a use that the rewriter did not see, and any
    /// other that has come or gone shows that the variant computes something else.
    fn match_uniforms(&mut self, driver: &mut Driver, program: &Program) -> Result<(), Culprit> {
        let mut list = |name| {
            let actives = active_uniforms(driver, name).into_iter();
            actives
                .map(|active| (active.name.trim_end_matches("[0]").to_owned(), active.gl_type, active.size))
                .collect::<std::collections::BTreeSet<_>>()
        };
        let (mut expected, mut found) = (list(program.name), list(self.name));
        // SAFETY: the name ends in a NUL.
        let mut locate = |name: CString| unsafe { driver.GetUniformLocation(self.name, name.as_ptr()) };
        let mut replace = |at: usize, name: String, size: usize| {
            let uniform = &program.uniforms[program.elements[at].uniform as usize];
            let original = (uniform.name.clone(), uniform.gl_type, 1);
            expected.remove(&original);
            let location = locate(CString::new(&*name).unwrap_or_default());
            let is_replaced =
                found.remove(&(name, uniform.gl_type, size as u32)) && !found.contains(&original);
            if is_replaced { Ok(location) } else { Err(Culprit::Element(at)) }
        };
        let VariantCapacity { draws, textures } = self.design.capacity;
        self.is_moved = vec![false; program.elements.len()];
        for (position, &at) in self.design.moved.iter().enumerate() {
            let (element, location) =
                (&program.elements[at], replace(at, glsl::array_name(position), draws)?);
            let shape = element.shape.ok_or(Culprit::Element(at))?;
            let values = vec![0; draws * shape.words()];
            self.moved.push(Moved { offset: element.offset as usize, shape, location, values });
            self.is_moved[at] = true;
        }
        if let Some(at) = self.design.switched {
            for choice in 0..textures {
                self.samplers.push((replace(at, glsl::sampler_name(choice), 1)?, None));
            }
        }
        if expected != found {
            return Err(Culprit::Unknown);
        }
        for uniform in &program.uniforms {
            for (index, at) in uniform.elements.clone().enumerate() {
                let location = locate(uniform.element_name(index));
                if location >= 0 {
                    self.kept.push((at, location));
                }
            }
        }
        Ok(())
    }

    fn match_blocks(&mut self, driver: &mut Driver, program: &Program, count: u32) -> Option<()> {
        for index in 0..count {
            // SAFETY: the name has as much room as is claimed, and ends in a NUL.
            let here = unsafe {
                let name = driver.read_text(1024, |gl, room, length, text| {
                    gl.GetActiveUniformBlockName(program.name, index, room, length, text);
                });
                // An array of blocks needs an index that is the same for a whole draw.
                if name.contains(&b'[') {
                    return None;
                }
                driver.GetUniformBlockIndex(self.name, CString::new(name).ok()?.as_ptr())
            };
            if here == INVALID_INDEX {
                return None;
            }
            self.blocks.push((index, here));
        }
        Some(())
    }

    /// How many draws can have values of their own.
    pub fn draw_limit(&self) -> usize {
        if self.moved.is_empty() { usize::MAX } else { self.design.capacity.draws }
    }

    /// What [`Self::upload`] and the driver spend on each batch.
    pub fn cost(&self) -> Nanoseconds {
        let words = self.moved.iter().map(|moved| moved.values.len()).sum();
        cost::variant(words, self.kept.len(), self.design.capacity.textures)
    }

    /// Keeps the moved uniforms' present values as those of a draw within the limit.
    #[inline(always)]
    pub fn keep_values(&mut self, program: &Program, draw: usize) {
        for moved in &mut self.moved {
            let (from, words) = (&program.words[moved.offset..], moved.shape.words());
            let to = &mut moved.values[draw * words..];
            // A constant size spares a call to `memcpy`.
            match words {
                4 => to[..4].copy_from_slice(&from[..4]),
                16 => to[..16].copy_from_slice(&from[..16]),
                2 => to[..2].copy_from_slice(&from[..2]),
                1 => to[0] = from[0],
                _ => to[..words].copy_from_slice(&from[..words]),
            }
        }
    }

    /// Sends the values of the batch's draws, and whichever of the original's others have changed since the last
    /// batch. `units` gives the unit for each choice of texture. This variant must be in use.
    pub fn upload(
        &mut self,
        driver: &mut Driver,
        program: &Program,
        draws: usize,
        units: impl Iterator<Item = u32>,
    ) {
        let first_use = self.sent.is_empty();
        self.sent.resize(program.words.len(), 0);
        for &(at, location) in &self.kept {
            let element = &program.elements[at];
            let (value, sent) = (program.driver_value(element), &mut self.sent[element.words()]);
            if let Some(shape) = element.shape.filter(|_| first_use || value != sent) {
                sent.copy_from_slice(value);
                upload_uniform(driver, location, shape, value);
            }
        }
        for moved in &self.moved {
            upload_uniform(driver, moved.location, moved.shape, &moved.values[..draws * moved.shape.words()]);
        }
        for ((location, sent), unit) in self.samplers.iter_mut().zip(units) {
            if sent.replace(unit) != Some(unit) {
                upload_uniform(driver, *location, Shape::vector(Scalar::Int, 1), &[unit]);
            }
        }
        if std::mem::take(&mut self.block_bindings_changed) {
            for &(original, here) in &self.blocks {
                // SAFETY: the name has one value.
                let binding = driver.read(|gl, to| unsafe {
                    gl.GetActiveUniformBlockiv(program.name, original, UNIFORM_BLOCK_BINDING, to)
                });
                driver.UniformBlockBinding(self.name, here, binding);
            }
        }
    }
}
