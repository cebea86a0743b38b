//! The value of a piece of state: its fields, and the two words that they are packed into.

use super::enums::*;
use super::known::{Known, each_field};
use super::{Type, scalar_size};

/// The kind of one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Int,
    /// An integer of at most 16 bits.
    Short,
    Boolean,
    Float,
    /// A float, to which integers are normalised.
    Color,
    Double,
    /// A texture unit, counted from 0.
    Unit,
    /// A place in a buffer, below 4 GiB.
    Offset,
    /// The same, but never 0.
    Size,
    Address,
}

/// The bits of each field of a value that is short enough to pack.
pub type Fields = [u64; 7];

impl Field {
    #[inline(always)]
    const fn width(self) -> u32 {
        match self {
            Self::Short => 16,
            Self::Double | Self::Address => 64,
            _ => 32,
        }
    }

    /// A float field's value.
    pub fn real(self, bits: u64) -> Option<f64> {
        match self {
            Self::Float | Self::Color => Some(f32::from_bits(bits as u32).into()),
            Self::Double => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// The field's bits for an argument, and whether every driver would store exactly that.
    #[inline(always)]
    pub fn convert(self, word: u64, from: Type) -> (u64, bool) {
        let (integer, highest) = match from {
            Type::F32 if matches!(self, Self::Float | Self::Color) => return ((word as u32).into(), true),
            Type::F32 => return self.convert_real(f32::from_bits(word as u32).into()),
            Type::F64 => return self.convert_real(f64::from_bits(word)),
            Type::Boolean | Type::U8 => (i64::from(word as u8), i64::from(u8::MAX)),
            Type::I8 => ((word as i8).into(), i8::MAX.into()),
            Type::U16 => ((word as u16).into(), u16::MAX.into()),
            Type::I16 => ((word as i16).into(), i16::MAX.into()),
            Type::I32 => ((word as i32).into(), i32::MAX.into()),
            Type::Size | Type::Address => (word as i64, i64::MAX),
            _ => ((word as u32).into(), u32::MAX.into()),
        };
        let narrow = u64::from(integer as u32);
        match self {
            Self::Int => (narrow, true),
            Self::Short => ((integer as u16).into(), narrow <= u16::MAX.into()),
            Self::Boolean => ((integer != 0).into(), true),
            Self::Float => ((integer as f32).to_bits().into(), integer.unsigned_abs() <= 1 << 24),
            Self::Color => ((integer as f32 / highest as f32).to_bits().into(), false),
            Self::Double => ((integer as f64).to_bits(), true),
            Self::Unit => ((integer as u32).wrapping_sub(TEXTURE0).into(), true),
            Self::Offset => (narrow, narrow == word),
            Self::Size => (narrow, narrow == word && word != 0),
            Self::Address => (word, true),
        }
    }

    #[inline(always)]
    fn convert_real(self, real: f64) -> (u64, bool) {
        match self {
            Self::Double => (real.to_bits(), true),
            Self::Float | Self::Color => ((real as f32).to_bits().into(), f64::from(real as f32) == real),
            Self::Boolean => ((real != 0.0).into(), true),
            _ => ((real as i32 as u32).into(), f64::from(real as i32) == real),
        }
    }

    /// The argument that gives a field these bits, as nearly as its type allows.
    #[inline]
    pub fn argument(self, bits: u64, to: Type) -> u64 {
        match (self.real(bits), to) {
            (Some(_), Type::F32) if self != Self::Double => bits,
            (Some(real), Type::F32) => (real as f32).to_bits().into(),
            (Some(real), Type::F64) => real.to_bits(),
            (Some(real), _) => real as i32 as u64,
            (None, Type::F32) => (bits as i32 as f32).to_bits().into(),
            (None, _) if self == Self::Unit => bits + u64::from(TEXTURE0),
            (None, _) => bits,
        }
    }
}

/// Packed fields. Floats are kept as bits, so -0.0 differs from 0.0 and a NaN equals itself.
/// A binding has the object's name in its first field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Value(pub u64, pub u64);

impl Value {
    /// Two NaNs that no program is likely to give as a value.
    const DIGEST_MARK: u64 = 0xFFF4_D16E_FFB4_D16E;

    #[inline(always)]
    pub const fn one(first: u32) -> Self {
        Self(first as u64, 0)
    }

    /// Stands for a value that is too long to keep, or that only the driver can work out.
    #[inline(always)]
    pub const fn digest(hash: u64) -> Self {
        Self(hash, Self::DIGEST_MARK)
    }

    pub fn is_digest(self) -> bool {
        self.1 == Self::DIGEST_MARK
    }

    #[inline(always)]
    pub const fn words(self) -> [u32; 4] {
        [self.0 as u32, (self.0 >> 32) as u32, self.1 as u32, (self.1 >> 32) as u32]
    }

    #[inline(always)]
    pub const fn first(self) -> u32 {
        self.0 as u32
    }

    /// A program or vertex array binding, which also carries where that object's state is kept.
    #[inline(always)]
    pub const fn indexed(name: u32, index: u32) -> Self {
        Self(name as u64 | (index as u64) << 32, 0)
    }

    #[inline(always)]
    pub const fn index(self) -> u32 {
        self.words()[1]
    }

    /// Gives with it whether nothing was lost.
    #[inline(always)]
    pub fn pack<K: Known>(kinds: &[Field], fields: &Fields) -> (Self, bool) {
        if ArrayPointer::has_these(kinds) {
            return ArrayPointer::pack_fields(fields);
        }
        let (mut bits, mut shift) = (0_u128, 0);
        each_field!(AT in K => {
            if let Some(kind) = kinds.get(AT) {
                shift += kind.width();
                bits |= u128::from(fields[AT]).wrapping_shl(shift - kind.width());
            }
        });
        (Self(bits as u64, (bits >> 64) as u64), true)
    }

    #[inline]
    pub fn unpack(self, kinds: &[Field]) -> Fields {
        if ArrayPointer::has_these(kinds) {
            return ArrayPointer::unpack(self).fields();
        }
        let mut bits = u128::from(self.0) | u128::from(self.1) << 64;
        let mut fields = Fields::default();
        for (field, kind) in fields.iter_mut().zip(kinds) {
            *field = bits as u64 & u64::MAX >> (64 - kind.width());
            bits >>= kind.width();
        }
        fields
    }
}

/// How one vertex of an array is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AttributeFormat {
    /// The low byte of the type's enum, which tells all the valid ones apart.
    scalar: u8,
    /// The low byte of the size, which may be `GL_BGRA`.
    components: u8,
    pub normalized: bool,
    /// 1 for integers that are not converted, and 2 for doubles.
    unconverted: u8,
}

impl AttributeFormat {
    const PACKED: [u32; 3] = [INT_2_10_10_10_REV, UNSIGNED_INT_2_10_10_10_REV, UNSIGNED_INT_10F_11F_11F_REV];

