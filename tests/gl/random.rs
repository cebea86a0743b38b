//! Random programs, which must observe and draw the same with and without the proxy.
//!
//! `GLOWSCOPE_SEEDS=A..B` runs other seeds, or more of them. A program that differs is shrunk, and its calls printed.

use std::ffi::CStr;

use glowscope::{FrameStats, Optimize};

use crate::call_log::logged;
use crate::fuzzer::{COMPAT, CORE, Dialect, Feature, GLES2, GLES3, Program, Runner};
use crate::raw::Pointer;
use crate::session::*;
use crate::shrink::shrink;

/// Functions that replace the driver's under the proxy, but not in the native run.
type StandIns<'a> = &'a [(&'a CStr, Pointer)];

fn session(program: &Program, optimize: Option<Optimize>, stand_ins: StandIns) -> Session {
    let (api, has_depth) = (program.dialect.api, !program.has(Feature::NoDepthBuffer));
    let context = if has_depth { headless(api, SIZE) } else { headless_without_depth(api, SIZE) };
    Session::on_context(api, context, optimize, stand_ins)
}

fn run(
    program: &Program,
    optimize: Option<Optimize>,
    stand_ins: StandIns,
) -> (Vec<Observation>, Vec<FrameStats>) {
    let gl = session(program, optimize, stand_ins);
    program.run(&gl);
    let (observed, frames, _) = gl.finish();
    (observed, frames)
}

/// Gives the optimised run's frames, or how it differs from the native one.
fn compare(program: &Program, stand_ins: StandIns) -> Result<Vec<FrameStats>, String> {
    let (native, _) = run(program, None, &[]);
    let (proxied, frames) = run(program, Some(Optimize::ALL), stand_ins);
    first_difference(&native, &proxied).map_or(Ok(frames), Err)
}

/// A program that differs, cut down as far as it goes.
struct Failure {
    difference: String,
    set_up: Vec<String>,
    calls: Vec<String>,
}

impl Failure {
    fn of(program: &Program, stand_ins: StandIns) -> Self {
        let with = |steps: &[_]| Program { steps: steps.to_vec(), ..program.clone() };
        let shrunk = with(&shrink(program.steps.clone(), |steps| compare(&with(steps), stand_ins).is_err()));
        let mut difference =
            compare(&shrunk, stand_ins).err().unwrap_or("it differs only in some runs".into());
        if first_difference(&run(&shrunk, None, &[]).0, &run(&shrunk, None, &[]).0).is_some() {
            difference += "; two runs with no proxy differ too, so suspect the program";
        }
        // Through the proxy, so that the log has the ends of frames and the changes of mode.
        let gl = session(&shrunk, Some(Optimize::ALL), stand_ins);
        let (mut runner, set_up) = logged(|| Runner::set_up(&gl, &shrunk));
        let ((), calls) = logged(|| runner.run(&shrunk.steps));
        Self { difference, set_up, calls }
    }

    /// The set-up is long, so it goes to a file.
    fn report(&self, program: &Program) -> String {
        let Program { seed, features, .. } = program;
        let test = std::thread::current().name().unwrap_or("random").replace(':', "-");
        let path = format!("{}/{test}-{seed}.txt", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(&path, [&self.set_up[..], &self.calls].concat().join("\n") + "\n").unwrap();
        format!(
            "seed {seed}, with {features:?}: {}\nThese calls are enough, after the set-up in {path}:\n    {}\n",
            self.difference,
            self.calls.join("\n    ")
        )
    }
}

fn seeds() -> std::ops::Range<u64> {
    let range = std::env::var("GLOWSCOPE_SEEDS").unwrap_or("0..15".into());
    let (first, end) = range.split_once("..").expect("GLOWSCOPE_SEEDS is A..B");
    first.parse().unwrap()..end.parse().unwrap()
}

fn fuzz(dialect: &'static Dialect) {
    let (mut asked, mut sent, mut dropped) = (0, 0, 0);
    for seed in seeds() {
        let program = Program::new(dialect, seed);
        let Ok(frames) = compare(&program, &[]) else {
            panic!("{}", Failure::of(&program, &[]).report(&program));
        };
        for frame in frames {
            asked += frame.asked.draws;
            sent += frame.sent.draws;
            dropped += frame.asked.redundant_calls - frame.sent.redundant_calls;
        }
    }
    assert!(
        sent * 100 < asked * 92 && dropped > 0,
        "too little was optimised: {sent} of {asked} draws sent, {dropped} repeats dropped"
    );
}

#[test]
fn random_gles3_programs_cannot_tell() {
    with_environment(&[REUSED_NAMES], || fuzz(&GLES3));
}

#[test]
fn random_gles2_programs_cannot_tell() {
    with_environment(&[TRUE_GLES2], || fuzz(&GLES2));
}

#[test]
fn random_programs_without_vertex_array_objects_cannot_tell() {
    with_environment(&[TRUE_GLES2, NO_VERTEX_ARRAYS, REUSED_NAMES], || fuzz(&GLES2));
}

#[test]
fn random_core_programs_cannot_tell() {
    with_environment(&[REUSED_NAMES], || fuzz(&CORE));
}

#[test]
fn random_compatibility_programs_cannot_tell() {
    fuzz(&COMPAT);
}

#[test]
fn a_program_that_differs_shrinks_to_the_calls_that_show_it() {
    extern "system" fn lose_color_mask(_: u8, _: u8, _: u8, _: u8) {}
    let stand_ins = [(c"glColorMask", lose_color_mask as Pointer)];
    let program = Program::with_features(&GLES3, 1, Vec::new());
    assert!(program.steps.len() > 1000 && compare(&program, &stand_ins).is_err());
    let failure = Failure::of(&program, &stand_ins);
    let report = failure.report(&program);
    assert!(failure.calls.len() <= 10, "{report}");
    assert!(report.contains("\n    glColorMask(1, 0, 1, 1)\n") && !report.contains("suspect"), "{report}");
    assert!(failure.set_up.iter().any(|line| line.contains("gl_Position")));
}

#[test]
fn the_shadow_state_of_random_programs_agrees_with_the_driver() {
    for (dialect, optimize) in [(&GLES3, Optimize::ALL), (&CORE, Optimize::OFF), (&COMPAT, Optimize::CACHE)] {
        for seed in seeds().step_by(3) {
            let program = Program::new(dialect, seed);
            let gl = session(&program, Some(optimize), &[]);
            let mut runner = Runner::set_up(&gl, &program);
            for steps in program.steps.chunks(50) {
                runner.run(steps);
                let differences = gl.profiler.as_ref().unwrap().check_state();
                assert_eq!(differences, [""; 0], "seed {seed} on {:?}", dialect.api);
            }
        }
    }
}
