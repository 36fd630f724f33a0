//! Secrets known by their place: after a secret's name and a sign, or after a long flag.

use std::ops::Range;

use super::{
    Secret, before, byte, is_blank, is_one_of, names, pairs, pem, rest, run, run_back,
    values::{self, Quote},
};

/// Words that open an `Authorization` value and are left readable.
const SCHEMES: &[&str] = &["bearer", "basic", "token", "bot", "negotiate", "ntlm", "apikey"];
const LOGIN_FLAGS: &[&str] = &["--user", "--proxy-user", "-U"];

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// `name=value`, `name: value` or `"name": value`, with its `=` or `:` at `sign`.
pub(super) fn assignment(text: &[u8], sign: usize, found: &mut Vec<Secret>) -> Option<()> {
    let key_end = run_back(text, sign, is_blank);
    let key_end = key_end - usize::from(matches!(text[..key_end], [.., b'"' | b'\'', b']']));
    let name_end = match before(text, key_end) {
        b'"' | b'\'' => run_back(text, key_end - 1, |byte| byte == b'\\'),
        _ => key_end,
    };
    let name_start = run_back(text, name_end, is_name_byte);
    // "API key" is one name.
    let is_two_words =
        before(text, name_start) == b' ' && is_one_of(&text[name_start..name_end], &["key"]);
    let name_start =
        if is_two_words { run_back(text, name_start - 1, is_name_byte) } else { name_start };
    let name = &text[name_start..name_end];
    let opening = run_back(text, name_start, |byte| b"\"'\\".contains(&byte));
    if text[sign] == b':' && name_end == sign && follows_login_flag(text, opening) {
        // Docker spells a user and a group the same way.
        let is_password = |word: &[u8]| word != name && !word.iter().all(u8::is_ascii_digit);
        let span = match Quote::at(text, opening) {
            Some(quote) => Some(sign + 1..quote.end(text, sign + 1))
                .filter(|it| is_password(&text[it.clone()])),
            None => word(text, sign + 1, is_password),
        };
        return span.map(|span| found.push(span.into()));
    }
    let in_query = text[sign] == b'=' && matches!(before(text, name_start), b'?' | b'&');
    let is_signature = in_query && names::is_signature(name);
    if names::ends_with(name, "cookie") {
        pairs::cookies(text, sign + 1, found);
        return None;
    }
    let is_named = names::is_secret(name)
        || names::ends_with(name, "value") && pairs::is_named_secret(text, name_start..name_end);
    let is_in_dsn =
        text[sign] == b'=' && is_one_of(name, &["pwd"]) && before(text, name_start) == b';';
    let looks_it = || {
        let start = run(text, sign + 1, |byte| b" \t\"'\\".contains(&byte));
        let near = values::glance(text, start);
        values::looks_random(&near[start..values::word_end(near, start)])
    };
    if !(is_signature || is_named || is_in_dsn || names::may_be_secret(name) && looks_it()) {
        return None;
    }
    let sign_end = match (text[sign], byte(text, sign + 1)) {
        (b':', b':') | (b'=', b'=') => return None,
        (b':', b'=') | (b'=', b'>') => sign + 2,

        // A code span that ends at the sign has no value.
        (_, b'`') if before(text, name_start) == b'`' => return None,
        _ => sign + 1,
    };
    let start = run(text, sign_end, is_blank);

    if let Some(key) = Quote::at(&text[..key_end], name_end) {
        return quoted_field(text, name_end..key_end, key, start, found);
    }
    let start = if text[sign] == b':' { after_type(text, start).unwrap_or(start) } else { start };
    if !is_signature && Quote::at(text, start).is_some() {
        return quoted(text, start, false, found).map(drop);
    }
    if in_query {
        let end_in = |text| {
            run(text, start, |byte| {
                is_name_byte(byte) || b"%+/=~!*$@:".contains(&byte) || byte > 127
            })
        };
        let sample = &text[start..end_in(values::glance(text, start))];
        let is_secret = !values::is_placeholder(sample) && (!is_signature || sample.len() >= 20);
        return (is_secret && start == sign_end).then(|| found.push((start..end_in(text)).into()));
    }
    let has_space = text[sign_end..start].contains(&b' ');
    let span = if let Some(start) = after_scheme(text, start) {
        word(text, start, |word| {
            names::ends_with(name, "authorization") || values::is_unwordly(word)
        })
    } else if text[sign] == b'=' && !has_space {
        word(text, start, |_| true)
    } else if before(text, name_start) == b'/' || before(text, name_start) == b':' && !has_space {
        // The name is the end of a path, a host or an ARN.
        None
    } else {
        setting(text, name_start..name_end, start, has_space)
    };
    span.map(|span| found.push(span.into()))
}

