//! The calls of one login that Odoo has not answered in time. Odoo is probably still working on them.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use odoo_firewall_rules::{Call, Code, Permit};

use crate::protocol::Failure;

const PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Timeouts {
    hasher: RandomState,
    paused_until: HashMap<u64, Instant>,
}

impl Timeouts {
    pub(super) fn note(&mut self, call: &Call, now: Instant) {
        self.paused_until.insert(self.digest(call), now + PAUSE);
    }

    pub(super) fn require_not_paused(&mut self, permit: &Permit) -> Result<(), Failure> {
        if self.paused_until.is_empty() {
            return Ok(());
        }
        let now = Instant::now();
        self.paused_until.retain(|_, until| *until > now);
        let Some(until) = self.paused_until.get(&self.digest(permit.call())) else { return Ok(()) };
        // Told to wait, its client would write twice.
        if !permit.writes().is_empty() {
            let message = "Odoo did not answer this same write in time, and may yet apply it. This repeat was not sent. \
                           Look in Odoo before sending it again.";
            return Err(Failure::refused(Code::OutcomeUnknown, message));
        }
        let seconds = (*until - now).as_secs() as u32 + 1;
        let message = format!(
            "Odoo did not answer this same call in time, and may still be working on it. Ask for less, or wait \
             {seconds} s."
        );
        Err(Failure::rate_limited(message, seconds))
    }

    fn digest(&self, Call { model, method, args, kwargs, .. }: &Call) -> u64 {
        self.hasher.hash_one((model, method, args, kwargs))
    }
}
