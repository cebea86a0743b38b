//! Makes `glowscope run` stand for its program where signals and exit status go.

use std::ffi::{c_int, c_void};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

const FORWARDED: [c_int; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM];

static PROGRAM: AtomicI32 = AtomicI32::new(0);

extern "C" fn forward(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel gives a valid record, and `kill` may be called from a handler.
    unsafe {
        // What the terminal sends goes to the whole process group, so the program has it already.
        if (*info).si_code != libc::SI_KERNEL {
            libc::kill(PROGRAM.load(Ordering::Relaxed), signal);
        }
    }
}

/// Call it on the main thread, whose end takes the program with it.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    // SAFETY: `prctl` may be called between fork and exec, and the handler does only what a handler may.
    unsafe {
        // The one signal that cannot be forwarded.
        command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL)));
        let program = command.spawn()?;
        PROGRAM.store(program.id() as i32, Ordering::Relaxed);
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = forward as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        FORWARDED.into_iter().for_each(|signal| _ = libc::sigaction(signal, &action, std::ptr::null_mut()));
        Ok(program)
    }
}

/// Ends as the program did: with its status, or by its signal.
pub fn pass_on(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        // SAFETY: these take plain values. A core dump of this process would only mislead.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
