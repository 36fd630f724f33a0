//! Targets that take a user's file: rows, encodings, and other tools' history.

use std::{
    fs,
    io::{Cursor, Write},
    path::Path,
};

use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{project_files, run, scenario_files, seeds};
use crate::{
    Result,
    adapters::import::{self, Comms, History, HistoryOptions, Options, Source},
    domains::{common::Ledger, notes::Entry, policy::Policy},
    fuzz_checks::invalid,
};

const TABLES: [&str; 6] = [
    "{\"sender\":\"ann\",\"body\":\"yes\",\"at\":\"2026-03-04T10:00:00Z\",\"key\":\"a\"}\r\n\
     {\"kind\":\"note\",\"topic\":\"build\",\"data\":{\"ok\":[true,1.5]},\"at\":1774431000}\n",
    "at,sender,body,room\n2026-03-04 10:00,ann,\"yes, \"\"go\"\"\non\",ops\n46106.39,bo,né,\n",
    "sep=;\nChat, March;;\n;;\nBODY ;Sender;At;\nyes;ann;04.03.2026 10:00;\nno;bo;25.03.2026\n",
    "Date\tTime\tFrom\tText\r3/4/26\t10:00 AM\tann\tyes\r3/25/26\t9:30 PM\tbo\tno\r",
    "sender, body, at\nann, \" yes, go \", 4 Mar 2026 10:00\n",
    "kind,sender,body,topic,data,key\nnote,,,build,\"{\"\"ok\"\":true}\",k\nmessage,ann,hi,,,\n",
];

const IRC_LOGS: [&str; 5] = [
    "=== cy has joined #ops\n[23:59:00] <ann> \x0304one\x0f\n[00:01] <bo> two\n",
    "--- Log opened Wed Dec 31 23:00:00 2025\n23:59 <@ann> one\n23:59  * ann waves\n\
     --- Day changed Thu Jan 01 2026\n00:01 < bo> two\n",
    "2025-12-31 23:59:00\t@ann\tone\n2026-01-01 00:00:00\t<--\tcy has quit\n",
    "**** BEGIN LOGGING AT Wed Dec 31 23:00:00 2025\r\nDec 31 23:59:00 <ann>\tone\r\n\
     Jan 01 00:01:00 <bo>\ttwo\r\n",
    "[2026-01-01T00:59:00+01:00] <ann> one\n[2026-01-01T00:01:00Z] <bo> two\n",
];

fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

fn saved(path: &Path, bytes: &[u8]) -> Result<Source> {
    fs::write(path, bytes).unwrap();
    Source::open(path)
}

#[test]
fn rows() {
    let folder = tempfile::tempdir().unwrap();
    let (path, options) = (folder.path().join("rows"), Options::default());
    let entries = |bytes: &[u8]| -> Result<Vec<(u64, Entry)>> {
        import::entries(&saved(&path, bytes)?, &options)?.collect()
    };
    let mut files = seeds(TABLES);
    files.extend([
        utf16(TABLES[1]),
        utf16(TABLES[0])[2..].into(),
        b"from,text\nann,caf\xe9".into(),
    ]);
    run("rows", 1500, files, |input| {
        let bodies = saved(&path, input)
            .and_then(|source| import::bodies(&source, &options)?.collect::<Result<Vec<_>>>());
        assert!(bodies.map_err(invalid).iter().flatten().is_sorted_by_key(|(line, _)| line));

        let read = entries(input).map_err(invalid).map_err(|cause| {
            let cause = cause.strip_prefix(path.to_str().unwrap());
            cause.expect("an error names the file").to_owned()
        })?;
        assert!(read.is_sorted_by(|(one, _), (next, _)| one < next));
        read.iter().for_each(|(_, entry)| entry.validate().unwrap());
        // With a NUL or a mark of its own, it may have been read as something other than UTF-8.
        if let Some(text) = str::from_utf8(input).ok().filter(|it| !it.contains(['\0', '\u{feff}']))
        {
            assert_eq!(entries(&utf16(text)).unwrap(), read, "UTF-16 reads differently");
        }
        Ok("x".repeat(read.len().min(4)))
    });
}

fn slack_zip(method: CompressionMethod) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["ops/2026-03-03.json", "users.json", "channels.json"] {
        archive.start_file(name, SimpleFileOptions::default().compression_method(method)).unwrap();
        let member = project_files(&format!("tests/fixtures/history/slack/{name}"));
        archive.write_all(&member[0]).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn history() {
    let folder = tempfile::tempdir().unwrap();
    let mut files = project_files("tests/fixtures/history/**/*.json");
    files.extend(seeds(IRC_LOGS.iter().chain(&TABLES[..3])));
    files.extend([CompressionMethod::Stored, CompressionMethod::Deflated].map(slack_zip));
    run("history", 1500, files, |input| {
        // A name can give the day and the room.
        let name = ["export", "#ops_20251231.log", "2026-03-03.json"][input.len() % 3];
        let path = folder.path().join(name);
        fs::write(&path, input).unwrap();
        let history = History::open(&path, &HistoryOptions::default()).map_err(invalid)?;
        let pass = || {
            let mut items = Vec::new();
            let ending = history.each(&mut |item| {
                items.push(format!("{item:?}"));
                Ok(())
            });
            ending.map(|()| items).map_err(invalid)
        };
        // An import checks on one pass and writes on the next.
        let items = pass()?;
        assert_eq!(pass().unwrap(), items);
        let kinds = items.iter().map(|item| &item[..item.len().min(12)]);
        Ok(kinds.chain([history.format()]).collect::<String>().replace('"', ""))
    });
}

#[test]
fn codexloom() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("comms.ndjson");
    let mut ledger = Ledger::create(folder.path().join("ledger"), &Policy::default()).unwrap();
    run("codexloom", 30, scenario_files("mail/imported.txt"), |input| {
        fs::write(&path, input).unwrap();
        let head = ledger.head().unwrap();
        let mut load = || Comms::open(&path).unwrap().load_into(&mut ledger).map_err(invalid);
        match load() {
            Ok(loaded) => {
                assert_eq!(load().unwrap().head, loaded.head, "a second import added something");
                Ok(format!("{:?}", loaded.skipped_by_reason).replace('"', ""))
            }
            Err(cause) => {
                assert_eq!(ledger.head().unwrap(), head, "a bad file was imported in part");
                Err(cause)
            }
        }
    });
}
