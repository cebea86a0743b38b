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
    /// Drop binds, state changes and uniform uploads that repeat the current value, and answer repeated location
    /// lookups.
    pub cache: bool,
    /// Merge consecutive draws that differ only in their vertices and uniform values.
    pub batch: bool,
    /// Also merge draws that differ in a texture. It implies `batch`. The shader then picks a texture for each
    /// pixel, which on large sprites can cost more than the draws did.
    pub textures: bool,
    /// Let the proxy set the other three: it tries them on the running program, keeps what is fastest, and looks
    /// again when the scene changes. In a frame's stats, they say what that frame was drawn under.
    pub auto: bool,
}

impl Optimize {
    /// Only observe. This is the default.
    pub const OFF: Self = Self { cache: false, batch: false, textures: false, auto: false };
    /// Caching alone.
    pub const CACHE: Self = Self { cache: true, ..Self::OFF };
    /// Batching alone.
    pub const BATCH: Self = Self { batch: true, ..Self::OFF };
    /// Caching and batching.
    pub const CACHE_AND_BATCH: Self = Self { cache: true, ..Self::BATCH };
    /// Every optimisation.
    pub const ALL: Self = Self { textures: true, ..Self::CACHE_AND_BATCH };

    /// Whichever measures fastest.
    pub const AUTO: Self = Self { auto: true, ..Self::OFF };

    /// The setting that leads to frames being drawn under this one.
    pub(crate) fn as_chosen_by_user(self) -> Self {
        if self.auto { Self::AUTO } else { self.completed() }
    }

    /// With whatever is implied switched on.
    fn completed(self) -> Self {
        Self { batch: self.batch || self.textures, ..self }
    }
}

/// Joins names with `+`, so that a CSV field needs no quotes.
impl fmt::Display for Optimize {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let tiers =
            [(self.auto, "auto"), (self.cache, "cache"), (self.batch, "batch"), (self.textures, "textures")];
        let names: Vec<_> = tiers.into_iter().filter_map(|(on, name)| on.then_some(name)).collect();
        formatter.pad(&if names.is_empty() { "off".into() } else { names.join("+") })
    }
}

/// Text that does not name a set of optimisations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseOptimizeError(String);

impl fmt::Display for ParseOptimizeError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "'{}' is not 'off', 'auto', 'all', or a comma list of 'cache', 'batch' and 'textures'",
            self.0
        )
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
            "all" => Ok(Self { auto: so_far.auto, ..Self::ALL }),
            "auto" => Ok(Self { auto: true, ..so_far }),
            "cache" => Ok(Self { cache: true, ..so_far }),
            "batch" => Ok(Self { batch: true, ..so_far }),
            "textures" => Ok(Self { textures: true, ..so_far }.completed()),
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
