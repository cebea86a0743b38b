//! Contexts that need no display, and their errors.

use std::error::Error;

use glow::{DEPTH_BITS, STENCIL_BITS};
use glowscope::GlApi::{Compat, Gles};
use glowscope::{Headless, HeadlessErrorKind};

use crate::raw::Gl;

fn depth_and_stencil_bits(context: &Headless) -> [u32; 2] {
    [DEPTH_BITS, STENCIL_BITS].map(|name| Gl::load(context.loader()).integer(name))
}

#[test]
fn a_surface_has_the_buffers_that_were_asked_for_and_so_does_one_that_shares() {
    for api in [Gles, Compat] {
        assert_eq!(depth_and_stencil_bits(&Headless::new(api, [8, 8]).unwrap()), [24, 8]);
        for [depth, stencil] in [[0, 0], [16, 0], [24, 0]] {
            let context =
                Headless::builder(api, [8, 8]).depth_bits(depth).stencil_bits(stencil).build().unwrap();
            let expected = [depth, stencil].map(u32::from);
            assert_eq!(depth_and_stencil_bits(&context), expected);
            assert_eq!(depth_and_stencil_bits(&context.share().unwrap()), expected);
        }
    }
}

#[test]
fn an_empty_size_is_not_blamed_on_the_driver() {
    let error = Headless::new(Gles, [8, 0]).err().unwrap();
    assert_eq!(error.kind(), HeadlessErrorKind::EmptySize);
    assert_eq!(error.to_string(), "no headless GL context: the surface has no pixels");
}

#[test]
fn an_error_from_egl_is_the_source() {
    let first = Headless::new(Gles, [8, 8]).unwrap();
    let _current = Headless::new(Gles, [8, 8]).unwrap();
    let error = first.swap().unwrap_err();
    assert_eq!(error.kind(), HeadlessErrorKind::Swap);
    assert!(error.to_string().contains(&error.source().unwrap().to_string()), "{error}");
}
