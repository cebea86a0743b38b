//! Trace files: the samples that pin the format, and files that are damaged or made to mislead.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use glowscope::trace::{Event, Note, Notes, Reader, TraceError};

use crate::cli::{GLOWSCOPE, assert_refused, glowscope, succeed};

pub fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("traces/{name}.gltrace"))
}

/// The calls that the events have, and that the notes count.
fn read_all(path: &Path) -> Result<(u64, u64), TraceError> {
    let (mut reader, mut notes, mut calls) = (Reader::open(path)?, Notes::open(path)?, (0, 0));
    while let Some(event) = reader.next_event()? {
        calls.0 += u64::from(
            matches!(event, Event::Call(call) if !call.synthetic && call.arguments().count() == call.signature.parameters.len()),
        );
    }
    while let Some(note) = notes.next_note()? {
        calls.1 += if let Note::Frame(frame) = note { frame.asked.calls } else { 0 };
    }
    Ok(calls)
}

/// A file's chunks, unpacked, each with its kind.
pub fn unpack(file: &[u8]) -> Vec<(u32, Vec<u8>)> {
    let (mut rest, mut chunks) = (&file[12..], Vec::new());
    while let Some((head, body)) = rest.split_first_chunk::<20>() {
        let [kind, stored, raw] = [0, 1, 2].map(|at| u32::from_le_bytes(head.as_chunks().0[at]));
        chunks.push((kind, zstd::bulk::decompress(&body[..stored as usize], raw as usize).unwrap()));
        rest = &body[stored as usize..];
    }
    chunks
}

/// With correct checksums, so that damage reaches the parser.
pub fn pack(chunks: &[(u32, Vec<u8>)]) -> Vec<u8> {
    let mut file = b"GLTRACE\0\x01\0\0\0".to_vec();
    for (kind, raw) in chunks {
        let stored = zstd::bulk::compress(raw, 1).unwrap();
        let head =
            [*kind, stored.len() as u32, raw.len() as u32, crc32fast::hash(&stored)].map(u32::to_le_bytes);
        file.extend(
            [head.as_flattened(), &crc32fast::hash(head.as_flattened()).to_le_bytes(), &stored].concat(),
        );
    }
    file
}

#[test]
fn the_samples_open_whole_and_verify() {
    for (name, frames) in [("demo-naive", 3), ("demo-tuned", 3), ("egui", 3), ("call-sites", 3)] {
        let (recorded, counted) = read_all(&sample(name)).unwrap();
        assert!(recorded == counted && recorded > 50, "{name}: {recorded} calls, {counted} counted");
        let printed = succeed(Path::new("/"), &format!("verify {}", sample(name).display()), &[]);
        assert!(printed.starts_with(&format!("All {frames} frames are identical")), "{printed}");
    }
    let printed = succeed(Path::new("/"), &format!("report {}", sample("call-sites").display()), &[]);
    assert!(printed.contains("sprites.c:113 in main"), "{printed}");
}