/// The value of a quoted key: a string, a list of strings or a number.
fn quoted_field(
    text: &[u8],
    key_quote: Range<usize>,
    key: Quote,
    start: usize,
    found: &mut Vec<Secret>,
) -> Option<()> {
    let mut at = values::skip_layout(text, start);
    let is_list = byte(text, at) == b'[';
    if is_list {
        at = values::skip_layout(text, at + 1);
    }
    while let Some(quote) = Quote::at(text, at) {
        let is_opening = quote.mark == key.mark && quote.escapes == key.escapes;
        let end = quoted(text, at, is_opening, found)?;
        let comma = values::skip_layout(text, end + quote.width());
        if !is_list || byte(text, comma) != b',' {
            return Some(());
        }
        at = values::skip_layout(text, comma + 1);
    }
    if is_list || byte(text, at) == b'{' {
        return None;
    }
    let end = run(text, at, |byte| is_name_byte(byte) || byte == b'+');
    let is_number = text[at..end].iter().all(|byte| b"0123456789+-.eE".contains(byte));
    if end > at && is_number {
        found.push(Secret { span: at..end, quote: key_quote });
    } else if !values::is_ordinary(&text[at..end]) {
        found.push(word(text, at, |_| true)?.into());
    }
    Some(())
}

/// Notes the value whose quote is at `at`, and returns its end. Unless the quote is known to be an
/// opening one, it may be closing a JSON string that ends in `password=`.
pub(super) fn quoted(
    text: &[u8],
    at: usize,
    is_opening: bool,
    found: &mut Vec<Secret>,
) -> Option<usize> {
    let quote = Quote::at(text, at)?;
    let start = at + quote.width();
    if quote.mark == b'`' {
        return code_span(text, start, found);
    }
    // In `grep "password=" file`, the quote closes.
    if !is_opening && is_blank(byte(text, start)) {
        return None;
    }
    let is_escape = byte(text, start) == b'\\' && Quote::at(text, start).is_none();
    if !is_opening && quote.mark == b'"' && values::closes_string(text, start) && !is_escape {
        return None;
    }
    let start = after_scheme(text, start).unwrap_or(start);
    if is_armoured(text, start) {
        return None;
    }
    let end = quote.end(text, start);
    // A substitution stays in sight, and is searched for secrets of its own.
    let is_kept = values::is_placeholder(&text[start..end]) && !text[start..end].starts_with(b"$(");
    found.push((if is_kept { end..end } else { start..end }).into());
    Some(end)
}

/// After `name: ` or `name = `, which prose has too: the layout or the value must look like data.
fn setting(text: &[u8], name: Range<usize>, start: usize, has_space: bool) -> Option<Range<usize>> {
    let margin = run_back(text, name.start, |byte| is_blank(byte) || byte == b'-');
    let opens_line = matches!(before(text, margin), 0 | b'\n');
    let glance = values::glance(text, start);
    let line = &text[start..values::line_end(glance, start)];
    if opens_line && matches!(line, [b'|' | b'>'] | [b'|' | b'>', b'-' | b'+']) {
        return block(text, start + line.len(), name.start - margin);
    }
    let is_in_document = name.start > 0 || byte(text, start + line.len()) == b'\n';
    let name = &text[name];
    let is_identifier = names::is_identifier(name) || names::ends_with(name, "value");
    let is_key = is_identifier || is_in_document && !name[0].is_ascii_uppercase();
    if opens_line && has_space && is_key {
        let first = word(text, start, |word| !values::is_ordinary(word))?;
        return Some(start..values::line_end(text, start).max(first.end));
    }
    word(text, start, |word| {
        let is_alone = word.len() == line.len() && !word.ends_with(b"?");
        // Parsers complain of an "unexpected token: foo".
        let is_named = opens_line || !name.eq_ignore_ascii_case(b"token");
        !values::is_ordinary(word)
            && (values::is_unwordly(word) || is_identifier || is_alone && is_named)
    })
}

/// A YAML block scalar: the following lines that are indented further than its key.
fn block(text: &[u8], header_end: usize, indent: usize) -> Option<Range<usize>> {
    let mut span: Option<Range<usize>> = None;
    let mut newline = run(text, header_end, |byte| byte != b'\n');
    while newline < text.len() {
        let start = run(text, newline + 1, is_blank);
        let is_empty = matches!(byte(text, start), 0 | b'\r' | b'\n');
        if !is_empty && start - (newline + 1) <= indent {
            break;
        }
        newline = run(text, start, |byte| byte != b'\n');
        if !is_empty {
            let end = start + text[start..newline].trim_ascii_end().len();
            span = Some(span.map_or(start, |span| span.start)..end);
        }
    }
    span
}

