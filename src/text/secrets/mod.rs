//! Masks credentials in text before it enters the log, which is for ever.
//!
//! A scanner rather than regexes: every message passes through it, a command lives too briefly to
//! repay compiling them, and the end of a JSON string depends on how deeply it is escaped. Each
//! finder either gives up after a short look or consumes what it read, so a pass is linear.

mod fields;
mod names;
mod pairs;
mod pem;
mod shapes;
mod shell;
mod spaced;
#[cfg(test)]
mod tests;
mod urls;
mod values;
mod view;

use std::{borrow::Cow, ops::Range};

use self::view::View;

pub(crate) const REDACTED: &str = "[redacted]";
/// One pass masks and a second confirms; the rest are for secrets that run into each other.
const PASSES_MAX: usize = 8;
/// How many substitutions deep a secret is looked for.
const NESTING_MAX: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    /// Someone will approve it by what is left in sight.
    Command,
}

/// Replaces each secret value with `[redacted]`. Masking the result again changes nothing.
pub(crate) fn mask(text: &str) -> Cow<'_, str> {
    mask_as(text, Kind::Text)
}

/// The same, but a mask also ends where a shell's next word, command or redirection could begin.
pub(crate) fn mask_command(text: &str) -> Cow<'_, str> {
    mask_as(text, Kind::Command)
}

fn mask_as(text: &str, kind: Kind) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..PASSES_MAX {
        match mask_once(&text, kind) {
            Some(masked) => text = masked.into(),
            None => return text,
        }
    }
    // Text that never settles cannot be shown to be clean.
    REDACTED.to_owned().into()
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

fn mask_once(text: &str, kind: Kind) -> Option<String> {
    let (view, mut masked, mut copied) = (View::of(text), String::new(), 0);
    for Secret { span, quote } in hideable(&view.bytes, kind, NESTING_MAX) {
        let (span, quote) = (view.locate(span), &text[view.locate(quote)]);
        if span.is_empty() || &text[span.clone()] == REDACTED {
            continue;
        }
        masked.extend([&text[copied..span.start], quote, REDACTED, quote]);
        copied = span.end;
    }
    (copied > 0).then(|| masked + &text[copied..])
}

/// The secrets, each up to the first thing that a shell would act on. The rest is searched by itself.
fn hideable(text: &[u8], kind: Kind, nesting: usize) -> Vec<Secret> {
    let mut found = Vec::new();
    for Secret { span, quote } in find(text) {
        let end = shell::hideable_end(text, span.clone(), kind);
        found.push(Secret { span: span.start..end, quote });
        if end < span.end && nesting > 0 {
            let moved = |range: Range<usize>| range.start + end..range.end + end;
            let inner = hideable(&text[end..span.end], kind, nesting - 1).into_iter();
            found.extend(inner.map(|it| Secret { span: moved(it.span), quote: moved(it.quote) }));
        }
    }
    found
}

/// The secrets, in order and without overlap.
fn find(text: &[u8]) -> Vec<Secret> {
    let (mut found, mut at, mut floor) = (Vec::<Secret>::new(), 0, 0);
    while let Some(start) = (at..text.len().saturating_sub(1)).find(|&at| may_start(text, at)) {
        at = start;
        let span = match text[at] {
            b':' if matches!(text[at + 1], b'/' | b'\\') && urls::is_url(text, at) => {
                urls::login(text, at)
            }
            b':' if let Some(span) = urls::bot_token(text, at) => Some(span),
            b':' | b'=' => fields::assignment(text, at, &mut found).and(None),
            b'-' if text[at..].starts_with(pem::BEGIN) => {
                pem::private_key(text, at, &mut found).and(None)
            }
            b'-' => fields::flag(text, at, &mut found)
                .or_else(|| spaced::after_flag(text, at, &mut found))
                .and(None),
            b' ' | b'\t' => spaced::after_name(text, at, &mut found).and(None),
            b'@' => urls::dsn_password(text, at).filter(|span| span.start >= floor),
            b',' => pairs::list_of_two(text, at),
            b'|' => pairs::table_row(text, at),
            b'>' => pairs::element(text, at),
            _ => shapes::token(text, at),
        };
        found.extend(span.map(Secret::from));
        floor = found.last().map_or(0, |secret| secret.span.end);
        at = floor.max(at + 1);
    }
    found
}

/// `at` is not the last byte.
fn may_start(text: &[u8], at: usize) -> bool {
    match text[at] {
        b':' | b'=' | b'@' | b'|' | b'>' => true,
        b' ' | b'\t' => spaced::may_end_name(text, at),
        b'-' => text[at + 1] == b'-' || is_blank(before(text, at)),
        b',' => matches!(before(text, at), b'"' | b'\''),
        first => shapes::may_start(first, text[at + 1]),
    }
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
