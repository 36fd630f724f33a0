//! The front desk's operations. Each acts for one person, and replies with what the desk says.

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use serde::Deserialize;

use super::{
    conversation::{Desk, Reply},
    events::{MemoryId, Scope},
    translate::{Kind, Options},
};
use crate::{
    Result,
    domains::{
        common::operations::{
            AGENTS, Answer, Host, Operation, Spec, chosen_if_given, parsed, parsed_if_given, reads,
            registry::{List, entry},
            writes,
        },
        mail::operations::messages::needed_body,
    },
    engine::Seq,
};

pub(crate) const ALL: List = &[
    entry::<Greet>,
    entry::<Route>,
    entry::<Translate>,
    entry::<ExplainError>,
    entry::<Details>,
    entry::<Teach>,
    entry::<Recall>,
    entry::<Forget>,
    entry::<Close>,
];

#[derive(Args, Deserialize)]
pub(crate) struct User {
    /// The person at the desk [default: the system user, or the token's one user or its name]
    #[arg(long, value_name = "SENDER")]
    user: Option<String>,
}

impl User {
    pub(crate) fn desk<'a>(&self, host: &'a mut dyn Host) -> Result<Desk<'a>> {
        let handlers = host.desk_handlers()?;
        Desk::new(host.ledger()?, handlers, self.user.as_deref())
    }
}

#[derive(Args, Deserialize)]
pub(crate) struct Platform {
    /// The program that runs the agent, such as codex [default: the policy's desk.provider]
    #[arg(long)]
    pub provider: Option<String>,
    /// Emulate what the provider lacks, without asking
    #[arg(long)]
    pub emulate: bool,
}

#[derive(Args, Deserialize)]
pub(crate) struct Input {
    /// The text [default: standard input]
    #[arg(long, allow_hyphen_values = true)]
    pub body: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    user: User,
}

/// Begin a conversation, with a greeting made from what is going on
#[derive(Args, Deserialize)]
pub(crate) struct Greet {
    #[command(flatten)]
    #[serde(flatten)]
    user: User,
    /// The git branch that the person is on [default: that of the working directory]
    #[arg(long)]
    pub branch: Option<String>,
}

impl Operation for Greet {
    const SPEC: Spec = writes("desk greet", AGENTS);
    type Reply = Reply;

    fn run(self, host: &mut dyn Host) -> Answer<Reply> {
        Ok(self.user.desk(host)?.greet(self.branch)?)
    }
}

/// Pass on what a person said, run its handler, and get the answer for them
#[derive(Args, Deserialize)]
pub(crate) struct Route {
    /// Their words: a request, or the answer to the desk's question
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    #[serde(flatten)]
    user: User,
    #[command(flatten)]
    #[serde(flatten)]
    platform: Platform,
}

impl Operation for Route {
    const SPEC: Spec = writes("desk route", AGENTS);
    type Reply = Reply;

    fn run(self, host: &mut dyn Host) -> Answer<Reply> {
        let Self { text, user, platform: Platform { provider, emulate } } = self;
        Ok(user.desk(host)?.route(text, provider, emulate)??)
    }
}

/// Record a tool's output, and get a short answer that is true; --verbose is --raw
#[derive(Args, Deserialize)]
pub(crate) struct Translate {
    #[command(flatten)]
    #[serde(flatten)]
    pub input: Input,
    /// The tool's exit code, which outranks its text
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    #[serde(deserialize_with = "parsed_if_given")]
    exit_code: Option<i32>,
    /// What the operation was, such as "the deploy"
    #[arg(long, value_name = "TEXT")]
    context: Option<String>,
    /// The kind of output [default: detected]
    #[arg(long = "type", value_enum, value_name = "KIND")]
    #[serde(deserialize_with = "chosen_if_given")]
    kind: Option<Kind>,
    /// Give the text itself, with only its secrets masked
    #[arg(long)]
    pub raw: bool,
}

