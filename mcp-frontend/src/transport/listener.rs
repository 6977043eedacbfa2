//! Accepts HTTP connections, and bounds how many there are and how slow they may be.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Context;
use http::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::gate::Gate;
use super::impatient::Impatient;
use super::refusal::Refusal;
use super::reply::Reply;
use crate::limits::{CONNECTIONS, HEADER_BYTES, HEADER_TIME};

/// How long a connection over the limit has to ask for its refusal.
const TIME_TO_REFUSE: Duration = Duration::from_millis(100);

pub async fn serve(address: SocketAddr, gate: Gate) -> anyhow::Result<()> {
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    eprintln!("listening on http://{}{}", listener.local_addr()?, gate.path());
    tokio::select! {
        () = accept(listener, Arc::new(gate)) => Ok(()),
        // The firewall finishes any write that it has received, so there is nothing to wait for.
        outcome = termination() => Ok(outcome?),
    }
}

/// The connections that have shown no valid credentials yet, oldest first. They make way when there is no room.
#[derive(Clone, Default)]
struct Strangers(Arc<Mutex<BTreeMap<u64, JoinHandle<()>>>>);

impl Strangers {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<u64, JoinHandle<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn close_oldest(&self) -> bool {
        let Some((_, connection)) = self.lock().pop_first() else { return false };
        connection.abort();
        drop(connection.await);
        true
    }
}

async fn accept(listener: TcpListener, gate: Arc<Gate>) {
    let (slots, strangers) = (Arc::new(Semaphore::new(CONNECTIONS)), Strangers::default());
    let mut http = http1::Builder::new();
    // With room to spare, so that the gate sees most oversized headers and can name the limit.
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME).max_buf_size(2 * HEADER_BYTES);
    for number in 0.. {
        let accepted = listener.accept().await;
        let (stream, peer) = match accepted.and_then(|pair| pair.0.set_nodelay(true).map(|()| pair)) {
            Ok(pair) => pair,
            // Most likely the process has run out of file descriptors.
            Err(_) if strangers.close_oldest().await => continue,
            Err(error) => {
                eprintln!("cannot accept a connection: {error}");
                sleep(TIME_TO_REFUSE).await;
                continue;
            }
        };
        if slots.available_permits() == 0 {
            strangers.close_oldest().await;
        }
        let Ok(slot) = slots.clone().try_acquire_owned() else {
            refuse(http.clone(), stream).await;
            continue;
        };
        let (gate, unknown) = (gate.clone(), strangers.clone());
        let forget = move || drop(unknown.lock().remove(&number));
        let recognised = forget.clone();
        let service = service_fn(move |request| {
            let (gate, recognised) = (gate.clone(), recognised.clone());
            async move { Ok::<_, Infallible>(gate.answer(request, peer.ip(), recognised).await) }
        });
        let connection = http.serve_connection(TokioIo::new(Impatient::from(stream)), service);
        let serving = tokio::spawn(async move {
            drop((connection.await, slot));
            forget();
        });
        strangers.lock().insert(number, serving);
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
