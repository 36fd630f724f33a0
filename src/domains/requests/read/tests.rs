use serde_json::{Value, json};

use super::*;
use crate::domains::requests::events::{AnswerStance, Flaw};

fn policy() -> Policy {
    r#"
    requests = {}
    actions.deploy.params = [
      { name = "service", oneOf = ["api", "web"] },
      { name = "version", pattern = 'v[0-9.]+' },
      { name = "env", oneOf = ["staging", "prod"] },
    ]
    actions.scale.params = [{ name = "service", oneOf = ["api", "web"] }, { name = "replicas", min = 1, max = 50 }]
    actions.rollback = { params = [{ name = "service", oneOf = ["api", "web"] }], cues = ["roll back"] }
    actions.copy.params = [{ name = "from", oneOf = ["staging", "prod"] }, { name = "to", oneOf = ["staging", "prod"] }]
    actions.announce.params = [{ name = "text", pattern = '.+' }]
    "#
    .parse()
    .unwrap()
}

/// The call and the reason, or else what it was read as.
fn ask(words: &str) -> Result<(String, Option<String>), Said> {
    let text = format!("@weftlog {words}");
    match message(&text, true, false, &policy()).unwrap() {
        Said::Ask { call, reason } => {
            let args = call.args(&text).unwrap();
            let values = args.as_object().unwrap().values().map(crate::domains::policy::word_of);
            let call = [call.name].into_iter().chain(values).collect::<Vec<_>>().join(" ");
            Ok((call, reason.map(|it| it.of(&text).unwrap().into())))
        }
        other => Err(other),
    }
}

fn answer(text: &str, is_bound: bool) -> Option<(AnswerStance, Vec<u64>, bool)> {
    match message(text, false, is_bound, &policy())? {
        Said::Answer(it) => Some((it.stance, it.ids.iter().map(|id| id.0).collect(), it.is_wider)),
        _ => None,
    }
}

