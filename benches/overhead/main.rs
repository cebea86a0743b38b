//! Measures glowscope beside apitrace, on Mesa's null driver. It needs `apitrace` on the path.
//!
//! Each contender is a process of its own. They take turns, and each figure is the median over the rounds.

mod program;

use std::path::Path;
use std::process::{Command, ExitCode};

use glowscope::Profiler;
use program::CALLS_PER_FRAME;

const ROUNDS: usize = 9;
const FRAMES: usize = 600;

/// Without these, the time that glibc spends trimming its heap swamps everything else.
const ENVIRONMENT: [(&str, &str); 3] =
    [("GALLIUM_NOOP", "1"), ("MALLOC_TRIM_THRESHOLD_", "1000000000"), ("MALLOC_TOP_PAD_", "100000000")];

struct Contender {
    name: &'static str,
    /// What starts the program, and what the program is told.
    launcher: &'static str,
    embedded: Option<&'static str>,
    /// It may add one part in this many of the time that apitrace adds.
    target: Option<f64>,
}

const CONTENDERS: &[Contender] = &[
    Contender { name: "native", launcher: "", embedded: None, target: None },
    Contender {
        name: "apitrace",
        launcher: "apitrace trace --api egl --output a.trace",
        embedded: None,
        target: None,
    },
    Contender { name: "counting, embedded", launcher: "", embedded: Some("off"), target: Some(40.0) },
];

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Runs a command line that has no quotes, and gives its standard output.
fn run(folder: &Path, line: &str) -> String {
    let own = std::env::current_exe().unwrap();
    let mut words = line.split_whitespace().map(|word| match word {
        "PROGRAM" => own.to_str().unwrap(),
        "glowscope" => env!("CARGO_BIN_EXE_glowscope"),
        word => word,
    });
    let output =
        Command::new(words.next().unwrap()).args(words).envs(ENVIRONMENT).current_dir(folder).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run `{line}`: {error}"));
    assert!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [mode, frames, embedded @ ..] = &arguments[..]
        && mode == "draw"
    {
        let profiler = embedded.first().map(|optimize| {
            let profiler = Profiler::new();
            profiler.set_optimize(optimize.parse().unwrap());
            profiler
        });
        println!("{}", program::run(frames.parse().unwrap(), profiler.as_ref()));
        return ExitCode::SUCCESS;
    }
    let folder = tempfile::tempdir().unwrap();
    let time = |contender: &Contender| -> f64 {
        let line =
            format!("{} PROGRAM draw {FRAMES} {}", contender.launcher, contender.embedded.unwrap_or(""));
        run(folder.path(), &line).trim().parse().unwrap()
    };
    let rounds: Vec<Vec<f64>> = (0..ROUNDS).map(|_| CONTENDERS.iter().map(time).collect()).collect();
    let added =
        |at: usize| median(rounds.iter().map(|round| (round[at] - round[0]) / CALLS_PER_FRAME as f64));
    let mut missed = false;
    println!("{:<24}{:>10}{:>16}", "", "us a frame", "ns added a call");
    for (at, contender) in CONTENDERS.iter().enumerate() {
        let verdict = contender.target.map_or(String::new(), |target| {
            let met = added(at) * target <= added(1);
            missed |= !met;
            format!(
                "  1/{:.0} of apitrace; target 1/{target}: {}",
                added(1) / added(at),
                if met { "met" } else { "MISSED" }
            )
        });
        println!(
            "{:<24}{:>10.1}{:>16.1}{verdict}",
            contender.name,
            median(rounds.iter().map(|round| round[at])) / 1e3,
            added(at)
        );
    }
    ExitCode::from(u8::from(missed))
}
