//! The table of GL state, whose rows are in `state.txt`.

use std::fmt;
use std::hash::{Hash, Hasher};

pub use generated::{ARRAY_CELLS, COMMON_ARRAY_CELLS, CONTEXT_CELLS, ROW_COUNT};

use super::{Command, Field, ObjectKind, Setter, Since};
use crate::stats::BreakReason;

/// What a piece of state belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Context,
    VertexArray,
    Texture,
    Sampler,
    Program,
    ProgramPipeline,
    /// A framebuffer, which is the one bound for drawing unless the call names it.
    DrawFramebuffer,
    ReadFramebuffer,
}

impl Owner {
    #[inline(always)]
    pub fn kind(self) -> Option<ObjectKind> {
        Some(match self {
            Self::Context => return None,
            Self::VertexArray => ObjectKind::VertexArray,
            Self::Texture => ObjectKind::Texture,
            Self::Sampler => ObjectKind::Sampler,
            Self::Program => ObjectKind::Program,
            Self::ProgramPipeline => ObjectKind::ProgramPipeline,
            Self::DrawFramebuffer | Self::ReadFramebuffer => ObjectKind::Framebuffer,
        })
    }
}

/// What a row has one value for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Per {
    One,
    /// The front, then the back.
    Face,
    /// The active unit picks one of the texture units.
    Unit,
    /// It picks one of those that fixed-function texturing has.
    FixedUnit,
    /// It picks one of those that have texture coordinates.
    CoordinateUnit,
    /// It picks one of those, and an argument picks S, T, R or Q.
    Coordinate,
    /// A set of texture coordinates, which is the first unless the call names one.
    CoordinateSet,
    /// The client's active unit picks one of those sets.
    ClientUnit,
    /// Index 0 stands for them all, and is followed by each one.
    DrawBuffer,
    /// Likewise.
    Viewport,
    Attribute,
    Light,
    ClipPlane,
    Index,
}

/// Attributes past these are forwarded without being tracked.
pub const TRACKED_ATTRIBUTES: u32 = Per::Attribute.capacity() as u32;

impl Per {
    /// How many indices can be tracked. Calls that set others are forwarded.
    pub const fn capacity(self) -> u16 {
        match self {
            Self::One => 1,
            Self::Face => 2,
            // Drivers have up to 32 for each of six stages.
            Self::Unit => 256,
            Self::FixedUnit | Self::CoordinateUnit | Self::CoordinateSet | Self::ClientUnit => 8,
            Self::Light | Self::ClipPlane => 8,
            Self::Coordinate => 4 * 8,
            Self::DrawBuffer => 1 + 8,
            Self::Viewport => 1 + 16,
            Self::Attribute => 16,
            Self::Index => 96,
        }
    }

    /// Whether index 0 stands for all the others.
    #[inline(always)]
    pub fn starts_with_all(self) -> bool {
        matches!(self, Self::DrawBuffer | Self::Viewport)
    }

    /// The row that picks the index, where the call does not.
    #[inline(always)]
    pub fn selector(self) -> Option<Row> {
        match self {
            Self::Unit | Self::FixedUnit | Self::CoordinateUnit | Self::Coordinate => {
                Some(Row::ACTIVE_TEXTURE)
            }
            Self::ClientUnit => Some(Row::CLIENT_ACTIVE_TEXTURE),
            _ => None,
        }
    }
}

/// The kind of `glGet*` call that answers for a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Getter {
    /// `glGetIntegerv` and its kin, with an index if the row needs one.
    State,
    /// The same, but one answer has a value for each face.
    BothFaces,
    Enabled,
    Attribute,
    Light,
    Material,
    ClipPlane,
    TextureEnvironment,
    TextureGeneration,
    TextureParameter,
    SamplerParameter,
}

/// What a field must be for a call to be certain to succeed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    Any,
    OneOf(&'static [u32]),
    NonNegative,
    Positive,
    /// 0, or an object that is known to exist and can be bound there.
    Object,
    /// A buffer, or client memory where the vertex array allows that.
    Source,
    Unit,
    ClientUnit,
    BlendFactor,
    SourceFactor,
    BlendEquation,
    LineWidth,
    MatrixMode,
    UniformOffset,
    AttributeType,
    Stride,
}

/// A way of drawing that is rare, and in which joining two draws would show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Outlines,
    FirstVertexProvokes,
    /// Selection or feedback instead of rendering.
    NotRendering,
    Multiview,
    CustomRestart,
    NvRestart,
    FixedRestart,
    LineStipple,
    VertexAssembly,
    FragmentAssembly,
    PixelLocalStorage,
    /// `glLockArraysEXT` has been called, after which the driver may keep vertices from one draw for the next.
    LockedArrays,
    TransformFeedback,
    /// Queries or feedback were used in a display list or between Begin and End, where they are not followed.
    Unfollowed,
}

/// What painting the overlay does with a row. Either way, the row is put back afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OverlayUse {
    Reset,
    Saved,
}

