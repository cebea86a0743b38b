//! What a profile and the viewer ask of a replay's current context.

use std::sync::Arc;

use super::Player;
use crate::optimize::Sampled;
use crate::pipeline::Pipeline;
use crate::state::{Objects, ProgramSource};
use crate::stats::Experiment;

impl Player {
    /// For after calls that have passed the proxy by.
    pub fn forget_state(&mut self) {
        self.with_pipeline(Pipeline::forget_state);
    }

    /// Changes the driver's state for one draw, and gives whether that draw is to be made.
    pub fn begin_experiment(&mut self, experiment: Experiment) -> bool {
        self.with_pipeline(|pipeline| pipeline.begin_experiment(experiment)).unwrap_or(true)
    }

    pub fn end_experiment(&mut self) {
        self.with_pipeline(Pipeline::end_experiment);
    }

    /// The colour textures that a draw would read now.
    pub fn sampled_textures(&mut self) -> Vec<Sampled> {
        self.with_pipeline(Pipeline::sampled_textures).unwrap_or_default()
    }

    /// Those of the frame so far.
    pub fn primitives(&self) -> u64 {
        self.with_pipeline(|pipeline| pipeline.primitives()).unwrap_or(0)
    }

    pub fn with_objects<R>(&self, work: impl FnOnce(&Objects) -> R) -> Option<R> {
        self.with_pipeline(|pipeline| work(&pipeline.state().share.objects()))
    }

    pub fn program_source(&self, program: u32) -> Option<Arc<ProgramSource>> {
        self.with_objects(|objects| objects.programs.get(&program)?.source.clone())?
    }

    /// The names of a program's uniforms, with its samplers first.
    pub fn uniform_names(&self, program: u32) -> Vec<String> {
        let names = |pipeline: &mut Pipeline| {
            let programs = &pipeline.state().programs;
            let mut uniforms: Vec<_> = programs[programs.find(program)?].uniforms.iter().collect();
            uniforms.sort_by_key(|uniform| !uniform.is_sampler());
            Some(uniforms.iter().map(|uniform| uniform.name.clone()).collect())
        };
        self.with_pipeline(names).flatten().unwrap_or_default()
    }
}
