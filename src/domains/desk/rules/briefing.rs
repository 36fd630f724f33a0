//! What a greeting and a close can truthfully say.

use super::Visit;
use crate::domains::{
    delegation::{CardState, GrantState},
    desk::{
        events::{Briefing, DeskOutcome, Ending, Tally, Waiting},
        reading::Nature,
    },
    gate::jobs,
};

const FAILURES_NAMED_MAX: u64 = 3;

impl Visit<'_> {
    pub(super) fn greet(self) -> DeskOutcome {
        let (desk, previous) = (&self.cx.state.desk, self.guest.greeted);
        let failures_total = desk.failures_total.saturating_sub(self.guest.failures_seen);
        let named = failures_total.min(FAILURES_NAMED_MAX) as usize;
        let failed = self.guest.last_output.filter(|(_, result)| *result == Ending::Failed);
        let progress = self.known().rfind(|(_, memory)| memory.nature == Nature::Progress);
        let reminder = self.known().rfind(|(id, memory)| {
            memory.nature == Nature::Reminder
                && memory.sender == *self.sender
                && Some(id.0) > previous
        });
        let briefing = Briefing {
            previous,
            waiting: self.waiting(),
            failures_total,
            failures: desk.failures.iter().rev().take(named).rev().cloned().collect(),
            failed_output: failed.map(|(seq, _)| seq).filter(|seq| Some(*seq) > previous),
            progress: progress.map(|(id, _)| id),
            reminder: reminder.map(|(id, _)| id),
        };
        DeskOutcome::Greeted { sender: self.sender.clone(), briefing: Box::new(briefing) }
    }

    pub(super) fn close(self) -> DeskOutcome {
        let tally =
            Tally { has_open_question: self.pending().is_some(), ..self.guest.conversation.tally };
        DeskOutcome::Closed {
            sender: self.sender.clone(),
            tally,
            waiting: Box::new(self.waiting()),
        }
    }

    fn waiting(self) -> Waiting {
        let (state, now) = (self.cx.state, self.cx.now);
        let grants = state.delegations.grants.iter();
        let held = grants.filter(|(_, grant)| grant.state(now) == GrantState::Held);
        let cards = state.delegations.cards.values();
        let nonces = state.nonces.unredeemed.iter().filter(|nonce| now <= nonce.expires_at);
        let echoes = state.open_echoes(now).filter(|echo| state.awaits_yes(echo, now));
        Waiting {
            work: jobs::summary(state),
            held_grants: held.map(|(id, _)| *id).collect(),
            cards: cards.filter(|card| card.state(now) == CardState::Pending).count() as u64,
            approvals: (echoes.count() + nonces.count()) as u64,
            open_mail: state.mail.unfinished.values().filter(|it| it.is_open()).count() as u64,
        }
    }
}
