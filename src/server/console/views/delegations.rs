//! Delegations, held against committed, and the cards that wait for an answer.

use maud::{Markup, html};
use serde_json::json;

use super::super::{
    frame::{Page, Section},
    params::{Params, url},
    parts::{self, Tone},
};
use crate::{
    Error, Result,
    domains::{
        common::{ERASED, Ledger, Request, Row, Session},
        delegation::{
            ANY_SCOPE, Card, CardId, CardState, DelegationAsk, DelegationId, Grant, GrantState,
            Mode, Ruling,
        },
    },
    engine::{Role, Seq},
    text::escape,
    time::Timestamp,
};

const CHARS_MAX: usize = 1000;
const CARDS_IN_HISTORY_MAX: usize = 5;

/// What one of this view's forms asks for.
pub(in super::super) fn request(form: &Params) -> Result<Request> {
    let (id, by) = (form.require("id")?, form.require("by")?.to_owned());
    let ruling = match form.require("do")? {
        answer @ ("approve" | "deny") => {
            return Ok(DelegationAsk::AnswerCard {
                card: id.parse()?,
                by,
                approves: answer == "approve",
            }
            .into());
        }
        "commit" => Ruling::Commit {
            mode: clap::ValueEnum::from_str(form.require("mode")?, false)
                .map_err(Error::invalid)?,
            scope: form.get("scope").unwrap_or(ANY_SCOPE).into(),
        },
        "discard" => Ruling::Discard,
        "revoke" => Ruling::Revoke,
        _ => return Err(Error::invalid("`do` is commit, discard, revoke, approve or deny")),
    };
    Ok(DelegationAsk::Rule { id: id.parse()?, by, ruling }.into())
}

/// A state as the projection spells it.
fn word(state: impl serde::Serialize) -> String {
    json!(state).as_str().unwrap_or_default().into()
}

struct Desk<'a> {
    session: &'a Session,
    now: Timestamp,
    /// Whom the viewer may act as. It is empty for one who cannot write.
    operators: &'a [String],
}

pub(in super::super) fn view(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    let may_write = ledger.caller.role == Role::Operator;
    let now = ledger.now()?;
    let session = ledger.session()?;
    let (settings, all) = (session.state().policy.settings(), &session.state().delegations);
    let operators =
        settings.delegation.operators.as_ref().unwrap_or(&settings.concierge.allowed_senders);
    let desk = Desk { session, now, operators: if may_write { operators } else { &[] } };
    let grants = |states: &[GrantState]| -> Result<Vec<Markup>> {
        let chosen = all.grants.iter().filter(|(_, grant)| states.contains(&grant.state(now)));
        chosen.rev().map(|(id, grant)| desk.grant(*id, grant)).collect()
    };
    let open = all
        .cards
        .iter()
        .filter(|(_, card)| matches!(card.state(now), CardState::Pending | CardState::Approved));
    let cards: Vec<Markup> =
        open.rev().map(|(id, card)| desk.card(*id, card)).collect::<Result<_>>()?;
    let column = |title: &str, meaning: &str, items: Vec<Markup>, none: Markup| {
        html! {
            section {
                h2.section { (title) " " span.dim { (meaning) } }
                @if items.is_empty() { div.card { (none) } }
                @for item in items { (item) }
            }
        }
    };
    let ended = grants(&[GrantState::Discarded, GrantState::Expired, GrantState::Revoked])?;
    let body = html! {
        header.title {
            div {
                h1 { "Delegations" }
                p.dim {
                    "Words in the room only hold a grant. It takes an operator's commit to give it effect."
                    @if !may_write { " Acting here needs an operator's token and " code { "weftlog serve" } "." }
                }
            }
        }
        @if let Some(seq) = params.seq("done")? { (desk.receipt(seq)?) }
        div.halves {
            (column("Held", "allows nothing yet", grants(&[GrantState::Held])?,
                parts::empty("Nothing is held", "A grant appears here when an operator tells the agent what it may do from now on.")))
            (column("Committed", "in effect", grants(&[GrantState::Committed])?,
                parts::empty("Nothing is committed", "The agent has no delegated authority.")))
        }
        @if !cards.is_empty() {
            h2.section { "Approval cards " span.dim { "each is good for one action, once" } }
            div.halves { @for card in cards { (card) } }
        }
        @if !ended.is_empty() {
            h2.section { "Ended" }
            div.halves { @for grant in ended { (grant) } }
        }
    };
    Ok(Page::new(Section::Delegations, "Delegations", body))
}

fn scope(scope: &str) -> Markup {
    html! { @if scope == ANY_SCOPE { "every scope" } @else { "scope " code { (escape::html(scope)) } } }
}

