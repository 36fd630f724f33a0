//! Notes: any JSON, kept beside the decisions.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::entry::{Content, Entry, NoteData};
use crate::{
    Error,
    domains::{
        common::{
            Receipt, Request, Row,
            operations::{
                Answer, Host, Operation, Spec, True, missing, parsed_if_given,
                registry::{List, entry},
                writes,
            },
        },
        notes::{NOTES_MAX, TEXT_BYTES_MAX},
    },
    engine::{Role, Seq},
    time::parse_time,
};

pub(crate) const ALL: List = &[entry::<AppendNote>, entry::<AppendNotes>];

pub(crate) const WRITERS: &[Role] = &[Role::Writer];

/// What a message and a note both come with.
#[derive(Args, Deserialize)]
pub(crate) struct Envelope {
    /// When the room says that it was sent
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// An idempotency key: the same content under it again is a duplicate
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
    /// On the command line, `append` itself takes this.
    #[arg(skip)]
    #[serde(skip)]
    pub expect_head: Option<u64>,
}

impl Envelope {
    pub(crate) fn append(self, host: &mut dyn Host, entry: Entry) -> Answer<EntryAppended> {
        let request = self.request(host, entry, Vec::new())?;
        Ok(host.submit(request)?.into())
    }

    fn request(
        self,
        host: &mut dyn Host,
        entry: Entry,
        mut following: Vec<Entry>,
    ) -> Answer<Request> {
        let now = host.ledger()?.callers_time()?;
        let at = self
            .at
            .map(|text| parse_time(&text, now).map_err(|cause| cause.within("--at")))
            .transpose()?;
        following.iter_mut().for_each(|it| it.at = at);
        let request =
            Request::append(Entry { at, key: self.key, ..entry }).expecting(self.expect_head);
        Ok(Request { following, ..request })
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct EntryAppended {
    ok: True,
    /// Its event, or for a duplicate the earlier one.
    pub seq: Seq,
    pub appended: usize,
    pub duplicates: usize,
    /// For notes, the version of the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
    head: Seq,
    outcomes: Vec<Row>,
    /// What weftlog then posted in the room.
    said: Vec<String>,
    /// Present if something in it was recorded as `[redacted]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    masked: Option<True>,
    /// The outcomes and the posts.
    #[serde(skip)]
    pub consequences: Vec<Row>,
}

impl From<Receipt> for EntryAppended {
    fn from(receipt: Receipt) -> Self {
        Self {
            ok: True,
            seq: receipt.seq(),
            appended: (!receipt.is_duplicate() && !receipt.events().is_empty()).into(),
            duplicates: receipt.is_duplicate().into(),
            version: receipt.events().first().and_then(Row::version),
            head: receipt.head(),
            outcomes: receipt
                .events()
                .iter()
                .filter(|row| row.outcome().is_some())
                .cloned()
                .collect(),
            said: receipt.said().collect(),
            masked: receipt.is_masked().then_some(True),
            consequences: receipt.into_events().into_iter().skip(1).collect(),
        }
    }
}

/// Keep any JSON beside the decisions
#[derive(Args, Deserialize)]
pub(crate) struct AppendNote {
    /// What it is about
    #[arg(long)]
    topic: String,
    /// One JSON value
    #[arg(long, allow_hyphen_values = true, value_name = "JSON")]
    data: String,
    #[command(flatten)]
    #[serde(flatten)]
    pub place: Place,
}

/// Where notes go.
#[derive(Args, Deserialize)]
pub(crate) struct Place {
    /// Refuse unless the topic has this many notes; 0 for a new topic
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "parsed_if_given")]
    expect_version: Option<u64>,
    #[command(flatten)]
    #[serde(flatten)]
    pub envelope: Envelope,
}

impl Place {
    fn append(self, host: &mut dyn Host, topic: &str, data: &[String]) -> Answer<EntryAppended> {
        if data.len() > NOTES_MAX
            || data.len() > 1 && data.iter().map(String::len).sum::<usize>() > TEXT_BYTES_MAX
        {
            return Err(Error::invalid(format!(
                "one append takes up to {NOTES_MAX} notes, and 1 MiB in all"
            ))
            .into());
        }
        let entry = |text: &String| {
            let data = NoteData::parse(text)
                .map_err(|cause| Error::invalid(format!("--data is not JSON: {cause}")))?;
            let content = Content::Note { topic: topic.into(), data };
            Ok::<_, Error>(Entry { content, at: None, key: None, replies: Default::default() })
        };
        let mut entries = data.iter().map(entry);
        let first = entries.next().ok_or_else(|| missing("--data <JSON>"))??;
        let request = self.envelope.request(host, first, entries.collect::<Result<_, _>>()?)?;
        let one = EntryAppended::from(
            host.submit(Request { expected_version: self.expect_version, ..request })?,
        );
        let (appended, duplicates) = (one.appended * data.len(), one.duplicates * data.len());
        let version = one.version.map(|first| first + data.len() as u64 - 1);
        Ok(EntryAppended { appended, duplicates, version, consequences: Vec::new(), ..one })
    }
}

impl Operation for AppendNote {
    const SPEC: Spec = writes("append note", WRITERS);
    type Reply = EntryAppended;

    fn run(self, host: &mut dyn Host) -> Answer<EntryAppended> {
        self.place.append(host, &self.topic, &[self.data])
    }
}

/// Append several notes to one topic, all or none
#[derive(Args, Deserialize)]
pub(crate) struct AppendNotes {
    /// What they are about
    #[arg(long)]
    topic: String,
    /// One JSON value; repeat it for each note
    #[arg(long, allow_hyphen_values = true, value_name = "JSON", required = true)]
    data: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub place: Place,
}

impl Operation for AppendNotes {
    const SPEC: Spec = writes("append notes", WRITERS);
    type Reply = EntryAppended;

    fn run(self, host: &mut dyn Host) -> Answer<EntryAppended> {
        self.place.append(host, &self.topic, &self.data)
    }
}
