//! The CSV file, as the library writes it.

use std::collections::HashMap;
use std::path::Path;

use glowscope::{GlApi, Optimize, Profiler};

use crate::session::{Session, Squares};

pub fn read_rows(path: &Path) -> Vec<HashMap<String, String>> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

#[test]
fn the_header_starts_with_the_fixed_columns_and_rows_stream_from_frame_0() {
    let (folder, profiler) = (tempfile::tempdir().unwrap(), Profiler::new());
    let path = folder.path().join("frames.csv");
    profiler.end_frame();
    profiler.write_csv(&path).unwrap();
    profiler.end_frame();
    assert!(std::fs::read_to_string(&path).unwrap().starts_with(
        "frame,frame_ms,cpu_ms,gpu_ms,optimize,calls,draws,primitives,texture_binds,buffer_binds,program_binds,other_binds,\
         uniform_uploads,state_changes,uploads,upload_bytes,syncs,redundant_calls,driver_calls,driver_draws,\
         driver_texture_binds,driver_uniform_uploads,driver_state_changes,"
    ));
    let rows = read_rows(&path);
    assert_eq!(
        rows.iter().map(|row| [&*row["frame"], &*row["gpu_ms"], &*row["optimize"]]).collect::<Vec<_>>(),
        [["0", "", "off"], ["1", "", "off"]]
    );
}

#[test]
fn rows_that_wait_for_a_gpu_time_are_written_when_the_profiler_goes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("frames.csv");
    let gl = Session::new(GlApi::Gles, Some(Optimize::ALL));
    gl.profiler.as_ref().unwrap().write_csv(&path).unwrap();
    Squares::new(&gl).warmed_up().draw(0..7);
    gl.end_frame();
    drop(gl);
    let rows = read_rows(&path);
    assert_eq!((rows.len(), &*rows[1]["draws"], &*rows[1]["driver_draws"]), (2, "7", "1"));
}

#[test]
fn a_label_stays_text_in_a_spreadsheet() {
    let (folder, profiler) = (tempfile::tempdir().unwrap(), Profiler::new());
    let path = folder.path().join("frames.csv");
    let csv = profiler.write_csv(&path).unwrap();
    profiler.set_label("=SUM(A1,\"x\")\nmore");
    profiler.end_frame();
    assert_eq!(csv.finish().unwrap(), 1);
    assert_eq!(read_rows(&path)[0]["label"], "'=SUM(A1,\"x\")\nmore");
}

#[test]
fn a_path_that_cannot_be_written_is_named_at_once() {
    for (path, cause) in [("/no/such/folder/a.csv", "No such file"), ("/dev/full", "No space left")] {
        let message = Profiler::new().write_csv(path).err().unwrap().to_string();
        assert!(message.contains(path) && message.contains(cause), "{message}");
    }
}
