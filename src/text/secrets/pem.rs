//! The bodies of PEM private keys. Their armour lines stay, to show what was there.

use std::ops::Range;

use memchr::memmem;

use super::{REDACTED, Secret, byte, rest, run, values};

pub(super) const BEGIN: &[u8] = b"-----BEGIN ";
const DASHES: &[u8] = b"-----";
const HEADERS: &[&str] = &["Proc-Type:", "DEK-Info:", "Version:", "Comment:"];

/// Longer than nearly any word, and shorter than any full line of a key.
const CHUNK_BYTES_MIN: usize = 16;

pub(super) fn private_key(text: &[u8], at: usize, found: &mut Vec<Secret>) -> Option<()> {
    let label_end =
        run(text, at + BEGIN.len(), |byte| byte.is_ascii_alphanumeric() || byte == b' ');
    memmem::find(&text[at..label_end], b"PRIVATE KEY")?;
    let armour_end = run(text, label_end, |byte| byte == b'-');
    let limit = memmem::find(&text[armour_end..], DASHES).map_or(text.len(), |n| armour_end + n);
    let is_terminated = text[limit..].starts_with(b"-----END");
    let text = &text[..limit];
    let start = values::skip_layout(text, armour_end);
    let is_long = |chunk: &Range<usize>| chunk.len() >= CHUNK_BYTES_MIN;

    if text[start..].contains(&b'"') && is_terminated {
        // One string for each line, as in source code: the quotes between them must survive.
        let is_key = |chunk: &Range<usize>| is_long(chunk) || text[chunk.end - 1] == b'=';
        found.extend(chunks(text, start).filter(is_key).map(Secret::from));
    } else if is_terminated {
        let is_masked = text[start..].starts_with(REDACTED.as_bytes());
        let is_key = !is_masked && breaks_line(&text[armour_end..start])
            || chunks(text, start).any(|c| is_long(&c));
        let end = chunks(text, start).last().filter(|_| is_key)?.end;
        found.push((start..end).into());
    } else {
        found.push((start..unterminated_end(text, armour_end)?).into());
    }
    Some(())
}

/// Without an end line, the key lasts for as long as the text looks like one.
fn unterminated_end(text: &[u8], armour_end: usize) -> Option<usize> {
    let mut end = None;
    loop {
        let gap = end.unwrap_or(armour_end);
        let start = values::skip_layout(text, gap);
        if HEADERS.iter().any(|header| rest(text, start).starts_with(header.as_bytes())) {
            end = Some(values::line_end(text, start));
            continue;
        }
        let stop = chunk_end(text, start);
        let fills_line =
            breaks_line(&text[gap..start]) && b"\0\r\n\\\"".contains(&byte(text, stop));
        if stop == start || stop - start < CHUNK_BYTES_MIN && !fills_line {
            return end;
        }
        end = Some(stop);
    }
}

fn breaks_line(layout: &[u8]) -> bool {
    layout.iter().any(|byte| matches!(byte, b'\n' | b'n'))
}

fn chunk_end(text: &[u8], mut at: usize) -> usize {
    loop {
        at = run(text, at, |byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        let slash = run(text, at, |byte| byte == b'\\');
        if byte(text, slash) != b'/' {
            return at;
        }
        at = slash;
    }
}

/// The runs of Base64 from `at`. The letter of an escape is no part of one.
fn chunks(text: &[u8], mut at: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        while at < text.len() {
            let start = at;
            at = chunk_end(text, start);
            if at > start {
                return Some(start..at);
            }
            at = run(text, at, |byte| byte == b'\\');
            at += if at > start && byte(text, at) == b'u' { 5 } else { 1 };
        }
        None
    })
}
