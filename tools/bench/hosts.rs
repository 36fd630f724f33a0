//! Hosts that share a ledger, beside single-row commits to the same PostgreSQL. All share the machine.

use std::{cell::RefCell, path::Path, time::Duration};

use tokio::runtime::Runtime;
use tokio_postgres::{NoTls, Statement};

use super::{
    Binary, Report, Result,
    client::{self, Client},
    fixture::filled_ledger,
    process,
    report::{Figure, Goal, median, percentile, timed},
    workload::Workload,
};
use crate::{
    domains::{
        common::Request,
        notes::{Entry, Message},
    },
    engine::{LOCK_TIMEOUT, Limits, Role},
    service::sharing::open_ledger,
};

const EVENTS: u64 = 1_000_000;
const HOSTS: [usize; 3] = [1, 2, 4];
const CLIENTS: usize = 64;
const SINGLE_COMMITS: u64 = 5000;
const REQUESTS_EACH: u64 = 1500;
const ROWS: &str = "single-row commits";

/// One client that inserts a row of an event's size with each commit.
struct Rows {
    runtime: Runtime,
    client: tokio_postgres::Client,
    insert: Statement,
}

impl Rows {
    fn new(database: &str) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (client, wire) = runtime.block_on(tokio_postgres::connect(database, NoTls))?;
        runtime.spawn(wire);
        let create = "CREATE TABLE single_rows (seq bigserial PRIMARY KEY, raw bytea NOT NULL)";
        runtime.block_on(client.batch_execute(create))?;
        let insert =
            runtime.block_on(client.prepare("INSERT INTO single_rows (raw) VALUES ($1)"))?;
        Ok(Self { runtime, client, insert })
    }

    fn commit(&self) -> Result<Duration> {
        let row = &[7_u8; 200][..];
        Ok(timed(|| Ok(self.runtime.block_on(self.client.execute(&self.insert, &[&row]))?))?.0)
    }
}

pub(super) fn measure(dir: &Path, database: &str, binary: &Binary, report: &mut Report) -> Result {
    let rows = Rows::new(database)?;
    let paths = [1, 2, 3, 4].map(|host| dir.join(format!("host-{host}")));
    let mut ledger = filled_ledger(&paths[0], EVENTS)?;
    let (_, token) = ledger.create_token(Role::Room, None, Limits::default())?;
    let head = ledger.head()?;
    drop(ledger);
    process::time(binary.on(&paths[0], &["share", database]))?;
    let join = |path| process::time(binary.on(path, &["init", "--shared", database]));
    let joins = paths[1..].iter().map(|path| join(path)).collect::<Result<Vec<_>>>()?;
    let (rate, least) = (Figure(head.0 as f64 / median(&joins).0, "/s"), Figure(100_000.0, "/s"));
    report.row(("A new host catching up", EVENTS), rate, ("goal", least), Goal::AtLeast(1.0));

    // The two take turns, so that a slow spell of the disk falls on both.
    let (mut ledger, mut workload) = (open_ledger(&paths[0], LOCK_TIMEOUT)?, Workload::after(head));
    let (mut own, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..SINGLE_COMMITS {
        let [sender, room, body, key] = workload.chat_fields();
        let request = Request::append(Entry::from(Message::new(sender, body).room(room)).key(key));
        own.push(timed(|| Ok(ledger.submit(request)??))?.0);
        theirs.push(rows.commit()?);
    }
    drop(ledger);
    let latency = (ROWS, median(&theirs));
    report.row(
        ("One durable decision, one host", EVENTS),
        median(&own),
        latency,
        Goal::AtMost(1.5),
    );

    let (time, _) = timed(|| (0..SINGLE_COMMITS).try_for_each(|_| rows.commit().map(drop)))?;
    let rate = (ROWS, Figure::rate(SINGLE_COMMITS, time));
    let mut servers = Vec::new();
    for hosts in HOSTS {
        for path in &paths[servers.len()..hosts] {
            servers.push(binary.serve(path)?);
        }
        let mut post = |clients, each| {
            // They are made beforehand, so that the hosts have the cores.
            let bodies = RefCell::new(
                Vec::from_iter((0..clients as u64 * each).map(|_| workload.chat_json()))
                    .into_iter(),
            );
            let servers = servers.iter().cycle().take(clients);
            let clients = Vec::from_iter(servers.map(|it| Client::new(it, "messages", &token)));
            client::post_all(&clients, &|_| bodies.borrow_mut().next())
        };
        let on = if hosts == 1 { "1 host".into() } else { format!("{hosts} hosts") };
        let (_, times) = post(hosts, REQUESTS_EACH)?;
        let measure = format!("A served write, {on} with a client each");
        report.row((&measure, EVENTS), median(&times), latency, Goal::None);
        let (time, times) = post(CLIENTS, REQUESTS_EACH)?;
        let measure = format!("Served writes, {CLIENTS} clients on {on}");
        report.row(
            (&measure, EVENTS),
            Figure::rate(times.len() as u64, time),
            rate,
            Goal::AtLeast(3.0),
        );
        report.row(
            ("Their p99", EVENTS),
            percentile(&times, 99),
            ("median", median(&times)),
            Goal::None,
        );
    }
    Ok(())
}
