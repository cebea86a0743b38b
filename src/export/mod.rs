//! Files that other tools read.

mod csv_file;
mod rows;

pub use csv_file::{CsvError, CsvFile};
pub use rows::{NumberColumn, RowWriter, number_columns};
#[cfg(feature = "cli")]
pub use rows::{TEXT_COLUMNS, is_number_column};
