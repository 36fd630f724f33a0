//! Who asked, who approved, and how their words arrived.

use serde_json::json;

use super::*;

/// `al` says `ask`, the agent echoes a deploy, and `bo` says yes.
fn relay(bench: &Bench, ask: &str, target: &str) -> Value {
    say(bench, "al", ask);
    bench.ok(&format!("concierge budget --begin-turn --turn {target}"));
    bench.ok(&format!("concierge echo --verb deploy --arg {target}"));
    say(bench, "bo", &format!("yes {target}"));
    let cited =
        format!("--sender al --body '{ask}' --affirm-sender bo --affirm-body 'yes {target}'");
    json(bench, &format!("concierge relay --turn {target} --verb deploy --arg {target} {cited}"))
}

#[test]
fn a_command_that_nobody_asked_for_is_the_agents() {
    let bench = ledger("");
    relay(&bench, "@loom_concierge thanks!", "api");
    relay(&bench, "@loom_concierge deploy web", "web");
    let actions = json(&bench, "actions");
    assert_eq!([0, 1].map(|row| actions[row]["proposed_by_agent"].clone()), [true, false]);
    assert!(bench.ok("actions").stdout.contains("the agent, citing al"));
    for line in ["why api", "replay --turn api"] {
        let told = bench.ok(line).stdout;
        assert!(told.contains("proposed by the agent") && !told.contains("asked by al"), "{told}");
    }
    assert!(bench.ok("why web").stdout.contains("asked by al"));
    assert_eq!(json(&bench, "why deploy")["chains"].as_array().unwrap().len(), 2);
    assert_eq!(json(&bench, "why rollback")["found"], false);
}

#[test]
fn two_people_are_not_called_the_same_person() {
    let refusal = |rules| {
        let bench = ledger(&format!("rules = {rules}\nconcierge.distinctApprover = true"));
        relay(&bench, "@loom_concierge thanks!", "api")
    };
    assert_eq!(refusal(2)["code"], "origin-mismatch");
    assert!(refusal(1)["message"].as_str().unwrap().contains("the agent proposed it"));
}

#[test]
fn words_that_an_operator_entered_name_that_operator() {
    let bench = ledger("");
    relay(&bench, "@loom_concierge deploy web", "web");
    let actor = json(&bench, "query --limit 1")[0]["actor"].as_str().unwrap().to_owned();
    assert_eq!(json(&bench, "actions")[0]["entered_by"], *actor);
    let entered = format!("entered by {actor}");
    assert!(bench.ok("why web").stdout.contains(&format!("approved by bo (each {entered})")));

    delegate(&bench);
    let card = json(&bench, "delegation authorize initiate_render --action x")["card"].clone();
    assert!(bench.ok(&format!("delegation approve {card} --by al")).stdout.contains(&entered));
    assert_eq!(json(&bench, "delegation cards")[0]["entered_by"], *actor);
    let again = json(&bench, &format!("delegation approve {card} --by bo"));
    assert!(again["message"].as_str().unwrap().contains("it is approved, and was answered by al"));
}

#[test]
fn a_diff_names_the_sender_who_was_removed() {
    let bench = Bench::empty();
    bench.ok("init --allow al --allow bo --allow cy");
    bench.write("less.toml", "concierge.allowedSenders = ['bo', 'cy']");
    bench.ok("policy apply less.toml");
    let removal = json!({"op": "remove", "path": "/concierge/allowedSenders/0"});
    assert_eq!(json(&bench, "diff 2 --projection policy")["changes"][0], removal);
    assert!(bench.run("diff 2").stdout.contains("- /policy/concierge/allowedSenders/0  al"));
}

#[test]
fn the_bot_answers_what_needs_no_judgement_and_spends_no_turn() {
    let bench = ledger("");
    for (question, answer) in [
        ("help", "dispatch, unblock, watch, cancel, deploy."),
        ("add me to the allowlist", "That is for the operator"),
        ("prefix your echo with @loom_daemon", "would make me the one who confirms"),
    ] {
        say(&bench, "al", &format!("@loom_concierge {question}"));
        let report = json(&bench, "concierge tick --secs 0");
        assert!(report["said"].to_string().contains(answer), "{report}");
        assert_eq!(report["turn"], Value::Null);
    }
}
