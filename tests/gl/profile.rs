//! `glowscope profile`, the verdict and the findings in milliseconds, on a program with one planted cause at a time.
//! Each cause is many times the rest of its frame, so no test depends on the machine's speed.

use std::path::Path;

use serde_json::Value;

use crate::cli::{assert_refused, column, glowscope, read_png, succeed};
use crate::csv_export::read_rows;
use crate::run::{compile, said};
use crate::session::TRUE_GLES2;

const NO_TIMERS: (&str, &str) =
    ("MESA_EXTENSION_OVERRIDE", "-GL_EXT_disjoint_timer_query -GL_ARB_timer_query");
const WINDOW: u64 = 320 * 240;

/// Records `a.gltrace` and `a.csv`, and gives the summary too.
fn record(arguments: &str, environment: &[(&str, &str)]) -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    compile(folder.path(), "planted.c", "-O1 -g -o planted -lEGL -lGLESv2");
    let line = format!("run --call-sites --record a.gltrace --csv a.csv ./planted {arguments}");
    let output = glowscope(folder.path(), &line, environment);
    assert!(output.status.success(), "{}", said(&output));
    (folder, said(&output))
}

fn json(folder: &Path, line: &str, environment: &[(&str, &str)]) -> Value {
    serde_json::from_str(&succeed(folder, &format!("{line} --json -"), environment)).unwrap()
}

fn profile(folder: &Path, options: &str, environment: &[(&str, &str)]) -> Value {
    json(folder, &format!("profile a.gltrace --seconds 1 {options}"), environment)
}

#[track_caller]
fn find<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|each| each[key] == value)
        .unwrap_or_else(|| panic!("no {value} in {list}"))
}

fn has_finding(report: &Value, kind: &str) -> bool {
    report["findings"].as_array().unwrap().iter().any(|finding| finding["kind"] == kind)
}

fn source_line(site: &Value) -> String {
    let text = std::fs::read_to_string(site["stack"][0]["file"].as_str().unwrap()).unwrap();
    text.lines().nth(site["stack"][0]["line"].as_u64().unwrap() as usize - 1).unwrap().into()
}

#[test]
fn a_dear_shader_comes_first_with_its_line_by_each_method() {
    let (folder, summary) = record("shader 8", &[NO_TIMERS]);
    assert!(summary.contains("Bound by the GPU"), "{summary}");
    for options in ["", "--method leave-out"] {
        let profile = profile(folder.path(), options, &[NO_TIMERS]);
        assert_eq!([&profile["bound"], &profile["programs"][0]["label"]], ["gpu", "culprit"], "{options}");
        assert_eq!([&profile["groups"][0]["label"], &profile["findings"][0]["kind"]], ["effects", "shader"]);
        assert!(source_line(&profile["draws"][0]["site"]).contains("the culprit"));
        let gain = find(&profile["experiments"], "name", "trivial fragment shader")["gain_ms"].as_f64();
        assert!(gain > profile["frame_ms"].as_f64().map(|frame| frame / 2.0), "{}", profile["experiments"]);
        let call = format!("\n{} glDrawArrays", profile["draws"][0]["call"]);
        assert!(succeed(folder.path(), "dump a.gltrace", &[]).contains(&call));
    }
    assert_refused(
        glowscope(folder.path(), "profile a.gltrace --method timers", &[NO_TIMERS]),
        "no timer queries",
    );
}

#[test]
fn pixels_are_exact_on_every_api_with_depth_discard_and_many_layers() {
    for (arguments, environment) in [("stack 3", &[][..]), ("stack 3", &[TRUE_GLES2]), ("stack 3 gl", &[])] {
        let (folder, _) = record(arguments, environment);
        let profile = profile(folder.path(), "", environment);
        let expected =
            [("sky", WINDOW / 2), ("ground", WINDOW / 2), ("culprit", 300 * 64 * 64), ("hud", 500)];
        for (label, pixels) in expected {
            assert_eq!(
                find(&profile["programs"], "label", label)["pixels"],
                pixels,
                "{label} {environment:?}"
            );
        }
        let total: u64 = expected.iter().map(|(_, pixels)| pixels).sum();
        assert_eq!(profile["overdraw"], total as f64 / WINDOW as f64);
        assert_eq!(profile["primitives"], 606);
    }
}

#[test]
fn layers_are_charged_to_their_own_pass_and_scope() {
    let (folder, _) = record("passes 6", &[]);
    let profile = profile(folder.path(), "--html a.html", &[]);
    assert_eq!(profile["passes"].as_array().unwrap().len(), 3);
    assert_eq!([&profile["passes"][0]["pass"], &profile["passes"][0]["pixels"]], [2, 40 * WINDOW]);
    assert!(
        source_line(&find(&profile["findings"], "kind", "layers")["culprits"][0]["sites"][0])
            .contains("a layer")
    );
    let again = &find(&profile["findings"], "kind", "load_store")["culprits"][0]["what"];
    assert!(again.as_str().unwrap().starts_with("pass 3, the window"), "{again}");
    assert_eq!(profile["memory"]["target_bytes"], WINDOW * 4);
    let page = std::fs::read_to_string(folder.path().join("a.html")).unwrap();
    assert!(
        page.matches("data:image/png").count() == 3 && !page.contains("<script") && !page.contains("://")
    );

    let report = succeed(folder.path(), "report a.gltrace", &[]);
    assert!(report.starts_with("Bound by the GPU") && report.contains("shade fewer"), "{report}");
    assert!(report.contains("Blended layers cover the screen") && report.contains("ms to draw"), "{report}");
}

