//! Two ways to fold Unicode: a careful one for what may authorise, an eager one for what refuses.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Reverses what a person sees, so that `#24` shows as `#42`.
const RIGHT_TO_LEFT_OVERRIDE: char = '\u{202E}';

/// Cyrillic and Greek letters, and the Latin ones that they pass for.
const LOOK_ALIKES: (&str, &str) = (
    "асԁеһіјӏморԛѕтԝхуАВСЕНІЈКМОРЅТХУαεικνορτυΑΒΕΗΙΚΜΝΟΡΤΥΧΖıɡ",
    "acdehijlmopqstwxyabcehijkmopstxyaeikvoptuabehikmnoptyxzig",
);

/// The text as a person sees it: NFKC, plain punctuation, nothing invisible. Case is kept.
pub(crate) fn normalise(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    text.chars()
        .filter(|&c| c == RIGHT_TO_LEFT_OVERRIDE || !is_invisible(c))
        .map(|c| if is_false_digit(c) { char::REPLACEMENT_CHARACTER } else { plain(c) })
        .nfkc()
        .collect()
}

/// All that the text could pass for: also without accents, look-alike letters or case.
pub(crate) fn skeleton(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars()
        .filter(|&c| !is_invisible(c))
        .map(plain)
        .nfkd()
        .filter(|&c| !is_combining_mark(c))
        .map(|c| latin(c).to_ascii_lowercase())
        .collect()
}

/// The ASCII that the text spells in tag characters, which models read and people cannot see.
pub(crate) fn hidden_text(text: &str) -> impl Iterator<Item = char> {
    text.chars()
        .filter_map(|c| u8::try_from(u32::from(c).checked_sub(0xE0000)?).ok())
        .map(char::from)
}

/// Unicode's default-ignorable characters, the blank Braille cell and emoji skin tones.
pub(crate) fn is_invisible(c: char) -> bool {
    matches!(
        u32::from(c),
        0xAD | 0x34F
            | 0x61C
            | 0x115F..=0x1160
            | 0x17B4..=0x17B5
            | 0x180B..=0x180F
            | 0x200B..=0x200F
            | 0x202A..=0x202E
            | 0x2060..=0x206F
            | 0x2800
            | 0x3164
            | 0xFE00..=0xFE0F
            | 0xFEFF
            | 0xFFA0
            | 0xFFF0..=0xFFFB
            | 0x1BCA0..=0x1BCA3
            | 0x1D173..=0x1D17A
            | 0x1F3FB..=0x1F3FF
            | 0xE0000..=0xE0FFF
    )
}

/// NFKC would make `#4²` into `#42`.
fn is_false_digit(c: char) -> bool {
    !c.is_ascii() && c.is_numeric() && !('０'..='９').contains(&c)
}

fn plain(c: char) -> char {
    match c {
        '‘' | '’' | '‛' | 'ʼ' | '′' | '´' => '\'',
        '“' | '”' | '„' | '«' | '»' => '"',
        '‐' | '‑' | '−' => '-',
        '。' => '.',
        '؟' => '?',
        _ => c,
    }
}

fn latin(c: char) -> char {
    if c.is_ascii() {
        return c;
    }
    let (foreign, latin) = LOOK_ALIKES;
    foreign.chars().zip(latin.chars()).find(|pair| pair.0 == c).map_or(c, |pair| pair.1)
}
