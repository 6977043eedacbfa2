//! One login's share of the firewall's connections and memory: half, whatever the policy says.

use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use odoo_firewall_net::fairness::{Pressure, unless_client_leaves};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::protocol::Failure;

const PARTS: u32 = 1_000_000;
const SHARE: u32 = PARTS / 2;
/// Above this, a request weighs more than its connection.
const LIGHT: u32 = PARTS / 500;
/// How long a request beyond the share keeps what another is waiting for.
const GRACE: Duration = Duration::from_millis(200);
/// For this long after one was turned away, the next get no grace, or a long queue would take long to clear.
const STRICT_TIME: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub(super) struct FairShare {
    /// Apart, so that a login's ordinary calls do not queue behind its uploads.
    light: Arc<Semaphore>,
    heavy: Arc<Semaphore>,
    last_refusal: Mutex<Option<Instant>>,
}

impl Default for FairShare {
    fn default() -> Self {
        let share = || Arc::new(Semaphore::new(SHARE as usize));
        Self { light: share(), heavy: share(), last_refusal: Mutex::default() }
    }
}

impl FairShare {
    /// A request beyond the share waits for the login's earlier ones, but gives way to anyone who needs its room.
    pub(super) async fn take(&self, weight: f64, pressure: &Pressure) -> Result<Option<OwnedSemaphorePermit>, Failure> {
        let parts = ((weight * f64::from(PARTS)) as u32).min(SHARE);
        let free = if parts <= LIGHT { &self.light } else { &self.heavy };
        match Arc::clone(free).try_acquire_many_owned(parts) {
            Ok(taken) => Ok(Some(taken)),
            Err(_) => Box::pin(unless_client_leaves(self.wait(free, parts, pressure))).await?,
        }
    }

    async fn wait(
        &self,
        free: &Arc<Semaphore>,
        parts: u32,
        pressure: &Pressure,
    ) -> Result<Option<OwnedSemaphorePermit>, Failure> {
        let last_refusal = || self.last_refusal.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut taking, started) = (pin!(Arc::clone(free).acquire_many_owned(parts)), Instant::now());
        let mut has_grace = last_refusal().is_none_or(|at| at.elapsed() > STRICT_TIME);
        while (has_grace || !pressure.is_on()) && started.elapsed() < LONGEST_WAIT {
            if let Ok(taken) = timeout(GRACE, &mut taking).await {
                return Ok(taken.ok());
            }
            has_grace = false;
        }
        *last_refusal() = Some(Instant::now());
        Err(Failure::rate_limited(
            "This login's other calls hold its share of the firewall's connections or memory. Nothing ran. Send fewer \
             calls at a time.",
            1,
        ))
    }
}
