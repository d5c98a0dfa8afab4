use std::process::ExitCode;

fn main() -> ExitCode {
    tracekit_cli::run(std::env::args_os()).into()
}
