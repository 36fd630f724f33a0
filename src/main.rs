//! The `weftlog` command.

/// Scans make events on one core and free them on another, which the system's is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default it keeps freed memory for seconds, which adds a sixth to a long load's peak.
const PURGE_DELAY_MILLIS: std::ffi::c_long = 3;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MILLIS);
    weftlog::run_command_line()
}
