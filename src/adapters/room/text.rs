//! What Matrix clients and Loom put around a person's words.

use std::{ops::Range, sync::LazyLock};

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;

static MARKDOWN_LINK: LazyLock<Regex> =
    LazyLock::new(|| link(r"\[(?<label>(?:\\.|[^\]\\\n])*)\]\(", r"[^)\s]*\)"));
static HTML_LINK: LazyLock<Regex> =
    LazyLock::new(|| link(r#"<a [^>]*href=["']"#, r"[^>]*>(?<label>[^<]+)</a>"));

fn link(before: &str, after: &str) -> Regex {
    let pattern = format!(r#"{before}https://matrix\.to/#/(?<user>[^?"')\s]+){after}"#);
    Regex::new(&pattern).expect("the pattern is valid")
}

/// Where the first link to a user stands, and its label.
fn find_link<'a>(pattern: &Regex, text: &'a str, user: &str) -> Option<(Range<usize>, &'a str)> {
    let mut links = pattern.captures_iter(text);
    let link = links.find(|link| percent_decode_str(&link["user"]).eq(user.bytes()))?;
    Some((link.get(0)?.range(), link.name("label")?.as_str()))
}

/// The words of a reply, without the `> <@user>` quotation that older clients put before them.
pub(super) fn without_reply_fallback(body: &str) -> &str {
    if !body.starts_with("> <@") && !body.starts_with("> * <@") {
        return body;
    }
    let quoted = body.split_inclusive('\n').take_while(|line| line.starts_with('>'));
    body[quoted.map(str::len).sum()..].trim_start()
}

/// The text after the mention of a user that it opens with: a link, the id, or a name and a colon.
pub(super) fn after_mention<'a>(body: &'a str, user: &str) -> Option<&'a str> {
    let body = body.trim_start();
    if let Some((link, _)) = find_link(&MARKDOWN_LINK, body, user).filter(|it| it.0.start == 0) {
        return Some(body[link.end..].trim_start_matches(is_separator));
    }
    let at_name = user.split(':').next()?;
    let (word, rest) = body.split_once(char::is_whitespace)?;
    let bare = word.trim_end_matches([':', ',']);
    let is_label = bare != word && at_name.strip_prefix('@') == Some(bare);
    (is_label || bare == user || bare == at_name).then(|| rest.trim_start())
}

/// What a message's HTML shows for a user, which is also how its plain text names them.
pub(super) fn mention_label(html: &str, user: &str) -> Option<String> {
    Some(unescaped(find_link(&HTML_LINK, without_html_fallback(html), user)?.1))
}

/// The text with a user's id for the display name that it opens with, if that has several words
/// and nothing after it. The readers could not tell "Alice Smith stop" from a sentence.
pub(super) fn with_opening_id(body: &str, html: &str) -> Option<String> {
    let link = HTML_LINK.captures(without_html_fallback(html))?;
    let (user, label) = (percent_decode_str(&link["user"]).decode_utf8().ok()?, &link["label"]);
    let rest = body.strip_prefix(&unescaped(label))?;
    let is_unclear = label.contains(' ') && rest.starts_with(char::is_whitespace);
    (user.starts_with('@') && is_unclear).then(|| format!("{user}{rest}"))
}

fn without_html_fallback(html: &str) -> &str {
    html.rsplit_once("</mx-reply>").map_or(html, |(_, own)| own)
}

fn unescaped(html: &str) -> String {
    const ENTITIES: [(&str, &str); 6] = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#39;", "'"),
        ("&#x27;", "'"),
        ("&amp;", "&"),
    ];
    ENTITIES.iter().fold(html.into(), |text, (entity, plain)| text.replace(entity, plain))
}

/// The text without one mention of a user, wherever it stands: a link, the id, or else `name`.
pub(super) fn without_mention(body: &str, user: &str, name: Option<&str>) -> Option<String> {
    let link = find_link(&MARKDOWN_LINK, body, user).map(|(link, _)| link);
    let mention = link.or_else(|| find_name(body, user)).or_else(|| find_name(body, name?))?;
    let before = body[..mention.start].trim_end_matches('@').trim_end_matches(is_separator);
    let after = body[mention.end..].trim_start_matches(is_separator);
    Some(format!("{before} {after}").trim().into())
}

/// Where a name first stands as whole words.
fn find_name(body: &str, name: &str) -> Option<Range<usize>> {
    let is_in_word = |c: char| c.is_alphanumeric() || "_-#/".contains(c);
    let mut places = body.match_indices(name).map(|(start, _)| start..start + name.len());
    places.find(|place| {
        let after = &body[place.end..];
        !place.is_empty()
            && !body[..place.start].ends_with(is_in_word)
            && !after.strip_prefix(['.', ':']).unwrap_or(after).starts_with(is_in_word)
    })
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || c == ':' || c == ','
}

/// Loom posts one for each sweep every 30 s.
pub(super) fn is_heartbeat(body: &str) -> bool {
    serde_json::from_str::<Value>(body).is_ok_and(|json| json.get("loom_claim").is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOT: &str = "@gate:example.org";

    #[test]
    fn only_a_whole_mention_of_this_user_is_taken_out() {
        for (body, left) in [
            ("yes #42, Gate Bot", Some("yes #42")),
            ("@Gate Bot: no", Some("no")),
            ("no [a\\]b](https://matrix.to/#/%40gate%3Aexample.org?via=x) #4", Some("no #4")),
            ("yes @gate:example.org.", Some("yes .")),
            ("yes @gate:example.org.uk", None),
            ("[Gate](https://matrix.to/#/@eve:example.org) yes", None),
            ("deploy Gate Bots", None),
        ] {
            assert_eq!(without_mention(body, BOT, Some("Gate Bot")).as_deref(), left, "{body}");
        }
        assert_eq!(without_mention("yes, #42", BOT, Some("")), None);
    }

    #[test]
    fn a_label_is_the_senders_own_and_not_the_quoted_one() {
        let link = |label| format!("<a href=\"https://matrix.to/#/{BOT}\">{label}</a>");
        let quoted = format!("<mx-reply>{}</mx-reply>yes", link("old"));
        assert_eq!(mention_label(&quoted, BOT), None);
        assert_eq!(mention_label(&(quoted + &link("R&amp;D")), BOT).unwrap(), "R&D");
    }
}
