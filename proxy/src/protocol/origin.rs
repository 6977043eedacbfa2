//! Where a request came from, as far as that is known before anyone is identified.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub id: RequestId,
    pub protocol: Protocol,
    /// The client's address, looking through trusted proxies.
    pub address: IpAddr,
}

/// The dialect that a client speaks, which fixes the shape of its answers and errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Json2,
    JsonRpc,
    /// `/xmlrpc/2`, with integer fault codes.
    XmlRpc,
    /// `/xmlrpc`, with text fault codes.
    LegacyXmlRpc,
    /// The routes of Odoo's web client, with a session cookie.
    Web,
    /// `/firewall/v1`.
    Firewall,
}

impl Protocol {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Json2 => "json2",
            Self::JsonRpc => "jsonrpc",
            Self::XmlRpc | Self::LegacyXmlRpc => "xmlrpc",
            Self::Web => "web",
            Self::Firewall => "firewall",
        }
    }
}

/// Names one request in its reply, the logs and the audit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestId(u64);

impl RequestId {
    pub fn fresh() -> Self {
        // A random start keeps the ids of replicas and restarts apart.
        static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| AtomicU64::new(RandomState::new().hash_one(())));
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}
