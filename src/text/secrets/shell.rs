//! What a mask must leave in sight, because a shell would act on it.

use std::ops::Range;

use super::{Kind, before, byte, is_blank, run, run_back};

/// No line of a key but its last is shorter.
const KEY_LINE_BYTES_MIN: usize = 40;

/// Where the part of a secret that may be hidden ends.
pub(super) fn hideable_end(text: &[u8], span: Range<usize>, kind: Kind) -> usize {
    let value = &text[span.clone()];
    let is_literal = before(text, span.start) == b'\'' && byte(text, span.end) == b'\'';
    // After `NAME= `, the next word is a command.
    let is_program = || {
        is_blank(before(text, span.start))
            && before(text, run_back(text, span.start, is_blank)) == b'='
    };
    if kind == Kind::Command && (before(text, span.start) == b'`' || is_program()) {
        return span.start;
    }
    let is_command = kind == Kind::Command && !is_key(value);
    let acts = |at: usize| match (value[at], byte(value, at + 1)) {
        // Even between single quotes, since `sh -c` and `ssh` take theirs off.
        (b'`', _) | (b'$', b'(' | b'{') | (b'<' | b'>', b'(') => true,
        (b'$', _) if is_literal => false,
        (b'$', _) if is_command => true,
        // Elsewhere a `$` is more often part of a password than a variable in lower case.
        (b'$', _) => {
            let end = run(value, at + 1, |byte| byte.is_ascii_uppercase() || byte == b'_');
            end > at + 2 && !byte(value, end).is_ascii_alphanumeric()
        }
        (b';' | b'&' | b'|' | b'<' | b'>' | b'(' | b')' | b'\n' | b'\'' | b'"', _) => is_command,
        // Quotes cannot be trusted to enclose a space, since the first may close an earlier one.
        (b' ' | b'\t' | b'*' | b'?' | b'{', _) | (b'/', b'.') => is_command,
        _ => false,
    };
    let Some(first) = (0..value.len()).find(|&at| acts(at)) else { return span.end };
    // The backslashes before it may be part of an escape of JSON's.
    span.start + value[..first].iter().rposition(|&byte| byte != b'\\').map_or(0, |last| last + 1)
}

/// Lines of Base64, which no shell could take for a command that exists.
fn is_key(value: &[u8]) -> bool {
    let mut lines = value.split(u8::is_ascii_whitespace).filter(|line| !line.is_empty()).rev();
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    lines.clone().count() > 1
        && lines.clone().flatten().all(is_base64)
        && lines.next().is_some_and(|last| last.len() % 4 == 0)
        && lines.all(|line| line.len() >= KEY_LINE_BYTES_MIN)
}
