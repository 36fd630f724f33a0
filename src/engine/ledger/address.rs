//! `shared.json`: where the log is that a ledger is a copy of.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Dir;
use crate::{Error, Result, system::files};

pub(super) const ADDRESS: &str = "shared.json";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Address {
    /// It has no password.
    pub url: String,
    /// Random.
    id: String,
}

impl Address {
    pub(crate) fn new(url: String) -> Result<Self> {
        Ok(Self { url, id: hex::encode(files::random::<16>()?) })
    }

    /// What leases call this host. A directory or a whole machine that is copied gets another name.
    pub(crate) fn host(&self, dir: &Dir) -> String {
        let boot = std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let path = dir.path().canonicalize().unwrap_or_default();
        let parts = [self.id.as_bytes(), &boot, path.as_os_str().as_encoded_bytes()];
        format!("{:.16}", blake3::hash(&parts.concat()).to_hex())
    }
}

impl Dir {
    fn address_path(&self) -> PathBuf {
        self.path().join(ADDRESS)
    }

    pub(crate) fn address(&self) -> Result<Option<Address>> {
        let path = self.address_path();
        let parse = |bytes: Vec<u8>| serde_json::from_slice(&bytes);
        files::read_if_present(&path)?.map(parse).transpose().map_err(|cause| {
            Error::Unavailable(format!(
                "{} cannot be read: {cause}; remove it, and run `weftlog share URL`",
                path.display()
            ))
        })
    }

    pub(super) fn set_address(&self, address: &Address) -> Result<()> {
        files::replace_file(
            &self.address_path(),
            format!("{}\n", serde_json::json!(address)).as_bytes(),
            0o666,
        )
    }
}
