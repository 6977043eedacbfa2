//! A cap on the bytes that large bodies hold at one time.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinError;

use crate::MIB;
use crate::fairness::{Pressure, Shares};

/// Bodies up to this size are not counted, so usual calls never wait.
const SMALL_BODY: usize = 64 * 1024;

/// Bodies up to this size have a part of the budget to themselves, so they do not queue behind huge ones.
pub const MODEST_BODY: usize = MIB;

/// A shorter pause in a body is no stall.
const GRACE: Duration = Duration::from_millis(250);

/// A body takes its share in steps of this size, as it arrives: announcing a large one holds nothing.
const STEP: usize = 128 * 1024;

/// A body is held as it came, as it was rewritten, and as it is sent on.
const COPIES: usize = 3;

/// Bytes shared by all bodies in flight in one direction.
#[derive(Clone)]
pub struct MemoryBudget {
    steps: Arc<Semaphore>,
    modest_steps: Arc<Semaphore>,
    /// Lets one body at a time finish beyond the budget. Half-read bodies could otherwise wait for each other for ever.
    overflow: Arc<Semaphore>,
    /// One user or sender holds at most half of `steps`.
    shares: Arc<Shares>,
    modest_bytes: usize,
    large_bytes: usize,
    pressure: Pressure,
}

impl MemoryBudget {
    /// `pressure` is on while a body within its owner's share waits.
    pub fn new(bytes: usize, pressure: Pressure) -> Self {
        let (all, pool) = (bytes / (STEP * COPIES), |permits| Arc::new(Semaphore::new(permits)));
        let (steps, modest_steps) = (all - all / 4, all / 4);
        Self {
            steps: pool(steps),
            modest_steps: pool(modest_steps),
            overflow: pool(1),
            shares: Arc::new(Shares::new(steps / 2)),
            modest_bytes: modest_steps * STEP,
            large_bytes: steps * STEP,
            pressure,
        }
    }

    /// The part that a body of this size can take of the room for its kind.
    pub fn part(&self, size: usize) -> f64 {
        let room = match size {
            ..=SMALL_BODY => return 0.0,
            _ if size <= MODEST_BODY => self.modest_bytes,
            _ => self.large_bytes,
        };
        size.next_multiple_of(STEP) as f64 / room.max(1) as f64
    }
}

/// A body is larger than its limit.
#[derive(Debug)]
pub struct OverLimit;

/// Gathers a body's chunks. A large body waits for its share of the budget, and keeps it until its bytes are dropped.
pub struct BodyBuffer<'a> {
    budget: &'a MemoryBudget,
    limit: usize,
    announced: Option<usize>,
    is_believed: bool,
    owner: Option<i64>,
    only_chunk: Bytes,
    joined: Vec<u8>,
    shares: Vec<OwnedSemaphorePermit>,
    covered: usize,
}

impl<'a> BodyBuffer<'a> {
    /// `announced` is the body's `Content-Length`, if it has one.
    pub fn new(budget: &'a MemoryBudget, limit: usize, announced: Option<usize>) -> Result<Self, OverLimit> {
        if announced.is_some_and(|length| length > limit) {
            return Err(OverLimit);
        }
        let (only_chunk, joined, shares) = Default::default();
        Ok(Self {
            budget,
            limit,
            announced,
            is_believed: false,
            owner: None,
            only_chunk,
            joined,
            shares,
            covered: SMALL_BODY,
        })
    }

    /// For a request, with the tag of its sender.
    pub fn expect_request_of(&mut self, sender: i64) {
        self.owner = Some(sender);
    }

    /// For a reply to this user's call. Odoo is trusted, so the announced size takes its share and memory in one go.
    pub async fn expect_reply_for(&mut self, uid: i64) {
        (self.is_believed, self.owner) = (true, Some(uid));
        self.cover(self.announced.unwrap_or_default()).await;
    }

    pub async fn push(&mut self, chunk: Bytes) -> Result<(), OverLimit> {
        let length = self.only_chunk.len() + self.joined.len() + chunk.len();
        if length > self.limit {
            return Err(OverLimit);
        }
        self.cover(length).await;
        if length == chunk.len() {
            self.only_chunk = chunk;
        } else {
            if length > self.joined.capacity() {
                let borne_out = length.saturating_mul(4);
                let expected = self.announced.filter(|size| self.is_believed || *size < borne_out);
                let capacity = expected.unwrap_or(borne_out.min(self.limit)).max(length);
                self.joined.reserve_exact(capacity - self.joined.len());
            }
            self.joined.extend_from_slice(&std::mem::take(&mut self.only_chunk));
            self.joined.extend_from_slice(&chunk);
        }
        Ok(())
    }

    /// Ends once this body has held memory for a while, and another sender's request waits for room.
    pub async fn in_the_way(&self) {
        if self.shares.is_empty() {
            return std::future::pending().await;
        }
        loop {
            Box::pin(tokio::time::sleep(GRACE)).await;
            if self.budget.pressure.is_on() {
                return;
            }
        }
    }

