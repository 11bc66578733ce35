use std::process::ExitCode;

fn main() -> ExitCode {
    wirelab::cli::main()
}
