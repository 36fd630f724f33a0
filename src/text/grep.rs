//! Compiling the regular expressions that callers search with.

use regex::{Regex, RegexBuilder};

use crate::{Error, Result};

const PATTERN_BYTES_MAX: usize = 4 << 10;
const COMPILED_BYTES_MAX: usize = 4 << 20;

pub(crate) fn compile(pattern: &str) -> Result<Regex> {
    if pattern.len() > PATTERN_BYTES_MAX {
        return Err(Error::invalid("the regular expression is longer than 4 KiB"));
    }
    RegexBuilder::new(pattern).size_limit(COMPILED_BYTES_MAX).build().map_err(Error::invalid)
}

/// A regular expression as an argument.
#[derive(Clone)]
pub(crate) struct Pattern(pub Regex);

impl std::str::FromStr for Pattern {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self> {
        compile(pattern).map(Self)
    }
}
