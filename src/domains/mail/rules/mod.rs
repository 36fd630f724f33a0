//! Agent mail. A message stays in the hot state only while something can still happen to it.

mod directory;
mod inbox;
mod letter;
mod post;
mod projection;
mod runs;

use std::collections::{BTreeMap, VecDeque};

pub(crate) use inbox::Item;
pub(crate) use letter::Letter;
pub(crate) use projection::AgentStatus;
use serde::{Deserialize, Serialize};

use self::directory::Member;
use super::events::{
    Agent, Business, Closure, ForeignMail, ItemId, MailFact, MailId, MailOutcome, Reopened, RunEnd,
};
use crate::{
    Result,
    domains::common::{
        Archive, Code, Context, Event, Fact, Key, Lookup, Outcome, archive, push_recent,
    },
    engine::Seq,
    time::Timestamp,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Mail {
    pub agents: BTreeMap<Agent, Member>,
    /// Declared collaborations, each with the input that holds its description.
    pub collaborations: BTreeMap<(Agent, Agent), Seq>,
    /// Observed traffic, by the sender and the recipient of each thread's first message.
    pub traffic: BTreeMap<(Agent, Agent), Traffic>,
    pub unfinished: BTreeMap<MailId, Letter>,
    pub items: BTreeMap<ItemId, Item>,
    sent_total: u64,
    imported_total: u64,
    /// The latest that have finished, and the latest that were imported.
    finished: VecDeque<Letter>,
    imported: VecDeque<ForeignMail>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Traffic {
    pub messages: u64,
    pub replies: u64,
    pub answered: u64,
}

/// Outcomes, or the reason for refusing.
type Decision = std::result::Result<Vec<MailOutcome>, Code>;

fn require(holds: bool, otherwise: Code) -> std::result::Result<(), Code> {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub(super) fn decide(cx: Context, fact: &MailFact) -> Result<Vec<Outcome>> {
    let decision = match fact {
        MailFact::EditAgent { agent, is_new, edit } => directory::edit(cx, agent, *is_new, edit),
        MailFact::Link { link, from, to, removes } => {
            directory::link(cx, *link, from, to, *removes)
        }
        MailFact::Send { from, address, response, due } => {
            post::send(cx, from, address, *response, *due)?
        }
        MailFact::Act { id, from, action } => post::act(cx, *id, from, *action)?,
        MailFact::StartRun { agent } => runs::start(cx, agent),
        MailFact::Next { agent } => runs::next(cx, agent),
        MailFact::EndRun { agent, run, result, undelivered } => {
            runs::end(cx, agent, *run, *result, *undelivered)
        }
        MailFact::AddItem { agent, .. } => inbox::add(cx, agent),
        MailFact::ActOnItem { id, agent, action } => inbox::act(cx, *id, agent.as_ref(), *action)?,
        MailFact::Imported(_) => Ok(Vec::new()),
    };
    // The rules above see a turn that has run out as over; this makes the log say so too.
    let timed_out = runs::end_all(cx, |expires_at| expires_at < cx.now);
    let decided =
        decision.unwrap_or_else(|code| vec![MailOutcome::MailRefused { code, via: None }]);
    let mut outcomes = Vec::new();
    for outcome in timed_out.into_iter().chain(decided) {
        let reopened = reopened_by(cx, &outcome)?;
        outcomes.extend([Outcome::Mail(outcome)].into_iter().chain(reopened.map(Into::into)));
    }
    Ok(outcomes)
}

/// A request is closed as its reply is handed over, and the runner may then report that it never got there.
fn reopened_by(cx: Context, outcome: &MailOutcome) -> Result<Option<Reopened>> {
    let (&MailOutcome::Undelivered { id: reply }, true) =
        (outcome, cx.policy().rules().reopens_unanswered_requests())
    else {
        return Ok(None);
    };
    let stored = |id| cx.state.mail.stored(cx.lookup, id);
    let request =
        stored(reply)?.and_then(|it| it.envelope.reply_to).map(stored).transpose()?.flatten();
    let answered = request.filter(|it| it.matter.status == Business::Answered);
    Ok(answered.map(|request| Reopened { id: request.envelope.id, reply }))
}

/// Ends every turn, since its runner reports to the ledger that this one was restored from.
pub(crate) fn abandon(cx: Context) -> Vec<Outcome> {
    runs::end_all(cx, |_| true).into_iter().map(Outcome::Mail).collect()
}

impl Mail {
    /// A message as it stands at `now`, wherever it is kept.
    pub(crate) fn letter(
        &self,
        lookup: &Lookup,
        id: MailId,
        now: Timestamp,
    ) -> Result<Option<Letter>> {
        Ok(self.stored(lookup, id)?.map(|letter| self.as_of(letter, now)))
    }

    fn stored(&self, lookup: &Lookup, id: MailId) -> Result<Option<Letter>> {
        match self.unfinished.get(&id) {
            Some(letter) => Ok(Some(letter.clone())),
            None => archive::get(lookup, &Key::Mail(id)),
        }
    }

    /// A turn that has run out has interrupted its messages, though no event may say so yet.
    pub(crate) fn as_of(&self, mut letter: Letter, now: Timestamp) -> Letter {
        let run = self.agents.get(&letter.envelope.to).and_then(|member| member.run.as_ref());
        if let Some(run) =
            run.filter(|run| run.expires_at < now && run.letters.contains(&letter.envelope.id))
        {
            letter.attempts.end(RunEnd::Interrupted, run.expires_at, None);
        }
        letter
    }

    fn is_full(&self, cx: Context, agent: &Agent) -> bool {
        let cap = cx.policy().settings().mail.max_unfinished as usize;
        let letters =
            || self.unfinished.values().filter(|letter| letter.envelope.to == *agent).count();
        let items = || self.items.values().filter(|item| item.agent == *agent).count();
        self.unfinished.len() + self.items.len() >= cap && letters() + items() >= cap
    }

    pub(super) fn apply(&mut self, archive: &mut Archive, event: &Event) -> Result<()> {
        if let Some(Fact::Mail(MailFact::Imported(foreign))) = event.fact() {
            self.imported_total += 1;
            push_recent(&mut self.imported, foreign.clone());
        }
        if let Some(Reopened { id, .. }) = event.outcome().and_then(Outcome::extension)
            && let Some(mut request) = self.stored(archive, *id)?
        {
            request.reopen(event.recorded_at);
            let traffic = self.traffic_of(archive, &request)?;
            traffic.answered = traffic.answered.saturating_sub(1);
            self.file(archive, request);
        }
        let Some(Outcome::Mail(outcome)) = event.outcome() else { return Ok(()) };
        self.apply_to_directory(outcome, event);
        self.apply_to_inbox(archive, outcome, event)?;
        let letter = match outcome {
            MailOutcome::Sent(envelope) => Some(Letter::new(envelope.clone(), event.recorded_at)),
            other => other.mail().map(|id| self.stored(archive, id)).transpose()?.flatten(),
        };
        let Some(mut letter) = letter else { return Ok(()) };
        letter.apply(outcome, event);
        self.apply_to_runs(outcome, &letter);
        self.count(archive, outcome, &letter)?;
        if let MailOutcome::Sent(sent) = outcome
            && let Some(mut answered) =
                sent.reply_to.map(|id| self.stored(archive, id)).transpose()?.flatten()
        {
            answered.reply = Some(sent.id);
            self.file(archive, answered);
        }
        self.file(archive, letter);
        Ok(())
    }

    /// The counts between the sender and the recipient of its thread's first message.
    fn traffic_of(&mut self, lookup: &Lookup, letter: &Letter) -> Result<&mut Traffic> {
        let envelope = &letter.envelope;
        let first =
            envelope.reply_to.map(|_| self.stored(lookup, envelope.thread)).transpose()?.flatten();
        let first = &first.as_ref().unwrap_or(letter).envelope;
        Ok(self.traffic.entry((first.from.clone(), first.to.clone())).or_default())
    }

    fn count(&mut self, lookup: &Lookup, outcome: &MailOutcome, letter: &Letter) -> Result<()> {
        let (is_sent, envelope) = (matches!(outcome, MailOutcome::Sent(_)), &letter.envelope);
        if !is_sent && !matches!(outcome, MailOutcome::Closed { resolution: Closure::Reply, .. }) {
            return Ok(());
        }
        let traffic = self.traffic_of(lookup, letter)?;
        match (is_sent, envelope.reply_to) {
            (true, None) => traffic.messages += 1,
            (true, Some(_)) => traffic.replies += 1,
            (false, _) => traffic.answered += 1,
        }
        if is_sent {
            self.sent_total += 1;
            self.agents.get_mut(&envelope.from).into_iter().for_each(|sender| sender.sent += 1);
            self.agents
                .get_mut(&envelope.to)
                .into_iter()
                .for_each(|recipient| recipient.received += 1);
        }
        Ok(())
    }

    fn file(&mut self, archive: &mut Archive, letter: Letter) {
        let id = letter.envelope.id;
        self.finished.retain(|finished| finished.envelope.id != id);
        if letter.is_finished() {
            self.unfinished.remove(&id);
            archive::put(archive, Key::Mail(id), &letter);
            push_recent(&mut self.finished, letter);
        } else {
            self.unfinished.insert(id, letter);
        }
    }
}
