//! Shaders, programs and program pipelines.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{STAND_IN, Snapshot};
use crate::gl::enums::*;
use crate::gl::{Command, Effect, LiveCall, ObjectKind, Row};
use crate::record::ask::shader_source;
use crate::record::call::args;
use crate::record::keep::{Keeper, Shader, Spilled, archive_of};
use crate::record::{Outcome, Recorder};
use crate::state::attached_shaders;

const BINARY_ONLY: &str =
    "the source of programs that were loaded as binaries, which only the same driver can replay";

impl Snapshot<'_> {
    pub(super) fn programs(&mut self, keeper: &Keeper) {
        let objects = self.state.share.objects();
        let mut known: Vec<_> = objects.programs.keys().chain(objects.shaders.keys()).copied().collect();
        drop(objects);
        known.extend(archive_of(&self.group).sources.links.keys());
        known.push(self.driver.integer(CURRENT_PROGRAM));
        let programs = self.names(keeper, ObjectKind::Program, known.clone());
        let attached: Vec<_> =
            programs.iter().flat_map(|&program| attached_shaders(self.driver, program)).collect();
        let mut shaders = BTreeMap::new();
        for name in self.names(keeper, ObjectKind::Shader, known.iter().copied().chain(attached)) {
            let [stage, is_compiled] =
                [SHADER_TYPE, COMPILE_STATUS].map(|value| self.ask(Command::GetShaderiv, &[name, value]));
            let text = shader_source(self.driver, name);
            self.shader(name, stage, &text, is_compiled != 0);
            if is_compiled != 0 && !text.is_empty() {
                shaders.insert(name, (stage, text));
            }
        }
        for name in programs {
            self.emit_with_result(Command::CreateProgram, &[], name);
            self.program(name, &shaders, known.contains(&name) || !keeper.has_missed_calls);
        }
        if self.has_called("BindFragDataLocation") && !self.has(Command::GetProgramInterfaceiv) {
            self.gap("the outputs that glBindFragDataLocation has bound");
        }
    }

    fn shader(&mut self, name: u32, stage: u32, text: &[u8], is_compiled: bool) {
        self.emit_with_result(Command::CreateShader, &args![stage], name);
        if !text.is_empty() {
            self.emit(Command::ShaderSource, &args![name, 1, &[text, &[0]].concat(), 0]);
            if is_compiled {
                self.emit(Command::CompileShader, &args![name]);
            }
        }
    }

    /// The text that a program was linked from, if that was kept.
    fn kept_link(&self, program: u32) -> Option<Arc<[Shader]>> {
        let kept = archive_of(&self.group).sources.links.get(&program).cloned();
        kept.or_else(|| {
            let source = self.state.share.objects().programs.get(&program)?.source.clone()?;
            let shader = |stage, text: &str| Shader { stage, text: Spilled::in_memory(text.into()) };
            Some([shader(VERTEX_SHADER, &source.vertex), shader(FRAGMENT_SHADER, &source.fragment)].into())
        })
    }

    /// A program that was only found by a search may be the proxy's own, so `is_known` is false for it.
    fn program(&mut self, name: u32, shaders: &BTreeMap<u32, (u32, Vec<u8>)>, is_known: bool) {
        let attached = attached_shaders(self.driver, name);
        if self.state.device.has_row(Row::PROGRAM_PIPELINE)
            && self.driver.program_value(name, PROGRAM_SEPARABLE) != 0
        {
            self.emit(Command::ProgramParameteri, &args![name, PROGRAM_SEPARABLE, 1]);
        }
        let is_linked = self.driver.program_value(name, LINK_STATUS) != 0;
        // What is attached now may have been compiled again, or detached, since the link.
        let is_attached = |shader: &Shader| {
            let mut compiled = attached.iter().filter_map(|name| shaders.get(name));
            compiled.any(|(stage, text)| *stage == shader.stage && shader.text.read(|kept| kept == text))
        };
        let kept = self
            .kept_link(name)
            .filter(|link| is_linked && (link.len() != attached.len() || !link.iter().all(is_attached)));
        if let Some(link) = &kept {
            self.link_from(name, link);
        }
        for &shader in &attached {
            self.emit(Command::AttachShader, &args![name, shader]);
        }
        if !is_linked {
            return;
        }
        if kept.is_none() {
            if !attached.is_empty() && attached.iter().all(|name| shaders.contains_key(name)) {
                self.pin_interface(name);
                self.emit(Command::LinkProgram, &args![name]);
            } else if is_known && self.binary(name) {
                self.lack(
                    ObjectKind::Program,
                    name,
                    "the source of programs, which only the same driver can replay without,",
                );
            } else {
                return self.lack(ObjectKind::Program, name, "programs whose source is unknown");
            }
        }
        let locations = self.look_up_interface(name);
        self.values(name, &locations);
    }

    /// Records a link from shaders that are gone again afterwards.
    fn link_from(&mut self, program: u32, shaders: &[Shader]) {
        for (name, shader) in (STAND_IN..).zip(shaders) {
            shader.text.read(|text| self.shader(name, shader.stage, text, true));
            self.emit(Command::AttachShader, &args![program, name]);
        }
        self.pin_interface(program);
        self.emit(Command::LinkProgram, &args![program]);
        for name in (STAND_IN..).take(shaders.len()) {
            self.emit(Command::DetachShader, &args![program, name]);
            self.emit(Command::DeleteShader, &args![name]);
        }
    }

    /// Tells whether the driver has given one.
    fn binary(&mut self, program: u32) -> bool {
        if !self.has(Command::ProgramBinary) || self.driver.integer(NUM_PROGRAM_BINARY_FORMATS) == 0 {
            return false;
        }
        let (length, mut format) = (self.driver.program_value(program, PROGRAM_BINARY_LENGTH), 0_u32);
        // SAFETY: the binary has as much room as is claimed, and the format is one value.
        let binary = self.driver.read_text(length, |gl, room, written, to| unsafe {
            gl.GetProgramBinary(program, room, written, &raw mut format, to)
        });
        if !binary.is_empty() {
            self.emit(Command::ProgramBinary, &args![program, format, &binary, binary.len()]);
        }
        !binary.is_empty()
    }

    pub(super) fn pipelines(&mut self, keeper: &Keeper) {
        if !self.state.device.has_row(Row::PROGRAM_PIPELINE) {
            return;
        }
        for name in self.names(keeper, ObjectKind::ProgramPipeline, []) {
            self.emit_name(Command::GenProgramPipelines, name);
            for (stage, bit) in self.stages() {
                let program = self.ask(Command::GetProgramPipelineiv, &[name, stage]);
                if program != 0 {
                    self.emit(Command::UseProgramStages, &args![name, bit, program]);
                }
                if let Some(what) =
                    self.recorder.missing.objects.get(&(ObjectKind::Program, program)).cloned()
                {
                    self.lack(ObjectKind::ProgramPipeline, name, what);
                }
            }
            let active = self.ask(Command::GetProgramPipelineiv, &[name, ACTIVE_PROGRAM]);
            self.emit(Command::ActiveShaderProgram, &args![name, active]);
        }
    }
}

