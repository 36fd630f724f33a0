//! Events told as a conversation, with what the gate made of each line beside it.

mod chain;
mod inspector;
mod request_chain;

use maud::{Markup, html};

use self::chain::Chain;
use super::parts::{self, Tone};
use crate::{
    Result,
    domains::{
        audit::{Hearing, Step},
        common::{Fact, Outcome, Row, Session},
        gate::describe::describe_reading,
    },
    engine::{Sender, Seq},
    text::escape,
    time::{Day, Timestamp},
};

/// A longer story is cut here, and says so.
const SCENES_MAX: usize = 500;
const CHARS_MAX: usize = 4000;

/// A file that stands alone cannot link to the console.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Medium {
    Served,
    File,
}

/// An input, its outcomes, and what the personas posted because of it.
struct Scene<'a>(&'a [Step]);

impl Scene<'_> {
    fn first(&self) -> &Row {
        &self.0[0].event
    }

    fn day(&self) -> Day {
        self.first().recorded_at().day()
    }

    fn last_seq(&self) -> Seq {
        self.0[self.0.len() - 1].event.seq()
    }

    fn holds(&self, seq: Seq) -> bool {
        (self.first().seq()..=self.last_seq()).contains(&seq)
    }
}

fn scenes(steps: &[Step]) -> impl Iterator<Item = Scene<'_>> {
    let continues =
        |Step { event: earlier, .. }: &Step, Step { event: later, .. }: &Step| match later
            .event()
            .fact()
        {
            Some(Fact::Posted(_)) => later.seq() == earlier.seq().next(),
            _ => later.event().commit() == earlier.event().commit(),
        };
    steps.chunk_by(continues).map(Scene)
}

/// `focus` is the event to start stepping from.
pub(super) fn tell(
    session: &Session,
    steps: &[Step],
    focus: Option<Seq>,
    medium: Medium,
    now: Timestamp,
) -> Result<Markup> {
    let mut scenes: Vec<Scene> = scenes(steps).collect();
    let left_out = scenes.split_off(scenes.len().min(SCENES_MAX));
    let chains = chain::chains(steps, now);
    Ok(html! {
        @for chain in &chains { (chain.drawing(&scenes)) }
        div.story {
            div.card.flush {
                div.columns aria-hidden="true" { span { "In the room" } span { "At the gate" } }
                ol.scenes aria-label="Steps" {
                    @for (index, scene) in scenes.iter().enumerate() {
                        @let earlier = index.checked_sub(1).map(|before| scenes[before].day());
                        (self::scene(scene, &chains, focus, medium, earlier != Some(scene.day())))
                    }
                }
                @if let Some(next) = left_out.first() {
                    p.foot {
                        "Not shown: " (parts::count(left_out.len() as u64, "more step"))
                        ", from event " (next.first().seq()) ". The timeline has them all."
                    }
                }
            }
            (inspector::inspector(session, &scenes)?)
        }
    })
}

fn scene(
    scene: &Scene,
    chains: &[Chain],
    focus: Option<Seq>,
    medium: Medium,
    opens_day: bool,
) -> Markup {
    let (first, seq) = (scene.first(), scene.first().seq());
    let link = chains.iter().find_map(|chain| chain.link_in(scene));
    let is_threaded_at = |seq| chains.iter().any(|chain| chain.runs_past(seq));
    let rows = || scene.0.iter().map(|step| &step.event);
    let has_post = rows().any(|row| matches!(row.event().fact(), Some(Fact::Posted(_))));
    html! {
        li.scene.from-above[is_threaded_at(seq.previous())].to-below[is_threaded_at(scene.last_seq())]
            id={ "e" (seq) } data-focus[focus.is_some_and(|seq| scene.holds(seq))]
        {
            div.when {
                @let href = (medium == Medium::Served).then(|| parts::event_url(seq));
                a href=[href] { "#" (seq) }
                time datetime=(first.recorded_at()) title=(first.recorded_at()) {
                    @if opens_day { span.date { (scene.day()) " " } }
                    (parts::clock(first.recorded_at()))
                }
            }
            div.thread { @if let Some(link) = link { (parts::icon(link.tone)) span { (link.role) } } }
            div.room {
                @for row in rows() {
                    @match row.event().fact() {
                        Some(fact) if let Some(said) = fact.utterance() => (bubble(row, &said.sender, &said.to, false)),
                        Some(Fact::Posted(post)) => (bubble(row, &post.sender, &post.to, true)),
                        Some(Fact::Say(_)) if has_post => {}
                        Some(_) => p.act { (parts::words(row, CHARS_MAX)) },
                        None => {}
                    }
                }
            }
            div.gate { @for step in scene.0 { (judgement(step)) } }
            @for step in scene.0.iter().filter(|step| !step.checks.is_empty()) { (checks(step)) }
        }
    }
}

fn bubble(row: &Row, sender: &Sender, to: &Sender, is_persona: bool) -> Markup {
    html! {
        div.bubble.persona[is_persona] {
            div.who {
                strong { (escape::html(sender.as_str())) }
                @if to.as_str() != "*" { " to " (escape::html(to.as_str())) }
                @if let Some(arrival) = row.arrival() {
                    " · " (escape::html(&arrival.to_string()))
                    @if row.event().at().secs() != row.recorded_at().secs() { " · sent " (parts::time(row.event().at())) }
                }
            }
            p.said { (parts::text(row.text(), CHARS_MAX)) }
        }
    }
}

fn judgement(Step { event: row, hearing, .. }: &Step) -> Markup {
    html! {
        @if let Some(message) = row.event().utterance() {
            p {
                @match hearing {
                    Some(Hearing::Heard) => { span.badge { "heard" } " " }
                    Some(Hearing::Withheld) => {
                        (parts::badge("withheld")) " The sender is off the allowlist. "
                    }
                    Some(Hearing::Unheard) => { span.badge { "not delivered in this turn" } " " }
                    None => {}
                }
                "Read as " (parts::sentence(&describe_reading(&message.reading, row.event()))) "."
            }
        }
        @if row.outcome().is_some_and(|outcome| !matches!(outcome, Outcome::SayAccepted { .. })) {
            p { (parts::kind(row)) " " (parts::words(row, CHARS_MAX)) }
        }
    }
}

fn checks(Step { checks, .. }: &Step) -> Markup {
    let passed = checks.iter().filter(|check| check.passed).count();
    html! {
        details.checks open {
            summary {
                (parts::count(passed as u64, "check")) " passed"
                @if passed < checks.len() { ", then one failed" }
            }
            ol {
                @for check in checks {
                    li.failed[!check.passed] {
                        (parts::icon(if check.passed { Tone::Good } else { Tone::Bad }))
                        span {
                            span.unsighted { @if check.passed { "Passed: " } @else { "Failed: " } }
                            (check.claim)
                            @if !check.passed { " " code { (check.code) } }
                        }
                    }
                }
            }
        }
    }
}
