//! The console, over HTTP. What takes a browser is in `tests/e2e/test_console.py`.

mod access;
mod inbox;
mod pages;
mod truth;
mod ui;

use std::{
    io::{BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde_json::{Value, json};

use crate::bench::Bench;

const ALICE: &str = "@alice:example.org";
/// In the example day, only a message that `listen` withheld has this sender.
const WITHHELD: &str = "@stranger:example.org";

const VIEWS: [&str; 10] = [
    "/",
    "/requests",
    "/timeline",
    "/event?seq=3",
    "/turns",
    "/turn?id=t1",
    "/diff",
    "/what-if",
    "/delegations",
    "/mail",
];

fn demo() -> Bench {
    let bench = Bench::empty();
    bench.ok("demo .weftlog --json");
    bench
}

fn token(bench: &Bench, role: &str) -> String {
    bench.ok(&format!("token create --role {role} --name {role}")).stdout.trim().into()
}

/// The last that is not the record of a forbidden request.
fn last_event(bench: &Bench) -> Value {
    let rows = bench.ok("query --json").json();
    rows.as_array().unwrap().iter().rfind(|row| row["kind"] != "access.forbidden").unwrap().clone()
}

/// The id of the one delegation or card in this state.
fn the_one(bench: &Bench, list: &str, state: &str) -> String {
    let all = bench.ok(&format!("delegation {list} --json")).json();
    let found: Vec<_> = all.as_array().unwrap().iter().filter(|it| it["state"] == state).collect();
    assert_eq!(found.len(), 1, "{all}");
    found[0]["id"].as_str().unwrap().into()
}

fn encoded(fields: &[(&str, &str)]) -> String {
    let pair = |(name, value): &(&str, &str)| {
        format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC))
    };
    fields.iter().map(pair).collect::<Vec<_>>().join("&")
}

/// A running `serve` or `ui`.
struct Site {
    child: Child,
    /// What it printed when it was ready.
    announced: Value,
    host: String,
}

impl Site {
    fn start(bench: &Bench, line: &str) -> Self {
        let mut command = bench.command(&format!("{line} --json"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.as_mut().unwrap());
        let mut values = serde_json::Deserializer::from_reader(stdout).into_iter::<Value>();
        let announced = values.next().unwrap().unwrap();
        let url = announced["url"].as_str().unwrap_or_else(|| panic!("{announced}"));
        Self { child, host: url.replace("http://", ""), announced }
    }

    fn serve(bench: &Bench) -> Self {
        Self::start(bench, "serve --listen 127.0.0.1:0")
    }

    /// The headers that one of the console's own pages would send, with no cookie.
    fn visitor(&self) -> Visitor {
        let origin = format!("http://{}", self.host);
        let headers = vec![("Host", self.host.clone()), ("Origin", origin)];
        Visitor { address: self.host.clone(), headers }
    }

    /// Sets the cookie by hand, as someone whom the form turns away could.
    fn holder_of(&self, token: &str) -> Visitor {
        let port = self.host.rsplit(':').next().unwrap();
        self.visitor().with("Cookie", &format!("other=é; weftlog-{port}={token}"))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = kill(Pid::from_raw(self.child.id() as i32), Signal::SIGTERM);
        let _ = self.child.wait();
    }
}

#[derive(Clone)]
struct Visitor {
    address: String,
    headers: Vec<(&'static str, String)>,
}

impl Visitor {
    fn without(&self, name: &str) -> Self {
        let mut changed = self.clone();
        changed.headers.retain(|(own, _)| *own != name);
        changed
    }

    fn with(&self, name: &'static str, value: &str) -> Self {
        let mut changed = self.without(name);
        changed.headers.push((name, value.into()));
        changed
    }

    fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    fn post(&self, path: &str, fields: &[(&str, &str)]) -> Answer {
        let form = self.with("Content-Type", "application/x-www-form-urlencoded");
        form.send("POST", path, &encoded(fields))
    }

    /// A view that has to be there.
    #[track_caller]
    fn page(&self, path: &str) -> String {
        let answer = self.get(path);
        assert_eq!(answer.status, 200, "{path}: {answer:?}");
        answer.body
    }

    fn send(&self, method: &str, path: &str, body: &str) -> Answer {
        let mut request = format!("{method} {path} HTTP/1.1\r\nConnection: close\r\n");
        self.headers.iter().for_each(|(name, value)| request += &format!("{name}: {value}\r\n"));
        request += &format!("Content-Length: {}\r\n\r\n{body}", body.len());
        let (mut stream, mut text) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }
}

#[derive(Debug)]
struct Answer {
    status: u16,
    head: String,
    body: String,
}

impl Answer {
    fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

/// The first group of each match.
fn captures(pattern: &str, page: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(page).map(|found| found[1].into()).collect()
}

/// What a page says, without its tags.
fn words(page: &str) -> String {
    Regex::new("<[^>]*>").unwrap().replace_all(page, "").into()
}

/// Each link of the chains, as "tone role".
fn links(page: &str) -> Vec<String> {
    let link = Regex::new(r#"<li class="(\w+)">.*?<strong>(\w+)"#).unwrap();
    let chains = captures(r#"(?s)class="card chain">(.*?)</section>"#, page).concat();
    link.captures_iter(&chains).map(|found| format!("{} {}", &found[1], &found[2])).collect()
}
