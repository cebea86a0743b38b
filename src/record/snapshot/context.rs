//! The context's own rows of the table of state.

use super::{Snapshot, words};
use crate::gl::enums::*;
use crate::gl::{Command, Family, ObjectKind, Owner, Per, Row, Slot};
use crate::state::Saved;

/// Whether a snapshot has what a row's setters set.
pub fn is_copied(row: Row) -> bool {
    let info = row.info();
    let is_copied_with_its_object =
        [Row::DRAW_BUFFERS, Row::READ_BUFFER, Row::UNIFORM_BLOCK_BINDING].contains(&row);
    let names_an_uncopied_object =
        matches!(info.object, Some(ObjectKind::ProgramPipeline | ObjectKind::TransformFeedback));
    is_copied_with_its_object
        || !info.queries[0].is_empty() && !info.restorers.is_empty() && !names_an_uncopied_object
}

/// Whether copying objects changes a slot, in the driver or in the trace.
fn is_disturbed(slot: Slot) -> bool {
    let is_plain_binding = slot.row.info().object.is_some() && slot.index == 0 && slot.row.per != Per::Index;
    is_plain_binding || slot.row == Row::ACTIVE_TEXTURE || Family::PIXEL_STORE.rows.contains(&slot.row)
}

impl Snapshot<'_> {
    /// Reads all that a replay must set, and the part of it that must be put back in the driver.
    pub(super) fn save_context(&mut self) -> (Saved, Saved) {
        let device = &self.state.device;
        // Debug output concerns only the program, and slows a replay.
        let is_wanted = |row: &Row| {
            row.owner == Owner::Context
                && is_copied(*row)
                && !matches!(row.info().key, DEBUG_OUTPUT | DEBUG_OUTPUT_SYNCHRONOUS)
        };
        let slots = || Saved::slots(device, Row::all().filter(is_wanted));
        // The program is bound only in the trace, and one that is deleted could not be bound again.
        let in_driver = |slot: &Slot| {
            is_disturbed(*slot) && slot.row != Row::PROGRAM && !slot.row.info().gpu_writes
                || slot.row == Row::PACK_BUFFER
        };
        let context = Saved::take(self.driver, device, slots()).without_defaults(is_disturbed);
        (context, Saved::take(self.driver, device, slots().filter(in_driver)))
    }

    /// Selects the first texture unit, and has pixels go tightly packed to and from memory.
    pub(super) fn prepare_transfers(&mut self) {
        self.apply(Command::ActiveTexture, &words![TEXTURE0]);
        let rows = Family::PIXEL_STORE.rows.iter().chain(&[Row::PACK_BUFFER, Row::UNPACK_BUFFER]);
        for &row in rows.filter(|&&row| self.state.device.has_row(row)).collect::<Vec<_>>() {
            let key = row.info().key;
            let command =
                if row.info().object.is_some() { Command::BindBuffer } else { Command::PixelStorei };
            self.apply(command, &words![key, u32::from(matches!(key, PACK_ALIGNMENT | UNPACK_ALIGNMENT))]);
            // The recorder sizes pixels by the shadow state wherever that knows, so it must ask the driver instead.
            self.state.forget_row(row);
        }
    }
}
