//! However a program finds GL, it behaves as it does alone, and all its calls are seen.

use std::process::Command;

use super::{compile, said};
use crate::cli::{column, glowscope};

/// Builds a library and a host from `linking.c`. Each frame of theirs has two draws, one of them the library's.
#[track_caller]
fn assert_unharmed_and_seen(library: &str, host: &str) {
    let (folder, environment) = (tempfile::tempdir().unwrap(), [("ASAN_OPTIONS", "detect_leaks=0")]);
    compile(folder.path(), "linking.c", &format!("-w -shared -fPIC -o libpart.so {library}"));
    compile(folder.path(), "linking.c", &format!("-w -o host -L. -Wl,-rpath,. {host}"));
    let alone = Command::new("./host").envs(environment).current_dir(&folder).output().unwrap();
    assert!(alone.status.success(), "{}", said(&alone));
    let under_run = glowscope(folder.path(), "run --optimize all --csv a.csv -- ./host", &environment);
    assert!(under_run.status.success(), "{}", said(&under_run));
    assert_eq!(String::from_utf8_lossy(&under_run.stdout), String::from_utf8_lossy(&alone.stdout));
    assert_eq!(column(&folder.path().join("a.csv"), "draws"), [2; 6]);
}

const LINKED: &str = "-DOPEN_WITH=RTLD_NOW -Wl,--no-as-needed -lpart -lEGL -lGL";

#[test]
fn variables_may_be_named_after_gl_functions() {
    assert_unharmed_and_seen("-DVARIABLES -lEGL", LINKED);
}

#[test]
fn a_translation_layer_may_export_gl_functions() {
    assert_unharmed_and_seen("-DSHIM", LINKED);
}

#[test]
fn a_plugin_is_seen_however_it_is_linked_and_opened() {
    for (options, flags) in [
        ("-Wl,-z,lazy", "RTLD_LAZY|RTLD_DEEPBIND"),
        ("-Wl,-z,now,-z,relro -fno-plt", "RTLD_NOW|RTLD_DEEPBIND"),
        ("-Wl,--hash-style=sysv", "RTLD_LAZY"),
    ] {
        assert_unharmed_and_seen(
            &format!("-DPLUGIN {options} -lGL"),
            &format!("-DOPEN_WITH={flags} -no-pie -lEGL -lGL"),
        );
    }
}

#[test]
fn lookups_find_what_they_find_alone_where_gl_is_only_in_a_local_module() {
    assert_unharmed_and_seen("-DMODULE -lEGL -lGL", "-DMODULE_HOST");
}

#[test]
fn a_build_with_address_sanitizer_starts() {
    assert_unharmed_and_seen("-DPLUGIN -lGL", "-DOPEN_WITH=RTLD_NOW -fsanitize=address -lEGL -lGL");
}
