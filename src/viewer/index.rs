//! Finds any call or frame of a trace at once. A call's position counts the recorder's made-up calls too.

use std::path::Path;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::picture::Shortcuts;
use crate::budget::FrameTable;
use crate::gl::{Category, Command, Effect, ListOp};
use crate::replay::{Line, Outline, progress_through};
use crate::stats::FrameSample;
use crate::trace::{Bookmark, Call, Event, Reader};

const PAGE_CALLS: u64 = 256;
const MAX_PAGES: usize = 512;
const MAX_ROW_BYTES: usize = 4096;

pub struct Frame {
    pub number: u64,
    /// The position after its last call.
    pub end: u64,
    pub size: [u32; 2],
}

#[derive(Clone, Default)]
pub struct Row {
    pub text: String,
    pub is_draw: bool,
    pub redundant: bool,
    pub synthetic: bool,
}

pub struct Index {
    /// It has been through the whole trace, and so knows every function.
    reader: Reader,
    /// Where each page starts, and its first call's number.
    pages: Vec<(Bookmark, u64)>,
    rows: FxHashMap<u64, Vec<Row>>,
    /// A bit for each position, set for a draw.
    draws: Vec<u64>,
    pub calls: u64,
    pub program_calls: u64,
    pub frames: Vec<Frame>,
    pub stats: FrameTable,
    pub recorded: Vec<FrameSample>,
}

fn is_draw(call: &Call) -> bool {
    let draws = |command: Command| {
        command.category() == Category::Draw
            || matches!(command.effect(), Effect::List(ListOp::CallList | ListOp::CallLists))
    };
    call.command.is_some_and(draws)
}

impl Index {
    pub fn read(path: &Path) -> Result<(Self, Outline, Shortcuts)> {
        let mut stats =
            FrameTable::of_stats(|name| matches!(name, "frame_ms" | "cpu_ms" | "draws" | "calls"));
        let mut recorded = Vec::new();
        let outline = Outline::read_with_frames(path, |frame| {
            stats.push(frame);
            recorded.push(frame.into());
        })?;
        let (mut reader, progress) = (Reader::open(path)?, progress_through(path));
        let (mut pages, mut draws, mut frames, mut shortcuts) =
            (vec![(reader.bookmark(), 0)], Vec::new(), Vec::new(), Shortcuts::default());
        let (mut calls, mut number) = (0_u64, 0);
        while let Some(event) = reader.next_event()? {
            shortcuts.follow(&event, calls);
            match event {
                Event::Call(call) => {
                    draws.resize(calls as usize / 64 + 1, 0);
                    draws[calls as usize / 64] |= u64::from(is_draw(&call)) << (calls % 64);
                    (calls, number) = (calls + 1, number + u64::from(!call.synthetic));
                    if calls % PAGE_CALLS == 0 {
                        pages.push((reader.bookmark(), number));
                        progress.set_position(reader.position());
                    }
                }
                Event::FrameEnd { frame, size } => frames.push(Frame { number: frame, end: calls, size }),
                _ => {}
            }
        }
        progress.finish_and_clear();
        ensure!(calls > 0, "{} has no calls", path.display());
        outline.warn_if_cut_off(path);
        Ok((
            Self {
                reader,
                pages,
                rows: FxHashMap::default(),
                draws,
                calls,
                program_calls: number,
                frames,
                stats,
                recorded,
            },
            outline,
            shortcuts,
        ))
    }

    fn read_page(&mut self, page: u64) -> Result<Vec<Row>> {
        let ((start, mut number), mut rows, mut line) =
            (self.pages[page as usize], Vec::new(), Line::new(false));
        self.reader.go_to(start)?;
        while rows.len() < PAGE_CALLS as usize
            && let Some(event) = self.reader.next_event()?
        {
            let Event::Call(call) = event else { continue };
            line.bytes.clear();
            line.call(&call, 0, number, 0);
            number += u64::from(!call.synthetic);
            let text = String::from_utf8_lossy(&line.bytes[..(line.bytes.len() - 1).min(MAX_ROW_BYTES)])
                .into_owned();
            rows.push(Row {
                text,
                is_draw: is_draw(&call),
                redundant: call.redundant,
                synthetic: call.synthetic,
            });
        }
        Ok(rows)
    }

    pub fn row(&mut self, position: u64) -> Row {
        let page = position.min(self.calls - 1) / PAGE_CALLS;
        if !self.rows.contains_key(&page) {
            if self.rows.len() >= MAX_PAGES {
                self.rows.clear();
            }
            let rows = self.read_page(page).unwrap_or_default();
            self.rows.insert(page, rows);
        }
        let row = self.rows[&page].get((position % PAGE_CALLS) as usize).cloned();
        row.unwrap_or_else(|| Row {
            text: "(the file has changed since it was opened)".into(),
            ..Row::default()
        })
    }

    fn is_draw_at(&self, position: &u64) -> bool {
        self.draws[*position as usize / 64] & 1 << (position % 64) != 0
    }

    pub fn draw_before(&self, position: u64) -> Option<u64> {
        (0..position).rfind(|position| self.is_draw_at(position))
    }

    pub fn draw_after(&self, position: u64) -> Option<u64> {
        (position + 1..self.calls).find(|position| self.is_draw_at(position))
    }

    /// The place in `frames` of the frame that a call is in. It is past the end for calls after the last frame.
    pub fn frame_at(&self, position: u64) -> usize {
        self.frames.partition_point(|frame| frame.end <= position)
    }

    /// A frame's last draw, or else its last call.
    pub fn end_of(&self, frame: usize) -> u64 {
        let end = self.frames.get(frame).map_or(self.calls, |frame| frame.end);
        let start =
            frame.checked_sub(1).and_then(|before| self.frames.get(before)).map_or(0, |before| before.end);
        (start..end).rfind(|position| self.is_draw_at(position)).unwrap_or(end.saturating_sub(1))
    }

    pub fn stat(&self, frame: usize, column: &str) -> Option<f64> {
        let row = self.stats.frames.binary_search(&self.frames.get(frame)?.number).ok()?;
        self.stats.column(column).ok()?.get(row).copied()
    }

    /// Frame 0 has the set-up, so it is the worst only if it is alone.
    pub fn worst_frame(&self) -> usize {
        let time = |&frame: &usize| {
            self.stat(frame, "frame_ms").filter(|_| self.frames[frame].number > 0).unwrap_or(0.0)
        };
        (0..self.frames.len()).max_by(|a, b| time(a).total_cmp(&time(b))).unwrap_or(0)
    }
}
