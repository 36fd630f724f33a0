//! `turn`: for the program that runs the agents.

use clap::Subcommand;

use super::{App, Done};
use crate::domains::{
    common::operations::Operation,
    mail::operations::messages::{EndTurn, Handed, NextTurn, StartTurn},
};

/// Start, feed and end agents' turns
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog turn next --agent bo
  weftlog turn end --agent bo --result interrupted --reason 'stopped by its owner'")]
pub(in crate::cli) enum Turn {
    Start(StartTurn),
    Next(NextTurn),
    End(EndTurn),
}

impl Turn {
    pub(in crate::cli) fn run(self, app: &mut App) -> Done {
        let turn = match self {
            Self::Start(start) => start.run(app)?,
            Self::End(end) => end.run(app)?,
            Self::Next(next) => {
                let (handed, out) = (next.run(app)?, app.out());
                let (Handed::Message { envelope, .. } | Handed::Item { envelope, .. }) = &handed;
                if out.is_json {
                    out.json(&handed)
                } else {
                    out.raw(&format!("{envelope}\n"))
                }
                return Ok(());
            }
        };
        app.out().answer(&turn, format!("{} {} of {}", turn.status, turn.turn_id, turn.agent));
        Ok(())
    }
}
