use std::{collections::BTreeSet, fs, io::Write};

use zip::{ZipWriter, write::SimpleFileOptions};

use super::*;

/// Each record as a line of text, and the ids of those that have one.
#[derive(Debug, PartialEq)]
struct Seen {
    format: &'static str,
    lines: Vec<String>,
    ids: Vec<String>,
}

fn import(path: &Path, options: &HistoryOptions) -> Result<Seen> {
    let history = History::open(path, options)?;
    let pass = || -> Result<Seen> {
        let mut seen = Seen { format: history.format(), lines: Vec::new(), ids: Vec::new() };
        history.each(&mut |item| {
            seen.lines.push(match &item {
                Item::Message(imported) => describe(imported),
                Item::Edit(imported) => format!("edit {}", describe(imported)),
                Item::Skipped(reason) => (*reason).to_owned(),
            });
            if let Item::Message(imported) | Item::Edit(imported) = item {
                seen.ids.push(imported.id);
            }
            Ok(())
        })?;
        Ok(seen)
    };
    let seen = pass()?;
    assert_eq!(pass()?, seen);
    Ok(seen)
}

fn describe(Imported { entry, .. }: &Imported) -> String {
    let crate::domains::notes::Content::Message(Message { sender, body, room, .. }) =
        &entry.content
    else {
        panic!("only messages are imported");
    };
    assert_eq!(entry.key, None);
    let at = entry.at.map_or("-".into(), |at| at.to_string());
    format!("{at} {} <{sender}> {body}", room.as_deref().unwrap_or("-"))
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/history").join(name)
}

fn example(name: &str) -> Seen {
    import(&fixture(name), &HistoryOptions::default()).unwrap()
}

fn saved_with(name: &str, bytes: impl AsRef<[u8]>, options: &HistoryOptions) -> Result<Seen> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    import(&folder.path().join(name), options)
}

fn saved(name: &str, bytes: impl AsRef<[u8]>) -> Seen {
    saved_with(name, bytes, &HistoryOptions::default()).unwrap()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    saved_with("example", bytes, &HistoryOptions::default()).unwrap_err().to_string()
}

