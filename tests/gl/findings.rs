//! What the analysis finds, which must be the same in a running program and in its trace.

use glow::*;
use glowscope::FindingKind::{self, *};
use glowscope::GlApi::{self, Compat, Core, Gles};
use glowscope::{Finding, Report};

use crate::cli::succeed;
use crate::raw::{bytes_of, generate};
use crate::session::*;

const FRAMES: u64 = 4;
const COMPILE_ONLY: u32 = 0x1300;

/// Sets up, draws a frame, and then analyses more frames: live, from a whole trace and from one of those frames alone.
#[track_caller]
fn analyze<T>(api: GlApi, set_up: impl Fn(&Session) -> T, frame: impl Fn(&Session, &Squares, &T)) -> Report {
    let summary = |report: &Report| {
        let counts = |each: &Finding| {
            let culprits: Vec<_> =
                each.culprits.iter().map(|culprit| (culprit.what.clone(), culprit.count)).collect();
            (each.kind, each.count, each.saves_calls, each.saves_draws, culprits)
        };
        let mut findings: Vec<_> = report.findings.iter().map(counts).collect();
        findings.sort();
        let scopes =
            report.scopes.iter().map(|scope| (scope.name.clone(), scope.own.calls, scope.total.draws));
        (report.frames, findings, scopes.collect::<Vec<_>>())
    };
    let mut reports = [0, 2].map(|first| {
        let folder = tempfile::tempdir().unwrap();
        let gl = Session::recorded(api, &folder.path().join("a.gltrace"), first..2 + FRAMES);
        let profiler = gl.profiler.clone().unwrap();
        profiler.set_call_sites(true);
        let (squares, kept) = (Squares::new(&gl), set_up(&gl));
        for number in 0..2 + FRAMES {
            frame(&gl, &squares, &kept);
            (number == 1).then(|| profiler.analyze(FRAMES as u32));
            gl.end_frame();
        }
        let live = profiler.report().unwrap();
        assert_eq!(
            profiler.frames_since(1).iter().map(|frame| frame.analyzed).collect::<Vec<_>>(),
            [false, true, true, true, true]
        );
        drop((gl.finish(), profiler));
        let offline: Report = serde_json::from_str(&succeed(
            folder.path(),
            "report a.gltrace --frames 2.. --json --no-predict",
            &[],
        ))
        .unwrap();
        assert_eq!(summary(&live), summary(&offline), "recorded from frame {first}");
        offline
    });
    std::mem::take(&mut reports[0])
}

#[track_caller]
fn find(report: &Report, kind: FindingKind) -> &Finding {
    report
        .findings
        .iter()
        .find(|finding| finding.kind == kind)
        .unwrap_or_else(|| panic!("no {kind:?} in\n{report}"))
}

/// Each culprit and its count in one frame.
#[track_caller]
fn culprits(report: &Report, kind: FindingKind) -> Vec<(&str, u64)> {
    find(report, kind).culprits.iter().map(|culprit| (&*culprit.what, culprit.count / FRAMES)).collect()
}

fn kinds(report: &Report) -> Vec<FindingKind> {
    let mut kinds: Vec<_> = report.findings.iter().map(|finding| finding.kind).collect();
    kinds.sort();
    kinds
}

fn draw(gl: &Session) {
    gl.DrawArrays(TRIANGLES, 0, 6);
}

#[test]
fn of_two_calls_that_enable_blending_only_the_second_is_flagged_with_its_line() {
    let line = std::cell::Cell::new(0);
    let report = analyze(
        Gles,
        |session| unsafe {
            let loader = session.profiler.as_ref().unwrap().wrap(session.context.loader());
            let gl = Context::from_loader_function_cstr(loader);
            gl.disable(BLEND);
            gl
        },
        |session, _, gl| unsafe {
            gl.enable(BLEND);
            line.set(line!() + 1);
            gl.enable(BLEND);
            draw(session);
            gl.disable(BLEND);
            session.Clear(COLOR_BUFFER_BIT);
        },
    );
    assert_eq!((kinds(&report), culprits(&report, Repeat)), (vec![Repeat], vec![("glEnable: GL_BLEND", 1)]));
    let [site] = &find(&report, Repeat).culprits[0].sites[..] else { panic!("{report}") };
    let source = site.line().unwrap();
    assert!(source.file.as_ref().unwrap().ends_with(file!()) && source.line == Some(line.get()), "{site}");
}

