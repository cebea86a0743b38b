//! A copy of a program in which some uniforms take a value per draw.

use std::ffi::CString;

use super::deferred::upload_uniform;
use super::glsl::{self, DRAW_ATTRIBUTE, Shader};
use super::plan::Plan;
use crate::gl::enums::*;
use crate::gl::{Api, Command, Device, Driver, Shape, Since};
use crate::state::{Program, TRACKED_ATTRIBUTES, active_uniforms, program_value};

/// Drivers copy a program's whole uniform storage for each draw, so longer arrays cost more than they save.
const MAX_DRAWS: usize = 256;
/// The index may pass through a 10-bit mantissa.
const MAX_DRAWS_ES2: usize = 128;
const MIN_DRAWS: usize = 4;
/// Room for the constants that a compiler keeps among the uniforms.
const SPARE_VECTORS: usize = 8;

/// A uniform that has become an array.
struct Moved {
    /// Its position in the original's elements.
    element: usize,
    location: i32,
    shape: Shape,
    /// One value for each draw in the batch.
    values: Vec<u32>,
}

pub struct Variant {
    pub name: u32,
    /// The most draws in a batch.
    pub capacity: usize,
    pub draw_location: u32,
    moved: Vec<Moved>,
    /// The original's other elements, with their locations here.
    kept: Vec<(usize, i32)>,
    /// Their values in the driver, laid out as in the original. Empty until first sent.
    sent: Vec<u32>,
    /// Each uniform block's index in the original and here.
    blocks: Vec<(u32, u32)>,
    pub block_bindings_changed: bool,
}

