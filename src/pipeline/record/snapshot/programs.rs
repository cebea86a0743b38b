//! Shaders and programs, and the locations that a replay on another driver must match.

use std::ffi::CString;

use super::{Pipeline, Recorder, Snapshot, words};
use crate::gl::enums::*;
use crate::gl::{AsPointer, Command, Driver, Since};
use crate::optimize::uniform_setter;
use crate::state::{ProgramId, active_attributes, program_value};

/// For shaders that the program has deleted since linking. No driver counts this far.
const STAND_IN_SHADER: u32 = 0x7F00_0000;

// SAFETY, for every block here: each object is checked to exist before it is asked about, and strings end in a NUL.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Snapshot<'_> {
    pub(super) unsafe fn programs(&mut self) {
        let (shaders, programs) = self.pipeline.state.share.objects();
        unsafe {
            for (name, shader) in shaders {
                (self.pipeline.driver.IsShader(name) != 0)
                    .then(|| self.shader(name, shader.stage, &shader.text));
            }
            for (name, source) in programs {
                if self.pipeline.driver.IsProgram(name) == 0 {
                    continue;
                }
                self.emit_with_result(Command::CreateProgram, &[], name.into());
                let attached = attached_shaders(&mut self.pipeline.driver, name);
                // What is attached now may have been compiled again, or detached, since the link.
                let linked = source.as_ref().map_or(attached.clone(), |source| {
                    self.shader(STAND_IN_SHADER, VERTEX_SHADER, &source.vertex);
                    self.shader(STAND_IN_SHADER + 1, FRAGMENT_SHADER, &source.fragment);
                    vec![STAND_IN_SHADER, STAND_IN_SHADER + 1]
                });
                linked.is_empty().then(|| self.gap("programs whose source is unknown"));
                linked.iter().for_each(|&shader| self.emit(Command::AttachShader, &words![name, shader]));
                self.pipeline.linked_program(name).into_iter().for_each(|id| self.link(id));
                for shader in linked.into_iter().filter(|_| source.is_some()) {
                    self.emit(Command::DetachShader, &words![name, shader]);
                    self.emit(Command::DeleteShader, &words![shader]);
                }
                attached
                    .into_iter()
                    .filter(|_| source.is_some())
                    .for_each(|shader| self.emit(Command::AttachShader, &words![name, shader]));
            }
        }
    }

    unsafe fn shader(&mut self, name: u32, stage: u32, text: &str) {
        let (start, length) = (text.as_ptr(), text.len() as i32);
        unsafe {
            self.emit_with_result(Command::CreateShader, &words![stage], name.into());
            self.emit(
                Command::ShaderSource,
                &words![name, 1, (&raw const start).as_pointer(), (&raw const length).as_pointer()],
            );
            self.emit(Command::CompileShader, &words![name]);
        }
    }

    unsafe fn link(&mut self, id: ProgramId) {
        unsafe {
            self.pipeline.state.learn_uniforms(&mut self.pipeline.driver, id);
            let program = &mut self.pipeline.state.programs[id];
            let (name, elements, values) = (program.name, program.elements.clone(), program.words.clone());
            program.contested.then(|| program.forget_all_values());
            self.attribute_locations(id);
            self.emit(Command::LinkProgram, &words![name]);
            self.locations(id);
            self.emit(Command::UseProgram, &words![name]);
            for element in elements {
                let value = values[element.words()].as_ptr().as_pointer();
                match element.shape.map(|shape| (uniform_setter(shape), shape.columns)) {
                    Some((setter, 1)) => self.emit(setter, &words![element.location, 1, value]),
                    Some((setter, _)) => self.emit(setter, &words![element.location, 1, 0, value]),
                    None => self.gap("the values of double and image uniforms"),
                }
            }
            for block in self.blocks(name) {
                let binding: u32 = self
                    .pipeline
                    .driver
                    .read(|gl, to| gl.GetActiveUniformBlockiv(name, block, UNIFORM_BLOCK_BINDING, to));
                self.emit(Command::UniformBlockBinding, &words![name, block, binding]);
            }
        }
    }

    unsafe fn blocks(&mut self, program: u32) -> std::ops::Range<u32> {
        0..if self.is(Since::both(31, 30)) {
            unsafe { program_value(&mut self.pipeline.driver, program, ACTIVE_UNIFORM_BLOCKS) }
        } else {
            0
        }
    }

    unsafe fn attribute_locations(&mut self, id: ProgramId) {
        let program = self.pipeline.state.programs[id].name;
        unsafe {
            for attribute in active_attributes(&mut self.pipeline.driver, program)
                .into_iter()
                .filter(|attribute| attribute.location >= 0)
            {
                self.emit(
                    Command::BindAttribLocation,
                    &words![program, attribute.location, attribute.name.as_ptr().as_pointer()],
                );
            }
        }
    }

    unsafe fn locations(&mut self, id: ProgramId) {
        let program = &self.pipeline.state.programs[id];
        let (program, elements): (_, Vec<_>) = (program.name, program.locations().collect());
        unsafe {
            for (location, name) in elements {
                self.emit_with_result(
                    Command::GetUniformLocation,
                    &words![program, name.as_ptr().as_pointer()],
                    location as u64,
                );
            }
            for block in self.blocks(program) {
                let name = self.pipeline.driver.read_text(1024, |gl, room, length, text| {
                    gl.GetActiveUniformBlockName(program, block, room, length, text)
                });
                let name = CString::new(name).unwrap_or_default();
                self.emit_with_result(
                    Command::GetUniformBlockIndex,
                    &words![program, name.as_ptr().as_pointer()],
                    block.into(),
                );
            }
        }
    }
}

unsafe fn attached_shaders(driver: &mut Driver, program: u32) -> Vec<u32> {
    let mut shaders = vec![0; 64];
    // SAFETY: the caller vouches for the program, and there is as much room as is claimed.
    let count: u32 =
        driver.read(|gl, count| unsafe { gl.GetAttachedShaders(program, 64, count, shaders.as_mut_ptr()) });
    shaders.truncate(count as usize);
    shaders
}

/// What a link needs recorded beside it. Each needs the context to be current.
impl Pipeline {
    pub(in crate::pipeline) unsafe fn linked_program(&mut self, name: u32) -> Option<ProgramId> {
        // SAFETY: passed on to the caller.
        self.can_ask_driver().then(|| unsafe { self.state.introspect(&mut self.driver, name) })?
    }

    /// Goes before the link, so that any driver gives the attributes these locations.
    pub(in crate::pipeline) unsafe fn pin_attributes(&mut self, recorder: &mut Recorder, id: ProgramId) {
        // SAFETY: passed on to the caller.
        unsafe { Snapshot { pipeline: self, recorder }.attribute_locations(id) };
    }

    /// Goes after the link, for programs that work out locations instead of asking for each.
    pub(in crate::pipeline) unsafe fn list_locations(&mut self, recorder: &mut Recorder, id: ProgramId) {
        // SAFETY: passed on to the caller.
        unsafe { Snapshot { pipeline: self, recorder }.locations(id) };
    }
}
