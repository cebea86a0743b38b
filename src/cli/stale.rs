//! Tells a file that a run should have replaced, but did not, from that run's own.
//!
//! The file itself is left as it is. A hidden one beside it holds its size and time, so the mark lapses as soon as
//! anything else writes the file.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

/// Where the mark goes, and what it says.
fn mark_of(path: &Path) -> Option<(PathBuf, String)> {
    let (path, file) = (path.canonicalize().ok()?, path.metadata().ok().filter(|found| found.is_file())?);
    let mut name = std::ffi::OsString::from(".");
    name.extend([path.file_name()?, ".stale".as_ref()]);
    let modified = file.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    Some((path.with_file_name(name), format!("{} {}\n", file.len(), modified.as_nanos())))
}

/// Before a run that is to replace the file, if there is one.
#[cfg(can_preload)]
pub fn mark(path: &Path) {
    if let Some((mark, stamp)) = mark_of(path) {
        // Whatever is there may be a link to some other file.
        _ = std::fs::remove_file(&mark);
        _ = std::fs::File::create_new(mark)
            .and_then(|mut file| std::io::Write::write_all(&mut file, stamp.as_bytes()));
    }
}

/// Once the file has been replaced.
#[cfg(can_preload)]
pub fn unmark(path: &Path) {
    if let Some((mark, _)) = mark_of(path) {
        _ = std::fs::remove_file(mark);
    }
}

/// For the commands whose success approves of a run.
pub fn refuse(path: &Path) -> Result<()> {
    if let Some((mark, stamp)) = mark_of(path)
        && std::fs::read(&mark).is_ok_and(|found| found == stamp.as_bytes())
    {
        bail!(
            "{} is stale: a later `glowscope run` was to replace it, and has not. To use it all the same, delete {}",
            path.display(),
            mark.display()
        );
    }
    Ok(())
}
