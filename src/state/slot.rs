//! The addresses of modelled state, and what is stored at each.

use std::ops::Range;

use crate::gl::enums::*;
use crate::gl::{Device, Since, scalar_size};

/// Units, attributes and bindings past these are forwarded without being tracked.
pub const TRACKED_UNITS: u32 = 32;
pub const TRACKED_ATTRIBUTES: u32 = 16;
pub const TRACKED_UNIFORM_BUFFERS: u32 = 32;

/// One of a family of enums that each have a slot.
pub struct Member {
    pub name: u32,
    /// What to ask `glGetIntegerv` for its value.
    pub query: u32,
    since: Since,
}

impl Member {
    #[inline(always)]
    pub fn exists_in(&self, device: &Device) -> bool {
        device.is(self.since)
    }
}

const fn member(name: u32, query: u32, since: Since) -> Member {
    Member { name, query, since }
}

const fn plain(name: u32, since: Since) -> Member {
    member(name, name, since)
}

pub const CAPABILITIES: [Member; 25] = [
    plain(BLEND, Since::ALWAYS),
    plain(DEPTH_TEST, Since::ALWAYS),
    plain(SCISSOR_TEST, Since::ALWAYS),
    plain(CULL_FACE, Since::ALWAYS),
    plain(STENCIL_TEST, Since::ALWAYS),
    plain(DITHER, Since::ALWAYS),
    plain(POLYGON_OFFSET_FILL, Since::ALWAYS),
    plain(SAMPLE_ALPHA_TO_COVERAGE, Since::ALWAYS),
    plain(SAMPLE_COVERAGE, Since::ALWAYS),
    plain(RASTERIZER_DISCARD, Since::both(30, 30)),
    plain(FRAMEBUFFER_SRGB, Since::desktop(30)),
    plain(MULTISAMPLE, Since::desktop(20)),
    plain(PROGRAM_POINT_SIZE, Since::desktop(20)),
    plain(COLOR_LOGIC_OP, Since::desktop(20)),
    plain(LINE_SMOOTH, Since::desktop(20)),
    plain(DEPTH_CLAMP, Since::desktop(32)),
    plain(TEXTURE_CUBE_MAP_SEAMLESS, Since::desktop(32)),
    plain(ALPHA_TEST, Since::DEPRECATED),
    plain(LIGHTING, Since::DEPRECATED),
    plain(LIGHT0, Since::DEPRECATED),
    plain(LIGHT1, Since::DEPRECATED),
    plain(FOG, Since::DEPRECATED),
    plain(NORMALIZE, Since::DEPRECATED),
    plain(POINT_SPRITE, Since::DEPRECATED),
    plain(POINT_SMOOTH, Since::DEPRECATED),
];

/// External textures are left out on purpose: binding one again is how a new video frame is picked up.
pub const TEXTURE_TARGETS: [Member; 7] = [
    member(TEXTURE_2D, TEXTURE_BINDING_2D, Since::ALWAYS),
    member(TEXTURE_CUBE_MAP, TEXTURE_BINDING_CUBE_MAP, Since::ALWAYS),
    member(TEXTURE_2D_ARRAY, TEXTURE_BINDING_2D_ARRAY, Since::both(30, 30)),
    member(TEXTURE_3D, TEXTURE_BINDING_3D, Since::both(20, 30)),
    member(TEXTURE_2D_MULTISAMPLE, TEXTURE_BINDING_2D_MULTISAMPLE, Since::both(32, 31)),
    member(TEXTURE_RECTANGLE, TEXTURE_BINDING_RECTANGLE, Since::desktop(31)),
    member(TEXTURE_1D, TEXTURE_BINDING_1D, Since::desktop(20)),
];

