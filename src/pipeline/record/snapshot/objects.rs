//! Buffers, renderbuffers, samplers, framebuffers and vertex arrays.

use super::textures::SAMPLING;
use super::{Snapshot, words};
use crate::gl::enums::*;
use crate::gl::{AsPointer, Command, ObjectKind, Since};
use crate::state::TEXTURE_TARGETS;

// SAFETY, for every block here: each object is checked to exist and bound before it is asked about, each name
// exists where it is used, and each pointer has as much behind it as its call reads.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Snapshot<'_> {
    pub(super) unsafe fn buffers(&mut self) {
        for name in self.pipeline.state.names(ObjectKind::Buffer) {
            unsafe {
                if self.pipeline.driver.IsBuffer(name) == 0 {
                    continue;
                }
                self.generate(Command::GenBuffers, name);
                self.apply(Command::BindBuffer, &words![ARRAY_BUFFER, name]);
                let pipeline = &mut *self.pipeline;
                let [size, usage] =
                    [BUFFER_SIZE, BUFFER_USAGE].map(|name| pipeline.buffer_value(ARRAY_BUFFER, name));
                let has_storage =
                    Command::BufferStorage.aliases().any(|alias| pipeline.state.device.offers(alias));
                let is_immutable =
                    has_storage && pipeline.buffer_value(ARRAY_BUFFER, BUFFER_IMMUTABLE_STORAGE) != 0;
                let flags = is_immutable.then(|| pipeline.buffer_value(ARRAY_BUFFER, BUFFER_STORAGE_FLAGS));
                let copy = pipeline.state.buffers.contents(name).map(<[u8]>::to_vec);
                let (contents, mapped) = (
                    copy.or_else(|| pipeline.read_bound_buffer(ARRAY_BUFFER, 0, size as usize)),
                    pipeline.mapping_of(name),
                );
                if contents.is_none()
                    && size > 0
                    && mapped.as_ref().is_none_or(|mapped| mapped.memory.len() < size as usize)
                {
                    self.gap("the contents of buffers that this driver cannot read back");
                }
                let data = contents.as_ref().map_or(std::ptr::null(), Vec::as_ptr).as_pointer();
                match flags {
                    Some(flags) => {
                        self.emit(Command::BufferStorage, &words![ARRAY_BUFFER, size, data, flags])
                    }
                    None => self.emit(Command::BufferData, &words![ARRAY_BUFFER, size, data, usage]),
                }
                if let Some(mapped) = mapped {
                    let access = mapped.access & !(MAP_INVALIDATE_BUFFER_BIT | MAP_INVALIDATE_RANGE_BIT);
                    self.emit(
                        Command::MapBufferRange,
                        &words![ARRAY_BUFFER, mapped.offset, mapped.memory.len(), access],
                    );
                    self.pipeline.watch_mapping(self.recorder, name, ARRAY_BUFFER);
                }
            }
        }
    }

    pub(super) unsafe fn renderbuffers(&mut self) {
        for name in self.pipeline.state.names(ObjectKind::Renderbuffer) {
            unsafe {
                self.generate(Command::GenRenderbuffers, name);
                self.apply(Command::BindRenderbuffer, &words![RENDERBUFFER, name]);
                let has_samples = self.is(Since::both(30, 30));
                let mut ask = |name| {
                    self.pipeline
                        .driver
                        .read::<u32>(|gl, to| gl.GetRenderbufferParameteriv(RENDERBUFFER, name, to))
                };
                let samples = if has_samples { ask(RENDERBUFFER_SAMPLES) } else { 0 };
                match [RENDERBUFFER_INTERNAL_FORMAT, RENDERBUFFER_WIDTH, RENDERBUFFER_HEIGHT].map(ask) {
                    [_, 0, _] => continue,
                    [format, width, height] if samples == 0 => {
                        self.emit(Command::RenderbufferStorage, &words![RENDERBUFFER, format, width, height])
                    }
                    [format, width, height] => self.emit(
                        Command::RenderbufferStorageMultisample,
                        &words![RENDERBUFFER, samples, format, width, height],
                    ),
                }
                self.gap("the contents of renderbuffers");
            }
        }
    }

    pub(super) unsafe fn samplers(&mut self) {
        for name in self.pipeline.state.names(ObjectKind::Sampler) {
            unsafe {
                self.generate(Command::GenSamplers, name);
                for (parameter, _) in SAMPLING {
                    let value: u32 =
                        self.pipeline.driver.read(|gl, to| gl.GetSamplerParameteriv(name, parameter, to));
                    self.emit(Command::SamplerParameteri, &words![name, parameter, value]);
                }
            }
        }
    }

    pub(super) unsafe fn framebuffers(&mut self) {
        let (colors, is_modern) =
            (self.pipeline.state.device.color_attachments, self.is(Since::both(30, 30)));
        for name in self.pipeline.state.names(ObjectKind::Framebuffer) {
            unsafe {
                self.generate(Command::GenFramebuffers, name);
                self.apply(Command::BindFramebuffer, &words![FRAMEBUFFER, name]);
                (COLOR_ATTACHMENT0..COLOR_ATTACHMENT0 + colors)
                    .chain([DEPTH_ATTACHMENT, STENCIL_ATTACHMENT])
                    .for_each(|point| self.attachment(point));
                if self.is(Since::both(20, 30)) {
                    let driver = &mut self.pipeline.driver;
                    let count = driver.integer(MAX_DRAW_BUFFERS).min(if is_modern { colors } else { 1 });
                    let (read, drawn): (_, Vec<u32>) = (
                        driver.integer(READ_BUFFER),
                        (0..count).map(|at| driver.integer(DRAW_BUFFER0 + at)).collect(),
                    );
                    self.emit(Command::DrawBuffers, &words![count, drawn.as_ptr().as_pointer()]);
                    self.emit(Command::ReadBuffer, &words![read]);
                }
            }
        }
    }

    unsafe fn attachment(&mut self, point: u32) {
        let (state, driver) = (&self.pipeline.state, &mut self.pipeline.driver);
        unsafe {
            let mut ask = |name| {
                driver.read::<u32>(|gl, to| {
                    gl.GetFramebufferAttachmentParameteriv(FRAMEBUFFER, point, name, to)
                })
            };
            let kind = ask(FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE);
            let object = if kind == NONE { return } else { ask(FRAMEBUFFER_ATTACHMENT_OBJECT_NAME) };
            if kind == RENDERBUFFER {
                return self.emit(
                    Command::FramebufferRenderbuffer,
                    &words![FRAMEBUFFER, point, RENDERBUFFER, object],
                );
            }
            let level = ask(FRAMEBUFFER_ATTACHMENT_TEXTURE_LEVEL);
            match state.texture_target(object).map_or(TEXTURE_2D, |at| TEXTURE_TARGETS[at as usize].name) {
                TEXTURE_2D_ARRAY | TEXTURE_3D => {
                    let layer = ask(FRAMEBUFFER_ATTACHMENT_TEXTURE_LAYER);
                    self.emit(
                        Command::FramebufferTextureLayer,
                        &words![FRAMEBUFFER, point, object, level, layer],
                    );
                }
                target => {
                    let target = if target == TEXTURE_CUBE_MAP {
                        ask(FRAMEBUFFER_ATTACHMENT_TEXTURE_CUBE_MAP_FACE)
                    } else {
                        target
                    };
                    self.emit(
                        Command::FramebufferTexture2D,
                        &words![FRAMEBUFFER, point, target, object, level],
                    );
                }
            }
        }
    }

    pub(super) unsafe fn vertex_arrays(&mut self) {
        let state = &self.pipeline.state;
        let default = state.is_editable(crate::state::VertexArray::DEFAULT).then_some(0);
        for name in state.names(ObjectKind::VertexArray).into_iter().chain(default) {
            unsafe {
                (name != 0).then(|| self.generate(Command::GenVertexArrays, name));
                self.can_call(Command::BindVertexArray)
                    .then(|| self.apply(Command::BindVertexArray, &words![name]));
                let indices = self.pipeline.driver.integer(ELEMENT_ARRAY_BUFFER_BINDING);
                self.emit(Command::BindBuffer, &words![ELEMENT_ARRAY_BUFFER, indices]);
                (0..self.pipeline.state.device.vertex_attributes).for_each(|index| self.attribute(index));
            }
        }
    }

    unsafe fn attribute(&mut self, index: u32) {
        let optional = [
            (self.is(Since::both(30, 30)), VERTEX_ATTRIB_ARRAY_INTEGER),
            (self.can_call(Command::VertexAttribDivisor), VERTEX_ATTRIB_ARRAY_DIVISOR),
        ];
        let driver = &mut self.pipeline.driver;
        unsafe {
            let pointer: usize =
                driver.read(|gl, to| gl.GetVertexAttribPointerv(index, VERTEX_ATTRIB_ARRAY_POINTER, to));
            let [integer, divisor] =
                optional.map(|(exists, name)| if exists { driver.attribute(index, name) } else { 0 });
            let [buffer, size, scalar, normalized, stride] = driver.attribute_layout(index);
            if driver.attribute(index, VERTEX_ATTRIB_ARRAY_ENABLED) != 0 {
                self.emit(Command::EnableVertexAttribArray, &words![index]);
            }
            (divisor != 0).then(|| self.emit(Command::VertexAttribDivisor, &words![index, divisor]));
            if buffer != 0 || pointer != 0 {
                self.emit(Command::BindBuffer, &words![ARRAY_BUFFER, buffer]);
                match integer {
                    0 => self.emit(
                        Command::VertexAttribPointer,
                        &words![index, size, scalar, normalized, stride, pointer],
                    ),
                    _ => self
                        .emit(Command::VertexAttribIPointer, &words![index, size, scalar, stride, pointer]),
                }
            }
        }
    }
}
