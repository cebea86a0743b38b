//! The CSV format: a header, then one row a frame.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};

use crate::stats::{FrameStats, MemoryUse, TimeSplit};

enum Field<'a> {
    Count(u64),
    Milliseconds(f64),
    Text(Cow<'a, str>),
    Unavailable,
}

type Column = (&'static str, fn(&FrameStats) -> Field<'_>);

macro_rules! counts {
    ($side:ident $prefix:literal $name:ident) => {
        (concat!($prefix, stringify!($name)), |frame| Field::Count(frame.$side.$name))
    };
}

fn time(frame: &FrameStats, part: fn(&TimeSplit) -> f64) -> Field<'static> {
    frame.split.as_ref().map(part).map_or(Field::Unavailable, Field::Milliseconds)
}

fn bytes(frame: &FrameStats, part: fn(&MemoryUse) -> u64) -> Field<'static> {
    frame.memory.as_ref().map(part).map_or(Field::Unavailable, Field::Count)
}

/// Scripts depend on these names and this order, so new columns go at the end.
const COLUMNS: &[Column] = &[
    ("frame", |frame| Field::Count(frame.frame)),
    ("frame_ms", |frame| Field::Milliseconds(frame.frame_ms)),
    ("cpu_ms", |frame| Field::Milliseconds(frame.cpu_ms)),
    ("gpu_ms", |frame| frame.gpu_ms.map_or(Field::Unavailable, Field::Milliseconds)),
    ("optimize", |frame| Field::Text(frame.optimize.to_string().into())),
    counts!(asked "" calls),
    counts!(asked "" draws),
    ("primitives", |frame| {
        if frame.asked.unsized_draws == 0 { Field::Count(frame.asked.primitives) } else { Field::Unavailable }
    }),
    counts!(asked "" texture_binds),
    counts!(asked "" buffer_binds),
    counts!(asked "" program_binds),
    counts!(asked "" other_binds),
    counts!(asked "" uniform_uploads),
    counts!(asked "" state_changes),
    counts!(asked "" uploads),
    counts!(asked "" upload_bytes),
    counts!(asked "" syncs),
    counts!(asked "" redundant_calls),
    counts!(sent "driver_" calls),
    counts!(sent "driver_" draws),
    counts!(sent "driver_" texture_binds),
    counts!(sent "driver_" uniform_uploads),
    counts!(sent "driver_" state_changes),
    counts!(sent "driver_" buffer_binds),
    counts!(sent "driver_" program_binds),
    counts!(sent "driver_" other_binds),
    counts!(sent "driver_" uploads),
    counts!(sent "driver_" upload_bytes),
    counts!(sent "driver_" syncs),
    counts!(sent "driver_" redundant_calls),
    counts!(asked "" clears),
    counts!(asked "" queries),
    ("label", |frame| Field::Text(as_spreadsheet_text(&frame.label))),
    ("analyzed", |frame| Field::Count(frame.analyzed.into())),
    ("program_ms", |frame| time(frame, |split| split.program_ms)),
    ("gl_ms", |frame| time(frame, |split| split.gl_ms)),
    ("wait_ms", |frame| time(frame, |split| split.wait_ms)),
    ("swap_ms", |frame| time(frame, |split| split.swap_ms)),
    ("compiles", |frame| frame.compiles.map_or(Field::Unavailable, Field::Count)),
    ("compile_ms", |frame| time(frame, |split| split.compile_ms)),
    ("memory_bytes", |frame| bytes(frame, MemoryUse::total_bytes)),
    ("texture_bytes", |frame| bytes(frame, |memory| memory.texture_bytes)),
    ("buffer_bytes", |frame| bytes(frame, |memory| memory.buffer_bytes)),
    ("target_bytes", |frame| bytes(frame, |memory| memory.target_bytes)),
    ("experiment", |frame| {
        frame.experiment.map_or(Field::Unavailable, |each| Field::Text(each.to_string().into()))
    }),
];

#[derive(Clone, Copy)]
pub struct NumberColumn(&'static Column);

pub const TEXT_COLUMNS: [&str; 3] = ["optimize", "label", "experiment"];

pub fn number_columns() -> impl Iterator<Item = NumberColumn> {
    COLUMNS.iter().filter(|(name, _)| !TEXT_COLUMNS.contains(name)).map(NumberColumn)
}

#[cfg(feature = "cli")]
pub fn is_number_column(name: &str) -> bool {
    number_columns().any(|column| column.name() == name)
}

impl NumberColumn {
    pub fn name(self) -> &'static str {
        self.0.0
    }

    pub fn value(self, frame: &FrameStats) -> Option<f64> {
        match self.0.1(frame) {
            Field::Count(count) => Some(count as f64),
            Field::Milliseconds(time) => Some(time),
            Field::Text(_) | Field::Unavailable => None,
        }
    }
}

/// A spreadsheet runs a field that starts like a formula, unless an apostrophe comes first.
fn as_spreadsheet_text(text: &str) -> Cow<'_, str> {
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}").into() } else { text.into() }
}

impl fmt::Display for Field<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(formatter),
            Self::Milliseconds(time) => write!(formatter, "{time:.4}"),
            Self::Text(text) => text.fmt(formatter),
            Self::Unavailable => Ok(()),
        }
    }
}

pub struct RowWriter<W: Write> {
    writer: csv::Writer<W>,
    field: Vec<u8>,
}

impl<W: Write> RowWriter<W> {
    pub fn new(output: W) -> Self {
        Self { writer: csv::Writer::from_writer(output), field: Vec::new() }
    }

    pub fn header(&mut self) -> io::Result<()> {
        self.row(COLUMNS.iter().map(|(name, _)| name))
    }

    pub fn frame(&mut self, frame: &FrameStats) -> io::Result<()> {
        self.row(COLUMNS.iter().map(|(_, field)| field(frame)))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }

    fn row<T: fmt::Display>(&mut self, fields: impl Iterator<Item = T>) -> io::Result<()> {
        // Keeps the kind of a failed write, by which a closed pipe is told.
        let plain = |error: csv::Error| {
            if let csv::ErrorKind::Io(cause) = error.kind() {
                io::Error::new(cause.kind(), error)
            } else {
                error.into()
            }
        };
        for field in fields {
            self.field.clear();
            write!(self.field, "{field}")?;
            self.writer.write_field(&self.field).map_err(plain)?;
        }
        self.writer.write_record(None::<&[u8]>).map_err(plain)
    }
}
