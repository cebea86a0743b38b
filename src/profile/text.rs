//! A profile's words and tables, which the terminal and the page share.

use std::fmt;

use super::costs::Method;
use super::results::{Profile, Row};
use super::timing::Cost;
use crate::stats::{Bytes, Grouped, Milliseconds, Table, printable};

const TOO_SMALL: &str = "too small to measure";
/// How many rows of each list the terminal shows.
const SHOWN_ROWS: usize = 6;
const MAX_TITLE_CHARACTERS: usize = 60;

impl fmt::Display for Cost {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.too_small {
            return formatter.write_str(TOO_SMALL);
        }
        let decimals = Milliseconds(self.ms).decimals();
        write!(formatter, "{:.decimals$} ± {:.decimals$}", self.ms, self.spread_ms)
    }
}

fn shortened(title: &str) -> String {
    match title.char_indices().nth(MAX_TITLE_CHARACTERS) {
        Some((end, _)) => format!("{}…", &title[..end]),
        None => title.into(),
    }
}

impl Row {
    /// Its source line, or else what there is to know it by.
    pub fn remark(&self) -> String {
        match &self.site {
            Some(site) => site.to_string(),
            None if !self.label.is_empty() && !self.title.contains(&self.label) => {
                format!("in {}", self.label)
            }
            None if self.label.is_empty() && !self.uniforms.is_empty() => {
                format!("has {}", self.uniforms.join(", "))
            }
            None => String::new(),
        }
    }
}

impl Profile {
    fn share(&self, ms: f64) -> String {
        format!("{:.0}%", 100.0 * ms / self.frame_ms.max(1e-9))
    }

    /// Which frame this is, and what it draws.
    pub fn about(&self) -> [String; 2] {
        let like_it = match self.frames_like_it {
            0 | 1 => String::new(),
            count => format!(" (typical of {count})"),
        };
        let replay = Cost { ms: self.frame_ms, spread_ms: self.spread_ms, too_small: false };
        let [width, height] = self.size;
        let mut work = format!(
            "It has {} draws and {} primitives",
            Grouped(self.draws.len() as u64),
            Grouped(self.primitives)
        );
        if let Some((pixels, overdraw)) = self.pixels.zip(self.overdraw) {
            work += &format!(
                ", and shades {} pixels: an overdraw of {overdraw:.1} at {width}x{height}",
                Grouped(pixels)
            );
        }
        let frame = format!(
            "Frame {}{like_it} of {} replays in {replay} ms on {}, and took {} while recorded.",
            self.frame,
            self.trace,
            printable(&self.device.renderer),
            Milliseconds(self.recorded_frame_ms),
        );
        [frame, work + "."]
    }

