//! Text stays text, on its way in and out.

use serde_json::json;

use super::{ALICE, BOB, Team, await_card, mention, unserved};
use crate::{
    requests::{await_pending, show},
    rooms::{
        assert_refused,
        workspace::{shown, text_objects},
    },
};

const MARKUP: &str = "<!channel> @here <https://example.org|docs> *Approval of req-1* &amp;";

#[test]
fn nobodys_words_ping_hide_a_link_or_imitate_a_card() {
    let (room, slack) = unserved();
    room.agent_ok(&format!("say --body '{MARKUP}'"));
    room.open_call(&format!("rm --reason '{MARKUP}' --args '{}'", json!({"text": MARKUP})));
    let [said, card] = &slack.posts()[..] else { panic!("{:?}", slack.posts()) };
    assert_eq!(shown(said), format!("loom_concierge: {MARKUP}"));
    assert!(said["blocks"].as_array().unwrap().iter().all(|it| it["type"] == "section"));
    assert!(shown(card).contains(MARKUP));
    for text in [said, card].into_iter().flat_map(|it| text_objects(&it["blocks"])) {
        assert!(text["type"] == "plain_text" && !text["text"].to_string().contains('<'), "{text}");
    }
    for fields in slack.state().api.calls_of("chat.postMessage") {
        assert!(!fields["text"].contains('<'));
        assert_eq!(
            ["mrkdwn", "link_names", "unfurl_links", "unfurl_media"].map(|it| &fields[it]),
            ["false"; 4]
        );
    }
}

#[test]
fn an_ask_is_read_as_it_shows() {
    let team = Team::new();
    team.slack.say(
        ALICE,
        &mention("deploy api v1, p99 &gt; 2s on <http://api.example.org|api.example.org>"),
    );
    let card = await_card(&team, &team.slack, await_pending(&team));
    assert_eq!(show(&team, &card.id)["reason"], "p99 > 2s on api.example.org");
    team.slack.reply(BOB, &card.ts, "<https://example.org|yes>");
    team.slack.say(BOB, &format!("&gt; approve {}", card.id));
    team.slack.await_acknowledgements();
    assert_eq!(show(&team, &card.id)["approvers"], json!([]));
    team.slack.say(BOB, "<!here> *stop*");
    assert_eq!(team.settled(&card), "withdrawn");
}

#[test]
fn a_long_post_is_split_and_one_that_is_too_long_blocks_nothing() {
    let (room, slack) = unserved();
    let long = "é<".repeat(1200);
    room.agent_ok(&format!("say --body '{long}'"));
    let too_long = format!("say --body '{}'", "a ".repeat(7000));
    assert_refused(&room.agent(&too_long), "transport-unavailable", "was not sent");
    room.agent_ok("say --body short");
    let posts = Vec::from_iter(slack.posts().iter().map(|it| shown(it).replace('\n', "")));
    assert_eq!(posts, [format!("loom_concierge: {long}"), "loom_concierge: short".into()]);
}
