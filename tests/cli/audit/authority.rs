//! Changes of authority are on the record: tokens, forbidden requests, and policies.

use serde_json::{Value, json};

use super::{assert_says, column};
use crate::{
    gate::room::Room,
    requests::{POLICY, open},
    service::server::Server,
};

const GUARD: &str = r#"
[[requests.rules]]
name = "policy changes"
match = "weftlog:policy"
then = "ask"
distinctApprover = true
"#;

#[test]
fn making_and_revoking_a_token_are_events_that_hold_no_secret() {
    let room = Room::new(POLICY);
    let secret = room.ok("token create --role approver --name phone --person bob").stdout;
    room.ok("token revoke phone");
    let (made, revoked) = (room.rows("token.created"), room.rows("token.revoked"));
    assert_eq!(
        [&made[0]["name"], &made[0]["role"], &made[0]["person"], &revoked[0]["name"]],
        ["phone", "approver", "bob", "phone"]
    );
    room.ok("export --output export.jsonl");
    assert!(
        !room.lines("export.jsonl").concat().contains(secret.trim().trim_start_matches("weftlog_"))
    );
}

#[test]
fn ten_forbidden_requests_an_hour_are_recorded_for_each_caller() {
    let server = Server::new(Room::new(POLICY), "");
    for _ in 0..25 {
        assert_eq!(server.get("agent", "/v1/events").status, 403);
    }
    assert_eq!(
        server.post("auditor", "/v1/messages", json!({"sender": "bob", "body": "yes"})).status,
        403
    );
    assert_eq!(server.get("weftlog_unknown", "/v1/events").status, 401);
    let recorded = server.rows("access.forbidden");
    assert_eq!(column(&recorded, "name"), Value::from([vec!["ada"; 10], vec!["auditor"]].concat()));
    assert_eq!([&recorded[8]["is_last"], &recorded[9]["is_last"]], [false, true]);
}

#[test]
fn a_change_of_policy_shows_what_it_changed() {
    let room = Room::new(POLICY);
    room.write("next.toml", room.ok("policy show").stdout.replace("quorum = 2", "quorum = 1"));
    assert_says(&room.run("policy apply next.toml"), 0, "quorum");
    let changes = room.rows("policy.applied")[1]["changes"].clone();
    assert_eq!(changes.as_array().unwrap().len(), 1, "{changes}");
    assert!(changes[0].as_str().unwrap().contains("announcements"), "{changes}");
}

#[test]
fn a_guarded_policy_changes_only_by_an_approval_of_that_very_change() {
    let room = Room::new(&format!("{POLICY}{GUARD}"));
    let current = room.ok("policy show").stdout;
    room.write("looser.toml", current.replace("quorum = 2", "quorum = 1"));
    room.write("unguarded.toml", POLICY);
    let applied = || room.rows("policy.applied").len();

    assert_says(&room.run("policy apply looser.toml"), 2, "say who asks, with --by");
    let id = open(&room, "policy apply looser.toml --by alice");
    assert_says(&room.run(&format!("request approve {id} --by alice")), 1, "vote-own-request");
    room.ok(&format!("request approve {id} --by bob"));
    assert_says(&room.run("policy apply unguarded.toml --by alice"), 1, "approval-required");
    assert_eq!(applied(), 1);
    room.ok("policy apply looser.toml --by alice");
    assert_eq!(applied(), 2);

    // The approval is spent, though the policy comes back to where it was.
    room.write("back.toml", current);
    let id = open(&room, "policy apply back.toml --by alice");
    room.ok(&format!("request approve {id} --by carol"));
    room.ok("policy apply back.toml --by alice");
    assert_says(&room.run("policy apply looser.toml --by alice"), 1, "approval-required");
    assert_eq!(applied(), 3);
    room.ok("verify");
}

#[test]
fn a_guard_with_a_condition_guards_itself_too() {
    let room = Room::new(&format!("{POLICY}{GUARD}when.\"/people\".absent = false"));
    room.write("looser.toml", room.ok("policy show").stdout.replace("quorum = 2", "quorum = 1"));
    room.ok("policy apply looser.toml --by alice");
    room.write("unguarded.toml", POLICY);
    assert_says(&room.run("policy apply unguarded.toml --by alice"), 1, "approval-required");
}

#[test]
fn a_denied_change_stays_denied_and_one_that_locks_everyone_out_is_refused() {
    let room = Room::new(&format!("{POLICY}{GUARD}"));
    room.write("unguarded.toml", POLICY);
    let id = open(&room, "policy apply unguarded.toml --by alice");
    room.ok(&format!("request deny {id} --by bob --reason 'keep it'"));
    assert_says(&room.run("policy apply unguarded.toml --by alice"), 1, "denied by bob: keep it");
    room.write("locked.toml", format!("{POLICY}{GUARD}quorum = 4"));
    assert_says(&room.run("policy apply locked.toml --by alice"), 2, "could never be changed");
}
