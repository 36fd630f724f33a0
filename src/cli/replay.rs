//! `replay` and `why`.

use std::{collections::BTreeMap, path::PathBuf};

use clap::Args;

use super::{
    App, Done,
    output::{BAD, BOLD, DIM, GOOD, Output, PLAIN, note, shortened},
    show::budget_line,
    succeed_if,
};
use crate::{
    Error,
    domains::{
        audit::{
            Explanation, Hearing, Step, Story,
            operations::{self as audit, Replayed, WholeReplay},
        },
        common::{
            Fact, Outcome, describe,
            operations::{Document, Host, Operation},
        },
        gate::{Route, describe::describe_reading},
        requests::Prompts,
    },
    engine::{Divergence, OutputFile},
    server::console,
    text::count,
    time::Day,
};

const STEP_COLUMNS_MAX: usize = 2000;

#[derive(Args)]
#[command(after_help = "Examples:
  weftlog replay
  weftlog replay --turn t1
  weftlog replay --turn t1 --html t1.html
  weftlog replay --policy stricter.toml")]
pub(super) struct Replay {
    #[command(flatten)]
    operation: audit::ReplayLog,
    /// Also write the turn to this file, as one self-contained page
    #[arg(long, value_name = "FILE", requires = "turn")]
    html: Option<PathBuf>,
}

impl Replay {
    pub(super) fn run(self, app: &mut App) -> Done {
        if let Some(Document::File(policy)) = &self.operation.policy
            && let Some(Ok(page)) = self.html.as_ref().map(|path| path.canonicalize())
            && policy.canonicalize().is_ok_and(|policy| policy == page)
        {
            return Err(Error::invalid("--html would overwrite the file of --policy").into());
        }
        let is_what_if = self.operation.policy.is_some() || self.operation.reread;
        let story = match self.operation.run(app)? {
            Replayed::Turn(story) => story,
            ref whole @ Replayed::Whole(WholeReplay { ref replay, ref prompts }) => {
                if app.globals.json {
                    app.out().json(whole)
                } else {
                    print_replay(app.out(), replay, is_what_if);
                    prompts.iter().for_each(|prompts| print_prompts(app.out(), prompts));
                }
                return succeed_if(replay.divergences.is_empty());
            }
        };
        if let Some(path) = &self.html {
            let page = console::turn_file(app.ledger()?, &story, is_what_if)?;
            // The file may be a pipe with a slow reader.
            app.ledger()?.release();
            OutputFile::write(path, &app.ledger()?.dir, page.as_bytes())?;
        }
        if app.globals.json {
            app.out().json(&story)
        } else {
            print_story(app.out(), &story, is_what_if)
        }
        succeed_if(story.replay.divergences.is_empty())
    }
}

fn print_replay(out: &mut Output, replay: &crate::engine::Replay, is_what_if: bool) {
    print_divergences(out, &replay.divergences, &replay.flips);
    let replayed = format!(
        "Replayed {} and {}",
        count(replay.events, "event"),
        count(replay.decisions, "decision")
    );
    match (replay.flips.values().sum::<u64>(), is_what_if) {
        (0, true) => out.styled(GOOD, format!("{replayed}: no verdict would change.")),
        (0, false) => out.styled(GOOD, format!("{replayed}: each comes out as recorded.")),
        (flips, true) => out.styled(BAD, format!("{replayed}: {flips} would change.")),
        (flips, false) => {
            out.styled(BAD, format!("{replayed}: the rules do not give {flips} of them."))
        }
    }
}

fn print_prompts(out: &mut Output, prompts: &Prompts) {
    out.styled(BOLD, prompts.summary());
    for call in &prompts.denied_let_through {
        out.styled(
            BAD,
            format!(
                "  {}, denied by {}: {}",
                call.request,
                call.denied_by,
                shortened(&call.call, STEP_COLUMNS_MAX)
            ),
        );
    }
}

pub(super) fn print_divergences(
    out: &mut Output,
    divergences: &[Divergence],
    flips: &BTreeMap<String, u64>,
) {
    if divergences.is_empty() {
        return;
    }
    for divergence in divergences {
        out.line(format!("{:>7}  {:<20}  {}", divergence.seq, divergence.kind, divergence.summary));
    }
    let unlisted = flips.values().sum::<u64>() - divergences.len() as u64;
    if unlisted > 0 {
        out.line(format!("Not listed, and counted below: {unlisted} more."));
    }
    out.styled(BOLD, "  COUNT  RECORDED -> REPLAYED");
    flips.iter().for_each(|(flip, count)| out.line(format!("{count:>7}  {flip}")));
}

