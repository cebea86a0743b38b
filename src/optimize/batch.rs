//! One run of pending draws: what it needs to start, what may join it, and how it is sent.
//!
//! A batch starts with the driver in the state of its first draw, and that state stays until the batch is sent.
//! Only draws that are certain to succeed are kept pending, so errors keep their order.

use super::geometry::{Draw, Geometry};
use super::plan::{MAX_TEXTURES, Plan, UniformUse, VariantRequest};
use super::prepare::mute_debug_output;
use super::stream::Stream;
use super::variant::VariantCapacity;
use super::{DriverAccess, Journal, MERGED_UNITS};
use crate::gl::{Args, Command, Entry, ObjectKind, Row, Value};
use crate::state::{ProgramId, State};
use crate::stats::BreakReason;

/// A draw as the program made it.
pub type Original = (Command, Entry, [u64; 6]);

/// The textures that a batch's draws have had on the unit of the switched sampler.
pub struct Choices {
    pub unit: u32,
    textures: [u32; MAX_TEXTURES],
    count: usize,
}

impl Choices {
    pub fn new(unit: u32, first: u32) -> Self {
        Self { unit, textures: [first; MAX_TEXTURES], count: 1 }
    }
}

pub struct Batch {
    pub program: ProgramId,
    pub plan: Box<Plan>,
    /// A bit for each texture unit that the program samples.
    pub units: u32,
    /// Whether draws with different textures may be merged.
    pub switches_textures: bool,
    pub choices: Option<Choices>,
    /// Some moved uniform differs between the draws.
    pub varies: bool,
    /// The first draw, for as long as the driver could still be given just that.
    pub original: Option<Original>,
}

/// The units, other than those that a program samples, on which a batch's further textures go.
pub fn spare_units(sampled: u32) -> impl Iterator<Item = u32> + Clone {
    (0..MERGED_UNITS).filter(move |unit| sampled & 1 << unit == 0)
}

impl Batch {
    /// Adds a draw, or says why not. What a new variant could have taken goes into `requests`.
    /// `attached` is the textures that are being drawn into.
    #[inline(never)]
    pub fn join(
        &mut self,
        state: &State,
        journal: &mut Journal,
        geometry: &mut Geometry,
        draw: Draw,
        attached: &[u32],
        requests: &mut Vec<VariantRequest>,
    ) -> Result<(), BreakReason> {
        let mut varies = self.varies;
        let compared = self
            .compare_slots(state, journal, requests)
            .and_then(|()| self.compare_uniforms(state, journal, &mut varies, requests));
        compared.inspect_err(|_| requests.clear())?;
        if let Some(request) = requests.first() {
            return Err(if let VariantRequest::Texture(_) = request {
                BreakReason::Texture
            } else {
                BreakReason::Uniform
            });
        }
        let (mut choice, mut textures, mut texture) = (0, 1, 0);
        if let Some(choices) = &self.choices {
            texture = state[Row::TEXTURE_2D.at(choices.unit)].value.first();
            choice = choices.textures[..choices.count]
                .iter()
                .position(|&known| known == texture)
                .unwrap_or(choices.count);
            textures = choices.count.max(choice + 1);
            if choice == choices.count && attached.contains(&texture) {
                return Err(BreakReason::Target);
            }
        }
        if (varies || textures > 1) && !self.plan.capacity().holds(self.needed(geometry.draws + 1, textures))
        {
            return Err(BreakReason::Full);
        }
        if journal.arrays_changed {
            geometry.find_sources(state, self.plan.locations)?;
            journal.arrays_changed = false;
        }
        geometry.add(state, draw, choice)?;
        if let Some(choices) = &mut self.choices {
            (choices.textures[choice], choices.count) = (texture, textures);
        }
        self.varies = varies;
        self.plan.add_draw(&state.programs[self.program]);
        Ok(())
    }

    fn needed(&self, draws: usize, textures: usize) -> VariantCapacity {
        VariantCapacity { draws: if self.plan.moved.is_empty() { 0 } else { draws }, textures }
    }

