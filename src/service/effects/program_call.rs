//! A command as its program's arguments and environment.

use std::time::Duration;

use super::program::Launch;
use crate::{
    Error, Result,
    domains::{
        common::Session,
        gate::{Command, Order, Word},
        requests::{StoredRequest, program_args},
    },
    service::config::Config,
};

pub(super) struct ProgramCall {
    /// Each placeholder's name and value.
    values: Vec<(String, String)>,
    /// The accounts whose yes it rests on.
    approvers: Vec<String>,
}

impl ProgramCall {
    pub(super) fn of(session: &Session, Order { command, warrant, .. }: &Order) -> Result<Self> {
        if let Some((values, request)) =
            program_args(session, command)?.zip(StoredRequest::of(&session.past(), command)?)
        {
            return Ok(Self {
                values,
                approvers: request.ballots.iter().map(|it| it.sender.to_string()).collect(),
            });
        }
        // The rules admit no other kind, but a restored ledger is only as honest as its export.
        if Command::new(command.verb.clone(), command.arg.as_deref()).as_ref() != Some(command) {
            return Err(Error::invalid("no program can take this command"));
        }
        let values = vec![("arg".into(), command.arg.clone().unwrap_or_default())];
        Ok(Self {
            values,
            approvers: warrant.approver.iter().map(|it| it.sender.to_string()).collect(),
        })
    }

    /// In one pass, so that a value which looks like a placeholder stays as it is.
    fn fill(&self, word: &str) -> String {
        let mut parts = word.split('{');
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let value_of =
                |(name, rest)| Some((&self.values.iter().find(|it| it.0 == name)?.1, rest));
            match part.split_once('}').and_then(value_of) {
                Some((value, rest)) => filled.extend([value, rest]),
                None => filled.extend(["{", part]),
            }
        }
        filled
    }

    /// `None` if the configuration has no program for it.
    pub(super) fn launch<'a>(&self, config: &'a Config, order: &Order) -> Option<Launch<'a>> {
        let Order { id, command, warrant, .. } = order;
        let program = config.programs.get(command.verb.name())?;
        let has_arg = self.values.iter().any(|(name, value)| name == "arg" && !value.is_empty());
        let words = program.run.iter().filter(|word| has_arg || *word != "{arg}");
        // Empty and not unset, so that none is inherited.
        let who = |word: &Option<Word>| word.iter().map(|word| word.sender.as_str()).collect();
        Some(Launch {
            argv: words.map(|word| self.fill(word)).collect(),
            dir: config.dir(),
            env: vec![
                ("WEFTLOG_COMMAND_ID", id.to_string()),
                (
                    "WEFTLOG_REQUEST_ID",
                    command.request().map(|it| it.to_string()).unwrap_or_default(),
                ),
                ("WEFTLOG_ASKER", warrant.asker.sender.to_string()),
                ("WEFTLOG_APPROVER", who(&warrant.approver)),
                ("WEFTLOG_APPROVERS", self.approvers.join(",")),
                ("WEFTLOG_CONFIRMER", who(&warrant.confirmer)),
            ],
            timeout: Duration::from_secs(program.timeout_secs.into()),
            grace: Duration::from_secs(program.grace_secs.into()),
        })
    }
}
