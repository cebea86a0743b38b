//! Asks the driver for whatever a new batch depends on and the model lacks.
//!
//! Everything here needs the context to be current, with nothing held or deferred.

use super::Link;
use super::batch::{Choices, spare_units};
use super::geometry::Draw;
use super::plan::Plan;
use super::stream::Stream;
use crate::gl::Command;
use crate::state::{Knowledge, ProgramId, Slot, TRACKED_ATTRIBUTES, TRACKED_UNITS, Value, is_plain_blend};

pub unsafe fn has_plain_blend(link: &mut Link) -> bool {
    // SAFETY: passed on to the caller.
    let known =
        [Slot::BLEND_FUNC, Slot::BLEND_EQUATION].map(|slot| unsafe { link.state.learn(link.driver, slot) });
    matches!(known, [Some(factors), Some(equations)] if is_plain_blend(factors, equations))
}

/// Gives `None` where two types of sampler share a unit, which fails the draw.
pub fn sampled_units(link: &Link, id: ProgramId, plan: &Plan) -> Option<u32> {
    let mut types = [0; TRACKED_UNITS as usize];
    plan.samplers.iter().try_fold(0, |units, &(at, gl_type)| {
        let unit = link.state.programs[id].driver_unit(at);
        let earlier = std::mem::replace(types.get_mut(unit as usize)?, gl_type);
        (earlier == 0 || earlier == gl_type).then_some(units | 1 << unit)
    })
}

/// A texture or sampler binding of any unit.
pub unsafe fn learn_on_unit(link: &mut Link, unit: u32, slot: Slot) -> Option<Value> {
    if link.state[slot].knowledge == Knowledge::Unknown {
        // SAFETY: passed on to the caller.
        unsafe {
            let active = link.state.learn(link.driver, Slot::ACTIVE_TEXTURE)?;
            // The model follows the driver for a moment, so that it asks about the right unit.
            link.send(Slot::ACTIVE_TEXTURE, Value::one(unit));
            link.state[Slot::ACTIVE_TEXTURE].value = Value::one(unit);
            link.state.learn(link.driver, slot);
            link.state[Slot::ACTIVE_TEXTURE].value = active;
            link.settle();
        }
    }
    link.state[slot].known()
}

/// Learns the units that switching the plan's texture would borrow, and gives the first choice.
pub unsafe fn learn_choices(link: &mut Link, id: ProgramId, plan: &Plan, sampled: u32) -> Option<Choices> {
    let program = &link.state.programs[id];
    let unit = program.driver_unit(plan.switched?);
    // Moving an image-backed texture to another unit would bind it, and so pick up new contents.
    (plan.only_sampler_on(program, unit).is_some() && !link.state.shared_storage).then_some(())?;
    // SAFETY: passed on to the caller. A variant has room only for as many textures as there are units.
    unsafe {
        link.state.learn(link.driver, Slot::ACTIVE_TEXTURE)?;
        for unit in spare_units(sampled).take(plan.room().textures - 1).chain([unit]) {
            learn_on_unit(link, unit, Slot::texture(unit, 0))?;
            if link.driver.can_call(Command::BindSampler) {
                learn_on_unit(link, unit, Slot::SAMPLER.plus(unit))?;
            }
        }
    }
    Some(Choices::new(unit, link.state[Slot::texture(unit, 0)].value.first()))
}

/// Learns what is needed to copy a draw's vertices, and to put back whatever sending a batch changes.
pub unsafe fn learn_arrays(link: &mut Link, draw: Draw) -> Option<()> {
    let borrowed = Stream::borrows_attributes(link);
    // SAFETY: passed on to the caller.
    unsafe {
        if link.state.device.has_debug_output {
            link.state.learn(link.driver, Slot::DEBUG_OUTPUT);
        }
        link.state.learn(link.driver, Slot::ARRAY_BUFFER)?;
        link.state.learn(link.driver, Slot::VERTEX_ARRAY)?;
        let array = link.state.vertex_array().filter(|&array| link.state.is_editable(array))?;
        for location in 0..link.state.device.vertex_attributes.min(TRACKED_ATTRIBUTES) {
            let enabled = link.state.learn(link.driver, array.enabled(location))?.first() != 0;
            if enabled || borrowed {
                let buffer = link.state.learn(link.driver, array.pointer(location))?.first();
                let divisor = link.state.learn(link.driver, array.divisor(location))?.first();
                (divisor == 0 || !borrowed).then_some(())?;
                read_back(link, if enabled { buffer } else { 0 });
            }
        }
        if draw.is_indexed() || borrowed {
            let buffer = link.state.learn(link.driver, array.elements())?.first();
            read_back(link, buffer);
        }
    }
    Some(())
}

unsafe fn read_back(link: &mut Link, buffer: u32) {
    if link.state.buffers.is_worth_reading_back(buffer, &link.state.device) {
        mute_debug_output(link);
        link.send(Slot::ARRAY_BUFFER, Value::one(buffer));
        // SAFETY: the buffer was just bound.
        unsafe { link.state.buffers.read_back(link.driver, buffer) };
        link.settle();
    }
}

/// Keeps the driver's remarks on the proxy's own work out of the program's callback and log, until the next settle.
pub fn mute_debug_output(link: &mut Link) {
    if link.state[Slot::DEBUG_OUTPUT].known().is_some() {
        link.send(Slot::DEBUG_OUTPUT, Value::one(0));
    }
}
