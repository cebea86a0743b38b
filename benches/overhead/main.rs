//! Measures glowscope beside apitrace, on Mesa's null driver. It needs `apitrace` and `cc` on the path.
//!
//! Each contender is a process of its own. They take turns, and each figure is the median over the rounds.
//! Name sections to run only those: `cargo bench --bench overhead -- calls`.

mod program;
mod scale;
mod sections;

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use glowscope::Profiler;
use glowscope::trace::RecordOptions;

/// Without the last two, the time that glibc spends trimming its heap swamps everything else.
const ENVIRONMENT: [(&str, &str); 4] = [
    ("WAFFLE_PLATFORM", "surfaceless_egl"),
    ("GALLIUM_NOOP", "1"),
    ("MALLOC_TRIM_THRESHOLD_", "1000000000"),
    ("MALLOC_TOP_PAD_", "100000000"),
];

/// Runs command lines in a folder of its own, and remembers whether a target was missed.
struct Bench {
    folder: tempfile::TempDir,
    missed: bool,
}

impl Bench {
    /// The line has no quotes. `PROGRAM` is this benchmark's own sprite program.
    fn run(&self, line: &str, stdout: Stdio) -> String {
        let own = std::env::current_exe().unwrap();
        let mut words = line.split_whitespace().map(|word| match word {
            "PROGRAM" => own.to_str().unwrap(),
            "glowscope" => env!("CARGO_BIN_EXE_glowscope"),
            "SPRITES_C" => concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/sprites.c"),
            "LOADS_C" => concat!(env!("CARGO_MANIFEST_DIR"), "/benches/overhead/loads.c"),
            word => word,
        });
        let mut command = Command::new(words.next().unwrap());
        let output = command.args(words).envs(ENVIRONMENT).current_dir(&self.folder).stdout(stdout).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run `{line}`: {error}"));
        assert!(output.status.success(), "`{line}` failed: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// The figure that the line prints last.
    fn figure(&self, line: &str) -> f64 {
        self.run(line, Stdio::piped()).split_whitespace().last().unwrap().parse().unwrap()
    }

    /// By the clock on the wall.
    fn seconds(&self, line: &str) -> f64 {
        let started = std::time::Instant::now();
        self.run(line, Stdio::null());
        started.elapsed().as_secs_f64()
    }

    fn judge(&mut self, name: &str, figures: String, ratio: f64, target: f64) {
        self.missed |= ratio < target;
        let verdict = if ratio < target { "MISSED" } else { "met" };
        println!("{name:<24}{figures:<44}{ratio:>6.2}x, target {target:.2}x: {verdict}");
    }
}

fn draw(frames: &str, embedded: Option<&str>) {
    let profiler = embedded.map(|_| Profiler::new());
    let recording = profiler
        .as_ref()
        .filter(|_| embedded == Some("record"))
        .map(|profiler| profiler.record(Path::new("embedded.gltrace"), RecordOptions::default()).unwrap());
    println!("{}", program::run(frames.parse().unwrap(), profiler.as_ref()));
    recording.into_iter().for_each(|recording| _ = recording.finish().unwrap());
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if let [mode, frames, embedded @ ..] = &arguments[..]
        && mode == "draw"
    {
        draw(frames, embedded.first().map(String::as_str));
        return ExitCode::SUCCESS;
    }
    if arguments == ["paint"] {
        println!("{}", program::paint_overlay());
        return ExitCode::SUCCESS;
    }
    let mut bench = Bench { folder: tempfile::tempdir().unwrap(), missed: false };
    for (name, section) in sections::ALL {
        if arguments.is_empty() || arguments.iter().any(|wanted| wanted == name) {
            println!("== {name}");
            section(&mut bench);
        }
    }
    ExitCode::from(u8::from(bench.missed))
}
