//! One row a frame, written as frames end.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{error, fmt, io};

use super::csv_writer::CsvWriter;
use crate::files::{self, FileKind};
use crate::intercept::Profiler;
use crate::lock;
use crate::pipeline::Exchange;
use crate::stats::{FrameSink, FrameStats};

/// What kind of failure a [`CsvError`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CsvErrorKind {
    /// The file could not be started, or it would have replaced a file of another kind.
    Create,
    /// A row could not be written, so the file ends early.
    Write,
}

/// A CSV file could not be created or written. Its [`source`](error::Error::source) is an [`io::Error`].
#[derive(Clone, Debug)]
pub struct CsvError {
    kind: CsvErrorKind,
    path: PathBuf,
    cause: Arc<io::Error>,
}

impl CsvError {
    /// What went wrong.
    pub fn kind(&self) -> CsvErrorKind {
        self.kind
    }

    /// The file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl fmt::Display for CsvError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "cannot write {}: {}", self.path.display(), self.cause)
    }
}

impl error::Error for CsvError {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(&*self.cause)
    }
}

struct Output {
    path: PathBuf,
    /// `None` once finished or failed.
    writer: Option<CsvWriter>,
    rows: u64,
    error: Option<CsvError>,
    /// A forked child has a copy of this, and must leave the file alone.
    process: u32,
}

impl Output {
    fn take_writer(&mut self) -> Option<CsvWriter> {
        self.writer.take().filter(|_| self.process == std::process::id())
    }

    fn fail(&mut self, cause: io::Error) -> &CsvError {
        self.error.insert(CsvError {
            kind: CsvErrorKind::Write,
            path: self.path.clone(),
            cause: cause.into(),
        })
    }

    fn finish(&mut self) {
        if let Some(Err(cause)) = self.take_writer().map(|writer| writer.finish(true)) {
            self.fail(cause);
        }
    }
}

/// The history lets go of it after the last frame.
struct Sink(Arc<Mutex<Output>>);

impl FrameSink for Sink {
    fn accept(&mut self, frame: &FrameStats) -> bool {
        let mut output = lock(&self.0);
        let Some(mut writer) = output.take_writer() else { return false };
        if let Err(cause) = writer.push(frame).and_then(|()| writer.flush()) {
            crate::warn(format!("{}; it ends before frame {}", output.fail(cause), frame.frame));
            return false;
        }
        output.rows += 1;
        output.writer = Some(writer);
        true
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        lock(&self.0).finish();
    }
}

/// A CSV file that is being written. Dropping this leaves it running until the [`Profiler`] is dropped.
pub struct CsvFile {
    output: Arc<Mutex<Output>>,
    exchange: Arc<Exchange>,
}

impl Profiler {
    /// Writes a row for each frame so far (up to the last 8,192), then for each new one as it ends.
    ///
    /// A row waits up to half a second for its GPU time. If a write fails, as on a full disk, the file keeps its
    /// whole rows, the error goes to standard error and to [`CsvFile::error`], and the program carries on.
    ///
    /// The file is marked as whole by [`CsvFile::finish`], or when the last clone of this profiler is dropped.
    /// `glowscope check` refuses one that is not.
    ///
    /// ```no_run
    /// # let profiler = glowscope::Profiler::new();
    /// let csv = profiler.write_csv("frames.csv")?;
    /// // Draw some frames, then:
    /// csv.finish()?;
    /// # Ok::<(), glowscope::CsvError>(())
    /// ```
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<CsvFile, CsvError> {
        let path = path.as_ref().to_owned();
        let writer =
            files::create(&path, FileKind::Csv).and_then(|file| CsvWriter::to_file(file, &path)).map_err(
                |cause| CsvError { kind: CsvErrorKind::Create, path: path.clone(), cause: cause.into() },
            )?;
        let output = Output { path, writer: Some(writer), rows: 0, error: None, process: std::process::id() };
        let output = Arc::new(Mutex::new(output));
        self.history().add_sink(Box::new(Sink(output.clone())));
        Ok(CsvFile { output, exchange: self.exchange() })
    }
}

impl CsvFile {
    /// How many frames are in the file.
    pub fn rows(&self) -> u64 {
        lock(&self.output).rows
    }

    /// Why writing has stopped, if it has.
    pub fn error(&self) -> Option<CsvError> {
        lock(&self.output).error.clone()
    }

    /// Writes the frames that have ended, closes the file, and gives the number of rows.
    pub fn finish(self) -> Result<u64, CsvError> {
        lock(&self.exchange.history).publish_before(u64::MAX);
        lock(&self.output).finish();
        self.error().map_or(Ok(self.rows()), Err)
    }
}
