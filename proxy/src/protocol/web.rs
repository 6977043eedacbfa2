//! The few routes of Odoo's web client that API clients use.

use http::header::COOKIE;
use http::{HeaderMap, HeaderValue};
use odoo_firewall_rules::Code;
use secrecy::{ExposeSecret, SecretString};

use super::members::Members;
use super::request::{Operation, Probe, Request, Task};
use super::route::WebRoute;
use super::{own_api, rpc};
use crate::protocol::{Claim, Failure, Proof, SESSION_LIFETIME};

/// Odoo's name for its cookie, which some clients look for.
const COOKIE_START: &str = "session_id=";

pub(super) fn decode(route: &WebRoute, headers: &HeaderMap, params: Members) -> Result<Request, Failure> {
    let operation = match route {
        WebRoute::VersionInfo => Operation::Probe(Probe::Version),
        WebRoute::DatabaseList => Operation::Probe(Probe::Databases),
        WebRoute::Authenticate => return rpc::login(params, Operation::OpenSession),
        WebRoute::SessionInfo => Operation::Run(session(headers)?, Task::SessionInfo),
        WebRoute::Destroy => Operation::CloseSession(session(headers)?),
        WebRoute::Call => Operation::Run(session(headers)?, Task::Call(own_api::call(params)?)),
    };
    Ok(Request { database: None, operation })
}

fn session(headers: &HeaderMap) -> Result<Proof, Failure> {
    let lines = headers.get_all(COOKIE).iter().filter_map(|line| line.to_str().ok());
    match lines.flat_map(|line| line.split(';')).find_map(|cookie| cookie.trim().strip_prefix(COOKIE_START)) {
        Some(value) => Ok(Proof { claim: Claim::Session, secret: value.into() }),
        None => {
            Err(Failure::refused(Code::Unauthenticated, "There is no session. Log in at /web/session/authenticate."))
        }
    }
}

/// The `Set-Cookie` value that starts a session, or with `None` ends it.
pub fn session_cookie(value: Option<&SecretString>) -> Option<HeaderValue> {
    let (value, seconds) = value.map_or(("", 0), |value| (value.expose_secret(), SESSION_LIFETIME.num_seconds()));
    format!("{COOKIE_START}{value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict").try_into().ok()
}
