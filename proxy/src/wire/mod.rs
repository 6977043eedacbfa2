//! Each protocol's requests and responses. Nothing here does I/O, and what is not understood is refused.

mod headers;
mod members;
mod own_api;
mod parsing_budget;
mod request;
mod response;
mod route;
mod rpc;
pub mod strict_json;
mod web;
pub mod xmlrpc;

pub use headers::{client_address, idempotency_key, wants_paging};
pub use parsing_budget::ParsingBudget;
pub use request::{Operation, Probe, Request, Task, decode};
pub use response::{Envelope, Response};
pub use route::Route;
pub use web::session_cookie;

/// A client's text inside a message: quoted, escaped and cut short.
pub fn quoted(text: &str) -> String {
    format!("`{}`", text.escape_debug().take(80).collect::<String>())
}
