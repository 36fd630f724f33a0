//! Notes: any JSON, kept beside the decisions.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::entry::{Content, Entry, NoteData};
use crate::{
    Error,
    domains::common::{
        Receipt, Request, Row,
        operations::{
            Answer, Host, OPERATORS, Operation, Spec, True,
            registry::{List, entry},
            writes,
        },
    },
    engine::Seq,
    time::parse_time,
};

pub(crate) const ALL: List = &[entry::<AppendNote>];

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
        let now = host.ledger()?.callers_time()?;
        let at = self.at.map(|text| parse_time(&text, now).map_err(|cause| cause.within("--at")));
        let entry = Entry { at: at.transpose()?, key: self.key, ..entry };
        Ok(host.submit(Request::append(entry).expecting(self.expect_head))?.into())
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct EntryAppended {
    ok: True,
    /// Its event, or for a duplicate the earlier one.
    pub seq: Seq,
    appended: u8,
    pub duplicates: u8,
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
    pub envelope: Envelope,
}

impl Operation for AppendNote {
    const SPEC: Spec = writes("append note", OPERATORS);
    type Reply = EntryAppended;

    fn run(self, host: &mut dyn Host) -> Answer<EntryAppended> {
        let data = NoteData::parse(&self.data)
            .map_err(|cause| Error::invalid(format!("--data is not JSON: {cause}")))?;
        let content = Content::Note { topic: self.topic, data };
        self.envelope
            .append(host, Entry { content, at: None, key: None, replies: Default::default() })
    }
}