impl Desk<'_> {
    /// What the rules made of a form. It is read from the log, so a URL cannot make one up.
    fn receipt(&self, seq: Seq) -> Result<Markup> {
        crate::domains::audit::Position::from(seq).resolve(self.session)?;
        let row = Row::bare(self.session.record(seq)?);
        let tone = if row.code().is_some() { Tone::Bad } else { Tone::Good };
        let content = html! { (parts::words(&row, CHARS_MAX)) " (" (parts::event_link(seq)) ")" };
        Ok(html! { @if row.outcome().is_some() { (parts::notice(tone, content)) } })
    }

    fn quote(&self, seq: Seq) -> Result<Markup> {
        let record = self.session.record(seq)?;
        let text = record.text().unwrap_or(ERASED);
        Ok(html! { @if !text.is_empty() { blockquote.said { (parts::clipped(text, CHARS_MAX)) } } })
    }

    fn form(&self, id: &dyn std::fmt::Display, controls: Markup) -> Markup {
        html! {
            @if !self.operators.is_empty() {
                form.decide method="post" action="/delegations" {
                    input type="hidden" name="id" value=(id);
                    label {
                        span { "As" }
                        select name="by" required {
                            @if self.operators.len() > 1 { option value="" { "choose an operator" } }
                            @for name in self.operators { option value=(name) { (escape::line(name)) } }
                        }
                    }
                    (controls)
                }
            }
        }
    }

    fn grant(&self, id: DelegationId, grant: &Grant) -> Result<Markup> {
        let state = grant.state(self.now);
        let acts = [
            Some(("Granted".to_owned(), &grant.granted)),
            grant.committed.as_ref().map(|act| ("Committed".into(), act)),
            grant.ended.as_ref().map(|(how, act)| (format!("{how:?}"), act)),
        ];
        let mut history: Vec<(Seq, String, Timestamp)> = Vec::new();
        for (what, act) in acts.into_iter().flatten() {
            history.push((act.seq, format!("{what} by {}", act.by), act.at));
        }
        let cards = self.session.state().delegations.cards.iter().rev();
        for (card_id, card) in
            cards.filter(|(_, card)| card.delegation == id).take(CARDS_IN_HISTORY_MAX)
        {
            let raised_at = self.session.record(card_id.0)?.event.recorded_at;
            let by = card.answered.as_ref().map(|act| format!(", answered by {}", act.by));
            let what = format!("Raised {card_id}, now {}", word(card.state(self.now)));
            history.push((card_id.0, what + &by.unwrap_or_default(), raised_at));
        }
        history.sort();
        Ok(html! {
            article.card.grant id=(id) {
                header { h3 { (grant.capability) } (parts::badge(&word(state))) }
                p.dim {
                    (id) " · " (scope(&grant.scope)) " · "
                    @if grant.mode == Mode::Standing { "standing, with no cards" } @else { "a card for each action" }
                    @if state == GrantState::Held { " · expires in " (parts::span(self.now, grant.hold_expires_at)) }
                }
                (self.quote(id.0)?)
                ol.history {
                    @for (seq, what, at) in history {
                        li { a href=(parts::event_url(seq)) { (escape::html(&what)) } (parts::time(at)) }
                    }
                    li { a href=(url("/timeline", &[("target", &grant.capability)])) { "All events of this capability" } }
                }
                @if state == GrantState::Held { (self.form(&id, commit_controls())) }
                @if state == GrantState::Committed {
                    (self.form(&id, html! { div.actions { button.danger name="do" value="revoke" { "Revoke" } } }))
                }
            }
        })
    }

    fn card(&self, id: CardId, card: &Card) -> Result<Markup> {
        let state = card.state(self.now);
        // Nobody should approve an action that they could not read to its end.
        let action = self.session.record(id.0)?;
        let is_whole = action.text().is_some_and(|text| parts::cut(text, CHARS_MAX).1.is_empty());
        let controls = html! {
            div.actions {
                @if state == CardState::Pending && is_whole { button.primary name="do" value="approve" { "Approve" } }
                button name="do" value="deny" { "Deny" }
            }
        };
        Ok(html! {
            article.card.grant id=(id) {
                header { h3 { (card.capability) } (parts::badge(&word(state))) }
                p.dim {
                    a href=(parts::event_url(id.0)) { (id) } " · under " (card.delegation) " · "
                    (scope(&card.scope)) " · expires in " (parts::span(self.now, card.expires_at))
                }
                (self.quote(id.0)?)
                @if state == CardState::Pending && !is_whole {
                    p.dim.small { (parts::sentence("This is not the whole action, so it cannot be approved here. Read it in the card's event, then use `weftlog delegation approve`.")) }
                }
                (self.form(&id, controls))
            }
        })
    }
}

fn commit_controls() -> Markup {
    html! {
        label {
            span { "Approval" }
            select name="mode" {
                option value=(Mode::PerAction) { "each action" }
                option value=(Mode::Standing) { "standing" }
            }
        }
        (parts::field(&Params::default(), "scope", "Scope", "every scope"))
        div.actions {
            button.primary name="do" value="commit" { "Commit" }
            button name="do" value="discard" { "Discard" }
        }
    }
}
