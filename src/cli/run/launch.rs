//! Starts the program with the proxy preloaded, and sees it through to its end.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, ensure};

use super::collector::{Collector, Outputs, Shared};
use super::named_file::NamedFile;
use super::process::Process;
use super::program::{self, Program};
use super::{Arguments, FrameEnd, library, live, signals};
use crate::cli::{BAD_INPUT, outputs};
use crate::files::{self, FileKind};
use crate::preload::protocol::{self, SETTINGS_VARIABLE, Settings};
use crate::stats::with_causes;
use crate::warn;

/// The signals after which the last call is of interest. A hang ends in the last.
const CRASHES: [i32; 8] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGABRT,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGKILL,
];

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (csv, trace) = (arguments.proxy.csv.as_deref(), arguments.record.record.as_deref());
    let inputs = files_named_by(&arguments.program);
    let inputs: Vec<&Path> = inputs.iter().map(PathBuf::as_path).collect();
    outputs::check(&[(csv, FileKind::Csv), (trace, FileKind::Trace)], &inputs)?;
    ensure!(
        !arguments.record.call_sites || trace.is_some() || arguments.live,
        "--call-sites needs --record FILE, for `glowscope report FILE`, or --live"
    );
    let inherited = signals::take_over();
    let outputs = Outputs {
        csv: csv.map(|path| NamedFile::new(path, FileKind::Csv)),
        trace: trace.map(|path| (NamedFile::new(path, FileKind::Trace), arguments.record.options())),
    };
    let events = arguments.live.then(crate::window::connect).transpose().context("--live needs a window")?;
    let collector =
        Collector::start(outputs, arguments.proxy.optimize).context("cannot make System V shared memory")?;
    let mut program = Program::start(&mut command(&arguments, &collector)?, inherited)
        .with_context(|| format!("cannot run {}", arguments.program[0].display()))?;

    // The program matters more than its panel.
    if let Some(Err(error)) = events.map(|events| live::show(events, &collector, &mut program)) {
        warn(with_causes(&error));
    }
    let status = program.wait(&collector);
    let (shared, processes) = collector.finish();
    let failures = conclude(&arguments, &shared, processes, &program, status);
    failures.iter().for_each(warn);
    Ok(if status.success() && !failures.is_empty() { BAD_INPUT.into() } else { program::pass_on(status) })
}

/// The program itself, and whatever its arguments may stand for.
fn files_named_by(words: &[OsString]) -> Vec<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let programs = std::env::split_paths(&folders).map(|folder| folder.join(&words[0]));
    let values = words.iter().filter_map(|word| word.as_bytes().splitn(2, |&byte| byte == b'=').nth(1));
    let paths = words.iter().map(PathBuf::from).chain(values.map(|value| OsStr::from_bytes(value).into()));
    paths.chain(programs).filter(|path| !files::is_stream(path)).collect()
}

fn command(arguments: &Arguments, collector: &Collector) -> Result<Command> {
    let settings = Settings {
        hub: collector.address(),
        optimize: arguments.proxy.optimize,
        record: arguments.record.record.is_some().then(|| arguments.record.options()),
        call_sites: arguments.record.call_sites,
        frame_end: match arguments.frame_end {
            FrameEnd::Swap => protocol::FrameEnd::Swap,
            FrameEnd::Flush => protocol::FrameEnd::Flush,
            FrameEnd::Finish => protocol::FrameEnd::Finish,
            FrameEnd::Clear => protocol::FrameEnd::Clear,
        },
    };
    // First, so that a tool which is preloaded already sees what the driver would.
    let mut preload = OsString::from(library::extract()?);
    let others = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    for entry in others.as_bytes().split(|byte| b": ".contains(byte)) {
        if !entry.is_empty() && !library::is_ours(entry) {
            preload.extend([OsStr::new(":"), OsStr::from_bytes(entry)]);
        }
    }
    // AddressSanitizer insists on coming first, lest something replace what it wraps. The library replaces none of it.
    let mut sanitizer = OsString::from("verify_asan_link_order=0");
    if let Some(own) = std::env::var_os("ASAN_OPTIONS") {
        sanitizer.extend([":".into(), own]);
    }
    let mut command = Command::new(&arguments.program[0]);
    command.args(&arguments.program[1..]).env("LD_PRELOAD", preload).env("ASAN_OPTIONS", sanitizer);
    command.env(SETTINGS_VARIABLE, serde_json::to_string(&settings)?);
    Ok(command)
}

