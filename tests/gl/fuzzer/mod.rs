//! Makes random programs.
//!
//! A program is a fixed set-up and a list of steps. Each step is a few calls, has its own random numbers, and has a
//! defined result whichever steps came before it. So any steps can be left out, which is how a failure is shrunk.

mod basic;
mod fixed_function;
mod modern;
mod runner;

use fastrand::Rng;
use glow::*;
use glowscope::GlApi;
pub use runner::Runner;

use crate::session::Session;
use crate::shaders::Language;

/// A part of GL that only some programs use. One that used all would leave the optimiser nothing to merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    ClientArrays,
    SecondContext,
    NoDepthBuffer,
    /// Opaque rectangles of one colour, each a strip, as a simple UI draws them.
    PlainStrips,
    Mappings,
    UniformBuffers,
    Samplers,
    Instancing,
    IndexedSetters,
    PersistentMappings,
    DirectStateAccess,
    BeginEnd,
    FixedFunction,
    DisplayLists,
    AttributeStacks,
}

/// What programs may use on one kind of context.
pub struct Dialect {
    pub api: GlApi,
    languages: &'static [Language],
    has_vertex_arrays: bool,
    features: &'static [Feature],
}

use Feature::*;

pub const GLES2: Dialect = Dialect {
    api: GlApi::Gles,
    languages: &[Language::Es100],
    has_vertex_arrays: false,
    features: &[ClientArrays, SecondContext, NoDepthBuffer, PlainStrips],
};

pub const GLES3: Dialect = Dialect {
    api: GlApi::Gles,
    languages: &[Language::Es100, Language::Es300],
    has_vertex_arrays: true,
    features: &[
        ClientArrays,
        SecondContext,
        NoDepthBuffer,
        PlainStrips,
        Mappings,
        UniformBuffers,
        Samplers,
        Instancing,
        IndexedSetters,
    ],
};

pub const CORE: Dialect = Dialect {
    api: GlApi::Core,
    languages: &[Language::Glsl330],
    has_vertex_arrays: true,
    features: &[
        SecondContext,
        NoDepthBuffer,
        PlainStrips,
        Mappings,
        UniformBuffers,
        Samplers,
        Instancing,
        IndexedSetters,
        PersistentMappings,
        DirectStateAccess,
    ],
};

pub const COMPAT: Dialect = Dialect {
    api: GlApi::Compat,
    languages: &[Language::Glsl120, Language::Glsl330],
    has_vertex_arrays: true,
    features: &[
        BeginEnd,
        FixedFunction,
        DisplayLists,
        AttributeStacks,
        ClientArrays,
        SecondContext,
        NoDepthBuffer,
        PlainStrips,
        Mappings,
        UniformBuffers,
        Samplers,
        Instancing,
        IndexedSetters,
        PersistentMappings,
        DirectStateAccess,
    ],
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Draw {
        mode: u32,
    },
    /// Axis-aligned, which drivers have paths of their own for.
    DrawRectangle {
        mode: u32,
    },
    SetState,
    SetUniform,
    BindTexture,
    UseProgram,
    LeaveProgramAndReturn,
    UseConstantColor,
    SwitchVertexArray,
    RewriteVertices,
    ReplaceObject,
    EditTarget,
    Observe,
    CheckErrorAndState,
    EndFrame,
    /// Undoes what stops merging for good, without which a long program would merge only at its start.
    StartAfresh,
    /// Something from that part of GL.
    Use(Feature),
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub action: Action,
    seed: u64,
}

#[derive(Clone)]
pub struct Program {
    pub dialect: &'static Dialect,
    pub seed: u64,
    pub features: Vec<Feature>,
    pub steps: Vec<Step>,
}

impl Program {
    /// Uses about a quarter of the dialect's features. A run of consecutive seeds as long as their list uses them all.
    pub fn new(dialect: &'static Dialect, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let certain = dialect.features[seed as usize % dialect.features.len()];
        let features = dialect
            .features
            .iter()
            .copied()
            .filter(|&feature| random.u8(..4) == 0 || feature == certain)
            .collect();
        Self::with_features(dialect, seed, features)
    }

