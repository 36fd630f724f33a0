//! A ledger's directory: finding it, locking it, and swapping its store.
//!
//! ```text
//! .gitignore    keeps all of it out of git
//! lock          the outer lock
//! lock.wanted   locked by those who wait for it, so that a server lends it to them
//! signing.key   signs checkpoints; verifier.keys holds the keys that check them
//! store/        format, journal, head, sled/
//! store.new/    a store that is being built
//! store.erasing/ a store that an erasure is building beside the live one, under erase.lock
//! store.old/    the store that it replaces, until that is removed
//! ```

use std::{
    fs::{self, File},
    io::ErrorKind,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tempfile::TempDir;

use super::{
    keys::{SIGNING_KEY, VERIFIER_KEYS},
    label::Label,
};
use crate::{
    Error, Result,
    engine::{
        ledger::{address::ADDRESS, keys::DIGEST_KEY},
        log::PURGE_DUE,
        store::create_store,
    },
    error::Doing,
    system::files,
};

/// What a ledger is called where no path is given.
pub(crate) const DEFAULT_NAME: &str = ".weftlog";
const GITIGNORE: &str = ".gitignore";
const LOCK: &str = "lock";
const WANTED: &str = "lock.wanted";
const STORE: &str = "store";
const STORE_NEW: &str = "store.new";
const STORE_OLD: &str = "store.old";
const STORE_ERASING: &str = "store.erasing";
const ERASE_LOCK: &str = "erase.lock";
/// What a crash while making a ledger can leave behind.
const BEFORE_STORE: [&str; 18] = [
    PURGE_DUE,
    "purge.draft",
    ADDRESS,
    "shared.draft",
    "shared.seen",
    DIGEST_KEY,
    "digest.draft",
    "tokens.json",
    "tokens.draft",
    LOCK,
    WANTED,
    STORE_NEW,
    GITIGNORE,
    SIGNING_KEY,
    VERIFIER_KEYS,
    ".gitignore.draft",
    "signing.draft",
    "verifier.draft",
];
/// All that reading a ledger needs. The rest is secret, or belongs to its running processes.
const NEEDED_TO_READ: [&str; 4] = [STORE, STORE_NEW, STORE_OLD, VERIFIER_KEYS];

#[derive(Clone)]
pub(crate) struct Dir {
    path: PathBuf,
    /// Set when `path` is a scratch copy: of what, and the guard that removes it.
    copy: Option<(PathBuf, Arc<TempDir>)>,
}

impl Dir {
    /// The nearest ledger at or above `start`.
    pub(crate) fn discover(start: &Path) -> Result<PathBuf> {
        let mut candidates = start.ancestors().map(|dir| dir.join(DEFAULT_NAME));
        candidates.find(|path| path.is_dir()).ok_or_else(|| {
            Error::Unavailable(format!(
                "there is no {DEFAULT_NAME} at or above {}; run `weftlog init`, or pass --ledger",
                start.display()
            ))
        })
    }

    /// Opening sled writes, so a directory that cannot be written is read through a copy.
    pub(super) fn open(path: &Path, lock_timeout: Duration) -> Result<Self> {
        check_is_ledger(path)?;
        if is_writable(path) && is_writable(&path.join(LOCK)) && is_writable(&path.join(STORE)) {
            return Ok(Self { path: path.into(), copy: None });
        }
        Self::copy_of(path, lock_timeout)
    }

    /// A temporary copy to read, which does not follow the original.
    pub(super) fn copy_of(path: &Path, lock_timeout: Duration) -> Result<Self> {
        let _held = Self::inspect(path, lock_timeout)?;
        let scratch = Self::scratch(path)?;
        copy_ledger(path, &scratch.path)?;
        Ok(scratch)
    }

    /// Keeps writers out while the lock is held, and changes nothing: not even a swap is settled.
    pub(crate) fn inspect(path: &Path, lock_timeout: Duration) -> Result<(Self, Option<File>)> {
        check_is_ledger(path)?;
        let (lock, _waiting) = (File::open(path.join(LOCK)).ok(), ask_for_lock(path));
        lock.as_ref().map(|lock| files::lock_within(lock, lock_timeout, path)).transpose()?;
        Ok((Self { path: path.into(), copy: None }, lock))
    }

    /// The store that [`Self::lock`] would leave in place.
    pub(crate) fn settled_store(&self) -> Result<PathBuf> {
        Ok(self.path.join(if files::exists(&self.store())? { STORE } else { STORE_NEW }))
    }

    /// An empty directory that stands in for `original`, and is removed when dropped.
    pub(crate) fn scratch(original: &Path) -> Result<Self> {
        let guard = files::private_temp_dir()?;
        Ok(Self { path: guard.path().into(), copy: Some((original.into(), guard.into())) })
    }

    /// Takes a path that holds nothing of value, makes it private, and locks it.
    pub(crate) fn claim(path: &Path, lock_timeout: Duration) -> Result<(Self, File)> {
        let dir = Self { path: path.into(), copy: None };
        dir.check_vacant()?;
        fs::create_dir_all(path).doing(format_args!("create {}", path.display()))?;
        // A volume that another user mounted can be written, and yet not have its mode set.
        if let Err(cause) = fs::set_permissions(path, fs::Permissions::from_mode(0o700)) {
            tracing::warn!("cannot make {} private: {cause}", path.display());
        }
        path.ancestors().skip(1).take(2).try_for_each(files::sync_dir)?;
        let lock = dir.lock(lock_timeout)?;
        dir.check_vacant()?;
        files::replace_file(&path.join(GITIGNORE), b"*\n", 0o666)?;
        Ok((dir, lock))
    }

    /// Fails where [`Self::claim`] would, and changes nothing.
    pub(crate) fn check_is_vacant(path: &Path) -> Result<()> {
        Self { path: path.into(), copy: None }.check_vacant()
    }

    fn check_vacant(&self) -> Result<()> {
        let shown = self.path.display();
        if has_store(&self.path)? {
            return Err(Error::invalid(format!("there is already a ledger at {shown}")));
        }
        let is_ours =
            |entry: fs::DirEntry| BEFORE_STORE.iter().any(|name| entry.file_name() == *name);
        match fs::read_dir(&self.path).map(|entries| entries.flatten().all(is_ours)) {
            Ok(true) => Ok(()),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            Err(cause) if cause.kind() != ErrorKind::NotADirectory => {
                Err(cause).doing(format_args!("read {shown}"))
            }
            _ => Err(Error::invalid(format!("{shown} exists, and is not an empty directory"))),
        }
    }

    /// Whether a directory is a ledger's, or is inside one.
    pub(crate) fn encloses(dir: &Path) -> bool {
        dir.ancestors().any(|dir| dir.join(STORE).is_dir() && dir.join(VERIFIER_KEYS).is_file())
    }

    /// What a ledger of release 0.1.0 lacks, and how to give it that.
    pub(crate) fn exposures(&self) -> Vec<String> {
        let shown = self.path.display();
        let exposures = [
            self.is_open_to_all().then(|| {
                format!("every user of this machine can read the ledger, with no token; run `chmod o-rx {shown}`")
            }),
            (!self.path.join(GITIGNORE).exists()).then(|| {
                format!("git would commit the ledger and its signing key; run `echo '*' > {shown}/{GITIGNORE}`")
            }),
        ];
        exposures.into_iter().flatten().filter(|_| self.copy.is_none()).collect()
    }

    /// Whether any user can reach its files, as far as permission bits tell.
    fn is_open_to_all(&self) -> bool {
        let lets_all_in = |dir: &Path| dir.metadata().is_ok_and(|it| it.mode() & 0o001 != 0);
        self.path.canonicalize().is_ok_and(|path| path.ancestors().all(lets_all_in))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The path that the user gave.
    pub(crate) fn shown(&self) -> &Path {
        self.copy.as_ref().map_or(&self.path, |(original, _)| original)
    }

    pub(crate) fn store(&self) -> PathBuf {
        self.path.join(STORE)
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        match &self.copy {
            None => Ok(()),
            Some((original, _)) if original.is_dir() => {
                Err(Error::Unavailable(format!("{} is read-only", original.display())))
            }
            Some((original, _)) => Err(Error::Unavailable(format!(
                "{} is an export, which is read-only; `weftlog restore` makes a ledger of it",
                original.display()
            ))),
        }
    }

    /// Takes the outer lock, and settles any swap that a crash interrupted.
    pub(crate) fn lock(&self, timeout: Duration) -> Result<File> {
        let waiting = self.wanted().ok().filter(|wanted| wanted.lock_shared().is_ok());
        let lock = files::lock_file(&self.path.join(LOCK), timeout)?;
        drop(waiting);
        let (new, old) = (self.path.join(STORE_NEW), self.path.join(STORE_OLD));
        if files::exists(&old)? {
            if !files::exists(&self.store())? {
                files::rename(&new, &self.store())?;
            }
            files::remove_dir_if_present(&old)?;
            files::sync_dir(&self.path)?;
        }
        files::remove_dir_if_present(&new)?;
        if files::exists(&self.path.join(STORE_ERASING))? {
            // Taking its lock clears away what a dead erasure left.
            drop(self.lock_for_erasing(Duration::ZERO));
        }
        Ok(lock)
    }

    pub(super) fn lock_for_erasing(&self, timeout: Duration) -> Result<File> {
        let lock = files::lock_file(&self.path.join(ERASE_LOCK), timeout)?;
        files::remove_dir_if_present(&self.path.join(STORE_ERASING)).map(|()| lock)
    }

    /// Makes an empty store, to fill while the real one is in use. The caller holds the lock for erasing.
    pub(super) fn begin_rewrite(&self) -> Result<PathBuf> {
        let erasing = self.path.join(STORE_ERASING);
        create_store(&erasing).map(|()| erasing)
    }

    /// The same as [`Self::install_store`], for that one. The caller holds both locks.
    pub(super) fn install_rewrite(&self, label: Label) -> Result<()> {
        files::rename(&self.path.join(STORE_ERASING), &self.path.join(STORE_NEW))?;
        self.install_store(label)
    }

    /// The file that cannot be locked while another process waits for the ledger.
    pub(super) fn wanted(&self) -> Result<File> {
        let path = self.path.join(WANTED);
        let file = File::options().create(true).append(true).open(&path);
        file.doing(format_args!("open {}", path.display()))
    }

    /// Makes an empty store beside the real one. The caller holds the lock.
    pub(crate) fn begin_store(&self) -> Result<PathBuf> {
        let new = self.path.join(STORE_NEW);
        create_store(&new)?;
        Ok(new)
    }

    /// Puts the store from [`Self::begin_store`], now complete and closed, in the real one's place.
    pub(crate) fn install_store(&self, label: Label) -> Result<()> {
        let (new, old) = (self.path.join(STORE_NEW), self.path.join(STORE_OLD));
        label.write(&new)?;
        if files::exists(&self.store())? {
            files::rename(&self.store(), &old)?;
        } else {
            // While it is there, the next process finishes the swap and syncs it.
            fs::create_dir(&old).doing(format_args!("create {}", old.display()))?;
        }
        files::rename(&new, &self.store())?;
        files::remove_dir_if_present(&old)?;
        files::sync_dir(&self.path)
    }

    /// Removes what [`Self::claim`] and [`Self::begin_store`] made, after a failure.
    pub(crate) fn abandon(self) {
        // Once the swap has begun, the ledger is complete.
        if has_store(&self.path).unwrap_or(true) {
            return;
        }
        let _ = fs::remove_dir_all(self.path.join(STORE_NEW));
        BEFORE_STORE.iter().for_each(|name| drop(fs::remove_file(self.path.join(name))));
        let _ = fs::remove_dir(&self.path);
    }

    pub(super) fn label(&self) -> Result<Label> {
        Label::read(&self.store())
    }
}

fn has_store(path: &Path) -> Result<bool> {
    Ok(files::exists(&path.join(STORE))? || files::exists(&path.join(STORE_OLD))?)
}

fn check_is_ledger(path: &Path) -> Result<()> {
    if !has_store(path)? {
        return Err(Error::Unavailable(match fs::read_dir(path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                format!("{} cannot be read as a ledger: {cause}", path.display())
            }
            _ => format!("there is no ledger at {}; `weftlog init` makes one", path.display()),
        }));
    }
    Ok(())
}

/// Tells a server that has the ledger open to lend it, for as long as the result is held.
fn ask_for_lock(dir: &Path) -> Option<File> {
    File::open(dir.join(WANTED)).ok().filter(|wanted| wanted.lock_shared().is_ok())
}

/// Honours the permission bits even for root, who could write regardless.
fn is_writable(path: &Path) -> bool {
    fs::metadata(path).ok().is_none_or(|metadata| {
        !metadata.permissions().readonly()
            && nix::unistd::access(path, nix::unistd::AccessFlags::W_OK).is_ok()
    })
}

pub(crate) fn copy_ledger(from: &Path, to: &Path) -> Result<()> {
    let action = format!("copy {} to {}", from.display(), to.display());
    fs::create_dir_all(to).doing(&action)?;
    for name in NEEDED_TO_READ {
        if files::exists(&from.join(name))? {
            copy_contents(&from.join(name), &to.join(name)).doing(&action)?;
        }
    }
    Ok(())
}

/// Leaves permissions behind, so that the copy can be written.
fn copy_contents(from: &Path, to: &Path) -> std::io::Result<()> {
    if from.is_file() {
        return std::io::copy(&mut File::open(from)?, &mut File::create(to)?).map(drop);
    }
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if kind.is_dir() || kind.is_file() {
            copy_contents(&entry.path(), &to.join(entry.file_name()))?;
        }
    }
    Ok(())
}
