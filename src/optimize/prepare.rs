//! Finds out whatever a new batch depends on, from the driver if the shadow state lacks it. No draw may be pending.

use super::DriverAccess;
use super::cause::{Cause, stated};
use super::draw::Draw;
use super::geometry::{ArraySet, numbers};
use super::plan::{FIRST_COORDINATES, NORMALS, Plan};
use super::stream::Stream;
use super::textures::Units;
use crate::gl::enums::*;
use crate::gl::{Family, Mode, Row, TRACKED_ATTRIBUTES, Value};
use crate::state::{ProgramId, VertexArray, array_rows, is_plain_blend};

pub fn check_modes(gl: &mut DriverAccess) -> Result<(), Cause> {
    if let Some(obstacle) = gl.state.modes.obstacle_to_merging() {
        return Err(Cause::Stated(obstacle));
    }
    if gl.state.share.is_contended() {
        return Err(stated!(Mode, "another thread deletes or links objects while this one waits"));
    }
    match [Row::BLEND_FUNC.slot(), Row::BLEND_EQUATION.slot()].map(|slot| gl.learn(slot)) {
        [Some(factors), Some(equations)] if is_plain_blend(factors, equations) => Ok(()),
        _ => Err(stated!(Mode, "blending is advanced, dual-source or set for each draw buffer")),
    }
}

/// The program in use, or `None` for fixed function.
pub fn program(gl: &mut DriverAccess) -> Result<Option<ProgramId>, Cause> {
    let binding = gl.learn(Row::PROGRAM.slot()).map(Value::first);
    match gl.state.program() {
        Some(id) if !gl.state.programs[id].contested => Ok(Some(id)),
        Some(_) => Err(stated!(Shader, "another context uses the same program")),
        None if binding != Some(0) => {
            Err(stated!(Shader, "the program in use is deleted, or failed to link"))
        }
        None if gl.state.device.has_row(Row::MATRIX_MODE)
            && gl.learn(Row::PROGRAM_PIPELINE.slot()) == Some(Value::one(0)) =>
        {
            Ok(None)
        }
        None => Err(stated!(Shader, "a program pipeline is in use, or no program is")),
    }
}

pub fn sampled_units(gl: &DriverAccess, id: Option<ProgramId>, plan: &Plan) -> Result<Units, Cause> {
    let Some(id) = id else { return Ok(Units::below(Row::TEXTURE_MATRIX.per.capacity().into())) };
    let (program, mut units) = (&gl.state.programs[id], Units::default());
    for &(at, gl_type) in &plan.samplers {
        let unit = program.driver_unit(at);
        let clashes =
            |&(other, its_type): &(usize, u32)| its_type != gl_type && program.driver_unit(other) == unit;
        if unit >= gl.state.device.indices(Row::TEXTURE_2D).into()
            || !units.insert(unit) && plan.samplers.iter().any(clashes)
        {
            return Err(stated!(Shader, "two types of sampler share a texture unit, which fails the draw"));
        }
    }
    Ok(units)
}

pub fn first_vertex_provokes(gl: &mut DriverAccess) -> Result<bool, Cause> {
    if !gl.state.modes.may_be(Mode::FirstVertexProvokes) {
        return Ok(false);
    }
    let convention = gl.learn(Row::PROVOKING_VERTEX.slot());
    Ok(convention.ok_or(stated!(Mode, "the provoking vertex is not known"))?.first()
        == FIRST_VERTEX_CONVENTION)
}

