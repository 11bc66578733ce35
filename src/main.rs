use std::process::ExitCode;

/// Captures with many short flows spend a third of their time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    wirelab::cli::main()
}
