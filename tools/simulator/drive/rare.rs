//! Scenes that few ledgers come to by chance. A frozen ledger needs every new kind of event.

use super::{Domain, gate::Gate};
use crate::{
    domains::{
        common::{Outcome, Request},
        gate::GateAsk,
        mail::{Address, Agent, MailAsk, MailFact, MailOutcome, ProfileEdit, Response, RunEnd},
    },
    engine::Role,
    simulator::world::World,
};

pub(in crate::simulator) fn play_rare_scenes(world: &mut World) {
    lose_a_reply(world);
    abort_a_command(world);
}

fn lose_a_reply(world: &mut World) -> Option<()> {
    let [asker, other]: [Agent; 2] = ["di", "ed"].map(|name| name.parse().unwrap());
    let ask = |fact| Request::from(MailAsk { fact, texts: vec!["text".into(); 2], key: None });
    for agent in [asker.clone(), other.clone()] {
        world.operator(ask(MailFact::EditAgent {
            agent,
            is_new: true,
            edit: ProfileEdit::default(),
        }));
    }
    let mut submit =
        |agent: &Agent, fact| world.submit_as(Role::Agent, agent.as_str(), ask(fact))?.ok();
    let send = |from: &Agent, address, response| MailFact::Send {
        from: from.clone(),
        address,
        response,
        due: None,
    };
    let sent = submit(&asker, send(&asker, Address::To(other.clone()), Response::Required))?;
    let id = sent.outcomes().find_map(|outcome| match outcome {
        Outcome::Mail(MailOutcome::Sent(it)) => Some(it.id),
        _ => None,
    })?;
    submit(&other, MailFact::Next { agent: other.clone() });
    submit(&other, send(&other, Address::ReplyTo(id), Response::None));
    submit(&asker, MailFact::Next { agent: asker.clone() });
    let lost = MailFact::EndRun {
        agent: asker.clone(),
        run: None,
        result: RunEnd::Failed,
        undelivered: true,
    };
    submit(&asker, lost).map(drop)
}

fn abort_a_command(world: &mut World) -> Option<()> {
    let mut gate = Gate::default();
    let (id, _) = (0..200).find_map(|_| {
        gate.step(world);
        world.operator(Request::next_command())?.started()
    })?;
    world.operator(GateAsk::Abort { id }.into()).map(drop)
}
