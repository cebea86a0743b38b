//! Recording, and replaying what was recorded.

use std::ops::Range;
use std::path::Path;

use glow::*;
use glowscope::GlApi::{self, Compat, Core, Gles};
use glowscope::trace::{Argument, Event, Reader};

use crate::cli::{assert_refused, glowscope, read_png, succeed};
use crate::csv_export::read_rows;
use crate::raw::{Gl, Pointer, bytes_of, generate, offset};
use crate::session::*;

/// The columns that a replay, or a trace's stats, must have as the live run did.
fn asked_columns(path: &Path) -> Vec<Vec<String>> {
    let names = [
        "frame",
        "calls",
        "draws",
        "primitives",
        "texture_binds",
        "buffer_binds",
        "uniform_uploads",
        "state_changes",
        "uploads",
        "upload_bytes",
        "syncs",
    ];
    read_rows(path).iter().map(|row| names.map(|name| row[name].clone()).into()).collect()
}

/// Records a script, and checks that a replay, plain or optimised, ends on its picture and has its counts.
fn assert_replays(api: GlApi, frames: Range<u64>, script: impl Fn(&Session)) -> tempfile::TempDir {
    assert_replays_from(api, frames, &[], script)
}

/// `stand_ins` make the recording's driver differ from the replay's.
fn assert_replays_from(
    api: GlApi,
    frames: Range<u64>,
    stand_ins: &[(&std::ffi::CStr, Pointer)],
    script: impl Fn(&Session),
) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let gl = Session::recorded_with_stand_ins(api, &folder.path().join("a.gltrace"), frames, stand_ins);
    gl.Clear(COLOR_BUFFER_BIT | DEPTH_BUFFER_BIT | STENCIL_BUFFER_BIT);
    script(&gl);
    let (observed, ..) = gl.finish();
    let live: Vec<u8> = observed
        .last()
        .unwrap()
        .1
        .chunks(4 * SIZE[0] as usize)
        .rev()
        .flat_map(|row| row.chunks(4))
        .flat_map(|pixel| &pixel[..3])
        .copied()
        .collect();
    succeed(folder.path(), "stats a.gltrace --csv live.csv", &[]);
    for optimize in ["off", "all"] {
        let line = format!(
            "replay a.gltrace --headless --optimize {optimize} --screenshot a.png --csv replayed.csv"
        );
        let said = crate::run::said(&glowscope(folder.path(), &line, &[]));
        assert!(
            read_png(&folder.path().join("a.png")) == live,
            "the picture differs on {api:?} with {optimize}: {said}"
        );
        assert_eq!(
            asked_columns(&folder.path().join("replayed.csv")),
            asked_columns(&folder.path().join("live.csv"))
        );
    }
    folder
}

/// The data of each call to a function, at one argument.
fn recorded_data(folder: &Path, function: &str, at: usize) -> Vec<Option<Vec<u8>>> {
    let (mut reader, mut found) = (Reader::open(folder.join("a.gltrace")).unwrap(), Vec::new());
    while let Some(event) = reader.next_event().unwrap() {
        if let Event::Call(call) = event
            && call.name() == function
            && !call.synthetic
        {
            found.push(if let Some(Argument::Data(data)) = call.arguments().nth(at) {
                Some(data.to_vec())
            } else {
                None
            });
        }
    }
    found
}

#[test]
fn random_programs_replay() {
    for (seed, api) in (0..).zip([Gles, Core, Compat, Gles, Core, Compat]) {
        assert_replays(api, 0..u64::MAX, |gl| crate::fuzzer::single_context_program(gl, seed));
    }
}

