//! What each login may use. Calls count in memory; the hourly counts reach the store in the background.

mod ledger;
mod login;
mod share;
mod sharing;
mod timeouts;

pub use login::{Admission, Budget};
pub use sharing::Budgets;
