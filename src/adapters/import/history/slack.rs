//! Slack's export: a folder for each channel and a file for each day, beside lists of names.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Imported, Item, Reading, Visit, document, identity, skip, tree::Tree};
use crate::{Result, adapters::import::Options, domains::notes::Message, time::dates};

const USER_LISTS: [&str; 2] = ["org_users.json", "users.json"];
const CHANNEL_LISTS: [&str; 3] = ["channels.json", "groups.json", "mpims.json"];
const OTHER_LISTS: [&str; 5] =
    ["dms.json", "integration_logs.json", "canvases.json", "file_conversations.json", "lists.json"];

static MARKUP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<([^<>|]+)(?:\|([^<>]*))?>").expect("the pattern is valid"));
static ACCESS_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:\?|&amp;|&)(?:t|token)=xox[a-z]-[0-9A-Za-z%._-]+")
        .expect("the pattern is valid")
});

#[derive(Deserialize)]
struct Record {
    subtype: Option<String>,
    /// Kept as written: it is the id, and a float would lose digits.
    ts: Box<RawValue>,
    user: Option<String>,
    user_profile: Option<Profile>,
    bot_id: Option<String>,
    text: Option<String>,
    files: Option<Vec<serde::de::IgnoredAny>>,
    /// An edit holds the new message, or else holds the new text itself, beside the old message.
    message: Option<Box<Record>>,
    original: Option<Box<Record>>,
    /// Before 2018, what someone typed about a file was kept apart from a sentence of Slack's own.
    comment: Option<Comment>,
    file: Option<File>,
}

#[derive(Deserialize)]
struct File {
    initial_comment: Option<Comment>,
}

#[derive(Deserialize)]
struct Comment {
    user: Option<String>,
    comment: Option<String>,
}

/// slackdump keeps a thread's replies inside its first message.
#[derive(Deserialize)]
struct Thread<'a> {
    #[serde(borrow)]
    slackdump_thread_replies: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Profile {
    name: Option<String>,
}

/// A user or a channel.
#[derive(Deserialize)]
struct Listed {
    id: String,
    name: String,
    is_bot: Option<bool>,
}

pub(super) struct Channel {
    name: Option<String>,
    /// Outlives a change of name.
    id: String,
}

#[derive(Default)]
pub(super) struct Workspace {
    root: Option<PathBuf>,
    by_id: HashMap<String, Listed>,
    channel_ids: HashMap<String, String>,
}

/// Whether a file describes the workspace, and so has no messages to miss.
pub(super) fn is_listing(path: &Path) -> bool {
    USER_LISTS.iter().chain(&CHANNEL_LISTS).chain(&OTHER_LISTS).any(|name| path.ends_with(name))
}

/// A day's file is known by its name even if it is empty, or starts with an odd record.
pub(super) fn is_day(path: &Path) -> bool {
    path.file_stem().and_then(|stem| stem.to_str()?.parse::<chrono::NaiveDate>().ok()).is_some()
}

impl Workspace {
    /// The channel of a day's file. Loads the lists of its export.
    pub(super) fn channel_of(
        &mut self,
        tree: &Tree,
        day: &Path,
        options: &Options,
    ) -> Result<Channel> {
        let folder = tree.folder_of(day);
        if let Some(root) = folder.parent().filter(|root| self.root.as_deref() != Some(root)) {
            *self = Self::load(tree, root, options)?;
        }
        let name = folder.file_name().map(|name| name.to_string_lossy().into_owned());
        let id = name.as_ref().map(|name| self.channel_ids.get(name).unwrap_or(name).clone());
        Ok(Channel { name, id: id.unwrap_or_default() })
    }

    fn load(tree: &Tree, root: &Path, options: &Options) -> Result<Self> {
        let mut workspace = Self { root: Some(root.into()), ..Self::default() };
        for list in USER_LISTS.iter().chain(&CHANNEL_LISTS) {
            let Some(source) = tree.open_beside(&root.join(list))? else { continue };
            document::each_record(&source, options, &mut |record| {
                if let Ok(listed) = serde_json::from_str::<Listed>(record) {
                    if CHANNEL_LISTS.contains(list) {
                        workspace.channel_ids.insert(listed.name.clone(), listed.id.clone());
                    }
                    workspace.by_id.insert(listed.id.clone(), listed);
                }
                Ok(())
            })
            .map_err(|error| error.within(source.name()))?;
        }
        Ok(workspace)
    }

