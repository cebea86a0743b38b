//! The clock of traces and analyses.

use std::sync::LazyLock;
use std::time::Instant;

/// From the first time that it was read.
pub fn nanoseconds() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

/// How long the calling thread has run on a CPU, where the system tells.
pub fn thread_cpu_time() -> Option<std::time::Duration> {
    #[cfg(unix)]
    {
        let mut time = std::mem::MaybeUninit::uninit();
        // SAFETY: there is room for the time, which is read only once it has been written.
        unsafe {
            if libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, time.as_mut_ptr()) == 0 {
                let time = time.assume_init();
                return Some(std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32));
            }
        }
    }
    None
}
