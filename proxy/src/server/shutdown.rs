//! Stops at once when idle, and otherwise when the requests in flight have ended.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use async_trait::async_trait;
use pingora_core::server::{ShutdownSignal, ShutdownSignalWatch, UnixShutdownSignalWatch};

#[derive(Default)]
pub(super) struct InFlight {
    requests: AtomicUsize,
    stopping: AtomicBool,
}

/// Holds the shutdown back until it is dropped.
pub(super) struct Running<'a>(&'a InFlight);

impl InFlight {
    /// `None` once the server is stopping.
    pub(super) fn enter(&self) -> Option<Running<'_>> {
        self.requests.fetch_add(1, SeqCst);
        Some(Running(self)).filter(|_| !self.is_stopping())
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.requests.fetch_sub(1, SeqCst);
    }
}

/// pingora's own graceful shutdown sleeps for its whole grace period, even when idle.
pub(super) struct Shutdown {
    pub(super) in_flight: Arc<InFlight>,
}

#[async_trait]
impl ShutdownSignalWatch for Shutdown {
    async fn recv(&self) -> ShutdownSignal {
        UnixShutdownSignalWatch.recv().await;
        self.in_flight.stopping.store(true, SeqCst);
        while self.in_flight.requests.load(SeqCst) > 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        ShutdownSignal::FastShutdown
    }
}
