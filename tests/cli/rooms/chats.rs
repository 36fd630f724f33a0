//! Every kind of room behind one trait, for the conformance suite.

use std::cell::{Cell, RefCell};

use serde_json::{Value, json};

use super::{
    homeserver::{self, Homeserver},
    safehouse::{self, READ_EVENTS, Safehouse},
    workspace::{Fault, Workspace, shown},
};
use crate::{
    gate::room::{ALICE, BOB, Room},
    service::server::Server,
};

pub trait Chat: Sized {
    /// Two people who are allowed, and a stranger, as the ledger names them.
    const SENDERS: [&str; 3] = [ALICE, BOB, "@eve:example.org"];

    /// Also gives the keys of its room.
    fn start(room: &Room) -> (Self, String);
    /// Gives the message's id.
    fn say(&self, sender: &str, body: &str) -> String;
    fn say_before_next_post(&self, sender: &str, body: &str);
    fn edit(&self, sender: &str, id: &str, body: &str);
    fn posts(&self) -> Vec<String>;
    /// With `is_taken`, the post arrives and only the answer is lost.
    fn fail_next_post(&self, is_taken: bool);
    /// Makes it impossible to know all that was said.
    fn lose_messages(&self, room: &Room);
    /// Delivers everything again, if the chat does that by itself.
    fn repeat(&self) {}
    /// One round of a chat that calls weftlog.
    fn carry(&self, _: &Server) {}
}

fn slack_user(sender: &str) -> &str {
    sender.strip_prefix("slack:").unwrap()
}

impl Chat for Workspace {
    const SENDERS: [&str; 3] = ["slack:U0ALICE", "slack:U0BOB", "slack:U0EVE"];

    fn start(room: &Room) -> (Self, String) {
        let slack = Self::start(room);
        let keys = slack.keys(1);
        (slack, keys)
    }

    fn say(&self, sender: &str, body: &str) -> String {
        self.say(slack_user(sender), body)
    }

    fn say_before_next_post(&self, sender: &str, body: &str) {
        self.state().before_post = Some((slack_user(sender).into(), body.into()));
    }

    fn edit(&self, _: &str, id: &str, body: &str) {
        self.edit(id, body);
    }

    fn posts(&self) -> Vec<String> {
        self.posts().iter().map(shown).collect()
    }

    fn fail_next_post(&self, is_taken: bool) {
        let fault = if is_taken { Fault::AnswerLost } else { Fault::Unavailable };
        self.state().api.faults.push(("chat.postMessage", fault));
    }

    fn lose_messages(&self, room: &Room) {
        room.write(".weftlog/room.json", "damaged");
    }

    fn repeat(&self) {
        self.state().sockets.repeat_all();
    }
}

impl Chat for Homeserver {
    fn start(room: &Room) -> (Self, String) {
        Self::start(room)
    }

    fn say(&self, sender: &str, body: &str) -> String {
        self.say(sender, body)
    }

    fn say_before_next_post(&self, sender: &str, body: &str) {
        self.state().around_send.0.push(homeserver::text(sender, body));
    }

    fn edit(&self, sender: &str, id: &str, body: &str) {
        self.state().push(homeserver::edit(sender, id, body));
    }

    fn posts(&self) -> Vec<String> {
        self.posts()
    }

    fn fail_next_post(&self, is_taken: bool) {
        self.state().send_faults = vec![if is_taken { 0 } else { 500 }];
    }

    fn lose_messages(&self, _: &Room) {
        self.state().paging_fault = Some(403);
        (0..9).for_each(|_| drop(self.say(Self::SENDERS[2], "chatter")));
    }
}

impl Chat for Safehouse {
    fn start(room: &Room) -> (Self, String) {
        let keys = "kind = 'safehoused'\nsocket = 'house.sock'\nroom = 'ops'\ndaemon = 'weftlog'\n";
        (Self::at(&room.dir().join("house.sock")), keys.into())
    }

    /// An edit does not reach weftlog with the id of its message, so none is needed.
    fn say(&self, sender: &str, body: &str) -> String {
        self.say(sender, body);
        String::new()
    }

    fn say_before_next_post(&self, sender: &str, body: &str) {
        self.state().before_send = Some(safehouse::event(sender, sender, "*", body));
    }

    fn edit(&self, sender: &str, _: &str, body: &str) {
        self.say(sender, &format!("* {body}"));
    }

    fn posts(&self) -> Vec<String> {
        self.sent()
    }

    fn fail_next_post(&self, is_taken: bool) {
        self.state().hangs_up_at = Some(if is_taken { "send" } else { "sending" });
    }

    fn lose_messages(&self, _: &Room) {
        (0..READ_EVENTS).for_each(|_| self.other_event());
    }
}

/// A chat, and a bridge to it that does as the manual says.
#[derive(Default)]
pub struct Bridge {
    /// The route and the body of the call for each thing that happened in the chat.
    calls: RefCell<Vec<(&'static str, Value)>>,
    carried: Cell<usize>,
    posts: RefCell<Vec<Value>>,
    before_post: RefCell<Option<(String, String)>>,
    fault: Cell<Option<bool>>,
}

impl Bridge {
    fn push(&self, mut message: Value) -> String {
        let key = format!("m{}", self.calls.borrow().len());
        message["key"] = key.as_str().into();
        self.calls.borrow_mut().push(("/v1/messages", message));
        key
    }

    fn record_messages(&self, server: &Server) {
        let calls = self.calls.borrow();
        for (route, body) in &calls[self.carried.replace(calls.len())..] {
            server.post("room", route, body.clone()).ok();
        }
    }
}

impl Chat for Bridge {
    fn start(_: &Room) -> (Self, String) {
        (Self::default(), "kind = 'bridge'\n".into())
    }

    fn say(&self, sender: &str, body: &str) -> String {
        self.push(json!({"sender": sender, "body": body}))
    }

    fn say_before_next_post(&self, sender: &str, body: &str) {
        self.before_post.replace(Some((sender.into(), body.into())));
    }

    fn edit(&self, sender: &str, id: &str, body: &str) {
        self.calls.borrow_mut().push(("/v1/messages/retract", json!({"key": id})));
        self.push(json!({"sender": sender, "body": body, "aside": true}));
    }

    fn posts(&self) -> Vec<String> {
        self.posts.borrow().iter().map(|it| it["body"].as_str().unwrap().into()).collect()
    }

    fn fail_next_post(&self, is_taken: bool) {
        self.fault.set(Some(is_taken));
    }

    fn lose_messages(&self, _: &Room) {
        self.calls.borrow_mut().push(("/v1/messages/gap", json!({})));
    }

    fn repeat(&self) {
        self.carried.set(0);
    }

    fn carry(&self, server: &Server) {
        self.record_messages(server);
        for post in server.get("room", "/v1/outgoing").ok()["posts"].as_array().unwrap() {
            self.before_post.take().map(|(sender, body)| self.say(&sender, &body));
            let fault = self.fault.take();
            if fault != Some(false) && self.posts.borrow().iter().all(|it| it["key"] != post["key"])
            {
                self.posts.borrow_mut().push(post.clone());
            }
            if fault.is_some() {
                return;
            }
            self.record_messages(server);
            server
                .post(
                    "room",
                    "/v1/outgoing/ack",
                    json!({"through": post["seq"], "key": post["key"]}),
                )
                .ok();
        }
    }
}
