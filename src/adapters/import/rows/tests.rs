use serde_json::json;

use super::*;
use crate::domains::notes::{Message, TEXT_BYTES_MAX};

fn read_with(text: &str, date_order: Option<DateOrder>) -> Result<Vec<Entry>> {
    let options = Options { date_order, ..Options::default() };
    entries(&Source::holding(text), &options)?.map(|row| Ok(row?.1)).collect()
}

fn read(text: &str) -> Result<Vec<Entry>> {
    read_with(text, None)
}

#[test]
fn files_as_people_save_them_equal_the_clean_one() {
    let said =
        |sender, body, at: &str| Entry::from(Message::new(sender, body)).at(at.parse().unwrap());
    let expected = [
        said("ann", " yes, go ", "2026-03-04T10:00:00Z"),
        said("bo", "no", "2026-03-25T09:30:00Z"),
    ];
    for text in [
        "{\"sender\":\"ann\",\"body\":\" yes, go \",\"at\":\"2026-03-04T10:00:00Z\"}\r\n \r\n\
         \u{feff}{\"kind\":\"message\",\"sender\":\"bo\",\"body\":\"no\",\"to\":null,\"at\":1774431000}",
        "at,sender,body\n2026-03-04 10:00,ann,\" yes, go \"\n2026-03-25 09:30,bo,no\n",
        "sep=;\nChat, March;;\n;;\nBODY ;Sender;At;\n yes, go ;ann;04.03.2026 10:00;\nno;bo;25.03.2026 9:30\n;;",
        "Date\tTime\tFrom\tText\tNotes\r3/4/26\t10:00 AM\tann\t yes, go \tx\r3/25/26\t9:30 AM\tbo\tno\r",
        "sender, body, at\nann, \" yes, go \", 4 Mar 2026 10:00\nbo, no, 46106.3958333",
    ] {
        assert_eq!(read(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn notes_keep_their_data_and_key() {
    let expected =
        [Entry::note("build", json!({"ok": true})).key("k"), Entry::note("t", json!(null))];
    let lines = r#"{"kind":"note","topic":"build","data":{"ok":true},"key":"k"}
        {"kind":"note","topic":"t","data":null}"#;
    assert_eq!(read(lines).unwrap(), expected);
    let table =
        "kind,sender,body,topic,data,key\nnote,,,build,\"{\"\"ok\"\":true}\",k\nNote,,,t,null,";
    assert_eq!(read(table).unwrap(), expected);
}

#[test]
fn errors_name_the_line_and_the_field() {
    for (text, expected) in [
        (r#"{"sender":"a","bdoy":"b"}"#, "line 1: unknown field `bdoy`"),
        (r#"{"sender":"a","body":"b","body":"c"}"#, "line 1: duplicate field `body`"),
        (r#"{"sender":"a","body":7}"#, "line 1: `body`: invalid type: integer `7`"),
        (r#"{"sender":"a","body":"b","at":7}"#, "line 1: `at`: `7` is not a time"),
        (r#"{"sender":" ","body":"b"}"#, "line 1: `sender` is empty"),
        (r#"{"sender":"a"}"#, "line 1: `body` is missing"),
        (r#"{"sender":"a","body":"b"} {}"#, "line 1: not valid JSON at column 27"),
        (r#"{"sender":"a","body":"b"#, "line 1: `body`: the line ends in the middle"),
        (r#"{"topic":"t","data":1}"#, "line 1: `topic` is not a field of the `kind` message"),
        (r#"{"command":"x","kind":"relay.accepted"}"#, "line 1: `kind` is `relay.accepted`"),
        (r#"[{"sender":"a","body":"b"}]"#, "line 1: expected one JSON object a line"),
        ("\nhello", "line 2: expected a JSON object, or a CSV header"),
        ("```csv\nsender,body\n```", "line 1: remove the Markdown code fence"),
        ("sender,at\na,", "line 1: the header has no `body` column"),
        ("sender,body,rooom\n", "line 1: unknown column `rooom`; did you mean `room`?"),
        ("sender,body,Body\n", "line 1: two columns are named `body`"),
        ("sender,body\na,\"x\ny\"\nb,yes, go", "line 4: the row has 3 cells and the header 2"),
        ("a,b,c\nsender,body,room", "line 1: a row is above the header, line 2"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.starts_with(&format!("example: {expected}")), "{error}");
    }
}

#[test]
fn an_ambiguous_date_needs_the_flag() {
    let text = "sender,body,at\na,b,03/04/2026\n";
    assert!(read(text).unwrap_err().to_string().contains("--date-order dmy"));
    assert!(read(&format!("{text}a,b,13/04/2026\na,b,04/13/2026")).is_err());
    let at = |order| read_with(text, Some(order)).unwrap()[0].at.unwrap().to_string();
    assert_eq!(at(DateOrder::Dmy), "2026-04-03T00:00:00Z");
    assert_eq!(at(DateOrder::Mdy), "2026-03-04T00:00:00Z");
}

#[test]
fn limits_are_exact() {
    let escaped = |bytes| format!(r#"{{"sender":"a","body":"{}"}}"#, r"\u0001".repeat(bytes));
    assert!(read(&escaped(TEXT_BYTES_MAX)).is_ok());
    assert!(read(&escaped(TEXT_BYTES_MAX + 1)).unwrap_err().to_string().ends_with("1 MiB"));
    let nested = |levels| {
        let data = "[".repeat(levels) + &"]".repeat(levels);
        read(&format!(r#"{{"kind":"note","topic":"[[\"[[","data":{data}}}"#))
    };
    assert!(nested(64).is_ok());
    for levels in [65, 100_000] {
        assert!(nested(levels).unwrap_err().to_string().ends_with("deeper than 64 levels"));
    }
}

#[test]
fn a_file_with_no_rows_has_no_entries() {
    for text in ["", "\u{feff}", " \n\n", "sender,body\n"] {
        assert_eq!(read(text).unwrap(), []);
    }
}
