//! Renderbuffers, framebuffers, and what the window has from earlier frames.

use super::Snapshot;
use super::formats::transfer_of;
use super::pixels::Attach;
use crate::gl::enums::*;
use crate::gl::{Api, Command, Driver, ObjectKind, Row, Since};
use crate::record::Surface;
use crate::record::ask::make;
use crate::record::call::args;
use crate::record::keep::Keeper;
use crate::record::missing::{WINDOW_COLOR, WINDOW_DEPTH};

pub const LOST_SAMPLES: &str = "the separate samples of multisampled images";

impl Snapshot<'_> {
    pub(super) fn renderbuffers(&mut self, keeper: &Keeper) {
        let known = self.state.share.objects().renderbuffers.clone();
        for name in self.names(keeper, ObjectKind::Renderbuffer, known) {
            self.emit_name(Command::GenRenderbuffers, name);
            self.apply(Command::BindRenderbuffer, &[RENDERBUFFER, name]);
            self.renderbuffer(name);
        }
    }

    /// It must be bound.
    pub(super) fn renderbuffer(&mut self, name: u32) {
        let has_samples = self.has(Command::RenderbufferStorageMultisample);
        let mut ask = |name| self.ask(Command::GetRenderbufferParameteriv, &[RENDERBUFFER, name]);
        let samples = if has_samples { ask(RENDERBUFFER_SAMPLES) } else { 0 };
        let [internal, width, height] =
            [RENDERBUFFER_INTERNAL_FORMAT, RENDERBUFFER_WIDTH, RENDERBUFFER_HEIGHT].map(ask);
        let size = [width, height];
        let attach: Attach =
            &|driver, point| driver.FramebufferRenderbuffer(FRAMEBUFFER, point, RENDERBUFFER, name);
        match samples {
            _ if width == 0 || height == 0 => return,
            0 => self.emit(Command::RenderbufferStorage, &args![RENDERBUFFER, internal, width, height]),
            _ => self.emit(
                Command::RenderbufferStorageMultisample,
                &args![RENDERBUFFER, samples, internal, width, height],
            ),
        }
        let pixels = match transfer_of(internal, 0).filter(|_| self.can_blit_to(internal, samples)) {
            Some(transfer) if samples == 0 => self.read_attached(transfer, size, attach),
            Some(_) => self.read_resolved(internal, size, attach),
            None => None,
        };
        let Some(pixels) = pixels else {
            return self.lack(
                ObjectKind::Renderbuffer,
                name,
                "the contents of renderbuffers that this driver cannot copy",
            );
        };
        let attach = |this: &mut Self, point| {
            this.emit(Command::FramebufferRenderbuffer, &args![DRAW_FRAMEBUFFER, point, RENDERBUFFER, name])
        };
        self.emit_blit(&pixels, internal, size, Some(&attach));
        if samples > 0 {
            self.lack(ObjectKind::Renderbuffer, name, LOST_SAMPLES);
        }
    }

    pub(super) fn framebuffers(&mut self, keeper: &Keeper, window: Option<&Surface>) {
        let known: Vec<_> = self.state.framebuffers().collect();
        for name in self.names(keeper, ObjectKind::Framebuffer, known) {
            self.emit_name(Command::GenFramebuffers, name);
            self.apply(Command::BindFramebuffer, &[FRAMEBUFFER, name]);
            let colors = COLOR_ATTACHMENT0..COLOR_ATTACHMENT0 + self.state.device.color_attachments;
            for point in colors.chain([DEPTH_ATTACHMENT, STENCIL_ATTACHMENT]) {
                self.attachment(name, point);
            }
            self.defaults_without_attachments();
            self.chosen_buffers(COLOR_ATTACHMENT0);
        }
        if self.moved_rows.contains(&Row::DRAW_FRAMEBUFFER) {
            self.emit(Command::BindFramebuffer, &args![FRAMEBUFFER, 0]);
        }
        make(self.driver, Command::BindFramebuffer, &[FRAMEBUFFER, 0]);
        if let Some(window) = window {
            self.window_contents(window);
        }
        if self.has_called("glDrawBuffer") || self.has_called("glReadBuffer") {
            let is_single = self.state.device.api != Api::Es && self.driver.integer(DOUBLEBUFFER) == 0;
            self.chosen_buffers(if is_single { FRONT } else { BACK });
        }
    }

    /// The draw buffers and the read buffer of the bound framebuffer, unless they are as `default` at first.
    fn chosen_buffers(&mut self, default: u32) {
        if self.has(Command::DrawBuffers) {
            let count = self.driver.integer(MAX_DRAW_BUFFERS);
            let mut drawn: Vec<u32> = (0..count).map(|at| self.driver.integer(DRAW_BUFFER0 + at)).collect();
            while drawn.len() > 1 && drawn.last() == Some(&NONE) {
                drawn.pop();
            }
            match drawn[..] {
                [only] if only == default => {}
                [only] if self.has(Command::DrawBuffer) => self.emit(Command::DrawBuffer, &args![only]),
                _ => self.emit(Command::DrawBuffers, &args![drawn.len(), &drawn]),
            }
        }
        if self.has(Command::ReadBuffer) && self.driver.integer(READ_BUFFER) != default {
            let read = self.driver.integer(READ_BUFFER);
            self.emit(Command::ReadBuffer, &args![read]);
        }
    }

    fn defaults_without_attachments(&mut self) {
        if !self.has(Command::FramebufferParameteri) || !self.has_called("FramebufferParameteri") {
            return;
        }
        for name in FRAMEBUFFER_DEFAULT_WIDTH..=FRAMEBUFFER_DEFAULT_FIXED_SAMPLE_LOCATIONS {
            if name != FRAMEBUFFER_DEFAULT_LAYERS || self.is(Since::both(43, 32)) {
                let value = self.ask(Command::GetFramebufferParameteriv, &[FRAMEBUFFER, name]);
                self.emit(Command::FramebufferParameteri, &args![FRAMEBUFFER, name, value]);
            }
        }
    }

    fn attachment(&mut self, framebuffer: u32, point: u32) {
        let ask = |driver: &mut Driver, name| driver.attachment_value(point, name);
        let kind = ask(self.driver, FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE);
        if kind == NONE {
            return;
        }
        let object = ask(self.driver, FRAMEBUFFER_ATTACHMENT_OBJECT_NAME);
        if kind == RENDERBUFFER && self.driver.IsRenderbuffer(object) != 0 {
            return self
                .emit(Command::FramebufferRenderbuffer, &args![FRAMEBUFFER, point, RENDERBUFFER, object]);
        }
        let Some(target) = (if kind == TEXTURE { self.target_of(object) } else { None }) else {
            return self.lack(
                ObjectKind::Framebuffer,
                framebuffer,
                "images that were deleted while a framebuffer used them",
            );
        };
        let (device, driver) = (&self.state.device, &mut *self.driver);
        let mut ask_if = |exists: bool, name| if exists { ask(driver, name) } else { 0 };
        let has_layers = !matches!(
            target,
            TEXTURE_1D | TEXTURE_2D | TEXTURE_RECTANGLE | TEXTURE_2D_MULTISAMPLE | TEXTURE_CUBE_MAP
        );
        let level = ask_if(true, FRAMEBUFFER_ATTACHMENT_TEXTURE_LEVEL);
        let layer = ask_if(has_layers, FRAMEBUFFER_ATTACHMENT_TEXTURE_LAYER);
        let is_layered = ask_if(device.is(Since::both(32, 32)), FRAMEBUFFER_ATTACHMENT_LAYERED) != 0;
        let views = ask_if(device.has("OVR_multiview"), FRAMEBUFFER_ATTACHMENT_TEXTURE_NUM_VIEWS_OVR);
        let first_view = ask_if(views > 0, FRAMEBUFFER_ATTACHMENT_TEXTURE_BASE_VIEW_INDEX_OVR);
        let samples = ask_if(
            device.has("EXT_multisampled_render_to_texture"),
            FRAMEBUFFER_ATTACHMENT_TEXTURE_SAMPLES_EXT,
        );
        let face = ask_if(target == TEXTURE_CUBE_MAP, FRAMEBUFFER_ATTACHMENT_TEXTURE_CUBE_MAP_FACE);
        let image = if face == 0 { target } else { face };
        if views > 0 {
            self.emit(
                Command::FramebufferTextureMultiviewOVR,
                &args![FRAMEBUFFER, point, object, level, first_view, views],
            );
        } else if is_layered {
            self.emit(Command::FramebufferTexture, &args![FRAMEBUFFER, point, object, level]);
        } else if has_layers {
            self.emit(Command::FramebufferTextureLayer, &args![FRAMEBUFFER, point, object, level, layer]);
        } else if samples > 0 {
            self.emit(
                Command::FramebufferTexture2DMultisampleEXT,
                &args![FRAMEBUFFER, point, image, object, level, samples],
            );
        } else {
            let command = if target == TEXTURE_1D {
                Command::FramebufferTexture1D
            } else {
                Command::FramebufferTexture2D
            };
            self.emit(command, &args![FRAMEBUFFER, point, image, object, level]);
        }
    }

    /// A program may draw only what has changed since an earlier frame. The default framebuffer must be bound.
    pub(super) fn window_contents(&mut self, window: &Surface) {
        let format = window.format;
        let color = match format.color[0] {
            10 => RGB10_A2,
            16 => RGBA16F,
            _ if format.srgb && self.state.device.api == Api::Es => SRGB8_ALPHA8,
            _ => RGBA8,
        };
        let depth = match (format.depth, format.stencil) {
            (0, 0) => None,
            (0, _) => Some(STENCIL_INDEX8),
            (16, 0) => Some(DEPTH_COMPONENT16),
            (_, 0) => Some(DEPTH_COMPONENT24),
            _ => Some(DEPTH24_STENCIL8),
        };
        for (object, internal) in [(WINDOW_COLOR, Some(color)), (WINDOW_DEPTH, depth)] {
            let Some(internal) = internal else { continue };
            let transfer =
                transfer_of(internal, 0).filter(|_| self.can_blit_to(internal, format.samples.into()));
            match transfer.and_then(|transfer| self.read_bound(transfer, window.size)) {
                Some(pixels) => self.emit_blit(&pixels, internal, window.size, None),
                None if object == WINDOW_COLOR => self.lack(object.0, object.1, "what the window showed"),
                None => self.lack(object.0, object.1, "the window's depth and stencil"),
            }
        }
    }

    /// For a window that is first drawn to after the snapshot.
    #[cfg(any(can_preload, feature = "cli"))]
    pub(in crate::record) fn later_window(&mut self, window: &Surface) {
        self.with_transfers(|this| {
            make(this.driver, Command::BindFramebuffer, &[FRAMEBUFFER, 0]);
            this.window_contents(window);
        });
    }
}
