//! The `[room]` and `[[rooms]]` tables of the local configuration.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use ureq::http::Uri;

use crate::{
    Error, Result,
    domains::room::{Answerer, Carrier},
    engine::is_plain_name,
    text::excerpt::quoted,
};

/// Where people talk to weftlog. Paths are relative to the configuration.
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
    /// A Slack channel, over Socket Mode.
    Slack {
        /// A file that holds the bot's token, which starts with `xoxb-`.
        bot_token_file: PathBuf,
        /// A file that holds the app's token, which starts with `xapp-`.
        app_token_file: PathBuf,
        /// The channel's id, such as `C024BE91L`.
        channel: String,
        /// Where the Web API is.
        #[serde(default = "default_api_url")]
        api_url: String,
        /// The least time between two posts.
        #[serde(default = "default_post_gap_millis")]
        post_gap_millis: u32,
    },
    /// A program of your own, which calls the API with a `room` token.
    Bridge {
        /// The room counts as unreachable while a post has waited longer than this.
        #[serde(default = "default_patience_secs")]
        patience_secs: u32,
    },
}

/// One of several rooms.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub(crate) struct NamedRoom {
    /// What the ledger and a rule's `room` call it.
    pub name: String,
    #[serde(flatten)]
    pub settings: RoomSettings,
}

fn default_api_url() -> String {
    "https://slack.com/api".into()
}

fn default_post_gap_millis() -> u32 {
    1000
}

pub(crate) fn check_rooms(rooms: &[NamedRoom]) -> Result<()> {
    for (at, NamedRoom { name, settings }) in rooms.iter().enumerate() {
        let earlier = || rooms[..at].iter();
        let checked = match () {
            // It becomes a directory's name.
            _ if !is_plain_name(name) => {
                Err(Error::invalid("a name is up to 64 letters, digits, `_` and `-`"))
            }
            _ if earlier().any(|it| it.name.eq_ignore_ascii_case(name)) => {
                Err(Error::invalid("there are two of that name"))
            }
            _ if earlier().any(|it| it.settings.is_heard_with(settings)) => {
                Err(Error::invalid("an earlier room has the same channel, Matrix room or socket"))
            }
            _ if settings.daemon() == Answerer::Loom => {
                Err(Error::invalid("Loom answers in one room only; use `[room]`"))
            }
            _ => settings.check(),
        };
        checked.map_err(|cause| cause.within(format!("`rooms`: {}", quoted(name))))?;
    }
    Ok(())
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
            Self::Slack { api_url, .. } if !is_web_address(api_url) => Err(Error::invalid(
                "`room.api_url` has to be an address such as https://slack.com/api",
            )),
            Self::Slack { channel, .. }
                if channel.is_empty()
                    || !channel
                        .bytes()
                        .all(|it| it.is_ascii_uppercase() || it.is_ascii_digit()) =>
            {
                Err(Error::invalid(
                    "`room.channel` has to be the channel's id, such as C024BE91L; it is at the foot of the channel's details",
                ))
            }
            Self::Bridge { patience_secs: 0 } => {
                Err(Error::invalid("`room.patience_secs` has to be at least 1"))
            }
            _ => Ok(()),
        }
    }

    /// Whether one's messages would be taken for the other's.
    fn is_heard_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Slack { channel, .. }, Self::Slack { channel: other, .. }) => channel == other,
            (Self::Matrix { room, .. }, Self::Matrix { room: other, .. }) => room == other,
            // A persona has one mailbox for all its rooms.
            (Self::Safehoused { socket, .. }, Self::Safehoused { socket: other, .. }) => {
                socket == other
            }
            _ => false,
        }
    }

    pub(crate) fn carrier(&self) -> Carrier {
        match self {
            Self::Embedded {} => Carrier::Embedded,
            Self::Matrix { .. } => Carrier::Matrix,
            Self::Safehoused { .. } => Carrier::Safehoused,
            Self::Bridge { .. } => Carrier::Bridge,
            Self::Slack { .. } => Carrier::Slack,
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