fn zipped(members: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn slack_keeps_what_people_typed_as_plain_text() {
    let seen = example("slack");
    assert_eq!(seen.format, "slack");
    let expected = [
        "system",
        "2026-03-04T00:01:00Z ops <ann> > ship it\n\
         @bo @here see #ops & the plan (https://example.org/a?b=1&c=2), not &lt;",
        "2026-03-04T00:01:00Z ops <bo> https://files.example.org/log.txt on example.org",
        "bot",
        "bot",
        "bot",
        "attachment",
        "deleted",
        "edit 2026-03-04T00:05:00Z ops <bo> never mind",
    ];
    assert_eq!(seen.lines, expected);
    assert_ne!(seen.ids[0], seen.ids[1]);
    assert_eq!(seen.ids[1], seen.ids[2]);
}

#[test]
fn a_zip_a_channel_and_a_day_equal_the_whole_folder() {
    let member = |name| (format!("Export/{name}"), fs::read(fixture("slack").join(name)).unwrap());
    let mut members = ["ops/2026-03-03.json", "users.json", "channels.json"].map(member).to_vec();
    members.push(("__MACOSX/Export/._users.json".into(), vec![0; 100]));
    assert_eq!(saved("export", zipped(&members)), example("slack"));
    assert_eq!(example("slack/ops"), example("slack"));
    assert_eq!(example("slack/ops/2026-03-03.json"), example("slack"));
}

#[test]
fn a_zip_that_unpacks_too_far_is_refused_whatever_size_it_states() {
    let honest = zipped(&[("ops/2026-03-03.json".into(), vec![b' '; 2 << 20])]);
    let mut lying = honest.clone();
    for at in memchr::memmem::find_iter(&honest, &(2_u32 << 20).to_le_bytes()) {
        lying[at..at + 4].copy_from_slice(&100_u32.to_le_bytes());
    }
    let options = HistoryOptions { unpack_limit: Some(1), ..HistoryOptions::default() };
    let error = |bytes| saved_with("bomb.zip", bytes, &options).unwrap_err().to_string();
    assert!(error(honest).contains("more than the limit of 1 MiB"));
    assert!(error(lying).contains("bomb.zip: the archive"));
}

#[test]
fn overlapping_discord_exports_share_ids() {
    let seen = example("discord");
    assert_eq!(seen.format, "discord");
    let expected = [
        "system",
        "2026-03-04T10:01:00.500Z ops <ann> @Bo dispatch 41",
        "attachment",
        "bot",
        "2026-03-04T10:01:00.500Z ops <ann> @Bo dispatch 42",
        "2026-03-04T10:04:00Z ops <bo#0420> yes",
    ];
    assert_eq!(seen.lines, expected);
    assert_eq!(seen.ids[0], seen.ids[1]);
    assert_ne!(seen.ids[1], seen.ids[2]);
}

#[test]
fn element_skips_bodies_that_nobody_typed() {
    let seen = example("element.json");
    assert_eq!(seen.format, "element");
    let expected = [
        "system",
        "2026-03-04T10:01:00Z !ops:example.org <@ann:example.org> dispatch 41",
        "2026-03-04T10:05:00Z !ops:example.org <@bo:example.org> \
         > <@ann:example.org> dispatch 41\n\nno",
        "deleted",
        "attachment",
        "2026-03-04T10:08:00Z !ops:example.org <@ann:example.org> the graph",
        "encrypted",
        "bot",
    ];
    assert_eq!(seen.lines, expected);
}

#[test]
fn a_matrix_edit_follows_its_message_and_fits_only_from_its_sender() {
    let seen = example("matrix.json");
    assert_eq!(seen.format, "matrix");
    let expected = [
        "malformed",
        "2026-03-04T10:01:00Z !ops:example.org <@ann:example.org> dispatch 41",
        "edit 2026-03-04T10:03:00Z !ops:example.org <@eve:example.org> cancel 42",
        "edit 2026-03-04T10:02:00Z !ops:example.org <@ann:example.org> dispatch 42",
    ];
    assert_eq!(seen.lines, expected);
    assert_ne!(seen.ids[0], seen.ids[1]);
    assert_eq!(seen.ids[0], seen.ids[2]);
    assert_eq!(seen.ids[0], example("element.json").ids[0]);
}

#[test]
fn pages_joined_in_one_file_are_all_read() {
    let page = fs::read_to_string(fixture("matrix.json")).unwrap();
    assert_eq!(saved("pages", page.repeat(2)).ids.len(), 6);
    assert!(refusal(page + "oops").contains("not valid JSON"));
}

#[test]
fn each_irc_client_gives_the_same_messages() {
    let expected = [
        "2025-12-31T23:59:00Z #ops <ann> hi, user, text",
        "2026-01-01T00:01:00Z #ops <bo> <ann> no",
    ];
    let said = |name, log: &str| {
        let seen = saved(name, log.replace("ONE", "hi, user, text").replace("TWO", "<ann> no"));
        assert_eq!(seen.format, "irc", "{log}");
        let lines: Vec<_> = seen.lines.iter().filter(|line| line.contains('<')).collect();
        assert_eq!(lines, expected, "{log}");
        seen.ids
    };
    let ids = said("#ops_20251231.log", "[23:59:00] <ann> ONE\n[00:01:00] <bo> TWO\n");
    for log in [
        "--- Log opened Wed Dec 31 23:00:00 2025\n23:59 <@ann> ONE\n23:59  * ann waves\n\
         --- Day changed Thu Jan 01 2026\n00:01 < bo> TWO",
        "2025-12-31 23:59:00\t@ann\tONE\n2026-01-01 00:00:00\t<--\tcy has quit\n\
         2026-01-01 00:01:00\tbo\tTWO",
        "**** BEGIN LOGGING AT Wed Dec 31 23:00:00 2025\r\nDec 31 23:59:00 <ann>\tONE\r\n\
         Jan 01 00:01:00 <bo>\tTWO",
        "[2026-01-01T00:59:00+01:00] <ann> ONE\n[2026-01-01T00:01:00Z] <bo> TWO",
    ] {
        assert_eq!(said("#ops.log", log), ids);
    }
}

#[test]
fn an_undated_log_keeps_its_ids_as_it_grows_and_shares_none_with_another() {
    let log = "=== cy has joined #ops\n[10:00] <ann> one\n[10:00] <ann> two\n";
    let seen = saved("a.log", log);
    assert_eq!(seen.lines, ["system", "- #ops <ann> one", "- #ops <ann> two"]);
    assert_ne!(seen.ids[0], seen.ids[1]);
    assert_eq!(saved("copy.log", format!("{log}[10:01] <bo> three")).ids[..2], seen.ids);
    let other = saved("a.log", log.replacen("[10:00] <ann>", "[09:00] <bo>", 1));
    assert!(other.ids.iter().all(|id| !seen.ids.contains(id)));

    let (date, room) = (day("2026-03-04").ok(), Some("lobby".into()));
    let dated = saved_with("a.log", log, &HistoryOptions { date, room, ..Default::default() });
    assert_eq!(dated.unwrap().lines[1], "2026-03-04T10:00:00Z lobby <ann> one");
}

#[test]
fn rows_are_named_by_everything_but_their_text() {
    let table = "at,sender,body\n2026-03-04,ann,yes\n2026-03-05,bo,no\n2026-03-04,ann,yes\n";
    let seen = saved("a.csv", table);
    assert_eq!((seen.format, BTreeSet::from_iter(&seen.ids).len()), ("csv", 3));
    assert_eq!(saved("b.csv", table.replace("ann,yes", "Ann,edited")).ids, seen.ids);

    let later = saved("c", r#"{"user":"bo","text":"no","ts":1772668800,"to":null,"tags":[]}"#);
    assert_eq!((later.format, &later.lines[0]), ("jsonl", &seen.lines[1]));
    assert_eq!(later.ids[0], seen.ids[1]);

    let keyed = |name, sender| saved(name, format!("sender,body,key\n{sender},hi,k1")).ids;
    assert_eq!(keyed("a", "ann"), keyed("b", "bo"));
    let timeless = |name| saved(name, "sender,body\nann,hi").ids;
    assert_ne!(timeless("monday.csv"), timeless("tuesday.csv"));
}

#[test]
fn ids_never_change_between_releases() {
    assert_eq!(example("discord").ids[0], "discord:c3b12498ee7f9cee3440abde1bc3cc9c");
    assert_eq!(
        saved("a", "at,sender,body\n2026-03-04,ann,yes").ids,
        ["at:19520e7827ae4f6eb84184ac27a617c5.1"]
    );
}

#[test]
fn what_cannot_be_imported_says_why() {
    let huge = format!(r#"{{"chunk":[{{"body":"{}"}}]}}"#, "x".repeat(8 << 20));
    for (bytes, expected) in [
        ("", "the file is empty"),
        ("Dear Ann,\nhello", "not a Slack, Discord, Element or Matrix export"),
        ("{\"chunk\":[{},\n{\"ty", "line 2: the JSON ends too soon"),
        ("PK\x03\x04 cut short", "the archive cannot be unpacked"),
        ("[03/04/2026 10:00] <ann> hi", "add --date-order"),
        (r#"{"author":{},"text":"hi"}"#, "line 1: `author` is not text"),
        (&huge, "a record is longer than 7 MiB"),
    ] {
        let error = refusal(bytes);
        assert!(error.contains(expected), "{error}");
    }
}
