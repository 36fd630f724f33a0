//! A request's arguments and reason, which stand in the log as erasable text.

use serde_json::{Map, Value};

use super::{
    events::{Call, RequestId, Said, SpokenCall, SpokenValue},
    rules::StoredRequest,
};
use crate::{
    Error, Result,
    domains::{
        common::{ERASED, Fact, Record, Session},
        delegation::DelegationFact,
        gate::Command,
        policy::{unfit_argument, word_of},
    },
    engine::{Seq, is_plain_name},
    text::escape,
};

#[derive(Default)]
pub(crate) struct CallText {
    /// An object. None once it is erased.
    pub args: Option<Value>,
    pub reason: Option<String>,
}

impl SpokenCall {
    /// `text` is that of its message.
    pub(crate) fn args(&self, text: &str) -> Option<Value> {
        let value = |value: &SpokenValue| match value {
            SpokenValue::Listed(word) => Some(Value::from(word.as_str())),
            SpokenValue::Number(span) => span.of(text)?.parse::<u64>().ok().map(Into::into),
            SpokenValue::Text(span) => span.of(text).map(Into::into),
        };
        let args = self.values.iter().map(|(name, it)| Some((name.clone(), value(it)?)));
        args.collect::<Option<Map<_, _>>>().map(Into::into)
    }
}

impl CallText {
    /// From the input that made a request.
    pub(crate) fn of(record: &Record) -> Self {
        let (Some(fact), Some(text)) = (record.event.fact(), record.text()) else {
            return Self::default();
        };
        match fact.request_message().map(|it| &it.said) {
            Some(Said::Ask { call, reason }) => Self {
                args: call.args(text),
                reason: reason.and_then(|it| it.of(text)).map(Into::into),
            },
            _ if fact.extension::<Call>().is_some() => {
                let reason = record.text_at(1).filter(|it| !it.is_empty()).map(Into::into);
                Self { args: text.parse().ok(), reason }
            }
            _ => Self::default(),
        }
    }

    /// What [`Self::shown`] gives for the input that made a request.
    pub(super) fn whole(record: &Record) -> Option<String> {
        let fact = record.event.fact()?;
        let (name, is_tool) = match fact.request_message().map(|it| &it.said) {
            Some(Said::Ask { call, .. }) => (&call.name, false),
            _ => fact.extension::<Call>().map(|it| (&it.name, it.is_tool))?,
        };
        Some(Self::of(record).shown(name, is_tool))
    }

    /// The whole call on one line, in which every character shows: `deploy service=api env=prod`.
    pub(crate) fn shown(&self, name: &str, is_tool: bool) -> String {
        let Some(args) = self.args.as_ref().and_then(Value::as_object) else {
            return format!("{name} {ERASED}");
        };
        let pair = |(key, value): (&String, &Value)| {
            let is_bare = |word: &&str| {
                word.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-/:@+".contains(&it))
            };
            // A tool may tell "1" from 1.
            let bare = value.as_str().filter(|it| !is_tool && is_bare(it));
            let key = if is_plain_name(key) {
                key.clone()
            } else {
                Value::from(key.as_str()).to_string()
            };
            format!(" {key}={}", bare.map_or_else(|| value.to_string(), Into::into))
        };
        escape::spelt_out(&format!("{name}{}", args.iter().map(pair).collect::<String>()))
    }
}

/// What the program of a request's command is given, by parameter. `None` for any other command.
pub(crate) fn program_args(
    session: &Session,
    command: &Command,
) -> Result<Option<Vec<(String, String)>>> {
    let Some(RequestId(seq)) = command.request() else { return Ok(None) };
    let args = CallText::of(&session.record(seq)?).args;
    let args = args
        .as_ref()
        .and_then(Value::as_object)
        .ok_or_else(|| Error::invalid("its arguments are erased"))?;
    let checked = |(name, value): (&String, &Value)| {
        let word = word_of(value);
        // The rules admit no other, but a restored ledger is only as honest as its export.
        unfit_argument(&word).map_or(Ok((name.clone(), word)), |flaw| {
            Err(Error::invalid(format!("`{name}`: {flaw}")))
        })
    };
    args.iter().map(checked).collect::<Result<_>>().map(Some)
}

/// A card repeats its request's text, so an erasure of either takes both.
pub(crate) fn copies_of(session: &Session, record: &Record) -> Result<Vec<Seq>> {
    let about = match record.event.fact() {
        Some(Fact::Posted(post)) => post.about,
        _ => record.seq(),
    };
    let mut copies = vec![about];
    if let Some(request) = StoredRequest::find(&session.past(), RequestId(about))? {
        copies.extend(request.cards);
    } else if let Some(Fact::Delegation(DelegationFact::Authorize { .. })) =
        session.record(about)?.event.fact()
    {
        copies.extend(super::view::card_post(session, about)?);
    }
    Ok(if copies.contains(&record.seq()) { copies } else { Vec::new() })
}
