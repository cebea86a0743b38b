//! Real windows, on a virtual display.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::cli::GLOWSCOPE;
use crate::csv_export::read_rows;

/// Ends with the test, however that ends.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Display {
    pub name: String,
    _server: Running,
}

impl Display {
    pub fn start() -> Self {
        let server = Command::new("Xvfb")
            .args(["-displayfd", "1", "-screen", "0", "1280x900x24", "-nolisten", "tcp"])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut server = Running(server.expect("these tests need Xvfb; on Debian, install xvfb"));
        let number = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { name: format!(":{number}"), _server: server }
    }

    pub fn command(&self, program: &str, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env("DISPLAY", &self.name)
            .env_remove("WAYLAND_DISPLAY")
            .env("WINIT_X11_SCALE_FACTOR", "1")
            .current_dir(folder);
        command
    }

    pub fn xdotool(&self, line: &str) {
        let status =
            self.command("xdotool", Path::new("/")).args(line.split(' ')).stdout(Stdio::null()).status();
        assert!(status.expect("these tests need xdotool; on Debian, install it").success(), "xdotool {line}");
    }
}

#[track_caller]
pub fn wait_until(mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Waits until a CSV file that is being written has this many rows under a setting.
#[track_caller]
pub fn wait_for_rows(path: &Path, optimize: &str, count: usize) {
    wait_until(|| {
        std::fs::read_to_string(path)
            .is_ok_and(|text| text.matches(&format!(",{optimize},")).count() >= count)
    });
}

#[test]
fn the_demos_window_takes_clicks_and_keys_and_exports() {
    let (display, folder) = (Display::start(), tempfile::tempdir().unwrap());
    let arguments = ["demo", "--size", "640x360", "--sprites", "150", "--csv", "live.csv"];
    let mut demo = Running(
        display.command(GLOWSCOPE, folder.path()).args(arguments).stdout(Stdio::piped()).spawn().unwrap(),
    );
    let live = folder.path().join("live.csv");
    wait_for_rows(&live, "off", 25);
    display.xdotool("search --sync --name glowscope windowfocus mousemove 300 146 sleep 0.3 click 1");
    wait_for_rows(&live, "cache", 1);
    display.xdotool("key b");
    wait_for_rows(&live, "cache+batch", 25);
    display.xdotool("key e");
    wait_for_rows(&folder.path().join("glowscope-1.csv"), "cache+batch", 25);
    display.xdotool("key Escape");
    let summary = std::io::read_to_string(demo.0.stdout.take().unwrap()).unwrap();
    assert!(demo.0.wait().unwrap().success() && summary.contains("after: naive, cache+batch"), "{summary}");
    assert_eq!(read_rows(&folder.path().join("glowscope-1.csv")), read_rows(&live));
}
