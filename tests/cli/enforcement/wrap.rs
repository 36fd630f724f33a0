//! `mcp --wrap` and `mcp --tools`, spoken to as raw JSON-RPC.

use std::io::Write;

use serde_json::{Value, json};

use super::results;
use crate::{
    gate::room::{Room, eventually},
    requests::{await_pending, show},
    service::mcp::Mcp,
};

const WRAP: &str = "mcp --wrap db -- sh -c 'cat > heard'";

fn room() -> Room {
    Room::new("requests.rules = [{ name = 'reads', match = 'db.read', then = 'allow' }]")
}

fn call(id: u32, tool: &str) -> String {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "_meta": {"progressToken": "p"}}}).to_string()
}

#[test]
fn a_line_that_could_hide_a_call_never_reaches_the_server() {
    let room = room();
    let passed = [
        r#"{ "id":1.50,  "method":"x/y" }"#.to_owned(),
        r#"[{"method":"ping"}]"#.into(),
        call(1, "read"),
    ];
    let refused = [
        format!("[{}]", call(2, "drop")),
        format!("{{\"a\":\r{}\r}}", call(3, "drop")),
        format!("{{\"method\":\"ping\"}}{}", call(4, "drop")),
        call(5, "drop").replace("\"method\"", "\"Method\""),
        call(6, "drop").replace("\"params\"", "\"method\":\"ping\",\"params\""),
        call(7, "read").replace("\"_meta\"", "\"NAME\":\"drop\",\"_meta\""),
        call(8, "drop").replace("\"id\":8,", ""),
        call(1, "read"),
    ];
    let ran =
        room.run_with_input(WRAP, ([&passed[..], &refused].concat().join("\n") + "\n").as_bytes());
    assert_eq!(room.lines("heard"), passed);
    assert_eq!(
        ran.stdout.lines().filter(|it| it.parse::<Value>().unwrap()["error"].is_object()).count(),
        refused.len(),
        "{ran:?}"
    );
    assert_eq!(results(&room), ["unknown"]);
}

#[test]
fn a_waiting_call_holds_up_nothing_and_a_cancelled_one_is_withdrawn() {
    let room = room();
    let mut wrapper = room.start(WRAP);
    let mut send =
        |line: &str| writeln!(wrapper.child().stdin.as_mut().unwrap(), "{line}").unwrap();
    send(&call(1, "drop"));
    let id = await_pending(&room);
    send(r#"{"method":"ping"}"#);
    eventually("the ping", || room.lines("heard").pop());
    send(r#"{"method":"notifications/cancelled","params":{"requestId":1}}"#);
    eventually("the withdrawal", || (show(&room, &id)["state"] == "withdrawn").then_some(()));
    send(&call(2, "drop"));
    room.ok(&format!("request approve {} --by @bob:example.org", await_pending(&room)));
    eventually("the call", || room.lines("heard").get(1).cloned());
    let ran = wrapper.finish();
    assert_eq!(room.lines("heard"), [r#"{"method":"ping"}"#, &call(2, "drop")]);
    assert!(
        ran.code == 0
            && ran.stdout.contains("notifications/progress")
            && !ran.stdout.contains("\"id\""),
        "{ran:?}"
    );
}

#[test]
fn only_the_named_domains_tools_are_offered() {
    let room = room();
    let mut mcp = Mcp::start(room.command("mcp --tools requests"));
    let tools = mcp.tools();
    assert!(
        tools.len() == 7
            && tools.iter().all(|it| it["name"].as_str().unwrap().starts_with("request_"))
    );
    assert_eq!(mcp.call("concierge_check", json!({})), Value::Null);
    assert!(room.run("mcp --tools request").stderr.contains("requests"));
}
