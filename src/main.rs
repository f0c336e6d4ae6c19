//! The `hotfire` binary.

fn main() -> std::process::ExitCode {
    hotfire::cli::main()
}
