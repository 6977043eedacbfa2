//! Where the server stands: waiting for Odoo, serving, or stopping.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;

use super::console::ConsoleService;
use crate::front::Firewall;

pub struct State {
    pub(super) serving: OnceLock<Serving>,
    pub(super) waits_for: ArcSwap<String>,
    requests: AtomicUsize,
    stopping: AtomicBool,
    /// Since readiness was last looked into, a call has ended without an answer of Odoo's.
    pub(super) has_missed_odoo: AtomicBool,
}

pub(super) struct Serving {
    pub(super) firewall: Arc<Firewall>,
    pub(super) console: ConsoleService,
}

/// Holds the shutdown back until it is dropped.
pub(super) struct Running<'a>(&'a State);

impl Default for State {
    fn default() -> Self {
        let waits_for = ArcSwap::from_pointee("starting".to_owned());
        let (serving, requests, stopping, has_missed_odoo) = Default::default();
        Self { serving, waits_for, requests, stopping, has_missed_odoo }
    }
}

impl State {
    /// Says why calls are not served yet, and gives whether that is news.
    pub fn wait_for(&self, reason: &str) -> bool {
        *self.waits_for.swap(Arc::new(reason.to_owned())) != reason
    }

    pub fn serve(&self, firewall: Arc<Firewall>) {
        self.serving.get_or_init(|| Serving { console: ConsoleService::new(Arc::clone(&firewall)), firewall });
    }

    /// Refuses new requests, and returns when those in flight have been answered.
    pub async fn drain(&self) {
        self.stopping.store(true, SeqCst);
        while self.in_flight() > 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// `None` once the server is stopping.
    pub(super) fn enter(&self) -> Option<Running<'_>> {
        self.requests.fetch_add(1, SeqCst);
        Some(Running(self)).filter(|_| !self.is_stopping())
    }

    pub(super) fn in_flight(&self) -> usize {
        self.requests.load(SeqCst)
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
