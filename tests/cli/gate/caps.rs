//! Caps under concurrent processes, and a backlog that outlasts them.

use super::room::{ALICE, Room};

#[test]
fn an_actions_cap_holds_under_sixteen_processes() {
    let room = Room::new(
        "concierge.maxMessagesPerTick = 16
         actions.deploy = { argPattern = 'host[0-9]+', maxPerDay = 5 }",
    );
    room.write("weftlog.toml", "programs.deploy.run = ['./deploy.sh', '{arg}']");
    room.script("deploy.sh", "echo $1 >> deployed");
    room.ok("concierge budget --begin-turn --turn t");
    let approved = (0..16).map(|host| {
        room.speak(ALICE, &format!("@loom_concierge deploy host{host}"));
        room.ok(&format!("concierge echo --verb deploy --arg host{host}"));
        room.speak(ALICE, &format!("yes host{host}"));
        format!(
            "concierge relay --config weftlog.toml --turn t --verb deploy --arg host{host} \
             --sender {ALICE} --body 'deploy host{host}' \
             --affirm-sender {ALICE} --affirm-body 'yes host{host}'"
        )
    });
    let mut exits: Vec<i32> =
        room.race(approved.collect::<Vec<_>>()).iter().map(|ran| ran.code).collect();
    exits.sort();
    assert_eq!(exits, [[0; 5].as_slice(), &[1; 11]].concat());

    assert_eq!(room.column("relay.refused", "code"), ["daily-actions-exhausted"; 11]);
    let ran: Vec<String> =
        room.lines("deployed").iter().map(|host| format!("deploy {host}")).collect();
    assert_eq!(ran, room.column("command.accepted", "command"));
    assert_eq!(ran.len(), 5);
    room.ok("verify");
}

#[test]
fn the_cap_on_a_typed_verb_holds_under_sixteen_processes() {
    let room = Room::new("actions.dispatch.maxPerDay = 5");
    let typed =
        |issue| format!("append message --sender {ALICE} --body '@loom_daemon dispatch {issue}'");
    assert!(room.race((1..=16).map(typed)).iter().all(|ran| ran.code == 0));
    assert_eq!(room.rows("command.accepted").len(), 5);
    assert_eq!(room.column("command.refused", "code"), ["daily-actions-exhausted"; 11]);
}

#[test]
fn one_yes_buys_one_command_however_many_relay_it() {
    let room = Room::new("");
    let relay = room.approve_dispatch();
    assert_eq!(room.race(vec![relay; 8]).iter().filter(|ran| ran.code == 0).count(), 1);
    assert_eq!(room.column("command.accepted", "command"), ["dispatch 42"]);
}

#[test]
fn a_backlog_of_several_days_is_narrated_once_and_in_order() {
    let mut room = Room::new("");
    (1..=140).for_each(|number| drop(room.ok(&format!("watch resolve {number}"))));
    let mut totals = Vec::new();
    for day in 4..=7 {
        room.0.now = Some(format!("2026-03-0{day}T09:00:00Z"));
        // Two narrators at once, while another result comes in.
        let narrate = "concierge narrate-watches".to_owned();
        let late = (day < 6).then(|| format!("watch resolve {}", 137 + day));
        room.race([narrate.clone(), narrate].into_iter().chain(late));
        totals.push(room.rows("message").len());
    }
    assert_eq!(totals, [48, 96, 142, 142]);
    let expected: Vec<String> =
        (1..=142).map(|number| format!("watch resolved — #{number} closed")).collect();
    assert_eq!(room.column("message", "body"), expected);
    room.ok("verify");
}
