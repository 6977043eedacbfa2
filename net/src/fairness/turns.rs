//! A fixed number of turns. A user gets one only while holding fewer than are free, so some are left for the next.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

#[derive(Clone)]
pub struct Turns(Arc<Mutex<State>>);

struct State {
    free: usize,
    /// By uid, each user who holds a turn or waits for one.
    users: HashMap<i64, User>,
    tickets: u64,
}

#[derive(Default)]
struct User {
    held: usize,
    queue: VecDeque<(u64, oneshot::Sender<Turn>)>,
}

/// Given back when dropped.
pub struct Turn {
    turns: Option<Turns>,
    uid: i64,
}

impl Turns {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Mutex::new(State { free: count, users: HashMap::new(), tickets: 0 })))
    }

    pub async fn take(&self, uid: i64) -> Option<Turn> {
        let given = {
            let State { free, users, tickets } = &mut *self.state();
            let user = users.entry(uid).or_default();
            if user.queue.is_empty() && user.held < *free {
                (user.held, *free) = (user.held + 1, *free - 1);
                return Some(Turn { turns: Some(self.clone()), uid });
            }
            let (give, given) = oneshot::channel();
            while user.queue.pop_front_if(|(_, waiter)| waiter.is_closed()).is_some() {}
            *tickets += 1;
            user.queue.push_back((*tickets, give));
            given
        };
        given.await.ok()
    }

    /// Hands free turns to those who hold the fewest, and among them to whoever has waited longest.
    fn give_back(&self, uid: i64) {
        let State { free, users, .. } = &mut *self.state();
        users.entry(uid).and_modify(|user| user.held -= 1);
        *free += 1;
        loop {
            let waiting = users.iter_mut().filter(|(_, user)| user.held < *free && !user.queue.is_empty());
            let next = waiting.min_by_key(|(_, user)| (user.held, user.queue.front().map(|(ticket, _)| *ticket)));
            let Some((uid, user)) = next else { break };
            let Some((_, waiter)) = user.queue.pop_front() else { break };
            match waiter.send(Turn { turns: Some(self.clone()), uid: *uid }) {
                Ok(()) => (user.held, *free) = (user.held + 1, *free - 1),
                // The waiter has gone. This turn was never counted.
                Err(mut turn) => turn.turns = None,
            }
        }
        users.retain(|_, user| user.held > 0 || !user.queue.is_empty());
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some(turns) = self.turns.take() {
            turns.give_back(self.uid);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn take_all(turns: &Turns, uid: i64) -> Vec<Turn> {
        std::iter::from_fn(|| turns.take(uid).now_or_never().flatten()).collect()
    }

    #[test]
    fn each_user_gets_at_most_half_of_what_the_others_left() {
        let turns = Turns::new(64);
        let held: Vec<_> = (1..=8).map(|uid| take_all(&turns, uid)).collect();
        assert_eq!(held.iter().map(Vec::len).collect::<Vec<_>>(), [32, 16, 8, 4, 2, 1, 1, 0]);
        drop(held);
        assert!(turns.state().users.is_empty() && turns.state().free == 64);
    }

    #[test]
    fn a_free_turn_goes_to_the_user_who_holds_the_fewest() {
        let turns = Turns::new(2);
        let (first, second) = (take_all(&turns, 1), take_all(&turns, 2));
        let (mut again, mut newcomer) = (Box::pin(turns.take(1)), Box::pin(turns.take(3)));
        assert!((&mut again).now_or_never().is_none() && (&mut newcomer).now_or_never().is_none());
        drop(second);
        let newcomer = newcomer.now_or_never();
        assert!(newcomer.is_some() && (&mut again).now_or_never().is_none());
        drop(first);
        assert!(again.now_or_never().is_some());
    }
}
