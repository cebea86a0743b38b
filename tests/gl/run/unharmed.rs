//! Nothing that the program does, and nothing that befalls `glowscope run`, harms the program.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use super::{Group, frames_in, progress, said, shell, signal, with_unruly};
use crate::cli::{GLOWSCOPE, assert_refused, glowscope, succeed};
use crate::window::wait_until;

const BOTH_FILES: &str = "run --csv a.csv --record a.gltrace --";

fn bash(folder: &Path, script: &str) -> std::process::Output {
    Command::new("bash").args(["-c", script]).env("G", GLOWSCOPE).current_dir(folder).output().unwrap()
}

#[test]
fn no_descriptor_or_thread_of_ours_is_in_the_program() {
    let folder = with_unruly();
    let alone = Command::new("./unruly").args(["count-handles", "5"]).current_dir(&folder).output().unwrap();
    assert_eq!(
        succeed(folder.path(), &format!("{BOTH_FILES} ./unruly count-handles 5"), &[]).as_bytes(),
        alone.stdout
    );
}

#[test]
fn nothing_lands_in_files_that_reuse_descriptors_not_even_a_warning() {
    let folder = with_unruly();
    let output = glowscope(folder.path(), &format!("{BOTH_FILES} ./unruly reuse-descriptors 20"), &[]);
    assert!(output.status.success() && said(&output).contains("nothing is optimised"), "{}", said(&output));
    assert_eq!(std::fs::read(folder.path().join("save")).unwrap(), b"");
    assert_eq!(frames_in(folder.path()), [40; 2]);
}

#[test]
fn exit_in_a_signal_handler_does_not_hang() {
    let folder = with_unruly();
    for _ in 0..25 {
        let mut run = Group::start(folder.path(), &format!("{BOTH_FILES} ./unruly exit-in-handler 1"));
        assert!(run.wait().success());
    }
}

#[test]
fn a_closed_pipe_or_a_limit_on_file_sizes_fails_the_run_and_spares_the_program() {
    let folder = with_unruly();
    // The library cannot be unpacked under the limit.
    succeed(folder.path(), "run true", &[]);
    for (script, cause) in [
        ("set -o pipefail; $G run --csv /dev/stdout -- ./unruly steady 2000 | head -n 2", "Broken pipe"),
        ("ulimit -f 4; $G run --csv a.csv -- ./unruly steady 300", "File too large"),
        ("ulimit -f 4; $G run --record a.gltrace -- ./unruly streaming 20", "File too large"),
        ("$G run --csv /dev/full -- ./unruly steady 20", "No space left"),
    ] {
        assert_refused(bash(folder.path(), script), cause);
        std::fs::remove_file(folder.path().join("finished")).expect(script);
    }
    for file in ["a.csv", "a.gltrace"] {
        assert_eq!(
            glowscope(folder.path(), &format!("check {file} --max draws=9"), &[]).status.code(),
            Some(2)
        );
    }
}

#[test]
fn the_program_plays_on_while_run_is_stopped_and_its_frames_are_kept() {
    let folder = with_unruly();
    let mut run = Group::start(folder.path(), &format!("{BOTH_FILES} ./unruly steady 1500"));
    wait_until(|| progress(folder.path()).is_some());
    signal(run.id(), libc::SIGSTOP);
    wait_until(|| folder.path().join("finished").exists());
    signal(run.id(), libc::SIGCONT);
    assert!(run.wait().success());
    assert_eq!(frames_in(folder.path()), [1500; 2]);
}

#[test]
fn a_recording_that_overflows_while_run_is_stopped_is_given_up_and_reported() {
    let folder = with_unruly();
    let mut run = Group::start(folder.path(), &format!("{BOTH_FILES} ./unruly streaming 400"));
    wait_until(|| progress(folder.path()).is_some());
    signal(run.id(), libc::SIGSTOP);
    wait_until(|| folder.path().join("finished").exists());
    signal(run.id(), libc::SIGCONT);
    assert_eq!(run.wait().code(), Some(2));
    succeed(folder.path(), "check a.csv --max draws=3", &[]);
    assert_refused(glowscope(folder.path(), "check a.gltrace --max draws=3", &[]), "cut off");
}

#[test]
fn the_program_outlives_a_run_that_is_killed() {
    let folder = with_unruly();
    let run = Group::start(folder.path(), &format!("{BOTH_FILES} ./unruly streaming 200"));
    wait_until(|| progress(folder.path()).is_some());
    signal(run.id(), libc::SIGKILL);
    wait_until(|| folder.path().join("finished").exists());
}

#[test]
fn a_signal_arrives_once_whether_it_is_sent_to_run_or_to_the_group() {
    let folder = with_unruly();
    for to_group in [false, true] {
        let mut run = Group::start_with(folder.path(), "run -- ./unruly count-interrupts 1", Stdio::piped());
        let mut lines = BufReader::new(run.0.stdout.take().unwrap()).lines();
        lines.next();
        signal(if to_group { -run.id() } else { run.id() }, libc::SIGINT);
        assert_eq!(lines.next().unwrap().unwrap(), "1 interrupts");
    }
}

#[test]
fn ignored_and_blocked_signals_are_inherited_as_they_were() {
    let folder = tempfile::tempdir().unwrap();
    // Of the first 32, as glibc keeps the next for itself.
    for set_up in ["true", "trap '' PIPE HUP XFSZ"] {
        let [alone, under_run] = ["", "$G run --"].map(|run| {
            bash(
                folder.path(),
                &format!("{set_up}; {run} sed -nE 's/^Sig(Ign|Blk):.{{9}}//p' /proc/self/status"),
            )
            .stdout
        });
        assert!(!alone.is_empty());
        assert_eq!(String::from_utf8(under_run), String::from_utf8(alone));
    }
}

#[test]
fn a_service_that_the_program_leaves_behind_is_not_waited_for() {
    let folder = with_unruly();
    let output = shell(folder.path(), "--csv a.csv", "./unruly plain 12; sleep 60 >&- 2>&- & echo $!");
    let service: i32 = String::from_utf8(output.stdout).unwrap().trim().parse().unwrap();
    assert!(output.status.success() && Path::new(&format!("/proc/{service}/fd/0")).exists());
    signal(service, libc::SIGKILL);
}

#[test]
fn a_long_temporary_folder_and_an_unusable_cache_are_no_obstacle() {
    let folder = with_unruly();
    let long = folder.path().join("long ".repeat(40));
    std::fs::create_dir(&long).unwrap();
    let environment = [("TMPDIR", long.to_str().unwrap()), ("XDG_CACHE_HOME", "/dev/null")];
    succeed(folder.path(), &format!("{BOTH_FILES} ./unruly plain 3"), &environment);
    assert_eq!(frames_in(folder.path()), [3; 2]);
}
