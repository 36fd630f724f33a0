//! An argument that is a whole text, such as a policy: a file on the command line, and the text itself in JSON.

use std::{ffi::OsString, path::PathBuf};

use serde::{Deserialize, Deserializer};

use super::host::Host;
use crate::{
    Error, Result,
    domains::{notes::TEXT_BYTES_MAX, policy::Policy},
};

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
    pub(crate) fn name(&self, field: &str) -> String {
        match self {
            Self::File(path) => path.display().to_string(),
            Self::Text(_) => field.into(),
        }
    }

    /// Text is taken as the file that it came from would be.
    pub(crate) fn read(&self, host: &dyn Host, field: &str) -> Result<String> {
        match self {
            Self::File(path) => host.read_file(path),
            Self::Text(text) if text.len() > TEXT_BYTES_MAX => {
                Err(Error::invalid("the file is larger than the limit of 1 MiB").within(field))
            }
            Self::Text(text) => {
                Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
            }
        }
    }

    pub(crate) fn policy(&self, host: &dyn Host, field: &str) -> Result<Policy> {
        self.read(host, field)?.parse().map_err(|cause: Error| cause.within(self.name(field)))
    }
}
