//! The gate for Loom's one-word commands: turns, echoes, relays, nonces, stops and the outbox.

pub(crate) mod describe;
mod events;
mod format_1;
mod intake;
mod kinds;
mod narration;
pub(crate) mod operations;
mod posts;
pub(crate) mod prose;
pub(crate) mod read;
mod reread;
mod rules;
mod stop_report;
pub(crate) mod waiting;

pub use events::CommandResult;
pub(crate) use events::*;
pub(crate) use format_1::{fact_info, outcome_cites, outcome_info};
pub(crate) use intake::{GateAsk, read_speech};
pub(crate) use kinds::{GateExtensionFact, GateExtensionOutcome};
pub(crate) use narration::narrate_watches;
pub(crate) use posts::outcome_post;
pub(crate) use reread::{reader_versions, reread_fact};
pub(crate) use rules::{
    Budget, BudgetReport, Charge, Checked, EchoState, Echoes, Inbox, Jobs, Nonces, Order, Outbox,
    Relays, Stops, TRACKED_MAX, Turns, advise, charge, decide, examine, is_for_concierge, jobs,
    leave_rooms, retract, withdrawing_stop,
};
pub(crate) use waiting::{ANSWER_WAIT, QUIET_WAIT, wait_for_message};

use super::common::Domain;

pub(crate) const GATE: Domain = Domain {
    name: "gate",
    snapshot_version: 2,
    apply: rules::apply,
    operations: &[operations::concierge::ALL, operations::outbox::ALL],
};
