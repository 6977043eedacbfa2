//! Where the process stands: waiting for Odoo, serving, or stopping.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;

use super::AppState;

pub struct Lifecycle {
    /// Set once Odoo's schema has been read.
    pub app: OnceLock<Arc<AppState>>,
    pub waits_for: ArcSwap<String>,
    requests: AtomicUsize,
    stopping: AtomicBool,
}

/// Holds the shutdown back until it is dropped.
pub struct Running<'a>(&'a Lifecycle);

impl Default for Lifecycle {
    fn default() -> Self {
        let (app, requests, stopping) = Default::default();
        Self { app, waits_for: ArcSwap::from_pointee("starting".to_owned()), requests, stopping }
    }
}

impl Lifecycle {
    /// Says why calls are not served yet, and gives whether that is news.
    pub fn wait_for(&self, reason: &str) -> bool {
        *self.waits_for.swap(Arc::new(reason.to_owned())) != reason
    }

    /// Refuses new requests, and returns when those in flight have been answered.
    pub async fn drain(&self) {
        self.stopping.store(true, SeqCst);
        while self.in_flight() > 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// `None` once the process is stopping.
    pub fn enter(&self) -> Option<Running<'_>> {
        self.requests.fetch_add(1, SeqCst);
        Some(Running(self)).filter(|_| !self.is_stopping())
    }

    pub fn in_flight(&self) -> usize {
        self.requests.load(SeqCst)
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.requests.fetch_sub(1, SeqCst);
    }
}
