//! Makes candle compute on the thread that calls it.
//!
//! Candle's own pool spins without limit until all its threads have joined each product, so one
//! busy core stalls every step. Only an environment variable, read once, sets that pool's size, and
//! the environment is safe to change only while a process has one thread: before `main`.
#![expect(unsafe_code)]

const VARIABLE: &str = "CANDLE_NUM_THREADS";

#[used]
#[cfg_attr(
    all(unix, not(target_vendor = "apple")),
    unsafe(link_section = ".init_array")
)]
#[cfg_attr(
    target_vendor = "apple",
    unsafe(link_section = "__DATA,__mod_init_func")
)]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
static BEFORE_MAIN: extern "C" fn() = start_empty_pool;

/// A program that uses candle for its own ends can set the variable, and keep the pool. One that loads this code
/// when it has threads already must set it to 1 meanwhile, as the Python package does.
extern "C" fn start_empty_pool() {
    match std::env::var_os(VARIABLE) {
        // SAFETY: no other thread exists yet, and a pool of one starts none.
        None => unsafe {
            std::env::set_var(VARIABLE, "1");
            candle_core::utils::barrier_pool();
            std::env::remove_var(VARIABLE);
        },
        Some(threads) if threads == "1" => {
            candle_core::utils::barrier_pool();
        }
        Some(_) => {}
    }
}
