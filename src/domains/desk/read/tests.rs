use super::{contradiction::Claim, *};
use crate::domains::{
    desk::{events::Scope, reading::Nature},
    policy::Policy,
};

fn read(text: &str) -> DeskReading {
    let policy = Policy::default();
    request(text, &policy.desk().menu(), policy.vocabulary())
}

#[test]
fn teachings_are_compared_by_subject() {
    let (same, contradicts, unrelated) = (Some(false), Some(true), None);
    #[rustfmt::skip]
    let cases = [
        (same, "we freeze deploys on Fridays", "We always freeze deploys on Friday."),
        (same, "I prefer terse responses", "I like terse responses"),
        (same, "我们周五不部署", "我们周五不部署"),
        (contradicts, "we freeze deploys on Fridays", "we freeze deploys on Mondays"),
        (contradicts, "we freeze deploys on Fridays", "we no longer freeze deploys on Fridays"),
        (contradicts, "we deploy on Fridays", "we never deploy on Fridays"),
        (contradicts, "I prefer terse responses", "I prefer detailed answers"),
        (contradicts, "I prefer tabs", "I prefer spaces"),
        (contradicts, "I prefer tabs over spaces", "I prefer spaces"),
        (contradicts, "we use tabs for indentation", "we use spaces for indentation"),
        (contradicts, "we prefer async/await over Promise chains", "we prefer Promise chains over async/await"),
        (contradicts, "the staging DB resets every night at 2am", "the staging DB resets every night at 3am"),
        (contradicts, "the staging DB resets every night at 2am", "the staging DB resets at 4am"),
        (contradicts, "the auth refactor is at 80%", "the auth refactor is at 95%"),
        (contradicts, "the auth refactor is at 80%", "the auth refactor is done"),
        (contradicts, "the default branch is main", "the default branch is trunk"),
        (contradicts, "we use pytest for unit tests", "we use unittest for unit tests"),
        (contradicts, "I prefer tabs", "From now on I prefer spaces, not tabs"),
        (contradicts, "we use MySQL", "we use Postgres instead of MySQL"),
        (contradicts, "we ship with Helm", "we ship with Kustomize rather than Helm"),
        (same, "I prefer spaces", "I prefer spaces, not tabs"),
        (unrelated, "MySQL backups run nightly", "we use Postgres instead of MySQL"),
        (unrelated, "we freeze deploys on Fridays", "we hold retros on Mondays"),
        (unrelated, "the staging DB resets at 2am", "the production DB resets at 3am"),
        (unrelated, "I prefer terse responses", "I prefer dark mode"),
        (unrelated, "I prefer short commit messages", "I prefer long variable names"),
        (unrelated, "we use Postgres", "we use Redis"),
        (unrelated, "we use Postgres for orders", "we use Redis for sessions"),
        (unrelated, "server 1 is in Paris", "server 2 is in Paris"),
        (unrelated, "we never deploy on Fridays", "we never deploy on Mondays"),
        (unrelated, "the API is slow", "the API is documented"),
    ];
    for (expected, one, other) in cases {
        assert_eq!(Claim::new(one).contradicts(&Claim::new(other)), expected, "{one} / {other}");
        assert_eq!(Claim::new(other).contradicts(&Claim::new(one)), expected, "{other} / {one}");
    }
}

#[test]
fn a_trigger_has_to_open_the_text() {
    for (text, words, scope) in [
        ("Teach: we use tabs", "we use tabs", Some(Scope::Project)),
        ("@loom_concierge please remember that I use vim", "I use vim", Some(Scope::User)),
        ("always remember that my shell is fish", "my shell is fish", Some(Scope::User)),
        ("note that in this project I use tabs", "in this project I use tabs", None),
    ] {
        let teaching = read(text).teaching.unwrap();
        assert_eq!((teaching.words(text), teaching.scope), (words, scope));
    }
    for text in
        ["I can't remember that name", "remember that bug?", "note thatched roofs", "teach:"]
    {
        assert_eq!(read(text).teaching, None, "{text}");
    }
}

#[test]
fn only_work_under_way_is_progress() {
    for (text, nature) in [
        ("the auth refactor is at 80%", Nature::Progress),
        ("I'm working on the parser", Nature::Progress),
        ("I want to revisit the caching layer", Nature::Reminder),
        ("the old cluster is inactive", Nature::Standing),
        ("we need 80% coverage", Nature::Standing),
    ] {
        assert_eq!(taught(text, 2).nature, nature, "{text}");
    }
}

proptest::proptest! {
    #[test]
    fn any_text_is_read(text in "(teach:|actually|é|İ|not|every|[ ,.?%\n]|prefer|is|\\PC){0,24}") {
        let (reading, claim) = (read(&text), Claim::new(&text));
        proptest::prop_assert!(reading.evidence.iter().all(|found| found.percent < 100));
        proptest::prop_assert!(text.is_char_boundary(taught(&text, 2).start_byte as usize));
        proptest::prop_assert_eq!(claim.contradicts(&claim), Some(false));
    }
}
