//! From the locations and indices that the recorded driver gave within a program to this one's.

use rustc_hash::FxHashMap;

use super::Player;
use crate::gl::enums::*;
use crate::gl::{Category, Command, Effect, ObjectKind, Row};

/// By the interface, as `glGetProgramResourceIndex` names it, and the recorded number. Subroutines go by their stage,
/// and the locations of subroutine uniforms by their stage with [`OF_SUBROUTINE_UNIFORMS`].
pub type Locations = FxHashMap<(u32, u32), u32>;

const OF_SUBROUTINE_UNIFORMS: u32 = 1 << 31;
/// In the order of their interfaces.
const STAGES: [u32; 6] = [
    VERTEX_SHADER,
    TESS_CONTROL_SHADER,
    TESS_EVALUATION_SHADER,
    GEOMETRY_SHADER,
    FRAGMENT_SHADER,
    COMPUTE_SHADER,
];

impl Player {
    /// After a call that may have looked one up, with the recorded result and this driver's.
    pub(super) fn learn_location(&mut self, command: Command, words: &[u64], [recorded, live]: [u32; 2]) {
        let program = words.first().map_or(0, |&word| word as u32);
        let interface = match command.core() {
            Command::GetUniformLocation => UNIFORM,
            Command::GetUniformBlockIndex => UNIFORM_BLOCK,
            Command::GetSubroutineIndex => words[1] as u32,
            Command::GetSubroutineUniformLocation => words[1] as u32 | OF_SUBROUTINE_UNIFORMS,
            Command::GetProgramResourceLocation => match words[1] as u32 {
                UNIFORM => UNIFORM,
                interface @ VERTEX_SUBROUTINE_UNIFORM..=COMPUTE_SUBROUTINE_UNIFORM => {
                    STAGES[(interface - VERTEX_SUBROUTINE_UNIFORM) as usize] | OF_SUBROUTINE_UNIFORMS
                }
                _ => return,
            },
            Command::GetProgramResourceIndex => match words[1] as u32 {
                interface @ (UNIFORM_BLOCK | SHADER_STORAGE_BLOCK) => interface,
                interface @ VERTEX_SUBROUTINE..=COMPUTE_SUBROUTINE => {
                    STAGES[(interface - VERTEX_SUBROUTINE) as usize]
                }
                _ => return,
            },
            _ if matches!(command.effect(), Effect::LinkProgram | Effect::DeleteProgram) => {
                // A program that is in use keeps its executable if the link fails, or if it is deleted.
                if self.context().program != program {
                    self.shared().locations.remove(&program);
                }
                return;
            }
            _ => return,
        };
        if recorded != u32::MAX {
            self.shared().locations.entry(program).or_default().insert((interface, recorded), live);
        }
    }

    #[inline]
    fn location(&mut self, program: u32, interface: u32, recorded: u32) -> u32 {
        let known = self.shared().locations.get(&program).and_then(|known| known.get(&(interface, recorded)));
        known.copied().unwrap_or(recorded)
    }

    /// The program that has a stage of the bound pipeline, or that is its active one.
    #[cold]
    fn program_of_pipeline(&mut self, name: u32) -> u32 {
        let ask = |driver: &mut crate::gl::Driver| match driver.integer(PROGRAM_PIPELINE_BINDING) {
            0 => 0,
            // SAFETY: the name has one value.
            pipeline => driver.read(|gl, to| unsafe { gl.GetProgramPipelineiv(pipeline, name, to) }),
        };
        let found = self.with_pipeline(|pipeline| {
            let has_pipelines = pipeline.state().used_indices(Row::PROGRAM_PIPELINE) > 0;
            pipeline.ask(|driver| {
                if has_pipelines && driver.can_call(Command::GetProgramPipelineiv) { ask(driver) } else { 0 }
            })
        });
        found.flatten().unwrap_or(0)
    }

    /// For the arguments that are values. Objects have this driver's names by now, where the registry marks them.
    #[inline]
    pub(super) fn translate_locations(&mut self, command: Command, words: &mut [u64]) {
        let name = |at: usize| command.parameters().get(at).map(|parameter| parameter.name);
        let interface = match (command.category(), name(1)) {
            (Category::Uniform, _) if name(0) == Some("location") => {
                let program = match self.context().program {
                    0 => self.program_of_pipeline(ACTIVE_PROGRAM),
                    program => program,
                };
                words[0] = self.location(program, UNIFORM, words[0] as u32).into();
                return;
            }
            (Category::Uniform | Category::Query, Some("location")) => UNIFORM,
            (Category::State | Category::Query, Some("uniformBlockIndex")) => UNIFORM_BLOCK,
            (Category::State, Some("storageBlockIndex")) => SHADER_STORAGE_BLOCK,
            (Category::Other | Category::Query, _) => {
                for &(name, kind) in super::taping::untyped_names(command) {
                    let kind = ObjectKind::identified(words[kind] as u32);
                    words[name] = self.name(kind, words[name] as u32, Category::Query).into();
                }
                return;
            }
            _ => return,
        };
        words[1] = self.location(words[0] as u32, interface, words[1] as u32).into();
    }

    /// `glUniformSubroutinesuiv` takes an index for each location, and both may differ here.
    pub(super) fn translate_subroutines(&mut self, words: &[u64]) {
        let (stage, count) = (words[0] as u32, (words[1] as i32).max(0) as usize);
        let program = match self.context().program {
            0 => self.program_of_pipeline(stage),
            program => program,
        };
        let recorded = self.scratch.names(2, count).to_vec();
        for (location, index) in (0..).zip(recorded) {
            let location = self.location(program, stage | OF_SUBROUTINE_UNIFORMS, location);
            let index = self.location(program, stage, index);
            if let Some(chosen) = self.scratch.names(2, count).get_mut(location as usize) {
                *chosen = index;
            }
        }
    }
}
