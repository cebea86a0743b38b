//! The numbers themselves.

use glow::*;
use glowscope::GlApi::{Compat, Core, Gles};
use glowscope::{Counts, FrameStats, Optimize, Profiler};

use crate::raw::generate;
use crate::raw::{bytes_of, offset};
use crate::session::*;

#[test]
fn a_frame_has_exact_counts() {
    let gl = Session::new(Gles, Some(Optimize::OFF));
    let squares = Squares::new(&gl).warmed_up();
    gl.Clear(COLOR_BUFFER_BIT);
    gl.UseProgram(squares.program);
    gl.BindBuffer(ARRAY_BUFFER, 0);
    gl.BindTexture(TEXTURE_2D, squares.texture);
    gl.BindFramebuffer(FRAMEBUFFER, 0);
    gl.TexImage2D(TEXTURE_2D, 0, RGB, 4, 2, 0, RGB, UNSIGNED_BYTE, bytes_of(&[0_u8; 24]));
    gl.TexImage2D(TEXTURE_2D, 0, RGB, 4, 2, 0, RGB, UNSIGNED_BYTE, std::ptr::null());
    gl.Disable(BLEND);
    squares.draw(5..6);
    gl.DrawArrays(TRIANGLE_STRIP, 0, 5);
    gl.DrawArraysInstanced(LINES, 0, 5, 10);
    gl.GetError();
    gl.Finish();
    gl.end_frame();
    let frame = gl.last_frame();
    let expected = serde_json::json!({
        "calls": 15, "draws": 3, "primitives": 25, "clears": 1, "texture_binds": 1, "buffer_binds": 1, "program_binds": 1,
        "other_binds": 1, "uniform_uploads": 2, "state_changes": 1, "uploads": 1, "upload_bytes": 24, "syncs": 1,
        "queries": 1, "redundant_calls": 2,
    });
    assert_eq!(frame.asked, serde_json::from_value::<Counts>(expected).unwrap());
    assert_eq!((frame.frame, frame.sent), (1, frame.asked));
    assert!(frame.cpu_ms > 0.0 && frame.cpu_ms <= frame.frame_ms);
    assert_eq!(gl.profiler.as_ref().unwrap().last_frame_detail().functions["glDrawArrays"].asked, 2);
    assert_eq!(serde_json::from_value::<FrameStats>(serde_json::to_value(&frame).unwrap()).unwrap(), frame);
}

#[test]
fn uploads_from_mappings_and_pixel_buffers_are_counted() {
    let outcome = same_in_every_mode(Gles, |gl| {
        gl.texture(1);
        gl.buffer(PIXEL_UNPACK_BUFFER, &[0_u8; 64]);
        gl.end_frame();
        gl.MapBufferRange(PIXEL_UNPACK_BUFFER, 0, 40, MAP_WRITE_BIT);
        gl.UnmapBuffer(PIXEL_UNPACK_BUFFER);
        gl.TexSubImage2D(TEXTURE_2D, 0, 0, 0, 2, 2, RGBA, UNSIGNED_BYTE, offset(0));
    });
    assert_eq!(
        (outcome.frame.asked.uploads, outcome.frame.asked.upload_bytes),
        (2, 40),
        "the pixels went in once"
    );
}

#[test]
fn an_indirect_draw_has_no_size() {
    let outcome = same_in_every_mode(Core, |gl| {
        Squares::new(gl).warmed_up();
        gl.buffer(DRAW_INDIRECT_BUFFER, &[6_u32, 1, 0, 0]);
        gl.DrawArraysIndirect(TRIANGLES, offset(0));
    });
    assert_eq!((outcome.frame.asked.draws, outcome.frame.asked.unsized_draws), (1, 1));
}

