//! What the batcher has worked out about one linked program, and the variants that it has built of it.

use super::glsl::Shader;
use super::variant::{Variant, VariantCapacity};
use crate::gl::enums::{ACTIVE_UNIFORM_BLOCKS, SAMPLER_2D};
use crate::gl::{Device, Driver, Shape, Since, TRACKED_ATTRIBUTES};
use crate::state::{Attribute, Program, active_attributes};

/// Each build stalls a frame while the driver compiles, so a program gets only so many.
const MAX_BUILDS: u32 = 24;
/// Drivers copy all of a program's uniforms for each draw, and may sample every texture for each pixel. So once
/// this many batches have had too large a variant, one of their own size is built.
const PATIENCE: u32 = 16;
const DRAW_TIERS: [usize; 4] = [16, 64, 128, 256];
/// The draw's number may pass through a 10-bit mantissa.
const MAX_DRAWS_ES2: usize = 128;
const MIN_DRAWS: usize = 4;
pub const MAX_TEXTURES: usize = 8;
/// Room for the constants that a compiler keeps among the uniforms.
const SPARE_VECTORS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UniformUse {
    /// The same throughout each batch so far, but a variant might take it per draw.
    Candidate,
    Moved,
    /// A change ends the batch.
    Fixed,
}

/// A uniform that the variants take per draw.
pub struct Moved {
    pub element: usize,
    pub shape: Shape,
    /// One value for each draw in the batch.
    pub values: Vec<u32>,
}

/// What ended a batch, and could be taken per draw by a new variant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VariantRequest {
    Uniform(usize),
    /// The texture that this sampler reads.
    Texture(usize),
}

pub struct Plan {
    /// Vertex, then fragment.
    pub shaders: [Shader; 2],
    pub attributes: Vec<Attribute>,
    /// A bit for each attribute location that it reads.
    pub locations: u32,
    /// Where a variant can take each vertex's draw. Older versions of GL let a draw disturb the constant value of an
    /// attribute that has an array, so it is the highest, which other programs are least likely to read.
    pub free_location: Option<u32>,
    /// The elements that are samplers, with their types.
    pub samplers: Vec<(usize, u32)>,
    /// How many uniform blocks it has.
    pub blocks: u32,
    /// By element: whether its value can differ between draws.
    pub uses: Vec<UniformUse>,
    pub moved: Vec<Moved>,
    /// The samplers whose texture a variant might switch, and the one whose texture they do.
    pub switchable: Vec<usize>,
    pub switched: Option<usize>,
    /// The first has the largest capacity.
    pub variants: Vec<Variant>,
    pub has_new_variants: bool,
    oversized_batches: u32,
    builds: u32,
}

/// Every method that takes the driver needs none of the variants to be in use.
impl Plan {
    /// Gives `None` for a program whose draws must not be merged.
    pub fn new(driver: &mut Driver, device: &Device, program: &Program) -> Option<Self> {
        let source = program.source.as_ref()?;
        let shaders = [Shader::scan(source.vertex.clone())?, Shader::scan(source.fragment.clone())?];
        if program.elements.iter().any(|element| element.shape.is_none()) {
            return None;
        }
        let attributes = active_attributes(driver, program.name);
        let mut locations = 0;
        for attribute in &attributes {
            let first = u32::try_from(attribute.location)
                .ok()
                .filter(|first| first + attribute.span <= TRACKED_ATTRIBUTES)?;
            locations |= ((1 << attribute.span) - 1) << first;
        }
        let samplers = || program.uniforms.iter().filter(|uniform| uniform.is_sampler());
        // An array of samplers needs an index that is the same for a whole draw.
        let indexes_samplers = samplers().any(|uniform| uniform.is_array || uniform.name.contains('['));
        let is_replaceable = |at: usize| {
            let uniform = &program.uniforms[program.elements[at].uniform as usize];
            let plain = !uniform.is_array && !uniform.name.contains(['.', '[']);
            plain && !indexes_samplers && shaders.iter().all(|shader| shader.can_move(&uniform.name))
        };
        let samplers: Vec<_> =
            samplers().flat_map(|uniform| uniform.elements.clone().map(|at| (at, uniform.gl_type))).collect();
        let role = |at| {
            if is_replaceable(at) && samplers.iter().all(|sampler| sampler.0 != at) {
                UniformUse::Candidate
            } else {
                UniformUse::Fixed
            }
        };
        let has_blocks = device.is(Since::both(31, 30)) || device.has("ARB_uniform_buffer_object");
        let blocks = has_blocks.then(|| driver.program_value(program.name, ACTIVE_UNIFORM_BLOCKS));
        Some(Self {
            blocks: blocks.unwrap_or(0),
            uses: (0..program.elements.len()).map(role).collect(),
            switchable: samplers
                .iter()
                .filter(|&&(at, gl_type)| gl_type == SAMPLER_2D && is_replaceable(at))
                .map(|sampler| sampler.0)
                .collect(),
            free_location: (0..device.vertex_attributes.min(TRACKED_ATTRIBUTES))
                .rfind(|at| locations & 1 << at == 0),
            samplers,
            shaders,
            attributes,
            locations,
            moved: Vec::new(),
            switched: None,
            variants: Vec::new(),
            has_new_variants: false,
            oversized_batches: 0,
            builds: 0,
        })
    }

    /// The most that a batch with a variant can hold.
    #[inline]
    pub fn capacity(&self) -> VariantCapacity {
        self.variants.first().map_or(VariantCapacity { draws: 0, textures: 1 }, |variant| variant.capacity)
    }

