//! What an operator writes.

use super::{Answer, invalid};
use crate::{
    adapters::postgres::Target,
    domains::{
        gate::{Command, Stance, Verb, read},
        policy::{Policy, SHELL},
        requests,
    },
};

pub(crate) fn policy(input: &[u8]) -> Answer {
    let policy: Policy = String::from_utf8_lossy(input).parse().map_err(invalid)?;
    // This is the form that the log holds, and that every later open has to parse.
    let stored = policy.to_json();
    assert_eq!(stored.to_string().parse::<Policy>().unwrap().to_json(), stored);
    let stance = |text: &str| read::message(text, None, policy.vocabulary()).reply.stance;
    assert_eq!([stance("stop"), stance("no")], [Stance::No; 2], "nobody can say stop");
    for verb in policy.declared_verbs() {
        assert_commands_can_be_approved(&policy, &verb);
    }
    let args = serde_json::json!({"command": "git push --force", "env": "prod", "replicas": 3});
    requests::read::call(&policy, SHELL, true, &args);
    for window in policy.request_rules().iter().filter_map(|rule| rule.during.as_ref()) {
        assert!(window.contains(Default::default()).is_some(), "it never applies");
    }
    Ok(format!("{:?}", policy.declared_verbs().collect::<Vec<_>>()))
}

/// The reply that an echo asks for has to count.
fn assert_commands_can_be_approved(policy: &Policy, verb: &Verb) {
    let args = policy.action(verb).unwrap().args.iter().flatten().map(|arg| Some(arg.as_str()));
    let commands = args.chain([None]).map(|arg| Command::new(verb.clone(), arg).unwrap());
    for command in commands.filter(|command| policy.admits(command)) {
        let reply = read::message(&format!("yes {command}"), None, policy.vocabulary()).reply;
        assert!(reply.stance == Stance::Yes && reply.names_only(&command), "{command}: {reply:?}");
    }
}

/// It only parses, and calls no server.
pub(crate) fn database_url(input: &[u8]) -> Answer {
    let target = Target::parse(&String::from_utf8_lossy(input)).map_err(invalid)?;
    let kept = Target::parse(&target.url).expect("the URL that a ledger keeps parses");
    assert!(!kept.had_password, "the URL that a ledger keeps has a password");
    assert!(
        kept.servers.iter().all(|it| it.get_password().is_none()),
        "the driver finds a password in the URL that a ledger keeps"
    );
    Ok(target.had_password.to_string())
}
