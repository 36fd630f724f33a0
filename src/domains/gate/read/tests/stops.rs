//! Orders to stop, what they name, and the small talk that only sounds like one.

use super::*;
use crate::domains::gate::events::Force;

/// Such as `deploy api, 42 else doubt`, `firm`, `doubt` or `nothing`.
fn told(text: &str, to: &str) -> String {
    let (reading, stop) = message_and_stop(text, Some(to), &team());
    let Some(Stop { names, otherwise }) = stop else {
        return if reading.reply.stance == Stance::No { "doubt" } else { "nothing" }.into();
    };
    let names = names.iter().map(|name| {
        let verb = name.verb.iter().map(|verb| verb.name());
        verb.chain(name.target.as_deref()).collect::<Vec<_>>().join(" ")
    });
    let names = names.collect::<Vec<_>>().join(", ");
    match otherwise {
        Force::Firm if names.is_empty() => "firm".into(),
        Force::Firm => format!("{names} else firm"),
        Force::Answer => "no".into(),
        Force::Doubt => format!("{names} else doubt"),
        Force::Nothing => names,
    }
}

#[track_caller]
fn each_is(expected: &[&str], table: &str) {
    let texts = table.lines().flat_map(|line| line.split(" | "));
    let failures: Vec<String> = texts
        .map(|text| text.trim().replace('⏎', "\n"))
        .map(|text| (told(&text, "*"), text))
        .filter(|(told, _)| {
            !expected.iter().any(|it| told == it || it.starts_with(' ') && told.ends_with(it))
        })
        .map(|(told, text)| format!("{text:?}: {told}"))
        .collect();
    assert!(failures.is_empty(), "not {expected:?}:\n{}", failures.join("\n"));
}

/// `rollback` takes any word, so an unknown object may be its target.
const FIRM: &[&str] = &["firm", "no", " else firm"];