    /// Passes on a record, and then any replies that it holds.
    pub(super) fn each(&self, channel: &Channel, record: &str, visit: Visit) -> Result<()> {
        let thread = record
            .contains("slackdump_thread_replies")
            .then(|| serde_json::from_str::<Thread>(record));
        let replies =
            thread.and_then(Result::ok).into_iter().flat_map(|it| it.slackdump_thread_replies);
        let mut records = [record].into_iter().chain(replies.map(RawValue::get));
        records
            .try_for_each(|record| visit(self.read(channel, record).unwrap_or_else(Item::Skipped)))
    }

    fn read(&self, channel: &Channel, record: &str) -> Reading {
        let mut record: Record = serde_json::from_str(record).map_err(|_| skip::MALFORMED)?;
        let sent = record.stamp();
        if record.subtype.take_if(|subtype| subtype == "message_changed").is_none() {
            return self.said(channel, record, &sent, &sent).map(Item::Message);
        }
        let (original, edited) = match (record.message.take(), record.original.take()) {
            (Some(message), _) => (message.stamp(), *message),
            (None, Some(old)) => (old.stamp(), Record { text: record.text, ..*old }),
            (None, None) => return Err(skip::MALFORMED),
        };
        self.said(channel, edited, &original, &sent).map(Item::Edit)
    }

    fn said(
        &self,
        channel: &Channel,
        mut record: Record,
        id: &str,
        sent: &str,
    ) -> Result<Imported, &'static str> {
        match record.subtype.as_deref() {
            None | Some("thread_broadcast" | "reply_broadcast" | "me_message") => {}
            // Since 2018 the text of a share is what was typed, and the files are a list.
            Some("file_share") if record.files.is_some() => {}
            Some(subtype @ ("file_share" | "file_comment")) => {
                let first = record.file.and_then(|file| file.initial_comment);
                let comment = if subtype == "file_share" { first } else { record.comment };
                let (user, typed) = comment.map(|it| (it.user, it.comment)).unwrap_or_default();
                let after = record
                    .text
                    .as_deref()
                    .and_then(|it| Some(it.split_once("> and commented: ")?.1.into()));
                record.text = Some(typed.or(after).ok_or(skip::ATTACHMENT)?);
                record.user = user.or(record.user);
            }
            Some("bot_message") => return Err(skip::BOT),
            Some("tombstone" | "message_deleted") => return Err(skip::DELETED),
            Some(subtype) if subtype.starts_with("file_") => return Err(skip::ATTACHMENT),
            Some(_) => return Err(skip::SYSTEM),
        }
        let user = record.user.as_deref();
        let listed = user.and_then(|user| self.by_id.get(user));
        let is_listed_bot = listed.is_some_and(|user| user.is_bot == Some(true));
        if record.bot_id.is_some() || is_listed_bot || user == Some("USLACKBOT") {
            return Err(skip::BOT);
        }
        let profile = record.user_profile.and_then(|profile| profile.name);
        let sender = listed.map(|user| user.name.as_str()).or(profile.as_deref()).or(user);
        let body = self.plain_text(&record.text.unwrap_or_default());
        if body.trim().is_empty() && record.files.is_some() {
            return Err(skip::ATTACHMENT);
        }
        let at = dates::parse(sent, None).map_err(|_| skip::MALFORMED)?;
        let message = Message::new(sender.ok_or(skip::MALFORMED)?, body);
        let message = Message { room: channel.name.clone(), ..message };
        Imported::said(identity::id("slack", &[&channel.id, id]), message, at)
    }

    fn plain_text(&self, text: &str) -> String {
        let text = ACCESS_TOKEN.replace_all(text, "");
        let text = MARKUP.replace_all(&text, |markup: &Captures| {
            let label = markup.get(2).map(|label| label.as_str()).filter(|label| !label.is_empty());
            self.spell(&markup[1], label)
        });
        // `&amp;` goes last, so that a typed "&lt;" stays as it was typed.
        text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    }

    fn spell(&self, target: &str, label: Option<&str>) -> String {
        match (target.split_at_checked(1), label) {
            (Some((sign @ ("@" | "#"), id)), _) => {
                let listed = self.by_id.get(id).map(|listed| listed.name.as_str());
                format!("{sign}{}", label.or(listed).unwrap_or(id))
            }
            (Some(("!", group)), None) => format!("@{group}"),
            (Some(("!", _)), Some(label)) => label.to_owned(),
            // Slack made the link out of what was typed.
            (_, Some(label)) if target.ends_with(label) || target.starts_with("tel:") => {
                label.to_owned()
            }
            (_, Some(label)) => format!("{label} ({target})"),
            (_, None) => target.to_owned(),
        }
    }
}

impl Record {
    fn stamp(&self) -> String {
        self.ts.get().trim_matches('"').to_owned()
    }
}
