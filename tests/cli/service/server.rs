//! A running `weftlog serve`, with a token for each role.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    ops::Deref,
    process::Command,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;

use crate::{
    bench::Ran,
    gate::room::{BOB, Room, Running},
};

pub const ROLES: [&str; 5] = ["agent", "room", "operator", "auditor", "approver"];

pub struct Server {
    process: Option<Running>,
    pub room: Room,
    pub url: String,
    /// By role. The agent's is named `ada`, and each other after its role. The approver is Bob.
    pub tokens: BTreeMap<&'static str, String>,
}

impl Deref for Server {
    type Target = Room;

    fn deref(&self) -> &Room {
        &self.room
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub text: String,
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        self.json()
    }
}

impl Server {
    pub fn new(room: Room, flags: &str) -> Self {
        let token = |role| {
            let name = if role == "agent" { "ada" } else { role };
            let person = if role == "approver" { format!("--person {BOB}") } else { String::new() };
            let printed =
                room.ok(&format!("token create --role {role} --name {name} {person}")).stdout;
            (role, printed.trim().to_owned())
        };
        let tokens = ROLES.map(token).into();
        let mut server = Self { process: None, room, url: String::new(), tokens };
        server.launch(flags);
        server
    }

    pub fn launch(&mut self, flags: &str) {
        let mut process = self.start(&format!("serve --json --listen 127.0.0.1:0 {flags}"));
        let mut line = String::new();
        BufReader::new(process.child().stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        match serde_json::from_str::<Value>(&line).unwrap_or_default()["url"].as_str() {
            Some(url) => self.url = url.into(),
            None => panic!("it did not start: {line} {:?}", process.finish()),
        }
        self.process = Some(process);
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    pub fn pid(&mut self) -> Pid {
        Pid::from_raw(self.process.as_mut().unwrap().child().id() as i32)
    }

    pub fn signal(&mut self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub fn assert_is_waiting(&mut self) {
        self.process.as_mut().unwrap().assert_is_waiting();
    }

    pub fn stop(&mut self, signal: Signal) -> Ran {
        self.signal(signal);
        self.finish()
    }

    pub fn finish(&mut self) -> Ran {
        self.process.take().unwrap().finish()
    }

    /// `who` is a role, a token, or empty for no token.
    pub fn open(
        &self,
        who: &str,
        method: &str,
        route: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
        let mut request =
            ureq::http::Request::builder().method(method).uri(format!("{}{route}", self.url));
        if !who.is_empty() {
            let token = self.tokens.get(who).map_or(who, String::as_str);
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let client = config.max_redirects(0).build().new_agent();
        match method {
            "GET" => client.run(request.body(()).unwrap()),
            _ => client.run(request.body(body).unwrap()),
        }
    }

    pub fn ask(&self, who: &str, method: &str, route: &str, body: &str) -> Answer {
        let mut response = self.open(who, method, route, &[], body).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        Answer { status: response.status().as_u16(), text }
    }

    pub fn get(&self, who: &str, route: &str) -> Answer {
        self.ask(who, "GET", route, "")
    }

    pub fn post(&self, who: &str, route: &str, body: Value) -> Answer {
        self.ask(who, "POST", route, &body.to_string())
    }

    pub fn head(&self) -> u64 {
        self.get("auditor", "/v1/events?since=head").ok()["next"].as_u64().unwrap()
    }

    /// How many events there are, besides the records of forbidden requests.
    pub fn changes(&self) -> u64 {
        let forbidden = self.get("auditor", "/v1/events?kind=access&limit=1000").ok();
        self.head() - forbidden["events"].as_array().unwrap().len() as u64
    }

    pub fn metric(&self, name: &str) -> u64 {
        let page = self.get("auditor", "/metrics").text;
        let value = page.lines().find_map(|line| line.strip_prefix(&format!("weftlog_{name} ")));
        value.unwrap_or_else(|| panic!("no {name} in {page}")).parse().unwrap()
    }

    /// The CLI as a client, in a directory from which no ledger can be found.
    pub fn remote_command(&self, role: &str, line: &str) -> Command {
        let mut command = self.command(line);
        command.env("WEFTLOG_LEDGER", self.dir().join("nowhere"));
        command.env("WEFTLOG_URL", &self.url).env("WEFTLOG_TOKEN", &self.tokens[role]);
        command
    }

    pub fn remote(&self, role: &str, line: &str) -> Ran {
        self.remote_command(role, line).output().unwrap().into()
    }
}
