//! The steps of a call, whatever its protocol: identify, decide, check records, send, filter.

mod audit;
mod catalogue;
mod exchange;
mod external_ids;
mod gateway;
mod rights;

pub use audit::{event, policy_revision};
pub use exchange::{Batch, Exchange};
pub use external_ids::ExternalIds;
pub use gateway::Gateway;
