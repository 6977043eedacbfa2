//! What the fuzz targets share.
//!
//! The proxy's parsers are compiled from their own files, so that no server or database driver has to be built. The
//! inline modules stand in for the few names that those files take from the rest of the proxy.

extern crate self as odoo_firewall_store;

pub mod lenient;
pub mod oracle;
#[path = "../../rules/tests/engine/world.rs"]
pub mod world;

#[path = "../../proxy/src/fairness/mod.rs"]
pub mod fairness;
#[path = "../../proxy/src/limits.rs"]
pub mod limits;
#[path = "../../proxy/src/memory.rs"]
pub mod memory;
#[path = "../../proxy/src/odoo/error.rs"]
pub mod odoo;
#[path = "../../proxy/src/origin.rs"]
pub mod origin;
#[path = "../../proxy/src/outcome.rs"]
pub mod outcome;
#[path = "../../proxy/src/wire/mod.rs"]
pub mod wire;

pub type Error = std::io::Error;

pub mod identity {
    pub const SESSION_LIFETIME: chrono::TimeDelta = chrono::TimeDelta::zero();

    #[derive(Debug)]
    pub struct Proof {
        pub claim: Claim,
        pub secret: secrecy::SecretString,
    }

    #[derive(Debug)]
    pub enum Claim {
        Bearer,
        Session,
        Uid(i64),
        Login(String),
    }
}

pub mod pipeline {
    #[derive(Debug)]
    pub struct Batch {
        pub operations: Vec<odoo_firewall_rules::Call>,
        pub atomic: bool,
        pub preview: bool,
    }
}
