//! The listeners. pingora speaks HTTP and TLS on them.

mod connection;
mod connection_limit;
mod listener;
mod socket;
mod tls;

pub use self::connection::Connection;
pub use self::connection_limit::ConnectionLimit;
pub use self::listener::{Listener, Service};
pub use self::tls::{Certificate, certificates};
