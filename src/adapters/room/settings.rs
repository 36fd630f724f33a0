//! The `[room]` table of the local configuration.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use ureq::http::Uri;

use crate::{
    Error, Result,
    domains::room::{Answerer, Carrier},
};

/// Where people talk to the concierge. Paths are relative to the configuration.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum RoomSettings {
    /// The ledger itself, for going back to it from another kind.
    Embedded {},
    /// An unencrypted Matrix room.
    Matrix {
        /// Such as `https://matrix.example.org`.
        homeserver: String,
        /// A file that holds the access token of weftlog's own account.
        token_file: PathBuf,
        /// The room's id, or an alias.
        room: String,
    },
    /// A room that safehoused has joined.
    Safehoused {
        /// safehoused's socket. Without one, the room cannot be reached.
        socket: Option<PathBuf>,
        /// The room's id, name or alias. It can be left out if safehoused has joined only one.
        room: Option<String>,
        /// The one program that answers as the daemon.
        daemon: Answerer,
    },
    /// A program of your own, which calls the API with a `room` token.
    Bridge {
        /// The room counts as unreachable while a post has waited longer than this.
        #[serde(default = "default_patience_secs")]
        patience_secs: u32,
    },
}

fn default_patience_secs() -> u32 {
    60
}

impl RoomSettings {
    pub(crate) fn check(&self) -> Result<()> {
        match self {
            Self::Matrix { homeserver, .. } if !is_web_address(homeserver) => Err(Error::invalid(
                "`room.homeserver` has to be an address such as https://matrix.example.org",
            )),
            Self::Matrix { room, .. } if !room.starts_with(['!', '#']) => Err(Error::invalid(
                "`room.room` has to be an id, which starts with !, or an alias, which starts with #",
            )),
            Self::Bridge { patience_secs: 0 } => {
                Err(Error::invalid("`room.patience_secs` has to be at least 1"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn carrier(&self) -> Carrier {
        match self {
            Self::Embedded {} => Carrier::Embedded,
            Self::Matrix { .. } => Carrier::Matrix,
            Self::Safehoused { .. } => Carrier::Safehoused,
            Self::Bridge { .. } => Carrier::Bridge,
        }
    }

    pub(crate) fn daemon(&self) -> Answerer {
        match self {
            Self::Safehoused { daemon, .. } => *daemon,
            _ => Answerer::Weftlog,
        }
    }
}

/// Errors name the address, so it may hold no password.
fn is_web_address(text: &str) -> bool {
    text.parse::<Uri>().is_ok_and(|uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.authority().is_some_and(|it| !it.as_str().contains('@'))
            && uri.query().is_none()
    })
}
