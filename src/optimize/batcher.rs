//! Decides what happens to each draw, and keeps what outlives a batch.

use rustc_hash::FxHashMap;

use super::batch::Batch;
use super::constants::Constants;
use super::geometry::{Draw, Geometry};
use super::plan::{Plan, VariantRequest};
use super::stream::Stream;
use super::target::Targets;
use super::{DriverAccess, Journal, prepare};
use crate::gl::{DrawForm, Entry, LiveCall, ObjectKind, Row};
use crate::state::State;
use crate::stats::BreakReason;

/// After this many batches in a row that merged nothing, and then after each further one, the batcher backs off.
const LONE_BATCHES_BEFORE_BACK_OFF: u32 = 32;
/// It then forwards this many draws untried.
const BACK_OFF_DRAWS: u32 = 16;

#[derive(Default)]
pub struct Batcher {
    batch: Option<Batch>,
    /// By the serial of a link. `None` is a program whose draws are not merged, or the open batch's.
    plans: FxHashMap<u64, Option<Box<Plan>>>,
    /// The serial of the link that each variant was built for, by the variant's name. Some may be deleted.
    variant_owners: FxHashMap<u32, u64>,
    geometry: Geometry,
    pub stream: Stream,
    pub targets: Targets,
    pub constants: Constants,
    pub switches_textures: bool,
    /// Batches in a row that had one draw from client memory, which costs more to send than the draw would have.
    lone_batches: u32,
    /// Draws that are still to be forwarded because of that.
    back_off: u32,
    /// What ended the last batch, and could be granted to the next.
    requests: Vec<VariantRequest>,
    /// Why the next draw will start a batch. Nothing, for the first of a frame.
    ended_by: Option<BreakReason>,
    /// This frame's count for each reason.
    pub breaks: [u64; BreakReason::ALL.len()],
}

impl Batcher {
    #[inline(always)]
    pub fn has_pending_draws(&self) -> bool {
        self.batch.is_some()
    }

    pub fn reads_uniform_buffers(&self) -> bool {
        self.batch.as_ref().is_some_and(|batch| batch.plan.blocks > 0)
    }

    /// Adds a draw to the open batch, or says why not and changes nothing. It never calls the driver.
    #[inline(always)]
    pub fn join(
        &mut self,
        state: &State,
        journal: &mut Journal,
        form: DrawForm,
        call: LiveCall,
    ) -> Result<(), BreakReason> {
        let (batch, draw) = (self.batch.as_mut().ok_or(BreakReason::Call)?, Draw::new(form, call, state)?);
        self.requests.clear();
        batch.join(state, journal, &mut self.geometry, draw, self.targets.attached(), &mut self.requests)
    }

    /// Takes a draw, or sends everything that is pending and gives `false`, so that the caller forwards it.
    #[inline]
    pub fn take_draw(&mut self, gl: &mut DriverAccess, entry: Entry, form: DrawForm, call: LiveCall) -> bool {
        let draw = Draw::new(form, call, gl.state);
        if self.has_pending_draws() {
            let Err(reason) = self.join(gl.state, gl.journal, form, call) else {
                return true;
            };
            self.send(gl, reason);
        }
        let started = draw.and_then(|draw| self.start(gl, draw));
        self.requests.clear();
        // A draw that cannot be held also parts the next one from it.
        let earlier = std::mem::replace(&mut self.ended_by, started.err());
        if let Some(reason) = started.err().or(earlier) {
            self.breaks[reason as usize] += 1;
        }
        if started.is_err() {
            self.constants.keep_only(0);
        }
        if let Some(batch) = self.batch.as_mut().filter(|_| !self.geometry.from_client_memory) {
            batch.original = Some((
                call.command(),
                entry,
                std::array::from_fn(|at| call.args().0.get(at).copied().unwrap_or(0)),
            ));
        }
        started.is_ok()
    }

