//! What the room is told of delegations and cards.

use super::events::{DelegationId, DelegationOutcome, Mode};
use crate::{
    domains::{
        State,
        common::{PostContext, PostDraft},
    },
    engine::Sender,
};

pub(super) fn post(cx: &PostContext, outcome: &DelegationOutcome) -> Option<PostDraft> {
    Some(match outcome {
        DelegationOutcome::Held { id, capability, sender, room, .. }
        | DelegationOutcome::Repeated { id, capability, sender, room, is_committed: false } => {
            PostDraft {
                to: Some(sender.clone()),
                ..cx.concierge(room, held(cx, *id, capability, sender))
            }
        }
        DelegationOutcome::Repeated { id, capability, sender, room, .. } => {
            let text =
                format!("{capability} is already delegated as {id}, so nothing has changed.");
            PostDraft { to: Some(sender.clone()), ..cx.concierge(room, text) }
        }
        DelegationOutcome::Revoked { id, capability, sender, room: Some(room) } => {
            let text =
                format!("{capability} ({id}) is revoked, and its open approval cards are void.");
            PostDraft { to: Some(sender.clone()), ..cx.concierge(room, text) }
        }
        DelegationOutcome::Discarded { id, capability, sender } => {
            let room = cx.input.event.room()?;
            let text = format!("{capability} ({id}) is discarded, and nothing was delegated.");
            PostDraft { to: Some(sender.clone()), ..cx.concierge(room, text) }
        }
        DelegationOutcome::CardDenied { card, sender, .. } => {
            let room = cx.input.event.room()?;
            PostDraft {
                to: Some(sender.clone()),
                ..cx.concierge(room, format!("{card} is denied."))
            }
        }
        DelegationOutcome::Revoked { room: None, .. }
        | DelegationOutcome::Committed { .. }
        | DelegationOutcome::CardRaised { .. }
        | DelegationOutcome::CardApproved { .. }
        | DelegationOutcome::CardVoided { .. }
        | DelegationOutcome::Authorized { .. }
        | DelegationOutcome::NotAuthorized { .. } => return None,
    })
}

/// A proposal, and never "you have granted": the words may have been ordinary speech.
fn held(cx: &PostContext, id: DelegationId, capability: &str, operator: &Sender) -> String {
    if cx.session.state().policy.requests().is_some() {
        return format!(
            "Did you mean to delegate {capability}? It is only held, and nothing is allowed yet. To commit it \
             with a card for each action, send `commit {id}`; with none, `commit {id} standing`. Add \
             `for 2h` or `5 uses` to bound it. To throw it away, send `discard {id}`."
        );
    }
    format!(
        "Did you mean to delegate {capability}? I propose it for all scopes (*), with approval mode {mode}, \
         and it is only held: nothing is allowed yet. To commit it, run \
         `weftlog delegation commit {id} --by {operator}`; to discard it, \
         `weftlog delegation discard {id} --by {operator}`.",
        mode = Mode::default()
    )
}

pub(super) fn nothing_revoked(state: &State, in_force: &[DelegationId]) -> String {
    let grants = in_force.iter().filter_map(|id| Some((id, state.delegations.grants.get(id)?)));
    let named: Vec<String> = grants.map(|(id, it)| format!("{} ({id})", it.capability)).collect();
    format!(
        "That names no delegation, so nothing was revoked. Still held or in force: {}.",
        named.join(", ")
    )
}
