//! What can go wrong while setting up.

use std::fmt;

/// Why a texture, atlas or batch could not be made. It has no [`source`](std::error::Error::source), as
/// glow and the driver report only text, which [`Self::Driver`] holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpriteError {
    /// The pixels are not `width * height * 4` bytes, or there are none.
    ImageLength {
        /// The width and height that were given.
        size: [u32; 2],
        /// The bytes that were given.
        bytes: usize,
    },
    /// An image does not fit a page, or a texture of this device.
    ImageTooLarge {
        /// Its position among the images.
        index: usize,
        /// Its width and height.
        size: [u32; 2],
        /// The longest side that fits, after padding.
        limit: u32,
    },
    /// The context has no instanced drawing.
    NoInstancing,
    /// The driver refused to make an object or compile a shader.
    Driver(String),
}

/// A [`SpriteError`] without its details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SpriteErrorKind {
    /// See [`SpriteError::ImageLength`].
    ImageLength,
    /// See [`SpriteError::ImageTooLarge`].
    ImageTooLarge,
    /// See [`SpriteError::NoInstancing`].
    NoInstancing,
    /// See [`SpriteError::Driver`].
    Driver,
}

impl SpriteError {
    /// What went wrong.
    pub fn kind(&self) -> SpriteErrorKind {
        match self {
            Self::ImageLength { .. } => SpriteErrorKind::ImageLength,
            Self::ImageTooLarge { .. } => SpriteErrorKind::ImageTooLarge,
            Self::NoInstancing => SpriteErrorKind::NoInstancing,
            Self::Driver(_) => SpriteErrorKind::Driver,
        }
    }
}

impl fmt::Display for SpriteError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::ImageLength { size: [width, height], bytes } => {
                write!(
                    formatter,
                    "{bytes} bytes are not a {width}x{height} image: it needs 4 bytes a pixel, and at least one pixel"
                )
            }
            Self::ImageTooLarge { index, size: [width, height], limit } => write!(
                formatter,
                "image {index} is {width}x{height}, but at most {limit}x{limit} fits; shrink it, split it, or use larger pages"
            ),
            Self::NoInstancing => formatter.write_str("instancing needs OpenGL ES 3.0 or OpenGL 3.3"),
            Self::Driver(message) => write!(formatter, "the GL driver failed: {message}"),
        }
    }
}

impl std::error::Error for SpriteError {}

/// glow reports failures as text.
impl From<String> for SpriteError {
    fn from(message: String) -> Self {
        Self::Driver(message)
    }
}