/// Whether a call gives a program its executable.
pub fn links(command: Command) -> bool {
    matches!(command.effect(), Effect::LinkProgram | Effect::ProgramBinary)
        || matches!(command, Command::CreateShaderProgramv | Command::CreateShaderProgramvEXT)
}

impl Recorder {
    /// Records the program's own link. The places of its inputs and outputs go first, so that any driver gives the
    /// same ones, and its uniforms' follow, for programs that work out locations instead of asking for each.
    pub(in crate::record) fn record_link(
        &mut self,
        (state, driver): (&mut crate::state::State, &mut crate::gl::Driver),
        call: LiveCall,
        outcome: &Outcome,
    ) {
        let effect = call.command().effect();
        let name = if effect == Effect::Neutral { outcome.result as u32 } else { call.args().uint(0) };
        let is_linked = driver.IsProgram(name) != 0 && driver.program_value(name, LINK_STATUS) != 0;
        let mut snapshot = Snapshot::new(self, (state, driver));
        if is_linked && effect == Effect::LinkProgram {
            snapshot.pin_interface(name);
        }
        snapshot.recorder.record_call(&mut (&mut *snapshot.state, &mut *snapshot.driver), call, outcome);
        if !is_linked {
            return;
        }
        if effect == Effect::ProgramBinary {
            match snapshot.kept_link(name) {
                Some(link) => snapshot.link_from(name, &link),
                None => snapshot.recorder.gap(BINARY_ONLY),
            }
        }
        snapshot.look_up_interface(name);
    }
}
