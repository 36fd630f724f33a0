//! The CLI while a server has the ledger, from beside it and from elsewhere.

use std::{fs::File, process::Stdio};

use nix::sys::signal::Signal;

use super::server::Server;
use crate::{
    bench::Ran,
    gate::room::{ALICE, Room, eventually},
};

#[test]
fn commands_answer_the_same_with_and_without_a_server() {
    let room = Room::new("");
    room.ok(&room.approve_dispatch());
    room.write("strict.toml", "concierge.distinctApprover = true");
    let lines = [
        "query",
        "query --format csv --kind message",
        "show budget --json",
        "actions",
        "why 42",
        "replay --turn t",
        "replay --policy strict.toml",
        "diff 2 head",
        "verify",
        "checkpoint",
        "prove 3",
        "policy show",
        "concierge check",
        "concierge relay --turn t --verb confirm --sender a --body b --dry-run",
        "read --history",
        "why 9999",
        "query --limit x",
    ];
    let seen = |ran: Ran| (ran.code, ran.stdout, ran.stderr);
    let mut server = Server::new(room, "");
    server.stop(Signal::SIGTERM);
    let alone = lines.map(|line| seen(server.run(line)));
    server.launch("");
    for (line, alone) in lines.iter().zip(alone) {
        assert_eq!(seen(server.run(line)), alone, "{line}");
        assert_eq!(seen(server.remote("operator", line)), alone, "{line}");
    }
}

#[test]
fn a_local_write_goes_through_the_server_and_names_the_user() {
    let room = Room::new("");
    room.speak(ALICE, "before");
    let server = Server::new(room, "");
    server.speak(ALICE, "during");
    assert_eq!(server.metric("syncs_total"), 1);
    let actors = server.column("message", "actor");
    assert_eq!(actors[0], actors[1]);
}

#[test]
fn files_and_standard_input_travel_both_ways() {
    let server = Server::new(Room::new(""), "");
    let rows = server.write("rows.jsonl", "{\"sender\":\"a\",\"body\":\"b\"}\n".repeat(3000));
    assert_eq!(
        server.remote("operator", "append --file rows.jsonl --json").json()["appended"],
        3000
    );
    let mut piped = server.remote_command("operator", "append --file - --json");
    let piped = Ran::from(piped.stdin(File::open(rows).unwrap()).output().unwrap());
    assert_eq!(piped.json()["appended"], 3000);

    server.write("bad.jsonl", "{\"sender\":\"a\"}\n");
    let bad = server.remote("operator", "append --file bad.jsonl");
    assert!(bad.code == 2 && bad.stderr.contains("bad.jsonl"), "{bad:?}");

    assert_eq!(server.remote("auditor", "export --output copy.jsonl").code, 0);
    assert_eq!(server.ok("verify --ledger copy.jsonl --json").json()["events"], server.head());

    ["ada", "bo"].iter().for_each(|name| drop(server.ok(&format!("agent add {name}"))));
    let sent = server.run_with_input("msg bo --from ada --subject s --json", b"from a pipe");
    assert_eq!(sent.json()["body"], "from a pipe");
}

#[test]
fn erasing_beside_a_server_takes_effect_in_it() {
    let server = Server::new(Room::new(""), "");
    server.speak(ALICE, "pasted-by-mistake");
    server.ok(&format!("erase --sender {ALICE} --reason test"));
    assert!(!server.get("auditor", "/v1/events").text.contains("pasted-by-mistake"));
    server.speak(ALICE, "once-more");
    assert_eq!(server.remote("operator", &format!("erase --sender {ALICE} --reason test")).code, 0);
    assert!(!server.get("auditor", "/v1/events").text.contains("once-more"));
    server.ok("verify");
}

#[test]
fn a_listen_whose_client_has_gone_takes_no_message() {
    let server = Server::new(Room::new(""), "");
    server.ok("concierge budget --begin-turn --turn t");
    let answered = || server.metric("http_requests_total{status=\"200\"}");
    let (before, mut looks) = (answered(), 0);
    let mut listen = server.remote_command("agent", "concierge listen --secs 60");
    let mut listen = listen.stdout(Stdio::null()).spawn().unwrap();
    eventually("the listen to start", || {
        looks += 1;
        (answered() > before + looks).then_some(())
    });
    listen.kill().unwrap();
    listen.wait().unwrap();
    // Nothing shows that the server has seen the connection close, so give it time to.
    std::thread::sleep(std::time::Duration::from_secs(3));
    server.speak(ALICE, "@loom_concierge status");
    assert_eq!(server.ok("concierge listen --secs 0").json()["messages"][0]["sender"], ALICE);
}

#[test]
fn a_client_says_why_it_cannot_get_through() {
    let mut server = Server::new(Room::new(""), "");
    let with = |server: &Server, name, value| {
        Ran::from(server.remote_command("auditor", "query").env(name, value).output().unwrap())
    };
    let no_token = with(&server, "WEFTLOG_TOKEN", "");
    assert!(no_token.code == 2 && no_token.stderr.contains("WEFTLOG_TOKEN"), "{no_token:?}");
    let wrong = with(&server, "WEFTLOG_TOKEN", "wrong");
    assert!(wrong.code == 1 && wrong.stderr.contains("revoked"), "{wrong:?}");
    server.stop(Signal::SIGTERM);
    let gone = server.remote("auditor", "query");
    assert!(gone.code == 3 && gone.stderr.contains(&server.url), "{gone:?}");
}
