//! The display lists that `glXUseXFont` makes with no GL call to show for it. Each is drawn, and read back as a bitmap.

use std::ops::Range;

use super::Snapshot;
use crate::gl::enums::*;
use crate::gl::{Command, Driver, Family, Row};
use crate::record::ask::{A_FRAMEBUFFER, A_RENDERBUFFER, ask, make, with_object};
use crate::record::call::args;
use crate::record::keep::{Calls, Kept, archive_of};
use crate::state::Saved;

/// The square that each glyph is drawn in, and where in it the pen starts.
const SIDE: u32 = 256;
const PEN: u32 = 64;

/// The calls that make a list which draws what this one does.
fn glyph(driver: &mut Driver, list: u32) -> Calls {
    let mut pixels = vec![0_u8; (SIDE * SIDE) as usize];
    make(driver, Command::Clear, &[COLOR_BUFFER_BIT]);
    make(driver, Command::WindowPos2i, &[PEN, PEN]);
    make(driver, Command::CallList, &[list]);
    // SAFETY: there is room for one byte a pixel, and they are tightly packed.
    unsafe { driver.ReadPixels(0, 0, SIDE as i32, SIDE as i32, RED, UNSIGNED_BYTE, pixels.as_mut_ptr()) };
    let [moved_x, moved_y] = ask(driver, Command::GetFloatv, &[CURRENT_RASTER_POSITION])
        .map(|bits| f32::from_bits(bits) - PEN as f32);
    let inked: Vec<[u32; 2]> =
        (0..).zip(&pixels).filter(|(_, value)| **value != 0).map(|(at, _)| [at % SIDE, at / SIDE]).collect();
    let [left, bottom] = [0, 1].map(|axis| inked.iter().map(|place| place[axis]).min().unwrap_or(0));
    let [right, top] = [0, 1].map(|axis| inked.iter().map(|place| place[axis] + 1).max().unwrap_or(0));
    let (width, height) = (right - left, top - bottom);
    let mut bits = vec![0_u8; (width.div_ceil(8) * height) as usize];
    for [x, y] in inked {
        bits[((y - bottom) * width.div_ceil(8) + (x - left) / 8) as usize] |= 0x80 >> ((x - left) % 8);
    }
    let [origin_x, origin_y] = [left, bottom].map(|edge| PEN as f32 - edge as f32);
    let mut calls = Calls::default();
    calls.emit(Command::NewList, &args![list, COMPILE]);
    calls.emit(Command::Bitmap, &args![width, height, origin_x, origin_y, moved_x, moved_y, &bits]);
    calls.emit(Command::EndList, &[]);
    calls
}

/// Reads the glyphs of a font, and leaves the driver as it was. `None` means that this context cannot.
pub fn read_font(
    state: &crate::state::State,
    driver: &mut Driver,
    lists: Range<u32>,
) -> Option<Vec<(u32, Kept)>> {
    let device = &state.device;
    if !device.has_row(Row::DRAW_FRAMEBUFFER) || !driver.can_call(Command::PushAttrib) {
        return None;
    }
    let bindings =
        [Row::DRAW_FRAMEBUFFER, Row::READ_FRAMEBUFFER, Row::RENDERBUFFER, Row::PROGRAM, Row::PACK_BUFFER];
    let rows = bindings.iter().chain(Family::PIXEL_STORE.rows).copied();
    let unpushed = Saved::take(driver, device, Saved::slots(device, rows));
    make(driver, Command::PushAttrib, &[ALL_ATTRIB_BITS]);
    let rows = [
        Family::CAPABILITY.rows,
        Family::PIXEL_TRANSFER.rows,
        &[Row::COLOR_MASK, Row::CLEAR_COLOR, Row::CURRENT_COLOR],
    ]
    .concat();
    let pushed = Saved::take(
        driver,
        device,
        Saved::slots(device, rows.into_iter().filter(|row| row.info().attribute_bits != 0)),
    );
    for saved in [&unpushed, &pushed] {
        saved
            .replaced(|slot, now| slot.row.info().default.filter(|&default| default != now).map(Vec::from))
            .restore(driver, device);
    }
    let glyphs = with_object(driver, A_RENDERBUFFER, |driver, renderbuffer| {
        make(driver, Command::BindRenderbuffer, &[RENDERBUFFER, renderbuffer]);
        make(driver, Command::RenderbufferStorage, &[RENDERBUFFER, RGBA8, SIDE, SIDE]);
        with_object(driver, A_FRAMEBUFFER, |driver, framebuffer| {
            driver.BindFramebuffer(FRAMEBUFFER, framebuffer);
            driver.FramebufferRenderbuffer(FRAMEBUFFER, COLOR_ATTACHMENT0, RENDERBUFFER, renderbuffer);
            lists.map(|list| (list, glyph(driver, list))).collect::<Vec<_>>()
        })
    });
    unpushed.restore(driver, device);
    make(driver, Command::PopAttrib, &[]);
    let spill = &mut archive_of(&state.share.group).spill;
    Some(glyphs.into_iter().map(|(list, calls)| (list, calls.finish(spill))).collect())
}

impl Snapshot<'_> {
    pub(in crate::record) fn font(&mut self, glyphs: &[(u32, Kept)]) {
        self.with_transfers(|this| {
            for (_, glyph) in glyphs {
                this.emit_kept(glyph);
            }
        });
    }
}
