//! The text that programs were linked from, which the driver loses with their shaders.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::spill::{Spill, Spilled};
use crate::gl::enums::*;
use crate::gl::{Command, Driver, LiveCall, Pointer};
use crate::record::ask::{ask, shader_source};
use crate::record::memory::{readable, text};
use crate::state::attached_shaders;

#[derive(Clone)]
pub struct Shader {
    pub stage: u32,
    pub text: Spilled,
}

#[derive(Default)]
pub struct Sources {
    /// As each was last compiled.
    shaders: FxHashMap<u32, Shader>,
    pub links: FxHashMap<u32, Arc<[Shader]>>,
    /// By a digest of each binary that the program has asked for.
    binaries: FxHashMap<u64, Arc<[Shader]>>,
    /// How many there were when the deleted ones were last cleared out.
    live: usize,
}

fn digest(start: Pointer, length: i32) -> Option<u64> {
    // SAFETY: the call has just read or written this binary.
    Some(FxBuildHasher.hash_one(unsafe { readable(start, usize::try_from(length).ok()?) }?))
}

impl Sources {
    pub fn concerns(command: Command) -> bool {
        matches!(
            command.core(),
            Command::CompileShader
                | Command::SpecializeShader
                | Command::LinkProgram
                | Command::CreateShaderProgramv
                | Command::CreateShaderProgramvEXT
                | Command::GetProgramBinary
                | Command::ProgramBinary
        )
    }

    pub fn follow(&mut self, driver: &mut Driver, call: LiveCall, result: u64, spill: &mut Spill) {
        let (args, name) = (call.args(), call.args().uint(0));
        match call.command().core() {
            Command::CompileShader if driver.IsShader(name) != 0 => {
                let [stage] = ask(driver, Command::GetShaderiv, &[name, SHADER_TYPE]);
                self.shaders.insert(name, Shader { stage, text: spill.keep(shader_source(driver, name)) });
            }
            Command::SpecializeShader => _ = self.shaders.remove(&name),
            Command::LinkProgram if driver.IsProgram(name) != 0 => {
                let attached = attached_shaders(driver, name);
                self.set_link(
                    name,
                    attached.iter().map(|shader| self.shaders.get(shader).cloned()).collect(),
                );
            }
            Command::CreateShaderProgramv | Command::CreateShaderProgramvEXT if result != 0 => {
                // SAFETY: the call has read this many texts, each of which ends in a NUL.
                let texts = unsafe { args.array::<usize>(2, args.int(1)).map(|at| text(at as Pointer, -1)) };
                let text = spill.keep(texts.flatten().copied().collect());
                self.set_link(result as u32, Some([Shader { stage: name, text }].into()));
            }
            Command::GetProgramBinary if driver.IsProgram(name) != 0 => {
                let length = driver.program_value(name, PROGRAM_BINARY_LENGTH) as i32;
                if let Some(link) = self.links.get(&name).filter(|_| length <= args.int(1))
                    && let Some(digest) = digest(args.pointer(4), length)
                {
                    self.binaries.insert(digest, link.clone());
                }
            }
            Command::ProgramBinary => {
                let link = digest(args.pointer(2), args.int(3)).and_then(|digest| self.binaries.get(&digest));
                self.set_link(name, link.cloned());
            }
            _ => {}
        }
        // A deleted shader or program lives on while it is in use, so deletion is found by asking, now and then.
        if self.shaders.len() + self.links.len() > 2 * self.live + 64 {
            self.shaders.retain(|&name, _| driver.IsShader(name) != 0);
            self.links.retain(|&name, _| driver.IsProgram(name) != 0);
            self.live = self.shaders.len() + self.links.len();
        }
    }

    fn set_link(&mut self, program: u32, shaders: Option<Arc<[Shader]>>) {
        match shaders {
            Some(shaders) => self.links.insert(program, shaders),
            None => self.links.remove(&program),
        };
    }
}
