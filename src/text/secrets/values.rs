//! Where a value ends, and whether it could be a secret.
//!
//! The text may be JSON, or JSON inside a JSON string. Each level of nesting doubles the
//! backslashes before a quote and adds one: 0, 1, 3, 7. No value splits an escape or crosses the
//! quote that closes an enclosing string.

use super::{REDACTED, before, byte, is_one_of, rest, run};

/// How far a finder looks before it decides. Without a limit, rejections would be quadratic.
pub(super) const GLANCE_BYTES: usize = 80;

/// What follows a secret's name in messages, manuals and source code.
#[rustfmt::skip]
const ORDINARY_WORDS: &[&str] = &[
    "true", "false", "null", "nil", "none", "undefined", "yes", "no", "ok", "valid", "invalid",
    "required", "optional", "missing", "expired", "incorrect", "wrong", "denied", "failed", "error",
    "set", "unset", "empty", "updated", "changed", "unchanged", "rotated", "revoked", "found",
    "passed", "skipped", "authentication",
    "string", "str", "&str", "option", "flag", "argument", "parameter", "switch", "is", "to", "and",
    "or", "for", "in", "on", "with", "if", "the", "a", "not", "but", "instead", "when",
];

pub(super) fn glance(text: &[u8], from: usize) -> &[u8] {
    &text[..text.len().min(from + GLANCE_BYTES)]
}

/// A quote mark with the backslashes that escape it.
#[derive(Clone, Copy)]
pub(super) struct Quote {
    pub mark: u8,
    pub escapes: usize,
}

impl Quote {
    pub fn at(text: &[u8], at: usize) -> Option<Self> {
        let end = run(text, at, |byte| byte == b'\\');
        let mark = byte(text, end);
        matches!(mark, b'"' | b'\'' | b'`').then_some(Self { mark, escapes: end - at })
    }

    pub fn width(self) -> usize {
        self.escapes + 1
    }

    /// Where the value that this quote opened ends: at its partner, or failing that with the line.
    pub fn end(self, text: &[u8], start: usize) -> usize {
        let mut at = start;
        loop {
            let mark = run(text, at, |byte| byte == b'\\');
            // The other backslashes are escaped ones, and belong to the value.
            let own = (1 << (mark - at + 1).trailing_zeros()) - 1;
            match byte(text, mark) {
                0 | b'\n' | b'\r' => return mark,
                b'"' if self.mark == b'"' && own <= self.escapes => return mark - own,
                b'"' if self.mark != b'"' && closes_string(text, mark + 1) => return mark - own,
                b'"' => {}
                b'\'' if self.mark == b'\'' && byte(text, mark + 1) == b'\'' => at = mark + 1,
                found if found == self.mark && (mark == at || self.escapes > 0) => return at,
                _ => {}
            }
            at = at.max(mark) + 1;
        }
    }
}

/// Whether what follows a quote, from `at`, is what follows a string in JSON.
pub(super) fn closes_string(text: &[u8], at: usize) -> bool {
    let text = glance(text, at);
    let at = skip_layout(text, at);
    let next = skip_layout(text, at + 1);
    match byte(text, at) {
        0 | b'"' | b'\\' => true,
        b'}' | b']' => b"\0,}]\"\\{".contains(&byte(text, next)) || next > at + 1,
        b',' | b':' => {
            let number_end = run(text, next, |byte| b"0123456789-+.eE".contains(&byte));
            b"\0\"\\{[".contains(&byte(text, next))
                || number_end > next
                    && b"\0,}]".contains(&byte(text, skip_layout(text, number_end)))
                || ["true", "false", "null"]
                    .iter()
                    .any(|word| rest(text, next).starts_with(word.as_bytes()))
        }
        _ => false,
    }
}

/// Skips white space, whether real or spelt `\n`.
pub(super) fn skip_layout(text: &[u8], mut at: usize) -> usize {
    loop {
        at = run(text, at, |byte| byte.is_ascii_whitespace());
        let letter = run(text, at, |byte| byte == b'\\');
        if letter == at || !matches!(byte(text, letter), b'n' | b'r' | b't') {
            return at;
        }
        at = letter + 1;
    }
}

