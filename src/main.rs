//! The `hotfire` binary.

fn main() -> std::process::ExitCode {
    // A panic has printed its message, and 4 says that the harness failed.
    std::panic::catch_unwind(hotfire::cli::main).unwrap_or(4.into())
}
