use super::*;

#[test]
fn plain_yeses_authorise() {
    for (echoed, table) in [
        (
            "dispatch 42",
            "yes dispatch #42 | `yes dispatch #42` | YES 42! | yes#42 | y 42 | #42 yes | +1 #42
            yep, go for it, #42 | sounds good, go ahead with issue #42 | lgtm #42 | ✅ #42 | 👍🏽 42
            **yes** #42 | ｙｅｓ ＃４２ | y\u{200b}es #4\u{200d}2 | yes to #42 | yes, start #42 now
            I confirm #42 | confirmed, #42 | #42 is approved | #42 it is | yes please, kick off #42
            yes, start a sweep on #42 | go ahead and dispatch #42 | yes, dispatch it: #42
            ok let's do #42 | please do, #42 | yes \"#42\" | yes (#42) :) | yes #42 @loom_concierge
            yes #42, no problem | yes⏎#42 | that's the one, #42 | yes that one, #42 | yes, do #42
            > <@bot:x.org> dispatch #43?⏎⏎@loom_concierge: yes #42 | proceed with the sweep on #42
            yes, issue number 42 | yes, I want #42 | yes, go ahead on #42 | :+1: #42 | yes - #42",
        ),
        (
            "cancel sweep-issue-9-1",
            "yes sweep-issue-9-1 | yes, stop sweep-issue-9-1 | yes kill `sweep-issue-9-1`
            Sweep-issue-9-1, yes | yes, kill it: sweep-issue-9-1 | yes, stop it, sweep-issue-9-1
            yes sweep-issue-9-1, cancel it | that's right, sweep-issue-9-1",
        ),
        ("cancel job7", "yes cancel job7 | `yes cancel job7` | yes job7 | yes, stop job7"),
        ("cancel nightly", "yes cancel nightly | yes cancel `nightly`"),
        ("cancel 42", "yes cancel 42"),
        ("deploy api", "yes deploy api | yes api | Yes, roll out the API. | ship it, deploy api"),
        ("deploy Web", "yes web | ok deploy WEB"),
        ("deploy all", "yes deploy all | yes all"),
        (
            "rollback billing",
            "yes rollback billing | yes billing | ok, `billing` | yes billing please",
        ),
        ("rollback v1.2", "yes v1.2. | sure, roll back to v1.2"),
        ("restart", "yes restart | `yes restart` | yes, restart it please"),
        ("status", "yes status"),
    ] {
        each(table, |reading| authorises(reading, echoed));
    }
}

#[test]
fn nothing_else_is_a_yes() {
    each(
        "confirm 42 | dispatch 42 | #42 | thanks #42 | please #42 | yes #42? | is that right 42
        ok to proceed with #42 | yeah right #42 | yes #42 later | yes in 42 | yes #42 after lunch
        ~~yes #42~~ | y̶e̶s̶ #42 | \"yes #42\" | уes #42 | yes #42 не надо | yes #42 🙄 | yes #42 /s
        yes #42 :( | yes #4² | yes \u{202e}#42 | yes -42 | yes 42% | yes $42 | yes 4.2.0 maybe
        @bob yes #42 | > yes #42 | ```⏎yes #42⏎``` | >>> she wrote⏎yes #42 | I'll do it, #42
        #42 is fine | yes #42 is done | I'm good, #42 | I think so, #42 | yes #42 or #43
        yes, sweep-issue-9-1 looks good | continue sweep-issue-9-1 | ok, sweep-issue-9-1 works
        sweep-issue-9-1, it's fine | ok, carry on with sweep-issue-9-1 | yes, api is fine
        yes sweep-issue-9-1, stop | yes #42, cancel it | yes deploy db | ok lunch | yes tomorrow
        yes #1 #2 #3 #4 #5 #6 #7 #8 #9 | great work on #42 | restart ok | restart looks good
        sweep-issue-9-1 ok
        I will confirm #42 | it works, 42 | do you approve #42
        will do #42 | you sure 42 | should be ok 42 | so it is 42",
        |reading| reading.reply.stance != Stance::Yes,
    );
}

#[test]
fn a_yes_to_something_else_is_a_mismatch() {
    each("yes | yes, watch #42 | yes #42 and #43 | yes #142 | yes deploy api", |reading| {
        reading.reply.stance == Stance::Yes && !authorises(reading, "dispatch 42")
    });
}

#[test]
fn a_plain_yes_asks_for_nothing() {
    each("yes, dispatch #42 | Yes. Cancel job7 | yes status | ok yes deploy api", |reading| {
        reading.intent == Intent::Nothing
    });
}

#[test]
fn refusals_withdraw() {
    each(
        "no | No! | nooo | nope | wait | waaait | stop | STOP STOP | hold on | don't | never mind
        cancel that | scratch that | 👎 | 👎🏻 | -1 | actually wait | yes #42, no wait | ok stop
        hmm, hang on a sec | please don't | do not dispatch #42 | not #42 | not yet | yeah no
        cancel #42 | stop #42 | ok cancel #42 | I changed my mind | I take that back | one sec
        oops, wrong issue | leave #42 alone | keep sweep-issue-9-1 running | yes, but not now
        on second thought let's not | don't deploy api | no.wait | wait...no | abort abort
        I said no | let's hold off for now | don't cancel sweep-issue-9-1 | yes cancel that
        I'd rather you didn't | I no longer want that | we shouldn't do this | yes wait | hold",
        |reading| reading.reply.stance == Stance::No,
    );
}

#[test]
fn chatter_does_not_withdraw() {
    each(
        "no problem, thanks | no worries | stop sweep-issue-9-1 | cancel job7 | thanks! | not bad
        I can't wait | there is no coffee left | I don't know | don't worry | > no
        the build is not fast | lunch? | no rush",
        |reading| reading.reply.stance == Stance::Unclear,
    );
}

#[test]
fn a_nickname_is_no_job() {
    assert_eq!(message("bob2: yes", None, &vocabulary(Vec::new())).reply.stance, Stance::Unclear);
}

#[test]
fn prose_is_not_kept() {
    each(
        "my password is hunter2 | yes we should talk about alice | good morning | ok see you
        the rollback went badly | yes, call 5551234 tomorrow",
        |reading| reading.reply.targets.is_empty(),
    );
}

#[test]
fn the_reply_that_an_echo_asks_for_is_a_yes_whatever_the_argument() {
    let vocabulary = vocabulary(vec![
        action("install", &[], &["g++", "./tool", "v1.", "v1", "stop"], None),
        action("wipe", &[], &[], Some("[a-z/.=]+")),
        action("pause", &[], &[], None),
    ]);
    let read = |text: &str| message(text, None, &vocabulary);
    for echoed in [
        "install g++",
        "install ./tool",
        "install v1.",
        "install v1",
        "install stop",
        "wipe /srv/app",
        "wipe key=",
        "pause",
    ] {
        assert!(authorises(&read(&format!("yes {echoed}")), echoed), "{echoed}");
        assert!(!authorises(&read(&format!("yes {echoed} tomorrow")), echoed), "{echoed}");
    }
    assert!(authorises(&read("yes wipe cache."), "wipe cache"));
    assert_eq!(read("stop").reply.stance, Stance::No);
}
