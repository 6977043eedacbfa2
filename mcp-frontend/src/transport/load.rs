//! Bounds the work in flight, for each Odoo user and for all together, so that one user's flood leaves room for others.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::StatusCode;
use parking_lot::Mutex;

use super::refusal::Refusal;
use crate::limits::{ALL_USERS, BYTES_IN_FLIGHT, CALLS_IN_FLIGHT, MIB, SESSIONS, SESSIONS_PER_USER, VALUES_IN_FLIGHT};

/// Odoo's id of the user. Credentials will not do, since one key can be spelt in many ways.
pub type User = i64;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Amount {
    pub calls: usize,
    pub bytes: usize,
    pub values: usize,
}

impl Amount {
    fn combine(self, other: &Self, by: fn(usize, usize) -> usize) -> Self {
        let (calls, bytes) = (by(self.calls, other.calls), by(self.bytes, other.bytes));
        Self { calls, bytes, values: by(self.values, other.values) }
    }

    fn plus(self, other: &Self) -> Self {
        self.combine(other, usize::saturating_add)
    }

    fn check(self, users: usize, whose: &str) -> Result<(), Refusal> {
        let limit = if self.calls > users * CALLS_IN_FLIGHT {
            format!("{} calls", users * CALLS_IN_FLIGHT)
        } else if self.bytes > users * BYTES_IN_FLIGHT {
            format!("{} MiB of messages", users * BYTES_IN_FLIGHT / MIB)
        } else if self.values > users * VALUES_IN_FLIGHT {
            format!("{} values", users * VALUES_IN_FLIGHT)
        } else {
            return Ok(());
        };
        let message = format!("{whose} may have {limit} in flight at most. Nothing was run: retry shortly.");
        Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message))
    }
}

#[derive(Clone, Default)]
pub struct Load(Arc<Mutex<BTreeMap<User, Amount>>>);

impl Load {
    pub fn share(&self, user: User) -> Share {
        Share { load: self.clone(), user, held: Amount::default() }
    }
}

/// One message's part of the load, given back when dropped.
pub struct Share {
    load: Load,
    pub user: User,
    held: Amount,
}

impl Share {
    /// Holds at least `wanted` from now on.
    pub fn grow_to(&mut self, wanted: Amount) -> Result<(), Refusal> {
        let more = wanted.combine(&self.held, usize::saturating_sub);
        let mut users = self.load.0.lock();
        let own = more.plus(&users.get(&self.user).copied().unwrap_or_default());
        own.check(1, "One user")?;
        // Whoever has something in flight leaves as much room again for the others.
        let has_other_messages = users.get(&self.user).is_some_and(|before| *before != self.held);
        let kept_free = if has_other_messages { own } else { Amount::default() };
        users.values().fold(more.plus(&kept_free), Amount::plus).check(ALL_USERS, "All users together")?;
        users.insert(self.user, own);
        self.held = self.held.plus(&more);
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut users = self.load.0.lock();
        let Some(own) = users.get_mut(&self.user) else { return };
        *own = own.combine(&self.held, usize::saturating_sub);
        if *own == Amount::default() {
            users.remove(&self.user);
        }
    }
}

/// Bytes on their way to a client. The request that they answer stays in flight until they are dropped.
pub struct Counted<T> {
    pub text: T,
    pub _share: Option<Arc<Share>>,
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Counted<T> {
    fn as_ref(&self) -> &[u8] {
        self.text.as_ref()
    }
}

/// Whether `user` may open one more session beside those of `owners`.
pub fn room_for_a_session(owners: impl ExactSizeIterator<Item = User>, user: User) -> Result<(), Refusal> {
    if owners.len() < SESSIONS && owners.filter(|owner| *owner == user).count() < SESSIONS_PER_USER {
        return Ok(());
    }
    let message = format!("Too many sessions ({SESSIONS_PER_USER} for one user, {SESSIONS} in all). Close some.");
    Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_user_gets_half_of_what_the_others_left() {
        let (load, mut held) = (Load::default(), Vec::new());
        for (user, expected) in [(1, 256), (2, 128), (3, 64)] {
            let take = || {
                let mut share = load.share(user);
                share.grow_to(Amount { calls: 1, ..Amount::default() }).ok().map(|()| share)
            };
            let taken: Vec<_> = std::iter::from_fn(take).collect();
            assert_eq!(taken.len(), expected);
            held.push(taken);
        }
    }

    #[test]
    fn one_user_leaves_room_for_another_and_all_together_are_bounded() {
        let none = Amount::default();
        let cases = [
            (Amount { calls: CALLS_IN_FLIGHT, ..none }, "256 calls", "512 calls"),
            (Amount { bytes: BYTES_IN_FLIGHT, ..none }, "16 MiB", "32 MiB"),
            (Amount { values: VALUES_IN_FLIGHT, ..none }, "200000 values", "400000 values"),
        ];
        for (all, own_limit, common_limit) in cases {
            let load = Load::default();
            let take = |user| {
                let mut share = load.share(user);
                share.grow_to(all).map(|()| share).map_err(|refusal| String::from_utf8(refusal.to_json()).unwrap())
            };
            let held = [take(1).unwrap(), take(2).unwrap()];
            assert!(take(1).err().unwrap().contains(own_limit));
            assert!(take(3).err().unwrap().contains(common_limit));
            drop(held);
            assert!(take(3).is_ok() && load.0.lock().is_empty());
        }
    }
}
