//! Reads a trace's calls, a chunk at a time.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::TraceError;
use super::chunks::ChunkReader;
use super::format::*;
use crate::gl::{Command, Type};

/// Far longer than any function's, and keeps a trace's signatures small however many it has.
const MAX_SIGNATURE_BYTES: usize = 4096;

/// One parameter of a function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ParameterInfo {
    /// As in the GL specification.
    pub name: String,
    /// Its type, or for a pointer the type of what it points to.
    #[serde(rename = "type")]
    pub kind: Type,
    /// Whether it is a pointer.
    pub pointer: bool,
}

/// A function, as the trace describes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signature {
    /// Such as `glBindTexture`.
    pub name: String,
    /// Its parameters.
    pub parameters: Vec<ParameterInfo>,
    /// What it returns.
    pub result: Type,
}

impl Signature {
    pub(crate) fn of(command: Command) -> Self {
        let parameters = command.parameters().iter();
        Self {
            name: command.name().into(),
            parameters: parameters
                .map(|each| ParameterInfo {
                    name: each.name.into(),
                    kind: each.kind,
                    pointer: each.length.is_some(),
                })
                .collect(),
            result: command.result().0,
        }
    }

    /// This build's command of that name, if its arguments are stored in the same way.
    fn command(&self) -> Option<Command> {
        let layout = |signature: &Self| {
            signature.parameters.iter().map(|each| (each.pointer, each.kind.width())).collect::<Vec<_>>()
        };
        Command::find(self.name.as_bytes()).filter(|&command| layout(&Self::of(command)) == layout(self))
    }
}

/// One argument or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument<'a> {
    /// The bits of a value, zero-extended. For a pointer it is null, an offset, a fence or an address.
    Value(u64),
    /// What a pointer pointed to: before the call if GL reads it, and after if GL writes it.
    /// Several strings each end in a NUL.
    Data(&'a [u8]),
    /// This many bytes were not recorded.
    Omitted(u64),
}

/// An [`Argument`] that does not borrow its chunk.
#[derive(Clone, Copy)]
enum Stored {
    Value(u64),
    Data(u32, u32),
    Omitted(u64),
}

/// One recorded call.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// Its function.
    pub signature: &'a Signature,
    /// It repeated the value that the program had set.
    pub redundant: bool,
    /// The recorder made it, to rebuild state or pin locations. It is in no count.
    pub synthetic: bool,
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) command: Option<Command>,
    /// The arguments, then any result.
    stored: &'a [Stored],
    chunk: &'a [u8],
}

impl<'a> Call<'a> {
    /// Such as `glBindTexture`.
    pub fn name(&self) -> &'a str {
        &self.signature.name
    }

    #[inline]
    fn load(&self, stored: Stored) -> Argument<'a> {
        match stored {
            Stored::Value(value) => Argument::Value(value),
            Stored::Data(start, end) => Argument::Data(&self.chunk[start as usize..end as usize]),
            Stored::Omitted(length) => Argument::Omitted(length),
        }
    }

    /// One for each of the signature's parameters.
    #[inline]
    pub fn arguments(&self) -> impl Iterator<Item = Argument<'a>> + use<'a> {
        let call = *self;
        self.stored[..self.signature.parameters.len()].iter().map(move |&stored| call.load(stored))
    }

    /// What it returned, if its function returns anything.
    #[inline]
    pub fn result(&self) -> Option<Argument<'a>> {
        self.stored.get(self.signature.parameters.len()).map(|&stored| self.load(stored))
    }
}

