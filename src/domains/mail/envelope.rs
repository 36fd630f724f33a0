//! The XML in which a message reaches an agent. It is well formed whatever the message holds.

use std::fmt::Display;

use super::{InboxItem, OwnMail, events::Response};
use crate::{text::escape, time::Timestamp};

fn element(name: &str, text: impl Display) -> String {
    format!("  <{name}>{}</{name}>\n", escape::xml(&text.to_string()))
}

fn attribute(name: &str, text: impl Display) -> String {
    format!(" {name}=\"{}\"", escape::xml(&text.to_string()))
}

fn timing(sent_at: Timestamp, now: Timestamp) -> String {
    format!("  <timing sent_at=\"{sent_at}\" current_time=\"{now}\" />\n")
}

/// Only an id and an agent's name go into a reply command, and both are safe in a shell.
fn reply_command(words: &str) -> String {
    element("reply_command", format!("weftlog {words} --body \"...\""))
}

fn wrapped(root: &str, attributes: &[String], elements: &[String], body: Option<&str>) -> String {
    let (attributes, elements) = (attributes.concat(), elements.concat());
    let body = escape::cdata(body.unwrap_or_default());
    format!("<{root} version=\"1\"{attributes}>\n{elements}  <body>{body}</body>\n</{root}>")
}

pub(crate) fn message_envelope(message: &OwnMail, now: Timestamp) -> String {
    let OwnMail { id, from, to, subject, response, status, .. } = message;
    let mut elements = vec![
        timing(message.created_at, now),
        element("from", from),
        element("to", to),
        element("subject", subject),
    ];
    elements.extend(message.reply_to.map(|id| element("reply_to", id)));
    elements.extend(message.deadline.map(|time| element("deadline", time)));
    if *response == Response::Required {
        elements.push(reply_command(&format!("msg --reply-to {id} --from {to}")));
    }
    let attributes =
        [attribute("id", id), attribute("response", response), attribute("status", status)];
    wrapped("agent_message", &attributes, &elements, message.body.as_deref())
}

pub(crate) fn item_envelope(item: &InboxItem, now: Timestamp) -> String {
    let InboxItem { id, agent, origin, from, subject, .. } = item;
    let elements = [
        timing(item.created_at, now),
        element("from", from),
        element("to", agent),
        element("subject", subject.as_deref().unwrap_or_default()),
        reply_command(&format!("inbox reply {id} --agent {agent}")),
    ];
    wrapped(
        "inbox_message",
        &[attribute("id", id), attribute("origin", origin)],
        &elements,
        item.body.as_deref(),
    )
}
