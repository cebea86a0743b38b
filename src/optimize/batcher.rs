//! Decides what happens to each draw, and keeps what outlives a batch.

use rustc_hash::FxHashMap;

use super::batch::Batch;
use super::constants::Constants;
use super::geometry::{Draw, Geometry};
use super::plan::{Plan, Wish};
use super::stream::Stream;
use super::target::Targets;
use super::{Deferred, Link, prepare};
use crate::gl::{Args, Command, DrawForm, Entry, ObjectKind};
use crate::state::{ProgramId, Slot, State};
use crate::stats::BreakReason;

/// After this many fruitless batches, and then each further one, that many draws are forwarded untried.
const REST: (u32, u32) = (32, 16);

#[derive(Default)]
pub struct Batcher {
    batch: Option<Batch>,
    /// By the serial of a link. `None` is a program whose draws are not merged, or the open batch's.
    plans: FxHashMap<u64, (ProgramId, Option<Box<Plan>>)>,
    geometry: Geometry,
    pub stream: Stream,
    pub targets: Targets,
    pub constants: Constants,
    pub switches_textures: bool,
    /// Batches in a row that held one draw from client memory, which costs more to send than the draw would have.
    fruitless: u32,
    /// Draws that are still to be forwarded because of that.
    resting: u32,
    /// What ended the last batch, and could be granted to the next.
    wishes: Vec<Wish>,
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

    /// Adds a draw to the open batch, or says why not and changes nothing. It never calls the driver.
    ///
    /// # Safety
    /// The arguments must be those of a draw that the program is making now.
    #[inline(always)]
    pub unsafe fn join(
        &mut self,
        state: &State,
        deferred: &mut Deferred,
        form: DrawForm,
        args: Args,
    ) -> Result<(), BreakReason> {
        let (batch, draw) = (self.batch.as_mut().ok_or(BreakReason::Call)?, Draw::decode(form, args, state)?);
        self.wishes.clear();
        // SAFETY: passed on to the caller.
        unsafe {
            batch.join(state, deferred, &mut self.geometry, draw, self.targets.attached(), &mut self.wishes)
        }
    }

