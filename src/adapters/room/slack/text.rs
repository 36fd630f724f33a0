//! Between Slack's markup and plain text.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"<(?<target>[^<>|]*)(?:\|(?<label>[^<>]*))?>|:(?<emoji>[a-z0-9_+-]+):(?::skin-tone-\d:)?",
    )
    .expect("the pattern is valid")
});

static REQUEST_ID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\b(req|card)-(\d)").expect("the pattern is valid"));

/// The codes that can be part of a yes. The readers know those that mean stop.
const EMOJI: [(&str, &str); 9] = [
    ("+1", "👍"),
    ("thumbsup", "👍"),
    ("white_check_mark", "✅"),
    ("heavy_check_mark", "✔"),
    ("ballot_box_with_check", "☑"),
    ("ok_hand", "👌"),
    ("ok", "🆗"),
    ("pray", "🙏"),
    ("rocket", "🚀"),
];

/// Slack then takes none of it for a mention or a link.
pub(crate) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Writes `req-7` as `req 7`, so that a denial's reason denies no other request.
pub(super) fn without_ids(reason: &str) -> String {
    REQUEST_ID.replace_all(reason, "$1 $2").into()
}

/// What a message's text shows.
pub(crate) fn plain(text: &str) -> String {
    let shown = |found: &Captures| {
        let Some(target) = found.name("target").map(|it| it.as_str()) else {
            // As in `host:ok:8080`.
            let is_in_a_word = text[..found.get_match().start()].ends_with(char::is_alphanumeric)
                && text[found.get_match().end()..].starts_with(char::is_alphanumeric);
            let emoji = EMOJI.iter().find(|(code, _)| *code == &found["emoji"] && !is_in_a_word);
            return emoji.map_or(&found[0], |(_, emoji)| emoji).to_owned();
        };
        match (
            target.split_at_checked(1),
            found.name("label").map(|it| it.as_str()).filter(|it| !it.is_empty()),
        ) {
            (Some(("@", _)), _) | (_, None) if !target.starts_with('!') => target.to_owned(),
            (Some(("#", _)), Some(label)) => format!("#{label}"),
            (Some(("!", word @ ("here" | "channel" | "everyone"))), _)
            | (Some(("!", word)), None) => format!("@{word}"),
            (Some(("!", _)), Some(label)) => label.into(),
            // Slack makes a link of whatever looks like an address.
            (_, Some(label))
                if ["", "http://", "https://", "mailto:", "tel:"]
                    .iter()
                    .any(|scheme| target.strip_prefix(scheme) == Some(label)) =>
            {
                label.into()
            }
            (_, label) => format!("{} ({target})", label.unwrap_or_default()),
        }
    };
    MARKUP.replace_all(text, shown).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// What it shows without its first mention of a user, if it has one outside a quotation.
pub(crate) fn without_mention(text: &str, user: &str) -> Option<String> {
    let is_quoted = |at: usize| {
        text[..at].rsplit('\n').next().is_some_and(|line| line.starts_with("&gt;"))
            || text[..at].matches('`').count() % 2 == 1
    };
    let mut mentions = MARKUP.captures_iter(text).filter(|it| {
        it.name("target").is_some_and(|it| it.as_str().strip_prefix('@') == Some(user))
    });
    let mention = mentions.next()?.get_match();
    let is_separator = |c: char| c == ' ' || c == ':' || c == ',';
    let (before, after) = (plain(&text[..mention.start()]), plain(&text[mention.end()..]));
    // A colon may open an emoji's code.
    let after = after
        .strip_prefix([':', ','])
        .filter(|it| it.starts_with(char::is_whitespace))
        .unwrap_or(&after);
    (!is_quoted(mention.start())).then(|| {
        format!("{} {}", before.trim_end_matches(is_separator), after.trim_start_matches(' '))
            .trim()
            .into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_read_as_it_shows() {
        for (text, shown) in [
            ("<@U2|bob> <!here> <!subteam^S1|@sre> in <#C1|ops>", "@U2 @here @sre in #ops"),
            (
                "deploy <http://api.example.org|api.example.org> <mailto:a@b.c|a@b.c>",
                "deploy api.example.org a@b.c",
            ),
            (
                "<https://example.org/?a=1&amp;b=2> <https://example.org|yes>",
                "https://example.org/?a=1&b=2 yes (https://example.org)",
            ),
            ("&gt; a &amp;lt; &lt;@U1&gt;", "> a &lt; <@U1>"),
            (":+1::skin-tone-3: :no_entry: a:ok:b <>", "👍 :no_entry: a:ok:b "),
        ] {
            assert_eq!(plain(text), shown);
        }
        assert_eq!(plain(&escaped("<!channel> &amp; <a|b>")), "<!channel> &amp; <a|b>");
    }

    #[test]
    fn only_a_persons_own_mention_addresses_the_app() {
        for (text, words) in [
            ("<@U1>: deploy api", Some("deploy api")),
            ("deploy api, <@U1|weftlog>", Some("deploy api")),
            ("<@U1> :stop_sign:", Some(":stop_sign:")),
            ("<@U12> deploy api", None),
            ("&lt;@U1&gt; deploy api", None),
            ("&gt; <@U1> deploy api", None),
            ("say `<@U1> deploy api`", None),
        ] {
            assert_eq!(without_mention(text, "U1").as_deref(), words, "{text}");
        }
    }
}
