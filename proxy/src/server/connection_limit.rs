//! Caps a listener's connections. When all slots are taken, whoever has kept the firewall waiting longest loses theirs.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use odoo_firewall_net::fairness::Pressure;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until, timeout};

/// How long one connection is given to leave before the next is asked.
const EVICTION_TIMEOUT: Duration = Duration::from_millis(5);
/// A shorter wait is no stall. A request that has arrived whole is not even readable at once.
const GRACE: Duration = Duration::from_millis(100);
/// One in this many slots. Cleared one by one, each would wait for another thread, and a crowd would queue for seconds.
const CLEARED_AT_ONCE: usize = 16;

pub struct ConnectionLimit {
    free: Arc<Semaphore>,
    count: usize,
    /// Wakes its waiters in the order in which they came.
    eviction: Notify,
    is_wanted: AtomicBool,
    pressure: Pressure,
}

pub struct Slot {
    limit: Arc<ConnectionLimit>,
    _permit: Option<OwnedSemaphorePermit>,
    is_lost: bool,
}

/// A connection must close, to make room. It holds the number of slots.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crowded(pub usize);

impl ConnectionLimit {
    pub fn new(count: usize, pressure: Pressure) -> Arc<Self> {
        let free = Arc::new(Semaphore::new(count));
        Arc::new(Self { free, count, eviction: Notify::new(), is_wanted: AtomicBool::new(false), pressure })
    }

    pub async fn take(self: &Arc<Self>) -> Slot {
        self.pressure.wait_for(self.clear_one()).await
    }

    async fn clear_one(self: &Arc<Self>) -> Slot {
        let mut permit = Arc::clone(&self.free).try_acquire_owned().ok();
        let mut others = self.count / CLEARED_AT_ONCE;
        while permit.is_none() {
            self.is_wanted.store(true, SeqCst);
            (0..=std::mem::take(&mut others)).for_each(|_| self.eviction.notify_one());
            permit = timeout(EVICTION_TIMEOUT, Arc::clone(&self.free).acquire_owned()).await.ok().and_then(Result::ok);
        }
        self.is_wanted.store(false, SeqCst);
        Slot { limit: Arc::clone(self), _permit: permit, is_lost: false }
    }

    fn is_crowded(&self) -> bool {
        self.is_wanted.load(SeqCst) || self.free.available_permits() < self.count / CLEARED_AT_ONCE
    }

    async fn evicted(&self, waiting_since: Instant) {
        self.eviction.notified().await;
        Box::pin(sleep_until(waiting_since + GRACE)).await;
    }
}

impl Slot {
    /// Whether a new connection waits for a slot.
    pub fn is_wanted(&self) -> bool {
        self.limit.is_wanted.load(SeqCst)
    }

    /// Waits for the client, unless the slot is needed first. A call that is running never loses its slot.
    pub async fn wait_for<T>(&mut self, client: impl Future<Output = T>) -> Result<T, Crowded> {
        self.wait_since(Instant::now(), client).await
    }

    /// The same, for a client that has already been too slow for some time.
    pub async fn wait_since<T>(&mut self, since: Instant, client: impl Future<Output = T>) -> Result<T, Crowded> {
        let mut client = pin!(client);
        while !self.is_lost {
            tokio::select! {
                biased;
                outcome = &mut client => return Ok(outcome),
                () = self.limit.evicted(since) => self.is_lost = self.limit.is_crowded(),
            }
        }
        Err(Crowded(self.limit.count))
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::time::sleep;

    use super::*;

    #[tokio::test]
    async fn a_newcomer_gets_the_slot_of_the_longest_waiter_and_not_of_a_busy_connection() {
        let limit = ConnectionLimit::new(3, Pressure::default());
        let _busy = limit.take().await;
        let mut waiters = Vec::new();
        for _ in 0..2 {
            let mut slot = limit.take().await;
            waiters.push(tokio::spawn(async move { slot.wait_for(pending::<()>()).await }));
            sleep(GRACE * 2).await;
        }
        let _newcomer = limit.take().await;
        assert_eq!(waiters.remove(0).await.unwrap(), Err(Crowded(3)));
        assert!(!waiters[0].is_finished());
    }
}
