//! Delegations, held against committed, and the cards that wait for an answer.

use std::num::NonZeroU32;

use maud::{Markup, html};
use serde_json::json;

use super::{
    super::{
        frame::{Page, Section},
        params::{Params, url},
        parts::{self, Tone},
    },
    requests::request_url,
};
use crate::{
    Error, Result,
    domains::{
        audit::{Position, life_of},
        common::{Arrival, Code, Fact, Ledger, Outcome, Record, Request, Row, Session},
        delegation::{
            ANY_SCOPE, BoundedRuling, Card, CardId, CardState, DelegationAsk, DelegationFact,
            DelegationId, DelegationOutcome, Grant, GrantState, Mode, Ruling,
        },
    },
    engine::{Role, Sender, Seq},
    text::escape,
    time::{Timestamp, parse_span},
};

const SUSPENDED: &str = "suspended";
const CHARS_MAX: usize = 1000;
/// The timeline has the rest.
const CARDS_IN_HISTORY_MAX: usize = 50;
const HISTORY_CHARS_MAX: usize = 160;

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
            scope: match form.get("scope") {
                Some(list) if list.contains(',') => {
                    return Err(Error::invalid(
                        "a delegation has one scope; for another, grant it again in the room",
                    ));
                }
                scope => scope.unwrap_or(ANY_SCOPE).into(),
            },
        },
        "discard" => Ruling::Discard,
        "revoke" => Ruling::Revoke,
        _ => return Err(Error::invalid("`do` is commit, discard, revoke, approve or deny")),
    };
    let id = id.parse()?;
    Ok(match ruling {
        Ruling::Commit { mode, scope } if form.get("for").or(form.get("uses")).is_some() => {
            let secs = form.get("for").map(parse_span).transpose()?;
            let uses = form.get("uses").map(str::parse).transpose();
            let uses = uses.map_err(|_| Error::invalid("`uses` has to be a number, at least 1"))?;
            let ruling = BoundedRuling { mode, scope, secs, uses: uses.map(NonZeroU32::get) };
            DelegationAsk::CommitWithin { id, by, ruling }
        }
        ruling => DelegationAsk::Rule { id, by, ruling },
    }
    .into())
}

/// A state as the projection spells it.
fn word(state: impl serde::Serialize) -> String {
    json!(state).as_str().unwrap_or_default().into()
}

struct Desk<'a> {
    session: &'a Session,
    now: Timestamp,
    /// Whom the viewer may act as. It is empty for one who cannot write.
    operators: Vec<Sender>,
}

pub(in super::super) fn view(ledger: &mut Ledger, params: &Params) -> Result<Page> {
    let may_write = ledger.caller.role == Role::Operator;
    let (now, person) = (ledger.now()?, ledger.caller.person.clone());
    let session = ledger.session()?;
    let all = &session.state().delegations;
    let operators = person.map_or_else(|| session.state().policy.operators(), |own| vec![own]);
    let desk = Desk { session, now, operators: if may_write { operators } else { Vec::new() } };
    let grants = |states: &[&str]| -> Result<Vec<Markup>> {
        let chosen =
            all.grants.iter().filter(|(_, grant)| states.contains(&desk.standing(grant).as_str()));
        chosen.rev().map(|(id, grant)| desk.grant(*id, grant)).collect()
    };
    let open = all
        .cards
        .iter()
        .filter(|(_, card)| matches!(card.state(now), CardState::Pending | CardState::Approved));
    // Oldest first, so that a new card moves no button from under a pointer.
    let cards: Vec<Markup> = open.map(|(id, card)| desk.card(*id, card)).collect::<Result<_>>()?;
    let column = |title: &str, meaning: &str, items: Vec<Markup>, none: Markup| {
        html! {
            section {
                h2.section { (title) " " span.dim { (meaning) } }
                @if items.is_empty() { div.card { (none) } }
                @for item in items { (item) }
            }
        }
    };
    let (suspended, ended) = (grants(&[SUSPENDED])?, grants(&["discarded", "expired", "revoked"])?);
    let body = html! {
        header.title data-head=(session.head().seq) {
            div {
                h1 { "Delegations" }
                p.dim {
                    "Words in the room only hold a grant. It takes an operator's commit to give it effect."
                    @if !may_write { " Acting here needs an operator's token and " code { "weftlog serve" } "." }
                }
            }
        }
        @if let Some(seq) = params.seq("done")? { (desk.receipt(seq)?) }
        div.halves #grants data-live {
            (column("Held", "allows nothing yet", grants(&["held"])?,
                parts::empty("Nothing is held", "A grant appears here when an operator tells the agent what it may do from now on.")))
            (column("Committed", "in effect", grants(&["committed"])?,
                parts::empty("Nothing is committed", "The agent has no delegated authority.")))
        }
        (group("cards", "Approval cards", "each is good for one action, once", cards))
        (group("suspended", "Suspended", "the policy no longer has the capability, so they allow nothing", suspended))
        (group("ended", "Ended", "", ended))
    };
    Ok(Page::new(Section::Delegations, "Delegations", body))
}

