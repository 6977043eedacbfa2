//! What a client presents, before Odoo has confirmed any of it.

use chrono::TimeDelta;
use secrecy::SecretString;

/// As long as Odoo's own.
pub const SESSION_LIFETIME: TimeDelta = TimeDelta::days(7);

#[derive(Clone, Debug)]
pub struct Proof {
    pub claim: Claim,
    /// A password, an API key, a firewall token or a session's cookie.
    pub secret: SecretString,
}

/// Who the client says it is.
#[derive(Clone, Debug, Hash)]
pub enum Claim {
    Bearer,
    Session,
    Uid(i64),
    Login(String),
}
