//! An allowance of the same size for each user.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::Semaphore;

pub struct Shares {
    permits: usize,
    /// By uid. An allowance lives for as long as some of it is taken.
    by_user: Mutex<HashMap<i64, Weak<Semaphore>>>,
}

impl Shares {
    pub fn new(permits: usize) -> Self {
        Self { permits, by_user: Mutex::default() }
    }

    pub fn of(&self, uid: i64) -> Arc<Semaphore> {
        let mut by_user = self.by_user.lock().unwrap_or_else(PoisonError::into_inner);
        by_user.get(&uid).and_then(Weak::upgrade).unwrap_or_else(|| {
            if by_user.len() == by_user.capacity() {
                by_user.retain(|_, share| share.strong_count() > 0);
            }
            let share = Arc::new(Semaphore::new(self.permits));
            by_user.insert(uid, Arc::downgrade(&share));
            share
        })
    }
}
