//! Faults. A request that the rules turn down is a [`Refusal`](crate::domains::common::Refusal) instead.

use std::{fmt::Display, io, time::Duration};

use serde_json::{Value, json};

/// Why a call could not be carried out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The caller's input is wrong. Nothing was changed.
    #[error("{0}")]
    Invalid(String),
    /// There is no ledger at the path, or none that this version can use in this way.
    #[error("{0}")]
    Unavailable(String),
    /// Another process held the ledger for longer than the time limit.
    #[error("{0}")]
    Busy(String),
    /// Stored data is missing or is not what was written.
    #[error("the ledger is damaged: {0}")]
    Damaged(String),
    /// A server turned the call down, since its token's role does not allow it.
    #[error("{0}")]
    Forbidden(String),
    /// A server turned the call down, since its token is at one of its limits.
    #[error("{cause}; try again in {retry_after_secs} s")]
    Limited {
        /// Which limit it is.
        cause: String,
        /// How long to wait before trying again.
        retry_after_secs: u64,
    },
    /// The operating system failed a call.
    #[error("cannot {action}: {source}")]
    Io {
        /// What was being attempted.
        action: String,
        /// The system's own error.
        source: io::Error,
    },
}

/// The result of any call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn invalid(cause: impl Display) -> Self {
        Self::Invalid(cause.to_string())
    }

    pub(crate) fn damaged(cause: impl Display) -> Self {
        Self::Damaged(cause.to_string())
    }

    pub(crate) fn limited(cause: String, retry_after: Duration) -> Self {
        Self::Limited { cause, retry_after_secs: retry_after.as_secs_f64().ceil().max(1.0) as u64 }
    }

    /// Whether the fault is in the request, so that the ledger is as good as before.
    pub(crate) fn is_callers(&self) -> bool {
        matches!(self, Self::Invalid(_) | Self::Forbidden(_) | Self::Limited { .. })
    }

    pub(crate) fn is_full_disk(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        matches!(self, Self::Io { source, .. } if matches!(source.kind(), StorageFull | QuotaExceeded))
    }

    /// To a script, being forbidden is a refusal like any other.
    pub(crate) fn to_json(&self) -> Value {
        let name = match self {
            Self::Invalid(_) => "invalid",
            Self::Unavailable(_) => "unavailable",
            Self::Busy(_) => "busy",
            Self::Damaged(_) => "damaged",
            Self::Forbidden(_) => "forbidden",
            Self::Limited { .. } => "rate-limited",
            Self::Io { .. } => "io",
        };
        let field = if matches!(self, Self::Forbidden(_)) { "code" } else { "error" };
        let mut json = json!({"ok": false, field: name, "message": self.to_string()});
        if let Self::Limited { retry_after_secs, .. } = self {
            json["retry_after_secs"] = json!(retry_after_secs);
        }
        json
    }

    /// Says where bad input came from, such as a file, a line or a field.
    pub(crate) fn within(self, place: impl Display) -> Self {
        match self {
            Self::Invalid(cause) => Self::Invalid(format!("{place}: {cause}")),
            other => other,
        }
    }
}

/// Names the action that an I/O error interrupted.
pub(crate) trait Doing<T> {
    fn doing(self, action: impl Display) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, action: impl Display) -> Result<T> {
        self.map_err(|source| Error::Io { action: action.to_string(), source })
    }
}
