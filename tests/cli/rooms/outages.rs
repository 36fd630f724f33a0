//! A room that is down, slow or unusable.

use std::{fs, net::TcpStream, thread, time::Duration};

use nix::sys::signal::Signal;
use serde_json::json;

use super::{
    CONFIG, assert_refused,
    homeserver::{BOT, Homeserver},
    matrix::asked,
};
use crate::{
    bench::Bench,
    gate::room::{ALICE, Room, eventually},
    service::server::Server,
};

const UNAVAILABLE: &str = "transport-unavailable";

#[test]
fn with_the_room_down_nothing_passes_and_the_ask_is_kept() {
    let (room, server) = asked("on_alert = ['sh', '-c', 'echo {kind} >> alerts']");
    room.echo_dispatch();
    server.say(ALICE, "yes #42");
    room.heard();
    server.state().is_down = true;
    assert_refused(&room.relay_dispatch("yes #42"), UNAVAILABLE, "502");
    for line in [
        "say --body unsent-words",
        "echo --verb dispatch --arg 7",
        "digest",
        "listen --secs 0",
        "wait --secs 0",
        "tick --secs 0",
        "probe",
    ] {
        assert_refused(&room.agent(line), UNAVAILABLE, "502");
    }
    assert!(room.run(&format!("doctor {CONFIG}")).stdout.contains("the room cannot be used"));
    assert_eq!(room.lines("alerts"), ["room-unreachable"]);
    assert_eq!(room.ok("query --kind say.requested --grep unsent-words --count").stdout, "1\n");
    let budget = room.agent_ok("budget --json").json();
    assert_eq!([&budget["turns_used"], &budget["narrations_today"]], [1, 0]);

    server.state().is_down = false;
    assert_eq!(room.relay_dispatch("yes #42").code, 0);
    assert_eq!(room.column("room", "kind"), ["room.attached", "room.lost", "room.reached"]);
    room.ok(&format!("doctor {CONFIG}"));
    room.ok("verify");
}

#[test]
fn an_echo_that_was_not_sent_is_void_and_is_not_sent_later() {
    for (status, reason) in [(500, "unreachable"), (413, "rejected"), (0, "unreachable")] {
        let (room, server) = asked("");
        room.agent_ok("budget --begin-turn --turn t");
        server.state().send_faults = vec![status];
        assert_refused(&room.agent("echo --verb dispatch --arg 42"), UNAVAILABLE, "was not sent");
        assert_eq!(room.column("post.failed", "reason"), [reason]);
        server.say(ALICE, "yes #42");
        assert_refused(&room.relay_dispatch("yes #42"), "authorization-no-echo", "");
        let echoes = server.posts().iter().filter(|post| post.contains("To approve")).count();
        assert_eq!(echoes, usize::from(status == 0));
    }
}

#[test]
fn a_rate_limit_is_waited_out_with_the_same_transaction_unless_it_is_long() {
    let (room, server) = asked("");
    server.state().send_faults = vec![429, 429];
    room.agent_ok("say --body hello");
    let tries = std::mem::take(&mut server.state().tries);
    assert_eq!(tries, vec![tries[0].clone(); 3]);
    assert_eq!(server.posts(), ["loom_concierge: hello"]);

    server.state().retry_after_secs = 600;
    server.state().send_faults = vec![429];
    assert_refused(&room.agent("say --body again"), UNAVAILABLE, "rate limit");
    assert_eq!(server.state().tries.len(), 1);
}

#[test]
fn what_is_wrong_with_a_room_is_named() {
    let (room, server) = asked("");
    assert_refused(&room.agent("say --body hi --room other"), UNAVAILABLE, "not linked");
    assert_refused(&room.run("concierge say --body hi"), UNAVAILABLE, "--config");
    server.state().is_encrypted = true;
    assert_refused(&room.agent("say --body hi"), UNAVAILABLE, "through safehoused");
    room.write("token", "another");
    assert_refused(&room.agent("say --body hi"), UNAVAILABLE, "does not accept the token");
    assert!(server.posts().is_empty());
}

#[test]
fn a_hung_room_holds_neither_the_ledger_nor_a_server_that_is_stopping() {
    let room = Room::new("");
    let homeserver = Homeserver::beside(&room, "");
    homeserver.state().is_hung = true;
    let mut server = Server::new(room, CONFIG);
    eventually("a request", || (homeserver.state().requests > 0).then_some(()));
    let say = server.start("concierge say --body hello");
    server.ok("append note --topic free --data 1");
    assert_eq!(server.stop(Signal::SIGTERM).code, 0);
    assert_ne!(say.finish().code, 0);
    // Had either waited for the request's time limit, the room would have been recorded as lost.
    assert!(server.rows("room.lost").is_empty());
}

