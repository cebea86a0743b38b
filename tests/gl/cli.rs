//! The `glowscope` command, run as a user would.

use std::path::Path;
use std::process::{Command, Output};

use crate::csv_export::read_rows;
use crate::session::TRUE_GLES2;

pub const GLOWSCOPE: &str = env!("CARGO_BIN_EXE_glowscope");

/// Runs a command line that has no quotes, in `folder`.
pub fn glowscope(folder: &Path, line: &str, environment: &[(&str, &str)]) -> Output {
    Command::new(GLOWSCOPE)
        .args(line.split_whitespace())
        .envs(environment.iter().copied())
        .current_dir(folder)
        .output()
        .unwrap()
}

#[track_caller]
pub fn succeed(folder: &Path, line: &str, environment: &[(&str, &str)]) -> String {
    let output = glowscope(folder, line, environment);
    assert!(output.status.success(), "glowscope {line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn assert_refused(output: Output, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && message.contains(cause), "{}: {message}", output.status);
}

pub fn column(path: &Path, name: &str) -> Vec<u64> {
    read_rows(path).iter().map(|row| row[name].parse().unwrap()).collect()
}

pub fn read_png(path: &Path) -> Vec<u8> {
    let mut reader =
        png::Decoder::new(std::io::Cursor::new(std::fs::read(path).unwrap())).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    pixels
}

#[test]
fn the_proxy_merges_the_demos_draws_and_keeps_its_pixels_on_every_api() {
    for (api, environment) in [("gles", &[][..]), ("gles", &[TRUE_GLES2]), ("core", &[]), ("compat", &[])] {
        let folder = tempfile::tempdir().unwrap();
        let (folder, mut pictures) = (folder.path(), Vec::new());
        for (optimize, most_draws) in [("off", 500), ("cache,batch", 50), ("all", 16)] {
            succeed(
                folder,
                &format!(
                    "demo --headless --api {api} --frames 4 --optimize {optimize} --csv a.csv --screenshot a.png"
                ),
                &[environment, &[("GLOWSCOPE_EAGER", "1")]].concat(),
            );
            assert_eq!(column(&folder.join("a.csv"), "draws"), [500; 4]);
            let sent = column(&folder.join("a.csv"), "driver_draws");
            assert!(sent.iter().all(|&draws| draws <= most_draws), "{api} {optimize}: {sent:?}");
            pictures.push(read_png(&folder.join("a.png")));
        }
        assert!(pictures.iter().all(|picture| *picture == pictures[0]), "{api} {environment:?}");
    }
}

#[test]
fn the_tuned_renderer_needs_a_handful_of_calls_on_gles2() {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        succeed(folder.path(), "demo --headless --frames 3 --renderer tuned --csv a.csv", &[TRUE_GLES2])
            .contains("OpenGL ES 2.0")
    );
    let steady = |name| column(&folder.path().join("a.csv"), name)[2];
    assert_eq!(["draws", "texture_binds", "uniform_uploads"].map(steady), [3, 1, 1]);
}

/// Rungs round positions at different steps, so an edge can take a neighbouring sub-pixel or filter weight.
#[test]
fn every_rung_draws_the_naive_picture_within_4_levels_and_a_twentieth_on_average() {
    let folder = tempfile::tempdir().unwrap();
    let picture = |rung: &str| {
        succeed(
            folder.path(),
            &format!("demo --headless --frames 3 --sprites 2000 --renderer {rung} --screenshot a.png"),
            &[],
        );
        read_png(&folder.path().join("a.png"))
    };
    let naive = picture("naive");
    for rung in ["hoisted", "bind-cache", "state-sort", "atlas", "batched", "instanced", "tuned"] {
        let differences: Vec<u64> =
            picture(rung).iter().zip(&naive).map(|(a, b)| a.abs_diff(*b).into()).collect();
        let (most, mean) =
            (*differences.iter().max().unwrap(), differences.iter().sum::<u64>() as f64 / naive.len() as f64);
        assert!(most <= 4 && mean <= 0.05, "{rung}: at most {most}, {mean} on average");
    }
}

#[test]
fn bench_writes_a_row_for_every_rung_and_proxy_mode() {
    let folder = tempfile::tempdir().unwrap();
    let printed = succeed(
        folder.path(),
        "bench --headless --size 160x90 --sprites 120 --rounds 2 --frames 2 --csv a.csv --json a.json",
        &[],
    );
    let rows = read_rows(&folder.path().join("a.csv"));
    let json: Vec<serde_json::Value> =
        serde_json::from_slice(&std::fs::read(folder.path().join("a.json")).unwrap()).unwrap();
    assert_eq!((rows.len(), json.len(), &*rows[0]["draws"], &*rows[0]["speedup"]), (12, 12, "120", "1.0"));
    assert!(
        printed.starts_with(&rows[0]["device"]) && rows.iter().all(|row| printed.contains(&row["renderer"]))
    );
}

#[test]
fn bad_input_is_refused_before_anything_is_harmed() {
    let folder = tempfile::tempdir().unwrap();
    let kept = folder.path().join("kept.csv");
    std::fs::write(&kept, "mine").unwrap();
    for (arguments, cause) in [
        ("--headless --screenshot missing/a.png", "missing/a.png"),
        ("--headless --optimize fast", "'fast' is not"),
        ("--headless --sprites 99999999", "1..=1000000"),
        ("--headless --size 0x10", "width and height"),
        ("", "--headless"),
    ] {
        assert_refused(
            glowscope(
                folder.path(),
                &format!("demo --csv kept.csv {arguments}"),
                &[("DISPLAY", ""), ("WAYLAND_DISPLAY", "")],
            ),
            cause,
        );
    }
    assert_eq!(std::fs::read_to_string(kept).unwrap(), "mine");
}

#[test]
fn a_disk_that_fills_is_reported_and_leaves_whole_rows() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "ulimit -f 4; exec {GLOWSCOPE} demo --headless --size 32x18 --sprites 5 --frames 200 --csv a.csv"
    );
    let output = Command::new("sh")
        .args(["-c", &script])
        .env("MESA_SHADER_CACHE_DISABLE", "true")
        .current_dir(&folder)
        .output()
        .unwrap();
    assert_refused(output, "cannot write a.csv");
    let frames = column(&folder.path().join("a.csv"), "frame");
    assert!(
        (5..199).contains(&frames.len())
            && std::fs::read_to_string(folder.path().join("a.csv")).unwrap().ends_with(",,0\n")
    );
}

#[test]
fn apitrace_sees_the_draws_that_the_csv_says_were_sent() {
    for optimize in ["off", "cache,batch", "all"] {
        let folder = tempfile::tempdir().unwrap();
        let apitrace = |line: String| {
            let output = Command::new("apitrace").args(line.split(' ')).current_dir(&folder).output();
            String::from_utf8(output.expect("this test needs apitrace; on Debian, install it").stdout)
                .unwrap()
        };
        apitrace(format!(
            "trace -a egl -o a.trace {GLOWSCOPE} demo --headless --size 64x36 --frames 5 --optimize {optimize} --csv a.csv"
        ));
        let seen = apitrace("dump --grep=^glDraw a.trace".into()).matches(" glDraw").count() as u64;
        assert_eq!(
            seen,
            column(&folder.path().join("a.csv"), "driver_draws").iter().sum::<u64>(),
            "{optimize}"
        );
    }
}
