//! What the fuzz targets share.
//!
//! The proxy's parsers are compiled from their own files, so that no server or database driver has to be built. This
//! crate stands in for the two others from which those files take a few names.

extern crate self as odoo_firewall_net;
extern crate self as odoo_firewall_store;

pub mod lenient;
pub mod oracle;
#[path = "../../rules/tests/engine/world.rs"]
pub mod world;

#[path = "../../net/src/fairness/mod.rs"]
pub mod fairness;
#[path = "../../net/src/memory.rs"]
pub mod memory;
#[expect(dead_code, reason = "the rest of the client is not built here")]
#[path = "../../proxy/src/odoo/error.rs"]
pub mod odoo;
#[path = "../../proxy/src/protocol/mod.rs"]
pub mod protocol;

pub type Error = std::io::Error;

pub const MIB: usize = 1 << 20;
