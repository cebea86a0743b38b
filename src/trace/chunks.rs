//! The checksummed, compressed pieces that a trace is made of.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::error::{Cause, TraceError};
use super::format::*;

/// zstd's fastest ordinary level. Its window still reaches back several frames, which is where the gain is.
const LEVEL: i32 = 1;

pub struct ChunkWriter {
    file: File,
    compressor: zstd::bulk::Compressor<'static>,
    stored: Vec<u8>,
}

impl ChunkWriter {
    pub fn new(mut file: File) -> io::Result<Self> {
        crate::files::without_signals(|| file.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat()))?;
        Ok(Self { file, compressor: zstd::bulk::Compressor::new(LEVEL)?, stored: Vec::new() })
    }

    pub fn write(&mut self, kind: u32, raw: &[u8]) -> io::Result<()> {
        if raw.is_empty() {
            return Ok(());
        }
        self.stored.clear();
        self.stored.reserve(zstd::zstd_safe::compress_bound(raw.len()));
        self.compressor.compress_to_buffer(raw, &mut self.stored)?;
        let head = [kind, self.stored.len() as u32, raw.len() as u32, crc32fast::hash(&self.stored)]
            .map(u32::to_le_bytes);
        self.file.write_all(
            &[head.as_flattened(), &crc32fast::hash(head.as_flattened()).to_le_bytes()].concat(),
        )?;
        self.file.write_all(&self.stored)
    }
}

pub struct ChunkReader {
    path: PathBuf,
    file: File,
    /// Where the last chunk that was read starts, and where the next does.
    pub start: u64,
    pub position: u64,
    decompressor: zstd::bulk::Decompressor<'static>,
    stored: Vec<u8>,
}

impl ChunkReader {
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        let opened = File::open(path).and_then(|file| Ok((file, zstd::bulk::Decompressor::new()?)));
        let (file, decompressor) =
            opened.map_err(|error| TraceError::new(path, Cause::Read(error.into())))?;
        let mut reader =
            Self { path: path.into(), file, start: 0, position: 0, decompressor, stored: Vec::new() };
        reader.fill(MAGIC.len() + 4)?;
        let cause = match reader
            .stored
            .strip_prefix(MAGIC)
            .map(|rest| rest.first_chunk().map(|bytes| u32::from_le_bytes(*bytes)))
        {
            Some(Some(1..=VERSION)) => return Ok(reader),
            Some(Some(version @ 1..)) => Cause::Newer(version),
            Some(_) => Cause::Damaged(0, "the file's header is incomplete"),
            None if reader.stored.is_empty() => Cause::Empty,
            None if reader.stored.starts_with(b"at") => {
                Cause::Foreign("; it looks like apitrace's, whose replay `glowscope run` can record")
            }
            None if reader.stored.starts_with(b"frame,") => Cause::Foreign("; it looks like a CSV file"),
            None => Cause::Foreign(""),
        };
        Err(TraceError::new(path, cause))
    }

    pub fn seek(&mut self, position: u64) -> Result<(), TraceError> {
        self.position = self
            .file
            .seek(SeekFrom::Start(position))
            .map_err(|error| TraceError::new(&self.path, Cause::Read(error.into())))?;
        Ok(())
    }

    pub fn damaged(&self, what: &'static str) -> TraceError {
        TraceError::new(&self.path, Cause::Damaged(self.start, what))
    }

    /// Gives `false` if the file ends first. Memory grows only with what is really there.
    fn fill(&mut self, length: usize) -> Result<bool, TraceError> {
        self.stored.clear();
        let read = (&mut self.file).take(length as u64).read_to_end(&mut self.stored);
        self.position += read.map_err(|error| TraceError::new(&self.path, Cause::Read(error.into())))? as u64;
        Ok(self.stored.len() == length)
    }

    /// Unpacks the next chunk of a kind, checking those in between. Gives `false` after the last whole one.
    pub fn next(&mut self, wanted: u32, raw: &mut Vec<u8>) -> Result<bool, TraceError> {
        raw.clear();
        loop {
            self.start = self.position;
            // A power cut can leave a file longer than what was written to it, with zeros for the rest.
            if !self.fill(CHUNK_HEAD_BYTES)? || self.stored == [0; CHUNK_HEAD_BYTES] {
                return Ok(false);
            }
            let [kind, stored, unpacked, crc, head_crc] =
                std::array::from_fn(|at| u32::from_le_bytes(self.stored.as_chunks().0[at]));
            if crc32fast::hash(&self.stored[..CHUNK_HEAD_BYTES - 4]) != head_crc {
                return Err(self.damaged("its header's checksum is wrong"));
            }
            if unpacked as usize > MAX_CHUNK_BYTES
                || stored as usize > zstd::zstd_safe::compress_bound(MAX_CHUNK_BYTES)
            {
                return Err(self.damaged("it is over the limit of 1 GiB"));
            }
            if !self.fill(stored as usize)? {
                return Ok(false);
            }
            if crc32fast::hash(&self.stored) != crc {
                return Err(self.damaged("its checksum is wrong"));
            }
            if kind == wanted {
                raw.try_reserve_exact(unpacked as usize)
                    .map_err(|_| self.damaged("there is not enough memory to unpack it"))?;
                let length = self.decompressor.decompress_to_buffer(&self.stored, raw);
                return if length.is_ok_and(|length| length == unpacked as usize) {
                    Ok(true)
                } else {
                    Err(self.damaged("it does not unpack"))
                };
            }
        }
    }
}
