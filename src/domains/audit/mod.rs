//! Reading the log of every domain: queries, `why`, what-ifs, reports, receipts, exports and erasure.

mod actions;
mod diff;
mod erase;
pub(crate) mod export;
#[cfg(test)]
mod forgeries;
pub(crate) mod operations;
mod position;
pub(crate) mod proving;
mod query;
pub(crate) mod receipt;
mod recheck;
pub(crate) mod report;
mod retention;
mod sqlite;
mod story;
mod what_if;
mod why;

pub(crate) use actions::Action;
pub(crate) use erase::Erasure;
pub use position::Position;
pub(crate) use query::{Cursor, Found};
pub use query::{Query, Rows};
pub(crate) use recheck::ReadingCheck;
pub use story::Story;
pub(crate) use story::{Hearing, Step};
pub(crate) use why::{Explanation, Subject, life_of};
