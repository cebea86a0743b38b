//! How much memory a call touches through a pointer. The recorder copies that much, and a replay provides it.

use super::Pipeline;
use crate::gl::enums::*;
use crate::gl::{Api, Args, Command, Effect, Length, Since, index_size, pixel_size, scalar_size};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Bytes(usize),
    /// Not memory, but a place in the buffer that is bound.
    Offset,
    /// This many of those.
    Offsets(i32),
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

impl Pipeline {
    /// For the pointer at position `at`, in the state that the context is in now.
    ///
    /// # Safety
    /// The context must be current.
    pub unsafe fn extent(&mut self, command: Command, at: usize, args: Args) -> Extent {
        // SAFETY: passed on to the caller.
        unsafe { self.try_extent(command, at, args) }.unwrap_or(Extent::Unknown)
    }

    unsafe fn try_extent(&mut self, command: Command, at: usize, args: Args) -> Option<Extent> {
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
        // SAFETY: passed on to the caller.
        unsafe {
            match parameter.length? {
                Length::Fixed(count) => values(count as usize),
                Length::Times(count, each) => values(number(count).checked_mul(each as usize)?),
                Length::ByName(name) => values(values_of(args.uint(name.into()))),
                Length::ClearValue(buffer) => values(if args.uint(buffer.into()) == COLOR { 4 } else { 1 }),
                Length::Texel(format) => pixel(format).map(Extent::Bytes),
                Length::Answer
                    if command.name().starts_with("glGetQueryObject") && self.has_buffer(QUERY_BUFFER)? =>
                {
                    Some(Extent::Offset)
                }
                Length::Answer => values(1),
                Length::Text(length) => Some(Extent::Text(length.map_or(-1, |at| args.int(at.into())))),
                Length::Marker(length) => Some(Extent::Text(
                    Some(args.int(length.into())).filter(|&length| length != 0).unwrap_or(-1),
                )),
                Length::Texts { count, lengths } => {
                    Some(Extent::Texts { count: args.int(count.into()), lengths: lengths.map(usize::from) })
                }
                Length::Pixels { .. } | Length::Bitmap { .. } | Length::Compressed(_)
                    if self.has_buffer(pixel_buffer)? =>
                {
                    Some(Extent::Offset)
                }
                Length::Pixels { width, height, depth, format } => {
                    let bits =
                        if args.uint(usize::from(format) + 1) == BITMAP { 1 } else { pixel(format)? * 8 };
                    let size = [Some(width), height, depth].map(|at| at.map_or(1, number));
                    self.layout(parameter.written, depth.is_some())?.span(size, bits).map(Extent::Bytes)
                }
                Length::Bitmap { size } => {
                    let size = size.map_or([32, 32, 1], |at| [number(at), number(at + 1), 1]);
                    self.layout(false, false)?.span(size, 1).map(Extent::Bytes)
                }
                // With a block size set, the unpack state would reach further.
                Length::Compressed(size) => {
                    let is_plain = !self.state.device.is(Since::desktop(42))
                        || self.ask(UNPACK_COMPRESSED_BLOCK_SIZE)? == 0;
                    is_plain.then(|| Extent::Bytes(number(size)))
                }
                Length::Indices { .. } if self.has_buffer(ELEMENT_ARRAY_BUFFER)? => Some(Extent::Offset),
                Length::Indices { count, kind } => {
                    Some(Extent::Bytes(number(count) * index_size(args.uint(kind.into())).unwrap_or(0)))
                }
                Length::IndexLists { draws, .. } => {
                    self.has_buffer(ELEMENT_ARRAY_BUFFER)?.then(|| Extent::Offsets(args.int(draws.into())))
                }
                Length::Indirect => self.has_buffer(DRAW_INDIRECT_BUFFER)?.then_some(Extent::Offset),
                Length::ClientArray if self.has_buffer(ARRAY_BUFFER)? => Some(Extent::Offset),
                Length::ClientArray | Length::Sync | Length::Ignored => Some(Extent::Opaque),
                Length::Lists => {
                    let joined_bytes =
                        args.uint(1).checked_sub(0x1405).filter(|bytes| (2..=4).contains(bytes));
                    Some(Extent::Bytes(
                        number(0)
                            * joined_bytes.map_or(scalar_size(args.uint(1)), |bytes| Some(bytes as usize))?,
                    ))
                }
                Length::ControlPoints { stride, order, second } => {
                    let reach =
                        |stride: u8, order: u8| number(stride).checked_mul(number(order).saturating_sub(1));
                    // Both kinds of map list their targets in the same order.
                    let components = *[4, 1, 3, 1, 2, 3, 4, 3, 4]
                        .get((args.uint(0).wrapping_sub(MAP1_COLOR_4) % 0x20) as usize)?;
                    values(
                        reach(stride, order)?.checked_add(second.map_or(Some(0), |at| reach(at, at + 1))?)?
                            + components,
                    )
                }
                Length::Unknown => None,
            }
        }
    }

