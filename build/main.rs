//! Expands the tables in `src/gl` into Rust: command descriptions, entry points and enum constants.

mod emit;
mod table;

use std::path::PathBuf;
use std::{env, fs};

fn main() -> std::io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let commands = table::commands();
    fs::write(out.join("commands.rs"), emit::descriptions(&commands))?;
    fs::write(out.join("driver.rs"), emit::driver(&commands))?;
    fs::write(out.join("thunks.rs"), emit::thunks(&commands))?;
    fs::write(out.join("enums.rs"), emit::enums())?;
    println!("cargo::rerun-if-changed=build");
    Ok(())
}
