//! Decides what happens to each draw, and keeps what outlives a batch.

use rustc_hash::FxHashMap;

use super::batch::{Batch, Refusal};
use super::cause::{Cause, CauseCount, CauseId, Causes, stated};
use super::constants::Constants;
use super::cost::{self, DriverTraits, Nanoseconds};
use super::draw::{Draw, MAX_DRAW_VERTICES};
use super::geometry::{Geometry, Inputs};
use super::pixel_trial::PixelTrial;
use super::plan::{Plan, Reach};
use super::predictor::{Predictor, SiteKey};
use super::stream::Stream;
use super::survey::{BuildBudget, Chain};
use super::target::Targets;
use super::textures::{Choices, Units};
use super::{DriverAccess, Journal, prepare};
use crate::gl::enums::*;
use crate::gl::{Device, DrawForm, Entry, LiveCall, ObjectKind, Row};
use crate::state::{ProgramId, State, Work};

/// No link has this serial.
const FIXED_FUNCTION: u64 = 0;

#[derive(Default)]
pub struct Batcher {
    batch: Option<Batch>,
    /// Where the open batch began.
    site: SiteKey,
    /// By the serial of a link. `None` is a program whose draws are not merged, or the open batch's.
    plans: FxHashMap<u64, Option<Box<Plan>>>,
    /// The serial of the link that each variant was built for, by the variant's name. Some may be deleted.
    variant_owners: FxHashMap<u32, u64>,
    geometry: Geometry,
    stream: Stream,
    pub targets: Targets,
    pub constants: Constants,
    predictor: Predictor,
    chain: Chain,
    budget: BuildBudget,
    pixel_trial: PixelTrial,
    traits: DriverTraits,
    switches_textures: bool,
    /// Merge whatever can be merged, whether or not it pays.
    is_eager: bool,
    /// In this frame, a variant has added work to pixels.
    has_shaded_with_variant: bool,
    /// The program compares depths for equality, and a variant's compiler may round a position otherwise.
    has_equal_depths: bool,
    /// A target has been met on which a `flat` varying would show.
    avoids_flat: bool,
    /// What a new variant would have to take per draw, for the last draw to have joined.
    requests: Vec<usize>,
    causes: Causes,
    /// Why the next draw is apart from the last. Nothing, for the first of a frame.
    ended_by: Option<CauseId>,
}

impl Batcher {
    /// Nothing may be pending.
    pub fn configure(&mut self, device: &Device, switches_textures: bool, is_eager: bool) {
        if (self.switches_textures, self.is_eager) != (switches_textures, is_eager) {
            self.predictor.reopen();
        }
        (self.switches_textures, self.is_eager) = (switches_textures, is_eager);
        self.traits = DriverTraits::of(device);
        self.pixel_trial.restart();
        self.constants.keep_only(0);
    }

    #[inline(always)]
    pub fn has_pending_draws(&self) -> bool {
        self.batch.is_some()
    }

    /// Draws have no copy of what their shaders read from a buffer.
    #[inline]
    pub fn reads_buffers(&self) -> bool {
        self.batch.as_ref().is_some_and(|batch| batch.plan.reads_buffers)
    }

    /// Moves this frame's causes into `frame`.
    pub fn take_causes(&mut self, frame: &mut Vec<CauseCount>) {
        self.causes.take(frame);
    }

    #[inline(always)]
    pub fn site_of(state: &State, form: DrawForm, call: LiveCall) -> SiteKey {
        let (mode, count) = match form {
            DrawForm::Direct(at) => (call.args().uint(0), call.args().uint(at.count.into())),
            _ => (0, 0),
        };
        let program = state[Row::PROGRAM.slot()].value.first();
        SiteKey::new(program, call.command().index(), mode, count.min(MAX_DRAW_VERTICES as u32 + 1))
    }

    #[inline(always)]
    pub fn is_worth_trying(&self, site: SiteKey) -> bool {
        self.is_eager || self.predictor.is_worth_trying(site)
    }

    /// Accounts for a draw that is forwarded untried.
    #[inline(always)]
    pub fn skip(&mut self, state: &State, site: SiteKey) {
        let cause = self.predictor.skip(site);
        self.causes.count(cause);
        self.ended_by = Some(cause);
        self.constants.keep_only(0);
        self.has_equal_depths |= state[Row::DEPTH_FUNC.slot()].value.first() == EQUAL;
    }

