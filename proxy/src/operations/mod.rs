//! What keeps a running firewall in step with its files and its Odoo, and tells operators about it.

pub mod files;
pub mod key_changes;
pub mod logs;
pub mod policy_changes;
pub mod webhook;
