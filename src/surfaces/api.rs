//! The families of GL contexts, and their names.

use std::fmt;

/// A family of GL contexts. Drivers give the newest version that is compatible with the one asked for.
///
/// ```
/// use glowscope::GlApi;
///
/// assert_eq!(GlApi::from_name("Core"), Some(GlApi::Core));
/// assert_eq!(GlApi::Gles.to_string(), "gles");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GlApi {
    /// OpenGL ES 2.0 or later.
    Gles,
    /// Desktop OpenGL 3.3 or later, core profile.
    Core,
    /// Desktop OpenGL 2.1 or later, with the deprecated features.
    Compat,
}

impl GlApi {
    /// Every family.
    pub const ALL: &[Self] = &[Self::Gles, Self::Core, Self::Compat];

    /// `gles`, `core` or `compat`, as on the command line and in a trace.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gles => "gles",
            Self::Core => "core",
            Self::Compat => "compat",
        }
    }

    /// The family with this [name](Self::name), in upper or lower case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|api| api.name().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for GlApi {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}
