//! Requests, beyond what a script can show.

mod audit;
mod programs;
mod served;
mod waiting;

use serde_json::Value;

use crate::gate::room::Room;

pub const POLICY: &str = r#"
people.alice.ids = ["@alice:example.org"]
people.bob.ids = ["@bob:example.org"]
people.carol.ids = ["@carol:example.org"]
actions.announce.params = [{ name = "to", oneOf = ["ops", "all"] }, { name = "text", pattern = '.+' }]
[[requests.rules]]
name = "reading"
commands = ["ls", "git status"]
then = "allow"
[[requests.rules]]
name = "announcements"
match = "announce"
then = "ask"
quorum = 2
distinctApprover = true
"#;

pub const MAKE: &str = r#"request tool shell --args '{"command":"make"}' --agent ada"#;

/// Makes a request that is then pending, and gives its id.
pub fn open(room: &Room, line: &str) -> String {
    let ran = room.run(&format!("{line} --json"));
    ran.json()["request"].as_str().unwrap_or_else(|| panic!("{ran:?}")).into()
}

/// The id of the oldest pending request, once there is one.
pub fn await_pending(room: &Room) -> String {
    crate::gate::room::eventually("a pending request", || {
        room.ok("request list --state pending --json").json()[0]["id"].as_str().map(Into::into)
    })
}

pub fn show(room: &Room, id: &str) -> Value {
    room.ok(&format!("request show {id} --json")).json()
}
