//! `append`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{App, Done, output::Output};
use crate::{
    Error,
    adapters::import::{self, Source, read_text},
    domains::{
        common::{
            describe,
            operations::{Host, Operation},
        },
        notes::{
            Entry, Message,
            operations::{AppendNote, AppendNotes, EntryAppended, Envelope},
        },
    },
    engine::Seq,
    text::count,
};

/// Record a message, a note, or a file of them
#[derive(Args)]
#[command(
    arg_required_else_help = true,
    after_help = "Examples:
  weftlog append message --sender @alice:example.org --body '@loom_concierge dispatch #42'
  weftlog append note --topic release --data '{\"version\":3}' --key release-3
  weftlog append notes --topic orders/7 --expect-version 0 --data '{\"total\":40}' --data '{\"paid\":true}'
  weftlog append --file chat.jsonl --expect-head 2"
)]
pub(super) struct Append {
    #[command(subcommand)]
    one: Option<One>,
    /// JSON Lines or CSV; - is standard input. A file with a bad row appends nothing
    #[arg(long)]
    file: Option<PathBuf>,
    /// Refuse unless this is the last event
    #[arg(long, global = true, value_name = "SEQ")]
    expect_head: Option<u64>,
    #[command(flatten)]
    options: import::Options,
}

#[derive(Subcommand)]
enum One {
    /// Say something in the embedded room, as a person
    Message {
        /// Who says it
        #[arg(long, allow_hyphen_values = true)]
        sender: String,
        /// What they say
        #[arg(long, allow_hyphen_values = true, required_unless_present = "body_file")]
        body: Option<String>,
        /// Take the body from a file; - is standard input
        #[arg(long, conflicts_with = "body", value_name = "FILE")]
        body_file: Option<PathBuf>,
        /// Who it is addressed to [default: a leading mention, else everyone]
        #[arg(long)]
        to: Option<String>,
        /// Where it is said [default: the policy's room, else main]
        #[arg(long)]
        room: Option<String>,
        /// The event that it replies to, such as the card of a request
        #[arg(long, value_name = "SEQ")]
        reply_to: Option<u64>,
        #[command(flatten)]
        envelope: Envelope,
    },
    Note(AppendNote),
    Notes(AppendNotes),
}

impl Append {
    pub(super) fn run(self, app: &mut App) -> Done {
        let Self { one, file, expect_head, options } = self;
        match (one, file) {
            (
                Some(One::Message { sender, body, body_file, to, room, reply_to, mut envelope }),
                None,
            ) => {
                let body =
                    body_file.map_or(Ok(body.unwrap_or_default()), |path| read_text(&path))?;
                envelope.expect_head = expect_head;
                let entry = Entry::from(Message { sender, body, to, room });
                let entry = reply_to.map(Seq).into_iter().fold(entry, Entry::reply_to);
                app.with_effects(|app| {
                    Ok(envelope.append(app, entry).map(|it| print(app.out(), &it))?)
                })
            }
            (Some(One::Note(mut note)), None) => {
                note.place.envelope.expect_head = expect_head;
                app.with_effects(|app| Ok(note.run(app).map(|it| print(app.out(), &it))?))
            }
            (Some(One::Notes(mut notes)), None) => {
                notes.place.envelope.expect_head = expect_head;
                app.with_effects(|app| Ok(notes.run(app).map(|it| print(app.out(), &it))?))
            }
            (None, Some(file)) => {
                let source = Source::open(&file)?;
                app.with_effects(|app| {
                    let entries = || import::entries(&source, &options);
                    let done = app.ledger()?.load("line", expect_head.map(Seq), entries)??;
                    let (appended, duplicates) =
                        (count(done.appended, "row"), count(done.duplicates, "duplicate"));
                    app.out().answer(
                        &done,
                        format!(
                            "Appended {appended}, with {duplicates}. The head is {}.",
                            done.head
                        ),
                    );
                    Ok(())
                })
            }
            _ => Err(Error::invalid("give one of `message`, `note`, `notes` and --file").into()),
        }
    }
}

fn print(out: &mut Output, appended: &EntryAppended) {
    let done = if appended.duplicates > 0 { "Already recorded" } else { "Recorded" };
    let (first, count) = (appended.seq, (appended.appended + appended.duplicates) as u64);
    let events = if count > 1 {
        format!("events {first} to {}", first.0 + count - 1)
    } else {
        format!("event {first}")
    };
    let version = appended.version.map(|it| {
        format!(", {} version {it} of the topic", if count > 1 { "up to" } else { "which is" })
    });
    out.answer(appended, format!("{done} as {events}{}.", version.unwrap_or_default()));
    if !out.is_json {
        for row in &appended.consequences {
            out.line(format!("  {}: {}", row.kind(), describe::event(row)));
        }
    }
}
