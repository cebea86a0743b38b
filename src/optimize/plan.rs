//! What the batcher has worked out about one linked program.

use super::glsl::Shader;
use super::variant::Variant;
use crate::gl::enums::ACTIVE_UNIFORM_BLOCKS;
use crate::gl::{Device, Driver, Since};
use crate::state::{Attribute, Program, TRACKED_ATTRIBUTES, active_attributes, program_value};

/// Each build stalls a frame while the driver compiles.
const MAX_BUILDS: u32 = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Constant within a batch so far, but a variant could take it per draw.
    Candidate,
    Moved,
    /// A change ends the batch.
    Fixed,
}

pub struct Plan {
    /// Vertex, then fragment.
    pub shaders: [Shader; 2],
    pub attributes: Vec<Attribute>,
    /// A bit for each attribute location that it reads.
    pub locations: u32,
    /// The elements that are samplers, with their types.
    pub samplers: Vec<(usize, u32)>,
    /// How many uniform blocks it has.
    pub blocks: u32,
    /// By element.
    pub roles: Vec<Role>,
    pub variant: Option<Variant>,
    builds: u32,
}

impl Plan {
    /// Gives `None` for a program whose draws must not be merged.
    ///
    /// # Safety
    /// The context must be current, and `program` must be one of its own.
    pub unsafe fn new(driver: &mut Driver, device: &Device, program: &Program) -> Option<Self> {
        let source = program.source.as_ref()?;
        let shaders = [Shader::scan(source.vertex.clone())?, Shader::scan(source.fragment.clone())?];
        program.elements.iter().all(|element| element.shape.is_some()).then_some(())?;
        // SAFETY: a program in the model is linked.
        let attributes = unsafe { active_attributes(driver, program.name) };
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
        let roles = program.elements.iter().map(|element| {
            let uniform = &program.uniforms[element.uniform as usize];
            let plain = !uniform.is_array && !uniform.is_sampler() && !uniform.name.contains(['.', '[']);
            let movable =
                plain && !indexes_samplers && shaders.iter().all(|shader| shader.can_move(&uniform.name));
            if movable { Role::Candidate } else { Role::Fixed }
        });
        let has_blocks = device.is(Since::both(31, 30)) || device.has("ARB_uniform_buffer_object");
        Some(Self {
            // SAFETY: the program is linked, and the name exists.
            blocks: if has_blocks {
                unsafe { program_value(driver, program.name, ACTIVE_UNIFORM_BLOCKS) }
            } else {
                0
            },
            roles: roles.collect(),
            samplers: samplers()
                .flat_map(|uniform| uniform.elements.clone().map(|at| (at, uniform.gl_type)))
                .collect(),
            shaders,
            attributes,
            locations,
            variant: None,
            builds: 0,
        })
    }

    /// Tries to take `candidates` per draw as well: together, or else one by one. Those that fail stay fixed.
    ///
    /// # Safety
    /// The context must be current, and the present variant must not be in use.
    pub unsafe fn grow(
        &mut self,
        driver: &mut Driver,
        device: &Device,
        program: &Program,
        candidates: &[usize],
    ) {
        let present = self.variant.iter().flat_map(Variant::moved_elements);
        let moved: Vec<usize> = present.chain(candidates.iter().copied()).collect();
        self.builds += 1;
        // SAFETY: passed on to the caller.
        unsafe {
            let built =
                (self.builds <= MAX_BUILDS).then(|| Variant::build(driver, device, program, self, &moved));
            match (built.flatten(), candidates) {
                (Some(variant), _) => {
                    self.delete_variant(driver);
                    self.variant = Some(variant);
                    moved.iter().for_each(|&at| self.roles[at] = Role::Moved);
                }
                (None, &[only]) => self.roles[only] = Role::Fixed,
                (None, _) => candidates.iter().for_each(|&each| self.grow(driver, device, program, &[each])),
            }
        }
    }

    /// # Safety
    /// The context must be current.
    pub unsafe fn delete_variant(&mut self, driver: &mut Driver) {
        if let Some(variant) = self.variant.take() {
            variant.moved_elements().for_each(|at| self.roles[at] = Role::Candidate);
            // SAFETY: the name is the proxy's own.
            unsafe { driver.DeleteProgram(variant.name) };
        }
    }
}
