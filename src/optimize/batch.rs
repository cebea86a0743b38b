//! One run of pending draws: what may join it, and how it is sent.
//!
//! A batch starts with the driver's drawing state as its first draw has it, and that stays until the batch is sent.
//! Only draws that are certain to succeed are kept pending, so errors keep their order.

use super::cause::{Cause, stated};
use super::cost::{self, Nanoseconds};
use super::draw::Draw;
use super::geometry::{Geometry, numbers};
use super::plan::{MAX_DRAWS, Plan, Reach};
use super::stream::Stream;
use super::textures::{Choices, MAX_TEXTURES, Units};
use super::variant::Variant;
use super::{DriverAccess, Journal};
use crate::gl::{Args, Command, Entry, ObjectKind, Row, Slot, Value};
use crate::state::{ProgramId, State};
use crate::stats::BreakReason;

/// A draw as the program made it.
pub type Original = (Command, Entry, [u64; 7]);

/// Why a draw has not joined a batch.
#[derive(Clone, Copy)]
pub enum Refusal {
    Parted(Cause),
    /// A variant with more room, or one that takes the requested elements, would let it.
    WantsVariant(Cause),
    /// It can, once its texture is on a unit of its own.
    WantsUnit,
}

impl From<Cause> for Refusal {
    fn from(cause: Cause) -> Self {
        Self::Parted(cause)
    }
}

pub struct Batch {
    /// `None` is fixed function.
    pub program: Option<ProgramId>,
    pub binding: Value,
    pub plan: Box<Plan>,
    /// How far a variant may reach here, if one may be used at all.
    pub reach: Option<Reach>,
    /// Taken from the plan, with its place there.
    pub variant: Option<(Box<Variant>, usize)>,
    pub draw_limit: usize,
    pub units: Units,
    pub choices: Option<Choices>,
    /// Some moved uniform differs between the draws.
    pub varies: bool,
    /// The first draw, if the driver could be given just that.
    pub original: Option<Original>,
    /// What the driver is spared by each draw that joins, whatever has changed, and by all of them so far.
    pub saving_per_draw: Nanoseconds,
    pub saving: Nanoseconds,
}

impl Batch {
    /// Adds a draw, or says why not. The elements that a new variant could have taken go into `requests`.
    #[inline(always)]
    pub fn join(
        &mut self,
        state: &State,
        journal: &mut Journal,
        geometry: &mut Geometry,
        draw: &Draw,
        requests: &mut Vec<usize>,
    ) -> Result<(), Refusal> {
        if state[Row::PROGRAM.slot()].value != self.binding {
            return Err(Cause::Changed(Row::PROGRAM, 0).into());
        }
        let (mut saving, mut varies, mut wanted) = (self.saving_per_draw, self.varies, None);
        requests.clear();
        for (slot, in_driver) in journal.changed_slots() {
            if self
                .choices
                .as_ref()
                .is_some_and(|choices| choices.slot.row == slot.row && choices.slot.index == slot.index)
            {
                saving += cost::TEXTURE_CHANGE;
            } else if state[slot].value != in_driver {
                wanted = wanted.or(self.judge_slot(state, geometry, slot, requests)?);
                saving += cost::ARRAY_CHANGE;
            }
        }
        if journal.changes.uniforms {
            wanted = wanted.or(self.compare_uniforms(state, journal, &mut varies, requests)?);
            saving += cost::UNIFORM_CHANGE;
        }
        if let Some(cause) = wanted {
            return Err(Refusal::WantsVariant(cause));
        }
        let mut choice = Some(0);
        if let Some(choices) = &self.choices {
            choice = choices.position(state[choices.slot].value.first());
        }
        if geometry.draws >= self.draw_limit && (varies || choice != Some(0) || self.switches()) {
            let cause = stated!(Full, "the batch had no room for more draws' uniforms");
            return Err(self.outgrown(cause, self.draw_limit < MAX_DRAWS));
        }
        let Some(choice) = choice else { return Err(self.refuse_texture()) };
        if journal.changes.arrays {
            geometry.find_sources(state)?;
            saving += cost::ARRAY_CHANGE;
        }
        if journal.changes.contents {
            geometry.forget_contents();
            saving += cost::UPLOAD;
        }
        self.add(state, geometry, draw, choice)?;
        if geometry.from_client_memory {
            saving += cost::CLIENT_ARRAYS;
        }
        self.saving += saving - cost::copy(geometry.last.vertices * geometry.stride);
        self.varies = varies;
        journal.changes = Default::default();
        Ok(())
    }

    #[inline(always)]
    pub fn add(
        &mut self,
        state: &State,
        geometry: &mut Geometry,
        draw: &Draw,
        choice: usize,
    ) -> Result<(), Cause> {
        let number = geometry.draws;
        geometry.add(state, draw, bytemuck::cast([number as u16, choice as u16]))?;
        if let (Some((variant, _)), Some(id), true) =
            (&mut self.variant, self.program, number < self.draw_limit)
        {
            variant.keep_values(&state.programs[id], number);
        }
        Ok(())
    }

    #[inline(always)]
    fn switches(&self) -> bool {
        self.choices.as_ref().is_some_and(|choices| choices.count > 1)
    }

    pub fn uses_variant(&self) -> bool {
        self.varies || self.switches()
    }

    #[cold]
    fn outgrown(&self, cause: Cause, can_grow: bool) -> Refusal {
        if can_grow && !self.plan.is_at_capacity && self.plan.can_build() {
            Refusal::WantsVariant(cause)
        } else {
            Refusal::Parted(cause)
        }
    }

