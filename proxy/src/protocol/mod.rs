//! Each protocol's requests and responses. Nothing here does I/O, and what is not understood is refused.

mod credentials;
mod headers;
pub mod limits;
mod members;
mod origin;
mod outcome;
mod own_api;
mod parsing_budget;
mod request;
mod response;
mod route;
mod rpc;
pub mod strict_json;
mod web;
pub mod xmlrpc;

pub use credentials::{Claim, Proof, SESSION_LIFETIME};
pub use headers::{client_address, idempotency_key, wants_paging};
pub use origin::{Origin, Protocol, RequestId};
pub use outcome::{Answer, Cause, Failure, FirstCall};
pub use parsing_budget::ParsingBudget;
pub use request::{Batch, Operation, Probe, Request, Task, decode};
pub use response::{Envelope, Response};
pub use route::Route;
pub use web::session_cookie;

/// A client's text inside a message: quoted, escaped and cut short.
pub fn quoted(text: &str) -> String {
    format!("`{}`", text.escape_debug().take(80).collect::<String>())
}
