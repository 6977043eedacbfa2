//! One login's budget, held against the limits of the role that it calls with.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, UNIX_EPOCH};

use odoo_firewall_net::fairness::{Pressure, unless_client_leaves};
use odoo_firewall_rules::{Call, Code, Limits, Permit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::ledger::{HourlyCount, RecentCalls};
use super::share::FairShare;
use super::timeouts::Timeouts;
use crate::protocol::Failure;

const LONGEST_WAIT_FOR_A_TURN: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Budget {
    counts: Mutex<Counts>,
    share: FairShare,
}

#[derive(Default)]
pub(super) struct Counts {
    calls: RecentCalls,
    pub(super) rows: HourlyCount,
    pub(super) writes: HourlyCount,
    /// By their cap, which differs between a login's tokens and changes with the policy.
    turns: Vec<(u64, Arc<Semaphore>)>,
    timeouts: Timeouts,
}

/// A place among a login's concurrent calls, given back when dropped.
pub struct Admission {
    _place: Option<OwnedSemaphorePermit>,
}

impl Budget {
    /// Counts a request's calls, and waits until it may run.
    pub async fn admit(&self, limits: &Limits, calls: usize) -> Result<Admission, Failure> {
        if let Some(limit) = limits.calls_per_minute {
            // A batch of more steps than the limit takes the whole minute, or else it could never run.
            let admitted = self.counts().calls.admit((calls as u64).min(limit.max(1)), limit, now());
            admitted.map_err(|wait| spent("calls_per_minute", limit, wait))?;
        }
        let Some(cap) = limits.concurrent_calls else { return Ok(Admission { _place: None }) };
        // Most calls need not wait, and so need no timer.
        if let Ok(place) = self.turns(cap).try_acquire_owned() {
            return Ok(Admission { _place: Some(place) });
        }
        let waiting = unless_client_leaves(self.turns(cap).acquire_owned());
        match Box::pin(tokio::time::timeout(LONGEST_WAIT_FOR_A_TURN, waiting)).await {
            Ok(place) => Ok(Admission { _place: place?.ok() }),
            Err(_) => Err(spent("concurrent_calls", cap, 1)),
        }
    }

    /// Waits until a request of this weight fits into the login's share of the firewall.
    pub async fn take_share(&self, weight: f64, pressure: &Pressure) -> Result<Admission, Failure> {
        Ok(Admission { _place: self.share.take(weight, pressure).await? })
    }

    pub fn note_timeout(&self, call: &Call) {
        self.counts().timeouts.note(call, Instant::now());
    }

    /// Each repeat of a call that timed out would tie up one more of Odoo's workers.
    pub fn require_no_recent_timeout(&self, permit: &Permit) -> Result<(), Failure> {
        self.counts().timeouts.require_not_paused(permit)
    }

    /// Refuses when this many more rows may not be read, so that Odoo is not asked in vain.
    pub fn require_rows(&self, limits: &Limits, rows: usize) -> Result<(), Failure> {
        let Some(limit) = limits.rows_per_hour else { return Ok(()) };
        // A new hour only makes more room, so the clock matters only when there seems to be none.
        if self.counts().rows.fits(rows as u64, limit) {
            return Ok(());
        }
        require_room(&mut self.counts().rows, rows, "rows_per_hour", limit, now())
    }

    /// Counts the rows of a read, or refuses all of them.
    pub fn spend_rows(&self, limits: &Limits, rows: usize) -> Result<(), Failure> {
        let Some(limit) = limits.rows_per_hour else { return Ok(()) };
        spend(&mut self.counts().rows, rows, "rows_per_hour", limit)
    }

    /// Counts the rows that a write gave back. It is too late to refuse those.
    pub fn add_rows(&self, limits: &Limits, rows: usize) {
        if limits.rows_per_hour.is_some() {
            self.counts().rows.add(rows as u64, now());
        }
    }

    pub fn spend_writes(&self, limits: &Limits, records: usize) -> Result<(), Failure> {
        let Some(limit) = limits.writes_per_hour else { return Ok(()) };
        spend(&mut self.counts().writes, records, "writes_per_hour", limit)
    }

    pub(super) fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn turns(&self, cap: u64) -> Arc<Semaphore> {
        let turns = &mut self.counts().turns;
        if let Some((_, places)) = turns.iter().find(|(known, _)| *known == cap) {
            return Arc::clone(places);
        }
        let places = Arc::new(Semaphore::new((cap as usize).min(Semaphore::MAX_PERMITS)));
        turns.push((cap, Arc::clone(&places)));
        places
    }
}

fn spend(count: &mut HourlyCount, amount: usize, name: &str, limit: u64) -> Result<(), Failure> {
    let now = now();
    require_room(count, amount, name, limit, now)?;
    count.add(amount as u64, now);
    Ok(())
}

fn require_room(count: &mut HourlyCount, amount: usize, name: &str, limit: u64, now: i64) -> Result<(), Failure> {
    if amount as u64 > limit && amount > 1 {
        let message = format!(
            "This call covers {amount} records, which can never fit into {name} = {limit}. Narrow it, or page through \
             it with `limit` and `offset` over several hours."
        );
        return Err(Failure::refused(Code::TooManyRows, message));
    }
    count.room_for(amount as u64, limit, now).map_err(|wait| spent(name, limit, wait))
}

pub(super) fn now() -> i64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed()
}

fn spent(name: &str, limit: u64, wait: u32) -> Failure {
    let message = format!(
        "This call would take the login past {name} = {limit}. Try again in {wait} s, or ask the firewall's operator \
         for a higher limit."
    );
    Failure::rate_limited(message, wait)
}
