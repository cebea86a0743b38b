//! Holds a draw, joins the next ones to it, and sends them as one.
//!
//! A batch starts with the driver in the state of its first draw, and that state stays until the batch is sent.
//! Only draws that are certain to succeed are held, so errors keep their order.

use rustc_hash::FxHashMap;

use super::geometry::{Draw, Geometry};
use super::plan::{Plan, Role};
use super::stream::Stream;
use super::target::Targets;
use super::{BreakReason, Link};
use crate::gl::enums::*;
use crate::gl::{Args, Command, DrawForm, Entry, ObjectKind};
use crate::state::{Described, ProgramId, Slot, TRACKED_ATTRIBUTES, TRACKED_UNITS, Value, is_plain_blend};

/// The most arguments of a draw that can be held.
const MAX_ARGUMENTS: usize = 6;

struct Batch {
    program: ProgramId,
    /// Taken from [`Batcher::plans`] while the batch is open.
    plan: Box<Plan>,
    /// A bit for each texture unit that the program samples.
    units: u32,
    /// Some moved uniform differs between the draws, so the variant is needed.
    varies: bool,
    /// The first draw as the program made it, for as long as the driver could still be given just that.
    original: Option<(Command, Entry, [u64; MAX_ARGUMENTS])>,
}

#[derive(Default)]
pub struct Batcher {
    batch: Option<Batch>,
    /// By the serial of a link. `None` is a program whose draws are not merged.
    plans: FxHashMap<u64, (ProgramId, Option<Box<Plan>>)>,
    geometry: Geometry,
    pub stream: Stream,
    pub targets: Targets,
    /// Uniforms that ended the last batch, which a new variant could take per draw.
    candidates: Vec<usize>,
    /// Why the next draw will start a batch. Nothing, for the first of a frame.
    ended_by: Option<BreakReason>,
    /// This frame's count for each reason.
    pub breaks: [u64; BreakReason::ALL.len()],
}

impl Batcher {
    #[inline(always)]
    pub fn is_holding(&self) -> bool {
        self.batch.is_some()
    }

    pub fn reads_uniform_buffers(&self) -> bool {
        self.batch.as_ref().is_some_and(|batch| batch.plan.blocks > 0)
    }

    /// Takes a draw, or sends everything that is held and gives `false`, so that the caller forwards it.
    ///
    /// # Safety
    /// The arguments must be those of a call to `entry` that the program is making now.
    pub unsafe fn hold(
        &mut self,
        link: &mut Link,
        command: Command,
        entry: Entry,
        form: DrawForm,
        args: Args,
    ) -> bool {
        let draw = Draw::decode(form, args, link.state);
        if self.is_holding() {
            // SAFETY: passed on to the caller.
            let Err(reason) = draw.and_then(|draw| unsafe { self.join(link, draw) }) else { return true };
            self.send(link);
            self.ended_by = Some(reason);
        }
        // SAFETY: passed on to the caller.
        let started = draw.and_then(|draw| unsafe { self.start(link, draw) });
        // A draw that cannot be held also parts the next one from it.
        let earlier = std::mem::replace(&mut self.ended_by, started.err());
        if let Some(reason) = started.err().or(earlier) {
            self.breaks[reason as usize] += 1;
        }
        if let Some(batch) = self.batch.as_mut().filter(|_| !self.geometry.from_client_memory) {
            let mut words = [0; MAX_ARGUMENTS];
            words[..args.0.len()].copy_from_slice(args.0);
            batch.original = Some((command, entry, words));
        }
        started.is_ok()
    }

    #[inline]
    unsafe fn join(&mut self, link: &mut Link, draw: Draw) -> Result<(), BreakReason> {
        let (batch, state) = (self.batch.as_mut().expect("a batch is open"), &*link.state);
        for &(slot, held) in &link.deferred.slots {
            if state[slot].value != held {
                parts_draws(slot, batch.units).map_or(Ok(()), Err)?;
            }
        }
        let program = &state.programs[batch.program];
        let mut varies = batch.varies;
        for &(_, at) in link.deferred.uniforms.iter().filter(|(id, _)| *id == batch.program) {
            let differs = || {
                program.words[program.elements[at].words()]
                    != program.driver_words[program.elements[at].words()]
            };
            match batch.plan.roles[at] {
                Role::Moved => varies = varies || differs(),
                Role::Candidate if differs() => self.candidates.push(at),
                Role::Fixed if differs() => {
                    self.candidates.clear();
                    return Err(BreakReason::Uniform);
                }
                _ => {}
            }
        }
        if !self.candidates.is_empty() {
            return Err(BreakReason::Uniform);
        }
        if varies
            && batch.plan.variant.as_ref().is_some_and(|variant| self.geometry.draws >= variant.capacity)
        {
            return Err(BreakReason::Full);
        }
        // SAFETY: passed on to the caller.
        unsafe { self.geometry.add(state, draw, batch.plan.locations) }?;
        batch.varies = varies;
        batch.plan.variant.iter_mut().for_each(|variant| variant.add_draw(program));
        Ok(())
    }

