use super::*;
use crate::{
    domains::{
        gate::{GateAsk, Room},
        notes::Message,
        policy::Policy,
        room::{Carrier, LinkedRoom, RoomAsk, RoomFact},
    },
    engine::Seq,
};

impl Fixture {
    fn aside(&mut self, body: &str, about: Option<&str>) -> Receipt {
        let (entry, about) = (Message::new(ANN, body).into(), about.map(Into::into));
        self.submit(RoomAsk::Aside { entry, about }).unwrap()
    }
}

#[test]
fn a_stop_or_a_drop_reaches_a_command_anywhere_in_a_long_queue() {
    let mut it = Fixture::new("");
    let ids: Vec<Seq> = (1..=200).map(|n| it.say(&format!("@loom_daemon dispatch {n}"))).collect();
    for stopped in ["#65", "#66", "#129", "#200"] {
        it.say(&format!("stop {stopped}"));
    }
    it.submit(GateAsk::Drop { id: ids[99], reason: "not wanted".into() }).unwrap();
    let again = it.submit(GateAsk::Drop { id: ids[99], reason: "not wanted".into() });
    assert_eq!(again.unwrap_err().code, Code::CommandNotWaiting);
    assert_eq!(it.ledger.session().unwrap().state().outbox.waiting_total(), 195);

    let started: Vec<String> = (0..130).filter_map(|_| it.next_command()).collect();
    let left = (1..).filter(|n| ![65, 66, 100, 129].contains(n)).take(130);
    assert_eq!(started, left.map(|n| format!("dispatch {n}")).collect::<Vec<_>>());
    it.say("stop");
    assert_eq!(it.next_command(), None);
    assert_eq!(it.rows("command.dropped").len(), 70);
    it.assert_verifies();
}

#[test]
fn a_claim_gets_past_any_number_of_commands_that_fail_their_checks() {
    let mut it = Fixture::new("");
    (1..=150).for_each(|n| _ = it.say(&format!("@loom_daemon dispatch {n}")));
    it.say("@loom_daemon unblock 7");
    let frozen: Policy = "actions.dispatch.maxPerDay = 0".parse().unwrap();
    it.submit(Request::apply_policy(frozen.allow([ANN]).unwrap())).unwrap();
    assert_eq!(it.next_command().as_deref(), Some("unblock 7"));
    assert_eq!(it.rows("command.dropped").len(), 150);
}

#[test]
fn nothing_starts_while_the_room_is_lost_and_the_tries_are_not_recorded() {
    let mut it = Fixture::new("");
    it.say("@loom_daemon dispatch 1");
    let head = it.submit(RoomAsk::Note(RoomFact::Lost {})).unwrap().head();
    let refusal = it.submit(Request::next_command()).unwrap_err();
    assert_eq!((refusal.code, it.ledger.head().unwrap()), (Code::TransportUnavailable, head));
    it.submit(RoomAsk::Note(RoomFact::Reached {})).unwrap();
    assert_eq!(it.next_command().as_deref(), Some("dispatch 1"));
}

#[test]
fn a_reaction_reaches_what_it_is_on_and_an_aside_asks_for_nothing() {
    let mut it = Fixture::new("");
    let [first, second, joke] = ["@loom_daemon dispatch 1", "@loom_daemon dispatch 2", "a joke"];
    [first, second, joke].into_iter().for_each(|body| _ = it.say(body));
    assert!(it.aside("👍", Some(first)).events().is_empty());
    it.aside("👎", Some(joke));
    it.aside("👎", Some(first));
    it.aside("@loom_daemon dispatch 3", None);
    assert_eq!(it.next_command().as_deref(), Some("dispatch 2"));
    assert_eq!(it.next_command(), None);
    it.assert_verifies();
}

#[test]
fn a_caption_a_retraction_and_a_gap_drop_a_command_only_under_version_2() {
    let ways: [fn(&mut Fixture, Seq); 3] = [
        |it, _| _ = it.aside("stop", None),
        |it, message| _ = it.submit(RoomAsk::Note(RoomFact::Retracted { message })),
        |it, _| _ = it.submit(RoomAsk::Gap),
    ];
    for way in ways {
        for (policy, left) in [("rules = 1", Some("dispatch 1")), ("", None)] {
            let mut it = Fixture::new(policy);
            let message = it.say("@loom_daemon dispatch 1");
            way(&mut it, message);
            assert_eq!(it.next_command().as_deref(), left);
            it.assert_verifies();
        }
    }
}

#[test]
fn an_ask_is_withdrawn_when_its_room_is_left() {
    let link = |it: &mut Fixture, rooms: &[(&str, Carrier)]| {
        let linked = |&(name, carrier): &(&str, Carrier)| LinkedRoom {
            name: Room::new("room", name).unwrap(),
            carrier,
        };
        it.submit(RoomAsk::Link(rooms.iter().map(linked).collect())).unwrap();
    };
    let (main, other) = (("main", Carrier::Embedded), ("other", Carrier::Embedded));
    let withdrawn = Some(Code::OriginWithdrawn);
    for (first, changes, refusal) in [
        (main, vec![vec![main]], None),
        (main, vec![vec![other]], withdrawn),
        (("main", Carrier::Matrix), vec![vec![main, other]], withdrawn),
        (main, vec![vec![other], vec![main, other]], withdrawn),
    ] {
        let (mut it, ask) = (Fixture::new(""), "@loom_concierge unblock #7");
        link(&mut it, &[first, other]);
        it.say(ask);
        changes.iter().for_each(|rooms| link(&mut it, rooms));
        it.submit(Request::begin_turn("t")).unwrap();
        let relay = Request::relay("t", "unblock", Some("7"), Message::new(ANN, ask), None);
        assert_eq!(it.submit(relay).err().map(|it| it.code), refusal, "{changes:?}");
        it.assert_verifies();
    }
}

#[test]
fn a_number_reaches_only_what_it_names() {
    let mut it = Fixture::new("actions.migrate.argPattern = '[0-9]{4}'");
    let ids = [42, 43, 44].map(|issue| it.say(&format!("@loom_daemon dispatch {issue}")));
    it.say("stop 0042");
    it.say("@loom_daemon cancel 999");
    assert_eq!(it.rows("command.dropped").len(), 0);
    it.say(&format!("@loom_daemon cancel {}", ids[1].next()));
    it.say(&format!("cancel command #{}", ids[2]));
    assert_eq!((it.next_command().as_deref(), it.next_command()), (Some("dispatch 42"), None));
}

#[test]
fn cancelling_a_nonce_voids_it_and_issues_no_other() {
    let mut it = Fixture::new("");
    it.say("@loom_daemon cancel job7");
    let nonce = it.rows("nonce.issued")[0].to_json()["nonce"].as_str().unwrap().to_owned();
    it.say(&format!("@loom_daemon cancel {nonce}"));
    it.say(&format!("@loom_daemon confirm {nonce}"));
    assert_eq!((it.rows("nonce.issued").len(), it.next_command()), (1, None));
}

#[test]
fn what_may_be_a_stop_drops_nothing_and_is_told_what_waits() {
    for words in [&["that was a mistake"][..], &["@loom_concierge you can render", "no"]] {
        let mut it = Fixture::new("");
        it.say("@loom_daemon dispatch 1");
        words.iter().for_each(|words| _ = it.say(words));
        let is_told = |row: &Row| {
            row.text().is_some_and(|it| it.starts_with("Still waiting to start: `dispatch 1`"))
        };
        assert!(it.rows("message").iter().any(is_told), "{words:?}");
        assert_eq!(it.next_command().as_deref(), Some("dispatch 1"));
    }
}
