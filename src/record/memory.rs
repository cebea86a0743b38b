//! Reads the program's memory on a call's behalf.

use std::ffi::CStr;

use crate::gl::Pointer;
use crate::trace::format::MAX_PAYLOAD_BYTES;

/// Whether memory can be read. A call that GL refuses may come with a size far beyond its pointer's memory.
fn is_readable(start: Pointer, length: usize) -> bool {
    const PAGE: usize = 4096;
    if (start as usize) < PAGE || length > MAX_PAYLOAD_BYTES {
        return false;
    }
    #[cfg(target_os = "linux")]
    if length > PAGE {
        // One byte of each page, copied by the kernel, which reports a fault instead of raising it.
        let probes: Vec<_> = (0..length)
            .step_by(PAGE)
            .chain([length - 1])
            .map(|at| libc::iovec { iov_base: start.wrapping_byte_add(at).cast_mut(), iov_len: 1 })
            .collect();
        let mut copied = [0_u8; 1024];
        return probes.chunks(copied.len()).all(|probes| {
            let local = libc::iovec { iov_base: copied.as_mut_ptr().cast(), iov_len: probes.len() };
            // SAFETY: there is room for a byte from each probe.
            let read = unsafe {
                libc::process_vm_readv(libc::getpid(), &local, 1, probes.as_ptr(), probes.len() as _, 0)
            };
            // A sandbox that forbids the call says nothing of the memory.
            read == probes.len() as isize
                || read < 0 && std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
        });
    }
    true
}

/// The bytes at an address, unless they are plainly not all there.
///
/// # Safety
/// GL must read them if it accepts the call that gives them.
pub unsafe fn readable<'a>(start: Pointer, length: usize) -> Option<&'a [u8]> {
    match length {
        0 => Some(&[]),
        // SAFETY: the caller vouches for small sizes, and large ones are checked.
        _ => is_readable(start, length).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) }),
    }
}

/// A string that ends at a NUL, or after `length` bytes if that is not negative.
pub unsafe fn text<'a>(start: Pointer, length: i32) -> &'a [u8] {
    // SAFETY: the caller vouches that GL reads it in the same way.
    unsafe {
        match usize::try_from(length) {
            _ if start.is_null() => &[],
            Ok(length) => readable(start, length).unwrap_or_default(),
            Err(_) => CStr::from_ptr(start.cast()).to_bytes(),
        }
    }
}
