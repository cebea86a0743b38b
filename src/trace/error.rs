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

/// A trace cannot be read or written. Its message names the file and the cause.
#[derive(Clone, Debug)]
pub struct TraceError {
    path: PathBuf,
    cause: Cause,
}

impl TraceError {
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

impl std::error::Error for TraceError {}
