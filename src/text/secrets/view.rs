//! Text as a person sees it: without terminal codes or chat markup, which can stand between a
//! secret and its name. The finders search this view, and the mask goes on the original.

use std::{borrow::Cow, ops::Range};

use super::{before, byte, is_blank, rest, run};

/// The escape character, and how JSON and source code spell it after their backslash.
const ESCAPE: u8 = 0x1b;
const ESCAPE_SPELLINGS: &[&str] = &["u001b", "u001B", "x1b", "x1B", "033", "e"];
const TAGS: &[&str] = &["b", "i", "em", "strong", "code", "tt"];
/// Typographic quotes become `'`, since a `"` would seem to close a JSON string around them.
#[rustfmt::skip]
const STAND_INS: &[(&str, Option<u8>)] = &[
    ("“", Some(b'\'')), ("”", Some(b'\'')), ("„", Some(b'\'')), ("‘", Some(b'\'')), ("’", Some(b'\'')),
    ("«", Some(b'\'')), ("»", Some(b'\'')), ("\u{a0}", Some(b' ')), ("：", Some(b':')), ("＝", Some(b'=')),
    ("&quot;", Some(b'\'')), ("\u{200b}", None), ("\u{2060}", None), ("\u{feff}", None),
];

pub(super) struct View<'a> {
    original: &'a str,
    pub bytes: Cow<'a, [u8]>,
    /// After each change: an offset in the view, and the same place in the original.
    shifts: Vec<(usize, usize)>,
}

impl<'a> View<'a> {
    pub(super) fn of(original: &'a str) -> Self {
        let text = original.as_bytes();
        let (mut bytes, mut shifts, mut copied, mut at) = (Vec::new(), Vec::new(), 0, 0);
        while let Some(skipped) = rest(text, at).iter().position(|&byte| may_decorate(byte)) {
            at += skipped;
            match decoration(text, at) {
                Some((end, stand_in)) => {
                    bytes.extend(text[copied..at].iter().chain(&stand_in));
                    shifts.push((bytes.len(), end));
                    (copied, at) = (end, end);
                }
                None if text[at] == b'\\' => at = run(text, at, |byte| byte == b'\\'),
                None => at += 1,
            }
        }
        if shifts.is_empty() {
            return Self { original, bytes: text.into(), shifts };
        }
        bytes.extend(&text[copied..]);
        Self { original, bytes: bytes.into(), shifts }
    }

    /// The same characters in the original, without any decoration at either end.
    pub(super) fn locate(&self, span: Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let earlier = &self.shifts[..self.shifts.partition_point(|(own, _)| *own <= at)];
            earlier.last().map_or(at, |(own, original)| original + (at - own))
        };
        if span.is_empty() {
            return 0..0;
        }
        place(span.start)..self.original.ceil_char_boundary(place(span.end - 1) + 1)
    }
}

fn may_decorate(byte: u8) -> bool {
    matches!(byte, ESCAPE | 0x02 | 0x03 | 0x0f | 0x1d | 0x1f | b'\\' | b'<' | b'&')
        | matches!(byte, b'*' | b'_' | b'~' | b'`' | 0xc2 | 0xe2 | 0xef)
}

/// Where the decoration at `at` ends, and what it stands for.
fn decoration(text: &[u8], at: usize) -> Option<(usize, Option<u8>)> {
    let end = match text[at] {
        ESCAPE => terminal_code(text, at + 1)?,
        b'\\' => {
            let letter = run(text, at, |byte| byte == b'\\');
            let is_here = |it: &&&str| rest(text, letter).starts_with(it.as_bytes());
            terminal_code(text, letter + ESCAPE_SPELLINGS.iter().find(is_here)?.len())?
        }
        // IRC's colour, bold, reset, italics and underline.
        0x03 => run(&text[..text.len().min(at + 3)], at + 1, |byte| byte.is_ascii_digit()),
        0x02 | 0x0f | 0x1d | 0x1f => at + 1,
        b'<' => tag(text, at)?,
        b'*' | b'_' | b'~' | b'`' => emphasis(text, at)?,
        _ => {
            let is_here = |(it, _): &&(&str, _)| text[at..].starts_with(it.as_bytes());
            return STAND_INS.iter().find(is_here).map(|(it, plain)| (at + it.len(), *plain));
        }
    };
    Some((end, None))
}

/// `at` is just after the escape character.
fn terminal_code(text: &[u8], at: usize) -> Option<usize> {
    let last = match byte(text, at) {
        b'[' => run(text, at + 1, |byte| byte.is_ascii_digit() || b";:?".contains(&byte)),
        b'(' => at + 1,
        _ => return None,
    };
    // The codes that style or clear text. Any other letter may be the start of a word.
    b"mKBJGH".contains(&byte(text, last)).then_some(last + 1)
}

fn tag(text: &[u8], at: usize) -> Option<usize> {
    let start = at + 1 + usize::from(byte(text, at + 1) == b'/');
    let end = run(text, start, |byte| byte.is_ascii_lowercase());
    (byte(text, end) == b'>' && super::is_one_of(&text[start..end], TAGS)).then_some(end + 1)
}

/// The marks that close a name: `*password*: x`, or `**password:** x`.
fn emphasis(text: &[u8], at: usize) -> Option<usize> {
    let near = &text[..text.len().min(at + 4)];
    let end = run(near, at, |byte| b"*_~`".contains(&byte));
    let closes = match before(text, at) {
        b':' => is_blank(byte(text, end)) && text[at] != b'`',
        last => {
            let sign = end + usize::from(is_blank(byte(text, end)));
            last.is_ascii_alphanumeric() && matches!(byte(text, sign), b':' | b'=')
        }
    };
    closes.then_some(end)
}
