//! The write path, for what the command line cannot send or a scenario would be too long for.

mod cards;
mod folds;
mod formats;
mod stops;

use tempfile::TempDir;

use super::*;
use crate::{
    domains::{
        audit::Query,
        notes::{Entry, Message},
        policy::Policy,
    },
    engine::Seq,
};

const ANN: &str = "ann";

struct Fixture {
    ledger: Ledger,
    folder: TempDir,
}

impl Fixture {
    fn new(policy: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let policy = policy.parse::<Policy>().unwrap().allow([ANN]).unwrap();
        Self { ledger: Ledger::create(folder.path(), &policy).unwrap(), folder }
    }

    fn submit(&mut self, request: impl Into<Request>) -> Verdict<Receipt> {
        self.ledger.submit(request.into()).unwrap()
    }

    /// Gives the message's number. Its key is its text.
    fn say(&mut self, body: &str) -> Seq {
        let entry = Entry::from(Message::new(ANN, body)).key(body);
        self.submit(Request::append(entry)).unwrap().events()[0].seq()
    }

    fn next_command(&mut self) -> Option<String> {
        self.submit(Request::next_command()).ok()?.started().map(|(_, command)| command)
    }

    fn rows(&mut self, kind: &str) -> Vec<Row> {
        let query = Query { kinds: vec![kind.into()], ..Query::default() };
        self.ledger.query(&query).unwrap().map(Result::unwrap).collect()
    }

    fn assert_verifies(&mut self) {
        assert_eq!(self.ledger.verify().unwrap().problems, [""; 0]);
    }
}

#[test]
fn a_long_say_that_is_refused_is_recorded_by_its_opening() {
    let mut it = Fixture::new("concierge.maxSaysPerTurn = 1");
    let long = "word ".repeat(100_000);
    it.submit(Request::say(&long)).unwrap();
    assert_eq!(it.submit(Request::say(&long)).unwrap_err().code, Code::TurnSaysExhausted);
    let said = it.rows("say.requested");
    assert_eq!(said[0].text(), Some(long.as_str()));
    let kept = said[1].text().unwrap();
    assert!(kept.len() < 2100 && kept.ends_with("word [cut from 500000 bytes]"), "{kept}");

    // Its opening alone would be accepted, so nothing can stand for it.
    it.submit(Request::begin_turn("t")).unwrap();
    let refusal = it.submit(Request::say(long + "\n@loom_daemon status")).unwrap_err();
    assert_eq!((refusal.code, refusal.seq), (Code::AddressesDaemon, None));
    assert_eq!(it.rows("say.requested").len(), 2);
    it.assert_verifies();
}
