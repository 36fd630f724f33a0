//! Secrets in addresses: logins in URLs and DSNs, and the paths of webhooks.

use std::ops::Range;

use super::{before, byte, rest, run, run_back, values};

/// What Oracle's `user/password@host` follows.
const ORACLE_OPENINGS: &[&str] = &[":thin:", ":oci:", "sqlplus "];

fn authority_start(text: &[u8], colon: usize) -> Option<usize> {
    let slash = |at| {
        let slash = run(text, at, |byte| byte == b'\\');
        (byte(text, slash) == b'/').then_some(slash + 1)
    };
    slash(slash(colon + 1)?)
}

pub(super) fn is_url(text: &[u8], colon: usize) -> bool {
    authority_start(text, colon).is_some()
}

/// The secret of `scheme://user:password@host`, whose first colon is at `colon`. A token can stand
/// in the user's place.
pub(super) fn login(text: &[u8], colon: usize) -> Option<Range<usize>> {
    let start = authority_start(text, colon)?;
    let authority = &text[start..run(text, start, |byte| byte > b' ' && !b"/\"\\".contains(&byte))];
    let login = &authority[..authority.iter().rposition(|&byte| byte == b'@')?];
    let user = &login[..run(login, 0, |byte| byte != b':')];
    if values::looks_random(user)
        && user.iter().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(it))
    {
        return Some(start..start + login.len());
    }
    let password = login.get(user.len() + 1..)?;
    let digits = run(password, 0, |byte| byte.is_ascii_digit());
    let is_port = digits > 0 && byte(password, digits) == b'?' && password.contains(&b'=');
    (!is_port && !values::is_placeholder(password))
        .then(|| start + user.len() + 1..start + login.len())
}

/// The password before the `@` of Go's `user:password@tcp(host)`, or of Oracle's DSN.
pub(super) fn dsn_password(text: &[u8], at: usize) -> Option<Range<usize>> {
    let floor = at.saturating_sub(values::GLANCE_BYTES);
    let is_go = ["@tcp(", "@unix("].iter().any(|it| text[at..].starts_with(it.as_bytes()));
    let sign = if is_go { b':' } else { b'/' };
    let is_part = |byte: u8| byte > b' ' && byte != sign && !b"\"'\\".contains(&byte);
    let start = floor + run_back(&text[floor..], at - floor, is_part);
    if start == floor || before(text, start) != sign || values::is_placeholder(&text[start..at]) {
        return None;
    }
    let user = run_back(text, start - 1, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_oracle = ORACLE_OPENINGS.iter().any(|it| text[..user].ends_with(it.as_bytes()));
    (is_go || is_oracle).then_some(start..at)
}

/// A Telegram bot's token after its number, whose colon is at `colon`.
pub(super) fn bot_token(text: &[u8], colon: usize) -> Option<Range<usize>> {
    if !rest(text, colon).starts_with(b":AA") {
        return None;
    }
    let digits = colon - run_back(text, colon, |byte| byte.is_ascii_digit());
    let end = run(text, colon + 1, |byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    (digits >= 8 && end - colon > 30).then_some(colon + 1..end)
}

/// The path after a host or a folder that is named for hooks, if part of it is random. `at` is just
/// after the word `hook`.
pub(super) fn webhook_path(text: &[u8], at: usize) -> Option<Range<usize>> {
    let is_path = |byte: u8| byte.is_ascii_alphanumeric() || b"/\\-_@".contains(&byte);
    let near = &text[..text.len().min(at + 2 * values::GLANCE_BYTES)];
    let slash = run(near, at, |byte| byte.is_ascii_alphanumeric() || byte == b'.');
    let start = run(near, slash, |byte| matches!(byte, b'/' | b'\\'));
    let path_end = |text: &[u8]| {
        let mut end = start;
        // JSON may spell a slash `\/`. Any other escape ends the path.
        while is_path(byte(text, end)) {
            let next = run(text, end, |byte| byte == b'\\');
            if next > end && byte(text, next) != b'/' {
                break;
            }
            end = next + 1;
        }
        end
    };
    // A commit's hash is random too, and no secret.
    let is_commit = |part: &[u8]| part.len() == 40 && part.iter().all(u8::is_ascii_hexdigit);
    let is_secret = |part: &[u8]| values::looks_random(part) && !is_commit(part);
    let is_path = before(near, start) == b'/';
    (is_path && near[start..path_end(near)].split(|byte| b"/\\".contains(byte)).any(is_secret))
        .then(|| start..path_end(text))
}
