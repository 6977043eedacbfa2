//! Whether an ordinary request is waiting for memory or for a connection.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;

use futures_util::poll;

#[derive(Clone, Default)]
pub struct Pressure(Arc<AtomicUsize>);

struct Waiting<'a>(&'a Pressure);

impl Pressure {
    pub fn is_on(&self) -> bool {
        self.0.load(Relaxed) > 0
    }

    /// The pressure is on for as long as `room` is not ready.
    pub async fn wait_for<T>(&self, room: impl Future<Output = T>) -> T {
        let mut room = pin!(room);
        if let Poll::Ready(room) = poll!(&mut room) {
            return room;
        }
        self.0.fetch_add(1, Relaxed);
        let _waiting = Waiting(self);
        room.await
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}
