//! Learns Odoo's models and fields, and keeps the rules compiled against them.

mod crawl;
mod fingerprint;
mod live;
mod logins;

pub use crawl::crawl;
pub use fingerprint::fingerprint;
pub use live::LiveRules;
pub use logins::{check_logins, unknown_logins};
