//! Learns Odoo's models and fields, and keeps the rules compiled against them.

mod crawl;
mod custom;
mod drift;
mod facts;
mod fingerprint;
mod live;
mod logins;
mod methods;
mod rights;

pub use crawl::crawl;
pub use custom::CustomFields;
pub use drift::closed_models;
pub use live::{LiveRules, Standing};
pub use logins::{check_logins, unknown_logins};
pub use methods::{check_approvals, documented_methods, unknown_calls};
pub use rights::{expiring_keys, missing_groups};