    /// Adds a draw to the open batch and gives what it amounts to, or changes nothing. It never calls the driver.
    #[inline(always)]
    pub fn join(
        &mut self,
        state: &State,
        journal: &mut Journal,
        form: DrawForm,
        call: LiveCall,
    ) -> Option<Work> {
        self.join_draw(state, journal, &Draw::new(form, call, state).ok()?).ok()?;
        let is_counted = self.geometry.counts_all_bytes || !state.reads_program_memory();
        Some(if is_counted { self.geometry.last.work } else { state.work(form, call) })
    }

    #[inline(never)]
    fn join_draw(&mut self, state: &State, journal: &mut Journal, draw: &Draw) -> Result<(), Refusal> {
        let batch = self.batch.as_mut().ok_or(Refusal::WantsUnit)?;
        batch.join(state, journal, &mut self.geometry, draw, &mut self.requests)
    }

    /// Takes a draw, or sends everything that is pending and gives `false`, so that the caller forwards it.
    pub fn take_draw(&mut self, gl: &mut DriverAccess, entry: Entry, form: DrawForm, call: LiveCall) -> bool {
        let (draw, site) = (Draw::new(form, call, gl.state), Self::site_of(gl.state, form, call));
        let mut follows_merged_draws = false;
        if self.has_pending_draws() {
            let Err(refusal) = draw.map_err(Refusal::from).and_then(|draw| self.join_slowly(gl, &draw))
            else {
                return true;
            };
            follows_merged_draws = self.geometry.draws > 1;
            self.close(gl, Some(refusal));
        }
        let is_tried = self.chain.is_open() || self.is_worth_trying(site);
        // One batch is likely to be followed by another, which needs much of the same state. But another context
        // could delete what the program has bound while the driver does not have it.
        if !is_tried || !follows_merged_draws || !gl.state.share.is_alone() || gl.journal.is_long() {
            gl.settle();
        }
        if !is_tried {
            self.skip(gl.state, site);
            return false;
        }
        let is_settled = gl.journal.is_empty();
        self.site = site;
        if let Err(cause) = draw.and_then(|draw| self.start(gl, draw)) {
            gl.settle();
            let (cause, loss) = (self.causes.id(cause, gl.state), cost::ATTEMPT + Self::queries(gl));
            self.chain.clear();
            self.predictor.spend(loss);
            self.predictor.record(site, -loss, Some(cause));
            self.causes.count(cause);
            // A draw that cannot be held also parts the next one from it.
            self.ended_by = Some(cause);
            self.constants.keep_only(0);
            return false;
        }
        if let Some(cause) = self.ended_by.take() {
            self.causes.count(cause);
        }
        if let Some(batch) = self.batch.as_mut().filter(|_| is_settled && !self.geometry.from_client_memory) {
            let words = std::array::from_fn(|at| call.args().0.get(at).copied().unwrap_or(0));
            batch.original = Some((call.command(), entry, words));
        }
        gl.state.share.mailbox.begin_holding();
        true
    }

    fn join_slowly(&mut self, gl: &mut DriverAccess, draw: &Draw) -> Result<(), Refusal> {
        match self.join_draw(gl.state, gl.journal, draw) {
            Err(Refusal::WantsUnit) => {}
            joined => return joined,
        }
        if let Some(choices) = self.batch.as_mut().and_then(|batch| batch.choices.as_mut()) {
            choices.add(gl, &self.targets.current().textures)?;
        }
        self.join_draw(gl.state, gl.journal, draw)
    }

    /// What the driver's answers have cost since this was last asked.
    fn queries(gl: &mut DriverAccess) -> Nanoseconds {
        std::mem::take(&mut gl.journal.queries) as Nanoseconds * cost::QUERY
    }