    unsafe fn start(&mut self, link: &mut Link, draw: Draw) -> Result<(), BreakReason> {
        let candidates = std::mem::take(&mut self.candidates);
        // SAFETY: the context is current, and nothing is held or deferred.
        unsafe {
            if !link.state.modes.allow_merging() || link.state.buffers.any_mapped() || !has_plain_blend(link)
            {
                return Err(BreakReason::Mode);
            }
            link.state.learn(link.driver, Slot::PROGRAM);
            let id = link
                .state
                .program()
                .filter(|&id| !link.state.programs[id].contested)
                .ok_or(BreakReason::Shader)?;
            let (program, driver) = (&link.state.programs[id], &mut *link.driver);
            let serial = program.serial;
            let (_, kept) = self
                .plans
                .entry(serial)
                .or_insert_with(|| (id, Plan::new(driver, &link.state.device, program).map(Box::new)));
            let plan = kept.as_mut().ok_or(BreakReason::Shader)?;
            link.state.learn_uniforms(link.driver, id);
            let units = sampled_units(link, id, plan).ok_or(BreakReason::Shader)?;
            if !self.targets.accepts(link, units) {
                return Err(BreakReason::Target);
            }
            learn_arrays(link, draw).ok_or(BreakReason::Vertices)?;
            self.geometry.start(link.state, draw, plan.locations)?;
            self.geometry.add(link.state, draw, plan.locations)?;
            if !candidates.is_empty() {
                mute_debug_output(link);
                plan.grow(link.driver, &link.state.device, &link.state.programs[id], &candidates);
                link.settle();
            }
            if let Some(variant) = &mut plan.variant {
                variant.clear_draws();
                variant.add_draw(&link.state.programs[id]);
            }
            self.batch =
                kept.take().map(|plan| Batch { program: id, plan, units, varies: false, original: None });
        }
        Ok(())
    }

    /// Sends the held draws, then everything that was deferred after them.
    pub fn send(&mut self, link: &mut Link) {
        let Some(mut batch) = self.batch.take() else { return };
        self.ended_by = Some(BreakReason::Call);
        if let Some((command, entry, words)) = batch.original.filter(|_| self.geometry.draws == 1) {
            link.driver.calls.add(command);
            // SAFETY: the driver's state is still that of the call, which read only buffers.
            unsafe { entry.invoke(command, Args(&words)) };
        } else {
            mute_debug_output(link);
            let variant = batch.plan.variant.as_mut().filter(|_| batch.varies);
            let number_location = variant.map(|variant| {
                link.send(Slot::PROGRAM, Value::one(variant.name));
                // SAFETY: the variant was just put in use.
                unsafe { variant.upload(link.driver, &link.state.programs[batch.program]) };
                variant.draw_location
            });
            self.stream.draw(link, &self.geometry, number_location);
        }
        link.settle();
        self.plans.insert(link.state.programs[batch.program].serial, (batch.program, Some(batch.plan)));
    }

    /// Lets an upload to a vertex or index buffer through while draws are held, as they have their own copy.
    pub fn make_way_for_upload(&mut self, link: &mut Link, binding: Slot) {
        if binding != Slot::ARRAY_BUFFER {
            link.send_asked(Slot::VERTEX_ARRAY);
        }
        link.send_asked(binding);
        self.batch.iter_mut().for_each(|batch| batch.original = None);
    }

    pub fn end_frame(&mut self, link: &mut Link) {
        self.send(link);
        self.ended_by = None;
        self.targets.forget();
    }

    /// Deletes the variants of programs that are gone. Nothing may be held.
    pub fn drop_dead_plans(&mut self, link: &mut Link) {
        for (_, (_, plan)) in
            self.plans.extract_if(|&serial, (id, _)| !link.state.programs.holds(*id, serial))
        {
            // SAFETY: the context is current.
            plan.into_iter().for_each(|mut plan| unsafe { plan.delete_variant(link.driver) });
        }
    }

    fn idle_plans(&mut self) -> impl Iterator<Item = &mut Box<Plan>> {
        self.plans.values_mut().filter_map(|(_, plan)| plan.as_mut())
    }

    pub fn note_block_binding(&mut self) {
        self.idle_plans()
            .filter_map(|plan| plan.variant.as_mut())
            .for_each(|variant| variant.block_bindings_changed = true);
    }

