//! Aligned columns for a terminal.

use std::fmt;

/// The first column is set to the left, and the others to the right.
#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<String>>,
    has_remarks: bool,
}

impl Table {
    /// One whose last column is words, which are set to the left.
    pub fn with_remarks() -> Self {
        Self { rows: Vec::new(), has_remarks: true }
    }

    pub fn has_remarks(&self) -> bool {
        self.has_remarks
    }

    pub fn rows(&self) -> &[Vec<String>] {
        &self.rows
    }

    pub fn row<T: ToString>(&mut self, cells: impl IntoIterator<Item = T>) {
        self.rows.push(cells.into_iter().map(|cell| cell.to_string()).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut widths = Vec::new();
        for row in &self.rows {
            widths.resize(widths.len().max(row.len()), 0);
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.chars().count().max(*width);
            }
        }
        let lines = self.rows.iter().map(|row| {
            let cells = row.iter().enumerate().map(|(column, cell)| match column {
                0 => format!("{cell:<0$}", widths[0]),
                _ if self.has_remarks && column + 1 == widths.len() => cell.clone(),
                _ => format!("{cell:>0$}", widths[column]),
            });
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        });
        formatter.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

/// A figure that may be unavailable.
pub fn figure(value: Option<f64>, decimals: usize) -> String {
    value.map_or("-".into(), |value| format!("{value:.decimals$}"))
}
