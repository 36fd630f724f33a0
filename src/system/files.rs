//! File operations with the waiting and syncing that the store depends on.

use std::{
    fs::{self, File, TryLockError},
    io::{ErrorKind, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use super::backoff::Backoff;
use crate::{Error, Result, error::Doing};
use nix::unistd::{AccessFlags, access};

const LOCK_POLL: Backoff =
    Backoff { first: Duration::from_micros(250), max: Duration::from_millis(8) };

/// Takes an exclusive lock, which lasts until `file` is closed.
pub(crate) fn lock_within(file: &File, limit: Duration, path: &Path) -> Result<()> {
    let (started, mut failures) = (Instant::now(), 0_u32);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(cause)) => {
                return Err(cause).doing(format_args!("lock {}", path.display()));
            }
            Err(TryLockError::WouldBlock) if started.elapsed() >= limit => {
                return Err(Error::Busy(format!(
                    "the ledger is busy: {} was still locked after {} s",
                    path.display(),
                    limit.as_secs()
                )));
            }
            Err(TryLockError::WouldBlock) => failures = failures.saturating_add(1),
        }
        thread::sleep(LOCK_POLL.after(failures));
    }
}

/// Whether someone else has a lock on it.
pub(crate) fn is_locked(file: &File) -> bool {
    file.try_lock().map(|()| file.unlock()).is_err()
}

/// Whether someone has it to themselves. Those who only look do not get in each other's way.
pub(crate) fn is_held(path: &Path) -> bool {
    File::open(path).is_ok_and(|it| matches!(it.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Opens a file that exists only to be locked.
pub(crate) fn lock_file(path: &Path, limit: Duration) -> Result<File> {
    let file = File::options().create(true).truncate(false).write(true).open(path);
    let file = file.doing(format_args!("open {}", path.display()))?;
    lock_within(&file, limit, path)?;
    Ok(file)
}

pub(crate) fn sync_dir(dir: &Path) -> Result<()> {
    let dir = if dir.as_os_str().is_empty() { Path::new(".") } else { dir };
    File::open(dir).and_then(|dir| dir.sync_all()).doing(format_args!("sync {}", dir.display()))
}

/// Replaces a file, so that a crash leaves either the old one or the new.
pub(crate) fn replace_file(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let draft = path.with_extension("draft");
    let mut options = File::options();
    options.create(true).truncate(true).write(true).mode(mode);
    options
        .open(&draft)
        .and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()))
        .and_then(|()| fs::rename(&draft, path))
        .doing(format_args!("write {}", path.display()))?;
    path.parent().map_or(Ok(()), sync_dir)
}

/// Unlike [`Path::exists`], it does not take a failure to look for an absence.
pub(crate) fn exists(path: &Path) -> Result<bool> {
    match fs::exists(path) {
        Err(cause) if cause.kind() == ErrorKind::NotADirectory => Ok(false),
        result => result.doing(format_args!("read {}", path.display())),
    }
}

pub(crate) fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some).doing(format_args!("read {}", path.display())),
    }
}

pub(crate) fn remove_dir_if_present(dir: &Path) -> Result<()> {
    match fs::remove_dir_all(dir) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        result => result.doing(format_args!("remove {}", dir.display())),
    }
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).doing(format_args!("move {} to {}", from.display(), to.display()))?;
    to.parent().map_or(Ok(()), sync_dir)
}

/// Unlike [`tempfile::tempdir`], it keeps other users out.
pub(crate) fn private_temp_dir() -> Result<tempfile::TempDir> {
    let private = fs::Permissions::from_mode(0o700);
    tempfile::Builder::new().permissions(private).tempdir().doing("make a temporary directory")
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(std::io::Error::other).doing("draw random bytes")?;
    Ok(bytes)
}

/// A bare name is looked up on `PATH`; any other is relative to `dir`.
pub(crate) fn is_runnable(program: &str, dir: &Path) -> bool {
    let is_executable = |path: &Path| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    if program.contains('/') {
        return is_executable(&dir.join(program));
    }
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|dir| is_executable(&dir.join(program)))
}
