//! What programs were promised. A later release may add to this, and may change none of it.

use std::{collections::BTreeSet, fs, path::Path, time::Duration};

use regex::Regex;
use serde_json::{Value, json};
use weftlog::*;

use crate::bench::Bench;

/// Compiling is the check.
#[allow(dead_code, clippy::type_complexity)]
fn the_library_keeps_its_signatures(path: &Path) {
    type Call<T> = fn(&mut Ledger) -> Result<T>;
    let _: Result<Ledger> = Ledger::open(path).and(Ledger::create(path, &Policy::default()));
    let _ = |start| Ledger::create_with_manual_clock(path, &Policy::default(), start);
    let _: (Call<Seq>, Call<Policy>) = (Ledger::head, Ledger::policy);
    let _: (Call<Replay>, Call<Verification>) = (Ledger::replay, Ledger::verify);
    let _: fn(&mut Ledger) = Ledger::release;
    let _: fn(&mut Ledger, &str, Value) -> Result<Verdict<Value>> = Ledger::call;
    let _: fn(&mut Ledger, Duration) = Ledger::set_lock_timeout;
    let _: fn(&mut Ledger, Timestamp) -> Result<()> = Ledger::set_time;
    let _: fn(&mut Ledger, Request) -> Result<Verdict<Receipt>> = Ledger::submit;
    let _: fn(&mut Ledger, &[Entry]) -> Result<Verdict<Appended>> = Ledger::append_all;
    let _: for<'a> fn(&'a mut Ledger, &Query) -> Result<Rows<'a>> = Ledger::query;
    let _: fn(&mut Ledger, Option<Projection>, Option<&Position>) -> Result<Value> = Ledger::show;
    let _: fn(&mut Ledger, &Position, &Position, Option<Projection>) -> Result<Diff> = Ledger::diff;
    let _: fn(&mut Ledger, &Policy) -> Result<Replay> = Ledger::replay_under;
    let _: fn(&mut Ledger, &str) -> Result<Story> = Ledger::replay_turn;

    let message = || Message::new("sender", "body").to("to").room("room");
    let _ = |at| [Entry::from(message()), Entry::note("topic", Value::Null).at(at).key("key")];
    let _: [Request; 12] = [
        Request::append(message()).expect_head(Seq(1)).expect_version(0).dry_run(),
        Request::apply_policy(Policy::default()),
        Request::correct_clock(),
        Request::begin_turn("turn"),
        Request::end_turn(),
        Request::listen(),
        Request::propose(message()),
        Request::say("body"),
        Request::echo("verb", Some("arg")),
        Request::relay("turn", "verb", Some("arg"), message(), Some(message())),
        Request::next_command(),
        Request::finish_command(Seq(1), CommandResult::Ok, "output"),
    ];
    let _ = |it: Policy| -> (Value, Result<Policy>) { (it.to_json(), it.allow(["sender"])) };
    let _ = |it: &Receipt| -> (Vec<Row>, Vec<Heard>, bool, Seq) {
        (it.events().to_vec(), it.heard().to_vec(), it.is_duplicate(), it.head())
    };
    let _ =
        |it: &Receipt| -> (Option<String>, Option<(Seq, String)>) { (it.nonce(), it.started()) };
    let _ = |it: &Row| -> (Seq, &'static str, Timestamp, Value) {
        (it.seq(), it.kind(), it.recorded_at(), it.to_json())
    };
    let _: [fn(&Row) -> Option<&str>; 2] = [Row::sender, Row::text];
    let _ = |it: &Row| -> (Option<String>, Option<Code>) { (it.command(), it.code()) };
    let _: [fn(Code) -> &'static str; 2] = [Code::as_str, Code::reason];
    let _: Result<i64> = Timestamp::from_millis(0).map(Timestamp::millis);
    let _: (Result<Timestamp>, Result<Position>, Result<Policy>) =
        ("".parse(), "".parse(), "".parse());
    let _ = |mut it: Rows| -> Option<Result<Row>> { it.next() };
    let _ = |it: &Story| -> (Option<Row>, Replay) {
        (it.events().next().cloned(), it.replay().clone())
    };

    let _ = |it: Refusal, row: Row| -> [Option<u64>; 2] { [it.version, row.version()] };
    let _ = |it: Query| -> [Option<String>; 3] { [it.topic, it.name, it.agent] };
    let _ = Projection::Topics;
    let _ = |it: Refusal| -> (Code, String, Option<Seq>, Option<String>) {
        (it.code, it.message, it.seq, it.card)
    };
    let _ = |it: Heard| -> (Message, Seq, [String; 4]) {
        (it.message(), it.seq, [it.id, it.sender, it.body, it.room])
    };
    let _ = |it: Appended| -> ([u64; 2], Seq) { ([it.appended, it.duplicates], it.head) };
    let _ = |it: Query| -> (Vec<String>, [Option<String>; 4], [Option<Position>; 2]) {
        (it.kinds, [it.sender, it.turn, it.target, it.grep], [it.since, it.until])
    };
    let _ = |it: Diff| -> (bool, Vec<Value>, Option<Seq>) {
        (it.is_empty(), it.changes, it.first_divergence)
    };
    let _ = |it: Replay| -> ([u64; 3], Vec<Divergence>) {
        ([it.events, it.decisions, it.flips["flip"]], it.divergences)
    };
    let _ = |it: Divergence| -> (Seq, &'static str, [Vec<Value>; 2]) {
        (it.seq, it.kind, [it.recorded, it.replayed])
    };
    let _ = |it: Verification| -> (bool, [u64; 2], Seq, String, [Vec<String>; 2]) {
        (it.ok, [it.events, it.decisions], it.head, it.head_hash, [it.problems, it.caveats])
    };
}

