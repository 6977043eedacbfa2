//! The client for Odoo. It speaks JSON only, and sends each request at most once.

mod account;
mod client;
mod error;
mod login;
mod pace;
mod release;
mod reply;
mod stopwatch;
mod transport;

pub use account::{Account, is_transient};
pub use client::{Odoo, Sender, Settings, positional};
pub use error::{Fault, OdooError};
pub use login::{Credential, Owner, User, is_api_key, name_in_policy};
pub use reply::Reply;
pub use stopwatch::timed;
