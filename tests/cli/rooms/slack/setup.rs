//! The manifest, the manual's examples, and what `doctor` finds.

use serde_json::json;

use super::{POLICY, unserved};
use crate::{
    bench::Bench,
    gate::room::Room,
    rooms::{
        CONFIG,
        workspace::{APP_TOKEN, BOT_TOKEN, OPS, SECURITY, State, Workspace},
    },
};

#[test]
fn doctor_names_what_is_wrong() {
    type Fault = fn(&mut State);
    let faults: [(Fault, &str); 7] = [
        (|it| it.api.revoked = Some(BOT_TOKEN), "slack-bot.token (token_revoked)"),
        (|it| it.api.revoked = Some(APP_TOKEN), "slack-app.token (token_revoked)"),
        (|it| it.api.scopes.retain(|it| it != "chat:write"), "lacks the scope chat:write"),
        (|it| it.api.scopes.retain(|it| it != "reactions:read"), "lacks the scope reactions:read"),
        (
            |it| it.api.scopes.retain(|it| it != "channels:history"),
            "lacks the scope channels:history",
        ),
        (|it| it.api.joined.clear(), "/invite @weftlog"),
        (|it| it.api.is_down = true, "service_unavailable"),
    ];
    let (room, slack) = unserved();
    let assert_finds = |words: &str| {
        let ran = room.run(&format!("doctor {CONFIG}"));
        assert!(
            ran.code == 1 && ran.stdout.contains(words) && !ran.stdout.contains("made-up"),
            "{ran:?}"
        );
    };
    for (fault, words) in faults {
        fault(&mut slack.state());
        assert_finds(words);
        slack.state().api = Default::default();
    }
    room.ok(&format!("doctor {CONFIG}"));
    room.write("slack-app.token", BOT_TOKEN);
    assert_finds("wrong kind of token");
    assert!(slack.posts().is_empty());
}

#[test]
fn the_manifest_asks_for_all_that_is_needed() {
    let manifest = Bench::empty().ok("room manifest slack").json();
    let settings = &manifest["settings"];
    assert_eq!(
        [&settings["socket_mode_enabled"], &settings["interactivity"]["is_enabled"]],
        [true; 2]
    );
    assert_eq!(
        settings["event_subscriptions"]["bot_events"],
        json!(["message.channels", "message.groups", "reaction_added", "reaction_removed"])
    );
    let (room, slack) = unserved();
    slack.state().api.scopes =
        serde_json::from_value(manifest["oauth_config"]["scopes"]["bot"].clone()).unwrap();
    room.ok(&format!("doctor {CONFIG}"));
}

#[test]
fn the_manuals_examples_work() {
    let pages =
        [include_str!("../../../../docs/slack.md"), include_str!("../../../../docs/rooms.md")];
    let blocks = pages.iter().flat_map(|page| page.split("```toml\n").skip(1));
    let examples = Vec::from_iter(
        blocks.map(|it| it.split("```").next().unwrap()).filter(|it| it.contains("slack")),
    );
    let [one, person, several] = examples[..] else { panic!("{examples:?}") };
    for example in [one, several] {
        let room = Room::new(&format!("[requests]\n{person}"));
        let slack = Workspace::start(&room);
        let local = format!("channel = '{OPS}'\napi_url = '{}'", slack.api_url);
        let config = example.replace("channel = \"C024BE91L\"", &local);
        assert_ne!(config, example);
        room.write("weftlog.toml", config);
        let id = room.open_call("rm");
        slack.say("U024BE7LH", &format!("approve {id}"));
        room.agent_ok("probe");
        assert_eq!(room.call("rm").code, 0);
    }
}

#[test]
fn slack_is_refused_under_rules_version_1() {
    let (room, slack) = super::configured(Room::new("rules = 1"), 1);
    room.write("weftlog.toml", format!("[room]\n{}", slack.keys(1)));
    assert!(room.agent("probe").stderr.contains("policy upgrade"));
    assert!(slack.state().api.calls.is_empty());
}

#[test]
fn another_channel_is_a_gap() {
    let (room, slack) = super::configured(Room::new(POLICY), 1);
    let id = room.open_call("rm");
    let other = slack.in_channel(SECURITY);
    room.write("weftlog.toml", format!("[room]\n{}", other.keys(1)));
    room.agent_ok("probe");
    assert_eq!((room.state_of(&id).as_str(), room.rows("room.gap").len()), ("withdrawn", 1));
}
