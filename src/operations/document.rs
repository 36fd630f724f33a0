//! An argument that is a whole text, such as a policy: a file on the command line, and the text itself in JSON.

use std::{ffi::OsString, path::PathBuf};

use serde::{Deserialize, Deserializer};

use crate::{Error, Policy, Result, import::read_text, ledger::TEXT_BYTES_MAX};

#[derive(Clone, Debug)]
pub(crate) enum Document {
    /// JSON can never give this, so a server's client cannot name one of its files.
    File(PathBuf),
    Text(String),
}

impl From<OsString> for Document {
    fn from(path: OsString) -> Self {
        Self::File(path.into())
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::Text)
    }
}

impl Document {
    /// What an error calls it.
    pub(super) fn name(&self, field: &str) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Text(_) => field.into(),
        }
    }

    /// Text is taken as the file that it came from would be.
    pub(super) fn read(&self, field: &str) -> Result<String> {
        match self {
            Self::File(path) => read_text(path),
            Self::Text(text) if text.len() > TEXT_BYTES_MAX => {
                Err(Error::invalid("the file is larger than the limit of 1 MiB").within(field))
            }
            Self::Text(text) => {
                Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
            }
        }
    }

    pub(crate) fn policy(&self, field: &str) -> Result<Policy> {
        self.read(field)?.parse().map_err(|cause: Error| cause.within(self.name(field)))
    }
}