/// Something that happened.
#[non_exhaustive]
pub enum Event<'a> {
    /// A GL call.
    Call(Call<'a>),
    /// What follows happened in the context with this id.
    Context(u32),
    /// A frame ends.
    FrameEnd {
        /// Its number in the live run.
        frame: u64,
        /// The default framebuffer's width and height.
        size: [u32; 2],
    },
    /// What the next draw reads from the program's own memory.
    ClientArray {
        /// An attribute's index, or from 32 up a fixed-function array.
        array: u32,
        /// From the array's pointer.
        offset: u64,
        /// The vertices.
        bytes: &'a [u8],
    },
    /// What the program has written to a mapped buffer.
    MappedWrite {
        /// The buffer's name.
        buffer: u32,
        /// From the start of the mapping.
        offset: u64,
        /// The new contents.
        bytes: &'a [u8],
    },
    /// When the edge of a scope or debug group, or the frame's end, that follows came. It is in nanoseconds from
    /// some earlier moment.
    Time(u64),
    /// A [scope](crate::Profiler::scope) with this name begins.
    ScopeBegin(&'a str),
    /// The innermost scope ends.
    ScopeEnd,
    /// Where the next call was made.
    CallSite {
        /// A [`Note::CallSite`](super::Note::CallSite) has its source lines.
        id: u64,
        /// How many calls to that function this sample stands for.
        weight: u32,
    },
    /// How many nanoseconds the next call took. Only those that may stall are timed.
    Duration(u64),
    /// The window system, or GL code that passed the proxy by, may have used the state.
    UnseenUse,
    /// The context draws to the surface with this id from here on. A [`Note::Surface`](super::Note::Surface) describes it.
    Surface(u32),
    /// The context is destroyed.
    ContextEnd,
}

/// Reads a trace's events in order, in memory that does not grow with its length. See also [`Notes`](super::Notes).
pub struct Reader {
    chunks: ChunkReader,
    chunk: Vec<u8>,
    at: usize,
    signatures: Vec<Option<(Signature, Option<Command>)>>,
    stored: [Stored; MAX_PARAMETERS + 1],
}

/// A place in a trace.
#[derive(Clone, Copy, Debug)]
pub struct Bookmark {
    chunk: u64,
    at: usize,
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..)?.get(..length)?;
        self.at += length;
        Some(taken)
    }

    #[inline(always)]
    fn number(&mut self, width: usize) -> Option<u64> {
        let bytes = self.take(width)?;
        Some(match width {
            1 => bytes[0].into(),
            2 => u16::from_le_bytes(*bytes.first_chunk()?).into(),
            4 => u32::from_le_bytes(*bytes.first_chunk()?).into(),
            _ => u64::from_le_bytes(*bytes.first_chunk()?),
        })
    }

    /// What follows the tag of a record that is not a call.
    fn body(&mut self) -> Option<Self> {
        let length = self.number(4)? as usize;
        Some(Self { bytes: self.take(length)?, at: 0 })
    }

    fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    #[inline(always)]
    fn value(&mut self, kind: Type, pointer: bool) -> Option<Stored> {
        if !pointer {
            return self.number(kind.width()).map(Stored::Value);
        }
        match self.number(1)? as u8 {
            NULL => Some(Stored::Value(0)),
            ADDRESS => self.number(8).map(Stored::Value),
            DATA => {
                let length = self.number(4)? as usize;
                self.take(length).map(|_| Stored::Data((self.at - length) as u32, self.at as u32))
            }
            OMITTED => self.number(8).map(Stored::Omitted),
            _ => None,
        }
    }
}

impl Reader {
    /// Opens a trace.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, TraceError> {
        let chunks = ChunkReader::open(path.as_ref())?;
        Ok(Self {
            chunks,
            chunk: Vec::new(),
            at: 0,
            signatures: Vec::new(),
            stored: [Stored::Value(0); MAX_PARAMETERS + 1],
        })
    }

    /// How many bytes of the file have been read.
    pub fn position(&self) -> u64 {
        self.chunks.position
    }

    /// Where the reader is now.
    pub fn bookmark(&self) -> Bookmark {
        Bookmark {
            chunk: if self.chunk.is_empty() { self.chunks.position } else { self.chunks.start },
            at: self.at,
        }
    }

    /// Goes back to where this reader has been.
    pub fn go_to(&mut self, bookmark: Bookmark) -> Result<(), TraceError> {
        if self.chunk.is_empty() || bookmark.chunk != self.chunks.start {
            self.chunks.seek(bookmark.chunk)?;
            self.chunks.next(CALLS, &mut self.chunk)?;
        }
        self.at = bookmark.at.min(self.chunk.len());
        Ok(())
    }

    /// The next event, or `None` after the last whole chunk. Records that only a later glowscope knows are skipped.
    #[inline]
    pub fn next_event(&mut self) -> Result<Option<Event<'_>>, TraceError> {
        let tag = loop {
            if self.at == self.chunk.len() {
                self.at = 0;
                if !self.chunks.next(CALLS, &mut self.chunk)? {
                    return Ok(None);
                }
                continue;
            }
            let mut cursor = Cursor { bytes: &self.chunk, at: self.at };
            let tag = cursor.number(2).ok_or_else(|| self.chunks.damaged("a record is incomplete"))? as u16;
            self.at = cursor.at;
            if tag < FIRST_OTHER || body_parser(tag).is_some() {
                break tag;
            }
            let body = cursor.body().ok_or_else(|| self.chunks.damaged("a record is incomplete"))?;
            self.at = cursor.at;
            if tag == SIGNATURE {
                let (id, signature) = parse_signature(body.bytes)
                    .ok_or_else(|| self.chunks.damaged("a function's description is malformed"))?;
                self.add_signature(id, signature);
            }
        };
        let mut cursor = Cursor { bytes: &self.chunk, at: self.at };
        let event = match tag {
            FIRST_OTHER.. => other(tag, &mut cursor),
            _ => call(tag, &mut cursor, &self.signatures, &mut self.stored),
        };
        self.at = cursor.at;
        event.map(Some).ok_or_else(|| self.chunks.damaged("a record is incomplete or malformed"))
    }

    #[cold]
    fn add_signature(&mut self, id: usize, signature: Signature) {
        self.signatures.resize(self.signatures.len().max(id + 1), None);
        let command = signature.command();
        self.signatures[id] = Some((signature, command));
    }
}

