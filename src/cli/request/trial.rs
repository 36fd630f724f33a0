//! `request try`: a policy's verdicts on a file of calls, with no ledger.

use std::path::PathBuf;

use clap::Args;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    Error,
    adapters::import::{Source, each_line},
    cli::{App, Done, app::read_policy},
    domains::requests::{Asker, NewCall, Trial},
    time::system_time,
};

/// Print a policy's verdict on each of some tool calls; it needs no ledger
#[derive(Args)]
pub(in crate::cli) struct Try {
    /// The policy, in TOML or JSON
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// JSON Lines of {"tool","args","agent","session"}; - is standard input
    #[arg(long, value_name = "FILE", default_value = "-")]
    file: PathBuf,
}

/// Other fields, such as a test's expected verdict, are passed over.
#[derive(Deserialize)]
struct Line {
    tool: String,
    args: Option<Box<RawValue>>,
    agent: Option<String>,
    session: Option<String>,
}

impl Try {
    pub(super) fn run(self, app: &mut App) -> Done {
        let (policy, now) =
            (read_policy(&self.policy)?, app.manual_time()?.map_or_else(system_time, Ok)?);
        let mut trial =
            Trial::new(policy, now).map_err(|cause| cause.within(self.policy.display()))?;
        Ok(each_line(&Source::open(&self.file)?, |text| {
            let Line { tool: name, args, agent, session } =
                serde_json::from_str(text).map_err(Error::invalid)?;
            let asker = Asker::Agent { name: agent.unwrap_or("agent".into()), owner: None };
            let args = args.map_or("{}".into(), |it| it.get().into());
            // A rule that needs a reason still has the verdict `ask`.
            let call = NewCall {
                name,
                is_tool: true,
                asker,
                session,
                args,
                reason: "a trial".into(),
                resumes: None,
                call_id: None,
            };
            trial.call(call).map(|tried| app.out().json(&tried))
        })?)
    }
}
