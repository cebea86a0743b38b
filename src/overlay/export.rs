//! The files that the panel's buttons start and stop.

use std::error::Error;
use std::path::{Path, PathBuf};

use egui::Ui;

use crate::export::CsvFile;
use crate::intercept::Profiler;

/// A file that grows by the frame.
pub trait Output: Sized {
    const EXTENSION: &str;

    fn start(profiler: &Profiler, path: &Path) -> Result<Self, Box<dyn Error>>;

    /// The frames so far, or `None` once it has stopped by itself.
    fn progress(&self) -> Option<u64>;

    fn end(self) -> Result<u64, Box<dyn Error>>;
}

impl Output for CsvFile {
    const EXTENSION: &str = "csv";

    fn start(profiler: &Profiler, path: &Path) -> Result<Self, Box<dyn Error>> {
        Ok(profiler.write_csv(path)?)
    }

    fn progress(&self) -> Option<u64> {
        self.error().is_none().then(|| self.rows())
    }

    fn end(self) -> Result<u64, Box<dyn Error>> {
        Ok(self.finish()?)
    }
}

#[cfg(feature = "trace")]
impl Output for crate::trace::Recording {
    const EXTENSION: &str = "gltrace";

    fn start(profiler: &Profiler, path: &Path) -> Result<Self, Box<dyn Error>> {
        Ok(profiler.record(path, Default::default())?)
    }

    fn progress(&self) -> Option<u64> {
        (!self.has_ended()).then(|| self.frames())
    }

    fn end(self) -> Result<u64, Box<dyn Error>> {
        Ok(self.finish()?)
    }
}

pub enum Export<T> {
    Idle,
    Writing(PathBuf, T),
    Saved(String),
    Failed(String),
}

impl<T: Output> Export<T> {
    pub fn is_writing(&self) -> bool {
        matches!(self, Self::Writing(..))
    }

    /// Starts a file under a name that is free, or ends the one that is being written.
    pub fn toggle(&mut self, profiler: &Profiler, directory: &Path) {
        if self.is_writing() {
            return self.end();
        }
        let numbered = |number: u32| directory.join(format!("glowscope-{number}.{}", T::EXTENSION));
        let path = (1..).map(numbered).find(|path| !path.exists()).unwrap_or_default();
        *self = T::start(profiler, &path)
            .map_or_else(|error| Self::Failed(error.to_string()), |output| Self::Writing(path, output));
    }

    fn end(&mut self) {
        if let Self::Writing(path, output) = std::mem::replace(self, Self::Idle) {
            let saved = |frames| Self::Saved(format!("Saved {frames} frames to {}", path.display()));
            *self = output.end().map_or_else(|error| Self::Failed(error.to_string()), saved);
        }
    }

    pub fn show(&mut self, ui: &mut Ui) {
        match self {
            Self::Idle => {}
            Self::Writing(path, output) => match output.progress() {
                Some(frames) => _ = ui.label(format!("Writing {}: {frames} frames", path.display())),
                None => self.end(),
            },
            Self::Saved(message) => _ = ui.label(&*message),
            Self::Failed(message) => _ = ui.colored_label(ui.visuals().error_fg_color, &*message),
        }
    }
}
