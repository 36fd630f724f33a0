//! What a page says of the ledger that it shows. Without it, a forged ledger's pages would be green.

use maud::{Markup, html};

use super::{
    parts::{self, Tone},
    survey::Report,
};
use crate::{engine::Verification, text::escape};

#[derive(Clone)]
pub(super) enum Trust {
    /// It verifies, or the page itself says how it stands.
    Unsaid,
    Pending,
    /// It comes from a copy that may be behind the shared log, for this reason.
    Stale(String),
    /// The check could not be made, for this reason.
    Unchecked(String),
    /// With its first problem.
    Broken(String),
}

impl Trust {
    pub(super) fn of(found: &Verification) -> Self {
        if found.ok {
            Self::Unsaid
        } else {
            Self::Broken(found.problems.first().cloned().unwrap_or_default())
        }
    }

    pub(super) fn latest(report: Option<&Report<Verification>>) -> Self {
        match report.map(|report| &report.found) {
            None => Self::Pending,
            Some(Err(cause)) => Self::Unchecked(cause.clone()),
            Some(Ok(found)) => Self::of(found),
        }
    }

    /// For someone who may not read the log, which a problem can quote.
    pub(super) fn without_detail(self) -> Self {
        let advice = || "Tell an operator before you vote.".to_owned();
        match self {
            Self::Unchecked(_) => Self::Unchecked(advice()),
            Self::Broken(_) => Self::Broken(advice()),
            Self::Stale(_) => Self::Stale(advice()),
            Self::Unsaid | Self::Pending => self,
        }
    }

    pub(super) fn is_broken(&self) -> bool {
        matches!(self, Self::Broken(_))
    }

    pub(super) fn banner(&self) -> Markup {
        let (tone, title, detail) = match self {
            Self::Unsaid => return html! {},
            Self::Pending => (
                Tone::Waiting,
                "The ledger is not verified yet",
                "The check is running. Load the page again to see its answer.",
            ),
            Self::Stale(cause) => (Tone::Warning, "This may be out of date", cause.as_str()),
            Self::Unchecked(cause) => {
                (Tone::Bad, "The ledger could not be verified", cause.as_str())
            }
            Self::Broken(problem) => (
                Tone::Bad,
                "The ledger does not verify, so nothing here can be relied on",
                problem.as_str(),
            ),
        };
        parts::notice(tone, html! { strong { (title) } p { (escape::html(detail)) } })
    }
}
