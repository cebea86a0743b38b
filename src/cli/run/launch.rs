//! Starts the program with the proxy preloaded, and sees it through to its end.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};

use super::listener::Listener;
use super::{Arguments, child, library, live, summary};
use crate::cli::outputs;
use crate::files::FileKind;
use crate::preload::protocol::{NamedFile, SETTINGS_VARIABLE, Settings, stamp};

fn named_file(path: &Path) -> Result<NamedFile> {
    Ok(NamedFile { path: std::path::absolute(path)?.into(), stamp: stamp(path) })
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    outputs::check(
        &[
            (arguments.proxy.csv.as_deref(), FileKind::Csv),
            (arguments.record.record.as_deref(), FileKind::Trace),
        ],
        &[],
    )?;
    ensure!(
        !arguments.record.call_sites || arguments.record.record.is_some() || arguments.live,
        "--call-sites needs --record FILE, for `glowscope report FILE`, or --live"
    );
    let csv = arguments.proxy.csv.as_deref().map(named_file).transpose()?;
    let trace = arguments
        .record
        .record
        .as_deref()
        .map(named_file)
        .transpose()?
        .map(|file| (file, arguments.record.options()));
    let events = arguments.live.then(crate::window::connect).transpose().context("--live needs a window")?;
    let private =
        tempfile::Builder::new().prefix("glowscope-").permissions(PermissionsExt::from_mode(0o700)).tempdir();
    let private = private.context("cannot make a temporary directory")?;
    let socket = private.path().join("socket");
    let listener = Listener::start(&socket, arguments.proxy.optimize)?;
    let settings = Settings {
        optimize: arguments.proxy.optimize,
        csv,
        trace,
        socket: socket.into(),
        live: arguments.live,
        call_sites: arguments.record.call_sites,
    };

    // First, so that a tool which is preloaded already sees what the driver would.
    let mut preload = OsString::from(library::extract()?);
    std::env::var_os("LD_PRELOAD").into_iter().for_each(|others| preload.extend([":".into(), others]));
    let mut command = Command::new(&arguments.program[0]);
    command
        .args(&arguments.program[1..])
        .env("LD_PRELOAD", preload)
        .env(SETTINGS_VARIABLE, serde_json::to_string(&settings)?);
    let mut program = child::spawn(&mut command)
        .with_context(|| format!("cannot run {}", arguments.program[0].display()))?;

    if let Some(events) = events {
        // The program matters more than its panel.
        _ = live::show(events, &listener, &mut program)
            .inspect_err(|error| crate::warn(format!("{error:#}")));
    }
    let status = program.wait()?;
    summary::print(&listener.finish(), status);
    drop(private);
    Ok(child::pass_on(status))
}