    /// GL ignores a uniform's count beyond the end of its array, so the memory need not be there.
    pub(super) fn most_uniform_bytes(&self, command: Command, args: Args) -> usize {
        let Effect::Uniform(setter) = command.effect() else { return usize::MAX };
        let Some(id) = self.state.uniform_target(setter, args).filter(|_| !self.is_suspended()) else {
            return usize::MAX;
        };
        let program = &self.state.programs[id];
        program
            .element_at(args.int(setter.named.into()))
            .map_or(1, |at| program.elements[at].remaining.max(1) as usize)
            * setter.shape.words()
            * 4
    }

    /// Client state can be asked for while a list is compiled, but nothing can between Begin and End.
    pub(super) unsafe fn ask(&mut self, name: u32) -> Option<u32> {
        // SAFETY: the caller vouches that the name exists here, with one value.
        (self.is_probed() && !self.legacy.is_inside_primitive()).then(|| unsafe { self.driver.integer(name) })
    }

    /// Whether a buffer is bound to a target, which is never so for one that the context does not have.
    pub(super) unsafe fn has_buffer(&mut self, target: u32) -> Option<bool> {
        let (device, known) = (
            &self.state.device,
            self.state.buffer_slot(target).and_then(|(slot, _)| self.state[slot].known()),
        );
        if let Some(bound) = known.filter(|_| !self.is_suspended()) {
            return Some(bound.first() != 0);
        }
        let has_pixel_buffers = device.is(Since::both(21, 30)) || device.has("NV_pixel_buffer_object");
        let (exists, binding) = match target {
            ARRAY_BUFFER => (true, ARRAY_BUFFER_BINDING),
            ELEMENT_ARRAY_BUFFER => (true, ELEMENT_ARRAY_BUFFER_BINDING),
            PIXEL_PACK_BUFFER => (has_pixel_buffers, PIXEL_PACK_BUFFER_BINDING),
            PIXEL_UNPACK_BUFFER => (has_pixel_buffers, PIXEL_UNPACK_BUFFER_BINDING),
            DRAW_INDIRECT_BUFFER => (
                device.is(Since::both(40, 31)) || device.has("ARB_draw_indirect"),
                DRAW_INDIRECT_BUFFER_BINDING,
            ),
            _ => {
                (device.is(Since::desktop(44)) || device.has("ARB_query_buffer_object"), QUERY_BUFFER_BINDING)
            }
        };
        // SAFETY: passed on to the caller; the name exists, and what is held is sent first.
        unsafe {
            self.send_held();
            Some(exists && self.ask(binding)? != 0)
        }
    }

    unsafe fn layout(&mut self, packs: bool, has_depth: bool) -> Option<Layout> {
        let device = &self.state.device;
        let has_rows = device.api != Api::Es
            || device.version >= 30
            || device.has(if packs { "NV_pack_subimage" } else { "EXT_unpack_subimage" });
        let has_images = has_depth && (device.api != Api::Es || device.version >= 30);
        let mut ask = |exists: bool, names: [u32; 2]| {
            if exists {
                // SAFETY: each name is asked for only where it exists.
                unsafe { self.ask(names[usize::from(packs)]) }.map(|value| value as usize)
            } else {
                Some(0)
            }
        };
        Some(Layout {
            alignment: ask(true, [UNPACK_ALIGNMENT, PACK_ALIGNMENT])?.max(1),
            row_length: ask(has_rows, [UNPACK_ROW_LENGTH, PACK_ROW_LENGTH])?,
            image_height: ask(has_images, [UNPACK_IMAGE_HEIGHT, PACK_IMAGE_HEIGHT])?,
            skips: [
                ask(has_rows, [UNPACK_SKIP_PIXELS, PACK_SKIP_PIXELS])?,
                ask(has_rows, [UNPACK_SKIP_ROWS, PACK_SKIP_ROWS])?,
                ask(has_images, [UNPACK_SKIP_IMAGES, PACK_SKIP_IMAGES])?,
            ],
        })
    }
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
