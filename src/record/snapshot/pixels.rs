//! Pixels that can be read and written only through a framebuffer.

use super::formats::{Pixels, Transfer, transfer_of};
use super::{STAND_IN, Snapshot};
use crate::gl::enums::*;
use crate::gl::{Api, Command, Driver, Row, Since};
use crate::record::ask::{A_FRAMEBUFFER, A_RENDERBUFFER, make, with_object};
use crate::record::call::args;
use crate::trace::format::MAX_PAYLOAD_BYTES;

/// Zeros for an image, unless it is over the limit.
pub fn room_for(size: &[u32], pixel_size: usize) -> Option<Vec<u8>> {
    let length = size.iter().try_fold(pixel_size, |length, &side| length.checked_mul(side as usize))?;
    (length <= MAX_PAYLOAD_BYTES).then(|| vec![0; length])
}

/// Puts an image on the bound framebuffer, at an attachment point.
pub type Attach<'a> = &'a dyn Fn(&mut Driver, u32);

/// Records the same, for the draw framebuffer.
type EmitAttach<'a, S> = &'a dyn Fn(&mut S, u32);

/// GLES 2 has no point for both depth and stencil.
fn attach_at(driver: &mut Driver, transfer: Transfer, attach: Attach) {
    if transfer.attachment() == DEPTH_STENCIL_ATTACHMENT {
        attach(driver, DEPTH_ATTACHMENT);
        attach(driver, STENCIL_ATTACHMENT);
    } else {
        attach(driver, transfer.attachment());
    }
}

fn read_pixels(driver: &mut Driver, transfer: Transfer, [width, height]: [u32; 2]) -> Option<Vec<u8>> {
    let read = transfer.for_reading();
    let mut bytes = room_for(&[width, height], read.size()?)?;
    // SAFETY: there is room for every pixel, and they are tightly packed.
    unsafe {
        driver.ReadPixels(0, 0, width as i32, height as i32, read.format, read.kind, bytes.as_mut_ptr())
    };
    if driver.GetError() == NO_ERROR { transfer.convert(bytes) } else { None }
}

/// Works on a new framebuffer that has one image, if the driver can draw into that.
fn with_framebuffer<R>(
    driver: &mut Driver,
    is_desktop: bool,
    (transfer, attach): (Transfer, Attach),
    work: impl FnOnce(&mut Driver, u32) -> Option<R>,
) -> Option<R> {
    with_object(driver, A_FRAMEBUFFER, |driver, framebuffer| {
        driver.BindFramebuffer(FRAMEBUFFER, framebuffer);
        attach_at(driver, transfer, attach);
        if is_desktop && transfer.attachment() != COLOR_ATTACHMENT0 {
            make(driver, Command::DrawBuffer, &[NONE]);
            make(driver, Command::ReadBuffer, &[NONE]);
        }
        let is_complete = driver.CheckFramebufferStatus(FRAMEBUFFER) == FRAMEBUFFER_COMPLETE;
        if driver.GetError() == NO_ERROR && is_complete { work(driver, framebuffer) } else { None }
    })
}

