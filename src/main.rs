//! The `hotfire` binary.

/// It is quicker than glibc's at a simulation's many small allocations, and keeps the pages of a long
/// history's tables from one look at that history to the next.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // A panic has printed its message, and 4 says that the harness failed.
    std::panic::catch_unwind(hotfire::cli::main).unwrap_or(4.into())
}
