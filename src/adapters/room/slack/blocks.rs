//! A post in Block Kit. Its words are plain text, and only a card has a header or buttons.

use serde_json::{Value, json};

use super::text::escaped;
use crate::{
    domains::{
        gate::CommandResult,
        requests::{
            RequestState,
            view::{RequestKind, RequestView},
        },
    },
    text::excerpt::excerpt,
};

pub(super) const APPROVE: &str = "approve";
pub(super) const DENY: &str = "deny";
/// The id of a card's block for a denial's reason, and of the field in it.
pub(super) const REASON: &str = "reason";
/// The id of a block that every card has.
pub(super) const STATUS: &str = "status";
const SECTION_CHARS_MAX: usize = 3000;
const REASON_CHARS_MAX: usize = 400;

fn plain_text(escaped: &str) -> Value {
    json!({"type": "plain_text", "text": escaped, "emoji": false})
}

/// Escaped pieces of a text, each of which fits a section.
pub(super) fn pieces(text: &str) -> Vec<String> {
    let mut pieces = vec![String::new()];
    for c in text.chars() {
        let own = escaped(c.encode_utf8(&mut [0; 4]));
        match pieces.last_mut().filter(|last| last.len() + own.len() <= SECTION_CHARS_MAX) {
            Some(last) => last.push_str(&own),
            None => pieces.push(own),
        }
    }
    pieces
}

/// The first has the post's key as its id, by which it is known if Slack's answer is lost.
fn sections(key: &str, text: &str) -> Vec<Value> {
    let mut sections: Vec<Value> =
        pieces(text).iter().map(|it| json!({"type": "section", "text": plain_text(it)})).collect();
    sections[0]["block_id"] = key.into();
    sections
}

/// `user` is whom it mentions.
pub(super) fn post(key: &str, text: &str, user: Option<&str>) -> Value {
    let mention = user.map(|user| json!({"type": "context", "elements": [{"type": "mrkdwn", "text": format!("<@{user}>")}]}));
    mention.into_iter().chain(sections(key, text)).collect()
}

pub(super) fn card(key: &str, text: &str, request: &RequestView) -> Value {
    let mut blocks =
        vec![json!({"type": "header", "text": plain_text(&format!("Approval of {}", request.id))})];
    blocks.extend(sections(key, text));
    blocks.push(json!({"type": "context", "block_id": STATUS, "elements": [plain_text(&pieces(&status(request))[0])]}));
    let button = |action: &str, label: &str, style: &str| json!({"type": "button", "action_id": action, "text": plain_text(label), "style": style, "value": request.id});
    if request.state.is_open() {
        let field = json!({"type": "plain_text_input", "action_id": REASON, "max_length": REASON_CHARS_MAX});
        blocks.push(json!({"type": "input", "block_id": REASON, "optional": true, "label": plain_text("Your reason, if you deny it"), "element": field}));
        let approve =
            (request.state == RequestState::Pending).then(|| button(APPROVE, "Approve", "primary"));
        let buttons: Vec<Value> =
            approve.into_iter().chain([button(DENY, "Deny", "danger")]).collect();
        blocks.push(json!({"type": "actions", "block_id": "votes", "elements": buttons}));
    }
    blocks.into()
}

fn status(request: &RequestView) -> String {
    let approvers: Vec<&str> = request.approvers.iter().map(|it| it.as_str()).collect();
    let approved = if approvers.is_empty() {
        String::new()
    } else {
        format!("Approved by {}. ", approvers.join(", "))
    };
    let now = match (request.state, request.result, &request.ending) {
        (RequestState::Pending, ..) => format!(
            "It needs {} more.",
            request.needs.iter().map(|it| it.missing).max().unwrap_or(1).max(1)
        ),
        (RequestState::Approved, ..) => "It has not started.".into(),
        (_, Some(CommandResult::Ok), _) => "It succeeded.".into(),
        (_, Some(CommandResult::Failed), _) => "It failed.".into(),
        (_, Some(result), _) => format!("Its result: {result}."),
        (RequestState::Used, ..) if request.kind == RequestKind::Action => "It has started.".into(),
        (RequestState::Used, ..) => "It has been let through.".into(),
        (.., Some(ending)) => format!("It {ending}."),
        (state, ..) => format!("It is {state}."),
    };
    let reason = request
        .ending_reason
        .as_ref()
        .map(|it| format!(" Their words: \"{}\"", excerpt(it, REASON_CHARS_MAX)));
    approved + &now + &reason.unwrap_or_default()
}
