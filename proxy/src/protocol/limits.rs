//! The fixed limits on what a client may send. docs/errors.md lists them for users.

use std::time::Duration;

pub use odoo_firewall_net::MIB;

/// How deeply lists and objects may nest in a request.
pub const NESTING: usize = 64;

/// How many values a request may hold. A parsed value is far larger than its text, so size alone bounds too little.
pub const VALUES: usize = 500_000;

/// The characters of an idempotency key.
pub const KEY_LENGTH: usize = 255;

/// The size of a request's line and headers.
pub const HEADER_BYTES: usize = 32 * 1024;

/// The connections that the admin listener keeps open.
pub const ADMIN_CONNECTIONS: usize = 200;

/// How long a TLS handshake may take.
pub const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// How long a connection may take to deliver a request's headers, idle time included.
pub const HEADER_TIME: Duration = Duration::from_secs(75);

/// How long a body may take to arrive, before the allowance for its size.
pub const BODY_TIME: Duration = Duration::from_secs(10);

/// How long a client may leave its response unread. At the slowest rate, a socket's buffer can take 42 s to show room.
pub const LONGEST_STALL: Duration = Duration::from_secs(45);

/// The slowest transfer that is waited for, in bytes a second.
pub const SLOWEST_TRANSFER: usize = 32 * 1024;
