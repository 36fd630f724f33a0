//! A regular expression in a policy, which a whole text has to match.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const COMPILED_BYTES_MAX: usize = 8 << 20;

/// It is compiled when it is first used, since most commands load a policy and use few of them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct WholePattern {
    pub text: String,
    #[serde(skip)]
    compiled: OnceLock<Option<Regex>>,
}

impl PartialEq for WholePattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl WholePattern {
    pub(super) fn new(text: &str) -> Self {
        Self { text: text.into(), compiled: OnceLock::new() }
    }

    /// `.` takes a line break too, so that a second line cannot slip past a `deny`.
    fn compile(text: &str) -> Result<Regex> {
        let mut builder = RegexBuilder::new(text);
        let built = builder.dot_matches_new_line(true).size_limit(COMPILED_BYTES_MAX).build();
        built.map_err(Error::invalid)
    }

    fn anchored(&self) -> Result<Regex> {
        Self::compile(&format!(r"\A(?:{})\z", self.text))
    }

    pub(super) fn check(&self) -> Result<()> {
        // Alone first, since `a)|(b` would slip out of the anchors.
        Self::compile(&self.text).and_then(|_| self.anchored()).map(drop)
    }

    /// `None` if it does not compile, which only a recorded policy can cause.
    pub(crate) fn matches(&self, text: &str) -> Option<bool> {
        self.compiled.get_or_init(|| self.anchored().ok()).as_ref().map(|it| it.is_match(text))
    }
}
