//! Durable decisions through `weftlog serve`. The clients share the machine with it.

use std::cell::RefCell;

use serde_json::json;

use super::{
    Binary, Fixture, Report, Result,
    client::{self, Client},
    process,
    report::{Figure, Goal, timed},
    rivals::Sqlite,
    workload::{CAPABILITY, SCOPE, Workload},
};
use crate::{
    domains::common::Record,
    engine::{Limits, Log, Role, Seq},
};

const CLIENTS: u64 = 64;
const REQUESTS_MAX: u64 = 1_000_000;
/// Together these stay within the burst that each agent's token is allowed.
const AUTHORIZATIONS_MAX: u64 = 256_000;
const AGENTS: u64 = 8;
const COMPARED_EVENTS_MAX: u64 = 64_000;
const IN_GROUPS: &str = "SQLite in groups of 64";

pub(super) fn measure(fixture: &mut Fixture, binary: &Binary, report: &mut Report) -> Result {
    let workload = RefCell::new(fixture.workload()?);
    Workload::standing_grant(&mut |request| Ok(fixture.ledger.submit(request)??))?;
    let mut token =
        |role| fixture.ledger.create_token(role, None, Limits::default()).map(|(_, it)| it);
    let room = [token(Role::Room)?];
    let mut agents = || (0..AGENTS).map(|_| token(Role::Agent)).collect::<crate::Result<Vec<_>>>();
    let (agents, callers) = (agents()?, agents()?);
    let before = fixture.ledger.head()?;
    fixture.ledger.release();
    let server = binary.serve(&fixture.ledger_path())?;

    let clients = |route, tokens: &[String]| {
        let tokens = tokens.iter().cycle().take(CLIENTS as usize);
        Vec::from_iter(tokens.map(|token| Client::new(&server, route, token)))
    };
    let each = fixture.size.min(REQUESTS_MAX).div_ceil(CLIENTS);
    let posted = client::post_all(&clients("messages", &room), &|count| {
        (count < each).then(|| workload.borrow_mut().chat_json())
    });
    let asks_each = each.min(AUTHORIZATIONS_MAX / CLIENTS);
    let authorized = client::post_all(&clients("delegation/authorize", &agents), &|count| {
        let action = (count < asks_each).then(|| workload.borrow_mut().text())?;
        Some(json!({"capability": CAPABILITY, "scope": SCOPE, "action": action}).to_string())
    });
    let called = client::post_all(&clients("request/tool", &callers), &|count| {
        (count < asks_each).then(|| workload.borrow_mut().allowed_call_json())
    });
    let peak = process::peak_bytes(server.child.id());
    drop(server);
    let (requests, (time, _)) = (each * CLIENTS, posted?);
    let after = fixture.ledger.head()?;
    if after.0 < before.0 + requests {
        return Err("the server recorded fewer messages than it acknowledged".into());
    }

    let asks = asks_each * CLIENTS;
    let (messages, calls) = (Figure::rate(requests, time), Figure::rate(asks, called?.0));
    let mut commits = |first: Seq, count: u64| -> Result<Vec<Vec<Record>>> {
        let records = fixture.ledger.session()?.log().read(first, Seq(first.0 + count - 1))?;
        Ok(records.chunk_by(|_, next| next.event.input().is_none()).map(Vec::from).collect())
    };
    let compared = requests.min(asks).min(COMPARED_EVENTS_MAX);
    let (posts, last) = (commits(before.next(), compared)?, Seq(after.0 - compared + 1));
    let tool_calls = commits(last, compared)?;
    fixture.ledger.release();
    let mut sqlite = Sqlite::open(&fixture.sqlite_path())?;
    let mut rate = |commits: &[Vec<Record>], group: u64| -> Result<Figure> {
        let groups = Vec::from_iter(commits.chunks(group as usize).map(<[_]>::concat));
        let (time, ()) = timed(|| groups.iter().try_for_each(|group| sqlite.commit(group)))?;
        Ok(Figure::rate(commits.len() as u64, time))
    };
    let (single, grouped) = posts.split_at(posts.len() / 8);
    let measure = ("Messages over HTTP, 64 clients", fixture.size);
    report.row(
        measure,
        messages,
        ("SQLite's single commits", rate(single, 1)?),
        Goal::AtLeast(3.0),
    );
    report.row(measure, messages, (IN_GROUPS, rate(grouped, CLIENTS)?), Goal::AtLeast(0.5));
    let measure = ("Tool calls over HTTP, 64 clients", fixture.size);
    report.row(measure, calls, (IN_GROUPS, rate(&tool_calls, CLIENTS)?), Goal::AtLeast(0.5));
    let measure = ("`authorize` over HTTP, 64 clients", fixture.size);
    report.row(
        measure,
        Figure::rate(asks, authorized?.0),
        ("messages", messages),
        Goal::AtLeast(0.5),
    );
    report.memory("`serve`, after those", fixture.size, peak.ok_or("/proc cannot be read")?);
    Ok(())
}
