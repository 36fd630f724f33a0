//! `read`: what the readers make of text, from a file or from a ledger's history.

use std::{collections::BTreeMap, path::PathBuf};

use clap::Args;
use serde_json::{Value, json};

use super::{
    App, Done,
    app::read_policy,
    output::{BOLD, shortened},
};
use crate::{
    Result,
    adapters::import::{self, Source},
    domains::{
        audit::Query,
        common::operations::Host,
        delegation::DelegationAction,
        gate::{Reading, Stop, advise, read},
        policy::Policy,
        requests::{self, Said},
    },
    text::count,
};

/// More matches than this are counted, and left out of the JSON.
const MATCHES_LISTED_MAX: usize = 10_000;

/// Show what the readers make of text; it needs no ledger, and records nothing
#[derive(Args)]
#[command(after_help = "Examples:
  weftlog read --file chat.jsonl
  weftlog read --history --policy policy.toml")]
pub(super) struct Read {
    /// JSON Lines or CSV with a `body`, or plain lines; - is standard input
    #[arg(long, default_value = "-", default_value_if("history", "true", None))]
    file: Option<PathBuf>,
    /// Sweep the ledger's messages, and report what would be captured
    #[arg(long, conflicts_with = "file")]
    history: bool,
    /// Read under this policy [default: the ledger's if there is one, else the default policy]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    options: import::Options,
}

impl Read {
    pub(super) fn run(self, app: &mut App) -> Done {
        let policy = match &self.policy {
            Some(path) => read_policy(path)?,
            None if app.existing_path().is_ok_and(|path| path.exists()) => {
                app.ledger()?.policy()?
            }
            None => Policy::default(),
        };
        let Some(file) = self.file.filter(|_| !self.history) else {
            return Ok(sweep(app, &policy)?);
        };
        let out = app.out();
        let source = Source::open(&file)?;
        for body in import::bodies(&source, &self.options)? {
            let body = body?.1;
            let (reading, stop) = read::message_and_stop(&body, None, policy.vocabulary());
            out.json(&as_json(&policy, &body, &reading, stop.as_ref()));
            if out.is_closed() {
                break;
            }
        }
        Ok(())
    }
}

fn as_json(policy: &Policy, body: &str, reading: &Reading, stop: Option<&Stop>) -> Value {
    let (proposal, command, _) = advise(policy, reading);
    let delegation = reading.delegation.as_ref().map(|read| {
        json!({"action": read.action, "capability": read.capabilities.first(), "capabilities": read.capabilities})
    });
    let mut json = json!({
        "proposal": proposal,
        "verb": command.as_ref().map(|command| &command.verb),
        "arg": command.as_ref().and_then(|command| command.arg.as_ref()),
        "injection": reading.injection,
        "reply": reading.reply,
        "delegation": delegation,
        "stop": stop,
    });
    if policy.requests().is_some() {
        json["request"] = as_ask(policy, body);
        json["vote"] = match requests::read::message(body, false, true, policy) {
            Some(Said::Answer(answer)) => json!(answer.stance),
            _ => Value::Null,
        };
    }
    json
}

/// What it would ask for, if it were addressed to the persona of requests.
fn as_ask(policy: &Policy, body: &str) -> Value {
    match requests::read::message(body, true, false, policy) {
        Some(Said::Ask { call, reason }) => {
            let reason = reason.and_then(|it| it.of(body));
            json!({"name": call.name, "args": call.args(body), "reason": reason})
        }
        Some(Said::Unclear { action, flaw }) => json!({"name": action, "flaw": flaw}),
        _ => Value::Null,
    }
}

/// What a reading would set in motion, by the name of its count.
fn captures(policy: &Policy, reading: &Reading) -> Vec<(&'static str, String)> {
    let action = advise(policy, reading).1.map(|command| ("actions", command.to_string()));
    let delegation = reading.delegation.as_ref().map(|read| match read.action {
        DelegationAction::Grant => ("grants", format!("grant {}", read.capabilities.join(", "))),
        DelegationAction::Revoke => {
            ("revocations", format!("revoke {}", read.capabilities.join(", ")))
        }
    });
    let injection = (!reading.injection.is_empty()).then(|| ("injections", "injection".into()));
    [action, delegation, injection].into_iter().flatten().collect()
}

/// Every message is read as if an operator had addressed it to the concierge.
fn sweep(app: &mut App, policy: &Policy) -> Result<()> {
    let mut counts = BTreeMap::from(
        ["actions", "grants", "injections", "revocations"].map(|name| (name, 0_u64)),
    );
    let (mut messages, mut erased, mut matches) = (0, 0, Vec::new());
    let (ledger, out) = app.ledger_and_out()?;
    for row in ledger.query(&Query { kinds: vec!["message".into()], ..Query::default() })? {
        let row = row?;
        let Some(message) = row.event().utterance() else { continue };
        let Some(body) = row.text() else {
            erased += 1;
            continue;
        };
        messages += 1;
        let (reading, stop) = read::message_and_stop(body, None, policy.vocabulary());
        let captured = captures(policy, &reading);
        captured.iter().for_each(|(name, _)| *counts.entry(name).or_default() += 1);
        if !out.is_json {
            for (_, what) in &captured {
                out.line(format!(
                    "{:>7}  {what:<30}  {}: {}",
                    row.seq(),
                    message.sender,
                    shortened(body, 200)
                ));
            }
        } else if !captured.is_empty() && matches.len() < MATCHES_LISTED_MAX {
            let (seq, at, sender) = (row.seq(), row.event().at(), &message.sender);
            matches.push(json!({"seq": seq, "at": at, "sender": sender, "body": body, "reading": as_json(policy, body, &reading, stop.as_ref())}));
        }
    }
    let out = app.out();
    if out.is_json {
        out.json(
            &json!({"messages": messages, "erased": erased, "counts": counts, "matches": matches}),
        );
    } else {
        let counts: Vec<String> = counts
            .iter()
            .map(|(name, number)| count(*number, name.trim_end_matches('s')))
            .collect();
        out.styled(
            BOLD,
            format!(
                "Read {}, with {erased} erased: {}.",
                count(messages, "message"),
                counts.join(", ")
            ),
        );
    }
    Ok(())
}
