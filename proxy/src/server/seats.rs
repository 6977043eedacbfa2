//! Caps a listener's connections. When all seats are taken, whoever has kept the firewall waiting longest loses theirs.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use odoo_firewall_net::fairness::Pressure;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until, timeout};

/// How long one connection is given to leave before the next is asked.
const TIME_TO_LEAVE: Duration = Duration::from_millis(5);
/// A shorter wait is no stall. A request that has arrived whole is not even readable at once.
const GRACE: Duration = Duration::from_millis(100);
/// One in this many seats. Cleared one by one, each would wait for another thread, and a crowd would queue for seconds.
const CLEARED_AT_ONCE: usize = 16;

pub struct Seats {
    free: Arc<Semaphore>,
    count: usize,
    /// Wakes its waiters in the order in which they came.
    call_to_leave: Notify,
    is_wanted: AtomicBool,
    pressure: Pressure,
}

pub struct Seat {
    seats: Arc<Seats>,
    _permit: Option<OwnedSemaphorePermit>,
    is_lost: bool,
}

/// A connection must close, to make room. It holds the number of seats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crowded(pub usize);

impl Seats {
    pub fn new(count: usize, pressure: Pressure) -> Arc<Self> {
        let free = Arc::new(Semaphore::new(count));
        Arc::new(Self { free, count, call_to_leave: Notify::new(), is_wanted: AtomicBool::new(false), pressure })
    }

    pub async fn take(self: &Arc<Self>) -> Seat {
        self.pressure.wait_for(self.clear_one()).await
    }

    async fn clear_one(self: &Arc<Self>) -> Seat {
        let mut permit = Arc::clone(&self.free).try_acquire_owned().ok();
        let mut others = self.count / CLEARED_AT_ONCE;
        while permit.is_none() {
            self.is_wanted.store(true, SeqCst);
            (0..=std::mem::take(&mut others)).for_each(|_| self.call_to_leave.notify_one());
            permit = timeout(TIME_TO_LEAVE, Arc::clone(&self.free).acquire_owned()).await.ok().and_then(Result::ok);
        }
        self.is_wanted.store(false, SeqCst);
        Seat { seats: Arc::clone(self), _permit: permit, is_lost: false }
    }

    fn is_crowded(&self) -> bool {
        self.is_wanted.load(SeqCst) || self.free.available_permits() < self.count / CLEARED_AT_ONCE
    }

    async fn called_to_leave(&self, waiting_since: Instant) {
        self.call_to_leave.notified().await;
        Box::pin(sleep_until(waiting_since + GRACE)).await;
    }
}

impl Seat {
    /// Whether a new connection waits for a seat.
    pub fn is_wanted(&self) -> bool {
        self.seats.is_wanted.load(SeqCst)
    }

    /// Waits for the client, unless the seat is needed first. A call that is running never loses its seat.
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
                () = self.seats.called_to_leave(since) => self.is_lost = self.seats.is_crowded(),
            }
        }
        Err(Crowded(self.seats.count))
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::time::sleep;

    use super::*;

    #[tokio::test]
    async fn a_newcomer_gets_the_seat_of_the_longest_waiter_and_not_of_a_busy_connection() {
        let seats = Seats::new(3, Pressure::default());
        let _busy = seats.take().await;
        let mut waiters = Vec::new();
        for _ in 0..2 {
            let mut seat = seats.take().await;
            waiters.push(tokio::spawn(async move { seat.wait_for(pending::<()>()).await }));
            sleep(GRACE * 2).await;
        }
        let _newcomer = seats.take().await;
        assert_eq!(waiters.remove(0).await.unwrap(), Err(Crowded(3)));
        assert!(!waiters[0].is_finished());
    }
}