    #[inline(never)]
    fn start(&mut self, gl: &mut DriverAccess, draw: Draw) -> Result<(), Cause> {
        self.has_equal_depths |= gl.state[Row::DEPTH_FUNC.slot()].value.first() == EQUAL;
        gl.journal.start_batch(gl.state);
        prepare::check_modes(gl)?;
        let program = prepare::program(gl)?;
        let serial = program.map_or(FIXED_FUNCTION, |id| gl.state.programs[id].serial);
        let mut plan = self.take_plan(gl, program, serial)?;
        let prepared = self.prepare(gl, draw, program, &mut plan);
        let (units, reach) = match prepared {
            Ok(prepared) => prepared,
            Err(cause) => {
                self.plans.insert(serial, Some(plan));
                return Err(cause);
            }
        };
        let place = reach.and_then(|reach| plan.best_within(reach));
        let variant = place.and_then(|place| Some((plan.variants[place].take()?, place)));
        let choices = variant.as_ref().zip(program).and_then(|((variant, _), id)| {
            let program = &gl.state.programs[id];
            let unit = program.driver_unit(variant.design.switched?);
            plan.only_sampler_on(program, unit)?;
            Choices::new(gl, unit, &units, variant.design.capacity.textures)
        });
        gl.settle_drawing_state(&units);
        let mut batch = Batch {
            program,
            binding: gl.state[Row::PROGRAM.slot()].value,
            plan,
            reach,
            draw_limit: variant.as_ref().map_or(usize::MAX, |(variant, _)| variant.draw_limit()),
            variant,
            units,
            choices,
            varies: false,
            original: None,
            saving_per_draw: self.traits.draw,
            saving: -Self::queries(gl),
        };
        let added = batch.add(gl.state, &mut self.geometry, &draw, 0);
        if added.is_ok() {
            self.constants.keep_only(
                !(self.geometry.enabled as u32 | batch.plan.free_location.map_or(0, |at| 1 << at)),
            );
            self.batch = Some(batch);
        } else {
            self.return_plan(gl.state, batch);
        }
        added
    }

    fn take_plan(
        &mut self,
        gl: &mut DriverAccess,
        program: Option<ProgramId>,
        serial: u64,
    ) -> Result<Box<Plan>, Cause> {
        let Some(id) = program else {
            let kept = self.plans.get_mut(&serial).and_then(Option::take);
            return Ok(kept.unwrap_or_else(|| Box::new(Plan::for_fixed_function())));
        };
        let program = &gl.state.programs[id];
        let kept = self.plans.entry(serial).or_insert_with(|| {
            self.predictor.spend(cost::PLAN);
            match Plan::new(gl.driver, &gl.state.device, program) {
                Ok(plan) => Some(Box::new(Plan { made_in: self.budget.frame, ..plan })),
                Err(why) => {
                    self.causes.refuse_program(program.name, why);
                    None
                }
            }
        });
        kept.take().ok_or(Cause::Program(program.name))
    }

    fn return_plan(&mut self, state: &State, mut batch: Batch) {
        if let Some((variant, place)) = batch.variant {
            batch.plan.variants[place] = Some(variant);
        }
        let serial = batch.program.map_or(FIXED_FUNCTION, |id| state.programs[id].serial);
        self.plans.insert(serial, Some(batch.plan));
    }

    /// Checks that a draw can be held, and lays out its vertices. Gives the units that it samples, and how far a
    /// variant may reach.
    fn prepare(
        &mut self,
        gl: &mut DriverAccess,
        draw: Draw,
        program: Option<ProgramId>,
        plan: &mut Plan,
    ) -> Result<(Units, Option<Reach>), Cause> {
        if let Some(id) = program {
            gl.state.learn_uniforms(gl.driver, id);
            if plan.linking.as_ref().is_some_and(|variant| !variant.is_compiling(gl.driver, &gl.state.device))
            {
                self.collect_variant(gl, id, plan);
            }
        }
        if plan.reads_buffers && gl.state.share.objects().buffers.any_fails_draws() {
            return Err(stated!(Mode, "a buffer is mapped that the shaders may read"));
        }
        let units = prepare::sampled_units(gl, program, plan)?;
        let keeps_form = self.targets.accept(gl, self.traits, &units, program.is_none())?.shows_form;
        let enabled = prepare::learn_arrays(gl, draw);
        let enabled =
            enabled.ok_or(stated!(Vertices, "the vertex array's state cannot be read or restored"))?;
        let unread = if program.is_none() { prepare::unread_by_fixed_function(gl, enabled) } else { 0 };
        let inputs = Inputs {
            read: plan.read & !unread,
            barred: plan.barred,
            constants: plan.varying_constants & self.constants.undisturbed(),
            first_provokes: prepare::first_vertex_provokes(gl)?,
            // Software rasterisers cut a quad along either diagonal, by whether its draw is indexed or clipped.
            keeps_form: keeps_form || draw.range.mode == QUADS && self.traits.is_software,
        };
        self.geometry.start(gl.state, draw, inputs)?;
        if keeps_form && !std::mem::replace(&mut self.avoids_flat, true) {
            self.delete_flat_variants(gl, plan);
        }
        Ok((units, self.reach(gl, plan, keeps_form)))
    }