/// The end of an unquoted value that has no spaces.
pub(super) fn word_end(text: &[u8], start: usize) -> usize {
    let mut end = unquoted_end(text, start, |at| match text[at] {
        b' ' | b'\t' => true,
        // A password may hold these too, so they end it only before another `name=`.
        b'&' | b';' | b',' => {
            let name_end =
                run(text, at + 1, |byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
            name_end > at + 1 && byte(text, name_end) == b'=' || rest(text, at).starts_with(b"&&")
        }
        _ => false,
    });
    while end > start && b",;)]}>".contains(&text[end - 1]) {
        end -= 1;
    }
    end
}

/// The end of an unquoted value that fills its line, up to any comment.
pub(super) fn line_end(text: &[u8], start: usize) -> usize {
    let end = unquoted_end(text, start, |at| text[at] == b'#' && before(text, at) == b' ');
    start + text[start..end].trim_ascii_end().len()
}

fn unquoted_end(text: &[u8], start: usize, stops: impl Fn(usize) -> bool) -> usize {
    let mut at = start;
    while at < text.len() {
        let next = run(text, at, |byte| byte == b'\\');
        let ends = match byte(text, next) {
            b'n' | b'r' | b't' => next > at,
            b'"' | b'\'' | b'`' => !byte(text, next + 1).is_ascii_alphanumeric(),
            b'\t' => stops(next),
            found => found.is_ascii_control() || stops(next),
        };
        if ends {
            break;
        }
        at = next + 1;
    }
    at
}

/// Whether this only stands for a secret: a mask, `$NAME`, `${{ … }}`, `<password>` or `***`.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    match value {
        [b'$', b'{' | b'(', ..] | [b'{', b'{', ..] => true,
        [b'$', name @ ..] => name.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_'),
        [b'<', name @ ..] => {
            name.iter().all(|byte| byte.is_ascii_alphabetic() || b"_->".contains(byte))
        }
        _ => {
            value.starts_with(&REDACTED.as_bytes()[..REDACTED.len() - 1])
                || value.iter().all(|byte| b"*.".contains(byte))
        }
    }
}

pub(super) fn is_ordinary(word: &[u8]) -> bool {
    let word = word.strip_suffix(b".").unwrap_or(word);
    is_one_of(word, ORDINARY_WORDS) || word.iter().all(u8::is_ascii_punctuation)
}

/// Whether a word is unlike any in a sentence.
pub(super) fn is_unwordly(word: &[u8]) -> bool {
    let is_odd = |byte: &u8| byte.is_ascii_digit() || b"@#$%^&*+=".contains(byte);
    word.len() >= 20 || word.len() >= 6 && word.iter().any(is_odd)
}

/// Whether a word looks drawn at random, as no name, path or number does.
pub(super) fn looks_random(word: &[u8]) -> bool {
    // Words, numbers and CamelCase have long runs of one class of character.
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let is_mixed = |part: &[u8]| {
        part.chunk_by(|one, other| class(one) == class(other)).count() * 10 > part.len() * 3
    };
    let is_camel_case = |part: &[u8]| {
        let words = part.split(u8::is_ascii_uppercase).skip(1);
        part.iter().all(u8::is_ascii_alphabetic)
            && words.map(<[u8]>::len).all(|letters| letters >= 2)
    };
    let is_random = |part: &[u8]| part.len() >= 12 && is_mixed(part) && !is_camel_case(part);
    let is_uuid =
        word.len() >= 36 && word[..36].iter().all(|it| it.is_ascii_hexdigit() || *it == b'-');
    word.len() >= 16
        && !word.starts_with(b"/")
        && (is_uuid || word.split(|byte| !byte.is_ascii_alphanumeric()).any(is_random))
}

/// As in `notes2.txt`.
pub(super) fn has_extension(word: &[u8]) -> bool {
    let start = super::run_back(word, word.len(), |byte| byte.is_ascii_lowercase());
    before(word, start) == b'.' && (1..=4).contains(&(word.len() - start))
}