    /// The sampler that reads a unit, unless there are several.
    pub fn only_sampler_on(&self, program: &Program, unit: u32) -> Option<usize> {
        let mut samplers =
            self.samplers.iter().map(|&(at, _)| at).filter(|&at| program.driver_unit(at) == unit);
        samplers.next().filter(|_| samplers.next().is_none())
    }

    /// Keeps the moved uniforms' present values, for the draw that is being added.
    #[inline(always)]
    pub fn add_draw(&mut self, program: &Program) {
        for moved in &mut self.moved {
            let value = &program.words[program.elements[moved.element].offset as usize..];
            // A constant size spares a call to `memcpy`.
            match moved.shape.words() {
                4 => moved.values.extend_from_slice(&value[..4]),
                16 => moved.values.extend_from_slice(&value[..16]),
                words => moved.values.extend_from_slice(&value[..words]),
            }
        }
    }

    /// Tries to grant requests: together, or else one by one. One that fails alone is not made again.
    pub fn grow(
        &mut self,
        driver: &mut Driver,
        device: &Device,
        program: &Program,
        requests: &[VariantRequest],
    ) {
        let (moved_before, switched_before) = (self.moved.len(), self.switched);
        for &request in requests {
            match request {
                VariantRequest::Texture(at) => self.switched = Some(at),
                VariantRequest::Uniform(element) => {
                    self.moved.extend(program.elements[element].shape.map(|shape| Moved {
                        element,
                        shape,
                        values: Vec::new(),
                    }));
                }
            }
        }
        if let Some(variant) = self
            .largest_capacity(device, program)
            .and_then(|capacity| self.build(driver, device, program, capacity))
        {
            for old in self.variants.drain(..) {
                driver.DeleteProgram(old.name);
            }
            self.variants.push(variant);
            for moved in &self.moved {
                self.uses[moved.element] = UniformUse::Moved;
            }
            return;
        }
        self.moved.truncate(moved_before);
        self.switched = switched_before;
        match *requests {
            [VariantRequest::Uniform(at)] => self.uses[at] = UniformUse::Fixed,
            [VariantRequest::Texture(at)] => self.switchable.retain(|&other| other != at),
            _ => {
                for &request in requests {
                    self.grow(driver, device, program, &[request]);
                }
            }
        }
    }

    fn build(
        &mut self,
        driver: &mut Driver,
        device: &Device,
        program: &Program,
        capacity: VariantCapacity,
    ) -> Option<Variant> {
        if self.builds == MAX_BUILDS {
            return None;
        }
        self.builds += 1;
        self.has_new_variants = true;
        Variant::build(driver, device, program, self, capacity)
    }

    /// What fits each stage's uniform storage, assuming the worst packing, and the fragment stage's units.
    fn largest_capacity(&self, device: &Device, program: &Program) -> Option<VariantCapacity> {
        let vectors = |at: usize| program.elements[at].shape.map_or(0, |shape| usize::from(shape.columns));
        let mut draws = if device.is(Since::both(20, 30)) { DRAW_TIERS[3] } else { MAX_DRAWS_ES2 };
        for (shader, limit) in
            self.shaders.iter().zip([device.vertex_uniform_vectors, device.fragment_uniform_vectors])
        {
            let in_stage = |at: &usize| {
                shader.text.contains(program.element_name(*at).split(['.', '[']).next().unwrap_or_default())
            };
            let per_draw: usize =
                self.moved.iter().map(|moved| moved.element).filter(in_stage).map(vectors).sum();
            let used: usize = (0..program.elements.len()).filter(in_stage).map(vectors).sum();
            let free = (limit as usize).saturating_sub(used + SPARE_VECTORS);
            draws = draws.min(free.checked_div(per_draw).unwrap_or(draws));
        }
        let spare_units = (device.fragment_texture_units as usize).saturating_sub(self.samplers.len());
        let textures = if self.switched.is_some() { MAX_TEXTURES.min(spare_units + 1) } else { 1 };
        (draws >= MIN_DRAWS && (textures > 1 || self.switched.is_none()))
            .then_some(VariantCapacity { draws, textures })
    }

    /// The position of the variant for a batch that needs this much, which must be within [`Self::capacity`].
    pub fn choose(
        &mut self,
        driver: &mut Driver,
        device: &Device,
        program: &Program,
        needed: VariantCapacity,
    ) -> usize {
        let most = self.capacity();
        let tier = DRAW_TIERS.into_iter().find(|&tier| tier >= needed.draws && !self.moved.is_empty());
        let fitting = VariantCapacity {
            draws: tier.unwrap_or(most.draws).min(most.draws),
            textures: (if needed.textures > 2 {
                needed.textures.next_multiple_of(2)
            } else {
                needed.textures
            })
            .min(most.textures),
        };
        if self.variants.iter().all(|variant| variant.capacity != fitting) {
            self.oversized_batches = (self.oversized_batches + 1) % PATIENCE;
            if self.oversized_batches == 0 {
                let built = self.build(driver, device, program, fitting);
                self.variants.extend(built);
            }
        }
        let able = self.variants.iter().enumerate().filter(|(_, variant)| variant.capacity.holds(fitting));
        able.min_by_key(|(_, variant)| (variant.capacity.textures, variant.capacity.draws))
            .map_or(0, |(at, _)| at)
    }

    pub fn delete_variants(&mut self, driver: &mut Driver) {
        for moved in self.moved.drain(..) {
            self.uses[moved.element] = UniformUse::Candidate;
        }
        self.switched = None;
        for variant in self.variants.drain(..) {
            driver.DeleteProgram(variant.name);
        }
    }
}
