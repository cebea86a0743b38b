//! Finds the calls whose text has some words.

use std::path::PathBuf;

use super::worker::Worker;
use crate::replay::Line;
use crate::trace::{Event, Reader};

/// Gives the positions of the calls that have every word, in any letter case.
pub fn start(path: PathBuf) -> Worker<String, Vec<u64>> {
    Worker::start(move |(): &mut (), text: String, job| {
        let (text, mut line, mut found) = (text.to_ascii_lowercase(), Line::new(false), Vec::new());
        let words: Vec<_> = text.split_whitespace().collect();
        let (mut reader, mut position, mut number) = (Reader::open(&path)?, 0, 0);
        while !words.is_empty()
            && let Some(event) = reader.next_event()?
        {
            let Event::Call(call) = event else { continue };
            job.reach(position)?;
            line.bytes.clear();
            line.call(&call, 0, number, 0);
            line.bytes.make_ascii_lowercase();
            if str::from_utf8(&line.bytes).is_ok_and(|row| words.iter().all(|word| row.contains(word))) {
                found.push(position);
            }
            (position, number) = (position + 1, number + u64::from(!call.synthetic));
        }
        Ok(found)
    })
}