/// The element array is not here, because its binding belongs to a vertex array.
pub const BUFFER_TARGETS: [Member; 8] = [
    member(ARRAY_BUFFER, ARRAY_BUFFER_BINDING, Since::ALWAYS),
    member(UNIFORM_BUFFER, UNIFORM_BUFFER_BINDING, Since::both(31, 30)),
    member(PIXEL_UNPACK_BUFFER, PIXEL_UNPACK_BUFFER_BINDING, Since::both(21, 30)),
    member(PIXEL_PACK_BUFFER, PIXEL_PACK_BUFFER_BINDING, Since::both(21, 30)),
    member(COPY_READ_BUFFER, COPY_READ_BUFFER_BINDING, Since::both(31, 30)),
    member(COPY_WRITE_BUFFER, COPY_WRITE_BUFFER_BINDING, Since::both(31, 30)),
    member(DRAW_INDIRECT_BUFFER, DRAW_INDIRECT_BUFFER_BINDING, Since::both(40, 31)),
    member(SHADER_STORAGE_BUFFER, SHADER_STORAGE_BUFFER_BINDING, Since::both(43, 31)),
];

pub const PIXEL_STORES: [Member; 10] = [
    plain(UNPACK_ALIGNMENT, Since::ALWAYS),
    plain(PACK_ALIGNMENT, Since::ALWAYS),
    plain(UNPACK_ROW_LENGTH, Since::both(20, 30)),
    plain(UNPACK_SKIP_PIXELS, Since::both(20, 30)),
    plain(UNPACK_SKIP_ROWS, Since::both(20, 30)),
    plain(UNPACK_IMAGE_HEIGHT, Since::both(20, 30)),
    plain(UNPACK_SKIP_IMAGES, Since::both(20, 30)),
    plain(PACK_ROW_LENGTH, Since::both(20, 30)),
    plain(PACK_SKIP_PIXELS, Since::both(20, 30)),
    plain(PACK_SKIP_ROWS, Since::both(20, 30)),
];

/// Finds a member by name with no branch to mispredict, which a search or a `match` has several of.
pub struct Family {
    members: &'static [Member],
    multiplier: u32,
    positions: [u8; 64],
}

impl Family {
    pub const CAPABILITIES: &Self = &Self::new(&CAPABILITIES);
    pub const TEXTURE_TARGETS: &Self = &Self::new(&TEXTURE_TARGETS);
    pub const BUFFER_TARGETS: &Self = &Self::new(&BUFFER_TARGETS);
    pub const PIXEL_STORES: &Self = &Self::new(&PIXEL_STORES);

    /// Tries multipliers until one gives each member a bucket of its own.
    const fn new(members: &'static [Member]) -> Self {
        let mut family = Self { members, multiplier: 0x9E37_79B9, positions: [0; 64] };
        let (mut at, mut taken) = (0, 0_u64);
        while at < members.len() {
            let bucket = family.bucket(members[at].name);
            if taken & 1 << bucket == 0 {
                family.positions[bucket] = at as u8;
                (at, taken) = (at + 1, taken | 1 << bucket);
            } else {
                family.multiplier = family.multiplier.wrapping_mul(0x2C1B_3C6D);
                (at, taken) = (0, 0);
            }
        }
        family
    }

    #[inline(always)]
    const fn bucket(&self, name: u32) -> usize {
        (name.wrapping_mul(self.multiplier) >> 26) as usize
    }

    /// The position of `name`, and whether this context's version is known to accept it.
    #[inline(always)]
    pub fn find(&self, name: u32, device: &Device) -> Option<(u32, bool)> {
        let at = self.positions[self.bucket(name)];
        let member = self.members.get(usize::from(at)).filter(|member| member.name == name)?;
        Some((at.into(), member.exists_in(device)))
    }
}

/// An index into [`State`](super::State)'s cells. The context's own come first, then a block per vertex array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(pub u32);

macro_rules! slots {
    ($at:expr;) => {
        pub const CONTEXT_END: Slot = Slot($at);
    };
    ($at:expr; $name:ident $([$count:expr])?, $($rest:tt)*) => {
        pub const $name: Slot = Slot($at);
        slots!(Self::$name.0 + 1 $(+ $count as u32 - 1)?; $($rest)*);
    };
}