#[test]
fn the_library_sends_every_domains_requests() {
    let dir = tempfile::tempdir().unwrap();
    let mut ledger =
        Ledger::create(dir.path(), &Policy::default().allow(["ann"]).unwrap()).unwrap();
    let mut call = |name, arguments| ledger.call(name, arguments);
    for name in ["ada", "bo"] {
        call("agent add", json!({"name": name})).unwrap().unwrap();
    }
    let sent = call("msg", json!({"from": "ada", "to": "bo", "subject": "s", "body": "b"}));
    assert_eq!(sent.unwrap().unwrap()["to"], "bo");
    let taught = call("desk teach", json!({"text": "I prefer tabs", "user": "ann"}));
    assert_eq!(taught.unwrap().unwrap()["ok"], true);
    let asked = call("delegation authorize", json!({"capability": "initiate_render"}));
    assert_eq!(asked.unwrap().unwrap_err().code, Code::NotDelegated);
    assert!(matches!(call("no such", json!({})), Err(Error::Invalid(_))));
    assert!(matches!(call("why", json!({"subjekt": "1"})), Err(Error::Invalid(_))));
    assert_eq!(call("verify", json!({})).unwrap().unwrap()["ok"], true);
}

#[test]
fn the_library_takes_a_command_back_as_a_chat_does() {
    let dir = tempfile::tempdir().unwrap();
    let mut ledger =
        Ledger::create(dir.path(), &Policy::default().allow(["ann"]).unwrap()).unwrap();
    let thumbs_down = Request::append_aside(Message::new("ann", "👎"), Some("m1"));
    for (number, request) in (1..).zip([thumbs_down, Request::retract("m2"), Request::report_gap()])
    {
        let typed = Entry::from(Message::new("ann", format!("@loom_daemon dispatch {number}")));
        ledger.submit(Request::append(typed.key(format!("m{number}")))).unwrap().unwrap();
        let receipt = ledger.submit(request).unwrap().unwrap();
        let dropped = receipt.events().iter().find(|row| row.kind() == "command.dropped");
        assert_eq!(dropped.and_then(Row::command), Some(format!("dispatch {number}")));
    }
}

/// Adds `COMMAND` and each `COMMAND --flag` that its help lists, and those of its subcommands.
fn collect_flags(bench: &Bench, command: &str, found: &mut BTreeSet<String>) {
    let help = bench.ok(&format!("{command} -h")).stdout;
    let flag = Regex::new(r"(?m)^ {2}(?:-\w, | {4})(--[a-z-]+)").unwrap();
    let own = flag.captures_iter(&help).map(|flag| flag[1].to_owned());
    let shared: Vec<String> = found.iter().filter(|it| it.starts_with("--")).cloned().collect();
    found.extend(
        own.filter(|flag| !shared.contains(flag)).map(|it| format!("{command} {it}").trim().into()),
    );
    let lists = help.split("\n\n").filter(|part| part.to_lowercase().contains("commands:\n"));
    let names = lists.flat_map(str::lines).filter_map(|line| line.strip_prefix("  "));
    for name in names.filter_map(|line| line.split(' ').next()) {
        if !["", "help"].contains(&name) {
            let command = format!("{command} {name}").trim().to_owned();
            collect_flags(bench, &command, found);
            found.insert(command);
        }
    }
}

/// `UPDATE=1` adds what is new to the list, and never takes anything from it.
#[test]
fn the_command_line_keeps_its_commands_and_flags() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("schema/commands.txt");
    let promised: BTreeSet<String> =
        fs::read_to_string(&path).unwrap().lines().map(Into::into).collect();
    let mut found = BTreeSet::new();
    collect_flags(&Bench::empty(), "", &mut found);
    assert_eq!(Vec::from_iter(promised.difference(&found)), [""; 0], "these were promised");
    if std::env::var_os("UPDATE").is_some() {
        fs::write(path, found.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    } else {
        assert_eq!(found, promised, "run `UPDATE=1 cargo test`, and review the change");
    }
}
