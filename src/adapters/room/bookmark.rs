//! How far the room has been read. It is saved after what it covers is durable, and a message
//! that is read twice is known by its key.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::Recorder;
use crate::{
    Result,
    system::files::{read_if_present, replace_file},
};

const FILE: &str = "room.json";

/// None, if there is no bookmark for the room at this address.
pub(super) fn load<T: DeserializeOwned>(room_dir: &Path, address: &str) -> Result<Option<T>> {
    let bytes = read_if_present(&room_dir.join(FILE))?.unwrap_or_default();
    let saved = serde_json::from_slice::<(String, T)>(&bytes).ok();
    Ok(saved.filter(|(saved_for, _)| saved_for == address).map(|(_, bookmark)| bookmark))
}

/// Whether some room has been read, even if [`load`] can make no use of the bookmark.
pub(super) fn exists(room_dir: &Path) -> bool {
    room_dir.join(FILE).exists()
}

pub(super) fn path(room_dir: &Path) -> PathBuf {
    room_dir.join(FILE)
}

/// Where each of a ledger's rooms has its bookmark, if it has one.
pub(crate) fn bookmark_paths(ledger_dir: &Path) -> Vec<PathBuf> {
    let named = fs::read_dir(ledger_dir.join("rooms")).into_iter().flatten().flatten();
    named.map(|room| room.path()).chain([ledger_dir.into()]).map(|dir| path(&dir)).collect()
}

/// Where hosts share the ledger, it fails unless this one still holds the room.
pub(super) fn save(recorder: &Recorder, address: &str, bookmark: &impl Serialize) -> Result<()> {
    let (path, text) = (path(&recorder.dir()), json!((address, bookmark)).to_string());
    recorder
        .ledger
        .leases()
        .map_or(Ok(()), |leases| leases.renew_file(&path, Some(text.as_bytes())))?;
    replace_file(&path, text.as_bytes(), 0o666)
}
