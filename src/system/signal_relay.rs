//! Passing this process's signals on to one child.

use std::{
    fs, io,
    process::{Child, Command, ExitStatus},
    sync::{Arc, Mutex},
    thread,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2},
    iterator::{SignalsInfo, exfiltrator::WithOrigin},
};

use super::{cancel::Cancel, mutex::locked};
use crate::{Result, error::Doing};

pub(crate) struct SignalRelay {
    target: Arc<Mutex<Target>>,
    /// Cancelled by a signal that comes while there is no child.
    pub cancel: Cancel,
}

#[derive(Default)]
struct Target {
    child: Option<Pid>,
    undelivered: Option<i32>,
}

impl SignalRelay {
    pub(crate) fn start() -> Result<Self> {
        // A child inherits an ignored signal only if this process does not catch it.
        let wanted = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]
            .into_iter()
            .filter(|it| is_ignored(*it) != Some(true));
        let mut signals = SignalsInfo::<WithOrigin>::new(wanted).doing("listen for signals")?;
        let relay = Self { target: Arc::default(), cancel: Cancel::default() };
        let (target, cancel) = (Arc::clone(&relay.target), relay.cancel.clone());
        thread::spawn(move || {
            for origin in signals.forever() {
                let mut target = locked(&target);
                // A terminal has sent these to the child too.
                let is_typed =
                    [SIGINT, SIGQUIT].contains(&origin.signal) && origin.process.is_none();
                match target.child {
                    Some(_) if is_typed => {}
                    Some(child) => drop(kill(child, Signal::try_from(origin.signal).ok())),
                    None => {
                        target.undelivered = Some(origin.signal);
                        cancel.cancel();
                    }
                }
            }
        });
        Ok(relay)
    }

    /// It starts nothing after a signal.
    pub(crate) fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut target = locked(&self.target);
        if target.undelivered.is_some() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        command
            .spawn()
            .inspect(|child| target.child = Some(Pid::from_raw(child.id().cast_signed())))
    }

    pub(crate) fn wait(&self, child: &mut Child) -> io::Result<ExitStatus> {
        let status = child.wait();
        locked(&self.target).child = None;
        status
    }

    /// A signal that came while there was no child.
    pub(crate) fn undelivered(&self) -> Option<i32> {
        locked(&self.target).undelivered
    }
}

/// As SIGHUP is under `nohup`. `None` where there is no `/proc`.
pub(crate) fn is_ignored(signal: i32) -> Option<bool> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    Some(u128::from_str_radix(mask.trim(), 16).ok()? & (1 << (signal - 1)) != 0)
}
