//! Why a trace cannot be read or written.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

#[derive(Clone, Debug)]
pub enum Cause {
    Read(Arc<io::Error>),
    Write(Arc<io::Error>),
    Busy,
    Empty,
    Foreign(&'static str),
    Newer(u32),
    /// Where in the file, and what is wrong there.
    Damaged(u64, &'static str),
}

/// What kind of failure a [`TraceError`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TraceErrorKind {
    /// The file could not be opened or read.
    Read,
    /// The file could not be made or written.
    Write,
    /// Another trace is being recorded.
    Busy,
    /// The file has no bytes.
    Empty,
    /// The file is of some other type.
    NotATrace,
    /// The file is in a later format than this glowscope reads.
    NewerFormat,
    /// A checksum is wrong, or a record or note is malformed.
    Damaged,
}

/// A trace cannot be read or written. Its message names the file and the cause. Where the system reported the cause,
/// its [`source`](std::error::Error::source) is that [`io::Error`].
#[derive(Clone, Debug)]
pub struct TraceError {
    path: PathBuf,
    cause: Cause,
}

impl TraceError {
    /// What went wrong.
    pub fn kind(&self) -> TraceErrorKind {
        match self.cause {
            Cause::Read(_) => TraceErrorKind::Read,
            Cause::Write(_) => TraceErrorKind::Write,
            Cause::Busy => TraceErrorKind::Busy,
            Cause::Empty => TraceErrorKind::Empty,
            Cause::Foreign(_) => TraceErrorKind::NotATrace,
            Cause::Newer(_) => TraceErrorKind::NewerFormat,
            Cause::Damaged(..) => TraceErrorKind::Damaged,
        }
    }

    /// The trace's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn busy(path: &Path) -> Self {
        Self::new(path, Cause::Busy)
    }

    pub(super) fn new(path: &Path, cause: Cause) -> Self {
        Self { path: path.into(), cause }
    }
}

impl fmt::Display for TraceError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let path = self.path.display();
        match &self.cause {
            Cause::Read(error) => write!(formatter, "cannot read {path}: {error}"),
            Cause::Write(error) => write!(formatter, "cannot write {path}: {error}"),
            Cause::Busy => write!(formatter, "cannot record {path}: another trace is being recorded"),
            Cause::Empty => write!(formatter, "{path} is empty"),
            Cause::Foreign(hint) => write!(formatter, "{path} is not a glowscope trace{hint}"),
            Cause::Newer(version) => write!(
                formatter,
                "{path} is in trace format {version}, and this glowscope reads up to {}; use a newer one",
                super::format::VERSION
            ),
            Cause::Damaged(at, what) => {
                write!(formatter, "{path} is damaged in the chunk at byte {at}: {what}")
            }
        }
    }
}

impl std::error::Error for TraceError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.cause {
            Cause::Read(error) | Cause::Write(error) => Some(&**error),
            _ => None,
        }
    }
}
