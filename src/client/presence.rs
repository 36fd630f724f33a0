//! How the CLI finds the server that has its ledger open: a locked file in the ledger's directory.

use std::{
    fs::{File, TryLockError},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{Error, Result, error::Doing, system::files::lock_within};

const FILE: &str = "serve.lock";
/// Long enough to outlast a look by [`Presence::find`], or the exit of a server that was killed.
const CLAIM_WAIT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub(crate) struct Presence {
    pub url: String,
    /// An operator's, good until the server stops. Only the server's own user can read it.
    pub token: String,
}

/// Being a ledger's one server.
pub(crate) struct Claim(File);

impl Presence {
    pub(crate) fn claim(dir: &Path) -> Result<Claim> {
        let path = dir.join(FILE);
        let file = File::options().create(true).append(true).mode(0o600).open(&path);
        let file = file.doing(format_args!("open {}", path.display()))?;
        lock_within(&file, CLAIM_WAIT, &path).map_err(|cause| match cause {
            Error::Busy(_) => Error::Busy(format!("another server already has {}", dir.display())),
            other => other,
        })?;
        let claim = Claim(file);
        claim.withdraw().map(|()| claim)
    }

    /// What a dead server left behind, or a copy of a ledger holds, is not locked and does not count.
    pub(crate) fn find(dir: &Path) -> Option<Self> {
        let file = File::open(dir.join(FILE)).ok()?;
        let is_live = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        is_live.then(|| serde_json::from_reader(std::io::BufReader::new(file)).ok())?
    }
}

impl Claim {
    pub(crate) fn announce(&mut self, presence: &Presence) -> Result<()> {
        let text = serde_json::json!(presence).to_string();
        self.0.write_all(text.as_bytes()).doing(format_args!("write {FILE}"))
    }

    pub(crate) fn withdraw(&self) -> Result<()> {
        self.0.set_len(0).doing(format_args!("empty {FILE}"))
    }
}
