//! Callers that wait, and approvers who watch.

use super::{MAKE, POLICY, await_pending, open, show};
use crate::gate::room::Room;

#[test]
fn a_wait_ends_with_the_answer() {
    let room = Room::new(POLICY);
    for (vote, code, words) in
        [("approve", 0, "may go ahead"), ("deny --reason 'not on main'", 1, "not on main")]
    {
        let mut caller = room.start(&format!("{MAKE} --wait 80"));
        let id = await_pending(&room);
        caller.assert_is_waiting();
        room.ok(&format!("request {vote} {id} --by bob"));
        let ran = caller.finish();
        assert!(ran.code == code && (ran.stdout.clone() + &ran.stderr).contains(words), "{ran:?}");
    }
}

#[test]
fn one_approval_lets_one_of_many_racing_callers_through() {
    let room = Room::new(POLICY);
    let id = open(&room, MAKE);
    room.ok(&format!("request approve {id} --by bob"));
    let codes: Vec<i32> = room.race(vec![MAKE.to_owned(); 6]).iter().map(|ran| ran.code).collect();
    assert_eq!(codes.iter().filter(|code| **code == 0).count(), 1, "{codes:?}");
    assert_eq!(room.ok("request list --state pending --json").json().as_array().unwrap().len(), 1);
}

#[test]
fn watch_shows_each_request_and_takes_an_answer_to_it() {
    let room = Room::new(POLICY);
    let ids = ["one", "two", "three"]
        .map(|name| open(&room, &format!("request tool {name} --agent ada")));
    let ran = room.run_with_input("request watch --by bob", b"y\ny please\nn too risky\ns\n");
    assert!(ran.code == 0 && ran.stdout.contains("the agent ada"), "{ran:?}");
    assert_eq!(
        ids.each_ref().map(|id| show(&room, id)["state"].clone()),
        ["approved", "denied", "pending"]
    );
    assert_eq!(show(&room, &ids[1])["ending_reason"], "too risky");
}
