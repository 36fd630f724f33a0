//! `token`.

use clap::Subcommand;
use serde_json::{Value, json};

use super::{App, Done};
use crate::{
    domains::common::operations::Host,
    engine::{Role, Token, Tokens},
};

/// Give out and take back access to `weftlog serve`
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog token create --role agent --name helper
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
    json!({"name": token.name, "role": token.role, "created_at": token.created_at, "users": token.users})
}

impl TokenCommand {
    pub(super) fn run(self, app: &mut App) -> Done {
        let ledger = app.ledger()?;
        ledger.caller.require(&[Role::Operator], "manage tokens")?;
        ledger.dir.check_writable()?;
        let tokens = Tokens::of(&ledger.dir);
        match self {
            Self::Create { role, name, users } => {
                let (token, secret) = tokens.create(role, name.as_deref(), &users)?;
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
                app.out().records(&rows, &["name", "role", "created_at", "users"]);
            }
        }
        Ok(())
    }
}
