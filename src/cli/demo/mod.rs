//! `demo`: an example day in a room, played through the real gate.

mod concierge;
mod next_day;
mod requests;

use std::path::PathBuf;

use clap::{Args, builder::styling::Style};
use serde_json::json;

use super::{
    App, Done, diff,
    output::{BAD, BOLD, DIM, Output, PLAIN},
    proofs, replay, succeed_if,
};
use crate::{
    Result,
    domains::{
        audit::{Position, Query, Subject},
        common::{Ledger, Receipt, Request},
        gate::CommandResult,
        notes::Message,
        policy::Policy,
    },
    error::Doing,
    time::{Timestamp, system_time},
};

const ALICE: &str = "@alice:example.org";
const BOB: &str = "@bob:example.org";
const STRANGER: &str = "@stranger:example.org";
const TURNS_PER_DAY: u32 = 4;

/// Play example requests through the real gate, then explain, replay and verify them
#[derive(Args)]
#[command(after_help = "Examples:\n  weftlog demo\n  weftlog demo ./example")]
pub(super) struct Demo {
    /// Where to make the ledger [default: --ledger, else a new temporary directory]
    dir: Option<PathBuf>,
}

impl Demo {
    pub(super) fn run(self, app: &mut App) -> Done {
        let path = match self.dir.or(app.globals.ledger.clone()) {
            Some(path) => path,
            None => tempfile::Builder::new()
                .prefix("weftlog-demo-")
                .tempdir()
                .doing("make a temporary directory")?
                .keep(),
        };
        let two_days_ago = (system_time()?.secs() / 86_400 - 2) * 86_400;
        let midnight = Timestamp::from_millis(two_days_ago * 1000)?;
        let ledger = Ledger::create_with_manual_clock(&path, &policy("")?, midnight)?;
        let mut day =
            Day { ledger, lines: Vec::new(), midnight, now: midnight, turn: String::new() };
        day.play_concierge()?;
        let of_concierge = std::mem::take(&mut day.lines);
        day.play_next_day()?;
        day.lines.clear();
        let deploy = day.play_requests()?;
        let (Day { mut ledger, lines: of_requests, .. }, out) = (day, app.out());
        let why = ledger.why(&Subject::Target(deploy.to_string()))?;
        let story = ledger.replay_turn("t1")?;
        let diff = ledger.diff(
            &Position::BeforeTurn("t2".into()),
            &Position::TurnEnd("t2".into()),
            None,
        )?;
        let found = ledger.verify()?;
        let shown = path.display().to_string();
        if out.is_json {
            out.json(&json!({"ok": found.ok, "ledger": shown, "events": found.events, "head": found.head}));
            return succeed_if(found.ok);
        }
        of_requests.into_iter().for_each(|(style, line)| out.styled(style, line));
        heading(out, &format!("$ weftlog why {deploy}"));
        replay::print_explanation(out, &deploy.to_string(), &why);
        out.line("");
        of_concierge.into_iter().for_each(|(style, line)| out.styled(style, line));
        heading(out, "$ weftlog replay --turn t1");
        replay::print_story(out, &story, false);
        heading(out, "$ weftlog diff turn:t2^ turn:t2");
        diff::print(out, &diff);
        heading(out, "$ weftlog verify");
        proofs::print(out, &found);
        heading(out, "Try next (in a clone, `weftlog` is `cargo run --release --`)");
        out.line(format!("  export WEFTLOG_LEDGER='{}'", shown.replace('\'', r"'\''")));
        out.line("  weftlog ui                      look through all of it in a browser");
        out.line("  weftlog actions                 who asked for each command, and who approved");
        out.line("  weftlog why sweep-issue-9-1     everything behind the cancel");
        out.line(
            "  weftlog replay --turn t3        the invented yes, and the check that caught it",
        );
        out.line("  weftlog chat                    ask for a deploy yourself");
        succeed_if(found.ok)
    }
}

fn policy(more: &str) -> Result<Policy> {
    format!("concierge.maxTurnsPerDay = {TURNS_PER_DAY}\n{more}")
        .parse::<Policy>()?
        .allow([ALICE, BOB])
}

fn heading(out: &mut Output, title: &str) {
    out.line("");
    out.styled(BOLD, title);
}

/// The script plays the people, the agent and the executor. Every verdict is the gate's.
struct Day {
    ledger: Ledger,
    /// What is to be printed.
    lines: Vec<(Style, String)>,
    midnight: Timestamp,
    now: Timestamp,
    turn: String,
}

impl Day {
    fn print(&mut self, style: Style, line: String) {
        self.lines.push((style, line));
    }

    fn agent(&mut self, doing: String) {
        self.print(DIM, format!("  (the agent {doing})"));
    }

    fn scene(&mut self, hour: u32, title: &str) -> Result<()> {
        self.submit(Request::end_turn())?;
        self.now = self.midnight.plus_secs(hour * 3600);
        self.print(PLAIN, String::new());
        self.print(BOLD, format!("{hour:02}:00  {title}"));
        Ok(())
    }

    /// Prints what the room sees of a request, or its refusal.
    fn submit(&mut self, request: Request) -> Result<Option<Receipt>> {
        self.now = self.now.plus_secs(4);
        self.ledger.set_time(self.now)?;
        let after = self.ledger.head()?;
        let verdict = self.ledger.submit(request)?;
        let messages = Query { kinds: vec!["message".into()], after, ..Query::default() };
        for row in self.ledger.query(&messages)?.collect::<Result<Vec<_>>>()? {
            let mut sender = row.sender().unwrap_or_default();
            for line in row.text().unwrap_or_default().lines() {
                self.print(PLAIN, format!("  {:<22} {line}", std::mem::take(&mut sender)));
            }
        }
        if let Err(refusal) = &verdict {
            self.print(BAD, format!("  {refusal}"));
        }
        Ok(verdict.ok())
    }

    fn speak(&mut self, sender: &str, body: &str) -> Result<Message> {
        let message = Message::new(sender, body);
        self.submit(Request::append(message.clone()))?;

        Ok(message)
    }

    fn execute(&mut self, output: &str) -> Result<()> {
        let Some((id, _)) =
            self.submit(Request::next_command())?.and_then(|receipt| receipt.started())
        else {
            return Ok(());
        };
        self.submit(Request::finish_command(id, CommandResult::Ok, output)).map(drop)
    }
}
