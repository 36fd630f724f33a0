//! When a rule applies.

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike, Weekday};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, time::Timestamp};

const MINUTES_PER_DAY: u32 = 24 * 60;

/// Hours of the week, a stretch of time, or both.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table of keys")]
pub(crate) struct Window {
    /// Such as `fri`. By default, every day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub days: Option<Vec<String>>,
    /// Such as `15:00`. By default, `00:00`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The first minute outside it; `24:00` by default. One before `from` is on the next day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// Such as `Europe/Berlin`. By default, UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// A date or a time, in `zone` unless it has an offset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    /// The first moment outside it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
}

/// A window with its keys parsed.
struct Parsed {
    days: Option<Vec<Weekday>>,
    from_minute: u32,
    to_minute: u32,
    zone: TimeZone,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
}

impl Window {
    /// `None` if it does not parse, which only a recorded policy can cause.
    pub(crate) fn contains(&self, now: Timestamp) -> Option<bool> {
        let Parsed { days, from_minute, to_minute, zone, since, until } = self.parse().ok()?;
        let local = now.utc()
            + TimeDelta::seconds(zone.to_offset(jiff_time(now.millis())).seconds().into());
        let (today, minute) = (local.weekday(), local.hour() * 60 + local.minute());
        let has = |day| days.as_ref().is_none_or(|days| days.contains(&day));
        let is_in_hours = match from_minute < to_minute {
            true => has(today) && (from_minute..to_minute).contains(&minute),
            false => has(today) && minute >= from_minute || has(today.pred()) && minute < to_minute,
        };
        Some(is_in_hours && since.is_none_or(|it| it <= now) && until.is_none_or(|it| now < it))
    }

    pub(crate) fn is_over(&self, now: Timestamp) -> bool {
        self.parse().is_ok_and(|it| it.until.is_some_and(|until| until <= now))
    }

    pub(super) fn check(&self) -> Result<()> {
        let Parsed { days, from_minute, to_minute, since, until, .. } = self.parse()?;
        let flaws = [
            (days.is_some_and(|days| days.is_empty()), "`days` is empty"),
            (from_minute == to_minute, "`from` and `to` are the same; for all day, give neither"),
            (from_minute == MINUTES_PER_DAY, "`from` has to be before 24:00"),
            (since.zip(until).is_some_and(|(a, b)| a >= b), "`since` has to be before `until`"),
        ];
        flaws.iter().find(|(has_it, _)| *has_it).map_or(Ok(()), |it| Err(Error::invalid(it.1)))
    }

    fn parse(&self) -> Result<Parsed> {
        fn key<T>(
            name: &str,
            text: Option<&String>,
            example: &str,
            parse: impl Fn(&str) -> Option<T>,
        ) -> Result<Option<T>> {
            let wrong = |text| Error::invalid(format!("`{name}`: `{text}` is not like {example}"));
            text.map(|text| parse(text).ok_or_else(|| wrong(text))).transpose()
        }
        let named =
            |name: &str| TimeZoneDatabase::bundled().get(name).ok().filter(|it| !it.is_unknown());
        let zone =
            key("zone", self.zone.as_ref(), "Europe/Berlin", named)?.unwrap_or(TimeZone::UTC);
        let day = |day| key("days", Some(day), "fri", |it| it.parse().ok()).transpose();
        let time = |name, text| key(name, text, "2026-12-24T18:00", |it| instant(it, &zone));
        Ok(Parsed {
            days: self.days.as_ref().map(|it| it.iter().filter_map(day).collect()).transpose()?,
            from_minute: key("from", self.from.as_ref(), "15:00", minute)?.unwrap_or(0),
            to_minute: key("to", self.to.as_ref(), "24:00", minute)?.unwrap_or(MINUTES_PER_DAY),
            since: time("since", self.since.as_ref())?,
            until: time("until", self.until.as_ref())?,
            zone,
        })
    }
}

fn minute(text: &str) -> Option<u32> {
    let time = text.parse::<NaiveTime>().ok().filter(|time| time.second() == 0);
    time.map(|it| it.hour() * 60 + it.minute()).or((text == "24:00").then_some(MINUTES_PER_DAY))
}

/// jiff's range ends on the day before [`Timestamp`]'s does.
fn jiff_time(millis: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(millis).unwrap_or(jiff::Timestamp::MAX)
}

fn instant(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let in_zone = || {
        let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, "00:00"));
        let local = NaiveDateTime::new(date.parse::<NaiveDate>().ok()?, time.parse().ok()?);
        let millis = local.and_utc().timestamp_millis();
        match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(jiff_time(millis))).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Fold { before: offset, .. } => {
                Timestamp::from_millis(millis - i64::from(offset.seconds()) * 1000).ok()
            }
            AmbiguousOffset::Gap { .. } => None,
        }
    };
    text.parse().ok().or_else(in_zone)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_follows_its_zone_and_runs_past_midnight() {
        let friday = r#"{"days": ["fri"], "from": "15:00", "zone": "Europe/Berlin"}"#;
        let night = r#"{"days": ["Friday"], "from": "22:00", "to": "06:00"}"#;
        let holiday = r#"{"since": "2026-12-24", "until": "2026-12-27", "zone": "Asia/Tokyo"}"#;
        // The clocks go back at 03:00, so 02:30 comes twice.
        let repeated =
            r#"{"since": "2026-10-25T02:30", "until": "9999-12-31", "zone": "Europe/Berlin"}"#;
        let cases = [
            (repeated, "2026-10-25T00:29:59Z", false),
            (repeated, "2026-10-25T00:30:00Z", true),
            (repeated, "9999-12-30T22:59:59Z", true),
            (repeated, "9999-12-30T23:00:00Z", false),
            (friday, "2026-03-06T13:59:59Z", false),
            (friday, "2026-03-06T14:00:00Z", true),
            (friday, "2026-03-06T23:00:00Z", false),
            (friday, "2026-07-03T13:00:00Z", true),
            (night, "2026-03-07T05:59:00Z", true),
            (night, "2026-03-06T05:59:00Z", false),
            (holiday, "2026-12-23T15:00:00Z", true),
            (holiday, "2026-12-26T15:00:00Z", false),
        ];
        for (written, now, expected) in cases {
            let window: Window = serde_json::from_str(written).unwrap();
            assert_eq!(window.contains(now.parse().unwrap()), Some(expected), "{written} {now}");
        }
    }

    #[test]
    fn an_unknown_zone_and_a_time_that_the_clocks_skip_are_refused() {
        for written in [
            r#"{"zone": "Europe/Atlantis"}"#,
            r#"{"zone": "Etc/Unknown"}"#,
            r#"{"since": "2026-03-29T02:30", "zone": "Europe/Berlin"}"#,
        ] {
            assert!(serde_json::from_str::<Window>(written).unwrap().check().is_err(), "{written}");
        }
    }
}