    /// Also gives how many bytes it covers.
    async fn further_share(&self, length: usize) -> ([Option<OwnedSemaphorePermit>; 2], usize) {
        let MemoryBudget { steps, modest_steps, overflow, shares, modest_bytes, pressure, .. } = self.budget;
        let from = async |pool: &Arc<Semaphore>, count| Arc::clone(pool).acquire_many_owned(count as u32).await.ok();
        let own = async |owner: Option<i64>| match owner {
            Some(owner) => from(&shares.of(owner), 1_usize).await,
            None => None,
        };
        // A request takes all that it lacks at once from the modest part, so that half-read ones do not fill it.
        let (modest_owner, rest) = match self.announced {
            _ if self.is_believed => (self.owner, 1),
            announced => (None, announced.unwrap_or_default().saturating_sub(self.covered).div_ceil(STEP).max(1)),
        };
        let is_modest = self.announced.unwrap_or(length) <= MODEST_BODY && rest * STEP <= *modest_bytes;
        tokio::select! {
            biased;
            step = async { [own(self.owner).await, pressure.wait_for(from(steps, 1)).await] } => (step, STEP),
            all = async { [own(modest_owner).await, from(modest_steps, rest).await] }, if is_modest => (all, rest * STEP),
            share = from(overflow, 1) => ([share, None], usize::MAX),
        }
    }

    async fn cover(&mut self, length: usize) {
        while self.covered < length {
            let (shares, bytes) = Box::pin(self.further_share(length)).await;
            self.shares.extend(shares.into_iter().flatten());
            self.covered = self.covered.saturating_add(bytes);
        }
    }

    pub fn finish(self) -> Bytes {
        let bytes = if self.joined.is_empty() { self.only_chunk } else { self.joined.into() };
        if self.shares.is_empty() { bytes } else { holding(bytes, self.shares) }
    }
}

/// Does work on a body of this size on another thread, if it would hold up the other connections of this one.
pub async fn aside_if_large<T: Send + 'static>(size: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if size <= MODEST_BODY {
        return work();
    }
    match tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// `bytes`, which keep `held` alive for as long as any clone of them is.
pub fn holding(bytes: Bytes, held: impl Send + 'static) -> Bytes {
    struct Holder<T>(Bytes, T);
    impl<T> AsRef<[u8]> for Holder<T> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    Bytes::from_owner(Holder(bytes, held))
}

/// `bytes`, which were made from `source`, and which keep its share of a budget taken until they are dropped too.
pub fn derived(source: Bytes, bytes: Vec<u8>) -> Bytes {
    if source.len() <= SMALL_BODY { bytes.into() } else { holding(bytes.into(), source) }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn buffer(budget: &MemoryBudget, announced: usize) -> BodyBuffer<'_> {
        BodyBuffer::new(budget, 32 * MIB, Some(announced)).unwrap()
    }

    /// Whether the chunk is taken without a wait.
    fn takes(buffer: &mut BodyBuffer, size: usize) -> bool {
        buffer.push(vec![1; size].into()).now_or_never().is_some_and(|pushed| pushed.is_ok())
    }

    #[test]
    fn a_huge_body_waits_until_an_earlier_one_is_dropped_and_modest_ones_do_not() {
        let budget = MemoryBudget::new(4 * MIB * COPIES, Pressure::default());
        let (mut first, mut second) = (buffer(&budget, 8 * MIB), buffer(&budget, 8 * MIB));
        assert!(takes(&mut first, 2 * MIB) && takes(&mut first, 6 * MIB));
        let first = first.finish();
        let copy = derived(first.clone(), vec![2]);
        assert_eq!(first.len(), 8 * MIB);
        drop(first);
        assert!(!takes(&mut second, MIB));
        assert!(takes(&mut buffer(&budget, MODEST_BODY), MODEST_BODY));
        drop(copy);
        assert!(takes(&mut second, MIB));
    }

    #[test]
    fn half_read_modest_bodies_can_finish_while_a_slow_call_holds_the_overflow() {
        let budget = MemoryBudget::new(16 * MIB * COPIES, Pressure::default());
        let mut slow = buffer(&budget, 32 * MIB);
        assert!(takes(&mut slow, 32 * MIB));
        let mut crowd = [(); 40].map(|()| buffer(&budget, MIB));
        let started = crowd.iter_mut().map(|body| takes(body, STEP)).filter(|has_room| *has_room).count();
        assert!(started > 0 && crowd.iter_mut().take(started).all(|body| takes(body, MIB - STEP)));
    }

    #[test]
    fn one_senders_unfinished_requests_leave_room_for_anothers() {
        let budget = MemoryBudget::new(16 * MIB * COPIES, Pressure::default());
        let request = |sender, size, arrived| {
            let mut body = buffer(&budget, size);
            body.expect_request_of(sender);
            takes(&mut body, arrived).then_some(body)
        };
        let _held = Vec::from_iter(std::iter::from_fn(|| request(1, MIB, STEP)));
        assert!(request(2, 5 * MIB, 5 * MIB).is_some());
    }

    #[test]
    fn one_users_replies_leave_room_for_anothers() {
        let budget = MemoryBudget::new(16 * MIB * COPIES, Pressure::default());
        let reply = |uid, size| {
            let mut reply = buffer(&budget, size);
            reply.expect_reply_for(uid).now_or_never().map(|()| reply)
        };
        let held = reply(1, 30 * MIB);
        assert!(held.is_some() && reply(1, MODEST_BODY).is_none());
        assert!(reply(2, 6 * MIB).is_some());
    }

    #[test]
    fn announcing_a_body_holds_only_what_has_arrived() {
        let budget = MemoryBudget::new(4 * MIB * COPIES, Pressure::default());
        let mut quiet = [(); 8].map(|()| buffer(&budget, 32 * MIB));
        assert!(quiet.iter_mut().all(|body| takes(body, 70_000)));
        assert!(takes(&mut buffer(&budget, 20 * MIB), 20 * MIB));
    }
}
