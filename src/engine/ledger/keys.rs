//! The key that signs a ledger's checkpoints, and the keys that check them.

use std::{fs, path::Path};

use signed_note::{Signer, StandardSigner, StandardVerifier, Verifier, generate_key};

use super::dir::Dir;
use crate::{
    Error, Result,
    engine::{
        id::{Bytes, Salt, Seq},
        machine::Machine,
        session::Session,
    },
    error::Doing,
    system::files::{read_if_present, replace_file},
};

pub(super) const SIGNING_KEY: &str = "signing.key";
pub(super) const VERIFIER_KEYS: &str = "verifier.keys";
/// On a host that has joined a shared ledger. Any other derives it from its signing key.
pub(super) const DIGEST_KEY: &str = "digest.key";

/// What checkpoints call the ledger with this id.
pub(crate) fn origin(id: Bytes<16>) -> String {
    format!("weftlog/{id}")
}

impl Dir {
    /// `earlier` are the verifier keys of the ledger that this one is restored from.
    pub(crate) fn create_keys(&self, id: Bytes<16>, earlier: &[String]) -> Result<()> {
        let (signing, verifier) = generate_key(&mut rand_core::OsRng, &origin(id));
        self.set_keys(&signing, &[earlier, &[verifier]].concat())
    }

    /// Takes the intact keys of `old`. Says whether it can sign with them; if not, it gets a new one.
    pub(crate) fn adopt_keys(&self, old: &Dir, id: Bytes<16>) -> Result<bool> {
        if let Some(key) =
            read_if_present(&old.path().join(DIGEST_KEY))?.and_then(|it| it.try_into().ok())
        {
            self.set_digest_key(&key)?;
        }
        let mut verifiers = old.verifier_keys()?;
        verifiers.retain(|key| StandardVerifier::new(key).is_ok());
        let signing = read_if_present(&old.path().join(SIGNING_KEY))?.unwrap_or_default();
        let signing = String::from_utf8_lossy(&signing);
        let signer = StandardSigner::new(signing.trim()).ok();
        let verifier = verifiers.last().and_then(|key| StandardVerifier::new(key).ok());
        if signer.zip(verifier).is_some_and(|(it, verifier)| it.key_id() == verifier.key_id()) {
            return self.set_keys(signing.trim(), &verifiers).map(|()| true);
        }
        self.create_keys(id, &verifiers).map(|()| false)
    }

    fn set_keys(&self, signing: &str, verifiers: &[String]) -> Result<()> {
        replace_file(&self.path().join(SIGNING_KEY), format!("{signing}\n").as_bytes(), 0o600)?;
        self.set_verifier_keys(verifiers)
    }

    pub(super) fn set_digest_key(&self, key: &[u8; 32]) -> Result<()> {
        replace_file(&self.path().join(DIGEST_KEY), key, 0o600)
    }

    pub(crate) fn set_verifier_keys(&self, keys: &[String]) -> Result<()> {
        let lines: String = keys.iter().map(|key| format!("{key}\n")).collect();
        replace_file(&self.path().join(VERIFIER_KEYS), lines.as_bytes(), 0o666)
    }

    /// Oldest first. The last belongs to the signing key.
    pub(crate) fn verifier_keys(&self) -> Result<Vec<String>> {
        let bytes = read_if_present(&self.path().join(VERIFIER_KEYS))?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).split_whitespace().map(Into::into).collect())
    }

    /// Without that key, no call can be decided.
    pub(crate) fn check_digest_key(&self) -> Result<()> {
        digest_key_in(self.path()).map(drop)
    }

    /// Read from the original, since a temporary copy never has it.
    pub(crate) fn signer(&self) -> Result<StandardSigner> {
        if !self.shown().is_dir() {
            return Err(Error::Unavailable(
                "an export has no signing key; `prove` and `receipt` work without one, given --checkpoint".into(),
            ));
        }
        let path = self.shown().join(SIGNING_KEY);
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::Unavailable(format!("cannot sign with {}: {cause}", path.display()))
        };
        let key = fs::read_to_string(&path).map_err(|cause| unusable(&cause))?;
        StandardSigner::new(key.trim()).map_err(|_| unusable(&"it is not a signing key"))
    }
}

fn digest_key_in(dir: &Path) -> Result<[u8; 32]> {
    if let Some(key) = read_if_present(&dir.join(DIGEST_KEY))? {
        return key.try_into().map_err(|_| Error::damaged(format!("{DIGEST_KEY} is not 32 bytes")));
    }
    let path = dir.join(SIGNING_KEY);
    let signing = fs::read(&path).doing(format_args!("read {}", path.display()))?;
    Ok(blake3::derive_key("weftlog keyed salt 1", signing.trim_ascii()))
}

impl<M: Machine> Session<M> {
    pub(super) fn digest_key(&self) -> Result<[u8; 32]> {
        digest_key_in(&self.dir.with_file_name(""))
    }

    /// A salt that binds event `seq` to `text`. Without the key, it tells nothing of that text.
    pub(crate) fn keyed_salt(&self, seq: Seq, text: &str) -> Result<Salt> {
        let key = self.digest_key.get().copied().map_or_else(|| self.digest_key(), Ok)?;
        let key = self.digest_key.get_or_init(|| key);
        let (mut hasher, mut salt) = (blake3::Hasher::new_keyed(key), [0; 16]);
        hasher.update(&seq.0.to_le_bytes()).update(text.as_bytes()).finalize_xof().fill(&mut salt);
        Ok(Bytes(salt))
    }
}
