//! Dates and times as people and spreadsheets spell them. With no zone, they are in UTC.
//!
//! chrono parses the standard forms and the names. The rest is here because an ambiguous date has
//! to be an error, where a general parser picks a reading.

use std::sync::LazyLock;

use chrono::{DateTime, Month, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Weekday};
use regex::{Captures, Regex};

use super::Timestamp;
use crate::{Error, text::excerpt::quoted};

/// Which comes first in a date such as 03/04/2026.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum DateOrder {
    /// The day
    Dmy,
    /// The month
    Mdy,
}

/// Each message continues a sentence that starts with the text.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum DateError {
    #[error("could be {0} or {1}")]
    Ambiguous(NaiveDate, NaiveDate),
    #[error("has its day and month the other way round from --date-order")]
    OtherOrder,
    #[error("is not between the years 1970 and 9999")]
    OutOfRange,
    #[error("is not a time; write it as 2026-03-04 or 2026-03-04 10:00, with any zone as +01:00")]
    Unknown,
}

impl DateError {
    /// The error for a file's `text`, with the flag that would settle it.
    pub(crate) fn in_file(self, text: &str) -> Error {
        let advice = match self {
            Self::Ambiguous(..) => "; add --date-order dmy or --date-order mdy",
            _ => "",
        };
        Error::Invalid(format!("{} {self}{advice}", quoted(text)))
    }
}

static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) (?:^|[\ ,_t])
        (?<hour>\d\d?) (?: :(?<minute>\d\d) (?: :(?<second>\d\d) (?:[.,](?<fraction>\d+))? )?
                           \ ?(?<half>[ap]\.?m\.?)?
                         | \ ?(?<bare_half>[ap]m) )
        \ ?(?:z|utc|gmt)? \ ?(?: (?<sign>[+-]) (?<zone_hours>\d\d?) :? (?<zone_minutes>[0-5]\d)? )?
        (?:\ utc)? (?:$|[\ ,])";
    Regex::new(pattern).expect("the pattern is valid")
});

pub(crate) fn parse(text: &str, order: Option<DateOrder>) -> Result<Timestamp, DateError> {
    let text = text.trim();
    let standard = DateTime::parse_from_rfc3339(text).map(|time| time.naive_utc()).ok();
    if let Some(time) = standard.or_else(|| unix_time(text)).or_else(|| compact(text)) {
        return timestamp(time);
    }
    let (date, since_midnight) = split_clock(text).ok_or(DateError::Unknown)?;
    on_day(parse_date(&date, order)?, since_midnight)
}

/// The order of a date that has only one reading, such as 25/03/2026.
pub(crate) fn order_of(text: &str) -> Option<DateOrder> {
    match (parse(text, Some(DateOrder::Dmy)), parse(text, Some(DateOrder::Mdy))) {
        (Ok(_), Err(_)) => Some(DateOrder::Dmy),
        (Err(_), Ok(_)) => Some(DateOrder::Mdy),
        _ => None,
    }
}

/// Days since 1899-12-30, which a spreadsheet writes when a date has lost its format.
pub(crate) fn spreadsheet_serial(text: &str) -> Option<Timestamp> {
    const UNIX_EPOCH: f64 = 25_569.0;
    const YEAR_2100: f64 = 73_051.0;
    let days: f64 = text.replacen(',', ".", 1).parse().ok()?;
    let secs = (UNIX_EPOCH..YEAR_2100).contains(&days).then_some((days - UNIX_EPOCH) * 86_400.0)?;
    Timestamp::from_millis(secs.round() as i64 * 1000).ok()
}

pub(super) fn timestamp(time: NaiveDateTime) -> Result<Timestamp, DateError> {
    Timestamp::from_millis(time.and_utc().timestamp_millis()).map_err(|_| DateError::OutOfRange)
}

pub(crate) fn on_day(day: NaiveDate, since_midnight: TimeDelta) -> Result<Timestamp, DateError> {
    let time = day.and_time(NaiveTime::MIN).checked_add_signed(since_midnight);
    timestamp(time.ok_or(DateError::OutOfRange)?)
}

/// Takes the time of day out of a text. Returns the rest in lower case, and that time in UTC.
pub(crate) fn split_clock(text: &str) -> Option<(String, TimeDelta)> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    let Some(clock) = CLOCK.captures(&text) else { return Some((text, TimeDelta::zero())) };
    let span = clock.get(0)?.range();
    let rest = format!("{} {}", &text[..span.start], &text[span.end..]);
    Some((rest.trim().to_owned(), since_midnight(&clock)?))
}

fn since_midnight(clock: &Captures) -> Option<TimeDelta> {
    let part = |name| clock.name(name).map(|found| found.as_str());
    let number = |name| part(name).and_then(|digits| digits.parse::<u32>().ok()).unwrap_or(0);
    let hour = match (number("hour"), part("half").or(part("bare_half"))) {
        (hour, None) => hour,
        (hour @ 1..=12, Some(half)) => hour % 12 + if half.starts_with('p') { 12 } else { 0 },
        _ => return None,
    };
    let millis = millis(part("fraction").unwrap_or(""))?;
    let time = NaiveTime::from_hms_milli_opt(hour, number("minute"), number("second"), millis)?;
    let zone = NaiveTime::from_hms_opt(number("zone_hours"), number("zone_minutes"), 0)?;
    let east = (zone - NaiveTime::MIN) * if part("sign") == Some("-") { -1 } else { 1 };
    Some(time - NaiveTime::MIN - east)
}

