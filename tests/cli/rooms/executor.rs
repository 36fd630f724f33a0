//! An executor beside a Matrix room.

use nix::sys::signal::Signal;

use super::{CONFIG, homeserver::Homeserver};
use crate::{
    gate::{
        lanes::two_lanes,
        room::{ALICE, Room, eventually},
    },
    service::server::Server,
};

fn await_post(server: &Homeserver, words: &str) {
    eventually(words, || server.posts().into_iter().find(|post| post.contains(words)));
}

/// `dispatch 1` and `dispatch 2` have been typed in the room.
fn ordered() -> (Room, Homeserver) {
    let room = two_lanes("", "");
    let server = Homeserver::beside(&room, &room.lines("weftlog.toml").join("\n"));
    room.agent_ok("probe");
    server.say(ALICE, "@loom_daemon dispatch 1");
    server.say(ALICE, "@loom_daemon dispatch 2");
    (room, server)
}

#[test]
fn a_stop_is_heard_and_answered_while_a_program_runs() {
    for line in ["concierge probe", "outbox run --follow", "concierge tick --follow"] {
        let (room, server) = ordered();
        let _executor = room.start(&format!("{line} {CONFIG}"));
        room.await_log("start 1");
        server.say(ALICE, "stop");
        await_post(&server, "I have dropped `dispatch 2`");
        room.write("go", "");
        await_post(&server, "`dispatch 1` succeeded");
        assert_eq!(room.results(), ["ok", "dropped"], "{line}");
    }
}

#[test]
fn a_server_that_is_stopping_tells_the_room_its_last_result() {
    let (room, homeserver) = ordered();
    let mut server = Server::new(room, CONFIG);
    server.await_log("start 1");
    server.signal(Signal::SIGTERM);
    server.assert_is_waiting();
    server.write("go", "");
    assert_eq!(server.finish().code, 0);
    assert!(homeserver.posts().last().unwrap().contains("`dispatch 1` succeeded"));
}
