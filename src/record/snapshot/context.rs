//! The context's own rows of the table of state: saving them, and moving some aside while objects are copied.

use super::Snapshot;
use crate::gl::enums::*;
use crate::gl::{Command, Family, ObjectKind, Owner, Per, Row, Slot};
use crate::record::ask::make;
use crate::record::call::args;
use crate::record::keep::tightly_packed;
use crate::state::{Saved, query};

/// The value that a row must have for pixels to be read and written as they are.
fn plain_value(row: Row) -> Option<u64> {
    let info = row.info();
    let is_switch = Family::CAPABILITY.rows.contains(&row)
        && matches!(info.key, SCISSOR_TEST | FRAMEBUFFER_SRGB | RASTERIZER_DISCARD);
    let is_destination = Family::BUFFER.rows.contains(&row)
        && matches!(info.key, PIXEL_PACK_BUFFER | PIXEL_UNPACK_BUFFER | QUERY_BUFFER);
    match info.default {
        _ if Family::PIXEL_STORE.rows.contains(&row) => Some(tightly_packed(info.key).into()),
        _ if is_switch || is_destination || row == Row::ACTIVE_TEXTURE => Some(0),
        Some(&[default]) if Family::PIXEL_TRANSFER.rows.contains(&row) => Some(default),
        _ => None,
    }
}

/// Whether copying objects may change a slot in the driver. A program is bound only in the trace.
fn is_disturbed(slot: &Slot) -> bool {
    let is_plain_binding = slot.row.info().object.is_some() && slot.index == 0 && slot.row.per != Per::Index;
    is_plain_binding && slot.row != Row::PROGRAM || plain_value(slot.row).is_some()
}

/// What is to be put back in the driver.
pub struct Disturbed {
    saved: Saved,
    had_debug_output: bool,
}

impl Snapshot<'_> {
    fn context_slots(&self) -> Vec<Slot> {
        // Debug output concerns only the program, and slows a replay.
        let is_wanted = |row: &Row| {
            row.owner == Owner::Context
                && !row.info().restorers.is_empty()
                && !matches!(row.info().key, DEBUG_OUTPUT | DEBUG_OUTPUT_SYNCHRONOUS)
        };
        Saved::slots(&self.state.device, Row::all().filter(is_wanted)).collect()
    }

    pub(super) fn read_context(&mut self) -> Saved {
        let slots = self.context_slots();
        Saved::take(self.driver, &self.state.device, slots.into_iter())
    }

    fn read_disturbed(&mut self) -> Saved {
        let slots = self.context_slots();
        Saved::take(self.driver, &self.state.device, slots.into_iter().filter(is_disturbed))
    }

    /// From here until [`Self::put_back`], the program sees no error and no debug message.
    pub(super) fn disturb(&mut self) -> Disturbed {
        let error = self.driver.GetError();
        if self.recorder.taken_error == NO_ERROR {
            self.recorder.taken_error = error;
        }
        let had_debug_output =
            self.state.device.has_row(Row::DEBUG_OUTPUT) && self.driver.IsEnabled(DEBUG_OUTPUT) != 0;
        if had_debug_output {
            make(self.driver, Command::Disable, &[DEBUG_OUTPUT]);
        }
        Disturbed { saved: self.read_disturbed(), had_debug_output }
    }

    /// Selects the first texture unit, and has pixels go unchanged and tightly packed to and from memory.
    /// `is_fresh` says that a replay's context has its defaults, and not the program's state.
    pub(super) fn prepare_transfers(&mut self, disturbed: &Disturbed, is_fresh: bool) {
        // A driver may refuse a row that the table gives it, and what follows looks for errors of its own.
        self.has_failed();
        let plain = |slot: Slot| Some([plain_value(slot.row)?]);
        let in_driver =
            disturbed.saved.replaced(|slot, now| plain(slot).filter(|plain| plain != now).map(Vec::from));
        in_driver.restore(self.driver, &self.state.device);
        let in_trace = disturbed.saved.replaced(|slot, now| {
            let now = if is_fresh { slot.row.info().default? } else { now };
            plain(slot).filter(|plain| plain != now).map(Vec::from)
        });
        self.moved_rows.extend(in_trace.values().map(|(slot, _)| slot.row));
        self.emit_saved(&in_trace);
    }

    pub(super) fn put_back(&mut self, disturbed: &Disturbed) {
        let now = self.read_disturbed();
        let has_moved = |slot: Slot, fields: &[u64]| {
            slot.row.per.starts_with_all() || !now.values().any(|value| value == (slot, fields))
        };
        disturbed.saved.clone().filter(has_moved).restore(self.driver, &self.state.device);
        self.has_failed();
        if disturbed.had_debug_output {
            make(self.driver, Command::Enable, &[DEBUG_OUTPUT]);
        }
    }

    /// Copies pixels in the middle of a recording, and leaves the driver and the trace as they were.
    pub(super) fn with_transfers(&mut self, work: impl FnOnce(&mut Self)) {
        let disturbed = self.disturb();
        self.prepare_transfers(&disturbed, false);
        work(self);
        self.put_back(&disturbed);
        let moved = disturbed.saved.filter(|slot, _| self.moved_rows.contains(&slot.row));
        self.emit_saved(&moved);
    }

    /// Drops the values that a replay has anyway. Another driver may not have the commands that would set them.
    pub(super) fn without_defaults(&self, saved: Saved) -> Saved {
        let is_moved = |slot: Slot| {
            slot.index == 0 && self.moved_rows.contains(&slot.row) || self.pushed_slots.contains(&slot)
        };
        saved.without_defaults(is_moved).filter(|slot, fields| match slot.row {
            row if row == Row::POLYGON_OFFSET_CLAMP => fields[2] != 0,
            row if row == Row::IMAGE_UNIT => fields[0] != 0,
            _ => true,
        })
    }

    pub(super) fn emit_context(&mut self, context: Saved) {
        for (slot, fields) in context.values() {
            if let Some(kind) = slot.row.info().object {
                self.recorder.missing.name((kind, fields[0] as u32));
            }
        }
        let context = self.without_defaults(context);
        self.emit_saved(&context);
        self.attributes_past_the_table();
    }

    /// The table has only the first attributes' current values.
    fn attributes_past_the_table(&mut self) {
        for index in crate::gl::TRACKED_ATTRIBUTES..self.state.device.vertex_attributes {
            let slot = Row::CURRENT_ATTRIBUTE.at(index);
            if let Some([x, y, z, w, ..]) = query(self.driver, &self.state.device, slot)
                && slot.row.info().default != Some(&[x, y, z, w])
            {
                self.emit(Command::VertexAttrib4f, &args![index, x, y, z, w]);
            }
        }
    }

    /// Records a sampler's parameters, or those of the texture that is bound to a target.
    pub(super) fn parameters(&mut self, family: &Family, owner: u32) -> Saved {
        let slots = Saved::slots(&self.state.device, family.rows.iter().copied()).map(|slot| slot.of(owner));
        let saved = Saved::take(self.driver, &self.state.device, slots).without_defaults(|_| false);
        self.emit_saved(&saved);
        saved
    }

    pub(super) fn samplers(&mut self, keeper: &crate::record::Keeper) {
        let known = self.state.share.objects().samplers.clone();
        for name in self.names(keeper, ObjectKind::Sampler, known) {
            self.emit_name(Command::GenSamplers, name);
            self.parameters(Family::SAMPLER_PARAMETER, name);
            self.emit_settings_of(ObjectKind::Sampler, name);
        }
    }
}
