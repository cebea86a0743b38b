//! Shaders and programs, and the locations that a replay on another driver must match.

use std::ffi::CString;

use super::{Snapshot, sorted, words};
use crate::gl::enums::*;
use crate::gl::{AsPointer, Command, Driver, LiveCall, Since};
use crate::optimize::uniform_setter;
use crate::record::{Outcome, Recorder};
use crate::state::{ProgramId, State, active_attributes, attached_shaders};

/// For shaders that the program has deleted since linking. No driver counts this far.
const STAND_IN_SHADER: u32 = 0x7F00_0000;

impl Snapshot<'_> {
    pub(super) fn programs(&mut self) {
        let objects = self.state.share.objects();
        let shaders = objects.shaders.clone();
        let programs: Vec<_> = sorted(objects.programs.keys().copied())
            .into_iter()
            .map(|name| (name, objects.programs[&name].source.clone()))
            .collect();
        drop(objects);
        for name in sorted(shaders.keys().copied()) {
            if self.driver.IsShader(name) != 0 {
                self.shader(name, shaders[&name].stage, &shaders[&name].text);
            }
        }
        for (name, source) in programs {
            if self.driver.IsProgram(name) == 0 {
                continue;
            }
            // SAFETY: it has no pointer.
            unsafe { self.emit_with_memory(Command::CreateProgram, &[], name.into()) };
            let attached = attached_shaders(self.driver, name);
            let Some(source) = source else {
                if attached.is_empty() {
                    self.gap("programs whose source is unknown");
                }
                self.link(name, &attached);
                continue;
            };
            // What is attached now may have been compiled again, or detached, since the link.
            let stand_ins = [STAND_IN_SHADER, STAND_IN_SHADER + 1];
            self.shader(stand_ins[0], VERTEX_SHADER, &source.vertex);
            self.shader(stand_ins[1], FRAGMENT_SHADER, &source.fragment);
            self.link(name, &stand_ins);
            for shader in stand_ins {
                self.emit(Command::DetachShader, &words![name, shader]);
                self.emit(Command::DeleteShader, &words![shader]);
            }
            for shader in attached {
                self.emit(Command::AttachShader, &words![name, shader]);
            }
        }
    }

    fn shader(&mut self, name: u32, stage: u32, text: &str) {
        let (start, length) = (text.as_ptr(), text.len() as i32);
        let source = words![name, 1, (&raw const start).as_pointer(), (&raw const length).as_pointer()];
        // SAFETY: there is one text, of that length.
        unsafe {
            self.emit_with_memory(Command::CreateShader, &words![stage], name.into());
            self.emit_with_memory(Command::ShaderSource, &source, 0);
        }
        self.emit(Command::CompileShader, &words![name]);
    }

    fn link(&mut self, name: u32, shaders: &[u32]) {
        for &shader in shaders {
            self.emit(Command::AttachShader, &words![name, shader]);
        }
        let Some(id) = self.state.introspect(self.driver, name) else { return };
        self.attribute_locations(name);
        self.emit(Command::LinkProgram, &words![name]);
        self.locations(id);
        self.emit(Command::UseProgram, &words![name]);
        self.uniforms(id);
        for block in self.blocks(name) {
            // SAFETY: the name has one value.
            let binding: u32 = self
                .driver
                .read(|gl, to| unsafe { gl.GetActiveUniformBlockiv(name, block, UNIFORM_BLOCK_BINDING, to) });
            self.emit(Command::UniformBlockBinding, &words![name, block, binding]);
        }
    }

    fn uniforms(&mut self, id: ProgramId) {
        self.state.learn_uniforms(self.driver, id);
        let program = &mut self.state.programs[id];
        let (elements, values) = (program.elements.clone(), program.words.clone());
        if program.contested {
            program.forget_all_values();
        }
        for element in elements {
            let Some(shape) = element.shape else {
                self.gap("the values of double and image uniforms");
                continue;
            };
            let value = values[element.words()].as_ptr().as_pointer();
            let (vector, matrix) =
                (words![element.location, 1, value], words![element.location, 1, 0, value]);
            // SAFETY: there is one value of that shape.
            unsafe {
                self.emit_with_memory(
                    uniform_setter(shape),
                    if shape.columns == 1 { &vector } else { &matrix },
                    0,
                )
            };
        }
    }

    fn blocks(&mut self, program: u32) -> std::ops::Range<u32> {
        0..if self.is(Since::both(31, 30)) {
            self.driver.program_value(program, ACTIVE_UNIFORM_BLOCKS)
        } else {
            0
        }
    }

    fn attribute_locations(&mut self, program: u32) {
        for attribute in
            active_attributes(self.driver, program).into_iter().filter(|attribute| attribute.location >= 0)
        {
            let words = words![program, attribute.location, attribute.name.as_ptr().as_pointer()];
            // SAFETY: the name ends in a NUL.
            unsafe { self.emit_with_memory(Command::BindAttribLocation, &words, 0) };
        }
    }

    fn locations(&mut self, id: ProgramId) {
        let program = self.state.programs[id].name;
        let uniforms = self.state.programs[id]
            .locations()
            .map(|(location, name)| (Command::GetUniformLocation, name, location as u64));
        let mut lookups: Vec<_> = uniforms.collect();
        for block in self.blocks(program) {
            // SAFETY: the name has as much room as is claimed.
            let name = self.driver.read_text(1024, |gl, room, length, text| unsafe {
                gl.GetActiveUniformBlockName(program, block, room, length, text)
            });
            lookups.push((
                Command::GetUniformBlockIndex,
                CString::new(name).unwrap_or_default(),
                block.into(),
            ));
        }
        for (command, name, result) in lookups {
            // SAFETY: the name ends in a NUL.
            unsafe { self.emit_with_memory(command, &words![program, name.as_ptr().as_pointer()], result) };
        }
    }
}

impl Recorder {
    /// Records the program's own link. Its attributes' locations go first, so that any driver gives the same ones,
    /// and its uniforms' follow, for programs that work out locations instead of asking for each.
    pub(in crate::record) fn record_link(
        &mut self,
        (state, driver): (&mut State, &mut Driver),
        call: LiveCall,
        outcome: &Outcome,
    ) {
        let name = call.args().uint(0);
        let linked = state.introspect(driver, name);
        let mut snapshot = Snapshot { state, driver, recorder: self };
        if linked.is_some() {
            snapshot.attribute_locations(name);
        }
        snapshot.recorder.record_call(&mut (&mut *snapshot.state, &mut *snapshot.driver), call, outcome);
        if let Some(id) = linked {
            snapshot.locations(id);
        }
    }
}
