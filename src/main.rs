//! The `glowscope` command.

fn main() -> std::process::ExitCode {
    glowscope::cli::main()
}
