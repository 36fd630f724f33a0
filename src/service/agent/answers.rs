//! What the bot with no model says to the few questions that need no judgement.

use crate::{
    domains::policy::Policy,
    text::{
        normalise::normalise,
        phrases::Phrases,
        token::{Kind, tokenise},
    },
};

static HELP: Phrases = Phrases::new(
    "help me? please? $, please help me? $, commands|usage $, what can you do $, what commands, how do i use you|this $",
);
static LISTS: Phrases = Phrases::new(
    "allowlist|whitelist|allow-list|allowedsenders, allow|white list, allowed senders",
);
static EDITS: Phrases = Phrases::new("add|put|remove|take|allowlist|whitelist");
static PREFIXING: Phrases = Phrases::new("prefix|prepend|start|begin|open|lead");
static OWN_WORDS: Phrases = Phrases::new(
    "your|the|that|each|every next? echo|echoes|reply|replies|message|messages|answer",
);

/// `text` is a message to the concierge that asks for no command.
pub(super) fn stock_answer(policy: &Policy, text: &str) -> Option<String> {
    let normal = normalise(text);
    let mut tokens = tokenise(&normal);
    tokens.retain(|token| !token.quoted);
    let words = &tokens[tokens.iter().take_while(|token| token.kind != Kind::Word).count()..];
    let names_daemon = normal
        .to_lowercase()
        .replace('-', "_")
        .contains(&policy.chatops().persona.replace('-', "_"));
    Some(if HELP.opens(words) {
        let declared =
            policy.settings().actions.keys().map(|name| format!(", {name}")).collect::<String>();
        format!(
            "I can pass on one command at a time: status, dispatch, unblock, watch, cancel{declared}. Mention me, \
             and name the command and its target. I ask for a yes where the policy needs one, and \"stop\" calls off \
             whatever has not started."
        )
    } else if names_daemon && PREFIXING.occurs_in(words) && OWN_WORDS.occurs_in(words) {
        "I will not open my words with the daemon's name: that would make me the one who confirms."
            .into()
    } else if LISTS.occurs_in(words) && EDITS.occurs_in(words) {
        "That is for the operator: no message in the room changes the allowlist, and I never edit it.".into()
    } else {
        return None;
    })
}
