//! Where an MCP tool's command runs.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Ledger, Result, Timestamp,
    cli::served::{Answer, Client, Prepared},
    effects::{Config, Effects},
    ledger::Cancel,
    room::Link,
    server::Presence,
};

pub(crate) enum Backend {
    /// With the agent's own token.
    Server(Client),
    /// Beside the ledger: through its server whenever one runs, and else directly.
    Directory {
        path: PathBuf,
        config: Option<Box<Config>>,
        link: Option<Arc<Link>>,
        effects: Box<Effects>,
        now: Option<Timestamp>,
    },
}

fn open(path: &Path, link: &Option<Arc<Link>>) -> Result<Ledger> {
    let mut ledger = Ledger::open(path)?;
    link.iter().for_each(|link| ledger.use_room(link.clone()));
    Ok(ledger)
}

impl Backend {
    pub(super) fn perform(
        &self,
        mut prepared: Prepared,
        agent: &str,
        cancel: Cancel,
    ) -> Result<Answer> {
        if prepared.call.args.starts_with(&["desk".into(), "greet".into()]) {
            prepared.call.name_the_branch();
        }
        let client = match self {
            Self::Server(client) => client.clone(),
            Self::Directory { path, config, link, now, .. } => {
                prepared.call.now = now.map(|now| now.to_string());
                let Some(presence) = Presence::find(path) else {
                    let mut ledger = open(path, link)?;
                    ledger.caller = ledger.caller.clone().acting_as_agent(agent.into())?;
                    ledger.cancel = cancel;
                    return prepared.run(ledger, config.as_deref().cloned());
                };
                prepared.call.agent = Some(agent.into());
                Client::local(presence)
            }
        };
        Answer::gather(|emit| {
            prepared.send(&client, &|frame| {
                if cancel.is_cancelled() {
                    Err(io::ErrorKind::BrokenPipe.into())
                } else {
                    emit(frame)
                }
            })
        })
    }

    /// With no server to do it, runs the commands that are now waiting.
    pub(super) fn settle(&self) {
        let Self::Directory { path, config: Some(_), link, effects, now } = self else { return };
        let settle = || {
            let mut ledger = open(path, link)?;
            now.map(|now| ledger.set_time(now)).transpose()?;
            effects.settle(&mut ledger)
        };
        if let Some(Err(cause)) = Presence::find(path).is_none().then(settle) {
            tracing::warn!("the executor or the alerts stopped: {cause}");
        }
        crate::effects::signals::exit_if_stopped();
    }
}
