//! The demo as a native activity.

use anyhow::{Context, Result};
use clap::Parser;
use winit::event_loop::EventLoop;
use winit::platform::android::EventLoopBuilderExtAndroid;
pub use winit::platform::android::activity::AndroidApp;

use super::demo;

/// In the app's folder. An app has no command line, so this holds `glowscope demo`'s options.
const OPTIONS_FILE: &str = "options.txt";

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Options {
    #[command(flatten)]
    demo: demo::Arguments,
}

fn run(app: AndroidApp) -> Result<()> {
    // `adb pull` reaches this folder, and it needs no permission.
    let folder = app.external_data_path().context("the app has no external storage")?;
    std::fs::create_dir_all(&folder)
        .and_then(|()| std::env::set_current_dir(&folder))
        .with_context(|| format!("cannot use {}", folder.display()))?;
    let options = std::fs::exists(OPTIONS_FILE)?.then(|| std::fs::read_to_string(OPTIONS_FILE)).transpose();
    let options = options.with_context(|| format!("cannot read {OPTIONS_FILE}"))?.unwrap_or_default();
    let mut demo = demo::Demo::new(Options::try_parse_from(options.split_whitespace())?.demo)?;
    let events = EventLoop::builder().with_android_app(app).build()?;
    crate::window::run(events, &demo.stage(), "glowscope demo", &mut demo)
}

/// Errors go to standard error, which is in `adb logcat`.
pub fn android_main(app: AndroidApp) {
    let failed = run(app).inspect_err(|error| crate::warn(crate::stats::with_causes(error))).is_err();
    // Android may start the next activity in this process, and winit allows one event loop in each.
    std::process::exit(if failed { super::BAD_INPUT.into() } else { 0 });
}
