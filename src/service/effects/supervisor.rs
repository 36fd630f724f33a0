//! The process between the executor and a command's program: `weftlog --supervise RUN`.
//!
//! It outlives an executor that is killed. So the program keeps its lane, its time limit and a reader
//! for its output, and the next executor finds its result. It never opens the ledger.

use std::{
    env,
    fs::{self, File},
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
    sync::{Arc, atomic::AtomicBool},
    thread,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::{
    program::{self, Cutoff, Launch, OUTPUT_BYTES_MAX},
    run::{Group, Report, Run},
};
use crate::{domains::gate::CommandResult, system::process};

/// The command line's parser does not know it, so that no client of a server can reach it.
const FLAG: &str = "--supervise";
const WRITE_RETRY: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Job {
    argv: Vec<String>,
    timeout: Duration,
    grace: Duration,
}

/// The command that starts a supervisor. It inherits `locks`, and holds them until it exits.
pub(super) fn command(run: &Run, launch: Launch, locks: [&File; 2]) -> io::Result<Command> {
    let Launch { argv, dir, env, timeout, grace } = launch;
    fs::write(run.job_path(), serde_json::to_vec(&Job { argv, timeout, grace })?)?;
    // It still names this very program after an upgrade has replaced the file.
    let own = Path::new("/proc/self/exe");
    let mut command = Command::new(if own.exists() { own.into() } else { env::current_exe()? });
    command
        .arg0("weftlog")
        .arg(FLAG)
        .arg(std::path::absolute(&run.dir)?)
        .current_dir(dir)
        .envs(env)
        .stdin(locks[0].try_clone()?)
        .stdout(locks[1].try_clone()?)
        .stderr(Stdio::null())
        .process_group(0);
    Ok(command)
}

/// Supervises a program, if that is what this process was started for.
pub(crate) fn run_if_asked() -> Option<ExitCode> {
    let mut args = env::args_os().skip(1);
    args.next().filter(|flag| flag == FLAG)?;
    let run = Run::at(PathBuf::from(args.next()?))?;
    let report = supervise(&run).unwrap_or_else(|cause| not_started(&cause));
    keep(&run, &report);
    Some(ExitCode::SUCCESS)
}

pub(super) fn not_started(cause: &dyn std::error::Error) -> Report {
    Report { result: CommandResult::Failed, output: format!("(cannot start it: {cause})") }
}

/// Leaves a result for an executor to record, and outlasts a full disk.
pub(super) fn keep(run: &Run, report: &Report) {
    while run.write_report(report).is_err() && run.dir.exists() {
        thread::sleep(WRITE_RETRY);
    }
}

fn supervise(run: &Run) -> io::Result<Report> {
    // A signal to every weftlog process is for the executor to act on.
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, Arc::new(AtomicBool::default()))?;
    }
    let Job { argv, timeout, grace } = serde_json::from_slice(&fs::read(run.job_path())?)?;
    let launch = Launch { argv, dir: &env::current_dir()?, env: Vec::new(), timeout, grace };
    let mut is_noted = false;
    let finished = program::run_watched(&launch, OUTPUT_BYTES_MAX, |leader| {
        if !is_noted && let Some(start_time) = process::start_time(leader) {
            is_noted = run.write_group(&Group { leader, start_time, grace }).is_ok();
        }
        run.is_aborted()
    });
    let result = match finished.cutoff {
        Some(Cutoff::TimeLimit) => CommandResult::TimedOut,
        Some(Cutoff::Abort) => CommandResult::Aborted,
        None if finished.succeeded => CommandResult::Ok,
        None => CommandResult::Failed,
    };
    Ok(Report { result, output: finished.output })
}
