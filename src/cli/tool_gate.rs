//! Finding the gate, for the commands that stand in a tool call's way.

use super::{App, served};
use crate::{
    Result,
    client::{Backend, ToolGate},
    service::{RoomLink, ServiceSource},
};

impl App {
    /// Beside the ledger, an agent with no name is `usual_name`. It opens nothing yet.
    pub(super) fn tool_gate(&self, agent: Option<String>, usual_name: &str) -> Result<ToolGate> {
        if let Some(client) = served::named_server(self)? {
            return Ok(ToolGate::new(Backend::Server(client), agent));
        }
        let link = self.config()?.as_ref().and_then(RoomLink::from_config);
        // With no configuration it runs no programs, which the caller would have to wait for.
        let backend = Backend::Directory {
            path: self.existing_path()?,
            config: None,
            link,
            effects: Box::default(),
            now: self.manual_time()?,
        };
        Ok(ToolGate::new(backend, agent.or(Some(usual_name.into()))))
    }
}
