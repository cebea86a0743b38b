//! A file that the user has named, which goes to the process that renders.
//!
//! Nobody knows at the start which that is. So each process gets a file of its own, `name.PID.ext`, and the one that
//! is in the lead has its file renamed. A pipe or a device cannot be, and goes to the first that convinces.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::cli::stale;
use crate::files::{self, FileKind};
use crate::lock;

/// Processes are numbered in the order in which they start to use GL.
pub type ProcessNumber = usize;

#[derive(Default)]
struct Owners {
    /// Where each process's file is while it does not have the name.
    own_paths: BTreeMap<ProcessNumber, PathBuf>,
    named: Option<ProcessNumber>,
}

pub struct NamedFile {
    /// As the user gave it.
    pub given: PathBuf,
    /// With its links followed. `None` if it must be written where it is.
    renamable: Option<PathBuf>,
    kind: FileKind,
    owners: Mutex<Owners>,
}

fn follow_links(path: &Path) -> PathBuf {
    let next = |path: &PathBuf| Some(path.parent()?.join(path.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(40).last().unwrap_or_default()
}

fn own_path(named: &Path, id: u32, repeat: usize) -> PathBuf {
    let mut extension = OsString::from(format!("{id}{}", "_".repeat(repeat)));
    if let Some(own) = named.extension() {
        extension.extend([".".as_ref(), own]);
    }
    named.with_extension(extension)
}

/// A process keeps its id through `exec`, and the path of the file that has the name is empty but `reserved`.
fn create_own(
    named: &Path,
    id: u32,
    reserved: &BTreeMap<ProcessNumber, PathBuf>,
) -> io::Result<(File, PathBuf)> {
    let mut repeat = 0;
    loop {
        let path = own_path(named, id, repeat);
        if reserved.values().any(|other| *other == path) {
            repeat += 1;
            continue;
        }
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => repeat += 1,
            created => return Ok((created?, path)),
        }
    }
}

/// It cannot be where only the file may be written and not its folder, or where it is a mount point.
fn can_be_replaced(path: &Path) -> bool {
    let Ok((_, trial)) = create_own(path, std::process::id(), &BTreeMap::new()) else { return false };
    _ = fs::remove_file(&trial);
    let linked = fs::hard_link(path, &trial);
    if linked.is_ok() {
        _ = fs::remove_file(&trial);
    }
    !linked.is_err_and(|error| error.kind() == io::ErrorKind::CrossesDevices)
}

impl NamedFile {
    /// Any file that is there counts as stale until it has been replaced.
    pub fn new(path: &Path, kind: FileKind) -> Self {
        let mut renamable = None;
        if !files::is_stream(path) {
            stale::mark(path);
            renamable = Some(follow_links(path)).filter(|real| can_be_replaced(real));
        }
        Self { given: path.into(), renamable, kind, owners: Mutex::default() }
    }

    /// Whether some other process has it for good, so that this one will get no file.
    pub fn is_lost_to(&self, number: ProcessNumber) -> bool {
        self.renamable.is_none() && lock(&self.owners).named.is_some_and(|owner| owner != number)
    }

    /// Starts a process's file, or gives `None` if it cannot have one yet.
    pub fn open(&self, number: ProcessNumber, id: u32, is_convincing: bool) -> Option<io::Result<File>> {
        let mut owners = lock(&self.owners);
        if let Some(named) = &self.renamable {
            return Some(create_own(named, id, &owners.own_paths).map(|(file, path)| {
                if let Ok(replaced) = named.metadata() {
                    _ = file.set_permissions(replaced.permissions());
                }
                owners.own_paths.insert(number, path);
                file
            }));
        }
        if !is_convincing || owners.named.is_some() {
            return None;
        }
        owners.named = Some(number);
        // Opening a pipe waits for its reader.
        drop(owners);
        Some(files::create(&self.given, self.kind).inspect(|_| stale::unmark(&self.given)))
    }

    /// Gives the name to this process's file. If that has none, no other's keeps the name.
    pub fn give_to(&self, number: ProcessNumber) -> io::Result<()> {
        let (Some(named), mut owners) = (&self.renamable, lock(&self.owners)) else { return Ok(()) };
        if owners.named == Some(number) {
            return Ok(());
        }
        if let Some(former) = owners.named.take() {
            fs::rename(named, &owners.own_paths[&former])?;
        }
        if let Some(own) = owners.own_paths.get(&number) {
            // The program may have put something there since the run began.
            files::check_replaceable(named, self.kind)?;
            fs::rename(own, named)?;
            stale::unmark(named);
            owners.named = Some(number);
        }
        Ok(())
    }

    pub fn is_held_by(&self, number: ProcessNumber) -> bool {
        lock(&self.owners).named == Some(number)
    }

    /// Where a process's file is now.
    pub fn path_of(&self, number: ProcessNumber) -> Option<PathBuf> {
        let owners = lock(&self.owners);
        if owners.named == Some(number) {
            Some(self.given.clone())
        } else {
            owners.own_paths.get(&number).cloned()
        }
    }

    /// Deletes the file of a process that does not have the name.
    pub fn discard(&self, number: ProcessNumber) {
        let mut owners = lock(&self.owners);
        if owners.named != Some(number)
            && let Some(path) = owners.own_paths.remove(&number)
        {
            _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn programs_before_and_after_an_exec_both_keep_their_files() {
        let folder = tempfile::tempdir().unwrap();
        let named = NamedFile::new(&folder.path().join("a.csv"), FileKind::Csv);
        for number in 0..2 {
            write!(named.open(number, 77, true).unwrap().unwrap(), "{number}").unwrap();
            named.give_to(number).unwrap();
        }
        let contents = [0, 1].map(|number| fs::read_to_string(named.path_of(number).unwrap()).unwrap());
        assert_eq!(contents, ["0", "1"]);
        assert!(named.is_held_by(1));
    }
}
