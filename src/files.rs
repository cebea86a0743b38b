//! Creates output files without destroying a file of another kind.

#![cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the command writes every kind"))]

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// What an output holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Trace,
    Csv,
    Json,
    Html,
    Png,
}

/// What the first bytes of a file say that it is.
#[derive(Debug, PartialEq, Eq)]
enum Contents {
    Output(FileKind),
    Other(&'static str),
    Unknown,
}

impl FileKind {
    fn name(self) -> &'static str {
        match self {
            Self::Trace => "a trace",
            Self::Csv => "a CSV file",
            Self::Json => "a JSON file",
            Self::Html => "a web page",
            Self::Png => "a PNG image",
        }
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Trace => "gltrace",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Html => "html",
            Self::Png => "png",
        }
    }
}

fn recognize(start: &[u8]) -> Contents {
    let text = start.trim_ascii_start().to_ascii_lowercase();
    let packed: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    if start.starts_with(b"GLTRACE\0") {
        Contents::Output(FileKind::Trace)
    } else if start.starts_with(b"\x89PNG") {
        Contents::Output(FileKind::Png)
    } else if start.starts_with(b"\x7FELF") || start.starts_with(b"#!") {
        Contents::Other("a program")
    } else if start.starts_with(b"PK\x03\x04") {
        Contents::Other("a spreadsheet or a zip file")
    } else if [&b"frame,"[..], b"renderer,"].iter().any(|header| text.starts_with(header)) {
        Contents::Output(FileKind::Csv)
    } else if text.starts_with(b"<!doctype html") {
        Contents::Output(FileKind::Html)
    } else if packed.starts_with(b"{\"") || packed.starts_with(b"[{") {
        Contents::Output(FileKind::Json)
    } else {
        Contents::Unknown
    }
}

/// The descriptor of this process that a path such as `/dev/stdout` or `/dev/fd/3` stands for.
pub fn named_descriptor(path: &Path) -> Option<i32> {
    const MAX_LINKS: usize = 40;
    let folders = ["/proc/self/fd", "/dev/fd"].map(|folder| Path::new(folder).canonicalize().ok());
    let mut path = std::path::absolute(path).ok()?;
    for _ in 0..MAX_LINKS {
        let folder = path.parent()?.canonicalize().ok()?;
        if folders.iter().flatten().any(|descriptors| *descriptors == folder) {
            return path.file_name()?.to_str()?.parse().ok();
        }
        path = folder.join(path.read_link().ok()?);
    }
    None
}

/// Whether writing to the path adds to a pipe, a device or an open descriptor, and so replaces nothing.
pub fn is_stream(path: &Path) -> bool {
    named_descriptor(path).is_some() || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Fails if the path has a file in it that an output of this kind must not replace.
pub fn check_replaceable(path: &Path, kind: FileKind) -> io::Result<()> {
    if is_stream(path) || !path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
        return Ok(());
    }
    let mut start = Vec::new();
    File::open(path)?.take(256).read_to_end(&mut start)?;
    // A link's own name says nothing of the file that would be lost.
    let is_named_so =
        path.canonicalize()?.extension().is_some_and(|ending| ending.eq_ignore_ascii_case(kind.extension()));
    let found = match recognize(&start) {
        Contents::Output(found) if found == kind => return Ok(()),
        Contents::Unknown if is_named_so => return Ok(()),
        Contents::Output(found) => found.name(),
        Contents::Other(name) => name,
        Contents::Unknown => "a file of another kind",
    };
    let message =
        format!("it is {found}, which {} must not replace; delete it or pick another name", kind.name());
    Err(io::Error::new(io::ErrorKind::AlreadyExists, message))
}

/// Starts an output. It replaces only a file of its own kind, and writes on from where a descriptor stands.
pub fn create(path: &Path, kind: FileKind) -> io::Result<File> {
    // Opening it again would empty the file that a shell has opened with `>>`.
    #[cfg(unix)]
    if let Some(descriptor) = named_descriptor(path) {
        path.metadata()?;
        // SAFETY: the path exists, so the descriptor is open.
        return Ok(unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?.into());
    }
    check_replaceable(path, kind)?;
    File::create(path)
}

/// Writes a whole output, as [`create`] starts one.
pub fn write(path: &Path, kind: FileKind, bytes: &[u8]) -> io::Result<()> {
    io::Write::write_all(&mut create(path, kind)?, bytes)
}

/// Makes a write fail with an error, where a closed pipe or a limit on file sizes would end the process by a signal.
pub fn without_signals<T>(write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    #[cfg(unix)]
    // SAFETY: every set is initialised before it is read, and the thread's mask is put back.
    unsafe {
        let set_of = |signals: &[i32]| {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            for &signal in signals {
                libc::sigaddset(&mut set, signal);
            }
            set
        };
        let (signals, mut before, mut pending) = ([libc::SIGPIPE, libc::SIGXFSZ], set_of(&[]), set_of(&[]));
        libc::pthread_sigmask(libc::SIG_BLOCK, &set_of(&signals), &mut before);
        let written = write();
        if written.is_err() && libc::sigpending(&mut pending) == 0 {
            for signal in signals {
                if libc::sigismember(&pending, signal) == 1 && libc::sigismember(&before, signal) == 0 {
                    libc::sigwait(&set_of(&[signal]), &mut 0);
                }
            }
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        written
    }
    #[cfg(not(unix))]
    write()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_output_replaces_only_its_own_kind() {
        let folder = tempfile::tempdir().unwrap();
        for (name, contents, kind, is_replaced) in [
            ("a.csv", "frame,frame_ms\n", FileKind::Csv, true),
            ("results", "frame,frame_ms\n", FileKind::Csv, true),
            ("b.csv", "Frame;Draws\n", FileKind::Csv, true),
            ("empty.txt", "", FileKind::Trace, true),
            ("out", "{\n  \"frames\": 1}", FileKind::Json, true),
            ("a.json", "GLTRACE\0\x02", FileKind::Json, false),
            ("a.gltrace", "#!/bin/sh\n", FileKind::Trace, false),
            ("save.dat", "SAVEGAME", FileKind::Trace, false),
            ("budget.toml", "[max]\ndraws = 1", FileKind::Json, false),
        ] {
            let path = folder.path().join(name);
            std::fs::write(&path, contents).unwrap();
            assert_eq!(create(&path, kind).is_ok(), is_replaced, "{name}");
            assert_eq!(std::fs::read_to_string(&path).unwrap(), if is_replaced { "" } else { contents });
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_descriptor_is_added_to() {
        use std::io::Write;
        use std::os::fd::AsRawFd;

        let mut log = tempfile::NamedTempFile::new().unwrap();
        log.write_all(b"earlier\n").unwrap();
        let path = format!("/dev/fd/{}", log.as_raw_fd());
        create(path.as_ref(), FileKind::Csv).unwrap().write_all(b"frame\n").unwrap();
        assert_eq!(std::fs::read_to_string(log.path()).unwrap(), "earlier\nframe\n");
        assert_eq!(named_descriptor("/dev/stdout".as_ref()), Some(1));
    }
}
