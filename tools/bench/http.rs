//! Durable decisions through `weftlog serve`. The clients share the machine with it.

use super::workload::{CAPABILITY, SCOPE};
use serde_json::Value;
use std::cell::RefCell;

use futures_util::future::try_join_all;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{
    Binary, Fixture, Report, Result, process,
    report::{Figure, Goal, short, timed},
    rivals::Sqlite,
    workload::Workload,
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
    let (mut server, url) = binary.serve(&fixture.ledger_path())?;
    let address = url.trim_start_matches("http://");

    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let post_all = |route, tokens: &[String], each, body: &dyn Fn() -> Value| {
        let clients = tokens.iter().cycle().take(CLIENTS as usize);
        let clients = clients.map(|token| post(address, route, token, each, body));
        timed(|| runtime.block_on(try_join_all(clients)))
    };
    let each = fixture.size.min(REQUESTS_MAX).div_ceil(CLIENTS);
    let posted = post_all("messages", &room, each, &|| {
        let [sender, room, body, key] = workload.borrow_mut().chat_fields();
        json!({"sender": sender, "room": room, "body": body, "key": key})
    });
    let peak = process::peak_bytes(server.id());
    let asks_each = each.min(AUTHORIZATIONS_MAX / CLIENTS);
    let authorized = post_all(
        "delegation/authorize",
        &agents,
        asks_each,
        &|| json!({"capability": CAPABILITY, "scope": SCOPE, "action": workload.borrow_mut().text()}),
    );
    kill(Pid::from_raw(server.id() as i32), Signal::SIGTERM)?;
    server.wait()?;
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

/// Speaks HTTP by hand, to leave the server as much of the machine as it can.
async fn post(
    address: &str,
    route: &str,
    token: &str,
    count: u64,
    body: &dyn Fn() -> Value,
) -> Result {
    let mut stream = tokio::io::BufReader::new(TcpStream::connect(address).await?);
    for _ in 0..count {
        let body = body().to_string();
        let request = format!(
            "POST /v1/{route} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n\
             content-length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.write_all(request.as_bytes()).await?;
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let length = length.filter(|_| head.starts_with("HTTP/1.1 200")).ok_or(head.as_str())?;
        stream.read_exact(&mut vec![0; length.parse()?]).await?;
    }
    Ok(())
}