    #[inline]
    fn compare_slots(
        &self,
        state: &State,
        journal: &Journal,
        requests: &mut Vec<VariantRequest>,
    ) -> Result<(), BreakReason> {
        let switched = self.choices.as_ref().map(|choices| Row::TEXTURE_2D.at(choices.unit));
        for &(slot, in_driver) in &journal.slots {
            if state[slot].value == in_driver || Some(slot) == switched {
                continue;
            }
            let (info, unit) = (slot.row.info(), u32::from(slot.index));
            let is_on_a_unit = matches!(info.object, Some(ObjectKind::Texture | ObjectKind::Sampler));
            match info.breaks {
                // Vertices are copied from wherever each draw has them.
                None | Some(BreakReason::Layout) => {}
                _ if is_on_a_unit && (unit >= MERGED_UNITS || self.units & 1 << unit == 0) => {}
                _ if slot.row == Row::TEXTURE_2D => {
                    let sampler = self.switchable_sampler(state, unit).filter(|_| requests.is_empty());
                    requests.push(VariantRequest::Texture(sampler.ok_or(BreakReason::Texture)?));
                }
                Some(reason) => return Err(reason),
            }
        }
        Ok(())
    }

    /// The sampler that a new variant could switch, so that this unit's texture may change.
    fn switchable_sampler(&self, state: &State, unit: u32) -> Option<usize> {
        let sampler = self.plan.only_sampler_on(&state.programs[self.program], unit)?;
        (self.switches_textures && self.plan.switched.is_none() && self.plan.switchable.contains(&sampler))
            .then_some(sampler)
    }

    #[inline]
    fn compare_uniforms(
        &self,
        state: &State,
        journal: &Journal,
        varies: &mut bool,
        requests: &mut Vec<VariantRequest>,
    ) -> Result<(), BreakReason> {
        let program = &state.programs[self.program];
        for &(_, at) in journal.uniforms.iter().filter(|(id, _)| *id == self.program) {
            let differs = || {
                let words = program.elements[at].words();
                program.words[words.clone()] != program.driver_words[words]
            };
            match self.plan.uses[at] {
                UniformUse::Moved => *varies = *varies || differs(),
                UniformUse::Candidate if differs() => requests.push(VariantRequest::Uniform(at)),
                UniformUse::Fixed if differs() => return Err(BreakReason::Uniform),
                _ => {}
            }
        }
        Ok(())
    }

    /// Makes the one draw that stands for all of the batch's.
    pub fn send(&mut self, gl: &mut DriverAccess, geometry: &Geometry, stream: &mut Stream) {
        if let Some((command, entry, words)) = self.original.filter(|_| geometry.draws == 1) {
            gl.driver.calls.add(command);
            // SAFETY: the driver's state is still that of the call, which read only buffers.
            unsafe { entry.invoke(command, Args(&words)) };
            return;
        }
        mute_debug_output(gl);
        let further = self.choices.as_ref().map_or(&[][..], |choices| &choices.textures[1..choices.count]);
        if !self.varies && further.is_empty() {
            return stream.draw(gl, geometry, None);
        }
        let mut own_unit = 0;
        if let Some(choices) = &self.choices {
            own_unit = choices.unit;
            let sampler_object = gl.driver_value(Row::SAMPLER.at(own_unit));
            for (&texture, unit) in further.iter().zip(spare_units(self.units)) {
                gl.send(Row::TEXTURE_2D.at(unit), Value::one(texture));
                if let Some(object) = sampler_object {
                    gl.send(Row::SAMPLER.at(unit), object);
                }
            }
        }
        let needed = self.needed(geometry.draws, further.len() + 1);
        let at = self.plan.choose(gl.driver, &gl.state.device, &gl.state.programs[self.program], needed);
        let mut variants = std::mem::take(&mut self.plan.variants);
        gl.send(Row::PROGRAM.slot(), Value::one(variants[at].name));
        // An unused sampler must not be left on a unit that another type of sampler reads.
        if self.choices.is_none() {
            own_unit = self.plan.switched.map_or(0, |at| gl.state.programs[self.program].driver_unit(at));
        }
        let units = spare_units(self.units).take(further.len()).chain(std::iter::repeat(own_unit));
        variants[at].upload(gl.driver, &gl.state.programs[self.program], &self.plan, units);
        self.plan.variants = variants;
        stream.draw(gl, geometry, self.plan.free_location);
    }
}
