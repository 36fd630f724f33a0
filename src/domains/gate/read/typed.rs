//! The daemon's grammar: six verbs, one argument at most, and no judgement.

use crate::domains::gate::events::{Command, Nonce, NotAVerb, Typed, Verb};

const CONFIRM_TOKEN_BYTES_MAX: usize = 64;

pub(super) fn parse(text: &str) -> Typed {
    let mut words = text.split_whitespace();
    let Some(verb) = words.next() else { return Typed::Empty };
    match (verb.parse(), words.next(), words.next()) {
        (Ok(Verb::Action(_)) | Err(NotAVerb::Malformed), ..) => Typed::UnknownVerb,
        (_, _, Some(_)) | (Ok(Verb::Status), Some(_), _) => Typed::ExtraArguments,
        (Ok(verb), None, _) => {
            Command::new(verb, None).map_or(Typed::MissingArgument, Typed::Command)
        }
        (Ok(verb), arg, _) => Command::new(verb, arg).map_or(Typed::BadArgument, Typed::Command),
        (Err(NotAVerb::Confirm), None, _) => Typed::MissingArgument,
        (Err(NotAVerb::Confirm), Some(token), _) => confirm(token),
    }
}

fn confirm(token: &str) -> Typed {
    let well_formed = token.len() <= CONFIRM_TOKEN_BYTES_MAX
        && token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if well_formed { Typed::Confirm(Nonce::from_hex(token)) } else { Typed::BadArgument }
}
