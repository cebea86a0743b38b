//! Saves the GL state that egui's painter changes or trips over, and puts it back.

use crate::gl::enums::*;
use crate::gl::{Device, Driver, OverlayUse, Per, Row, Since, Slot};
use crate::state::Saved;

pub struct SavedState<'a> {
    driver: &'a mut Driver,
    device: &'a Device,
    context: Saved,
    default_array: Saved,
}

/// Whether the program in use could not be put back, or switching it would fail.
fn is_program_irreplaceable(driver: &mut Driver, device: &Device) -> bool {
    let program = driver.integer(CURRENT_PROGRAM);
    // One that was deleted, or whose new link failed, works only until another is put in use.
    let is_gone = program != 0
        && (driver.program_value(program, LINK_STATUS) == 0
            || driver.program_value(program, DELETE_STATUS) != 0);
    is_gone || device.is(Since::both(40, 30)) && driver.integer(TRANSFORM_FEEDBACK_ACTIVE) != 0
}

impl<'a> SavedState<'a> {
    /// Saves the state and sets it up for painting on the default framebuffer, until this is dropped.
    /// Gives `None` where that could not be undone.
    pub fn take(driver: &'a mut Driver, device: &'a Device) -> Option<Self> {
        if is_program_irreplaceable(driver, device) {
            return None;
        }
        let rows = Row::all().filter(|row| row.info().overlay.is_some());
        // The painter uses only the first texture unit.
        let slots = Saved::slots(device, rows).filter(|slot| slot.row.per != Per::Unit || slot.index == 0);
        let context = Saved::take(driver, device, slots);
        context.defaults(|slot| slot.row.info().overlay == Some(OverlayUse::Reset)).restore(driver, device);
        // The painter ends by clearing the default vertex array's indices. With no other, it uses its attributes too.
        let has_own_array = device.has_row(Row::VERTEX_ARRAY);
        let attributes =
            [Row::ATTRIBUTE_ENABLED, Row::ATTRIBUTE_POINTER].into_iter().filter(|_| !has_own_array);
        let slots = Saved::slots(device, attributes.chain([Row::ELEMENT_BUFFER]));
        let default_array = Saved::take(driver, device, slots).without_defaults(|_| !has_own_array);
        default_array.defaults(|slot: Slot| slot.row == Row::ATTRIBUTE_ENABLED).restore(driver, device);
        Some(Self { driver, device, context, default_array })
    }
}

impl Drop for SavedState<'_> {
    fn drop(&mut self) {
        self.default_array.restore(self.driver, self.device);
        self.context.restore(self.driver, self.device);
    }
}