    pub fn method_sentence(&self) -> &'static str {
        match self.method {
            Method::Timers => {
                "Each draw was timed with a timer query, and has its calls' time on the CPU added."
            }
            Method::Waits => {
                "Each draw was timed by itself, with the calls before it. Together they match the frame."
            }
            Method::LeaveOut => {
                "Times are what the frame gains with that work left out, as draws timed alone did not add up to it."
            }
        }
    }

    /// Each list's heading and its first `most` rows.
    pub fn tables(&self, most: usize) -> Vec<Table> {
        let lists = [
            ("Passes", &self.passes),
            ("Groups", &self.groups),
            ("Programs", &self.programs),
            ("Draws", &self.draws),
            ("Other work", &self.other_work),
        ];
        let mut tables = Vec::new();
        for (heading, all) in lists {
            // Clears and uploads are rarely worth a line.
            let is_shown =
                |row: &&Row| row.draws > 0 || !row.cost.too_small && row.cost.ms >= 0.02 * self.frame_ms;
            let rows: Vec<_> = all.iter().filter(is_shown).take(most).collect();
            if !rows.is_empty() {
                tables.push(self.table(heading, &rows, all.len()));
            }
        }
        tables
    }

    fn table(&self, heading: &str, rows: &[&Row], count: usize) -> Table {
        let heading = if count > rows.len() {
            format!("{heading} ({} of {count})", rows.len())
        } else {
            heading.into()
        };
        let count = |count: Option<u64>| count.map_or("-".into(), |count| Grouped(count).to_string());
        let has_draws = rows.iter().any(|row| row.draws > 0);
        type Cell<'a> = &'a dyn Fn(&Row) -> String;
        let columns: [(&str, bool, Cell); 8] = [
            (&heading, true, &|row| shortened(&row.title)),
            ("ms", true, &|row| row.cost.to_string()),
            ("share", true, &|row| if row.cost.too_small { String::new() } else { self.share(row.cost.ms) }),
            ("gain if left out", rows.iter().any(|row| row.left_out.is_some()), &|row| {
                row.left_out.map_or(String::new(), |gain| gain.to_string())
            }),
            ("pixels", has_draws && self.pixels.is_some(), &|row| count(row.pixels)),
            ("primitives", has_draws, &|row| count(Some(row.primitives))),
            ("draws", rows.iter().any(|row| row.draws > 1), &|row| count(Some(row.draws))),
            ("", true, &Row::remark),
        ];
        let (mut table, columns) = (Table::with_remarks(), columns.iter().filter(|column| column.1));
        table.row(columns.clone().map(|column| column.0));
        for row in rows {
            table.row(columns.clone().map(|column| column.2(row)));
        }
        table
    }

    pub fn experiment_table(&self) -> Table {
        let mut table = Table::with_remarks();
        table.row(["Experiments", "frame ms", "gain ms", "share", "a gain is the cost of, or is had with"]);
        for trial in &self.experiments {
            let gain = Cost { ms: trial.gain_ms, spread_ms: trial.spread_ms, too_small: trial.too_small };
            let frame = format!("{:.*}", Milliseconds(self.frame_ms).decimals(), trial.frame_ms);
            // Switching an experiment for each draw takes time, which is no cost of the program's.
            let is_none = trial.changes_the_picture && gain.ms < 0.0 && !gain.too_small;
            let share = if gain.too_small || is_none { String::new() } else { self.share(gain.ms) };
            let gain = if is_none { "none".into() } else { gain.to_string() };
            table.row([trial.name.clone(), frame, gain, share, trial.meaning.clone()]);
        }
        table
    }

    pub fn memory_sentence(&self) -> String {
        let total = self.memory.total;
        let [textures, buffers, targets] =
            [total.texture_bytes, total.buffer_bytes, total.target_bytes].map(Bytes);
        format!("Memory: {textures} of textures, {buffers} of buffers and {targets} of render targets.")
    }

    pub fn memory_table(&self, most: usize) -> Table {
        let mut table = Table::with_remarks();
        table.row(["Largest objects", "size", ""]);
        for object in self.memory.largest.iter().take(most) {
            let role = if object.is_target && object.kind == "texture" { ", a render target" } else { "" };
            table.row([
                shortened(&object.title),
                Bytes(object.bytes).to_string(),
                format!("{}{role}", object.about),
            ]);
        }
        table
    }

    /// The findings, as a report of one frame.
    pub fn report(&self) -> crate::analysis::Report {
        crate::analysis::Report { frames: 1, findings: self.findings.clone(), ..Default::default() }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = vec![format!("{}\n{}", self.verdict, self.parts.advice()), self.about().join("\n")];
        let mut report = self.report();
        report.findings.retain(|finding| !finding.minor);
        if !report.findings.is_empty() {
            parts.push(report.findings_text());
        }
        parts.extend(self.tables(SHOWN_ROWS).iter().map(Table::to_string));
        parts.push(self.experiment_table().to_string());
        parts.push(format!("{}\n{}", self.memory_sentence(), self.memory_table(4)));
        let mut notes = vec![self.method_sentence().to_owned()];
        notes.extend(self.notes.iter().cloned());
        parts.push(notes.join("\n"));
        formatter.write_str(&parts.join("\n\n"))
    }
}
