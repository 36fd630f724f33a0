//! How long an erasure holds up a server's writes.

use std::{cell::RefCell, thread, time::Duration};

use super::{
    Binary, Fixture, Report, Result,
    client::{self, Client},
    process,
    report::{Figure, Goal},
};
use crate::engine::{Limits, Role};

pub(super) fn measure(fixture: &mut Fixture, binary: &Binary, report: &mut Report) -> Result {
    let (_, token) = fixture.ledger.create_token(Role::Room, None, Limits::default())?;
    let (workload, path) = (RefCell::new(fixture.workload()?), fixture.ledger_path());
    let server = binary.serve(&path)?;
    let [sender, ..] = workload.borrow_mut().chat_fields();
    let erase = binary.on(&path, &["erase", "--sender", &sender, "--reason", "a benchmark"]);
    let erasing = thread::spawn(|| process::time(erase));
    let (_, writes) = client::post_all(&[Client::new(&server, "messages", &token)], &|_| {
        (!erasing.is_finished()).then(|| workload.borrow_mut().chat_json())
    })?;
    let whole = Figure::time(erasing.join().map_err(|_| "the erasure's thread panicked")??);
    let slowest = Figure::time(writes.into_iter().max().ok_or("nothing was written")?);
    let measure = ("The slowest write beside an erasure", fixture.size);
    let goal = if fixture.size == 1_000_000 { Goal::AtMost(1.0) } else { Goal::None };
    report.row(measure, slowest, ("limit", Figure::time(Duration::from_secs(1))), goal);
    report.row(measure, slowest, ("the whole erasure", whole), Goal::None);
    Ok(())
}
