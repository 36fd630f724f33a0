//! A person's stop through `weftlog serve`, alone and while an agent does its worst.
//!
//! Stops are due at a fixed pace and are timed from then, so a stall counts against each that it
//! delays. Each drops a command that was accepted just before.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    Binary, Report, Result,
    fixture::{new_ledger, stage},
    report::{Figure, Goal, percentile},
    workload::{Workload, mail, mail_turn},
};
use crate::{
    domains::{
        desk::{Desk, Scope},
        mail::{Address, MailFact, Response},
    },
    engine::{Limits, Role, Seq},
    service::Config,
    system::http,
};

const RETRY_PAUSE: Duration = Duration::from_millis(10);
/// People take turns at the stops, so that one slow answer does not hold up the next stop.
const PEOPLE: u32 = 5;
const P99_MAX: Duration = Duration::from_millis(50);
/// Together, as many calls as one token may have in progress.
const WAITS: usize = 32;
const CALLERS: usize = 32;
const MEMORIES: usize = 16;

/// A route, and what to post to it. With `null`, it is a GET.
type Call = (&'static str, Value);

#[derive(clap::Args)]
pub(super) struct Size {
    /// For `stop`: how many messages the agent has to search
    #[arg(long, default_value_t = 15_000)]
    messages: u64,
    /// For `stop`: how many are timed under each load
    #[arg(long, default_value_t = 3000, value_parser = clap::value_parser!(u32).range(1..))]
    stops: u32,
    /// For `stop`: the time between two, which a debug build needs to be longer
    #[arg(long, default_value_t = 10)]
    pace_ms: u64,
}

pub(super) fn measure(dir: &Path, size: &Size, binary: &Binary, report: &mut Report) -> Result {
    let (path, mut workload) = (dir.join("stops"), Workload::after(Seq(0)));
    let [room, agent] = prepare(&path, size.messages, &mut workload)?;
    let under = |calls: &[Call]| {
        let server = binary.serve(&path)?;
        let url = server.url.clone();
        thread::scope(|scope| {
            let (url, agent) = (&url, &agent);
            let waits = (0..WAITS).map(|_| &("concierge/wait", Value::Null));
            let clients = calls.iter().cycle().take(CALLERS).chain(waits);
            let clients = clients.filter(|_| !calls.is_empty());
            let clients: Vec<_> =
                clients.map(|call| scope.spawn(move || repeat(url, agent, call))).collect();
            let times = time_stops(url, &room, size);
            drop(server);
            clients.into_iter().try_for_each(|it| it.join().map_err(|_| "a client panicked")?)?;
            times
        })
    };
    let (alone, mut worst) = (under(&[])?, 0.0);
    for (load, calls) in loads(&mut workload) {
        let times = under(&calls)?;
        for percent in [50, 99] {
            let measure = format!("A stop's p{percent}, beside an agent's {load}");
            let (own, alone) = (percentile(&times, percent), percentile(&alone, percent));
            report.row((&measure, 0), own, ("alone", alone), Goal::None);
        }
        worst = percentile(&times, 99).0.max(worst);
    }
    let limit = ("limit", Figure::time(P99_MAX));
    report.row(("A stop's worst p99", 0), Figure(worst, "s"), limit, Goal::AtMost(1.0));
    Ok(())
}

fn long_text(workload: &mut Workload, bytes: usize) -> String {
    let mut text = String::from("I prefer");
    while text.len() < bytes {
        text = text + " " + &workload.text();
    }
    text[..bytes].into()
}

/// Fills a ledger with the agent's mail and memories. Gives the room's token and the agent's.
fn prepare(path: &Path, messages: u64, workload: &mut Workload) -> Result<[String; 2]> {
    let (mut ledger, mut random) = (new_ledger(path)?, fastrand::Rng::with_seed(0));
    let (from, address) = ("ada".parse()?, Address::To("bo".parse()?));
    let notice = MailFact::Send { from, address, response: Response::None, due: None };
    for number in 0..messages {
        let body = match number % 500 {
            // What the costly expression is slow on.
            0 => (0..20_000).map(|_| random.char('a'..='b')).collect(),
            _ => workload.text(),
        };
        stage(&mut ledger, mail(notice.clone(), &[&body, "News"]))?;
        mail_turn("bo", None, &mut |request| stage(&mut ledger, request))?;
    }
    ledger.make_durable()?.or_busy()?;
    for _ in 0..MEMORIES.min(messages.div_ceil(500) as usize) {
        let text = long_text(workload, 16_000);
        Desk::new(&mut ledger, Box::new(None::<Config>), Some("ada"))?
            .teach(text, Some(Scope::User))??;
    }
    let mut create = |role, name| ledger.create_token(role, Some(name), Limits::default());
    Ok([create(Role::Room, "chat")?.1, create(Role::Agent, "ada")?.1])
}

fn loads(workload: &mut Workload) -> Vec<(&'static str, Vec<Call>)> {
    let get = |route| (route, Value::Null);
    let send = |body: &str| ("msg", json!({"to": "bo", "subject": "s", "body": body}));
    let (teaching, long) = (long_text(workload, 16_000), long_text(workload, 1_000_000));
    let body = json!({"body": long});
    let mut loads = vec![
        ("searches", vec![get("msg/list?grep=nowhere"), get("inbox/list")]),
        ("costly regex", vec![get("msg/list?grep=a%5Bab%5D%7B3000%7Dc")]),
        ("large teachings", vec![("desk/teach", json!({"text": teaching, "scope": "user"}))]),
        ("short writes", vec![send("b")]),
        ("long writes", vec![send(&long), ("concierge/say", body.clone()), ("desk/error", body)]),
    ];
    loads.push(("mix of all", loads.iter().flat_map(|(_, calls)| calls.clone()).collect()));
    loads
}

/// Makes a call again and again, with no regard to Retry-After, until the server has gone.
fn repeat(url: &str, token: &str, (route, body): &Call) -> Result {
    let (client, text) = (http::client_for(url, None), body.to_string());
    let (target, bearer) = (format!("{url}/v1/{route}"), format!("Bearer {token}"));
    loop {
        let answer = match body {
            Value::Null => client.get(&target).header("authorization", &bearer).call(),
            _ => client.post(&target).header("authorization", &bearer).send(&text),
        };
        let Ok(mut answer) = answer else {
            // A call that is turned away before its body is read can end as a broken pipe.
            match client.get(format!("{url}/metrics")).call() {
                Ok(_) => continue,
                Err(_) => return Ok(()),
            }
        };
        let said = answer.body_mut().read_to_string().unwrap_or_default();
        match answer.status().as_u16() {
            200 | 409 => {}
            429 => thread::sleep(RETRY_PAUSE),
            503 if said.contains("shutting down") => return Ok(()),
            status => return Err(format!("{route} got the status {status}: {said}").into()),
        }
    }
}

fn time_stops(url: &str, token: &str, size: &Size) -> Result<Vec<Duration>> {
    let (started, pace) = (Instant::now(), Duration::from_millis(size.pace_ms));
    let time_each = |person: u32| -> Result<Vec<Duration>> {
        let (client, bearer) = (http::client_for(url, None), format!("Bearer {token}"));
        let say = |body: String| -> Result<String> {
            let message = json!({"sender": format!("@user{person}:example.org"), "body": body});
            let request =
                client.post(format!("{url}/v1/messages")).header("authorization", &bearer);
            Ok(request.send(message.to_string())?.body_mut().read_to_string()?)
        };
        let time = |number: u32| {
            say(format!("@loom_daemon dispatch {number}"))?;
            let due = started + pace * (number + PEOPLE);
            thread::sleep(due.saturating_duration_since(Instant::now()));
            match say(format!("stop #{number}"))? {
                answer if answer.contains("command.dropped") => Ok(due.elapsed()),
                answer => Err(format!("a stop dropped nothing: {answer}").into()),
            }
        };
        (person + 1..=size.stops).step_by(PEOPLE as usize).map(time).collect()
    };
    thread::scope(|scope| {
        let people: Vec<_> = (0..PEOPLE).map(|it| scope.spawn(move || time_each(it))).collect();
        let times = people.into_iter().map(|it| it.join().map_err(|_| "a client panicked")?);
        Ok(times.collect::<Result<Vec<_>>>()?.concat())
    })
}
