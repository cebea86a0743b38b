//! Traces from a later glowscope, which has added to the format, and how they are told from damaged ones.

use std::error::Error;
use std::path::Path;

use glowscope::Optimize;
use glowscope::trace::{Event, Note, Notes, Reader, TraceError, TraceErrorKind};
use serde_json::{Value, json};

use crate::cli::{glowscope, succeed};
use crate::trace_files::{pack, sample, unpack};

const CALLS: u32 = 1;
const NOTES: u32 = 2;
const FRAME_END: u16 = 0x8002;
const UNKNOWN_TAG: u16 = 0xC123;

fn record(tag: u16, body: &[u8]) -> Vec<u8> {
    [&tag.to_le_bytes()[..], &(body.len() as u32).to_le_bytes(), body].concat()
}

fn file_of(kind: u32, contents: &[u8]) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, pack(&[(kind, contents.to_vec())])).unwrap();
    file
}

fn notes_of(path: impl AsRef<Path>) -> Result<Vec<Note>, TraceError> {
    let mut notes = Notes::open(path)?;
    std::iter::from_fn(|| notes.next_note().transpose()).collect()
}

fn frame_ends(records: &[u8]) -> Result<Vec<u64>, TraceError> {
    let file = file_of(CALLS, records);
    let mut reader = Reader::open(&file)?;
    let mut frames = Vec::new();
    while let Some(event) = reader.next_event()? {
        let Event::FrameEnd { frame, .. } = event else { panic!("there is no other known record") };
        frames.push(frame);
    }
    Ok(frames)
}

fn frame_note(optimize: Value) -> String {
    let mut note = serde_json::to_value(Note::Frame(Box::default())).unwrap();
    note["frame"]["optimize"] = optimize;
    note.to_string()
}

fn add_a_member_to_every_object(value: &mut Value) {
    if let Value::Object(members) = value {
        for member in members.values_mut() {
            add_a_member_to_every_object(member);
        }
        members.insert("added_later".into(), json!({"kind": ["new"]}));
    }
}

#[test]
fn a_trace_with_additions_everywhere_reads_and_replays_as_it_does_without_them() {
    let original = sample("call-sites");
    let mut chunks = Vec::new();
    for (kind, contents) in unpack(&std::fs::read(&original).unwrap()) {
        chunks.push((77, b"a chunk of a new kind".to_vec()));
        if kind == CALLS {
            chunks.push((CALLS, [record(UNKNOWN_TAG, b"new"), contents, record(u16::MAX, b"")].concat()));
            continue;
        }
        let mut lines = String::new();
        for line in str::from_utf8(&contents).unwrap().lines() {
            let mut note = serde_json::from_str(line).unwrap();
            add_a_member_to_every_object(&mut note);
            lines += &format!("\"paused\"\n{note}\n{{\"battery\": {{\"percent\": 3}}}}\n");
        }
        chunks.push((NOTES, lines.into_bytes()));
    }
    let folder = tempfile::tempdir().unwrap();
    let later = folder.path().join("later.gltrace");
    std::fs::write(&later, pack(&chunks)).unwrap();

    assert_eq!(notes_of(&later).unwrap(), notes_of(&original).unwrap());
    let print =
        |command: &str, path: &Path| succeed(folder.path(), &format!("{command} {}", path.display()), &[]);
    assert_eq!(print("dump", &later), print("dump", &original));
    assert!(print("verify", &later).starts_with("All 3 frames are identical"));
}

#[test]
fn an_unknown_optimisation_is_left_out_of_a_frames_setting() {
    for (written, read) in
        [("cache+instancing+batch", Optimize::CACHE_AND_BATCH), ("instancing", Optimize::OFF)]
    {
        let notes = notes_of(file_of(NOTES, frame_note(written.into()).as_bytes())).unwrap();
        assert!(matches!(&notes[..], [Note::Frame(frame)] if frame.optimize == read), "{notes:?}");
    }
}

#[test]
fn an_end_that_has_gained_a_body_is_still_the_end() {
    assert_eq!(notes_of(file_of(NOTES, br#"{"end": {"signal": 9}}"#)).unwrap(), [Note::End]);
}

#[test]
fn a_malformed_note_is_damage() {
    let wrong_type = frame_note(7.into());
    for line in [
        &wrong_type,
        r#"{"gap": {"what": "x"}}"#,
        r#"{"surface_size": 1}"#,
        r#""frame""#,
        r#"{"new": "#,
        "{}",
        "7",
    ] {
        let error = notes_of(file_of(NOTES, line.as_bytes())).expect_err(line);
        assert_eq!(error.kind(), TraceErrorKind::Damaged, "{line}");
    }
}

#[test]
fn a_known_record_may_be_longer_but_not_shorter() {
    let body = [&5_u64.to_le_bytes()[..], &[1; 12]].concat();
    assert_eq!(
        frame_ends(&[record(FRAME_END, &body), record(FRAME_END, &body[..16])].concat()).unwrap(),
        [5, 5]
    );
    assert_eq!(frame_ends(&record(FRAME_END, &body[..15])).unwrap_err().kind(), TraceErrorKind::Damaged);
}

#[test]
fn an_unknown_record_that_runs_past_its_chunk_is_damage() {
    let whole = record(UNKNOWN_TAG, b"new");
    assert!(frame_ends(&whole).unwrap().is_empty());
    for length in 1..whole.len() {
        assert_eq!(frame_ends(&whole[..length]).unwrap_err().kind(), TraceErrorKind::Damaged);
    }
}

#[test]
fn an_error_has_a_kind_and_a_path() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (contents, kind) in [
        (&b""[..], TraceErrorKind::Empty),
        (b"frame,frame_ms", TraceErrorKind::NotATrace),
        (b"GLTRACE\0\x63\0\0\0", TraceErrorKind::NewerFormat),
    ] {
        std::fs::write(&file, contents).unwrap();
        let error = notes_of(&file).unwrap_err();
        assert_eq!((error.kind(), error.path()), (kind, file.path()));
    }
}

#[test]
fn the_systems_error_is_the_source_and_is_printed_once() {
    let folder = tempfile::tempdir().unwrap();
    let error = notes_of(folder.path().join("missing.gltrace")).unwrap_err();
    let source: &std::io::Error = error.source().unwrap().downcast_ref().unwrap();
    assert_eq!((error.kind(), source.kind()), (TraceErrorKind::Read, std::io::ErrorKind::NotFound));
    let printed = String::from_utf8(glowscope(folder.path(), "dump missing.gltrace", &[]).stderr).unwrap();
    assert_eq!(printed.matches(&source.to_string()).count(), 1, "{printed}");
}
