//! Asking, voting on and looking at requests.

mod asking;
mod listing;
mod tuning;
mod voting;

pub(crate) use asking::{Asked, RequestAction, RequestTool};
pub(crate) use listing::{ListActions, ListRequests, ShowRequest};
pub(crate) use tuning::{SuggestPolicy, Suggested};
pub(crate) use voting::{Approve, Changed, Deny, ReportDone, WithdrawRequest};

use super::events::RequestId;
use crate::{
    Error, Result,
    domains::{
        common::operations::{
            Host,
            registry::{List, entry},
        },
        delegation::CardId,
    },
    engine::{Role, Seq},
};

pub(crate) const ALL: List = &[
    entry::<RequestTool>,
    entry::<RequestAction>,
    entry::<ListActions>,
    entry::<ListRequests>,
    entry::<ShowRequest>,
    entry::<Approve>,
    entry::<Deny>,
    entry::<WithdrawRequest>,
    entry::<ReportDone>,
    entry::<SuggestPolicy>,
];

const APPROVERS: &[Role] = &[Role::Approver];
const AGENTS_AND_APPROVERS: &[Role] = &[Role::Agent, Role::Approver];

/// The number in the id of a request, or of a delegation's card.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AnyId(pub Seq);

impl std::str::FromStr for AnyId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let id =
            text.parse().map(|CardId(seq)| seq).or_else(|_| text.parse().map(|RequestId(seq)| seq));
        id.map(Self)
    }
}

/// The caller's name, if it is an agent.
fn calling_agent(host: &mut dyn Host) -> Result<Option<String>> {
    let caller = &host.ledger()?.caller;
    Ok((caller.role == Role::Agent).then(|| caller.name.clone()))
}