#[test]
fn scopes_and_debug_groups_have_own_and_total_counts() {
    let report = analyze(
        Gles,
        |_| (),
        |gl, _, ()| {
            gl.PushDebugGroup(DEBUG_SOURCE_APPLICATION, 0, 5, bytes_of(b"world, and more"));
            (0..3).for_each(|_| draw(gl));
            let fx = gl.profiler.as_ref().unwrap().scope("fx");
            (0..2).for_each(|_| draw(gl));
            std::thread::sleep(std::time::Duration::from_millis(1));
            drop(fx);
            (0..2).for_each(|_| draw(gl));
            gl.PopDebugGroup();
            draw(gl);
        },
    );
    let draws: Vec<_> = report
        .scopes
        .iter()
        .map(|scope| (&*scope.name, scope.depth, scope.own.draws / FRAMES, scope.total.draws / FRAMES))
        .collect();
    assert_eq!(draws, [("world", 0, 5, 7), ("fx", 1, 2, 2)]);
    let [world, fx] = [0, 1].map(|at| &report.scopes[at]);
    assert!(
        fx.own.cpu_ms >= Some(FRAMES as f64)
            && world.total.cpu_ms == Some(world.own.cpu_ms.unwrap() + fx.own.cpu_ms.unwrap())
    );
}

#[test]
fn scissor_boxes_that_clears_use_are_not_flagged_but_an_unused_value_is() {
    let boxes = |gl: &Session| (0..10).for_each(|at| (gl.Scissor(at, 0, 5, 5), gl.Clear(COLOR_BUFFER_BIT)).0);
    assert_eq!(kinds(&analyze(Gles, |gl| gl.Enable(SCISSOR_TEST), |gl, _, ()| boxes(gl))), []);
    let report = analyze(
        Gles,
        |gl| gl.texture(2),
        |gl, squares, &other| {
            gl.Uniform2f(squares.place, 0.1, 0.0);
            gl.Uniform2f(squares.place, 0.2, 0.0);
            // Each of these is used by the call after it.
            for (unit, texture) in [(TEXTURE1, other), (TEXTURE0, squares.texture)] {
                gl.ActiveTexture(unit);
                gl.BindTexture(TEXTURE_2D, 0);
                gl.BindTexture(TEXTURE_2D, texture);
            }
            draw(gl);
        },
    );
    assert_eq!(
        culprits(&report, Overwritten),
        [("glBindTexture: no texture", 2), ("glUniform2f: uniform place of program 1", 1)]
    );
}

#[test]
fn breaks_name_the_uniform_texture_and_program_by_their_labels() {
    let set_up = |gl: &Session| {
        let (textures, program) = ([gl.texture(0), gl.texture(1)], gl.link([VERTEX, FRAGMENT]).0);
        gl.ObjectLabel(TEXTURE, textures[0], -1, c"grass".as_ptr().cast());
        gl.ObjectLabel(PROGRAM, program, 3, bytes_of(b"skyline"));
        (textures, program)
    };
    let report = analyze(Core, set_up, |gl, squares, &(textures, program)| {
        gl.UseProgram(squares.program);
        for number in 0..8 {
            gl.BindTexture(TEXTURE_2D, textures[number as usize / 2 % 2]);
            gl.Uniform2f(squares.place, number as f32, 0.0);
            // What is set and put back breaks nothing.
            gl.Disable(BLEND);
            gl.Enable(BLEND);
            draw(gl);
        }
        draw(gl);
        for program in [program, squares.program, program] {
            gl.UseProgram(program);
            draw(gl);
        }
    });
    assert_eq!(culprits(&report, Uniform), [("uniform place of program 1", 7)]);
    assert_eq!(culprits(&report, Atlas), [("texture 3 (8x8)", 2), ("texture 2 \"grass\" (4x4)", 1)]);
    assert_eq!(culprits(&report, Program), [("program 4 \"sky\"", 2), ("program 1", 1)]);
    assert_eq!(
        [SameState, Uniform, Atlas, Program].map(|kind| find(&report, kind).saves_draws / FRAMES),
        [1, 4, 3, 2]
    );
    assert!(!kinds(&report).contains(&Blend));
}

#[test]
fn stalls_and_habits_inside_a_frame_are_found() {
    let report = analyze(
        Gles,
        |_| (),
        |gl, squares, ()| {
            for _ in 0..30 {
                gl.BufferSubData(ARRAY_BUFFER, 0, 48, bytes_of(&SQUARE));
                gl.location(squares.program, "tint");
                draw(gl);
                gl.GetError();
            }
            gl.integers(CURRENT_PROGRAM);
            gl.Flush();
            gl.Finish();
            gl.pixels([1, 1]);
            gl.compile(squares.shaders[0], VERTEX);
            generate(gl.GenTextures);
            gl.DeleteBuffers(1, &generate(gl.GenBuffers));
        },
    );
    let expected =
        [(Rewrite, 29), (TinyUploads, 30), (TinyDraws, 30), (Buffer, 29), (Lookup, 30), (ErrorCheck, 30)];
    for (kind, count) in
        expected.into_iter().chain([Query, Flush, Wait, Readback, Compile, Leak].map(|kind| (kind, 1)))
    {
        assert_eq!(find(&report, kind).count, count * FRAMES, "{kind:?}");
    }
    assert_eq!(culprits(&report, Leak), [("texture objects", 1)]);
    assert_eq!(culprits(&report, Query), [("glGetIntegerv: GL_CURRENT_PROGRAM", 1)]);
    assert_eq!(find(&report, Churn).culprits[0].what, "buffer objects");
    assert!(
        find(&report, Compile).measured_ms > Some(0.0)
            && report.findings.is_sorted_by(|a, b| a.cost >= b.cost)
    );
}

