//! `glowscope run`, on programs that know nothing of it.

mod gates;
mod linking;
mod losses;
mod renderer;
mod snapshots;
mod unharmed;

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use glowscope::trace::{Note, Notes};

use crate::cli::{GLOWSCOPE, assert_refused, column, glowscope, read_png, succeed};
use crate::session::TRUE_GLES2;
use crate::window::{Display, wait_for_rows};

pub fn compile(folder: &Path, source: &str, options: &str) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(source);
    let status = Command::new("cc").arg(source).args(options.split(' ')).current_dir(folder).status();
    assert!(
        status.unwrap().success(),
        "these tests need a C compiler and GL's headers; on Debian, install gcc libegl-dev libgles-dev libgl-dev"
    );
}

/// A folder with the `sprites` program in it.
fn with_sprites() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    compile(folder.path(), "sprites.c", "-O1 -o sprites -lEGL -lGLESv2 -lpthread");
    folder
}

/// A folder with the `unruly` program in it.
fn with_unruly() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    compile(folder.path(), "unruly.c", "-w -o unruly -lEGL -lGL");
    folder
}

/// The process id of `unruly steady`, and how many frames it has finished.
fn progress(folder: &Path) -> Option<(i32, u64)> {
    let bytes = std::fs::read(folder.join("progress")).ok()?;
    let [id, frames] = [0, 1].map(|at| u64::from_ne_bytes(bytes.as_chunks().0[at]));
    Some((id as i32, frames))
}

/// How many frames `a.csv` and `a.gltrace` have. Both must be marked as whole.
#[track_caller]
fn frames_in(folder: &Path) -> [u64; 2] {
    let marks = column(&folder.join("a.csv"), "last");
    assert_eq!(marks.iter().position(|&mark| mark == 1), Some(marks.len() - 1));
    let mut notes = Notes::open(folder.join("a.gltrace")).unwrap();
    let notes: Vec<_> = std::iter::from_fn(|| notes.next_note().unwrap()).collect();
    assert_eq!(notes.last(), Some(&Note::End));
    [marks.len() as u64, notes.iter().filter(|note| matches!(note, Note::Frame(_))).count() as u64]
}

fn signal(id: i32, signal: i32) {
    assert_eq!(unsafe { libc::kill(id, signal) }, 0);
}

/// A command in a process group of its own, all of which ends with the test.
struct Group(Child);

impl Group {
    fn spawn(command: &mut Command) -> Self {
        Self(command.process_group(0).stderr(Stdio::null()).spawn().unwrap())
    }

    fn start_with(folder: &Path, line: &str, stdout: Stdio) -> Self {
        Self::spawn(Command::new(GLOWSCOPE).args(line.split(' ')).current_dir(folder).stdout(stdout))
    }

    fn start(folder: &Path, line: &str) -> Self {
        Self::start_with(folder, line, Stdio::null())
    }

    fn id(&self) -> i32 {
        self.0.id() as i32
    }

    #[track_caller]
    fn wait(&mut self) -> ExitStatus {
        let started = Instant::now();
        loop {
            if let Some(status) = self.0.try_wait().unwrap() {
                return status;
            }
            assert!(started.elapsed() < Duration::from_secs(60), "it hangs");
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        unsafe { libc::killpg(self.id(), libc::SIGKILL) };
        _ = self.0.wait();
    }
}

fn shell(folder: &Path, options: &str, script: &str) -> Output {
    Command::new(GLOWSCOPE)
        .arg("run")
        .args(options.split_whitespace())
        .args(["--", "sh", "-c", script])
        .current_dir(folder)
        .output()
        .unwrap()
}

pub fn said(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn three_naive_programs_reach_the_driver_as_a_few_draws_with_the_same_pixels() {
    let folder = with_sprites();
    for (style, environment) in
        [("matrix", &[][..]), ("rewrite", &[]), ("client", &[]), ("matrix", &[TRUE_GLES2])]
    {
        let native = Command::new("./sprites")
            .args([style, "4"])
            .envs(environment.iter().copied())
            .current_dir(&folder)
            .output()
            .unwrap();
        let proxied = succeed(
            folder.path(),
            &format!("run --optimize all --csv a.csv -- ./sprites {style} 4"),
            environment,
        );
        assert_eq!(proxied.as_bytes()[..8], native.stdout[..8], "{style}");
        let counts = |name| column(&folder.path().join("a.csv"), name);
        assert_eq!((counts("draws"), counts("driver_draws")[3]), (vec![500; 4], 4), "{style}");
        // The other thread's textures, and the buffer.
        assert_eq!(counts("uploads")[0], if style == "rewrite" { 507 } else { 7 });
    }
}

#[test]
fn a_program_with_two_threads_and_contexts_records_and_replays() {
    let folder = with_sprites();
    let pictures = ["", "--record-frames 2.."].map(|frames| {
        succeed(folder.path(), &format!("run --record a.gltrace {frames} -- ./sprites client 3"), &[]);
        succeed(folder.path(), "replay a.gltrace --headless --screenshot a.png", &[]);
        read_png(&folder.path().join("a.png"))
    });
    assert!(
        pictures[0] == pictures[1]
            && pictures[0].len() == 1280 * 720 * 3
            && pictures[0].iter().any(|&value| value > 100)
    );
}

#[test]
fn each_process_gets_its_own_file_and_the_one_that_renders_most_gets_the_named_one() {
    let folder = with_sprites();
    std::fs::write(folder.path().join("a.csv"), "an older run").unwrap();
    let output = shell(
        folder.path(),
        "--csv a.csv",
        "mkdir elsewhere; cd elsewhere; ../sprites matrix 2 4; ../sprites matrix 3 4 & ../sprites matrix 5 4; wait",
    );
    let files = folder
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "csv"));
    let mut frames: Vec<_> =
        files.map(|path| (column(&path, "frame").len(), path.ends_with("a.csv"))).collect();
    frames.sort();
    assert_eq!(frames, [(2, false), (3, false), (5, true)]);
    assert_eq!(said(&output).matches("redundant: ").count(), 3, "{}", said(&output));
}

