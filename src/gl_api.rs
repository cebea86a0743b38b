//! The kinds of context that glowscope's own tools can ask for.

use glutin::config::{ColorBufferType, GlConfig};
use glutin::context::{ContextApi, ContextAttributesBuilder, GlProfile, Version};

/// A family of GL contexts. Drivers give the newest version that is compatible with the one asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum GlApi {
    /// OpenGL ES 2.0 or later.
    Gles,
    /// Desktop OpenGL 3.3 or later, core profile.
    Core,
    /// Desktop OpenGL 2.1 or later, with the deprecated features.
    Compat,
}

impl GlApi {
    pub(crate) fn context_attributes(self) -> ContextAttributesBuilder {
        let attributes = ContextAttributesBuilder::new();
        match self {
            Self::Gles => attributes.with_context_api(ContextApi::Gles(Some(Version::new(2, 0)))),
            Self::Core => attributes
                .with_context_api(ContextApi::OpenGl(Some(Version::new(3, 3))))
                .with_profile(GlProfile::Core),
            Self::Compat => attributes
                .with_context_api(ContextApi::OpenGl(Some(Version::new(2, 1))))
                .with_profile(GlProfile::Compatibility),
        }
    }
}

/// EGL sorts deeper colour first, which would change pixels and timings from one driver to the next.
pub(crate) fn is_plain_rgba8(config: &impl GlConfig) -> bool {
    config.color_buffer_type() == Some(ColorBufferType::Rgb { r_size: 8, g_size: 8, b_size: 8 })
        && config.num_samples() == 0
}
