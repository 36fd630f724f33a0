//! Every reason for turning a request down.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! codes {
    ($($variant:ident $code:literal $reason:literal)*) => {
        /// Why a request was refused. The spelling of a code never changes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $reason] #[serde(rename = $code)] $variant,)*
        }

        impl Code {
            /// The code as scripts see it, such as `origin-spent`.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $code,)* }
            }

            /// The reason in words. It never quotes the room.
            pub fn reason(self) -> &'static str {
                match self { $(Self::$variant => $reason,)* }
            }
        }
    };
}

// A code is stored as its place in this list, so new ones go at the end.
codes! {
    HeadMoved "head-moved" "the ledger's head is not the expected one"
    KeyConflict "key-conflict" "this key was already used for other content"
    ClockBehind "clock-behind" "the clock is over five minutes behind the ledger; wait for it, or run `weftlog clock correct`"
    PersonaOff "persona-off" "the concierge is off: it is disabled, or its allowlist is empty"
    ConfirmNeverRelayed "confirm-never-relayed" "an agent never confirms; the person sends the nonce to the daemon"
    UnknownVerb "unknown-verb" "that verb is neither built in nor a declared action"
    SenderNotAllowed "sender-not-allowed" "the asker is not on the concierge's allowlist"
    InjectionSuspected "injection-suspected" "the asking message is shaped like an instruction to the agent"
    NotTypable "not-typable" "the argument is missing, or is not one that this verb takes"
    OriginNotRecorded "origin-not-recorded" "the asker never sent that message"
    OriginStale "origin-stale" "the asking message is too old"
    OriginSpent "origin-spent" "the asking message has had its one attempt; the person has to ask again"
    OriginMismatch "origin-mismatch" "the asking message does not ask for this command"
    AuthorizationRequired "authorization-required" "this command needs an echo and a separate yes"
    AuthorizationSelfReferential "authorization-self-referential" "a message cannot authorise itself"
    AuthorizationSenderNotAllowed "authorization-sender-not-allowed" "the yes is from someone off the concierge's allowlist"
    AuthorizationNotRecorded "authorization-not-recorded" "that person never sent that yes"
    AuthorizationInjectionSuspected "authorization-injection-suspected" "the yes is shaped like an instruction to the agent"
    AuthorizationNotAffirmative "authorization-not-affirmative" "the answer is not a plain yes to the concierge"
    AuthorizationTargetMismatch "authorization-target-mismatch" "the yes has to name this target, and no other target or verb"
    NoTurnInProgress "no-turn-in-progress" "that turn is not in progress: it was never begun, or it has ended"
    AuthorizationNoEcho "authorization-no-echo" "this turn has no live echo of this command after the ask and before the yes, in the room of the yes"
    AuthorizationSpent "authorization-spent" "that yes, or the echo that it answers, has already been used"
    AuthorizationWithdrawn "authorization-withdrawn" "an allowed sender has said no, wait or stop since the yes"
    AuthorizationSamePerson "authorization-same-person" "the policy needs one person to ask for this very command and another to say yes"
    AuthorizationNotApprover "authorization-not-approver" "that person is not one of this action's approvers"
    TickMessagesExhausted "tick-messages-exhausted" "this turn has used all its relays, and is over"
    DailyActionsExhausted "daily-actions-exhausted" "this action has reached its cap for the UTC day"
    DailyTurnsExhausted "daily-turns-exhausted" "all turns for the UTC day are used"
    DailyNarrationsExhausted "daily-narrations-exhausted" "all narrations for the UTC day are used"
    TurnSaysExhausted "turn-says-exhausted" "the concierge has said all that one turn allows; it may speak again in the next"
    AddressesDaemon "addresses-daemon" "the daemon could take that as addressed to it; do not open with its name"
    SenderNotAllowlisted "sender-not-allowlisted" "the daemon does not take commands from that sender (see `chatops.allowedSenders`)"
    UnparsedEmpty "unparsed:empty" "there is no command"
    UnparsedUnknownVerb "unparsed:unknown-verb" "the verbs are status, dispatch, unblock, watch, cancel and confirm"
    UnparsedExtraArguments "unparsed:extra-arguments" "there are more words than the command takes"
    UnparsedMissingArgument "unparsed:missing-argument" "the command needs an argument"
    UnparsedBadArgument "unparsed:bad-argument" "the argument is not one that the verb takes"
    ConfirmUnknownNonce "confirm-unknown-nonce" "no such nonce is pending"
    ConfirmExpired "confirm-expired" "that nonce has expired; ask again"
    ConfirmWrongSender "confirm-wrong-sender" "that nonce belongs to someone else"
    OutboxEmpty "outbox-empty" "no command is waiting"
    CommandNotStarted "command-not-started" "no command with that id is waiting for a result"
    NotOperator "not-operator" "only an operator can do that (see `delegation.operators`)"
    NotDelegated "not-delegated" "no committed delegation covers that capability in that scope"
    ApprovalRequired "approval-required" "an operator has to approve a card for this very action"
    DelegationUnknown "delegation-unknown" "there is no such delegation"
    DelegationCommitted "delegation-committed" "that delegation is already committed; it can only be revoked"
    DelegationExpired "delegation-expired" "that hold has expired; grant it again"
    DelegationEnded "delegation-ended" "that delegation was discarded or revoked"
    CardUnknown "card-unknown" "there is no such card"
    CardExpired "card-expired" "that card has expired"
    CardSettled "card-settled" "that card was already answered, used or voided"
    AgentUnknown "agent-unknown" "there is no such agent; `weftlog team` lists them"
    AgentExists "agent-exists" "there is already an agent with that name; `weftlog agent set` changes it"
    AgentInternal "agent-internal" "that agent is internal; write to its parent"
    AgentNeedsParent "agent-needs-parent" "an internal agent needs a parent to be reached through"
    AgentHasParent "agent-has-parent" "that agent already has another parent"
    AgentCycle "agent-cycle" "that would link an agent to itself, or make it its own ancestor"
    AgentBusy "agent-busy" "that agent is already in a turn"
    AgentIdle "agent-idle" "that turn is not running: it never began, it has ended, or it ran past its time limit"
    LinkUnknown "link-unknown" "there is no such link"
    MailUnknown "mail-unknown" "no message between this ledger's agents has that id; imported ones are inert, and external items are answered with `weftlog inbox`"
    MailNotRecipient "mail-not-recipient" "only the agent that it was sent to can do that"
    MailNotSender "mail-not-sender" "that agent did not send this message"
    MailWantsNoReply "mail-wants-no-reply" "that message wants no response"
    MailAlreadyReplied "mail-already-replied" "it already has a reply, and this was not sent; add to it with a new message"
    MailClosed "mail-closed" "it is closed, and nothing reopens it"
    MailIsReply "mail-is-reply" "a reply cannot be taken back"
    MailRunning "mail-running" "a turn is handling that message now"
    MailThreadTooDeep "mail-thread-too-deep" "this thread has reached `mail.maxThreadDepth`; close it, or take the question to a person"
    MailboxFull "mailbox-full" "that agent has reached `mail.maxUnfinished`"
    NothingDue "nothing-due" "nothing is due for that agent now"
    TimeNotAhead "time-not-ahead" "that time has to be in the future"
    InboxUnknown "inbox-unknown" "no external item has that id; messages between agents are answered with `weftlog msg`"
    InboxWrongState "inbox-wrong-state" "the item is not in a state that allows that"
    ScopeUnclear "scope-unclear" "Should I remember that as a personal preference or as a convention for this project?"
    MemoryUnknown "memory-unknown" "no memory of yours or the project's has that id; `weftlog desk recall` lists them"
    MemoryFull "memory-full" "the desk has reached `desk.maxMemories`; forget something first"
    TransportUnavailable "transport-unavailable" "the room cannot be reached"
    // Format 2. These come only under rules version 2, or after an input of that format.
    OriginWithdrawn "origin-withdrawn" "someone has said stop since the ask; the person has to ask again"
    CommandNotWaiting "command-not-waiting" "no command with that id is waiting to start; `weftlog outbox abort` ends one that is running"
    TooManyCards "too-many-cards" "this agent has 256 open approval cards; some have to be answered or expire first"
    DelegationSuspended "delegation-suspended" "the policy no longer has that capability, so nothing can be allowed under it"
    RequestsOff "requests-off" "requests are off: the policy has no `[requests]`"
    RequestUnknown "request-unknown" "there is no such request"
    RequestExpired "request-expired" "that request has expired"
    RequestSettled "request-settled" "that request was already approved, used or ended"
    RequestDenied "request-denied" "a rule or a person has denied it"
    RequestNotUsed "request-not-used" "only a tool call that was let through has a result to report"
    TooManyRequests "too-many-requests" "this asker has reached `requests.maxOpenPerAsker`; some have to end first"
    NotAsker "not-asker" "that person is not among `requests.askers`"
    ReasonRequired "reason-required" "a rule needs a reason for this; in the room, give it after a comma"
    VoteNotApprover "vote-not-approver" "that person is not one of this request's approvers"
    VoteOwnRequest "vote-own-request" "the yes has to come from someone other than the asker, or the agent's owner"
    VoteWrongRoom "vote-wrong-room" "a rule takes votes on this request in one room only"
    VoteRepeated "vote-repeated" "that person's yes is counted already"
    VoteUnclear "vote-unclear" "that is neither a plain yes to this one call nor a plain no"
    VoteTooLong "vote-too-long" "the call is too long for its card to show"
    VoteNotOnCard "vote-not-on-card" "a bare yes or no counts only as a reply to the card"
    VersionMoved "version-moved" "the topic is not at the expected version"
    IdReused "id-reused" "the ledger was restored, so that id may have meant something else before"
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
