//! The list of domains. Each folder has its events, readers, pure rules, operations and descriptions.
//!
//! `common` puts them together as one state machine, and `audit` reads the log of all of them.

pub(crate) mod access;
pub(crate) mod audit;
pub(crate) mod common;
pub(crate) mod delegation;
pub(crate) mod desk;
pub(crate) mod gate;
pub(crate) mod mail;
pub(crate) mod notes;
pub(crate) mod policy;
pub(crate) mod requests;
pub(crate) mod room;

use serde::{Deserialize, Serialize};

use crate::engine::{Meta, Seq};

// In the order in which they see each event.
common::domains! {
    Policy: policy::POLICY, policy::PolicyAsk, policy::PolicyExtensionFact, policy::PolicyExtensionOutcome;
    Gate: gate::GATE, gate::GateAsk, gate::GateExtensionFact, gate::GateExtensionOutcome;
    Room: room::ROOM, room::RoomAsk, room::RoomExtensionFact, room::RoomExtensionOutcome;
    Delegation: delegation::DELEGATION, delegation::DelegationAsk, delegation::DelegationExtensionFact, delegation::DelegationExtensionOutcome;
    Requests: requests::REQUESTS, requests::RequestsAsk, requests::RequestsExtensionFact,
        requests::RequestsExtensionOutcome;
    Mail: mail::MAIL, mail::MailAsk, mail::MailExtensionFact, mail::MailExtensionOutcome;
    Desk: desk::DESK, desk::DeskRequest, desk::DeskExtensionFact, desk::DeskExtensionOutcome;
    Notes: notes::NOTES, notes::EntryAsk, notes::NotesExtensionFact, notes::NotesExtensionOutcome;
    Access: access::ACCESS, access::AccessAsk, access::AccessExtensionFact, access::AccessExtensionOutcome;
}

/// The fold of every domain's rules over the log. Nothing in it grows with the log's length.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub meta: Meta,
    #[serde(with = "policy::stored")]
    pub policy: policy::Policy,
    /// The event that brought `policy` into force.
    pub policy_seq: Seq,
    pub budget: gate::Budget,
    pub turns: gate::Turns,
    pub inbox: gate::Inbox,
    pub echoes: gate::Echoes,
    pub relays: gate::Relays,
    pub stops: gate::Stops,
    pub nonces: gate::Nonces,
    pub outbox: gate::Outbox,
    pub jobs: gate::Jobs,
    pub delivery: room::Delivery,
    pub delegations: delegation::Delegations,
    pub requests: requests::Requests,
    pub mail: mail::Mail,
    pub desk: desk::DeskState,
    pub topics: notes::Topics,
    pub access: access::Access,
}
