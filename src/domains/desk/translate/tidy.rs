//! Removes what carries no meaning: terminal codes, frames, debug lines, filler and paths.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

use super::{pattern, trace, verdict};
use crate::text::secrets;

pub(super) const LABEL_CHARS_MAX: usize = 160;

/// Filler only where it opens a sentence, and with the punctuation that sets it apart.
#[rustfmt::skip]
const FILLERS: &[&str] = &[
    "I(?: have|['’]ve) (?:successfully|just|now) ", "I successfully ", "As (?:you )?requested,? ",
    "(?:Certainly|Of course|Sure|Sure thing|Absolutely)[,.!] ",
    "Here(?: is|['’]s| are) (?:the|your) (?:results?|output|answer)[:.] ", "Great (?:question|idea|suggestion)[,.!] ",
    "I(?:['’]d| would) be happy to help(?: with that)?[.!] ", "Please note that ",
    "It(?:['’]s| is) important to note that ",
    "Thank you for (?:your )?(?:patience|question|feedback)[.!] ",
];

static FILLER: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("(^|[.!?] )(?:{})+([^ ]+)", FILLERS.join("|"))));
/// A whole line that only announces what follows, or tells who was asked.
static PREAMBLE: LazyLock<Regex> = LazyLock::new(|| {
    let routing = r"(?:I(?:['’]m| am) )?(?:[Dd]elegating|[Rr]outing|[Hh]anding (?:off|over)) (?:this |it )?to [^.:!?]{1,60} (?:sub)?agent(?:\.{1,3}|…|:|$)";
    pattern(&format!("^(?:{routing} ?|(?:{})+$)", FILLERS.join("|")))
});
static ANY_PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(^|[\s'"`(\[=]|file://)((?:~|\$HOME|/[\w.-]+)/|[A-Z]:\\)([^\s'"`()\[\],;:]*)"#)
});
static TERMINAL_CODE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B])?")
});
static DEBUG_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:[0-9][0-9:.,TZ+ -]+ |\[[^\]]*\] ?)?(?:(?:DEBUG|TRACE|VERBOSE)[ :]|(?:debug|trace):|\[(?i:debug|trace|verbose)\])",
    )
});
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(^|[\s'"`(\[=]|file://)((?:~|/(?:home|Users|root|tmp|var|opt|mnt|srv|etc|usr|private|rustc|run|app|work|workspace|data|build|nix))/|[A-Z]:\\)([^\s'"`()\[\],;:]*)"#,
    )
});

/// Without terminal codes, and with `\n` for every line ending.
pub(super) fn plain(text: &str) -> String {
    let text =
        if text.contains('\x1b') { TERMINAL_CODE.replace_all(text, "") } else { text.into() };
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Without frames, debug lines and runs of blank lines; and whether any words went with them.
pub(super) fn without_noise(text: &str) -> (String, bool) {
    let (mut kept, mut had_noise) = (Vec::new(), false);
    let mut in_python_frame = false;
    for (line, is_code) in lines(text) {
        let is_source = in_python_frame && line.starts_with("    ");
        let is_noise = !is_code
            && (is_source
                || trace::is_frame(line)
                || DEBUG_LINE.is_match(line) && verdict::doubt(line).is_none());
        in_python_frame = is_source || is_noise && line.starts_with("  File ");
        had_noise |= is_noise;
        let is_spare =
            !is_code && line.is_empty() && kept.last().is_none_or(|last: &&str| last.is_empty());
        if !is_noise && !is_spare {
            kept.push(line);
        }
    }
    (kept.join("\n").trim_end().into(), had_noise)
}

pub(super) fn without_filler(text: &str) -> String {
    let reopen = |found: &Captures| {
        let word = &found[2];
        // `main.rs` or `iOS` would be another name with a capital.
        let is_plain = word
            .trim_end_matches(['.', ',', '!', ':'])
            .bytes()
            .all(|byte| byte.is_ascii_lowercase());
        match word.split_at_checked(1).filter(|_| is_plain) {
            Some((first, rest)) => format!("{}{}{rest}", &found[1], first.to_ascii_uppercase()),
            None => format!("{}{word}", &found[1]),
        }
    };
    let tidied = lines(text).filter_map(|(line, is_code)| {
        let is_quoted = is_code || line.starts_with(['>', ' ', '\t']);
        if is_quoted || line.is_empty() {
            return Some(line.to_owned());
        }
        // Each filler ends in a space.
        let line = format!("{line} ");
        let rest = PREAMBLE.replace(&line, "");
        Some(FILLER.replace_all(rest.trim_end(), reopen).into_owned()).filter(|it| !it.is_empty())
    });
    tidied.collect::<Vec<_>>().join("\n").trim_start_matches('\n').into()
}

/// Each line, and whether it is in a Markdown code fence.
fn lines(text: &str) -> impl Iterator<Item = (&str, bool)> {
    text.lines().scan(false, |is_code, line| {
        *is_code ^= line.trim_start().starts_with("```");
        Some((line.trim_end(), *is_code))
    })
}

/// An absolute path becomes its file name, which is the part that a reader can act on.
fn without_paths(text: &str) -> Cow<'_, str> {
    replace_paths(&PATH, text)
}

/// The same for a path under any root, though that may be a URL's.
pub(super) fn without_any_paths(text: &str) -> Cow<'_, str> {
    replace_paths(&ANY_PATH, text)
}

fn replace_paths<'a>(path: &Regex, text: &'a str) -> Cow<'a, str> {
    if !text.contains(['/', '\\']) {
        return text.into();
    }
    path.replace_all(text, |found: &Captures| {
        let path = found[3].trim_end_matches('.');
        let name = path.rsplit(['/', '\\']).next().filter(|name| name.contains('.'));
        let lead = found[1].trim_start_matches("file://");
        format!("{lead}{}{}", name.unwrap_or("[path]"), &found[3][path.len()..])
    })
}

/// A message, made fit to stand inside a sentence.
pub(super) fn label(message: &str) -> String {
    let message = secrets::mask(message).split_whitespace().collect::<Vec<_>>().join(" ");
    let bare = ["Error: ", "error: ", "ERROR: ", "fatal: "]
        .iter()
        .find_map(|level| message.strip_prefix(level));
    let message = without_paths(bare.unwrap_or(&message));
    let message = message.trim_end_matches(['.', ':']);
    match message.char_indices().nth(LABEL_CHARS_MAX) {
        Some((end, _)) => format!("{}…", &message[..end]),
        None => message.into(),
    }
}

/// All of a short text; otherwise as many whole paragraphs, lines, sentences or words as fit.
pub(super) fn opening(text: &str, chars_max: usize) -> &str {
    let Some((limit, _)) = text.char_indices().nth(chars_max) else { return text };
    let head = &text[..limit];
    let end = [("\n\n", 0), ("\n", 0), (". ", 1), (" ", 0)]
        .iter()
        .find_map(|(gap, kept)| head.rfind(gap).map(|at| at + kept));
    head[..end.unwrap_or(limit)].trim_end()
}
