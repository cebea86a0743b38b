//! Whole, mid-run and trimmed traces of small programs must each replay to the picture that the program drew.

use std::path::Path;

use glowscope::trace::{Note, Notes};

use super::{compile, said, with_unruly};
use crate::cli::{GLOWSCOPE, assert_refused, glowscope, read_png, succeed};
use crate::session::TRUE_GLES2;
use crate::window::Display;

fn with_scenes() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    compile(folder.path(), "scenes.c", "-w -o scenes -lEGL -lGL -lX11 -lpthread");
    folder
}

fn notes(trace: &Path) -> Vec<Note> {
    let mut notes = Notes::open(trace).unwrap();
    std::iter::from_fn(|| notes.next_note().unwrap()).collect()
}

fn gaps(trace: &Path) -> Vec<String> {
    notes(trace)
        .into_iter()
        .filter_map(|note| if let Note::Gap(gap) = note { Some(gap.what) } else { None })
        .collect()
}

/// `record` runs a line of `glowscope`.
#[track_caller]
fn assert_replays_with(folder: &Path, scene: &str, record: impl Fn(&str)) {
    let picture = || std::fs::read(folder.join("live.rgb")).unwrap();
    record(&format!("run --record whole.gltrace -- ./scenes {scene}"));
    let live = picture();
    assert!(live.chunks(3).any(|pixel| pixel != &live[..3]), "{scene} draws nothing");
    record(&format!("run --record late.gltrace --record-frames 3.. -- ./scenes {scene}"));
    assert!(picture() == live, "a snapshot changes what {scene} draws");
    succeed(folder, "trim whole.gltrace --frames 4.. -o trimmed.gltrace", &[]);
    for trace in ["whole.gltrace", "late.gltrace", "trimmed.gltrace"] {
        assert_eq!(gaps(&folder.join(trace)), [""; 0], "{trace} of {scene}");
        succeed(folder, &format!("replay {trace} --headless --screenshot a.png"), &[]);
        assert!(read_png(&folder.join("a.png")) == live, "{trace} of {scene} replays wrongly");
    }
}

#[track_caller]
fn assert_replays(scene: &str, environment: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = with_scenes();
    assert_replays_with(folder.path(), scene, |line| _ = succeed(folder.path(), line, environment));
    folder
}

macro_rules! scenes {
    ($($test:ident: $scene:literal $environment:expr;)*) => {$(
        #[test]
        fn $test() {
            assert_replays($scene, &$environment);
        }
    )*};
}

scenes! {
    fixed_function_state_and_tables_are_saved: "fixed_function" [];
    matrices_and_attributes_that_are_pushed_across_frames_are_saved: "stacks" [];
    display_lists_keep_the_vertices_and_pixels_that_they_were_compiled_from: "lists" [];
    assembly_programs_are_saved: "assembly" [];
    old_ways_of_reading_client_memory_are_recorded: "old_arrays" [];
    every_texture_target_and_views_are_saved: "texture_targets" [];
    what_gles_cannot_read_back_is_kept: "gles_formats" [];
    what_gles2_cannot_even_describe_is_kept: "gles_formats" [TRUE_GLES2];
    renderbuffers_keep_their_colours_and_depths: "renderbuffers" [];
    each_surface_has_its_own_pixels_and_history: "surfaces" [];
    an_srgb_surface_replays_as_one: "srgb_surface" [];
    detached_shaders_and_link_time_bindings_are_saved: "link_time_bindings" [];
    locations_in_a_pipeline_are_remapped: "pipeline" [("MESA_EXTENSION_OVERRIDE", "-GL_AMD_shader_trinary_minmax")];
    a_write_that_equals_the_last_one_is_not_lost_after_the_gpu_has_written: "counter" [];
    an_egl_image_is_recorded_as_its_pixels: "shared_image" [];
    what_is_lost_but_never_used_is_no_gap: "unused_loss" [];
}

#[test]
fn only_what_is_drawn_from_a_persistent_mapping_is_recorded() {
    let folder = assert_replays("large_mapping", &[]);
    for trace in ["whole.gltrace", "late.gltrace", "trimmed.gltrace"] {
        assert!(folder.path().join(trace).metadata().unwrap().len() < 100_000, "{trace}");
    }
}

#[test]
fn glyphs_of_x_fonts_and_a_resize_that_moves_no_viewport_are_recorded() {
    let (display, folder) = (Display::start(), with_scenes());
    assert_replays_with(folder.path(), "x_font", |line| {
        assert!(
            display
                .command(GLOWSCOPE, folder.path())
                .args(line.split(' '))
                .output()
                .unwrap()
                .status
                .success()
        )
    });
}

