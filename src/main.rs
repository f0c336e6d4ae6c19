//! The `hotfire` binary.

/// A simulation makes many small allocations. And the C library hands the tables of a long history
/// back to the system each time that they are freed, so that the next look pays for every page again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // A panic has printed its message, and 4 says that the harness failed.
    std::panic::catch_unwind(hotfire::cli::main).unwrap_or(4.into())
}
