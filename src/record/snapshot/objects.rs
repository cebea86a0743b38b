//! Buffers, renderbuffers, samplers, framebuffers and vertex arrays.

use super::{Snapshot, sorted, words};
use crate::gl::enums::*;
use crate::gl::{AsPointer, Command, Driver, Family, Owner, Row, Since};
use crate::record::mappings::{mapping_of, read_bound_buffer};
use crate::state::{Saved, VertexArray};

impl Snapshot<'_> {
    pub(super) fn buffers(&mut self) {
        let names = sorted(self.state.share.objects().buffers.names());
        for name in names {
            if self.driver.IsBuffer(name) != 0 {
                self.buffer(name);
            }
        }
    }

    fn buffer(&mut self, name: u32) {
        self.generate(Command::GenBuffers, name);
        self.apply(Command::BindBuffer, &words![ARRAY_BUFFER, name]);
        let has_storage = Command::BufferStorage.aliases().any(|alias| self.state.device.offers(alias));
        let mut ask = |name| self.driver.buffer_value(ARRAY_BUFFER, name);
        let (command, flags) = if has_storage && ask(BUFFER_IMMUTABLE_STORAGE) != 0 {
            (Command::BufferStorage, ask(BUFFER_STORAGE_FLAGS))
        } else {
            (Command::BufferData, ask(BUFFER_USAGE))
        };
        let size = ask(BUFFER_SIZE) as usize;
        let copy = self
            .state
            .share
            .objects()
            .buffers
            .contents(name)
            .filter(|copy| copy.len() == size)
            .map(<[u8]>::to_vec);
        let contents =
            copy.or_else(|| read_bound_buffer(self.driver, &self.state.device, ARRAY_BUFFER, 0..size));
        let mapped = mapping_of(&mut (&mut *self.state, &mut *self.driver), name);
        if contents.is_none() && size > 0 && mapped.as_ref().is_none_or(|mapped| mapped.memory.len() < size) {
            self.gap("the contents of buffers that this driver cannot read back");
        }
        let data = contents.as_ref().map_or(std::ptr::null(), Vec::as_ptr).as_pointer();
        // SAFETY: the contents have the buffer's size.
        unsafe { self.emit_with_memory(command, &words![ARRAY_BUFFER, size, data, flags], 0) };
        if let Some(mapped) = mapped {
            let access = mapped.access & !(MAP_INVALIDATE_BUFFER_BIT | MAP_INVALIDATE_RANGE_BIT);
            self.emit(
                Command::MapBufferRange,
                &words![ARRAY_BUFFER, mapped.offset, mapped.memory.len(), access],
            );
            self.recorder.watch_mapping(&mut (&mut *self.state, &mut *self.driver), name);
        }
    }

    pub(super) fn renderbuffers(&mut self) {
        let names = sorted(self.state.share.objects().renderbuffers.iter().copied());
        for name in names {
            self.generate(Command::GenRenderbuffers, name);
            self.apply(Command::BindRenderbuffer, &words![RENDERBUFFER, name]);
            let has_samples = self.is(Since::both(30, 30));
            let mut ask = |name| {
                // SAFETY: each name has one value.
                let read =
                    |gl: &mut Driver, to| unsafe { gl.GetRenderbufferParameteriv(RENDERBUFFER, name, to) };
                self.driver.read::<u32>(read)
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

    pub(super) fn samplers(&mut self) {
        let names = sorted(self.state.share.objects().samplers.iter().copied());
        for name in names {
            self.generate(Command::GenSamplers, name);
            self.parameters(Family::SAMPLER_PARAMETER, name);
        }
    }

    /// Records a sampler's parameters, or those of the texture that is bound to a target.
    pub(super) fn parameters(&mut self, family: &Family, owner: u32) -> Saved {
        let slots = Saved::slots(&self.state.device, family.rows.iter().copied()).map(|slot| slot.of(owner));
        let saved = Saved::take(self.driver, &self.state.device, slots).without_defaults(|_| false);
        self.emit_saved(&saved);
        saved
    }

    pub(super) fn framebuffers(&mut self) {
        let (colors, is_modern) = (self.state.device.color_attachments, self.is(Since::both(30, 30)));
        for name in sorted(self.state.framebuffers()) {
            self.generate(Command::GenFramebuffers, name);
            self.apply(Command::BindFramebuffer, &words![FRAMEBUFFER, name]);
            for point in
                (COLOR_ATTACHMENT0..COLOR_ATTACHMENT0 + colors).chain([DEPTH_ATTACHMENT, STENCIL_ATTACHMENT])
            {
                self.attachment(point);
            }
            if self.is(Since::both(20, 30)) {
                let count = self.driver.integer(MAX_DRAW_BUFFERS).min(if is_modern { colors } else { 1 });
                let drawn: Vec<u32> = (0..count).map(|at| self.driver.integer(DRAW_BUFFER0 + at)).collect();
                let read = self.driver.integer(READ_BUFFER);
                // SAFETY: there are that many.
                unsafe {
                    self.emit_with_memory(
                        Command::DrawBuffers,
                        &words![count, drawn.as_ptr().as_pointer()],
                        0,
                    )
                };
                self.emit(Command::ReadBuffer, &words![read]);
            }
        }
    }

    fn attachment(&mut self, point: u32) {
        let mut ask = |name| self.driver.attachment_value(point, name);
        let kind = ask(FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE);
        if kind == NONE {
            return;
        }
        let object = ask(FRAMEBUFFER_ATTACHMENT_OBJECT_NAME);
        if kind == RENDERBUFFER {
            return self
                .emit(Command::FramebufferRenderbuffer, &words![FRAMEBUFFER, point, RENDERBUFFER, object]);
        }
        let level = ask(FRAMEBUFFER_ATTACHMENT_TEXTURE_LEVEL);
        let target =
            match self.state.share.texture_target(object, true).map_or(TEXTURE_2D, |row| row.info().key) {
                TEXTURE_2D_ARRAY | TEXTURE_3D => {
                    let layer = ask(FRAMEBUFFER_ATTACHMENT_TEXTURE_LAYER);
                    return self.emit(
                        Command::FramebufferTextureLayer,
                        &words![FRAMEBUFFER, point, object, level, layer],
                    );
                }
                TEXTURE_CUBE_MAP => ask(FRAMEBUFFER_ATTACHMENT_TEXTURE_CUBE_MAP_FACE),
                target => target,
            };
        self.emit(Command::FramebufferTexture2D, &words![FRAMEBUFFER, point, target, object, level]);
    }

    pub(super) fn vertex_arrays(&mut self) {
        let default = self.state.is_editable(VertexArray::DEFAULT).then_some(0);
        // The separate formats say nothing new until the program has used them.
        let separate = Row::ATTRIBUTE_FORMAT.tag;
        let has_separate_formats = self.state.used_rows().any(|(row, _)| row.tag == separate);
        let rows = Row::all()
            .filter(|row| row.owner == Owner::VertexArray && (has_separate_formats || row.tag != separate));
        for name in sorted(self.state.arrays.iter().map(|(name, _)| name)).into_iter().chain(default) {
            if name != 0 {
                self.generate(Command::GenVertexArrays, name);
            }
            self.apply(Command::BindVertexArray, &words![name]);
            let device = &self.state.device;
            let saved = Saved::take(self.driver, device, Saved::slots(device, rows.clone()))
                .without_defaults(|_| false);
            // A binding with no buffer holds a client array's address, which only the classic call can give.
            self.emit_saved(&saved.filter(|slot, fields| slot.row != Row::VERTEX_BUFFER || fields[0] != 0));
        }
    }
}
