//! Instants and UTC days, and reading them as people write them.

mod clock;
pub(crate) mod dates;
mod relative;

use std::{borrow::Cow, fmt, str::FromStr};

use chrono::{DateTime, NaiveDate, SecondsFormat, Utc};
pub(crate) use clock::system_time;
pub(crate) use dates::{DateError, DateOrder};
pub(crate) use relative::{parse_span, parse_time};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, Result};

const MILLIS_PER_DAY: i64 = 86_400_000;
/// The last millisecond of the year 9999, the latest that RFC 3339 can spell.
const LATEST_MILLIS: i64 = 253_402_300_799_999;

/// An instant between 1970 and 9999, in UTC, to the millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(i64);

impl Timestamp {
    /// The instant that many milliseconds after the Unix epoch.
    pub fn from_millis(millis: i64) -> Result<Self> {
        if (0..=LATEST_MILLIS).contains(&millis) {
            Ok(Self(millis))
        } else {
            Err(Error::invalid("a time must lie between the years 1970 and 9999"))
        }
    }

    /// Milliseconds since the Unix epoch.
    pub fn millis(self) -> i64 {
        self.0
    }

    pub(crate) fn secs(self) -> i64 {
        self.0 / 1000
    }

    pub(crate) fn plus_secs(self, secs: u32) -> Self {
        Self((self.0 + i64::from(secs) * 1000).min(LATEST_MILLIS))
    }

    pub(crate) fn day(self) -> Day {
        Day((self.0 / MILLIS_PER_DAY) as i32)
    }

    pub(crate) fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.utc().to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

/// Parses RFC 3339.
impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let time = DateTime::parse_from_rfc3339(text).map_err(|cause| {
            Error::invalid(format!("`{text}` is not an RFC 3339 time: {cause}"))
        })?;
        Self::from_millis(time.timestamp_millis())
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_i64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse()
        } else {
            Self::from_millis(i64::deserialize(deserializer)?)
        }
        .map_err(de::Error::custom)
    }
}

impl JsonSchema for Timestamp {
    fn schema_name() -> Cow<'static, str> {
        "Timestamp".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

/// A UTC day, counted from the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(with = "String")]
pub(crate) struct Day(i32);

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        NaiveDate::from_epoch_days(self.0).unwrap_or_default().fmt(f)
    }
}

impl Serialize for Day {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_i32(self.0)
        }
    }
}
