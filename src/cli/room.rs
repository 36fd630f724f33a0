//! `room manifest`.

use clap::{Subcommand, ValueEnum};

use super::{App, Done};
use crate::adapters::room::slack;

/// Set up a chat room
#[derive(Subcommand)]
#[command(after_help = "Examples:\n  weftlog room manifest slack")]
pub(super) enum RoomCommand {
    /// Print the manifest from which a chat makes weftlog's app
    Manifest {
        #[arg(value_enum)]
        kind: Chat,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Chat {
    Slack,
}

impl RoomCommand {
    pub(super) fn run(self, app: &mut App) -> Done {
        let Self::Manifest { kind: Chat::Slack } = self;
        app.out().raw(&format!("{:#}\n", slack::manifest()));
        Ok(())
    }
}
