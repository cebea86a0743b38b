//! Reads a run's numbers from a trace or from a CSV file.

mod numbers;
mod sheet;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::stale;
use crate::budget::FrameTable;
use crate::replay::Outline;
use crate::trace::format::MAGIC;

/// Takes UTF-8 or, after a byte order mark, UTF-16.
pub fn decoded(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Refuses a file that is not all of the latest run.
pub fn read(path: &Path, wants: impl Fn(&str) -> bool) -> Result<FrameTable> {
    stale::refuse(path)?;
    let (mut start, cannot_read) = (Vec::new(), || format!("cannot read {}", path.display()));
    let mut file = File::open(path).with_context(cannot_read)?;
    (&mut file).take(MAGIC.len() as u64).read_to_end(&mut start).with_context(cannot_read)?;
    if start != MAGIC {
        return sheet::read(decoded(start.chain(file)), wants).with_context(|| path.display().to_string());
    }
    let mut table = FrameTable::of_stats(wants);
    let (outline, damage) = Outline::read_part(path, |frame| table.push(frame))?;
    damage.map_or(Ok(()), Err)?;
    require_end(&outline, path)?;
    Ok(table)
}

pub fn require_end(outline: &Outline, path: &Path) -> Result<()> {
    ensure!(
        outline.has_end,
        "{} was cut off while it was written, so it cannot vouch for the whole run; `dump` and `report` still read it",
        path.display()
    );
    Ok(())
}
