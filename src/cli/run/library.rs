//! Puts the preload library where the dynamic linker can read it, and no other user can change it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::window::first_success;

static LIBRARY: &[u8] = include_bytes!(env!("GLOWSCOPE_PRELOAD_LIBRARY"));

/// It stays after the run, for processes that the program leaves behind.
pub fn extract() -> Result<PathBuf> {
    // SAFETY: it takes nothing and cannot fail.
    let user = unsafe { libc::geteuid() };
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache"))).map(|cache| cache.join("glowscope"));
    let places = cache.into_iter().chain([env::temp_dir().join(format!("glowscope-{user}"))]).collect();
    first_success(places, |place| {
        extract_into(&place, user)
            .with_context(|| format!("cannot keep the preload library in {}", place.display()))
    })
}

fn extract_into(folder: &Path, user: u32) -> Result<PathBuf> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let folder = folder.canonicalize()?;
    ensure!(
        !folder.to_string_lossy().contains([' ', ':']),
        "LD_PRELOAD cannot hold a path with a space or a colon"
    );
    for ancestor in folder.ancestors() {
        let (owner, mode) = ancestor.metadata().map(|found| (found.uid(), found.mode()))?;
        // In a sticky directory such as /tmp, only an entry's owner can replace it.
        let is_shielded = mode & 0o022 == 0 || mode & 0o1000 != 0 && ancestor != folder;
        ensure!(
            (owner == user || owner == 0) && is_shielded,
            "other users can change {}",
            ancestor.display()
        );
    }
    let path = folder.join(format!(
        "libglowscope-{:016x}.so",
        BuildHasherDefault::<DefaultHasher>::default().hash_one(LIBRARY)
    ));
    if !fs::read(&path).is_ok_and(|found| found == LIBRARY) {
        // Renamed into place, as another run may be loading it.
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(LIBRARY)?;
        file.persist(&path)?;
    }
    Ok(path)
}