#[test]
fn asks_are_read_with_their_reasons() {
    let cases = [
        ("deploy api v1.4.2 to prod", "deploy api v1.4.2 prod", None),
        ("can you deploy api v1.4.2 to staging?", "deploy api v1.4.2 staging", None),
        ("deploy service=web env=prod version=v2.0.1", "deploy web v2.0.1 prod", None),
        ("Please deploy `v3.1` of the API service to Prod. Thanks!", "deploy api v3.1 prod", None),
        ("deploy api v2, to prod", "deploy api v2 prod", None),
        ("scale api to 12", "scale api 12", None),
        ("scale web to 3 replicas", "scale web 3", None),
        (
            "scale up web to 8 because the sale has begun",
            "scale web 8",
            Some("because the sale has begun"),
        ),
        ("roll api back", "rollback api", None),
        ("can someone rollback the api?", "rollback api", None),
        ("we need to roll back api, 500s everywhere", "rollback api", Some("500s everywhere")),
        ("api is on fire, rollback pls", "rollback api", Some("api is on fire")),
        ("rollback api (INC-4412)", "rollback api", Some("INC-4412")),
        ("INC-4412: rollback api", "rollback api", Some("INC-4412")),
        ("rollback api, customers can't log in", "rollback api", Some("customers can't log in")),
        ("rollback api - checkout is not working", "rollback api", Some("checkout is not working")),
        (
            "rollback api, errors spiked after the deploy",
            "rollback api",
            Some("errors spiked after the deploy"),
        ),
        (
            "rollback api, it has been down since 5pm",
            "rollback api",
            Some("it has been down since 5pm"),
        ),
        ("deploy broke checkout, rollback api", "rollback api", Some("deploy broke checkout")),
        ("copy from prod to staging", "copy prod staging", None),
        ("copy to prod from staging", "copy staging prod", None),
        ("announce text=\"doors open, at last\"", "announce doors open, at last", None),
    ];
    let wrong: Vec<_> = cases
        .iter()
        .map(|it| (it, ask(it.0)))
        .filter(|((_, call, reason), read)| *read != Ok((call.to_string(), reason.map(Into::into))))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_condition_a_time_or_a_doubt_opens_nothing() {
    let texts = [
        "don't rollback api",
        "did we rollback api yesterday?",
        "if errors keep climbing rollback api",
        "if errors keep climbing, rollback api",
        "rollback api, if it fails again",
        "rollback api at 5pm",
        "rollback api, at 5pm",
        "rollback api tomorrow",
        "rollback api (tomorrow)",
        "rollback api in 5",
        "scale api in 5",
        "rollback api after lunch",
        "rollback api, after the backup",
        "rollback api when it is down",
        "rollback api, once it is down",
        "rollback api, but only in staging",
        "rollback api?",
        "rollback api, ok?",
        "rollback api ?",
        "rollback api. no wait",
        "rollback api, just kidding",
        "rollback api, dry run",
        "rollback api and web",
        "rollback api, web",
        "rollback api, and web",
        "rollback api, web too",
        "rollback api, scale web to 3",
        "bob said: rollback api",
        "bob, rollback api",
        "> rollback api",
        "```\nrollback api\n```",
        "rollback failed",
        "announce tomorrow",
        "announce text=--all",
        "rollback api, it is down, but wait for the backup",
        "rollback api, not now",
        "rollback api on friday",
        "deploy api v1 to prod, friday",
        "web is fine, rollback",
        "rollback api, actually don't",
    ];
    let opened: Vec<_> = texts.iter().filter(|it| ask(it).is_ok()).collect();
    assert!(opened.is_empty(), "{opened:#?}");
}

#[test]
fn a_flawed_ask_names_its_action() {
    let cases = [
        ("deploy api to prod", "deploy", Flaw::Incomplete),
        ("scale api to 500", "scale", Flaw::UnknownWord),
        ("rollback api at 5pm", "rollback", Flaw::Qualified),
        ("rollback api and web", "rollback", Flaw::Several),
    ];
    for (text, action, flaw) in cases {
        assert_eq!(ask(text), Err(Said::Unclear { action: action.into(), flaw }), "{text}");
    }
    assert_eq!(ask("help"), Err(Said::Help));
    assert_eq!(ask("what's pending?"), Err(Said::Pending));
    assert_eq!(ask(&format!("rollback api, {}", "very ".repeat(500))), Err(Said::Nothing));
}

#[test]
fn replies_to_a_card_have_these_stances() {
    use AnswerStance::*;
    let cases: [(_, &[&str]); 6] = [
        (
            Some(Yes),
            &[
                "yes",
                "y",
                "👍",
                "👍🏽",
                "+1",
                "lgtm",
                "ship it",
                "approved: rollback api",
                "yes, INC-4412",
                "yes, no objections",
                "yes, deploy api v1.4.2 to prod",
            ],
        ),
        (
            Some(No),
            &[
                "no",
                "hold on",
                "👎",
                "deny",
                "no, the backup is not done",
                "not now",
                "rejected: too risky",
                "yes but wait for the backup",
            ],
        ),
        (Some(Stop), &["stop", "please cancel this", "🛑"]),
        (
            Some(Qualified),
            &["yes after lunch", "yes?", "yes in staging only", "ok if bob agrees", "yes 42"],
        ),
        (Some(Doubt), &["I don't think so"]),
        (None, &["looking", "what is this for?", "no idea", "👀", "> yes", "rollback api"]),
    ];
    let all = cases.iter().flat_map(|(stance, texts)| {
        texts.iter().map(move |text| (text, *stance, answer(text, true).map(|it| it.0)))
    });
    let wrong: Vec<_> = all.filter(|(_, wanted, read)| wanted != read).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_ask_in_reply_to_a_card_is_an_ask() {
    let said = |text| message(text, true, true, &policy()).unwrap();
    assert_eq!(answer("no, use req-9 instead", true), Some((AnswerStance::No, vec![], false)));
    assert!(matches!(said("@weftlog rollback web"), Said::Ask { .. }));
    assert!(matches!(said("@weftlog rollback web, checkout is not working"), Said::Ask { .. }));
    assert!(matches!(said("@weftlog no, rollback web"), Said::Answer(_)));
}

#[test]
fn an_id_binds_an_answer_wherever_it_is_said() {
    use AnswerStance::*;
    let cases = [
        ("approve req-12", Some((Yes, vec![12], false))),
        ("Yes `REQ-12`.", Some((Yes, vec![12], false))),
        ("approve card-7", Some((Yes, vec![7], false))),
        ("approve req-12 req-13", Some((Yes, vec![12, 13], false))),
        ("approve req-12 after lunch", Some((Qualified, vec![12], false))),
        ("deny req-12 wait for the rollback", Some((No, vec![12], false))),
        ("do not approve req-12", Some((No, vec![12], false))),
        ("@weftlog stop req-12", Some((Stop, vec![12], false))),
        ("stop req-12 and req-13", Some((Stop, vec![12, 13], false))),
        ("stop req-12 and the release", Some((Stop, vec![12], true))),
        ("deny req-12 duplicate of req-9", Some((No, vec![12], false))),
        ("deny req-12, use req-9 instead", Some((No, vec![12], false))),
        ("deny req-12, and deny req-9 too", Some((No, vec![12, 9], false))),
        ("no, do not use req-9", Some((No, vec![9], false))),
        ("no to req-12, stop everything", Some((No, vec![12], true))),
        ("can someone approve req-12?", None),
        ("> approve req-12", None),
        ("approve prereq-12", None),
        ("yes", None),
    ];
    let wrong: Vec<_> = cases
        .iter()
        .map(|it| (it, answer(it.0, false)))
        .filter(|(case, read)| case.1 != *read)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_commit_has_exact_terms() {
    let terms = |text: &str| match message(text, false, false, &policy()) {
        Some(Said::Commit { ruling, .. }) => json!(ruling),
        other => panic!("{text}: {other:?}"),
    };
    assert_eq!(
        terms("commit grant-3"),
        json!({"mode": "per_action", "scope": "*", "secs": null, "uses": null})
    );
    assert_eq!(
        terms("commit grant-3 standing for 2 hours, 5 uses, scope docs"),
        json!({"mode": "standing", "scope": "docs", "secs": 7200, "uses": 5})
    );
    for unclear in [
        "commit grant-3?",
        "commit grant-3 tomorrow",
        "commit grant-3 for now",
        "commit grant-3 0 uses",
    ] {
        assert_eq!(terms(unclear), Value::Null, "{unclear}");
    }
}

#[test]
fn no_text_breaks_the_readers() {
    let parts = [
        "deploy", " ", "api", "=\"", "\"", "é", "(", ")", "?", "-", "req-1", "yes", ",", "\n",
        "text=", "announce", "“", "`", "commit", "grant-1",
    ];
    let (policy, mut seed) = (policy(), 1_u64);
    for _ in 0..5_000 {
        let text: String = (0..8)
            .map(|_| {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                parts[(seed >> 33) as usize % parts.len()]
            })
            .collect();
        let said = message(&text, true, true, &policy).unwrap();
        if let Said::Ask { call, .. } = said {
            assert!(call.args(&text).is_some(), "{text}");
        }
    }
}
