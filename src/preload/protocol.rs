//! What `glowscope run` and the library inside a program tell each other.

use std::ffi::OsString;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use super::transport::HubAddress;
use crate::stats::{DeviceInfo, FrameDetail, FrameStats, Optimize};
use crate::trace::RecordOptions;

/// The environment variable that holds the [`Settings`], as JSON.
pub const SETTINGS_VARIABLE: &str = "GLOWSCOPE_RUN";

#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub hub: HubAddress,
    pub optimize: Optimize,
    pub record: Option<RecordOptions>,
    pub call_sites: bool,
    pub frame_end: FrameEnd,
}

/// As they were when the process started. Without them, the library does nothing.
pub fn settings() -> Option<&'static Settings> {
    static SETTINGS: LazyLock<Option<Settings>> =
        LazyLock::new(|| serde_json::from_str(&std::env::var(SETTINGS_VARIABLE).ok()?).ok());
    SETTINGS.as_ref()
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum FrameEnd {
    Swap,
    Flush,
    Finish,
    Clear,
}

/// From a process, as JSON.
#[derive(Serialize, Deserialize)]
pub enum Message {
    /// The process has made a context current.
    Started {
        name: String,
        id: u32,
    },
    Device(DeviceInfo),
    /// Sent as it ends, so that a crash cannot lose it.
    Frame {
        stats: Box<FrameStats>,
        is_final: bool,
    },
    /// A frame that has been sent is final, with this GPU time.
    GpuTime {
        frame: u64,
        milliseconds: Option<f64>,
    },
    Detail(FrameDetail),
    Findings(Arc<crate::analysis::Report>),
    /// The calls so far, of a process that has had no frame.
    Unframed {
        calls: u64,
        draws: u64,
    },
    Warning(String),
}

/// To a process, as JSON. It takes them when it ends a frame.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Order {
    Optimize(Optimize),
    Experiment(Option<crate::stats::Experiment>),
    /// This many frames.
    Analyze(u32),
}

/// What an entry of a tape holds. The tag of records is their context's id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TapeEntry {
    /// Records, of which the last is whole.
    Calls,
    /// Records, of which the last goes on in that context's next entry.
    PartOfCalls,
    /// A [`Note`](crate::trace::Note), as JSON.
    Note,
    /// A [`CallSite`], as JSON.
    CallSite,
}

impl TapeEntry {
    #[cfg(feature = "cli")]
    pub fn from_number(number: u32) -> Option<Self> {
        [Self::Calls, Self::PartOfCalls, Self::Note, Self::CallSite]
            .into_iter()
            .find(|&kind| kind as u32 == number)
    }
}

/// A stack whose source lines `glowscope run` is to look up.
#[derive(Serialize, Deserialize)]
pub struct CallSite {
    pub id: u64,
    /// From the innermost: a file, and a return address as that file numbers it.
    pub frames: Vec<(OsString, u64)>,
}
