//! Keeps one login from taking what all logins share: calls to Odoo, memory and connections.

mod client;
mod pressure;
mod sender;
mod shares;
mod turns;

pub use client::{ClientLeft, Presence, unless_client_leaves, whoever_waits};
pub use pressure::Pressure;
pub use sender::{note_sender, with_sender};
pub use shares::Shares;
pub use turns::{Turn, Turns};
