//! The client for Odoo. It speaks JSON only, and sends each request at most once.

mod account;
mod client;
mod connector;
mod error;
mod reply;

pub use account::Account;
pub use client::{Credential, Odoo, Settings, positional};
pub use error::{Fault, OdooError};
pub use reply::Reply;
