//! Files that other tools read.

mod csv_file;

pub use csv_file::{CsvError, CsvFile};
