//! Masks credentials in text before it enters the log, which is for ever.
//!
//! A scanner rather than regexes: every message passes through it, a command lives too briefly to
//! repay compiling them, and the end of a JSON string depends on how deeply it is escaped. Each
//! finder either gives up after a short look or consumes what it read, so a pass is linear.

mod fields;
mod names;
mod pem;
mod shapes;
#[cfg(test)]
mod tests;
mod values;

use std::{borrow::Cow, ops::Range};

const REDACTED: &str = "[redacted]";

/// One pass masks and a second confirms; the rest are for secrets that run into each other.
const PASSES_MAX: usize = 8;

/// Replaces each secret value with `[redacted]`. Masking the result again changes nothing.
pub(crate) fn mask(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..PASSES_MAX {
        match mask_once(&text) {
            Some(masked) => text = masked.into(),
            None => return text,
        }
    }
    // Text that never settles cannot be shown to be clean.
    REDACTED.into()
}

/// Where a secret is. Both ends touch an ASCII byte or an end of the text.
struct Secret {
    span: Range<usize>,
    /// The quote to put around the mask, so that a JSON number becomes a JSON string.
    quote: Range<usize>,
}

impl From<Range<usize>> for Secret {
    fn from(span: Range<usize>) -> Self {
        Self { span, quote: 0..0 }
    }
}

fn mask_once(text: &str) -> Option<String> {
    let mut masked = String::new();
    let mut copied = 0;
    for Secret { span, quote } in find(text.as_bytes()) {
        if span.is_empty() || &text[span.clone()] == REDACTED {
            continue;
        }
        masked.extend([&text[copied..span.start], &text[quote.clone()], REDACTED, &text[quote]]);
        copied = span.end;
    }
    (copied > 0).then(|| masked + &text[copied..])
}

/// The secrets, in order and without overlap.
fn find(text: &[u8]) -> Vec<Secret> {
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(skipped) = text[at..].windows(2).position(|pair| may_start(pair[0], pair[1])) {
        at += skipped;
        match text[at] {
            b':' if matches!(text[at + 1], b'/' | b'\\') && fields::is_url(text, at) => {
                found.extend(fields::url_password(text, at).map(Secret::from));
            }
            b':' | b'=' => _ = fields::assignment(text, at, &mut found),
            b'-' if text[at..].starts_with(pem::BEGIN) => {
                _ = pem::private_key(text, at, &mut found)
            }
            b'-' => _ = fields::flag(text, at, &mut found),
            _ => found.extend(shapes::token(text, at).map(Secret::from)),
        }
        at = found.last().map_or(0, |secret| secret.span.end).max(at + 1);
    }
    found
}

fn may_start(first: u8, second: u8) -> bool {
    shapes::may_start(first, second) | matches!(first, b':' | b'=') | ([first, second] == *b"--")
}

/// The byte at `at`, or NUL past the end.
fn byte(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(0)
}

/// The byte before `at`, or NUL at the start.
fn before(text: &[u8], at: usize) -> u8 {
    byte(text, at.wrapping_sub(1))
}

fn rest(text: &[u8], at: usize) -> &[u8] {
    text.get(at..).unwrap_or_default()
}

/// The end of the run of bytes from `at` that `keep` accepts.
fn run(text: &[u8], at: usize, keep: impl Fn(u8) -> bool) -> usize {
    at + rest(text, at).iter().take_while(|&&byte| keep(byte)).count()
}

/// The start of the run of bytes up to `at` that `keep` accepts.
fn run_back(text: &[u8], at: usize, keep: impl Fn(u8) -> bool) -> usize {
    at - text[..at].iter().rev().take_while(|&&byte| keep(byte)).count()
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn is_one_of(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|entry| word.eq_ignore_ascii_case(entry.as_bytes()))
}