#[test]
fn draws_in_display_lists_count_when_they_are_called() {
    let gl = Session::new(Compat, Some(Optimize::ALL));
    let counted = || {
        gl.end_frame();
        (gl.last_frame().asked.draws, gl.last_frame().asked.primitives, gl.last_frame().sent.draws)
    };
    let strip = || {
        gl.Begin(TRIANGLE_STRIP);
        (0..5).for_each(|at| gl.Vertex2f(at as f32, 0.0));
        gl.End();
    };
    strip();
    assert_eq!(counted(), (1, 3, 1));
    gl.NewList(1, 0x1300);
    strip();
    gl.EndList();
    gl.NewList(2, 0x1300);
    (0..3).for_each(|_| gl.CallList(1));
    gl.EndList();
    assert_eq!(counted(), (0, 0, 0));
    gl.CallList(2);
    assert_eq!(counted(), (3, 9, 3));
}

#[test]
fn a_switch_waits_for_the_end_of_a_frame_that_has_drawn() {
    let gl = Session::new(Gles, Some(Optimize::OFF));
    let squares = Squares::new(&gl);
    squares.draw(0..2);
    gl.set_optimize(Optimize::BATCH);
    squares.draw(2..5);
    gl.end_frame();
    assert_eq!((gl.last_frame().optimize, gl.last_frame().sent.draws), (Optimize::OFF, 5));
    squares.warmed_up().draw(0..5);
    gl.end_frame();
    assert_eq!((gl.last_frame().optimize, gl.last_frame().sent.draws), (Optimize::BATCH, 1));
}

#[test]
fn only_the_latest_frames_are_kept() {
    let profiler = Profiler::new();
    (0..20_000).for_each(|_| profiler.end_frame());
    let frames = profiler.frames_since(0);
    assert_eq!((frames.len(), frames.last().unwrap().frame), (8192, 19_999));
    assert_eq!(profiler.frames_since(19_998).len(), 2);
}

#[test]
fn a_loader_that_takes_str_serves_another_version_of_glow() {
    use glow018::HasContext;
    let (context, profiler) = (headless(Gles, SIZE), Profiler::new());
    let loader =
        unsafe { profiler.wrap_str(|name| context.loader()(&std::ffi::CString::new(name).unwrap())) };
    unsafe { glow018::Context::from_loader_function(loader).clear(COLOR_BUFFER_BIT) };
    profiler.end_frame();
    assert_eq!(profiler.last_frame().unwrap().asked.clears, 1);
}

#[test]
fn a_list_made_in_a_sharing_context_counts_its_draws() {
    let gl = Session::new(Compat, Some(Optimize::OFF));
    let loader = gl.share();
    loader.NewList(1, 0x1300);
    loader.Begin(TRIANGLE_FAN);
    for at in 0..7 {
        loader.Vertex2f(at as f32, 0.0);
    }
    loader.End();
    loader.EndList();
    loader.switch_to(&gl);
    gl.CallList(1);
    gl.end_frame();
    assert_eq!((gl.last_frame().asked.draws, gl.last_frame().asked.primitives), (1, 5));
}

#[test]
fn popping_attributes_restores_the_list_base() {
    const LIST_BIT: u32 = 0x0002_0000;
    let outcome = same_in_every_mode(Compat, |gl| {
        gl.NewList(11, 0x1300);
        gl.Rectf(0.0, 0.0, 0.5, 0.5);
        gl.EndList();
        gl.ListBase(10);
        gl.PushAttrib(LIST_BIT);
        gl.ListBase(20);
        gl.PopAttrib();
        gl.CallLists(1, UNSIGNED_BYTE, bytes_of(&[1_u8]));
    });
    assert_eq!(outcome.frame.asked.draws, 1);
}

#[test]
fn a_named_mapping_uploads_and_a_mapping_to_read_waits() {
    let outcome = same_in_every_mode(Core, |gl| {
        let buffer = gl.buffer(ARRAY_BUFFER, &[0_u8; 64]);
        gl.end_frame();
        gl.MapNamedBufferRange(buffer, 16, 32, MAP_WRITE_BIT);
        gl.UnmapNamedBuffer(buffer);
        gl.MapBufferRange(ARRAY_BUFFER, 0, 64, MAP_READ_BIT);
        gl.UnmapBuffer(ARRAY_BUFFER);
    });
    let asked = outcome.frame.asked;
    assert_eq!((asked.uploads, asked.upload_bytes, asked.syncs), (1, 32, 1));
}

