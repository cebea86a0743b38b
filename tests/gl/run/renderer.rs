//! The named files have the frames of the process, and the window, that renders.

use super::{frames_in, said, shell, with_unruly};
use crate::cli::{assert_refused, column, glowscope, succeed};

const BOTH_FILES: &str = "--csv a.csv --record a.gltrace";

#[test]
fn a_probe_never_gets_the_named_files() {
    for script in [
        "./unruly probe 0; ./unruly plain 8; ./unruly probe 0",
        "./unruly plain 1; ./unruly plain 8; ./unruly plain 1",
        "./unruly fork-after-probe 8",
        "./unruly exec 8",
        "./unruly daemon 8",
        "./unruly fork-and-exit 4",
    ] {
        let folder = with_unruly();
        let output = shell(folder.path(), BOTH_FILES, script);
        assert!(output.status.success(), "{script}: {}", said(&output));
        assert_eq!(frames_in(folder.path()), [8; 2], "{script}");
        if script.contains("probe") {
            assert_eq!(folder.path().read_dir().unwrap().count(), 3, "{script} leaves files of no use");
        }
    }
}

#[test]
fn a_child_that_draws_on_in_its_parents_context_has_files_of_its_own() {
    let folder = with_unruly();
    // llvmpipe's own threads would not survive the fork.
    succeed(
        folder.path(),
        &format!("run {BOTH_FILES} -- ./unruly fork-and-draw 30"),
        &[("LP_NUM_THREADS", "0")],
    );
    assert_eq!(frames_in(folder.path()), [30; 2]);
    assert_eq!(column(&folder.path().join("a.csv"), "draws"), [3; 30]);
}

#[test]
fn a_pipe_goes_to_the_renderer_too() {
    let folder = with_unruly();
    for frames in [4, 40] {
        let output =
            shell(folder.path(), "--csv /dev/stdout", &format!("./unruly plain 1; ./unruly plain {frames}"));
        std::fs::write(folder.path().join("a.csv"), output.stdout).unwrap();
        let output = shell(
            folder.path(),
            "--record /dev/stdout",
            &format!("./unruly plain 1; ./unruly plain {frames}"),
        );
        std::fs::write(folder.path().join("a.gltrace"), output.stdout).unwrap();
        assert_eq!(frames_in(folder.path()), [frames; 2]);
    }
}

#[test]
fn a_frame_is_the_main_windows_and_the_summary_tells_of_the_other() {
    let folder = with_unruly();
    let output = glowscope(folder.path(), "run --csv a.csv -- ./unruly two-windows 9", &[]);
    assert_eq!(column(&folder.path().join("a.csv"), "draws"), [41; 9]);
    assert!(said(&output).contains("1 other window, with 9 swaps"), "{}", said(&output));
}

#[test]
fn a_program_that_never_swaps_has_frames_by_an_option_or_by_a_marker() {
    let folder = with_unruly();
    for (line, draws) in [
        ("--frame-end flush -- ./unruly no-swap", [3; 4]),
        ("--frame-end finish -- ./unruly no-swap", [3; 4]),
        ("--frame-end clear -- ./unruly no-swap", [0, 3, 3, 3]),
        ("--frame-end finish -- ./unruly marker-and-swap", [3; 4]),
        ("-- ./unruly marker", [3; 4]),
        ("-- ./unruly marker-and-swap", [3; 4]),
    ] {
        succeed(folder.path(), &format!("run {BOTH_FILES} {line} 4"), &[]);
        assert_eq!(column(&folder.path().join("a.csv"), "draws"), draws, "{line}");
        assert_eq!(frames_in(folder.path()), [4; 2], "{line}");
    }
    assert_refused(glowscope(folder.path(), "run --csv a.csv -- ./unruly no-swap 4", &[]), "--frame-end");
}

#[test]
fn gles_1_is_counted_recorded_and_replayed() {
    let folder = with_unruly();
    succeed(folder.path(), &format!("run {BOTH_FILES} -- ./unruly gles1 4"), &[]);
    assert_eq!(column(&folder.path().join("a.csv"), "draws"), [3; 4]);
    succeed(folder.path(), "replay a.gltrace --headless --screenshot a.png", &[]);
    let picture = crate::cli::read_png(&folder.path().join("a.png"));
    assert!(picture.contains(&255) && picture.contains(&0));
}
