//! The `weftlog` command.

/// Scans make events on one core and free them on another, which the system's is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default it keeps freed memory for seconds, which adds a sixth to a long load's peak.
const PURGE_DELAY_MILLIS: std::ffi::c_long = 3;
/// How many slow allocations pass before a thread gives back what other threads have freed of its
/// memory. The default of 10,000 adds a quarter to that peak.
const COLLECT_AFTER: std::ffi::c_long = 1000;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MILLIS);
    mimalloc::option_set(mimalloc::sys::mi_option_generic_collect, COLLECT_AFTER);
    weftlog::run_command_line()
}
