//! The `wirelab` binary. Everything is in the library.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: wirelab::cli::Allocator = wirelab::cli::Allocator;

fn main() -> ExitCode {
    wirelab::cli::main()
}
