//! `erase --before`: which old text is no longer needed by anything that is pending.

use std::collections::BTreeSet;

use super::{Position, query::bound};
use crate::{
    Error, Result,
    domains::{
        State,
        common::{Fact, Ledger, Lookup, Record, quote_of},
        delegation::{CardState, GrantState},
        gate::{Command, Stance},
    },
    engine::Seq,
    time::Timestamp,
};

pub(super) struct Retention {
    /// The first event that is too new, or the time from which events are.
    end: (Option<Seq>, Option<Timestamp>),
    /// Each is kept, and so are the posts about it.
    pending: BTreeSet<Seq>,
    /// The agent has to cite the ask and the yes of an open echo by their text.
    echoes: Vec<(Seq, Command)>,
    asked_since: Timestamp,
}

impl Retention {
    /// `is_copy` says that it repeats a text which goes.
    pub(super) fn takes(&self, record: &Record, is_copy: bool) -> bool {
        let Self { end: (end, until), pending, echoes, asked_since } = self;
        let event = &record.event;
        let is_old = end.is_some_and(|end| event.seq < end)
            || until.is_some_and(|until| event.recorded_at < until);
        let is_needed = match event.fact() {
            // Why text is gone is part of the audit.
            Some(Fact::Erased { .. }) => true,
            Some(Fact::Posted(post)) => pending.contains(&post.about),
            _ => event.live_utterance().is_some_and(|message| {
                let is_ask = |command| {
                    event.recorded_at >= *asked_since && message.reading.command() == Some(command)
                };
                let is_yes = |echo| event.seq > echo && message.reading.reply.stance == Stance::Yes;
                echoes.iter().any(|(echo, command)| is_ask(command) || is_yes(*echo))
            }),
        };
        is_copy || is_old && !is_needed && !pending.contains(&event.seq)
    }
}

impl Ledger {
    pub(super) fn retention(&mut self, before: &Position) -> Result<Retention> {
        let (now, session) = (self.now()?, self.session()?);
        let end = bound(Some(before), session)?;
        if end.1.is_some_and(|time| time > now) {
            return Err(Error::invalid(
                "--before is in the future; for all that is there now, give `head`",
            ));
        }
        let (state, past) = (session.state(), session.past());
        let mut pending = state.pending_inputs(&past, now)?;
        for (_, channel) in state.delivery.channels() {
            for outgoing in channel.outgoing(&past, Seq(0), usize::MAX)? {
                let post = session.record(outgoing.post)?.event;
                pending.insert(post.seq);
                pending.extend(quote_of(&post).map(|quote| quote.of));
                // A card that has not been sent has to keep its request's text too.
                pending.extend(post.cites());
            }
        }
        let age_millis = i64::from(state.policy.concierge().max_message_age_secs) * 1000;
        Ok(Retention {
            end,
            pending,
            echoes: state.open_echoes(now).map(|echo| (echo.seq, echo.command.clone())).collect(),
            asked_since: Timestamp::from_millis(now.millis() - age_millis).unwrap_or_default(),
        })
    }
}

impl State {
    /// The inputs whose text something that has not ended rests on.
    fn pending_inputs(&self, past: &Lookup, now: Timestamp) -> Result<BTreeSet<Seq>> {
        let Self { outbox, delegations, mail, .. } = self;
        let mut inputs = BTreeSet::from_iter(self.unheard_messages(past, now)?);
        for request in self.requests.all_open(past)?.iter().filter(|it| it.state(now).is_open()) {
            inputs.extend(request.ballots.iter().map(|it| it.seq).chain([request.id.0]));
        }
        let waiting = outbox.all_waiting(past)?;
        let orders = waiting.iter().chain(outbox.started.values().map(|(order, _)| order));
        let nonces = self.nonces.unredeemed.iter().filter(|it| now <= it.expires_at);
        let warrants = orders.map(|it| &it.warrant).chain(nonces.map(|it| &it.warrant));
        inputs.extend(
            warrants.flat_map(|it| it.words().map(|word| word.message).chain([it.request])),
        );
        let held = delegations.grants.iter().filter(|(_, it)| it.state(now) == GrantState::Held);
        inputs.extend(held.map(|(id, _)| id.0));
        for (id, card) in &delegations.cards {
            if matches!(card.state(now), CardState::Pending | CardState::Approved) {
                inputs.extend(card.answered.iter().map(|it| it.seq).chain([id.0]));
            }
        }
        inputs.extend(mail.unfinished.keys().map(|id| id.0));
        inputs.extend(
            mail.items.iter().flat_map(|(id, it)| [Some(id.0), it.reply, it.note]).flatten(),
        );
        inputs.extend(self.desk.memories.keys().map(|id| id.0));
        inputs.extend(self.jobs.unsaid(past)?.into_iter().map(|(seq, ..)| seq));
        Ok(inputs)
    }
}
