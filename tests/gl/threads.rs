//! A context that moves between threads, and safe calls from the wrong thread or after the context has gone.

use std::process::Command;

use glow::*;
use glowscope::GlApi::Gles;
use glowscope::{Optimize, Profiler};

use crate::raw::Gl;
use crate::session::*;

/// Takes a session to a thread that will have it to itself.
struct Moved<'a>(&'a Session, &'a Squares<'a>);

unsafe impl Send for Moved<'_> {}

impl Moved<'_> {
    fn draw_a_frame(self, numbers: std::ops::Range<u32>) {
        let Self(gl, squares) = self;
        gl.context.make_current().unwrap();
        if let Some(profiler) = &gl.profiler {
            profiler.make_current();
        }
        squares.draw(numbers);
        gl.end_frame();
        release_context();
    }
}

/// Leaves no context of the test's current on this thread.
fn release_context() {
    drop(headless(Gles, SIZE));
}

#[test]
fn a_context_moves_between_threads() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let squares = Squares::new(gl).warmed_up();
        gl.end_frame();
        release_context();
        for first in [0, 3, 6] {
            let moved = Moved(gl, &squares);
            std::thread::scope(|scope| _ = scope.spawn(move || moved.draw_a_frame(first..first + 3)));
            if gl.profiler.is_some() {
                assert_eq!(gl.last_frame().asked.draws, 3);
            }
        }
        gl.context.make_current().unwrap();
        if let Some(profiler) = &gl.profiler {
            profiler.make_current();
        }
        squares.draw(9..13);
    });
    assert_eq!(outcome.draws(), (4, 1));
}

/// Runs the test again in a process of its own, and checks that it is told once why a call was ignored.
fn refuses_once(test: impl FnOnce()) {
    const IS_CHILD: &str = "GLOWSCOPE_TEST_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        return test();
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--exact", &name]).env(IS_CHILD, "1").output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}{messages}", String::from_utf8_lossy(&output.stdout));
    assert_eq!(messages.matches("context is not current on this thread").count(), 1, "{messages}");
}

fn call_every_safe_method(profiler: &Profiler) {
    profiler.make_current();
    profiler.flush();
    profiler.forget_state();
    drop(profiler.scope("elsewhere"));
    assert_eq!(profiler.check_state(), [""; 0]);
    profiler.end_frame();
}

#[test]
fn calls_from_another_thread_are_refused_while_the_owner_draws() {
    refuses_once(|| {
        let outcome = same_in_one_mode(|gl| {
            let squares = Squares::new(gl).warmed_up();
            let profiler = gl.profiler.clone();
            std::thread::scope(|scope| {
                if let Some(profiler) = &profiler {
                    scope.spawn(|| (0..2000).for_each(|_| call_every_safe_method(profiler)));
                }
                for _ in 0..50 {
                    squares.draw(0..8);
                    gl.end_frame();
                }
            });
        });
        assert_eq!(outcome.iter().filter(|frame| frame.asked.draws == 8).count(), 50);
    });
}

/// Compares a script with its native run, and gives its frames.
fn same_in_one_mode(script: impl Fn(&Session)) -> Vec<glowscope::FrameStats> {
    let [(native, ..), (proxied, frames, _)] = [None, Some(Optimize::ALL)].map(|optimize| {
        let gl = Session::new(Gles, optimize);
        script(&gl);
        gl.finish()
    });
    assert_same(&native, &proxied, Optimize::ALL);
    frames
}

#[test]
fn calls_after_the_context_has_gone_are_refused() {
    refuses_once(|| {
        let gl = Session::new(Gles, Some(Optimize::ALL));
        Squares::new(&gl).warmed_up().draw(0..3);
        let profiler = gl.profiler.clone().unwrap();
        let frames = profiler.frames_since(0).len();
        drop(gl);
        call_every_safe_method(&profiler);

        // Nor may they act on some other context.
        let other = headless(Gles, SIZE);
        let unwrapped = Gl::load(other.loader());
        let before = unwrapped.pixels(SIZE);
        call_every_safe_method(&profiler);
        assert_eq!((unwrapped.GetError(), unwrapped.pixels(SIZE)), (NO_ERROR, before));
        assert_eq!(profiler.frames_since(0).len(), frames);
    });
}