#[test]
fn an_echo_that_appears_as_the_server_stops_is_recorded_as_sent() {
    let (room, homeserver) = asked("");
    let mut server = Server::new(room, CONFIG);
    eventually("the checkpoint", || server.rows("post.sent").pop());
    server.agent_ok("budget --begin-turn --turn t");
    homeserver.state().is_slow_to_confirm = true;
    let echo = server.start("concierge echo --verb dispatch --arg 42");
    eventually("the echo", || homeserver.posts().into_iter().find(|it| it.contains("To approve")));
    server.signal(Signal::SIGTERM);
    eventually("the port to close", || TcpStream::connect(server.address()).err());
    thread::sleep(Duration::from_millis(300));
    homeserver.state().is_slow_to_confirm = false;
    assert_eq!(server.finish().code, 0);
    echo.finish();
    assert!(server.rows("post.failed").is_empty());
    homeserver.say(ALICE, "yes #42");
    assert_eq!(server.relay_dispatch("yes #42").code, 0);
}

#[test]
fn doctor_finds_an_account_that_may_not_post() {
    let (room, server) = asked("");
    for (levels, is_muted) in [
        (json!({"events_default": 50}), true),
        (json!({"events": {"m.room.message": "10"}, "users_default": 5}), true),
        (json!({"users": {BOT: -1}}), true),
        (json!({"events_default": 50, "users": {BOT: 50}}), false),
    ] {
        server.state().room_state.insert("m.room.power_levels", levels);
        let ran = room.run(&format!("doctor {CONFIG}"));
        assert_eq!((ran.code == 1, ran.stdout.contains("may not post")), (is_muted, is_muted));
    }
}

#[test]
fn a_bot_that_is_left_running_takes_a_yes_from_during_an_outage() {
    let (room, server) = asked("");
    let posted =
        |words| eventually(words, || server.posts().into_iter().find(|it| it.contains(words)));
    let _bot = room.start(&format!("concierge tick --follow {CONFIG}"));
    eventually("the echo", || room.rows("post.sent").get(1).map(drop));
    server.state().is_down = true;
    eventually("the loss", || room.rows("room.lost").pop());
    server.say(ALICE, "yes #42");
    server.state().is_down = false;
    posted("Accepted `dispatch 42`");
}

#[test]
fn the_manuals_configurations_are_accepted() {
    let pages = [include_str!("../../../docs/rooms.md"), include_str!("../../../docs/loom.md")];
    let examples: Vec<&str> = pages
        .iter()
        .flat_map(|page| page.split("```toml\n").skip(1))
        // Slack's is tried against its stand-in.
        .filter(|example| !example.starts_with("[[rooms]]"))
        .collect();
    assert_eq!(examples.len(), 3);
    for example in examples {
        let room = Room::new("");
        room.write("weftlog.toml", example.split("```").next().unwrap());
        // This reads the configuration, and calls nothing that it names.
        room.agent_ok("budget --begin-turn --turn t");
        assert_eq!(room.rows("room.attached").len(), 1);
    }
}

#[test]
fn the_manuals_loom_configuration_is_enough() {
    let page = include_str!("../../../docs/loom.md");
    let example = page.split("```json\n").nth(1).unwrap().split("```").next().unwrap();
    let bench = Bench::empty();
    fs::create_dir(bench.dir().join(".loom")).unwrap();
    bench.write(".loom/config.json", example);
    let mut init = bench.command("init --from-loom --daemon weftlog");
    assert!(init.env_clear().env("HOME", bench.dir()).output().unwrap().status.success());
    let check = bench.ok("concierge check --json").json();
    assert_eq!(
        [&check["allowedSenders"][0], &check["relayAuthorized"]],
        [&json!(ALICE), &json!(true)]
    );
}

#[test]
fn a_server_rides_out_an_outage() {
    let (room, homeserver) = asked("");
    room.heard();
    homeserver.state().is_down = true;
    let server = Server::new(room, &format!("--tick {CONFIG}"));
    eventually("the loss", || server.rows("room.lost").pop());
    assert_refused(&server.remote("agent", "concierge say --body hi"), UNAVAILABLE, "502");
    let before = server.changes();
    assert_eq!(server.remote("auditor", "concierge say --body hi").code, 1);
    assert_eq!(server.changes(), before);
    homeserver.say(ALICE, "@loom_concierge status");
    homeserver.state().is_down = false;
    eventually("the answer", || homeserver.posts().into_iter().find(|it| it.contains("status: ")));
    assert_eq!(server.remote("agent", "concierge say --body back").code, 0);
    assert_eq!(homeserver.posts().last().unwrap(), "loom_concierge: back");
}
