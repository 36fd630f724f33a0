//! `desk`.

mod chat;
mod install;

use clap::Subcommand;

use super::{App, Done, succeed_if};
use crate::{
    adapters::{
        agent_setup::{Provider, hook_output},
        git::current_branch,
    },
    domains::{
        common::operations::Operation,
        desk::{
            Reply,
            operations::{
                Close, Details, ExplainError, Forget, Greet, Input, Recall, Route, Teach, Translate,
            },
        },
    },
    text::escape,
};

/// Greet, route requests, put tools' output into words, and remember
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog desk chat
  weftlog desk route 'is everything healthy?' --config weftlog.toml
  weftlog desk translate --exit-code 101    with a test run on standard input
  weftlog desk teach 'remember that we use pnpm' --user @alice:example.org
  weftlog desk install --provider claude-code")]
pub(super) enum DeskCommand {
    #[group(skip)]
    Greet {
        #[command(flatten)]
        greet: Greet,
        /// Print it as this provider's session-start hook has to
        #[arg(long, value_enum, value_name = "PROVIDER", conflicts_with = "json")]
        hook: Option<Provider>,
    },
    Route(Route),
    Translate(Translate),
    Error(ExplainError),
    Details(Details),
    Teach(Teach),
    Recall(Recall),
    Forget(Forget),
    Close(Close),
    Chat(chat::Chat),
    Install(install::Install),
}

impl DeskCommand {
    pub(super) fn run(self, app: &mut App) -> Done {
        let reply = match self {
            Self::Greet { mut greet, hook } => {
                // A server's own directory says nothing of its client's.
                greet.branch =
                    greet.branch.or_else(|| current_branch().filter(|_| !app.is_served()));
                let mut reply = greet.run(app)?;
                if let Some(provider) = hook {
                    reply.text = hook_output(provider, &escape::lines(&reply.text));
                }
                reply
            }
            Self::Translate(mut translate) => {
                translate.raw |= app.globals.verbose > 0;
                fill_from_stdin(&mut translate.input, app)?;
                translate.run(app)?
            }
            Self::Error(mut explain) => {
                fill_from_stdin(&mut explain.input, app)?;
                explain.run(app)?
            }
            Self::Route(it) => it.run(app)?,
            Self::Details(it) => it.run(app)?,
            Self::Teach(it) => it.run(app)?,
            Self::Recall(it) => it.run(app)?,
            Self::Forget(it) => it.run(app)?,
            Self::Close(it) => it.run(app)?,
            Self::Chat(chat) => return chat.run(app),
            Self::Install(install) => return install.run(app),
        };
        say(app, &reply);
        succeed_if(reply.ok)
    }
}

fn fill_from_stdin(input: &mut Input, app: &App) -> Done {
    input.body = Some(input.body.take().map_or_else(|| app.piped_text(), Ok)?);
    Ok(())
}

fn say(app: &mut App, reply: &Reply) {
    let out = app.out();
    if out.is_json {
        out.json(reply);
    } else if !reply.text.is_empty() {
        out.raw(&escape::lines(&reply.text));
        out.raw(if reply.text.ends_with('\n') { "" } else { "\n" });
    }
    out.flush();
}