#[test]
fn vertices_in_the_programs_memory_count_as_bytes_when_they_are_drawn() {
    let client = same_in_every_mode(Gles, |gl| {
        Squares::new(gl).warmed_up();
        gl.BindBuffer(ARRAY_BUFFER, 0);
        gl.VertexAttribPointer(0, 2, FLOAT, 0, 0, bytes_of(&SQUARE));
        gl.DrawArrays(TRIANGLES, 0, 6);
        gl.DrawElements(TRIANGLES, 3, UNSIGNED_BYTE, bytes_of(&[1_u8, 2, 3]));
    });
    assert_eq!((client.frame.asked.uploads, client.frame.asked.upload_bytes), (0, 6 * 8 + 3 * 8 + 3));

    let mapped = same_in_every_mode(Core, |gl| {
        Squares::new(gl).warmed_up();
        let flags = MAP_WRITE_BIT | MAP_PERSISTENT_BIT | MAP_COHERENT_BIT;
        gl.BindBuffer(ARRAY_BUFFER, generate(gl.GenBuffers));
        gl.BufferStorage(ARRAY_BUFFER, 8 * 600, bytes_of(&[SQUARE; 100]), flags);
        gl.MapBufferRange(ARRAY_BUFFER, 0, 8 * 600, flags);
        gl.VertexAttribPointer(0, 2, FLOAT, 0, 0, offset(0));
        gl.end_frame();
        gl.DrawArrays(TRIANGLES, 6, 12);
    });
    assert_eq!(mapped.frame.asked.upload_bytes, 12 * 8);
}

#[test]
fn a_boolean_uniform_repeats_whichever_way_it_is_given() {
    let outcome = same_in_every_mode(Gles, |gl| {
        let fragment = FRAGMENT
            .replace("* tint;", "* (lit ? tint : vec4(1.0));")
            .replace("varying", "uniform bool lit; varying");
        let squares = Squares::with_shaders(gl, [VERTEX, &fragment]);
        let lit = gl.location(squares.program, "lit");
        gl.end_frame();
        gl.Uniform1i(lit, 1);
        gl.Uniform1i(lit, 7);
        gl.Uniform1f(lit, 0.5);
    });
    assert_eq!(outcome.frame.asked.redundant_calls, 2);
}

#[test]
fn a_list_reads_client_arrays_once_and_a_proxy_texture_reads_nothing() {
    let gl = Session::new(Compat, Some(Optimize::OFF));
    let uploaded = || {
        gl.end_frame();
        (gl.last_frame().asked.uploads, gl.last_frame().asked.upload_bytes)
    };
    gl.EnableClientState(VERTEX_ARRAY);
    gl.VertexPointer(2, FLOAT, 0, bytes_of(&SQUARE));
    gl.NewList(1, 0x1300);
    gl.DrawArrays(TRIANGLES, 0, 3);
    gl.EndList();
    assert_eq!(uploaded(), (0, 24));
    gl.CallList(1);
    gl.TexImage2D(PROXY_TEXTURE_2D, 0, RGBA, 2, 2, 0, RGBA, UNSIGNED_BYTE, bytes_of(&[0_u8; 16]));
    assert_eq!(uploaded(), (0, 0));
}

#[test]
fn a_persistent_mapping_counts_through_a_separate_vertex_buffer() {
    let outcome = same_in_every_mode(Core, |gl| {
        Squares::new(gl).warmed_up();
        let (flags, buffer) =
            (MAP_WRITE_BIT | MAP_PERSISTENT_BIT | MAP_COHERENT_BIT, generate(gl.GenBuffers));
        gl.BindBuffer(ARRAY_BUFFER, buffer);
        gl.BufferStorage(ARRAY_BUFFER, 48, bytes_of(&SQUARE), flags);
        gl.MapBufferRange(ARRAY_BUFFER, 0, 48, flags);
        let array = gl.integer(VERTEX_ARRAY_BINDING);
        gl.VertexArrayAttribFormat(array, 0, 2, FLOAT, 0, 0);
        gl.VertexArrayVertexBuffer(array, 0, buffer, 0, 8);
        gl.end_frame();
        gl.DrawArrays(TRIANGLES, 0, 3);
    });
    assert_eq!(outcome.frame.asked.upload_bytes, 24);
}
