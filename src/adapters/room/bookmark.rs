//! How far the room has been read. It is saved after what it covers is durable, and a message
//! that is read twice is known by its key.

use std::path::Path;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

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

pub(super) fn save(room_dir: &Path, address: &str, bookmark: &impl Serialize) -> Result<()> {
    replace_file(&room_dir.join(FILE), json!((address, bookmark)).to_string().as_bytes(), 0o666)
}