#[test]
fn a_program_binary_does_not_tie_a_trace_to_its_driver() {
    let cache = tempfile::tempdir().unwrap();
    let with_binaries =
        [("MESA_SHADER_CACHE_DIR", cache.path().to_str().unwrap()), ("MESA_SHADER_CACHE_DISABLE", "false")];
    let folder = assert_replays("binary", &with_binaries);
    let folder = folder.path();
    assert!(succeed(folder, "run -- ./scenes binary", &with_binaries).contains("1 formats"));
    assert!(
        succeed(folder, "run --record whole.gltrace -- ./scenes binary", &with_binaries)
            .contains("0 formats")
    );
    succeed(folder, "replay whole.gltrace --headless --screenshot a.png", &[("GALLIUM_DRIVER", "softpipe")]);
    assert!(read_png(&folder.join("a.png")).chunks(3).all(|pixel| pixel[2] == 255));
}

#[test]
fn what_is_lost_and_used_is_named_when_recorded_and_when_opened() {
    let folder = with_scenes();
    for line in
        ["run --record a.gltrace --record-frames 3.. -- ./scenes used_loss", "replay a.gltrace --headless"]
    {
        let said = said(&glowscope(folder.path(), line, &[]));
        assert!(
            said.contains("lacks buffers that were deleted while a vertex array used them"),
            "{line}: {said}"
        );
    }
}

#[test]
fn a_trace_that_needs_more_than_the_driver_has_says_what() {
    let folder = with_scenes();
    succeed(folder.path(), "run --record a.gltrace -- ./scenes counter", &[]);
    let older = [
        ("MESA_GL_VERSION_OVERRIDE", "3.3"),
        ("MESA_GLSL_VERSION_OVERRIDE", "330"),
        ("MESA_EXTENSION_OVERRIDE", "-GL_ARB_buffer_storage"),
    ];
    let output = glowscope(folder.path(), "replay a.gltrace --headless", &older);
    let said = said(&output);
    assert!(
        said.contains("it needs GL 4.4 or GL_ARB_buffer_storage")
            && said.contains("GLSL 4.30 is not supported"),
        "{said}"
    );
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn trimmed_frames_keep_their_numbers_and_the_live_runs_figures() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::copy(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("traces/call-sites.gltrace"),
        folder.join("a.gltrace"),
    )
    .unwrap();
    let frames = |trace| {
        notes(&folder.join(trace))
            .into_iter()
            .filter(|note| matches!(note, Note::Frame(_)))
            .collect::<Vec<_>>()
    };
    let Note::Frame(second) = &frames("a.gltrace")[1] else { unreachable!() };
    succeed(folder, &format!("trim a.gltrace --frames {} -o b.gltrace", second.frame), &[]);
    assert_eq!(frames("b.gltrace"), frames("a.gltrace")[1..2]);
    assert!(notes(&folder.join("b.gltrace")).iter().any(|note| matches!(note, Note::CallSite { .. })));
    let before = std::fs::read(folder.join("b.gltrace")).unwrap();
    assert_refused(glowscope(folder, "trim a.gltrace --frames 90000.. -o b.gltrace", &[]), "has frames");
    assert_eq!(glowscope(folder, "trim b.gltrace --frames .. -o b.gltrace", &[]).status.code(), Some(2));
    assert!(std::fs::read(folder.join("b.gltrace")).unwrap() == before);
}

#[test]
fn destroyed_contexts_do_not_count_towards_the_limit() {
    let folder = with_unruly();
    succeed(folder.path(), "run --record a.gltrace -- ./unruly many-contexts 300", &[]);
    succeed(folder.path(), "replay a.gltrace --headless", &[]);
}

#[test]
fn the_sample_of_format_3_has_its_surfaces_and_replays() {
    let traces = Path::new(env!("CARGO_MANIFEST_DIR")).join("traces");
    assert_eq!(std::fs::read(traces.join("surfaces.gltrace")).unwrap()[8..12], 3_u32.to_le_bytes());
    let sizes = |note| if let Note::Surface(surface) = note { Some(surface.size) } else { None };
    let sizes: Vec<_> = notes(&traces.join("surfaces.gltrace")).into_iter().filter_map(sizes).collect();
    assert!(sizes.contains(&[48, 48]) && sizes.contains(&[16, 16]));
    succeed(&traces, "verify surfaces.gltrace", &[]);
}
