//! What a server's operator relies on: reloading, the log, and readiness.

use nix::sys::signal::Signal::{SIGHUP, SIGTERM};
use serde_json::{Value, json};

use super::server::Server;
use crate::gate::room::{ALICE, Room, eventually};

const FLAGS: &str = "--config weftlog.toml --log-format json";

/// Every line has to be JSON.
fn final_log(server: &mut Server) -> Vec<Value> {
    let ran = server.stop(SIGTERM);
    assert_eq!(ran.code, 0, "{ran:?}");
    ran.stderr.lines().map(|line| line.parse().expect(line)).collect()
}

fn results(room: &Room) -> Vec<Value> {
    room.ok("actions --json")
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["result"].clone())
        .collect()
}

#[test]
fn a_reload_takes_new_programs_and_lets_a_running_one_finish() {
    let room = Room::new("");
    room.script("slow", "echo slow >> log; while [ ! -e go ]; do sleep 0.05; done");
    room.script("quick", "echo quick >> log");
    room.write("weftlog.toml", "programs.dispatch.run = ['./slow']");
    let mut server = Server::new(room, FLAGS);
    server.speak(ALICE, "@loom_daemon dispatch 1");
    server.speak(ALICE, "@loom_daemon unblock 2");
    eventually("the first program", || server.lines("log").pop());

    // The running program's action, and its lane, are gone from the file.
    server.write("weftlog.toml", "programs.unblock = { run = ['./quick'], lane = 'other' }");
    server.signal(SIGHUP);
    eventually("the new program", || (results(&server) == ["running", "ok"]).then_some(()));
    server.write("go", "");
    eventually("both results", || (results(&server) == ["ok", "ok"]).then_some(()));
    assert_eq!(server.lines("log"), ["slow", "quick"]);
    assert!(
        final_log(&mut server).iter().any(|it| it["message"] == "the configuration is reloaded")
    );
}

#[test]
fn a_file_that_cannot_be_taken_leaves_the_configuration_as_it_was() {
    for (file, cause) in
        [("programs = [", "weftlog.toml"), ("room.kind = 'bridge'", "takes a restart")]
    {
        let room = Room::new("");
        room.write("weftlog.toml", "programs.dispatch.run = ['true']");
        let mut server = Server::new(room, FLAGS);
        server.write("weftlog.toml", file);
        server.signal(SIGHUP);
        server.speak(ALICE, "@loom_daemon dispatch 1");
        eventually("the result", || (results(&server) == ["ok"]).then_some(()));
        let log = final_log(&mut server);
        let said = log.iter().find(|it| it["target"] == "reload").unwrap();
        assert!(
            said["level"] == "WARN" && said["message"].as_str().unwrap().contains(cause),
            "{said}"
        );
    }
}

#[test]
fn each_refusal_is_a_line_of_the_log_and_no_text_is() {
    let mut server = Server::new(Room::new("requests.otherwise = 'deny'"), "--log-format json");
    server.speak("@eve:example.org", "@loom_daemon dispatch 1 private-words");
    let call = json!({"name": "shell", "args": {"command": "private-words"}});
    assert_eq!(server.post("agent", "/v1/request/tool", call).status, 409);
    assert_eq!(server.get("agent", "/v1/events?grep=private-words").status, 403);
    assert_eq!(server.get("weftlog_private-words", "/v1/events").status, 401);

    assert_eq!(server.remote("agent", "query --grep private-words").code, 1);

    let log = final_log(&mut server);
    let of = |field: &str| {
        Vec::from_iter(log.iter().map(|it| &it[field]).filter(|it| !it.is_null()).cloned())
    };
    assert_eq!(of("code"), ["sender-not-allowlisted", "request-denied"]);
    assert_eq!(of("actor")[1], "token:ada");
    assert_eq!(of("status"), [409, 403, 401, 403]);
    assert_eq!(of("cause"), ["request-denied", "forbidden", "unauthorized", "forbidden"]);
    assert!(!json!(log).to_string().contains("private-words"));
}

#[test]
fn it_is_not_ready_while_it_waits_to_stop() {
    let room = Room::new("");
    room.script("slow", "echo slow >> log; while [ ! -e go ]; do sleep 0.05; done");
    room.write("weftlog.toml", "programs.dispatch.run = ['./slow']");
    let mut server = Server::new(room, FLAGS);
    server.speak(ALICE, "@loom_daemon dispatch 1");
    eventually("the program", || server.lines("log").pop());
    server.get("", "/readyz").ok();
    server.signal(SIGTERM);
    eventually("unreadiness", || (server.get("", "/readyz").status == 503).then_some(()));
    server.get("", "/healthz").ok();
    server.write("go", "");
    assert_eq!(server.finish().code, 0);
}

#[test]
fn a_failed_program_and_a_failed_start_are_lines_of_the_log() {
    let room = Room::new("");
    room.write("weftlog.toml", "programs = [");
    let ran = room.run(&format!("serve --listen 127.0.0.1:0 {FLAGS}"));
    assert_eq!((ran.code, &ran.stderr.parse::<Value>().unwrap()["level"]), (2, &json!("ERROR")));

    room.write("weftlog.toml", "programs.dispatch.run = ['false']");
    let mut server = Server::new(room, FLAGS);
    server.speak(ALICE, "@loom_daemon dispatch 1");
    eventually("the result", || (results(&server) == ["failed"]).then_some(()));
    assert!(final_log(&mut server).iter().any(|it| it["result"] == "failed"));
}

#[test]
fn it_is_not_ready_while_its_tokens_cannot_be_read() {
    let server = Server::new(Room::new(""), "");
    let tokens = server.lines(".weftlog/tokens.json").concat();
    server.write(".weftlog/tokens.json", "damaged");
    assert_eq!(server.get("", "/readyz").status, 503);
    server.write(".weftlog/tokens.json", tokens);
    server.get("", "/readyz").ok();
}

#[test]
fn a_lost_key_or_damaged_tokens_are_told_by_doctor_and_by_readiness() {
    let server = Server::new(Room::new(""), "");
    let problems = || server.run("doctor --json").json()["problems"].to_string();
    assert_eq!(problems(), "[]");
    std::fs::remove_file(server.dir().join(".weftlog/signing.key")).unwrap();
    assert_eq!(server.get("", "/readyz").status, 503);
    server.write(".weftlog/tokens.json", "damaged");
    assert!(
        ["signing.key", "tokens.json"].iter().all(|file| problems().contains(file)),
        "{}",
        problems()
    );
}
