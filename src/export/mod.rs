//! Files that other tools read.

mod csv_file;
mod csv_writer;
mod rows;

pub use csv_file::{CsvError, CsvErrorKind, CsvFile};
#[cfg(feature = "cli")]
pub use csv_writer::{CsvWriter, LAST_COLUMN};
pub use rows::{NumberColumn, RowWriter, number_columns};
#[cfg(feature = "cli")]
pub use rows::{TEXT_COLUMNS, is_number_column};