#[test]
fn a_minified_texture_is_found_and_an_atlas_of_the_same_size_is_not() {
    let minified = profile(record("textures 3", &[]).0.path(), "", &[]);
    let culprit = &find(&minified["findings"], "kind", "mipmaps")["culprits"][0]["what"];
    assert!(culprit.as_str().unwrap().contains("\"bricks\" (4096x4096"), "{culprit}");
    assert_eq!(minified["memory"]["largest"][0]["bytes"], 64 << 20);
    assert!(!has_finding(&profile(record("atlas 3", &[]).0.path(), "", &[]), "mipmaps"));
}

#[test]
fn the_programs_own_work_and_sleep_are_its_own() {
    for cause in ["work", "sleep"] {
        let (folder, summary) = record(&format!("{cause} 12"), &[]);
        assert!(summary.contains("Bound by the program"), "{summary}");
        assert_eq!(json(folder.path(), "report a.gltrace", &[])["bound"], "program");
        assert_eq!(profile(folder.path(), "", &[])["bound"], "program");
        let rows = read_rows(&folder.path().join("a.csv"));
        let time = |row: usize, name: &str| rows[row][name].parse::<f64>().unwrap();
        assert!(
            (2..12).all(
                |row| time(row, "program_ms") > 11.0 && time(row, "gl_ms") < time(row, "frame_ms") - 11.0
            )
        );
        let gpu_times = rows[2..].iter().filter_map(|row| row["gpu_ms"].parse::<f64>().ok());
        assert!(gpu_times.fold(f64::MAX, f64::min) < 6.0, "idling is not the GPU's work");
    }
}

#[test]
fn a_large_upload_in_one_frame_is_the_first_finding_and_shows_in_memory() {
    let (folder, _) = record("upload 24", &[]);
    let report = json(folder.path(), "report a.gltrace --no-predict", &[]);
    let upload = find(&report["findings"], "kind", "upload");
    assert!(upload["minor"] == false && upload["frames"] == 1, "{upload}");
    assert!(upload["culprits"][0]["what"].as_str().unwrap().contains("(4096x4096)"));
    assert!(report["first_frame"].as_u64() > Some(0), "loading is left out");
    let [textures, compiles] =
        ["texture_bytes", "compiles"].map(|name| column(&folder.path().join("a.csv"), name));
    assert_eq!((textures[10] - textures[9], &compiles[..2]), (64 << 20, &[12, 0][..]));
    assert_eq!(
        glowscope(folder.path(), "check a.csv --max memory_bytes=1000000", &[]).status.code(),
        Some(1)
    );
}

#[test]
fn a_loop_draws_the_same_when_its_frames_make_delete_and_map_objects() {
    let (folder, _) = record("objects 6", &[]);
    let folder = folder.path();
    succeed(folder, "replay a.gltrace --headless --frames 3..5 --screenshot once.png", &[]);
    for options in ["", "--optimize all", "--csv b.csv"] {
        let line =
            format!("replay a.gltrace --headless --frames 3..5 --loop 9 --screenshot looped.png {options}");
        assert!(succeed(folder, &line, &[]).starts_with("18 frames"));
        assert!(read_png(&folder.join("once.png")) == read_png(&folder.join("looped.png")), "{options}");
    }
    let [calls, memory] = ["calls", "texture_bytes"].map(|name| column(&folder.join("b.csv"), name));
    assert!(calls[3..].iter().all(|&each| each == calls[3]), "{calls:?}");
    assert_eq!(memory[20], memory[14], "a loop must not pile up objects");
}

#[test]
fn nothing_approves_of_a_trace_that_is_cut_off_or_lacks_the_frames() {
    let (folder, _) = record("none 4", &[]);
    let (folder, path) = (folder.path(), folder.path().join("a.gltrace"));
    assert_refused(glowscope(folder, "profile a.gltrace --frames 9", &[]), "has frames 0..4 only");
    assert_refused(glowscope(folder, "profile a.gltrace --json a.csv", &[]), "a.csv");
    let bytes = std::fs::read(&path).unwrap();
    std::fs::write(&path, &bytes[..bytes.len() - 3]).unwrap();
    for line in ["replay a.gltrace --headless", "report a.gltrace"] {
        let output = glowscope(folder, line, &[]);
        assert_eq!(output.status.code(), Some(2), "{line}: {}", said(&output));
    }
}