/// It is there even when empty, so that following the log can fill it.
fn group(id: &str, title: &str, meaning: &str, items: Vec<Markup>) -> Markup {
    html! {
        section id=(id) data-live hidden[items.is_empty()] {
            h2.section { (title) " " span.dim { (meaning) } }
            div.halves { @for item in items { (item) } }
        }
    }
}

fn scope(scope: &str) -> Markup {
    html! { @if scope == ANY_SCOPE { "every scope" } @else { "scope " code { (escape::html(scope)) } } }
}

impl Desk<'_> {
    fn is_suspended(&self, capability: &str) -> bool {
        !self.session.state().policy.has_capability(capability)
    }

    /// Limits on a commit, and the page of a request, came with version 2 of the rules.
    fn takes_requests(&self) -> bool {
        self.session.state().policy.rules().takes_requests()
    }

    fn standing(&self, grant: &Grant) -> String {
        match grant.state(self.now) {
            GrantState::Held | GrantState::Committed if self.is_suspended(&grant.capability) => {
                SUSPENDED.into()
            }
            state => word(state),
        }
    }

    fn row(&self, seq: Seq) -> Result<Row> {
        Row::new(self.session.record(seq)?, |seq| self.session.record(seq))
    }

    /// What the rules made of a form. It is read from the log, so a URL cannot make one up.
    fn receipt(&self, seq: Seq) -> Result<Markup> {
        Position::from(seq).resolve(self.session)?;
        let row = self.row(seq)?;
        let told = |row: &Row| html! { (parts::words(row, CHARS_MAX)) " (" (parts::event_link(row.seq())) ")" };
        let request = self.session.record(row.event().commit())?.event;
        Ok(match (row.outcome(), request.fact()) {
            (None, _) => html! {},
            (
                Some(Outcome::Refused { code: Code::CardSettled }),
                Some(Fact::Delegation(DelegationFact::Answer { card, sender, approves })),
            ) => {
                let life = life_of(self.session, card.0, seq)?;
                let last = self.row(life.last().map_or(seq, Record::seq))?;
                // A second click on the same button.
                let wanted = if *approves { "card.approved" } else { "card.denied" };
                match life.iter().rfind(|it| it.event.sender().is_some()) {
                    Some(answer)
                        if answer.event.kind() == wanted
                            && answer.event.sender() == Some(sender)
                            && last.kind() != "card.voided" =>
                    {
                        parts::notice(Tone::Good, told(&self.row(answer.seq())?))
                    }
                    _ => parts::notice(
                        Tone::Bad,
                        html! { strong { "Nothing was changed, since the card was settled" } p { (told(&last)) } },
                    ),
                }
            }
            (
                Some(Outcome::Delegation(
                    it @ (DelegationOutcome::Committed { .. }
                    | DelegationOutcome::CardApproved { .. }),
                )),
                _,
            ) if self.is_suspended(it.capability()) => parts::notice(
                Tone::Warning,
                html! { strong { "This allows nothing while the policy lacks the capability" } p { (told(&row)) } },
            ),
            _ => {
                parts::notice(if row.code().is_some() { Tone::Bad } else { Tone::Good }, told(&row))
            }
        })
    }

    /// What people did with a grant, and all that became of its latest cards, each at its own time.
    fn history(&self, id: DelegationId, grant: &Grant) -> Result<Markup> {
        let acts = [
            Some(("Granted".to_owned(), &grant.granted)),
            grant.committed.as_ref().map(|act| ("Committed".into(), act)),
            grant.ended.as_ref().map(|(how, act)| (format!("{how:?}"), act)),
        ];
        let mut entries: Vec<(Record, String, Option<Seq>)> = Vec::new();
        for (what, act) in acts.into_iter().flatten() {
            entries.push((self.session.record(act.seq)?, format!("{what} by {}", act.by), None));
        }
        let cards = self.session.state().delegations.cards.iter().rev();
        for (card, _) in cards.filter(|(_, card)| card.delegation == id).take(CARDS_IN_HISTORY_MAX)
        {
            for record in life_of(self.session, card.0, self.session.head().seq)? {
                let (what, action) = match record.event.outcome() {
                    Some(Outcome::Delegation(outcome)) => match outcome {
                        DelegationOutcome::CardRaised { .. } => ("raised".into(), Some(card.0)),
                        DelegationOutcome::CardApproved { sender, .. } => {
                            (format!("approved by {sender}"), None)
                        }
                        DelegationOutcome::CardDenied { sender, .. } => {
                            (format!("denied by {sender}"), None)
                        }
                        DelegationOutcome::CardVoided { .. } => ("voided".into(), None),
                        DelegationOutcome::Authorized { .. } => ("used".into(), None),
                        _ => continue,
                    },
                    _ => continue,
                };
                entries.push((record, format!("{card} {what}"), action));
            }
        }
        entries.sort_by_key(|(record, ..)| record.seq());
        Ok(html! {
            ol.history {
                @for (record, what, action) in entries {
                    @let input = self.session.record(record.event.commit())?.event;
                    li {
                        span {
                            a href=(parts::event_url(record.seq())) { (escape::html(&what)) }
                            @if let Some(input) = input.input().filter(|_| record.event.sender().is_some()) {
                                span.dim { ", " (escape::html(&Arrival::of(input).to_string())) }
                            }
                            @if let Some(seq) = action { span.found { (parts::text(self.session.record(seq)?.text(), HISTORY_CHARS_MAX)) } }
                        }
                        (parts::time(record.event.recorded_at))
                    }
                }
                li { a href=(url("/timeline", &[("target", &grant.capability)])) { "All events of this capability" } }
            }
        })
    }

    fn quote(&self, seq: Seq) -> Result<Markup> {
        let record = self.session.record(seq)?;
        Ok(
            html! { @if record.text() != Some("") { blockquote.said { (parts::text(record.text(), CHARS_MAX)) } } },
        )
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
                            @for name in &self.operators { option value=(name) { (escape::line(name.as_str())) } }
                        }
                    }
                    (controls)
                }
            }
        }
    }

    fn grant(&self, id: DelegationId, grant: &Grant) -> Result<Markup> {
        let state = grant.state(self.now);
        let is_suspended = self.standing(grant) == SUSPENDED;
        Ok(html! {
            article.card.grant id=(id) {
                header { h3 { (grant.capability) } (parts::badge(&self.standing(grant))) }
                p.dim {
                    (id) " · " (scope(&grant.scope)) " · "
                    @if grant.mode == Mode::Standing { "standing, with no cards" } @else { "a card for each action" }
                    @if state == GrantState::Held { " · expires in " (parts::span(self.now, grant.hold_expires_at)) }
                    (limits(grant, self.now))
                }
                (self.quote(id.0)?)
                (self.history(id, grant)?)
                @if state == GrantState::Held { (self.form(&id, commit_controls(is_suspended, self.takes_requests()))) }
                @if state == GrantState::Committed {
                    (self.form(&id, html! { div.actions { button.danger name="do" value="revoke" { "Revoke" } } }))
                }
            }
        })
    }

    fn card(&self, id: CardId, card: &Card) -> Result<Markup> {
        let state = card.state(self.now);
        let is_suspended = self.is_suspended(&card.capability);
        // Nobody should approve an action that they could not read to its end.
        let action = self.session.record(id.0)?;
        let is_whole = action.text().is_some_and(|text| parts::cut(text, CHARS_MAX).1.is_empty());
        let controls = html! {
            div.actions {
                @if state == CardState::Pending && is_whole && !is_suspended { button.primary name="do" value="approve" { "Approve" } }
                button name="do" value="deny" { "Deny" }
            }
        };
        Ok(html! {
            article.card.grant id=(id) {
                header { h3 { (card.capability) } (parts::badge(&if is_suspended { SUSPENDED.into() } else { word(state) })) }
                p.dim {
                    a href=(parts::event_url(id.0)) { (id) } " · from " (escape::html(&card.agent)) " · under " (card.delegation) " · "
                    (scope(&card.scope)) " · expires in " (parts::span(self.now, card.expires_at))
                }
                (self.quote(id.0)?)
                @if state == CardState::Pending && !is_whole {
                    p.dim.small {
                        "This is not the whole action, so it cannot be approved here. "
                        @if self.takes_requests() { a href=(request_url(&id)) { "Read all of it, and approve it there." } }
                        @else { (parts::sentence("Read it in the card's event, then use `weftlog delegation approve`.")) }
                    }
                }
                (self.form(&id, controls))
            }
        })
    }
}

