//! A cap on the bytes that large bodies hold at one time.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::limits::MIB;

/// Bodies up to this size are not counted, so usual calls never wait.
const SMALL_BODY: usize = 64 * 1024;

/// Bodies up to this size have a part of the budget to themselves, so they do not queue behind huge ones.
const MODEST_BODY: usize = MIB;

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
}

impl MemoryBudget {
    pub fn new(bytes: usize) -> Self {
        let (all, pool) = (bytes / (STEP * COPIES), |permits| Arc::new(Semaphore::new(permits)));
        Self { steps: pool(all - all / 4), modest_steps: pool(all / 4), overflow: pool(1) }
    }

    /// A further share for a body of about `size`, and how many bytes it covers.
    async fn share(&self, size: usize) -> (Option<OwnedSemaphorePermit>, usize) {
        let from = |pool: &Arc<Semaphore>| Arc::clone(pool).acquire_owned();
        tokio::select! {
            biased;
            share = from(&self.steps) => (share.ok(), STEP),
            share = from(&self.modest_steps), if size <= MODEST_BODY => (share.ok(), STEP),
            share = from(&self.overflow) => (share.ok(), usize::MAX),
        }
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
        Ok(Self { budget, limit, announced, is_believed: false, only_chunk, joined, shares, covered: SMALL_BODY })
    }

    /// Takes the share for all of the announced size, and the memory, in one go. Only for a sender that is trusted.
    pub async fn believe_announcement(&mut self) {
        self.is_believed = true;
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

    async fn cover(&mut self, length: usize) {
        while self.covered < length {
            let (share, bytes) = Box::pin(self.budget.share(self.announced.unwrap_or(length))).await;
            self.shares.extend(share);
            self.covered = self.covered.saturating_add(bytes);
        }
    }

    pub fn finish(self) -> Bytes {
        let bytes = if self.joined.is_empty() { self.only_chunk } else { self.joined.into() };
        if self.shares.is_empty() { bytes } else { holding(bytes, self.shares) }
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
        let budget = MemoryBudget::new(4 * MIB * COPIES);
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
    fn announcing_a_body_holds_only_what_has_arrived() {
        let budget = MemoryBudget::new(4 * MIB * COPIES);
        let mut quiet = [(); 8].map(|()| buffer(&budget, 32 * MIB));
        assert!(quiet.iter_mut().all(|body| takes(body, 70_000)));
        assert!(takes(&mut buffer(&budget, 20 * MIB), 20 * MIB));
    }
}
