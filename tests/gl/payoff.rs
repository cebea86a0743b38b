//! Merging where it pays, and only there. The null driver has the cheapest draws, and so is the hardest to beat.

use glow::*;
use glowscope::GlApi::Gles;
use glowscope::{BreakReason, FrameDetail, FrameStats, Optimize};

use crate::raw::bytes_of;
use crate::session::*;

/// Runs a script's frame 40 times, and gives the frames, with the calls to a function that the driver got in them all.
fn run(function: &str, frame: impl Fn(&Session, &Squares), check: impl Fn(&[FrameStats], FrameDetail, u64)) {
    with_environment(&[("GALLIUM_NOOP", "1")], || {
        let gl = Session::new(Gles, Some(Optimize::ALL));
        let (profiler, squares, mut calls) = (gl.profiler.as_ref().unwrap(), Squares::new(&gl), 0);
        profiler.set_eager(false);
        gl.end_frame();
        for _ in 0..40 {
            frame(&gl, &squares);
            gl.end_frame();
            calls += profiler.last_frame_detail().functions.get(function).map_or(0, |count| count.sent);
        }
        check(&profiler.frames_since(1), profiler.last_frame_detail(), calls);
    });
}

#[test]
fn a_long_run_is_merged_from_the_second_frame_with_one_variant() {
    run(
        "glLinkProgram",
        |_, squares| squares.draw(0..256),
        |frames, _, links| {
            assert!(frames[1..].iter().all(|frame| frame.sent.draws == 2), "{frames:?}");
            assert_eq!(links, 1);
        },
    );
}

#[test]
fn batches_share_their_storage_and_their_state() {
    let frame = |gl: &Session, squares: &Squares| {
        for run in 0..4 {
            gl.BlendFunc(SRC_ALPHA, [ONE, ZERO][run % 2]);
            squares.draw(0..100);
        }
    };
    run("glBufferData", frame, |frames, detail, allocations| {
        assert_eq!(frames.last().unwrap().sent.draws, 4);
        assert!(allocations < 8 && detail.functions["glUseProgram"].sent == 2, "{allocations} {detail:?}");
        assert_eq!(Vec::from_iter(detail.causes), [("the blend func changed".to_owned(), 3)]);
    });
}

#[test]
fn short_runs_are_forwarded_with_their_cause_and_get_no_variant() {
    let frame = |gl: &Session, squares: &Squares| {
        gl.BindBuffer(ARRAY_BUFFER, 0);
        gl.VertexAttribPointer(0, 2, FLOAT, 0, 0, bytes_of(&SQUARE));
        for number in 0..300 {
            gl.BlendFunc(SRC_ALPHA, [ONE, ZERO][number as usize / 3 % 2]);
            squares.draw([number]);
        }
    };
    run("glLinkProgram", frame, |frames, detail, links| {
        assert!(frames.iter().map(|frame| frame.sent.uploads).sum::<u64>() < 30);
        assert_eq!((links, detail.causes.values().sum::<u64>()), (0, 300));
        assert!(!detail.breaks.contains_key(&BreakReason::Fruitless), "{detail:?}");
    });
}

#[test]
fn meshes_that_cost_more_to_copy_than_to_draw_are_forwarded() {
    let frame = |gl: &Session, _: &Squares| {
        gl.BufferData(ARRAY_BUFFER, 48 * 50, bytes_of(&[SQUARE; 50]), STATIC_DRAW);
        for _ in 0..300 {
            gl.DrawArrays(TRIANGLES, 0, 300);
        }
    };
    run("glDrawArrays", frame, |_, _, draws| assert!(draws > 300 * 40 * 99 / 100, "{draws}"));
}

#[test]
fn a_program_that_is_linked_in_every_frame_is_compiled_no_more_than_once() {
    let frame = |gl: &Session, squares: &Squares| {
        gl.LinkProgram(squares.program);
        squares.draw(0..300);
    };
    run("glLinkProgram", frame, |_, _, links| assert!(links <= 41, "{links}"));
}

#[test]
fn a_program_with_ever_new_kinds_of_draw_is_left_untried() {
    let frame = |gl: &Session, _: &Squares| {
        gl.BufferData(ARRAY_BUFFER, 48 * 64, bytes_of(&[SQUARE; 64]), STATIC_DRAW);
        for count in 4..384 {
            for mode in [TRIANGLES, POINTS, LINES] {
                gl.DrawArrays(mode, 0, count);
            }
        }
    };
    run("glDrawArrays", frame, |_, detail, _| assert!(detail.breaks[&BreakReason::Fruitless] > 100));
}