#[test]
fn pixels_are_sized_by_the_unpack_state_or_are_an_offset() {
    let folder = assert_replays(Gles, 0..u64::MAX, |gl| {
        let (squares, pixels) = (Squares::new(gl), (0..=255).collect::<Vec<u8>>());
        gl.TexImage2D(TEXTURE_2D, 0, RGB, 3, 2, 0, RGB, UNSIGNED_BYTE, bytes_of(&pixels));
        squares.draw(0..1);
        gl.PixelStorei(UNPACK_ROW_LENGTH, 8);
        gl.PixelStorei(UNPACK_SKIP_ROWS, 2);
        gl.TexImage2D(TEXTURE_2D, 0, RGBA, 2, 2, 0, RGBA, UNSIGNED_BYTE, bytes_of(&pixels));
        squares.draw(2..3);
        gl.buffer(PIXEL_UNPACK_BUFFER, &pixels);
        gl.TexImage2D(TEXTURE_2D, 0, RGBA, 4, 4, 0, RGBA, UNSIGNED_BYTE, offset(16));
        squares.draw(4..5);
    });
    let lengths: Vec<_> = recorded_data(folder.path(), "glTexImage2D", 8)
        .iter()
        .map(|data| data.as_ref().map(Vec::len))
        .collect();
    assert_eq!(lengths[1..], [Some(21), Some(3 * 32 + 8), None]);
}

#[test]
fn strings_end_at_their_length_or_at_a_nul() {
    let folder = assert_replays(Gles, 0..u64::MAX, |gl| {
        gl.ShaderSource(
            gl.CreateShader(VERTEX_SHADER),
            2,
            [bytes_of(b"abcdef"), bytes_of(b"gh\0")].as_ptr(),
            [3, -5].as_ptr(),
        );
        gl.PushDebugGroup(DEBUG_SOURCE_APPLICATION, 1, -7, bytes_of(b"world\0"));
        gl.PushDebugGroup(DEBUG_SOURCE_APPLICATION, 1, 2, bytes_of(b"fx, and no end"));
    });
    assert_eq!(recorded_data(folder.path(), "glShaderSource", 2), [Some(b"abc\0gh\0".to_vec())]);
    assert_eq!(
        recorded_data(folder.path(), "glPushDebugGroup", 3),
        [Some(b"world".to_vec()), Some(b"fx".to_vec())]
    );
}

#[test]
fn client_arrays_are_taken_at_the_draw_even_when_the_indices_are_in_a_buffer() {
    assert_replays(Gles, 0..u64::MAX, |gl| {
        let (squares, mut vertices) = (Squares::new(gl), [[0.0_f32; 2]; 40]);
        gl.BindBuffer(ARRAY_BUFFER, 0);
        gl.VertexAttribPointer(0, 2, FLOAT, 0, 0, bytes_of(&vertices));
        gl.buffer(ELEMENT_ARRAY_BUFFER, &[30_u16, 31, 32, 33, 34, 35]);
        for number in 0..3 {
            vertices[30..36].copy_from_slice(&SQUARE.map(|[x, y]| [x + number as f32, y]));
            squares.prepare(number);
            gl.DrawElements(TRIANGLES, 6, UNSIGNED_SHORT, offset(0));
        }
    });
}

#[test]
fn fixed_function_arrays_and_display_lists_replay() {
    assert_replays(Compat, 0..u64::MAX, |gl| {
        let colors = [[255_u8, 0, 0], [0, 255, 0], [0, 0, 255]].repeat(2);
        [0x8074, 0x8076].into_iter().for_each(|array| gl.EnableClientState(array));
        gl.VertexPointer(2, FLOAT, 0, bytes_of(&SQUARE));
        gl.ColorPointer(3, UNSIGNED_BYTE, 0, bytes_of(&colors));
        gl.NewList(7, 0x1300);
        gl.DrawArrays(TRIANGLES, 0, 6);
        gl.Begin(TRIANGLES);
        SQUARE.into_iter().for_each(|[x, y]| gl.Vertex2f(-x, -y));
        gl.End();
        gl.EndList();
        gl.CallList(7);
    });
}