/// `--password value`, or the same as two strings of a list.
pub(super) fn flag(text: &[u8], at: usize, found: &mut Vec<Secret>) -> Option<()> {
    if is_name_byte(before(text, at)) {
        return None;
    }
    let name_end = run(text, at, is_name_byte);
    let name = &text[run(text, at, |byte| byte == b'-')..name_end];
    if !(names::is_secret(name) || name == b"pass") || names::is_switch(name) {
        return None;
    }
    if let Some(quote) = Quote::at(text, name_end) {
        let comma = name_end + quote.width();
        let start = values::skip_layout(text, comma + 1);
        let next = Quote::at(text, start)
            .filter(|next| next.mark == quote.mark && next.escapes == quote.escapes)?;
        let is_value = byte(text, comma) == b','
            && byte(text, start + next.width()) != b'-'
            && text[..at].ends_with(&text[name_end..comma]);
        return is_value.then(|| _ = quoted(text, start, false, found));
    }
    let start = run(text, name_end, is_blank);
    if start == name_end || byte(text, start) == b'-' {
        return None;
    }
    if Quote::at(text, start).is_some() {
        return quoted(text, start, false, found).map(drop);
    }
    word(text, start, |word| !values::is_ordinary(word)).map(|span| found.push(span.into()))
}

/// The unquoted word at `start`, if `is_secret` accepts its beginning.
pub(super) fn word(
    text: &[u8],
    start: usize,
    is_secret: impl Fn(&[u8]) -> bool,
) -> Option<Range<usize>> {
    let sample = text.get(start..values::word_end(values::glance(text, start), start))?;
    let is_kept = values::is_placeholder(sample) || is_one_of(sample, &["true", "false", "null"]);
    (!is_kept && !is_armoured(text, start) && is_secret(sample))
        .then(|| start..values::word_end(text, start))
}

/// A PEM key outlasts its word or line, and masking its armour alone would hide it from `pem`.
fn is_armoured(text: &[u8], start: usize) -> bool {
    rest(text, start).starts_with(pem::BEGIN)
}

pub(super) fn after_scheme(text: &[u8], start: usize) -> Option<usize> {
    let end = run(text, start, |byte| byte.is_ascii_alphabetic());
    (byte(text, end) == b' ' && is_one_of(text.get(start..end)?, SCHEMES))
        .then(|| run(text, end, is_blank))
}

/// Backticks are chat's markup or a shell's substitution. Only one odd word after a colon or a
/// space is taken for the first, and never the value of a variable.
fn code_span(text: &[u8], start: usize, found: &mut Vec<Secret>) -> Option<usize> {
    let end =
        run(text, start, |byte| byte.is_ascii_alphanumeric() || b"-_+=.@#%^!*".contains(&byte));
    let is_markup = is_blank(before(text, start - 1)) && byte(text, end) == b'`';
    (is_markup && values::is_unwordly(&text[start..end])).then(|| {
        found.push((start..end).into());
        end
    })
}

/// The quote of `password: str = "…"`, whose type is at `start`.
fn after_type(text: &[u8], start: usize) -> Option<usize> {
    let near = values::glance(text, start);
    let sign = run(near, start, |byte| byte.is_ascii_alphabetic() || b" &'[]<>|".contains(&byte));
    let value = run(text, sign + 1, is_blank);
    let is_typed = is_blank(before(text, sign))
        && byte(text, sign) == b'='
        && Quote::at(text, start).is_none();
    (is_typed && Quote::at(text, value).is_some()).then_some(value)
}

/// Whether `user:password` starts here: after `-u`, `-su` or `--user`, or joined to `-u`.
fn follows_login_flag(text: &[u8], at: usize) -> bool {
    let end = at.saturating_sub(1);
    let flag = &text[run_back(text, end, is_name_byte)..end];
    let is_short =
        matches!(flag, [b'-', b'a'..=b'z' | b'A'..=b'Z', .., b'u'] | b"-u") && flag.len() <= 6;
    let is_long = LOGIN_FLAGS.iter().any(|it| it.as_bytes() == flag);
    matches!(before(text, at), b' ' | b'=')
        && (is_short || is_long || rest(text, at).starts_with(b"-u"))
}
