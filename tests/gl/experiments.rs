//! Experiments in a running program.

use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use glow::*;
use glowscope::GlApi::{Compat, Core, Gles};
use glowscope::{Experiment, Optimize, Panel};

use crate::session::*;

/// Draws a frame under an experiment, and gives what the program can see of it. Then does the same without one.
fn during_and_after(api: glowscope::GlApi, experiment: Option<Experiment>) -> [Vec<Observation>; 2] {
    [true, false].map(|is_during| {
        let gl = Session::new(api, Some(Optimize::ALL));
        let (squares, profiler) = (Squares::new(&gl).warmed_up(), gl.profiler.as_ref().unwrap());
        profiler.set_experiment(experiment);
        squares.draw(0..20);
        if !is_during {
            gl.end_frame();
            assert_eq!(gl.last_frame().experiment, experiment);
            profiler.set_experiment(None);
            gl.Clear(COLOR_BUFFER_BIT);
            squares.draw(20..40);
        }
        gl.observe([
            gl.integer(CURRENT_PROGRAM),
            gl.integer(TEXTURE_BINDING_2D),
            gl.IsEnabled(SCISSOR_TEST).into(),
        ]);
        gl.expect_error(NO_ERROR);
        gl.observe_pixels();
        gl.finish().0
    })
}

#[test]
fn each_experiment_changes_the_picture_and_leaves_nothing_behind() {
    for api in [Gles, Core, Compat] {
        let [plain_during, plain_after] = during_and_after(api, None);
        for &experiment in Experiment::ALL {
            let [during, after] = during_and_after(api, Some(experiment));
            assert!(first_difference(&plain_during, &during).is_some(), "{api:?} {experiment}");
            assert_same(&plain_after, &after, (api, experiment));
        }
    }
}

#[test]
fn the_panel_opens_with_the_verdict_and_warns_of_an_experiment() {
    let gl = Session::new(Gles, Some(Optimize::OFF));
    let (profiler, squares) = (gl.profiler.as_ref().unwrap(), Squares::new(&gl));
    let mut panel = Panel::new(profiler);
    let mut harness = Harness::builder().with_size([320.0, 900.0]).build_ui(|ui| panel.ui(ui));
    let frames = |harness: &mut Harness, count| {
        for _ in 0..count {
            harness.step();
            squares.draw(0..4);
            gl.end_frame();
        }
    };
    frames(&mut harness, 3);
    harness.get_by_label_contains("Bound by ");
    harness.get_by_label_contains("Experiments").click();
    frames(&mut harness, 3);
    harness.get_by_label("no draws").click();
    frames(&mut harness, 3);
    harness.get_by_label_contains("The picture is wrong on purpose");
    harness.get_by_label_contains("After: no draws");
    assert_eq!((gl.last_frame().asked.draws, gl.last_frame().sent.draws), (4, 0));
}
