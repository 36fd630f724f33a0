//! Versions of the rules. There is one copy of the rules, and it asks these questions.
//!
//! A released version answers each of them the same for ever, so its ledgers replay as they ran.

/// A version of the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rules(pub u16);

/// What each version after the first adds, in the words of `policy upgrade` and `doctor`.
const CHANGES: &[(u16, &str)] = &[
    (2, "A stop counts whomever it mentions, and as a caption, an edit or a reaction."),
    (
        2,
        "A stop reaches echoes, nonces and waiting commands: the one that it names, or all in its room.",
    ),
    (2, "The policy can have `people`, `params` and `requests`, which stay off until it does."),
    (2, "Making and revoking a token are events, and so are forbidden requests."),
    (2, "A gap in what was heard from the room voids what is open."),
    (2, "A command is checked again as it starts, and dropped after `outbox.maxWaitSecs`."),
    (2, "A revocation is heard by id, by capability and in ordinary words."),
    (2, "An approval card is good only for the agent that raised it, and no other card evicts it."),
    (2, "A cap on an action or on says does not end a pending approval."),
    (2, "The daemon says when the day's turns are spent."),
    (2, "A request between agents is open again if its reply could not be delivered."),
    (2, "A delegation that the policy has suspended cannot be committed, nor its cards approved."),
    (
        2,
        "The desk replaces a memory only on a clear correction, and does not retry a lasting error.",
    ),
];

impl Rules {
    pub(crate) const NEWEST: Self = Self(2);

    /// What an upgrade to the newest version would change.
    pub(crate) fn missing(self) -> Vec<&'static str> {
        CHANGES.iter().filter(|(since, _)| *since > self.0).map(|(_, change)| *change).collect()
    }

    /// The version of the readers whose readings these rules decide on.
    pub(crate) fn reader(self) -> u16 {
        self.0
    }

    /// The oldest format whose programs know these rules.
    pub(crate) fn format(self) -> u16 {
        self.0
    }

    /// Else a no only takes back yeses, in every room, and a gap or a retraction drops nothing.
    pub(crate) fn stops_reach_commands(self) -> bool {
        self.0 >= 2
    }

    pub(crate) fn checks_commands_at_start(self) -> bool {
        self.0 >= 2
    }

    /// Else only a revocation that is addressed to the concierge is heard, and a no leaves a hold.
    pub(crate) fn hears_every_revocation(self) -> bool {
        self.0 >= 2
    }

    pub(crate) fn binds_cards_to_agents(self) -> bool {
        self.0 >= 2
    }

    /// Else every cap that refuses the agent ends its turn, and so its echoes.
    pub(crate) fn caps_spare_pending_approvals(self) -> bool {
        self.0 >= 2
    }

    /// Else a command that the agent proposed fails `distinctApprover` as from the same person.
    pub(crate) fn names_the_true_cause(self) -> bool {
        self.0 >= 2
    }

    pub(crate) fn reopens_unanswered_requests(self) -> bool {
        self.0 >= 2
    }

    pub(crate) fn refuses_suspended_delegations(self) -> bool {
        self.0 >= 2
    }

    pub(crate) fn announces_spent_turns(self) -> bool {
        self.0 >= 2
    }

    /// Else `group:NAME` in a list is a sender like any other.
    pub(crate) fn knows_people(self) -> bool {
        self.0 >= 2
    }

    pub(crate) fn records_access(self) -> bool {
        self.0 >= 2
    }

    pub(crate) fn takes_requests(self) -> bool {
        self.0 >= 2
    }
}
