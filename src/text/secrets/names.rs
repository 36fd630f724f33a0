//! Which names hold a secret. The last word decides: `access_token` does, `token_count` does not.

use super::{before, is_one_of, run_back};

/// Matched without regard to case or separators, so `apikey` covers `X-Api-Key` and `apiKey`.
#[rustfmt::skip]
const ENDINGS: &[&str] = &[
    "password", "passwd", "passphrase", "secret", "token", "credential", "credentials",
    "authorization", "apikey", "accesskey", "accountkey", "authkey", "encryptionkey", "masterkey",
    "privatekey", "secretkey", "signingkey", "secretkeybase", "clientkeydata", "sshpass",
];

/// Secret only after another word: `DB_PASS`, but not `PASS`, `bypass` or the shell's `PWD`.
const QUALIFIED_ENDINGS: &[&str] = &["pass", "pwd", "pw"];

/// Names that end like a secret's and hold none.
#[rustfmt::skip]
const HARMLESS_ENDINGS: &[&str] = &[
    "nopasswd", "pagetoken", "nexttoken", "continuationtoken", "maxtoken", "eostoken", "bostoken",
    "padtoken", "pertoken", "testpass", "testspass", "firstpass", "secondpass", "allowcredentials",
];

/// Opening words that make a name a switch, as in `--no-password`.
const SWITCHES: &[&str] = &["no", "ask", "with", "use", "has", "is", "show", "prompt", "require"];

/// Query parameters that are secret when their value is long.
const SIGNATURES: &[&str] =
    &["key", "sig", "signature", "auth", "jwt", "code", "x-amz-signature", "x-goog-signature"];

/// Whether a JSON key, a variable or a header of this name holds a secret.
pub(super) fn is_secret(name: &[u8]) -> bool {
    let name = &name[..run_back(name, name.len(), |byte| byte.is_ascii_digit() || byte == b'_')];
    let is_qualified = |ending: &&str| {
        name.len().checked_sub(ending.len()).is_some_and(|start| {
            let (previous, word) = (before(name, start), &name[start..]);
            word.eq_ignore_ascii_case(ending.as_bytes())
                && (matches!(previous, b'_' | b'.')
                    || previous.is_ascii_lowercase() && word[0].is_ascii_uppercase())
        })
    };
    (ENDINGS.iter().any(|ending| ends_with(name, ending))
        || QUALIFIED_ENDINGS.iter().any(is_qualified))
        && !HARMLESS_ENDINGS.iter().any(|ending| ends_with(name, ending))
}

pub(super) fn is_switch(name: &[u8]) -> bool {
    name.split(|&byte| byte == b'-').next().is_some_and(|word| is_one_of(word, SWITCHES))
}

pub(super) fn is_signature(name: &[u8]) -> bool {
    is_one_of(name, SIGNATURES)
}

pub(super) fn ends_with(name: &[u8], ending: &str) -> bool {
    let mut letters = name.iter().rev().filter(|byte| !matches!(byte, b'_' | b'-' | b'.' | b' '));
    ending.bytes().rev().all(|wanted| letters.next().map(u8::to_ascii_lowercase) == Some(wanted))
}
