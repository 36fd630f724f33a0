//! A view's query string. It holds all that the view depends on, so that its URL can be shared.

use std::{collections::BTreeMap, fmt::Display};

use axum::{
    Form,
    extract::{FromRequest, Request},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::failure::Failure;
use crate::{
    Error, Result,
    domains::{
        audit::{Cursor, Position},
        common::Ledger,
    },
    engine::Seq,
    time::parse_time,
};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':').remove(b'@');

#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Params(BTreeMap<String, String>);

/// The query string of a GET, and the form of a POST.
impl<S: Send + Sync> FromRequest<S> for Params {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let form = Form::from_request(request, state).await;
        form.map(|Form(params)| params).map_err(|cause| Error::invalid(cause.body_text()).into())
    }
}

impl Params {
    /// A form sends its empty fields too, and those count as absent.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(super) fn require(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| Error::invalid(format!("`{name}` is missing")))
    }

    pub(super) fn seq(&self, name: &str) -> Result<Option<Seq>> {
        let not_a_number = |_| Error::invalid(format!("`{name}` has to be an event's number"));
        self.get(name).map(|text| text.parse().map(Seq).map_err(not_a_number)).transpose()
    }

    pub(super) fn position(&self, name: &str, ledger: &mut Ledger) -> Result<Option<Position>> {
        let now = ledger.now()?;
        let parse = |text| Position::parse(text, |time| parse_time(time, now));
        self.get(name).map(parse).transpose().map_err(|cause| cause.within(format!("`{name}`")))
    }

    /// The newest page, unless another is named.
    pub(super) fn cursor(&self) -> Result<Cursor> {
        let before = Cursor::Before(self.seq("before")?.unwrap_or(Seq(u64::MAX)));
        Ok(self.seq("after")?.map_or(before, Cursor::After))
    }

    pub(super) fn is_newest_page(&self) -> bool {
        self.get("before").or(self.get("after")).is_none()
    }

    pub(super) fn with(mut self, name: &str, value: impl Display) -> Self {
        self.0.insert(name.into(), value.to_string());
        self
    }

    pub(super) fn without(&self, names: &[&str]) -> Self {
        let mut rest = self.clone();
        rest.0.retain(|name, _| !names.contains(&name.as_str()));
        rest
    }

    pub(super) fn url(&self, path: &str) -> String {
        let encoded = |text| utf8_percent_encode(text, ESCAPED);
        let set = self.0.iter().filter(|(_, value)| !value.is_empty());
        let pairs: Vec<_> =
            set.map(|(name, value)| format!("{}={}", encoded(name), encoded(value))).collect();
        if pairs.is_empty() { path.into() } else { format!("{path}?{}", pairs.join("&")) }
    }
}

pub(super) fn url(path: &str, pairs: &[(&str, &dyn Display)]) -> String {
    pairs.iter().fold(Params::default(), |params, (name, value)| params.with(name, value)).url(path)
}
