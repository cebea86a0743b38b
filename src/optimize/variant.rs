//! A copy of a program in which some uniforms, and one texture, can differ from draw to draw.

use std::ffi::CString;

use super::glsl::{self, Changes, DRAW_ATTRIBUTE};
use super::journal::upload_uniform;
use super::plan::Plan;
use crate::gl::enums::*;
use crate::gl::{Api, Command, Device, Driver, Scalar, Shape};
use crate::state::{Program, active_uniforms};

/// How much a variant has room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VariantCapacity {
    /// The length of each moved uniform's array.
    pub draws: usize,
    /// The textures that the switched sampler can choose from. With 1, nothing is switched.
    pub textures: usize,
}

impl VariantCapacity {
    pub fn holds(self, needed: Self) -> bool {
        self.draws >= needed.draws && self.textures >= needed.textures
    }
}

pub struct Variant {
    pub name: u32,
    pub capacity: VariantCapacity,
    /// The location of each moved uniform's array.
    arrays: Vec<i32>,
    /// The location of the sampler for each further texture, with the unit that it was last given.
    samplers: Vec<(i32, Option<u32>)>,
    /// The original's other elements, with their locations here.
    kept: Vec<(usize, i32)>,
    /// Their values in the driver, laid out as in the original. Empty until first sent.
    sent: Vec<u32>,
    /// Each uniform block's index in the original and here.
    blocks: Vec<(u32, u32)>,
    pub block_bindings_changed: bool,
}

impl Variant {
    /// Builds the variant for a plan's moved uniforms and switched sampler, if the driver accepts it.
    pub fn build(
        driver: &mut Driver,
        device: &Device,
        program: &Program,
        plan: &Plan,
        capacity: VariantCapacity,
    ) -> Option<Self> {
        let names: Vec<&str> = plan.moved.iter().map(|moved| program.element_name(moved.element)).collect();
        let switched = plan
            .switched
            .filter(|_| capacity.textures > 1)
            .map(|at| (program.element_name(at), capacity.textures));
        let changes = Changes {
            moved: &names,
            draws: capacity.draws,
            switched,
            only_sampler: plan.samplers.len() == 1,
            es: device.api == Api::Es,
        };
        let sources = glsl::rewrite(&plan.shaders, &changes)?;
        let mut variant = Self {
            name: driver.CreateProgram(),
            capacity,
            arrays: Vec::new(),
            samplers: Vec::new(),
            kept: Vec::new(),
            sent: Vec::new(),
            blocks: Vec::new(),
            block_bindings_changed: true,
        };
        let built = variant
            .link(driver, device, program, plan, sources)
            .and_then(|()| variant.match_uniforms(driver, program, plan))
            .and_then(|()| variant.match_blocks(driver, program, plan.blocks));
        if built.is_none() {
            driver.DeleteProgram(variant.name);
        }
        built.map(|()| variant)
    }

