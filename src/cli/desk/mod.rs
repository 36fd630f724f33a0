//! `desk`.

mod chat;
mod install;

use clap::{
    Args, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};

use super::{App, Done, succeed_if};
use crate::{
    Seq,
    desk::{
        Desk, Reply, current_branch,
        install::{Provider, hook_output},
        translate::{Kind, Options},
    },
    escape,
    event::{MemoryId, Scope},
};

/// Greet, route requests, put tools' output into words, and remember
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog desk chat
  weftlog desk route 'is everything healthy?' --config weftlog.toml
  weftlog desk translate --exit-code 101    with a test run on standard input
  weftlog desk teach 'remember that we freeze deploys on Fridays' --user @alice:example.org
  weftlog desk install --provider claude-code")]
pub(super) enum DeskCommand {
    /// Begin a conversation, with a greeting made from what is going on
    Greet {
        #[command(flatten)]
        user: User,
        /// The git branch that the person is on [default: that of the working directory]
        #[arg(long)]
        branch: Option<String>,
        /// Print it as this provider's session-start hook has to
        #[arg(long, value_enum, value_name = "PROVIDER", conflicts_with = "json")]
        hook: Option<Provider>,
    },
    /// Pass on what a person said, run its handler, and get the answer for them
    Route {
        /// Their words: a request, or the answer to the desk's question
        #[arg(allow_hyphen_values = true)]
        text: String,
        #[command(flatten)]
        user: User,
        #[command(flatten)]
        platform: Platform,
    },
    /// Record a tool's output, and get a short answer that is true; --verbose is --raw
    Translate {
        #[command(flatten)]
        input: Input,
        /// The tool's exit code, which outranks its text
        #[arg(long, value_name = "N", allow_negative_numbers = true)]
        exit_code: Option<i32>,
        /// What the operation was, such as "the deploy"
        #[arg(long, value_name = "TEXT")]
        context: Option<String>,
        /// The kind of output [default: detected]
        #[arg(long = "type", value_enum, value_name = "KIND")]
        kind: Option<Kind>,
        /// Give the text itself, with only its secrets masked
        #[arg(long)]
        raw: bool,
    },
    /// Record an error, and get a calm sentence on what can be done about it
    Error(Input),
    /// Give the whole of an output that the desk has shortened
    Details {
        /// Its event, or its request's [default: the latest]
        seq: Option<u64>,
        #[command(flatten)]
        user: User,
    },
    /// Remember a preference or a convention
    Teach {
        /// What to remember, with or without "remember that"
        #[arg(allow_hyphen_values = true)]
        text: String,
        #[command(flatten)]
        user: User,
        /// Whom it is for [default: whom its words say]
        #[arg(long, value_parser = PossibleValuesParser::new(["user", "project"])
            .map(|name| if name == "user" { Scope::User } else { Scope::Project }))]
        scope: Option<Scope>,
    },
    /// List the person's preferences and the project's conventions
    Recall {
        /// Only those with any of these words, closest first
        words: Vec<String>,
        #[command(flatten)]
        user: User,
    },
    /// Stop remembering something
    Forget {
        /// Such as mem-12
        id: MemoryId,
        #[command(flatten)]
        user: User,
    },
    /// End a conversation, saying what was done and what waits
    Close(User),
    Chat(chat::Chat),
    Install(install::Install),
}

#[derive(Args)]
pub(super) struct User {
    /// The person at the desk [default: the system user, or the token's one user or its name]
    #[arg(long, value_name = "SENDER")]
    user: Option<String>,
}

#[derive(Args)]
pub(super) struct Platform {
    /// The program that runs the agent, such as codex [default: the policy's desk.provider]
    #[arg(long)]
    provider: Option<String>,
    /// Emulate what the provider lacks, without asking
    #[arg(long)]
    emulate: bool,
}

#[derive(Args)]
pub(super) struct Input {
    /// The text [default: standard input]
    #[arg(long, allow_hyphen_values = true)]
    body: Option<String>,
    #[command(flatten)]
    user: User,
}

impl User {
    fn desk<'a>(&self, app: &'a mut App) -> Done<Desk<'a>> {
        let config = app.config()?;
        Ok(Desk::new(app.ledger()?, config, self.user.as_deref())?)
    }
}

impl Input {
    fn read(self, app: &mut App) -> Done<(Desk<'_>, String)> {
        let text = self.body.map_or_else(|| app.piped_text(), Ok)?;
        Ok((self.user.desk(app)?, text))
    }
}

impl DeskCommand {
    pub(super) fn run(self, app: &mut App) -> Done {
        let reply = match self {
            Self::Greet { user, branch, hook } => {
                // A server's own directory says nothing of its client's.
                let branch = branch.or_else(|| current_branch().filter(|_| !app.is_served()));
                let mut reply = user.desk(app)?.greet(branch)?;
                if let Some(provider) = hook {
                    reply.text = hook_output(provider, &escape::lines(&reply.text));
                }
                reply
            }
            Self::Route { text, user, platform } => {
                user.desk(app)?.route(text, platform.provider, platform.emulate)??
            }
            Self::Translate { input, exit_code, context, kind, raw } => {
                let is_raw = raw || app.globals.verbose > 0;
                let (mut desk, text) = input.read(app)?;
                desk.translate(text, &Options { exit_code, context, kind }, is_raw)?
            }
            Self::Error(input) => input.read(app).and_then(|(mut desk, it)| Ok(desk.error(it)?))?,
            Self::Details { seq, user } => user.desk(app)?.details(seq.map(Seq))?,
            Self::Teach { text, user, scope } => user.desk(app)?.teach(text, scope)??,
            Self::Recall { words, user } => user.desk(app)?.recall(words.join(" "))?,
            Self::Forget { id, user } => user.desk(app)?.forget(id)??,
            Self::Close(user) => user.desk(app)?.close()?,
            Self::Chat(chat) => return chat.run(app),
            Self::Install(install) => return install.run(app),
        };
        say(app, &reply);
        succeed_if(!reply.has_failed)
    }
}

fn say(app: &mut App, reply: &Reply) {
    let out = app.out();
    if out.is_json {
        out.json(&reply.to_json());
    } else if !reply.text.is_empty() {
        out.raw(&escape::lines(&reply.text));
        out.raw(if reply.text.ends_with('\n') { "" } else { "\n" });
    }
    out.flush();
}
