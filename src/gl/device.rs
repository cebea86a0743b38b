//! What a context is: its API, version, extensions and limits.

use rustc_hash::FxHashSet;

use super::enums::*;
use super::{Command, Driver, Family, Per, Row};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Api {
    #[default]
    Es,
    /// Desktop GL without the deprecated features.
    Core,
    Compatibility,
}

/// Ten times the major version, plus the minor one.
pub type Version = u8;

/// The version from which something is valid: a byte for each [`Api`], in one word so that it stays in a register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Since(u32);

impl Since {
    pub const ALWAYS: Self = Self::both(20, 20);
    pub const DEPRECATED: Self = Self::new(Version::MAX, Version::MAX, 20);

    pub const fn new(es: Version, core: Version, compatibility: Version) -> Self {
        Self(u32::from_le_bytes([es, core, compatibility, 0]))
    }

    pub const fn both(desktop: Version, es: Version) -> Self {
        Self::new(es, desktop, desktop)
    }

    pub const fn desktop(desktop: Version) -> Self {
        Self::both(desktop, Version::MAX)
    }
}

/// What it takes to tell which memory a GLES 1 call reads. The table of state says nothing of that API.
const GLES1_ROWS: [Row; 11] = [
    Row::ARRAY_BUFFER,
    Row::ELEMENT_BUFFER,
    Row::CLIENT_ACTIVE_TEXTURE,
    Row::VERTEX_ENABLED,
    Row::VERTEX_POINTER,
    Row::NORMAL_ENABLED,
    Row::NORMAL_POINTER,
    Row::COLOR_ENABLED,
    Row::COLOR_POINTER,
    Row::TEXTURE_COORD_ENABLED,
    Row::TEXTURE_COORD_POINTER,
];

#[derive(Clone, Debug, Default)]
pub struct Device {
    pub api: Api,
    pub version: Version,
    pub renderer: String,
    pub version_text: String,
    /// Without their `GL_` prefix.
    extensions: FxHashSet<String>,
    pub texture_units: u32,
    pub fragment_texture_units: u32,
    pub vertex_attributes: u32,
    pub vertex_uniform_vectors: u32,
    pub fragment_uniform_vectors: u32,
    pub color_attachments: u32,
    pub uniform_buffer_alignment: u32,
    pub coordinate_sets: u32,
    /// By row of the table of state: how many indices it has here.
    indices: Vec<u16>,
    /// After a reset, every call reports `GL_CONTEXT_LOST`.
    pub reports_resets: bool,
}

impl Device {
    /// Identifies the current context, if there is one, with calls that cannot raise an error.
    pub fn probe(driver: &mut Driver) -> Option<Self> {
        driver.resolve(None);
        if !driver.can_call(Command::GetString) || !driver.can_call(Command::GetIntegerv) {
            return None;
        }
        let version_text = driver.string(VERSION, None)?;
        let mut device = Self {
            api: if version_text.starts_with("OpenGL ES") { Api::Es } else { Api::Compatibility },
            version: parse_version(&version_text)?,
            renderer: driver.string(RENDERER, None).unwrap_or_default(),
            version_text,
            ..Self::default()
        };
        let extensions: Vec<String> = if device.version >= 30 && driver.can_call(Command::GetStringi) {
            (0..driver.integer(NUM_EXTENSIONS))
                .filter_map(|index| driver.string(EXTENSIONS, Some(index)))
                .collect()
        } else {
            driver.string(EXTENSIONS, None).unwrap_or_default().split(' ').map(str::to_owned).collect()
        };
        device.extensions = extensions.iter().map(|name| name.trim_start_matches("GL_").into()).collect();
        if device.api == Api::Es && device.version < 20 {
            device.extensions.insert("gles1".into());
        }
        if device.api != Api::Es && device.lacks_deprecated_features(driver) {
            device.api = Api::Core;
        }
        device.read_limits(driver);
        driver.resolve(Some(&device));
        device.indices = Row::all().map(|row| device.count_indices(driver, row)).collect();
        Some(device)
    }

    fn lacks_deprecated_features(&self, driver: &mut Driver) -> bool {
        self.version >= 30 && driver.integer(CONTEXT_FLAGS) & CONTEXT_FLAG_FORWARD_COMPATIBLE_BIT != 0
            || self.version == 31 && !self.has("ARB_compatibility")
            || self.version >= 32 && driver.integer(CONTEXT_PROFILE_MASK) & CONTEXT_CORE_PROFILE_BIT != 0
    }

    fn count_indices(&self, driver: &mut Driver, row: Row) -> u16 {
        let info = row.info();
        let has_extension = info.extensions.iter().any(|name| self.has(name));
        let exists = if self.is_gles1() {
            GLES1_ROWS.contains(&row)
                || [UNPACK_ALIGNMENT, PACK_ALIGNMENT]
                    .iter()
                    .any(|&name| Family::PIXEL_STORE.row(name) == Some(row))
        } else if info.since == Since::DEPRECATED {
            // A core profile or ES may list an extension without having its deprecated parts.
            self.is(info.since) && (has_extension || info.extensions.is_empty())
        } else {
            self.is(info.since) || has_extension && self.is(Since::ALWAYS)
        };
        if !exists {
            return 0;
        }
        let has_indexed_setter = |also: Command| {
            let mut restorers = info.restorers.iter().filter(|(_, setter)| setter.gives_an_index());
            driver.can_call(also) && restorers.any(|&(command, _)| driver.can_call(command))
        };
        let count = match row.per {
            Per::Unit => self.texture_units,
            Per::FixedUnit => driver.integer(MAX_TEXTURE_UNITS),
            Per::CoordinateUnit | Per::CoordinateSet | Per::ClientUnit => self.coordinate_sets,
            Per::Coordinate => 4 * self.coordinate_sets,
            Per::Attribute => self.vertex_attributes,
            Per::ClipPlane => driver.integer(MAX_CLIP_PLANES),
            Per::DrawBuffer if has_indexed_setter(Command::ColorMaski) => {
                1 + driver.integer(MAX_DRAW_BUFFERS)
            }
            Per::Viewport if has_indexed_setter(Command::ScissorIndexed) => 1 + driver.integer(MAX_VIEWPORTS),
            Per::One | Per::DrawBuffer | Per::Viewport => 1,
            Per::Face | Per::Light | Per::Index => info.limit.map_or(u32::MAX, |name| driver.integer(name)),
        };
        count.min(row.per.capacity().into()) as u16
    }

