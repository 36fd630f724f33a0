//! Masking and reading a request's text before it takes the store, which can take seconds.
//!
//! A reading depends on a little of the state, its [`Basis`]. The handle reads with the store free,
//! takes the store, and commits if the basis is still the same. If not, it reads again.

use super::{
    domain::Intake,
    machine::{Draft, Ledger},
    mask::masked,
    request::Request,
};
use crate::{
    Error, Result,
    domains::{
        Ask, State,
        delegation::DelegationAsk,
        desk::{Comparisons, DeskBasis, DeskReader, DeskRequest},
        gate::{GateAsk, Reading, Room, SpeechReading, read, read_speech},
        notes::{Content, Entry, EntryAsk, entry_draft, history_draft},
        policy::Policy,
        requests::{ReadCall, RequestsAsk},
    },
    time::Timestamp,
};

/// Shorter text is read in less time than a sync takes.
const LONG_TEXT_BYTES: usize = 2 << 10;
const ROUNDS_MAX: usize = 16;

/// What was made of a request ahead of time. Whatever is missing is made as it is drafted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Readings {
    /// Whether masking changed anything, once it has been done.
    pub is_masked: Option<bool>,
    /// The whole input, if it depends on nothing but the basis.
    pub draft: Option<Draft>,
    /// Those of the notes that follow it.
    pub following: Vec<Draft>,
    pub call: Option<ReadCall>,
    /// With the open targets that it was read for.
    speech: Option<(Vec<String>, SpeechReading)>,
    /// Each cited message as it was claimed, masked, and read.
    cited: Vec<(String, String, Reading)>,
}

impl Readings {
    pub(crate) fn speech(&self, state: &State, body: &str, now: Timestamp) -> SpeechReading {
        match &self.speech {
            Some((open, reading)) if *open == open_targets(state, now) => reading.clone(),
            _ => read_speech(state, body, now),
        }
    }

    /// A cited message's masked text and its reading.
    pub(crate) fn cited(&self, claimed: &str) -> Option<(String, Reading)> {
        let (_, body, reading) = self.cited.iter().find(|(own, ..)| own == claimed)?;
        Some((body.clone(), reading.clone()))
    }
}

fn open_targets(state: &State, now: Timestamp) -> Vec<String> {
    state.open_echoes(now).map(|echo| echo.command.target().to_owned()).collect()
}

struct Basis {
    policy: Policy,
    room: Room,
    open_targets: Vec<String>,
    desk: DeskBasis,
}

impl Ask {
    /// About how much text it carries.
    pub(super) fn text_bytes(&mut self) -> usize {
        let whole = match &*self {
            Ask::Notes(EntryAsk::Append(entry) | EntryAsk::Overhear(entry)) => entry.rough_bytes(),
            Ask::Delegation(DelegationAsk::Authorize { action, .. }) => action.len(),
            Ask::Requests(RequestsAsk::Call(call)) => call.args.len(),
            ask => cited_bodies(ask).map(String::len).sum(),
        };
        whole + self.free_texts().iter().map(|text| text.len()).sum::<usize>()
    }
}

impl Entry {
    /// Whether it is a message that should be read before it takes a shared store.
    pub(crate) fn is_long(&self) -> bool {
        matches!(&self.content, Content::Message(message) if message.body.len() > LONG_TEXT_BYTES)
    }
}

fn cited_bodies(ask: &Ask) -> impl Iterator<Item = &String> {
    let messages = match ask {
        Ask::Gate(GateAsk::Propose(message)) => [Some(message), None],
        Ask::Gate(GateAsk::Relay { ask, yes, .. }) => [Some(ask), yes.as_ref()],
        _ => [None, None],
    };
    messages.into_iter().flatten().map(|message| &message.body)
}

impl Ledger {
    /// If it reads ahead, it returns with the store held, so that the readings stay true.
    pub(super) fn read_ahead(&mut self, request: &mut Request, text_bytes: usize) -> Result<()> {
        // A rehearsal by a handle that has the store is about the state that the handle has seen.
        let may_release = self.is_shared() && !(self.holds_lease() && request.is_dry_run);
        let is_long = may_release && text_bytes > LONG_TEXT_BYTES;
        if !is_long && !matches!(request.ask, Ask::Desk(_)) {
            return Ok(());
        }
        let (mut basis, mut comparisons) = (self.basis(&request.ask)?, Comparisons::default());
        for _ in 0..ROUNDS_MAX {
            self.give_way();
            let earlier = request.readings.is_masked;
            request.readings = self.read(&mut request.ask, &basis, &mut comparisons)?;
            request.readings.is_masked = request.readings.is_masked.max(earlier);
            if !request.is_dry_run {
                request.readings.following = request
                    .following
                    .iter()
                    .map(|it| entry_draft(&basis.policy, it.clone()))
                    .collect::<Result<_>>()?;
                self.take_turn()?;
            }
            self.caller.check_token()?;
            let now = self.basis(&request.ask)?;
            if now.policy.settings() == basis.policy.settings()
                && (&now.open_targets, &now.desk) == (&basis.open_targets, &basis.desk)
            {
                return Ok(());
            }
            basis = now;
        }
        Err(Error::Busy("the ledger is busy: it kept changing while the text was read".into()))
    }

    fn basis(&mut self, ask: &Ask) -> Result<Basis> {
        let (now, session) = (self.now()?, self.session()?);
        let mut basis = Basis {
            policy: session.state().policy.clone(),
            room: session.state().default_room(),
            open_targets: Vec::new(),
            desk: DeskBasis::default(),
        };
        match ask {
            Ask::Gate(GateAsk::Say { .. }) => {
                basis.open_targets = open_targets(session.state(), now)
            }
            Ask::Desk(DeskRequest { sender, ask, .. }) => {
                basis.desk = DeskBasis::of(session, sender, ask)?
            }
            _ => {}
        }
        Ok(basis)
    }

    fn read(&mut self, ask: &mut Ask, basis: &Basis, seen: &mut Comparisons) -> Result<Readings> {
        let (policy, vocabulary) = (&basis.policy, basis.policy.vocabulary());
        let mut readings = Readings { is_masked: Some(ask.mask(policy)), ..Readings::default() };
        for claimed in cited_bodies(ask) {
            let body = masked(policy, claimed.clone());
            let reading = read::message(&body, None, vocabulary);
            readings.cited.push((claimed.clone(), body, reading));
        }
        match &*ask {
            Ask::Notes(EntryAsk::Append(entry)) => {
                readings.draft = Some(entry_draft(policy, entry.clone().or_in(&basis.room))?)
            }
            Ask::Notes(EntryAsk::Overhear(entry)) => {
                readings.draft = Some(history_draft(policy, entry.clone())?);
            }
            Ask::Requests(RequestsAsk::Call(call)) => readings.call = Some(call.read(policy)?),
            Ask::Gate(GateAsk::Say { body, .. }) => {
                let open: Vec<&str> = basis.open_targets.iter().map(String::as_str).collect();
                let reading = read::speech(body, &open, vocabulary);
                readings.speech = Some((basis.open_targets.clone(), reading));
            }
            Ask::Desk(DeskRequest { sender, source, ask }) => {
                let (records, basis) = (self.records(), &basis.desk);
                let mut reader = DeskReader { records, policy, basis, comparisons: seen };
                readings.draft = Some(reader.draft(sender.clone(), *source, ask.clone())?);
            }
            _ => {}
        }
        Ok(readings)
    }
}
