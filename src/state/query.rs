//! Asks the driver for any row of the table of state, with calls that cannot raise an error.

use crate::gl::enums::*;
use crate::gl::{Api, Command, Device, Driver, Field, Getter, Per, Slot, Type};

/// The bits of each field.
pub type Answer = [u64; 16];

/// The driver's value for a slot that the context has, unless it cannot be asked for.
///
/// The slot's [selection](Slot::selection) must be made, and its vertex array bound. For a texture's parameter,
/// the slot's owner is the target that the texture is bound to.
pub fn query(driver: &mut Driver, device: &Device, slot: Slot) -> Option<Answer> {
    let info = slot.row.info();
    let names = info.queries[usize::from(slot.row.per == Per::Face && slot.index == 1)];
    // Attribute 0 is the vertex itself in a compatibility context.
    let has_no_value = info.is_current
        && slot.row.per == Per::Attribute
        && slot.index == 0
        && device.api == Api::Compatibility;
    let mut answer = Answer::default();
    match *names {
        _ if has_no_value => return None,
        [] => return None,
        [name] => answer = read(driver, slot, name?, info.fields[0]),
        _ => {
            for (at, (&name, &kind)) in names.iter().zip(info.fields).enumerate() {
                answer[at] = match name {
                    Some(VERTEX_ATTRIB_ARRAY_INTEGER) if device.version < 30 => 0,
                    Some(name) => read(driver, slot, name, kind)[0],
                    None => info.default?[at],
                };
            }
        }
    }
    if info.getter == Getter::BothFaces && device.api == Api::Compatibility {
        answer[0] = answer[usize::from(slot.index)];
    }
    answer[info.fields.len()..].fill(0);
    Some(answer)
}

/// The values of one name, as fields of this kind.
fn read(driver: &mut Driver, slot: Slot, name: u32, kind: Field) -> Answer {
    let (info, index) = (slot.row.info(), u32::from(slot.index));
    let explicit_index = match slot.row.per {
        Per::DrawBuffer | Per::Viewport => index.checked_sub(1),
        Per::Index | Per::Attribute => Some(index),
        _ => None,
    };
    let has_only_floats = matches!(
        info.getter,
        Getter::Light | Getter::Material | Getter::TextureEnvironment | Getter::TextureGeneration
    );
    let from = match kind {
        Field::Address => Type::Address,
        Field::Double if driver.can_call(Command::GetDoublev) => Type::F64,
        _ if has_only_floats || kind.real(0).is_some() => Type::F32,
        _ => Type::I32,
    };
    let mut room = [0_u64; 16];
    let to = room.as_mut_ptr();
    // SAFETY: no name in the table has more than 16 values, and none is wider than 8 bytes.
    unsafe {
        match (info.getter, explicit_index) {
            (Getter::Enabled, None) => return [driver.IsEnabled(name).into(); 16],
            (Getter::Enabled, Some(index)) => return [driver.IsEnabledi(name, index).into(); 16],
            (Getter::Attribute, _) if from == Type::Address => {
                driver.GetVertexAttribPointerv(index, name, to)
            }
            (Getter::Attribute, _) if from == Type::F32 => driver.GetVertexAttribfv(index, name, to),
            (Getter::Attribute, _) => driver.GetVertexAttribiv(index, name, to),
            (Getter::Light, _) => driver.GetLightfv(LIGHT0 + index, name, to),
            (Getter::Material, _) => driver.GetMaterialfv(FRONT + index, name, to),
            (Getter::ClipPlane, _) => driver.GetClipPlane(CLIP_PLANE0 + index, to),
            (Getter::TextureEnvironment, _) => driver.GetTexEnvfv(info.target, name, to),
            (Getter::TextureGeneration, _) => driver.GetTexGenfv(S + index % 4, name, to),
            (Getter::TextureParameter, _) if from == Type::F32 => {
                driver.GetTexParameterfv(slot.owner, name, to)
            }
            (Getter::TextureParameter, _) => driver.GetTexParameteriv(slot.owner, name, to),
            (Getter::SamplerParameter, _) if from == Type::F32 => {
                driver.GetSamplerParameterfv(slot.owner, name, to)
            }
            (Getter::SamplerParameter, _) => driver.GetSamplerParameteriv(slot.owner, name, to),
            (_, None) if from == Type::Address => driver.GetPointerv(name, to),
            (_, None) if from == Type::F64 => driver.GetDoublev(name, to),
            (_, None) if from == Type::F32 => driver.GetFloatv(name, to),
            (_, None) => driver.GetIntegerv(name, to),
            (_, Some(index)) if from == Type::F64 => driver.GetDoublei_v(name, index, to),
            (_, Some(index)) if from == Type::F32 => driver.GetFloati_v(name, index, to),
            (_, Some(index)) => driver.GetIntegeri_v(name, index, to),
        }
    }
    let narrow: &[u32] = bytemuck::cast_slice(&room);
    std::array::from_fn(|at| {
        kind.convert(if from.size() == 4 { narrow[at].into() } else { room[at] }, from).0
    })
}
