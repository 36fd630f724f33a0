//! Which names hold a secret. The last word decides: `access_token` does, `token_count` does not.
//! A word that only says which one it is does not count, as in `DB_PASSWORD_PROD`.

use super::{before, is_one_of, run_back};

/// Matched without regard to case or separators, so `apikey` covers `X-Api-Key` and `apiKey`.
#[rustfmt::skip]
const ENDINGS: &[&str] = &[
    "password", "passwd", "passphrase", "secret", "token", "credential", "credentials",
    "authorization", "apikey", "accesskey", "accountkey", "authkey", "encryptionkey", "masterkey",
    "privatekey", "secretkey", "signingkey", "secretkeybase", "clientkeydata", "sshpass",
    "storepass", "keypass", "requirepass",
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

/// Words after a secret's name that say which one it is, or how it is spelt.
#[rustfmt::skip]
const QUALIFIERS: &[&str] = &[
    "prod", "production", "staging", "stage", "dev", "development", "test", "qa", "local", "live", "ci",
    "old", "new", "current", "previous", "primary", "secondary", "backup", "admin", "root", "ro", "rw",
    "eu", "us", "value", "plain", "raw", "b64", "base64", "hex", "confirm", "confirmation",
];

/// Words in a variable's name that make it a fact about a secret, and not the secret.
#[rustfmt::skip]
const ATTRIBUTES: &[&str] = &[
    "file", "path", "dir", "url", "uri", "endpoint", "host", "port", "name", "id", "arn", "ref", "type",
    "header", "prefix", "count", "length", "len", "size", "min", "max", "limit", "ttl", "timeout", "expiry",
    "expires", "expiration", "lifetime", "age", "days", "seconds", "secs", "policy", "enabled", "required",
    "mode", "method", "provider", "backend", "store", "command", "cmd", "env", "var", "reset", "user",
    "username", "version", "rounds", "algorithm", "scope", "helper", "prompt", "authentication", "usage",
];

/// These hold a secret if the value looks random, as in `STRIPE_KEY`.
const WEAK_ENDINGS: &[&str] = &["key", "auth", "pass", "pwd", "sid", "sessionid", "session", "pat"];
/// Keys that open nothing.
#[rustfmt::skip]
const PUBLIC_KEYS: &[&str] = &[
    "publickey", "pubkey", "hostkey", "verifierkey", "idempotencykey", "cachekey", "primarykey",
    "foreignkey", "partitionkey", "sortkey", "objectkey", "routingkey", "dedupkey", "parameterkey",
];

/// Whether a JSON key, a variable or a header of this name holds a secret.
pub(super) fn is_secret(mut name: &[u8]) -> bool {
    let is_variable = !name.iter().any(u8::is_ascii_lowercase);
    for _ in 0..4 {
        if ends_as_secret(name) {
            return true;
        }
        let start = run_back(name, name.len(), |byte| {
            byte.is_ascii_lowercase()
                || is_variable && byte.is_ascii_uppercase()
                || byte.is_ascii_digit()
        });
        let start = start - usize::from(before(name, start).is_ascii_uppercase());
        let word = &name[start..];
        if start == 0
            || !(is_one_of(word, QUALIFIERS) || is_variable && !is_one_of(word, ATTRIBUTES))
        {
            break;
        }
        name = &name[..run_back(name, start, |byte| matches!(byte, b'_' | b'-' | b'.'))];
    }
    false
}

/// Whether it holds a secret if its value looks like one.
pub(super) fn may_be_secret(name: &[u8]) -> bool {
    let is_last_word = |ending: &&str| {
        name.len().checked_sub(ending.len()).is_some_and(|start| {
            let (previous, word) = (before(name, start), &name[start..]);
            word.eq_ignore_ascii_case(ending.as_bytes())
                && (!previous.is_ascii_alphabetic()
                    || previous.is_ascii_lowercase() && word[0].is_ascii_uppercase())
        })
    };
    WEAK_ENDINGS.iter().any(is_last_word)
        && !is_one_of(name, &["key"])
        && !PUBLIC_KEYS.iter().any(|ending| ends_with(name, ending))
}

pub(super) fn is_password(name: &[u8]) -> bool {
    ["password", "passphrase", "requirepass"].iter().any(|ending| ends_with(name, ending))
}

/// Whether it is spelt as a program's name for something, and not as a word of a sentence.
pub(super) fn is_identifier(name: &[u8]) -> bool {
    name.contains(&b'_') || name.iter().skip(1).any(u8::is_ascii_uppercase)
}

fn ends_as_secret(name: &[u8]) -> bool {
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