impl Slot {
    slots! { 0;
        CAPABILITY[CAPABILITIES.len()], BLEND_FUNC, BLEND_EQUATION, BLEND_COLOR, COLOR_MASK, DEPTH_FUNC, DEPTH_MASK,
        CULL_FACE, FRONT_FACE, VIEWPORT, SCISSOR, DEPTH_RANGE, LINE_WIDTH, POLYGON_OFFSET,
        STENCIL_FUNC[2], STENCIL_OP[2], STENCIL_MASK[2], CLEAR_COLOR, CLEAR_DEPTH, CLEAR_STENCIL,
        DEBUG_OUTPUT, DRAW_FRAMEBUFFER, READ_FRAMEBUFFER, RENDERBUFFER, PROGRAM, ACTIVE_TEXTURE,
        SAMPLER[TRACKED_UNITS], TEXTURE[TRACKED_UNITS as usize * TEXTURE_TARGETS.len()],
        UNIFORM_BUFFER[TRACKED_UNIFORM_BUFFERS], ARRAY_BUFFER[BUFFER_TARGETS.len()], VERTEX_ARRAY,
        PIXEL_STORE[PIXEL_STORES.len()],
    }

    #[inline(always)]
    pub const fn plus(self, offset: u32) -> Self {
        Self(self.0 + offset)
    }

    #[inline(always)]
    pub const fn texture(unit: u32, target: u32) -> Self {
        Self::TEXTURE.plus(target * TRACKED_UNITS + unit)
    }

    /// What the slot is, for code that must ask the driver for its value or set it there.
    #[inline]
    pub fn describe(self) -> Described {
        let within = |range: Range<Slot>| range.contains(&self).then(|| self.0 - range.start.0);
        if self >= Self::CONTEXT_END {
            let offset = self.0 - Self::CONTEXT_END.0;
            let (array, field) = (VertexArray(offset / VertexArray::SLOTS), offset % VertexArray::SLOTS);
            let attribute = field % TRACKED_ATTRIBUTES;
            match field / TRACKED_ATTRIBUTES {
                0 => Described::Enabled(array, attribute),
                1 => Described::Pointer(array, attribute),
                2 => Described::Divisor(attribute),
                _ => Described::Elements(array),
            }
        } else if let Some(at) = within(Self::CAPABILITY..Self::BLEND_FUNC) {
            Described::Capability(CAPABILITIES[at as usize].name)
        } else if let Some(unit) = within(Self::SAMPLER..Self::TEXTURE) {
            Described::Sampler { unit }
        } else if let Some(at) = within(Self::TEXTURE..Self::UNIFORM_BUFFER) {
            Described::Texture {
                unit: at % TRACKED_UNITS,
                target: &TEXTURE_TARGETS[(at / TRACKED_UNITS) as usize],
            }
        } else if let Some(at) = within(Self::ARRAY_BUFFER..Self::VERTEX_ARRAY) {
            Described::Buffer(&BUFFER_TARGETS[at as usize])
        } else if self == Self::DEBUG_OUTPUT {
            Described::Capability(DEBUG_OUTPUT)
        } else {
            Described::Single
        }
    }
}

pub enum Described {
    Capability(u32),
    Sampler {
        unit: u32,
    },
    Texture {
        unit: u32,
        target: &'static Member,
    },
    Buffer(&'static Member),
    Enabled(VertexArray, u32),
    Pointer(VertexArray, u32),
    Divisor(u32),
    Elements(VertexArray),
    /// One of [`Slot`]'s constants.
    Single,
}

/// The block of slots that holds one vertex array's contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VertexArray(pub u32);

impl VertexArray {
    pub const DEFAULT: Self = Self(0);
    pub const SLOTS: u32 = 3 * TRACKED_ATTRIBUTES + 1;

    #[inline(always)]
    pub const fn enabled(self, attribute: u32) -> Slot {
        Slot::CONTEXT_END.plus(self.0 * Self::SLOTS + attribute)
    }

    #[inline(always)]
    pub const fn pointer(self, attribute: u32) -> Slot {
        self.enabled(TRACKED_ATTRIBUTES + attribute)
    }

    #[inline(always)]
    pub const fn divisor(self, attribute: u32) -> Slot {
        self.enabled(2 * TRACKED_ATTRIBUTES + attribute)
    }

