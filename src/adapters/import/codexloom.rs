//! CodexLoom's `comms.ndjson`, as inert history in the final states that CodexLoom would show.
//!
//! Each line is a whole snapshot of one message, and the last for an id wins. Only the position of
//! that line and a few links are kept for each message, so bodies never pile up in memory.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};

use super::{at_line, history::Loaded};
use crate::{
    Error, Result,
    domains::{
        Ask,
        common::Ledger,
        mail::{ForeignMail, MailAsk, MailFact, import_key},
        notes::TEXT_BYTES_MAX,
    },
    engine::NAME_BYTES_MAX,
    time::{Timestamp, dates},
};

const FILE_NAME: &str = "comms.ndjson";
const LINE_BYTES_MAX: u64 = 17 << 20;

type Fields = Map<String, Value>;

/// What the first pass keeps of a message's last snapshot.
struct Latest {
    offset: u64,
    reply_to: Option<String>,
    /// For a reply that was delivered: who sent it, and when it arrived.
    arrival: Option<(String, Value)>,
}

pub(crate) struct Comms {
    path: PathBuf,
    reader: BufReader<File>,
}

impl Comms {
    /// `None` unless `path` is such a file, or a data directory that holds one.
    pub(crate) fn open(path: &Path) -> Option<Self> {
        let path = if path.is_dir() { path.join(FILE_NAME) } else { path.into() };
        let reader = BufReader::new(File::open(Some(&path).filter(|path| path.is_file())?).ok()?);
        let mut comms = Self { path, reader };
        let mut first = Vec::new();
        while first.trim_ascii().is_empty() && comms.read_line(&mut first).ok()? {}
        let is_snapshot = parse(&first).is_ok_and(|line| {
            ["id", "from", "to"].iter().all(|name| line["message"].get(name).is_some())
        });
        (is_snapshot || comms.path.ends_with(FILE_NAME)).then_some(comms)
    }

    fn read_line(&mut self, line: &mut Vec<u8>) -> Result<bool> {
        line.clear();
        let read = self.reader.by_ref().take(LINE_BYTES_MAX).read_until(b'\n', line);
        read.map(|count| count > 0).map_err(Error::invalid)
    }

    pub(crate) fn load_into(mut self, ledger: &mut Ledger) -> Result<Loaded> {
        ledger.release();
        let mut loaded = Loaded { format: "codexloom", ..Loaded::default() };
        let (order, latest) =
            self.survey(&mut loaded).map_err(|cause| cause.within(self.path.display()))?;
        let mut answers: HashMap<&str, &(String, Value)> = HashMap::new();
        for reply in order.iter().map(|id| &latest[id]) {
            if let (Some(root), Some(arrival)) = (&reply.reply_to, &reply.arrival) {
                answers.entry(root).or_insert(arrival);
            }
        }
        let mut line = Vec::new();
        let done = ledger.load_history(order.iter().map(|id| {
            self.reader.seek(SeekFrom::Start(latest[id].offset)).map_err(Error::invalid)?;
            self.read_line(&mut line)?;
            let mut message = snapshot(&line)?.unwrap_or_default();
            if let Some((by, at)) =
                answers.get(id.as_str()).filter(|_| text(&message, "status") == "open")
            {
                close(&mut message, "answered", "reply", by, at.clone());
            }
            let ancestors =
                std::iter::successors(Some(id), |id| latest.get(*id)?.reply_to.as_ref());
            let thread = ancestors.take(order.len() + 1).last().unwrap_or(id);
            request(message, thread)
        }))?;
        let skipped = loaded.skipped_by_reason.values().sum();
        Ok(Loaded {
            messages: done.appended,
            duplicates: done.duplicates,
            head: done.head,
            skipped,
            ..loaded
        })
    }

    /// Checks every line. Gives the ids in order of first appearance, and where each was last seen.
    fn survey(&mut self, loaded: &mut Loaded) -> Result<(Vec<String>, HashMap<String, Latest>)> {
        self.reader.rewind().map_err(Error::invalid)?;
        let (mut order, mut latest, mut line, mut offset) =
            (Vec::new(), HashMap::new(), Vec::new(), 0);
        let mut skip = |reason| *loaded.skipped_by_reason.entry(reason).or_default() += 1;
        for number in 1.. {
            offset += line.len() as u64;
            if !self.read_line(&mut line)? {
                break;
            }
            // A whole file whose lines end in CR alone would otherwise pass for one torn line.
            let is_torn = !line.ends_with(b"\n")
                && !line.trim_ascii().contains(&b'\r')
                && (line.len() as u64) < LINE_BYTES_MAX;
            let message = match snapshot(&line) {
                _ if line.trim_ascii().is_empty() => continue,
                Ok(Some(message)) => message,
                Ok(None) => {
                    skip("no-id");
                    continue;
                }
                Err(_) if is_torn && parse(&line).is_err() => {
                    skip("torn-last-line");
                    continue;
                }
                Err(cause) => return Err(at_line(number, cause)),
            };
            let set = |name: &str| message.get(name).filter(|value| **value != "");
            let arrived_at = set("deliveredAt")
                .or(set("updatedAt"))
                .or(set("createdAt"))
                .cloned()
                .unwrap_or_default();
            let arrival = (text(&message, "deliveryStatus") == "delivered")
                .then(|| (text(&message, "from").into(), arrived_at));
            let reply_to =
                Some(text(&message, "replyTo")).filter(|id| !id.is_empty()).map(String::from);
            let id = text(&message, "id").to_owned();
            if latest
                .insert(
                    id.clone(),
                    Latest { offset, arrival: arrival.filter(|_| reply_to.is_some()), reply_to },
                )
                .is_none()
            {
                order.push(id);
            }
        }
        Ok((order, latest))
    }
}

