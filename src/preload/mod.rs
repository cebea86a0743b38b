//! What `glowscope run` loads into a program: the proxy, behind GL's, EGL's and GLX's own symbols.
//!
//! The build script compiles the crate a second time with `--cfg glowscope_preload`, which exports those symbols.

#![cfg_attr(not(glowscope_preload), allow(dead_code, reason = "only the exported symbols lead here"))]

mod dlsym;
mod outputs;
mod process;
pub mod protocol;
mod resolve;
mod window_system;

pub use resolve::resolve;
