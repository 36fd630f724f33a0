//! DiscordChatExporter's JSON.

use std::collections::HashMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{Imported, Item, Reading, identity, skip};
use crate::{domains::notes::Message, time::dates};

/// The types that a person writes, by name and by number. The exporter writes the others' prose.
const TYPED: [&str; 4] = ["Default", "Reply", "0", "19"];

#[derive(Deserialize)]
struct Record {
    id: Value,
    #[serde(rename = "type")]
    kind: Value,
    timestamp: String,
    content: Option<String>,
    author: User,
    attachments: Option<Vec<IgnoredAny>>,
    mentions: Option<Vec<User>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct User {
    #[serde(default)]
    id: Value,
    name: String,
    discriminator: Option<String>,
    nickname: Option<String>,
    is_bot: Option<bool>,
}

pub(super) fn read(channel: Option<&str>, record: &str) -> Reading {
    let record: Record = serde_json::from_str(record).map_err(|_| skip::MALFORMED)?;
    if !TYPED.contains(&&*plain(&record.kind)) {
        return Err(skip::SYSTEM);
    }
    if record.author.is_bot == Some(true) {
        return Err(skip::BOT);
    }
    let mut body = record.content.unwrap_or_default();
    if body.trim().is_empty() && record.attachments.is_some_and(|files| !files.is_empty()) {
        return Err(skip::ATTACHMENT);
    }
    if body.contains("<@") {
        body = with_names(&body, &record.mentions.unwrap_or_default());
    }
    let at = dates::parse(&record.timestamp, None).map_err(|_| skip::MALFORMED)?;
    let message =
        Message { room: channel.map(str::to_owned), ..Message::new(record.author.handle(), body) };
    Imported::said(identity::id("discord", &[&plain(&record.id)]), message, at).map(Item::Message)
}

/// Spells raw mentions as the exporter does by default.
fn with_names(body: &str, mentions: &[User]) -> String {
    let users: HashMap<_, _> = mentions.iter().map(|user| (plain(&user.id), user)).collect();
    let mut pieces = body.split("<@");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let mention = piece.split_once('>').and_then(|(id, rest)| {
            let user = users.get(id.trim_start_matches('!'))?;
            Some(["@", user.nickname.as_deref().unwrap_or(&user.name), rest])
        });
        text.extend(mention.unwrap_or(["<@", piece, ""]));
    }
    text
}

impl User {
    /// Names were unique only with their four digits, until Discord set those to zero.
    fn handle(self) -> String {
        match self.discriminator.filter(|digits| !digits.trim_matches('0').is_empty()) {
            Some(digits) => format!("{}#{digits}", self.name),
            None => self.name,
        }
    }
}

/// Ids and types are strings in some exports and numbers in others.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
