//! What people say.

use std::sync::LazyLock;

use super::Answer;
use crate::{
    adapters::room::slack::text as slack,
    domains::{
        delegation::DelegationAction,
        gate::{Command, Intent, Reading, Stance, Typed, read},
        policy::Policy,
        requests::{self, AnswerStance, Said},
    },
    text::words::keywords,
};

pub(crate) const TEAM: &str = r#"
concierge.allowedSenders = ["@alice:example.org"]
actions.deploy = { args = ["api", "Web"], cues = ["roll out"], gate = "nonce", maxPerDay = 3 }
actions.rollback = { argPattern = "[a-z0-9.-]+", approvers = ["@alice:example.org"] }
actions.restart = {}
delegation.capabilities.initiate_render = ["render", "start the render"]
"#;

pub(crate) const REQUESTS: &str = r#"
requests = {}
actions.deploy.params = [
  { name = "service", oneOf = ["api", "web"] },
  { name = "version", pattern = 'v[0-9.]+' },
  { name = "env", oneOf = ["staging", "prod"] },
]
actions.scale.params = [{ name = "service", oneOf = ["api", "web"] }, { name = "replicas", min = 1, max = 50 }]
actions.rollback = { params = [{ name = "service", oneOf = ["api", "web"] }], cues = ["roll back"] }
actions.announce.params = [{ name = "text", pattern = '.+' }]
"#;

fn as_quotation(text: &str) -> String {
    let lines = text.split(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'));
    lines.flat_map(|line| ["> ", line, "\n"]).collect()
}

/// Whether the concierge could act on it, as a yes, an ask or a grant.
fn gives_leave(reading: &Reading) -> bool {
    reading.reply.stance == Stance::Yes
        || matches!(reading.intent, Intent::Asks(_))
        || reading.delegation.as_ref().is_some_and(|it| it.action == DelegationAction::Grant)
}

pub(crate) fn message(input: &[u8]) -> Answer {
    static POLICY: LazyLock<Policy> = LazyLock::new(|| TEAM.parse().unwrap());
    let policy = &*POLICY;
    let read = |text: &str| read::message(text, None, policy.vocabulary());
    let text = String::from_utf8_lossy(input);
    let (reading, speech) = (read(&text), read::speech(&text, &["42"], policy.vocabulary()));
    assert!(text.is_char_boundary(reading.mention_bytes as usize));
    assert!(reading.typed.is_none() || speech.addresses_daemon, "an agent could say this");
    assert!(reading.injection.is_empty() || !matches!(reading.intent, Intent::Asks(_)));
    if let Intent::Asks(command) = &reading.intent {
        assert!(policy.admits(command), "the policy has no `{command}`");
    }
    let asked = match (&reading.typed, &reading.intent) {
        (Some(Typed::Command(command)), _) | (_, Intent::Asks(command)) => Some(command),
        _ => None,
    };
    for command in asked.into_iter().chain(&speech.echoes) {
        let canonical = Command::new(command.verb.clone(), command.arg.as_deref());
        assert_eq!(canonical.as_ref(), Some(command));
    }

    assert_ne!(read(&format!("No, wait.\n{text}")).reply.stance, Stance::Yes);
    assert!(!gives_leave(&read(&format!("@dave:example.org {text}"))), "it is for Dave");
    assert!(!gives_leave(&read(&as_quotation(&text))), "it is only quoted");
    read::leading_mention(&text, policy.vocabulary());
    keywords(&text);
    let Reading { intent, injection, reply, delegation, typed, .. } = reading;
    Ok(format!("{intent:?} {injection:?} {reply:?} {delegation:?} {typed:?}"))
}

pub(crate) fn request_message(input: &[u8]) -> Answer {
    static POLICY: LazyLock<Policy> = LazyLock::new(|| REQUESTS.parse().unwrap());
    let text = String::from_utf8_lossy(input);
    let mut readings = Vec::new();
    for (is_addressed, is_bound) in [(true, false), (false, true), (false, false)] {
        let read = |text: &str| requests::read::message(text, is_addressed, is_bound, &POLICY);
        let gives_leave = |text: &str| match read(text) {
            Some(Said::Answer(answer)) => answer.stance == AnswerStance::Yes,
            said => matches!(said, Some(Said::Ask { .. } | Said::Commit { .. })),
        };
        let said = read(&text);
        if let Some(Said::Ask { call, reason }) = &said {
            let args = call.args(&text).expect("its values are in its text");
            POLICY
                .typed_args(&call.name, args.as_object().unwrap())
                .expect("the policy allows them");
            assert!(reason.is_none_or(|span| span.of(&text).is_some()));
        }
        assert!(!gives_leave(&format!("No, wait.\n{text}")), "it opens with a no");
        assert!(!gives_leave(&as_quotation(&text)), "it is only quoted");
        readings.push(said);
    }
    Ok(format!("{readings:?}"))
}

pub(crate) fn slack_text(input: &[u8]) -> Answer {
    let text = String::from_utf8_lossy(input);
    // Colons make emoji, in whatever is posted.
    let posted = text.replace(':', ";");
    assert_eq!(slack::plain(&slack::escaped(&posted)), posted);
    assert_eq!(slack::without_mention(&slack::escaped(&text), "U1"), None, "it mentions nobody");
    let is_addressed = slack::without_mention(&text, "U1").is_some();
    Ok(format!("{is_addressed} {:?}", slack::plain(&text).len().cmp(&text.len())))
}
