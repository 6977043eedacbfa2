//! The audit is a chain of links that is only ever appended to. A write makes two: its intent, before Odoo is
//! called, and later its outcome. Readers see them as one entry, numbered like the first.

pub mod chain;
pub mod clip;
pub mod event;
pub mod intent;
pub mod link;
pub mod probe;
pub mod prune;
pub mod query;
pub mod refusals;
pub mod search;
pub mod stream;
pub mod verify;
pub mod writer;
