//! Slows down failed logins, while a client with a stale password locks out nobody but itself.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{PoisonError, RwLock};
use std::time::{Duration, Instant};

use crate::protocol::{Failure, Proof};

const WINDOW: Duration = Duration::from_secs(60);
const REPEATS_OF_ONE_SECRET: u32 = 10;
const GUESSES_AT_ONE_LOGIN: u32 = 10;
const GUESSES_FROM_ONE_ADDRESS: u32 = 30;

#[derive(Default)]
pub(super) struct Throttle {
    hasher: RandomState,
    failures: RwLock<HashMap<u64, Count>>,
}

#[derive(Clone, Copy)]
struct Count {
    failures: u32,
    until: Instant,
}

impl Throttle {
    pub(super) fn check(&self, proof: &Proof, address: IpAddr, now: Instant) -> Result<(), Failure> {
        let counts = self.failures.read().unwrap_or_else(PoisonError::into_inner);
        if counts.is_empty() {
            return Ok(());
        }
        let blocked_until =
            |(key, most)| counts.get(&key).filter(|count| count.failures >= most).map(|count| count.until);
        match self.counters(proof, address).into_iter().filter_map(blocked_until).max() {
            Some(until) if until > now => {
                let seconds = (until - now).as_secs_f32().ceil() as u32;
                let message = format!("Too many failed logins. Check the credentials, and try again in {seconds} s.");
                Err(Failure::rate_limited(message, seconds))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn count_failure(&self, proof: &Proof, address: IpAddr, now: Instant) {
        let mut counts = self.failures.write().unwrap_or_else(PoisonError::into_inner);
        if counts.len() == counts.capacity() {
            counts.retain(|_, count| count.until > now);
        }
        let mut count = |key| {
            let fresh = Count { failures: 0, until: now + WINDOW };
            let count = counts.entry(key).or_insert(fresh);
            if count.until <= now {
                *count = fresh;
            }
            count.failures += 1;
            count.failures
        };
        let [(secret, _), (login, _), (source, _)] = self.counters(proof, address);
        // The same wrong secret again is no new guess.
        if count(secret) == 1 {
            count(login);
            count(source);
        }
    }

    /// The counters that an attempt falls under, with their limits. Keys and passwords are counted apart.
    fn counters(&self, proof: &Proof, address: IpAddr) -> [(u64, u32); 3] {
        let source = (network(address), proof.may_be_password());
        let guesses = if proof.may_be_password() { GUESSES_AT_ONE_LOGIN } else { GUESSES_FROM_ONE_ADDRESS };
        [
            (self.hasher.hash_one((source, proof.digest())), REPEATS_OF_ONE_SECRET),
            (self.hasher.hash_one((source, &proof.claim)), guesses),
            (self.hasher.hash_one(source), GUESSES_FROM_ONE_ADDRESS),
        ]
    }
}

/// One IPv6 host can use any address of its /64.
fn network(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(host) => Ipv6Addr::from_bits(host.to_bits() >> 64 << 64).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Claim;

    fn proof(login: &str, password: &str) -> Proof {
        Proof { claim: Claim::Login(login.into()), secret: password.into() }
    }

    fn passes(throttle: &Throttle, login: &str, password: &str, address: &str, now: Instant) -> bool {
        throttle.check(&proof(login, password), address.parse().unwrap(), now).is_ok()
    }

    fn after_failures(attempts: impl Iterator<Item = Proof>, now: Instant) -> Throttle {
        let throttle = Throttle::default();
        attempts.for_each(|attempt| throttle.count_failure(&attempt, "2001:db8::1".parse().unwrap(), now));
        throttle
    }

    #[test]
    fn guessing_blocks_that_login_from_that_network_for_a_minute() {
        let now = Instant::now();
        let throttle = after_failures((0..10).map(|guess| proof("agent", &guess.to_string())), now);
        assert!(!passes(&throttle, "agent", "right", "2001:db8::2", now));
        assert!(passes(&throttle, "agent", "right", "2001:db8:1::1", now));
        assert!(passes(&throttle, "admin", "right", "2001:db8::1", now));
        assert!(passes(&throttle, "agent", "right", "2001:db8::1", now + WINDOW));
    }

    #[test]
    fn a_stale_password_blocks_only_itself() {
        let now = Instant::now();
        let throttle = after_failures((0..100).map(|_| proof("agent", "stale")), now);
        assert!(!passes(&throttle, "agent", "stale", "2001:db8::1", now));
        assert!(passes(&throttle, "agent", "right", "2001:db8::1", now));
    }

    #[test]
    fn trying_many_logins_blocks_the_passwords_of_that_address_but_not_its_keys() {
        let now = Instant::now();
        let throttle = after_failures((0..30).map(|login| proof(&login.to_string(), "summer")), now);
        assert!(!passes(&throttle, "agent", "summer", "2001:db8::1", now));
        assert!(passes(&throttle, "agent", &"a".repeat(40), "2001:db8::1", now));
    }
}
