//! What the `on_alert` program hears.

use weftlog::Ledger;

use super::room::{ALICE, Room, eventually};

fn alerting(policy: &str, settings: &str) -> Room {
    let room = Room::new(policy);
    room.script("alert.sh", r#"[ "$1" = "$WEFTLOG_ALERT_KIND" ] && echo "$1 $2" >> alerts"#);
    room.write(
        "weftlog.toml",
        format!("on_alert = ['./alert.sh', '{{kind}}', '{{message}}']\n{settings}"),
    );
    room
}

fn configured(room: &Room, line: &str) -> i32 {
    room.run(&format!("{line} --config weftlog.toml")).code
}

fn kinds(room: &Room) -> Vec<String> {
    room.lines("alerts").iter().map(|line| line.split(' ').next().unwrap().into()).collect()
}

#[test]
fn each_kind_is_raised_once_and_holds_no_room_text() {
    let room = alerting(
        "concierge.maxTurnsPerDay = 1",
        "programs.dispatch.run = ['sh', '-c', 'echo private; exit 1']\nprograms.unblock.run = ['true']",
    );
    for typed in ["unblock 7", "dispatch 42", "watch 7"] {
        configured(
            &room,
            &format!("append message --sender {ALICE} --body '@loom_daemon {typed}'"),
        );
    }
    let id = room.ok("outbox next --json").json()["id"].clone();
    configured(&room, &format!("outbox done {id} --unknown --output private"));
    room.ok("concierge budget --begin-turn --turn t1");
    room.speak(ALICE, "@loom_concierge dispatch #43");
    // This process has no configuration, so the next one that has raises its alert.
    room.run(&format!(
        "concierge relay --turn t1 --verb dispatch --arg 43 --sender {ALICE} --body 'dispatch #43' \
         --affirm-sender {ALICE} --affirm-body 'yes #43, private'"
    ));
    assert_eq!(configured(&room, "concierge budget --begin-turn --turn t2"), 1);
    assert_eq!(configured(&room, "concierge say --body private --ledger gone"), 3);
    assert_eq!(configured(&room, "outbox run"), 0);

    let expected =
        ["command-failed", "command-unknown", "invented-yes", "cap-exhausted", "room-unreachable"];
    assert_eq!(kinds(&room), expected);
    let alerts = room.lines("alerts");
    assert!(
        alerts[0].contains("dispatch 42") && !alerts.concat().contains("private"),
        "{alerts:?}"
    );
}

#[test]
fn each_kind_has_its_own_hourly_bound() {
    let mut room = alerting("concierge.maxTurnsPerDay = 0", "alerts_per_hour = 2");
    let begin = "concierge budget --begin-turn --turn t --config weftlog.toml";
    room.run(begin);
    room.race(vec![begin.to_owned(); 5]);
    room.race(vec!["concierge listen --ledger gone --config weftlog.toml".to_owned(); 4]);
    assert_eq!(
        kinds(&room),
        ["cap-exhausted", "cap-exhausted", "room-unreachable", "room-unreachable"]
    );

    room.0.now = Some("2026-03-04T10:00:00Z".into());
    room.run(begin);
    assert!(room.lines("alerts")[4].ends_with("(4 more of this kind were suppressed)"));
}

#[test]
fn a_broken_alert_program_changes_no_answer() {
    let room = Room::new("concierge.maxTurnsPerDay = 0");
    room.write("weftlog.toml", "on_alert = ['./missing.sh']");
    let ran = room.run("concierge budget --begin-turn --turn t --json --config weftlog.toml");
    assert_eq!((ran.code, ran.json()["code"].as_str()), (1, Some("daily-turns-exhausted")));
    assert!(ran.stderr.contains("on_alert failed"), "{ran:?}");
}

#[test]
fn a_following_bot_reports_a_busy_ledger_and_outlasts_it() {
    let room = alerting("", "");
    let _bot = room.start("concierge tick --follow --lock-timeout 1 --config weftlog.toml");
    room.speak(ALICE, "@loom_concierge status");
    room.await_message("status: ");

    let mut holder = Ledger::open(room.dir().join(".weftlog")).unwrap();
    let ask = weftlog::Message::new(ALICE, "@loom_concierge watch #7");
    holder.submit(weftlog::Request::append(ask)).unwrap().unwrap();
    assert_eq!(eventually("an alert", || kinds(&room).pop()), "room-unreachable");
    drop(holder);
    room.await_message("Accepted `watch 7`");
}

#[test]
fn a_failed_alert_is_sent_again_by_a_later_process_or_by_the_same() {
    for is_following in [false, true] {
        let room = alerting("", "programs.dispatch.run = ['false']");
        room.script("alert.sh", "[ -e failed ] && echo $1 >> alerts; s=$?; touch failed; exit $s");
        room.order("dispatch 42");
        let follow = || room.start("outbox run --follow --config weftlog.toml");
        let _follower = is_following.then(follow);
        eventually("the alert", || {
            assert!(is_following || configured(&room, "outbox run") == 0);
            kinds(&room).pop()
        });
        configured(&room, "outbox run");
        assert_eq!(kinds(&room), ["command-failed"]);
    }
}

#[test]
fn a_slow_alert_holds_up_no_command() {
    let room = alerting("", "programs.dispatch.run = ['false']\nprograms.unblock.run = ['true']");
    room.script("alert.sh", "echo start >> log; while [ -e log ]; do sleep 0.1; done");
    let executor = room.start("outbox run --follow --config weftlog.toml");
    room.order("dispatch 42");
    room.await_log("start");
    room.order("unblock 7");
    room.await_message("`unblock 7` succeeded");
    assert_eq!(executor.kill().stderr, "", "the alert was still running");
}

#[test]
fn a_drop_that_nobody_asked_for_raises_an_alert() {
    let mut room = alerting("", "programs.dispatch.run = ['true']");
    configured(&room, "outbox run");
    room.order("dispatch 1");
    room.order("dispatch 2");
    room.ok("outbox drop 3 --reason private");
    room.0.now = Some("2026-03-06T09:00:00Z".into());
    configured(&room, "outbox run");
    assert_eq!(kinds(&room), ["command-dropped"]);
    assert!(room.lines("alerts")[0].contains("dispatch 2"));
}