/// Settles whose files have the names, and prints the summaries. Gives what was asked for but not done.
fn conclude(
    arguments: &Arguments,
    shared: &Shared,
    mut processes: Vec<Process>,
    program: &Program,
    status: ExitStatus,
) -> Vec<String> {
    // Of equals, the last wins, as launchers come first.
    let renderer = processes.iter().max_by_key(|process| process.score).map(|process| process.number);
    let has_frames = processes.iter().any(|process| process.score.has_frames());
    let mut failures = Vec::new();
    for process in &mut processes {
        process.finish(Some(process.number) == renderer);
    }
    for file in shared.outputs.files() {
        match renderer.map(|number| (file.give_to(number), file.is_held_by(number), number)) {
            Some((Err(error), ..)) => {
                failures.push(format!("cannot write {}: {error}", file.given.display()))
            }
            Some((_, true, _)) => {}
            Some((_, _, number)) if file.is_lost_to(number) => failures.push(format!(
                "{} went to a process that rendered before the main one; name a file instead",
                file.given.display()
            )),
            // A program with no GL has no calls to lose, whereas a CSV file promises frames.
            None if arguments.proxy.csv.is_none() => warn(why_unwritten(arguments, file, &processes)),
            _ => failures.push(why_unwritten(arguments, file, &processes)),
        }
    }
    // A shell reports its child's signal as a status.
    let signal =
        status.signal().or(status.code().map(|code| code - 128)).filter(|signal| CRASHES.contains(signal));
    let mut probes = Vec::new();
    for process in &mut processes {
        let is_renderer = Some(process.number) == renderer;
        if has_frames && !process.score.has_frames() {
            shared.outputs.files().for_each(|file| file.discard(process.number));
            probes.push(process.summary.title());
            continue;
        }
        if let Some(call) = process.unfinished_call {
            process.summary.remarks.push(format!("it ended inside {call}, which is the trace's last call"));
        } else if let (Some(signal), Some(call)) = (signal, process.last_call)
            && !process.has_outlived
            && (process.summary.id == program.id as u32 || is_renderer && status.signal().is_none())
        {
            process.summary.remarks.push(format!("it ended by signal {signal}, in or after {call}"));
        }
        if process.has_outlived {
            process.summary.remarks.push("it is still running, so its later frames are missing".into());
            if is_renderer && shared.outputs.files().next().is_some() {
                failures
                    .push("the files are cut off, as the process that renders has outlived the run".into());
            }
        }
        let verb = if process.failures.is_empty() && !process.has_outlived { "wrote" } else { "began" };
        for path in shared.outputs.files().filter_map(|file| file.path_of(process.number)) {
            process.summary.remarks.push(format!("{verb} {}", path.display()));
        }
        process.summary.why_no_frames = why_no_frames(arguments.frame_end);
        warn(&process.summary);
        failures.append(&mut process.failures);
    }
    match &probes[..] {
        [] => {}
        [probe] => warn(format!("{probe} used GL too, but had no frames")),
        [probe, others @ ..] => {
            warn(format!("{probe} and {} more used GL too, but had no frames", others.len()))
        }
    }
    let missed = shared.hub().missed.load(Ordering::Relaxed);
    if processes.is_empty() && !program.had_library {
        failures.push(
            "the proxy could not be loaded: the program is static, setuid or 32-bit, or its environment was reset"
                .into(),
        );
    } else if missed > 0 {
        failures.push(format!(
            "{missed} processes that used GL were not profiled, as they could not get shared memory"
        ));
    } else if processes.is_empty() && status.success() {
        warn(
            "no GL calls were seen. The program probably does not use OpenGL (it may draw with Vulkan or in software), \
             or its launcher resets the environment, or starts one that is static, setuid, 32-bit or sandboxed.",
        );
    } else if processes.is_empty() {
        warn(format!("no GL calls were seen. The program ended ({status}) before it had a GL context."));
    }
    failures
}

fn why_unwritten(arguments: &Arguments, file: &NamedFile, processes: &[Process]) -> String {
    let frames =
        processes.iter().max_by_key(|process| process.score).map_or(0, |process| process.summary.frames);
    let is_trace = arguments.record.record.as_ref() == Some(&file.given);
    let cause = match &arguments.record.record_frames {
        Some(wanted) if is_trace && frames > 0 && wanted.start >= frames => {
            format!("the program ended after {frames} frames, before frame {}", wanted.start)
        }
        _ if frames > 0 => "the process that renders gave nothing for it".into(),
        _ if is_trace => "there were no GL calls".into(),
        _ => "there were no frames".into(),
    };
    let earlier = if file.given.is_file() { "; the file of that name is an earlier run's" } else { "" };
    format!("{} was not written, as {cause}{earlier}", file.given.display())
}

fn why_no_frames(frame_end: FrameEnd) -> &'static str {
    match frame_end {
        FrameEnd::Swap => {
            "It never called eglSwapBuffers or glXSwapBuffers. If it draws off screen or single-buffered, \
             say what ends a frame with --frame-end flush, finish or clear."
        }
        FrameEnd::Flush => "It never called glFlush, which --frame-end names.",
        FrameEnd::Finish => "It never called glFinish, which --frame-end names.",
        FrameEnd::Clear => "It never cleared a colour buffer with glClear, which --frame-end names.",
    }
}
