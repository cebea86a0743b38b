//! The panel in a program's own egui, and painted over a program that has none.

use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use glow::*;
use glowscope::GlApi::{self, Compat, Core, Gles};
use glowscope::{Input, Optimize, Overlay, Panel};

use crate::csv_export::read_rows;
use crate::raw::{Gl, generate};
use crate::session::*;

#[test]
fn the_panels_buttons_and_keys_switch_the_profiler_and_export() {
    let (folder, gl) = (tempfile::tempdir().unwrap(), Session::new(Gles, Some(Optimize::OFF)));
    let profiler = gl.profiler.as_ref().unwrap();
    std::fs::write(folder.path().join("glowscope-1.csv"), "mine").unwrap();
    let mut panel = Panel::new(profiler);
    panel.export_directory = folder.path().into();
    let mut harness = Harness::builder().with_size([320.0, 900.0]).build_ui(|ui| panel.ui(ui));
    let frames = |harness: &mut Harness, count| {
        (0..count).for_each(|_| (harness.step(), gl.Clear(0), profiler.end_frame()).1)
    };
    frames(&mut harness, 15);
    harness.get_by_label("Cache (C)").click();
    harness.step();
    assert_eq!(profiler.optimize(), Optimize::CACHE);
    harness.key_press(egui::Key::B);
    frames(&mut harness, 13);
    harness.get_by_label("Export CSV (E)").click();
    harness.run_steps(2);
    harness.get_by_label("Before: off (5 frames)");
    harness.get_by_label("After: cache+batch (3 frames, running)");
    harness.get_by_label_contains("1% low: the mean rate over the slowest 1% of frames");
    harness.get_by_label("Stop CSV (E)").click();
    harness.get_by_label("Reset (R)").click();
    frames(&mut harness, 2);
    harness.get_by_label_contains("Saved 28 frames");
    harness.get_by_label("Before: off (0 frames)");
    assert_eq!(read_rows(&folder.path().join("glowscope-2.csv")).len(), 28);
}

/// Sets state once, in ways that trip egui's painter, and draws frames with or without the overlay between them.
fn set_once(api: GlApi, with_overlay: bool) -> (Vec<Observation>, Vec<u64>) {
    let gl = Session::new(api, Some(Optimize::ALL));
    let unwrapped = Gl::load(gl.context.loader());
    let is_modern = std::env::var(TRUE_GLES2.0).is_err();
    let squares = Squares::new(&gl);
    gl.buffer(ELEMENT_ARRAY_BUFFER, &[0_u8; 4]);
    gl.Viewport(3, 3, 50, 50);
    gl.Scissor(2, 2, 60, 60);
    gl.ColorMask(1, 1, 0, 1);
    gl.CullFace(BACK);
    gl.StencilFunc(ALWAYS, 0, 0);
    [CULL_FACE, STENCIL_TEST].into_iter().for_each(|capability| gl.Enable(capability));
    gl.PixelStorei(UNPACK_ALIGNMENT, 8);
    if is_modern {
        gl.PixelStorei(UNPACK_ROW_LENGTH, 3);
        gl.buffer(PIXEL_UNPACK_BUFFER, &[0_u8; 4]);
        gl.Disablei(BLEND, 2);
        gl.BlendFunci(1, ZERO, ONE);
    }
    gl.ActiveTexture(TEXTURE2);
    gl.Enable(0xDEAD);
    let mut overlay = with_overlay
        .then(|| unsafe { Overlay::new(gl.profiler.as_ref().unwrap(), driver(&gl.context)) }.unwrap());
    for frame in 0..4 {
        gl.Clear(COLOR_BUFFER_BIT);
        squares.draw(frame..frame + 4);
        gl.end_frame();
        let scene = unwrapped.pixels(SIZE);
        gl.observe(scene.chunks(4).map(|pixel| [pixel[0], pixel[1], pixel[3]]).collect::<Vec<_>>());
        if let Some(overlay) = &mut overlay {
            unsafe { overlay.paint(SIZE, 0.5) };
            assert!(frame < 2 || unwrapped.pixels(SIZE) != scene, "nothing was painted");
        }
        let always = [
            VIEWPORT,
            SCISSOR_BOX,
            COLOR_WRITEMASK,
            ACTIVE_TEXTURE,
            UNPACK_ALIGNMENT,
            BLEND_SRC_RGB,
            BLEND_DST_ALPHA,
            SCISSOR_TEST,
            CULL_FACE,
            STENCIL_TEST,
        ];
        gl.observe(always.map(|name| unwrapped.integers(name)));
        gl.observe([ARRAY_BUFFER_BINDING, ELEMENT_ARRAY_BUFFER_BINDING].map(|name| unwrapped.integer(name)));
        if is_modern {
            let mut factor = 0;
            unwrapped.GetIntegeri_v(BLEND_DST_RGB, 1, &mut factor);
            gl.observe((
                factor,
                unwrapped.IsEnabledi(BLEND, 2),
                unwrapped.integer(UNPACK_ROW_LENGTH),
                unwrapped.integer(PIXEL_UNPACK_BUFFER_BINDING),
            ));
        }
    }
    gl.expect_error(INVALID_ENUM);
    gl.expect_error(NO_ERROR);
    gl.ColorMask(1, 1, 1, 1);
    gl.Clear(COLOR_BUFFER_BIT);
    let (observed, frames, _) = gl.finish();
    (observed, frames.iter().flat_map(|frame| [frame.asked.calls, frame.sent.draws]).collect())
}

