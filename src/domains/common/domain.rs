//! What a domain gives the ledger.

use super::{
    machine::{Archive, Draft, Event, Session},
    operations::registry::List,
    read_ahead::Readings,
};
use crate::{Result, domains::State, time::Timestamp};

/// A domain's entry in the list of domains.
pub(crate) struct Domain {
    pub name: &'static str,
    /// Raise it whenever the domain's state, archived items or index terms change shape or meaning.
    pub snapshot_version: u32,
    /// Folds any event into the domain's own part of the state. This is pure.
    pub apply: fn(&mut State, &mut Archive, &Event) -> Result<()>,
    pub operations: &'static [List],
}

/// A domain's requests, and how they become inputs.
pub(crate) trait Intake {
    /// The texts to mask. Match exhaustively, so that a new request has to say what text it carries.
    fn free_texts(&mut self) -> Vec<&mut String>;

    /// `None` when there is nothing to record, as when an executor asks and no command is waiting.
    fn draft(self, cx: IntakeContext) -> Result<Option<Draft>>;

    /// Whether it only looks for something to do, and is not worth an event if it finds nothing.
    fn is_poll(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
pub(crate) struct IntakeContext<'a> {
    pub session: &'a Session,
    pub readings: &'a Readings,
    pub now: Timestamp,
}

/// Declares `DOMAINS`, and the enums that have a variant for each. A line is
/// `Name: DOMAIN, requests, kinds of fact, kinds of outcome;`.
macro_rules! domains {
    ($($name:ident: $domain:path, $ask:ty, $facts:ty, $outcomes:ty;)*) => {
        pub(crate) const DOMAINS: &[common::Domain] = &[$($domain),*];

        common::join_extension_kinds!(ExtensionFact: FactKind { $($name($facts),)* });
        common::join_extension_kinds!(ExtensionOutcome: OutcomeKind { $($name($outcomes),)* });

        /// What a [`Request`](common::Request) asks for.
        #[derive(Clone, Debug)]
        pub(crate) enum Ask {
            $($name($ask),)*
        }

        impl common::Intake for Ask {
            fn free_texts(&mut self) -> Vec<&mut String> {
                match self { $(Self::$name(ask) => ask.free_texts(),)* }
            }

            fn draft(self, cx: common::IntakeContext) -> crate::Result<Option<common::Draft>> {
                match self { $(Self::$name(ask) => ask.draft(cx),)* }
            }

            fn is_poll(&self) -> bool {
                match self { $(Self::$name(ask) => ask.is_poll(),)* }
            }
        }

        $(impl From<$ask> for Ask {
            fn from(ask: $ask) -> Self {
                Self::$name(ask)
            }
        }

        impl From<$ask> for common::Request {
            fn from(ask: $ask) -> Self {
                Ask::from(ask).into()
            }
        })*
    };
}
pub(crate) use domains;
