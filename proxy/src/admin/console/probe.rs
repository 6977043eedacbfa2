//! A check that may be slow. It runs in the background, for a small share of the time, and pages show its latest result.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

/// A quick check ends within this, so that its page is up to date.
const PAGE_PATIENCE: Duration = Duration::from_millis(50);
/// After a check, the next one waits this many times as long as it took.
const REST: u32 = 20;

pub struct Probe<T>(Arc<Mutex<State<T>>>);

struct State<T> {
    latest: Option<(DateTime<Utc>, T)>,
    /// None while a check runs.
    next_turn: Option<Instant>,
}

impl<T> Default for Probe<T> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(State { latest: None, next_turn: Some(Instant::now()) })))
    }
}

impl<T: Clone + Send + 'static> Probe<T> {
    /// Starts `check` if it is time. None until the first check ends.
    pub async fn latest(&self, check: impl Future<Output = T> + Send + 'static) -> Option<(DateTime<Utc>, T)> {
        if self.state().next_turn.take_if(|turn| *turn <= Instant::now()).is_some() {
            let probe = Self(Arc::clone(&self.0));
            let running = tokio::spawn(async move {
                let started = Instant::now();
                let result = check.await;
                let next_turn = Some(Instant::now() + started.elapsed() * REST);
                *probe.state() = State { latest: Some((Utc::now(), result)), next_turn };
            });
            let _ = tokio::time::timeout(PAGE_PATIENCE, running).await;
        }
        self.state().latest.clone()
    }

    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
