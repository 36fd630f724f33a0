//! Mail and the team, as JSON.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Letter, Mail};
use crate::{
    domains::{
        common::by_id,
        mail::events::{Agent, Delivery, RunId},
    },
    time::Timestamp,
};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AgentStatus {
    /// `working` or `idle`.
    status: &'static str,
    pub turn: Option<RunId>,
    pub domain: String,
    pub parent: Option<Agent>,
    pub internal: bool,
    pub direct: bool,
    version: u32,
    #[serde(rename = "in")]
    pub received: u64,
    #[serde(rename = "out")]
    pub sent: u64,
    queued: usize,
    open_in: usize,
    open_out: usize,
}

impl Mail {
    pub(crate) fn project(&self, now: Timestamp) -> Value {
        let mut letters: Vec<&Letter> = self.unfinished.values().chain(&self.finished).collect();
        letters.sort_by_key(|letter| letter.envelope.id);
        let messages = letters.into_iter().map(|letter| {
            let letter = self.as_of(letter.clone(), now);
            let row = json!({
                "from": letter.envelope.from,
                "to": letter.envelope.to,
                "replyTo": letter.envelope.reply_to,
                "status": letter.matter.status,
                "resolution": letter.matter.resolution,
                "deliveryStatus": letter.transit.status,
                "handlingStatus": letter.attempts.status,
                "attempts": letter.attempts.all.len(),
                "overdue": letter.is_overdue(now),
            });
            (letter.envelope.id, row)
        });
        let imported = self.imported.iter().map(|mail| {
            let row = json!({
                "from": mail.from,
                "to": mail.to,
                "status": mail.status,
                "resolution": mail.resolution,
                "deliveryStatus": mail.delivery,
                "handlingStatus": mail.handling,
            });
            (&mail.id, row)
        });
        let items = self.items.iter().map(|(id, item)| {
            let item = self.item_as_of(item.clone(), now);
            (id, json!({"agent": item.agent, "state": item.state, "until": item.until}))
        });
        json!({
            "sent": self.sent_total,
            "unfinished": self.unfinished.len(),
            "messages": by_id(messages),
            "inbox": by_id(items),
            "imported_total": self.imported_total,
            "imported": by_id(imported),
        })
    }

    pub(crate) fn project_team(&self, now: Timestamp) -> Value {
        json!({"agents": by_id(self.agents.keys().map(|agent| (agent, json!(self.agent_status(agent, now)))))})
    }

    /// Null for a name that is not in the directory.
    pub(crate) fn agent_status(&self, agent: &Agent, now: Timestamp) -> Option<AgentStatus> {
        let member = self.agents.get(agent)?;
        let count = |is_counted: &dyn Fn(&Letter) -> bool| {
            self.unfinished.values().filter(|letter| is_counted(letter)).count()
        };
        let turn = self.running(agent, now).map(|run| run.id);
        Some(AgentStatus {
            status: if turn.is_some() { "working" } else { "idle" },
            turn,
            domain: member.profile.domain.clone(),
            parent: member.profile.parent.clone(),
            internal: member.profile.internal,
            direct: member.profile.direct,
            version: member.version,
            received: member.received,
            sent: member.sent,
            queued: count(&|it| it.envelope.to == *agent && it.transit.status == Delivery::Queued),
            open_in: count(&|it| it.envelope.to == *agent && it.is_open()),
            open_out: count(&|it| it.envelope.from == *agent && it.is_open()),
        })
    }
}
