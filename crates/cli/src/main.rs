//! The `npuscope` command.

fn main() -> std::process::ExitCode {
    npuscope::run(std::env::args_os()).into()
}
