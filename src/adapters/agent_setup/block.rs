//! The marked block of a Markdown file. Nothing outside it is touched.

use std::ops::Range;

use super::line_ending;
use crate::{Error, Result};

pub(super) const BEGIN: &str = "<!-- weftlog:begin -->";
pub(super) const END: &str = "<!-- weftlog:end -->";

/// Makes `body` the block of `text`. `preamble` goes first if `text` is empty.
pub(super) fn set(text: &str, preamble: &str, body: &str) -> Result<String> {
    let eol = line_ending(text);
    // By line, because a checkout may have given `body` either ending.
    let body: String = body.lines().flat_map(|line| [line, eol]).collect();
    if let Some(inside) = find(text)? {
        return Ok([&text[..inside.start], &body, &text[inside.end..]].concat());
    }
    let gap = match text.strip_suffix('\n') {
        None if text.is_empty() => preamble.to_owned(),
        None => eol.repeat(2),
        Some(rest) if rest.ends_with(eol) || rest.ends_with("\n\r") => String::new(),
        Some(_) => eol.to_owned(),
    };
    Ok([text, &gap, BEGIN, eol, &body, END, eol].concat())
}

/// Moves the block to the top if it ends past `limit`, where its reader would not get to it.
pub(super) fn keep_within(text: String, limit: usize) -> Result<String> {
    let Some(inside) = find(&text)?.filter(|inside| inside.end > limit) else { return Ok(text) };
    let start = text[..inside.start - 1].rfind('\n').map_or(0, |at| at + 1);
    let end = text[inside.end..].find('\n').map_or(text.len(), |at| inside.end + at + 1);
    let eol = line_ending(&text);
    Ok([text[start..end].trim_end(), eol, eol, &text[..start], &text[end..]].concat())
}

/// The bytes between the markers. A marker counts only on a line of its own.
fn find(text: &str) -> Result<Option<Range<usize>>> {
    let broken =
        |number: usize, fault: &str| Error::invalid(fault).within(format!("line {number}"));
    let (mut open, mut inside, mut offset) = (None, None, 0);
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        match (line.trim(), open) {
            (BEGIN, None) if inside.is_none() => open = Some((number, offset + line.len())),
            (BEGIN, _) => return Err(broken(number, &format!("a second {BEGIN}"))),
            (END, Some((_, start))) => (open, inside) = (None, Some(start..offset)),
            (END, None) => return Err(broken(number, &format!("{END} has no {BEGIN}"))),
            _ => {}
        }
        offset += line.len();
    }
    match open {
        Some((number, _)) => Err(broken(number, &format!("{BEGIN} has no {END}"))),
        None => Ok(inside),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(text: &str) -> String {
        text.replace('[', BEGIN).replace(']', END)
    }

    #[test]
    fn the_text_around_the_block_is_kept() {
        for (before, after) in [
            ("", "top\n\n[\nnew\n]\n"),
            ("é", "é\n\n[\nnew\n]\n"),
            ("a\n", "a\n\n[\nnew\n]\n"),
            ("a\n\n", "a\n\n[\nnew\n]\n"),
            ("a\r\nb", "a\r\nb\r\n\r\n[\r\nnew\r\n]\r\n"),
            ("a\r", "a\r\r\n\r\n[\r\nnew\r\n]\r\n"),
            ("a\r\n\r\n", "a\r\n\r\n[\r\nnew\r\n]\r\n"),
            ("a\n[\nold\nold\n]\nz", "a\n[\nnew\n]\nz"),
            ("[ \r\n]", "[ \r\nnew\r\n]"),
            ("See `[`.\n", "See `[`.\n\n[\nnew\n]\n"),
        ] {
            let after = marked(after);
            assert_eq!(set(&marked(before), "top\n\n", "new\n").unwrap(), after);
            assert_eq!(set(&after, "top\n\n", "new\r\n").unwrap(), after);
        }
    }

    #[test]
    fn broken_markers_are_named_by_line() {
        for (text, message) in [
            ("a\n[\nb\n", "line 2: [ has no ]"),
            ("]\n[\n", "line 1: ] has no ["),
            ("[\n[\n]\n", "line 2: a second ["),
            ("[\n]\n[\n]\n", "line 3: a second ["),
            ("[\n]\n]", "line 3: ] has no ["),
        ] {
            assert_eq!(set(&marked(text), "", "new").unwrap_err().to_string(), marked(message));
        }
    }
}
