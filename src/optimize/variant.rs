//! A copy of a program in which some uniforms, and one texture, can differ from draw to draw.

use std::ffi::CString;

use super::deferred::upload_uniform;
use super::glsl::{self, Changes, DRAW_ATTRIBUTE};
use super::plan::Plan;
use crate::gl::enums::*;
use crate::gl::{Api, Command, Device, Driver};
use crate::state::{Program, active_uniforms, program_value};

/// How much a variant has room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    /// The length of each moved uniform's array.
    pub draws: usize,
    /// The textures that the switched sampler can choose from. With 1, nothing is switched.
    pub textures: usize,
}

impl Room {
    pub fn holds(self, needed: Self) -> bool {
        self.draws >= needed.draws && self.textures >= needed.textures
    }
}

pub struct Variant {
    pub name: u32,
    pub room: Room,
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
    ///
    /// # Safety
    /// The context must be current, and `plan` must be the one for `program`.
    pub unsafe fn build(
        driver: &mut Driver,
        device: &Device,
        program: &Program,
        plan: &Plan,
        room: Room,
    ) -> Option<Self> {
        let names: Vec<&str> = plan.moved.iter().map(|moved| program.element_name(moved.element)).collect();
        let switched =
            plan.switched.filter(|_| room.textures > 1).map(|at| (program.element_name(at), room.textures));
        let changes = Changes {
            moved: &names,
            draws: room.draws,
            switched,
            only_sampler: plan.samplers.len() == 1,
            es: device.api == Api::Es,
        };
        let sources = glsl::rewrite(&plan.shaders, &changes)?;
        // SAFETY: the names are the driver's own, and every string ends in a NUL.
        unsafe {
            let mut variant = Self {
                name: driver.CreateProgram(),
                room,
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
    }

    /// Links with the original's attribute and output locations.
    unsafe fn link(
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
        // SAFETY: as in `build`.
        unsafe {
            let shaders = [VERTEX_SHADER, FRAGMENT_SHADER].map(|stage| driver.CreateShader(stage));
            for (shader, source) in shaders.into_iter().zip(&sources) {
                driver.ShaderSource(shader, 1, [source.as_ptr()].as_ptr(), std::ptr::null::<i32>());
                driver.CompileShader(shader);
                driver.AttachShader(self.name, shader);
                driver.DeleteShader(shader);
            }
            for &(name, location) in &attributes {
                driver.BindAttribLocation(self.name, location as u32, name.as_ptr());
            }
            let outputs = plan.shaders[1].outputs.iter().filter(|_| device.version >= 30);
            let outputs = outputs.filter_map(|name| CString::new(&**name).ok());
            let outputs: Vec<_> =
                outputs.map(|name| (driver.GetFragDataLocation(program.name, name.as_ptr()), name)).collect();
            for (location, name) in &outputs {
                if *location >= 0 && device.api != Api::Es && driver.can_call(Command::BindFragDataLocation) {
                    driver.BindFragDataLocation(self.name, *location as u32, name.as_ptr());
                }
            }
            driver.LinkProgram(self.name);
            // This frees the shaders, whose names the program could otherwise stumble on.
            shaders.into_iter().for_each(|shader| driver.DetachShader(self.name, shader));
            let same_interface = program_value(driver, self.name, LINK_STATUS) != 0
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
    unsafe fn match_uniforms(&mut self, driver: &mut Driver, program: &Program, plan: &Plan) -> Option<()> {
        // SAFETY: as in `build`.
        let actives = unsafe { active_uniforms(driver, self.name) };
        // SAFETY: as in `build`.
        let mut locate = |name: CString| unsafe { driver.GetUniformLocation(self.name, name.as_ptr()) };
        let mut replacement = |at: usize, name: String, size: usize| {
            let active =
                |name: &str| actives.iter().find(|active| active.name.trim_end_matches("[0]") == name);
            let gl_type = program.uniforms[program.elements[at].uniform as usize].gl_type;
            active(&name).filter(|found| found.gl_type == gl_type && found.size as usize == size)?;
            active(program.element_name(at)).is_none().then_some(locate(CString::new(name).ok()?))
        };
        for (position, moved) in plan.moved.iter().enumerate() {
            self.arrays.push(replacement(moved.element, glsl::array_name(position), self.room.draws)?);
        }
        let switched = plan.switched.filter(|_| self.room.textures > 1);
        if let Some(at) = switched {
            self.kept.push((at, replacement(at, glsl::sampler_name(0), 1)?));
            for choice in 1..self.room.textures {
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

    unsafe fn match_blocks(&mut self, driver: &mut Driver, program: &Program, count: u32) -> Option<()> {
        for index in 0..count {
            // SAFETY: as in `build`, and each name has room.
            unsafe {
                let name = driver.read_text(1024, |gl, room, length, text| {
                    gl.GetActiveUniformBlockName(program.name, index, room, length, text);
                });
                // An array of blocks needs an index that is the same for a whole draw.
                (!name.contains(&b'[')).then_some(())?;
                let here = driver.GetUniformBlockIndex(self.name, CString::new(name).ok()?.as_ptr());
                self.blocks.extend((here != INVALID_INDEX).then_some((index, here)));
            }
        }
        Some(())
    }

    /// Sends the batch's values, and whichever of the original's others have changed since the last batch.
    /// `units` gives the unit for each further sampler.
    ///
    /// # Safety
    /// The context must be current, with this variant in use, and it must have room for the plan's values.
    pub unsafe fn upload(
        &mut self,
        driver: &mut Driver,
        program: &Program,
        plan: &Plan,
        units: impl Iterator<Item = u32>,
    ) {
        let first_use = self.sent.is_empty();
        self.sent.resize(program.words.len(), 0);
        // SAFETY: each location was matched with a uniform of that shape.
        unsafe {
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
                    driver.Uniform1iv(*location, 1, &raw const unit);
                }
            }
            if std::mem::take(&mut self.block_bindings_changed) {
                for &(original, here) in &self.blocks {
                    let binding = driver.read(|gl, to| {
                        gl.GetActiveUniformBlockiv(program.name, original, UNIFORM_BLOCK_BINDING, to)
                    });
                    driver.UniformBlockBinding(self.name, here, binding);
                }
            }
        }
    }
}
