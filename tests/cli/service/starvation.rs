//! No token can crowd out the others, and none outlives its revocation.

use std::{
    fs::File,
    io::{Read, Write},
    net::TcpStream,
    sync::{Mutex, mpsc},
    thread,
};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::server::Server;
use crate::gate::room::{ALICE, Room, Running, eventually};

/// Sends a GET, and leaves its answer unread.
fn begin(server: &Server, token: &str, route: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.address()).unwrap();
    let headers = format!("host: h\r\nauthorization: Bearer {token}\r\nconnection: close");
    write!(stream, "GET {route} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    stream
}

fn answer(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

fn assert_a_stop_is_heard(server: &Server) {
    let say = |body| server.post("room", "/v1/messages", json!({"sender": ALICE, "body": body}));
    say("@loom_daemon dispatch 7").ok();
    assert!(say("stop").ok().to_string().contains("command.dropped"));
}

fn with_agents() -> Room {
    let room = Room::new("");
    room.ok("agent add ada");
    room.ok("agent add bo");
    room
}

#[test]
fn open_waits_block_neither_a_stop_nor_their_own_revocation() {
    let server = Server::new(Room::new(""), "");
    let other = server.ok("token create --role agent --name bo").stdout;
    let (answered, answers) = mpsc::channel();
    thread::scope(|scope| {
        for _ in 0..256 {
            let wait = begin(&server, &server.tokens["agent"], "/v1/concierge/wait");
            let answered = answered.clone();
            scope.spawn(move || answered.send(answer(wait)));
        }
        for text in answers.iter().take(256 - 32) {
            assert!(text.starts_with("HTTP/1.1 429") && text.contains("retry-after: 1"), "{text}");
        }
        assert_a_stop_is_heard(&server);
        server.get("agent", "/v1/concierge/check").ok();
        assert_eq!(server.get(other.trim(), "/v1/concierge/wait?secs=1").ok()["waiting"], false);
        let limited = server.remote("agent", "concierge wait --json");
        assert_eq!((limited.code, &limited.json()["error"]), (3, &json!("rate-limited")));
        server.ok("token revoke ada");
        assert!(answers.iter().take(32).all(|text| text.starts_with("HTTP/1.1 401")));
    });
}

#[test]
fn agents_together_leave_room_for_the_chat() {
    let server = Server::new(Room::new(""), "--max-connections 8");
    let create = |_| server.ok("token create --role agent").stdout.trim().to_owned();
    let tokens: Vec<String> = (0..8).map(create).collect();
    let mut waits = Vec::new();
    eventually("the agents' half to fill", || {
        waits.extend(tokens.get(waits.len()).map(|it| begin(&server, it, "/v1/concierge/wait")));
        let text = server.get("agent", "/v1/whoami").text;
        (waits.len() == 8 && text.contains("agents and auditors have 4 calls")).then_some(())
    });
    assert_a_stop_is_heard(&server);
}

#[test]
fn idle_connections_make_room() {
    let server = Server::new(Room::new(""), "--client-timeout 3600");
    let _idle: Vec<_> = (0..300).map(|_| TcpStream::connect(server.address()).unwrap()).collect();
    assert_a_stop_is_heard(&server);
    server.ok("token revoke ada");
}

#[test]
fn every_kind_of_wait_ends_with_its_token() {
    let room = with_agents();
    room.write("weftlog.toml", "room.kind = 'bridge'");
    let sent = room.ok("msg bo --from ada --subject s --body b --json").json();
    let id = sent["id"].as_str().unwrap();
    let server = Server::new(room, "--config weftlog.toml");
    let mut listen = server.remote_command("agent", "concierge listen --secs 3600");
    let mut listen = Running(Some(listen.stderr(std::process::Stdio::piped()).spawn().unwrap()));
    let mail = begin(&server, &server.tokens["agent"], &format!("/v1/msg/wait?id={id}"));
    let checkpoint = server.get("room", "/v1/outgoing?wait=60").ok()["next"].take();
    let posts =
        begin(&server, &server.tokens["room"], &format!("/v1/outgoing?wait=60&after={checkpoint}"));
    let stream = server.open("auditor", "GET", "/v1/events/stream", &[], "").unwrap();
    thread::scope(|scope| {
        let heard =
            scope.spawn(|| server.post("agent", "/v1/concierge/listen", json!({"secs": 3600})));
        listen.assert_is_waiting();
        for name in ["ada", "room", "auditor"] {
            server.ok(&format!("token revoke {name}"));
        }
        server.speak(ALICE, "@loom_concierge status");
        assert_eq!(heard.join().unwrap().status, 401);
    });
    let ended = listen.finish();
    assert!(ended.code == 1 && ended.stderr.contains("revoked"), "{ended:?}");
    for text in [mail, posts].map(answer) {
        assert!(text.starts_with("HTTP/1.1 401"), "{text}");
    }
    assert!(!stream.into_body().read_to_string().unwrap().contains("@loom_concierge status"));
    assert_eq!(server.ok("concierge listen --secs 0").json()["messages"][0]["body"], "status");
}

#[test]
fn an_agent_that_writes_too_much_is_told_when_to_come_back() {
    let server = Server::new(with_agents(), "");
    let letter = json!({"to": "bo", "subject": "s", "body": "x".repeat(1 << 20)}).to_string();
    let send = || server.open("agent", "POST", "/v1/msg", &[], &letter).unwrap();
    let (sent, limited) =
        (0..200).map(|sent| (sent, send())).find(|it| it.1.status() != 200).unwrap();
    assert!(sent >= 2 && limited.status() == 429, "{sent} {limited:?}");
    assert!(limited.headers()["retry-after"].to_str().unwrap().parse::<u64>().unwrap() <= 5);
    assert_eq!(server.ok("query --kind mail.requested --count").stdout.trim(), sent.to_string());
    server.get("agent", "/v1/team").ok();
    assert_a_stop_is_heard(&server);
    eventually("the limit to lift", || (send().status() == 200).then_some(()));
}

/// Stops have to be heard one after another while the slow call is still unanswered.
fn assert_stops_overtake(server: &mut Server, slow: impl Fn(&Server) + Sync) {
    let (pid, is_done) = (server.pid(), Mutex::new(false));
    let server = &*server;
    thread::scope(|scope| {
        scope.spawn(|| {
            slow(server);
            *is_done.lock().unwrap() = true;
        });
        (0..30).for_each(|_| assert_a_stop_is_heard(server));
        let was_overtaken = !*is_done.lock().unwrap();
        nix::sys::signal::kill(pid, Signal::SIGKILL).unwrap();
        assert!(was_overtaken);
    });
}

#[test]
fn a_costly_search_holds_up_no_stop() {
    let (room, mut random) = (with_agents(), fastrand::Rng::with_seed(1));
    room.write("body", String::from_iter((0..1 << 20).map(|_| random.char('a'..='b'))));
    room.ok("msg bo --from ada --subject s --body-file body");
    let mut server = Server::new(room, "");
    let huge = server.remote("agent", r"msg list --grep '\w{150}'");
    assert!(huge.code == 2 && huge.stderr.contains("size limit"), "{huge:?}");
    assert_eq!(server.get("auditor", "/v1/events?grep=%5Cw%7B150%7D").status, 400);
    assert_stops_overtake(&mut server, |server| {
        drop(server.open("agent", "GET", "/v1/msg/list?grep=a%5Bab%5D%7B9000%7Dc", &[], ""));
    });
}

#[test]
fn a_long_teaching_holds_up_no_stop() {
    let mut server = Server::new(Room::new(""), "");
    let teaching = |text: String| json!({"text": text, "scope": "user"});
    for number in 0..40 {
        server.post("agent", "/v1/desk/teach", teaching(format!("I like thing{number}"))).ok();
    }
    let long = teaching(format!("I like {}", "x y ".repeat(4000))).to_string();
    assert_stops_overtake(&mut server, |server| {
        drop(server.open("agent", "POST", "/v1/desk/teach", &[], &long));
    });
}

#[test]
fn long_texts_and_racing_teachings_are_read_as_under_the_lock() {
    let server = Server::new(Room::new(""), "");
    let long = |words: &str| format!("{words} token=abc123 {}", "and so on ".repeat(300));
    server.post("room", "/v1/messages", json!({"sender": ALICE, "body": long("hello")})).ok();
    server.post("agent", "/v1/concierge/budget", json!({"begin_turn": true, "turn": "t"})).ok();
    server.post("agent", "/v1/concierge/say", json!({"body": long("well")})).ok();
    for words in ["hello", "never said"] {
        server.post(
            "agent",
            "/v1/concierge/propose",
            json!({"sender": ALICE, "body": long(words)}),
        );
    }
    let teach = |day| json!({"text": format!("we deploy on {day}")});
    thread::scope(|scope| {
        for day in ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"] {
            let server = &server;
            scope.spawn(move || server.post("agent", "/v1/desk/teach", teach(day)).ok());
        }
    });
    let recalled = server.post("agent", "/v1/desk/recall", json!({})).ok();
    assert_eq!(recalled["memories"].as_array().map(Vec::len), Some(1), "{recalled}");
    let count = |words| server.ok(&format!("query --grep '{words}' --count")).stdout;
    assert_eq!([count("abc123"), count("and so on")], ["0\n", "4\n"]);
    server.ok("verify");
}

