//! Whether another sender's request is waiting for memory or for a connection.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use futures_util::poll;

use super::sender::{self, Tag};

/// How many requests wait, by their sender as far as it is known.
#[derive(Clone, Default)]
pub struct Pressure(Arc<Mutex<HashMap<Option<Tag>, usize>>>);

struct Waiting<'a>(&'a Pressure, Option<Tag>);

impl Pressure {
    /// A sender's own requests do not count: with nobody else waiting, they may all queue.
    pub fn is_on(&self) -> bool {
        let own = sender::current();
        self.waiting().keys().any(|tag| tag.is_none() || *tag != own)
    }

    /// The pressure is on for as long as `room` is not ready.
    pub async fn wait_for<T>(&self, room: impl Future<Output = T>) -> T {
        let mut room = pin!(room);
        if let Poll::Ready(room) = poll!(&mut room) {
            return room;
        }
        let waiting = Waiting(self, sender::current());
        *self.waiting().entry(waiting.1).or_default() += 1;
        room.await
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<Option<Tag>, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut waiting = self.0.waiting();
        if let Some(count) = waiting.remove(&self.1).filter(|count| *count > 1) {
            waiting.insert(self.1, count - 1);
        }
    }
}