    pub const fn new(scalar: u32, components: u8) -> Self {
        Self { scalar: scalar as u8, components, normalized: false, unconverted: 0 }
    }

    /// Whether it is one to four values of a type from `GL_BYTE` to `GL_FIXED`, other than doubles, or BGRA bytes.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        self.scalar <= FIXED as u8 && self.scalar != DOUBLE as u8
    }

    #[inline(always)]
    fn scalar(self) -> u32 {
        if self.scalar <= FIXED as u8 {
            return BYTE | u32::from(self.scalar);
        }
        Self::PACKED.into_iter().find(|&packed| packed as u8 == self.scalar).unwrap_or(HALF_FLOAT_OES)
    }

    #[inline(always)]
    pub fn scalar_size(self) -> usize {
        scalar_size(self.scalar()).unwrap_or(1)
    }

    /// The bytes in one vertex. A packed type counts as four values of one byte.
    #[inline(always)]
    pub fn size(self) -> usize {
        match scalar_size(self.scalar()) {
            Some(each) => each * usize::from(self.components.min(4)),
            None => 4,
        }
    }
}

/// What `glVertexAttribPointer` and its fixed-function kin set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArrayPointer {
    pub buffer: u32,
    pub format: AttributeFormat,
    pub stride: u32,
    /// An address, where there is no buffer.
    pub offset: usize,
}

impl ArrayPointer {
    /// The least limit that a driver may have.
    pub const MAX_STRIDE: u32 = 2048;
    const STRIDE_BITS: u32 = 13;

    #[inline(always)]
    fn has_these(kinds: &[Field]) -> bool {
        kinds.len() == 7 && matches!(kinds[5], Field::Address)
    }

    /// From a row's fields, in the order that `state.txt` gives.
    #[inline(always)]
    pub fn of(fields: &[u64]) -> Self {
        let format = AttributeFormat {
            components: fields[1] as u8,
            scalar: fields[2] as u8,
            normalized: fields[3] != 0,
            unconverted: fields[6] as u8,
        };
        Self { buffer: fields[0] as u32, format, stride: fields[4] as u32, offset: fields[5] as usize }
    }

    fn fields(self) -> Fields {
        let AttributeFormat { components, normalized, unconverted, .. } = self.format;
        let size = if components <= 4 { components.into() } else { BGRA };
        let [buffer, size, scalar, stride] =
            [self.buffer, size, self.format.scalar(), self.stride].map(u64::from);
        [buffer, size, scalar, normalized.into(), stride, self.offset as u64, unconverted.into()]
    }

    #[inline(always)]
    fn pack_fields(fields: &Fields) -> (Value, bool) {
        let is_exact =
            fields[1] <= 4 && fields[2] >> 4 == u64::from(BYTE >> 4) && fields[4] >> Self::STRIDE_BITS == 0;
        (Self::of(fields).pack(), is_exact)
    }

    #[inline(always)]
    pub fn pack(self) -> Value {
        let AttributeFormat { scalar, components, normalized, unconverted } = self.format;
        let layout = u32::from(scalar)
            | u32::from(components) << 8
            | u32::from(normalized) << 16
            | u32::from(unconverted) << 17
            | self.stride << (32 - Self::STRIDE_BITS);
        Value(u64::from(self.buffer) | u64::from(layout) << 32, self.offset as u64)
    }

    #[inline(always)]
    pub fn unpack(value: Value) -> Self {
        let [buffer, layout, ..] = value.words();
        let format = AttributeFormat {
            scalar: layout as u8,
            components: (layout >> 8) as u8,
            normalized: layout & 1 << 16 != 0,
            unconverted: (layout >> 17 & 3) as u8,
        };
        Self { buffer, format, stride: layout >> (32 - Self::STRIDE_BITS), offset: value.1 as usize }
    }

    /// The bytes from one vertex to the next.
    #[inline(always)]
    pub fn step(self) -> usize {
        if self.stride == 0 { self.format.size() } else { self.stride as usize }
    }
}
