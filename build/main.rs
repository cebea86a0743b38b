//! Expands the tables in `src/gl` into Rust: command descriptions, rows of state, entry points and enum constants.
//! For the command, it also builds the preload library.

mod emit;
mod emit_state;
mod preload;
mod state_table;
mod table;

use std::path::PathBuf;
use std::{env, fs};

fn main() -> std::io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let mut commands = table::commands();
    let state = state_table::Table::read(|name| commands.iter().any(|command| command.name == name));
    emit_state::add_setters(&state, &mut commands);
    fs::write(out.join("state_table.rs"), emit_state::rows(&state, &commands))?;
    fs::write(out.join("commands.rs"), emit::descriptions(&commands))?;
    fs::write(out.join("driver.rs"), emit::driver(&commands))?;
    fs::write(out.join("thunks.rs"), emit::thunks(&commands))?;
    fs::write(out.join("enums.rs"), emit::enums())?;
    println!("cargo::rerun-if-changed=build");
    println!("cargo::rustc-check-cfg=cfg(can_preload, glowscope_preload)");
    if preload::is_possible() && env::var_os("CARGO_FEATURE_PRELOAD").is_some() {
        println!("cargo::rustc-cfg=can_preload");
        if env::var_os("CARGO_FEATURE_CLI").is_some() {
            println!("cargo::rustc-env=GLOWSCOPE_PRELOAD_LIBRARY={}", preload::build(&out).display());
        }
    }
    Ok(())
}
