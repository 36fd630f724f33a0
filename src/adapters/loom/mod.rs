//! Standing in for `loom-daemon concierge`: Loom's configuration, its files and its daemon's socket.

mod executor;
mod files;
mod layers;
mod setup;

use std::path::{Path, PathBuf};

pub(crate) use executor::{VERBS, run};
pub(crate) use files::Files;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub(crate) use setup::{Adoption, shim};

pub(crate) const TWO_DAEMONS: &str = "only one program may answer as the daemon, and Loom's chatops \
    is on; set `safehouse.chatops.enabled` to false in Loom's configuration, or leave the daemon to Loom";

/// What weftlog uses of a Loom installation. Paths are relative to the configuration.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LoomSettings {
    /// The directory that holds `.loom`. Commands are sent for this repository.
    pub workspace: Option<PathBuf>,
    /// The daemon's socket, to which the built-in verbs that have no program go.
    pub socket: Option<PathBuf>,
    /// The journal of running sweeps.
    pub sweeps: Option<PathBuf>,
    /// The list of open watches.
    pub watches: Option<PathBuf>,
    /// The log of resolved watches.
    pub watch_results: Option<PathBuf>,
}

impl LoomSettings {
    pub(crate) fn anchor(&mut self, dir: &Path) {
        let Self { workspace, socket, sweeps, watches, watch_results } = self;
        for path in [workspace, socket, sweeps, watches, watch_results].into_iter().flatten() {
            *path = dir.join(&path);
        }
    }
}

/// Whether Loom's own daemon takes commands from the room.
pub(crate) fn answers_in_chat(workspace: &Path) -> bool {
    layers::Layers::read(workspace).chatops().is_on
}
