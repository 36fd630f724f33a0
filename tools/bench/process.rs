//! Running whole processes, for their time and their memory.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{Result, report::timed};

pub(super) struct Binary(pub PathBuf);

impl Binary {
    pub(super) fn on(&self, ledger: &Path, args: &[&str]) -> Command {
        let mut command = Command::new(&self.0);
        command.args(args).arg("--ledger").arg(ledger).env_clear().stdout(Stdio::null());
        command
    }

    pub(super) fn serve(&self, ledger: &Path) -> Result<Server> {
        let mut serve = self.on(ledger, &["serve", "--listen", "127.0.0.1:0"]);
        let (mut child, mut line) = (serve.stdout(Stdio::piped()).spawn()?, String::new());
        BufReader::new(child.stdout.as_mut().ok_or("no output")?).read_line(&mut line)?;
        Ok(Server { child, url: line.trim().trim_start_matches("Listening on ").into() })
    }
}

/// Dropping it stops it as an operator would, and waits for that.
pub(super) struct Server {
    pub child: Child,
    pub url: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        if kill(Pid::from_raw(self.child.id() as i32), Signal::SIGTERM).is_ok() {
            let _ = self.child.wait();
        }
    }
}

pub(super) fn time(mut command: Command) -> Result<Duration> {
    let (time, status) = timed(|| Ok(command.status()?))?;
    if status.success() { Ok(time) } else { Err(format!("{command:?} failed").into()) }
}

/// The most that a running process has had resident. Only Linux tells.
pub(super) fn peak_bytes(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

pub(super) fn peak_bytes_of(mut command: Command) -> Result<u64> {
    let (mut child, mut peak) = (command.spawn()?, None);
    loop {
        peak = peak.max(peak_bytes(child.id()));
        match child.try_wait()? {
            None => thread::sleep(Duration::from_millis(2)),
            Some(status) if status.success() => return Ok(peak.ok_or("/proc cannot be read")?),
            Some(_) => return Err(format!("{command:?} failed").into()),
        }
    }
}