    /// Takes a draw, or sends everything that is held and gives `false`, so that the caller forwards it.
    ///
    /// # Safety
    /// The arguments must be those of a call to `entry` that the program is making now.
    #[inline]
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
            let Err(reason) = (unsafe { self.join(link.state, link.deferred, form, args) }) else {
                return true;
            };
            self.send(link);
            self.ended_by = Some(reason);
        }
        // SAFETY: passed on to the caller.
        let started = draw.and_then(|draw| unsafe { self.start(link, draw) });
        self.wishes.clear();
        // A draw that cannot be held also parts the next one from it.
        let earlier = std::mem::replace(&mut self.ended_by, started.err());
        if let Some(reason) = started.err().or(earlier) {
            self.breaks[reason as usize] += 1;
        }
        started.is_err().then(|| self.constants.keep_only(0));
        if let Some(batch) = self.batch.as_mut().filter(|_| !self.geometry.from_client_memory) {
            batch.original =
                Some((command, entry, std::array::from_fn(|at| args.0.get(at).copied().unwrap_or(0))));
        }
        started.is_ok()
    }

    #[inline(never)]
    unsafe fn start(&mut self, link: &mut Link, draw: Draw) -> Result<(), BreakReason> {
        if let Some(left) = self.resting.checked_sub(1) {
            self.resting = left;
            return Err(BreakReason::Fruitless);
        }
        // SAFETY: the context is current, and nothing is held or deferred.
        unsafe {
            if !link.state.modes.allow_merging()
                || link.state.buffers.any_mapped()
                || !prepare::has_plain_blend(link)
            {
                return Err(BreakReason::Mode);
            }
            link.state.learn(link.driver, Slot::PROGRAM);
            let id = link
                .state
                .program()
                .filter(|&id| !link.state.programs[id].contested)
                .ok_or(BreakReason::Shader)?;
            let program = &link.state.programs[id];
            let new_plan = || (id, Plan::new(link.driver, &link.state.device, program).map(Box::new));
            let (_, kept) = self.plans.entry(program.serial).or_insert_with(new_plan);
            let plan = kept.as_mut().ok_or(BreakReason::Shader)?;
            link.state.learn_uniforms(link.driver, id);
            let units = prepare::sampled_units(link, id, plan).ok_or(BreakReason::Shader)?;
            if !self.targets.accepts(link, units) {
                return Err(BreakReason::Target);
            }
            prepare::learn_arrays(link, draw).ok_or(BreakReason::Vertices)?;
            self.geometry.start(link.state, draw, plan.locations)?;
            self.geometry.add(link.state, draw, 0)?;
            self.constants.keep_only(plan.locations & !self.geometry.locations);
            if !self.wishes.is_empty() {
                prepare::mute_debug_output(link);
                plan.grow(link.driver, &link.state.device, &link.state.programs[id], &self.wishes);
                link.settle();
            }
            plan.moved.iter_mut().for_each(|moved| moved.values.clear());
            plan.add_draw(&link.state.programs[id]);
            let switches_textures = self.switches_textures;
            let choices = switches_textures.then(|| prepare::learn_choices(link, id, plan, units)).flatten();
            self.batch = kept.take().map(|plan| Batch {
                program: id,
                plan,
                units,
                switches_textures,
                choices,
                varies: false,
                original: None,
            });
        }
        Ok(())
    }

    /// Sends the held draws, then everything that was deferred after them.
    #[inline(never)]
    pub fn send(&mut self, link: &mut Link) {
        let Some(mut batch) = self.batch.take() else { return };
        self.ended_by = Some(BreakReason::Call);
        let is_fruitless = self.geometry.draws == 1 && self.geometry.from_client_memory;
        self.fruitless = if is_fruitless { (self.fruitless + 1).min(REST.0) } else { 0 };
        self.resting = if self.fruitless == REST.0 { REST.1 } else { 0 };
        batch.send(link, &self.geometry, &mut self.stream);
        link.settle();
        self.plans.insert(link.state.programs[batch.program].serial, (batch.program, Some(batch.plan)));
    }

    pub fn end_frame(&mut self, link: &mut Link) {
        self.send(link);
        (self.ended_by, self.resting) = (None, 0);
        self.constants.keep_only(0);
        self.targets.forget();
    }

    /// Deletes the variants of programs that are gone. Nothing may be held.
    pub fn drop_dead_plans(&mut self, link: &mut Link) {
        for (_, (_, plan)) in
            self.plans.extract_if(|&serial, (id, _)| !link.state.programs.holds(*id, serial))
        {
            // SAFETY: the context is current.
            plan.into_iter().for_each(|mut plan| unsafe { plan.delete_variants(link.driver) });
        }
    }

    fn idle_plans(&mut self) -> impl Iterator<Item = &mut Box<Plan>> {
        self.plans.values_mut().filter_map(|(_, plan)| plan.as_mut())
    }

    pub fn note_block_binding(&mut self) {
        self.idle_plans()
            .flat_map(|plan| &mut plan.variants)
            .for_each(|variant| variant.block_bindings_changed = true);
    }

    /// Gives up a name that the program has used, if it is one of the proxy's own. Nothing may be held.
    pub fn vacate(&mut self, link: &mut Link, kind: ObjectKind, name: u32) {
        if self.stream.owns(link, kind, name) {
            self.stream.release(link);
        }
        let shares_program_names = matches!(kind, ObjectKind::Program | ObjectKind::Shader);
        if shares_program_names && link.state.programs.find(name).is_none() {
            for plan in
                self.idle_plans().filter(|plan| plan.variants.iter().any(|variant| variant.name == name))
            {
                // SAFETY: the context is current.
                unsafe { plan.delete_variants(link.driver) };
            }
        }
    }
}
