//! Looking at processes that need not be our children, and ending a process group.

use std::{
    fs,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};

const EXIT_POLL: Duration = Duration::from_millis(20);

/// Fields 3, 5 and 22 of Linux's `/proc/PID/stat`.
struct Stat {
    is_zombie: bool,
    group: i32,
    start_ticks: u64,
}

fn stat(pid: impl std::fmt::Display) -> Option<Stat> {
    let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let line = String::from_utf8_lossy(&bytes);
    // Field 2 is a name in brackets, which can hold anything.
    let fields: Vec<&str> = line.rsplit_once(") ")?.1.split(' ').collect();
    Some(Stat {
        is_zombie: fields[0] == "Z",
        group: fields.get(2)?.parse().ok()?,
        start_ticks: fields.get(19)?.parse().ok()?,
    })
}

fn has_proc() -> bool {
    stat("self").is_some()
}

pub(crate) fn is_alive(pid: i32) -> bool {
    pid > 0
        && kill(Pid::from_raw(pid), None) != Err(Errno::ESRCH)
        && stat(pid).is_none_or(|stat| !stat.is_zombie)
}

/// Tells a live process from any later one with the same id.
pub(crate) fn start_time(pid: i32) -> Option<String> {
    if has_proc() {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let stat = stat(pid).filter(|stat| !stat.is_zombie)?;
        return Some(format!("{} {}", boot.trim(), stat.start_ticks));
    }
    let mut ps = Command::new("ps");
    ps.args(["-o", "lstart=", "-p", &pid.to_string()]).envs([("LC_ALL", "C"), ("TZ", "UTC")]);
    let listed = ps.output().ok().filter(|listed| listed.status.success())?;
    Some(String::from_utf8_lossy(&listed.stdout).trim().into())
}

/// A container may have nothing that reaps zombies, so they do not count.
fn has_members(group: Pid) -> bool {
    let is_member = |entry: fs::DirEntry| {
        stat(entry.file_name().display())
            .is_some_and(|stat| stat.group == group.as_raw() && !stat.is_zombie)
    };
    match killpg(group, None) {
        Err(Errno::ESRCH) => false,
        Ok(()) if has_proc() => {
            fs::read_dir("/proc").map_or(true, |entries| entries.flatten().any(is_member))
        }
        _ => true,
    }
}

/// Sends SIGTERM, and SIGKILL after `grace`. Returns once the whole group has gone.
pub(crate) fn end_group(group: i32, grace: Duration, mut reap: impl FnMut()) {
    let (group, started) = (Pid::from_raw(group), Instant::now());
    let _ = killpg(group, Signal::SIGTERM);
    // A suspended process would not see the first.
    let _ = killpg(group, Signal::SIGCONT);
    while has_members(group) {
        if started.elapsed() >= grace {
            let _ = killpg(group, Signal::SIGKILL);
        }
        thread::sleep(EXIT_POLL);
        reap();
    }
}
