//! `token`.

use clap::Subcommand;
use serde_json::{Value, json};

use super::{App, Done};
use crate::{
    Error,
    domains::common::operations::Host,
    engine::{Limits, Role, Token, Tokens},
    time::parse_span,
};

/// Give out and take back access to `weftlog serve`
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog token create --role agent --name helper --owner alice
  weftlog token create --role approver --person bob --expires 30d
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
    json!({"name": token.name, "role": token.role, "created_at": token.created_at, "users": token.users, "person": token.person, "owner": token.owner, "expires_at": token.expires_at})
}

impl TokenCommand {
    pub(super) fn run(self, app: &mut App) -> Done {
        let ledger = app.ledger()?;
        ledger.caller.require(&[Role::Operator], "manage tokens")?;
        ledger.dir.check_writable()?;
        let tokens = Tokens::of(&ledger.dir);
        match self {
            Self::Create { role, name, users, person, owner, expires } => {
                // Else a new token would shed the limits of the one that made it.
                if ledger.caller.is_limited() {
                    let cause =
                        "a token that is bound to a person, or that expires, cannot make tokens";
                    return Err(Error::Forbidden(cause.into()).into());
                }
                let lasts_secs = expires
                    .map(|it| parse_span(&it).map_err(|cause| cause.within("--expires")))
                    .transpose()?;
                let (token, secret) = tokens.create(
                    role,
                    name.as_deref(),
                    Limits { users, person, owner, lasts_secs },
                )?;
                let mut answer = view(&token);
                answer["token"] = json!(secret);
                app.out().answer(&answer, secret);
            }
            Self::Revoke { token, name } => {
                let token = tokens.revoke(&token.or(name).unwrap_or_default())?;
                app.out().answer(&view(&token), format!("Revoked {}.", token.name));
            }
            Self::List => {
                let rows: Vec<Value> = tokens.list()?.iter().map(view).collect();
                app.out().records(
                    &rows,
                    &["name", "role", "created_at", "users", "person", "owner", "expires_at"],
                );
            }
        }
        Ok(())
    }
}
