//! What weftlog's personas post in the room about a commit.
//!
//! The posts share the commit's sync. For a room outside the ledger, they are then outgoing.

use std::ops::Range;

use super::{
    fact::Fact,
    kind::OutcomeKind,
    machine::{Draft, Record, Session},
    outcome::Outcome,
};
use crate::{
    Result,
    domains::{
        gate::{Persona, Posted, Quote, Room},
        requests,
        room::{Carrier, announcement},
    },
    engine::{Sender, Seq, Source},
};

/// A commit that is about to be staged. The session's state is the one before it.
pub(crate) struct PostContext<'a> {
    pub session: &'a Session,
    pub input: &'a Record,
    pub outcomes: &'a [Outcome],
}

pub(crate) struct PostDraft {
    pub persona: Persona,
    /// Everyone, if none.
    pub to: Option<Sender>,
    pub room: Room,
    /// The input that it carries out or answers.
    pub about: Seq,
    pub text: String,
    pub quote: Option<Quote>,
}

impl PostContext<'_> {
    /// A post by the concierge, about this commit's input.
    pub(crate) fn concierge(&self, room: &Room, text: String) -> PostDraft {
        PostDraft { persona: Persona::Concierge, ..PostDraft::daemon(room, self.input.seq(), text) }
    }
}

impl PostDraft {
    pub(crate) fn daemon(room: &Room, about: Seq, text: String) -> Self {
        Self { persona: Persona::Daemon, to: None, room: room.clone(), about, text, quote: None }
    }

    /// Ends it with part of an event's text, unless that part is empty.
    pub(crate) fn followed_by(
        mut self,
        separator: &str,
        quoted: &Record,
        bytes: Range<usize>,
    ) -> Self {
        if !bytes.is_empty() {
            self.text.push_str(separator);
            self.quote = Some(Quote::new(quoted, bytes, self.text.len()));
        }
        self
    }
}

impl Quote {
    pub(crate) fn new(of: &Record, bytes: Range<usize>, insert_at: usize) -> Self {
        Self {
            of: of.seq(),
            start_byte: bytes.start as u32,
            end_byte: bytes.end as u32,
            insert_at_byte: insert_at as u32,
        }
    }
}

pub(super) fn draft_posts(cx: PostContext) -> Result<Vec<Draft>> {
    let (state, mut drafts) = (cx.session.state(), Vec::new());
    let posts = cx.outcomes.iter().filter_map(|outcome| outcome.post(&cx).transpose());
    let of_requests = requests::posts(&cx)?.into_iter().map(Ok);
    for post in announcement(cx.input).map(Ok).into_iter().chain(posts).chain(of_requests) {
        let post = post?;
        let policy = &state.policy;
        let is_of_requests = policy.requests().is_some()
            && (!policy.concierge_is_on() && policy.chatops().allowed_senders.is_empty()
                || requests::is_about_a_request(&cx, &post));
        let PostDraft { persona, to, room, about, text, quote } = post;
        let persona = if is_of_requests { Persona::Requests } else { persona };
        // safehoused takes only the personas in its own configuration.
        let is_unknown = persona == Persona::Requests
            && state.delivery.channel_to(&room).is_some_and(|it| it.carrier == Carrier::Safehoused);
        let persona = if is_unknown { Persona::Concierge } else { persona };
        // Only one program may speak as the daemon.
        let persona = if state.delivery.loom_answers() { Persona::Concierge } else { persona };
        let (sender, to) =
            (state.policy.persona(persona), to.unwrap_or_else(|| Sender::normalised("*")));
        let posted = Posted { sender, to, room, persona, about, quote };
        drafts.push(Draft::new(Source::Room, Fact::Posted(posted)).with_text(text));
    }
    Ok(drafts)
}
