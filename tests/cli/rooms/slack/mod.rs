//! Slack, against a stand-in workspace.

mod connection;
mod missed;
mod setup;
mod text;
mod votes;

use std::ops::Deref;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::{
    CONFIG,
    workspace::{BOT, Workspace, ts_of},
};
use crate::{
    bench::Ran,
    gate::room::{Room, eventually},
    requests::{open, show},
    service::server::Server,
};

pub const ALICE: &str = "U0ALICE";
pub const BOB: &str = "U0BOB";
pub const CAROL: &str = "U0CAROL";

/// The guest and the robot are listed, so only what Slack says of them keeps them out.
pub const POLICY: &str = r#"
people.alice.ids = ["slack:U0ALICE", "@alice:example.org"]
people.bob.ids = ["slack:U0BOB", "@bob:example.org"]
people.carol.ids = ["slack:U0CAROL", "@carol:example.org"]
people.guest.ids = ["slack:U0GUEST"]
people.robot.ids = ["slack:U0ROBOT"]
actions.deploy.params = [{ name = "service", oneOf = ["api", "web"] }, { name = "version", pattern = 'v[0-9.]+' }]
[[requests.rules]]
name = "two"
match = ["deploy", "drop"]
then = "ask"
quorum = 2
distinctApprover = true
"#;
pub const PROGRAM: &str =
    "programs.deploy.run = ['sh', '-c', 'echo $0 $1 | tee -a deployed', '{service}', '{version}']";

pub fn mention(words: &str) -> String {
    format!("<@{BOT}> {words}")
}

impl Room {
    /// An agent's call of a tool. `drop` needs two yeses, and any other needs one.
    pub(super) fn call(&self, tool: &str) -> Ran {
        self.run(&format!("request tool {tool} --agent ada {CONFIG}"))
    }

    pub(super) fn open_call(&self, tool: &str) -> String {
        open(self, &format!("request tool {tool} --agent ada {CONFIG}"))
    }

    pub(super) fn state_of(&self, id: &str) -> String {
        show(self, id)["state"].as_str().unwrap().into()
    }

    pub(super) fn await_state(&self, id: &str, state: &str) {
        eventually(&format!("{id} to be {state}"), || (self.state_of(id) == state).then_some(()));
    }

    pub(super) fn await_sent(&self) {
        eventually("the posts", || {
            (self.ok("show room --json").json()["outgoing"] == 0).then_some(())
        });
    }
}

/// A server that listens to one channel.
struct Team {
    server: Server,
    slack: Workspace,
}

impl Deref for Team {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}

struct Card {
    id: String,
    ts: String,
    /// As it was first seen.
    message: Value,
}

fn configured(room: Room, post_gap_millis: u32) -> (Room, Workspace) {
    let slack = Workspace::start(&room);
    room.write("weftlog.toml", format!("{PROGRAM}\n[room]\n{}", slack.keys(post_gap_millis)));
    (room, slack)
}

/// With no server, so that only the history is read.
fn unserved() -> (Room, Workspace) {
    configured(Room::new(POLICY), 1)
}

fn await_card(room: &Room, slack: &Workspace, id: String) -> Card {
    let message = slack.await_post(&format!("Approval of {id}\n"));
    room.await_sent();
    Card { id, ts: ts_of(&message), message }
}

fn card_of_call(room: &Room, slack: &Workspace, tool: &str) -> Card {
    await_card(room, slack, room.open_call(tool))
}

impl Team {
    fn new() -> Self {
        Self::serving(unserved(), "")
    }

    fn serving((room, slack): (Room, Workspace), flags: &str) -> Self {
        let server = Server::new(room, &format!("{CONFIG} {flags}"));
        slack.await_post("signed checkpoint");
        slack.await_socket();
        Self { server, slack }
    }

    fn card(&self, tool: &str) -> Card {
        card_of_call(self, &self.slack, tool)
    }

    /// Alice asks for a deploy. Also gives her message.
    fn deploy_card(&self) -> (Card, String) {
        let ask = self.slack.say(ALICE, &mention("deploy api v1.4.2, checkout is down"));
        (await_card(self, &self.slack, crate::requests::await_pending(self)), ask)
    }

    /// The state of a request, once all that has happened is recorded.
    fn settled(&self, card: &Card) -> String {
        self.slack.await_acknowledgements();
        self.state_of(&card.id)
    }

    fn while_down(&mut self, act: impl FnOnce(&Workspace)) {
        self.server.stop(Signal::SIGKILL);
        eventually("the socket to close", || {
            (self.slack.state().sockets.open() == 0).then_some(())
        });
        act(&self.slack);
        self.server.launch(CONFIG);
        self.slack.await_socket();
    }
}
