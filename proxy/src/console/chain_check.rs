//! Verifies the audit for the overview, in the background and for a small share of the time.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use odoo_firewall_store::{Result, Store, Verification};

/// A small audit verifies within this, so that its page is up to date.
const PAGE_PATIENCE: Duration = Duration::from_millis(40);
/// After a check, the next one waits this many times as long as it took.
const REST: u32 = 50;

pub type Checked = (DateTime<Utc>, Result<Verification>);

#[derive(Default)]
pub struct ChainCheck(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    latest: Option<Checked>,
    is_running: bool,
    rests_until: Option<Instant>,
}

impl ChainCheck {
    /// None until the first check ends.
    pub async fn latest(&self, store: &Store) -> Option<Checked> {
        if self.claim_turn() {
            let (state, store) = (Arc::clone(&self.0), store.clone());
            let check = tokio::spawn(async move {
                let started = Instant::now();
                let result = store.verify(None, |_, _| {}).await;
                let rests_until = Some(Instant::now() + started.elapsed() * REST);
                *state.lock().unwrap_or_else(PoisonError::into_inner) =
                    State { latest: Some((Utc::now(), result)), is_running: false, rests_until };
            });
            let _ = tokio::time::timeout(PAGE_PATIENCE, check).await;
        }
        self.0.lock().unwrap_or_else(PoisonError::into_inner).latest.clone()
    }

    fn claim_turn(&self) -> bool {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = !state.is_running && state.rests_until.is_none_or(|end| end <= Instant::now());
        state.is_running |= is_due;
        is_due
    }
}
