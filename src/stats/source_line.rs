//! A place in the program's source.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::printable;

/// One function on a stack. Without debug info it has no file or line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SourceLine {
    /// The source file's path.
    pub file: Option<String>,
    /// Counted from 1.
    pub line: Option<u32>,
    /// The function's name.
    pub function: Option<String>,
    /// The file name of the executable or library.
    pub module: Option<String>,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let place = match self.file.as_ref().zip(self.line) {
            Some((file, line)) => {
                // The last three parts tell files apart, and still fit a line.
                let start = file.rmatch_indices(['/', '\\']).nth(2).map_or(0, |(at, _)| at + 1);
                format!("{}:{line}", &file[start..])
            }
            None => format!("{} (no debug info)", self.module.as_deref().unwrap_or("the program")),
        };
        formatter.write_str(&printable(&place))?;
        self.function.iter().try_for_each(|function| write!(formatter, " in {}", printable(function)))
    }
}
