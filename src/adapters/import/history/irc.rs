//! IRC logs, as irssi, WeeChat, ZNC, HexChat, mIRC and log bots write them.

use std::{borrow::Cow, path::Path, sync::LazyLock};

use chrono::{Datelike, NaiveDate, TimeDelta};
use regex::Regex;

use super::{HistoryOptions, Imported, Item, Visit, identity::Namer, skip};
use crate::{
    Result,
    adapters::import::{layout::Head, lines::Lines, source::Source},
    domains::notes::{Entry, Message},
    time::{DateError, DateOrder, Timestamp, dates},
};

/// What clients write before the date, when a log opens or midnight passes.
const DATE_LINES: [&str; 6] = [
    "--- Log opened ",
    "--- Day changed to ",
    "--- Day changed ",
    "**** BEGIN LOGGING AT ",
    "Session Start: ",
    "Session Time: ",
];
const SYSTEM_MARKS: [&str; 5] = ["===", "--", "**", "-!-", "Session "];
/// The marks of an operator, a voiced user and so on, which are no part of the nick.
const RANKS: [char; 7] = [' ', '\u{a0}', '@', '+', '%', '~', '&'];

static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    let date = r"(?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}[ T]|[A-Z][a-z]{2} [ 0-9]?[0-9] )?";
    let time = r"[0-9]{1,2}:[0-9]{2}[0-9:.]*(?: ?[AaPp][Mm])?(?:Z| UTC| ?[+-][0-9:]{2,5})?";
    Regex::new(&format!(r"^\[?{date}{time}\]?")).expect("the pattern is valid")
});
static JOINED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"has (?:joined|left) (#[^\s,]{1,100})").expect("the pattern is valid")
});
static CHANNEL_IN_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(#.+?)(?:[-_.][0-9]{4}-?[0-9]{2}-?[0-9]{2})?$").expect("the pattern is valid")
});
static DATE_IN_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(?:19|20)[0-9]{2}-?[0-9]{2}-?[0-9]{2}\b").expect("the pattern is valid")
});

static COLOUR: LazyLock<Regex> = LazyLock::new(|| {
    let codes =
        r"\x03(?:[0-9]{1,2}(?:,[0-9]{1,2})?)?|[\x02\x08\x0f\x11\x16\x1d-\x1f]|\x1b\[[0-9;]*m";
    Regex::new(codes).expect("the pattern is valid")
});
/// How the months begin in German, French, Spanish, Italian, Dutch, Portuguese and Swedish, where
/// that is not as in English.
#[rustfmt::skip]
const MONTHS: [(&str, &str); 12] = [
    ("jan", "ene gen"), ("feb", "fév fev"), ("mar", "mär mrz mrt maa"), ("apr", "avr abr"), ("may", "mai mag mei maj"),
    ("jun", "juin giu"), ("jul", "juil lug"), ("aug", "aoû ago"), ("sep", "set"), ("oct", "okt ott out"),
    ("nov", ""), ("dec", "dez déc dic"),
];

/// The line without the codes that colour its time and its nick. What was said stays as it is.
fn without_colours(line: &str) -> Cow<'_, str> {
    let (lead, said) = line.split_at(line.find('>').map_or(line.len(), |at| at + 1));
    let said = &said[COLOUR
        .find_iter(said)
        .fold(0, |end, code| if code.start() == end { code.end() } else { end })..];
    match COLOUR.replace_all(lead, "") {
        Cow::Borrowed(lead) if lead.len() + said.len() == line.len() => line.into(),
        lead => (lead.into_owned() + said).into(),
    }
}

/// A client writes the day of the week and the month in its user's language.
fn in_english(date: &str) -> String {
    let words: Vec<&str> = date.split([' ', ',']).filter(|word| !word.is_empty()).collect();
    let month = |word: &&str| {
        let is_it = |(own, others): &&(&str, &str)| {
            others.split_whitespace().chain([*own]).any(|it| word.starts_with(it))
        };
        MONTHS.iter().find(is_it).map(|(own, _)| *own)
    };
    // The day of the week comes first, and Tuesday is `mar` in several languages.
    let last_month = words.iter().rposition(|word| month(word).is_some());
    let kept = words.iter().enumerate().filter_map(|(place, word)| {
        match word.starts_with(char::is_numeric) {
            true => Some(*word),
            false => month(word).filter(|_| Some(place) == last_month),
        }
    });
    kept.collect::<Vec<_>>().join(" ")
}

/// A line's time as it is written, which may be nothing, and the rest of it.
fn split_stamp(line: &str) -> (&str, &str) {
    let (stamp, rest) = line.split_at(STAMP.find(line).map_or(0, |stamp| stamp.end()));
    (stamp.trim_matches(['[', ']']), rest)
}

/// The nick and the text of `<nick> text`, or of WeeChat's columns.
fn speech(rest: &str) -> Option<(&str, &str)> {
    let (nick, body) = match rest.trim_start().strip_prefix('<').filter(|r| !r.starts_with("--")) {
        Some(rest) => match rest.split_once('>')? {
            (nick, "") => (nick, ""),
            (nick, body) => (nick, body.strip_prefix(char::is_whitespace)?),
        },
        None => rest.strip_prefix('\t')?.split_once('\t')?,
    };
    let nick = nick.trim_start_matches(RANKS).trim_end();
    let starts_well = nick.starts_with(|c: char| c.is_alphanumeric() || "[]\\`_^{|}".contains(c));
    (starts_well && !nick.contains(char::is_whitespace)).then_some((nick, body))
}

