//! The released answers of HTTP and MCP, byte for byte: `tests/golden/README.md`.

use std::{fs, path::Path};

use nix::sys::signal::Signal;
use regex::Regex;
use serde_json::json;

use super::{mcp::Mcp, server::Server};
use crate::gate::room::Room;

const POLICY: &str = "rules = 1
concierge.maxTurnsPerDay = 100
actions.deploy.args = ['api', 'web']";

/// Gives each step to `answer`, and checks the answers against those in the file.
fn play(name: &str, mut answer: impl FnMut(&str) -> String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(name);
    let script = fs::read_to_string(&path).unwrap();
    let random =
        Regex::new(r"[A-Za-z0-9+/]{43,}={0,2}|\b[0-9a-f]{32}(\+[0-9a-f]{8})?\b|\b[0-9a-f]{12}\b");
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).unwrap().unwrap().name;
    let (random, user) =
        (random.unwrap(), Regex::new(&format!(r#"("actor\\?":\\?"){user}\b"#)).unwrap());
    let mut played = String::new();
    for step in script.lines().filter(|line| !line.starts_with("  ")) {
        played += &format!("{step}\n");
        if !step.is_empty() && !step.starts_with('#') {
            let answer = answer(step);
            let answer = user.replace_all(&answer, "$1<user>");
            played += &format!("  {}\n", random.replace_all(&answer, "<random>"));
        }
    }
    if std::env::var_os("UPDATE").is_some() {
        return fs::write(path, played).unwrap();
    }
    let lines = || played.lines().zip(script.lines()).zip(1..);
    let differing: Vec<String> = lines()
        .filter(|((got, expected), _)| got != expected)
        .map(|((got, expected), number)| format!("{name}:{number}\n-{expected}\n+{got}"))
        .collect();
    assert!(differing.is_empty() && played == script, "{}", differing.join("\n"));
}

#[test]
fn http_answers_as_it_did_when_released() {
    let server = Server::new(Room::new(POLICY), "");
    play("http.txt", |step| {
        let mut words = step.splitn(4, ' ');
        let [who, method, route, body] = [(); 4].map(|()| words.next().unwrap_or_default());
        let answer = server.ask(who.trim_start_matches("nobody"), method, route, body);
        format!("{} {}", answer.status, answer.text)
    });
}

#[test]
fn mcp_answers_as_it_did_when_released_however_the_ledger_is_reached() {
    for way in ["token", "local server", "no server"] {
        let mut server = Server::new(Room::new(POLICY), "");
        if way == "no server" {
            server.stop(Signal::SIGTERM);
        }
        let mut mcp = Mcp::start(match way {
            "token" => server.remote_command("agent", "mcp"),
            _ => server.command("mcp --agent ada"),
        });
        let tools = mcp.tools();
        play("mcp.txt", |step| match step.split_once(' ').unwrap() {
            ("$", line) => server.run(line).code.to_string(),
            ("describe", name) => json!(tools.iter().find(|tool| tool["name"] == name)).to_string(),
            (name, arguments) => {
                let result = mcp.call(name, arguments.parse().unwrap());
                let (text, whole) = (&result["content"][0]["text"], &result["structuredContent"]);
                let said: serde_json::Value = text.as_str().unwrap().parse().unwrap();
                assert_eq!(*whole, if said.is_object() { said } else { json!({"result": said}) });
                let label = if result["isError"] == true { "error" } else { "ok" };
                format!("{label} {}", text.as_str().unwrap())
            }
        });
    }
}
