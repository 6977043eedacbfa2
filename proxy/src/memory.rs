//! A cap on the bytes that large bodies hold at one time.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Bodies up to this size are not counted, so usual calls never queue behind large ones.
pub const SMALL_BODY: usize = 64 * 1024;

const UNIT: usize = 1024;

/// Bytes shared by all bodies in flight in one direction.
#[derive(Clone)]
pub struct MemoryBudget {
    units: Arc<Semaphore>,
    total_units: usize,
}

impl MemoryBudget {
    pub fn new(bytes: usize) -> Self {
        let total_units = bytes.div_ceil(UNIT);
        Self { units: Arc::new(Semaphore::new(total_units)), total_units }
    }

    async fn reserve(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let units = u32::try_from(bytes.div_ceil(UNIT).min(self.total_units)).unwrap_or(u32::MAX);
        Arc::clone(&self.units).acquire_many_owned(units).await.ok()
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
    only_chunk: Bytes,
    joined: Reserved,
}

#[derive(Default)]
struct Reserved {
    bytes: Vec<u8>,
    share: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Reserved {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl<'a> BodyBuffer<'a> {
    /// `announced` is the body's `Content-Length`, if it has one.
    pub fn new(budget: &'a MemoryBudget, limit: usize, announced: Option<usize>) -> Result<Self, OverLimit> {
        if announced.is_some_and(|length| length > limit) {
            return Err(OverLimit);
        }
        Ok(Self { budget, limit, announced, only_chunk: Bytes::new(), joined: Reserved::default() })
    }

    /// The bytes gathered so far.
    pub fn received(&self) -> usize {
        self.only_chunk.len() + self.joined.bytes.len()
    }

    pub async fn push(&mut self, chunk: Bytes) -> Result<(), OverLimit> {
        let length = self.received() + chunk.len();
        if length > self.limit {
            return Err(OverLimit);
        }
        if length == chunk.len() && length <= SMALL_BODY {
            self.only_chunk = chunk;
            return Ok(());
        }
        if length > SMALL_BODY && self.joined.share.is_none() {
            // One reservation for the whole body: bodies that each waited for a second part could block each other.
            self.joined.share = self.budget.reserve(self.announced.unwrap_or(self.limit)).await;
            let expected = self.announced.unwrap_or(length);
            self.joined.bytes.reserve_exact(expected.saturating_sub(self.joined.bytes.len()));
        }
        self.joined.bytes.extend_from_slice(&std::mem::take(&mut self.only_chunk));
        self.joined.bytes.extend_from_slice(&chunk);
        Ok(())
    }

    pub fn finish(mut self) -> Bytes {
        if self.joined.bytes.is_empty() {
            return self.only_chunk;
        }
        if let Some(share) = &mut self.joined.share {
            let unused = share.num_permits().saturating_sub(self.joined.bytes.len().div_ceil(UNIT));
            drop(share.split(unused));
        }
        Bytes::from_owner(self.joined)
    }
}

/// `bytes`, which were made from `source`, and which keep its share of a budget taken until they are dropped too.
pub fn derived(source: Bytes, bytes: Vec<u8>) -> Bytes {
    struct Derived {
        bytes: Vec<u8>,
        _source: Bytes,
    }
    impl AsRef<[u8]> for Derived {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }
    if source.len() <= SMALL_BODY { bytes.into() } else { Bytes::from_owner(Derived { bytes, _source: source }) }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn gather(budget: &MemoryBudget, size: usize, announced: Option<usize>) -> Option<Bytes> {
        let mut buffer = BodyBuffer::new(budget, 4 * SMALL_BODY, announced).unwrap();
        buffer.push(Bytes::from(vec![1; size / 2])).now_or_never()?.unwrap();
        buffer.push(Bytes::from(vec![2; size / 2])).now_or_never()?.unwrap();
        Some(buffer.finish())
    }

    #[test]
    fn a_large_body_waits_until_an_earlier_one_is_dropped_and_a_small_one_does_not() {
        let budget = MemoryBudget::new(4 * SMALL_BODY);
        let first = gather(&budget, 3 * SMALL_BODY, None).unwrap();
        assert_eq!((first.len(), first[0], first[first.len() - 1]), (3 * SMALL_BODY, 1, 2));
        assert!(gather(&budget, 2 * SMALL_BODY, Some(2 * SMALL_BODY)).is_none());
        assert!(gather(&budget, SMALL_BODY, Some(SMALL_BODY)).is_some());
        drop(first);
        assert!(gather(&budget, 2 * SMALL_BODY, Some(2 * SMALL_BODY)).is_some());
    }
}
