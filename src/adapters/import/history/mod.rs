//! Chat history, as other tools export it.
//!
//! Only what people typed becomes a message. Every other record is skipped with its reason.

mod discord;
mod document;
mod identity;
mod irc;
mod load;
mod matrix;
mod slack;
mod table;
mod tree;

use std::{
    os::unix::fs::FileTypeExt,
    path::{Path, PathBuf},
};

use chrono::NaiveDate;
pub(super) use load::Loaded;

use self::{document::Export, tree::Tree};
use super::{Options, Source, layout::Head, rows::Layout};
use crate::{
    Error, Result,
    domains::notes::{Entry, Message},
    time::{Timestamp, dates},
};

// A doc comment here would become a command's help.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct HistoryOptions {
    #[command(flatten)]
    pub(crate) file: Options,
    /// The day on which an IRC log starts, if its lines have only a time
    #[arg(long, value_name = "DATE", value_parser = day)]
    pub(crate) date: Option<NaiveDate>,
    /// The room to file the messages under [default: the one that the export names]
    #[arg(long)]
    pub(crate) room: Option<String>,
    /// The most that a zip may unpack to [default: 200 times its size, from 256 MiB to 8 GiB]
    #[arg(long, value_name = "MIB")]
    pub(crate) unpack_limit: Option<u64>,
}

fn day(text: &str) -> Result<NaiveDate, &'static str> {
    let time = dates::parse(text, None).map_err(|_| "write it as 2026-03-04")?;
    Ok(time.utc().date_naive())
}

/// One record of an export.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Item {
    Message(Imported),
    /// New text for the message that has this id, at the time of the edit.
    Edit(Imported),
    /// Why the record is not a message, from [`skip`].
    Skipped(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Imported {
    /// The same in every export that has the message, and never derived from its text.
    pub(crate) id: String,
    /// A validated message with no key.
    pub(crate) entry: Entry,
}

/// The reasons for skipping a record. Scripts rely on these words.
mod skip {
    pub(super) const ACTION: &str = "action";
    pub(super) const ATTACHMENT: &str = "attachment";
    pub(super) const BOT: &str = "bot";
    pub(super) const DELETED: &str = "deleted";
    pub(super) const EMPTY: &str = "empty";
    pub(super) const ENCRYPTED: &str = "encrypted";
    pub(super) const MALFORMED: &str = "malformed";
    pub(super) const SYSTEM: &str = "system";
    pub(super) const UNKNOWN_FILE: &str = "unknown-file";
}

type Visit<'a> = &'a mut dyn FnMut(Item) -> Result<()>;
/// What a record holds, or the reason for skipping it.
type Reading = Result<Item, &'static str>;

/// An export that has been recognised, and can be read any number of times.
pub(crate) struct History {
    content: Content,
    options: HistoryOptions,
}

enum Content {
    Rows(Source, Layout),
    Irc(Source),
    /// JSON files, each with what it was recognised as.
    Documents(Tree, Vec<(PathBuf, Option<Export>)>),
}

impl History {
    /// Opens a file, a folder, a zip or `-`, and finds its format.
    pub(crate) fn open(path: &Path, options: &HistoryOptions) -> Result<Self> {
        let content = if path.is_dir() {
            documents(Tree::Folder, tree::json_files(path)?, path, options)?
        } else {
            // A whole export can be one line, but what a device gives may never end.
            let source = if path.metadata().is_ok_and(|file| file.file_type().is_char_device()) {
                Source::open(path)?
            } else {
                Source::open_with_line_limit(path, usize::MAX)?
            };
            let within = |error: Error| error.within(source.name());
            match Tree::zip(&source, options.unpack_limit).map_err(within)? {
                Some((tree, members)) => documents(tree, members, path, options)?,
                None => single_file(&source, path, options).map_err(within)?,
            }
        };
        Ok(Self { content, options: options.clone() })
    }

    /// `slack`, `discord`, `element`, `matrix`, `irc`, `csv`, `jsonl`, or `mixed` for a folder.
    pub(crate) fn format(&self) -> &'static str {
        match &self.content {
            Content::Rows(_, Layout::Json(_)) => "jsonl",
            Content::Rows(_, Layout::Table(_)) => "csv",
            Content::Irc(_) => "irc",
            Content::Documents(_, members) => {
                let names =
                    members.iter().filter_map(|(_, export)| export.as_ref().map(Export::name));
                names
                    .reduce(|one, other| if one == other { one } else { "mixed" })
                    .unwrap_or("mixed")
            }
        }
    }

    /// Passes on every record, and stops at the first error, its own or the visitor's.
    pub(crate) fn each(&self, visit: &mut dyn FnMut(Item) -> Result<()>) -> Result<()> {
        let mut checked = |mut item: Item| {
            if let Item::Message(imported) | Item::Edit(imported) = &mut item {
                if let (Some(room), crate::domains::notes::Content::Message(message)) =
                    (&self.options.room, &mut imported.entry.content)
                {
                    message.room = Some(room.clone());
                }
                imported.entry.validate()?;
            }
            visit(item)
        };
        let options = &self.options;
        match &self.content {
            Content::Rows(source, layout) => table::each(source, layout, options, &mut checked)
                .map_err(|error| error.within(source.name())),
            Content::Irc(source) => irc::each(source, options, &mut checked)
                .map_err(|error| error.within(source.name())),
            Content::Documents(tree, members) => {
                each_document(tree, members, &options.file, &mut checked)
            }
        }
    }
}

