//! What a command takes: enough to record, print and replay any call with one loop.

#![cfg_attr(not(feature = "trace"), allow(dead_code, reason = "only traces need more than the objects"))]

use serde::{Deserialize, Serialize};

use super::ObjectKind;

/// The type of a GL value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is named after its C type")]
pub enum Type {
    Boolean,
    Enum,
    Bitfield,
    Char,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
    /// `GLintptr` and `GLsizeiptr`.
    Size,
    /// `GLhandleARB`.
    Handle,
    /// A pointer or an opaque handle.
    Address,
    /// No value, or untyped bytes.
    Void,
}

impl Type {
    /// The bytes that a value takes in a trace, on any platform.
    #[inline(always)]
    pub const fn width(self) -> usize {
        match self {
            Self::Boolean | Self::Char | Self::U8 | Self::I8 | Self::Void => 1,
            Self::U16 | Self::I16 => 2,
            Self::Enum | Self::Bitfield | Self::U32 | Self::I32 | Self::F32 | Self::Handle => 4,
            Self::U64 | Self::I64 | Self::F64 | Self::Size | Self::Address => 8,
        }
    }

    /// The bytes that a value takes in this platform's memory.
    #[inline(always)]
    pub(crate) const fn size(self) -> usize {
        match self {
            Self::Size | Self::Address => size_of::<usize>(),
            Self::Handle => size_of::<super::Handle>(),
            _ => self.width(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub name: &'static str,
    /// Of the value, or of what a pointer points to.
    pub kind: Type,
    pub object: Option<ObjectKind>,
    /// `None` for what is not a pointer.
    pub length: Option<Length>,
    pub written: bool,
}

/// How much a pointer stands for. A `u8` is the position of another argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// This many values.
    Fixed(u32),
    /// An argument's value, times this many.
    Times(u8, u32),
    /// As many values as the parameter that an argument names has.
    ByName(u8),
    /// One value for depth or stencil, and four for colour.
    ClearValue(u8),
    /// One pixel. Its type follows its format.
    Texel(u8),
    /// What a query writes: one value, or a few.
    Answer,
    /// It ends at a NUL, unless a length is given that is not negative.
    Text(Option<u8>),
    /// It ends at a NUL if its length is 0.
    Marker(u8),
    Texts {
        count: u8,
        lengths: Option<u8>,
    },
    /// Laid out by the pack or unpack state, or an offset into a pixel buffer. The type follows `format`.
    Pixels {
        width: u8,
        height: Option<u8>,
        depth: Option<u8>,
        format: u8,
    },
    /// One bit a pixel. The height follows the width at `size`; without one, it is 32 by 32.
    Bitmap {
        size: Option<u8>,
    },
    /// This many bytes, or an offset into the unpack buffer.
    Compressed(u8),
    /// Or an offset into the element buffer.
    Indices {
        count: u8,
        kind: u8,
    },
    /// A pointer or an offset for each draw.
    IndexLists {
        counts: u8,
        kind: u8,
        draws: u8,
    },
    /// An offset into the indirect buffer.
    Indirect,
    /// Read later, by draws. Or an offset into the array buffer.
    ClientArray,
    /// The entries of `glCallLists`.
    Lists,
    /// An evaluator's. A second stride is followed by its order.
    ControlPoints {
        stride: u8,
        order: u8,
        second: Option<u8>,
    },
    /// An offset into the pack buffer, or else memory of a size that only the texture tells.
    Packed,
    /// This many values, which GL writes later.
    Retained(u8),
    /// A fence.
    Sync,
    /// Means nothing outside the program, and can be null.
    Ignored,
    Unknown,
}
