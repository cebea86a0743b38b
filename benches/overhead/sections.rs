//! What is compared with what, and the targets.

use std::process::Stdio;

use crate::Bench;
use crate::program::CALLS_PER_FRAME;

type Section = fn(&mut Bench);
pub const ALL: [(&str, Section); 6] = [
    ("calls", calls),
    ("tools", tools),
    ("optimize", optimize),
    ("auto", auto),
    ("overlay", overlay),
    ("scale", crate::scale::all),
];
pub const APITRACE: &str = "apitrace trace --api egl --output a.trace";

/// The median of each line's figure, with the lines taking turns.
pub fn medians<const N: usize>(rounds: usize, lines: [String; N], figure: impl Fn(&str) -> f64) -> [f64; N] {
    let rounds: Vec<[f64; N]> = (0..rounds).map(|_| lines.each_ref().map(|line| figure(line))).collect();
    std::array::from_fn(|at| {
        let mut values: Vec<f64> = rounds.iter().map(|round| round[at]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    })
}

/// The time that each tool adds to a call.
fn calls(bench: &mut Bench) {
    let contenders = [
        ("native", "", "", 0.0),
        ("apitrace", APITRACE, "", 0.0),
        ("counting, embedded", "", "count", 40.0),
        ("counting, run", "glowscope run --", "", 30.0),
        ("recording, embedded", "", "record", 12.0),
        ("recording, run", "glowscope run --record a.gltrace --", "", 12.0),
        ("call sites, run", "glowscope run --call-sites --record a.gltrace --", "", 0.0),
    ];
    let lines =
        contenders.map(|(_, launcher, embedded, _)| format!("{launcher} PROGRAM draw 500 {embedded}"));
    let times = medians(11, lines, |line| bench.figure(line) / CALLS_PER_FRAME as f64);
    let added = times.map(|time| time - times[0]);
    println!("a call takes {:.1} ns, and apitrace adds {:.1}", times[0], added[1]);
    for ((name, _, _, target), own) in contenders.into_iter().zip(added).take(6).skip(2) {
        bench.judge(name, format!("adds {own:.1} ns"), added[1] / own.max(0.1), target);
    }
    bench.judge(
        contenders[6].0,
        format!("adds {:.1} ns, beside recording's", added[6]),
        added[5] / added[6],
        0.5,
    );
}

/// The commands that read a trace, by the clock on the wall.
fn tools(bench: &mut Bench) {
    // The program draws 60 more, to warm up.
    let recorders = [
        (APITRACE, 440),
        ("glowscope run --record a.gltrace --", 440),
        ("glowscope run --record long.gltrace --", 4940),
    ];
    recorders
        .iter()
        .for_each(|(launcher, frames)| _ = bench.figure(&format!("{launcher} PROGRAM draw {frames}")));
    let [theirs, ours] =
        ["a.trace", "a.gltrace"].map(|name| bench.folder.path().join(name).metadata().unwrap().len() as f64);
    bench.judge(
        "file size",
        format!("{:.2} MB; apitrace {:.2} MB", ours / 1e6, theirs / 1e6),
        theirs / ours,
        4.0,
    );
    for (command, peer, target) in [
        ("replay --headless", "eglretrace --benchmark --headless", 3.0),
        ("dump", "apitrace dump", 5.0),
        ("stats", "apitrace info", 5.0),
        ("report", "apitrace info", 1.0),
    ] {
        let lines = [
            format!("{peer} a.trace"),
            format!("glowscope {command} a.gltrace"),
            format!("glowscope {command} long.gltrace"),
        ];
        let [theirs, ours, long] = medians(3, lines, |line| bench.seconds(line));
        bench.judge(
            command,
            format!("{ours:.3} s; peer {theirs:.3} s; 10x as long {long:.3} s"),
            theirs / ours,
            target,
        );
    }
}

fn build_sprites(bench: &Bench) {
    bench.run("cc -O2 SPRITES_C -o sprites -lEGL -lGLESv2 -lpthread", Stdio::null());
}

/// Three naive programs that know nothing of glowscope.
fn optimize(bench: &mut Bench) {
    build_sprites(bench);
    for style in ["matrix", "rewrite", "client"] {
        let lines = ["", "glowscope run --optimize all --"]
            .map(|launcher| format!("{launcher} ./sprites {style} 500"));
        let [native, ours] = medians(7, lines, |line| bench.figure(line) / 1e3);
        bench.judge(style, format!("{ours:.0} us a frame; native {native:.0} us"), native / ours, 3.0);
    }
}

/// Whole frames on llvmpipe. The program times the second half of its run, which is after the first trial.
fn auto(bench: &mut Bench) {
    build_sprites(bench);
    for (side, target) in [(8, 2.0), (64, 0.95)] {
        let lines = ["", "glowscope run --optimize auto --"].map(|launcher| {
            format!("env -u GALLIUM_NOOP LIBGL_ALWAYS_SOFTWARE=1 {launcher} ./sprites matrix 400 {side}")
        });
        let [native, ours] = medians(5, lines, |line| bench.figure(line) / 1e6);
        bench.judge(
            &format!("{side} px sprites"),
            format!("{ours:.2} ms a frame; native {native:.2} ms"),
            native / ours,
            target,
        );
    }
}

/// Laying out, painting and the driver's part in that, with the rasterising left out.
fn overlay(bench: &mut Bench) {
    let [time] = medians(3, ["PROGRAM paint".into()], |line| bench.figure(line) / 1e6);
    bench.judge("overlay", format!("{time:.3} ms a frame, beside 0.5"), 0.5 / time, 1.0);
}