    #[inline(never)]
    fn start(&mut self, gl: &mut DriverAccess, draw: Draw) -> Result<(), BreakReason> {
        if let Some(left) = self.back_off.checked_sub(1) {
            self.back_off = left;
            return Err(BreakReason::Fruitless);
        }
        if !gl.state.modes.allow_merging()
            || gl.state.share.objects().buffers.any_mapped()
            || !prepare::has_plain_blend(gl)
        {
            return Err(BreakReason::Mode);
        }
        gl.state.learn(gl.driver, Row::PROGRAM.slot());
        let id =
            gl.state.program().filter(|&id| !gl.state.programs[id].contested).ok_or(BreakReason::Shader)?;
        let program = &gl.state.programs[id];
        let new_plan = || Plan::new(gl.driver, &gl.state.device, program).map(Box::new);
        let kept = self.plans.entry(program.serial).or_insert_with(new_plan);
        let plan = kept.as_mut().ok_or(BreakReason::Shader)?;
        gl.state.learn_uniforms(gl.driver, id);
        let units = prepare::sampled_units(gl, id, plan).ok_or(BreakReason::Shader)?;
        if !self.targets.accepts(gl, units) {
            return Err(BreakReason::Target);
        }
        prepare::learn_arrays(gl, draw).ok_or(BreakReason::Vertices)?;
        self.geometry.start(gl.state, draw, plan.locations)?;
        self.geometry.add(gl.state, draw, 0)?;
        self.constants.keep_only(plan.locations & !self.geometry.locations);
        if !self.requests.is_empty() {
            prepare::mute_debug_output(gl);
            plan.grow(gl.driver, &gl.state.device, &gl.state.programs[id], &self.requests);
            gl.settle();
        }
        for moved in &mut plan.moved {
            moved.values.clear();
        }
        plan.add_draw(&gl.state.programs[id]);
        let switches_textures = self.switches_textures;
        let choices = switches_textures.then(|| prepare::learn_choices(gl, id, plan, units)).flatten();
        self.batch = kept.take().map(|plan| Batch {
            program: id,
            plan,
            units,
            switches_textures,
            choices,
            varies: false,
            original: None,
        });
        Ok(())
    }

    /// Sends the pending draws, then everything that was deferred after them. `reason` parts the next draw from them.
    #[inline(never)]
    pub fn send(&mut self, gl: &mut DriverAccess, reason: BreakReason) {
        let Some(mut batch) = self.batch.take() else { return };
        self.ended_by = Some(reason);
        let is_lone = self.geometry.draws == 1 && self.geometry.from_client_memory;
        self.lone_batches =
            if is_lone { (self.lone_batches + 1).min(LONE_BATCHES_BEFORE_BACK_OFF) } else { 0 };
        self.back_off = if self.lone_batches == LONE_BATCHES_BEFORE_BACK_OFF { BACK_OFF_DRAWS } else { 0 };
        batch.send(gl, &self.geometry, &mut self.stream);
        gl.settle();
        let serial = gl.state.programs[batch.program].serial;
        if std::mem::take(&mut batch.plan.has_new_variants) {
            self.variant_owners.extend(batch.plan.variants.iter().map(|variant| (variant.name, serial)));
        }
        self.plans.insert(serial, Some(batch.plan));
    }

    pub fn end_frame(&mut self, gl: &mut DriverAccess) {
        self.send(gl, BreakReason::Call);
        (self.ended_by, self.back_off) = (None, 0);
        self.constants.keep_only(0);
        self.targets.forget();
    }

    /// Deletes the variants of programs that are gone. Nothing may be pending.
    pub fn drop_dead_plans(&mut self, gl: &mut DriverAccess) {
        for serial in std::mem::take(&mut gl.state.programs.removed) {
            let Some(mut plan) = self.plans.remove(&serial).flatten() else { continue };
            for variant in &plan.variants {
                self.variant_owners.remove(&variant.name);
            }
            plan.delete_variants(gl.driver);
        }
    }

    /// After the program of this name has had a uniform block bound elsewhere.
    pub fn note_block_binding(&mut self, state: &mut State, program: u32) {
        let serial = state.programs.refresh(program).map(|id| state.programs[id].serial);
        let Some(Some(plan)) = serial.and_then(|serial| self.plans.get_mut(&serial)) else { return };
        for variant in &mut plan.variants {
            variant.block_bindings_changed = true;
        }
    }

    /// Gives up a name that the program has used, if it is one of the proxy's own. Nothing may be pending.
    pub fn release_name(&mut self, gl: &mut DriverAccess, kind: ObjectKind, name: u32) {
        if self.stream.owns(gl, kind, name) {
            self.stream.release(gl);
        }
        if kind.namespace() == ObjectKind::Program
            && let Some(serial) = self.variant_owners.remove(&name)
            && let Some(Some(plan)) = self.plans.get_mut(&serial)
            && plan.variants.iter().any(|variant| variant.name == name)
        {
            plan.delete_variants(gl.driver);
        }
    }
}