pub(super) fn print_story(out: &mut Output, story: &Story, is_what_if: bool) {
    let Story { turn, first, last, policy, budget_before, budget_after, .. } = story;
    out.styled(
        BOLD,
        format!(
            "Turn {turn}, events {first} to {last}, on {} under the policy of event {policy}",
            budget_before.day
        ),
    );
    out.line(format!("Budget before: {}", budget_line(budget_before)));
    print_steps(out, &story.steps, budget_before.day);
    out.line(format!("Budget after: {}", budget_line(budget_after)));
    if story.chatter > 0 {
        out.line(format!(
            "Not shown: {} that had nothing to do with it.",
            count(story.chatter, "message")
        ));
    }
    print_replay(out, &story.replay, is_what_if);
}

/// A request whose outcome says all that it does.
fn is_implied(step: &Step, next: Option<&Step>) -> bool {
    let was_granted =
        next.is_some_and(|next| next.event.outcome().is_some() && next.event.code().is_none());
    match step.event.event().fact() {
        Some(
            Fact::Say(_)
            | Fact::Listen {}
            | Fact::BeginTurn { .. }
            | Fact::EndTurn {}
            | Fact::Claim { .. }
            | Fact::Narrate { .. },
        ) => was_granted,
        _ => matches!(step.event.outcome(), Some(Outcome::SayAccepted { .. })),
    }
}

/// `day` is the one that the heading names. Steps show only a time, so other days get a line.
fn print_steps(out: &mut Output, steps: &[Step], mut day: Day) {
    for (index, step) in steps.iter().enumerate() {
        if is_implied(step, steps.get(index + 1)) {
            continue;
        }
        let Step { event: row, hearing, checks } = step;
        if std::mem::replace(&mut day, row.recorded_at().day()) != day {
            out.styled(DIM, format!("{:8}on {day}", ""));
        }
        let time = row.recorded_at().utc().time().to_string();
        let prefix = format!("{:>6}  {time:.8}  {:<20}  ", row.seq(), row.kind());
        let (style, indent) =
            (if row.code().is_some() { BAD } else { PLAIN }, " ".repeat(prefix.len()));
        out.styled(
            style,
            format!("{prefix}{}", shortened(&describe::event(row), STEP_COLUMNS_MAX)),
        );
        if let Some((message, arrival)) = row.event().utterance().zip(row.arrival()) {
            let hearing = match hearing {
                Some(Hearing::Heard) => "heard; ",
                Some(Hearing::Withheld) => {
                    "withheld from the agent, as the sender is off the allowlist; "
                }
                Some(Hearing::Unheard) => "not delivered in this turn; ",
                None => "",
            };
            out.styled(
                DIM,
                format!(
                    "{indent}{hearing}read as {}; {arrival}",
                    describe_reading(&message.reading, row.event())
                ),
            );
        }
        for check in checks {
            match check.passed {
                true => out.styled(DIM, format!("{indent}✓ {}", check.claim)),
                false => {
                    out.styled(BAD, format!("{indent}✗ {} — failed: {}", check.claim, check.code))
                }
            }
        }
    }
}

#[derive(Args)]
#[group(skip)]
#[command(after_help = "Examples:
  weftlog why 31
  weftlog why sweep-issue-9-1
  weftlog why '#42'    issue 42, where a bare number is an event")]
pub(super) struct Why {
    #[command(flatten)]
    operation: audit::Why,
}

impl Why {
    pub(super) fn run(self, app: &mut App) -> Done {
        let subject = self.operation.subject.clone();
        let (explained, out) = (self.operation.run(app)?, app.out());
        if explained.hides_a_target {
            note(&format!("note: this is the event; for the target, ask why '#{subject}'"));
        }
        if out.is_json {
            out.json(&explained)
        } else {
            print_explanation(out, &subject, &explained.explanation)
        }
        Ok(())
    }
}

pub(super) fn print_explanation(out: &mut Output, subject: &str, explanation: &Explanation) {
    if !explanation.found {
        out.line(format!("{subject}: no record here. If something was done to it, it did not pass through this ledger."));
    }
    if explanation.omitted > 0 {
        out.line(format!(
            "Not shown: {}; `weftlog query --target` has them.",
            count(explanation.omitted as u64, "earlier attempt")
        ));
    }
    for (index, chain) in explanation.chains.iter().enumerate() {
        (index > 0).then(|| out.line(""));
        let route = match chain.route {
            Some(Route::Typed) => ", typed by a person",
            Some(Route::Relayed) => ", relayed",
            Some(Route::Requested) => ", requested",
            None => "",
        };
        out.styled(
            BOLD,
            format!(
                "Event {} on {}{route} — {}",
                chain.seq,
                chain.day,
                shortened(&chain.summary, STEP_COLUMNS_MAX)
            ),
        );
        print_steps(out, &chain.steps, chain.day);
    }
}
