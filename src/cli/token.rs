//! `token`.

use clap::Subcommand;
use serde_json::{Value, json};

use super::{App, Done};
use crate::{
    domains::common::operations::Host,
    engine::{Limits, Role, Token},
    time::parse_span,
};

/// Give out and take back access to `weftlog serve`
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog token create --role agent --name helper --owner alice
  weftlog token create --role approver --person bob --expires 30d
  weftlog token create --role writer --name shop --topic 'orders/*'
  weftlog token revoke helper")]
pub(super) enum TokenCommand {
    /// Print a new token, which cannot be shown again
    Create {
        /// What it may do
        #[arg(long, value_enum)]
        role: Role,
        /// What its events call it; for an agent, also its name in mail
        #[arg(long)]
        name: Option<String>,
        /// Hold an agent to this person at the desk; may be repeated [default: anyone]
        #[arg(long = "user", value_name = "SENDER")]
        users: Vec<String>,
        /// Bind an approver or an operator to this person
        #[arg(long)]
        person: Option<String>,
        /// The person who answers for an agent; `distinctApprover` leaves them out
        #[arg(long, value_name = "PERSON")]
        owner: Option<String>,
        /// Hold a writer to this topic, with * for any text; may be repeated [default: any]
        #[arg(long = "topic", value_name = "TOPIC")]
        topics: Vec<String>,
        /// It stops working after this long, such as 12h or 30d
        #[arg(long, value_name = "SPAN")]
        expires: Option<String>,
    },
    /// End a token, and its waits
    Revoke {
        /// Its name, or the token itself
        #[arg(value_name = "NAME", required_unless_present = "name")]
        token: Option<String>,
        /// The same, as a flag
        #[arg(long, conflicts_with = "token")]
        name: Option<String>,
    },
    /// List the tokens that are in force
    List,
}

fn view(token: &Token) -> Value {
    json!({"name": token.name, "role": token.role, "created_at": token.created_at, "users": token.users, "person": token.person, "owner": token.owner, "expires_at": token.expires_at, "topics": token.topics})
}

impl TokenCommand {
    pub(super) fn run(self, app: &mut App) -> Done {
        let ledger = app.ledger()?;
        ledger.caller.require(&[Role::Operator], "manage tokens")?;
        match self {
            Self::Create { role, name, users, person, owner, topics, expires } => {
                let lasts_secs = expires
                    .map(|it| parse_span(&it).map_err(|cause| cause.within("--expires")))
                    .transpose()?;
                let (token, secret) = ledger.create_token(
                    role,
                    name.as_deref(),
                    Limits { users, person, owner, topics, lasts_secs },
                )?;
                let mut answer = view(&token);
                answer["token"] = json!(secret);
                app.out().answer(&answer, secret);
            }
            Self::Revoke { token, name } => {
                let token = ledger.revoke_token(&token.or(name).unwrap_or_default())?;
                app.out().answer(&view(&token), format!("Revoked {}.", token.name));
            }
            Self::List => {
                let rows: Vec<Value> = ledger.tokens()?.iter().map(view).collect();
                app.out().records(
                    &rows,
                    &[
                        "name",
                        "role",
                        "created_at",
                        "users",
                        "person",
                        "owner",
                        "expires_at",
                        "topics",
                    ],
                );
            }
        }
        Ok(())
    }
}
