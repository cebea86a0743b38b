//! Random programs, which must observe and draw the same with and without the proxy.
//!
//! `GLOWSCOPE_SEEDS=A..B` runs other seeds, or more of them.

use glowscope::GlApi::{self, Compat, Core, Gles};

use crate::fuzzer::sharing_program;
use crate::session::*;
use crate::shaders::Language;

fn fuzz(api: GlApi, languages: &[Language]) {
    let range = std::env::var("GLOWSCOPE_SEEDS").unwrap_or("0..12".into());
    let (first, end) = range.split_once("..").expect("GLOWSCOPE_SEEDS is A..B");
    let (mut asked, mut sent, mut redundant) = (0, 0, 0);
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let [(native, ..), (proxied, frames, _)] = [None, Some(MODES[4])].map(|mode| {
            let session = Session::new(api, mode);
            sharing_program(&session, seed, languages);
            session.finish()
        });
        assert_same(&native, &proxied, format!("seed {seed}"));
        for frame in frames {
            (asked, sent) = (asked + frame.asked.draws, sent + frame.sent.draws);
            redundant += frame.asked.redundant_calls - frame.sent.redundant_calls;
        }
    }
    assert!(
        sent * 8 < asked * 7 && redundant > 0,
        "too little was optimised: {sent} of {asked} draws sent, {redundant} repeats dropped"
    );
}

#[test]
fn random_gles3_programs_cannot_tell() {
    with_environment(&[REUSED_NAMES], || fuzz(Gles, &[Language::Es100, Language::Es300]));
}

#[test]
fn random_gles2_programs_cannot_tell() {
    with_environment(&[TRUE_GLES2], || fuzz(Gles, &[Language::Es100]));
}

#[test]
fn random_programs_without_vertex_array_objects_cannot_tell() {
    with_environment(&[TRUE_GLES2, NO_VERTEX_ARRAYS, REUSED_NAMES], || fuzz(Gles, &[Language::Es100]));
}

#[test]
fn random_core_programs_cannot_tell() {
    with_environment(&[REUSED_NAMES], || fuzz(Core, &[Language::Glsl330]));
}

#[test]
fn random_compatibility_programs_cannot_tell() {
    fuzz(Compat, &[Language::Glsl120, Language::Glsl330]);
}
