//! The audit and the shared state of Odoo Firewall. One logic runs on SQLite and on PostgreSQL.

mod approvals;
mod audit;
mod budgets;
mod counts;
mod database;
mod digest;
mod error;
mod keys;
mod leases;
mod migrations;
mod observations;
mod servers;
mod sessions;
mod settings;
mod sql;
mod store;
mod tokens;
mod transfer;
mod upkeep;

pub use approvals::{Approval, ApprovalState, Verdict};
pub use audit::event::{Change, Closing, Conclusion, Created, Entry, Event, Kind, Outcome};
pub use audit::intent::{Begun, Intent, Pending};
pub use audit::prune::Pruned;
pub use audit::query::Found;
pub use audit::search::{Filter, Page};
pub use audit::verify::{Anchor, Finding, Verification};
pub use budgets::Usage;
pub use counts::{CallCount, CountBy};
pub use error::{Error, Result};
pub use keys::{KEY_DAYS, Key, Prior};
pub use leases::{Leases, turn_holder};
pub use settings::StoredSchema;
pub use store::{Access, Options, Store, Stream};
pub use tokens::Token;
