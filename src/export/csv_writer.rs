//! Writes whole rows, and marks the last one of a whole run.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use super::RowWriter;
use crate::files;
use crate::stats::FrameStats;

/// The column that is 1 in the last row of a file that has all of its run's frames, and otherwise 0.
pub const LAST_COLUMN: &str = "last";

pub struct CsvWriter {
    output: Box<dyn Write + Send>,
    /// The same file, if what has been written can be changed. Otherwise each row waits for the next.
    rewritable: Option<File>,
    written: u64,
    unwritten: Vec<u8>,
    /// Where the latest row starts in `unwritten`.
    last_row: usize,
    rows: u64,
}

impl CsvWriter {
    /// Writes the header. `file` has been opened by `path`.
    pub fn to_file(file: File, path: &Path) -> io::Result<Self> {
        let rewritable = if files::is_stream(path) { None } else { Some(file.try_clone()?) };
        Self::start(Box::new(file), rewritable)
    }

    #[cfg(feature = "cli")]
    pub fn to_standard_output() -> io::Result<Self> {
        Self::start(Box::new(io::stdout()), None)
    }

    fn start(output: Box<dyn Write + Send>, rewritable: Option<File>) -> io::Result<Self> {
        let mut writer = Self { output, rewritable, written: 0, unwritten: Vec::new(), last_row: 0, rows: 0 };
        writer.add_row(|rows| rows.header(), LAST_COLUMN)?;
        writer.write(writer.unwritten.len())?;
        Ok(writer)
    }

    fn add_row(
        &mut self,
        fields: impl FnOnce(&mut RowWriter<&mut Vec<u8>>) -> io::Result<()>,
        last: &str,
    ) -> io::Result<()> {
        self.last_row = self.unwritten.len();
        let mut rows = RowWriter::new(&mut self.unwritten);
        fields(&mut rows)?;
        rows.flush()?;
        drop(rows);
        self.unwritten.pop();
        writeln!(self.unwritten, ",{last}")
    }

    /// The row goes out with the next [`Self::flush`], or when many have gathered.
    pub fn push(&mut self, frame: &FrameStats) -> io::Result<()> {
        const MAX_UNWRITTEN_BYTES: usize = 16 << 10;
        self.add_row(|rows| rows.frame(frame), "0")?;
        self.rows += 1;
        if self.unwritten.len() > MAX_UNWRITTEN_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.write(if self.rewritable.is_some() { self.unwritten.len() } else { self.last_row })
    }

    fn write(&mut self, length: usize) -> io::Result<()> {
        if length == 0 {
            return Ok(());
        }
        let bytes = &self.unwritten[..length];
        let outcome =
            files::without_signals(|| self.output.write_all(bytes).and_then(|()| self.output.flush()));
        if let (Err(_), Some(file)) = (&outcome, &self.rewritable) {
            // Half a row could pass for a whole one. The write's error is the one to report.
            _ = file.set_len(self.written);
        }
        outcome?;
        self.written += length as u64;
        self.unwritten.drain(..length);
        self.last_row = 0;
        Ok(())
    }

    /// `is_whole` says that no frame of the run is missing.
    pub fn finish(mut self, is_whole: bool) -> io::Result<()> {
        if is_whole && self.rows > 0 {
            if let [.., mark, _] = &mut self.unwritten[..] {
                *mark = b'1';
            } else if let Some(file) = &mut self.rewritable {
                file.seek(SeekFrom::Start(self.written - 2))?;
                file.write_all(b"1")?;
            }
        }
        self.write(self.unwritten.len())
    }
}