/// One piece of state. What the fast path needs is here, so that it is a constant in an entry point.
#[derive(Clone, Copy)]
pub struct Row {
    id: u16,
    /// Where its cells start, among the context's or a vertex array's.
    pub first_cell: u16,
    pub owner: Owner,
    pub per: Per,
    /// One bit, or none. Setting a row changes the rows whose tag it `undoes`.
    pub tag: u16,
    pub undoes: u16,
    /// A change can wait in the journal.
    pub defers: bool,
    pub needs_slow_path: bool,
    pub has_checks: bool,
}

/// The rest of what the table says of a row.
pub struct RowInfo {
    /// For a member of a family, this is its key's.
    pub name: &'static str,
    pub family: Option<&'static str>,
    pub key: u32,
    pub target: u32,
    pub fields: &'static [Field],
    /// `None` where it depends on the window or the index.
    pub default: Option<&'static [u64]>,
    pub since: Since,
    pub extensions: &'static [&'static str],
    /// The name that gives its number of indices.
    pub limit: Option<u32>,
    pub getter: Getter,
    /// For the front and the back face: one name for all fields, a name for each, or none.
    pub queries: [&'static [Option<u32>]; 2],
    /// One for each field, or none if no call can be proved to succeed.
    pub checks: &'static [Check],
    pub object: Option<ObjectKind>,
    pub breaks: Option<BreakReason>,
    /// The bits of `glPushAttrib`, and of `glPushClientAttrib`, that save it.
    pub attribute_bits: u32,
    pub client_bits: u32,
    pub mode: Option<Mode>,
    #[cfg_attr(not(feature = "overlay"), allow(dead_code))]
    pub overlay: Option<OverlayUse>,
    /// Display lists and `glPopAttrib` leave it alone.
    pub is_client: bool,
    pub is_current: bool,
    pub is_in_eye_space: bool,
    pub clamps: bool,
    pub gpu_writes: bool,
    pub restorers: &'static [(Command, &'static Setter)],
}

/// How many cells the first `count` rows of a list take.
const fn cells_before(rows: &[Per], count: usize) -> u16 {
    let (mut cells, mut at) = (0, 0);
    while at < count {
        cells += rows[at].capacity();
        at += 1;
    }
    cells
}

impl Row {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        generated::ROWS.iter().copied()
    }

    #[inline(always)]
    pub const fn id(self) -> usize {
        self.id as usize
    }

    #[inline(always)]
    pub fn info(self) -> &'static RowInfo {
        // Every row has one, and this way the fast path has no panic to prepare for.
        &generated::INFOS[self.id().min(ROW_COUNT - 1)]
    }

    /// The context's own value of this row, or its first.
    #[inline(always)]
    pub const fn slot(self) -> Slot {
        self.at(0)
    }

    #[inline(always)]
    pub const fn at(self, index: u32) -> Slot {
        Slot { row: self, index: index as u16, owner: 0 }
    }
}

impl PartialEq for Row {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Row {}

impl Hash for Row {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id.hash(hasher);
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.info().family {
            Some(family) => write!(formatter, "{family}[GL_{}]", self.info().name),
            None => formatter.write_str(self.info().name),
        }
    }
}

/// One value of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub row: Row,
    pub index: u16,
    /// The object that it belongs to, as [`Selectors`](super::Selectors) numbers it, or 0.
    pub owner: u32,
}

impl Slot {
    /// Each target has a texture 0 of its own, which is numbered from here by the target's row.
    pub const DEFAULT_TEXTURES: u32 = 0xFFFF_0000;

    #[inline(always)]
    pub const fn of(self, owner: u32) -> Self {
        Self { owner, ..self }
    }

    /// The selector and the unit that it must have, in order to ask for this slot.
    pub fn selection(self) -> Option<(Row, u32)> {
        let selector =
            if self.row.per == Per::CoordinateSet { Row::ACTIVE_TEXTURE } else { self.row.per.selector()? };
        Some((selector, u32::from(self.index) / if self.row.per == Per::Coordinate { 4 } else { 1 }))
    }
}

/// Rows that the same commands set, and that an enum picks from.
#[derive(Debug, PartialEq)]
pub struct Family {
    pub rows: &'static [Row],
    members: &'static [Member],
    /// With the shift, it gives each key a bucket of its own. A search has branches to mispredict, and this has none.
    multiplier: u32,
    shift: u32,
    buckets: &'static [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    key: u32,
    pub row: Row,
    /// Some keys, such as `GL_FRAMEBUFFER`, stand for two rows.
    pub second: Option<Row>,
}

impl Family {
    #[inline(always)]
    pub fn member(&self, key: u32) -> Option<&'static Member> {
        let at = *self.buckets.get((key.wrapping_mul(self.multiplier) >> self.shift) as usize)?;
        self.members.get(usize::from(at)).filter(|member| member.key == key)
    }

    #[inline(always)]
    pub fn row(&self, key: u32) -> Option<Row> {
        self.member(key).map(|member| member.row)
    }
}

#[allow(dead_code, clippy::all)]
pub(crate) mod generated {
    use super::*;
    use crate::gl::Type;
    use crate::gl::setter::{Indices, Rows, Source, Values};

    include!(concat!(env!("OUT_DIR"), "/state_table.rs"));
}