/// What is left of a bounded commit, or which of its limits ended it.
fn limits(grant: &Grant, now: Timestamp) -> Markup {
    html! {
        @match grant.state(now) {
            GrantState::Committed => {
                @if let Some(until) = grant.until { " · ends in " (parts::span(now, until)) }
                @if let Some(left) = grant.uses_left { " · " (parts::count(left.into(), "use")) " left" }
            }
            GrantState::Expired if grant.uses_left == Some(0) => " · its uses are spent",
            GrantState::Expired if grant.until.is_some() => " · its time is over",
            _ => {}
        }
    }
}

fn commit_controls(is_suspended: bool, takes_limits: bool) -> Markup {
    html! {
        label {
            span { "Approval" }
            select name="mode" {
                option value=(Mode::PerAction) { "each action" }
                option value=(Mode::Standing) { "standing" }
            }
        }
        (parts::field(&Params::default(), "scope", "Scope", "every scope"))
        @if takes_limits {
            (parts::field(&Params::default(), "for", "For, such as 2h", "no limit"))
            (parts::field(&Params::default(), "uses", "Uses", "no limit"))
        }
        div.actions {
            @if !is_suspended { button.primary name="do" value="commit" { "Commit" } }
            button name="do" value="discard" { "Discard" }
        }
    }
}