/// Gives the signature with its id.
#[cold]
fn parse_signature(body: &[u8]) -> Option<(usize, Signature)> {
    if body.len() > MAX_SIGNATURE_BYTES {
        return None;
    }
    let (id, text) = body.split_first_chunk()?;
    let signature: Signature = serde_json::from_slice(text).ok()?;
    let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let has_plain_names =
        is_plain(&signature.name) && signature.parameters.iter().all(|parameter| is_plain(&parameter.name));
    if signature.parameters.len() > MAX_PARAMETERS || !has_plain_names {
        return None;
    }
    Some((usize::from(u16::from_le_bytes(*id) & ID_BITS), signature))
}

#[inline(always)]
fn call<'a>(
    tag: u16,
    cursor: &mut Cursor<'a>,
    signatures: &'a [Option<(Signature, Option<Command>)>],
    stored: &'a mut [Stored],
) -> Option<Event<'a>> {
    let (signature, command) = signatures.get(usize::from(tag & ID_BITS))?.as_ref()?;
    let mut count = signature.parameters.len();
    for (parameter, stored) in signature.parameters.iter().zip(stored.iter_mut()) {
        *stored = cursor.value(parameter.kind, parameter.pointer)?;
    }
    if signature.result != Type::Void {
        stored[count] = cursor.value(signature.result, signature.result == Type::Address)?;
        count += 1;
    }
    let (redundant, synthetic) = (tag & REDUNDANT != 0, tag & SYNTHETIC != 0);
    Some(Event::Call(Call {
        signature,
        redundant,
        synthetic,
        command: *command,
        stored: &stored[..count],
        chunk: cursor.bytes,
    }))
}

fn other<'a>(tag: u16, cursor: &mut Cursor<'a>) -> Option<Event<'a>> {
    body_parser(tag)?(&mut cursor.body()?)
}

/// Gives `None` for a malformed body. Bytes after the fields that it knows are left for later versions to define.
type BodyParser = for<'a> fn(&mut Cursor<'a>) -> Option<Event<'a>>;

/// Gives `None` for a record that is no event in this build.
fn body_parser(tag: u16) -> Option<BodyParser> {
    Some(match tag {
        CONTEXT => |body| Some(Event::Context(body.number(4)? as u32)),
        FRAME => |body| {
            let frame = body.number(8)?;
            Some(Event::FrameEnd { frame, size: [body.number(4)? as u32, body.number(4)? as u32] })
        },
        CLIENT_ARRAY => |body| {
            Some(Event::ClientArray {
                array: body.number(4)? as u32,
                offset: body.number(8)?,
                bytes: body.rest(),
            })
        },
        MAPPED_WRITE => |body| {
            Some(Event::MappedWrite {
                buffer: body.number(4)? as u32,
                offset: body.number(8)?,
                bytes: body.rest(),
            })
        },
        TIME => |body| Some(Event::Time(body.number(8)?)),
        SCOPE_BEGIN => |body| Some(Event::ScopeBegin(str::from_utf8(body.rest()).ok()?)),
        SCOPE_END => |_| Some(Event::ScopeEnd),
        UNSEEN_USE => |_| Some(Event::UnseenUse),
        SURFACE => |body| Some(Event::Surface(body.number(4)? as u32)),
        CONTEXT_END => |_| Some(Event::ContextEnd),
        CALL_SITE => |body| Some(Event::CallSite { id: body.number(8)?, weight: body.number(4)? as u32 }),
        DURATION => |body| Some(Event::Duration(body.number(8)?)),
        _ => return None,
    })
}