#[test]
fn output_status_signals_and_other_preloaded_libraries_pass_through() {
    let folder = with_sprites();
    let output = shell(folder.path(), "", "echo mine; exit 7");
    assert_eq!((output.status.code(), &*output.stdout), (Some(7), &b"mine\n"[..]));
    assert_eq!(shell(folder.path(), "", "kill -SEGV $$").status.signal(), Some(11));
    assert_eq!(
        shell(
            folder.path(),
            "",
            "trap 'exit 5' TERM; sleep 0.2; kill -TERM $PPID; while :; do sleep 0.05; done"
        )
        .status
        .code(),
        Some(5)
    );
    compile(folder.path(), "swap_counter.c", "-shared -fPIC -o counter.so");
    let counted = succeed(
        folder.path(),
        "run --csv a.csv -- ./sprites matrix 3 4",
        &[("LD_PRELOAD", folder.path().join("counter.so").to_str().unwrap())],
    );
    assert!(
        counted.contains("3 swaps") && column(&folder.path().join("a.csv"), "frame").len() == 3,
        "{counted}"
    );
}

#[test]
fn nothing_to_show_gives_the_likely_cause_and_harms_no_file() {
    let folder = with_sprites();
    std::fs::write(folder.path().join("a.gltrace"), "mine").unwrap();
    assert!(said(&shell(folder.path(), "--record a.gltrace", "true")).contains("does not use OpenGL"));
    assert_refused(
        glowscope(folder.path(), "run --record a.gltrace -- ./missing", &[]),
        "cannot run ./missing: No such file",
    );
    assert_refused(
        glowscope(folder.path(), "run --csv missing/a.csv -- true", &[]),
        "cannot write missing/a.csv",
    );
    assert_eq!(std::fs::read_to_string(folder.path().join("a.gltrace")).unwrap(), "mine");
    assert!(
        said(&shell(folder.path(), "", "./sprites matrix 2 4 noswap"))
            .contains("with 1000 draws, but no frames")
    );
}

#[test]
fn the_library_is_never_kept_where_other_users_can_change_it() {
    let folder = tempfile::tempdir().unwrap();
    let (open, private) = (folder.path().join("open"), folder.path().join("private"));
    std::fs::create_dir(&open).unwrap();
    std::fs::set_permissions(&open, PermissionsExt::from_mode(0o777)).unwrap();
    let preloaded = |cache: &Path| {
        succeed(
            folder.path(),
            "run printenv LD_PRELOAD",
            &[("XDG_CACHE_HOME", cache.to_str().unwrap()), ("TMPDIR", folder.path().to_str().unwrap())],
        )
    };
    assert!(!preloaded(&open).contains("/open/"));
    let library = preloaded(&private);
    std::fs::write(library.trim(), "swapped").unwrap();
    assert!(
        preloaded(&private) == library
            && library.contains("/private/")
            && std::fs::read(library.trim()).unwrap().starts_with(b"\x7FELF")
    );
}

#[test]
fn glx_is_found_through_dlsym_and_the_live_panel_switches_the_program() {
    let (display, folder) = (Display::start(), tempfile::tempdir().unwrap());
    compile(folder.path(), "glx.c", "-o glx -lX11");
    let _run = Group::spawn(
        display.command(GLOWSCOPE, folder.path()).args(["run", "--live", "--csv", "a.csv", "./glx"]),
    );
    let csv = folder.path().join("a.csv");
    wait_for_rows(&csv, "off", 3);
    display.xdotool("search --sync --name glowscope windowfocus --sync sleep 0.5 key c");
    wait_for_rows(&csv, "cache", 3);
    let last = crate::csv_export::read_rows(&csv).pop().unwrap();
    assert_eq!(
        ["draws", "primitives", "state_changes", "driver_state_changes"].map(|name| &*last[name]),
        ["1", "1", "1", "0"]
    );
}
