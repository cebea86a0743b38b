//! One run of held draws: what it needs to start, what may join it, and how it is sent.
//!
//! A batch starts with the driver in the state of its first draw, and that state stays until the batch is sent.
//! Only draws that are certain to succeed are held, so errors keep their order.

use super::geometry::{Draw, Geometry};
use super::plan::{MAX_TEXTURES, Plan, Role, Wish};
use super::prepare::mute_debug_output;
use super::stream::Stream;
use super::variant::Room;
use super::{Deferred, Link};
use crate::gl::enums::*;
use crate::gl::{Args, Command, Entry};
use crate::state::{Described, ProgramId, Slot, State, TRACKED_UNITS, Value};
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
    (0..TRACKED_UNITS).filter(move |unit| sampled & 1 << unit == 0)
}

impl Batch {
    /// Adds a draw, or says why not. What a new variant could have taken goes into `wishes`.
    /// `attached` is the textures that are being drawn into.
    ///
    /// # Safety
    /// `draw` must be a call that the program is making now.
    #[inline(never)]
    pub unsafe fn join(
        &mut self,
        state: &State,
        deferred: &mut Deferred,
        geometry: &mut Geometry,
        draw: Draw,
        attached: &[u32],
        wishes: &mut Vec<Wish>,
    ) -> Result<(), BreakReason> {
        let mut varies = self.varies;
        let compared = self
            .compare_slots(state, deferred, wishes)
            .and_then(|()| self.compare_uniforms(state, deferred, &mut varies, wishes));
        compared.inspect_err(|_| wishes.clear())?;
        if let Some(wish) = wishes.first() {
            return Err(if let Wish::Texture(_) = wish {
                BreakReason::Texture
            } else {
                BreakReason::Uniform
            });
        }
        let (mut choice, mut textures, mut texture) = (0, 1, 0);
        if let Some(choices) = &self.choices {
            texture = state[Slot::texture(choices.unit, 0)].value.first();
            choice = choices.textures[..choices.count]
                .iter()
                .position(|&known| known == texture)
                .unwrap_or(choices.count);
            textures = choices.count.max(choice + 1);
            if choice == choices.count && attached.contains(&texture) {
                return Err(BreakReason::Target);
            }
        }
        if (varies || textures > 1) && !self.plan.room().holds(self.needed(geometry.draws + 1, textures)) {
            return Err(BreakReason::Full);
        }
        if deferred.arrays_changed {
            geometry.find_sources(state, self.plan.locations)?;
            deferred.arrays_changed = false;
        }
        // SAFETY: passed on to the caller.
        unsafe { geometry.add(state, draw, choice) }?;
        if let Some(choices) = &mut self.choices {
            (choices.textures[choice], choices.count) = (texture, textures);
        }
        self.varies = varies;
        self.plan.add_draw(&state.programs[self.program]);
        Ok(())
    }

    fn needed(&self, draws: usize, textures: usize) -> Room {
        Room { draws: if self.plan.moved.is_empty() { 0 } else { draws }, textures }
    }

    #[inline]
    fn compare_slots(
        &self,
        state: &State,
        deferred: &Deferred,
        wishes: &mut Vec<Wish>,
    ) -> Result<(), BreakReason> {
        let switched = self.choices.as_ref().map(|choices| Slot::texture(choices.unit, 0));
        for &(slot, held) in &deferred.slots {
            if state[slot].value == held || slot >= Slot::UNIFORM_BUFFER || Some(slot) == switched {
                // Buffers and vertex arrays come last: vertices are copied from wherever each draw has them.
                continue;
            }
            match slot.describe() {
                Described::Sampler { unit } | Described::Texture { unit, .. }
                    if self.units & 1 << unit == 0 => {}
                Described::Texture { unit, target } if target.name == TEXTURE_2D => {
                    let sampler = self.switchable_sampler(state, unit).filter(|_| wishes.is_empty());
                    wishes.push(Wish::Texture(sampler.ok_or(BreakReason::Texture)?));
                }
                Described::Sampler { .. } | Described::Texture { .. } => return Err(BreakReason::Texture),
                Described::Capability(BLEND) => return Err(BreakReason::Blend),
                _ => match slot {
                    Slot::ACTIVE_TEXTURE => {}
                    Slot::PROGRAM => return Err(BreakReason::Program),
                    Slot::BLEND_FUNC | Slot::BLEND_EQUATION | Slot::BLEND_COLOR => {
                        return Err(BreakReason::Blend);
                    }
                    Slot::VIEWPORT | Slot::SCISSOR => return Err(BreakReason::Viewport),
                    _ => return Err(BreakReason::State),
                },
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
        deferred: &Deferred,
        varies: &mut bool,
        wishes: &mut Vec<Wish>,
    ) -> Result<(), BreakReason> {
        let program = &state.programs[self.program];
        for &(_, at) in deferred.uniforms.iter().filter(|(id, _)| *id == self.program) {
            let differs = || {
                let words = program.elements[at].words();
                program.words[words.clone()] != program.driver_words[words]
            };
            match self.plan.roles[at] {
                Role::Moved => *varies = *varies || differs(),
                Role::Candidate if differs() => wishes.push(Wish::Uniform(at)),
                Role::Fixed if differs() => return Err(BreakReason::Uniform),
                _ => {}
            }
        }
        Ok(())
    }

    /// Makes the one draw that stands for all of the batch's.
    pub fn send(&mut self, link: &mut Link, geometry: &Geometry, stream: &mut Stream) {
        if let Some((command, entry, words)) = self.original.filter(|_| geometry.draws == 1) {
            link.driver.calls.add(command);
            // SAFETY: the driver's state is still that of the call, which read only buffers.
            unsafe { entry.invoke(command, Args(&words)) };
            return;
        }
        mute_debug_output(link);
        let further = self.choices.as_ref().map_or(&[][..], |choices| &choices.textures[1..choices.count]);
        if !self.varies && further.is_empty() {
            return stream.draw(link, geometry, None);
        }
        let mut own_unit = 0;
        if let Some(choices) = &self.choices {
            own_unit = choices.unit;
            let sampler_object = link.held(Slot::SAMPLER.plus(own_unit));
            for (&texture, unit) in further.iter().zip(spare_units(self.units)) {
                link.send(Slot::texture(unit, 0), Value::one(texture));
                sampler_object.into_iter().for_each(|object| link.send(Slot::SAMPLER.plus(unit), object));
            }
        }
        let needed = self.needed(geometry.draws, further.len() + 1);
        // SAFETY: the context is current, and the variant is put in use before it is given values.
        unsafe {
            let at =
                self.plan.choose(link.driver, &link.state.device, &link.state.programs[self.program], needed);
            let mut variants = std::mem::take(&mut self.plan.variants);
            link.send(Slot::PROGRAM, Value::one(variants[at].name));
            // An unused sampler must not be left on a unit that another type of sampler reads.
            if self.choices.is_none() {
                own_unit =
                    self.plan.switched.map_or(0, |at| link.state.programs[self.program].driver_unit(at));
            }
            let units = spare_units(self.units).take(further.len()).chain(std::iter::repeat(own_unit));
            variants[at].upload(link.driver, &link.state.programs[self.program], &self.plan, units);
            self.plan.variants = variants;
        }
        stream.draw(link, geometry, self.plan.free_location);
    }
}
