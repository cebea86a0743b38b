//! Reads a run's numbers from a trace or from a CSV file.

mod numbers;
mod sheet;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use crate::budget::FrameTable;
use crate::replay::Outline;
use crate::trace::format::MAGIC;

/// Takes UTF-8 or, after a byte order mark, UTF-16.
pub fn decoded(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub fn read(path: &Path, wants: impl Fn(&str) -> bool) -> Result<FrameTable> {
    let (mut start, cannot_read) = (Vec::new(), || format!("cannot read {}", path.display()));
    let mut file = File::open(path).with_context(cannot_read)?;
    (&mut file).take(MAGIC.len() as u64).read_to_end(&mut start).with_context(cannot_read)?;
    if start != MAGIC {
        return sheet::read(decoded(start.chain(file)), wants).with_context(|| path.display().to_string());
    }
    let mut table = FrameTable::of_stats(wants);
    let (outline, damage) = Outline::read_part(path, |frame| table.push(frame))?;
    damage.map_or(Ok(()), Err)?;
    outline.warn_if_cut_off(path);
    Ok(table)
}
