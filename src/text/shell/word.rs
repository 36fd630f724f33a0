//! One shell word, and how much of it is known before the line runs.

use std::ops::Range;

#[derive(Debug, Default)]
pub(super) struct Word {
    /// After quote removal. Expansions stay as written.
    pub(super) text: String,
    /// The part of `text` from the first expansion or glob to the last.
    pub(super) unknown: Option<Range<usize>>,
    /// Has an unquoted expansion, which can become any number of arbitrary words.
    pub(super) splits: bool,
}

impl Word {
    /// Marks `text` as unknown from `start` to its present end.
    pub(super) fn mark_unknown(&mut self, start: usize) {
        let start = self.unknown.as_ref().map_or(start, |range| range.start.min(start));
        self.unknown = Some(start..self.text.len());
    }

    pub(super) fn may_be(&self, text: &str) -> bool {
        let Some(range) = &self.unknown else { return self.text == text };
        let (prefix, suffix) = (&self.text[..range.start], &self.text[range.end..]);
        self.splits || text.starts_with(prefix) && text.ends_with(suffix)
    }
}

pub(super) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