#[test]
fn dump_filters_prints_json_and_is_quiet_when_its_pipe_closes() {
    let line =
        format!("dump {} --frames 1 --function glDraw*,GLUSEPROGRAM --json", sample("demo-naive").display());
    let calls: Vec<serde_json::Value> =
        succeed(Path::new("/"), &line, &[]).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((calls.len(), calls.iter().filter(|call| call["redundant"] == true).count()), (1000, 500));
    assert_eq!(
        (&calls[1]["frame"], &calls[1]["arguments"]),
        (&1.into(), &serde_json::json!({"mode": "GL_TRIANGLES", "first": 0, "count": 6}))
    );
    let everything =
        succeed(Path::new("/"), &format!("dump {} --json --synthetic", sample("egui").display()), &[]);
    assert!(everything.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
    let mut dump = Command::new(GLOWSCOPE)
        .arg("dump")
        .arg(sample("demo-naive"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(dump.stdout.take());
    let ended = dump.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty());
}

#[test]
fn a_bad_file_gets_a_message_that_names_the_cause() {
    let (folder, good) = (tempfile::tempdir().unwrap(), std::fs::read(sample("demo-tuned")).unwrap());
    let changed = |at: usize, byte| [&good[..at], &[byte], &good[at + 1..]].concat();
    for (contents, cause) in [
        (Vec::new(), "is empty"),
        (b"frame,frame_ms\n".to_vec(), "not a glowscope trace; it looks like a CSV"),
        (changed(8, 9), "trace format 9"),
        (changed(good.len() / 2, !good[good.len() / 2]), "checksum is wrong"),
    ] {
        std::fs::write(folder.path().join("bad.gltrace"), contents).unwrap();
        for command in ["dump", "stats", "replay --headless", "verify", "report", "view"] {
            assert_refused(glowscope(folder.path(), &format!("{command} bad.gltrace"), &[]), cause);
        }
    }
    assert_refused(glowscope(folder.path(), "stats missing.gltrace", &[]), "cannot read missing.gltrace");
    assert_refused(glowscope(folder.path(), "stats bad.gltrace --csv ./bad.gltrace", &[]), "named twice");
}

#[test]
fn a_file_cut_anywhere_opens_up_to_its_last_whole_chunk() {
    let (folder, good) = (tempfile::tempdir().unwrap(), std::fs::read(sample("demo-naive")).unwrap());
    let (path, mut random) = (folder.path().join("cut.gltrace"), fastrand::Rng::with_seed(1));
    for length in (0..30).map(|_| random.usize(12..good.len())).chain([good.len() - 1]) {
        std::fs::write(&path, &good[..length]).unwrap();
        read_all(&path).unwrap();
    }
    let said = glowscope(folder.path(), "stats cut.gltrace", &[]);
    assert!(said.status.success() && String::from_utf8_lossy(&said.stderr).contains("was cut off"));
}

/// `GLOWSCOPE_MUTATIONS=N` makes this a longer fuzzing run.
#[test]
fn no_change_to_a_traces_contents_crashes_the_reader_or_a_replay() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.gltrace");
    for (seed, api) in [(0, glowscope::GlApi::Gles), (1, glowscope::GlApi::Compat)] {
        let gl = crate::session::Session::recorded(api, &path, 0..u64::MAX);
        crate::fuzzer::single_context_program(&gl, seed);
        gl.finish();
        let (good, mut outcomes) = (unpack(&std::fs::read(&path).unwrap()), [0; 2]);
        for mutation in 0..std::env::var("GLOWSCOPE_MUTATIONS").map_or(120, |count| count.parse().unwrap()) {
            let (mut chunks, mut random) = (good.clone(), fastrand::Rng::with_seed(mutation));
            let kind = if random.u8(..8) == 0 { 2 } else { 1 };
            for (_, raw) in chunks.iter_mut().filter(|chunk| chunk.0 == kind) {
                for _ in 0..random.u8(1..6) {
                    let at = random.usize(..raw.len());
                    raw[at] = [0, 0xFF, 0x7F, raw[at] ^ 1, random.u8(..)][random.usize(..5)];
                }
            }
            std::fs::write(&path, pack(&chunks)).unwrap();
            let is_readable = read_all(&path).is_ok();
            outcomes[usize::from(is_readable)] += 1;
            for command in [
                "dump a.gltrace",
                "replay a.gltrace --headless",
                "report a.gltrace --html a.html --chrome a.json",
            ]
            .into_iter()
            .filter(|_| is_readable && mutation % 4 == 0)
            {
                let ended = glowscope(folder.path(), command, &[]);
                assert!(
                    matches!(ended.status.code(), Some(0 | 2)),
                    "{api:?}, mutation {mutation}: {command}: {}",
                    ended.status
                );
            }
        }
        assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
    }
}
