//! What the batcher has worked out about one linked program, and the variants that it has built of it.

use super::geometry::ArraySet;
use super::glsl::Shader;
use super::survey::Demand;
use super::textures::MAX_TEXTURES;
use super::variant::{Culprit, Design, Variant, VariantCapacity};
use crate::gl::enums::*;
use crate::gl::{Api, Device, Driver, Since, TRACKED_ATTRIBUTES};
use crate::state::{Attribute, FIRST_FIXED, Program, active_attributes};

/// The numbers of the fixed-function arrays.
pub const NORMALS: u32 = FIRST_FIXED + 1;
pub const FIRST_COORDINATES: u32 = FIRST_FIXED + 7;
const FIXED_INPUTS: [&str; 5] = ["gl_Vertex", "gl_Normal", "gl_Color", "gl_SecondaryColor", "gl_FogCoord"];
/// Vertices, normals, colours and each set of texture coordinates.
const USUAL_FIXED_ARRAYS: ArraySet = 0b111 << FIRST_FIXED | 0xFF << FIRST_COORDINATES;

/// A variant that fails to build is tried again with less, so a program gets only so many builds.
const MAX_BUILDS: u32 = 24;
/// Drivers copy a variant's whole arrays for each batch, so longer ones would slow every shorter batch.
pub const MAX_DRAWS: usize = 128;
const MIN_DRAWS: usize = 4;
pub const MAX_MOVED: usize = 16;
/// Room for the constants that a compiler keeps among the uniforms.
const SPARE_VECTORS: usize = 8;

/// How much of a program a variant changes. Each level adds work for every pixel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    VertexUniforms,
    FragmentUniforms,
    Textures,
}

#[derive(Default)]
pub struct Plan {
    /// Vertex, then fragment. Fixed function has none.
    pub shaders: Option<[Shader; 2]>,
    pub attributes: Vec<Attribute>,
    pub read: ArraySet,
    pub barred: ArraySet,
    /// Locations whose current value has been seen to change between draws.
    pub varying_constants: u32,
    /// Where a variant can take each vertex's tag.
    pub free_location: Option<u32>,
    /// The elements that are samplers, with their types.
    pub samplers: Vec<(usize, u32)>,
    pub samples_in_fragments: bool,
    /// How many uniform blocks it has.
    pub blocks: u32,
    /// Whether its shaders read buffers, as blocks or as textures.
    pub reads_buffers: bool,
    /// By element: what a variant must reach to take it, or a sampler's texture, per draw. `None` if none can.
    pub reaches: Vec<Option<Reach>>,
    /// By [`Reach`].
    pub variants: [Option<Box<Variant>>; 3],
    /// One that the driver is still compiling.
    pub linking: Option<Box<Variant>>,
    pub demand: Demand,
    pub builds: u32,
    /// Asking for a larger variant has given the same one.
    pub is_at_capacity: bool,
    /// The frame in which it was made.
    pub made_in: u64,
}

/// Every method that takes the driver needs none of the variants to be in use.
impl Plan {
    pub fn for_fixed_function() -> Self {
        // Attribute 0 stands in for the vertex array, and on some drivers other attributes alias the other arrays.
        let read = USUAL_FIXED_ARRAYS | 1;
        Self { read, barred: !read, ..Self::default() }
    }

