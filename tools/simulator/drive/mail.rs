//! Agents that write to each other, runners that die, and agents that touch others' mail.

use super::Domain;
use crate::{
    domains::{
        common::{Outcome, Receipt},
        mail::{
            Address, Agent, Due, ForeignMail, ItemAction, ItemId, LinkKind, MailAction, MailAsk,
            MailFact, MailId, MailOutcome, ProfileEdit, Response, RunEnd,
        },
    },
    engine::Role,
    simulator::world::World,
};

const AGENTS: [&str; 3] = ["ada", "bo", "cy"];

#[derive(Default)]
pub(super) struct Mail {
    /// Each with its sender and its recipient.
    sent: Vec<(MailId, Agent, Agent)>,
    items: Vec<(ItemId, Agent)>,
    /// Those that have begun a turn and not reported on it.
    busy: Vec<Agent>,
}

impl Mail {
    pub(super) fn new(world: &mut World) -> Self {
        for agent in AGENTS.map(|name| name.parse().unwrap()) {
            let fact = MailFact::EditAgent { agent, is_new: true, edit: ProfileEdit::default() };
            world.operator(MailAsk { fact, texts: Vec::new(), key: None }.into()).unwrap();
        }
        Self::default()
    }

    /// The fact, and the agent whose token it is sent under, if it is not an operator's.
    fn choose(&self, world: &mut World) -> (MailFact, Option<Agent>) {
        let (mut agent, other) = (any_agent(world), any_agent(world));
        let is_rightful = !world.one_in(8);
        let response = world.pick(&[Response::Required, Response::Required, Response::None]);
        let due = world.one_in(8).then_some(Due::InSecs(60));
        let roll = world.rng.u8(..100);
        let fact = match (
            roll,
            world.rng.choice(self.sent.iter().rev().take(6)).cloned(),
            world.recall(&self.items),
        ) {
            (0..16, Some((id, _, to)), _) => {
                agent = if is_rightful { to } else { agent };
                MailFact::Send { from: agent.clone(), address: Address::ReplyTo(id), response, due }
            }
            (16..28, Some((id, from, to)), _) => {
                use MailAction::*;
                let action =
                    world.pick(&[Retry, Retry, Retry, NoReply, NoReply, Cancel, Supersede]);
                let owner = if action == NoReply { to } else { from };
                agent = if is_rightful { owner } else { agent };
                MailFact::Act { id, from: agent.clone(), action }
            }
            (28..34, _, Some((id, owner))) => {
                use ItemAction::*;
                let action = world.pick(&[Reply, NoReply, Defer(Due::InSecs(60)), Retry, Sent]);
                if matches!(action, Retry | Sent) {
                    return (MailFact::ActOnItem { id, agent: None, action }, None);
                }
                agent = if is_rightful { owner } else { agent };
                MailFact::ActOnItem { id, agent: Some(agent.clone()), action }
            }
            (34..37, ..) => {
                let (origin, from) = ("forum".into(), "dave".into());
                return (MailFact::AddItem { agent, origin, from }, None);
            }
            (37, ..) => {
                let link = world.pick(&[LinkKind::Collaboration, LinkKind::Organization]);
                return (
                    MailFact::Link { link, from: agent, to: other, removes: world.one_in(3) },
                    None,
                );
            }
            (38, ..) => return (MailFact::Imported(foreign_mail(world)), None),
            (39..66, ..) => MailFact::Next { agent: agent.clone() },
            (66..69, ..) => MailFact::StartRun { agent: agent.clone() },
            (69..87, ..) => {
                use RunEnd::*;
                agent = self.busy.first().filter(|_| is_rightful).cloned().unwrap_or(agent);
                let result = world.pick(&[Completed, Completed, Interrupted, Failed]);
                let undelivered = result == Failed && world.rng.bool();
                MailFact::EndRun { agent: agent.clone(), run: None, result, undelivered }
            }
            _ => {
                let address = Address::To(other.clone());
                MailFact::Send { from: agent.clone(), address, response, due }
            }
        };
        (fact, Some(if world.one_in(30) { other } else { agent }))
    }
}

impl Domain for Mail {
    fn step(&mut self, world: &mut World) {
        let (fact, caller) = self.choose(world);
        let mut texts = vec![format!("text {}", world.rng.u32(..)); 2];
        texts.extend(matches!(fact, MailFact::Imported(_)).then(|| "{}".into()));
        let request = MailAsk { fact, texts, key: None }.into();
        let receipt = match caller {
            Some(name) => world.submit_as(Role::Agent, name.as_str(), request).and_then(Result::ok),
            None => world.operator(request),
        };
        for outcome in receipt.iter().flat_map(Receipt::outcomes) {
            match outcome.clone() {
                Outcome::Mail(MailOutcome::Sent(it)) => self.sent.push((it.id, it.from, it.to)),
                Outcome::Mail(MailOutcome::ItemAdded { id, agent }) => self.items.push((id, agent)),
                Outcome::Mail(MailOutcome::RunBegan { agent, .. }) => self.busy.push(agent),
                Outcome::Mail(MailOutcome::RunEnded { agent, .. }) => {
                    self.busy.retain(|it| *it != agent)
                }
                _ => {}
            }
        }
    }
}

/// History from another system, which must reach nobody.
fn foreign_mail(world: &mut World) -> ForeignMail {
    let id = format!("msg_{}", world.rng.u32(..));
    ForeignMail {
        thread: id.clone(),
        id,
        from: world.pick(&AGENTS).into(),
        to: world.pick(&AGENTS).into(),
        status: "open".into(),
        resolution: None,
        delivery: "queued".into(),
        handling: None,
    }
}

fn any_agent(world: &mut World) -> Agent {
    world.pick(&AGENTS).parse().unwrap()
}
