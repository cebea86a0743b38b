//! Tests on a real driver. They fail, and say what to install, where there is none.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "every block is a test's own GL calls on its current context"
)]

mod break_reasons;
mod budgets;
mod call_log;
mod cli;
mod contexts;
mod counting;
mod csv_export;
mod exact_calls;
mod exactness;
mod experiments;
mod fake_driver;
mod findings;
mod flush_points;
mod fuzzer;
mod headless;
mod merging;
mod overlay;
mod payoff;
mod profile;
mod random;
mod raw;
mod renderers;
mod report;
mod run;
mod session;
mod shaders;
mod shrink;
mod sprites;
mod state_cache;
mod state_rows;
mod threads;
mod timers;
mod trace_additions;
mod trace_files;
mod traces;
mod variants;
mod window;
