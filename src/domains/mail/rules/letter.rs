//! One message, and its three separate folds: business, delivery and handling.

use serde::{Deserialize, Serialize};

use crate::{
    domains::{
        common::Event,
        mail::events::{
            Agent, Business, Closure, Delivery, Entrance, Envelope, Handling, MailId, MailOutcome,
            Response, RunEnd, RunId,
        },
    },
    engine::Seq,
    time::Timestamp,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Letter {
    pub envelope: Envelope,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The one reply that it has had, delivered or not.
    pub reply: Option<MailId>,
    pub matter: Matter,
    pub transit: Transit,
    pub attempts: Attempts,
}

/// Whether anything is still wanted. Only a reply that did not arrive reopens it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Matter {
    pub status: Business,
    pub resolution: Option<Closure>,
    /// Who closed it, when, and the input that holds their reason.
    pub resolved: Option<(Agent, Timestamp, Seq)>,
}

/// Whether it has reached its recipient.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Transit {
    pub status: Delivery,
    pub delivered_at: Option<Timestamp>,
    pub into: Option<(RunId, Entrance)>,
    /// The input that reported a failure, which may hold a reason.
    pub failure: Option<Seq>,
}

/// What came of the turns that it entered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attempts {
    pub status: Handling,
    pub all: Vec<Attempt>,
    pub is_dismissed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub run: RunId,
    pub status: Handling,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// The input that ended it, which may hold a reason.
    pub report: Option<Seq>,
}

impl Matter {
    fn apply(&mut self, outcome: &MailOutcome, event: &Event) {
        if let MailOutcome::Closed { resolution, by, .. } = outcome {
            self.status =
                if *resolution == Closure::Reply { Business::Answered } else { Business::Closed };
            (self.resolution, self.resolved) =
                (Some(*resolution), Some((by.clone(), event.recorded_at, event.commit())));
        }
    }
}

impl Transit {
    const fn not_delivered(status: Delivery) -> Self {
        Self { status, delivered_at: None, into: None, failure: None }
    }

    fn apply(&mut self, outcome: &MailOutcome, event: &Event) {
        *self = match outcome {
            MailOutcome::Delivered { into, .. } => Self {
                status: Delivery::Delivered,
                delivered_at: Some(event.recorded_at),
                into: *into,
                failure: None,
            },
            MailOutcome::Undelivered { .. } => {
                Self { failure: Some(event.commit()), ..Self::not_delivered(Delivery::Failed) }
            }
            MailOutcome::Withdrawn { .. } => Self::not_delivered(Delivery::Cancelled),
            MailOutcome::Requeued { .. } => Self::not_delivered(Delivery::Queued),
            _ => return,
        };
    }
}

impl Attempts {
    fn apply(&mut self, outcome: &MailOutcome, event: &Event) {
        match outcome {
            MailOutcome::Delivered { into: Some((run, _)), .. } => {
                self.status = Handling::Running;
                let started_at = event.recorded_at;
                self.all.push(Attempt {
                    run: *run,
                    status: self.status,
                    started_at,
                    ended_at: None,
                    report: None,
                });
            }
            MailOutcome::Handled { result, ended_at, .. } => {
                self.end(*result, *ended_at, Some(event.commit()))
            }
            MailOutcome::Undelivered { .. } => {
                self.status = Handling::Pending;
                self.all.pop();
            }
            MailOutcome::Requeued { .. } => {
                (self.status, self.is_dismissed) = (Handling::Pending, false)
            }
            MailOutcome::Dismissed { .. } => self.is_dismissed = true,
            _ => {}
        }
    }

    pub(super) fn end(&mut self, result: RunEnd, at: Timestamp, report: Option<Seq>) {
        self.status = match result {
            RunEnd::Completed => Handling::Completed,
            RunEnd::Interrupted => Handling::Interrupted,
            RunEnd::Failed => Handling::Failed,
        };
        if let Some(attempt) = self.all.last_mut() {
            (attempt.status, attempt.ended_at, attempt.report) = (self.status, Some(at), report);
        }
    }
}

impl Letter {
    pub(super) fn new(envelope: Envelope, now: Timestamp) -> Self {
        let (status, resolution) = match envelope.response {
            Response::Required => (Business::Open, None),
            Response::None => (Business::Closed, envelope.reply_to.map(|_| Closure::Reply)),
        };
        Self {
            envelope,
            created_at: now,
            updated_at: now,
            reply: None,
            matter: Matter { status, resolution, resolved: None },
            transit: Transit::not_delivered(Delivery::Queued),
            attempts: Attempts { status: Handling::Pending, all: Vec::new(), is_dismissed: false },
        }
    }

    pub(super) fn apply(&mut self, outcome: &MailOutcome, event: &Event) {
        self.updated_at = event.recorded_at;
        self.matter.apply(outcome, event);
        self.transit.apply(outcome, event);
        self.attempts.apply(outcome, event);
    }

    pub(super) fn reopen(&mut self, now: Timestamp) {
        self.matter = Matter { status: Business::Open, resolution: None, resolved: None };
        self.updated_at = now;
    }

    pub(crate) fn is_open(&self) -> bool {
        self.matter.status == Business::Open
    }

    pub(crate) fn is_overdue(&self, now: Timestamp) -> bool {
        self.is_open() && self.envelope.deadline.is_some_and(|deadline| deadline < now)
    }

    /// It did not get through, and waits for someone to retry it or let it go.
    pub(crate) fn is_held(&self) -> bool {
        let has_failed = self.transit.status == Delivery::Failed
            || matches!(self.attempts.status, Handling::Interrupted | Handling::Failed);
        has_failed && self.matter.resolved.is_none() && !self.attempts.is_dismissed
    }

    pub(super) fn is_finished(&self) -> bool {
        let is_moving =
            self.transit.status == Delivery::Queued || self.attempts.status == Handling::Running;
        !self.is_open() && !is_moving && !self.is_held()
    }
}
