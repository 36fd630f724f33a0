//! Durable decisions on a ledger with many pending requests and many rules, against one with none.

use std::{collections::VecDeque, path::Path, time::Duration};

use serde_json::{Value, json};

use super::{
    Report, Result,
    fixture::{ledger_under, tick},
    report::{Figure, Goal, median, timed},
};
use crate::domains::{
    common::{Code, Ledger, Request},
    requests::{Asker, NewCall, RequestId, RequestsAsk},
};

const PENDING: u64 = 10_000;
const RULES: usize = 200;
/// Enough to keep each under the default `maxOpenPerAsker`.
const AGENTS: u64 = 50;
/// A round makes about 10 events, so these fill some 20 blocks.
const ROUNDS: usize = 2000;
const WARM_UP_ROUNDS: usize = 200;
const STEPS: [&str; 3] = ["Opening a request", "A vote", "Using an approval"];

struct Team {
    ledger: Ledger,
    /// Oldest first, each with the number of its call.
    pending: VecDeque<(RequestId, u64)>,
    calls: u64,
    times: [Vec<Duration>; 3],
}

pub(super) fn measure(dir: &Path, report: &mut Report) -> Result {
    let mut busy = Team::new(&dir.join("many-requests"), (0..RULES).map(rule).collect())?;
    let mut idle = Team::new(&dir.join("no-requests"), Vec::new())?;
    (0..PENDING).try_for_each(|_| busy.open().map(drop))?;
    // The two take turns, so that a slow spell of the disk falls on both.
    for _ in 0..WARM_UP_ROUNDS + ROUNDS {
        busy.round()?;
        idle.round()?;
    }
    for (team, expected) in [(&mut busy, PENDING), (&mut idle, 0)] {
        if team.ledger.session()?.state().requests.pending_total != expected {
            return Err(format!("the ledger does not have {expected} pending requests").into());
        }
        team.times.iter_mut().for_each(|times| drop(times.drain(..WARM_UP_ROUNDS)));
    }
    for (step, (own, none)) in STEPS.iter().zip(busy.times.iter().zip(&idle.times)) {
        let measure = format!("{step}, with 10k pending and {RULES} rules");
        report.row((&measure, 0), median(own), ("with none", median(none)), Goal::AtMost(2.0));
    }
    // A median hides the snapshots, which grow with the open requests.
    let measure = ("The mean of those three", 0);
    report.row(measure, busy.mean(), ("with none", idle.mean()), Goal::None);
    Ok(())
}

/// Every rule is about the tool that is called, so that none is passed over by its name.
/// The first one matches.
fn rule(number: usize) -> Value {
    let (key, value, then) = match number % 5 {
        _ if number == 0 => ("commands", json!(["git push"]), "ask"),
        0 => ("commands", json!([format!("tool{number} status")]), "allow"),
        1 => ("commands", json!([format!("tool{number} delete")]), "deny"),
        2 => ("when", json!({"/cwd": {"under": format!("/srv/team{number}")}}), "ask"),
        3 => ("when", json!({"/command": {"matches": format!(".*--zone={number}.*")}}), "deny"),
        _ => ("when", json!({"/cwd": {"is": format!("/home/user{number}")}}), "allow"),
    };
    json!({"name": format!("rule {number}"), "match": "shell", key: value, "then": then})
}

fn call(number: u64) -> Request {
    let args = json!({"command": format!("git push origin fix-{number}"), "cwd": "/srv/app"});
    let call = NewCall {
        name: "shell".into(),
        is_tool: true,
        asker: Asker::Agent { name: format!("agent{}", number % AGENTS), owner: None },
        session: None,
        args: args.to_string(),
        reason: "The tests pass.".into(),
        resumes: None,
        call_id: None,
    };
    RequestsAsk::Call(call).into()
}

impl Team {
    fn new(path: &Path, rules: Vec<Value>) -> Result<Self> {
        let policy = json!({
            "people": {"alice": {"ids": ["@alice:example.org"]}},
            // No reminder falls due during the run.
            "requests": {"otherwise": "ask", "ttlSecs": 30 * 86_400, "rules": rules},
        });
        let ledger = ledger_under(path, &policy.to_string().parse()?)?;
        Ok(Self { ledger, pending: VecDeque::new(), calls: 0, times: Default::default() })
    }

    fn open(&mut self) -> Result<Duration> {
        self.calls += 1;
        let request = call(self.calls);
        let (time, verdict) = timed(|| Ok(self.ledger.submit(request)?))?;
        let waiting = verdict.err().filter(|it| it.code == Code::ApprovalRequired);
        let id = waiting.and_then(|it| it.request).ok_or("a call did not wait for approval")?;
        self.pending.push_back((id.parse()?, self.calls));
        Ok(time)
    }

    /// Opens a request, and approves and uses the oldest, so that as many stay pending.
    fn round(&mut self) -> Result {
        tick(&mut self.ledger)?;
        let opening = self.open()?;
        self.times[0].push(opening);
        let (RequestId(id), number) = self.pending.pop_front().ok_or("nothing is pending")?;
        let vote = RequestsAsk::Vote { id, by: "alice".into(), approves: true, reason: "".into() };
        for (times, request) in self.times[1..].iter_mut().zip([vote.into(), call(number)]) {
            times.push(timed(|| Ok(self.ledger.submit(request)??))?.0);
        }
        Ok(())
    }

    fn mean(&self) -> Figure {
        let all = self.times.concat();
        Figure::time(all.iter().sum::<Duration>() / all.len() as u32)
    }
}