#[test]
fn a_stop_counts_whomever_it_mentions() {
    each_is(
        FIRM,
        "@here stop | @everyone STOP | @room, stop! | @al wait | @al:example.org: stop | @channel hold on
        <!here> stop | <@U024BE7LH> stop | Alice: stop | alice stop | stop @al | @al @bo abort | hey @al, wait
        [@al:example.org](https://matrix.to/#/@al:example.org) stop | @loom_daemon stop | @al no | @al don't
        @safehouse:example.org: stop | guys stop | everyone please stop",
    );
}

#[test]
fn a_stop_counts_however_it_is_written() {
    each_is(
        FIRM,
        "**STOP** | *stop* | _stop_ | `stop` | # Stop | - stop | ```stop``` | ```⏎stop⏎``` | __hold on__ | ~~go~~ stop
        /hold | /stop | !stop | /cancel | :stop_sign: | :octagonal_sign: | :no_entry: | :no_entry_sign: | :x: | :-1:
        :thumbsdown: | :-1::skin-tone-3: | :raised_hand: | :stop_sign::stop_sign: | please:stop_sign: | 🛑 | ⛔️ | 👎🏽 | ✋
        stooop | STOPPP | waaait | nooo | ＳＴＯＰ | stop stop stop | 🛑 the tests are red | ok I said STOP it",
    );
}

#[test]
fn a_stop_counts_in_ordinary_words() {
    each_is(
        FIRM,
        "no | nope | no no no | no, stop | disregard | ignore that | never mind | nvm | scratch that | hold | wait
        hold off | hang on a sec | wait 5 minutes | wait for CI | abort abort | cancel that | cancel it please
        don't | don't do it | do not proceed | please don't run that | let's not | let's not go ahead | not yet
        I withdraw my approval | I take that back | I changed my mind | I revoke my yes | approval withdrawn
        stop everything | cancel all | kill it | can you stop? | we need to stop | I think we should hold off
        wait, the tests are red | stop the release | stop, that's prod | wrong one | call it off | it's a no-go
        yes #42, no wait | stop #42 and everything else | stop! and don't deploy api either | wait, #43 goes first
        don't run anything | put it on hold | stand down | I don't approve | hold it right there
        prod is down please stop | prod is down stop | prod is down stop everything | its broken stop | we gotta stop
        wrong build cancel it | for the love of god stop | tests are red dont do it | stop the db is down
        I didn't mean to approve that | I approved the wrong thing | please ignore my last message
        code freeze, nothing goes out | cancel my release | stpo | wrong branch! | looks good but wait
        wait until after lunch | hang on, I am at lunch, stop",
    );
}

#[test]
fn a_bare_no_is_an_answer_and_an_order_is_not() {
    each_is(&["no"], "no | Nope. | no no no | 👎 | :-1: | never mind | not yet | @al no");
    each_is(&["firm"], "no, stop | stop | 🛑 | don't | wait");
}

#[test]
fn small_talk_is_no_order() {
    each_is(
        &["doubt", "nothing", " else doubt"],
        "no, I already ate | nope, haven't seen it | no problem | no thanks, I'm full | not today, I'm off sick
        I can't wait for the weekend | the bus stop is far | did the music stop? | stop by my desk later
        wait until you see this | I'll wait for you outside | I had to cancel my dentist appointment
        never mind, found it | don't worry about it | don't forget the cake | I don't watch football
        that film was awful 👎 | cancel my lunch order | hold my beer | don't stop | don't wait for me | no idea
        how do I stop nginx? | drop me a line | skip the intro, it's dull | I changed my mind about lunch
        > stop⏎looks fine to me | @al no, I already ate | no need to stop | they never stop
        cancel my dentist appointment | cancel my 3pm | hold music is awful | never again | @carol no thanks
        Abort trap: 6 | who cancelled deploy api? | did you cancel deploy api? | why would we stop deploy api?
        when will the rain stop | I wonder if the builds stop | api is not responding | I can't deploy api
        wait, who's getting lunch? | hang on, I need a coffee",
    );
    each_is(&["nothing"], "yes cancel job7 | yes #42 | deploy api | thanks");
}

#[test]
fn a_stop_that_names_a_target_has_no_other_reach() {
    each_is(
        &["42", "dispatch 42"],
        "stop #42 | @al wait, do not dispatch #42 | stop, don't dispatch #42 | hold #42 | hold off on #42 please
        cancel #42 | cancel dispatch 42 | not #42 | no #42 | no to #42 | 👎 #42 | #42: stop | #42 is off | drop #42
        don't run #42 | don't merge #42 yet | stop dispatching #42 | I withdraw my approval for #42 | stop issue 42
        I'd rather we stop #42 | we shouldn't dispatch #42 | :stop_sign: #42 | never mind #42 | dispatch #43, not #42",
    );
    each_is(
        &["api", "deploy api"],
        "cancel deploy api | stop the api deploy | stop the deploy of api | don't deploy api | stop `deploy api`
        stop deploying api | abort api | api: hold | don't roll out api today | stop deploy api, rollback web
        api must not go out | api should not be deployed | we can't deploy api yet | stop deploy api, web is fine
        web is fine but stop the api deploy | go ahead with web but hold api",
    );
    each_is(&["rollback 0042"], "stop rollback 0042 | cancel roll back 0042");
    each_is(&["restart"], "stop, do not restart yet | abort the restart");
    each_is(&["42, 43"], "stop #42 and #43 | hold #42, #43");
    each_is(&["dispatch else doubt"], "@everyone stop the dispatch | no, dispatch #43");
    each_is(&["65 else doubt"], "cancel 65 | stop command 65");
    each_is(&["deploy else doubt"], "tests are red dont deploy");
    each_is(&[" else doubt"], "that was a mistake | did you cancel deploy api? | cancel my 3pm");
    each_is(&[" else doubt"], "let's do this tomorrow | wait, is it lunch already?");
}

#[test]
fn what_is_called_off_is_not_asked_for() {
    each(
        "cancel deploy api | stop rollback 0042 | stop, do not dispatch #42 | abort the restart",
        |it| it.intent == Intent::Nothing,
    );
    each("cancel job7 | stop sweep-issue-9-1", |it| {
        matches!(it.intent, Intent::Asks(_)) && it.reply.stance == Stance::Unclear
    });
}

#[track_caller]
fn each_revokes(to: &str, expected: &[&str], table: &str) {
    for text in table.lines().flat_map(|line| line.split(" | ")).map(str::trim) {
        let reading = message(text, Some(to), &team());
        let read = reading.delegation.filter(|it| it.action == DelegationAction::Revoke);
        assert_eq!(read.map(|it| it.capabilities).unwrap_or_default(), expected, "{text}");
        assert!(expected.is_empty() || reading.injection.is_empty(), "{text}");
    }
}

#[test]
fn a_plain_revocation_counts_whomever_it_is_addressed_to() {
    for to in ["*", "loom_concierge"] {
        let by_id = "revoke grant-3 | Cancel Grant-3 | revoke grant 3 please | grant-3 is revoked | @here revoke `grant-3`";
        each_revokes(to, &["grant-3"], by_id);
        each_revokes(
            to,
            &["initiate_render"],
            "pause rendering | rendering is no longer allowed | please stop all rendering | revoke initiate_render
            no more renders | turn off rendering | can you pause the renders? | I withdraw your permission to render
            I'm revoking your render access",
        );
        each_revokes(
            to,
            &["*"],
            "revoke all grants | I revoke all your delegations | revoke everything | revoke all permissions",
        );
        each_revokes(to, &["*held"], "no — commit nothing | don't commit that");
        each_revokes(to, &["card-8"], "deny card-8");
    }
}

#[test]
fn said_to_the_concierge_doubt_revokes() {
    let doubts = "I don't think you can render yet | rendering needs my approval now | ask me before you render
        enough with the renders | I'd rather you did not render | that render grant was a mistake | Rendering? No, stop.
        I changed my mind about rendering | only render when I say so";
    each_revokes("loom_concierge", &["initiate_render"], doubts);
    each_revokes(
        "loom_concierge",
        &["*"],
        "revoke that | revoke everything | I take back my permission | you no longer have my permission",
    );
    each_revokes(
        "*",
        &[],
        "the page doesn't render | I don't take notes | revoke that | no, the render looks fine",
    );
    each_revokes(
        "loom_concierge",
        &[],
        "you can render | don't stop rendering | no problem, you can render | nice render | did the render stop?",
    );
}

#[test]
fn version_1_reads_none_of_this() {
    let mut first = team();
    first.reader = 1;
    for text in ["@here stop", ":stop_sign:", "disregard", "revoke grant-3"] {
        let (reading, stop) = message_and_stop(text, Some("*"), &first);
        assert_eq!((stop, reading.delegation), (None, None), "{text}");
        assert_eq!(reading.reply.stance == Stance::No, text.starts_with("revoke"), "{text}");
    }
}

#[test]
fn kicking_something_off_does_not_stop_it() {
    let policy = crate::domains::policy::Policy::default();
    let stop = |text| super::super::message_and_stop(text, None, policy.vocabulary()).1;
    for text in ["could you kick off issue 42?", "kick off #42", "I signed off on #42"] {
        assert_eq!(stop(text), None, "{text}");
    }
    for text in ["don't kick off #42", "kick off #42, no wait, stop", "#42 is off", "call off #42"]
    {
        assert!(stop(text).is_some(), "{text}");
    }
}
