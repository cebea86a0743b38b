//! No gate passes on a run that is cut off, stale or blank, and no output destroys what is not its own.

use std::fs;
use std::process::Command;

use super::{compile, frames_in, said, with_unruly};
use crate::cli::{GLOWSCOPE, assert_refused, glowscope, succeed};

#[test]
fn a_file_that_is_cut_off_or_skips_frames_passes_no_gate() {
    let folder = with_unruly();
    let folder = folder.path();
    succeed(folder, "run --csv a.csv --record a.gltrace -- ./unruly plain 20", &[]);
    succeed(folder, "verify a.gltrace", &[]);
    let (csv, trace) =
        (fs::read_to_string(folder.join("a.csv")).unwrap(), fs::read(folder.join("a.gltrace")).unwrap());
    let lines: Vec<&str> = csv.lines().collect();
    fs::write(folder.join("short.csv"), lines[..15].join("\n")).unwrap();
    fs::write(folder.join("holed.csv"), [&lines[..5], &lines[6..]].concat().join("\n")).unwrap();
    fs::write(folder.join("short.gltrace"), &trace[..trace.len() - 1]).unwrap();
    succeed(folder, "stats short.gltrace --csv derived.csv", &[]);
    for (file, cause) in [
        ("short.csv", "cut off"),
        ("holed.csv", "skips"),
        ("short.gltrace", "cut off"),
        ("derived.csv", "cut off"),
    ] {
        assert_refused(glowscope(folder, &format!("check {file} --max draws=9"), &[]), cause);
        assert_refused(glowscope(folder, &format!("diff a.csv {file}"), &[]), cause);
    }
    assert_refused(glowscope(folder, "verify short.gltrace", &[]), "cut off");
    let reversed: Vec<&str> = lines[..1].iter().chain(lines[1..].iter().rev()).copied().collect();
    for whole in [reversed.join("\n"), csv.repeat(2)] {
        fs::write(folder.join("whole.csv"), whole).unwrap();
        succeed(folder, "check whole.csv --max draws=9", &[]);
    }
}

#[test]
fn a_run_that_writes_nothing_fails_and_the_last_runs_files_pass_no_gate() {
    let folder = with_unruly();
    let folder = folder.path();
    fs::write(folder.join("static.c"), "int main(void) { return 0; }").unwrap();
    compile(folder, folder.join("static.c").to_str().unwrap(), "-static -o static");
    for (line, cause) in [
        ("--csv a.csv --record a.gltrace -- ./static", "could not be loaded"),
        ("--record a.gltrace -- env -i ./unruly plain 3", "could not be loaded"),
        (
            "--record a.gltrace --record-frames 50..60 -- ./unruly plain 3",
            "ended after 3 frames, before frame 50",
        ),
    ] {
        succeed(folder, "run --csv a.csv --record a.gltrace -- ./unruly plain 3", &[]);
        assert_eq!(frames_in(folder), [3; 2]);
        let before = fs::read(folder.join("a.gltrace")).unwrap();
        let output = glowscope(folder, &format!("run {line}"), &[]);
        assert!(!said(&output).contains("wrote"));
        assert_refused(output, cause);
        assert_eq!(fs::read(folder.join("a.gltrace")).unwrap(), before);
        for gate in ["check a.gltrace --max draws=9", "diff a.gltrace a.gltrace", "verify a.gltrace"] {
            assert_refused(glowscope(folder, gate, &[]), "stale");
        }
    }
}

#[test]
fn verify_vouches_for_no_trace_that_replays_blank() {
    let folder = with_unruly();
    succeed(folder.path(), "run --record a.gltrace -- ./unruly many-contexts 3", &[]);
    assert_refused(glowscope(folder.path(), "verify a.gltrace", &[]), "cannot be verified");
}

#[test]
fn an_output_replaces_neither_the_program_nor_its_input_nor_a_trace() {
    let folder = with_unruly();
    let folder = folder.path();
    succeed(folder, "run --record a.gltrace -- ./unruly plain 2", &[]);
    fs::copy(folder.join("a.gltrace"), folder.join("b.gltrace")).unwrap();
    fs::hard_link(folder.join("a.gltrace"), folder.join("link.gltrace")).unwrap();
    let contents = || ["unruly", "a.gltrace", "b.gltrace"].map(|name| fs::read(folder.join(name)).unwrap());
    let before = contents();
    for (line, cause) in [
        ("run --record unruly -- ./unruly plain 2", "named twice"),
        ("run --csv unruly -- true", "is a program"),
        ("run --record link.gltrace -- cat a.gltrace", "named twice"),
        ("report --json b.gltrace a.gltrace", "is a trace"),
        ("stats a.gltrace --csv link.gltrace", "named twice"),
        ("replay a.gltrace --headless --screenshot b.gltrace", "is a trace"),
    ] {
        assert_refused(glowscope(folder, line, &[]), cause);
    }
    assert!(contents() == before);
}

#[test]
fn standard_output_is_added_to() {
    let folder = with_unruly();
    let script = "echo earlier >log; $G run --csv /dev/stdout -- ./unruly plain 2 >>log";
    assert!(
        Command::new("sh")
            .args(["-c", script])
            .env("G", GLOWSCOPE)
            .current_dir(&folder)
            .output()
            .unwrap()
            .status
            .success()
    );
    let log = fs::read_to_string(folder.path().join("log")).unwrap();
    assert!(log.starts_with("earlier\nframe,") && log.lines().count() == 4, "{log}");
}