    /// Gives up a name that the program has used, if it is one of the proxy's own. Nothing may be held.
    pub fn vacate(&mut self, link: &mut Link, kind: ObjectKind, name: u32) {
        if self.stream.owns(link, kind, name) {
            self.stream.release(link);
        }
        let shares_program_names = matches!(kind, ObjectKind::Program | ObjectKind::Shader);
        if shares_program_names && link.state.programs.find(name).is_none() {
            for plan in self
                .idle_plans()
                .filter(|plan| plan.variant.as_ref().is_some_and(|variant| variant.name == name))
            {
                // SAFETY: the context is current.
                unsafe { plan.delete_variant(link.driver) };
            }
        }
    }
}

/// Why a change to this slot keeps two draws apart, if it does.
#[inline]
fn parts_draws(slot: Slot, sampled_units: u32) -> Option<BreakReason> {
    match slot.describe() {
        Described::Sampler { unit } | Described::Texture { unit, .. } => {
            (sampled_units & 1 << unit != 0).then_some(BreakReason::Texture)
        }
        Described::Capability(BLEND) => Some(BreakReason::Blend),
        Described::Capability(_) => Some(BreakReason::State),
        Described::Single => match slot {
            Slot::ACTIVE_TEXTURE | Slot::VERTEX_ARRAY => None,
            Slot::PROGRAM => Some(BreakReason::Program),
            Slot::BLEND_FUNC | Slot::BLEND_EQUATION | Slot::BLEND_COLOR => Some(BreakReason::Blend),
            Slot::VIEWPORT | Slot::SCISSOR => Some(BreakReason::Viewport),
            _ => Some(BreakReason::State),
        },
        // Vertices are copied from wherever each draw has them.
        _ => None,
    }
}

unsafe fn has_plain_blend(link: &mut Link) -> bool {
    // SAFETY: passed on to the caller.
    let known =
        [Slot::BLEND_FUNC, Slot::BLEND_EQUATION].map(|slot| unsafe { link.state.learn(link.driver, slot) });
    matches!(known, [Some(factors), Some(equations)] if is_plain_blend(factors, equations))
}

/// Gives `None` where two types of sampler share a unit, which fails the draw.
fn sampled_units(link: &Link, id: ProgramId, plan: &Plan) -> Option<u32> {
    let program = &link.state.programs[id];
    let mut types = [0; TRACKED_UNITS as usize];
    plan.samplers.iter().try_fold(0, |units, &(at, gl_type)| {
        let unit = program.words[program.elements[at].offset as usize];
        let earlier = std::mem::replace(types.get_mut(unit as usize)?, gl_type);
        (earlier == 0 || earlier == gl_type).then_some(units | 1 << unit)
    })
}

/// Learns what is needed to copy a draw's vertices, and to put back whatever sending a batch changes.
unsafe fn learn_arrays(link: &mut Link, draw: Draw) -> Option<()> {
    let borrowed = Stream::borrows_attributes(link);
    // SAFETY: passed on to the caller.
    unsafe {
        if link.state.device.has_debug_output {
            link.state.learn(link.driver, Slot::DEBUG_OUTPUT);
        }
        link.state.learn(link.driver, Slot::ARRAY_BUFFER)?;
        link.state.learn(link.driver, Slot::VERTEX_ARRAY)?;
        let array = link.state.vertex_array().filter(|&array| link.state.is_editable(array))?;
        for location in 0..link.state.device.vertex_attributes.min(TRACKED_ATTRIBUTES) {
            let enabled = link.state.learn(link.driver, array.enabled(location))?.first() != 0;
            if enabled || borrowed {
                let buffer = link.state.learn(link.driver, array.pointer(location))?.first();
                let divisor = link.state.learn(link.driver, array.divisor(location))?.first();
                (divisor == 0 || !borrowed).then_some(())?;
                read_back(link, if enabled { buffer } else { 0 });
            }
        }
        if draw.is_indexed() || borrowed {
            let buffer = link.state.learn(link.driver, array.elements())?.first();
            read_back(link, buffer);
        }
    }
    Some(())
}

unsafe fn read_back(link: &mut Link, buffer: u32) {
    if link.state.buffers.is_worth_reading_back(buffer, &link.state.device) {
        mute_debug_output(link);
        link.send(Slot::ARRAY_BUFFER, Value::one(buffer));
        // SAFETY: the buffer was just bound.
        unsafe { link.state.buffers.read_back(link.driver, buffer) };
        link.settle();
    }
}

/// Keeps the driver's remarks on the proxy's own work out of the program's callback and log, until the next settle.
fn mute_debug_output(link: &mut Link) {
    if link.state[Slot::DEBUG_OUTPUT].known().is_some() {
        link.send(Slot::DEBUG_OUTPUT, Value::one(0));
    }
}