fn assert_unnoticed(api: GlApi) {
    let [alone, overlaid] = [false, true].map(|with_overlay| set_once(api, with_overlay));
    assert_same(&alone.0, &overlaid.0, api);
    assert_eq!(alone.1, overlaid.1);
}

#[test]
fn the_overlay_leaves_the_programs_state_pixels_errors_and_counts_alone() {
    [Gles, Core, Compat].into_iter().for_each(assert_unnoticed);
}

#[test]
fn the_overlay_is_as_careful_on_gles2() {
    with_environment(&[TRUE_GLES2], || assert_unnoticed(Gles));
}

#[test]
fn the_overlay_is_as_careful_without_vertex_array_objects() {
    with_environment(&[TRUE_GLES2, NO_VERTEX_ARRAYS], || assert_unnoticed(Gles));
}

#[test]
fn the_overlay_paints_the_window_whatever_is_bound_and_takes_only_its_own_input() {
    let gl = Session::new(Gles, Some(Optimize::OFF));
    let profiler = gl.profiler.as_ref().unwrap();
    let mut overlay = unsafe { Overlay::new(profiler, gl.context.loader()) }.unwrap();
    let framebuffer = generate(gl.GenFramebuffers);
    gl.BindFramebuffer(FRAMEBUFFER, framebuffer);
    assert_eq!(['b', 'x'].map(|key| overlay.input(Input::Key(key))), [true, false]);
    (0..3).for_each(|_| unsafe { overlay.paint(SIZE, 0.1) });
    assert_eq!(
        (profiler.optimize(), gl.integer(FRAMEBUFFER_BINDING), gl.GetError()),
        (Optimize::BATCH, framebuffer, NO_ERROR)
    );
    assert_eq!(
        [[2.0, 60.0], [50.0, 4.0]].map(|point| overlay.input(Input::PointerMoved(point))),
        [false, true]
    );
}

#[test]
fn the_panel_analyses_frames_only_while_its_findings_are_open() {
    let gl = Session::new(Gles, Some(Optimize::OFF));
    let (profiler, squares) = (gl.profiler.as_ref().unwrap(), Squares::new(&gl));
    let mut panel = Panel::new(profiler);
    let mut harness = Harness::builder().with_size([320.0, 900.0]).build_ui(|ui| panel.ui(ui));
    let frames =
        |harness: &mut Harness| (0..8).for_each(|_| (squares.draw(0..30), gl.end_frame(), harness.step()).0);
    frames(&mut harness);
    assert!(profiler.frames_since(0).iter().all(|frame| !frame.analyzed));
    harness.get_by_label_contains("Findings").click();
    frames(&mut harness);
    harness.get_by_label_contains("(29 a frame; 29 fewer draws)");
    harness.get_by_label("29  uniform place of program 1");
}
