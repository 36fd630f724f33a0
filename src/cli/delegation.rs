//! `delegation`.

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{App, Done, output::plain};
use crate::{
    Projection,
    audit::describe,
    event::{ANY_SCOPE, CardId, DelegationId, Mode, Ruling},
    ledger::Ask,
};

/// Commit, use and revoke what operators have let the agent do
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog delegation list
  weftlog delegation commit grant-12 --by @alice:example.org --scope docs
  weftlog delegation authorize initiate_render --scope docs --action 'render the manual'
  weftlog delegation approve card-20 --by @alice:example.org")]
pub(super) enum Delegation {
    /// List delegations
    List {
        /// As they were at this position
        #[arg(long, value_name = "POSITION")]
        at: Option<String>,
    },
    /// List approval cards, with the action that each is for
    Cards,
    /// Give a held grant its effect
    Commit {
        #[command(flatten)]
        grant: Named,
        /// What it still asks of people
        #[arg(long, value_enum, default_value_t)]
        mode: Mode,
        /// The one scope that it covers [default: all]
        #[arg(long)]
        scope: Option<String>,
    },
    /// Throw a held grant away
    Discard(Named),
    /// End a delegation at once, and void its open cards
    Revoke(Named),
    /// Ask, as the agent, whether it may do something now; exit 1 if not
    Authorize {
        /// Such as initiate_render
        capability: String,
        /// Where it would do it [default: anywhere]
        #[arg(long)]
        scope: Option<String>,
        /// What exactly it would do; a card is good for this text alone
        #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
        action: String,
        /// The card that was approved for this action
        #[arg(long, value_name = "ID")]
        card: Option<CardId>,
    },
    /// Let a card's action happen, once
    Approve(Answer),
    /// Refuse a card's action
    Deny(Answer),
}

#[derive(Args)]
pub(super) struct Named {
    /// Such as grant-12
    id: DelegationId,
    /// The operator who decides
    #[arg(long, value_name = "SENDER")]
    by: String,
}

#[derive(Args)]
pub(super) struct Answer {
    /// Such as card-20
    card: CardId,
    /// The operator who decides
    #[arg(long, value_name = "SENDER")]
    by: String,
}

impl Delegation {
    pub(super) fn run(self, app: &mut App) -> Done {
        let rule = |Named { id, by }, ruling| Ask::Rule { id, by, ruling };
        let answer = |Answer { card, by }, approves| Ask::AnswerCard { card, by, approves };
        let or_any = |scope: Option<String>| scope.unwrap_or(ANY_SCOPE.into());
        let ask = match self {
            Self::List { at } => {
                let rows = listed(app, "grants", at)?;
                app.out().records(
                    &rows,
                    &["id", "capability", "scope", "mode", "state", "granted_by", "committed_by"],
                );
                return Ok(());
            }
            Self::Cards => {
                let mut rows = listed(app, "cards", None)?;
                for row in &mut rows {
                    let card: CardId = plain(&row["id"]).parse()?;
                    let raised = app.ledger()?.session()?.record(card.0)?;
                    row["action"] = json!(raised.text());
                    row["agent"] = json!(raised.event.input().map(|input| input.agent()));
                }
                app.out().records(
                    &rows,
                    &["id", "capability", "scope", "state", "expires_at", "agent", "action"],
                );
                return Ok(());
            }
            Self::Commit { grant, mode, scope } => {
                rule(grant, Ruling::Commit { mode, scope: or_any(scope) })
            }
            Self::Discard(grant) => rule(grant, Ruling::Discard),
            Self::Revoke(grant) => rule(grant, Ruling::Revoke),
            Self::Authorize { capability, scope, action, card } => {
                Ask::Authorize { capability, scope: or_any(scope), action, card }
            }
            Self::Approve(card) => answer(card, true),
            Self::Deny(card) => answer(card, false),
        };
        let receipt = app.submit(ask)?;
        if let Some(outcome) = receipt.events().get(1) {
            let mut json = outcome.to_json();
            json["ok"] = json!(true);
            app.out().answer(&json, describe::event(outcome));
        }
        Ok(())
    }
}

/// One part of the projection, with each key moved into its row as `id`.
fn listed(app: &mut App, part: &str, at: Option<String>) -> Done<Vec<Value>> {
    let at = app.optional_position("--at", at.as_deref())?;
    let projection = app.ledger()?.show(Some(Projection::Delegations), at.as_ref())?;
    let row = |(id, fields): (&String, &Value)| {
        [("id".into(), json!(id))]
            .into_iter()
            .chain(fields.as_object().cloned().unwrap_or_default())
            .collect()
    };
    Ok(projection[part].as_object().into_iter().flatten().map(row).collect())
}
