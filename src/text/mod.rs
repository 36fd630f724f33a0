//! Pure functions over text: tokens, phrases, masking and escaping.

pub(crate) mod emoji;
pub(crate) mod escape;
pub(crate) mod excerpt;
pub(crate) mod grep;
pub(crate) mod json;
pub(crate) mod normalise;
pub(crate) mod phrases;
pub(crate) mod secrets;
pub(crate) mod shell;
pub(crate) mod token;
pub(crate) mod wildcard;
pub(crate) mod words;

/// Such as `1 event` or `2 events`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
