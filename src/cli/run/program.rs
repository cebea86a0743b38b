//! The program's process, and those that it leaves behind.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use super::collector::{Collector, POLL, Rendering};
use super::signals::{self, Inherited, Witness};

/// How long a launcher's background processes get to start rendering, once the launcher has ended.
const START_UP: Duration = Duration::from_secs(5);
/// The same where something has rendered already, so that what is left is more likely to be a service.
const HAND_OVER: Duration = Duration::from_secs(1);
/// A signal ends a launcher at once, and the game that it has started a little later.
const SHUT_DOWN: Duration = Duration::from_secs(3);

pub struct Program {
    pub id: i32,
    /// Known once it has ended.
    pub had_library: bool,
    ended: Option<(ExitStatus, Instant)>,
    interrupted: Option<Instant>,
    has_said_it_waits: bool,
}

impl Program {
    pub fn start(command: &mut Command, inherited: Inherited) -> io::Result<Self> {
        // Without one, a signal to the whole group arrives twice, which is better than not at all.
        let witness = Witness::start().ok();
        // SAFETY: it takes plain values. Orphans now become this process's children, so that it knows of them.
        unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
        inherited.restore_in(command);
        let id = command.spawn()?.id() as i32;
        signals::forward_to(id, witness);
        Ok(Self { id, had_library: false, ended: None, interrupted: None, has_said_it_waits: false })
    }

    /// Collects one child that has ended. Gives its id, or 0 if none has, or -1 if there are none.
    fn reap(&mut self, collector: &Collector, options: i32) -> i32 {
        // SAFETY: it writes one record, for which zeros are valid. The child is left for `waitpid`.
        let id = unsafe {
            let mut found: libc::siginfo_t = std::mem::zeroed();
            let failed =
                libc::waitid(libc::P_ALL, 0, &mut found, libc::WEXITED | libc::WNOWAIT | options) < 0;
            if failed { -1 } else { found.si_pid() }
        };
        if id <= 0 {
            return id;
        }
        let is_program = id == self.id && self.ended.is_none();
        if is_program {
            signals::note_program_ended();
            let name = std::fs::read(format!("/proc/{id}/comm")).ok();
            self.had_library =
                collector.was_loaded_as(name.as_deref().and_then(|name| name.strip_suffix(b"\n")));
        }
        let mut status = 0;
        // SAFETY: it writes one value.
        unsafe { libc::waitpid(id, &mut status, 0) };
        if is_program {
            self.ended = Some((ExitStatus::from_raw(status), Instant::now()));
        }
        id
    }

    /// Whether the program has ended, and has not merely started the real one in the background.
    pub fn is_over(&mut self, collector: &Collector) -> bool {
        let has_children = loop {
            if let last @ ..=0 = self.reap(collector, libc::WNOHANG) {
                break last == 0;
            }
        };
        let Some((status, at)) = self.ended else { return false };
        if !has_children {
            return true;
        }
        if signals::is_interrupted() || status.signal().is_some() {
            let since = self.interrupted.get_or_insert_with(Instant::now);
            return since.elapsed() > SHUT_DOWN || !matches!(collector.rendering(), Rendering::Running(_));
        }
        match collector.rendering() {
            Rendering::Running(name) => {
                if !std::mem::replace(&mut self.has_said_it_waits, true) {
                    crate::warn(format!("waiting for {name}, which the program has left running"));
                }
                false
            }
            Rendering::NotYet => !status.success() || at.elapsed() > START_UP,
            Rendering::Done => !status.success() || at.elapsed() > HAND_OVER,
        }
    }

    pub fn wait(&mut self, collector: &Collector) -> ExitStatus {
        loop {
            let Some((status, _)) = self.ended else {
                self.reap(collector, 0);
                continue;
            };
            if self.is_over(collector) {
                return status;
            }
            std::thread::sleep(POLL);
        }
    }
}

/// Ends as the program did: with its status, or by its signal.
pub fn pass_on(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        signals::die_by(signal);
    }
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
