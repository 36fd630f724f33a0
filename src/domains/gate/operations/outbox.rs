//! Taking accepted commands, ending them, and reporting what came of them.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{
    Error, Result,
    domains::{
        common::{
            Outcome, Request,
            operations::{
                Answer, Host, OPERATORS, Operation, Spec, True, chosen, missing, parsed,
                registry::{List, entry},
                unexpected, writes,
            },
        },
        gate::{
            events::{Aborting, Command, CommandResult, Executor, Resolution, Verb},
            intake::GateAsk,
        },
        requests::{CallText, RequestId, program_args},
    },
    engine::Seq,
};

pub(crate) const ALL: List = &[
    entry::<NextCommand>,
    entry::<FinishCommand>,
    entry::<DropCommand>,
    entry::<AbortCommand>,
    entry::<EndJob>,
    entry::<ResolveWatch>,
];

#[derive(Args, Deserialize)]
#[group(required = true)]
struct Ending {
    /// It succeeded
    #[arg(long, conflicts_with_all = ["failed", "unknown"])]
    ok: bool,
    /// It failed
    #[arg(long, conflicts_with = "unknown")]
    failed: bool,
    /// There is no telling
    #[arg(long)]
    unknown: bool,
}

impl Ending {
    fn result(&self) -> Result<CommandResult> {
        match self {
            Self { ok: true, .. } => Ok(CommandResult::Ok),
            Self { failed: true, .. } => Ok(CommandResult::Failed),
            Self { unknown: true, .. } => Ok(CommandResult::Unknown),
            _ => Err(missing("<--ok|--failed|--unknown>")),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Recorded {
    ok: True,
    pub seq: Seq,
    /// Whether it had been recorded before.
    pub duplicate: bool,
    head: Seq,
}

fn record(host: &mut dyn Host, request: impl Into<Request>) -> Answer<Recorded> {
    let receipt = host.submit(request)?;
    Ok(Recorded {
        ok: True,
        seq: receipt.seq(),
        duplicate: receipt.is_duplicate(),
        head: receipt.head(),
    })
}

/// Take the oldest waiting command, which is never handed out again; exit 1 if there is none
#[derive(Args, Deserialize)]
pub(crate) struct NextCommand {}

#[derive(Serialize, JsonSchema)]
pub(crate) struct StartedCommand {
    pub id: Seq,
    pub command: Command,
    verb: Verb,
    arg: Option<String>,
    /// For a request, each parameter's value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<RequestId>,
}

impl Operation for NextCommand {
    const SPEC: Spec = writes("outbox next", OPERATORS);
    type Reply = StartedCommand;

    fn run(self, host: &mut dyn Host) -> Answer<StartedCommand> {
        let receipt = host.submit(Request::next_command())?;
        let started = receipt.outcomes().find(|it| matches!(it, Outcome::CommandStarted { .. }));
        let Some(Outcome::CommandStarted { id, command, .. }) = started.cloned() else {
            return Err(unexpected().into());
        };
        let (verb, request) = (command.verb.clone(), command.request());
        let Some(RequestId(asked)) = request else {
            return Ok(StartedCommand {
                id,
                verb,
                arg: command.arg.clone(),
                command,
                args: None,
                request,
            });
        };
        let session = host.ledger()?.session()?;
        let (args, values) =
            (CallText::of(&session.record(asked)?).args, program_args(session, &command)?);
        let words: Vec<String> = values.into_iter().flatten().map(|(_, word)| word).collect();
        let arg = (!words.is_empty()).then(|| words.join(" "));
        Ok(StartedCommand {
            id,
            command: Command { verb: verb.clone(), arg: arg.clone() },
            verb,
            arg,
            args,
            request,
        })
    }
}

/// Record how a command from `outbox next` ended
#[derive(Args, Deserialize)]
pub(crate) struct FinishCommand {
    /// The id that `outbox next` gave
    #[serde(deserialize_with = "parsed")]
    id: u64,
    #[command(flatten)]
    #[serde(flatten)]
    ending: Ending,
    /// What it printed; the end of this is said in the room
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    output: String,
}

impl Operation for FinishCommand {
    const SPEC: Spec = writes("outbox done", OPERATORS);
    type Reply = Recorded;

    fn run(self, host: &mut dyn Host) -> Answer<Recorded> {
        let (id, result) = (Seq(self.id), self.ending.result()?);
        if host.running_commands()?.contains(&id) {
            let cause =
                format!("command {id} is still running, and its executor will record the result");
            return Err(
                Error::invalid(format!("{cause}; `weftlog outbox abort {id}` ends it")).into()
            );
        }
        host.ledger()?.release();
        record(host, Request::finish_command(id, result, self.output))
    }
}

/// End a waiting command, so that it never starts; release 0.1 cannot open the ledger after that
#[derive(Args, Deserialize)]
pub(crate) struct DropCommand {
    /// Its id, as `show outbox` and `actions` give it
    #[serde(deserialize_with = "parsed")]
    id: u64,
    /// Why, for the log
    #[arg(long, allow_hyphen_values = true)]
    reason: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct DroppedCommand {
    ok: True,
    pub id: Seq,
    pub command: Command,
    head: Seq,
}

impl Operation for DropCommand {
    const SPEC: Spec = writes("outbox drop", OPERATORS);
    type Reply = DroppedCommand;

    fn run(self, host: &mut dyn Host) -> Answer<DroppedCommand> {
        let receipt = host.submit(GateAsk::Drop { id: Seq(self.id), reason: self.reason })?;
        let dropped = receipt.outcomes().find_map(Outcome::dropped).ok_or_else(unexpected)?;
        Ok(DroppedCommand {
            ok: True,
            id: dropped.id,
            command: dropped.command.clone(),
            head: receipt.head(),
        })
    }
}

/// End a running command's program: SIGTERM, and SIGKILL after its grace period
#[derive(Args, Deserialize)]
pub(crate) struct AbortCommand {
    /// Its id, as `show outbox` and `actions` give it
    #[serde(deserialize_with = "parsed")]
    id: u64,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct AbortedCommand {
    ok: True,
    pub id: Seq,
    pub command: Command,
    /// False if weftlog has no program of it to end.
    pub signalled: bool,
    head: Seq,
    #[serde(skip)]
    pub executor: Executor,
}

impl Operation for AbortCommand {
    const SPEC: Spec = writes("outbox abort", OPERATORS);
    type Reply = AbortedCommand;

    fn run(self, host: &mut dyn Host) -> Answer<AbortedCommand> {
        let hint =
            "`weftlog show outbox` lists those that have, and `outbox drop` ends a waiting one";
        let verdict = host.submit_request(GateAsk::Abort { id: Seq(self.id) }.into())?;
        let receipt = verdict.map_err(|refusal| refusal.because(Some(hint.into())))?;
        let Some(it) = receipt.outcomes().find_map(Outcome::extension::<Aborting>).cloned() else {
            return Err(unexpected().into());
        };
        let (signalled, head) = (host.abort_command(it.id)?, receipt.head());
        Ok(AbortedCommand {
            ok: True,
            id: it.id,
            command: it.command,
            signalled,
            head,
            executor: it.executor,
        })
    }
}

fn issue_number(text: &str) -> Result<u32, &'static str> {
    let command = Command::new(Verb::Watch, Some(text));
    command
        .and_then(|command| command.target().parse().ok())
        .ok_or("it has to be an issue number, such as 42")
}

fn issue_number_field<'de, D: Deserializer<'de>>(word: D) -> Result<u32, D::Error> {
    issue_number(&String::deserialize(word)?).map_err(de::Error::custom)
}

/// Record that the job on an issue has ended
#[derive(Args, Deserialize)]
pub(crate) struct EndJob {
    /// The number that was dispatched
    #[arg(value_parser = issue_number)]
    #[serde(deserialize_with = "issue_number_field")]
    number: u32,
    #[command(flatten)]
    #[serde(flatten)]
    ending: Ending,
}

impl Operation for EndJob {
    const SPEC: Spec = writes("job end", OPERATORS);
    type Reply = Recorded;

    fn run(self, host: &mut dyn Host) -> Answer<Recorded> {
        record(host, GateAsk::EndJob { number: self.number, result: self.ending.result()? })
    }
}

/// Record that it is settled; `concierge narrate-watches` then says so once
#[derive(Args, Deserialize)]
pub(crate) struct ResolveWatch {
    /// The number that was watched
    #[arg(value_parser = issue_number)]
    #[serde(deserialize_with = "issue_number_field")]
    number: u32,
    /// How it was settled
    #[arg(long, value_enum, default_value = "closed")]
    #[serde(deserialize_with = "chosen")]
    outcome: Resolution,
    /// A line to say with it
    #[arg(long, allow_hyphen_values = true, default_value = "", hide_default_value = true)]
    summary: String,
    /// An idempotency key
    #[arg(long)]
    key: Option<String>,
}

impl Operation for ResolveWatch {
    const SPEC: Spec = writes("watch resolve", OPERATORS);
    type Reply = Recorded;

    fn run(self, host: &mut dyn Host) -> Answer<Recorded> {
        let Self { number, outcome: resolution, summary, key } = self;
        record(host, GateAsk::ResolveWatch { number, resolution, summary, key })
    }
}
