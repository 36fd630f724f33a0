//! Narrowing `query`, `actions` and `report`, and the report's forms. The quarter is an end-to-end test.

use serde_json::{Value, json};

use super::{assert_says, column, rows};
use crate::{
    gate::room::{ALICE, Room},
    requests::{POLICY, open},
    service::server::Server,
};

/// Two agents' calls that need no vote, and an announcement that is asked for in `ops` and approved.
fn busy_day() -> Room {
    let room = Room::new(POLICY);
    room.ok(r#"request tool shell --args '{"command":"ls"}' --agent ada"#);
    room.ok(r#"request tool shell --args '{"command":"git status"}' --agent bo"#);
    let id =
        open(&room, "request action announce --param to=ops --param 'text=<script>' --by alice");
    ["bob", "carol"]
        .iter()
        .for_each(|by| drop(room.ok(&format!("request approve {id} --by {by}"))));
    room.ok(&format!(
        "append message --sender {ALICE} --room lounge --body '@loom_daemon dispatch 7'"
    ));
    room
}

#[test]
fn actions_and_events_are_narrowed_by_name_room_and_agent() {
    let room = busy_day();
    let names = |flags| column(&rows(&room, &format!("actions {flags}")), "name");
    assert_eq!(names(""), json!(["announce", "dispatch"]));
    assert_eq!(names("--calls"), json!(["shell", "shell", "announce", "dispatch"]));
    assert_eq!(names("--match 'ann*'"), json!(["announce"]));
    assert_eq!(names("--room lounge"), json!(["dispatch"]));
    assert_eq!(
        column(&rows(&room, "actions --agent bo"), "args"),
        json!([{"command": "git status"}])
    );

    let used = |flags| rows(&room, &format!("query --kind request.used {flags}")).len();
    assert_eq!(
        ["--match shell", "--agent ada", "--agent nobody", "--match announce"].map(used),
        [2, 1, 0, 0]
    );
    let said = rows(&room, "query --kind message --room lounge");
    assert!(!said.is_empty() && said.iter().all(|row| row["room"] == "lounge"));
}

#[test]
fn an_erasure_hides_no_action_and_a_listed_value_still_narrows() {
    let room = busy_day();
    room.ok("outbox next");
    room.ok(&format!("outbox done {} --ok", rows(&room, "actions")[0]["id"]));
    let count = |param| {
        room.run(&format!("report --json --match announce --param {param}")).json()["actions"]
            .clone()
    };
    assert_eq!(["to=ops", "to=all", "text=other"].map(count), [1, 0, 0].map(Value::from));
    room.ok("erase --before head");
    assert_eq!(["to=ops", "to=all", "text=other"].map(count), [1, 0, 1].map(Value::from));
    assert_says(&room.run("report --target ops"), 2, "takes no --target");
}

#[test]
fn the_page_and_the_route_give_the_same_report_and_text_stays_text() {
    let server = Server::new(busy_day(), "");
    let printed = server.run("report --match announce --json --html report.html").json();
    assert_eq!(
        column(printed["exceptions"].as_array().unwrap(), "kind"),
        json!(["entered-by-operator"])
    );
    let page = server.lines("report.html").concat();
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script>"));
    let served = server.get("auditor", "/v1/report?param=to%3Dops&param=text%3D%3Cscript%3E").ok();
    assert_eq!(served["rows"], printed["rows"]);
}
