//! The audit: every kind of entry, and how the commands and the console find and word them.

mod entries;
mod export;
pub mod policy_changes;
mod search;
mod words;

use anyhow::bail;
use odoo_firewall_store::{Conclusion, Outcome, Store};

pub use entries::{Actor, console_refusal};
pub use export::{Export, Format};
pub use search::{Search, moment};
pub use words::{
    AS_ABOVE, Difference, describe, differences, escape_bidi, facts, is_too_large_to_repeat, printable, records,
    records_before, shown, unread_note,
};

/// What a person found in Odoo about a write whose outcome is unknown.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Settlement {
    /// The write is in Odoo. A retry with its key will not run it again
    Committed,
    /// The write is not in Odoo. A retry with its key will run it
    Failed,
}

pub async fn settle(store: &Store, id: i64, settlement: Settlement, by: &str, reason: &str) -> anyhow::Result<()> {
    let Some(entry) = store.entry(id).await? else { bail!("there is no entry {id}") };
    let outcome = match settlement {
        Settlement::Committed => Outcome::Committed,
        Settlement::Failed => Outcome::Failed,
    };
    let reason = if reason.trim().is_empty() { "settled by hand" } else { reason };
    if !store.settle(entry.id, Conclusion::new(outcome, reason), by).await? {
        bail!("the outcome of entry {id} is not unknown, so there is nothing to settle");
    }
    Ok(())
}
