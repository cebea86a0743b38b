//! Lets the program have each signal exactly once, whether it was sent to `glowscope run` or to their process group.
//!
//! A signal does not say which of those it was sent to. So a third process, the witness, waits in the same group: what
//! it has had too was sent to the group, and needs no forwarding.

use std::ffi::c_int;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::Duration;
use std::{io, ptr};

const ENDING: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
const OTHER_FORWARDED: [c_int; 5] =
    [libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM, libc::SIGWINCH, libc::SIGPWR];
/// Without "glowscope" in it, so that `pkill` does not take the witness for the group.
const WITNESS_NAME: &str = "signal-witness";
/// The kernel signals a group's members one after another.
const WITNESS_WAITS: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 10_000_000 };

/// 0 once it has ended.
static PROGRAM: AtomicI32 = AtomicI32::new(0);
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
static WAS_SIGPIPE_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust's runtime changes SIGPIPE before `main`, so only a constructor can see how it was.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_sigpipe() {
        // SAFETY: it only reads the disposition, into a record for which zeros are valid.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGPIPE, ptr::null(), &mut action);
            WAS_SIGPIPE_IGNORED.store(action.sa_sigaction == libc::SIG_IGN, Ordering::Relaxed);
        }
    }
    note_sigpipe
};

fn set_of(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: the set is emptied before it is used.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn forwarded() -> impl Iterator<Item = c_int> {
    ENDING.into_iter().chain(OTHER_FORWARDED).chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
}

/// How signals stood when `glowscope run` started, which is how the program is to find them.
#[derive(Clone, Copy)]
pub struct Inherited {
    mask: libc::sigset_t,
    on_child: libc::sighandler_t,
}

/// Call it before any thread is started. From now on, signals wait for [`forward_to`].
pub fn take_over() -> Inherited {
    let mut mask = set_of([]);
    // SAFETY: both sets are valid. With SIGCHLD ignored, the program's status could not be had.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, &set_of(forwarded().chain([libc::SIGXFSZ])), &mut mask);
        Inherited { mask, on_child: libc::signal(libc::SIGCHLD, libc::SIG_DFL) }
    }
}

impl Inherited {
    pub fn restore_in(self, command: &mut Command) {
        let on_pipe = if WAS_SIGPIPE_IGNORED.load(Ordering::Relaxed) { libc::SIG_IGN } else { libc::SIG_DFL };
        // SAFETY: these may be called between fork and exec.
        unsafe {
            command.pre_exec(move || {
                libc::signal(libc::SIGPIPE, on_pipe);
                libc::signal(libc::SIGCHLD, self.on_child);
                libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, ptr::null_mut());
                Ok(())
            });
        }
    }
}

/// It ends when this is dropped.
pub struct Witness(UnixStream);

impl Witness {
    /// It is not left as a child of this process, whose children are all the program's.
    pub fn start() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(Duration::from_secs(2)))?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0(WITNESS_NAME).env_remove("LD_PRELOAD").stdin(OwnedFd::from(theirs));
        let blocked = set_of(forwarded());
        // SAFETY: these may be called between fork and exec.
        unsafe {
            command.stdout(Stdio::null()).stderr(Stdio::null()).pre_exec(move || {
                libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, ptr::null_mut());
                if libc::fork() != 0 {
                    libc::_exit(0);
                }
                Ok(())
            });
        }
        command.spawn()?.wait()?;
        Ok(Self(ours))
    }

    fn has_had(&mut self, signal: c_int) -> io::Result<bool> {
        let mut answer = [0];
        self.0.write_all(&[signal as u8])?;
        self.0.read_exact(&mut answer)?;
        Ok(answer == [1])
    }
}

/// If this process was started as a witness, it is one until it exits.
pub fn serve_if_witness() {
    if std::env::args_os().next().is_none_or(|name| name != WITNESS_NAME) {
        return;
    }
    let mut signal = 0_u8;
    // SAFETY: each call reads or writes one byte of a local, and standard input is the socket.
    unsafe {
        while libc::read(0, (&raw mut signal).cast(), 1) == 1 {
            let has_had = libc::sigtimedwait(&set_of([signal.into()]), ptr::null_mut(), &WITNESS_WAITS) > 0;
            libc::write(0, [u8::from(has_had)].as_ptr().cast(), 1);
        }
    }
    std::process::exit(0);
}

pub fn forward_to(program: i32, mut witness: Option<Witness>) {
    PROGRAM.store(program, Ordering::Relaxed);
    std::thread::spawn(move || {
        let (set, mut signal) = (set_of(forwarded()), 0);
        // SAFETY: the set is valid, and every thread has its signals blocked.
        while unsafe { libc::sigwait(&set, &mut signal) } == 0 {
            let had_ended = PROGRAM.load(Ordering::Relaxed) == 0;
            let answer = witness.as_mut().map(|witness| witness.has_had(signal));
            if let Some(Err(_)) = answer {
                witness = None;
            }
            let program = PROGRAM.load(Ordering::Relaxed);
            // SAFETY: these take plain values.
            unsafe {
                if program != 0
                    && !(matches!(answer, Some(Ok(true))) && libc::getpgid(program) == libc::getpgrp())
                {
                    libc::kill(program, signal);
                }
            }
            // The first ends the wait for what the program left running. A second ends even a write that is stuck.
            if had_ended && ENDING.contains(&signal) && IS_INTERRUPTED.swap(true, Ordering::Relaxed) {
                die_by(signal);
            }
        }
    });
}

/// Its process id may now be another's.
pub fn note_program_ended() {
    PROGRAM.store(0, Ordering::Relaxed);
}

/// Whether the user has asked for an end since the program ended.
pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Ordering::Relaxed)
}

/// It returns only if that signal does not end a process.
pub fn die_by(signal: c_int) {
    // SAFETY: these take plain values. A core dump of this process would only mislead.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set_of([signal]), ptr::null_mut());
        libc::raise(signal);
    }
}