#[test]
fn health_says_when_another_process_keeps_the_ledger() {
    let server = Server::new(Room::new(""), "");
    let [wanted, lock] = ["lock.wanted", "lock"]
        .map(|name| File::open(server.dir().join(".weftlog").join(name)).unwrap());
    wanted.lock_shared().and_then(|()| lock.lock()).unwrap();
    drop(wanted);
    assert_eq!(server.get("", "/healthz").status, 503);
    thread::scope(|scope| {
        scope.spawn(|| assert_a_stop_is_heard(&server));
        assert_eq!(server.get("", "/healthz").status, 503);
        drop(lock);
    });
    eventually("health", || (server.get("", "/healthz").status == 200).then_some(()));
}

#[test]
fn the_metrics_count_every_waiting_command() {
    let room = Room::new("");
    let ask = |n| json!({"sender": ALICE, "body": format!("@loom_daemon dispatch {n}")});
    room.write(
        "rows.jsonl",
        String::from_iter((1..=150).map(ask).map(|it: Value| format!("{it}\n"))),
    );
    room.ok("append --file rows.jsonl");
    assert_eq!(Server::new(room, "").metric("commands_waiting"), 150);
}

#[test]
fn it_says_what_older_rules_are_missing() {
    for (policy, is_told) in [("rules = 1", true), ("", false)] {
        let stderr = Server::new(Room::new(policy), "").stop(Signal::SIGTERM).stderr;
        assert_eq!(stderr.contains("policy upgrade"), is_told, "{stderr}");
    }
}