    #[inline(never)]
    fn refuse_texture(&self) -> Refusal {
        match &self.choices {
            Some(choices) if choices.count == choices.limit => self.outgrown(
                stated!(Full, "the batch had no room for more textures"),
                choices.limit < MAX_TEXTURES,
            ),
            _ => Refusal::WantsUnit,
        }
    }

    /// Whether a new variant could take an element per draw here.
    fn could_take(&self, element: usize) -> bool {
        self.plan.reaches[element].is_some_and(|needed| Some(needed) <= self.reach) && self.plan.can_build()
    }

    /// Judges a slot whose value is no longer the batch's. Gives a cause if it takes a new variant.
    #[inline(never)]
    fn judge_slot(
        &mut self,
        state: &State,
        geometry: &Geometry,
        slot: Slot,
        requests: &mut Vec<usize>,
    ) -> Result<Option<Cause>, Cause> {
        let (info, index) = (slot.row.info(), u32::from(slot.index));
        let cause = Cause::Changed(slot.row, slot.index);
        let is_on_a_unit = matches!(info.object, Some(ObjectKind::Texture | ObjectKind::Sampler));
        match info.breaks {
            None | Some(BreakReason::Layout | BreakReason::Program) if info.mode.is_none() => Ok(None),
            _ if is_on_a_unit && !self.units.contains(index) => Ok(None),
            _ if slot.row == Row::CURRENT_ATTRIBUTE => {
                let is_shared = self.plan.read & !geometry.enabled & !u64::from(geometry.inputs.constants);
                // On some drivers fixed function reads these too.
                if (is_shared | self.plan.barred) & 1 << index == 0 {
                    return Ok(None);
                }
                self.plan.varying_constants |= (is_shared & 1 << index) as u32;
                Err(cause)
            }
            _ if slot.row == Row::TEXTURE_2D => {
                let is_switching =
                    self.variant.as_ref().is_some_and(|(variant, _)| variant.design.switched.is_some());
                let sampler =
                    self.program.and_then(|id| self.plan.only_sampler_on(&state.programs[id], index));
                let sampler =
                    sampler.filter(|&at| self.could_take(at) && !is_switching && requests.is_empty());
                requests.push(sampler.ok_or(cause)?);
                Ok(Some(cause))
            }
            _ => Err(cause),
        }
    }

    /// Gives a cause if the uniforms take a new variant.
    #[inline(always)]
    fn compare_uniforms(
        &self,
        state: &State,
        journal: &Journal,
        varies: &mut bool,
        requests: &mut Vec<usize>,
    ) -> Result<Option<Cause>, Cause> {
        let Some(id) = self.program else { return Ok(None) };
        let (program, mut wanted) = (&state.programs[id], None);
        let is_moved = self.variant.as_ref().map_or(&[][..], |(variant, _)| &variant.is_moved);
        for &(_, at) in journal.uniforms.iter().filter(|(owner, _)| *owner == id) {
            let differs = || {
                let words = program.elements[at].words();
                program.words[words.clone()] != program.driver_words[words]
            };
            if is_moved.get(at) == Some(&true) {
                *varies = *varies || differs();
            } else if differs() {
                let cause = Cause::Uniform { program: program.name, element: at as u32 };
                if !self.could_take(at) || self.plan.reaches[at] == Some(Reach::Textures) {
                    return Err(cause);
                }
                requests.push(at);
                wanted = Some(cause);
            }
        }
        Ok(wanted)
    }

    /// Makes the one draw that stands for all of the batch's, and gives what that has cost.
    pub fn send(
        &mut self,
        gl: &mut DriverAccess,
        geometry: &mut Geometry,
        stream: &mut Stream,
    ) -> Nanoseconds {
        if let Some((command, entry, words)) = self.original.filter(|_| geometry.draws == 1) {
            gl.driver.calls.add(command);
            // SAFETY: the driver's state is still that of the call, which read only buffers.
            unsafe { entry.invoke(command, Args(&words)) };
            return cost::ATTEMPT;
        }
        gl.mute_debug_output();
        let (mut price, mut tag_location, uses_variant) = (cost::BATCH, None, self.uses_variant());
        match (&mut self.variant, self.program) {
            (Some((variant, _)), Some(id)) if uses_variant => {
                let binding = Value::one(variant.name);
                if gl.driver_value(Row::PROGRAM.slot()) != Some(binding) {
                    price += cost::PROGRAM_SWITCH;
                }
                gl.send(Row::PROGRAM.slot(), binding);
                let program = &gl.state.programs[id];
                // An unused sampler must not be left on a unit that another type of sampler reads.
                let own_unit = variant.design.switched.map_or(0, |at| program.driver_unit(at));
                let units = self.choices.iter().flat_map(Choices::units).chain(std::iter::repeat(own_unit));
                variant.upload(gl.driver, program, geometry.draws, units);
                price += variant.cost();
                tag_location = self.plan.free_location;
            }
            (_, program) => {
                gl.send(Row::PROGRAM.slot(), self.binding);
                if let Some(id) = program {
                    gl.send_uniforms_of(id);
                }
            }
        }
        stream.draw(gl, geometry, tag_location);
        // A draw may disturb the current value of an attribute that has an array.
        for location in numbers(geometry.inputs.constants.into()) {
            gl.journal.forget_driver_value(gl.state, Row::CURRENT_ATTRIBUTE.at(location));
        }
        gl.unmute_debug_output();
        price
    }
}
