//! `glowscope report` and `view`, run as a user would.

use std::path::Path;

use glow::*;
use glowscope::GlApi::Gles;
use serde_json::Value;

use crate::cli::{GLOWSCOPE, assert_refused, column, glowscope, succeed};
use crate::raw::bytes_of;
use crate::run::{compile, said};
use crate::session::*;
use crate::window::{Display, Running};

fn report(folder: &Path) -> Value {
    serde_json::from_str(&succeed(folder, "report a.gltrace --json", &[])).unwrap()
}

/// The text of the source line that a finding gives for a culprit.
#[track_caller]
fn blamed_line(report: &Value, kind: &str, culprit: &str) -> String {
    let finding =
        report["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] == kind).unwrap();
    let found = finding["culprits"]
        .as_array()
        .unwrap()
        .iter()
        .find(|each| each["what"].as_str().unwrap().contains(culprit));
    let source = &found.unwrap_or_else(|| panic!("no {culprit} in {finding}"))["sites"][0]["stack"][0];
    let text = std::fs::read_to_string(source["file"].as_str().unwrap()).unwrap();
    text.lines().nth(source["line"].as_u64().unwrap() as usize - 1).unwrap().into()
}

fn assert_predictions_are_what_replay_measures(folder: &Path, report: &Value) {
    let predictions = report["optimizer"].as_array().unwrap();
    assert_eq!(predictions.len(), 3, "{}", report["optimizer_note"]);
    for predicted in predictions {
        succeed(
            folder,
            &format!(
                "replay a.gltrace --headless --csv b.csv --optimize {}",
                predicted["optimize"].as_str().unwrap()
            ),
            &[("GLOWSCOPE_EAGER", "1")],
        );
        for name in ["calls", "draws", "driver_calls", "driver_draws"] {
            assert_eq!(
                predicted[name],
                column(&folder.join("b.csv"), name).iter().sum::<u64>(),
                "{name} of {predicted}"
            );
        }
    }
}

#[test]
fn a_c_programs_report_names_its_lines_and_predicts_a_replay() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    compile(folder, "sprites.c", "-O2 -g -o sprites -lEGL -lGLESv2 -lpthread");
    succeed(folder, "run --call-sites --record a.gltrace ./sprites matrix 5 8", &[]);
    let report = report(folder);
    for (kind, culprit, text) in [
        ("uniform", "uniform transform", "glUniformMatrix4fv(transform"),
        ("uniform", "uniform tint", "glUniform4fv(tint"),
        ("atlas", "(48x48)", "glBindTexture(GL_TEXTURE_2D, textures[(int)"),
        ("repeat", "glUseProgram", "glUseProgram(program)"),
        ("wait", "glFinish", "if (finishes) glFinish()"),
    ] {
        assert!(blamed_line(&report, kind, culprit).contains(text), "{kind}: {culprit}");
    }
    assert_predictions_are_what_replay_measures(folder, &report);

    compile(folder, "sprites.c", "-O2 -o sprites -lEGL -lGLESv2 -lpthread");
    succeed(folder, "run --call-sites --record a.gltrace ./sprites matrix 2 8", &[]);
    assert!(
        succeed(folder, "report a.gltrace", &[])
            .contains("sprites has no debug info, so its source lines are unknown. Build C with -g")
    );
}

#[test]
fn the_demos_report_names_its_lines_and_the_tuned_renderers_has_next_to_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    succeed(folder, "demo --headless --size 160x90 --frames 6 --call-sites --record a.gltrace", &[]);
    let naive = report(folder);
    assert!(blamed_line(&naive, "uniform", "u_transform").contains("gl.uniform_matrix_4_f32_slice"));
    assert!(blamed_line(&naive, "atlas", "texture").contains("bind_texture"));
    assert_predictions_are_what_replay_measures(folder, &naive);
    succeed(folder, "demo --headless --size 160x90 --frames 6 --renderer tuned --record a.gltrace", &[]);
    // What is measured, such as the cost of shaders, depends on the machine and not on the renderer.
    let counted: Value =
        serde_json::from_str(&succeed(folder, "report a.gltrace --json --no-predict", &[])).unwrap();
    assert!(counted["findings"].as_array().unwrap().iter().all(|finding| finding["minor"] == true));
}

