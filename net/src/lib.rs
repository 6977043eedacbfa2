//! What both binaries need of the network: outgoing connections, and limits on what incoming ones may hold.

pub mod fairness;
pub mod memory;
pub mod outbound;

/// One mebibyte.
pub const MIB: usize = 1 << 20;
