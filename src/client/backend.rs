//! Where an agent's operation runs, for MCP and the hooks.

use std::{path::PathBuf, sync::Arc};

use serde_json::{Map, Value};

use super::{Client, Presence};
use crate::{
    Error, Result,
    adapters::git::current_branch,
    domains::common::operations::{Rejection, registry::Entry},
    engine::{Caller, LOCK_TIMEOUT, Role},
    service::{Config, Effects, RoomLink, Service, open_ledger},
    system::cancel::Cancel,
    time::Timestamp,
};

pub(crate) enum Backend {
    /// With the agent's own token.
    Server(Client),
    /// Beside the ledger: through its server whenever one runs, and else directly.
    Directory {
        path: PathBuf,
        config: Option<Arc<Config>>,
        link: Option<RoomLink>,
        effects: Box<Effects>,
        now: Option<Timestamp>,
    },
}

impl Backend {
    /// The inner error is a refusal or an error, as JSON.
    pub(crate) fn perform(
        &self,
        entry: &Entry,
        mut arguments: Map<String, Value>,
        agent: &str,
        cancel: Cancel,
    ) -> Result<Result<Value, Value>> {
        // A server cannot see this process's directory.
        if entry.spec.name == "desk greet" && arguments.get("branch").is_none_or(Value::is_null) {
            arguments.insert("branch".into(), current_branch().into());
        }
        // Bad arguments get the same answer wherever the operation runs.
        let call = entry.call(&Caller::token(agent.into(), Role::Agent), arguments.clone())?;
        match self {
            Self::Server(client) => client.run(entry, arguments, None, cancel),
            Self::Directory { path, now, .. } if let Some(server) = Presence::find(path) => {
                Client::local_agent(server, agent).run(entry, arguments, *now, cancel)
            }
            Self::Directory { path, config, link, now, .. } => {
                let mut ledger = open_ledger(path, LOCK_TIMEOUT)?;
                ledger.caller = ledger.caller.clone().acting_as_agent(agent.into())?;
                ledger.cancel = cancel;
                now.map(|now| ledger.set_time(now)).transpose()?;
                let mut service = Service { ledger, config: config.clone(), room: link.clone() };
                match call.run_to_json(&mut service) {
                    Ok(json) => serde_json::from_slice(&json).map(Ok).map_err(Error::invalid),
                    Err(rejection) => {
                        if let Rejection::Error(error) = &rejection {
                            service.ledger.record_if_forbidden(error);
                        }
                        Ok(Err(rejection.to_json()))
                    }
                }
            }
        }
    }

    /// With no server to do it, sends what is outgoing, and starts no command.
    pub(super) fn tell_the_room(&self) {
        let Self::Directory { path, link: Some(link), now, .. } = self else { return };
        let tend = || {
            let mut ledger = open_ledger(path, LOCK_TIMEOUT)?;
            now.map(|now| ledger.set_time(now)).transpose()?;
            link.flush(&mut ledger)
        };
        if let Some(Err(cause)) = Presence::find(path).is_none().then(tend) {
            tracing::warn!("the room has not been told yet: {cause}");
        }
    }

    /// With no server to do it, runs the commands that are now waiting.
    pub(crate) fn settle(&self) {
        let Self::Directory { path, config: Some(_), link, effects, now } = self else { return };
        let settle = || {
            let mut ledger = open_ledger(path, LOCK_TIMEOUT)?;
            now.map(|now| ledger.set_time(now)).transpose()?;
            effects.settle(&mut Service { room: link.clone(), ..Service::new(ledger) })
        };
        if let Some(Err(cause)) = Presence::find(path).is_none().then(settle) {
            tracing::warn!("the executor or the alerts stopped: {cause}");
        }
        crate::service::exit_if_stopped();
    }
}
