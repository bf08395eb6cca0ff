// With glibc's allocator, a third of the proxy's time goes to making and freeing the parts of requests.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    snaffle::main(
        std::env::args_os().collect(),
        std::env::current_exe().unwrap_or_default(),
        &[],
    )
    .into()
}