impl Operation for Translate {
    const SPEC: Spec = writes("desk translate", AGENTS);
    type Reply = Reply;

    fn run(self, host: &mut dyn Host) -> Answer<Reply> {
        let Self { input: Input { body, user }, exit_code, context, kind, raw } = self;
        let (text, options) = (needed_body(body)?, Options { exit_code, context, kind });
        Ok(user.desk(host)?.translate(text, &options, raw)?)
    }
}

/// Record an error, and get a calm sentence on what can be done about it
#[derive(Args, Deserialize)]
#[serde(transparent)]
pub(crate) struct ExplainError {
    #[command(flatten)]
    pub input: Input,
}

impl Operation for ExplainError {
    const SPEC: Spec = writes("desk error", AGENTS);
    type Reply = Reply;

    fn run(self, host: &mut dyn Host) -> Answer<Reply> {
        let text = needed_body(self.input.body)?;
        Ok(self.input.user.desk(host)?.error(text)?)
    }
}

/// Give the whole of an output that the desk has shortened
#[derive(Args, Deserialize)]
pub(crate) struct Details {
    /// Its event, or its request's [default: the latest]
    #[serde(deserialize_with = "parsed_if_given")]
    seq: Option<u64>,
    #[command(flatten)]
    #[serde(flatten)]
    user: User,
}

impl Operation for Details {
    const SPEC: Spec = reads("desk details", AGENTS);
    type Reply = Reply;

    fn run(self, host: &mut dyn Host) -> Answer<Reply> {
        Ok(self.user.desk(host)?.details(self.seq.map(Seq))?)
    }
}

/// Remember a preference or a convention
#[derive(Args, Deserialize)]
pub(crate) struct Teach {
    /// What to remember, with or without "remember that"
    #[arg(allow_hyphen_values = true)]
    text: String,
    #[command(flatten)]
    #[serde(flatten)]
    user: User,
    /// Whom it is for [default: whom its words say]
    #[arg(long, value_parser = PossibleValuesParser::new(["user", "project"])
        .map(|name| if name == "user" { Scope::User } else { Scope::Project }))]
    scope: Option<Scope>,
}

impl Operation for Teach {
    const SPEC: Spec = writes("desk teach", AGENTS);
    type Reply = Reply;

    fn run(self, host: &mut dyn Host) -> Answer<Reply> {
        Ok(self.user.desk(host)?.teach(self.text, self.scope)??)
    }
}

/// List the person's preferences and the project's conventions
#[derive(Args, Deserialize)]
pub(crate) struct Recall {
    /// Only those with any of these words, closest first
    words: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    user: User,
}

impl Operation for Recall {
    const SPEC: Spec = writes("desk recall", AGENTS);
    type Reply = Reply;

    fn run(self, host: &mut dyn Host) -> Answer<Reply> {
        Ok(self.user.desk(host)?.recall(self.words.join(" "))?)
    }
}

/// Stop remembering something
#[derive(Args, Deserialize)]
pub(crate) struct Forget {
    /// Such as mem-12
    #[serde(deserialize_with = "parsed")]
    id: MemoryId,
    #[command(flatten)]
    #[serde(flatten)]
    user: User,
}

impl Operation for Forget {
    const SPEC: Spec = writes("desk forget", AGENTS);
    type Reply = Reply;

    fn run(self, host: &mut dyn Host) -> Answer<Reply> {
        Ok(self.user.desk(host)?.forget(self.id)??)
    }
}

/// End a conversation, saying what was done and what waits
#[derive(Args, Deserialize)]
#[serde(transparent)]
pub(crate) struct Close {
    #[command(flatten)]
    user: User,
}

impl Operation for Close {
    const SPEC: Spec = writes("desk close", AGENTS);
    type Reply = Reply;

    fn run(self, host: &mut dyn Host) -> Answer<Reply> {
        Ok(self.user.desk(host)?.close()?)
    }
}
