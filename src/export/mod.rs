//! Files that other tools read.

mod csv_file;
mod rows;

pub use csv_file::{CsvError, CsvFile};
pub use rows::{NumberColumn, RowWriter, number_columns};