    /// An error completes "program 19", for a program whose draws must not be merged.
    pub fn new(driver: &mut Driver, device: &Device, program: &Program) -> Result<Self, String> {
        let source = program.source.as_ref();
        let source = source.ok_or("was not linked from the source of one vertex and one fragment shader")?;
        let shaders = [Shader::scan(source.vertex.clone())?, Shader::scan(source.fragment.clone())?];
        if let Some(at) = program.elements.iter().position(|element| element.shape.is_none()) {
            return Err(format!("has uniform {}, whose type is not tracked", program.element_name(at)));
        }
        let attributes = active_attributes(driver, program.name);
        let mut read = 0;
        for attribute in attributes.iter().filter(|attribute| !attribute.name.to_bytes().starts_with(b"gl_"))
        {
            let first = u32::try_from(attribute.location).ok();
            let first = first.filter(|first| first + attribute.span <= TRACKED_ATTRIBUTES);
            read |= ((1 << attribute.span) - 1) << first.ok_or("has an attribute past the first 16")?;
        }
        let fixed = if device.api == Api::Compatibility { fixed_inputs(&shaders[0]) } else { 0 };
        read |= fixed | fixed >> FIRST_FIXED & 1;
        let samplers = || program.uniforms.iter().filter(|uniform| uniform.is_sampler());
        // An array of samplers needs an index that is the same for a whole draw.
        let indexes_samplers = samplers().any(|uniform| uniform.is_array || uniform.name.contains('['));
        let reach = |at: usize| {
            let uniform = &program.uniforms[program.elements[at].uniform as usize];
            let is_plain = !uniform.is_array && !uniform.name.contains(['.', '[']) && !indexes_samplers;
            if !is_plain || !shaders.iter().all(|shader| shader.can_move(&uniform.name)) {
                return None;
            }
            match shaders.each_ref().map(|shader| shader.declares(&uniform.name)) {
                [_, true] if uniform.gl_type == SAMPLER_2D => Some(Reach::Textures),
                _ if uniform.is_sampler() => None,
                [_, true] => Some(Reach::FragmentUniforms),
                [true, _] => Some(Reach::VertexUniforms),
                _ => None,
            }
        };
        let has_blocks = device.is(Since::both(31, 30)) || device.has("ARB_uniform_buffer_object");
        let blocks = if has_blocks { driver.program_value(program.name, ACTIVE_UNIFORM_BLOCKS) } else { 0 };
        let buffer_samplers = [SAMPLER_BUFFER, INT_SAMPLER_BUFFER, UNSIGNED_INT_SAMPLER_BUFFER];
        Ok(Self {
            blocks,
            reads_buffers: blocks > 0 || samplers().any(|uniform| buffer_samplers.contains(&uniform.gl_type)),
            reaches: (0..program.elements.len()).map(reach).collect(),
            free_location: free_location(device, read),
            samples_in_fragments: samplers().any(|uniform| !shaders[0].mentions(&uniform.name)),
            samplers: samplers()
                .flat_map(|uniform| uniform.elements.clone().map(|at| (at, uniform.gl_type)))
                .collect(),
            shaders: Some(shaders),
            attributes,
            read,
            barred: if fixed == 0 { 0 } else { !read & u64::from(u32::MAX) },
            ..Self::default()
        })
    }

    /// The sampler that reads a unit, unless there are several.
    pub fn only_sampler_on(&self, program: &Program, unit: u32) -> Option<usize> {
        let mut samplers =
            self.samplers.iter().map(|&(at, _)| at).filter(|&at| program.driver_unit(at) == unit);
        samplers.next().filter(|_| samplers.next().is_none())
    }

    /// The place of the variant that reaches furthest within a limit.
    pub fn best_within(&self, limit: Reach) -> Option<usize> {
        self.variants[..=limit as usize].iter().rposition(Option::is_some)
    }

    /// Starts to build a variant that meets the demand, as far as the device has room. Gives its name.
    pub fn build(
        &mut self,
        driver: &mut Driver,
        device: &Device,
        program: &Program,
        limit: Reach,
        may_be_flat: bool,
    ) -> Option<u32> {
        let demand = std::mem::take(&mut self.demand);
        loop {
            let mut design = self.design(&demand, limit, may_be_flat)?;
            let started = self.fit(device, program, &mut design).and_then(|()| {
                if self
                    .best_within(limit)
                    .is_some_and(|at| self.variants[at].as_ref().is_some_and(|old| old.design == design))
                {
                    return Ok(None);
                }
                Variant::link(driver, device, program, self, design.clone()).map(Some)
            });
            match started {
                Ok(Some(variant)) => {
                    self.builds += 1;
                    return Some(self.linking.insert(Box::new(variant)).name);
                }
                Ok(None) => {
                    self.is_at_capacity |= !demand.elements.is_empty();
                    return None;
                }
                Err(culprit) => self.blame(culprit, &design),
            }
        }
    }

    /// What the variant in use has, with what is in demand. `None` if there is nothing to build.
    fn design(&self, demand: &Demand, limit: Reach, may_be_flat: bool) -> Option<Design> {
        let present = self.best_within(limit).and_then(|at| self.variants[at].as_ref());
        let mut design = present.map_or_else(Design::default, |variant| variant.design.clone());
        for &at in &demand.elements {
            match self.reaches[at].filter(|&reach| reach <= limit) {
                Some(Reach::Textures) => design.switched = design.switched.or(Some(at)),
                Some(_) if !design.moved.contains(&at) && design.moved.len() < MAX_MOVED => {
                    design.moved.push(at)
                }
                _ => {}
            }
        }
        design.is_flat = may_be_flat && self.shaders.iter().flatten().all(|shader| shader.version >= 130);
        let VariantCapacity { draws, textures } = design.capacity;
        design.capacity = VariantCapacity {
            draws: draws.max(demand.draws.next_power_of_two()).clamp(16, MAX_DRAWS),
            textures: textures.max(demand.textures.next_multiple_of(2)).clamp(2, MAX_TEXTURES),
        };
        let is_empty = design.moved.is_empty() && design.switched.is_none();
        (!is_empty && self.builds < MAX_BUILDS && self.free_location.is_some()).then_some(design)
    }

