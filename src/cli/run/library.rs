//! Puts the preload library where the dynamic linker can read it, and no other user can change it.

use std::ffi::CString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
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
    let runtime = env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|path| path.is_dir());
    let others = [env::temp_dir()].into_iter().chain(runtime).chain(["/tmp", "/var/tmp"].map(PathBuf::from));
    let places =
        cache.into_iter().chain(others.map(|folder| folder.join(format!("glowscope-{user}")))).collect();
    first_success(places, |place| {
        extract_into(&place, user)
            .with_context(|| format!("cannot keep the preload library in {}", place.display()))
    })
    .or_else(|error| keep_in_memory().map_err(|_| error))
}

/// The last resort. It can be loaded only while this process lives.
fn keep_in_memory() -> Result<PathBuf> {
    // SAFETY: the name ends in a NUL.
    let descriptor = unsafe { libc::memfd_create(c"libglowscope".as_ptr(), libc::MFD_CLOEXEC) };
    ensure!(descriptor >= 0, std::io::Error::last_os_error());
    let path = PathBuf::from(format!("/proc/{}/fd/{descriptor}", std::process::id()));
    fs::write(&path, LIBRARY)?;
    Ok(path)
}

/// Whether an entry of `LD_PRELOAD` is the library of another `glowscope run`, which this one runs under.
pub fn is_ours(entry: &[u8]) -> bool {
    entry.rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(b"libglowscope-"))
}

fn is_noexec(folder: &Path) -> bool {
    let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else { return false };
    // SAFETY: the path ends in a NUL, and zeros are valid for the record that is written.
    unsafe {
        let mut found: libc::statvfs = std::mem::zeroed();
        libc::statvfs(path.as_ptr(), &mut found) == 0 && found.f_flag & libc::ST_NOEXEC != 0
    }
}

fn extract_into(folder: &Path, user: u32) -> Result<PathBuf> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let folder = folder.canonicalize()?;
    ensure!(
        !folder.to_string_lossy().contains([' ', ':']),
        "LD_PRELOAD cannot hold a path with a space or a colon"
    );
    ensure!(!is_noexec(&folder), "it is mounted noexec");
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
