//! Bytes that are kept in case of a capture. They go to disk, so that the program does not grow by them.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::lock;

/// Less than this is not worth holding a segment for.
const SMALL_BYTES: usize = 512;
const SEGMENT_BYTES: usize = 2 << 20;

enum Storage {
    Memory(Vec<u8>),
    #[cfg(unix)]
    File(MappedFile),
}

/// Its space is freed with the last of the clones of anything in its segment.
#[derive(Clone)]
pub struct Spilled {
    segment: Arc<Mutex<Storage>>,
    range: Range<usize>,
}

impl Spilled {
    pub fn in_memory(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), segment: Arc::new(Mutex::new(Storage::Memory(bytes))) }
    }

    pub fn read<R>(&self, work: impl FnOnce(&[u8]) -> R) -> R {
        match &*lock(&self.segment) {
            Storage::Memory(bytes) => work(&bytes[self.range.clone()]),
            #[cfg(unix)]
            Storage::File(file) => file.read(|bytes| work(&bytes[self.range.clone()])),
        }
    }
}

/// Gathers bytes into a segment, and writes that out when it is full. If that fails, it stays in memory.
#[derive(Default)]
pub struct Spill {
    open: Option<Arc<Mutex<Storage>>>,
}

impl Spill {
    pub fn keep(&mut self, bytes: Vec<u8>) -> Spilled {
        if bytes.len() < SMALL_BYTES {
            return Spilled::in_memory(bytes);
        }
        if bytes.len() >= SEGMENT_BYTES {
            let spilled = Spilled::in_memory(bytes);
            write_out(&mut lock(&spilled.segment));
            return spilled;
        }
        let segment = self.open.take().unwrap_or_else(|| Arc::new(Mutex::new(Storage::Memory(Vec::new()))));
        let mut storage = lock(&segment);
        let range = match &mut *storage {
            Storage::Memory(open) => {
                open.extend_from_slice(&bytes);
                open.len() - bytes.len()..open.len()
            }
            #[cfg(unix)]
            Storage::File(_) => return Spilled::in_memory(bytes),
        };
        if range.end >= SEGMENT_BYTES {
            write_out(&mut storage);
        } else {
            self.open = Some(segment.clone());
        }
        drop(storage);
        Spilled { segment, range }
    }
}

#[cfg(unix)]
fn write_out(storage: &mut Storage) {
    if let Storage::Memory(bytes) = storage
        && let Some(file) = MappedFile::of(bytes)
    {
        *storage = Storage::File(file);
    }
}

#[cfg(not(unix))]
fn write_out(_: &mut Storage) {}

/// A file with no name and no descriptor, so that the program can neither close it nor leave it behind.
#[cfg(unix)]
struct MappedFile {
    address: usize,
    length: usize,
}

#[cfg(unix)]
impl MappedFile {
    fn of(bytes: &[u8]) -> Option<Self> {
        // `/tmp` is often memory.
        let chosen = std::env::var_os("TMPDIR").map(std::path::PathBuf::from);
        let folders = chosen.into_iter().chain(["/var/tmp".into(), std::env::temp_dir()]);
        folders.into_iter().find_map(|folder| Self::in_folder(&folder, bytes).ok())
    }

    fn in_folder(folder: &std::path::Path, bytes: &[u8]) -> std::io::Result<Self> {
        use std::io::Write;
        use std::os::fd::AsRawFd;

        let mut file = tempfile::tempfile_in(folder)?;
        crate::files::without_signals(|| file.write_all(bytes))?;
        let (anywhere, length) = (std::ptr::null_mut(), bytes.len());
        // SAFETY: it maps a new range, of a file that nothing else can open.
        let address =
            unsafe { libc::mmap(anywhere, length, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        if address == libc::MAP_FAILED {
            return Err(std::io::Error::last_os_error());
        }
        Ok(Self { address: address as usize, length })
    }

    fn read<R>(&self, work: impl FnOnce(&[u8]) -> R) -> R {
        // SAFETY: the mapping lives as long as this does, and nothing writes the file.
        let result = work(unsafe { std::slice::from_raw_parts(self.address as *const u8, self.length) });
        // SAFETY: the pages can be read from the file again.
        unsafe { libc::madvise(self.address as *mut _, self.length, libc::MADV_DONTNEED) };
        result
    }
}

#[cfg(unix)]
impl Drop for MappedFile {
    fn drop(&mut self) {
        // SAFETY: nothing borrows it any more.
        unsafe { libc::munmap(self.address as *mut _, self.length) };
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn bytes_of_any_size_come_back_and_most_of_them_leave_memory() {
        let mut spill = Spill::default();
        let sizes = [0, 10, 600, 1 << 20, 3 << 20, 1 << 20, 700];
        let bytes_of = |at: usize| vec![at as u8; sizes[at]];
        let kept: Vec<_> = (0..sizes.len()).map(|at| spill.keep(bytes_of(at))).collect();
        for (at, kept) in kept.iter().enumerate() {
            assert!(kept.read(|bytes| bytes == bytes_of(at)));
        }
        let is_on_disk = |kept: &Spilled| matches!(*lock(&kept.segment), Storage::File(_));
        assert_eq!(
            kept.iter().map(is_on_disk).collect::<Vec<_>>(),
            [false, false, true, true, true, true, false]
        );
    }
}
