//! Checks, before any work, that a command's outputs can be written and will destroy nothing.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::files::{self, FileKind};

/// The same for every name that a file has, hard links among them.
fn identity(path: &Path) -> std::io::Result<impl PartialEq + use<>> {
    cfg_select! {
        unix => {
            use std::os::unix::fs::MetadataExt;
            path.metadata().map(|found| (found.dev(), found.ino()))
        }
        _ => { path.canonicalize() }
    }
}

/// Files that were made only to find out whether they can be.
#[derive(Default)]
struct Trials(Vec<PathBuf>);

impl Drop for Trials {
    fn drop(&mut self) {
        for path in &self.0 {
            _ = fs::remove_file(path);
        }
    }
}

/// Refuses an output that cannot be written, or that is an input, another output or a file of another kind.
/// It changes no file. Open each output afterwards with [`files::create`].
pub fn check(outputs: &[(Option<&Path>, FileKind)], inputs: &[&Path]) -> Result<()> {
    let mut taken: Vec<_> = inputs.iter().filter_map(|input| identity(input).ok()).collect();
    let mut trials = Trials::default();
    for &(path, kind) in outputs {
        let Some(path) = path else { continue };
        let cannot_write = || format!("cannot write {}", path.display());
        // Opening and closing a pipe would end it for its reader.
        if !files::is_stream(path) {
            let existed = path.exists();
            File::options().append(true).create(true).open(path).with_context(cannot_write)?;
            if !existed {
                trials.0.push(path.canonicalize()?);
            }
        }
        if path.metadata().with_context(cannot_write)?.is_file() {
            let file = identity(path)?;
            ensure!(
                !taken.contains(&file),
                "{} is named twice, so one use would destroy the other",
                path.display()
            );
            taken.push(file);
        }
        files::check_replaceable(path, kind).with_context(cannot_write)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(unix)]
    fn no_name_of_an_input_or_of_another_output_is_taken() {
        let folder = tempfile::tempdir().unwrap();
        let [input, hard, soft, new] =
            ["in.csv", "hard.csv", "soft.csv", "new"].map(|name| folder.path().join(name));
        fs::write(&input, "frame,draws\n").unwrap();
        fs::hard_link(&input, &hard).unwrap();
        std::os::unix::fs::symlink(&input, &soft).unwrap();
        for output in [&input, &hard, &soft] {
            assert!(check(&[(Some(output), FileKind::Csv)], &[&input]).is_err());
            check(&[(Some(output), FileKind::Csv)], &[]).unwrap();
        }
        assert!(check(&[(Some(&new), FileKind::Csv), (Some(&new), FileKind::Trace)], &[]).is_err());
        assert!(!new.exists() && fs::read(&input).unwrap() == b"frame,draws\n");
    }
}