    /// Lowers a design's capacity to what fits each stage's uniform storage, assuming the worst packing, and the
    /// fragment stage's units.
    fn fit(&self, device: &Device, program: &Program, design: &mut Design) -> Result<(), Culprit> {
        let vectors = |at: usize| program.elements[at].shape.map_or(0, |shape| usize::from(shape.columns));
        let limits = [device.vertex_uniform_vectors, device.fragment_uniform_vectors];
        for (shader, limit) in self.shaders.iter().flatten().zip(limits) {
            let in_stage = |at: &usize| {
                shader.mentions(program.element_name(*at).split(['.', '[']).next().unwrap_or_default())
            };
            let moved = || design.moved.iter().copied().filter(in_stage);
            let Some(last) = moved().next_back() else { continue };
            let used: usize = (0..program.elements.len()).filter(in_stage).map(vectors).sum();
            let draws =
                (limit as usize).saturating_sub(used + SPARE_VECTORS) / moved().map(vectors).sum::<usize>();
            if draws < MIN_DRAWS {
                return Err(Culprit::Element(last));
            }
            design.capacity.draws = design.capacity.draws.min(draws);
        }
        let spare_units = (device.fragment_texture_units as usize).saturating_sub(self.samplers.len());
        design.capacity.textures = match design.switched {
            Some(at) if spare_units == 0 => return Err(Culprit::Element(at)),
            Some(_) => design.capacity.textures.min(spare_units + 1),
            None => 1,
        };
        Ok(())
    }

    /// Takes the variant that was being built, once the driver has finished it. Tells whether there is a new one.
    pub fn collect(&mut self, driver: &mut Driver, device: &Device, program: &Program) -> bool {
        let Some(mut variant) = self.linking.take() else { return false };
        if let Err(culprit) = variant.finish(driver, device, program, self) {
            driver.DeleteProgram(variant.name);
            self.blame(culprit, &variant.design);
            let VariantCapacity { draws, textures } = variant.design.capacity;
            self.demand = Demand {
                elements: variant.design.elements().collect(),
                draws,
                textures,
                ..Demand::default()
            };
            return false;
        }
        let reach = variant.design.elements().filter_map(|at| self.reaches[at]).max();
        if let Some(old) = self.variants[reach.map_or(0, |reach| reach as usize)].replace(variant) {
            driver.DeleteProgram(old.name);
        }
        true
    }

    /// Gives up on one element of a design that failed: where the driver does not say which, the likeliest.
    fn blame(&mut self, culprit: Culprit, design: &Design) {
        let has_worked =
            |at: usize| self.variants.iter().flatten().any(|old| old.design.elements().any(|its| its == at));
        let suspect = match culprit {
            Culprit::Element(at) => Some(at).filter(|&at| !has_worked(at)),
            Culprit::Unknown => None,
        };
        let untried = design.elements().filter(|&at| !has_worked(at));
        match suspect.or(untried.max_by_key(|&at| self.reaches[at])) {
            Some(at) => self.reaches[at] = None,
            // Only the capacity was new.
            None => self.builds = MAX_BUILDS,
        }
    }

    /// Whether building again could still give something.
    pub fn can_build(&self) -> bool {
        self.builds < MAX_BUILDS && self.linking.is_none() && self.free_location.is_some()
    }

    pub fn has_flat_variant(&self) -> bool {
        self.variants.iter().chain([&self.linking]).flatten().any(|variant| variant.design.is_flat)
    }

    pub fn variant_names(&self) -> impl Iterator<Item = u32> {
        self.variants.iter().chain([&self.linking]).flatten().map(|variant| variant.name)
    }

    pub fn delete_variants(&mut self, driver: &mut Driver) {
        for name in self.variant_names() {
            driver.DeleteProgram(name);
        }
        (self.variants, self.linking) = Default::default();
    }
}

/// The fixed-function arrays that a vertex shader names.
fn fixed_inputs(shader: &Shader) -> ArraySet {
    let coordinates =
        (0..8).map(|set| (FIRST_COORDINATES + set, shader.mentions(&format!("gl_MultiTexCoord{set}"))));
    let others = (FIRST_FIXED..).zip(FIXED_INPUTS.map(|name| shader.mentions(name)));
    let named = others.chain(coordinates).chain([(FIRST_FIXED, shader.mentions("ftransform"))]);
    named.fold(0, |set, (number, is_named)| set | u64::from(is_named) << number)
}

/// Older versions of GL let a draw disturb the current value of an attribute that has an array, so this is the
/// highest, which other programs are least likely to read. In a compatibility context, NVIDIA gives all but 1, 6
/// and 7 to fixed-function attributes too.
fn free_location(device: &Device, read: ArraySet) -> Option<u32> {
    let count = device.vertex_attributes.min(TRACKED_ATTRIBUTES);
    let is_free = |at: &u32| *at < count && read & 1 << at == 0;
    let highest = (1..count).rfind(is_free);
    match device.api {
        Api::Compatibility => {
            [7, 6, 1].into_iter().find(is_free).or(highest.filter(|_| read >> FIRST_FIXED == 0))
        }
        _ => highest,
    }
}
