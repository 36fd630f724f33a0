//! Matrix events, from Element's export or a server's `/messages` reply.

use serde::Deserialize;

use super::{Imported, Item, Reading, Visit, document, identity, skip};
use crate::{
    Result,
    adapters::import::{Options, source::Source},
    domains::notes::Message,
    time::Timestamp,
};

#[derive(Deserialize)]
struct Kind {
    #[serde(rename = "type")]
    name: String,
}

#[derive(Deserialize)]
struct Event {
    event_id: String,
    sender: String,
    room_id: Option<String>,
    origin_server_ts: i64,
    content: Content,
}

#[derive(Deserialize)]
struct Content {
    msgtype: Option<String>,
    body: Option<String>,
    filename: Option<String>,
    #[serde(rename = "m.relates_to")]
    relation: Option<Relation>,
    #[serde(rename = "m.new_content")]
    replacement: Option<Box<Content>>,
}

#[derive(Deserialize)]
struct Relation {
    rel_type: Option<String>,
    event_id: Option<String>,
}

/// A server usually lists the newest event first, so edits wait for a second pass.
pub(super) fn each(source: &Source, options: &Options, visit: Visit) -> Result<()> {
    let mut has_edits = false;
    document::each(source, options, &read, &mut |item| match item {
        Item::Edit(_) => {
            has_edits = true;
            Ok(())
        }
        other => visit(other),
    })?;
    if !has_edits {
        return Ok(());
    }
    document::each(source, options, &read, &mut |item| match item {
        Item::Edit(_) => visit(item),
        _ => Ok(()),
    })
}

fn read(record: &str) -> Reading {
    let kind: Kind = serde_json::from_str(record).map_err(|_| skip::MALFORMED)?;
    match &*kind.name {
        "m.room.message" => {}
        "m.room.encrypted" => return Err(skip::ENCRYPTED),
        "m.sticker" => return Err(skip::ATTACHMENT),
        _ => return Err(skip::SYSTEM),
    }
    let Event { event_id, sender, room_id, origin_server_ts, mut content } =
        serde_json::from_str(record).map_err(|_| skip::MALFORMED)?;
    let at = Timestamp::from_millis(origin_server_ts).map_err(|_| skip::MALFORMED)?;
    let said = |event_id: &str, content: Content| {
        // Only its sender can edit a message. With the sender in the id, nobody else's edit fits.
        let id = identity::id("matrix", &[event_id, &sender]);
        let message = Message { room: room_id, ..Message::new(&sender, typed_text(content)?) };
        Imported::said(id, message, at)
    };
    let edit = content.relation.take().filter(|to| to.rel_type.as_deref() == Some("m.replace"));
    match (edit, content.replacement.take()) {
        (Some(Relation { event_id: Some(original), .. }), Some(replacement)) => {
            said(&original, *replacement).map(Item::Edit)
        }
        (Some(_), _) => Err(typed_text(content).err().unwrap_or(skip::MALFORMED)),
        (None, _) => said(&event_id, content).map(Item::Message),
    }
}

fn typed_text(content: Content) -> Result<String, &'static str> {
    let Content { msgtype, body, filename, .. } = content;
    match msgtype.as_deref() {
        None if body.is_none() => Err(skip::DELETED),
        None => Err(skip::MALFORMED),
        Some("m.text" | "m.emote") => body.ok_or(skip::MALFORMED),
        Some("m.notice") => Err(skip::BOT),
        Some("m.bad.encrypted") => Err(skip::ENCRYPTED),
        // The body is the file's name, unless another field has that: then it is a caption.
        Some("m.file" | "m.image" | "m.audio" | "m.video") => {
            body.filter(|body| filename.is_some_and(|name| name != *body)).ok_or(skip::ATTACHMENT)
        }
        Some(_) => Err(skip::SYSTEM),
    }
}