impl Variant {
    /// Builds the variant that takes the `moved` elements per draw, if the driver accepts it.
    ///
    /// # Safety
    /// The context must be current, and `plan` must be the one for `program`.
    pub unsafe fn build(
        driver: &mut Driver,
        device: &Device,
        program: &Program,
        plan: &Plan,
        moved: &[usize],
    ) -> Option<Self> {
        let names: Vec<&str> =
            moved.iter().map(|&at| &*program.uniforms[program.elements[at].uniform as usize].name).collect();
        let capacity = capacity(device, program, &plan.shaders, moved, &names)?;
        let draw_location =
            (0..device.vertex_attributes.min(TRACKED_ATTRIBUTES)).find(|at| plan.locations & 1 << at == 0)?;
        let sources = glsl::rewrite(&plan.shaders, &names, capacity, device.api == Api::Es);
        // SAFETY: the names are the driver's own, and every string ends in a NUL.
        unsafe {
            let mut variant = Self {
                name: driver.CreateProgram(),
                capacity,
                draw_location,
                moved: Vec::new(),
                kept: Vec::new(),
                sent: Vec::new(),
                blocks: Vec::new(),
                block_bindings_changed: true,
            };
            let built = variant
                .link(driver, device, program, plan, sources)
                .and_then(|()| variant.match_uniforms(driver, program, moved, &names))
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
        // SAFETY: as in `build`.
        unsafe {
            let sources = sources.map(|source| CString::new(source).unwrap_or_default());
            let shaders = [VERTEX_SHADER, FRAGMENT_SHADER].map(|stage| driver.CreateShader(stage));
            for (shader, source) in shaders.into_iter().zip(&sources) {
                driver.ShaderSource(shader, 1, [source.as_ptr()].as_ptr(), std::ptr::null::<i32>());
                driver.CompileShader(shader);
                driver.AttachShader(self.name, shader);
                driver.DeleteShader(shader);
            }
            let attributes = plan.attributes.iter().map(|attribute| (&*attribute.name, attribute.location));
            let attributes: Vec<_> =
                attributes.chain([(DRAW_ATTRIBUTE, self.draw_location as i32)]).collect();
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

    /// Fails if a moved uniform is still there, which shows a declaration that the rewriter did not see.
    unsafe fn match_uniforms(
        &mut self,
        driver: &mut Driver,
        program: &Program,
        moved: &[usize],
        names: &[&str],
    ) -> Option<()> {
        // SAFETY: as in `build`.
        unsafe {
            let actives = active_uniforms(driver, self.name);
            let active =
                |name: &str| actives.iter().find(|active| active.name.trim_end_matches("[0]") == name);
            for (position, (&at, name)) in moved.iter().zip(names).enumerate() {
                let (element, array) = (&program.elements[at], glsl::array_name(position));
                let gl_type = program.uniforms[element.uniform as usize].gl_type;
                active(&array)
                    .filter(|array| array.gl_type == gl_type && array.size as usize == self.capacity)?;
                active(name).is_none().then_some(())?;
                let location = driver.GetUniformLocation(self.name, CString::new(array).ok()?.as_ptr());
                self.moved.push(Moved { element: at, location, shape: element.shape?, values: Vec::new() });
            }
            for uniform in &program.uniforms {
                for (index, at) in uniform.elements.clone().enumerate().filter(|(_, at)| !moved.contains(at))
                {
                    let location = driver.GetUniformLocation(self.name, uniform.element_name(index).as_ptr());
                    self.kept.extend((location >= 0).then_some((at, location)));
                }
            }
            Some(())
        }
    }

    unsafe fn match_blocks(&mut self, driver: &mut Driver, program: &Program, count: u32) -> Option<()> {
        // SAFETY: as in `build`, and each name has room.
        unsafe {
            for index in 0..count {
                let name = driver.read_text(1024, |gl, room, length, text| {
                    gl.GetActiveUniformBlockName(program.name, index, room, length, text);
                });
                // An array of blocks needs an index that is the same for a whole draw.
                (!name.contains(&b'[')).then_some(())?;
                let here = driver.GetUniformBlockIndex(self.name, CString::new(name).ok()?.as_ptr());
                self.blocks.extend((here != INVALID_INDEX).then_some((index, here)));
            }
            Some(())
        }
    }

    pub fn moved_elements(&self) -> impl Iterator<Item = usize> {
        self.moved.iter().map(|moved| moved.element)
    }

    pub fn clear_draws(&mut self) {
        self.moved.iter_mut().for_each(|moved| moved.values.clear());
    }

    /// Keeps the values that the program has now, for the draw that is being added.
    #[inline]
    pub fn add_draw(&mut self, program: &Program) {
        for moved in &mut self.moved {
            moved.values.extend_from_slice(&program.words[program.elements[moved.element].words()]);
        }
    }

    /// Sends the batch's values, and whichever of the original's others have changed since the last batch.
    ///
    /// # Safety
    /// The context must be current, with this variant in use.
    pub unsafe fn upload(&mut self, driver: &mut Driver, program: &Program) {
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
            for moved in &self.moved {
                upload_uniform(driver, moved.location, moved.shape, &moved.values);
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

/// How many draws fit each stage's uniform storage, assuming the worst packing.
fn capacity(
    device: &Device,
    program: &Program,
    shaders: &[Shader; 2],
    moved: &[usize],
    names: &[&str],
) -> Option<usize> {
    let vectors = |at: usize| program.elements[at].shape.map_or(0, |shape| usize::from(shape.columns));
    let mut capacity = if device.is(Since::both(20, 30)) { MAX_DRAWS } else { MAX_DRAWS_ES2 };
    for (shader, limit) in
        shaders.iter().zip([device.vertex_uniform_vectors, device.fragment_uniform_vectors])
    {
        let in_stage = |name: &str| shader.text.contains(name.split(['.', '[']).next().unwrap_or(name));
        let per_draw: usize =
            moved.iter().zip(names).filter(|(_, name)| in_stage(name)).map(|(&at, _)| vectors(at)).sum();
        let uniforms = program.uniforms.iter().filter(|uniform| in_stage(&uniform.name));
        let used: usize = uniforms.flat_map(|uniform| uniform.elements.clone()).map(vectors).sum();
        let free = (limit as usize).saturating_sub(used + SPARE_VECTORS);
        capacity = capacity.min(free.checked_div(per_draw).unwrap_or(capacity));
    }
    (capacity >= MIN_DRAWS).then_some(capacity)
}