fn single_file(source: &Source, path: &Path, options: &HistoryOptions) -> Result<Content> {
    let head = Head::read(source, &options.file)?;
    head.check_unfenced()?;
    if head.lines.is_empty() {
        return Err(Error::invalid("the file is empty"));
    }
    if head.is_json() {
        return Ok(match document::recognise(source, &options.file)? {
            Some(export) => {
                Content::Documents(Tree::File(source.clone()), vec![(path.into(), Some(export))])
            }
            None => Content::Rows(source.clone(), Layout::Json(table::row_from_json)),
        });
    }
    // WeeChat's log is a table with no header, and a line of chat can look like a header.
    let first_said = head.lines.iter().find(|(_, line)| irc::is_message(line));
    let is_above_chat = |line| first_said.is_none_or(|(said, _)| line < *said);
    match head.table_of_entries() {
        Ok(Some(table)) if is_above_chat(table.line) => {
            Ok(Content::Rows(source.clone(), Layout::Table(Box::new(table))))
        }
        _ if irc::is_log(&head) => Ok(Content::Irc(source.clone())),
        Err(error) => Err(error),
        Ok(_) => Err(head.header_fault().unwrap_or_else(|| {
            Error::invalid(
                "not a Slack, Discord, Element or Matrix export, an IRC log, CSV or JSON Lines",
            )
        })),
    }
}

fn documents(
    tree: Tree,
    paths: Vec<PathBuf>,
    root: &Path,
    options: &HistoryOptions,
) -> Result<Content> {
    let mut members = Vec::new();
    for path in paths {
        let source = tree.open(&path)?;
        let export = document::recognise(&source, &options.file)
            .map_err(|error| error.within(source.name()))?;
        let export = export.or_else(|| slack::is_day(&path).then_some(Export::Slack));
        if export.is_some() || !slack::is_listing(&path) {
            members.push((path, export));
        }
    }
    if members.iter().all(|(_, export)| export.is_none()) {
        let cause = "holds no messages from Slack, Discord, Element or Matrix; \
                     import logs, CSV and JSON Lines one file at a time";
        return Err(Error::invalid(cause).within(root.display()));
    }
    Ok(Content::Documents(tree, members))
}

fn each_document(
    tree: &Tree,
    members: &[(PathBuf, Option<Export>)],
    options: &Options,
    visit: Visit,
) -> Result<()> {
    let mut workspace = slack::Workspace::default();
    for (path, export) in members {
        let Some(export) = export else {
            visit(Item::Skipped(skip::UNKNOWN_FILE))?;
            continue;
        };
        let source = tree.open(path)?;
        match export {
            Export::Slack => {
                let channel = workspace.channel_of(tree, path, options)?;
                document::each_record(&source, options, &mut |record| {
                    workspace.each(&channel, record, visit)
                })
            }
            Export::Discord { channel } => document::each(
                &source,
                options,
                &|record| discord::read(channel.as_deref(), record),
                visit,
            ),
            Export::Element | Export::Matrix => matrix::each(&source, options, visit),
        }
        .map_err(|error| error.within(source.name()))?;
    }
    Ok(())
}

impl Imported {
    /// A message of an export, unless it has no text.
    fn said(id: String, message: Message, at: Timestamp) -> Result<Self, &'static str> {
        if message.body.trim().is_empty() {
            return Err(skip::EMPTY);
        }
        Ok(Self { id, entry: Entry::from(message).at(at) })
    }
}

#[cfg(test)]
mod tests;
