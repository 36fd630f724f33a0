//! One module for each view. A view is a function of the ledger and its URL's parameters.

mod chart;
pub(super) mod delegations;
pub(super) mod diff;
pub(super) mod event;
pub(super) mod mail;
pub(super) mod overview;
pub(super) mod report;
pub(super) mod requests;
pub(super) mod timeline;
pub(super) mod turn;
mod waiting;
