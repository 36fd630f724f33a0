//! Whom a message to weftlog's one account is for.

use crate::domains::{
    gate::{Persona, Typed, read},
    policy::Policy,
    requests::read::is_for_requests,
};

/// It is the concierge, unless the message is a confirm or is about requests. Also gives the text to record.
///
/// `words` is `body` without the mention of the account.
pub(super) fn of(words: String, body: &str, policy: &Policy) -> (Option<String>, String) {
    let (vocabulary, daemon) = (policy.vocabulary(), &policy.chatops().persona);
    if read::leading_mention(&words, vocabulary).is_some() {
        return (None, words);
    }
    if let Some(Typed::Confirm(Some(_))) = read::message(&words, Some(daemon), vocabulary).typed {
        return (Some(daemon.clone()), words);
    }
    let concierge = policy.concierge().persona.clone();
    if let Some(requests) = policy.requests().filter(|_| is_for_requests(&words, policy)) {
        return (Some(requests.persona.clone()), words);
    }
    // The account may be named after a persona.
    match read::message(body, None, vocabulary).mention {
        Some(Persona::Requests) | None => (Some(concierge), words),
        Some(_) => (None, body.into()),
    }
}
