fn main() -> std::process::ExitCode {
    snaffle::main(std::env::args_os().collect(), std::env::current_exe().unwrap_or_default(), &[]).into()
}