/// Learns what is needed to copy a draw's vertices, and to put back whatever sending a batch changes.
/// Gives the arrays that are enabled.
pub fn learn_arrays(gl: &mut DriverAccess, draw: Draw) -> Option<ArraySet> {
    let is_borrowed = Stream::borrows_attributes(gl);
    if gl.state.device.has_row(Row::DEBUG_OUTPUT) {
        gl.learn(Row::DEBUG_OUTPUT.slot());
    }
    gl.learn(Row::ARRAY_BUFFER.slot())?;
    gl.learn(Row::VERTEX_ARRAY.slot())?;
    let array = gl.state.vertex_array().filter(|&array| gl.state.is_editable(array))?;
    let mut enabled = 0;
    for location in 0..gl.state.device.vertex_attributes.min(TRACKED_ATTRIBUTES) {
        let is_enabled = gl.learn(array.enabled(location))?.first() != 0;
        if is_enabled || is_borrowed {
            let buffer = gl.learn(array.pointer(location))?.first();
            if gl.learn(array.divisor(location))?.first() != 0 && is_borrowed {
                return None;
            }
            want_copy(gl, if is_enabled { buffer } else { 0 });
        }
        enabled |= u64::from(is_enabled) << location;
    }
    for number in numbers(gl.state.used_fixed_arrays()) {
        if let Some(buffer) = learn_fixed_array(gl, array, number)? {
            if is_borrowed {
                return None;
            }
            gl.learn(Row::CLIENT_ACTIVE_TEXTURE.slot())?;
            want_copy(gl, buffer);
            enabled |= 1 << number;
        }
    }
    if draw.range.is_indexed() || is_borrowed {
        let buffer = gl.learn(array.elements())?.first();
        want_copy(gl, buffer);
    }
    Some(enabled)
}

/// Gives its buffer if it is enabled. The outer `None` means that this is not known.
fn learn_fixed_array(gl: &mut DriverAccess, array: VertexArray, number: u32) -> Option<Option<u32>> {
    let [enabled, pointer] = array_rows(number).map(|slot| slot.of(array.0));
    if gl.state.get(enabled).is_none_or(|on| on != 0 && gl.state.get(pointer).is_none()) {
        gl.settle();
        gl.journal.queries += 6;
        gl.state.learn_array(gl.driver, array, number);
    }
    if gl.state.get(enabled)? == 0 { Some(None) } else { gl.state.get(pointer).map(Some) }
}

/// Those of the enabled arrays that fixed function does not read. Programs leave them pointing at freed memory.
pub fn unread_by_fixed_function(gl: &mut DriverAccess, enabled: ArraySet) -> ArraySet {
    let mut may_be_on = |capabilities: &[u32], unit: u32| {
        let mut rows = capabilities.iter().filter_map(|&key| Family::CAPABILITY.row(key));
        rows.any(|row| {
            unit < gl.state.device.indices(row).into()
                && gl.learn_on_unit(row.at(unit)) != Some(Value::one(0))
        })
    };
    let mut unread = 0;
    for unit in numbers(enabled >> FIRST_COORDINATES) {
        if !may_be_on(&[TEXTURE_2D, TEXTURE_1D, TEXTURE_3D, TEXTURE_CUBE_MAP, TEXTURE_RECTANGLE], unit) {
            unread |= 1 << (FIRST_COORDINATES + unit);
        }
    }
    let generates = [TEXTURE_GEN_S, TEXTURE_GEN_T, TEXTURE_GEN_R];
    let mut units = 0..Row::TEXTURE_MATRIX.per.capacity().into();
    if enabled & 1 << NORMALS != 0
        && !may_be_on(&[LIGHTING], 0)
        && !units.any(|unit| may_be_on(&generates, unit))
    {
        unread |= 1 << NORMALS;
    }
    unread
}

/// Has uploads to a buffer copied from now on, and reads back what it has so far if that is needed.
fn want_copy(gl: &mut DriverAccess, buffer: u32) {
    if buffer != 0 && gl.state.share.objects().buffers.want_copy(buffer, &gl.state.device) {
        gl.settle();
        gl.mute_debug_output();
        gl.send(Row::ARRAY_BUFFER.slot(), Value::one(buffer));
        gl.state.share.objects().buffers.read_back(gl.driver, buffer);
        gl.settle();
    }
}
