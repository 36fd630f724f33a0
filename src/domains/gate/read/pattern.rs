//! An action's `argPattern`.

use regex::{
    Error as RegexError,
    bytes::{Regex, RegexBuilder},
};

use crate::{Error, Result};

const COMPILED_BYTES_MAX: usize = 1 << 20;

/// A regular expression that a whole argument has to match.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    regex: Regex,
    /// It is too large when its classes cover all of Unicode, which format 1 required.
    pub is_ascii_only: bool,
}

impl Pattern {
    pub(crate) fn new(action: &str, pattern: &str) -> Result<Self> {
        // Arguments are ASCII, so `\w` loses nothing by it.
        let compiled = match Self::compile(pattern, false) {
            Err(RegexError::CompiledTooBig(_)) => Self::compile(pattern, true),
            compiled => compiled,
        };
        compiled.map_err(|cause| Error::invalid(format!("`actions.{action}.argPattern`: {cause}")))
    }

    fn compile(pattern: &str, is_ascii_only: bool) -> Result<Self, RegexError> {
        let build = |text: &str| {
            RegexBuilder::new(text).unicode(!is_ascii_only).size_limit(COMPILED_BYTES_MAX).build()
        };
        // Alone first, since `a)|(b` would slip out of the anchors.
        let regex = build(pattern).and_then(|_| build(&format!(r"\A(?:{pattern})\z")))?;
        Ok(Self { regex, is_ascii_only })
    }

    pub(crate) fn is_match(&self, arg: &str) -> bool {
        self.regex.is_match(arg.as_bytes())
    }
}
