//! Learns Odoo's models and fields, and keeps the policy compiled against them as either changes.

mod crawl;
mod custom;
mod drift;
mod facts;
mod fingerprint;
mod live;
mod logins;
mod methods;
mod reload;
mod rights;
mod watch;

pub use crawl::crawl;
pub use custom::CustomFields;
pub use drift::closed_models;
pub use live::{LiveRules, Standing};
pub use logins::{check_logins, unknown_logins};
pub use methods::{check_approvals, documented_methods, unknown_calls};
pub use reload::{Reload, follow_file, revision};
pub use rights::{expiring_keys, missing_groups};
pub use watch::Watch;
