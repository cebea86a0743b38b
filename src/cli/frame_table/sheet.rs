//! Reads the CSV as it was written, or as a spreadsheet or an editor has saved it again.

use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ByteRecord, ReaderBuilder};

use super::numbers::Numbers;
use crate::budget::{FrameTable, column_name};
use crate::export::{LAST_COLUMN, TEXT_COLUMNS, is_number_column};
use crate::stats::printable;

/// The header must be this near the start.
const HEAD_BYTES: u64 = 64 << 10;

fn reader<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1 << 16)
        .from_reader(text)
}

fn names(record: &ByteRecord) -> Vec<String> {
    record.iter().map(|cell| column_name(&String::from_utf8_lossy(cell))).collect()
}

/// The separator under which a row names the most of glowscope's columns, and where that row starts.
fn find_header(head: &[u8]) -> Option<(u8, csv::Position)> {
    let rows = b",;\t|".iter().flat_map(|&delimiter| {
        reader(head, delimiter)
            .into_byte_records()
            .map_while(Result::ok)
            .take(200)
            .map(move |record| (delimiter, record))
    });
    let known = |record: &ByteRecord| names(record).iter().filter(|name| is_number_column(name)).count();
    let (delimiter, header) = rows.min_by_key(|(_, record)| std::cmp::Reverse(known(record)))?;
    (known(&header) > 0).then_some((delimiter, header.position()?.clone()))
}

pub fn read(mut text: impl Read, wants: impl Fn(&str) -> bool) -> Result<FrameTable> {
    let mut head = Vec::new();
    (&mut text).take(HEAD_BYTES).read_to_end(&mut head)?;
    ensure!(!head.trim_ascii().is_empty(), "the file is empty, so it has no frames");
    let (delimiter, start) = find_header(&head).context(if head.starts_with(b"PK") {
        "it is a spreadsheet or a zip file; save it as CSV"
    } else if head.contains(&0) {
        "it is neither a trace nor text in UTF-8; save it as CSV in UTF-8"
    } else {
        "it is not a trace, and no row names columns such as frame and draws"
    })?;
    let (mut rows, mut record) =
        (reader(head[start.byte() as usize..].chain(text), delimiter), ByteRecord::new());
    rows.read_byte_record(&mut record)?;
    let header = names(&record);
    let is_numeric = |name: &&String| !name.is_empty() && !TEXT_COLUMNS.contains(&name.as_str());
    let mut table = FrameTable::default();
    table.offered = header.iter().filter(is_numeric).cloned().collect();
    let wanted: Vec<usize> =
        (0..header.len()).filter(|&at| is_numeric(&&header[at]) && wants(&header[at])).collect();
    for &at in &wanted {
        ensure!(
            !header[..at].contains(&header[at]),
            "two columns are named {}; delete or rename one",
            header[at]
        );
        table.columns.push((header[at].clone(), Vec::new()));
    }
    let frame_at = header.iter().position(|name| name == "frame");
    let [calls_at, draws_at, last_at] =
        ["calls", "draws", LAST_COLUMN].map(|wanted| header.iter().position(|name| name == wanted));
    let mut last_frames = Vec::new();
    // Editors drop the separators after the last cell that has anything in it.
    let needed = header.iter().rposition(|name| is_number_column(name)).map_or(0, |at| at + 1);
    let is_whole: Vec<bool> =
        header.iter().map(|name| is_number_column(name) && !name.ends_with("_ms")).collect();
    let mut numbers = Numbers::default();
    while rows.read_byte_record(&mut record)? {
        let line = start.line() + record.position().map_or(1, csv::Position::line) - 1;
        let Some(last) = record.iter().rposition(|cell| !cell.trim_ascii().is_empty()) else { continue };
        let first = record[0].trim_ascii();
        if first.starts_with(b"# ")
            || first.starts_with(b"#") && last == 0
            || first.first().is_some_and(u8::is_ascii_alphabetic) && names(&record) == header
        {
            continue;
        }
        let cell = |at: usize| record.get(at).unwrap_or_default();
        let quoted = |at: usize| {
            format!(
                "line {line} has \"{}\" for {}",
                printable(&String::from_utf8_lossy(cell(at))),
                header[at]
            )
        };
        table.frames.push(match frame_at {
            None => table.frames.len() as u64,
            Some(at) => match Numbers::whole(cell(at)) {
                Some(frame) if !frame.is_nan() => frame as u64,
                _ => {
                    bail!("{}, which is not a frame's number; delete any rows of totals or notes", quoted(at))
                }
            },
        });
        ensure!(
            record.len() >= needed,
            "line {line} has {} cells, but the header has {}; it may be cut off",
            record.len(),
            header.len()
        );
        ensure!(
            last < header.len(),
            "line {line} has more cells than the header; a comma in a number needs quotes"
        );
        let frame = table.frames.last().copied();
        let is_zero = |at: usize| Numbers::whole(cell(at)) == Some(0.0);
        if !(calls_at.is_some_and(is_zero) && draws_at.is_none_or(is_zero)) {
            table.last_with_calls = table.last_with_calls.max(frame);
        }
        if last_at.is_some_and(|at| Numbers::whole(cell(at)) == Some(1.0)) {
            last_frames.extend(frame);
        }
        for (column, &at) in wanted.iter().enumerate() {
            let place = (column, table.frames.len() - 1);
            let value = if is_whole[at] {
                Numbers::whole(cell(at))
            } else {
                numbers.any(cell(at), place, || quoted(at))
            };
            table.columns[column].1.push(value.with_context(|| {
                format!("{}, which is not {}", quoted(at), if is_whole[at] { "a count" } else { "a number" })
            })?);
        }
        if numbers.is_undecided() {
            // Any time in the row may show which mark the file's decimals have.
            (0..header.len())
                .filter(|&at| header[at].ends_with("_ms"))
                .for_each(|at| numbers.learn_from(cell(at)));
        }
    }
    numbers.settle(&mut table)?;
    if last_at.is_some() && !table.frames.is_empty() {
        // Without frame numbers, rows that have been sorted cannot be put back in order.
        let outcome = match frame_at {
            Some(_) => check_whole(table.frames.clone(), last_frames),
            None if last_frames.is_empty() => {
                Err(anyhow!("it is cut off, as no row is marked as the run's last"))
            }
            None => Ok(()),
        };
        outcome.map_err(|error| {
            anyhow!("{error}. To use just these rows, delete the column named {LAST_COLUMN}")
        })?;
    }
    Ok(table)
}

/// Each frame must be followed by the next, or be marked as a last one. Several runs may have been put in one file.
fn check_whole(mut frames: Vec<u64>, mut last_frames: Vec<u64>) -> Result<()> {
    frames.sort_unstable();
    last_frames.sort_unstable();
    let mut groups = frames.chunk_by(|a, b| a == b).peekable();
    while let Some(rows) = groups.next() {
        let frame = rows[0];
        let marked = last_frames.partition_point(|&last| last <= frame)
            - last_frames.partition_point(|&last| last < frame);
        match groups.peek() {
            _ if marked == rows.len() => {}
            Some(next) if next[0] - frame > 1 => bail!("it skips from frame {frame} to frame {}", next[0]),
            Some(next) if marked + next.len() >= rows.len() => {}
            _ => bail!("it is cut off after frame {frame}, or is still being written"),
        }
    }
    Ok(())
}
