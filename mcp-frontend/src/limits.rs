//! The fixed limits on what clients and the firewall may send. docs/mcp.md lists them for users.

use std::time::Duration;

pub const MIB: usize = 1 << 20;

pub const MESSAGE_BYTES: usize = 4 * MIB;
/// A parsed value is far larger than its text, so size alone bounds too little.
pub const MESSAGE_VALUES: usize = 150_000;
pub const NESTING: usize = 64;
/// A refusal repeats the id, and is counted against nobody.
pub const ID_BYTES: usize = 256;
/// A session keeps its `initialize` request for as long as it lives.
pub const INITIALIZE_BYTES: usize = 64 << 10;
pub const INITIALIZE_VALUES: usize = 500;

/// What one Odoo user may have in flight. All users together may have `ALL_USERS` times as much.
pub const CALLS_IN_FLIGHT: usize = 256;
pub const BYTES_IN_FLIGHT: usize = 16 * MIB;
pub const VALUES_IN_FLIGHT: usize = 200_000;
pub const ALL_USERS: usize = 2;

pub const SESSIONS: usize = 1000;
pub const SESSIONS_PER_USER: usize = 200;
pub const CONNECTIONS: usize = 4000;
pub const HEADER_BYTES: usize = 16 << 10;
/// Also how long an idle connection is kept.
pub const HEADER_TIME: Duration = Duration::from_secs(10);
pub const BODY_TIME: Duration = Duration::from_secs(30);
/// How long a client may leave a reply unread.
pub const LONGEST_STALL: Duration = Duration::from_secs(30);

pub const REPLY_BYTES: usize = 32 * MIB;
pub const REPLY_VALUES: usize = 500_000;
/// Replies over `SMALL_REPLY_BYTES` wait for their turn within this.
pub const REPLY_BYTES_IN_FLIGHT: usize = 64 * MIB;
pub const SMALL_REPLY_BYTES: usize = 64 << 10;
