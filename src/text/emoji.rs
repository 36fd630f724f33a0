//! The codes that chats write for the emoji which mean stop.

use std::borrow::Cow;

const CODES: [(&str, &str); 21] = [
    (":stop_sign:", "🛑"),
    (":octagonal_sign:", "🛑"),
    (":stop:", "🛑"),
    (":no_entry:", "⛔"),
    (":no_entry_sign:", "🚫"),
    (":prohibited:", "🚫"),
    (":raised_hand:", "✋"),
    (":hand:", "✋"),
    (":no_good:", "🙅"),
    (":person_gesturing_no:", "🙅"),
    (":man-gesturing-no:", "🙅"),
    (":woman-gesturing-no:", "🙅"),
    (":stop_button:", "⏹"),
    (":black_square_for_stop:", "⏹"),
    (":pause_button:", "⏸"),
    (":double_vertical_bar:", "⏸"),
    (":thumbsdown:", "👎"),
    (":-1:", "👎"),
    (":x:", "❌"),
    (":heavy_multiplication_x:", "❌"),
    (":negative_squared_cross_mark:", "❎"),
];
const SKIN_TONE: &str = ":skin-tone-";

/// The text with each of those codes as its emoji.
pub(crate) fn decoded(text: &str) -> Cow<'_, str> {
    let (mut out, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(':') {
        let Some(rest) = text.get(at..).filter(|_| at >= copied) else { continue };
        let opens_with =
            |code: &str| rest.get(..code.len()).is_some_and(|it| it.eq_ignore_ascii_case(code));
        let found = match CODES.iter().find(|(code, _)| opens_with(code)) {
            Some((code, emoji)) => Some((code.len(), *emoji)),
            None => {
                (at == copied && opens_with(SKIN_TONE)).then(|| (SKIN_TONE.len() + "2:".len(), ""))
            }
        };
        if let Some((length, emoji)) = found.filter(|(length, _)| rest.is_char_boundary(*length)) {
            out.extend([&text[copied..at], " ", emoji, " "]);
            copied = at + length;
        }
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(out + &text[copied..]) }
}