pub(super) fn is_message(line: &str) -> bool {
    speech(split_stamp(&without_colours(line)).1).is_some()
}

pub(super) fn is_log(head: &Head) -> bool {
    let fits = |line: &str| {
        STAMP.is_match(line)
            || is_message(line)
            || SYSTEM_MARKS.iter().any(|mark| line.starts_with(mark))
    };
    head.lines.iter().filter(|(_, line)| fits(line)).count() * 2 >= head.lines.len()
        && head.text.split(['\n', '\r']).any(is_message)
}

pub(super) fn each(source: &Source, options: &HistoryOptions, visit: Visit) -> Result<()> {
    let file_name = Path::new(source.name()).file_stem().unwrap_or_default().to_string_lossy();
    let room = match &options.room {
        Some(room) => Some(room.clone()),
        None => channel(&file_name, &Head::read(source, &options.file)?),
    };
    let mut calendar = Calendar {
        day: options.date.or_else(|| date_in(&file_name)),
        latest: TimeDelta::zero(),
        order: options.file.date_order,
    };
    let mut namer = Namer::new(source)?;
    let mut lines = Lines::new(source.text(&options.file)?);
    while let Some(line) = lines.next_filled()? {
        let mut read = || {
            // Coloured text with a plain nick has to stay what earlier imports made of it.
            let is_plain =
                speech(split_stamp(line.text).1).is_some_and(|(nick, _)| !COLOUR.is_match(nick));
            let text = if is_plain { line.text.into() } else { without_colours(line.text) };
            calendar.note_date_line(&text)?;
            let (stamp, rest) = split_stamp(&text);
            let at = calendar.time(stamp).map_err(|error| error.in_file(stamp))?;
            let item = match speech(rest) {
                // Some clients write joins as they write `/me`, so neither passes as speech.
                None if rest.split_whitespace().next() == Some("*") => Item::Skipped(skip::ACTION),
                None => Item::Skipped(skip::SYSTEM),
                Some((_, body)) if body.trim().is_empty() => Item::Skipped(skip::EMPTY),
                Some((nick, body)) => {
                    let message = Message { room: room.clone(), ..Message::new(nick, body) };
                    let id = match at {
                        Some(at) => namer.dated(&message, at)?,
                        None if stamp.is_empty() => namer.undated(&message, &file_name),
                        None => namer.undated(&message, stamp),
                    };
                    Item::Message(Imported { id, entry: Entry { at, ..message.into() } })
                }
            };
            visit(item)
        };
        read().map_err(|error| error.within(format_args!("line {}", line.number)))?;
    }
    Ok(())
}

/// The channel in the file's name, or else in a join near its top.
fn channel(file_name: &str, head: &Head) -> Option<String> {
    let mut notices = head.text.split(['\n', '\r']).filter(|line| !is_message(line));
    let found = CHANNEL_IN_NAME
        .captures(file_name)
        .or_else(|| notices.find_map(|line| JOINED.captures(line)));
    found.map(|found| found[1].to_owned())
}

fn date_in(file_name: &str) -> Option<NaiveDate> {
    crate::adapters::import::history::day(DATE_IN_NAME.find(&file_name.replace('_', " "))?.as_str())
        .ok()
}

/// Keeps track of the day while lines give only the time.
struct Calendar {
    day: Option<NaiveDate>,
    latest: TimeDelta,
    order: Option<DateOrder>,
}

impl Calendar {
    /// A change of day that cannot be read would put every later line on the wrong one.
    fn note_date_line(&mut self, line: &str) -> Result<()> {
        let Some(text) = DATE_LINES.iter().find_map(|start| line.strip_prefix(start)) else {
            return Ok(());
        };
        let read = dates::split_clock(text).ok_or(DateError::Unknown).and_then(|(date, clock)| {
            let day = dates::parse_date(&date, self.order);
            Ok((day.or_else(|_| dates::parse_date(&in_english(&date), self.order))?, clock))
        });
        match read {
            Ok((day, clock)) => (self.day, self.latest) = (Some(day), clock),
            Err(cause) if line.starts_with("--- Day changed") => return Err(cause.in_file(text)),
            Err(_) => {}
        }
        Ok(())
    }

    fn time(&mut self, stamp: &str) -> Result<Option<Timestamp>, DateError> {
        if stamp.is_empty() {
            return Ok(None);
        }
        let (date, clock) = dates::split_clock(stamp).ok_or(DateError::Unknown)?;
        self.day = match self.day {
            // A step back of up to an hour is the end of summer time, or lines out of order.
            Some(day) if date.is_empty() && self.latest - clock > TimeDelta::hours(1) => {
                day.succ_opt()
            }
            day if date.is_empty() => day,
            day if date.starts_with(char::is_alphabetic) => {
                day.map(|day| next_such(&date, day)).transpose()?
            }
            _ => Some(dates::parse_date(&date, self.order)?),
        };
        self.latest = clock;
        self.day.map(|day| dates::on_day(day, clock)).transpose()
    }
}

/// HexChat writes "Mar 04", in the year of the day before or, after December, the next.
fn next_such(date: &str, after: NaiveDate) -> Result<NaiveDate, DateError> {
    let in_year = |year| dates::parse_date(&format!("{date} {year}"), None);
    match in_year(after.year()) {
        Ok(day) if day.month() >= after.month() => Ok(day),
        _ => in_year(after.year() + 1),
    }
}
