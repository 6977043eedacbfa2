//! Accepts connections, and keeps each on one thread.
//!
//! pingora's own accept loop caps nothing, wakes two threads for each event on most connections, and starts a clock
//! that wakes a hundred times a second.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use pingora_core::listeners::tls::Acceptor;
use pingora_core::protocols::{Stream, l4};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::{self, Handle};
use tokio::time::{sleep, timeout};

use super::connection::{Connection, Downstream};
use super::connection_limit::{ConnectionLimit, Slot};
use crate::protocol::limits::HANDSHAKE_TIME;

const BACKLOG: u32 = 65_535;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

pub trait Service: Send + Sync + 'static {
    /// Answers a request whose headers have come, and gives the socket back if it can take another.
    fn answer(&self, connection: Connection<'_>) -> impl Future<Output = Option<Stream>> + Send;
}

pub struct Listener<S> {
    pub service: S,
    pub tls: Option<Acceptor>,
    pub limit: Arc<ConnectionLimit>,
}

/// A thread that serves connections. Each of them holds a clone of `users`, so that its count is the thread's load.
struct Worker {
    runtime: Handle,
    users: Arc<()>,
}

impl Worker {
    fn start(name: &str) -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let worker = Self { runtime: runtime.handle().clone(), users: Arc::default() };
        std::thread::Builder::new().name(name.into()).spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(worker)
    }
}

impl<S: Service> Listener<S> {
    /// Serves until the process ends.
    pub fn start(self, name: &str, address: SocketAddr, threads: usize) -> io::Result<()> {
        let first = Worker::start(name)?;
        let runtime = first.runtime.clone();
        let others = (1..threads).map(|_| Worker::start(name));
        let workers = [Ok(first)].into_iter().chain(others).collect::<io::Result<_>>()?;

        let _on_the_first = runtime.enter();
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.set_nodelay(true)?;
        socket.bind(address)?;
        runtime.spawn(Arc::new(self).accept(socket.listen(BACKLOG)?, workers));
        Ok(())
    }

    async fn accept(self: Arc<Self>, socket: TcpListener, workers: Vec<Worker>) {
        loop {
            if let Err(error) = self.accept_one(&socket, &workers).await {
                tracing::warn!(%error, "a connection could not be accepted");
                sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }

    async fn accept_one(self: &Arc<Self>, socket: &TcpListener, workers: &[Worker]) -> io::Result<()> {
        let (stream, peer) = socket.accept().await?;
        let (stream, slot) = (stream.into_std()?, self.limit.take().await);
        // On a tie the first thread wins, which is this one: a lone client then wakes no other.
        let worker = workers.iter().min_by_key(|worker| Arc::strong_count(&worker.users));
        let worker = worker.ok_or(io::ErrorKind::NotFound)?;
        let (listener, user) = (Arc::clone(self), Arc::clone(&worker.users));
        worker.runtime.spawn(async move {
            listener.serve_connection(stream, peer, slot).await;
            drop(user);
        });
        Ok(())
    }

    async fn serve_connection(&self, stream: std::net::TcpStream, peer: SocketAddr, mut slot: Slot) -> Option<()> {
        let plain = l4::stream::Stream::from(TcpStream::from_std(stream).ok()?);
        let mut stream = super::socket::metered(match &self.tls {
            None => Box::new(plain),
            Some(tls) => {
                let handshake = Box::pin(timeout(HANDSHAKE_TIME, tls.tls_handshake(plain)));
                let secured = slot.wait_for(handshake).await.ok()?.ok()?;
                Box::new(secured.inspect_err(|error| tracing::debug!(%peer, %error, "no TLS handshake")).ok()?)
            }
        });
        let mut downstream = Downstream { address: peer.ip(), uses_tls: self.tls.is_some(), slot };
        loop {
            stream = self.service.answer(Connection::next_request(stream, &mut downstream).await?).await?;
        }
    }
}
