//! Whole CLI calls: start, open, decide or look up, sync and close.

use std::{collections::BTreeMap, process::Command, time::Duration};

use super::{
    Binary, Fixture, Report, Result,
    fixture::stage,
    process,
    report::{Goal, median, short},
    workload::Approved,
};
use crate::{
    domains::{audit::Query, requests::NewCall},
    engine::Seq,
};

/// A round adds some 30 events, so these meet every length of the 1,024-event tail, three times.
const ROUNDS: u64 = 101;
const WRITES: [&str; 3] = ["`relay`", "A keyed `append`", "`request tool`"];
const LOOKUPS: [&str; 4] = ["`replay --turn`", "`why`", "`show --at`", "`query --target`"];
const PROOFS: [&str; 3] = ["`checkpoint`", "`prove`", "`receipt`"];
const SQLITE: &str = "a SQLite process";

type Times = BTreeMap<&'static str, Vec<Duration>>;

pub(super) fn measure(fixtures: &mut [Fixture], binary: &Binary, report: &mut Report) -> Result {
    // What the benchmark itself writes between two calls stands for other calls.
    fixtures.iter_mut().for_each(|it| it.ledger.is_brief = true);
    let mut times = vec![Times::new(); fixtures.len()];
    for round in 0..ROUNDS {
        for (fixture, times) in fixtures.iter_mut().zip(&mut times) {
            write_once(fixture, binary, times)?;
            look_up_once(fixture, Seq(fixture.size * round / ROUNDS), binary, times)?;
        }
    }
    fixtures.iter_mut().for_each(|it| it.ledger.is_brief = false);
    let (Some(smallest), Some(last)) = (fixtures.first(), fixtures.last()) else { return Ok(()) };
    let at_smallest = format!("at {}", short(smallest.size));
    for name in WRITES {
        for (Fixture { size, .. }, own) in fixtures.iter().zip(&times) {
            let (beside_sqlite, beside_smallest) = match size {
                1_000_000 => (Goal::AtMost(2.5), Goal::AtMost(2.0)),
                10_000_000 => (Goal::AtMost(4.0), Goal::AtMost(4.0)),
                _ => (Goal::AtMost(2.5), Goal::None),
            };
            let (measure, time) = ((name, *size), median(&own[name]));
            report.row(measure, time, (SQLITE, median(&own[SQLITE])), beside_sqlite);
            if *size != smallest.size {
                report.row(measure, time, (&at_smallest, median(&times[0][name])), beside_smallest);
            }
        }
    }
    let own = &times[times.len() - 1];
    for (names, most) in [(&LOOKUPS[..], 3.0), (&PROOFS, 2.0)] {
        for name in names {
            let relay = (WRITES[0], median(&own[WRITES[0]]));
            report.row((name, last.size), median(&own[name]), relay, Goal::AtMost(most));
        }
    }
    Ok(())
}

fn time(times: &mut Times, name: &'static str, command: Command) -> Result {
    process::time(command).map(|time| times.entry(name).or_default().push(time))
}

fn write_once(fixture: &mut Fixture, binary: &Binary, times: &mut Times) -> Result {
    let (mut workload, path, database) =
        (fixture.workload()?, fixture.ledger_path(), fixture.sqlite_path());
    let ledger = &mut fixture.ledger;
    let approved = workload.up_to_a_yes(&mut |request| stage(ledger, request))?;
    ledger.make_durable()?.or_busy()?;
    ledger.release();
    let Approved { turn, number, sender, ask, yes } = &approved;
    let mut relay = binary.on(&path, &["concierge", "relay", "--turn", turn, "--verb", "dispatch"]);
    relay.args(["--arg", number, "--sender", sender, "--body", ask]);
    relay.args(["--affirm-sender", sender, "--affirm-body", yes]);
    time(times, WRITES[0], relay)?;

    let [sender, room, body, key] = workload.chat_fields();
    let mut append = binary.on(&path, &["append", "message", "--sender", &sender, "--room", &room]);
    append.args(["--body", &body, "--key", &key]);
    time(times, WRITES[1], append)?;

    let NewCall { name, args, session, call_id, .. } = workload.allowed_call();
    let mut call = binary.on(&path, &["request", "tool", &name, "--agent", "ada", "--args", &args]);
    call.arg("--session").args(session).arg("--call-id").args(call_id);
    time(times, WRITES[2], call)?;

    let mut sqlite = Command::new(std::env::current_exe()?);
    sqlite.arg("--sqlite-call").arg(database).env_clear();
    time(times, SQLITE, sqlite)?;

    workload.after_a_relay(&approved, &mut |request| stage(ledger, request))?;
    ledger.make_durable()?.or_busy()?;
    ledger.release();
    Ok(())
}

/// Asks about the first relay after `position`.
fn look_up_once(
    fixture: &mut Fixture,
    position: Seq,
    binary: &Binary,
    times: &mut Times,
) -> Result {
    let query = Query { kinds: vec!["relay.accepted".into()], after: position, ..Query::default() };
    let row = fixture.ledger.query(&query)?.next().ok_or("there is no relay")??;
    let query = Query { kinds: vec!["command.accepted".into()], ..query };
    let accepted =
        fixture.ledger.query(&query)?.next().ok_or("there is no command")??.seq().to_string();
    fixture.ledger.release();
    let (seq, command) = (row.seq().to_string(), row.command().unwrap_or_default());
    let number = command.trim_start_matches("dispatch ");
    let turn = format!("t{number}");
    let lines = [
        &["replay", "--turn", &turn][..],
        &["why", &seq],
        &["show", "--at", &seq],
        &["query", "--target", number],
        &["checkpoint"],
        &["prove", &seq],
        &["receipt", &accepted],
    ];
    let path = fixture.ledger_path();
    LOOKUPS
        .iter()
        .chain(&PROOFS)
        .zip(lines)
        .try_for_each(|(name, args)| time(times, name, binary.on(&path, args)))
}
