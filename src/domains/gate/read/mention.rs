//! Who a text opens by addressing.

use super::Vocabulary;
use crate::{
    domains::gate::events::Persona,
    engine::NAME_BYTES_MAX,
    text::{
        normalise::{is_invisible, skeleton},
        token::Token,
    },
};

/// The default addressee: a persona's own name, or anyone else's `@name`.
pub(crate) fn leading_mention(text: &str, vocabulary: &Vocabulary) -> Option<String> {
    match split_persona(text, vocabulary).0 {
        Some(Persona::Concierge) => Some(vocabulary.concierge.clone()),
        Some(Persona::Daemon) => Some(vocabulary.daemon.clone()),
        Some(Persona::Requests) => vocabulary.requests.clone(),
        None => {
            let word =
                text.trim_start_matches(is_blank).split(|c| is_blank(c) || c == ',').next()?;
            let name = word.trim_end_matches([':', ';', '.', '!', '?']).to_lowercase();
            let is_name =
                name.strip_prefix('@')?.starts_with(|c: char| c.is_alphanumeric() || c == '_');
            (is_name && name.len() <= NAME_BYTES_MAX).then_some(name)
        }
    }
}

/// The text after any mention of a persona that it opens with.
pub(crate) fn after_persona<'a>(text: &'a str, vocabulary: &Vocabulary) -> &'a str {
    split_persona(text, vocabulary).1
}

/// The persona that the text opens by addressing, and the text after that mention.
pub(crate) fn split_persona<'a>(
    text: &'a str,
    vocabulary: &Vocabulary,
) -> (Option<Persona>, &'a str) {
    [(Persona::Daemon, &vocabulary.daemon), (Persona::Concierge, &vocabulary.concierge)]
        .into_iter()
        .chain(vocabulary.requests.iter().map(|name| (Persona::Requests, name)))
        .find_map(|(persona, name)| Some((Some(persona), after_mention(text, name)?)))
        .unwrap_or((None, text))
}

/// Whether a token is the `@name` of a persona, which may stand anywhere in a message.
pub(super) fn is_persona(token: &Token, vocabulary: &Vocabulary) -> bool {
    token.is_mention() && matches!(split_persona(token.text, vocabulary), (Some(_), ""))
}

/// Whether some daemon, more lenient than ours, might take the text as addressed to `name`.
pub(super) fn could_address(text: &str, name: &str) -> bool {
    let opens_with = |line: &str, name: &str| after_name(line, name).is_some_and(ends_name);
    let addresses = |text: &str, name: &str| {
        // Bridges post a message line by line, and strip the markup from its start.
        opens_with(text.trim_start_matches(|c: char| !c.is_alphanumeric()), name)
            || text.split(is_line_break).any(|line| opens_with(line, name))
    };
    after_mention(text, name).is_some()
        || addresses(text, name)
        || addresses(&skeleton(text), &skeleton(name))
}

fn after_mention<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let rest = after_server(after_name(text, name)?).trim_start_matches(is_invisible);
    let rest = match rest.strip_prefix([':', ',']) {
        Some(rest) => rest,
        None if rest.is_empty() || rest.starts_with(char::is_whitespace) => rest,
        None => return None,
    };
    Some(rest.trim_start())
}

/// Skips an optional `@` and the name, in any case and with hyphens for underscores.
fn after_name<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let fold = |c: char| if c == '-' { '_' } else { c.to_ascii_lowercase() };
    let text = text.trim_start_matches(is_blank);
    let name = Some(name.strip_prefix('@').unwrap_or(name)).filter(|name| !name.is_empty())?;
    name.chars().try_fold(text.strip_prefix('@').unwrap_or(text), |rest, wanted| {
        rest.trim_start_matches(is_invisible).strip_prefix(|c| fold(c) == fold(wanted))
    })
}

/// Skips the `:example.org` or `:localhost:8448` of a Matrix id.
fn after_server(text: &str) -> &str {
    let Some(server) = text.strip_prefix(':') else { return text };
    let rest = server.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || ".-".contains(c));
    let host = &server[..server.len() - rest.len()];
    if !host.trim_matches('.').contains('.') && !host.eq_ignore_ascii_case("localhost") {
        return text;
    }
    match rest.strip_prefix(':') {
        Some(port) if port.starts_with(|c: char| c.is_ascii_digit()) => {
            port.trim_start_matches(|c: char| c.is_ascii_digit())
        }
        _ => rest,
    }
}

fn ends_name(rest: &str) -> bool {
    !rest.strip_prefix(['_', '-']).unwrap_or(rest).starts_with(|c: char| c.is_ascii_alphanumeric())
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || c.is_control() || is_invisible(c)
}

fn is_line_break(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}
