//! Durable decisions through `weftlog serve`. The clients share the machine with it.

use std::cell::RefCell;

use serde_json::json;

use super::{
    Binary, Fixture, Report, Result,
    client::{self, Client},
    process,
    report::{Figure, Goal, short, timed},
    rivals::Sqlite,
    workload::{CAPABILITY, SCOPE, Workload},
};
use crate::engine::{Limits, Log, Role, Seq};

const CLIENTS: u64 = 64;
const REQUESTS_MAX: u64 = 1_000_000;
/// Together these stay within the burst that each agent's token is allowed.
const AUTHORIZATIONS_MAX: u64 = 256_000;
const AGENTS: u64 = 8;
const SINGLE_COMMITS: u64 = 5000;

pub(super) fn measure(fixture: &mut Fixture, binary: &Binary, report: &mut Report) -> Result {
    let workload = RefCell::new(fixture.workload()?);
    Workload::standing_grant(&mut |request| Ok(fixture.ledger.submit(request)??))?;
    let mut token =
        |role| fixture.ledger.create_token(role, None, Limits::default()).map(|(_, it)| it);
    let room = [token(Role::Room)?];
    let agents = (0..AGENTS).map(|_| token(Role::Agent)).collect::<crate::Result<Vec<_>>>()?;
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
    let peak = process::peak_bytes(server.child.id());
    let asks_each = each.min(AUTHORIZATIONS_MAX / CLIENTS);
    let authorized = client::post_all(&clients("delegation/authorize", &agents), &|count| {
        let action = (count < asks_each).then(|| workload.borrow_mut().text())?;
        Some(json!({"capability": CAPABILITY, "scope": SCOPE, "action": action}).to_string())
    });
    drop(server);
    let (requests, (time, _)) = (each * CLIENTS, posted?);
    if fixture.ledger.head()?.0 < before.0 + requests {
        return Err("the server recorded fewer messages than it acknowledged".into());
    }

    let (first, count) = (before.next(), SINGLE_COMMITS.min(requests));
    let records = fixture.ledger.session()?.log().read(first, Seq(before.0 + count))?;
    fixture.ledger.release();
    let mut sqlite = Sqlite::open(&fixture.sqlite_path())?;
    let (theirs, ()) = timed(|| records.chunks(1).try_for_each(|one| sqlite.commit(one)))?;
    let theirs = ("SQLite's single commits", Figure::rate(count, theirs));
    let measure = ("Durable decisions over HTTP, 64 clients", fixture.size);
    report.row(measure, Figure::rate(requests, time), theirs, Goal::AtLeast(3.0));
    let (own, messages) =
        (Figure::rate(asks_each * CLIENTS, authorized?.0), Figure::rate(requests, time));
    let measure = ("`authorize` over HTTP, 64 clients", fixture.size);
    report.row(measure, own, ("`/v1/messages`", messages), Goal::AtLeast(0.5));
    let after = format!("`serve`, after {} requests", short(requests));
    report.memory(&after, fixture.size, peak.ok_or("/proc cannot be read")?);
    Ok(())
}
