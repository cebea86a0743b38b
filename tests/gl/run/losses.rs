//! However a program ends, its files have all that it did.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::Duration;

use glowscope::trace::{Event, Reader};

use super::{Group, frames_in, progress, said, signal, with_unruly};
use crate::cli::{column, glowscope, succeed};
use crate::window::wait_until;

/// Reads a whole trace, and gives the program's own calls after its last frame.
fn calls_after_last_frame(path: &Path) -> Vec<String> {
    let (mut reader, mut names) = (Reader::open(path).unwrap(), Vec::new());
    while let Some(event) = reader.next_event().unwrap() {
        match event {
            Event::Call(call) if !call.synthetic => names.push(call.name().to_owned()),
            Event::FrameEnd { .. } => names.clear(),
            _ => {}
        }
    }
    names
}

#[test]
fn every_frame_and_every_call_survives_an_abrupt_end() {
    let folder = with_unruly();
    for (ending, ending_signal, last) in [
        ("_exit", None, None),
        ("interrupt", Some(libc::SIGINT), None),
        ("kill", Some(libc::SIGKILL), None),
        ("crash", Some(libc::SIGSEGV), Some("glTexImage2D")),
        ("crash-in-draw", Some(libc::SIGSEGV), Some("glDrawElements")),
    ] {
        let output = glowscope(
            folder.path(),
            &format!("run --csv a.csv --record a.gltrace -- ./unruly {ending} 150"),
            &[],
        );
        assert!(
            output.status.signal() == ending_signal && said(&output).contains(" 150 frames"),
            "{}",
            said(&output)
        );
        assert_eq!(frames_in(folder.path()), [150; 2], "{ending}");
        let expected: Vec<_> = ["glDrawArrays"; 2].into_iter().chain(last).collect();
        assert_eq!(calls_after_last_frame(&folder.path().join("a.gltrace")), expected, "{ending}");
        if let Some(call) = last {
            assert!(said(&output).contains(&format!("inside {call}")), "{}", said(&output));
            let counted = glowscope(folder.path(), &format!("run -- ./unruly {ending} 2"), &[]);
            assert!(said(&counted).contains(call), "{}", said(&counted));
            succeed(folder.path(), "replay a.gltrace --headless --frames ..150", &[]);
        }
    }
}

/// Starts a program that draws for ever, and gives it at a random moment.
fn at_random_moment(folder: &Path, random: &mut fastrand::Rng) -> (Group, i32) {
    for name in ["progress", "a.csv", "a.gltrace"] {
        _ = std::fs::remove_file(folder.join(name));
    }
    let what = if random.u8(..4) == 0 { "streaming" } else { "steady" };
    let run = Group::start(folder, &format!("run --csv a.csv --record a.gltrace -- ./unruly {what} 1000000"));
    while progress(folder).is_none_or(|(_, frames)| frames == 0) {
        std::thread::sleep(Duration::from_millis(1));
    }
    std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
    (run, progress(folder).unwrap().0)
}

/// `GLOWSCOPE_KILLS=200` gives a longer run.
fn rounds() -> u32 {
    std::env::var("GLOWSCOPE_KILLS").map_or(20, |count| count.parse().unwrap())
}

#[test]
fn killing_the_program_at_random_moments_loses_no_frame() {
    let (folder, mut random) = (with_unruly(), fastrand::Rng::with_seed(1));
    for round in 0..rounds() {
        let (mut run, program) = at_random_moment(folder.path(), &mut random);
        signal(program, libc::SIGKILL);
        assert_eq!(run.wait().signal(), Some(libc::SIGKILL));
        let (finished, [rows, recorded]) = (progress(folder.path()).unwrap().1, frames_in(folder.path()));
        // A frame ends just before its swap, and the program counts it just after.
        assert!((finished..=finished + 1).contains(&rows), "round {round}: {rows} rows of {finished}");
        assert!(
            (finished..=finished + 1).contains(&recorded),
            "round {round}: {recorded} frames of {finished}"
        );
        assert!(calls_after_last_frame(&folder.path().join("a.gltrace")).len() <= 5);
    }
}

#[test]
fn killing_run_at_random_moments_leaves_sound_files_and_a_running_program() {
    let (folder, mut random) = (with_unruly(), fastrand::Rng::with_seed(2));
    let (csv, trace) = (folder.path().join("a.csv"), folder.path().join("a.gltrace"));
    for round in 0..rounds() {
        let (mut run, _) = at_random_moment(folder.path(), &mut random);
        let lines = |text: Vec<u8>| text.iter().filter(|&&byte| byte == b'\n').count();
        let written = std::fs::read(&csv).map_or(0, lines).saturating_sub(1);
        signal(run.id(), libc::SIGKILL);
        run.wait();
        let frames = progress(folder.path()).unwrap().1;
        wait_until(|| progress(folder.path()).unwrap().1 > frames + 3);
        if csv.exists() {
            let numbers = column(&csv, "frame");
            assert!(
                numbers.len() >= written && numbers.iter().copied().eq(0..numbers.len() as u64),
                "round {round}"
            );
            assert!(!column(&csv, "last").contains(&1));
        }
        if trace.exists() {
            calls_after_last_frame(&trace);
        }
    }
}

#[test]
fn a_signal_that_ends_a_launcher_before_its_game_leaves_whole_files() {
    let folder = with_unruly();
    std::fs::write(folder.path().join("launch"), "trap '' TERM; ./unruly steady 1500 & trap - TERM; wait")
        .unwrap();
    let mut run = Group::start(folder.path(), "run --csv a.csv --record a.gltrace -- sh launch");
    wait_until(|| progress(folder.path()).is_some_and(|(_, frames)| frames > 1300));
    signal(-run.id(), libc::SIGTERM);
    assert_eq!(run.wait().signal(), Some(libc::SIGTERM));
    assert_eq!(frames_in(folder.path()), [1500; 2]);
}
