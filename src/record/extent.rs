//! How much memory a call touches through a pointer. The recorder copies that much, and a replay provides it.

use super::Inspect;
use super::arrays::IndirectCommands;
use crate::gl::enums::*;
use crate::gl::{Api, Args, Command, Effect, Family, Length, Owner, Row, index_size, pixel_size};
use crate::state::{State, list_entry_size, query};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Bytes(usize),
    /// Not memory, but a place in the buffer that is bound.
    Offset,
    /// This many of those.
    Offsets(i32),
    /// A pointer for each draw, to indices of `size` bytes. `counts` is the position of an argument.
    IndexLists {
        counts: usize,
        draws: i32,
        size: usize,
    },
    /// This many bytes, which GL keeps in order to write them later.
    Retained(usize),
    /// This many bytes, or up to a NUL if that is negative.
    Text(i32),
    /// `lengths` is the position of an argument.
    Texts {
        count: i32,
        lengths: Option<usize>,
    },
    /// A fence, a client array or a callback, which this call does not read.
    Opaque,
    Unknown,
}

/// The pack or the unpack state.
struct Layout {
    alignment: usize,
    row_length: usize,
    image_height: usize,
    skips: [usize; 3],
}

impl Layout {
    /// The bytes from the pointer to the end of the last pixel. The last row has no padding.
    fn span(&self, [width, height, depth]: [usize; 3], bits: usize) -> Option<usize> {
        if [width, height, depth].contains(&0) {
            return Some(0);
        }
        let bytes = |pixels: usize| Some(pixels.checked_mul(bits)?.div_ceil(8));
        let row = bytes(if self.row_length > 0 { self.row_length } else { width })?
            .checked_next_multiple_of(self.alignment)?;
        let rows = if self.image_height > 0 { self.image_height } else { height };
        let rows_before =
            (self.skips[2] + depth - 1).checked_mul(rows)?.checked_add(self.skips[1] + height - 1)?;
        rows_before.checked_mul(row)?.checked_add(bytes(self.skips[0] + width)?)
    }
}

fn values_of(name: u32) -> usize {
    match name {
        AMBIENT
        | DIFFUSE
        | SPECULAR
        | POSITION
        | EMISSION
        | AMBIENT_AND_DIFFUSE
        | FOG_COLOR
        | LIGHT_MODEL_AMBIENT
        | TEXTURE_ENV_COLOR
        | OBJECT_PLANE
        | EYE_PLANE
        | TEXTURE_BORDER_COLOR
        | TEXTURE_SWIZZLE_RGBA
        | TEXTURE_CROP_RECT_OES
        | PATCH_DEFAULT_OUTER_LEVEL => 4,
        SPOT_DIRECTION | COLOR_INDEXES | POINT_DISTANCE_ATTENUATION => 3,
        PATCH_DEFAULT_INNER_LEVEL => 2,
        _ => 1,
    }
}

/// For the pointer at position `at`, in the state that the context is in now.
pub fn extent(gl: &mut impl Inspect, command: Command, at: usize, args: Args) -> Extent {
    known_extent(gl, command, at, args, true).unwrap_or(Extent::Unknown)
}

/// The bytes of pixels that a call reads or writes, whether they are in a buffer or not.
pub fn transfer_bytes(gl: &mut impl Inspect, command: Command, at: usize, args: Args) -> Option<usize> {
    let is_image = command.parameters()[at].length != Some(Length::Answer);
    match known_extent(gl, command, at, args, false)? {
        Extent::Bytes(length) if is_image => Some(length),
        _ => None,
    }
}

/// The values in a control point. Both kinds of evaluator list their targets in this order.
pub const MAP_COMPONENTS: [usize; 9] = [4, 1, 3, 1, 2, 3, 4, 3, 4];

