//! Inputs that are large, and unlike the sprite program. It writes 2 GB of files.

use std::io::Write;
use std::process::Stdio;

use crate::Bench;
use crate::sections::{APITRACE, medians};

/// An hour at 60 a second.
const HOUR_FRAMES: u32 = 216_000;

pub fn all(bench: &mut Bench) {
    bench.run("cc -O2 -g LOADS_C -o loads -lEGL -lGLESv2", Stdio::null());
    for (load, frames) in [("many", 10), ("stream", 260)] {
        let launchers = [
            "",
            "glowscope run --",
            "glowscope run --optimize all --",
            "glowscope run --record a.gltrace --",
            APITRACE,
        ];
        let lines = launchers.map(|launcher| format!("{launcher} ./loads {load} {frames}"));
        let [native, counted, optimized, recorded, peer] = medians(3, lines, |line| bench.figure(line) / 1e6);
        println!(
            "{load}, ms a frame: native {native:.2}, counted {counted:.2}, optimised {optimized:.2}, recorded {recorded:.2}, apitrace {peer:.2}"
        );
        let megabytes = bench.folder.path().join("a.gltrace").metadata().unwrap().len() as f64 / 1e6;
        let commands = ["stats", "dump", "report", "replay --headless"]
            .map(|command| format!("glowscope {command} a.gltrace"));
        let times = commands
            .iter()
            .map(String::as_str)
            .chain(["apitrace info a.trace"])
            .map(|line| format!("{:.2}", bench.seconds(line)));
        println!(
            "  on its {megabytes:.0} MB, s for stats, dump, report, replay and apitrace info: {}",
            times.collect::<Vec<_>>().join(", ")
        );
    }
    an_hour(bench);
    long_csv(bench);
}

/// On llvmpipe, since the null driver leaks.
fn an_hour(bench: &mut Bench) {
    let launcher = "glowscope run --optimize auto --call-sites --csv a.csv --record a.gltrace --";
    let line = format!(
        "env -u GALLIUM_NOOP LIBGL_ALWAYS_SOFTWARE=1 LP_NUM_THREADS=0 {launcher} ./loads churn {HOUR_FRAMES}"
    );
    let kib: f64 = bench.run(&line, Stdio::piped()).split_whitespace().next().unwrap().parse().unwrap();
    bench.judge(
        "an hour of frames",
        format!("grows {kib} KiB in its second half, beside 1024"),
        1024.0 / kib.max(1.0),
        1.0,
    );
}

/// The hour's rows, again and again.
fn long_csv(bench: &Bench) {
    let hour = std::fs::read_to_string(bench.folder.path().join("a.csv")).unwrap();
    let (header, rows) = hour.split_once('\n').unwrap();
    for frames in [100_000, 1_000_000] {
        let mut file =
            std::io::BufWriter::new(std::fs::File::create(bench.folder.path().join("long.csv")).unwrap());
        writeln!(file, "{header}").unwrap();
        (0..frames)
            .zip(rows.lines().cycle())
            .for_each(|(frame, row)| writeln!(file, "{frame},{}", row.split_once(',').unwrap().1).unwrap());
        drop(file);
        let lines = [
            "glowscope check long.csv --max draws=100 --max frame_ms.p99=100",
            "glowscope diff long.csv long.csv",
        ];
        let [check, diff] = medians(3, lines.map(String::from), |line| bench.seconds(line));
        println!("a CSV of {frames} frames: check {check:.2} s, diff {diff:.2} s");
    }
}
