//! `mcp`, spoken to as raw JSON-RPC. tests/e2e has it with the official client.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::roles::{HIDDEN, sample, server_with_secrets};
use crate::{
    bench::Ran,
    gate::room::{ALICE, Room, eventually},
};

pub struct Mcp {
    child: Child,
    answers: BufReader<ChildStdout>,
    last_id: u64,
}

impl Mcp {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut mcp = Self { child, answers, last_id: 0 };
        let client = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        assert_eq!(mcp.request("initialize", hello)["result"]["serverInfo"]["name"], "weftlog");
        mcp.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        mcp
    }

    fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        self.receive()
    }

    fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        line.parse().unwrap()
    }

    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": name, "arguments": arguments}))["result"].take()
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        eventually("mcp to exit", || self.child.try_wait().unwrap());
    }
}

#[test]
fn every_tool_has_the_agents_role_however_the_ledger_is_reached() {
    let mut server = server_with_secrets();
    for way in ["token", "local server", "no server"] {
        if way == "no server" {
            server.stop(Signal::SIGTERM);
        }
        let mut mcp = Mcp::start(match way {
            "token" => server.remote_command("agent", "mcp"),
            _ => server.command("mcp --agent ada"),
        });
        let tools = mcp.tools();
        assert!(tools.len() > 20);
        for tool in tools {
            let name = tool["name"].as_str().unwrap();
            let barred = ["confirm", "append", "policy", "commit", "approve", "outbox", "query"];
            assert!(!barred.iter().any(|word| name.contains(word)), "{name}");
            let arguments = sample(&server, &format!("/v1/{name}"), &tool["inputSchema"]);
            let result = mcp.call(name, json!(arguments));
            assert!(result["structuredContent"].is_object(), "{way} {name}: {result}");
            assert_ne!(result["structuredContent"]["code"], "forbidden", "{way} {name}");
            assert!(!HIDDEN.iter().any(|it| result.to_string().contains(it)), "{way} {name}");
        }
        let forged =
            mcp.call("msg_send", json!({"from": "bo", "to": "cy", "subject": "s", "body": "b"}));
        assert_eq!(forged["isError"], true, "{way}");
        assert_eq!(forged["structuredContent"]["code"], "forbidden", "{way}");
        let confirm =
            json!({"turn": "t", "verb": "confirm", "arg": "n", "sender": ALICE, "body": "b"});
        let confirm = mcp.call("concierge_relay", confirm);
        assert_eq!(confirm["structuredContent"]["code"], "confirm-never-relayed", "{way}");
        assert!(mcp.request("tools/call", json!({"name": "append_message"}))["error"].is_object());
    }
    server.ok("verify");
}

#[test]
fn only_an_agents_own_token_starts_it() {
    let server = server_with_secrets();
    for (role, line) in
        [("operator", "mcp"), ("auditor", "mcp"), ("room", "mcp"), ("agent", "mcp --agent bo")]
    {
        let ran: Ran = server.remote(role, line);
        assert!(ran.code == 2 && ran.stderr.contains("agent role"), "{role}: {ran:?}");
    }
}

#[test]
fn with_no_server_it_runs_the_program_itself() {
    let room = Room::new("");
    room.script("work.sh", "echo \"$1\" >> ran");
    room.write("weftlog.toml", "programs.dispatch.run = ['./work.sh', '{arg}']");
    room.approve_dispatch();
    let mut mcp = Mcp::start(room.command("mcp --config weftlog.toml"));
    let relay = json!({
        "turn": "t", "verb": "dispatch", "arg": "42", "sender": ALICE, "body": "dispatch #42",
        "affirm_sender": ALICE, "affirm_body": "yes #42",
    });
    assert_eq!(mcp.call("concierge_relay", relay)["isError"], false);
    drop(mcp);
    assert_eq!(room.lines("ran"), ["42"]);
    assert_eq!(room.column("command.finished", "result"), ["ok"]);
}

#[test]
fn the_prompt_names_only_tools_that_exist() {
    let room = Room::new("");
    let mut mcp = Mcp::start(room.command("mcp"));
    let prompt = mcp.request("prompts/get", json!({"name": "concierge_turn"}));
    let prompt = prompt["result"]["messages"][0]["content"]["text"].as_str().unwrap();
    let named: Vec<&str> = prompt.split('`').filter(|it| it.starts_with("concierge_")).collect();
    let tools = mcp.tools();
    assert!(named.len() > 8);
    assert!(named.iter().all(|name| tools.iter().any(|tool| tool["name"] == *name)));
}

#[test]
fn a_listen_keeps_to_its_time_after_an_echo_and_reports_progress() {
    let room = Room::new("");
    room.speak(ALICE, "@loom_concierge dispatch #42");
    room.ok("concierge budget --begin-turn --turn t");
    room.ok("concierge listen");
    room.ok("concierge echo --verb dispatch --arg 42");
    let mut mcp = Mcp::start(room.command("mcp"));
    let meta = json!({"progressToken": "p"});
    let call = json!({"name": "concierge_listen", "arguments": {"secs": 5}, "_meta": meta});
    let (mut next, mut reports) = (mcp.request("tools/call", call), 0);
    while next["method"] == "notifications/progress" {
        assert_eq!(next["params"]["progressToken"], "p");
        (next, reports) = (mcp.receive(), reports + 1);
    }
    // A wait of 50 s would have had 24.
    assert!((1..20).contains(&reports), "{reports}");
    assert_eq!(next["result"]["structuredContent"]["messages"], json!([]));
}

#[test]
fn a_wait_ends_with_its_token() {
    let server = server_with_secrets();
    server.ok("concierge listen --secs 0");
    let mut mcp = Mcp::start(server.remote_command("agent", "mcp"));
    let call = json!({"name": "concierge_wait", "_meta": {"progressToken": 1}});
    let mut next = mcp.request("tools/call", call);
    server.ok("token revoke ada");
    while next["method"] == "notifications/progress" {
        next = mcp.receive();
    }
    assert_eq!(next["result"]["structuredContent"]["code"], "forbidden", "{next}");
}