fn parse(line: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line))
}

fn text<'a>(message: &'a Fields, name: &str) -> &'a str {
    message.get(name).and_then(Value::as_str).unwrap_or_default()
}

/// A line's message in normal form; `None` if it has no id.
fn snapshot(line: &[u8]) -> Result<Option<Fields>> {
    let mut line =
        parse(line).map_err(|cause| Error::invalid(format!("it is not JSON: {cause}")))?;
    let Some(Value::Object(mut message)) = line.get_mut("message").map(Value::take) else {
        return Ok(None);
    };
    if text(&message, "id").is_empty() {
        return Ok(None);
    }
    for name in
        ["id", "from", "to", "replyTo", "status", "resolution", "deliveryStatus", "handlingStatus"]
    {
        if text(&message, name).len() > NAME_BYTES_MAX / 2 {
            return Err(Error::invalid(format!(
                "`{name}` is longer than {} bytes",
                NAME_BYTES_MAX / 2
            )));
        }
    }
    let rest: usize = message
        .iter()
        .filter(|(name, _)| *name != "body")
        .map(|(_, value)| value.to_string().len())
        .sum();
    if text(&message, "body").len() > TEXT_BYTES_MAX || rest > TEXT_BYTES_MAX / 2 {
        return Err(Error::invalid("the message is over the limit of 1 MiB"));
    }
    created_at(&message)?;
    normalise(&mut message);
    Ok(Some(message))
}

fn created_at(message: &Fields) -> Result<Option<Timestamp>> {
    let written = Some(text(message, "createdAt")).filter(|written| !written.is_empty());
    let time = written.map(|it| dates::parse(it, None).map_err(|cause| cause.in_file(it)));
    time.transpose().map_err(|cause| cause.within("`createdAt`"))
}

fn close(message: &mut Fields, status: &str, resolution: &str, by: &str, at: Value) {
    let closed = [
        ("status", json!(status)),
        ("resolution", json!(resolution)),
        ("resolvedBy", json!(by)),
        ("resolvedAt", at),
    ];
    message.extend(closed.map(|(name, value)| (name.to_owned(), value)));
}

/// The repairs that CodexLoom makes to older records as it loads them, in its order.
fn normalise(message: &mut Fields) {
    let get = |message: &Fields, name| text(message, name).to_owned();
    let set = |message: &mut Fields, name: &str, value: &str| {
        drop(message.insert(name.into(), value.into()))
    };
    for (name, alias) in
        [("deliveredAgentId", "deliveredSessionId"), ("deliveredSessionId", "deliveredAgentId")]
    {
        if text(message, name).is_empty() && !text(message, alias).is_empty() {
            set(message, name, &get(message, alias));
        }
    }
    if matches!(text(message, "status"), "" | "queued" | "delivering" | "failed") {
        set(message, "status", if text(message, "response") == "none" { "closed" } else { "open" });
    }
    let has_turn = !text(message, "deliveredTurnId").is_empty();
    match text(message, "deliveryStatus") {
        "" if has_turn => set(message, "deliveryStatus", "delivered"),
        "" | "delivering" => set(message, "deliveryStatus", "queued"),
        _ => {}
    }
    let error = get(message, "lastDeliveryError");
    if text(message, "deliveryStatus") == "queued" && error.contains("delivery Turn interrupted") {
        set(message, "deliveryStatus", "delivered");
        set(message, "handlingStatus", "interrupted");
        set(message, "lastHandlingError", &error);
        message.shift_remove("lastDeliveryError");
    }
    let delivery = get(message, "deliveryStatus");
    if delivery == "delivered" && has_turn && text(message, "deliveryMode").is_empty() {
        set(message, "deliveryMode", "turn_start");
    }
    match (text(message, "handlingStatus"), delivery.as_str()) {
        ("", "queued" | "failed") => set(message, "handlingStatus", "pending"),
        ("", "delivered") => set(message, "handlingStatus", "completed"),
        _ => {}
    }
    if delivery == "cancelled" && text(message, "status") == "open" {
        let (by, at) =
            (get(message, "from"), message.get("updatedAt").cloned().unwrap_or_default());
        close(message, "closed", "cancelled", &by, at);
    }
}

fn request(mut message: Fields, thread: &str) -> Result<(Ask, Option<Timestamp>)> {
    let field = |name| text(&message, name).to_owned();
    let optional = |name| Some(field(name)).filter(|value| !value.is_empty());
    let mail = ForeignMail {
        id: field("id"),
        thread: thread.into(),
        from: field("from"),
        to: field("to"),
        status: field("status"),
        resolution: optional("resolution"),
        delivery: field("deliveryStatus"),
        handling: optional("handlingStatus"),
    };
    let (body, subject, at) = (field("body"), field("subject"), created_at(&message)?);
    message.retain(|name, _| name != "body" && name != "subject");
    let (key, record) = (Some(import_key(&mail.id)), Value::from(message).to_string());
    Ok((
        MailAsk { fact: MailFact::Imported(mail), texts: vec![body, subject, record], key }.into(),
        at,
    ))
}
