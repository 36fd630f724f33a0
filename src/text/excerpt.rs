//! Users' text within an error message.

/// A file's own text, made short and free of control characters for an error message.
pub(crate) fn excerpt(text: &str, chars_max: usize) -> String {
    let mut shown: String =
        text.chars().take(chars_max).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    if text.chars().nth(chars_max).is_some() {
        shown.push('…');
    }
    shown
}

pub(crate) fn quoted(value: &str) -> String {
    format!("`{}`", excerpt(value, 60))
}

/// A list in words, or "none" for an empty one.
pub(crate) fn or_none(list: String) -> String {
    if list.is_empty() { "none".into() } else { list }
}
