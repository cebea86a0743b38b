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
    /// Where there is no debug info: the call's address in that file, which `addr2line` can look up in a copy that has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<u64>,
}

impl SourceLine {
    /// If Cargo fetched its file: the package, and the path within it.
    pub(crate) fn dependency(&self) -> Option<(&str, &str)> {
        let path = self.file.as_deref()?;
        let after =
            |marker: &str| path.split_once(marker).or_else(|| path.split_once(&marker.replace('/', "\\")));
        let is_separator = |character| character == '/' || character == '\\';
        if let Some((_, within)) = after("/registry/src/") {
            return within.split_once(is_separator)?.1.split_once(is_separator);
        }
        let (repository, within) = after("/git/checkouts/")?.1.split_once(is_separator)?;
        Some((repository.rsplit_once('-')?.0, within.split_once(is_separator)?.1))
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let place = match (self.file.as_ref().zip(self.line), self.dependency()) {
            (Some((_, line)), Some((package, file))) => format!("[{package}] {file}:{line}"),
            (Some((file, line)), None) => {
                // The last three parts tell files apart, and still fit a line.
                let start = file.rmatch_indices(['/', '\\']).nth(2).map_or(0, |(at, _)| at + 1);
                format!("{}:{line}", &file[start..])
            }
            (None, _) => {
                let address = self.address.map_or(String::new(), |address| format!("+{address:#x}"));
                format!("{}{address} (no debug info)", self.module.as_deref().unwrap_or("the program"))
            }
        };
        formatter.write_str(&printable(&place))?;
        match &self.function {
            Some(function) => write!(formatter, " in {}", printable(function)),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_is_named_and_a_stripped_program_has_an_address() {
        let in_file = |file: &str| {
            SourceLine { file: Some(file.into()), line: Some(7), ..Default::default() }.to_string()
        };
        assert_eq!(
            in_file("/a/.cargo/registry/src/index-1/three-d-0.18.2/src/core/x.rs"),
            "[three-d-0.18.2] src/core/x.rs:7"
        );
        assert_eq!(in_file("/a/.cargo/git/checkouts/engine-9f2c/41ab/src/x.rs"), "[engine] src/x.rs:7");
        assert_eq!(in_file("/a/game/src/x.rs"), "game/src/x.rs:7");
        let stripped =
            SourceLine { module: Some("game".into()), address: Some(0x1a2b), ..Default::default() };
        assert_eq!(stripped.to_string(), "game+0x1a2b (no debug info)");
    }
}
