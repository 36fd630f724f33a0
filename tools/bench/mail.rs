//! `weftlog msg` on a ledger with many finished messages, against one with none.

use std::path::Path;

use super::{
    Binary, Report, Result,
    fixture::{new_ledger, stage},
    process,
    report::{Goal, median},
    workload::{mail, mail_turn},
};
use crate::domains::{
    common::Projection,
    mail::{Address, MailFact, Response},
};

const MESSAGES: u64 = 100_000;
/// A message makes 8 events, so this many meet every length of the 1,024-event tail, twice.
const ROUNDS: usize = 256;
const BODY: &str = "The proxy has moved to port 8080; the old one closes on Friday.";

pub(super) fn measure(dir: &Path, binary: &Binary, report: &mut Report) -> Result {
    let (full_path, empty_path) = (dir.join("much-mail"), dir.join("no-mail"));
    let mut full = new_ledger(&full_path)?;
    let (from, address) = ("ada".parse()?, Address::To("bo".parse()?));
    let notice = MailFact::Send { from, address, response: Response::None, due: None };
    for _ in 0..MESSAGES {
        stage(&mut full, mail(notice.clone(), &[BODY, "Port"]))?;
        mail_turn("bo", None, &mut |request| stage(&mut full, request))?;
    }
    full.make_durable()?.or_busy()?;
    let counts = full.show(Some(Projection::Mail), None)?;
    if counts["sent"] != MESSAGES || counts["unfinished"] != 0 {
        return Err("the messages were not all sent and finished".into());
    }

    let send = ["msg", "bo", "--from=ada", "--response=none", "--subject=Port", "--body", BODY];
    let (mut with_none, mut with_many) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        full.release();
        drop(new_ledger(&empty_path)?);
        with_none.push(process::time(binary.on(&empty_path, &send))?);
        with_many.push(process::time(binary.on(&full_path, &send))?);
        std::fs::remove_dir_all(&empty_path)?;
        mail_turn("bo", None, &mut |request| Ok(full.submit(request)??))?;
    }
    let measure = ("`msg`, after 100k finished messages", 0);
    report.row(measure, median(&with_many), ("after none", median(&with_none)), Goal::AtMost(2.0));
    Ok(())
}