fn known_extent(
    gl: &mut impl Inspect,
    command: Command,
    at: usize,
    args: Args,
    heeds_pixel_buffer: bool,
) -> Option<Extent> {
    let (parameters, parameter) = (command.parameters(), command.parameters()[at]);
    // A negative size is an error, for which GL reads nothing.
    let number = |at: u8| {
        if parameters[usize::from(at)].kind.width() == 8 {
            args.get::<isize>(at.into())
        } else {
            args.int(at.into()) as isize
        }
        .max(0) as usize
    };
    let values = |count: usize| count.checked_mul(parameter.kind.size()).map(Extent::Bytes);
    let pixel = |format: u8| pixel_size(args.uint(format.into()), args.uint(usize::from(format) + 1));
    let pixel_buffer = if parameter.written { PIXEL_PACK_BUFFER } else { PIXEL_UNPACK_BUFFER };
    match parameter.length? {
        Length::Fixed(count) => values(count as usize),
        Length::Times(count, each) => values(number(count).checked_mul(each as usize)?),
        Length::ByName(name) => values(values_of(args.uint(name.into()))),
        Length::ClearValue(buffer) => values(if args.uint(buffer.into()) == COLOR { 4 } else { 1 }),
        Length::Texel(format) => pixel(format).map(Extent::Bytes),
        Length::Answer if command.name().starts_with("glGetQueryObject") && has_buffer(gl, QUERY_BUFFER)? => {
            Some(Extent::Offset)
        }
        Length::Answer => values(1),
        Length::Text(length) => Some(Extent::Text(length.map_or(-1, |at| args.int(at.into())))),
        Length::Marker(length) => {
            Some(Extent::Text(Some(args.int(length.into())).filter(|&length| length != 0).unwrap_or(-1)))
        }
        Length::Texts { count, lengths } => {
            Some(Extent::Texts { count: args.int(count.into()), lengths: lengths.map(usize::from) })
        }
        Length::Pixels { .. } | Length::Bitmap { .. } | Length::Compressed(_) | Length::Packed
            if heeds_pixel_buffer && has_buffer(gl, pixel_buffer)? =>
        {
            Some(Extent::Offset)
        }
        Length::Pixels { width, height, depth, format } => {
            let bits = if args.uint(usize::from(format) + 1) == BITMAP { 1 } else { pixel(format)? * 8 };
            let size = [Some(width), height, depth].map(|at| at.map_or(1, number));
            layout(gl, parameter.written, depth.is_some())?.span(size, bits).map(Extent::Bytes)
        }
        Length::Bitmap { size } => {
            let size = size.map_or([32, 32, 1], |at| [number(at), number(at + 1), 1]);
            layout(gl, false, false)?.span(size, 1).map(Extent::Bytes)
        }
        Length::Compressed(size) if pixel_store(gl, UNPACK_COMPRESSED_BLOCK_SIZE)? == 0 => {
            Some(Extent::Bytes(number(size)))
        }
        Length::Compressed(size) => {
            let side = |name| parameters.iter().position(|each| each.name == name).map(|at| number(at as u8));
            let reach = block_span(gl, [side("width"), side("height"), side("depth")])?;
            Some(Extent::Bytes(reach.max(number(size))))
        }
        Length::Retained(count) => Some(Extent::Retained(number(count).checked_mul(parameter.kind.size())?)),
        Length::Indices { .. } if has_buffer(gl, ELEMENT_ARRAY_BUFFER)? => Some(Extent::Offset),
        Length::Indices { count, kind } => {
            Some(Extent::Bytes(number(count) * index_size(args.uint(kind.into())).unwrap_or(0)))
        }
        Length::IndexLists { draws, .. } if has_buffer(gl, ELEMENT_ARRAY_BUFFER)? => {
            Some(Extent::Offsets(args.int(draws.into())))
        }
        Length::IndexLists { counts, kind, draws } => Some(Extent::IndexLists {
            counts: counts.into(),
            draws: args.int(draws.into()),
            size: index_size(args.uint(kind.into())).unwrap_or(0),
        }),
        Length::Indirect if has_buffer(gl, DRAW_INDIRECT_BUFFER)? => Some(Extent::Offset),
        Length::Indirect if gl.state().device.api == Api::Compatibility => {
            Some(Extent::Bytes(IndirectCommands::of(command, args)?.bytes.len()))
        }
        Length::ClientArray if has_buffer(gl, ARRAY_BUFFER)? => Some(Extent::Offset),
        Length::ClientArray | Length::Sync | Length::Ignored => Some(Extent::Opaque),
        Length::Lists => Some(Extent::Bytes(number(0) * list_entry_size(args.uint(1))?)),
        Length::ControlPoints { stride, order, second } => {
            let reach = |stride: u8, order: u8| number(stride).checked_mul(number(order).saturating_sub(1));
            let components =
                *MAP_COMPONENTS.get((args.uint(0).wrapping_sub(MAP1_COLOR_4) % 0x20) as usize)?;
            values(
                reach(stride, order)?.checked_add(second.map_or(Some(0), |at| reach(at, at + 1))?)?
                    + components,
            )
        }
        Length::Indirect | Length::Packed | Length::Unknown => None,
    }
}