#[test]
fn writes_to_mappings_replay_whether_unmapped_flushed_or_persistent() {
    for frames in [0..u64::MAX, 1..u64::MAX] {
        assert_replays(Core, frames, |gl| {
            let squares = Squares::new(gl);
            let write = |mapping: crate::raw::Pointer, shift: f32| unsafe {
                mapping.cast_mut().cast::<[[f32; 2]; 6]>().write(SQUARE.map(|[x, y]| [x + shift, y]))
            };
            let persistent = MAP_WRITE_BIT | MAP_PERSISTENT_BIT | MAP_COHERENT_BIT;
            let lasting = gl.buffer(ARRAY_BUFFER, &[0_u8]);
            gl.BufferStorage(ARRAY_BUFFER, 1024, std::ptr::null(), persistent);
            let mapping = gl.MapBufferRange(ARRAY_BUFFER, 512, 48, persistent);
            gl.end_frame();
            gl.Clear(COLOR_BUFFER_BIT);
            gl.BindBuffer(ARRAY_BUFFER, squares.buffer);
            for (number, flags) in [(0, MAP_WRITE_BIT), (2, MAP_WRITE_BIT | MAP_FLUSH_EXPLICIT_BIT)] {
                write(gl.MapBufferRange(ARRAY_BUFFER, 0, 48, flags), number as f32 + 0.5);
                (number == 2).then(|| gl.FlushMappedBufferRange(ARRAY_BUFFER, 0, 48));
                gl.UnmapBuffer(ARRAY_BUFFER);
                squares.draw([number]);
            }
            gl.BindBuffer(ARRAY_BUFFER, lasting);
            gl.VertexAttribPointer(0, 2, FLOAT, 0, 0, offset(512));
            for number in 4..7 {
                write(mapping, number as f32 * -0.3);
                squares.draw([number]);
                gl.ClientWaitSync(
                    gl.FenceSync(SYNC_GPU_COMMANDS_COMPLETE, 0),
                    SYNC_FLUSH_COMMANDS_BIT,
                    u64::MAX,
                );
            }
        });
    }
}

#[test]
fn names_that_differ_in_the_replay_or_were_never_generated_are_mapped() {
    assert_replays(Gles, 0..u64::MAX, |gl| {
        let unwrapped = Gl::load(gl.context.loader());
        for _ in 0..5 {
            generate(unwrapped.GenTextures);
            generate(unwrapped.GenBuffers);
            unwrapped.CreateProgram();
        }
        let squares = Squares::new(gl);
        gl.BindTexture(TEXTURE_2D, 1);
        gl.fill_texture(4, 9);
        squares.draw(0..2);
        gl.BindTexture(TEXTURE_2D, squares.texture);
        squares.draw(2..4);
    });
}

#[test]
fn calls_with_sizes_beyond_their_memory_do_not_crash_the_recorder() {
    let folder = tempfile::tempdir().unwrap();
    let gl = Session::recorded(Gles, &folder.path().join("a.gltrace"), 0..u64::MAX);
    let (squares, small) = (Squares::new(&gl), Box::new([0_u8; 16]));
    gl.TexImage2D(TEXTURE_2D, 0, RGBA, 100_000, 1_000, 0, RGBA, UNSIGNED_BYTE, bytes_of(&*small));
    gl.TexImage2D(TEXTURE_2D, 0, RGBA, 2, 2, 0, 0xDEAD, UNSIGNED_BYTE, bytes_of(&*small));
    gl.BufferSubData(ARRAY_BUFFER, 0, -1, bytes_of(&*small));
    gl.BufferSubData(ARRAY_BUFFER, 0, 1 << 40, bytes_of(&*small));
    gl.Uniform1fv(squares.tint, 1 << 28, bytes_of(&*small).cast());
    gl.finish();
    let said =
        String::from_utf8(glowscope(folder.path(), "replay a.gltrace --headless", &[]).stderr).unwrap();
    assert!(
        said.contains("lacks the data of some glTexImage2D calls")
            && said.contains("skipped 1 glBufferSubData"),
        "{said}"
    );
}

