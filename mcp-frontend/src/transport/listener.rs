//! Accepts HTTP connections, and bounds how many there are and how slow they may be.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use http::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::gate::Gate;
use super::load::User;
use super::refusal::Refusal;
use super::reply::Reply;
use super::write_timeout::WriteTimeout;
use crate::limits::{ALL_USERS, CONNECTIONS, HEADER_BYTES, HEADER_TIME};

/// How long a connection over the limit has to ask for its refusal.
const TIME_TO_REFUSE: Duration = Duration::from_millis(100);
/// A client that finds the queue full tries again only after a second. The system may grant less.
const BACKLOG: u32 = 65_535;

pub async fn serve(address: SocketAddr, gate: Gate) -> anyhow::Result<()> {
    let listener = listen(address).with_context(|| format!("cannot listen on {address}"))?;
    eprintln!("listening on http://{}{}", listener.local_addr()?, gate.path());
    tokio::select! {
        () = accept(listener, Arc::new(gate)) => Ok(()),
        // The firewall finishes any write that it has received, so there is nothing to wait for.
        outcome = termination() => Ok(outcome?),
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this would let another process take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

struct Connection {
    /// `None` until it has shown valid credentials.
    user: Option<User>,
    task: JoinHandle<()>,
}

/// Oldest first.
type Connections = Mutex<BTreeMap<u64, Connection>>;

/// Closes a connection without credentials, or one of a user who has more than their part, if there is any.
async fn make_way(open: &Connections) -> bool {
    let mut held = HashMap::new();
    let mut is_one_too_many =
        |user| *held.entry(user).and_modify(|count| *count += 1).or_insert(1) > CONNECTIONS / ALL_USERS;
    let spare = open.lock().extract_if(.., |_, connection| connection.user.is_none_or(&mut is_one_too_many)).next();
    let Some((_, Connection { task, .. })) = spare else { return false };
    task.abort();
    drop(task.await);
    true
}

async fn accept(listener: TcpListener, gate: Arc<Gate>) {
    let open = Arc::new(Connections::default());
    let mut http = http1::Builder::new();
    // With room to spare, so that the gate sees most oversized headers and can name the limit.
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME).max_buf_size(2 * HEADER_BYTES);
    for number in 0.. {
        let accepted = listener.accept().await;
        let (stream, peer) = match accepted.and_then(|pair| pair.0.set_nodelay(true).map(|()| pair)) {
            Ok(pair) => pair,
            // Most likely the process has run out of file descriptors.
            Err(_) if make_way(&open).await => continue,
            Err(error) => {
                eprintln!("cannot accept a connection: {error}");
                sleep(TIME_TO_REFUSE).await;
                continue;
            }
        };
        if open.lock().len() >= CONNECTIONS && !make_way(&open).await {
            refuse(http.clone(), stream).await;
            continue;
        }
        let (gate, while_open, at_the_end) = (gate.clone(), open.clone(), open.clone());
        let service = service_fn(move |request| {
            let (gate, open) = (gate.clone(), while_open.clone());
            let recognised = move |user| {
                open.lock().entry(number).and_modify(|own| own.user = Some(user));
            };
            async move { Ok::<_, Infallible>(gate.answer(request, peer.ip(), recognised).await) }
        });
        let connection = http.serve_connection(TokioIo::new(WriteTimeout::from(stream)), service);
        let task = tokio::spawn(async move {
            drop(connection.await);
            at_the_end.lock().remove(&number);
        });
        open.lock().insert(number, Connection { user: None, task });
    }
}

async fn refuse(mut http: http1::Builder, stream: TcpStream) {
    let full = service_fn(|_| async {
        let message = format!("There may be {CONNECTIONS} connections at most. Retry shortly.");
        Ok::<Reply, Infallible>(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message).into())
    });
    drop(timeout(TIME_TO_REFUSE, http.keep_alive(false).serve_connection(TokioIo::new(stream), full)).await);
}

#[cfg(unix)]
async fn termination() -> io::Result<()> {
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        interrupted = tokio::signal::ctrl_c() => interrupted,
    }
}

#[cfg(not(unix))]
use tokio::signal::ctrl_c as termination;