#[test]
fn a_ring_buffer_and_a_readback_into_a_buffer_are_no_fault() {
    let report = analyze(
        Gles,
        |gl| gl.buffer(PIXEL_PACK_BUFFER, &[0_u8; 4]),
        |gl, _, &pack| {
            gl.BufferData(ARRAY_BUFFER, 480, std::ptr::null(), STREAM_DRAW);
            for at in 0..4 {
                gl.BufferSubData(ARRAY_BUFFER, at * 48, 48, bytes_of(&SQUARE));
                gl.DrawArrays(TRIANGLES, at as i32 * 6, 6);
            }
            gl.BindBuffer(PIXEL_PACK_BUFFER, pack);
            gl.ReadPixels(0, 0, 1, 1, RGBA, UNSIGNED_BYTE, std::ptr::null());
            gl.BindBuffer(PIXEL_PACK_BUFFER, 0);
        },
    );
    assert_eq!(kinds(&report), [Buffer]);
}

#[test]
fn immediate_mode_draws_are_analysed() {
    let report = analyze(
        Compat,
        |gl| gl.UseProgram(0),
        |gl, _, ()| {
            for _ in 0..25 {
                gl.Begin(TRIANGLES);
                SQUARE.into_iter().for_each(|[x, y]| gl.Vertex2f(x, y));
                gl.End();
            }
        },
    );
    assert_eq!([SameState, TinyDraws].map(|kind| find(&report, kind).count / FRAMES), [24, 25]);
}

#[test]
fn draws_that_could_not_be_one_are_not_said_to_share_their_state() {
    let set_up = |gl: &Session| ([gl.texture(0), gl.texture(1), gl.texture(2)], gl.framebuffer(0));
    let report = analyze(Core, set_up, |gl, squares, &(textures, _)| {
        gl.Uniform1i(gl.location(squares.program, "image"), 3);
        (3..5).for_each(|unit| gl.BindTextureUnit(unit, textures[2]));
        for texture in &textures[..2] {
            gl.FramebufferTexture2D(FRAMEBUFFER, COLOR_ATTACHMENT0, TEXTURE_2D, *texture, 0);
            draw(gl);
        }
        gl.DrawArrays(LINES, 0, 2);
        for texture in [textures[0], textures[2]] {
            gl.BindTextureUnit(3, texture);
            gl.BindTextureUnit(4, textures[2]);
            gl.DrawArrays(LINES, 0, 2);
        }
    });
    // A render target cannot go into an atlas.
    assert_eq!(kinds(&report), [Texture, State, Target, Repeat, Lookup]);
    assert_eq!(culprits(&report, State), [("glDrawArrays: the type of primitive", 1)]);
}

#[test]
fn a_value_that_selects_or_that_unseen_code_may_use_is_not_overwritten() {
    let report = analyze(
        Compat,
        |_| (),
        |gl, _, ()| {
            for unit in [TEXTURE1, TEXTURE0] {
                gl.ActiveTexture(unit);
                gl.Disable(TEXTURE_CUBE_MAP);
            }
            gl.Scissor(0, 0, 1, 1);
            gl.profiler.as_ref().unwrap().forget_state();
            gl.Scissor(0, 0, 2, 2);
            draw(gl);
            gl.CreateProgram();
        },
    );
    assert_eq!((kinds(&report), culprits(&report, Leak)), (vec![Leak], vec![("program objects", 1)]));
}

#[test]
fn a_scope_counts_a_display_lists_draws_and_may_end_in_another_context() {
    let gl = Session::new(Compat, Some(glowscope::Optimize::OFF));
    let (profiler, _squares) = (gl.profiler.as_ref().unwrap(), Squares::new(&gl));
    gl.NewList(1, COMPILE_ONLY);
    (0..3).for_each(|_| draw(&gl));
    gl.EndList();
    let other = gl.share();
    other.switch_to(&gl);
    profiler.analyze(2);
    for _ in 0..3 {
        let scope = profiler.scope("gears");
        gl.CallList(1);
        gl.switch_to(&other);
        drop(scope);
        other.switch_to(&gl);
        draw(&gl);
        gl.end_frame();
    }
    let report = profiler.report().unwrap();
    assert_eq!(report.scopes.iter().map(|scope| scope.total.draws).collect::<Vec<_>>(), [6]);
}