    /// How far a variant may reach and still draw the same, and not cost more than it saves.
    fn reach(&self, gl: &mut DriverAccess, plan: &Plan, keeps_form: bool) -> Option<Reach> {
        if self.has_equal_depths && gl.learn(Row::DEPTH_TEST.slot()).is_none_or(|on| on.first() != 0) {
            return None;
        }
        if keeps_form && may_shade_in_fixed_point(gl.state, plan) || !self.pixel_trial.allows_variants() {
            return Some(Reach::VertexUniforms);
        }
        Some(if self.switches_textures { Reach::Textures } else { Reach::FragmentUniforms })
    }

    /// Deletes those of every plan, and of one that has been taken out.
    #[cold]
    fn delete_flat_variants(&mut self, gl: &mut DriverAccess, taken: &mut Plan) {
        gl.settle();
        for plan in self.plans.values_mut().flatten().map(|plan| &mut **plan).chain([taken]) {
            if plan.has_flat_variant() {
                plan.delete_variants(gl.driver);
            }
        }
    }

    /// Sends the pending draws, then everything that was deferred after them. `cause` parts the next draw from them.
    #[inline(never)]
    pub fn send(&mut self, gl: &mut DriverAccess, cause: Option<Cause>) {
        if self.has_pending_draws() {
            self.close(gl, cause.map(Refusal::Parted));
            gl.settle();
        }
    }

    /// Sends the pending draws, and learns from how they fared. What was deferred stays so.
    fn close(&mut self, gl: &mut DriverAccess, refusal: Option<Refusal>) {
        let Some(mut batch) = self.batch.take() else { return };
        let gain = batch.saving - batch.send(gl, &mut self.geometry, &mut self.stream);
        self.predictor.spend(-gain);
        self.has_shaded_with_variant |=
            batch.uses_variant() && batch.variant.as_ref().is_some_and(|(_, place)| *place > 0);
        self.ended_by = match refusal {
            Some(Refusal::Parted(cause) | Refusal::WantsVariant(cause)) => {
                Some(self.causes.id(cause, gl.state))
            }
            _ => None,
        };
        let wants_variant = matches!(refusal, Some(Refusal::WantsVariant(_)));
        if !wants_variant && !self.chain.is_open() {
            self.predictor.record(self.site, gain, self.ended_by);
            return self.return_plan(gl.state, batch);
        }
        self.extend_chain(gl, &batch, gain, wants_variant);
        if let Some((variant, place)) = batch.variant.take() {
            batch.plan.variants[place] = Some(variant);
        }
        if !wants_variant || self.is_eager || self.chain.is_long_enough() {
            self.end_chain(gl, &mut batch);
        }
        self.return_plan(gl.state, batch);
    }

    fn extend_chain(&mut self, gl: &DriverAccess, batch: &Batch, gain: Nanoseconds, wants_variant: bool) {
        let chain = &mut self.chain;
        if !chain.is_open() {
            (chain.site, chain.cause) = (self.site, self.ended_by);
        }
        chain.draws += self.geometry.draws;
        chain.gain += gain;
        chain.saving += batch.saving;
        for element in batch.variant.iter().flat_map(|(variant, _)| variant.design.elements()) {
            chain.add_element(element);
        }
        if let Some(choices) = &batch.choices {
            for &texture in choices.textures() {
                chain.add_texture(texture);
            }
        }
        let Some(id) = batch.program.filter(|_| wants_variant) else { return };
        let mut saving = self.traits.draw - cost::copy(self.geometry.last.vertices * self.geometry.stride);
        let (mut has_uniform, changes) = (false, gl.journal.changes);
        for &element in &self.requests {
            chain.add_element(element);
            if batch.plan.reaches[element] != Some(Reach::Textures) {
                has_uniform = true;
                continue;
            }
            let slot = Row::TEXTURE_2D.at(gl.state.programs[id].driver_unit(element));
            for texture in gl.driver_value(slot).into_iter().chain([gl.state[slot].value]) {
                chain.add_texture(texture.first());
            }
            saving += cost::TEXTURE_CHANGE;
        }
        let others = [
            (has_uniform, cost::UNIFORM_CHANGE),
            (changes.arrays, cost::ARRAY_CHANGE),
            (changes.contents, cost::UPLOAD),
            (self.geometry.from_client_memory, cost::CLIENT_ARRAYS),
        ];
        saving +=
            others.into_iter().filter(|&(applies, _)| applies).map(|(_, time)| time).sum::<Nanoseconds>();
        chain.saving += saving;
    }

