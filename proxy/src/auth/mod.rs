//! Who is calling: what Odoo confirms, never what the client claims.

pub mod budgets;
mod confirm;
mod directory;
mod proof;
mod seal;
mod session;
mod throttle;
pub mod token;

pub use confirm::rejected;
pub use directory::Identities;
pub use proof::Identity;
