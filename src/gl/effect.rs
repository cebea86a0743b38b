//! The vocabulary of `rules.txt`: how a command is counted, and what it does to GL's state.

use super::{Args, DrawForm, ObjectKind, Setters};

/// The counter that a command adds to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Draw,
    Clear,
    TextureBind,
    BufferBind,
    ProgramBind,
    OtherBind,
    Uniform,
    State,
    /// May carry data. Whether one call does depends on its arguments.
    Upload,
    Sync,
    Query,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Not modelled: it may have changed anything in the context.
    Barrier,
    /// Changes nothing, but its answer may depend on any earlier call.
    Read,
    /// A read of context state by name. It changes nothing, except that reading the disjoint flag clears it.
    GetState,
    /// Asks a program for a location, which depends on no call that the proxy holds back.
    Lookup,
    GetError,
    ResetStatus,
    /// Changes only what is not modelled.
    Neutral,
    /// Changes an object that is not modelled, which may make a framebuffer complete or incomplete.
    Reconfigure,
    /// Hands the calls so far to the GPU, and so to other contexts.
    Submit,
    /// After it, the program may rely on edits that another context made.
    Wait,
    /// Writes rows of the table of state.
    Set(Setters),
    Uniform(UniformSetter),
    /// Sets a uniform of doubles, 64-bit integers or handles. With `named`, the first argument is the program.
    WideUniform {
        named: bool,
    },
    /// Selects subroutines, which last until the next `glUseProgram`.
    Subroutines,
    Stack(StackOp),
    InterleavedArrays,
    RenderMode,
    Multiview,
    Draw(DrawForm),
    Begin,
    Vertex,
    End,
    List(ListOp),
    Buffer(BufferOp, BufferRef),
    Image(ImageArguments),
    /// Gives a texture storage that something else can write.
    SharedStorage,
    CreateTextures,
    Delete(ObjectKind),
    DeleteProgram,
    CompileShader,
    ShaderBinary,
    LinkProgram,
    ProgramBinary,
    Feedback {
        active: bool,
    },
    QueryScope(QueryOp),
}

impl Effect {
    pub fn only_reads(self) -> bool {
        matches!(self, Self::Read | Self::GetState | Self::Lookup | Self::GetError | Self::ResetStatus)
    }

    /// Whether it is one of the calls that give a vertex between Begin and End.
    #[inline(always)]
    pub const fn is_per_vertex(self) -> bool {
        matches!(self, Self::Vertex | Self::Set(Setters { is_per_vertex: true, .. }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Scalar {
    Float,
    Int,
    Uint,
}

/// The form of a uniform's value. A vector is one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub scalar: Scalar,
    pub columns: u8,
    pub rows: u8,
}

impl Shape {
    pub const fn vector(scalar: Scalar, rows: u8) -> Self {
        Self { scalar, columns: 1, rows }
    }

    pub const fn matrix(columns: u8, rows: u8) -> Self {
        Self { scalar: Scalar::Float, columns, rows }
    }

    #[inline(always)]
    pub const fn words(self) -> usize {
        self.columns as usize * self.rows as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UniformSetter {
    pub shape: Shape,
    /// Takes a count and a pointer, not the components themselves.
    pub by_pointer: bool,
    /// Its first argument is the program.
    pub named: bool,
}

impl UniformSetter {
    pub const fn vector(rows: u8, suffix: &str) -> Self {
        let scalar = match suffix.as_bytes()[0] {
            b'f' => Scalar::Float,
            b'i' => Scalar::Int,
            _ => Scalar::Uint,
        };
        Self { shape: Shape::vector(scalar, rows), by_pointer: false, named: false }
    }

    pub const fn matrix(columns: u8, rows: u8) -> Self {
        Self { shape: Shape::matrix(columns, rows), by_pointer: true, named: false }
    }

    pub const fn by_pointer(self) -> Self {
        Self { by_pointer: true, ..self }
    }

    /// Whether a call gives one value, untransposed.
    #[inline(always)]
    pub fn is_one_plain_value(self, args: Args) -> bool {
        let count_at = usize::from(self.named) + 1;
        !self.by_pointer
            || args.int(count_at) == 1 && (self.shape.columns == 1 || args.get::<u8>(count_at + 1) == 0)
    }

    pub const fn named(self) -> Self {
        Self { named: true, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackOp {
    PushMatrix,
    PopMatrix,
    PushAttrib,
    PopAttrib,
    PushClientAttrib,
    PopClientAttrib,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListOp {
    NewList,
    EndList,
    CallList,
    CallLists,
    DeleteLists,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferOp {
    Data,
    SubData,
    Storage,
    Map,
    MapRange,
    FlushRange,
    Unmap,
    DeviceWrite,
}

/// The position of the argument that picks a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferRef {
    Bound(u8),
    Named(u8),
}

/// Where a texture upload's size is among its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageArguments {
    /// The pixel type follows `format`.
    Plain { width: u8, height: Option<u8>, depth: Option<u8>, format: u8, pixels: u8 },
    /// The data follows `size`.
    Compressed { size: u8 },
}

impl ImageArguments {
    /// The position of the pointer to the data.
    pub fn data(self) -> usize {
        match self {
            Self::Compressed { size } => usize::from(size) + 1,
            Self::Plain { pixels, .. } => pixels.into(),
        }
    }

    /// The pixels' own bytes, without row padding.
    pub fn bytes(self, args: Args) -> u64 {
        let extent = |at: u8| args.int(at.into()).max(0) as u64;
        match self {
            Self::Compressed { size } => extent(size),
            Self::Plain { width, height, depth, format, .. } => {
                let pixel = super::pixel_size(args.uint(format.into()), args.uint(usize::from(format) + 1));
                let extents = [Some(width), height, depth].into_iter().flatten().map(extent);
                extents.fold(pixel.unwrap_or(0) as u64, u64::saturating_mul)
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryOp {
    Begin,
    End,
    Inspect,
}
