//! The engine on a small made-up schema. The end-to-end tests hold the same rules on a real Odoo.
#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing)]

mod derivation;
mod policy_file;
mod properties;
mod reads;
mod record_filters;
mod replies;
mod versions;
mod watching;
mod world;
mod writes;
