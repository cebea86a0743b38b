//! The state at a call, and what has changed since the draw before.

use std::path::PathBuf;
use std::sync::Arc;

use super::worker::Worker;
use crate::analysis::TraceAnalysis;
use crate::replay::Outline;
use crate::trace::Reader;

pub struct Item {
    pub name: String,
    /// The position of the call that set it.
    pub set_at: u64,
    pub is_changed: bool,
    /// The call whose value the draw before had.
    pub was_set_at: Option<u64>,
}

/// Takes the positions of the draw before, if there is one, and of the call.
pub fn start(path: PathBuf, outline: Arc<Outline>) -> Worker<(Option<u64>, u64), Vec<Item>> {
    Worker::start(
        move |kept: &mut Option<(Reader, TraceAnalysis)>, (draw_before, call): (Option<u64>, u64), job| {
            let first = draw_before.unwrap_or(0);
            let (reader, fed) = match kept.take().filter(|(_, fed)| fed.position <= first) {
                Some(so_far) => kept.insert(so_far),
                None => kept.insert((
                    Reader::open(&path)?,
                    TraceAnalysis::new(outline.contexts.values(), outline.first_frame()),
                )),
            };
            let mut state_at = |position| {
                while fed.position < position
                    && let Some(event) = reader.next_event()?
                {
                    fed.take(&event);
                    job.reach(fed.position)?;
                }
                anyhow::Ok(fed.analysis.tracker().drawing_state())
            };
            let (before, now) = (state_at(first)?, state_at(call)?);
            let items = now.into_iter().map(|(setting, entry)| {
                let was = before
                    .binary_search_by_key(&setting.order(), |(setting, _)| setting.order())
                    .ok()
                    .map(|at| before[at].1);
                Item {
                    name: setting.name(entry.value.first(), entry.function, fed.analysis.catalog()),
                    set_at: entry.call,
                    is_changed: was.is_none_or(|was| was.value != entry.value),
                    was_set_at: was.map(|was| was.call),
                }
            });
            Ok(items.collect())
        },
    )
}
