//! What `glowscope run` and the library inside a program tell each other.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::stats::{DeviceInfo, FrameDetail, FrameStats, Optimize};
use serde::{Deserialize, Serialize};

/// The environment variable that holds the [`Settings`], as JSON.
pub const SETTINGS_VARIABLE: &str = "GLOWSCOPE_RUN";

#[derive(Default, Serialize, Deserialize)]
pub struct Settings {
    pub optimize: Optimize,
    pub csv: Option<NamedFile>,
    pub trace: Option<(NamedFile, crate::trace::RecordOptions)>,
    /// Each process sends [`Message`]s here, and reads [`Order`]s back, a line of JSON each.
    pub socket: OsString,
    /// A panel is watching, which may change the settings.
    pub live: bool,
    pub call_sites: bool,
}

/// A file that the user named, which goes to the first process that uses GL.
#[derive(Serialize, Deserialize)]
pub struct NamedFile {
    /// Absolute, as programs change their directory.
    pub path: OsString,
    /// How it was when the run began. A process that finds it otherwise knows that another has had it.
    pub stamp: Stamp,
}

/// `None` for a file that is missing or empty.
pub type Stamp = Option<(u64, i64, i64)>;

pub fn stamp(path: &Path) -> Stamp {
    path.metadata()
        .ok()
        .filter(|file| file.len() > 0)
        .map(|file| (file.len(), file.mtime(), file.mtime_nsec()))
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    /// The process has made a context current.
    Started {
        name: String,
        id: u32,
        files: Vec<String>,
    },
    Device(DeviceInfo),
    Frame(Box<FrameStats>),
    Detail(FrameDetail),
    Findings(std::sync::Arc<crate::Report>),
    /// Sent at exit, for the calls since the last frame.
    Unframed {
        calls: u64,
        draws: u64,
    },
}

/// What the panel asks of a process.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Order {
    Optimize(Optimize),
    /// This many frames.
    Analyze(u32),
}
