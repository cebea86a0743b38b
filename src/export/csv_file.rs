//! One row a frame, written as frames end.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{error, fmt};

use super::RowWriter;
use crate::pipeline::Exchange;
use crate::stats::{FrameSink, FrameStats};
use crate::{Profiler, lock};

/// A CSV file could not be created or written.
#[derive(Clone, Debug)]
pub struct CsvError {
    path: PathBuf,
    cause: Arc<io::Error>,
}

impl fmt::Display for CsvError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "cannot write {}: {}", self.path.display(), self.cause)
    }
}

impl error::Error for CsvError {}

/// Gives the file whole rows only, so that it is valid whenever the program stops.
struct Rows {
    file: File,
    length: u64,
    row: Vec<u8>,
}

impl Write for Rows {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.row.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let written = self.file.write_all(&self.row);
        match written {
            Ok(()) => self.length += self.row.len() as u64,
            // A device or pipe cannot be cut, and the write's error is the one to report.
            Err(_) => _ = self.file.set_len(self.length),
        }
        self.row.clear();
        written
    }
}

struct Output {
    path: PathBuf,
    /// `None` once finished or failed.
    writer: Option<RowWriter<Rows>>,
    rows: u64,
    error: Option<CsvError>,
}

impl Output {
    fn write_row(&mut self, row: impl FnOnce(&mut RowWriter<Rows>) -> io::Result<()>) -> bool {
        let Some(writer) = &mut self.writer else { return false };
        if let Err(cause) = row(writer).and_then(|()| writer.flush()) {
            self.writer = None;
            self.error = Some(CsvError { path: self.path.clone(), cause: cause.into() });
        }
        self.writer.is_some()
    }
}

impl FrameSink for Arc<Mutex<Output>> {
    fn accept(&mut self, frame: &FrameStats) -> bool {
        let mut output = lock(self);
        let written = output.write_row(|writer| writer.frame(frame));
        output.rows += u64::from(written);
        if let Some(error) = &output.error {
            crate::warn(format!("{error}; it ends before frame {}", frame.frame));
        }
        written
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
    /// ```no_run
    /// # let profiler = glowscope::Profiler::new();
    /// let csv = profiler.write_csv("frames.csv")?;
    /// // Draw some frames, then:
    /// csv.finish()?;
    /// # Ok::<(), glowscope::CsvError>(())
    /// ```
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<CsvFile, CsvError> {
        let path = path.as_ref().to_owned();
        let file = crate::files::create(&path, crate::files::FileKind::Csv)
            .map_err(|cause| CsvError { path: path.clone(), cause: cause.into() })?;
        let writer = RowWriter::new(Rows { file, length: 0, row: Vec::new() });
        let mut output = Output { path, writer: Some(writer), rows: 0, error: None };
        output.write_row(RowWriter::header);
        output.error.take().map_or(Ok(()), Err)?;
        let output = Arc::new(Mutex::new(output));
        self.history().add_sink(Box::new(output.clone()));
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
        lock(&self.output).writer = None;
        self.error().map_or(Ok(self.rows()), Err)
    }
}
