//! `delegation`.

use clap::Subcommand;

use super::{App, Done};
use crate::domains::{
    common::{describe, operations::Operation},
    delegation::operations::{
        Approve, Authorize, Commit, Deny, Discard, ListCards, ListGrants, Revoke,
    },
};

const GRANT_COLUMNS: [&str; 9] = [
    "id",
    "capability",
    "scope",
    "mode",
    "state",
    "suspended",
    "granted_by",
    "committed_by",
    "entered_by",
];
const CARD_COLUMNS: [&str; 9] = [
    "id",
    "capability",
    "scope",
    "state",
    "expires_at",
    "agent",
    "answered_by",
    "entered_by",
    "action",
];

/// Commit, use and revoke what operators have let the agent do
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog delegation list
  weftlog delegation commit grant-12 --by @alice:example.org --scope docs
  weftlog delegation authorize initiate_render --scope docs --action 'render the manual'
  weftlog delegation approve card-20 --by @alice:example.org")]
pub(super) enum Delegation {
    List(ListGrants),
    Cards(ListCards),
    Commit(Commit),
    Discard(Discard),
    Revoke(Revoke),
    Authorize(Authorize),
    Approve(Approve),
    Deny(Deny),
}

impl Delegation {
    pub(super) fn run(self, app: &mut App) -> Done {
        let decided = match self {
            Self::List(list) => {
                return Ok(list.run(app).map(|it| app.out().records(&it, &GRANT_COLUMNS))?);
            }
            Self::Cards(list) => {
                return Ok(list.run(app).map(|it| app.out().records(&it, &CARD_COLUMNS))?);
            }
            Self::Commit(it) => it.run(app),
            Self::Discard(it) => it.run(app),
            Self::Revoke(it) => it.run(app),
            Self::Authorize(it) => it.run(app),
            Self::Approve(it) => it.run(app),
            Self::Deny(it) => it.run(app),
        }?;
        app.out().answer(&decided, describe::event(&decided.outcome));
        Ok(())
    }
}
