//! Builds the crate a second time, as the library that `glowscope run` preloads. Cargo installs only executables,
//! so the command carries the library inside itself.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Whether the target has glibc, and an architecture that the `dlsym` stub is written for.
pub fn is_possible() -> bool {
    variable("CARGO_CFG_TARGET_OS") == "linux"
        && variable("CARGO_CFG_TARGET_ENV") == "gnu"
        && ["x86_64", "aarch64"].contains(&&*variable("CARGO_CFG_TARGET_ARCH"))
}

/// Gives the library's path.
pub fn build(out: &Path) -> PathBuf {
    if variable("RUSTC_WORKSPACE_WRAPPER").ends_with("clippy-driver") || env::var_os("DOCS_RS").is_some() {
        // Nothing will be linked.
        fs::write(out.join("nothing"), []).expect("OUT_DIR can be written");
        return out.join("nothing");
    }
    let (target, profile) = (variable("TARGET"), variable("PROFILE"));
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args([
        "rustc",
        "--lib",
        "--crate-type=cdylib",
        "--no-default-features",
        "--features=preload",
        "--target",
        &target,
    ]);
    cargo.args((profile == "release").then_some("--release")).arg("--target-dir").arg(out.join("preload"));
    // Bound to itself, so that a program's own variable named `glClear` cannot stand in for an entry point.
    cargo.args(["--", "--cfg=glowscope_preload", "-Clink-arg=-Wl,-Bsymbolic", "-Cstrip=debuginfo"]);
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CARGO_FEATURE_")) {
        cargo.env_remove(name);
    }
    let status = cargo
        .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_BUILD_DIR")
        .status()
        .expect("Cargo can be run");
    assert!(status.success(), "the preload library did not build");
    println!("cargo::rerun-if-changed=src");
    out.join("preload").join(target).join(profile).join("libglowscope.so")
}
