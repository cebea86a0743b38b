//! Asks the driver for whatever a new batch depends on and the shadow state lacks. Nothing may be pending.

use super::batch::{Choices, spare_units};
use super::geometry::Draw;
use super::plan::Plan;
use super::stream::Stream;
use super::{DriverAccess, MERGED_UNITS};
use crate::gl::{Row, Slot, TRACKED_ATTRIBUTES, Value};
use crate::state::{Knowledge, ProgramId, is_plain_blend};

pub fn has_plain_blend(gl: &mut DriverAccess) -> bool {
    let known =
        [Row::BLEND_FUNC.slot(), Row::BLEND_EQUATION.slot()].map(|slot| gl.state.learn(gl.driver, slot));
    matches!(known, [Some(factors), Some(equations)] if is_plain_blend(factors, equations))
}

/// Gives `None` where two types of sampler share a unit, which fails the draw.
pub fn sampled_units(gl: &DriverAccess, id: ProgramId, plan: &Plan) -> Option<u32> {
    let mut types = [0; MERGED_UNITS as usize];
    plan.samplers.iter().try_fold(0, |units, &(at, gl_type)| {
        let unit = gl.state.programs[id].driver_unit(at);
        let earlier = std::mem::replace(types.get_mut(unit as usize)?, gl_type);
        (earlier == 0 || earlier == gl_type).then_some(units | 1 << unit)
    })
}

/// A texture or sampler binding of any unit.
pub fn learn_on_unit(gl: &mut DriverAccess, slot: Slot) -> Option<Value> {
    if matches!(gl.state[slot].knowledge, Knowledge::Unknown | Knowledge::Claimed) {
        let unit = slot.index.into();
        let active = gl.state.learn(gl.driver, Row::ACTIVE_TEXTURE.slot())?;
        // The shadow state follows the driver for a moment, so that it asks about the right unit.
        gl.send(Row::ACTIVE_TEXTURE.slot(), Value::one(unit));
        gl.state[Row::ACTIVE_TEXTURE.slot()].value = Value::one(unit);
        gl.state.learn(gl.driver, slot);
        gl.state[Row::ACTIVE_TEXTURE.slot()].value = active;
        gl.settle();
    }
    gl.state[slot].known()
}

/// Learns the units that switching the plan's texture would borrow, and gives the first choice.
pub fn learn_choices(gl: &mut DriverAccess, id: ProgramId, plan: &Plan, sampled: u32) -> Option<Choices> {
    let program = &gl.state.programs[id];
    let unit = program.driver_unit(plan.switched?);
    // Moving an image-backed texture to another unit would bind it, and so pick up new contents.
    if plan.only_sampler_on(program, unit).is_none() || gl.state.shared_storage {
        return None;
    }
    gl.state.learn(gl.driver, Row::ACTIVE_TEXTURE.slot())?;
    for unit in spare_units(sampled).take(plan.capacity().textures - 1).chain([unit]) {
        learn_on_unit(gl, Row::TEXTURE_2D.at(unit))?;
        learn_on_unit(gl, Row::SAMPLER.at(unit))?;
    }
    Some(Choices::new(unit, gl.state[Row::TEXTURE_2D.at(unit)].value.first()))
}

/// Learns what is needed to copy a draw's vertices, and to put back whatever sending a batch changes.
pub fn learn_arrays(gl: &mut DriverAccess, draw: Draw) -> Option<()> {
    let borrowed = Stream::borrows_attributes(gl);
    gl.state.learn(gl.driver, Row::DEBUG_OUTPUT.slot());
    gl.state.learn(gl.driver, Row::ARRAY_BUFFER.slot())?;
    let array = gl.state.learn_vertex_array(gl.driver)?;
    for location in 0..gl.state.device.vertex_attributes.min(TRACKED_ATTRIBUTES) {
        let enabled = gl.state.learn(gl.driver, array.enabled(location))?.first() != 0;
        if enabled || borrowed {
            let buffer = gl.state.learn(gl.driver, array.pointer(location))?.first();
            let divisor = gl.state.learn(gl.driver, array.divisor(location))?.first();
            if divisor != 0 && borrowed {
                return None;
            }
            read_back(gl, if enabled { buffer } else { 0 });
        }
    }
    if draw.is_indexed() || borrowed {
        let buffer = gl.state.learn(gl.driver, array.elements())?.first();
        read_back(gl, buffer);
    }
    Some(())
}

fn read_back(gl: &mut DriverAccess, buffer: u32) {
    if buffer != 0 && gl.state.share.objects().buffers.is_worth_reading_back(buffer, &gl.state.device) {
        mute_debug_output(gl);
        gl.send(Row::ARRAY_BUFFER.slot(), Value::one(buffer));
        gl.state.share.objects().buffers.read_back(gl.driver, buffer);
        gl.settle();
    }
}

/// Keeps the driver's remarks on the proxy's own work out of the program's callback and log, until the next settle.
pub fn mute_debug_output(gl: &mut DriverAccess) {
    if gl.state[Row::DEBUG_OUTPUT.slot()].known().is_some() {
        gl.send(Row::DEBUG_OUTPUT.slot(), Value::one(0));
    }
}
