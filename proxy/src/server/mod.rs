//! The listeners. pingora speaks HTTP and TLS on them.

mod connection;
mod listener;
mod seats;
mod socket;
mod tls;

pub use self::connection::Connection;
pub use self::listener::{Listener, Service};
pub use self::seats::Seats;
pub use self::tls::{Certificate, certificates};
