//! Untrusted text, made inert for each medium. Nothing else in the crate escapes text.

use std::{borrow::Cow, fmt::Write};

use serde::Serialize;

/// Characters that move a cursor, start an escape sequence, reorder text or hide in it.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}' | '\u{200e}' | '\u{200f}'
            | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}'
            | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

fn replace_unsafe(
    text: &str,
    keep: impl Fn(char) -> bool,
    spell: impl Fn(&mut String, char),
) -> Cow<'_, str> {
    let needs_spelling = |c: char| is_unsafe(c) && !keep(c);
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.contains(needs_spelling) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if needs_spelling(c) { spell(&mut safe, c) } else { safe.push(c) }
    }
    safe.into()
}

fn visibly(out: &mut String, c: char) {
    out.extend(c.escape_default());
}

/// For one line of a terminal. A line break is spelt out, so that text cannot forge another row.
pub(crate) fn line(text: &str) -> Cow<'_, str> {
    replace_unsafe(text, |_| false, visibly)
}

/// Whether a person could overlook it, or take it for a plain space.
pub(crate) fn is_hidden(c: char) -> bool {
    is_unsafe(c) || super::normalise::is_invisible(c) || c.is_whitespace() && c != ' '
}

/// For what someone approves by reading it: one line, in which every character shows.
pub(crate) fn spelt_out(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if is_hidden(c) { visibly(&mut shown, c) } else { shown.push(c) });
    shown
}

/// For a terminal, where line breaks are wanted.
pub(crate) fn lines(text: &str) -> Cow<'_, str> {
    replace_unsafe(text, |c| matches!(c, '\n' | '\t'), visibly)
}

/// For a CSV cell: a leading apostrophe keeps a spreadsheet from running it as a formula.
pub(crate) fn cell(text: &str) -> Cow<'_, str> {
    let safe = lines(text);
    let starts_formula =
        safe.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if starts_formula || safe.starts_with(['\t', '\n']) { format!("'{safe}").into() } else { safe }
}

/// XML cannot hold these at all, not even as references.
fn is_illegal_in_xml(c: char) -> bool {
    (c < ' ' && !matches!(c, '\t' | '\n' | '\r')) || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// For the text of an XML element or attribute.
pub(crate) fn xml(text: &str) -> String {
    let spell = |c: char| match c {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '"' | '\'' => format!("&#{};", u32::from(c)),
        _ if is_illegal_in_xml(c) => char::REPLACEMENT_CHARACTER.into(),
        _ if is_unsafe(c) => format!("&#x{:X};", u32::from(c)),
        _ => String::from(c),
    };
    text.chars().map(spell).collect()
}

/// As CDATA, which is left for a reference wherever a parser or a terminal would alter the text.
pub(crate) fn cdata(text: &str) -> String {
    let mut inner = String::with_capacity(text.len());
    for c in text.replace("]]>", "]]]]><![CDATA[>").chars() {
        match c {
            _ if is_illegal_in_xml(c) => inner.push(char::REPLACEMENT_CHARACTER),
            _ if is_unsafe(c) && !matches!(c, '\t' | '\n') => {
                inner += &format!("]]>&#x{:X};<![CDATA[", u32::from(c))
            }
            _ => inner.push(c),
        }
    }
    format!("<![CDATA[{inner}]]>")
}

/// A browser draws these as nothing, or as a blank. Joiners and emoji selectors are ordinary
/// spelling in the scripts that use them, so those hide only after ASCII or after each other.
fn hides_in_a_page(previous: char, c: char) -> bool {
    let is_joiner = |c| matches!(c, '\u{200c}' | '\u{200d}' | '\u{fe0e}' | '\u{fe0f}');
    if is_joiner(c) {
        return previous.is_ascii()
            || (is_joiner(previous) && (previous, c) != ('\u{fe0f}', '\u{200d}'));
    }
    matches!(c,
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
        | '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0d}' | '\u{ffa0}'
        | '\u{1d173}'..='\u{1d17a}' | '\u{e0100}'..='\u{e01ef}')
}

/// For the text of an HTML element. What cannot be seen is named, and the whole is isolated, so
/// that right-to-left letters cannot reorder what stands beside it.
pub(crate) fn html(text: &str) -> maud::Markup {
    let (mut runs, mut start, mut previous) = (Vec::new(), 0, ' ');
    for (at, c) in text.char_indices() {
        if (is_unsafe(c) && !matches!(c, '\n' | '\t')) || hides_in_a_page(previous, c) {
            runs.push((&text[start..at], u32::from(c)));
            start = at + c.len_utf8();
        }
        previous = c;
    }
    maud::html! {
        bdi {
            @for (run, unseen) in runs { (run) span.unseen { (format!("U+{unseen:04X}")) } }
            (text[start..])
        }
    }
}

/// Compact JSON that is safe on a terminal too. It parses to the same value.
pub(crate) fn json(value: &impl Serialize) -> String {
    let text = serde_json::to_string(value).expect("weftlog's values have string keys");
    let as_utf16 = |out: &mut String, c: char| {
        for unit in c.encode_utf16(&mut [0; 2]) {
            let _ = write!(out, "\\u{unit:04x}");
        }
    };
    match replace_unsafe(&text, |_| false, as_utf16) {
        Cow::Owned(safe) => safe,
        Cow::Borrowed(_) => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\u{1b}[2J\u{9b}1A\r\n\u{7f}\u{202e}\u{e0041}é";

    #[test]
    fn a_line_spells_out_whatever_could_move_or_hide() {
        assert_eq!(line(HOSTILE), r"a\u{1b}[2J\u{9b}1A\r\n\u{7f}\u{202e}\u{e0041}é");
        assert_eq!(lines("a\r\n\tb"), "a\\r\n\tb");
    }

    #[test]
    fn a_page_shows_markup_as_text_and_names_what_hides() {
        let named =
            |text| html(text).0.replace("<span class=\"unseen\">", "[").replace("</span>", "]");
        assert_eq!(named("<b>&\"\u{202e}\n"), "<bdi>&lt;b&gt;&amp;&quot;[U+202E]\n</bdi>");
        assert_eq!(named("y\u{200d}es\u{3164}\0"), "<bdi>y[U+200D]es[U+3164][U+0000]</bdi>");
        for spelling in ["❤\u{fe0f}\u{200d}🔥", "می\u{200c}خواهم"] {
            assert_eq!(named(spelling), format!("<bdi>{spelling}</bdi>"));
        }
    }

    #[test]
    fn json_keeps_its_value() {
        let text = json(&HOSTILE);
        assert!(!text.contains(is_unsafe), "{text}");
        assert_eq!(serde_json::from_str::<String>(&text).unwrap(), HOSTILE);
    }

    #[test]
    fn no_cell_is_a_formula() {
        for formula in ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\t=1"] {
            assert_eq!(cell(formula), format!("'{formula}"));
        }
        assert_eq!(cell("1+1=2"), "1+1=2");
    }
}
