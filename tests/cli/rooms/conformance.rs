//! What holds in every kind of room.

use std::fs;

use nix::sys::signal::Signal;

use super::{CONFIG, assert_refused, chats::Chat, relay_line_of};
use crate::{
    bench::Ran,
    gate::room::{Room, eventually},
    service::server::Server,
};

struct Served<C> {
    server: Server,
    chat: C,
}

impl<C: Chat> Served<C> {
    const ALICE: &str = C::SENDERS[0];
    const BOB: &str = C::SENDERS[1];
    const EVE: &str = C::SENDERS[2];

    fn new() -> Self {
        let room = Room::allowing([Self::ALICE, Self::BOB]);
        let (chat, keys) = C::start(&room);
        room.write("weftlog.toml", format!("[room]\n{keys}"));
        let served = Self { server: Server::new(room, CONFIG), chat };
        served.await_post("signed checkpoint");
        served
    }

    fn until(&self, what: &str, holds: impl Fn() -> bool) {
        eventually(what, || {
            self.chat.carry(&self.server);
            holds().then_some(())
        });
    }

    fn posts_with(&self, words: &str) -> usize {
        self.chat.posts().iter().filter(|it| it.contains(words)).count()
    }

    /// Waits until it is in the chat, and nothing is outgoing.
    fn await_post(&self, words: &str) {
        let outgoing = || self.server.ok("show room --json").json()["outgoing"].clone();
        self.until(words, || self.posts_with(words) > 0 && outgoing() == 0);
    }

    fn await_recorded(&self, body: &str) {
        self.until(body, || {
            self.server.column("message", "body").iter().any(|it| it.contains(body))
        });
    }

    fn while_down(&mut self, act: impl FnOnce(&C, &Room)) {
        self.server.stop(Signal::SIGKILL);
        act(&self.chat, &self.server);
        self.server.launch(CONFIG);
        self.chat.carry(&self.server);
    }

    fn ask(&self) {
        self.chat.say(Self::ALICE, "@loom_concierge dispatch #42");
        self.await_recorded("dispatch #42");
    }

    fn echo(&self) {
        self.server.echo_dispatch();
        self.await_post("To approve");
    }

    fn relay(&self, yes: &str) -> Ran {
        self.chat.carry(&self.server);
        self.server.run(&relay_line_of(Self::ALICE, yes))
    }

    /// A dispatch waits for an executor. Also gives the id of its yes.
    fn queued() -> (Self, String) {
        let served = Self::new();
        served.ask();
        served.echo();
        let yes = served.chat.say(Self::ALICE, "yes #42");
        assert_eq!(served.relay("yes #42").stdout, "sent: dispatch 42\n");
        served.await_post("Accepted `dispatch 42`");
        (served, yes)
    }
}

fn a_message_that_comes_twice_counts_once<C: Chat>() {
    let mut served = Served::<C>::new();
    let bookmark = served.server.dir().join(".weftlog/room.json");
    let earlier = fs::read(&bookmark).ok();
    served.chat.say(Served::<C>::ALICE, "@loom_daemon unblock 7");
    served.await_post("Accepted `unblock 7`");
    served.while_down(|chat, _| {
        earlier.inspect(|it| fs::write(&bookmark, it).unwrap());
        chat.repeat();
    });
    served.chat.say(Served::<C>::ALICE, "@loom_daemon unblock 8");
    served.await_post("Accepted `unblock 8`");
    assert_eq!(served.server.column("command.accepted", "command"), ["unblock 7", "unblock 8"]);
    assert_eq!(served.posts_with("unblock 7"), 1);
    served.server.ok("verify");
}

fn a_yes_counts_only_after_its_echo_in_the_rooms_order<C: Chat>() {
    let served = Served::<C>::new();
    served.ask();
    served.chat.say_before_next_post(Served::<C>::ALICE, "yes #42");
    served.echo();
    served.chat.say(Served::<C>::ALICE, "yep #42");
    served.await_recorded("yep #42");
    assert_eq!(served.server.rows("affirmation").len(), 1);
    assert_refused(&served.relay("yes #42"), "authorization-no-echo", "");
}

fn a_gap_drops_what_waits_and_the_room_is_told<C: Chat>() {
    let (mut served, _) = Served::<C>::queued();
    served.while_down(C::lose_messages);
    served.server.assert_dropped("gap");
    served.await_post("went unheard");
    served.chat.say(Served::<C>::ALICE, "@loom_daemon unblock 7");
    served.await_post("Accepted `unblock 7`");
    assert!(served.server.next_command().stdout.contains("unblock 7"));
    assert_eq!(served.server.rows("room.gap").len(), 1);
    served.server.ok("verify");
}

fn a_post_that_meets_an_outage_arrives_once<C: Chat>() {
    let served = Served::<C>::new();
    for (is_taken, command) in [(false, "unblock 7"), (true, "unblock 8")] {
        served.chat.fail_next_post(is_taken);
        served.chat.say(Served::<C>::ALICE, &format!("@loom_daemon {command}"));
        served.await_post(command);
        assert_eq!(served.posts_with(command), 1);
    }
    assert!(served.server.rows("post.failed").is_empty());
}

fn an_edit_makes_no_yes<C: Chat>() {
    let served = Served::<C>::new();
    served.ask();
    served.echo();
    let id = served.chat.say(Served::<C>::ALICE, "looking");
    served.chat.edit(Served::<C>::ALICE, &id, "yes #42");
    assert_refused(&served.relay("yes #42"), "authorization-not-recorded", "");
}

fn an_edit_takes_a_yes_back<C: Chat>() {
    let (mut served, yes) = Served::<C>::queued();
    served.while_down(|chat, _| chat.edit(Served::<C>::ALICE, &yes, "no"));
    assert_refused(&served.server.next_command(), "outbox-empty", "");
    assert_eq!(served.server.column("command.dropped", "command"), ["dispatch 42"]);
}

fn a_stop_within_a_backlog_is_heard_in_order_before_a_command_starts<C: Chat>() {
    let (mut served, _) = Served::<C>::queued();
    let mut said: Vec<_> = (0..40).map(|it| (Served::<C>::EVE, format!("chatter {it}"))).collect();
    said.insert(20, (Served::<C>::BOB, "stop".into()));
    served
        .while_down(|chat, _| said.iter().for_each(|(sender, body)| drop(chat.say(sender, body))));
    served.server.assert_dropped("stopped");
    let mut recorded = served.server.column("message", "body");
    recorded.retain(|body| body == "stop" || body.starts_with("chatter"));
    assert_eq!(recorded, Vec::from_iter(said.into_iter().map(|it| it.1)));
}

macro_rules! in_every_room {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::rooms::{chats::Bridge, homeserver::Homeserver, safehouse::Safehouse, workspace::Workspace};

            #[test]
            fn slack() {
                super::$test::<Workspace>();
            }

            #[test]
            fn matrix() {
                super::$test::<Homeserver>();
            }

            #[test]
            fn safehoused() {
                super::$test::<Safehouse>();
            }

            #[test]
            fn bridge() {
                super::$test::<Bridge>();
            }
        }
    )*};
}

in_every_room!(
    a_message_that_comes_twice_counts_once,
    a_yes_counts_only_after_its_echo_in_the_rooms_order,
    a_gap_drops_what_waits_and_the_room_is_told,
    a_post_that_meets_an_outage_arrives_once,
    an_edit_makes_no_yes,
    an_edit_takes_a_yes_back,
    a_stop_within_a_backlog_is_heard_in_order_before_a_command_starts,
);
