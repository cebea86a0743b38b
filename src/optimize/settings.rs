//! Which optimisations are on.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The proxy's optimisations. None changes what the program draws or observes.
///
/// ```
/// use glowscope::Optimize;
///
/// assert_eq!("cache".parse(), Ok(Optimize::CACHE));
/// assert_eq!("Batch, cache".parse::<Optimize>().unwrap().to_string(), "cache+batch");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub struct Optimize {
    /// Drop binds, state changes and uniform uploads that repeat the current value.
    pub cache: bool,
    /// Merge consecutive draws that differ only in their vertices and uniform values.
    pub batch: bool,
}

impl Optimize {
    /// Only observe. This is the default.
    pub const OFF: Self = Self { cache: false, batch: false };
    /// Caching alone.
    pub const CACHE: Self = Self { cache: true, batch: false };
    /// Batching alone.
    pub const BATCH: Self = Self { cache: false, batch: true };
    /// Every optimisation.
    pub const ALL: Self = Self { cache: true, batch: true };
}

/// Joins names with `+`, so that a CSV field needs no quotes.
impl fmt::Display for Optimize {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match (self.cache, self.batch) {
            (false, false) => "off",
            (true, false) => "cache",
            (false, true) => "batch",
            (true, true) => "cache+batch",
        })
    }
}

/// Text that does not name a set of optimisations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseOptimizeError(String);

impl fmt::Display for ParseOptimizeError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "'{}' is not 'off', 'all', or a comma list of 'cache' and 'batch'", self.0)
    }
}

impl std::error::Error for ParseOptimizeError {}

impl FromStr for Optimize {
    type Err = ParseOptimizeError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let lowered = text.trim().to_lowercase();
        if lowered == "off" {
            return Ok(Self::OFF);
        }
        lowered.split([',', '+']).try_fold(Self::OFF, |so_far, name| match name.trim() {
            "all" => Ok(Self::ALL),
            "cache" => Ok(Self { cache: true, ..so_far }),
            "batch" => Ok(Self { batch: true, ..so_far }),
            _ => Err(ParseOptimizeError(text.to_owned())),
        })
    }
}

impl From<Optimize> for String {
    fn from(optimize: Optimize) -> Self {
        optimize.to_string()
    }
}

impl TryFrom<String> for Optimize {
    type Error = ParseOptimizeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