/// The milliseconds in the digits after a decimal point.
fn millis(fraction: &str) -> Option<u32> {
    is_digits(fraction).then(|| format!("{fraction:0<3.3}").parse().ok())?
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Seconds, milliseconds, microseconds or nanoseconds, told apart by their number of digits.
fn unix_time(text: &str) -> Option<NaiveDateTime> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let count: i64 = is_digits(whole).then(|| whole.parse().ok())??;
    let fraction = i64::from(millis(fraction)?);
    let millis = match whole.len() {
        9 | 10 => count * 1000 + fraction,
        13 => count,
        16 => count / 1000,
        19 => count / 1_000_000,
        _ => return None,
    };
    DateTime::from_timestamp_millis(millis).map(|time| time.naive_utc())
}

/// ISO 8601's basic form, such as 20260304T100000Z.
fn compact(text: &str) -> Option<NaiveDateTime> {
    let text = text.strip_suffix('Z').unwrap_or(text);
    match text.len() {
        8 if is_digits(text) => NaiveDate::parse_from_str(text, "%Y%m%d").ok().map(Into::into),
        15 => NaiveDateTime::parse_from_str(text, "%Y%m%dT%H%M%S").ok(),
        _ => None,
    }
}

/// Parses a date in lower case, with no time of day.
pub(crate) fn parse_date(text: &str, order: Option<DateOrder>) -> Result<NaiveDate, DateError> {
    let is_filler =
        |word: &&str| matches!(*word, "" | "at" | "of") || word.parse::<Weekday>().is_ok();
    let words: Vec<_> = text.split([' ', ',', '.', '/', '-']).filter(|w| !is_filler(w)).collect();
    let [first, second, third] = words[..] else { return Err(DateError::Unknown) };
    let date = if first.len() == 4 && is_digits(first) {
        calendar_date(first, second, third)
    } else if month_named(first).is_some() {
        calendar_date(third, first, second)
    } else if month_named(second).is_some() {
        calendar_date(third, second, first)
    } else if third.len() == 2 && text.contains('-') {
        // 26-03-04 could start with its year as well.
        None
    } else {
        let day_first = calendar_date(third, second, first);
        return choose(day_first, calendar_date(third, first, second), order);
    };
    date.ok_or(DateError::Unknown)
}

fn choose(
    day_first: Option<NaiveDate>,
    month_first: Option<NaiveDate>,
    order: Option<DateOrder>,
) -> Result<NaiveDate, DateError> {
    match (day_first, month_first, order) {
        (None, None, _) => Err(DateError::Unknown),
        (date, _, Some(DateOrder::Dmy)) | (_, date, Some(DateOrder::Mdy)) => {
            date.ok_or(DateError::OtherOrder)
        }
        (Some(one), Some(other), None) if one != other => Err(DateError::Ambiguous(one, other)),
        (Some(date), _, None) | (_, Some(date), None) => Ok(date),
    }
}

fn calendar_date(year: &str, month: &str, day: &str) -> Option<NaiveDate> {
    let year = match (year.len(), is_digits(year).then(|| year.parse::<i32>().ok())??) {
        (4, year) => year,
        (2, year @ 70..) => 1900 + year,
        (2, year) => 2000 + year,
        _ => return None,
    };
    let month = month_named(month).or_else(|| month.parse().ok())?;
    let day = ["st", "nd", "rd", "th"].iter().find_map(|end| day.strip_suffix(end)).unwrap_or(day);
    NaiveDate::from_ymd_opt(year, month, day.parse().ok()?)
}

fn month_named(word: &str) -> Option<u32> {
    let word = if word == "sept" { "sep" } else { word };
    word.parse::<Month>().ok().map(|month| month.number_from_month())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_instant() {
        for text in [
            "2026-03-24T15:30:00Z",
            "2026-03-24T21:00:00+0530",
            "2026-03-24 10:30-05",
            "2026-03-24t15:30",
            "2026/3/24 15:30:00.000 UTC",
            "2026-03-24 15:30:00 +0000 UTC",
            "24/03/2026 15:30",
            "24.03.2026, 15:30",
            "3/24/26 3:30\u{202f}PM",
            "24-Mar-26 15:30",
            "March 24th, 2026 at 3:30 p.m.",
            "Tue, 24 Mar 2026 16:30:00 +0100",
            "Tue Mar 24 15:30:00 2026",
            "20260324T153000Z",
            "1774366200",
            "1774366200.000200",
            "1774366200000",
        ] {
            let time = parse(text, None).map(|time| time.to_string());
            assert_eq!(time, Ok("2026-03-24T15:30:00Z".into()), "{text}");
        }
        assert_eq!(spreadsheet_serial("46105.6458333"), "2026-03-24T15:30:00Z".parse().ok());
    }

    #[test]
    fn nothing_is_guessed() {
        for text in [
            "",
            "42",
            "2026-02-30",
            "2026-03-24 25:00",
            "26-03-04",
            "2026-03-24 10:00 CST",
            "10:00",
        ] {
            assert_eq!(parse(text, None), Err(DateError::Unknown), "{text}");
        }
        assert_eq!(parse("1969-12-31", None), Err(DateError::OutOfRange));
        assert_eq!(parse("24/03/2026", Some(DateOrder::Mdy)), Err(DateError::OtherOrder));
        let error = parse("03/04/2026", None).unwrap_err();
        assert_eq!(error.to_string(), "could be 2026-04-03 or 2026-03-04");
    }
}