impl Snapshot<'_> {
    fn can_read(&self, transfer: Transfer) -> bool {
        let extension = match transfer.format {
            DEPTH_COMPONENT => "NV_read_depth",
            STENCIL_INDEX => "NV_read_stencil",
            DEPTH_STENCIL => "NV_read_depth_stencil",
            _ => return true,
        };
        self.state.device.api != Api::Es || self.state.device.has(extension)
    }

    /// From the framebuffer that is bound.
    pub(super) fn read_bound(&mut self, transfer: Transfer, size: [u32; 2]) -> Option<Pixels> {
        let bytes =
            if self.can_read(transfer) { read_pixels(self.driver, transfer, size)? } else { return None };
        Some(Pixels { transfer, bytes })
    }

    pub(super) fn read_attached(
        &mut self,
        transfer: Transfer,
        size: [u32; 2],
        attach: Attach,
    ) -> Option<Pixels> {
        if !self.can_read(transfer) || !self.state.device.has_row(Row::DRAW_FRAMEBUFFER) {
            return None;
        }
        let read = |driver: &mut Driver, _| read_pixels(driver, transfer, size);
        let bytes =
            with_framebuffer(self.driver, self.state.device.api != Api::Es, (transfer, attach), read)?;
        Some(Pixels { transfer, bytes })
    }

    /// GL gives only one value for all the samples of a pixel.
    pub(super) fn read_resolved(&mut self, internal: u32, size: [u32; 2], attach: Attach) -> Option<Pixels> {
        let (transfer, [width, height]) = (transfer_of(internal, 0)?, size);
        let bytes = with_framebuffer(self.driver, true, (transfer, attach), |driver, source| {
            with_object(driver, A_RENDERBUFFER, |driver, resolved| {
                make(driver, Command::BindRenderbuffer, &[RENDERBUFFER, resolved]);
                make(driver, Command::RenderbufferStorage, &[RENDERBUFFER, internal, width, height]);
                let attach: Attach = &|driver, point| {
                    driver.FramebufferRenderbuffer(FRAMEBUFFER, point, RENDERBUFFER, resolved)
                };
                with_framebuffer(driver, true, (transfer, attach), |driver, destination| {
                    driver.BindFramebuffer(READ_FRAMEBUFFER, source);
                    let corners = [0, 0, width, height, 0, 0, width, height, transfer.mask(), NEAREST];
                    make(driver, Command::BlitFramebuffer, &corners);
                    driver.BindFramebuffer(READ_FRAMEBUFFER, destination);
                    read_pixels(driver, transfer, size)
                })
            })
        })?;
        Some(Pixels { transfer, bytes })
    }

    /// Whether a replay can be given the pixels of something that is not a plain texture.
    pub(super) fn can_blit_to(&self, internal: u32, samples: u32) -> bool {
        let has_textures =
            !matches!(internal, STENCIL_INDEX | STENCIL_INDEX8) || self.is(Since::both(44, 32));
        self.recorder.session.options.payloads
            && self.has(Command::BlitFramebuffer)
            && has_textures
            && (samples == 0 || self.state.device.api != Api::Es)
    }

    /// Records the copying of pixels to the default framebuffer, or to the image that `attach` records the attaching of.
    pub(super) fn emit_blit(
        &mut self,
        pixels: &Pixels,
        internal: u32,
        [width, height]: [u32; 2],
        attach: Option<EmitAttach<Self>>,
    ) {
        let (Transfer { format, kind }, point) = (pixels.transfer, pixels.transfer.attachment());
        let [source, destination] = [STAND_IN, STAND_IN + 1];
        self.emit_name(Command::GenTextures, STAND_IN);
        self.emit(Command::BindTexture, &args![TEXTURE_2D, STAND_IN]);
        self.emit(
            Command::TexImage2D,
            &args![TEXTURE_2D, 0, internal, width, height, 0, format, kind, &pixels.bytes],
        );
        self.emit(Command::GenFramebuffers, &args![2, &[source, destination][..]]);
        self.emit(Command::BindFramebuffer, &args![READ_FRAMEBUFFER, source]);
        self.emit(Command::FramebufferTexture2D, &args![READ_FRAMEBUFFER, point, TEXTURE_2D, STAND_IN, 0]);
        self.emit(Command::BindFramebuffer, &args![DRAW_FRAMEBUFFER, attach.map_or(0, |_| destination)]);
        if let Some(attach) = attach {
            attach(self, point);
        }
        self.emit(
            Command::BlitFramebuffer,
            &args![0, 0, width, height, 0, 0, width, height, pixels.transfer.mask(), NEAREST],
        );
        self.emit(Command::DeleteFramebuffers, &args![2, &[source, destination][..]]);
        self.emit_name(Command::DeleteTextures, STAND_IN);
    }
}
