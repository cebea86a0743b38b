//! Call traces: their file format, and a reader for your own tools.
//!
//! ```
//! use glowscope::trace::{Event, Reader};
//!
//! let mut reader = Reader::open("traces/demo-tuned.gltrace")?;
//! let mut draws = 0;
//! while let Some(event) = reader.next_event()? {
//!     if let Event::Call(call) = event {
//!         draws += u32::from(call.name().starts_with("glDraw"));
//!     }
//! }
//! assert!(draws > 0);
//! # Ok::<(), glowscope::trace::TraceError>(())
//! ```

mod chunks;
pub(crate) mod encoder;
mod error;
pub(crate) mod file_writer;
pub(crate) mod format;
mod notes;
mod reader;
mod recording;
pub(crate) mod records;
mod session;
pub(crate) mod writer;

pub use error::{TraceError, TraceErrorKind};
pub use notes::{ContextInfo, Gap, Note, Notes, SurfaceFormat, SurfaceInfo};
pub use reader::{Argument, Bookmark, Call, Event, ParameterInfo, Reader, Signature};
pub use recording::Recording;
pub use session::RecordOptions;
pub(crate) use session::Session;

pub use crate::gl::Type;