#[test]
fn a_few_late_frames_make_a_small_trace_that_replays_and_knows_earlier_state() {
    let check = |api| {
        let folder = assert_replays(api, 500..510, |gl| {
            let target = gl.texture(2);
            let (squares, framebuffer) = (Squares::new(gl), gl.framebuffer(target));
            gl.Viewport(0, 0, 16, 16);
            squares.draw(0..6);
            gl.BindFramebuffer(FRAMEBUFFER, 0);
            gl.Viewport(0, 0, 64, 64);
            gl.ActiveTexture(TEXTURE3);
            gl.BindTexture(TEXTURE_2D, target);
            gl.Uniform1i(gl.location(squares.program, "image"), 3);
            squares.shaders.into_iter().for_each(|shader| gl.DeleteShader(shader));
            gl.ClearColor(0.1, 0.3, 0.2, 1.0);
            for frame in 0..510 {
                (frame > 0).then(|| gl.end_frame());
                gl.BindTexture(TEXTURE_2D, target);
                gl.Clear(COLOR_BUFFER_BIT);
                gl.Uniform2f(squares.place, frame as f32 / 1000.0, 0.0);
                gl.DrawArrays(TRIANGLES, 0, 6);
                gl.BindFramebuffer(FRAMEBUFFER, framebuffer);
                gl.expect(gl.CheckFramebufferStatus(FRAMEBUFFER), FRAMEBUFFER_COMPLETE);
                gl.BindFramebuffer(FRAMEBUFFER, 0);
            }
        });
        assert!(folder.path().join("a.gltrace").metadata().unwrap().len() < 16_000);
        let dumped = succeed(folder.path(), "dump a.gltrace --frames 500", &[]);
        assert!(dumped.starts_with("0 glBindTexture(target = GL_TEXTURE_2D, texture = 1)  // redundant\n1 glClear(mask = GL_COLOR_BUFFER_BIT)\n"), "{dumped}");
        assert_eq!(asked_columns(&folder.path().join("live.csv")).len(), 10);
    };
    check(Core);
    check(Gles);
    with_environment(&[TRUE_GLES2], || check(Gles));
}

#[test]
fn the_demo_replays_verifies_and_loops_whatever_was_optimised_while_recording() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for options in ["--optimize all", "--renderer tuned --record-frames 3.."] {
        succeed(
            folder,
            &format!(
                "demo --headless --size 320x180 --frames 6 --record a.gltrace --csv live.csv --screenshot live.png {options}"
            ),
            &[],
        );
        let printed =
            succeed(folder, "replay a.gltrace --headless --frames 4..6 --loop 3 --screenshot a.png", &[]);
        assert!(
            printed.starts_with("6 frames")
                && read_png(&folder.join("a.png")) == read_png(&folder.join("live.png")),
            "{printed}"
        );
        assert!(
            std::fs::read_to_string(folder.join("live.csv"))
                .unwrap()
                .ends_with(succeed(folder, "stats a.gltrace", &[]).split_once('\n').unwrap().1)
        );
        assert!(succeed(folder, "verify a.gltrace", &[]).contains("frames are identical"));
    }
}

#[test]
fn a_trace_without_payloads_is_counted_and_dumped_but_not_replayed() {
    let folder = tempfile::tempdir().unwrap();
    succeed(folder.path(), "demo --headless --size 64x36 --frames 2 --record a.gltrace --no-payloads", &[]);
    assert!(folder.path().join("a.gltrace").metadata().unwrap().len() < 64_000);
    assert_eq!(succeed(folder.path(), "stats a.gltrace", &[]).lines().count(), 3);
    assert!(
        succeed(folder.path(), "dump a.gltrace --function teximage2d", &[])
            .contains("pixels = <131072 bytes, not recorded>")
    );
    assert_refused(glowscope(folder.path(), "replay a.gltrace --headless", &[]), "recorded without payloads");
}

