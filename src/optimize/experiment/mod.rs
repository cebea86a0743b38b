//! Carries out an [`Experiment`]: changes the driver's state for one draw, and puts it back afterwards.
//!
//! It asks the driver for what it changes, and so serves both a live program and a tape that passes the shadow
//! state by.

mod textures;
mod trivial_shader;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use textures::Sampled;
use textures::Textures;
use trivial_shader::TrivialProgram;

use crate::gl::enums::*;
use crate::gl::{Device, Driver, Since};
use crate::state::ProgramSource;
use crate::stats::Experiment;

/// A value that the program had set.
enum Saved {
    Capability(u32, bool),
    Scissor([i32; 4]),
    Viewport([i32; 4]),
    ActiveTexture(u32),
    Texture(Sampled),
    Program(u32),
}

#[derive(Default)]
pub struct Overrides {
    saved: Vec<Saved>,
    textures: Textures,
    /// By the program's name. A program whose stand-in could not be built has `None`.
    trivial_programs: FxHashMap<u32, Option<TrivialProgram>>,
}

fn rectangle(gl: &mut Driver, name: u32) -> [i32; 4] {
    gl.integers(name).map(|value| value as i32)
}

fn current_program(gl: &mut Driver, device: &Device) -> u32 {
    if device.is(Since::ALWAYS) { gl.integer(CURRENT_PROGRAM) } else { 0 }
}

impl Overrides {
    /// Gives whether the draw is to be made. `source_of` gives the shaders of a program that may be replaced.
    pub fn begin_draw(
        &mut self,
        gl: &mut Driver,
        device: &Device,
        experiment: Experiment,
        source_of: impl FnOnce(u32) -> Option<Arc<ProgramSource>>,
    ) -> bool {
        match experiment {
            Experiment::NoDraws => return false,
            Experiment::NoPixels => {
                self.switch(gl, SCISSOR_TEST, true);
                self.saved.push(Saved::Scissor(rectangle(gl, SCISSOR_BOX)));
                gl.Scissor(0, 0, 1, 1);
            }
            Experiment::HalfResolution => {
                let (viewport, scissor) = (rectangle(gl, VIEWPORT), rectangle(gl, SCISSOR_BOX));
                self.saved.extend([Saved::Viewport(viewport), Saved::Scissor(scissor)]);
                let [x, y, width, height] = viewport.map(|value| value / 2);
                gl.Viewport(x, y, width, height);
                let [x, y, width, height] = scissor.map(|value| value / 2);
                gl.Scissor(x, y, width, height);
            }
            Experiment::TinyTextures => {
                self.saved.push(Saved::ActiveTexture(gl.integer(ACTIVE_TEXTURE)));
                for sampled in self.textures.sampled(gl, device) {
                    gl.ActiveTexture(TEXTURE0 + sampled.unit);
                    self.saved.push(Saved::Texture(sampled));
                    self.textures.bind_tiny(gl, device, sampled.target);
                }
            }
            Experiment::TrivialShader => {
                let program = current_program(gl, device);
                let build = || TrivialProgram::build(gl, device, program, source_of(program).as_deref());
                if let Some(trivial) = self.trivial_programs.entry(program).or_insert_with(build) {
                    self.saved.push(Saved::Program(program));
                    trivial.stand_in(gl, program);
                }
            }
            Experiment::NoBlending => self.switch(gl, BLEND, false),
        }
        true
    }

    fn switch(&mut self, gl: &mut Driver, capability: u32, on: bool) {
        if (gl.IsEnabled(capability) != 0) != on {
            self.saved.push(Saved::Capability(capability, !on));
            if on { gl.Enable(capability) } else { gl.Disable(capability) }
        }
    }

    pub fn end_draw(&mut self, gl: &mut Driver) {
        while let Some(saved) = self.saved.pop() {
            match saved {
                Saved::Capability(capability, true) => gl.Enable(capability),
                Saved::Capability(capability, false) => gl.Disable(capability),
                Saved::Scissor([x, y, width, height]) => gl.Scissor(x, y, width, height),
                Saved::Viewport([x, y, width, height]) => gl.Viewport(x, y, width, height),
                Saved::ActiveTexture(unit) => gl.ActiveTexture(unit),
                Saved::Texture(Sampled { unit, target, texture }) => {
                    gl.ActiveTexture(TEXTURE0 + unit);
                    gl.BindTexture(target, texture);
                }
                Saved::Program(program) => gl.UseProgram(program),
            }
        }
    }

    /// The colour textures that a draw would read now.
    #[cfg(feature = "cli")]
    pub fn sampled_textures(&mut self, gl: &mut Driver, device: &Device) -> Vec<Sampled> {
        self.textures.sampled(gl, device)
    }

    /// For a program that has been linked again or deleted.
    pub fn forget_program(&mut self, gl: &mut Driver, program: u32) {
        self.textures.forget_program(program);
        if let Some(Some(trivial)) = self.trivial_programs.remove(&program) {
            trivial.delete(gl);
        }
    }
}