    pub fn with_features(dialect: &'static Dialect, seed: u64, features: Vec<Feature>) -> Self {
        let mut generator =
            Generator { random: Rng::with_seed(seed), features: &features, steps: Vec::new() };
        for _ in 0..250 {
            generator.add_some();
        }
        Self { dialect, seed, steps: generator.steps, features }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn run(&self, gl: &Session) {
        Runner::set_up(gl, self).run(&self.steps);
    }
}

struct Generator<'a> {
    random: Rng,
    features: &'a [Feature],
    steps: Vec<Step>,
}

impl Generator<'_> {
    fn add(&mut self, action: Action) {
        self.steps.push(Step { action, seed: self.random.u64(..) });
    }

    fn add_some(&mut self) {
        let action = match self.random.u8(..80) {
            0..=19 => return self.add_burst(),
            20..=31 => Action::SetState,
            32..=35 => Action::SetUniform,
            36..=39 => Action::BindTexture,
            40..=43 => Action::UseProgram,
            44..=46 => Action::SwitchVertexArray,
            47 | 48 => Action::RewriteVertices,
            49 | 50 => Action::ReplaceObject,
            51..=54 => Action::EditTarget,
            55..=57 => Action::EndFrame,
            58..=64 => Action::Observe,
            _ => self.any_feature(),
        };
        self.add(action);
    }

    fn any_feature(&mut self) -> Action {
        match self.random.choice(self.features) {
            // It waits for the driver twice, and binds everything again.
            Some(SecondContext) if self.random.u8(..8) != 0 => Action::SetUniform,
            Some(&feature) => Action::Use(feature),
            None => Action::SetUniform,
        }
    }

    /// Draws in a row, with the same kinds of call between each two, as a renderer makes them.
    fn add_burst(&mut self) {
        if self.random.bool() {
            self.add(Action::StartAfresh);
        }
        let mut between = Vec::new();
        for (action, chance) in [
            (Action::SetUniform, 0.6),
            (Action::SetUniform, 0.3),
            (Action::BindTexture, 0.4),
            (Action::RewriteVertices, 0.25),
            (Action::SwitchVertexArray, 0.25),
            (Action::UseConstantColor, 0.06),
            (Action::CheckErrorAndState, 0.25),
            (Action::LeaveProgramAndReturn, 0.25),
            (Action::SetState, 0.15),
            (self.any_feature(), 0.3),
        ] {
            if self.random.f32() < chance && action != Action::Use(SecondContext) {
                between.push(action);
            }
        }
        const MODES: [&[u32]; 6] = [
            &[TRIANGLES],
            &[TRIANGLES],
            &[TRIANGLE_STRIP],
            &[TRIANGLES, TRIANGLE_STRIP, TRIANGLE_FAN],
            &[LINES],
            &[POINTS, LINE_LOOP, 0xDEAD],
        ];
        let modes = MODES[self.random.usize(..MODES.len())];
        let are_rectangles = self.random.u8(..4) == 0;
        for _ in 0..self.random.u8(2..24) {
            for &action in &between {
                self.add(action);
            }
            let mode = modes[self.random.usize(..modes.len())];
            self.add(if are_rectangles { Action::DrawRectangle { mode } } else { Action::Draw { mode } });
        }
    }
}

/// A random program for one context, which `gl` already is. It ends by drawing to the surface, so that its last frame
/// shows the state that it has reached.
pub fn single_context_program(gl: &Session, seed: u64) {
    let dialect = [&GLES3, &CORE, &COMPAT].into_iter().find(|dialect| dialect.api == gl.api).unwrap();
    let mut program = Program::new(dialect, seed);
    program.steps.retain(|step| step.action != Action::Use(SecondContext));
    let (body, ending) = program.steps[..program.steps.len() / 2].split_at(program.steps.len() * 9 / 20);
    let mut runner = Runner::set_up(gl, &program);
    runner.run(body);
    gl.BindFramebuffer(FRAMEBUFFER, 0);
    let changes_target = |step: &&Step| matches!(step.action, Action::EditTarget | Action::EndFrame);
    runner.run(ending.iter().filter(|step| !changes_target(step)));
}
