//! Running one local program: no shell, a time limit, and bounded output.

use std::{
    collections::VecDeque,
    io::{self, PipeReader, Read},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use crate::{Result, system::process::end_group};

/// The end of the output is kept, since that is where errors are.
pub(super) const OUTPUT_BYTES_MAX: usize = 16 << 10;
/// From SIGTERM to SIGKILL, for a handler or an alert.
pub(super) const SHORT_GRACE: Duration = Duration::from_secs(2);
const EXIT_POLL: Duration = Duration::from_millis(5);
/// A program can leave a child behind that holds the pipe open for good.
const OUTPUT_GRACE: Duration = Duration::from_millis(300);

pub(super) struct Launch<'a> {
    /// The program and its arguments. It is not empty.
    pub argv: Vec<String>,
    pub dir: &'a Path,
    pub env: Vec<(&'static str, String)>,
    pub timeout: Duration,
    /// From SIGTERM to SIGKILL.
    pub grace: Duration,
}

/// Why weftlog ended a program.
#[derive(Clone, Copy)]
pub(crate) enum Cutoff {
    TimeLimit,
    Abort,
}

pub(crate) struct Finished {
    pub succeeded: bool,
    /// None if it could not start, or was killed.
    pub exit_code: Option<i32>,
    /// None of the output was dropped.
    pub is_whole: bool,
    /// Standard output and error together, then the reason if it failed.
    pub output: String,
    pub cutoff: Option<Cutoff>,
}

/// A bare name is looked up on `PATH`; any other is relative to the configuration's directory.
fn path_of(program: &str, dir: &Path) -> PathBuf {
    if program.contains('/') { dir.join(program) } else { program.into() }
}

pub(super) fn run(launch: &Launch) -> Finished {
    run_watched(launch, OUTPUT_BYTES_MAX, |_| false)
}

/// `is_aborted` is given the program's process id, as soon as it starts and for as long as it runs.
pub(super) fn run_watched(
    launch: &Launch,
    bytes_max: usize,
    is_aborted: impl FnMut(i32) -> bool,
) -> Finished {
    let kept = Arc::new(Mutex::new(Tail { bytes_max, ..Tail::default() }));
    let ending = run_into(launch, &kept, is_aborted);
    let (mut output, is_whole) =
        kept.lock().map(|mut tail| (tail.text(), tail.dropped == 0)).unwrap_or_default();
    let exit_code = ending.as_ref().ok().and_then(|ending| ending.ok()?.code());
    let cutoff = ending.as_ref().ok().and_then(|ending| ending.err());
    let failure = match ending {
        Ok(Ok(status)) if status.success() => None,
        Ok(Ok(status)) => Some(status.to_string()),
        Ok(Err(Cutoff::TimeLimit)) => {
            Some(format!("timed out at its time limit of {} s", launch.timeout.as_secs()))
        }
        Ok(Err(Cutoff::Abort)) => Some("aborted before it had finished".into()),
        Err(cause) => Some(format!("cannot run {}: {cause}", launch.argv[0])),
    };
    if let Some(failure) = &failure {
        output = format!("{}\n({failure})", output.trim_end()).trim_start().into();
    }
    Finished { succeeded: failure.is_none(), exit_code, is_whole, output, cutoff }
}

fn run_into(
    launch: &Launch,
    kept: &Arc<Mutex<Tail>>,
    is_aborted: impl FnMut(i32) -> bool,
) -> io::Result<Result<ExitStatus, Cutoff>> {
    let (mut reader, writer) = io::pipe()?;
    let spare_reader = reader.try_clone()?;
    let mut child = Command::new(path_of(&launch.argv[0], launch.dir))
        .args(&launch.argv[1..])
        .current_dir(launch.dir)
        .envs(launch.env.iter().cloned())
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .process_group(0)
        .spawn()?;
    let (tail, (drained, is_drained)) = (Arc::clone(kept), mpsc::channel());
    thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let (Ok(count @ 1..), Ok(mut tail)) = (reader.read(&mut buffer), tail.lock()) {
            tail.push(&buffer[..count]);
        }
        drained.send(())
    });
    let ending = wait(&mut child, launch, is_aborted);
    if is_drained.recv_timeout(OUTPUT_GRACE).is_err() {
        discard(spare_reader);
    }
    ending
}

fn wait(
    child: &mut Child,
    launch: &Launch,
    mut is_aborted: impl FnMut(i32) -> bool,
) -> io::Result<Result<ExitStatus, Cutoff>> {
    let (pid, started) = (child.id().cast_signed(), Instant::now());
    let cutoff = loop {
        let is_aborted = is_aborted(pid);
        match child.try_wait()? {
            Some(status) => return Ok(Ok(status)),
            None if is_aborted => break Cutoff::Abort,
            None if started.elapsed() >= launch.timeout => break Cutoff::TimeLimit,
            None => thread::sleep(EXIT_POLL),
        }
    };
    end_group(pid, launch.grace, || drop(child.try_wait()));
    // It may have left its group.
    let _ = child.kill();
    child.wait().map(|_| Err(cutoff))
}

/// Gives the pipe a reader that outlives this process. With none, a write to it raises SIGPIPE.
fn discard(output: PipeReader) {
    let mut cat = Command::new("cat");
    cat.current_dir("/").stdin(output).stdout(Stdio::null()).stderr(Stdio::null());
    match cat.process_group(0).spawn() {
        Ok(mut cat) => drop(thread::spawn(move || cat.wait())),
        Err(cause) => tracing::warn!("cannot run cat for a program's children: {cause}"),
    }
}

#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    bytes_max: usize,
    dropped: u64,
}

impl Tail {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        let excess = self.bytes.len().saturating_sub(self.bytes_max);
        self.bytes.drain(..excess);
        self.dropped += excess as u64;
    }

    fn text(&mut self) -> String {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous());
        match self.dropped {
            0 => text.into(),
            dropped => format!("({dropped} earlier bytes are not kept)\n{text}"),
        }
    }
}
