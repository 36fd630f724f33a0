//! Secrets whose name is itself a value: `name: DB_PASSWORD` beside `value: …`, a header as a list
//! of two, a row of a table, an XML element, and cookies.

use std::ops::Range;

use super::{
    Secret, before, byte,
    fields::{after_scheme, is_name_byte, word},
    is_blank, is_one_of, names, rest, run, run_back,
    values::{self, Quote},
};

/// How far from a `value` its `name` may be.
const RECORD_BYTES_MAX: usize = 200;
const COOKIE_ATTRIBUTES: &[&str] = &["path", "domain", "expires", "max-age", "samesite"];

fn is_padding(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'"' | b'\'' | b'\\')
}

/// Whether the field `value`, which is at `name`, is in a record that names a secret.
pub(super) fn is_named_secret(text: &[u8], name: Range<usize>) -> bool {
    let floor = name.start.saturating_sub(RECORD_BYTES_MAX);
    let near = &text[floor..text.len().min(name.end + RECORD_BYTES_MAX)];
    let named = |places: &mut dyn Iterator<Item = usize>| {
        let places = places.take_while(|&at| !matches!(near[at], b'{' | b'}' | b'<' | b'>'));
        for sign in places.filter(|&at| matches!(near[at], b':' | b'=')) {
            let key = &near[..run_back(near, sign, is_padding)];
            if names::ends_with(key, "value") && key.len() != name.end - floor {
                return None;
            }
            if names::ends_with(key, "name") || names::ends_with(key, "key") {
                let start = run(near, sign + 1, is_padding);
                let named = &near[start..run(near, start, |it| is_name_byte(it) || it == b'/')];
                return Some(names::is_secret(named) || names::may_be_secret(named));
            }
        }
        None
    };
    let earlier = named(&mut (0..name.start - floor).rev());
    earlier.or_else(|| named(&mut (name.end - floor..near.len()))) == Some(true)
}

/// `["Authorization", "…"]` or `setenv("TOKEN", "…")`, with its comma at `comma`.
pub(super) fn list_of_two(text: &[u8], comma: usize) -> Option<Range<usize>> {
    let name_end = run_back(text, comma - 1, |byte| byte == b'\\');
    let name_start = run_back(text, name_end, is_name_byte);
    let opens = matches!(before(text, run_back(text, name_start, is_padding)), b'[' | b'(');
    if !opens || !names::is_secret(&text[name_start..name_end]) {
        return None;
    }
    let opening = values::skip_layout(text, comma + 1);
    let quote = Quote::at(text, opening)
        .filter(|it| it.mark == text[comma - 1] && it.escapes == comma - 1 - name_end)?;
    let scheme_end = after_scheme(text, opening + quote.width());
    let start = scheme_end.unwrap_or(opening + quote.width());
    let end = quote.end(text, start);
    // A longer list, or one of words, is more likely the names of columns.
    let closes = matches!(byte(text, values::skip_layout(text, end + quote.width())), b']' | b')');
    let value = &text[start..end];
    let is_data = scheme_end.is_some() || values::is_unwordly(value) && !names::is_secret(value);
    (closes && is_data && !values::is_placeholder(value)).then_some(start..end)
}

/// `| password | … |`, with its middle bar at `bar`.
pub(super) fn table_row(text: &[u8], bar: usize) -> Option<Range<usize>> {
    let name_end = run_back(text, bar, is_blank);
    let name_start = run_back(text, name_end, is_name_byte);
    let opening = run_back(text, name_start, is_blank);
    let opens_line =
        before(text, opening) == b'|' && matches!(before(text, opening - 1), 0 | b'\n');
    (opens_line && names::is_secret(&text[name_start..name_end])).then_some(())?;
    word(text, run(text, bar + 1, is_blank), values::is_unwordly)
}

/// `<password>…</password>`, with its first `>` at `at`.
pub(super) fn element(text: &[u8], at: usize) -> Option<Range<usize>> {
    let name_start = run_back(text, at, is_name_byte);
    (before(text, name_start) == b'<' && names::is_secret(&text[name_start..at])).then_some(())?;
    let end = run(text, at + 1, |byte| byte >= b' ' && !b"<\"\\".contains(&byte));
    let closes = rest(text, end).starts_with(b"</");
    (closes && !values::is_placeholder(&text[at + 1..end])).then_some(at + 1..end)
}

/// The values of a `Cookie` or `Set-Cookie` header, which start at `at`.
pub(super) fn cookies(text: &[u8], mut at: usize, found: &mut Vec<Secret>) {
    at = run(text, at, |byte| is_padding(byte) || byte == b'[');
    loop {
        let sign = run(text, at, is_name_byte);
        if sign == at || byte(text, sign) != b'=' || is_one_of(&text[at..sign], COOKIE_ATTRIBUTES) {
            return;
        }
        let end = run(text, sign + 1, |byte| byte > b' ' && !b";,\"'\\".contains(&byte));
        found.push(
            if values::is_placeholder(&text[sign + 1..end]) { end..end } else { sign + 1..end }
                .into(),
        );
        if byte(text, end) != b';' {
            return;
        }
        at = run(text, end + 1, is_blank);
    }
}
