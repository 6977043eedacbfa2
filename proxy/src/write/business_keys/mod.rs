//! `[[unique]]`: refuses a write that would give a second live record the same business key.
//!
//! Odoo has no constraint for it, so the firewall works out the keys that a write would set (`drafts.rs`), takes a
//! lease on each until the write's outcome is known (`guard.rs`), and searches for a record that has one already
//! (`claims.rs`).

mod cells;
mod claims;
mod drafts;
mod guard;
mod key;
mod origins;
mod reach;
mod rule;

pub use claims::Claims;
pub use guard::{Guard, busy};