    #[inline(always)]
    pub const fn elements(self) -> Slot {
        self.enabled(3 * TRACKED_ATTRIBUTES)
    }

    pub const fn slots(self) -> Range<Slot> {
        self.enabled(0)..self.enabled(Self::SLOTS)
    }
}

/// Up to four 32-bit fields. Floats are kept as bits, so -0.0 differs from 0.0 and a NaN equals itself.
/// A binding has the object's name in its first field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Value(pub u64, pub u64);

impl Value {
    #[inline(always)]
    pub const fn one(first: u32) -> Self {
        Self(first as u64, 0)
    }

    #[inline(always)]
    pub const fn of([a, b, c, d]: [u32; 4]) -> Self {
        Self(a as u64 | (b as u64) << 32, c as u64 | (d as u64) << 32)
    }

    #[inline(always)]
    pub const fn fields(self) -> [u32; 4] {
        [self.0 as u32, (self.0 >> 32) as u32, self.1 as u32, (self.1 >> 32) as u32]
    }

    #[inline(always)]
    pub const fn first(self) -> u32 {
        self.0 as u32
    }

    /// A program or vertex array binding, which also carries where that object's state is kept.
    #[inline(always)]
    pub const fn indexed(name: u32, index: u32) -> Self {
        Self::of([name, index, 0, 0])
    }

    #[inline(always)]
    pub const fn index(self) -> u32 {
        self.fields()[1]
    }
}

/// How one vertex of an attribute is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AttributeFormat {
    pub scalar: u16,
    pub components: u8,
    pub normalized: bool,
    pub integer: bool,
}

impl AttributeFormat {
    #[inline(always)]
    pub fn scalar_size(self) -> usize {
        scalar_size(self.scalar.into()).unwrap_or(1)
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.scalar_size() * usize::from(self.components)
    }
}

/// What `glVertexAttribPointer` sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AttributePointer {
    pub buffer: u32,
    pub format: AttributeFormat,
    pub stride: u32,
    /// An address, where there is no buffer.
    pub offset: usize,
}

impl AttributePointer {
    /// The least limit that a driver may have.
    pub const MAX_STRIDE: u32 = 2048;

    /// Expects a scalar from `GL_BYTE` to `GL_FIXED`, at most 4 components and a stride within the limit.
    #[inline(always)]
    pub fn pack(self) -> Value {
        let AttributeFormat { scalar, components, normalized, integer } = self.format;
        let layout = u32::from(scalar as u8)
            | u32::from(components) << 8
            | u32::from(normalized) << 12
            | u32::from(integer) << 13
            | self.stride << 16;
        Value(u64::from(self.buffer) | u64::from(layout) << 32, self.offset as u64)
    }

    #[inline(always)]
    pub fn unpack(value: Value) -> Self {
        let [buffer, layout, ..] = value.fields();
        let format = AttributeFormat {
            scalar: (BYTE | layout & 0xFF) as u16,
            components: (layout >> 8 & 0xF) as u8,
            normalized: layout & 1 << 12 != 0,
            integer: layout & 1 << 13 != 0,
        };
        Self { buffer, format, stride: layout >> 16, offset: value.1 as usize }
    }
}

/// How far a stored value can be relied on. Each level allows what the ones before it allow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Knowledge {
    /// Unknown, and the driver's answer would mislead: it may name a deleted object, or one draw buffer of several.
    Lost,
    #[default]
    Unknown,
    /// The driver gave it. Setting it is not counted as a repeat, so counts do not depend on what the proxy asked.
    Learned,
    /// The program set it, but a repeat must reach the driver: it may be there to pick up another context's edit.
    Stale,
    /// The program set it, and a repeat does nothing.
    Set,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cell {
    pub value: Value,
    pub knowledge: Knowledge,
    /// Where the driver's value is kept while it may differ from this one, counting from 1.
    pub pending: u32,
}

impl Cell {
    #[inline(always)]
    pub fn known(&self) -> Option<Value> {
        (self.knowledge >= Knowledge::Learned).then_some(self.value)
    }
}