#[test]
fn uniform_locations_that_differ_in_the_replay_are_mapped() {
    static REAL: std::sync::OnceLock<Gl> = std::sync::OnceLock::new();
    extern "system" fn locate(program: u32, name: Pointer) -> i32 {
        Some(REAL.get().unwrap().GetUniformLocation(program, name))
            .filter(|&at| at >= 0)
            .map_or(-1, |at| at + 7)
    }
    extern "system" fn set2(at: i32, x: f32, y: f32) {
        REAL.get().unwrap().Uniform2f(at - 7, x, y)
    }
    extern "system" fn set4(at: i32, x: f32, y: f32, z: f32, w: f32) {
        REAL.get().unwrap().Uniform4f(at - 7, x, y, z, w)
    }
    let context = headless(Gles, SIZE);
    REAL.get_or_init(|| Gl::load(context.loader()));
    let stand_ins = [
        (c"glGetUniformLocation", locate as Pointer),
        (c"glUniform2f", set2 as Pointer),
        (c"glUniform4f", set4 as Pointer),
    ];
    assert_replays_from(Gles, 0..u64::MAX, &stand_ins, |gl| Squares::new(gl).draw(0..4));
}

#[test]
fn an_unsynchronized_write_after_a_polled_fence_replays() {
    assert_replays(Gles, 0..u64::MAX, |gl| {
        let squares = Squares::new(gl);
        squares.draw(0..2);
        let fence = gl.FenceSync(SYNC_GPU_COMMANDS_COMPLETE, 0);
        while gl.ClientWaitSync(fence, SYNC_FLUSH_COMMANDS_BIT, 0) == TIMEOUT_EXPIRED {}
        let mapping = gl.MapBufferRange(ARRAY_BUFFER, 0, 8, MAP_WRITE_BIT | MAP_UNSYNCHRONIZED_BIT);
        unsafe { mapping.cast_mut().cast::<[f32; 2]>().write([-0.7, -0.7]) };
        gl.UnmapBuffer(ARRAY_BUFFER);
        squares.draw(2..4);
    });
}

#[test]
fn a_trace_says_that_it_lacks_the_source_of_a_program_binary() {
    let folder = tempfile::tempdir().unwrap();
    let gl = Session::recorded(Gles, &folder.path().join("first-launch.gltrace"), 0..u64::MAX);
    let (mut binary, mut length, mut format) = (vec![0; 1 << 20], 0, 0);
    gl.GetProgramBinary(
        gl.link([VERTEX, FRAGMENT]).0,
        1 << 20,
        &mut length,
        &mut format,
        binary.as_mut_ptr(),
    );
    gl.finish();
    let gl = Session::recorded(Gles, &folder.path().join("a.gltrace"), 0..u64::MAX);
    gl.ProgramBinary(gl.CreateProgram(), format, bytes_of(&binary), length);
    gl.finish();
    assert!(
        crate::run::said(&glowscope(folder.path(), "stats a.gltrace", &[])).contains("loaded as binaries")
    );
}

/// Mesa can be given other text for a shader, which here plays a driver that compiles a variant wrongly.
#[test]
fn verify_names_the_first_draw_that_differs() {
    let recorded = assert_replays(Gles, 0..u64::MAX, |gl| Squares::new(gl).draw(0..6));
    let (folder, uncached) = (recorded.path(), ("MESA_SHADER_CACHE_DISABLE", "true"));
    succeed(folder, "verify a.gltrace", &[uncached, ("MESA_SHADER_DUMP_PATH", ".")]);
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if let Some(text) = std::fs::read_to_string(&path).ok().filter(|text| text.contains("glowscope_main"))
        {
            std::fs::write(path, text.replace("* tint", "* tint * 0.5")).unwrap();
        }
    }
    let output = glowscope(folder, "verify a.gltrace", &[uncached, ("MESA_SHADER_READ_PATH", ".")]);
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.code() == Some(1) && printed.contains("is draw 2 of the frame"), "{printed}");
    assert!(read_png(&folder.join("a.difference.png")).chunks(3).any(|pixel| pixel == [255, 0, 255]));
}
