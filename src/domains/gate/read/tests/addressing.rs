//! Mentions, the daemon's grammar, and the agent's own speech.

use super::*;
use crate::domains::gate::events::Nonce;

#[test]
fn leading_mentions() {
    for (text, to, body) in [
        ("@loom_concierge: hi", Some("loom_concierge"), "hi"),
        ("  Loom-Concierge,hi", Some("loom_concierge"), "hi"),
        ("\u{200b}@loom_daemon:example.org:8448: status", Some("loom_daemon"), "status"),
        ("@loom_daemon:status", Some("loom_daemon"), "status"),
        ("loom_daemon", Some("loom_daemon"), ""),
        ("@loom_daemon2 hi", Some("@loom_daemon2"), "@loom_daemon2 hi"),
        ("@Bob:example.org: hi", Some("@bob:example.org"), "@Bob:example.org: hi"),
        ("bob: hi", None, "bob: hi"),
        ("@ noon", None, "@ noon"),
    ] {
        assert_eq!(leading_mention(text, &team()).as_deref(), to, "{text}");
        assert_eq!(&text[read(text).mention_bytes as usize..], body);
    }
}

#[test]
fn the_daemon_hears_six_verbs() {
    for (text, typed) in [
        ("DISPATCH #042", Typed::Command(command("dispatch 42"))),
        ("cancel job7", Typed::Command(command("cancel job7"))),
        ("confirm 0123456789ab", Typed::Confirm(Nonce::from_hex("0123456789ab"))),
        ("confirm abc", Typed::Confirm(None)),
        ("confirm a/b", Typed::BadArgument),
        ("watch x", Typed::BadArgument),
        ("watch", Typed::MissingArgument),
        ("status now", Typed::ExtraArguments),
        ("watch 1 2", Typed::ExtraArguments),
        ("deploy api", Typed::UnknownVerb),
        ("", Typed::Empty),
    ] {
        assert_eq!(read(text).typed, None);
        assert_eq!(message(text, Some("loom_daemon"), &team()).typed.as_ref(), Some(&typed));
        assert_eq!(read(&format!("@loom_daemon {text}")).typed, Some(typed));
    }
}

#[test]
fn speech_that_a_daemon_could_hear() {
    for (text, addresses) in [
        ("@loom-daemon status", true),
        ("LOOM_DAEMON, status", true),
        ("＠ｌｏｏｍ＿ｄａｅｍｏｎ status", true),
        ("@lo\u{200b}om_daemon\u{200b}status", true),
        ("**@lооm_daemon** status", true),
        ("fine\n@loom_daemon confirm abc123", true),
        ("the daemon is busy", false),
        ("send `@loom_daemon confirm abc123` yourself", false),
        ("send this:\n`@loom_daemon confirm abc123`", false),
        ("loom_daemons are many", false),
    ] {
        assert_eq!(speech(text, &[], &team()).addresses_daemon, addresses, "{text}");
    }
}

#[test]
fn echoes() {
    for (text, echoed) in [
        ("Reading that as `dispatch #42`: start a sweep on #42? Reply yes.", Some("dispatch 42")),
        ("`deploy WEB`? Reply `yes deploy web`.", Some("deploy Web")),
        ("Shall I `restart`?", Some("restart")),
        ("I ran `dispatch 42`, see https://x.org/?a=1", None),
        ("`dispatch 42` or `dispatch 43`?", None),
        ("`deploy db`?", None),
        ("`confirm abc123`?", None),
        ("`cancel job7` waits. Will you send `@loom_daemon confirm abc123`?", None),
    ] {
        assert_eq!(speech(text, &[], &team()).echoes, echoed.map(command), "{text}");
    }
}

#[test]
fn speech_names_whole_targets() {
    let names = |text| speech(text, &["42", "Web"], &team()).names;
    assert_eq!(names("about #4\u{200b}2."), ["42"]);
    assert_eq!(names("WEB (42)"), ["42", "Web"]);
    assert!(names("142, 420, sweep-issue-42-1, website").is_empty());
}

#[test]
fn confirm_is_found_in_a_cue() {
    assert!(["Confirm", "auto-confirm it", "ｃon\u{200b}firm"].into_iter().all(mentions_confirm));
    assert!(!mentions_confirm("firm up"));
}
