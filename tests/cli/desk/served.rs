//! The desk behind a server.

use std::{fs, thread};

use serde_json::json;

use crate::{
    bench::Ran,
    gate::room::{ALICE, Room, eventually},
    service::server::Server,
};

#[test]
fn the_branch_is_the_clients() {
    let server = Server::new(Room::new(""), "");
    for (dir, branch) in [(".git", "servers"), ("work/.git", "clients")] {
        fs::create_dir_all(server.dir().join(dir)).unwrap();
        server.write(&format!("{dir}/HEAD"), format!("ref: refs/heads/{branch}\n"));
    }
    for mut client in [server.command("desk greet"), server.remote_command("agent", "desk greet")] {
        let ran = Ran::from(client.current_dir(server.dir().join("work")).output().unwrap());
        assert!(ran.stdout.contains("on the branch clients."), "{ran:?}");
    }
    assert_eq!(server.post("agent", "/v1/desk/greet", json!({})).ok()["branch"], json!(null));
}

#[test]
fn an_agent_has_the_servers_handlers_run_and_holds_no_grant() {
    let room = Room::new("");
    room.write("weftlog.toml", "handlers.aiwg-steward.run = ['echo', 'Updated to v1.2.3']");
    let server = Server::new(room, "--config weftlog.toml");
    assert_eq!(server.remote("agent", "desk route 'health check'").stdout, "Updated to v1.2.3.\n");
    assert_eq!(server.column("desk.requested", "source"), ["agent"]);
    assert_eq!(server.column("desk.attempted", "source"), ["operator"]);

    let grant = json!({"text": "you can render", "user": ALICE});
    assert_eq!(server.post("agent", "/v1/desk/route", grant.clone()).ok()["reason"], "delegation");
    assert!(server.rows("delegation.held").is_empty());
    server.post("operator", "/v1/desk/route", grant).ok();
    assert_eq!(server.rows("delegation.held").len(), 1);
    server.ok("verify");
}

#[test]
fn an_agent_that_names_nobody_reaches_only_its_own() {
    let server = Server::new(Room::new(""), "");
    server.speak("@eve:example.org", "private-words");
    let id = server.ok("desk teach 'I like private-words' --user bob --json").json()["id"].clone();
    server.ok("desk translate --body private-words --user bob");
    let lines = (1..=server.head()).map(|seq| format!("desk details {seq}"));
    for line in lines.chain(["desk recall", "desk greet", "desk details"].map(String::from)) {
        assert!(!server.remote("agent", &line).stdout.contains("private-words"), "{line}");
    }
    let forget = format!("desk forget {}", id.as_str().unwrap());
    assert!(server.remote("agent", &forget).stderr.contains("memory-unknown"));
    assert_eq!(server.remote("operator", &forget).stdout, "Forgotten.\n");
}

#[test]
fn a_token_can_be_held_to_some_users() {
    let server = Server::new(Room::new(""), "");
    let create = |users| server.ok(&format!("token create --role agent {users}")).stdout;
    let (one, two) = (create("--user Ann"), create("--name bob --user ann --user cy"));
    let (one, two) = (one.trim(), two.trim());
    server.ok("desk teach 'I like tea' --user ann");
    let id = server.ok("desk teach 'I like private-words' --user bob --json").json()["id"].clone();
    let seq =
        server.ok("desk translate --body private-words --user bob --json").json()["seq"].clone();
    let head = server.changes();
    for (name, mut body) in [
        ("greet", json!({})),
        ("route", json!({"text": "what do you remember?"})),
        ("translate", json!({"body": "b"})),
        ("error", json!({"body": "b"})),
        ("teach", json!({"text": "I like coffee"})),
        ("recall", json!({})),
        ("forget", json!({"id": id})),
        ("close", json!({})),
    ] {
        let route = format!("/v1/desk/{name}");
        // With several users and none named, its own name would stand in.
        assert_eq!(server.post(two, &route, body.clone()).status, 403, "{name}");
        body["user"] = json!("bob");
        assert_eq!(server.post(one, &route, body).status, 403, "{name}");
    }
    assert_eq!(server.get(one, "/v1/desk/details?user=bob").status, 403);
    assert_eq!(server.get(one, &format!("/v1/desk/details?seq={seq}")).status, 400);
    assert_eq!(server.changes(), head);
    for (token, body) in [(one, json!({})), (two, json!({"user": "ANN"}))] {
        assert_eq!(
            server.post(token, "/v1/desk/recall", body).ok()["memories"][0]["text"],
            "I like tea"
        );
    }
    assert!(
        server.post("agent", "/v1/desk/recall", json!({"user": "bob"})).text.contains("private")
    );
    assert_eq!(server.run("token create --role auditor --user ann").code, 2);
}

#[test]
fn handlers_run_a_few_at_a_time() {
    let room = Room::new("");
    room.script("slow.sh", "echo + >> runs; until [ -e go ]; do sleep 0.05; done; echo - >> runs");
    room.write("weftlog.toml", "handlers.aiwg-steward.run = ['./slow.sh']");
    let server = Server::new(room, "--config weftlog.toml");
    let await_routed = |count, running| {
        eventually("the requests to be routed", || {
            let is_routed = server.rows("desk.routed").len() == count;
            (is_routed && server.lines("runs").len() >= running).then_some(())
        });
        assert_eq!(server.lines("runs").len(), running);
    };
    thread::scope(|scope| {
        let route = || server.post("agent", "/v1/desk/route", json!({"text": "health check"})).ok();
        (0..60).for_each(|_| drop(scope.spawn(route)));
        // A failure must not leave the handlers waiting.
        let _go = Go(&server);
        await_routed(60, 4);
        // These borrow the ledger, and run their handlers themselves.
        let line = "desk route 'health check' --config weftlog.toml";
        (0..6).for_each(|_| drop(scope.spawn(|| server.ok(line))));
        await_routed(66, 8);
    });
    assert_eq!(server.rows("desk.attempted").len(), 66);
}

struct Go<'a>(&'a Server);

impl Drop for Go<'_> {
    fn drop(&mut self) {
        self.0.write("go", "");
    }
}