    /// Links with the original's attribute and output locations.
    fn link(
        &self,
        driver: &mut Driver,
        device: &Device,
        program: &Program,
        plan: &Plan,
        sources: [String; 2],
    ) -> Option<()> {
        let attributes = plan.attributes.iter().map(|attribute| (&*attribute.name, attribute.location));
        let attributes: Vec<_> = attributes.chain([(DRAW_ATTRIBUTE, plan.free_location? as i32)]).collect();
        let sources = sources.map(|source| CString::new(source).unwrap_or_default());
        let shaders = [VERTEX_SHADER, FRAGMENT_SHADER].map(|stage| driver.CreateShader(stage));
        for (shader, source) in shaders.into_iter().zip(&sources) {
            // SAFETY: there is one string, which ends in a NUL.
            unsafe { driver.ShaderSource(shader, 1, [source.as_ptr()].as_ptr(), std::ptr::null::<i32>()) };
            driver.CompileShader(shader);
            driver.AttachShader(self.name, shader);
            driver.DeleteShader(shader);
        }
        let outputs = plan.shaders[1].outputs.iter().filter(|_| device.version >= 30);
        let outputs: Vec<_> = outputs.filter_map(|name| CString::new(&**name).ok()).collect();
        // SAFETY: every name ends in a NUL.
        unsafe {
            for &(name, location) in &attributes {
                driver.BindAttribLocation(self.name, location as u32, name.as_ptr());
            }
            let outputs: Vec<_> = outputs
                .iter()
                .map(|name| (driver.GetFragDataLocation(program.name, name.as_ptr()), name))
                .collect();
            for (location, name) in &outputs {
                if *location >= 0 && device.api != Api::Es && driver.can_call(Command::BindFragDataLocation) {
                    driver.BindFragDataLocation(self.name, *location as u32, name.as_ptr());
                }
            }
            driver.LinkProgram(self.name);
            // This frees the shaders, whose names the program could otherwise stumble on.
            for shader in shaders {
                driver.DetachShader(self.name, shader);
            }
            let same_interface = driver.program_value(self.name, LINK_STATUS) != 0
                && attributes.iter().all(|(name, at)| {
                    [*at, -1].contains(&driver.GetAttribLocation(self.name, name.as_ptr()))
                })
                && outputs
                    .iter()
                    .all(|(at, name)| driver.GetFragDataLocation(self.name, name.as_ptr()) == *at);
            same_interface.then_some(())
        }
    }

    /// Fails if a replaced uniform is still there, which shows a declaration or a use that the rewriter did not see.
    fn match_uniforms(&mut self, driver: &mut Driver, program: &Program, plan: &Plan) -> Option<()> {
        let actives = active_uniforms(driver, self.name);
        // SAFETY: the name ends in a NUL.
        let mut locate = |name: CString| unsafe { driver.GetUniformLocation(self.name, name.as_ptr()) };
        let mut replacement = |at: usize, name: String, size: usize| {
            let active =
                |name: &str| actives.iter().find(|active| active.name.trim_end_matches("[0]") == name);
            let gl_type = program.uniforms[program.elements[at].uniform as usize].gl_type;
            active(&name).filter(|found| found.gl_type == gl_type && found.size as usize == size)?;
            active(program.element_name(at)).is_none().then_some(locate(CString::new(name).ok()?))
        };
        for (position, moved) in plan.moved.iter().enumerate() {
            self.arrays.push(replacement(moved.element, glsl::array_name(position), self.capacity.draws)?);
        }
        let switched = plan.switched.filter(|_| self.capacity.textures > 1);
        if let Some(at) = switched {
            self.kept.push((at, replacement(at, glsl::sampler_name(0), 1)?));
            for choice in 1..self.capacity.textures {
                self.samplers.push((replacement(at, glsl::sampler_name(choice), 1)?, None));
            }
        }
        for uniform in &program.uniforms {
            for (index, at) in uniform.elements.clone().enumerate() {
                let location = locate(uniform.element_name(index));
                self.kept.extend((location >= 0).then_some((at, location)));
            }
        }
        Some(())
    }

    fn match_blocks(&mut self, driver: &mut Driver, program: &Program, count: u32) -> Option<()> {
        for index in 0..count {
            // SAFETY: the name has as much room as is claimed, and ends in a NUL.
            unsafe {
                let name = driver.read_text(1024, |gl, room, length, text| {
                    gl.GetActiveUniformBlockName(program.name, index, room, length, text);
                });
                // An array of blocks needs an index that is the same for a whole draw.
                if name.contains(&b'[') {
                    return None;
                }
                let here = driver.GetUniformBlockIndex(self.name, CString::new(name).ok()?.as_ptr());
                self.blocks.extend((here != INVALID_INDEX).then_some((index, here)));
            }
        }
        Some(())
    }

    /// Sends the batch's values, and whichever of the original's others have changed since the last batch.
    /// `units` gives the unit for each further sampler. This variant must be in use.
    pub fn upload(
        &mut self,
        driver: &mut Driver,
        program: &Program,
        plan: &Plan,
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
        for (moved, &location) in plan.moved.iter().zip(&self.arrays) {
            upload_uniform(driver, location, moved.shape, &moved.values);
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
