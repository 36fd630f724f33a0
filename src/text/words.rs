//! Text as plain words, for ranking texts and for comparing one with another.

use std::collections::BTreeSet;

use super::normalise::normalise;

/// Words that say nothing of a subject.
const FILLERS: &str = "a an the i im id we our my me us you your it its this that these those is are \
    am was were be been do does did to of in on at for with and or by as from so please always also \
    just really very can could would will should must have has had what which how about any some \
    there here now anymore actually every each";
/// What people say to the desk about its memory, which is no part of what it is to remember.
const MEMORY_TALK: &str = "remember recall forget know memory memories";
/// What is left of a question such as "who owns all their billing?" besides its subject.
const QUESTION_TALK: &str = "who owns when where why all their them";

/// In lower case, and without apostrophes, so that "don't" is one word.
pub(crate) fn split(text: &str) -> Vec<String> {
    let text = normalise(text).to_lowercase().replace('\'', "");
    let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '+' | '#'));
    words.filter(|word| !word.is_empty()).map(Into::into).collect()
}

pub(crate) fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}

/// Enough of a word for "deploy", "deploys" and "deploying" to meet.
pub(crate) fn stem(word: &str) -> String {
    let cut = |word: &'_ str, ending: &str| {
        word.strip_suffix(ending).filter(|rest| rest.len() >= 3).map(str::to_owned)
    };
    let plural = cut(word, "ies")
        .map(|rest| rest + "y")
        .or_else(|| cut(word, "s").filter(|rest| !rest.ends_with(['s', 'u'])));
    let word = plural.as_deref().unwrap_or(word);
    let mut root = cut(word, "ing")
        .or_else(|| cut(word, "ed"))
        .or_else(|| cut(word, "e"))
        .unwrap_or_else(|| word.into());
    if let [.., before, last] = root.as_bytes()
        && before == last
        && last.is_ascii_alphabetic()
        && root.len() > 3
    {
        root.pop();
    }
    root
}

fn stems_without<'a>(
    talk: &str,
    words: impl IntoIterator<Item = &'a String>,
) -> impl Iterator<Item = String> {
    let matters = move |word: &&String| !is_in(FILLERS, word) && !is_in(talk, word);
    words.into_iter().filter(matters).map(|word| stem(word))
}

/// The stems of the words that matter to the desk, in order.
pub(crate) fn stems<'a>(words: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    stems_without(MEMORY_TALK, words).collect()
}

/// The stems of the words that carry the subject of a question or a profile.
pub(crate) fn keywords(text: &str) -> BTreeSet<String> {
    // In a profile, `#billing` and `billing+payments` name their words.
    stems_without(QUESTION_TALK, &split(&text.replace(['#', '+'], " "))).collect()
}

/// Whether two texts differ only in case, spacing and punctuation.
pub(crate) fn are_same_words(one: &str, other: &str) -> bool {
    split(one) == split(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_meet() {
        for forms in [
            "deploy deploys deployed deploying",
            "schedule scheduled scheduling",
            "cache caches caching",
            "run runs running",
            "query queries",
            "install installs installed",
        ] {
            assert_eq!(keywords(forms).len(), 1, "{forms}");
        }
        assert_eq!(Vec::from_iter(keywords("Who owns the #Billing status?")), ["bil", "status"]);
    }
}