    /// How many of a row's indices can be tracked here. It is 0 if the context does not have the row.
    #[inline]
    pub fn indices(&self, row: Row) -> u16 {
        self.indices.get(row.id()).copied().unwrap_or(0)
    }

    pub fn has_row(&self, row: Row) -> bool {
        self.indices(row) > 0
    }

    fn read_limits(&mut self, driver: &mut Driver) {
        let mut limit = |exists: bool, name| if exists { driver.integer(name) } else { 0 };
        let (shaders, es) = (self.is(Since::ALWAYS), self.api == Api::Es);
        self.texture_units = limit(shaders, MAX_COMBINED_TEXTURE_IMAGE_UNITS);
        self.fragment_texture_units = limit(shaders, MAX_TEXTURE_IMAGE_UNITS);
        self.vertex_attributes = limit(shaders, MAX_VERTEX_ATTRIBS);
        self.vertex_uniform_vectors = limit(shaders && es, MAX_VERTEX_UNIFORM_VECTORS)
            + limit(shaders && !es, MAX_VERTEX_UNIFORM_COMPONENTS) / 4;
        self.fragment_uniform_vectors = limit(shaders && es, MAX_FRAGMENT_UNIFORM_VECTORS)
            + limit(shaders && !es, MAX_FRAGMENT_UNIFORM_COMPONENTS) / 4;
        let several_targets =
            self.version >= 30 || self.has("EXT_draw_buffers") || self.has("EXT_framebuffer_object");
        self.color_attachments = limit(several_targets, MAX_COLOR_ATTACHMENTS).max(1);
        let blocks = self.is(Since::both(31, 30));
        self.uniform_buffer_alignment = limit(blocks, UNIFORM_BUFFER_OFFSET_ALIGNMENT).max(1);
        self.coordinate_sets =
            limit(self.is(Since::DEPRECATED), MAX_TEXTURE_COORDS) + limit(self.is_gles1(), MAX_TEXTURE_UNITS);
        let robust = self.offers(Command::GetGraphicsResetStatus)
            || ["ARB_robustness", "EXT_robustness"].iter().any(|name| self.has(name));
        self.reports_resets = limit(robust, RESET_NOTIFICATION_STRATEGY) == LOSE_CONTEXT_ON_RESET;
    }

    #[cfg(feature = "trace")]
    pub fn extensions(&self) -> Vec<String> {
        self.extensions
            .iter()
            .filter(|name| !name.is_empty() && *name != "gles1")
            .cloned()
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// GLES 1.1 has no shadow state. It is counted, and recorded by asking the driver.
    #[inline]
    pub fn is_gles1(&self) -> bool {
        self.api == Api::Es && self.version == 11
    }

    pub fn has(&self, extension: &str) -> bool {
        self.extensions.contains(extension)
    }

    #[inline(always)]
    pub fn is(&self, since: Since) -> bool {
        self.version >= (since.0 >> (self.api as u32 * 8)) as Version
    }

    /// Whether the context's version or one of its extensions has this very command.
    pub fn offers(&self, command: Command) -> bool {
        command.providers().any(|provider| {
            let from = |api: &str| provider.strip_prefix(api).and_then(parse_version);
            let version = match self.api {
                Api::Es => from("es"),
                Api::Core => from("gl"),
                Api::Compatibility => from("gl").or(from("compat")),
            };
            version.map_or_else(|| self.has(provider), |version| self.version >= version)
        })
    }
}

fn parse_version(text: &str) -> Option<Version> {
    let (before, after) = text.split_once('.')?;
    let (major, minor) = (before.chars().last()?.to_digit(10)?, after.chars().next()?.to_digit(10)?);
    Some((major * 10 + minor) as Version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_both_families() {
        assert_eq!(parse_version("OpenGL ES 3.2 Mesa 22.3.6"), Some(32));
        assert_eq!(parse_version("OpenGL ES-CM 1.1"), Some(11));
        assert_eq!(parse_version("4.6.0 NVIDIA 550.54"), Some(46));
        assert_eq!(parse_version(""), None);
    }

    #[test]
    fn a_command_is_offered_by_version_or_extension() {
        let extensions = ["OES_vertex_array_object".to_owned()].into_iter().collect();
        let es2 = Device { api: Api::Es, version: 20, extensions, ..Device::default() };
        assert!(es2.offers(Command::BindVertexArrayOES));
        assert!(!es2.offers(Command::BindVertexArray));
        assert!(!Device { api: Api::Core, version: 45, ..Device::default() }.offers(Command::Begin));
        assert!(Device { api: Api::Compatibility, version: 21, ..Device::default() }.offers(Command::Begin));
    }
}
