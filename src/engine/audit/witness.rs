//! A witness's key and cosignatures (C2SP `tlog-cosignature`), and what it is sent (`tlog-witness`).

use std::str::FromStr;

use base64::{Engine, engine::general_purpose::STANDARD};
use ed25519_dalek::{Signature, VerifyingKey};
use sha2::{Digest, Sha256};

use super::{Signed, proof::base64_lines};
use crate::{
    Error, Result,
    engine::{Ledger, Machine, store::Prover},
    system::files::{lock_file, read_if_present, replace_file},
    time::Timestamp,
};

/// The first byte of a key, by what it signs. Some witnesses publish their key as a plain one.
const PLAIN: u8 = 1;
const COSIGNING: u8 = 4;
const LATEST: &str = "checkpoint.cosigned";

#[derive(Clone, Debug)]
pub(crate) struct WitnessKey {
    pub name: String,
    id: [u8; 4],
    key: VerifyingKey,
}

fn key_id(name: &str, kind: u8, key: &[u8]) -> [u8; 4] {
    let digest =
        Sha256::new().chain_update(name).chain_update([b'\n', kind]).chain_update(key).finalize();
    [digest[0], digest[1], digest[2], digest[3]]
}

impl FromStr for WitnessKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (name, rest) = text.trim().split_once('+')?;
            let (id, typed) = rest.split_once('+')?;
            let typed = STANDARD.decode(typed).ok()?;
            let (&kind, bytes) =
                typed.split_first().filter(|it| [PLAIN, COSIGNING].contains(it.0))?;
            let key = VerifyingKey::try_from(bytes).ok()?;
            (hex::encode(key_id(name, kind, bytes)) == id).then(|| Self {
                name: name.into(),
                id: key_id(name, COSIGNING, bytes),
                key,
            })
        };
        parse().ok_or_else(|| {
            Error::invalid("that is not a witness's Ed25519 key, in the form NAME+ID+KEY")
        })
    }
}

impl WitnessKey {
    /// The line among `lines` that is this witness's cosignature of the checkpoint, and its time.
    pub(crate) fn find_cosignature<'a>(
        &self,
        signed: &Signed,
        lines: &'a str,
    ) -> Option<(&'a str, Timestamp)> {
        lines.lines().find_map(|line| {
            let encoded = line.strip_prefix("— ")?.strip_prefix(&self.name)?.strip_prefix(' ')?;
            let bytes = STANDARD.decode(encoded).ok()?;
            let (secs, signature) = bytes.strip_prefix(&self.id)?.split_first_chunk()?;
            let secs = i64::from_be_bytes(*secs);
            let message = format!("cosignature/v1\ntime {secs}\n{}", signed.body());
            self.key
                .verify_strict(message.as_bytes(), &Signature::from_slice(signature).ok()?)
                .ok()?;
            Some((line, Timestamp::from_millis(secs.checked_mul(1000)?).ok()?))
        })
    }
}

impl<M: Machine> Ledger<M> {
    /// The body of an `add-checkpoint`, for a witness that has seen `old_size` events.
    pub(crate) fn witness_request(&mut self, old_size: u64, signed: &Signed) -> Result<String> {
        let path = Prover::new(self.session()?.blocks()).consistency(old_size, signed.size)?;
        Ok(format!("old {old_size}\n{}\n{}", base64_lines(&path), signed.note))
    }

    /// The last checkpoint that witnesses cosigned for this directory.
    pub(crate) fn cosigned_checkpoint(&self) -> Result<Option<String>> {
        let bytes = read_if_present(&self.dir.shown().join(LATEST))
            .or_else(|cause| if self.dir.shown().is_dir() { Err(cause) } else { Ok(None) })?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub(crate) fn keep_cosigned(&self, signed: &Signed) -> Result<()> {
        let _lock = lock_file(&self.dir.path().join("checkpoint.lock"), self.lock_timeout)?;
        replace_file(&self.dir.path().join(LATEST), signed.note.as_bytes(), 0o666)
    }
}