/// GL ignores a uniform's count beyond the end of its array, so the memory need not be there.
pub fn most_uniform_bytes(state: &State, command: Command, args: Args) -> usize {
    let Effect::Uniform(setter) = command.effect() else { return usize::MAX };
    let Some(id) = state.uniform_target(setter.named, args).filter(|_| !state.immediate.is_active()) else {
        return usize::MAX;
    };
    let program = &state.programs[id];
    let element = program.element_at(args.int(setter.named.into()));
    element.map_or(1, |at| program.elements[at].remaining.max(1) as usize) * setter.shape.words() * 4
}

/// The first field of one of the context's slots or the bound vertex array's. It is 0 for a row that the context lacks.
pub fn value_of(gl: &mut impl Inspect, row: Option<Row>) -> Option<u32> {
    let state = gl.state();
    let Some(row) = row.filter(|&row| state.device.has_row(row)) else { return Some(0) };
    let owner =
        if row.owner == Owner::VertexArray { state.vertex_array().map(|array| array.0) } else { Some(0) };
    if let Some(known) = owner.and_then(|owner| state.get(row.slot().of(owner))) {
        return Some(known);
    }
    let (state, driver) = gl.settled()?;
    Some(query(driver, &state.device, row.slot())?[0] as u32)
}

/// Whether a buffer is bound to a target, which is never so for one that the context does not have.
pub fn has_buffer(gl: &mut impl Inspect, target: u32) -> Option<bool> {
    Some(value_of(gl, Family::BUFFER.row(target))? != 0)
}

fn pixel_store(gl: &mut impl Inspect, name: u32) -> Option<usize> {
    Some(value_of(gl, Family::PIXEL_STORE.row(name))? as usize)
}

fn layout(gl: &mut impl Inspect, packs: bool, has_depth: bool) -> Option<Layout> {
    let mut ask = |[unpack, pack]: [u32; 2]| pixel_store(gl, if packs { pack } else { unpack });
    Some(Layout {
        alignment: ask([UNPACK_ALIGNMENT, PACK_ALIGNMENT])?.max(1),
        row_length: ask([UNPACK_ROW_LENGTH, PACK_ROW_LENGTH])?,
        image_height: if has_depth { ask([UNPACK_IMAGE_HEIGHT, PACK_IMAGE_HEIGHT])? } else { 0 },
        skips: [
            ask([UNPACK_SKIP_PIXELS, PACK_SKIP_PIXELS])?,
            ask([UNPACK_SKIP_ROWS, PACK_SKIP_ROWS])?,
            if has_depth { ask([UNPACK_SKIP_IMAGES, PACK_SKIP_IMAGES])? } else { 0 },
        ],
    })
}

/// How far a compressed image reaches once the unpack state has a block size, and so applies to it.
fn block_span(gl: &mut impl Inspect, size: [Option<usize>; 3]) -> Option<usize> {
    let mut block = [0; 4];
    for (name, value) in (UNPACK_COMPRESSED_BLOCK_WIDTH..).zip(&mut block) {
        *value = pixel_store(gl, name)?;
    }
    if block[0] == 0 {
        return Some(0);
    }
    // A side of the block that is not given counts in texels, which can only reach further.
    let blocks = |texels: usize, axis: usize| texels.div_ceil(block[axis].max(1));
    let texels = layout(gl, false, size[2].is_some())?;
    let layout = Layout {
        alignment: 1,
        row_length: blocks(texels.row_length, 0),
        image_height: blocks(texels.image_height, 1),
        skips: [0, 1, 2].map(|axis| blocks(texels.skips[axis], axis)),
    };
    layout.span([0, 1, 2].map(|axis| blocks(size[axis].unwrap_or(1), axis)), block[3].checked_mul(8)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_row_has_no_padding_and_skips_reach_further() {
        let plain = Layout { alignment: 4, row_length: 0, image_height: 0, skips: [0; 3] };
        assert_eq!(plain.span([3, 2, 1], 24), Some(21));
        assert_eq!(plain.span([9, 2, 1], 1), Some(6));
        assert_eq!(plain.span([3, 0, 1], 24), Some(0));
        assert_eq!(plain.span([usize::MAX / 2, 9, 9], 24), None);
        let window = Layout { alignment: 1, row_length: 10, image_height: 5, skips: [1, 2, 1] };
        assert_eq!(window.span([2, 2, 2], 8), Some((2 * 5 + 3) * 10 + 3));
    }
}