    fn end_chain(&mut self, gl: &mut DriverAccess, batch: &mut Batch) {
        let (site, plan) = (self.chain.site, &mut *batch.plan);
        let skipped = self.predictor.skipped(site);
        let is_promising = batch
            .program
            .is_some_and(|id| self.chain.add_to(plan, &gl.state.programs[id], skipped, self.is_eager));
        self.predictor.record(site, self.chain.gain, self.chain.cause);
        self.chain.clear();
        let (Some(id), Some(reach), true) = (batch.program, batch.reach, is_promising) else { return };
        while plan.can_build() && (self.is_eager || self.budget.allows(plan)) {
            gl.settle();
            gl.mute_debug_output();
            let program = &gl.state.programs[id];
            let name = plan.build(gl.driver, &gl.state.device, program, reach, !self.avoids_flat);
            let serial = program.serial;
            gl.settle();
            let Some(name) = name else { break };
            self.variant_owners.insert(name, serial);
            self.budget.note_build();
            if self.is_eager {
                self.collect_variant(gl, id, plan);
            } else {
                self.predictor.reopen();
            }
        }
    }

    #[cold]
    fn collect_variant(&mut self, gl: &mut DriverAccess, id: ProgramId, plan: &mut Plan) {
        gl.settle();
        gl.mute_debug_output();
        if plan.collect(gl.driver, &gl.state.device, &gl.state.programs[id]) {
            self.predictor.reopen();
        }
        gl.settle();
    }

    pub fn end_frame(&mut self, gl: &mut DriverAccess) {
        self.send(gl, None);
        self.ended_by = None;
        self.constants.keep_only(0);
        self.targets.forget();
        self.budget.frame += 1;
        if self.traits.is_software && !self.is_eager {
            self.pixel_trial.end_frame(std::mem::take(&mut self.has_shaded_with_variant));
        }
    }

    /// Deletes the variants of programs that are gone. Nothing may be pending.
    pub fn drop_dead_plans(&mut self, gl: &mut DriverAccess) {
        for serial in std::mem::take(&mut gl.state.programs.removed) {
            let Some(kept) = self.plans.remove(&serial) else { continue };
            self.causes.forget_programs(gl.state);
            let Some(mut plan) = kept else { continue };
            for name in plan.variant_names() {
                self.variant_owners.remove(&name);
            }
            self.budget.note_death(&plan);
            plan.delete_variants(gl.driver);
        }
    }

    /// After the program of this name has had a uniform block bound elsewhere.
    pub fn note_block_binding(&mut self, state: &mut State, program: u32) {
        let serial = state.programs.refresh(program).map(|id| state.programs[id].serial);
        let Some(Some(plan)) = serial.and_then(|serial| self.plans.get_mut(&serial)) else { return };
        for variant in plan.variants.iter_mut().flatten() {
            variant.block_bindings_changed = true;
        }
    }

    /// Gives up a name that the program has used, if it is one of the proxy's own. Nothing may be pending.
    pub fn release_name(&mut self, gl: &mut DriverAccess, kind: ObjectKind, name: u32) {
        self.stream.release_name(gl, kind, name);
        if kind.namespace() == ObjectKind::Program
            && let Some(serial) = self.variant_owners.remove(&name)
            && let Some(Some(plan)) = self.plans.get_mut(&serial)
            && plan.variant_names().any(|its| its == name)
        {
            plan.delete_variants(gl.driver);
        }
    }
}

/// Whether llvmpipe may run the original's fragment shader in 8-bit arithmetic, which it never does with a variant's.
/// In Mesa 22 that takes a shader whose textures, if it has any, are all stored as BGRA.
fn may_shade_in_fixed_point(state: &State, plan: &Plan) -> bool {
    !plan.samples_in_fragments
        || !state.device.version_text.contains("Mesa 22.")
        || state.shared_storage
        || state.share.objects().has_bgra_textures
}
