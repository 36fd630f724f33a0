//! Times on the command line, which may be relative to now.

use std::sync::LazyLock;

use chrono::{Datelike, Days, Months, NaiveDate, NaiveDateTime, TimeDelta, Weekday};
use regex::Regex;

use super::{
    Timestamp,
    dates::{self, DateError},
};
use crate::{Error, Result, text::excerpt::quoted};

static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:([0-9]+) ?|(?:an?|last) )([a-z]+),? ?(?:and )?").expect("the pattern is valid")
});

/// Parses a date, a time, or words such as `yesterday` and `2h ago`. Days start at midnight UTC.
pub(crate) fn parse_time(text: &str, now: Timestamp) -> Result<Timestamp> {
    let time = match dates::parse(text, None) {
        Err(DateError::Unknown) => relative(text, now.utc().naive_utc()),
        absolute => absolute,
    };
    time.map_err(|error| {
        let advice = match error {
            DateError::Ambiguous(..) => "; write it as one of those",
            DateError::Unknown => ", or as `yesterday`, `2h ago` or `last tuesday`",
            _ => "",
        };
        Error::Invalid(format!("{} {error}{advice}", quoted(text)))
    })
}

/// The seconds in a span such as `2h` or `30 days`. Months count back from the year 2100.
pub(crate) fn parse_span(text: &str) -> Result<u32> {
    let end = NaiveDate::from_ymd_opt(2100, 1, 1).unwrap_or_default().into();
    let start = before(end, &text.trim().to_lowercase());
    let secs = start.and_then(|start| u32::try_from((end - start).num_seconds()).ok());
    secs.filter(|secs| *secs > 0).ok_or_else(|| {
        Error::invalid(format!("{} is not a span such as 90m, 2h or 30d", quoted(text)))
    })
}

fn relative(text: &str, now: NaiveDateTime) -> Result<Timestamp, DateError> {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    if words.is_empty() {
        return Err(DateError::Unknown);
    }
    if words == "now" {
        return dates::timestamp(now);
    }
    let span = words.strip_suffix(" ago").or(words.starts_with("last ").then_some(&words));
    if let Some(time) = span.and_then(|span| before(now, span)) {
        return dates::timestamp(time);
    }
    let (day, since_midnight) = dates::split_clock(text).ok_or(DateError::Unknown)?;
    let day = named_day(day.trim_end_matches(" at"), now.date());
    dates::on_day(day.ok_or(DateError::Unknown)?, since_midnight)
}

/// Goes back by a span such as `1h30m` or `2 days`.
fn before(mut time: NaiveDateTime, mut span: &str) -> Option<NaiveDateTime> {
    while !span.is_empty() {
        let amount = AMOUNT.captures(span)?;
        let count: u32 = amount.get(1).map_or(Some(1), |digits| digits.as_str().parse().ok())?;
        let secs =
            |each: i64| time.checked_sub_signed(TimeDelta::try_seconds(each * i64::from(count))?);
        let months = |each: u32| time.checked_sub_months(Months::new(count.checked_mul(each)?));
        time = match &amount[2] {
            "s" | "sec" | "secs" | "second" | "seconds" => secs(1),
            "m" | "min" | "mins" | "minute" | "minutes" => secs(60),
            "h" | "hr" | "hrs" | "hour" | "hours" => secs(3600),
            "d" | "day" | "days" => secs(86_400),
            "w" | "week" | "weeks" => secs(7 * 86_400),
            "mo" | "month" | "months" => months(1),
            "y" | "year" | "years" => months(12),
            _ => None,
        }?;
        span = &span[amount[0].len()..];
    }
    Some(time)
}

/// A ledger holds the past, so a weekday or a date with no year is the latest such day.
fn named_day(words: &str, today: NaiveDate) -> Option<NaiveDate> {
    let latest = |weekday: &str, from: NaiveDate| {
        let days = from.weekday().days_since(weekday.parse::<Weekday>().ok()?);
        from.checked_sub_days(Days::new(days.into()))
    };
    let in_year = |year| dates::parse_date(&format!("{words} {year}"), None).ok();
    match words {
        "" | "today" => Some(today),
        "yesterday" => today.pred_opt(),
        "tomorrow" => today.succ_opt(),
        _ if words.starts_with("last ") => latest(&words["last ".len()..], today.pred_opt()?),
        _ if words.contains(char::is_alphabetic) => latest(words, today)
            .or_else(|| in_year(today.year()).filter(|day| *day <= today))
            .or_else(|| in_year(today.year() - 1)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_a_tuesday(text: &str) -> Result<String> {
        Ok(parse_time(text, "2026-03-10T12:00:00Z".parse()?)?.to_string())
    }

    #[test]
    fn times_as_people_type_them() {
        for (text, expected) in [
            ("2026-03-04", "2026-03-04T00:00:00Z"),
            ("2026-03-04 10:00", "2026-03-04T10:00:00Z"),
            ("4 March 2026", "2026-03-04T00:00:00Z"),
            ("Dec 24", "2025-12-24T00:00:00Z"),
            ("now", "2026-03-10T12:00:00Z"),
            ("Today", "2026-03-10T00:00:00Z"),
            ("09:15", "2026-03-10T09:15:00Z"),
            ("yesterday at 3pm", "2026-03-09T15:00:00Z"),
            ("2h ago", "2026-03-10T10:00:00Z"),
            ("1h30m ago", "2026-03-10T10:30:00Z"),
            ("a month ago", "2026-02-10T12:00:00Z"),
            ("last week", "2026-03-03T12:00:00Z"),
            ("tuesday", "2026-03-10T00:00:00Z"),
            ("last Tuesday", "2026-03-03T00:00:00Z"),
            ("last fri 17:00", "2026-03-06T17:00:00Z"),
        ] {
            assert_eq!(on_a_tuesday(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn unclear_times_say_what_to_write() {
        assert_eq!(
            on_a_tuesday("03/04/2026").unwrap_err().to_string(),
            "`03/04/2026` could be 2026-04-03 or 2026-03-04; write it as one of those"
        );
        for text in ["", "soon", "42", "3/4", "march 2026", "4000000000 years ago", "99y ago"] {
            assert!(on_a_tuesday(text).is_err(), "{text}");
        }
    }

    proptest::proptest! {
        #[test]
        fn no_text_panics(text in "([0-9]{1,19}|[-+:./ Té]|ago|last|mar|pm|w){0,12}") {
            let _ = on_a_tuesday(&text);
        }
    }
}