#[test]
fn the_programs_text_stays_text_in_every_output() {
    const TEXT: &[u8] = b"</td><script>alert(1)</script>\"&\x1b[2J";
    let folder = tempfile::tempdir().unwrap();
    let gl = Session::recorded(Gles, &folder.path().join("a.gltrace"), 0..u64::MAX);
    let squares = Squares::new(&gl);
    gl.ObjectLabel(PROGRAM, squares.program, TEXT.len() as i32, bytes_of(TEXT));
    gl.PushDebugGroup(DEBUG_SOURCE_APPLICATION, 0, TEXT.len() as i32, bytes_of(TEXT));
    squares.draw(0..20);
    gl.PopDebugGroup();
    gl.finish();
    let printed = succeed(folder.path(), "report a.gltrace --html a.html --chrome a.json", &[]);
    let [page, timeline] =
        ["a.html", "a.json"].map(|name| std::fs::read_to_string(folder.path().join(name)).unwrap());
    assert!(printed.contains("<script>") && !printed.contains('\x1b'));
    assert!(
        page.matches("&lt;script&gt;").count() == 3 && !page.contains("<script") && !page.contains("://"),
        "{page}"
    );
    let timeline: Value = serde_json::from_str(&timeline).unwrap();
    let slice = |name: &str| {
        let event = timeline["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .find(|event| event["name"].as_str().unwrap().contains(name))
            .unwrap();
        let [start, length] = ["ts", "dur"].map(|field| event[field].as_f64().unwrap());
        (start, start + length)
    };
    let (frame, group) = (slice("frame 0"), slice("<script>"));
    assert!(frame.0 <= group.0 && group.0 < group.1 && group.1 <= frame.1, "{frame:?} {group:?}");
}

#[test]
fn a_report_needs_no_payloads_driver_or_frames_and_says_what_is_missing() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, no_driver) = (folder.path(), [("__EGL_VENDOR_LIBRARY_FILENAMES", "none.json")]);
    succeed(folder, "demo --headless --size 64x36 --frames 2 --record a.gltrace --no-payloads", &[]);
    let printed = succeed(folder, "report a.gltrace", &[]);
    assert!(printed.contains("u_transform") && printed.contains("recorded without payloads"), "{printed}");
    let sample = format!("report {}/traces/demo-naive.gltrace", env!("CARGO_MANIFEST_DIR"));
    let printed = succeed(folder, &sample, &no_driver);
    assert!(printed.contains("u_transform") && printed.contains("no headless GL context"), "{printed}");
    assert_refused(glowscope(folder, &format!("{sample} --frames 9"), &[]), "has frames 0..3 only");

    let gl = Session::recorded(Gles, &folder.join("a.gltrace"), 0..u64::MAX);
    Squares::new(&gl).draw(0..3);
    drop(gl);
    let output = glowscope(folder, "report a.gltrace", &[]);
    assert!(output.status.success() && said(&output).contains("never swapped"), "{}", said(&output));
    drop(Session::recorded(Gles, &folder.join("a.gltrace"), 5..6));
    assert_refused(glowscope(folder, "report a.gltrace", &[]), "has no calls");
}

#[test]
fn the_viewer_takes_keys_and_a_search_and_closes() {
    let (display, traces) = (Display::start(), Path::new(env!("CARGO_MANIFEST_DIR")).join("traces"));
    let mut viewer =
        Running(display.command(GLOWSCOPE, &traces).args(["view", "demo-naive.gltrace"]).spawn().unwrap());
    display.xdotool("search --sync --name glowscope windowfocus --sync sleep 0.5 key --delay 150 Left p n w Up slash d r a w Return Down");
    crate::window::wait_until(|| {
        (display.xdotool("key Escape sleep 0.2"), viewer.0.try_wait().unwrap().is_some()).1
    });
    assert!(viewer.0.wait().unwrap().success());
}
